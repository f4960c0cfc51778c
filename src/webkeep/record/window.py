"""Follows the window's tabs: which page each shows, what that loads, and how long it is in view."""

import asyncio
import base64
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from webkeep import urls
from webkeep.browser.devtools import DevTools, Message
from webkeep.fetch.loop import until_one_ends
from webkeep.record.initiators import Initiator, Initiators, Mode
from webkeep.record.privacy import Privacy
from webkeep.record.traffic import Traffic
from webkeep.record.viewing import AddressChange, Sources, Viewing
from webkeep.record.write_queue import WriteQueue

_WORLD = "webkeep"
_SCRIPT = Path(__file__).with_name("watch.js").read_text("utf-8")
_ATTACH: Message = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_NO_PART = frozenset({"Ping", "EventSource", "Preflight", "CSPViolationReport", "Prefetch", "Other"})
_MOST_LINKS = 5000


@dataclass(eq=False)
class _Tab:
    session: str
    frame: str
    mode: Mode
    url: str = ""
    """Or, until it has a page of its own, that of the tab which opened it."""
    page: str | None = None
    """The address at which its page began, before any script changed that."""
    source: str | None = None
    """What the next visit may name as the page that it came from. Never one that was left out."""
    change: AddressChange = field(default_factory=AddressChange)
    """The latest that a script announced."""
    viewing: Viewing | None = None
    world: int | None = None
    is_private: bool = False
    is_led_by_page: bool = True
    """Whether a page, rather than the user, began the navigation that is under way."""
    chosen_for: str = ""
    """The URL for which the user has left the archive."""
    arriving: dict[str, bool] = field(default_factory=dict)
    """The next page's URL and those that redirected to it, and whether each may be fetched again."""
    came_from: str | None = None
    shell: set[str] = field(default_factory=set)
    """What a single-page app loaded before its first change of route. Each route needs that too."""
    loading: dict[str, str] = field(default_factory=dict)
    """The URLs of its GET requests that are under way, by their ids."""


class Window:
    def __init__(
        self,
        command: list[str],
        traffic: Traffic,
        write_queue: WriteQueue,
        privacy: Privacy,
        initiators: Initiators,
    ) -> None:
        self._traffic, self._write_queue = traffic, write_queue
        self._privacy, self._initiators = privacy, initiators
        self._usual: Mode = "archive" if traffic.is_offline else "save"
        self._tabs: dict[str, _Tab] = {}
        """By their own sessions, and by those of their frames and workers."""
        self._sources = Sources()
        self._has_tab, self._tasks = asyncio.Event(), set[asyncio.Task[None]]()
        self._tools = DevTools(command, self._on_event)
        self.ended = self._tools.ended
        write_queue.fetch, write_queue.picture = self._fetch, self._picture

    async def open(self, url: str | None) -> None:
        self._tools.tell("Target.setAutoAttach", **_ATTACH)
        with suppress(TimeoutError):
            async with asyncio.timeout(120):
                await until_one_ends(self._has_tab.wait(), self.ended.wait())
        if not self._tabs:
            raise await self._tools.failure()
        if url:
            # Until it has answered, the tab would not tell of its first page.
            await self._tools.ask("Runtime.evaluate", next(iter(self._tabs)), expression="0")
            self._initiators.tell(url.partition("#")[0], Initiator(None, self._usual))
            self._tools.tell("Page.navigate", next(iter(self._tabs)), url=url)

    async def close(self) -> None:
        await self._tools.close()

    def show_notice(self, text: str) -> None:
        for tab in set(self._tabs.values()):
            self._call(tab, "showNotice", text)

    def _on_event(self, message: Message) -> None:
        method, about, session = message["method"], message.get("params", {}), message.get("sessionId", "")
        tab = self._tabs.get(session)
        is_top = tab and session == tab.session and _frame_of(about) == tab.frame
        if method == "Target.attachedToTarget":
            self._attach(about["sessionId"], about["targetInfo"], tab)
        elif method == "Target.detachedFromTarget":
            if (closed := self._tabs.pop(about["sessionId"], None)) and closed.session == about["sessionId"]:
                self._leave(closed)
        elif tab is None:
            return
        elif method == "Network.requestWillBeSent":
            self._on_request(tab, about, is_page=bool(is_top) and about.get("type") == "Document")
        elif method == "Network.webSocketCreated" and (url := _normal("http" + about["url"][2:])):
            self._initiators.tell(url, Initiator(tab.page, tab.mode, tab.is_private))
        elif method.startswith("Network.") and tab.viewing:
            _on_progress(tab, tab.viewing, method.removeprefix("Network."), about)
        elif method == "Runtime.bindingCalled":
            with suppress(ValueError, LookupError, TypeError):
                self._on_report(tab, json.loads(about["payload"]), about["executionContextId"])
        elif is_top and method == "Page.frameRequestedNavigation":
            tab.is_led_by_page |= about.get("disposition") == "currentTab"
        elif is_top and method == "Page.frameNavigated":
            self._on_page(tab, about["frame"])
        elif is_top and method == "Page.navigatedWithinDocument":
            self._on_route(tab, about["url"])

    def _attach(self, session: str, target: Message, parent: _Tab | None) -> None:
        tell, kind = self._tools.tell, target["type"]
        if kind == "page" and not target.get("subtype"):
            openers = (each for each in self._tabs.values() if each.frame == target.get("openerId"))
            opener = next(openers, None)
            is_blank = target["url"].startswith(("about:", "chrome:", "edge:")) and "openerId" not in target
            url = opener.url if opener else target["url"] if is_blank else ""
            parent = _Tab(session, target["targetId"], self._usual, url, is_led_by_page=not is_blank)
            parent.source = opener.source if opener else None
        if parent and kind in ("page", "iframe", "worker"):
            self._tabs[session] = parent
            tell("Network.enable", session, maxTotalBufferSize=1, maxResourceBufferSize=1, maxPostDataSize=1)
            tell("Target.setAutoAttach", session, **_ATTACH)
        if parent and kind in ("page", "iframe"):
            tell("Page.enable", session)
            tell("Runtime.enable", session)
            tell("Runtime.addBinding", session, name="tellWebkeep", executionContextName=_WORLD)
            source = f"self.isOffline = {json.dumps(self._traffic.is_offline)};\n{_SCRIPT}"
            script: Message = {"source": source, "worldName": _WORLD, "runImmediately": True}
            tell("Page.addScriptToEvaluateOnNewDocument", session, **script)
            self._has_tab.set()
        tell("Runtime.runIfWaitingForDebugger", session)

    def _on_request(self, tab: _Tab, about: Message, is_page: bool) -> None:
        request, redirect = about["request"], about.get("redirectResponse")
        if not (url := _normal(request["url"])):
            return
        may_repeat = request["method"] == "GET"
        page: str | None = redirect["url"] if redirect else tab.url
        if is_page and not redirect:
            referrer = _normal(request["headers"].get("Referer", ""))
            is_known = tab.is_led_by_page and _normal(tab.url)
            tab.came_from = tab.source if is_known else self._sources.source_of(url, referrer)
            tab.arriving = {}
            page = page if tab.is_led_by_page else None
            if url != tab.chosen_for:
                self._set_mode(tab, self._usual)
        if is_page:
            tab.arriving[url] = may_repeat
        elif tab.viewing and about.get("type") not in _NO_PART and self._privacy.allows(url):
            tab.viewing.add_part(url)
            # A script's request may do something, so it is made again only if a cache answered it.
            if about.get("type") in ("XHR", "Fetch") or not may_repeat:
                tab.viewing.sought.add(url)
            if may_repeat:
                tab.loading[about["requestId"]] = url
        self._initiators.tell(url, Initiator(page, tab.mode, tab.is_private and not is_page))

    def _on_page(self, tab: _Tab, frame: Message) -> None:
        self._leave(tab)
        tab.loading, tab.shell = {}, set()
        tab.url, tab.world, tab.is_led_by_page = frame["url"] + frame.get("urlFragment", ""), None, False
        if viewing := self._begin(tab, tab.came_from):
            viewing.parts.update(tab.arriving)
            viewing.sought.update(url for url, may_repeat in tab.arriving.items() if not may_repeat)
            if not tab.arriving.get(viewing.url.partition("#")[0], True):
                viewing.posted_at = viewing.time
        tab.came_from, tab.arriving = None, {}

    def _on_route(self, tab: _Tab, url: str) -> None:
        before, after = _normal(tab.url, with_route=True), _normal(url, with_route=True)
        tab.url, tab.is_led_by_page = url, False
        if after == before:
            return
        is_announced = after and after == tab.change.url
        if is_announced and tab.page and self._privacy.allows(after) and not tab.change.leaves(before or ""):
            self._note_source(tab)
        else:
            self._begin_route(tab)

    def _begin_route(self, tab: _Tab) -> None:
        earlier = tab.viewing
        tab.shell = tab.shell or set(earlier.parts if earlier else ())
        was_in_view = bool(earlier and earlier.is_in_view)
        self._leave(tab)
        if (viewing := self._begin(tab, tab.source)) and earlier:
            viewing.show(was_in_view)
            viewing.parts |= tab.shell
            viewing.sought |= earlier.sought & tab.shell
            if viewing.url.partition("#")[0] == earlier.url.partition("#")[0]:
                viewing.posted_at = earlier.posted_at

    def _note_source(self, tab: _Tab) -> None:
        if address := _normal(tab.url):
            self._sources.note(address, tab.source)

    def _begin(self, tab: _Tab, came_from: str | None) -> Viewing | None:
        url = _normal(tab.url, with_route=True)
        tab.page, tab.is_private = url, not self._privacy.allows(url)
        tab.source = None if tab.is_private or tab.mode == "live" else url
        self._note_source(tab)
        if url and tab.mode == "save" and not tab.is_private and _normal(url) not in self._traffic.own_pages:
            source = came_from if self._privacy.allows(came_from) else None
            tab.viewing = Viewing(url, source, parts={url.partition("#")[0]})
            self._write_queue.watch(tab.viewing)
        return tab.viewing

    def _leave(self, tab: _Tab) -> None:
        if tab.viewing:
            tab.viewing.end()
        tab.viewing = None

    def _on_report(self, tab: _Tab, said: Message, world: int) -> None:
        """From watch.js."""
        kind = said["kind"]
        if kind == "secret":
            self._privacy.note_password(said["value"])
        elif kind == "view":
            if tab.page is None and _normal(said["url"]):  # A new tab may load before it is listened to.
                self._on_page(tab, {"url": said["url"]})
            tab.world = world
            if tab.viewing:
                tab.viewing.show(said["isInView"])
                tab.viewing.touch()
        elif kind == "choice" and self._traffic.own_pages.get(url := _normal(tab.url) or ""):
            tab.chosen_for = url
            self._set_mode(tab, "save" if said["choice"] == "save" else "live")
            self._initiators.tell(url, Initiator(None, tab.mode))
            self._tools.tell("Page.reload", tab.session)
        elif kind == "address":
            address = _normal(said["url"], with_route=True) or ""
            tab.change = AddressChange(address, said["how"], said["cause"])
        elif kind == "page":
            is_current = _normal(said["url"], with_route=True) == _normal(tab.url, with_route=True)
            if is_current and self._privacy.allows(tab.url):
                self._on_content(tab, said)
            if said["links"]:
                task = asyncio.create_task(self._mark_links(tab, said["links"][:_MOST_LINKS]))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    def _on_content(self, tab: _Tab, said: Message) -> None:
        is_retitled = tab.viewing and tab.viewing.title not in ("", said["title"])
        is_changed = tab.change.url == _normal(tab.url, with_route=True)
        if is_retitled and is_changed and tab.change.may_leave(tab.page or ""):
            self._begin_route(tab)
        if viewing := tab.viewing:
            if (said["title"], said["text"]) != (viewing.title, viewing.text) and not viewing.version:
                viewing.touch()
            viewing.title, viewing.text = said["title"], said["text"]
            for part in filter(None, (_normal(each) for each in said["parts"] if each)):
                viewing.add_part(part)

    def _set_mode(self, tab: _Tab, mode: Mode) -> None:
        tab.mode = mode
        live = (each.chosen_for for each in self._tabs.values() if each.mode != self._usual)
        self._traffic.live_origins = set(map(urls.origin_of, live))

    async def _mark_links(self, tab: _Tab, links: list[str]) -> None:
        def look_up() -> dict[str, bool]:
            capture_of = self._write_queue.writer.capture_of
            return {link: bool(capture_of(url)) for link in links if (url := _normal(link))}

        self._call(tab, "markLinks", await asyncio.to_thread(look_up))

    def _call(self, tab: _Tab, function: str, argument: object) -> None:
        if tab.world is not None:
            call = f"{function}({json.dumps(argument)})"
            self._tools.tell("Runtime.evaluate", tab.session, expression=call, contextId=tab.world)

    async def _fetch(self, url: str, viewing: Viewing) -> None:
        """With the cookies that the browser would send, if it is the page's own site."""
        cookies = []
        if self._tabs and urls.domain_of(url) == urls.domain_of(viewing.url):
            session = next(iter(self._tabs.values())).session
            cookies = (await self._tools.ask("Network.getCookies", session, urls=[url])).get("cookies", [])
        header = "; ".join(f"{each['name']}={each['value']}" for each in cookies)
        await self._traffic.fetch_skipped(url, viewing, header)

    async def _picture(self, viewing: Viewing) -> None:
        """Not of a form's answer, since the library would show that for the page at the same address."""
        tab = next((each for each in self._tabs.values() if each.viewing is viewing), None)
        if tab and not viewing.posted_at and self._privacy.allows(tab.url):
            shot = await self._tools.ask("Page.captureScreenshot", tab.session, format="jpeg", quality=70)
            if tab.viewing is viewing:
                viewing.picture = base64.b64decode(shot.get("data", ""))


def _frame_of(about: Message) -> object:
    return about.get("frameId") or about.get("frame", {}).get("id")


def _on_progress(tab: _Tab, viewing: Viewing, event: str, about: Message) -> None:
    if (url := tab.loading.get(about.get("requestId", ""))) is None:
        return
    response = about.get("response", {})
    is_cached = response.get("fromDiskCache") or response.get("fromServiceWorker")
    if is_cached or event == "requestServedFromCache":
        viewing.sought.discard(url)
    elif event == "loadingFailed" and not about.get("canceled"):
        viewing.sought.add(url)  # What the user's blocker has stopped must not be fetched behind its back.
    if event in ("loadingFinished", "loadingFailed"):
        del tab.loading[about["requestId"]]
        if not viewing.version:
            viewing.touch()


def _normal(url: str, with_route: bool = False) -> str | None:
    """A fragment that looks like a path is a page of its own. Any other is a place in one."""
    normal, fragment = urls.normalize(url), url.partition("#")[2]
    if not (normal and urls.is_http(normal)):
        return None
    return f"{normal}#{fragment}" if with_route and urls.is_route(fragment) else normal
