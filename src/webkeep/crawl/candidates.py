"""Turns what a response refers to into leads for the frontier."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from webkeep import urls
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Visit
from webkeep.crawl.mobile.versions import Versions
from webkeep.crawl.searches import MORE_RESULTS, Searches
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.frontier.entry import Candidate, Discovery, Entry, Outcome, State
from webkeep.frontier.seen import RecentLinks
from webkeep.frontier.traps import BLOCKED, PARKED
from webkeep.model import clock
from webkeep.model.devices import Device
from webkeep.model.exchange import Zone
from webkeep.model.links import PAGES, REQUISITES, Findings, Hint, Kind
from webkeep.model.reasons import Hazard
from webkeep.model.settings import Settings
from webkeep.policy import volatile
from webkeep.policy.commands import for_any_id
from webkeep.policy.scope import MAX_REDIRECTS, Refusal, Scope
from webkeep.policy.session_ids import SessionIds

_LOST_SECRET = "its address held a credential of an earlier run"
_OTHER_SESSION = "the same page under another session id"
_LESSER = "a lesser rendition of a video"
_AFTER_SITEMAPS = "waiting for the sitemaps"
MOST_BARREN_SITEMAPS = 50
_MOST_FIRSTS = 10_000
_BARREN = f"the {MOST_BARREN_SITEMAPS} sitemaps before it had nothing in scope"


class Follower:
    """`named_sitemaps` gives those that robots.txt lists for a URL.

    With `awaits_sitemaps`, pages wait until those have said which of them are due.
    """

    def __init__(
        self,
        scope: Scope,
        settings: Settings,
        sign_in: SignIn,
        traps: TrapDetector,
        versions: Versions,
        awaits_sitemaps: bool,
        named_sitemaps: Callable[[str], list[str]],
        notify: Callable[[str], None],
    ) -> None:
        self.searches = Searches()
        self.session_ids = SessionIds()
        self._scope = scope
        self._traps = traps
        self._versions = versions
        self._sign_in = sign_in
        self.harmful: dict[str, str] = {}
        self._depth_matters = settings.depth is not None
        # A sitemap would put every page one link from the seed, which would empty --depth of meaning.
        self._reads_sitemaps = settings.sitemaps and settings.scope != "page" and not self._depth_matters
        self.awaits_sitemaps = awaits_sitemaps and self._reads_sitemaps
        self._set_aside = {_AFTER_SITEMAPS}
        self._takes_all_renditions = settings.renditions == "all"
        self._is_phone_only = settings.mobile == "only"
        self._checks_links = settings.check_links
        self._named_sitemaps = named_sitemaps
        self._notify = notify
        self._firsts: dict[str, str] = {}
        self._recent = RecentLinks()
        self._mapped_origins: set[str] = set()
        self._barren_sitemaps: Counter[str] = Counter()

    def candidates(
        self, entry: Entry, visit: Visit, outcome: Outcome, is_duplicate: bool
    ) -> Iterator[Candidate]:
        if outcome.reason == _OTHER_SESSION:
            yield self._judge(self.session_ids.canonical(entry.url), entry.discovery)
        if outcome.state not in (State.DONE, State.PARTIAL):
            return
        discovery, found, zone = entry.discovery, visit.found, visit.result.zone
        is_good = 0 < visit.result.status < 300
        if (
            is_good
            and discovery.is_seed
            and discovery.redirects
            and not self.settle_seed(entry)
            and not found.redirect
        ):
            self._notify(
                f"{discovery.redirects[0]} redirects to {entry.url}, which is out of scope, so only that "
                "page is saved. To crawl from there, give it as a seed."
            )
        if discovery.kind is Kind.SITEMAP and is_good:
            self._keep_what_is_in_scope(entry, found.links)
        if is_good and entry.url in self.searches.made and found.has_scripts:
            found.add(Kind.PAGE, entry.url.partition("?")[0])  # To learn whether it ignores the words.
        yield from self.found_on(entry, found, zone, is_duplicate)
        if is_good and outcome.is_html and discovery.is_page:
            yield from self._versions.twin_of(entry, zone)
        if is_good and self._reads_sitemaps and discovery.kind in PAGES:
            yield from self._sitemaps(entry.url, zone, discovery.device)

    def found_on(self, entry: Entry, found: Findings, zone: Zone, is_duplicate: bool) -> Iterator[Candidate]:
        discovery = entry.discovery
        self.harmful |= found.harmful
        if found.redirect and len(discovery.redirects) < MAX_REDIRECTS:
            yield self._judge(
                found.redirect, discovery._replace(reach=zone, redirects=(*discovery.redirects, entry.url))
            )
        new_pages: list[str] = []
        for kind, links in found.links.items():
            if kind is not Kind.SITEMAP or self._reads_sitemaps:
                below = _standing_below(entry, kind, zone, found.import_map, is_duplicate)
                if found.hints:
                    yield from self._hinted(links, below, found.hints)
                    continue
                candidates = list(self._linked(links, below))
                new_pages += (
                    [candidate.url for candidate in candidates if not candidate.refusal]
                    if kind in PAGES
                    else ()
                )
                yield from candidates
        for mobile in filter(self._versions.is_on_a_mobile_site, found.for_phones.values()):
            below = _standing_below(entry, Kind.PAGE, zone, None, False)
            yield self._judge(mobile, below._replace(depth=discovery.depth, device=self._versions.phone))
        for files in found.lesser:
            below = _standing_below(entry, Kind.ASSET, zone, None, False)
            yield from (
                self._linked(files, below)
                if self._takes_all_renditions
                else [Candidate(files[0], below, _LESSER)]
            )
        if discovery.kind in PAGES and not found.redirect:
            self._traps.note_links(entry, found, new_pages)
        if (found.menus or found.searches) and self._sign_in.explore != "off":
            yield from self._submitted(
                entry, found, _standing_below(entry, Kind.PAGE, zone, None, is_duplicate)
            )

    def settle_seed(self, entry: Entry) -> bool:
        """Lets the scope follow a seed to where its redirects ended. Says whether it did."""
        self._set_aside.add(Refusal.OUT_OF_SCOPE)
        return self._scope.follow_seed(entry.discovery.redirects[0], entry.url)

    def veto(self, entry: Entry) -> Candidate | None:
        """A reason to skip an entry that was learnt after it was queued."""
        url, discovery = entry.url, entry.discovery
        if discovery.is_seed:
            return None
        reason = None
        if discovery.kind is Kind.SITEMAP:  # One blog on a huge host must not cost all of its sitemaps.
            reason = _BARREN if self._barren_sitemaps[urls.host_of(url)] >= MOST_BARREN_SITEMAPS else None
        elif (
            discovery.kind in PAGES
            and self._may_have_turned_harmful(url)
            and (hazard := self._hazard(url, discovery))
        ):
            reason = hazard
        elif self._sign_in.secrets and not self._sign_in.secrets.can_reveal(url):
            reason = _LOST_SECRET
        elif discovery.kind in PAGES and not discovery.redirects and self.session_ids.canonical(url) != url:
            reason = _OTHER_SESSION
        elif self.awaits_sitemaps and discovery.kind in PAGES and not discovery.hint:
            reason = _AFTER_SITEMAPS
        refusal = (reason, None) if reason else self._traps.refusal(url, discovery)
        return Candidate(url, discovery, *refusal) if refusal else None

    def refusal_of_part(self, url: str, discovery: Discovery) -> str | None:
        """For what a page in the browser asks for."""
        blocked = self._traps.refusal(url, discovery)
        return (
            blocked[0]
            if blocked
            else self._scope.refusal(url, discovery.kind, discovery.depth, discovery.nesting)
        )

    def as_fetched(self, links: list[str], kind: Kind) -> list[str]:
        """Without the differences that the site and replay both ignore."""
        if kind is Kind.ASSET:
            return list(dict.fromkeys(map(self.first_of_its_like, links)))
        if kind in PAGES and self.session_ids.proven:
            return list(dict.fromkeys(map(self.session_ids.canonical, links)))
        return links

    def first_of_its_like(self, url: str) -> str:
        """A counter or a poll is fetched once, whatever its cache-buster. Replay takes them for the same."""
        if "?" not in url or (stable := volatile.stable_url(url, [clock.now()])) == url:
            return url
        if len(self._firsts) > _MOST_FIRSTS:
            self._firsts.clear()
        return self._firsts.setdefault(stable, url)

    def should_wait(self, entry: Entry) -> bool:
        """Whether a page's pattern has turned out to promise less than its turn says."""
        discovery = entry.discovery
        is_settled = (
            discovery.is_lean or discovery.is_seed or entry.is_started or discovery.kind is not Kind.PAGE
        )
        return not is_settled and self._traps.is_lean(entry)

    def second_thoughts(self, skipped_for: Callable[[str], Iterable[Entry]]) -> list[Candidate]:
        """Links that were skipped for a reason that may no longer hold. For when all else is done."""
        reasons, self._set_aside, self.awaits_sitemaps = self._set_aside, set(), False
        if self._traps.has_second_thoughts:
            self._traps.has_second_thoughts = False
            reasons |= {PARKED, BLOCKED}
        entries = (entry for reason in reasons for entry in skipped_for(reason) if "#" not in entry.url)
        return [
            candidate
            for entry in entries
            if not (candidate := self._judge(entry.url, entry.discovery)).refusal
        ]

    def _submitted(self, entry: Entry, found: Findings, discovery: Discovery) -> Iterator[Candidate]:
        if entry.url not in self.searches.made:
            searches = [each.url for each in found.searches if self.searches.is_first(each, entry.url)]
            yield from self._linked([*found.menus, *searches], discovery)
        if found.shortfall:
            yield Candidate(found.menus[0].partition("?")[0] + "#form", discovery, found.shortfall)

    def _hinted(self, links: list[str], discovery: Discovery, hints: dict[str, Hint]) -> Iterator[Candidate]:
        return (self._judge(url, discovery._replace(hint=hints.get(url))) for url in links)

    def _linked(self, links: list[str], discovery: Discovery) -> Iterator[Candidate]:
        depth = discovery.depth if self._depth_matters else 0
        way = (
            discovery.kind,
            discovery.reach,
            discovery.nesting,
            discovery.is_aside,
            discovery.device,
            depth,
        )
        links = self.as_fetched(links, discovery.kind)
        return (self._judge(url, discovery) for url in self._recent.unseen(way, links))

    def way_to(self, url: str, discovery: Discovery) -> tuple[Discovery, str | None]:
        """As which device a URL would be fetched, and why the scope keeps it out."""
        if discovery.device and discovery.kind in PAGES and not discovery.redirects:
            discovery = self._versions.discovery_for(url, discovery)
        is_added = discovery.device is not None and self._versions.is_on_a_mobile_site(url)
        where = (discovery.depth, discovery.nesting, bool(discovery.redirects), discovery.via, is_added)
        return discovery, self._scope.refusal(url, discovery.kind, *where)

    def _judge(self, url: str, discovery: Discovery) -> Candidate:
        url = url[: urls.MAX_URL_LENGTH + 1]  # Enough to be refused and reported.
        discovery, refusal = self.way_to(url, discovery)
        if refusal == Refusal.OUT_OF_SCOPE and self._checks_links and not self._hazard(url, discovery):
            # As a part it is fetched, and its own links are not read.
            discovery, refusal = self.way_to(url, discovery._replace(kind=Kind.ASSET))
        if (
            discovery.kind in PAGES
            and urls.is_http(url)
            and not (discovery.is_seed and not discovery.redirects)
        ):
            refusal = refusal or self._hazard(url, discovery)
        elif discovery.kind is Kind.FRAME and self._sign_in.is_signed_in:
            refusal = refusal or self._sign_in.guard.of_link(url)
        url = self._sign_in.masked(url)
        if not refusal and (trapped := self._traps.refusal(url, discovery)):
            return Candidate(url, discovery, *trapped)
        return Candidate(url, discovery, refusal)

    def hazard_by_label(self, url: str) -> str | None:
        hazard = self.harmful.get(url)
        if not hazard and self._sign_in.is_signed_in:
            hazard = self.harmful.get(for_any_id(url))
        return hazard if hazard and not self._sign_in.guard.allows_link(url) else None

    def _may_have_turned_harmful(self, url: str) -> bool:
        """A link may have been queued before the crawl was signed in, or before its text was seen."""
        return (self._sign_in.is_signed_in and urls.is_http(url)) or url in self.harmful

    def _hazard(self, url: str, discovery: Discovery) -> str | None:
        guard = self._sign_in.guard
        if discovery.via in self.searches.made and self.searches.goes_on(discovery.via or "", url):
            return MORE_RESULTS
        hazard = self.hazard_by_label(url) or guard.of_link(url)
        # Where the site itself sends a reader, a token is part of the address.
        return None if hazard is Hazard.HAS_TOKEN and discovery.redirects else hazard

    def _sitemaps(self, page: str, zone: Zone, device: Device | None) -> Iterator[Candidate]:
        origin = urls.origin_of(page)
        if origin not in self._mapped_origins and self._scope.contains(page) and urls.is_http(page):
            self._mapped_origins.add(origin)
            named = self._named_sitemaps(page)
            # In a cluster, a phone's page may be the first that a worker sees of a desktop's host.
            if not (self._is_phone_only or self._versions.is_on_a_mobile_site(origin + "/")):
                device = None
            discovery = Discovery(
                Kind.SITEMAP, device=device, reach=zone, via=origin + "/robots.txt" if named else None
            )
            yield from self._linked(named or [origin + "/sitemap.xml"], discovery)

    def _keep_what_is_in_scope(self, sitemap: Entry, links: dict[Kind, list[str]]) -> None:
        """A sitemap lists a whole host. The rest of that host is not something that the crawl skipped."""
        links[Kind.PAGE] = list(filter(self._scope.contains, links.get(Kind.PAGE, ())))
        host = urls.host_of(sitemap.url)
        self._barren_sitemaps[host] = 0 if links[Kind.PAGE] else self._barren_sitemaps[host] + 1


def _standing_below(
    parent: Entry, kind: Kind, zone: Zone, import_map: str | None, is_aside: bool
) -> Discovery:
    above = parent.discovery
    if kind in REQUISITES:
        inherited = import_map if kind is Kind.SCRIPT else None
        return Discovery(
            kind,
            above.depth,
            above.nesting + 1,
            zone,
            via=parent.url,
            import_map=inherited,
            device=above.device,
        )
    nesting = above.nesting + 1 if kind is Kind.SITEMAP else 0
    return Discovery(
        kind, above.depth + 1, nesting, zone, via=parent.url, is_aside=is_aside, device=above.device
    )
