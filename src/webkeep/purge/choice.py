"""Which captures go when some pages do."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from webkeep import urls
from webkeep.archive.captures import Capture, subject_of
from webkeep.archive.metadata.visits import VISIT
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.policy.filters import SitePatterns
from webkeep.purge.inventory import RENDERINGS, Inventory, Version
from webkeep.purge.ledger import Ledger
from webkeep.purge.removal import Previewed, Removal

_OF_A_SITE = ("session-id", "controls", "return-address", "collection", "label", "sign-off")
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

    def check(self) -> None:
        if not all(each.strip() for each in self.patterns):
            raise UsageError("A pattern must not be empty. For everything, write '*'.")
        if self == Criteria():
            raise UsageError("Say what to purge: a pattern, --site, --older-than or --larger-than.")

    def test_of_urls(self) -> Callable[[str], bool]:
        sites = SitePatterns(self.sites)
        patterns = SitePatterns(f"*{each}*" for each in self.patterns)
        given = [each for each in (set(self.pages), sites, patterns) if each]
        return lambda url: all(url in each for each in given)


def by_criteria(inventory: Inventory, criteria: Criteria, previewed: Previewed | None = None) -> Removal:
    """What is named by its address goes even if other pages use it, and so does a page's own data."""
    matches = criteria.test_of_urls()
    before = clock.NEVER if criteria.before is None else criteria.before
    chosen = [
        version
        for url, versions in inventory.pages.items()
        if matches(url)
        for version in versions
        if version.last_used < before and version.size > (criteria.larger_than or -1)
    ]
    going = {
        each
        for each in chosen
        if each.url not in inventory.pinned and (previewed is None or previewed.has_version(each))
    }
    staying = [each for each in inventory.versions if each not in going]
    staying_urls = {each.url for each in staying}
    is_by_url = criteria.larger_than is None

    def is_named(record: Capture) -> bool:
        url = subject_of(record.url)
        return is_by_url and record.time < before and url not in inventory.pinned and matches(url)

    def has_gone(page: str) -> bool:
        if page in inventory.pages:
            return page not in staying_urls
        return is_by_url and criteria.before is None and matches(page)

    def is_unwanted(record: Capture) -> bool:
        owners = inventory.owners.get(record.url)
        is_orphan = owners is not None and all(map(has_gone, owners))
        return is_orphan or (criteria.before is None and is_named(record))

    unwanted = {each for each in inventory.captures if urls.is_web(each.url) and is_unwanted(each)}
    spared = _spared(inventory, staying, previewed)
    ledger = Ledger(inventory, spared, previewed)
    for capture in unwanted - spared:
        ledger.remove(capture)
    removal = _removal(inventory, [each for each in chosen if each in going], is_named, ledger)
    removal.pinned = sorted({each.url for each in chosen} & inventory.pinned)
    needed = {each.url for each in unwanted & spared}
    needed |= {each.url for each in going if each.is_page} - staying_urls - removal.urls
    removal.still_needed = sorted(needed - inventory.pinned)
    return removal


def _spared(inventory: Inventory, staying: list[Version], previewed: Previewed | None) -> set[Capture]:
    """What no pattern takes from the pages that stay."""
    spared: set[Capture] = set()
    for version in staying:
        # A redirect that was shown goes later, along with its target.
        was_shown = (
            previewed is None
            or previewed.has_loss(version)
            or (not version.is_page and previewed.has_version(version))
        )
        if version.url in inventory.pinned or not was_shown:
            spared |= version.needs
        elif "#" in version.url:  # The app's one document is this route's as much as any other's.
            spared.update(each for each in version.needs if each.url == version.url.partition("#")[0])
    return spared


def by_quota(inventory: Inventory, excess: int, keep_since: int, in_use: Collection[str]) -> Removal:
    """Old versions go first, and then the pages least visited and longest unvisited.

    The latest captures of the URLs `in_use` stay: they are the parts of pages that are being recorded.
    """
    spared = {inventory.by_url[url][-1] for url in in_use if inventory.by_url.get(url)}
    ledger, chosen = Ledger(inventory, spared), []
    for version in _by_least_worth(inventory):
        if ledger.freed >= excess:
            break
        may_go = version.url not in inventory.pinned and version.last_used < keep_since
        if may_go and not version.needs <= spared:
            chosen.append(version)
            ledger.drop(version)
    return _removal(inventory, chosen, lambda _: False, Ledger(inventory, spared))


def _by_least_worth(inventory: Inventory) -> Iterator[Version]:
    pages = inventory.pages.values()
    yield from sorted((old for versions in pages for old in versions[:-1]), key=lambda each: each.time)
    ranked = sorted(
        pages, key=lambda page: (sum(len(each.visits) for each in page), max(each.last_used for each in page))
    )
    yield from (versions[-1] for versions in ranked)


def _removal(
    inventory: Inventory, versions: list[Version], is_named: Callable[[Capture], bool], ledger: Ledger
) -> Removal:
    going = set(versions)
    for version in versions:
        ledger.drop(version)
    staying = {url for url, page in inventory.pages.items() if not going.issuperset(page)}
    while redirects := _redirects_to(inventory.pages.keys() - staying, inventory, staying):
        staying -= redirects  # A redirect would name the page that it led to.
        for version in {each for url in redirects for each in inventory.pages[url]} - going:
            going.add(version)
            ledger.drop(version)
    emptied = inventory.pages.keys() - staying
    web = [each for each in inventory.captures if urls.is_web(each.url)]
    left = staying | {each.url for each in web if each not in ledger.unneeded}
    gone = ({each.url for each in web} | inventory.pages.keys()) - left
    hosts = set(map(urls.host_of, gone)) - set(map(urls.host_of, left))

    remaining = [each for each in inventory.versions if each not in going]
    kept_visits = {(VISIT + visit.url, visit.time) for each in remaining for visit in each.visits}
    for record in inventory.captures:
        if urls.is_web(record.url) or ledger.users[record]:
            continue
        about = subject_of(record.url)
        kind = record.url.partition(":")[2].partition(":")[0]
        if urls.is_web(about) and urls.host_of(about) in hosts:
            ledger.remove(record)
        elif record.url.startswith(VISIT) or kind in RENDERINGS:
            if about in emptied or (is_named(record) and (record.url, record.time) not in kept_visits):
                ledger.remove(record)
        elif kind not in _OF_A_SITE and (about in gone or (about not in left and is_named(record))):
            ledger.remove(record)
    gone |= {subject_of(each.url) for each in ledger.unneeded} - left
    kept = [each for each in web if each not in ledger.unneeded]
    return Removal(list(going), remaining, ledger.unneeded, kept, ledger.freed, gone, hosts)


def _redirects_to(targets: set[str], inventory: Inventory, among: set[str]) -> set[str]:
    return {
        url
        for url in among - inventory.pinned
        if all(each.location in targets for version in inventory.pages[url] for each in version.needs)
    }
