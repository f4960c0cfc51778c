"""The library's page of parked patterns."""

from starlette.responses import Response

from webkeep.frontier.traps import Ruling, Traps
from webkeep.model.errors import UsageError
from webkeep.model.units import parse_count
from webkeep.web.context import Call, route
from webkeep.web.render import page

_LISTED = 100


def _list(call: Call, status: int = 200, problem: str | None = None) -> Response:
    ruled_first = sorted(Traps(call.archive.catalog).all(), key=lambda trap: trap.state is Ruling.WATCHED)
    traps = ruled_first[call.offset(_LISTED) :][: _LISTED + 1]
    values = {"traps": traps[:_LISTED], "freed": call.number("freed", 0), "problem": problem}
    return page(call, "traps.html", status, **values, **call.paging(traps, _LISTED))


def _rule(call: Call) -> Response:
    form, traps = call.form(), Traps(call.archive.catalog)
    pattern = form.get("pattern", "")
    try:
        match form.get("ruling"):
            case "allow" if not form.get("most"):
                raise UsageError("This pattern may have no end. Say how many of its pages a crawl may fetch.")
            case "allow":
                freed = traps.rule(pattern, Ruling.ALLOWED, parse_count(form["most"], most_digits=9))
            case "block":
                freed = traps.rule(pattern, Ruling.BLOCKED)
            case "undo":
                freed = traps.undo(pattern)
            case _:
                raise UsageError("Choose to allow or to block the pattern, or to undo that.")
    except UsageError as error:
        return _list(call, 400, str(error))
    return call.see(f"/traps?freed={freed}" if freed else "/traps")


ROUTES = [route("/traps", _list), route("/traps", _rule, ("POST",))]
