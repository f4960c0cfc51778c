"""The library's page of pictures, videos and sounds."""

from starlette.responses import Response

from webkeep.archive.views.media import KINDS
from webkeep.model.errors import UsageError
from webkeep.web.context import Call, route
from webkeep.web.paging import offset_of, paging
from webkeep.web.render import page

_SHOWN = 60
_PATIENCE = 3


def _media(call: Call) -> Response:
    media, kind = call.services.media, call.query.get("kind") or KINDS[0]
    if kind not in KINDS:
        raise UsageError(f"The kinds of media are: {', '.join(KINDS)}.")
    is_complete = media.update_within(_PATIENCE)
    text, least_width = call.query.get("url", "").strip(), call.number("width", 0)
    rows = media.rows(kind, text, least_width, _SHOWN + 1, offset_of(call, _SHOWN))
    values = {"kind": kind, "counts": media.counts(), "is_complete": is_complete}
    return page(call, "media.html", rows=rows[:_SHOWN], **values, **paging(call, rows, _SHOWN))


ROUTES = [route("/media", _media)]
