"""The library's page of statistics."""

import datetime
import io

from starlette.exceptions import HTTPException
from starlette.responses import Response

from webkeep.archive.storage.preferences import Preferences
from webkeep.archive.views.statistics import TABLES, Statistics
from webkeep.model import clock
from webkeep.model.harmless import write_csv
from webkeep.web.context import Call, route
from webkeep.web.history import listed
from webkeep.web.render import page

_ROWS, _DAYS = 10, 60


def _overview(call: Call) -> Response:
    figures, chosen = Statistics(call.services.archive), Preferences.of(call.services.archive.folder)
    counts, today = dict(figures.table("days", _DAYS).rows), clock.to_datetime(clock.now()).date()
    days = [str(today - datetime.timedelta(days=ago)) for ago in range(_DAYS - 1, -1, -1)]
    tables = {name: figures.table(name, _ROWS) for name in TABLES}
    pinned = figures.visits.pinned()
    named = pinned | {url for row in tables["paths"].rows for url in row[:2]}
    # An address that has only answered forms opens as it was last seen.
    unheld = [
        visit
        for url in named
        if not call.services.archive.find(url)
        for visit in figures.visits.latest(1, url)
    ]
    return page(
        call,
        "stats.html",
        totals=figures.totals(),
        tables=tables,
        top_pages=[(listed(call, visit), count) for visit, count in figures.visits.most_visited(_ROWS)],
        last_seen={visit.url: listed(call, visit).address for visit in unheld},
        days=[(day, counts.get(day, 0)) for day in days],
        latest=[listed(call, visit) for visit in figures.visits.latest(_ROWS)],
        pinned=pinned,
        quota=chosen.limit(call.services.archive.folder),
        can_record=call.services.archive.folder.can_append,
    )


def _as_csv(call: Call) -> Response:
    if (name := call.query.get("table", "")) not in TABLES:
        raise HTTPException(404, "There is no such table.")
    table, text = Statistics(call.services.archive).table(name), io.StringIO()
    write_csv(text, table.columns, table.rows)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")


def _pause(call: Call) -> Response:
    Preferences.change(call.services.archive.folder, is_paused=call.form().get("pause") == "yes")
    return call.see("/stats")


ROUTES = [
    route("/stats", _overview),
    route("/stats.csv", _as_csv),
    route("/pause", _pause, ("POST",)),
]
