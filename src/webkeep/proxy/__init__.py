"""The HTTP proxy that a browser talks to: CONNECT, TLS, requests and WebSockets.

It serves its own user alone, on loopback, and decides nothing about a request. That is for the handler,
which is `browser/gateway` for a tab and `record/proxy` for a person's browsing.
"""
