"""Which captures go when some pages do."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from webkeep import urls
from webkeep.archive.captures import Capture, subject_of
from webkeep.archive.visits import VISIT
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.units import parse_duration
from webkeep.policy.sites import SitePatterns
from webkeep.purge.inventory import RENDERINGS, Inventory, Version

_OF_A_SITE = ("session-id", "controls", "return-address")
"""Kinds of record that are about a whole site, though they are named for its home page."""


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """All that are given must hold."""

    pages: Collection[str] = ()
    sites: Collection[str] = ()
    """Host names, which take in their subdomains."""
    patterns: Collection[str] = ()
    """Text that the URL contains. `*` stands for anything."""
    before: int | None = None
    """Neither stored nor visited since then."""
    larger_than: int | None = None
    """Bytes, with its parts."""

    def test_of_urls(self) -> Callable[[str], bool]:
        sites = SitePatterns(self.sites)
        patterns = SitePatterns(f"*{each}*" for each in self.patterns)
        pages = set(self.pages)
        return lambda url: (
            (not pages or url in pages) and all(url in each for each in (sites, patterns) if each)
        )


@dataclass
class Removal:
    versions: list[Version]
    captures: set[Capture] = field(default_factory=set)
    size: int = 0
    """About as many bytes as come back."""
    urls: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)
    """Those of which nothing will be left."""
    pinned: list[str] = field(default_factory=list)
    still_needed: list[str] = field(default_factory=list)
    """What matched, but is part of a page that stays."""


def moment_of_age(text: str) -> int:
    """From an age such as `90d`, or a date."""
    if text.strip()[-1:].isalpha() and "T" not in text:
        return clock.now() - int(parse_duration(text) * clock.SECOND)
    return clock.period(text)[0]


def by_criteria(inventory: Inventory, criteria: Criteria) -> Removal:
    if not all(each.strip() for each in criteria.patterns):
        raise UsageError("A pattern must not be empty. For everything, write '*'.")
    if criteria == Criteria():
        raise UsageError("Say what to purge: a pattern, --site, --older-than or --larger-than.")
    matches = criteria.test_of_urls()
    before = clock.NEVER if criteria.before is None else criteria.before
    chosen = [
        version
        for url, versions in inventory.pages.items()
        if matches(url)
        for version in versions
        if version.last_used < before and version.size > (criteria.larger_than or -1)
    ]
    is_by_url = criteria.larger_than is None

    def is_named(record: Capture) -> bool:
        url = subject_of(record.url)
        return is_by_url and record.time < before and url not in inventory.pinned and matches(url)

    removal = _removal(inventory, [each for each in chosen if each.url not in inventory.pinned], is_named)
    removal.pinned = sorted({each.url for each in chosen} & inventory.pinned)
    if is_by_url and criteria.before is None:
        left = (each for each in inventory.captures if each not in removal.captures and urls.is_web(each.url))
        removal.still_needed = sorted({each.url for each in left if is_named(each)})
    return removal


def by_quota(inventory: Inventory, excess: int, keep_since: int, in_use: Collection[str]) -> Removal:
    """Old versions go first, and then the pages least visited and longest unvisited.

    The latest captures of the URLs `in_use` stay: they are the parts of pages that are being recorded.
    """
    spared = {inventory.by_url[url][-1] for url in in_use if inventory.by_url.get(url)}
    ledger, chosen = _Ledger(inventory, spared), []
    for version in _by_least_worth(inventory):
        if ledger.freed >= excess:
            break
        if (
            version.url not in inventory.pinned
            and version.last_used < keep_since
            and not version.needs <= spared
        ):
            chosen.append(version)
            ledger.drop(version)
    return _removal(inventory, chosen, lambda _: False, spared)


def _by_least_worth(inventory: Inventory) -> Iterator[Version]:
    pages = inventory.pages.values()
    yield from sorted((old for versions in pages for old in versions[:-1]), key=lambda each: each.time)
    ranked = sorted(
        pages, key=lambda page: (sum(len(each.visits) for each in page), max(each.last_used for each in page))
    )
    yield from (versions[-1] for versions in ranked)


class _Ledger:
    """Counts who needs each capture, and which captures share each body."""

    def __init__(self, inventory: Inventory, spared: Collection[Capture]) -> None:
        self.freed = 0
        self.unneeded: set[Capture] = set()
        self.users = Counter(
            each for page in inventory.pages.values() for version in page for each in version.needs
        )
        self.users.update(spared)
        self._sharers = Counter(each.digest for each in inventory.captures)
        self._bodies = {each.digest: each.length for each in inventory.captures if not each.is_revisit}

    def drop(self, version: Version) -> None:
        for capture in version.needs:
            self.users[capture] -= 1
            if not self.users[capture]:
                self.remove(capture)

    def remove(self, capture: Capture) -> None:
        if capture not in self.unneeded:
            self.unneeded.add(capture)
            self._sharers[capture.digest] -= 1
            if capture.is_revisit:
                self.freed += capture.length
            if not self._sharers[capture.digest]:
                self.freed += self._bodies.get(capture.digest, 0)


def _removal(
    inventory: Inventory,
    versions: list[Version],
    is_named: Callable[[Capture], bool],
    spared: Collection[Capture] = (),
) -> Removal:
    ledger, going = _Ledger(inventory, spared), set(versions)
    for version in versions:
        ledger.drop(version)
    staying = {url for url, page in inventory.pages.items() if not going.issuperset(page)}
    emptied = inventory.pages.keys() - staying
    for url in list(staying):  # A redirect would name the page that it led to.
        page = inventory.pages[url]
        if url not in inventory.pinned and all(
            each.location in emptied for version in page for each in version.needs
        ):
            staying.remove(url)
            for version in set(page) - going:
                ledger.drop(version)
    web = [each for each in inventory.captures if urls.is_web(each.url)]
    left = staying | {each.url for each in web if each not in ledger.unneeded}
    gone = ({each.url for each in web} | inventory.pages.keys()) - left
    hosts = set(map(urls.host_of, gone)) - set(map(urls.host_of, left))

    for record in inventory.captures:
        if urls.is_web(record.url) or ledger.users[record]:
            continue
        about = subject_of(record.url)
        kind = record.url.partition(":")[2].partition(":")[0]
        if urls.is_web(about) and urls.host_of(about) in hosts:
            ledger.remove(record)
        elif record.url.startswith(VISIT) or kind in RENDERINGS:
            if about in emptied or is_named(record):
                ledger.remove(record)
        elif kind not in _OF_A_SITE and (about in gone or (about not in left and is_named(record))):
            ledger.remove(record)
    gone |= {subject_of(each.url) for each in ledger.unneeded} - left
    return Removal(versions, ledger.unneeded, ledger.freed, gone, hosts)
