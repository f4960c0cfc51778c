"""The library's pages for one address over time: its captures, and what changed between two."""

from itertools import groupby, pairwise

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep.archive.captures import Capture, as_a_reader_gets, by_device
from webkeep.archive.views.changes import compare
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.replay.nearby import similar_urls
from webkeep.replay.versions import Versions
from webkeep.web.context import Call, named_url, route
from webkeep.web.render import page

_CAPTURES = 50


def _timeline(call: Call) -> Response:
    """Of one device's captures, since two versions of one time are no change."""
    url, hash_route = _page_in(call)
    latest_first = as_a_reader_gets(url).order_by(captures.c.time.desc())
    devices = [each for each in (None, PHONE) if call.archive.first(latest_first.where(by_device(each)))]
    wanted = {"phone": PHONE, "desktop": None}.get(call.query.get("device", ""), call.device)
    device = wanted if wanted in devices or not devices else devices[0]
    found = call.archive.select(latest_first.where(by_device(device)), _CAPTURES + 1, call.offset(_CAPTURES))
    more = call.paging(found, _CAPTURES)
    found = [list(alike)[-1] for _, alike in groupby(found, _as_one_visit)]
    # An error is no version of the page, so what follows it is compared with what came before.
    versions = map(
        Versions(call.archive, url, hash_route, device).at, (each for each in found if each.status < 400)
    )
    before = {
        later.capture: (earlier.capture, later.differs_from(earlier)) for later, earlier in pairwise(versions)
    }
    return page(
        call,
        "timeline.html",
        200 if found else 404,
        url=url + hash_route,
        rows=[(capture, *before.get(capture, (None, False))) for capture in found[:_CAPTURES]],
        device=device,
        has_both=len(devices) > 1,
        similar=[] if found else similar_urls(call.archive, url),
        pinned=call.pinned(),
        **more,
    )


def _changes(call: Call) -> Response:
    url, hash_route = _page_in(call)
    times = sorted(clock.period(call.query.get(name, "")) for name in ("a", "b"))
    later = _capture_at(call, url, times[1], call.device)
    earlier = later and _capture_at(call, url, times[0], later.device)
    if earlier and later and earlier.device != later.device:
        query = as_a_reader_gets(url).where(by_device(later.device), captures.c.time < later.time)
        earlier = call.archive.first(query.order_by(captures.c.time.desc())) or later
    if not (earlier and later):
        raise HTTPException(404, "That URL is not in the archive.")
    versions = Versions(call.archive, url, hash_route, later.device)
    old, new = map(versions.at, sorted((earlier, later), key=lambda capture: capture.time))
    is_text = all(
        each.media_type.startswith("text/") or each.media_type.endswith(("xml", "json", "script", "pdf"))
        for each in (earlier, later)
    )
    pictures = new.changed_pictures(old)
    if earlier.digest != later.digest and later.media_type.startswith("image/"):
        pictures = [(old.capture, new.capture)]
    return page(
        call,
        "changes.html",
        url=url + hash_route,
        old=old.capture,
        new=new.capture,
        places=compare(*versions.texts_of(old, new)) if is_text else [],
        pictures=pictures,
        differs=new.differs_from(old),
        is_text=is_text,
    )


def _as_one_visit(capture: Capture) -> object:
    """A crawl asks for a page several times where it probes for a version for phones."""
    is_crawled = capture.crawl and not (capture.is_recorded or capture.is_imported)
    return (capture.crawl, capture.status, capture.digest) if is_crawled else capture


def _page_in(call: Call) -> tuple[str, str]:
    seed = named_url(text := call.query.get("url", ""))
    call.archive.refuse_if_blocked(Wanted(seed.url))
    fragment = "".join(text.partition("#")[1:])
    is_a_route = fragment and call.archive.having("pageinfo", [seed.url + fragment])
    return seed.url, fragment if is_a_route else ""


def _capture_at(call: Call, url: str, when: tuple[int, int], device: str | None) -> Capture | None:
    return call.archive.captured_at(url, when[0]) or Matcher(call.archive).find(
        Wanted(url, when, device=device)
    )


ROUTES = PUBLIC_ROUTES = [
    route("/timeline", _timeline, is_costly=True),
    route("/changes", _changes, is_costly=True),
]
