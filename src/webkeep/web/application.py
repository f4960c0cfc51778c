"""Puts the web application together."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from http.client import responses

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from webkeep.archive.archive import Archive
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.views.media import Media
from webkeep.archive.views.search import TextIndex
from webkeep.curation.core import Curation
from webkeep.mobile.job import Probes
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.restrictions.readable import BlockedError
from webkeep.web import (
    api,
    cdx,
    citing,
    collections,
    crawls,
    downloads,
    graph,
    history,
    library,
    memento,
    mobilefinder,
    public,
    purging,
    report,
    reviewing,
    sandbox,
    signing_in,
    stats,
    takedowns,
    timeline,
    traps,
    viewer,
)
from webkeep.web.access import Access
from webkeep.web.addresses import Addresses
from webkeep.web.context import API, Call, Services
from webkeep.web.documents import own_page
from webkeep.web.front import Front
from webkeep.web.jobs import BusyError, Jobs, Runners
from webkeep.web.pictures import Pictures
from webkeep.web.render import STATIC, page
from webkeep.web.scheduler import Scheduler

_LOG = logging.getLogger("uvicorn.error")
_STATIC = Mount("/static", StaticFiles(directory=STATIC))
_CURATING = (collections, crawls, traps, reviewing, takedowns, purging, downloads, signing_in, api)
_READING = (library, timeline, mobilefinder, history, stats, report, graph, citing, cdx, memento, viewer)
LIBRARY_ROUTES: list[BaseRoute] = [
    *(route for part in (*_CURATING, *_READING) for route in part.ROUTES),
    _STATIC,
]
# None of these changes or fetches anything.
_FOR_ANYONE = (public, signing_in, library, timeline, citing, cdx, memento, viewer)
_PUBLIC_ROUTES: list[BaseRoute] = [
    *(route for part in _FOR_ANYONE for route in part.PUBLIC_ROUTES),
    _STATIC,
    signing_in.ALL_ELSE,
]


def services_for(
    archive: Archive, addresses: Addresses, access: Access, probing: Settings, runners: Runners | None
) -> Services:
    curation, jobs = Curation(archive), Jobs(archive, runners)
    views = TextIndex(archive), Visits(archive), Media(archive)
    scheduler, probes = Scheduler(curation, jobs), Probes(archive, probing)
    return Services(archive, curation, *views, jobs, scheduler, probes, Pictures(), addresses, access)


def for_reading(archive: Archive) -> Front:
    """For a caller within this process. It starts no crawl."""
    services = services_for(
        archive, Addresses("127.0.0.1", False, None, None), Access(None), Settings(), None
    )
    return application(replace(services, heeds_rules=False))


def application(services: Services) -> Front:
    return Front(services, _answering(LIBRARY_ROUTES), _answering(_PUBLIC_ROUTES), _answering(sandbox.ROUTES))


def _answering(routes: Sequence[BaseRoute]) -> Starlette:
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys((WebkeepError, HTTPException), _explain))
    app.router.redirect_slashes = False
    return app


def _explain(request: Request, error: Exception) -> Response:
    call = Call(request, b"", request.scope["services"], request.scope["place"])
    status, message, headers = 400 if isinstance(error, UsageError) else 500, str(error), dict[str, str]()
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, BlockedError):
        status, headers = 451, {"Link": f'<{call.place.url}/>; rel="blocked-by"'}
    elif call.is_public and status == 500:  # It may name files and machines.
        _LOG.error(message)
        message = "The archive cannot read that now."
    if request.scope["path"].startswith(API):
        return JSONResponse({"error": message}, 429 if isinstance(error, BusyError) else status)
    destination = request.headers.get("x-webkeep-destination")
    if status == 451 and destination in ("iframe", "frame"):
        # The worker would put an error page of its own in its place.
        return own_page("blocked.html", 200, {"X-Redirect-Status": "451"}, message=message)
    if "text/html" not in request.headers.get("accept", "") or destination:
        return PlainTextResponse(message + "\n", status, {**headers, "X-Redirect-Status": str(status)})
    heading = "This page is withheld" if status == 451 else responses[status]
    return page(
        call, "error.html", status, headers, heading=heading, message=message, is_verbatim=status == 451
    )
