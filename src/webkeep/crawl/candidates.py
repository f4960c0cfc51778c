"""Turns what a response refers to into candidates for the frontier."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from cachetools import FIFOCache

from webkeep import urls
from webkeep.crawl.admission import AFTER_SITEMAPS, OTHER_SESSION, Admission, Moment
from webkeep.crawl.messages import Parsed
from webkeep.crawl.state.facts import CrawlState, HarmfulLink, SearchMade, SeedMoved
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.frontier.entry import Candidate, Decision, Discovery, Entry, Outcome, State
from webkeep.frontier.renders import PageToRender
from webkeep.frontier.seen import RecentLinks
from webkeep.frontier.traps import BLOCKED, PARKED
from webkeep.model import clock
from webkeep.model.exchange import Zone
from webkeep.model.links import DOCUMENTS, PAGES, PLAIN, REQUISITES, FetchOptions, Findings, Kind
from webkeep.model.settings import Settings
from webkeep.policy import linked_files, variants, volatile
from webkeep.policy.commands import names_a_file
from webkeep.policy.scope import MAX_REDIRECTS, Refusal

_LESSER = Decision("renditions", "a lesser rendition of a video")
_MOST_FIRSTS, _MOST_FILES_OUTSIDE = 10_000, 100_000


def reads_sitemaps(settings: Settings) -> bool:
    """A sitemap would put every page one link from the seed, which would empty --depth of meaning."""
    return settings.sitemaps and settings.scope != "page" and settings.depth is None


@dataclass(eq=False)
class Candidates:
    """`named_sitemaps` gives those that robots.txt lists for a URL."""

    _settings: Settings
    _state: CrawlState
    _admission: Admission
    _traps: TrapDetector
    _named_sitemaps: Callable[[str], list[str]]
    _notify: Callable[[str], None]

    def __post_init__(self) -> None:
        self._versions = self._state.versions
        self._reads_sitemaps = reads_sitemaps(self._settings)
        self._lapsed_reasons = {AFTER_SITEMAPS}
        self._firsts: FIFOCache[str, str] = FIFOCache(_MOST_FIRSTS)
        self._files_outside: FIFOCache[str, None] = FIFOCache(_MOST_FILES_OUTSIDE)
        self._recent = RecentLinks()
        self._mapped_origins: set[str] = set()

    def of_response(
        self, entry: Entry, parsed: Parsed, outcome: Outcome, is_duplicate: bool
    ) -> Iterator[Candidate]:
        if outcome.state not in (State.DONE, State.PARTIAL):
            return
        discovery, found, result = entry.discovery, parsed.found, parsed.fetched.result
        is_good = 0 < result.status < 300
        has_moved = is_good and discovery.is_seed and discovery.redirects
        if has_moved and not self.follow_seed(entry) and not found.redirect:
            self._notify(
                f"{discovery.redirects[0]} redirects to {entry.url}, which is out of scope, so only that "
                "page is saved. To crawl from there, give it as a seed."
            )
        pages = found.links.get(Kind.PAGE, [])
        if is_good and discovery.kind is Kind.SITEMAP:
            # It lists a whole host. The rest of that host is not something that the crawl skipped.
            pages = list(filter(self._state.scope.contains, pages))
            self._admission.note_sitemap(entry.url, bool(pages))
            found = replace(found, links=found.links | {Kind.PAGE: pages})
        elif is_good and entry.url in self._state.searches.made and found.has_scripts:
            pages = [*pages, entry.url.partition("?")[0]]  # To learn whether it ignores the words.
            found = replace(found, links=found.links | {Kind.PAGE: pages})
        elif found.redirect and (search := self._state.searches.moved(entry.url, found.redirect)):
            self._state.learn(SearchMade(*search, entry.url))
        yield from self.found_on(entry, found, result.zone, is_duplicate)
        if is_good and outcome.is_html and discovery.is_page:
            yield from self._versions.twin_of(entry, result.zone)
        if is_good and self._reads_sitemaps and discovery.kind in PAGES:
            yield from self._sitemaps(entry, result.zone)

    def in_place_of(self, entry: Entry, decision: Decision) -> Iterator[Candidate]:
        if decision.reason == OTHER_SESSION:
            yield self._judge(self._state.session_ids.canonical(entry.url), entry.discovery)

    def found_on(self, entry: Entry, found: Findings, zone: Zone, is_duplicate: bool) -> Iterator[Candidate]:
        discovery, state = entry.discovery, self._state
        if found.harmful:
            state.learn(*(HarmfulLink(*each) for each in found.harmful.items() - state.harmful_links.items()))
        if found.redirect and len(discovery.redirects) < MAX_REDIRECTS:
            chain = (*discovery.redirects, entry.url)
            moved = discovery._replace(reach=zone, redirects=chain, hops=discovery.hop("R"))
            yield self._judge(found.redirect, moved)
        new_pages: list[str] = []
        for kind, links in found.links.items():
            if kind is Kind.SITEMAP and not self._reads_sitemaps:
                continue
            below = _below(entry, kind, zone, found.import_map, is_duplicate, found.referrer_policy)
            if found.hints:
                yield from (self._judge(url, below._replace(hint=found.hints.get(url))) for url in links)
            else:
                candidates = list(self._linked(links, below, found.options))
                if kind in PAGES and discovery.is_page:
                    candidates = self._with_linked_files(entry, found, candidates, below)
                elif kind is Kind.ASSET:
                    candidates += self._as_pictures_too(found, below)
                new_pages += [each.url for each in candidates if not each.refusal] if kind in PAGES else ()
                yield from candidates
        for mobile in filter(self._versions.is_on_a_mobile_site, found.for_phones.values()):
            below = _below(entry, Kind.PAGE, zone)
            yield self._judge(mobile, below._replace(depth=discovery.depth, device=self._versions.phone))
        for files in found.lesser:
            below = _below(entry, Kind.ASSET, zone)
            takes_all = self._settings.renditions == "all"
            yield from self._linked(files, below) if takes_all else [Candidate(files[0], below, _LESSER)]
        if discovery.kind in PAGES and not found.redirect:
            self._traps.note_links(entry, found, new_pages)
        if (found.menus or found.searches) and state.sign_in.explore != "off":
            yield from self._submitted(entry, found, _below(entry, Kind.PAGE, zone, None, is_duplicate))

    def follow_seed(self, entry: Entry) -> bool:
        """Lets the scope follow a seed to where its redirects ended. Says whether it did."""
        self._lapsed_reasons.add(Refusal.OUT_OF_SCOPE)
        self._state.learn(move := SeedMoved(entry.discovery.redirects[0], entry.url))
        return self._state.scope.follow_seed(move.seed, move.target)

    def reconsidered(self, skipped_for: Callable[[str], Iterable[Entry]]) -> list[Candidate]:
        """Those that were skipped for a reason that no longer holds. For when all else is done."""
        self._admission.stop_awaiting_sitemaps()
        reasons, self._lapsed_reasons = self._lapsed_reasons, set()
        reasons |= {PARKED, BLOCKED} if self._traps.has_freed_any() else set()
        entries = (entry for reason in reasons for entry in skipped_for(reason) if "#" not in entry.url)
        return [each for entry in entries if not (each := self._judge(entry.url, entry.discovery)).refusal]

    def followed_from(self, page: PageToRender, found: Findings) -> Iterator[Candidate]:
        """Those of a rendered page's links that the crawl would want. Nothing is noted as seen."""
        for kind, links in found.links.items():
            below = page.discovery_of_part(kind)._replace(depth=page.depth + (kind in PAGES))
            for url in self._as_fetched(links, kind):
                discovery = self._with_device(url, below)
                is_harmful = kind in PAGES and (
                    url in found.harmful or self._state.sign_in.guard.of_link(url)
                )
                if not is_harmful and self._admission.is_in_scope(url, discovery):
                    yield Candidate(url, discovery)

    def is_in_scope(self, route: str, page: PageToRender) -> bool:
        below = page.discovery_of_part(Kind.PAGE)._replace(depth=page.depth + 1, nesting=0)
        return self._admission.is_in_scope(route, self._with_device(route, below))

    def first_of_its_like(self, url: str) -> str:
        """A counter or a poll is fetched once, whatever its cache-buster. Replay takes them for the same."""
        if "?" not in url or (stable := volatile.stable_url(url, [clock.now()])) == url:
            return url
        return self._firsts.setdefault(stable, url)

    def _as_fetched(self, links: list[str], kind: Kind) -> list[str]:
        """Without the differences that the site and replay both ignore."""
        if kind is Kind.ASSET:
            return list(dict.fromkeys(map(self.first_of_its_like, links)))
        if kind in PAGES and self._state.session_ids.proven:
            return list(dict.fromkeys(map(self._state.session_ids.canonical, links)))
        return links

    def _submitted(self, entry: Entry, found: Findings, discovery: Discovery) -> Iterator[Candidate]:
        if entry.url not in self._state.searches.made:
            tried = []
            for search in found.searches:
                if self._state.searches.is_new(search, entry.url):
                    self._state.learn(SearchMade(*search, entry.url))
                    tried.append(search.url)
            yield from self._linked([*found.menus, *tried], discovery)
        if found.shortfall:
            form = found.menus[0].partition("?")[0] + "#form"
            yield Candidate(form, discovery, Decision("forms", found.shortfall))

    def _linked(
        self, links: list[str], found: Discovery, options: Mapping[str, FetchOptions] | None = None
    ) -> Iterator[Candidate]:
        depth = 0 if self._settings.depth is None else found.depth
        way = (found.kind, found.reach, found.nesting, found.is_aside, found.device, found.variant, depth)
        for url in self._recent.unseen(way, self._as_fetched(links, found.kind)):
            yield self._judge(
                url, _with_options(found, options[url]) if options and url in options else found
            )

    def _with_linked_files(
        self, page: Entry, found: Findings, candidates: list[Candidate], below: Discovery
    ) -> list[Candidate]:
        """Only a new link is judged, so files that one page could not claim are remembered for the next."""
        for url, _, refusal in candidates:
            if refusal and refusal.reason == Refusal.OUT_OF_SCOPE and linked_files.is_a_file(url):
                self._files_outside[url] = None
        files = (
            set(filter(self._files_outside.__contains__, found.links[below.kind]))
            if self._files_outside
            else ()
        )
        if not files or not (page.discovery.is_seed or self._admission.is_in_scope(page.url, page.discovery)):
            return candidates
        own = linked_files.belonging_to(page.url, found, sorted(files), self._settings.scope == "page")
        own = [url for url in own if not self._settings.exclude_related or self._state.scope.has_site(url)]
        for url in own:
            del self._files_outside[url]
        taken = set(own)
        added = (self._judge(url, _with_options(below, found.options.get(url, PLAIN)), True) for url in own)
        return [*(each for each in candidates if each.url not in taken), *added]

    def _as_pictures_too(self, found: Findings, below: Discovery) -> Iterator[Candidate]:
        """An image host may show a page to those who follow a link, and the picture to an `img`."""
        unnamed = [
            url for url in found.links[Kind.ASSET] if not names_a_file(url) and url not in found.options
        ]
        linked = {url for kind in PAGES for url in found.links.get(kind, ())} if unnamed else ()
        both = [url for url in unnamed if url in linked and "?" not in url and url != below.via]
        return self._linked(both, below._replace(variant=variants.IMAGE))

    def _with_device(self, url: str, found: Discovery) -> Discovery:
        is_a_phone_s_link = found.device and found.kind in PAGES and not found.redirects
        return self._versions.discovery_for(url, found) if is_a_phone_s_link else found

    def _judge(self, url: str, discovery: Discovery, is_added: bool = False) -> Candidate:
        url = url[: urls.MAX_URL_LENGTH + 1]  # Enough to be refused and reported.
        discovery = self._with_device(url, discovery)
        refusal = self._admission.refusal(Moment.LINK, url, discovery, is_added=is_added)
        is_outside = refusal and refusal.reason == Refusal.OUT_OF_SCOPE
        if is_outside and self._settings.check_links and not self._admission.is_harmful(url, discovery):
            # So it is fetched, and its links are not read.
            discovery = discovery._replace(
                kind=Kind.ASSET, options=discovery.options._replace(destination="document")
            )
            refusal = self._admission.refusal(Moment.LINK, url, discovery)
        return Candidate(self._state.sign_in.masked(url), discovery, refusal)

    def _sitemaps(self, page: Entry, zone: Zone) -> Iterator[Candidate]:
        origin = urls.origin_of(page.url)
        if origin in self._mapped_origins or not (
            self._state.scope.contains(page.url) and urls.is_http(page.url)
        ):
            return
        self._mapped_origins.add(origin)
        named = self._named_sitemaps(page.url)
        # A phone's page may be the first that a cluster's node sees of a desktop's host.
        is_for_phones = self._settings.mobile == "only" or self._versions.is_on_a_mobile_site(origin + "/")
        discovery = Discovery(
            Kind.SITEMAP,
            reach=zone,
            via=origin + "/robots.txt" if named else None,
            device=page.discovery.device if is_for_phones else None,
            hops=page.discovery.hop("I"),
        )
        yield from self._linked(named or [origin + "/sitemap.xml"], discovery)


def _below(
    parent: Entry,
    kind: Kind,
    zone: Zone,
    import_map: str | None = None,
    is_aside: bool = False,
    referrer_policy: str = "",
) -> Discovery:
    above, via = parent.discovery, parent.url
    options = FetchOptions(referrer_policy=referrer_policy) if referrer_policy else PLAIN
    if kind in REQUISITES:
        if above.kind in REQUISITES - DOCUMENTS and above.via:
            origin = above.options.origin or urls.origin_of(above.via)
            options = options._replace(origin=origin) if origin != urls.origin_of(via) else options
        inherited = import_map if kind is Kind.SCRIPT else None
        where = (kind, above.depth, above.nesting + 1, zone)
        return Discovery(
            *where, via=via, import_map=inherited, device=above.device, hops=above.hop("E"), options=options
        )
    where = (kind, above.depth + 1, above.nesting + 1 if kind is Kind.SITEMAP else 0, zone)
    return Discovery(
        *where, via=via, is_aside=is_aside, device=above.device, hops=above.hop("L"), options=options
    )


def _with_options(discovery: Discovery, own: FetchOptions) -> Discovery:
    """What a reference says of itself goes before what its document says of all."""
    shared = discovery.options
    policy = own.referrer_policy or shared.referrer_policy
    return discovery._replace(options=own._replace(referrer_policy=policy, origin=shared.origin))
