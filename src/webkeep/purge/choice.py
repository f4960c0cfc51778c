"""Which captures go when some pages do."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import filterfalse

from webkeep import urls
from webkeep.archive.captures import Capture, subject_of
from webkeep.archive.metadata.visits import VISIT
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.policy.filters import SitePatterns
from webkeep.purge.inventory import RENDERINGS, Inventory, Version
from webkeep.purge.ledger import Ledger
from webkeep.purge.removal import Previewed, Removal

_OF_NO_PAGE = (
    "session-id",
    "controls",
    "return-address",
    "collection",
    "label",
    "sign-off",
    "access",
    "publication",
)
"""Kinds of record that outlast any page: they are about a whole site, or are curators' notes."""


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
        is_by_address = self.pages or self.sites or self.patterns
        if not is_by_address and self.before is None and self.larger_than is None:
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
        for url in filter(matches, inventory.page_urls())
        for version in inventory.versions_of(url)
        if version.last_used < before and version.size > (criteria.larger_than or -1)
    ]
    going = {
        each
        for each in chosen
        if each.url not in inventory.pinned and (previewed is None or previewed.has_version(each))
    }
    emptied = _emptied(inventory, going)
    is_by_url = criteria.larger_than is None
    is_for_all_time = is_by_url and criteria.before is None

    def is_named(record: Capture) -> bool:
        url = subject_of(record.url)
        return is_by_url and record.time < before and url not in inventory.pinned and matches(url)

    def has_gone(page: str) -> bool:
        return page in emptied or (is_for_all_time and matches(page) and not inventory.versions_of(page))

    def is_spared(capture: Capture) -> bool:
        staying = (each for each in inventory.users_of(capture) if each not in going)
        return any(_spares(each, capture, inventory.pinned, previewed) for each in staying)

    orphans = (url for url, owners in inventory.owned_urls() if all(map(has_gone, owners)))
    unwanted = {each for url in orphans for each in inventory.at_url(url)}
    unwanted.update(filter(is_named, inventory.web_captures()) if is_for_all_time else ())
    spared = set(filter(is_spared, unwanted))
    ledger = Ledger(inventory, is_spared, previewed)
    for capture in unwanted - spared:
        ledger.remove(capture)
    removal = _removal(inventory, going, is_named, ledger)
    removal.pinned = sorted({each.url for each in chosen} & inventory.pinned)
    needed = {each.url for each in spared}
    needed |= ({each.url for each in going if each.is_page} & emptied) - removal.urls
    removal.still_needed = sorted(needed - inventory.pinned)
    return removal


def _spares(staying: Version, capture: Capture, pinned: set[str], previewed: Previewed | None) -> bool:
    """Whether a version that stays keeps this capture, even if a pattern names it."""
    # A redirect that was shown goes later, along with its target.
    was_shown = (
        previewed is None
        or previewed.has_loss(staying)
        or (not staying.is_page and previewed.has_version(staying))
    )
    # An app's one document is each route's as much as any other's.
    is_its_document = "#" in staying.url and capture.url == staying.url.partition("#")[0]
    return staying.url in pinned or not was_shown or is_its_document


def by_quota(inventory: Inventory, excess: int, keep_since: int, in_use: Collection[str]) -> Removal:
    """The latest captures of the URLs `in_use` stay: they are the parts of pages that are being recorded."""
    spared = {each for url in in_use for each in inventory.at_url(url)[-1:]}
    ledger, chosen = Ledger(inventory, spared.__contains__), set()
    for version in inventory.by_least_worth():
        if ledger.freed >= excess:
            break
        may_go = version.url not in inventory.pinned and version.last_used < keep_since
        if may_go and not version.needs <= spared:
            chosen.add(version)
            ledger.drop(version)
    return _removal(inventory, chosen, lambda _: False, Ledger(inventory, spared.__contains__))


def _removal(
    inventory: Inventory, versions: set[Version], is_named: Callable[[Capture], bool], ledger: Ledger
) -> Removal:
    going = set(versions)
    for version in versions:
        ledger.drop(version)
    emptied = _emptied(inventory, going)
    latest = set(emptied)
    while latest := _redirects_to(latest, emptied, inventory):
        emptied |= latest  # A redirect would name the page that it led to.
        for version in {each for url in latest for each in inventory.versions_of(url)} - going:
            going.add(version)
            ledger.drop(version)

    def is_left(url: str) -> bool:
        has_a_capture = urls.is_web(url) and not ledger.unneeded.issuperset(inventory.at_url(url))
        return has_a_capture or (url not in emptied and bool(inventory.versions_of(url)))

    def staying_versions(url: str) -> list[Version]:
        return [each for each in inventory.versions_of(url) if each not in going]

    touched = {each.url for each in ledger.unneeded if urls.is_web(each.url)} | emptied
    gone = set(filterfalse(is_left, touched))
    hosts = {host for host in set(map(urls.host_of, gone)) if not any(map(is_left, inventory.urls_on(host)))}

    def goes_along(record: Capture) -> bool:
        about, kind = subject_of(record.url), record.url.partition(":")[2].partition(":")[0]
        if urls.is_web(about) and urls.host_of(about) in hosts:
            return True
        if record.url.startswith(VISIT) or kind in RENDERINGS:
            if about in emptied or not is_named(record):
                return about in emptied
            visits = (visit for each in staying_versions(about) for visit in each.visits)
            return (record.url, record.time) not in ((VISIT + each.url, each.time) for each in visits)
        return kind not in _OF_NO_PAGE and (about in gone or (is_named(record) and not is_left(about)))

    for record in filter(goes_along, inventory.own_records()):
        if not ledger.is_needed(record):
            ledger.remove(record)
    subjects = {subject_of(each.url) for each in ledger.unneeded}
    gone.update(filterfalse(is_left, subjects - gone))
    remaining = {each for url in {each.url for each in going} for each in staying_versions(url)}
    remaining.update(
        each for lost in ledger.unneeded for each in inventory.users_of(lost) if each not in going
    )
    kept = [each for url in subjects for each in inventory.at_url(url) if each not in ledger.unneeded]
    return Removal(list(going), list(remaining), ledger.unneeded, kept, ledger.freed, gone, hosts)


def _emptied(inventory: Inventory, going: set[Version]) -> set[str]:
    """The pages of which no version stays."""
    return {url for url in {each.url for each in going} if going.issuperset(inventory.versions_of(url))}


def _redirects_to(latest: set[str], emptied: set[str], inventory: Inventory) -> set[str]:
    leading = {redirect.url for url in latest for redirect in inventory.redirects_to(url)}
    return {
        url
        for url in leading - emptied - inventory.pinned
        if (versions := inventory.versions_of(url))
        and all(each.location in emptied for version in versions for each in version.needs)
    }
