"""What every handler is given."""

import re
import threading
from collections.abc import Awaitable, Callable, Sized
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, cast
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
from webkeep.archive.views.search import Hit, TextIndex
from webkeep.curation.core import Curation
from webkeep.mobile.job import Probes
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.model.units import parse_count
from webkeep.restrictions.readable import Readable
from webkeep.web.access import Access
from webkeep.web.addresses import Addresses, Place
from webkeep.web.jobs import Jobs
from webkeep.web.pictures import Pictures
from webkeep.web.scheduler import Scheduler
from webkeep.web.turns import BUSY, Turns

API = "/api/"
MAX_BODY, MAX_PUBLIC_BODY = 16_000_000, 1_000_000
EVERY_METHOD = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PATIENCE = 2
_LAST_PAGE, _LAST_PUBLIC_PAGE = 10**9, 100
_PUBLIC_SECONDS = 5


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
    heeds_rules: bool = True
    """Whether access rules apply. They do not for a check, which is about all that the archive holds."""
    turns: Turns = field(default_factory=lambda: Turns(at_once=4, most_waiting=100))
    """For the public's costly requests."""
    slow_turns: Turns = field(default_factory=lambda: Turns(at_once=2, most_waiting=100))
    """For those that may wait for a browser, which are not to hold up the others."""
    searches: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(6))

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
    def session(self) -> str | None:
        """A curator's session. The public has none."""
        return cast(str | None, self.request.scope["session"])

    @property
    def is_public(self) -> bool:
        return self.session is None

    @cached_property
    def archive(self) -> Readable:
        """As this reader may see it. What curators do to the whole of it goes through `services`."""
        if not self.services.heeds_rules:
            return Readable(self.services.archive)
        return self.services.curation.restrictions.readable(self.is_public)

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
        if self.is_public:
            return set()
        self.services.visits.update_within(_PATIENCE)
        return self.services.visits.pinned()

    def search(
        self, words: str, site: str | None, limit: int, offset: int = 0, folds: bool = True
    ) -> list[Hit]:
        pages, readable = (
            self.services.curation.pages if folds else None,
            None if self.archive.is_whole else self.archive,
        )
        search = partial(self.services.texts.search, words, site, limit, offset, pages, readable)
        if not self.is_public:
            return search()
        if not self.services.searches.acquire(timeout=1):  # Searches from replay are not limited by `turns`.
            raise HTTPException(429, BUSY)
        try:
            return search(_PUBLIC_SECONDS)
        finally:
            self.services.searches.release()

    def see(self, path: str) -> Response:
        """The answer to a form, which leads to a page of the library."""
        return redirect(self.place.prefix + path, status=303)

    def header(self, name: str) -> str:
        return self.request.headers.get(name, "")

    def form(self, strips: bool = True) -> dict[str, str]:
        fields = parse_qs(self.body.decode(errors="replace"))
        return {name: values[0].strip() if strips else values[0] for name, values in fields.items()}

    def form_values(self, name: str) -> list[str]:
        """Of a field that may repeat."""
        return parse_qs(self.body.decode(errors="replace")).get(name, [])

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
        if self.is_public and self.number("page", 1) > _LAST_PUBLIC_PAGE:
            raise UsageError(f"A list can be read only up to page {_LAST_PUBLIC_PAGE}.")
        return min(max(self.number("page", 1), 1), _LAST_PAGE)

    def tail(self, start: str) -> str:
        """What follows `start` in the address, exactly as it was sent, with the query."""
        return sent_address(self.request).partition(start)[2]


Handler = Callable[[Call], Response]


def route(
    path: str,
    handler: Handler,
    methods: tuple[str, ...] = ("GET",),
    is_costly: bool = False,
    is_slow: bool = False,
) -> Route:
    """Handlers are plain functions that may block, so each runs in a thread."""
    return Route(path, _endpoint(handler, is_costly, is_slow), methods=list(methods))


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


def _endpoint(handler: Handler, is_costly: bool, is_slow: bool) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body, most = bytearray(), MAX_BODY if request.scope["session"] else MAX_PUBLIC_BODY
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise HTTPException(413, f"A request may have at most {most:,} bytes.")
        call = Call(request, bytes(body), request.scope["services"], request.scope["place"])
        turns = call.services.slow_turns if is_slow else call.services.turns
        async with turns.take() if (is_costly or is_slow) and call.is_public else nullcontext():
            return await run_in_threadpool(handler, call)

    return endpoint
