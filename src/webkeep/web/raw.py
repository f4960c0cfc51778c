"""Captures as responses, without any rewriting."""

from dataclasses import replace
from itertools import chain

from starlette.responses import Response, StreamingResponse

from webkeep.archive.captures import Capture
from webkeep.model import clock
from webkeep.model.headers import is_header_name, sendable
from webkeep.policy import variants
from webkeep.replay.answer import Answer
from webkeep.replay.matcher import Period, Wanted
from webkeep.web.context import Call
from webkeep.web.policies import RAW_POLICY

_DESCRIBING = frozenset({"content-type", "content-language", "content-disposition"})
_MOST_HEADER_BYTES = 3000
"""Of archived headers that only inform. Reverse proxies refuse a head over 4 KB by default."""


def wanted_by(call: Call, url: str, when: Period | None, device: str | None) -> Wanted:
    """Only the replay worker passes on a page's own headers. Anyone else gets what a reader would."""
    wanted = Wanted.asked(call.request.method, url, call.request.headers.items(), call.body, when, device)
    is_a_part = call.header("x-webkeep-destination") not in ("", "iframe", "frame")
    return wanted if is_a_part else replace(wanted, variant=variants.NAVIGATION)


def raw_response(
    call: Call, capture: Capture, answer: Answer, more: dict[str, str], status: int = 0
) -> Response:
    """Archived headers that could act on our own host get a prefix, which disarms them."""
    headers = {"Content-Security-Policy": RAW_POLICY, "Memento-Datetime": clock.http_date(capture.time)}
    room = _MOST_HEADER_BYTES - sum(map(len, more.values()))
    for name, value in answer.archived_headers:
        if name.lower() in _DESCRIBING:
            headers[name.title()] = sendable(value[:1000])
        elif is_header_name(name) and len(name + value) + 20 < room:
            room -= len(name + value) + 20
            original = name.title().removeprefix("X-Archive-Orig-")
            headers.setdefault(f"X-Archive-Orig-{original}", sendable(value))
    if capture.media_type and capture.media_type not in headers.get("Content-Type", "").lower():
        headers["Content-Type"] = capture.media_type
    headers.setdefault("Content-Type", "application/octet-stream")
    # A damaged record shows in its first chunk at the latest, while there is still time to say so.
    body = iter(() if call.request.method == "HEAD" else answer.body)
    chunks = chain([next(body, b"")], body)
    return StreamingResponse(chunks, status or answer.status, headers | answer.framing | more)
