"""The library's pages for finding things: the table, search, media, timelines and changes."""

from collections.abc import Callable
from itertools import pairwise

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep import urls
from webkeep.archive.captures import as_a_reader_gets
from webkeep.archive.views.changes import compare
from webkeep.archive.views.media import KINDS
from webkeep.archive.views.pages import Page, PageQuery
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import parse_count, parse_size
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import similar_urls
from webkeep.web.context import Call, named_url, redirect, route
from webkeep.web.policies import RAW_POLICY
from webkeep.web.render import page

_ROWS, _HITS, _MEDIA, _CAPTURES = 50, 20, 60, 200
_PATIENCE = 3


def _count(text: str) -> tuple[int, int]:
    return parse_count(text), parse_count(text)


def _size(text: str) -> tuple[int, int]:
    return parse_size(text), parse_size(text)


_RANGES: dict[str, Callable[[str], tuple[int, int]]] = {
    "captures": _count,
    "first": clock.period,
    "last": clock.period,
    "logical_size": _size,
    "physical_size": _size,
}


def _table(call: Call) -> Response:
    pages, sort = call.services.pages, call.query.get("sort") or "-last"
    if sort.lstrip("-") not in Page._fields:
        raise UsageError(f"There is no column '{sort}' to sort by.")
    is_complete = pages.update_within(_PATIENCE)
    rows, problem = [], None
    try:
        query = PageQuery(
            contains={name: text for name in ("url", "title") if (text := call.query.get(name, "").strip())},
            between={name: _bounds(call.query.get(name, ""), parse) for name, parse in _RANGES.items()},
            sort=sort.lstrip("-"),
            descending=sort.startswith("-"),
        )
        rows = pages.rows(query, _ROWS + 1, call.offset(_ROWS))
    except UsageError as error:
        problem = str(error)
    return page(
        call,
        "pages.html",
        400 if problem else 200,
        rows=rows[:_ROWS],
        pictured=call.archive.having("thumbnail", (row.url for row in rows)),
        explored=call.archive.having("graph", (row.url for row in rows)),
        pinned=call.pinned(),
        sort=sort,
        total=pages.count(),
        is_complete=is_complete,
        problem=problem,
        **call.paging(rows, _ROWS),
    )


def _bounds(text: str, parse: Callable[[str], tuple[int, int]]) -> tuple[int | None, int | None]:
    """`>a`, `<b`, `a..b`, or `a` alone, which for a size means at least that."""
    text = text.strip()
    if text.startswith((">", "<")):
        start, end = parse(text.lstrip("<>= "))
        is_included = text[1:2] == "="
        if text[0] == ">":
            return start if is_included else end + 1, None
        return None, end if is_included else start - 1
    low, dots, high = (part.strip() for part in text.partition(".."))
    if not dots and parse is not _size:
        high = low
    return parse(low)[0] if low else None, parse(high)[1] if high else None


def _search(call: Call) -> Response:
    words, site = call.query.get("q", "").strip(), call.query.get("site", "").strip()
    if urls.is_web(words.lower()) and " " not in words:
        return redirect(f"{call.place.prefix}/web/{named_url(words).url}")
    texts = call.services.texts
    is_complete = not words or texts.update_within(_PATIENCE)
    hits = texts.search(words, named_url(site).url if site else None, _HITS + 1, call.offset(_HITS))
    values = {"words": words, "pinned": call.pinned() if hits else set(), "is_complete": is_complete}
    return page(call, "search.html", hits=hits[:_HITS], **values, **call.paging(hits, _HITS))


def _media(call: Call) -> Response:
    media, kind = call.services.media, call.query.get("kind") or KINDS[0]
    if kind not in KINDS:
        raise UsageError(f"The kinds of media are: {', '.join(KINDS)}.")
    is_complete = media.update_within(_PATIENCE)
    text, least_width = call.query.get("url", "").strip(), call.number("width", 0)
    rows = media.rows(kind, text, least_width, _MEDIA + 1, call.offset(_MEDIA))
    values = {"kind": kind, "counts": media.counts(), "is_complete": is_complete}
    return page(call, "media.html", rows=rows[:_MEDIA], **values, **call.paging(rows, _MEDIA))


def _timeline(call: Call) -> Response:
    url = named_url(call.query.get("url", "")).url
    latest_first = as_a_reader_gets(url).order_by(captures.c.time.desc())
    found = call.archive.select(latest_first.limit(_CAPTURES + 1).offset(call.offset(_CAPTURES)))
    # An error is no version of the page, so what follows it is compared with what came before.
    versions = [capture for capture in found if capture.status < 400]
    before = {
        capture: earlier
        for device in {each.device for each in versions}
        for capture, earlier in pairwise(each for each in versions if each.device == device)
    }
    rows = [(capture, before.get(capture)) for capture in found[:_CAPTURES]]
    similar = [] if found else similar_urls(call.archive, url)
    more = call.paging(found, _CAPTURES) | {"pinned": call.pinned()}
    return page(call, "timeline.html", 200 if found else 404, url=url, rows=rows, similar=similar, **more)


def _changes(call: Call) -> Response:
    url, matcher = named_url(call.query.get("url", "")).url, Matcher(call.archive)
    times = [clock.period(call.query.get(name, "")) for name in ("a", "b")]
    pair = [call.archive.captured_at(url, when[0]) or matcher.find(Wanted(url, when)) for when in times]
    if not (pair[0] and pair[1]):
        raise HTTPException(404, "That URL is not in the archive.")
    old, new = sorted((pair[0], pair[1]), key=lambda capture: capture.time)
    is_text = all(
        each.media_type.startswith("text/") or each.media_type.endswith(("xml", "json", "script", "pdf"))
        for each in (old, new)
    )
    places = compare(call.archive.text(old), call.archive.text(new)) if is_text else []
    return page(call, "changes.html", url=url, old=old, new=new, places=places, is_text=is_text)


def _thumbnail(call: Call) -> Response:
    capture = call.archive.find(f"urn:thumbnail:{call.query.get('url')}", device=call.query.get("device"))
    if capture is None:
        raise HTTPException(404, "That page has no picture.")
    headers = {"Content-Security-Policy": RAW_POLICY, "Cache-Control": "private, max-age=60"}
    return Response(call.archive.document(capture).content, headers=headers, media_type="image/jpeg")


ROUTES = [
    route("/thumbnail", _thumbnail),
    route("/", _table),
    route("/search", _search),
    route("/media", _media),
    route("/timeline", _timeline),
    route("/changes", _changes),
]
