"""The library's page for takedowns and embargoes."""

from collections.abc import Sequence

from starlette.responses import Response

from webkeep.model.errors import UsageError
from webkeep.restrictions.aclj import read_aclj, write_aclj
from webkeep.restrictions.rules import AccessRule
from webkeep.web.context import Call, route
from webkeep.web.render import page

_LISTED = 100
_FIELDS = ("target", "reason", "match", "since", "until", "ends", "note", "by")


def _list(
    call: Call, status: int = 200, problem: str | None = None, passed_over: Sequence[str] = ()
) -> Response:
    curation, start = call.services.curation, call.offset(_LISTED)
    in_force, related = curation.rules.in_force(), curation.restrictions.related_by_rule()
    rules, trail = (each[::-1][start:][: _LISTED + 1] for each in (in_force, curation.rules.trail()))
    return page(
        call,
        "takedowns.html",
        status,
        rules=rules[:_LISTED],
        related=related,
        passed_over=passed_over,
        widened=write_aclj(in_force, related)[1],
        trail=trail[:_LISTED],
        form=call.form()
        if problem
        else {"target": call.query.get("url", ""), "by": trail[0].by if trail else ""},
        problem=problem,
        **call.paging(trail, _LISTED),
    )


def _change(call: Call) -> Response:
    form, rules = call.form(), call.services.curation.rules
    try:
        if "lift" in form:
            rules.lift(form["lift"], form.get("by", ""), form.get("why", ""))
        elif "aclj" in form:
            taken, passed_over = read_aclj(form["aclj"], form.get("by", ""))
            rules.add(taken)
            if passed_over:
                return _list(call, passed_over=passed_over)
        else:
            given = AccessRule.from_json({name: form[name] for name in _FIELDS if form.get(name)})
            call.services.curation.restrictions.add(given)
    except UsageError as error:
        return _list(call, 400, str(error))
    return call.see("/takedowns")


def _as_aclj(call: Call) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="access-rules.aclj"'}
    return Response(
        call.services.curation.restrictions.as_aclj()[0], headers=headers, media_type="text/plain"
    )


ROUTES = [
    route("/takedowns", _list),
    route("/takedowns", _change, ("POST",)),
    route("/takedowns.aclj", _as_aclj),
]
