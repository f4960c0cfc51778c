"""Puts the web application together."""

from http.client import responses

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from webkeep.archive.archive import Archive
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.views.media import Media
from webkeep.archive.views.pages import Pages
from webkeep.archive.views.search import TextIndex
from webkeep.mobile.job import Probes
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.web import (
    cdx,
    crawls,
    graph,
    history,
    library,
    memento,
    mobilefinder,
    purging,
    report,
    sandbox,
    stats,
    viewer,
)
from webkeep.web.access import Access
from webkeep.web.addresses import Addresses
from webkeep.web.context import Call, Services
from webkeep.web.front import Front
from webkeep.web.jobs import Jobs, NewCrawl
from webkeep.web.render import STATIC, page


def services_for(
    archive: Archive, addresses: Addresses, access: Access, probing: Settings, new_crawl: NewCrawl | None
) -> Services:
    views = Pages(archive), TextIndex(archive), Visits(archive), Media(archive)
    return Services(
        archive, *views, Jobs(archive.address, new_crawl), Probes(archive, probing), addresses, access
    )


def for_reading(archive: Archive) -> Front:
    """For a caller within this process. It starts no crawl."""
    return application(
        services_for(archive, Addresses("127.0.0.1", False, None, None), Access(None), Settings(), None)
    )


def application(services: Services) -> Front:
    pages = (library, mobilefinder, crawls, history, stats, purging, report, graph)
    routes = [route for part in (*pages, cdx, memento, viewer) for route in part.ROUTES]
    static = Mount("/static", StaticFiles(directory=STATIC))
    handlers = dict.fromkeys((WebkeepError, HTTPException), _explain)
    the_library = Starlette(routes=[*routes, static], exception_handlers=handlers)
    the_library.router.redirect_slashes = False
    return Front(services, the_library, Starlette(routes=sandbox.ROUTES, exception_handlers=handlers))


def _explain(request: Request, error: Exception) -> Response:
    status, message = 400 if isinstance(error, UsageError) else 500, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    if "text/html" not in request.headers.get("accept", "") or "x-webkeep-destination" in request.headers:
        return PlainTextResponse(message + "\n", status, {"X-Redirect-Status": str(status)})
    call = Call(request, b"", request.scope["services"], request.scope["place"])
    return page(call, "error.html", status, heading=responses[status], message=message)
