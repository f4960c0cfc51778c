"""What every handler is given."""

import re
from collections.abc import Awaitable, Callable, Sized
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.views.media import Media
from webkeep.archive.views.search import TextIndex
from webkeep.curation.core import Curation
from webkeep.mobile.job import Probes
from webkeep.model.devices import PHONE
from webkeep.model.seed import Seed
from webkeep.model.units import parse_count
from webkeep.web.access import Access
from webkeep.web.addresses import Addresses, Place
from webkeep.web.jobs import Jobs
from webkeep.web.pictures import Pictures
from webkeep.web.scheduler import Scheduler

API = "/api/"
MAX_BODY = 16_000_000
EVERY_METHOD = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PATIENCE = 2
_LAST_PAGE = 10**9


class _Anything(PathConvertor):
    """Starlette's `path` stops at an escaped line end, which archived URLs can hold."""

    regex = r"[\s\S]*"


register_url_convertor("anything", _Anything())


@dataclass(frozen=True)
class Services:
    archive: Archive
    curation: Curation
    texts: TextIndex
    visits: Visits
    media: Media
    jobs: Jobs
    scheduler: Scheduler
    probes: Probes
    pictures: Pictures
    addresses: Addresses
    access: Access

    def close(self) -> None:
        for part in (self.scheduler, self.jobs, self.probes, self.pictures, self.curation):
            part.close()


@dataclass(frozen=True)
class Call:
    """One request, with its body read."""

    request: Request
    body: bytes
    services: Services
    place: Place
    """The library or the sandbox, whichever was asked."""

    @property
    def archive(self) -> Archive:
        return self.services.archive

    @property
    def query(self) -> QueryParams:
        return self.request.query_params

    @property
    def device(self) -> str | None:
        """The reader's own, unless they have used the banner's switch."""
        chosen = self.request.cookies.get("webkeep-device")
        is_phone = self.header("sec-ch-ua-mobile") == "?1" or "Mobi" in self.header("user-agent")
        return PHONE if (chosen == PHONE if chosen else is_phone) else None

    def pinned(self) -> set[str]:
        self.services.visits.update_within(_PATIENCE)
        return self.services.visits.pinned()

    def see(self, path: str) -> Response:
        """The answer to a form, which leads to a page of the library."""
        return redirect(self.place.prefix + path, status=303)

    def header(self, name: str) -> str:
        return self.request.headers.get(name, "")

    def form(self) -> dict[str, str]:
        fields = parse_qs(self.body.decode(errors="replace"))
        return {name: values[0].strip() for name, values in fields.items()}

    def number(self, name: str, default: int) -> int:
        text = self.query.get(name, "")
        return parse_count(text) if text else default

    def offset(self, size: int) -> int:
        """Of the page that is wanted of a long list."""
        return (self._page_number() - 1) * size

    def paging(self, rows: Sized, size: int) -> dict[str, Any]:
        """A handler fetches one row more than it shows, to know if more follow."""
        return {"page_number": self._page_number(), "has_more": len(rows) > size}

    def _page_number(self) -> int:
        return min(max(self.number("page", 1), 1), _LAST_PAGE)

    def tail(self, start: str) -> str:
        """What follows `start` in the address, exactly as it was sent, with the query."""
        return sent_address(self.request).partition(start)[2]


Handler = Callable[[Call], Response]


def route(path: str, handler: Handler, methods: tuple[str, ...] = ("GET",)) -> Route:
    """Handlers are plain functions that may block, so each runs in a thread."""
    return Route(path, _endpoint(handler), methods=list(methods))


def sent_address(request: Request) -> str:
    """The path and the query, with their escapes untouched."""
    path, query = request.scope["raw_path"], request.scope["query_string"]
    return urls.escape_bytes((path + b"?" + query if query else path).decode(errors="surrogateescape"))


def redirect(location: str, headers: dict[str, str] | None = None, status: int = 302) -> Response:
    """Starlette's own would escape an archived URL anew, and so name another."""
    return Response(status_code=status, headers={**(headers or {}), "Location": location})


def named_url(text: str) -> Seed:
    """A URL from within one of our own, where a proxy may have merged its two slashes."""
    return Seed.parse(re.sub(r"(?i)^(https?|ftps?)(?::|%3a)/+", r"\1://", text))


def _endpoint(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"A request may have {MAX_BODY:,} bytes.")
        call = Call(request, bytes(body), request.scope["services"], request.scope["place"])
        return await run_in_threadpool(handler, call)

    return endpoint
