"""Shows a tab a mirror as the plainest host would, in a folder, and notes what its pages do not get."""

import json
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from playwright.async_api import Error, Frame

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.browser.source import BrowserRequest, Refused
from webkeep.export.contents import MirroredPage
from webkeep.export.links import MISSING
from webkeep.export.names import INDEX, OWN, quoted, type_of
from webkeep.model.exchange import chunks_of
from webkeep.model.headers import Headers
from webkeep.model.spool import Spooled
from webkeep.policy.posts import as_a_body
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.replay.answer import Answer, redirect_to
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.verify.copy import CopySession, CopySource, Part, View

_HOST = "http://mirror.localhost"
_ROOT, _REPORTS = f"{_HOST}/some/path/", f"{_HOST}/misses"
_DESTINATIONS = {"picture": "image", "script": "script", "data": "empty"}
_NOT_FOUND = Answer(404, Headers(b""), {}, ())


class HostedMirror:
    def __init__(self, folder: Path, files: set[str], pages: Iterable[MirroredPage]) -> None:
        self.folder = folder
        self.files = files
        self.pages = {page.url: page for page in pages}
        self._by_path = {page.path: page for page in self.pages.values()}
        self.origin = urls.origin_of(next(iter(self.pages), _ROOT))

    def page_at(self, path: str) -> MirroredPage | None:
        return self._by_path.get(path + INDEX if not path or path.endswith("/") else path)

    def real_address(self, url: str) -> str:
        address, mark, route = url.partition("#")
        old, has_query, _ = address.removeprefix(self.origin + "/").partition("?")
        if has_query and address in self.pages and posixpath.join(unquote(old), INDEX) in self.files:
            return _ROOT + url.removeprefix(self.origin + "/")  # This checks its forwarding page too.
        path = self.pages[address].path if address in self.pages else address.removeprefix(self.origin + "/")
        return _ROOT + quoted(path) + mark + route

    def site_address(self, real: str) -> str:
        if not real.startswith(_ROOT):
            return real
        address, mark, route = real.removeprefix(_ROOT).partition("#")
        if address == MISSING:
            return route
        path, has_query, query = address.partition("?")
        if f"{self.origin}/{address}" not in self.pages and (page := self.page_at(unquote(path))):
            return (page.url if "?" in page.url else page.url + has_query + query) + mark + route
        return f"{self.origin}/{address}{mark}{route}"


class MirrorSource(CopySource):
    """What a page lacks is looked for in the archive, which tells whether a visitor had it."""

    def __init__(self, mirror: HostedMirror, archive: Archive, page: Capture) -> None:
        super().__init__()
        self.mirror = mirror
        self._archive = archive
        self._page = page

    async def answer(self, request: BrowserRequest) -> Answer | Refused:
        address, has_query, query = request.url.partition("?")
        path, files = unquote(address.removeprefix(_ROOT)), self.mirror.files
        path += INDEX * (not path or path.endswith("/"))
        destination = "iframe" if request.is_for_document else request.options.destination
        if request.url == _REPORTS:
            # The page's scripts could send anything.
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                self._note_reported(request)
            return Answer(204, Headers(b""), {}, ())
        if path in files and (self.mirror.folder / path).is_file():
            head = Headers(f"\nContent-Type: {type_of(path)}".encode())
            return Answer(200, head, {}, chunks_of(Spooled(self.mirror.folder / path)))
        if f"{path}/{INDEX}" in files:
            return redirect_to(f"{address}/{has_query}{query}")
        if path == f"{OWN}/missing":
            for kind, url in parse_qsl(query):
                self._note(replace(request, url=url), _DESTINATIONS.get(kind, destination))
        elif path in files:
            self.parts.append(
                Part(
                    replace(request, url=f"{self.mirror.origin}/{quoted(path)}"),
                    destination,
                    0,
                    None,
                    is_astray=True,
                )
            )
        elif request.url != f"{_HOST}/favicon.ico":
            url = self.mirror.site_address(request.url).replace(_HOST, urls.origin_of(self._page.url), 1)
            self._note(replace(request, url=url), destination)
        return _NOT_FOUND

    def _note_reported(self, report: BrowserRequest) -> None:
        miss = json.loads(report.body)
        head = "".join(f"\n{name}: {value}" for name, value in miss["headers"]).encode(errors="replace")
        body = miss["body"].encode(errors="replace")
        body = as_a_body(body) if miss["destination"] == "websocket" else body
        asked = BrowserRequest(str(miss["method"]), miss["url"], Headers(head), body, report.trigger)
        self._note(asked, str(miss["destination"]))

    def _note(self, request: BrowserRequest, destination: str) -> None:
        if (url := urls.normalize(request.url)) is None:
            return
        page = self._page
        wanted = Wanted.asked(
            request.method, url, request.headers, request.body, (page.time,) * 2, page.device
        )
        capture = None if destination == "websocket" else Matcher(self._archive).find(wanted)
        for _ in range(MAX_REDIRECTS):
            if capture and capture.location:
                capture = Matcher(self._archive).find(replace(wanted, url=capture.location))
        status = capture.status if capture else 0
        asked = replace(request, url=url)
        self.parts.append(Part(asked, destination, status, None, page=page.url, is_astray=0 < status < 300))


class MirrorSession(CopySession):
    PRELUDE = f"""{{
        const send = fetch.bind(self, "{_REPORTS}");
        self.__webkeepOnMiss = (miss) => send({{ method: "POST", body: JSON.stringify(miss) }}).catch(String);
        const page = {{ method: "GET", url: location.hash.slice(1), headers: [], body: "" }};
        if (location.href.startsWith("{_ROOT}{MISSING}#"))
            __webkeepOnMiss({{ ...page, destination: "iframe" }});
        // A forwarding page must be allowed to go on to the page that was asked for.
        const letGo = (event) => self.__mirror?.isSendingOn && event.stopImmediatePropagation();
        navigation.addEventListener("navigate", letGo);
    }}"""

    async def own_faults(self) -> list[str]:
        """The mirror's script removes its element once it runs."""
        with suppress(Error):
            if await self.main_frame.evaluate(
                "Boolean(document.querySelector('script[data-page][src$=\"runtime.js\"]'))"
            ):
                return ["the mirror's own script did not run. Export the mirror again"]
        return []

    def address_of(self, frame: Frame) -> str:
        return self._mirror.site_address(frame.url)

    async def open(self, url: str) -> None:
        await super().open(self._mirror.real_address(url))

    async def reload_as_a_reader(self) -> None:
        await self.page.reload(wait_until="commit")
        await self.settle("load")
        await self.follow_reloads("load")

    async def view(self) -> View:
        """A page without scripts gives its links' real addresses."""
        view = await super().view()
        return view._replace(
            links=tuple((self._mirror.site_address(link), is_plain) for link, is_plain in view.links)
        )

    @property
    def _mirror(self) -> HostedMirror:
        assert isinstance(self.source, MirrorSource)
        return self.source.mirror
