"""The CDX query API: `/cdx` answers as pywb does, and `/cdx/search/cdx` as the Wayback Machine does."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse

from webkeep.replay.cdx import CdxQuery, Line
from webkeep.web.context import Call, route

_LINES_AT_A_TIME = 500


def _pywb(call: Call) -> Response:
    query = _query(call, is_wayback=False)
    if query.get("showNumPages") == "true":
        pages = query.pages(call.archive)
        return JSONResponse({"pages": pages, "pageSize": query.page_size, "blocks": pages})
    lines = _limited(query, query.lines(call.archive))
    if query.get("output") == "json":
        return _stream(call, (json.dumps(_chosen(query, line)) + "\n" for line in lines), "text/x-ndjson")
    if query.chosen_fields or query.get("output") == "text":
        return _stream(call, (_as_text(query, line) for line in lines), "text/plain")
    return _stream(call, (_as_cdxj(_chosen(query, line)) for line in lines), "text/x-cdxj")


def _wayback(call: Call) -> Response:
    query = _query(call, is_wayback=True)
    if query.get("showNumPages") == "true":
        return PlainTextResponse(f"{query.pages(call.archive)}\n")
    every_line = query.lines(call.archive)
    lines = _limited(query, every_line)

    def resume_key() -> str | None:
        if query.get("showResumeKey") == "true" and query.limit and next(every_line, None):
            return str(query.offset + query.limit)
        return None

    def as_text() -> Iterator[str]:
        yield from (_as_text(query, line) for line in lines)
        yield f"\n{key}\n" if (key := resume_key()) else ""

    def as_json() -> Iterator[str]:
        yield "["
        for number, line in enumerate(lines):
            heading = "" if number else json.dumps(query.fields)
            yield f"{heading},\n{json.dumps([line[name] for name in query.fields])}"
        yield f',\n[],\n["{key}"]]\n' if (key := resume_key()) else "]\n"

    if query.get("output") == "json":
        return _stream(call, as_json(), "application/json")
    return _stream(call, as_text(), "text/plain")


def _query(call: Call, is_wayback: bool) -> CdxQuery:
    return CdxQuery({name: call.query.getlist(name) for name in call.query}, is_wayback, call.is_public)


def _limited(query: CdxQuery, lines: Iterator[Line]) -> Iterator[Line]:
    """A negative limit means the last so many."""
    if query.limit and query.limit < 0:
        return iter(deque(lines, -query.limit))
    return islice(lines, query.limit or None)


def _chosen(query: CdxQuery, line: Line) -> Line:
    names = [*query.fields, *(["method"] if line["method"] != "GET" and not query.chosen_fields else [])]
    return {name: line[name] for name in names}


def _as_text(query: CdxQuery, line: Line) -> str:
    return " ".join(line[name] for name in query.fields) + "\n"


def _as_cdxj(line: Line) -> str:
    return f"{line.pop('urlkey')} {line.pop('timestamp')} {json.dumps(line)}\n"


def _stream(call: Call, pieces: Iterable[str], media_type: str) -> Response:
    """In batches, since each piece costs a change of thread."""
    if call.is_public:  # Its work is then done within its turn, and a refusal can still be sent.
        return Response("".join(pieces), media_type=media_type)
    rest = iter(pieces)
    batches = iter(lambda: list(islice(rest, _LINES_AT_A_TIME)), [])
    return StreamingResponse(map("".join, batches), media_type=media_type)


ROUTES = PUBLIC_ROUTES = [
    route(path, handler, is_costly=True)
    for path, handler in (("/cdx", _pywb), ("/web/cdx", _pywb), ("/cdx/search/cdx", _wayback))
]
