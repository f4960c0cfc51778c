"""An archive's sites and collections, each with its home page, dates, size and verdict."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.checks import DatedCheck, Results
from webkeep.archive.metadata.collections import Collections
from webkeep.archive.views.pages import Holding, Pages
from webkeep.curation.verdicts import UNCHECKED, Verdict, combined, verdict_of
from webkeep.model.collection import Collection
from webkeep.model.seed import Seed
from webkeep.policy.scope import MAX_REDIRECTS


class Site(NamedTuple):
    host: str
    title: str
    home: str
    first: int
    last: int
    size: int
    """Bytes on disk, without what its pages take from other hosts."""
    pages: int
    verdict: Verdict


class Contents(NamedTuple):
    """Of a collection. It has no home page and no dates until something has been captured."""

    collection: Collection
    home: str | None
    first: int | None
    last: int | None
    size: int
    verdict: Verdict
    holdings: list[Holding]


def page_at(archive: Archive, address: str) -> str | None:
    """At the end of its redirects."""
    capture = archive.find(address)
    for _ in range(MAX_REDIRECTS):
        if capture and capture.location:
            capture = archive.find(capture.location) if urls.is_web(capture.location) else None
    return capture.url + (Seed.parse(address).route or "") if capture and capture.status < 300 else None


class Overview:
    def __init__(self, archive: Archive, pages: Pages, collections: Collections) -> None:
        self._archive, self._pages, self._collections = archive, pages, collections
        self._checks: tuple[object, dict[str, list[DatedCheck]]] = (None, {})

    def sites(self, holdings: Sequence[Holding]) -> list[Site]:
        checks, homes = self._checks_by_site(), (self._pages.home_of(each.site) for each in holdings)
        return [
            Site(
                each.site,
                home.title,
                home.url,
                each.first or home.first,
                each.last or home.last,
                each.size,
                each.pages,
                self._verdict(each, checks),
            )
            for each, home in zip(holdings, homes, strict=True)
            if home
        ]

    def contents_of(self, collection: Collection) -> Contents:
        everything = self._pages.holdings([each.source for each in self._collections.labels(collection.name)])
        holdings, checks = [each for each in everything if each.pages and each.last], self._checks_by_site()
        seeds = (url for each in collection.seed_lists for url in each.urls[:1])
        home = next(filter(None, (page_at(self._archive, url) for url in seeds)), None)
        if home is None and holdings and (page := self._pages.home_of(holdings[0].site)):
            home = page.url
        return Contents(
            collection,
            home if holdings else None,
            min((each.first for each in holdings), default=None),
            max((each.last for each in holdings), default=None),
            sum(each.size for each in everything),
            combined(self._verdict(each, checks) for each in holdings),
            holdings,
        )

    def _verdict(self, holding: Holding, by_site: dict[str, list[DatedCheck]]) -> Verdict:
        if not (checks := by_site.get(holding.site)):
            return UNCHECKED
        known = self._pages.among({each.check.url for each in checks}).values()
        counted = [each.url for each in known if not each.is_folded]
        return verdict_of(checks, counted, holding.pages, holding.last or 0)

    def _checks_by_site(self) -> dict[str, list[DatedCheck]]:
        results = Results(self._archive.catalog)
        if (version := results.version()) != self._checks[0]:
            by_site = defaultdict(list)
            for each in results.dated():
                by_site[urls.site_of(each.check.url)].append(each)
            self._checks = version, by_site
        return self._checks[1]
