"""The library's pages for finding things: the table of pages, search and media."""

import re
from collections.abc import Callable
from contextlib import suppress

from starlette.responses import Response

from webkeep import urls
from webkeep.archive.views.media import KINDS
from webkeep.archive.views.pages import COLUMNS, PageQuery
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.model.units import parse_count, parse_size
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.web.context import Call, named_url, redirect, route
from webkeep.web.policies import RAW_POLICY
from webkeep.web.render import page

_ROWS, _HITS, _MEDIA = 50, 20, 60
_PATIENCE = 3
_LOOKS_LIKE_AN_ADDRESS = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?([/?#]\S*)?|localhost\b\S*").fullmatch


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
    pages, sort = call.services.curation.pages, call.query.get("sort") or "-last"
    if sort.lstrip("-") not in COLUMNS:
        raise UsageError(f"There is no column '{sort}' to sort by.")
    is_complete = pages.update_within(_PATIENCE)
    rows, problem, site = [], None, call.query.get("site", "").strip().lower() or None
    try:
        query = PageQuery(
            contains={name: text for name in ("url", "title") if (text := call.query.get(name, "").strip())},
            between={name: _bounds(call.query.get(name, ""), parse) for name, parse in _RANGES.items()},
            sort=sort.lstrip("-"),
            descending=sort.startswith("-"),
            site=site,
            with_folded="folded" in call.query,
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
        total=pages.count(site),
        has_any=pages.has_any(),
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
    if address := _address_in(call, words):
        return redirect(f"{call.place.prefix}/web/{address}")
    texts, pages = call.services.texts, call.services.curation.pages
    is_complete = not words or (pages.update_within(_PATIENCE) and texts.update_within(_PATIENCE))
    folds = "folded" not in call.query
    hits = call.search(words, named_url(site).url if site else None, _HITS + 1, call.offset(_HITS), folds)
    values = {"words": words, "pinned": call.pinned() if hits else set(), "is_complete": is_complete}
    return page(call, "search.html", hits=hits[:_HITS], **values, **call.paging(hits, _HITS))


def _address_in(call: Call, words: str) -> str | None:
    """Without its scheme it may be a word, such as os.path, so then it must be in the archive."""
    fragment = "".join(words.partition("#")[1:])
    if urls.is_web(words.lower()) and " " not in words:
        return named_url(words).url + urls.escape_bytes(fragment)
    with suppress(UsageError):
        for seed in map(Seed.parse, (words, f"www.{words}")) if _LOOKS_LIKE_AN_ADDRESS(words) else ():
            for url in filter(None, (seed.url, seed.fallback)):
                if capture := Matcher(call.archive).find(Wanted(url, device=call.device)):
                    return capture.url + urls.escape_bytes(fragment)
    return None


def _media(call: Call) -> Response:
    media, kind = call.services.media, call.query.get("kind") or KINDS[0]
    if kind not in KINDS:
        raise UsageError(f"The kinds of media are: {', '.join(KINDS)}.")
    is_complete = media.update_within(_PATIENCE)
    text, least_width = call.query.get("url", "").strip(), call.number("width", 0)
    rows = media.rows(kind, text, least_width, _MEDIA + 1, call.offset(_MEDIA))
    shown = [
        each
        for each in rows[:_MEDIA]
        if call.archive.is_whole or call.archive.captured_at(each.url, each.time)
    ]
    values = {"kind": kind, "counts": media.counts(), "is_complete": is_complete}
    return page(call, "media.html", rows=shown, **values, **call.paging(rows, _MEDIA))


def _thumbnail(call: Call) -> Response:
    """With `draw`, a page of which no crawl took a picture is drawn from the archive."""
    url, device = call.query.get("url", ""), PHONE if call.query.get("device") == PHONE else None
    capture = call.archive.find(f"urn:thumbnail:{url}", call.query.get("at"), device)
    picture = call.archive.document(capture).content if capture else None
    if "draw" in call.query and not (call.is_public or (capture and capture.device == device)):
        picture = call.services.pictures.of(call.archive, url, device)
    return picture_response(call, picture)


def picture_response(call: Call, picture: bytes | None) -> Response:
    if picture is None:
        return redirect(f"{call.place.prefix}/static/no-picture.svg")
    return Response(picture, headers={"Content-Security-Policy": RAW_POLICY}, media_type="image/jpeg")


PUBLIC_ROUTES = [route("/thumbnail", _thumbnail), route("/search", _search, is_costly=True)]
ROUTES = [*PUBLIC_ROUTES, route("/pages", _table), route("/media", _media)]
