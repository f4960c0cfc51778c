"""A capture as an HTTP response."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.extract import coding
from webkeep.extract.playlists import is_playlist, narrowed
from webkeep.model.headers import Headers
from webkeep.policy.secrets import MASK
from webkeep.replay.matcher import content_range, counts_bytes

_ACCEPTED = re.compile(r"([\w-]+)(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))\b")
_NOT_PASSED_ON = re.compile(
    r"connection|keep-alive|proxy-.*|transfer-encoding|trailer|upgrade|content-(length|encoding)|accept-ranges"
    r"|cache-control|pragma|expires|age|vary|clear-site-data"
    r"|strict-transport-security|alt-svc|nel|report-to|reporting-endpoints|content-security-policy-report-only"
)
_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


class Answer(NamedTuple):
    status: int
    archived_headers: Headers
    framing: dict[str, str]
    """The headers that describe this body, which replace the archived ones of their kind."""
    body: Iterable[bytes]

    def headers_for_a_browser(self, cache_control: str) -> list[tuple[str, str]]:
        """For a proxy, which answers under the site's own name."""
        is_a_range = "Content-Range" in self.framing or counts_bytes(self.archived_headers)
        kept = [
            (name, value)
            for name, value in self.archived_headers
            if not _NOT_PASSED_ON.fullmatch(name.lower())
            and MASK.decode() not in value
            and not (is_a_range and name.lower() == "content-range")
        ]
        return [*kept, *({"Cache-Control": cache_control} | self.framing).items()]

    def body_for(self, method: str) -> Iterable[bytes]:
        return () if method == "HEAD" or self.status in (204, 304) else self.body


def redirect_to(url: str) -> Answer:
    return Answer(307, Headers(f"\nLocation: {url}".encode()), {}, ())


def answer(archive: Archive, capture: Capture, range_header: str = "", accepted_codings: str = "") -> Answer:
    """A content coding is undone unless the client accepts it."""
    headers = Headers(archive.head(capture))
    if capture.status in (204, 205):
        return Answer(capture.status, headers, {}, ())
    codings = coding.codings_of(headers)
    if not set(codings) <= set(_ACCEPTED.findall(accepted_codings.lower())):
        return Answer(capture.status, headers, {}, coding.decode_leniently(archive.payload(capture), headers))

    framing = {"Content-Encoding": ", ".join(codings)} if codings else {}
    stored_from, total = 0, str(capture.size)
    if not counts_bytes(headers):
        return Answer(capture.status, headers, framing | {"Content-Length": total}, archive.payload(capture))
    if capture.status == 206:
        stored_from, _, whole = content_range(headers)
        total = "*" if whole is None else str(whole)
    stored_to = stored_from + capture.size - 1
    is_whole = total == str(capture.size)
    wanted = _wanted_range(range_header, stored_to) if capture.status in (200, 206) else None
    if capture.status in (200, 206):
        framing["Accept-Ranges"] = "bytes"
    if wanted is None and is_whole:
        status = 200 if capture.status == 206 else capture.status
        return Answer(status, headers, framing | {"Content-Length": total}, archive.payload(capture))
    start, end = wanted or (stored_from, stored_to)
    if not stored_from <= start <= stored_to:
        return Answer(416, headers, {"Content-Range": f"bytes */{total}", "Content-Length": "0"}, ())
    framing |= {"Content-Range": f"bytes {start}-{end}/{total}", "Content-Length": str(end - start + 1)}
    part = _slice(archive.payload(capture), start - stored_from, end - start + 1)
    return Answer(206, headers, framing, part)


def answer_for_a_page(
    archive: Archive, capture: Capture, range_header: str, best_only: bool = False
) -> Answer:
    """A player is offered only the renditions that are archived, or it would pick one that is not."""
    if capture.status == 200 and is_playlist(capture.url, capture.media_type):
        is_archived = None if best_only else lambda url: bool(urls.is_web(url) and archive.find(url))
        if content := narrowed(archive.document(capture), capture.media_type, is_archived):
            framing = {"Content-Length": str(len(content))}
            return Answer(200, Headers(archive.head(capture)), framing, [content])
    return answer(archive, capture, range_header)


def _wanted_range(range_header: str, last: int) -> tuple[int, int] | None:
    """None for what a server may ignore: several ranges, or one that is malformed."""
    match = _RANGE.fullmatch(range_header)
    if not match or not (match[1] or match[2]):
        return None
    if not match[1]:
        return max(last + 1 - int(match[2]), 0), last
    if match[2] and int(match[2]) < int(match[1]):
        return None
    return int(match[1]), min(int(match[2] or last), last)


def _slice(chunks: Iterable[bytes], skip: int, length: int) -> Iterator[bytes]:
    for chunk in chunks:
        if part := chunk[skip : skip + length]:
            length -= len(part)
            yield part
        skip = max(skip - len(chunk), 0)
        if not length:
            return
