"""Puts the web application together."""

from http.client import responses

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from webkeep.archive.archive import Archive
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.views.media import Media
from webkeep.archive.views.search import TextIndex
from webkeep.curation.core import Curation
from webkeep.mobile.job import Probes
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.web import (
    api,
    cdx,
    collections,
    crawls,
    downloads,
    graph,
    history,
    library,
    memento,
    mobilefinder,
    purging,
    report,
    reviewing,
    sandbox,
    stats,
    timeline,
    traps,
    viewer,
)
from webkeep.web.access import Access
from webkeep.web.addresses import Addresses
from webkeep.web.context import API, Call, Services
from webkeep.web.front import Front
from webkeep.web.jobs import BusyError, Jobs, Runners
from webkeep.web.pictures import Pictures
from webkeep.web.render import STATIC, page
from webkeep.web.scheduler import Scheduler


def services_for(
    archive: Archive, addresses: Addresses, access: Access, probing: Settings, runners: Runners | None
) -> Services:
    curation, jobs = Curation(archive), Jobs(archive, runners)
    views = TextIndex(archive), Visits(archive), Media(archive)
    scheduler, probes = Scheduler(curation, jobs), Probes(archive, probing)
    return Services(archive, curation, *views, jobs, scheduler, probes, Pictures(archive), addresses, access)


def for_reading(archive: Archive) -> Front:
    """For a caller within this process. It starts no crawl."""
    return application(
        services_for(archive, Addresses("127.0.0.1", False, None, None), Access(None), Settings(), None)
    )


def application(services: Services) -> Front:
    reading = (library, timeline, mobilefinder, history, stats, report, graph, cdx, memento, viewer)
    curating = (collections, crawls, traps, reviewing, purging, downloads, api)
    routes = [route for part in (*curating, *reading) for route in part.ROUTES]
    static = Mount("/static", StaticFiles(directory=STATIC))
    handlers = dict.fromkeys((WebkeepError, HTTPException), _explain)
    the_library = Starlette(routes=[*routes, static], exception_handlers=handlers)
    the_library.router.redirect_slashes = False
    return Front(services, the_library, Starlette(routes=sandbox.ROUTES, exception_handlers=handlers))


def _explain(request: Request, error: Exception) -> Response:
    status, message = 400 if isinstance(error, UsageError) else 500, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    if request.scope["path"].startswith(API):
        return JSONResponse({"error": message}, 429 if isinstance(error, BusyError) else status)
    if "text/html" not in request.headers.get("accept", "") or "x-webkeep-destination" in request.headers:
        return PlainTextResponse(message + "\n", status, {"X-Redirect-Status": str(status)})
    call = Call(request, b"", request.scope["services"], request.scope["place"])
    return page(call, "error.html", status, heading=responses[status], message=message)
