"""The pages that the proxy makes itself."""

import html

from webkeep.model.exchange import Cause, Failure
from webkeep.model.headers import Headers
from webkeep.replay.answer import Answer

_STYLE = (
    "html{color-scheme:light dark}body{max-width:40rem;margin:4rem auto;padding:0 1rem;"
    "font:16px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}button{padding:.4rem .9rem;font:inherit}"
)
_HEADERS = Headers(
    b"\nContent-Type: text/html; charset=utf-8"
    b"\nContent-Security-Policy: default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
)


def failure_page(url: str, failure: Failure, has_window: bool) -> Answer:
    status, advice = 502, ""
    if failure.cause is Cause.CERTIFICATE:
        advice = "Nothing was sent. If you trust its certificate authority, start webkeep with --ca-file."
    elif failure.cause is Cause.LOCAL_ADDRESS:
        remedy = "To allow it, use --allow-private."
        if has_window:
            remedy = "If you meant to go there, reload this page."
        status, advice = 403, f"Pages from the web may not lead into your own network. {remedy}"
    said = "".join(f"<p>{html.escape(line)}" for line in (failure.detail, advice) if line)
    return _page(status, failure.cause.value.capitalize(), url, said)


def offer_page(url: str) -> Answer:
    save = '<button data-webkeep-choice="save">Save it now</button>'
    live = '<button data-webkeep-choice="live">Open it live</button>'
    return _page(404, "Not in the archive", url, f"<p>{save} {live}")


def _page(status: int, heading: str, url: str, markup: str) -> Answer:
    page = f"<!doctype html><title>{heading}</title><style>{_STYLE}</style><h1>{heading}</h1>"
    content = f"{page}<p><code>{html.escape(url)}</code>{markup}".encode(errors="replace")
    return Answer(status, _HEADERS, {"Content-Length": str(len(content))}, [content])
