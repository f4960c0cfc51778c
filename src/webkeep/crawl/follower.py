"""Turns what a response refers to into leads for the frontier."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from webkeep import urls
from webkeep.crawl.access import Access
from webkeep.crawl.searches import MORE_RESULTS, Searches
from webkeep.crawl.visit import Visit
from webkeep.frontier.entry import Entry, Lead, Outcome, Standing, State
from webkeep.frontier.seen import RecentLinks
from webkeep.model.exchange import Zone
from webkeep.model.links import PAGES, REQUISITES, Findings, Kind
from webkeep.model.settings import Settings
from webkeep.policy.harm import Hazard
from webkeep.policy.scope import MAX_REDIRECTS, Refusal, Scope

CARRIES_SECRET = "its address holds a password or the session"
MOST_BARREN_SITEMAPS = 50
_BARREN = f"the {MOST_BARREN_SITEMAPS} sitemaps before it had nothing in scope"


class Follower:
    """`named_sitemaps` gives those that robots.txt lists for a URL."""

    def __init__(
        self,
        scope: Scope,
        settings: Settings,
        access: Access,
        named_sitemaps: Callable[[str], list[str]],
        notify: Callable[[str], None],
    ) -> None:
        self.searches = Searches()
        self._scope = scope
        self._access = access
        self._harmful: dict[str, str] = {}
        self._depth_matters = settings.depth is not None
        # A sitemap would put every page one link from the seed, which would empty --depth of meaning.
        self._reads_sitemaps = settings.sitemaps and settings.scope != "page" and not self._depth_matters
        self._named_sitemaps = named_sitemaps
        self._notify = notify
        self._recent = RecentLinks()
        self._mapped_origins: set[str] = set()
        self._barren_sitemaps: Counter[str] = Counter()
        self._scope_moved = False

    def leads(self, entry: Entry, visit: Visit, outcome: Outcome) -> Iterator[Lead]:
        if outcome.state not in (State.DONE, State.PARTIAL):
            return
        standing, found, zone = entry.standing, visit.found, visit.result.zone
        is_good = visit.result.status < 300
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
        yield from self.found_on(entry, found, zone)
        if is_good and self._reads_sitemaps and standing.kind in PAGES:
            yield from self._sitemaps(entry.url, zone)

    def found_on(self, entry: Entry, found: Findings, zone: Zone) -> Iterator[Lead]:
        standing = entry.standing
        self._harmful |= found.harmful
        if found.redirect and len(standing.trail) < MAX_REDIRECTS:
            yield self._judge(
                found.redirect, standing._replace(reach=zone, trail=(*standing.trail, entry.url))
            )
        for kind, links in found.links.items():
            if kind is not Kind.SITEMAP or self._reads_sitemaps:
                yield from self._linked(links, _standing_below(entry, kind, zone, found.import_map))
        if (found.menus or found.searches) and self._access.explore != "off":
            yield from self._submitted(entry, found, _standing_below(entry, Kind.PAGE, zone, None))

    def settle_seed(self, entry: Entry) -> bool:
        """Lets the scope follow a seed to where its redirects ended. Says whether it did."""
        self._scope_moved = True
        return self._scope.follow_seed(entry.standing.trail[0], entry.url)

    def veto(self, entry: Entry) -> str | None:
        """A reason to skip an entry that was learnt after it was queued."""
        url, standing = entry.url, entry.standing
        if standing.kind is Kind.SITEMAP:  # One blog on a huge host must not cost all of its sitemaps.
            return _BARREN if self._barren_sitemaps[urls.host_of(url)] >= MOST_BARREN_SITEMAPS else None
        return self._hazard(url, standing) if url in self._harmful and not standing.is_seed else None

    def second_thoughts(self, skipped_for: Callable[[str], Iterable[Entry]]) -> list[Lead]:
        """Links that were out of scope only because a seed's redirect had not been seen yet."""
        if not self._scope_moved:
            return []
        self._scope_moved = False
        leads = (self._judge(entry.url, entry.standing) for entry in skipped_for(Refusal.OUT_OF_SCOPE))
        return [lead for lead in leads if not lead.refusal]

    def _submitted(self, entry: Entry, found: Findings, standing: Standing) -> Iterator[Lead]:
        searches = [each.url for each in found.searches if self.searches.is_first(each, entry.url)]
        if entry.url not in self.searches.made:
            yield from self._linked([*found.menus, *searches], standing)
        if found.shortfall:
            yield Lead(found.menus[0].partition("?")[0] + "#form", standing, found.shortfall)

    def _linked(self, links: list[str], standing: Standing) -> Iterator[Lead]:
        way = (standing.kind, standing.reach, standing.nesting, standing.depth if self._depth_matters else 0)
        return (self._judge(url, standing) for url in self._recent.unseen(way, links))

    def _judge(self, url: str, standing: Standing) -> Lead:
        refusal: str | None = self._scope.refusal(
            url, standing.kind, standing.depth, standing.nesting, bool(standing.trail)
        )
        if standing.kind in PAGES and not (standing.is_seed and not standing.trail):
            refusal = refusal or self._hazard(url, standing)
        elif standing.kind is Kind.FRAME and self._access.is_signed_in:
            refusal = refusal or self._access.guard.of_link(url)
        if self._access.secrets and (masked := self._access.secrets.out_of_url(url)) != url:
            return Lead(masked, standing, refusal or CARRIES_SECRET)
        return Lead(url, standing, refusal)

    def _hazard(self, url: str, standing: Standing) -> str | None:
        guard = self._access.guard
        if standing.via in self.searches.made and self.searches.goes_on(standing.via or "", url):
            return MORE_RESULTS
        if url in self._harmful and not guard.allows_link(url):
            return self._harmful[url]
        hazard = guard.of_link(url)
        # Where the site itself sends a reader, a token is part of the address.
        return None if hazard is Hazard.HAS_TOKEN and standing.trail else hazard

    def _sitemaps(self, page: str, zone: Zone) -> Iterator[Lead]:
        origin = urls.origin_of(page)
        if origin not in self._mapped_origins and self._scope.contains(page):
            self._mapped_origins.add(origin)
            named = self._named_sitemaps(page)
            standing = Standing(Kind.SITEMAP, reach=zone, via=origin + "/robots.txt" if named else None)
            yield from self._linked(named or [origin + "/sitemap.xml"], standing)

    def _keep_what_is_in_scope(self, sitemap: Entry, links: dict[Kind, list[str]]) -> None:
        """A sitemap lists a whole host. The rest of that host is not something that the crawl skipped."""
        links[Kind.PAGE] = list(filter(self._scope.contains, links.get(Kind.PAGE, ())))
        host = urls.host_of(sitemap.url)
        self._barren_sitemaps[host] = 0 if links[Kind.PAGE] else self._barren_sitemaps[host] + 1


def _standing_below(parent: Entry, kind: Kind, zone: Zone, import_map: str | None) -> Standing:
    above = parent.standing
    if kind in REQUISITES:
        inherited = import_map if kind is Kind.SCRIPT else None
        return Standing(kind, above.depth, above.nesting + 1, zone, via=parent.url, import_map=inherited)
    nesting = above.nesting + 1 if kind is Kind.SITEMAP else 0
    return Standing(kind, above.depth + 1, nesting, zone, via=parent.url)
