"""Asks for one page as a desktop and as phones, and says how it is published."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Protocol

from webkeep import urls
from webkeep.extract.css import extract_css
from webkeep.extract.document import Document, is_tangled
from webkeep.extract.layout import Layout, layout_of, sniffing_redirect, width_queries
from webkeep.extract.response import HTML_TYPES, MAX_DOCUMENT, find_references, media_type_of, start_of
from webkeep.mobile.difference import difference
from webkeep.model.devices import Device
from webkeep.model.exchange import Cause, Exchange, Request, Result, Zone, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.links import Findings, Kind
from webkeep.model.verdict import Markers, Reason, Verdict
from webkeep.policy import volatile
from webkeep.policy.blocks import looks_like_block_page

_MOST_REDIRECTS, _MOST_SHEETS, _MOST_SCRIPTS = 10, 30, 8
_LARGEST_PAGE, _LARGEST_SNIFFER = 8_000_000, 60_000
_APP_STORES = frozenset({"apps.apple.com", "itunes.apple.com", "play.google.com", "market.android.com"})

_LONGEST_IMPORT = 2000
_sniffing_redirect = lru_cache(maxsize=32)(sniffing_redirect)


class Web(Protocol):
    """What the finder may look at."""

    async def page(self, request: Request) -> Result:
        """Fetched anew, with its body in memory."""

    async def part(self, url: str, reach: Zone) -> Document | None:
        """A style sheet or a script, at the end of its redirects."""

    async def destination(self, url: str, device: Device | None, reach: Zone) -> str | None:
        """Where a page's scripts send a device, or the page itself. None without a browser."""

    async def in_sitemap(self, url: str, reach: Zone) -> str | None:
        """The mobile URL that a sitemap gives for a page."""


class ProbeError(Exception):
    def __init__(self, message: str, cause: Cause | None = None) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass
class Landing:
    """Where a device ended up."""

    device: Device | None
    url: str
    zone: Zone
    content: bytes
    layout: Layout
    hops: dict[str, bool] = field(default_factory=dict)
    """Each URL that sent it on, and whether its server did so."""
    varies: bool = False


class Finder:
    """`desktop` is None for the crawl's own user agent. `listed` is a mobile URL from a sitemap."""

    def __init__(
        self, web: Web, desktop: Device | None, phones: Sequence[Device], listed: str | None = None
    ) -> None:
        self._listed = listed
        self.landings: list[Landing] = []
        self._web = web
        self._desktop = desktop
        self._phones = phones
        self.desktops: list[Landing] = []
        self._read: dict[object, Landing] = {}
        """Pages that have been parsed, since most sites send every device the same bytes."""

    async def find(self, url: str, reach: Zone, first: Result | None = None) -> Verdict:
        """`first` is the desktop's answer, if the caller has it. Raises ProbeError."""
        self._url, self._reach = url, reach
        desktop = await self._land(url, self._desktop, reach, first)
        self.desktops, errors = [desktop], []
        for device in self._phones:
            try:
                self.landings.append(await self._land(url, device, reach))
            except ProbeError as error:
                errors.append(ProbeError(f"as a phone, {error}", error.cause))
        verdict = await self._separate(desktop) or await self._dynamic(desktop)
        if verdict is None and errors:
            raise errors[0]
        verdict = verdict or await self._responsive(desktop)
        verdict.final_url, verdict.amp_url = desktop.url, desktop.layout.amp
        verdict.markers.vary = any(each.varies for each in (desktop, *self.landings))
        verdict.markers.alternate = desktop.layout.alternate is not None
        return verdict

    async def _separate(self, desktop: Landing) -> Verdict | None:
        for phone in self.landings:
            is_sent_on = _is_elsewhere(phone.url, desktop.url)
            if is_sent_on and not _is_elsewhere((await self._second()).url, desktop.url):
                own_hops = [is_server for url, is_server in phone.hops.items() if url not in desktop.hops]
                reason = Reason.SERVER_REDIRECT if all(own_hops) else Reason.META_REDIRECT
                return self._leads_to(phone, reason, f"a phone is sent to {phone.url}")
        named = [(Reason.ALTERNATE_LINK, desktop.layout.alternate, self._phones[0])]
        for phone in self.landings:
            if url := await self._scripted(phone, desktop):
                named.insert(0, (Reason.SCRIPT_REDIRECT, url, phone.device or self._phones[0]))
                break
        for reason, url, device in named:
            if verdict := await self._confirmed(reason, url, device):
                return verdict
        listed = self._listed or await self._web.in_sitemap(desktop.url, desktop.zone)
        return await self._confirmed(Reason.SITEMAP_ANNOTATION, listed, self._phones[0])

    async def _confirmed(self, reason: Reason, url: str | None, device: Device) -> Verdict | None:
        """A marker may outlive the site that it names."""
        desktop = self.desktops[0]
        if not (url and _is_elsewhere(url, desktop.url)):
            return None
        try:
            phone = await self._land(url, device, desktop.zone)
        except ProbeError:
            return None
        if not _is_elsewhere(phone.url, desktop.url):
            return None
        self.landings.insert(0, phone)
        return self._leads_to(phone, reason, f"the {reason.message.lower()} leads to {url}")

    async def _scripted(self, phone: Landing, desktop: Landing) -> str | None:
        scripts = [phone.layout.inline_scripts]
        for url in phone.layout.scripts[:_MOST_SCRIPTS]:
            script = await self._web.part(url, phone.zone)
            if script and len(script.content) < _LARGEST_SNIFFER:
                scripts.append(script.decode()[1])
        guess = next((each for each in map(_sniffing_redirect, scripts) if each is not None), None)
        if guess is None:
            return None
        target = await self._web.destination(phone.url, phone.device, phone.zone)
        if target is None:
            return urls.Resolver(phone.url).resolve(guess)
        is_for_all = target == phone.url or target == await self._web.destination(
            desktop.url, self._desktop, desktop.zone
        )
        return None if is_for_all else target

    async def _dynamic(self, desktop: Landing) -> Verdict | None:
        for phone in self.landings:
            if phone.content == desktop.content or not difference(phone.layout, [desktop.layout]):
                continue
            desktops = [desktop.layout, (await self._second()).layout]
            # A page with a few looks that take turns could fool one more fetch of each, but rarely two.
            if (evidence := difference(phone.layout, desktops)) and difference(
                (await self._land(self._url, phone.device, self._reach)).layout, desktops
            ):
                return self._verdict(Reason.DIFFERENT_CONTENT, evidence, phone.device, phone.url)
        return None

    async def _responsive(self, desktop: Landing) -> Verdict:
        query, place = desktop.layout.width_query, "the page"
        inline = Document(desktop.url, desktop.layout.inline_styles.encode())
        sheets = desktop.layout.styles + _imports_of(inline)
        for url in sheets:
            if query is None and (sheet := await self._web.part(url, desktop.zone)):
                query, place = next(width_queries(sheet.decode()[1]), None), url
                imported = [each for each in _imports_of(sheet) if each not in sheets]
                sheets += imported[: _MOST_SHEETS - len(sheets)]
        if query:
            is_container = query.lower().startswith("@container")
            reason = Reason.CONTAINER_QUERIES if is_container else Reason.MEDIA_QUERIES
            return self._verdict(reason, f"{place} has {query}", None, desktop.url)
        if desktop.layout.has_viewport:
            return self._verdict(Reason.VIEWPORT_TAG, "its viewport is the device's width", None, desktop.url)
        evidence = "phones get the desktop's page, which does not adapt"
        return self._verdict(Reason.NO_MOBILE_VERSION, evidence, None, None)

    def _leads_to(self, phone: Landing, reason: Reason, evidence: str) -> Verdict:
        canonical = phone.layout.canonical
        points_back = canonical is not None and urls.surt(canonical) == urls.surt(self.desktops[0].url)
        verdict = self._verdict(reason, evidence, phone.device, phone.url)
        verdict.markers = Markers(canonical=points_back)
        shared = (phone.layout.words & self.desktops[0].layout.words).total()
        verdict.is_same_site = (
            points_back
            or urls.domain_of(phone.url) == urls.domain_of(self.desktops[0].url)
            or 3 * shared >= phone.layout.words.total()
        )
        return verdict

    def _verdict(self, reason: Reason, evidence: str, device: Device | None, mobile: str | None) -> Verdict:
        return Verdict(self._url, reason, evidence, (device or self._phones[0]).user_agent, mobile_url=mobile)

    async def _second(self) -> Landing:
        if len(self.desktops) == 1:
            self.desktops.append(await self._land(self._url, self._desktop, self._reach))
        return self.desktops[1]

    async def _land(
        self, url: str, device: Device | None, reach: Zone, result: Result | None = None
    ) -> Landing:
        hops: dict[str, bool] = {}
        varies = False
        for _ in range(_MOST_REDIRECTS):
            result = result or await self._web.page(Request(url, reach, device=device))
            exchange = _sound(result)
            headers = Headers(exchange.response_head)
            varies |= "user-agent" in ",".join(headers.all("vary")).lower()
            key = (url, exchange.status, headers.get("refresh"), exchange.body)
            if same := self._read.get(key):
                return replace(same, device=device, zone=result.zone, hops=hops, varies=varies)
            if is_tangled(start_of(exchange, MAX_DOCUMENT).decode()[1]):
                raise ProbeError("its markup is too tangled to parse")
            found = find_references(exchange, headers)
            if looks_like_block_page(found.title):
                raise ProbeError(f"it answered with a block page, '{found.title}'")
            if not found.redirect or urls.hostname_of(found.redirect) in _APP_STORES:
                page = _document_of(exchange, headers)
                self._read[key] = Landing(
                    device, url, result.zone, page.content, layout_of(page), hops, varies
                )
                return self._read[key]
            hops[url] = exchange.status >= 300
            url, reach, result = found.redirect, result.zone, None
        raise ProbeError("endless redirects")


def _sound(result: Result) -> Exchange:
    if failure := result.failure:
        detail = f" ({failure.detail})" if failure.detail else ""
        raise ProbeError(failure.cause.value + detail, failure.cause)
    assert result.exchange
    if result.status >= 400:
        raise ProbeError(f"it answered with status {result.status}")
    return result.exchange


def _document_of(exchange: Exchange, headers: Headers) -> Document:
    if exchange.status >= 300:
        raise ProbeError("it redirects to an app, or to no web page")
    media_type = media_type_of(headers, chunks_of(exchange.body))
    if media_type not in (*HTML_TYPES, "application/vnd.wap.xhtml+xml"):
        raise ProbeError(f"it is not a page, but {media_type or 'of no type'}")
    return start_of(exchange, _LARGEST_PAGE)


def _imports_of(sheet: Document) -> list[str]:
    """They stand before all rules, so the rest of a sheet need not be parsed."""
    found, last = Findings(), sheet.content.lower().rfind(b"@import")
    if last >= 0:
        extract_css(Document(sheet.url, sheet.content[: last + _LONGEST_IMPORT], sheet.content_type), found)
    return found.links.get(Kind.STYLE, [])


def _is_elsewhere(url: str, other: str) -> bool:
    """A tracking argument, or a move to https, makes no other page."""
    return urls.surt(volatile.stable_url(url, ())) != urls.surt(volatile.stable_url(other, ()))
