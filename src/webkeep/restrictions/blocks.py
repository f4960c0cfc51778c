"""The one check of a capture against the access rules."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, is_document, of_url, subject_of
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.restrictions.later_files import later_files
from webkeep.restrictions.related import related_urls
from webkeep.restrictions.rules import EXACT, AccessRule, key_for, unsorted_key_for

_c = captures.c
_REST = 10
"""A site that is being crawled is searched again only after so many times as long as the last search took."""
_QUICK_SEARCH = 0.2
_UNEXAMINED = AccessRule("", match="surt", access="exclude")


class _Fit(NamedTuple):
    closeness: int
    rule: AccessRule


class _Search(NamedTuple):
    related: dict[str, set[str]]
    began: int
    next_at: float
    other_sites: set[str]
    """Those where a new capture may change the result."""


class Blocks:
    """One thread may update it while others ask."""

    def __init__(self, archive: Archive, rules: Sequence[AccessRule]) -> None:
        self._archive = archive
        self._by_key = defaultdict[str, list[AccessRule]](list)
        self._by_file = defaultdict[str, list[AccessRule]](list)
        for rule in rules:
            for key in rule.keys:
                self._by_key[key].append(rule)
            for url in rule.files:
                self._by_file[url].append(rule)
        self._lengths = sorted({len(key) for key in self._by_key if not key.endswith(EXACT)})
        self._fitting = lru_cache(20_000)(self._find_fitting)
        self._first_made = min(each.time for each in rules)
        self.ends = min(each.end for each in rules)
        """When the first of the rules expires."""
        parts = (key.partition(")") for rule in rules if rule.access != "allow" for key in rule.keys)
        self._sites = {site + ")" for site, _, path in parts if path not in ("", "/")}
        """The keys of the sites that are only partly blocked."""
        self._searches: dict[str, _Search] = {}
        self._stale = frozenset(self._sites)
        self.related: dict[str, set[str]] = {}
        """Other URLs of blocked pages, each with those pages."""
        self.catch_up()

    def note_changes(self, sites: set[str]) -> None:
        awaiting = {site for site, each in self._searches.items() if each.other_sites & sites}
        self._stale |= sites & self._sites | awaiting

    def catch_up(self) -> None:
        due = {
            each
            for each in self._stale
            if each not in self._searches or self._searches[each].next_at < time.monotonic()
        }
        for site in due:
            began, started = clock.now(), time.monotonic()
            found = related_urls(self._archive, site, self._may_be_blocked, self._is_named)
            later = later_files(self._archive, site, self._first_made, self._rule_at)
            found |= {url: pages | found.get(url, set()) for url, pages in later.pages.items()}
            took = time.monotonic() - started
            next_at = started + took * _REST * (took > _QUICK_SEARCH)
            self._searches[site] = _Search(found, began, next_at, later.sites)
        if due:
            related = defaultdict[str, set[str]](set)
            for url, pages in (pair for each in self._searches.values() for pair in each.related.items()):
                related[url] |= pages
            self.related, self._stale = dict(related), self._stale - due

    def concerns(self, url: str) -> bool:
        """Whether any of its captures may be blocked."""
        return url in self.related or url in self._by_file or self._may_be_blocked(url)

    def rule_against(self, capture: Capture) -> AccessRule | None:
        url = subject_of(capture.url)
        if not urls.is_web(url):
            return None
        if self._stale and self._is_unexamined(url, capture.time):
            return _UNEXAMINED
        for page in filter(self._may_be_blocked, (url, *self.pages_behind(url))):
            for moment in self._times_of(capture, url, page):
                if rule := self._rule_at(page, moment):
                    return rule
        return next(self._rules_for_file(url), None) if url in self._by_file else None

    def files(self) -> Iterator[tuple[str, AccessRule]]:
        """Those that are blocked along with pages."""
        return ((url, rule) for url in sorted(self._by_file) for rule in self._rules_for_file(url))

    def pages_behind(self, url: str) -> set[str]:
        """The blocked pages whose content this URL has, unless a rule allows this very URL."""
        if not (pages := self.related.get(url)):
            return set()
        return set() if self._is_allowed_by_name(url) else pages

    def rules_for(self, url: str) -> list[AccessRule]:
        """Those that block it at some time."""
        fits = (each.rule for each in self._fitting(url))
        return [each for each in fits if self._rule_at(url, each.span[0]) and each.access != "allow"]

    def _is_allowed_by_name(self, url: str) -> bool:
        own = self._by_key.get(key_for(url.partition("#")[0]) + EXACT, ())
        return any(each.access == "allow" for each in own)

    def _rules_for_file(self, url: str) -> Iterator[AccessRule]:
        rules = [] if self._is_allowed_by_name(url) else self._by_file[url]
        excepted = max((each.time for each in rules if each.access == "allow"), default=-1)
        return (each for each in rules if each.access != "allow" and each.time > excepted)

    def _is_unexamined(self, url: str, moment: int) -> bool:
        """Whether it was captured since its site was last searched, and so may be a blocked page's data."""
        site = urls.site_key(urls.surt(url))
        return site in self._stale and moment >= self._searches[site].began

    def _times_of(self, capture: Capture, url: str, page: str) -> Iterator[int]:
        """Its own, and then those at which the same document was captured before."""
        yield capture.time
        if url != capture.url:  # A text or a picture goes with the capture that it was made from.
            earlier = of_url(url.partition("#")[0]).where(_c.time <= capture.time).order_by(_c.time.desc())
            capture = self._archive.first(earlier) or capture
            yield capture.time
        if is_document(capture) or self._is_named(page):
            yield from self._archive.times(
                of_url(page).where(_c.digest == capture.digest, _c.time < capture.time)
            )

    def _rule_at(self, url: str, moment: int) -> AccessRule | None:
        fits = [each for each in self._fitting(url) if each.rule.covers(moment)]
        exceptions = [each for each in fits if each.rule.access == "allow"]
        for closeness, rule in fits:
            is_excepted = any(
                each.closeness > closeness and each.rule.time >= rule.time for each in exceptions
            )
            if rule.access != "allow" and not is_excepted:
                return rule
        return None

    def _may_be_blocked(self, url: str) -> bool:
        return any(each.rule.access != "allow" for each in self._fitting(url))

    def _is_named(self, url: str) -> bool:
        return key_for(url.partition("#")[0]) + EXACT in self._by_key

    def _find_fitting(self, url: str) -> list[_Fit]:
        """The closest first. A route in the fragment is also covered by the rules for its document."""
        address, mark, route = url.partition("#")
        keys = set()
        for document in {key_for(address), urls.surt(address), unsorted_key_for(address)}:
            whole = document + mark + route
            keys |= {document + EXACT, whole + EXACT, *(whole[:length] for length in self._lengths)}
        fits = (_Fit(len(key), rule) for key in keys for rule in self._by_key.get(key, ()))
        return sorted(fits, key=lambda each: (-each.closeness, each.rule.time))
