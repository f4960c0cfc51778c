"""The library's page of parked patterns."""

from starlette.responses import Response

from webkeep.frontier.traps import Ruling, Traps
from webkeep.model.errors import UsageError
from webkeep.web.context import Call, redirect, route
from webkeep.web.render import page

_LISTED = 200
_RULINGS = {"allow": Ruling.ALLOWED, "block": Ruling.BLOCKED, "forget": None}


def _list(call: Call, status: int = 200, problem: str | None = None) -> Response:
    traps = Traps(call.archive.catalog).all()
    watched = [trap for trap in traps if trap.state is Ruling.WATCHED]
    others = [trap for trap in traps if trap.state is not Ruling.WATCHED]
    values = {"traps": others, "watched": watched, "most": _LISTED, "freed": call.number("freed", 0)}
    return page(call, "traps.html", status, problem=problem, **values)


def _rule(call: Call) -> Response:
    form = call.form()
    try:
        if form.get("ruling") not in _RULINGS:
            raise UsageError("Choose to allow, block or forget the pattern.")
        freed = Traps(call.archive.catalog).rule(form.get("pattern", ""), _RULINGS[form["ruling"]])
    except UsageError as error:
        return _list(call, 400, str(error))
    query = f"?freed={freed}" if freed else ""
    return redirect(f"{call.place.prefix}/traps{query}", status=303)


ROUTES = [route("/traps", _list), route("/traps", _rule, ("POST",))]
