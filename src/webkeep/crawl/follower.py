"""Turns what a response refers to into leads for the frontier."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from webkeep import urls
from webkeep.crawl.access import Access
from webkeep.crawl.searches import MORE_RESULTS, Searches
from webkeep.crawl.traps import TrapWatch
from webkeep.crawl.versions import Versions
from webkeep.crawl.visit import Visit
from webkeep.frontier.entry import Entry, Lead, Outcome, Standing, State
from webkeep.frontier.seen import RecentLinks
from webkeep.frontier.traps import BLOCKED, PARKED
from webkeep.model import clock
from webkeep.model.devices import Device
from webkeep.model.exchange import Zone
from webkeep.model.hazards import Hazard
from webkeep.model.links import PAGES, REQUISITES, Findings, Hint, Kind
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
        access: Access,
        traps: TrapWatch,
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
        self._access = access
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

    def leads(self, entry: Entry, visit: Visit, outcome: Outcome, is_barren: bool) -> Iterator[Lead]:
        if outcome.reason == _OTHER_SESSION:
            yield self._judge(self.session_ids.evened(entry.url), entry.standing)
        if outcome.state not in (State.DONE, State.PARTIAL):
            return
        standing, found, zone = entry.standing, visit.found, visit.result.zone
        is_good = 0 < visit.result.status < 300
        if (
            is_good
            and standing.is_seed
            and standing.trail
            and not self.settle_seed(entry)
            and not found.redirect
        ):
            self._notify(
                f"{standing.trail[0]} redirects to {entry.url}, which is out of scope, so only that page "
                "is saved. To crawl from there, give it as a seed."
            )
        if standing.kind is Kind.SITEMAP and is_good:
            self._keep_what_is_in_scope(entry, found.links)
        if is_good and entry.url in self.searches.made and found.has_scripts:
            found.add(Kind.PAGE, entry.url.partition("?")[0])  # To learn whether it ignores the words.
        yield from self.found_on(entry, found, zone, is_barren)
        if is_good and outcome.is_html and standing.is_page:
            yield from self._versions.twin_of(entry, zone)
        if is_good and self._reads_sitemaps and standing.kind in PAGES:
            yield from self._sitemaps(entry.url, zone, standing.device)

    def found_on(self, entry: Entry, found: Findings, zone: Zone, is_barren: bool) -> Iterator[Lead]:
        standing = entry.standing
        self.harmful |= found.harmful
        if found.redirect and len(standing.trail) < MAX_REDIRECTS:
            yield self._judge(
                found.redirect, standing._replace(reach=zone, trail=(*standing.trail, entry.url))
            )
        new_pages: list[str] = []
        for kind, links in found.links.items():
            if kind is not Kind.SITEMAP or self._reads_sitemaps:
                below = _standing_below(entry, kind, zone, found.import_map, is_barren)
                if found.hints:
                    yield from self._hinted(links, below, found.hints)
                    continue
                leads = list(self._linked(links, below))
                new_pages += [lead.url for lead in leads if not lead.refusal] if kind in PAGES else ()
                yield from leads
        for mobile in filter(self._versions.is_on_a_mobile_site, found.for_phones.values()):
            below = _standing_below(entry, Kind.PAGE, zone, None, False)
            yield self._judge(mobile, below._replace(depth=standing.depth, device=self._versions.phone))
        for files in found.lesser:
            below = _standing_below(entry, Kind.ASSET, zone, None, False)
            yield from (
                self._linked(files, below) if self._takes_all_renditions else [Lead(files[0], below, _LESSER)]
            )
        if standing.kind in PAGES and not found.redirect:
            self._traps.note_links(entry, found, new_pages)
        if (found.menus or found.searches) and self._access.explore != "off":
            yield from self._submitted(entry, found, _standing_below(entry, Kind.PAGE, zone, None, is_barren))

    def settle_seed(self, entry: Entry) -> bool:
        """Lets the scope follow a seed to where its redirects ended. Says whether it did."""
        self._set_aside.add(Refusal.OUT_OF_SCOPE)
        return self._scope.follow_seed(entry.standing.trail[0], entry.url)

    def veto(self, entry: Entry) -> Lead | None:
        """A reason to skip an entry that was learnt after it was queued."""
        url, standing = entry.url, entry.standing
        if standing.is_seed:
            return None
        reason = None
        if standing.kind is Kind.SITEMAP:  # One blog on a huge host must not cost all of its sitemaps.
            reason = _BARREN if self._barren_sitemaps[urls.host_of(url)] >= MOST_BARREN_SITEMAPS else None
        elif (
            standing.kind in PAGES
            and self._may_have_turned_harmful(url)
            and (hazard := self._hazard(url, standing))
        ):
            reason = hazard
        elif self._access.secrets and not self._access.secrets.can_reveal(url):
            reason = _LOST_SECRET
        elif standing.kind in PAGES and not standing.trail and self.session_ids.evened(url) != url:
            reason = _OTHER_SESSION
        elif self.awaits_sitemaps and standing.kind in PAGES and not standing.hint:
            reason = _AFTER_SITEMAPS
        refusal = (reason, None) if reason else self._traps.refusal(url, standing)
        return Lead(url, standing, *refusal) if refusal else None

    def refusal_of_part(self, url: str, standing: Standing) -> str | None:
        """For what a page in the browser asks for."""
        blocked = self._traps.refusal(url, standing)
        return (
            blocked[0]
            if blocked
            else self._scope.refusal(url, standing.kind, standing.depth, standing.nesting)
        )

    def as_fetched(self, links: list[str], kind: Kind) -> list[str]:
        """Without the differences that the site and replay both ignore."""
        if kind is Kind.ASSET:
            return list(dict.fromkeys(map(self.first_of_its_like, links)))
        if kind in PAGES and self.session_ids.proven:
            return list(dict.fromkeys(map(self.session_ids.evened, links)))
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
        standing = entry.standing
        is_settled = (
            standing.is_lean or standing.is_seed or entry.is_started or standing.kind is not Kind.PAGE
        )
        return not is_settled and self._traps.is_lean(entry)

    def second_thoughts(self, skipped_for: Callable[[str], Iterable[Entry]]) -> list[Lead]:
        """Links that were skipped for a reason that may no longer hold. For when all else is done."""
        reasons, self._set_aside, self.awaits_sitemaps = self._set_aside, set(), False
        if self._traps.has_second_thoughts:
            self._traps.has_second_thoughts = False
            reasons |= {PARKED, BLOCKED}
        entries = (entry for reason in reasons for entry in skipped_for(reason) if "#" not in entry.url)
        return [lead for entry in entries if not (lead := self._judge(entry.url, entry.standing)).refusal]

    def _submitted(self, entry: Entry, found: Findings, standing: Standing) -> Iterator[Lead]:
        if entry.url not in self.searches.made:
            searches = [each.url for each in found.searches if self.searches.is_first(each, entry.url)]
            yield from self._linked([*found.menus, *searches], standing)
        if found.shortfall:
            yield Lead(found.menus[0].partition("?")[0] + "#form", standing, found.shortfall)

    def _hinted(self, links: list[str], standing: Standing, hints: dict[str, Hint]) -> Iterator[Lead]:
        return (self._judge(url, standing._replace(hint=hints.get(url))) for url in links)

    def _linked(self, links: list[str], standing: Standing) -> Iterator[Lead]:
        depth = standing.depth if self._depth_matters else 0
        way = (standing.kind, standing.reach, standing.nesting, standing.is_aside, standing.device, depth)
        links = self.as_fetched(links, standing.kind)
        return (self._judge(url, standing) for url in self._recent.unseen(way, links))

    def way_to(self, url: str, standing: Standing) -> tuple[Standing, str | None]:
        """As which device a URL would be fetched, and why the scope keeps it out."""
        if standing.device and standing.kind in PAGES and not standing.trail:
            standing = self._versions.standing_for(url, standing)
        is_added = standing.device is not None and self._versions.is_on_a_mobile_site(url)
        where = (standing.depth, standing.nesting, bool(standing.trail), standing.via, is_added)
        return standing, self._scope.refusal(url, standing.kind, *where)

    def _judge(self, url: str, standing: Standing) -> Lead:
        url = url[: urls.MAX_URL_LENGTH + 1]  # Enough to be refused and reported.
        standing, refusal = self.way_to(url, standing)
        if refusal == Refusal.OUT_OF_SCOPE and self._checks_links and not self._hazard(url, standing):
            # As a part it is fetched, and its own links are not read.
            standing, refusal = self.way_to(url, standing._replace(kind=Kind.ASSET))
        if standing.kind in PAGES and urls.is_http(url) and not (standing.is_seed and not standing.trail):
            refusal = refusal or self._hazard(url, standing)
        elif standing.kind is Kind.FRAME and self._access.is_signed_in:
            refusal = refusal or self._access.guard.of_link(url)
        url = self._access.masked(url)
        if not refusal and (trapped := self._traps.refusal(url, standing)):
            return Lead(url, standing, *trapped)
        return Lead(url, standing, refusal)

    def hazard_by_label(self, url: str) -> str | None:
        hazard = self.harmful.get(url)
        if not hazard and self._access.is_signed_in:
            hazard = self.harmful.get(for_any_id(url))
        return hazard if hazard and not self._access.guard.allows_link(url) else None

    def _may_have_turned_harmful(self, url: str) -> bool:
        """A link may have been queued before the crawl was signed in, or before its text was seen."""
        return (self._access.is_signed_in and urls.is_http(url)) or url in self.harmful

    def _hazard(self, url: str, standing: Standing) -> str | None:
        guard = self._access.guard
        if standing.via in self.searches.made and self.searches.goes_on(standing.via or "", url):
            return MORE_RESULTS
        hazard = self.hazard_by_label(url) or guard.of_link(url)
        # Where the site itself sends a reader, a token is part of the address.
        return None if hazard is Hazard.HAS_TOKEN and standing.trail else hazard

    def _sitemaps(self, page: str, zone: Zone, device: Device | None) -> Iterator[Lead]:
        origin = urls.origin_of(page)
        if origin not in self._mapped_origins and self._scope.contains(page) and urls.is_http(page):
            self._mapped_origins.add(origin)
            named = self._named_sitemaps(page)
            # In a cluster, a phone's page may be the first that a worker sees of a desktop's host.
            if not (self._is_phone_only or self._versions.is_on_a_mobile_site(origin + "/")):
                device = None
            standing = Standing(
                Kind.SITEMAP, device=device, reach=zone, via=origin + "/robots.txt" if named else None
            )
            yield from self._linked(named or [origin + "/sitemap.xml"], standing)

    def _keep_what_is_in_scope(self, sitemap: Entry, links: dict[Kind, list[str]]) -> None:
        """A sitemap lists a whole host. The rest of that host is not something that the crawl skipped."""
        links[Kind.PAGE] = list(filter(self._scope.contains, links.get(Kind.PAGE, ())))
        host = urls.host_of(sitemap.url)
        self._barren_sitemaps[host] = 0 if links[Kind.PAGE] else self._barren_sitemaps[host] + 1


def _standing_below(
    parent: Entry, kind: Kind, zone: Zone, import_map: str | None, is_aside: bool
) -> Standing:
    above = parent.standing
    if kind in REQUISITES:
        inherited = import_map if kind is Kind.SCRIPT else None
        return Standing(
            kind,
            above.depth,
            above.nesting + 1,
            zone,
            via=parent.url,
            import_map=inherited,
            device=above.device,
        )
    nesting = above.nesting + 1 if kind is Kind.SITEMAP else 0
    return Standing(
        kind, above.depth + 1, nesting, zone, via=parent.url, is_aside=is_aside, device=above.device
    )
