"""The library's pages for checking, patching and reviewing a crawl, and for signing it off."""

import zlib
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep.archive.checks import Results
from webkeep.curation.review import Review
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.still import still_copy_of
from webkeep.web.context import Call, route
from webkeep.web.library import picture_response
from webkeep.web.policies import FRAME_SANDBOX
from webkeep.web.render import page
from webkeep.web.stamps import Stamp
from webkeep.web.viewer import shell_address

_ROWS, _HISTORY = 20, 100
_PATIENCE = 5


def _list(call: Call, status: int = 200, problem: str | None = None) -> Response:
    review = review_in(call)
    pages = review.pages(_ROWS + 1, call.offset(_ROWS))
    return page(
        call,
        "review.html",
        status,
        pages=pages[:_ROWS],
        pictured=call.archive.having("thumbnail", (each.url for each in pages)),
        replayed=(results := Results(call.archive.catalog)).pictured(each.url for each in pages),
        version=zlib.crc32(repr(results.version()).encode()),
        job=call.services.jobs.check_of(review.source),
        is_crawling=call.services.jobs.is_at_work_on(review.source),
        obstacle=obstacle_to_checking(call, review),
        history=review.history[:_HISTORY],
        problem=problem,
        **_about(call, review),
        **call.paging(pages, _ROWS),
    )


def _one(call: Call, status: int = 200, problem: str | None = None) -> Response:
    """Beside the replay stands the picture from the crawl, or else the still copy."""
    review = review_in(call)
    reviewed = review.page(call.query.get("url", ""))
    address, mark, route = reviewed.url.partition("#")
    capture = Matcher(call.archive).find(Wanted(address, (review.first, review.last)))
    stamp = Stamp(
        clock.exact_stamp(capture.time if capture else review.last),
        snapshot=capture.snapshot if capture else None,
    )
    has_still = capture is not None and still_copy_of(call.archive, capture, mark + route) is not None
    return page(
        call,
        "review_page.html",
        status,
        reviewed=reviewed,
        stamp=stamp,
        still_stamp=stamp._replace(is_still=True) if has_still else None,
        has_picture=bool(call.archive.having("thumbnail", [reviewed.url])),
        shell=shell_address(call),
        frame_sandbox=FRAME_SANDBOX,
        history=[each for each in review.history if each.page == reviewed.url],
        problem=problem,
        **_about(call, review),
    )


def _picture(call: Call) -> Response:
    """As a check saw the page in replay, or else drawn from the archive."""
    url, captured = call.query.get("url", ""), call.number("captured", 0)
    is_readable = call.archive.is_whole or call.archive.captured_at(url.partition("#")[0], captured)
    picture = Results(call.archive.catalog).picture_of(url, captured) if is_readable else None
    return picture_response(
        call, picture or call.services.pictures.of(call.archive, url, None, captured or None)
    )


def _check(call: Call) -> Response:
    review = review_in(call)
    try:
        start_check(call, review, patches="patch" in call.form())
    except UsageError as error:
        return _list(call, 400, str(error))
    return call.see(f"/crawls/{review.source}/review")


def _decide(call: Call) -> Response:
    review, form, is_on_its_page = review_in(call), call.form(), "url" in call.query
    url = call.query.get("url") or form.get("url")
    try:
        decide(review, form.get("outcome"), url, form.get("by", ""), form.get("note", ""))
    except UsageError as error:
        return (_one if is_on_its_page else _list)(call, 400, str(error))
    query = urlencode({"page": call.query["page"]} if "page" in call.query else {})
    place = f"#row-{int(form['row'])}" if form.get("row", "").isdecimal() else ""
    return call.see(f"/crawls/{review.source}/review{'?' * bool(query)}{query}{place}")


def decide(review: Review, outcome: object, url: object, by: str, note: str) -> None:
    match outcome:
        case "approved" | "rejected" if isinstance(url, str):
            (review.approve if outcome == "approved" else review.reject)(url, by, note)
        case "signed off":
            review.sign_off(by, note)
        case "reopened":
            review.reopen(by, note)
        case _:
            raise UsageError(
                "A page's url is 'approved' or 'rejected', and a crawl is 'signed off' or 'reopened'."
            )


def start_check(call: Call, review: Review, patches: bool) -> None:
    if obstacle := obstacle_to_checking(call, review):
        raise UsageError(obstacle)
    if patches and review.signed_off:
        raise UsageError("This crawl is signed off. Reopen its review before you patch it.")
    call.services.jobs.check(review.source, patches)


def obstacle_to_checking(call: Call, review: Review) -> str | None:
    crawl = call.services.curation.find_crawl(review.source)
    if crawl and crawl.totals:
        return "There is a later crawl of the same seeds, and only that one can be checked."
    return (
        "It can be checked once it has ended." if crawl and crawl.ended is None and not crawl.reason else None
    )


def review_in(call: Call) -> Review:
    curation = call.services.curation
    is_complete = curation.pages.update_within(_PATIENCE)
    try:
        return curation.review_of(call.request.path_params["name"])
    except UsageError as error:
        raise HTTPException(
            404, str(error) if is_complete else "Its pages are still being listed. Reload in a moment."
        ) from None


def _about(call: Call, review: Review) -> dict[str, object]:
    curation = call.services.curation
    collection = curation.collection_of(review.source)
    by = next((each.by for each in review.history if each.by), collection.curator if collection else "")
    return {
        "review": review,
        "label": curation.collections.label_of(review.source),
        "collection": collection,
        "by": call.form().get("by", by),
        "has_crawl": curation.find_crawl(review.source) is not None,
    }


ROUTES = [
    route("/crawls/{name}/review", _list),
    route("/crawls/{name}/review", _decide, ("POST",)),
    route("/crawls/{name}/review/page", _one),
    route("/crawls/{name}/review/page", _decide, ("POST",)),
    route("/crawls/{name}/check", _check, ("POST",)),
    route("/replayed", _picture),
]
