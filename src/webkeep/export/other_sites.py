"""Leaves out of a mirror the URLs on other sites to which nothing in it leads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import (
    ALL_CAPTURES,
    IS_WEB,
    PATCH,
    Capture,
    is_document,
    key_starts_with,
    subject_of,
)
from webkeep.archive.checks import Results
from webkeep.archive.patches import urls_used_by
from webkeep.archive.scratch import Scratch
from webkeep.export.snapshot import Snapshot
from webkeep.frontier.history import History
from webkeep.policy.variants import NAVIGATION
from webkeep.replay.references import LISTINGS, references_of
from webkeep.restrictions.privacy import private_sources
from webkeep.restrictions.readable import Readable

_TABLES = """
    CREATE TABLE unreached (url PRIMARY KEY, host, is_page, is_linkable, may_be_loaded, came_with_site)
        WITHOUT ROWID;
    CREATE INDEX unreached_by_host ON unreached (host, is_page)
"""
"""The URLs on other sites to which nothing has led so far.

`is_linkable`: a mere link is enough to bring it in.
`may_be_loaded`: it is a public file that the site's scripts might load without naming it.
`came_with_site`: it is such a file, and its crawl or import also has pages of the site.
"""
_ADD = """INSERT INTO unreached VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    is_page = max(is_page, excluded.is_page),
    is_linkable = max(is_linkable, excluded.is_linkable),
    may_be_loaded = max(may_be_loaded, excluded.may_be_loaded),
    came_with_site = max(came_with_site, excluded.came_with_site)"""
_REACH = "DELETE FROM unreached WHERE url = ? AND (is_linkable OR NOT ?) RETURNING url"
_REMEMBERED = 20_000


class Sources(NamedTuple):
    """The names of crawls, imports and recordings, by what they have of one site."""

    with_its_pages: set[str]
    with_its_files: set[str]
    with_other_pages: set[str]


def sources_of_site(archive: Archive, is_on_site: Callable[[str], bool]) -> Sources:
    found = Sources(set(), set(), set())
    for each in _web_captures(archive):
        if is_on_site(each.url):
            (found.with_its_pages if _is_a_page(each) else found.with_its_files).add(each.source)
        elif _is_a_page(each):
            found.with_other_pages.add(each.source)
    return found


class OtherSites:
    """The sites of the URLs in `kept` stay, with all that their own crawls captured and all they lead to."""

    def __init__(
        self, archive: Readable, snapshot_of: Callable[[Archive], Snapshot], kept: Iterable[str]
    ) -> None:
        self._archive, self._snapshot = archive, snapshot_of(archive)
        self._sites = set(map(urls.site_of, kept))
        self._tables = Scratch(archive.folder.key, _TABLES)

    def close(self) -> None:
        self._tables.close()

    def leave_out(self) -> tuple[Readable, dict[str, int]]:
        """The rest, which can be read until this is closed, and how many URLs each host loses."""
        self._list_unreached()
        if hosts := set(self._tables.column("SELECT DISTINCT host FROM unreached")):
            self._keep_files_for_scripts(self._follow_references(hosts))
        lost = dict(self._tables.run("SELECT host, count(*) FROM unreached GROUP BY host ORDER BY 2 DESC, 1"))
        return self._archive.without(self._is_unreached) if lost else self._archive, lost

    def _list_unreached(self) -> None:
        private, sources = private_sources(self._archive), sources_of_site(self._archive, self._is_on_site)
        self._tables.add(each for each in _web_captures(self._archive) if not self._is_on_site(each.url))

        def row_of(capture: Capture) -> tuple[object, ...]:
            source, is_page = capture.source, _is_a_page(capture)
            # A person's browsing also has their mail, to which the site may well link.
            is_linkable = not (source in private and (capture.is_recorded or capture.is_imported))
            is_ours = source in sources.with_its_pages
            may_be_loaded = not (is_page or source in private or source.startswith(PATCH))
            may_be_loaded &= is_ours or source not in sources.with_other_pages
            url = capture.url
            return url, urls.host_of(url), is_page, is_linkable, may_be_loaded, may_be_loaded and is_ours

        self._tables.run_each(_ADD, map(row_of, self._tables.captures()))
        own = self._own_crawls()
        found = ((each.url,) for each in self._tables.captures() if each.source in own)
        self._tables.run_each("DELETE FROM unreached WHERE url = ?", found)

    def _own_crawls(self) -> set[str]:
        """Those whose seeds are all on the site, which therefore led to all that they captured."""

        @lru_cache(_REMEMBERED)
        def is_ours(seed: str) -> bool:
            return self._is_on_site(seed) or bool(
                (end := self._snapshot.final(seed)) and self._is_on_site(end.url)
            )

        crawls = History(self._archive.catalog).crawls()
        return {each.name for each in crawls if each.seeds and all(map(is_ours, each.seeds))}

    def _follow_references(self, hosts: set[str]) -> set[str]:
        """`hosts` are those with unreached URLs. Returns those of them from which pages load something."""
        loaded_from, waiting = set[str](), list[tuple[Capture, bool]]()
        seen_by_checks = defaultdict[str, set[str]](set)
        for each in Results(self._archive.catalog).dated():
            seen_by_checks[each.check.url.partition("#")[0]] |= urls_used_by([each.check])

        @lru_cache(_REMEMBERED)
        def reach(url: str, is_link: bool) -> None:
            capture = self._snapshot.first(url)
            for held in {url, capture.url if capture else url}:
                is_new = bool(list(self._tables.column(_REACH, held, is_link)))
                if (is_new or capture) and not is_link:
                    loaded_from.add(urls.host_of(held))
                if is_new and capture:
                    waiting.append((capture, is_link))

        def follow(holder: str, references: Iterable[tuple[str, bool]]) -> None:
            for url, is_link in (*references, *((url, False) for url in seen_by_checks.pop(holder, ()))):
                if urls.is_web(url) and urls.host_of(url) in hosts:
                    reach(url, is_link)

        def follow_waiting() -> None:
            while waiting:
                holder, is_linked = waiting.pop()
                # A redirect's target is a link or a part, whichever the redirect is.
                moved = [(holder.location, is_linked)] if holder.location else None
                follow(holder.url, moved or references_of(self._archive, holder))

        for capture in self._snapshot.captures():
            if not self._is_unreached(capture):
                end = capture.location and self._snapshot.final(capture.url)
                waiting.append((capture, bool(end and _is_a_page(end))))
                follow_waiting()
        # An app's route has no capture of its own, only this record of what it loaded.
        listings = self._archive.rows(ALL_CAPTURES.where(key_starts_with(LISTINGS)), is_long=True)
        for listing in map(Capture._make, listings):
            if urls.is_web(page := subject_of(listing.url)) and self._is_on_site(page):
                follow(page, references_of(self._archive, listing))
                follow_waiting()
        return loaded_from

    def _keep_files_for_scripts(self, loaded_from: Iterable[str]) -> None:
        """Reading a script does not tell what it loads. So only a host that is another site loses files."""
        of_host = "DELETE FROM unreached WHERE host = ? AND may_be_loaded"
        self._tables.run_each(of_host, ((host,) for host in loaded_from))
        with_pages = "SELECT host FROM unreached WHERE is_page"
        self._tables.run(f"DELETE FROM unreached WHERE came_with_site AND host NOT IN ({with_pages})")

    def _is_on_site(self, url: str) -> bool:
        """A `urn:` record counts, since it is read only along with its page."""
        return not urls.is_web(url) or urls.site_of(url) in self._sites

    def _is_unreached(self, capture: Capture) -> bool:
        query = "SELECT 1 FROM unreached WHERE url = ?"
        return not self._is_on_site(capture.url) and bool(self._tables.value(query, capture.url))


def _web_captures(archive: Archive) -> Iterator[Capture]:
    return map(Capture._make, archive.rows(ALL_CAPTURES.where(IS_WEB), is_long=True))


def _is_a_page(capture: Capture) -> bool:
    return is_document(capture) and capture.variant in (None, NAVIGATION)
