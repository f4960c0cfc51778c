"""The library's pages of visits: the history, and the trail that led to one."""

from typing import NamedTuple

from starlette.responses import Response

from webkeep.archive.metadata.listings import form_answer
from webkeep.archive.metadata.visits import Visit
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.web.context import Call, route
from webkeep.web.render import page

_ROWS = 50
_PATIENCE = 3


class ListedVisit(NamedTuple):
    visit: Visit
    address: str
    """Where it opens as it was seen."""
    is_posted: bool


def listed(call: Call, visit: Visit) -> ListedVisit:
    answer = form_answer(call.services.archive, visit.url, visit.version)
    # A browser sends no fragment, so a route's version could not be looked up.
    time = answer.time if answer and "#" in visit.url else visit.version or visit.time
    stamp = clock.exact_stamp(time) + ("fa_" if answer else "")
    return ListedVisit(visit, f"{call.place.prefix}/web/{stamp}/{visit.url}", answer is not None)


def _history(call: Call) -> Response:
    visits, words = call.services.visits, call.query.get("words", "").strip()
    is_complete = visits.update_within(_PATIENCE)
    found, problem = [], None
    try:
        found = visits.history(words, _end_of(call, "until"), _ROWS + 1, call.offset(_ROWS))
    except UsageError as error:
        problem = str(error)
    return page(
        call,
        "history.html",
        400 if problem else 200,
        rows=[listed(call, visit) for visit in found[:_ROWS]],
        has_visits=bool(visits.latest(1)),
        pinned=visits.pinned(),
        is_complete=is_complete,
        problem=problem,
        **call.paging(found, _ROWS),
    )


def _trail(call: Call) -> Response:
    visits, url = call.services.visits, call.query.get("url", "")
    visits.update()
    trail = [listed(call, visit) for visit in visits.trail(url, _end_of(call, "at"))]
    return page(call, "trail.html", url=url, trail=trail, pinned=visits.pinned())


def _end_of(call: Call, argument: str) -> int:
    date = call.query.get(argument, "").strip()
    return clock.period(date)[1] if date else clock.NEVER


ROUTES = [route("/history", _history), route("/trail", _trail)]
