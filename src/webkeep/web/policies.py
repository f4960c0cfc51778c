"""The headers that tell a browser what each kind of page may do."""

from webkeep.web.addresses import Place

TICKET_COOKIE, SESSION_COOKIE = "webkeep-ticket", "webkeep-session"

FRAME_SANDBOX = "allow-scripts allow-same-origin allow-forms allow-modals allow-downloads"
"""No pop-ups and no way to move the top window: either could lead to the live web."""

RAW_POLICY = (
    "sandbox allow-downloads; default-src 'none'; "
    "style-src 'unsafe-inline'; img-src 'self' data:; media-src 'self'"
)

_EVERYWHERE = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def library_headers(sandbox: Place, for_replay: Place) -> dict[str, str]:
    """A form may be answered with a replay, which is shown under the host name `for_replay`."""
    policy = f"default-src 'self'; frame-src {sandbox.origin}; "
    policy += f"form-action 'self' {for_replay.origin}; base-uri 'none'; frame-ancestors 'none'"
    return {**_EVERYWHERE, "Content-Security-Policy": policy, "Cross-Origin-Opener-Policy": "same-origin"}


def sandbox_headers(sandbox: Place) -> dict[str, str]:
    return {**_EVERYWHERE, **confinement(sandbox)}


def confinement(sandbox: Place, framed_by: Place | None = None) -> dict[str, str]:
    """For everything that archived code could get to run in, including the service worker itself."""
    # Named by its address, since 'self' would also allow WebSockets.
    own = sandbox.url + "/"
    policy = (
        f"default-src {own} 'unsafe-inline' 'unsafe-eval' data: blob:; form-action {own}; object-src 'none'"
    )
    return {
        "Content-Security-Policy": policy + (f"; frame-ancestors {framed_by.origin}" if framed_by else ""),
        # These two stop what CSP does not: WebRTC, and connections or look-ups made ahead of need.
        "Connection-Allowlist": f'("{sandbox.origin}"); redirects=allow; webrtc=block',
        "X-DNS-Prefetch-Control": "off",
        "Origin-Agent-Cluster": "?1",
    }
