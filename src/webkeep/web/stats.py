"""The library's pages of statistics and trails."""

import datetime
import io

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep.archive.preferences import Preferences
from webkeep.archive.statistics import TABLES, Statistics
from webkeep.model import clock
from webkeep.model.harmless import write_csv
from webkeep.web.context import Call, redirect, route
from webkeep.web.render import page

_ROWS, _DAYS = 10, 60


def _overview(call: Call) -> Response:
    figures, chosen = Statistics(call.archive), Preferences.of(call.archive.folder)
    counts, today = dict(figures.table("days", _DAYS).rows), clock.to_datetime(clock.now()).date()
    days = [str(today - datetime.timedelta(days=ago)) for ago in range(_DAYS - 1, -1, -1)]
    return page(
        call,
        "stats.html",
        totals=figures.totals(),
        tables={name: figures.table(name, _ROWS) for name in TABLES},
        days=[(day, counts.get(day, 0)) for day in days],
        latest=figures.visits.latest(_ROWS),
        pinned=sorted(figures.visits.pinned()),
        quota=chosen.limit(call.archive.folder),
        is_paused=chosen.is_paused,
    )


def _as_csv(call: Call) -> Response:
    if (name := call.query.get("table", "")) not in TABLES:
        raise HTTPException(404, "There is no such table.")
    table, text = Statistics(call.archive).table(name), io.StringIO()
    write_csv(text, table.columns, table.rows)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")


def _trail(call: Call) -> Response:
    url = call.query.get("url", "")
    return page(call, "trail.html", url=url, trail=Statistics(call.archive).visits.trail(url))


def _pause(call: Call) -> Response:
    Preferences.change(call.archive.folder, is_paused=call.form().get("pause") == "yes")
    return redirect(f"{call.place.prefix}/stats", status=303)


ROUTES = [
    route("/stats", _overview),
    route("/stats.csv", _as_csv),
    route("/trail", _trail),
    route("/pause", _pause, ("POST",)),
]
