"""Which part of an archive belongs in the mirror of one site."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, PATCH, Capture, is_document, key_starts_with
from webkeep.archive.checks import Results
from webkeep.archive.patches import urls_used_by
from webkeep.archive.scratch import Scratch
from webkeep.export.snapshot import Snapshot, start_page, start_seed
from webkeep.frontier.history import History
from webkeep.policy.variants import NAVIGATION
from webkeep.replay.references import references_of
from webkeep.restrictions.privacy import Privacy, private_sources
from webkeep.restrictions.readable import Readable

_TABLES = """
    CREATE TABLE strays (url PRIMARY KEY, host, is_page, is_linkable, is_loose, is_with_site) WITHOUT ROWID;
    CREATE INDEX strays_by_host ON strays (host, is_page)
"""
"""The URLs on other sites to which nothing has led so far. A loose one may be a file that a script loads."""
_ADD = """INSERT INTO strays VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    is_page = max(is_page, excluded.is_page), is_linkable = max(is_linkable, excluded.is_linkable),
    is_loose = max(is_loose, excluded.is_loose), is_with_site = max(is_with_site, excluded.is_with_site)"""
_REMEMBERED = 20_000


class Extent:
    """The start page's site, what its own crawls took from elsewhere, and what all that leads to.

    It has private captures only if the start page has no others, or if they are asked for.
    """

    def __init__(
        self,
        readable: Readable,
        snapshot_of: Callable[[Archive], Snapshot],
        named: str | None,
        with_private: bool,
        crawl: str | None,
    ) -> None:
        self._whole, self._snapshot_of = readable, snapshot_of
        self._private = private_sources(readable)
        self._tables = Scratch(readable.folder.key, _TABLES)
        seed, self.start = start_seed(readable, named, snapshot_of(readable))
        self.archive, self._hidden = readable, set[str]()
        if self._private and not with_private:
            levels = [self._private.get(crawl, Privacy.PUBLIC)] if crawl else list(Privacy)
            self._hidden = self._sources_to_hide(seed, levels)
            self.archive = self._without(self._hidden)
            self.start = start_page(self.archive, named if crawl else seed, snapshot_of(self.archive))
        self._sites = {urls.site_of(self.start), urls.site_of(seed)}

    def close(self) -> None:
        self._tables.close()

    def leave_out_other_sites(self, kept: Iterable[str]) -> dict[str, int]:
        """But for those of the URLs in `kept`. Returns how many URLs each host loses, the most first."""
        self._sites.update(map(urls.site_of, kept))
        self._list_strays()
        if self._has_strays():
            self._keep_files_for_scripts(self._follow_references())
        if self._has_strays():
            self.archive = self.archive.without(
                lambda each: not self._is_on_site(each.url) and self._is_a_stray(each.url)
            )
        return dict(self._tables.run("SELECT host, count(*) FROM strays GROUP BY host ORDER BY 2 DESC, 1"))

    def count_private(self, captures: Iterable[Capture]) -> int:
        return sum(each.source in self._private for each in captures) if self._private else 0

    def held_back(self) -> list[str]:
        """The private sources that are left out."""
        return sorted(self._hidden)

    def _without(self, sources: set[str]) -> Readable:
        return self._whole.without(lambda each: each.source in sources) if sources else self._whole

    def _sources_to_hide(self, seed: str, levels: list[Privacy]) -> set[str]:
        """All but the site's own, up to the first level at which it has a start page."""
        fullest = self.start
        on_site = ALL_CAPTURES.where(IS_WEB, key_starts_with(urls.surt(fullest).partition(")")[0] + ")"))
        ours = {Capture._make(row).source for row in self._whole.rows(on_site, is_long=True)}
        ours |= {
            name for name in self._private if name.startswith(PATCH)
        }  # It may have only other hosts' files.
        for most in levels:
            hidden = {name for name, its in self._private.items() if its > most or name not in ours}
            snapshot = self._snapshot_of(self._without(hidden))
            # Sent elsewhere from the members' page, as to a sign-in form, a visitor has not seen the site.
            is_sent_away = snapshot.first(fullest) and getattr(snapshot.final(fullest), "url", "") != fullest
            if snapshot.final(seed) and not is_sent_away:
                break
        return hidden

    def _list_strays(self) -> None:
        own = self._own_crawls()
        has_our_pages, has_pages = set[str](), set[str]()
        for each in map(Capture._make, self.archive.rows(ALL_CAPTURES.where(IS_WEB), is_long=True)):
            if _is_a_page(each):
                (has_our_pages if self._is_on_site(each.url) else has_pages).add(each.source)
            if not self._is_on_site(each.url):
                self._tables.add([each])

        def rows() -> Iterator[tuple[object, ...]]:
            for each in self._tables.captures():
                source, is_page, is_private = each.source, _is_a_page(each), each.source in self._private
                # A person's browsing also has their mail, to which the site may well link.
                is_linkable = not (is_private and (each.is_recorded or each.is_imported))
                is_ours = source in has_our_pages
                is_loose = not (is_page or is_private or source.startswith(PATCH))
                is_loose &= is_ours or source not in has_pages
                yield each.url, urls.host_of(each.url), is_page, is_linkable, is_loose, is_loose and is_ours

        self._tables.run_each(_ADD, rows())
        found = ((each.url,) for each in self._tables.captures() if each.source in own)
        self._tables.run_each("DELETE FROM strays WHERE url = ?", found)

    def _own_crawls(self) -> set[str]:
        """Those that began only on the site, which therefore led to all that they captured."""
        snapshot = self._snapshot_of(self.archive)

        @lru_cache(_REMEMBERED)
        def is_ours(seed: str) -> bool:
            return self._is_on_site(seed) or bool((end := snapshot.final(seed)) and self._is_on_site(end.url))

        crawls = History(self.archive.catalog).crawls()
        return {each.name for each in crawls if each.seeds and all(map(is_ours, each.seeds))}

    def _follow_references(self) -> set[str]:
        """Returns the hosts from which pages take their parts."""
        hosts, used = set(self._tables.column("SELECT DISTINCT host FROM strays")), set[str]()
        checked = defaultdict[str, set[str]](set)
        for each in Results(self.archive.catalog).dated():
            checked[each.check.url.partition("#")[0]] |= urls_used_by([each.check])
        snapshot, waiting = self._snapshot_of(self.archive), list[tuple[Capture, bool]]()

        @lru_cache(_REMEMBERED)
        def follow(url: str, is_link: bool) -> None:
            capture = snapshot.first(url)
            for held in {url, capture.url if capture else url}:
                taken = "DELETE FROM strays WHERE url = ? AND (is_linkable OR NOT ?) RETURNING host"
                if list(self._tables.column(taken, held, is_link)):
                    used.update([] if is_link else [urls.host_of(held)])
                    waiting.extend([(capture, is_link)] if capture else [])

        for capture in snapshot.captures():
            if self._is_on_site(capture.url) or not self._is_a_stray(capture.url):
                end = capture.location and snapshot.final(capture.url)
                waiting.append((capture, bool(end and _is_a_page(end))))
            while waiting:
                holder, is_linked = waiting.pop()
                asked = ((url, False) for url in checked.pop(holder.url, ()))
                for url, is_link in (*references_of(self.archive, holder), *asked):
                    if urls.is_web(url) and urls.host_of(url) in hosts:
                        follow(url, is_linked if holder.location else is_link)
        return used

    def _keep_files_for_scripts(self, used: Collection[str]) -> None:
        """No reading of a script tells what it loads. So only a host that is another site loses its files."""
        self._tables.run_each("DELETE FROM strays WHERE host = ? AND is_loose", ((host,) for host in used))
        with_pages = "SELECT host FROM strays WHERE is_page"
        self._tables.run(f"DELETE FROM strays WHERE is_with_site AND host NOT IN ({with_pages})")

    def _is_on_site(self, url: str) -> bool:
        """A `urn:` record counts, since it is read only along with its page."""
        return not urls.is_web(url) or urls.site_of(url) in self._sites

    def _is_a_stray(self, url: str) -> bool:
        return bool(self._tables.value("SELECT 1 FROM strays WHERE url = ?", url))

    def _has_strays(self) -> bool:
        return bool(self._tables.value("SELECT 1 FROM strays LIMIT 1"))


def _is_a_page(capture: Capture) -> bool:
    return is_document(capture) and capture.variant in (None, NAVIGATION)
