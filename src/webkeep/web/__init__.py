"""The web server: the library's pages, replay, and the HTTP APIs.

It answers under two host names. The *library* can change things, and runs no archived code. The
*sandbox* runs archived code, can change nothing, and can reach nothing but the archive.
"""
