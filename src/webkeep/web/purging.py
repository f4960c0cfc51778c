"""Pinning and purging from the library."""

from starlette.responses import Response

from webkeep.archive.metadata.pins import pin
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import parse_cutoff, parse_size
from webkeep.purge import job
from webkeep.purge.choice import Criteria
from webkeep.purge.removal import Previewed
from webkeep.web.context import Call, route
from webkeep.web.render import page


def _purge(call: Call) -> Response:
    form, pages = call.form(), call.form_values("page")
    criteria = Criteria(
        pages=pages or (),
        sites=form.get("site", "").split() or (),
        patterns=form.get("pattern", "").split() or (),
        before=parse_cutoff(form["age"]) if form.get("age") else None,
        larger_than=parse_size(form["size"]) if form.get("size") else None,
    )
    if criteria == Criteria():
        raise UsageError("Select some pages, or fill in a field.")
    if "confirmed" in form:
        previewed = Previewed.parse(form.get("previewed", ""))
        removal = job.purge(call.services.archive, criteria, previewed)
        return page(call, "purge.html", removal=removal, is_done=True, is_whole=previewed.is_all_in(removal))
    removal = job.preview(call.services.archive, criteria)
    form["previewed"] = str(Previewed.of(removal))
    if criteria.before is not None:  # An age would move on while the preview is read.
        form["age"] = clock.iso(criteria.before)
    fields = [(name, value) for name, value in form.items() if name != "page"]
    fields += [("page", url) for url in pages]
    return page(call, "purge.html", removal=removal, is_done=False, fields=fields, before=criteria.before)


def _pin(call: Call) -> Response:
    pin(call.services.archive, call.form_values("page"), is_pinned="undo" not in call.form())
    return call.see("/stats#pinned")


ROUTES = [route("/purge", _purge, ("POST",)), route("/pin", _pin, ("POST",))]
