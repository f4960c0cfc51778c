"""Which records go into a WARC or WACZ export. They are listed on disk."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

from sqlalchemy import select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import (
    ALL_CAPTURES,
    CURATION,
    Capture,
    Selection,
    key_starts_with,
    subject_of,
)
from webkeep.archive.checks import Results
from webkeep.archive.patches import patches, urls_used_by
from webkeep.archive.requests import previous_ends
from webkeep.archive.scratch import Scratch
from webkeep.db.schema import captures, warc_files
from webkeep.export.variants import Variants
from webkeep.extract.response import HTML_TYPES
from webkeep.model import clock
from webkeep.model.errors import WebkeepError
from webkeep.replay.rules import has_block_pages, is_block_page
from webkeep.restrictions.readable import Readable

_c = captures.c
_TABLES = """
    CREATE TABLE places (file, "offset", previous_end, PRIMARY KEY (file, "offset")) WITHOUT ROWID;
    CREATE TABLE revisited (digest PRIMARY KEY) WITHOUT ROWID
"""


class OnlyPrivateError(WebkeepError):
    """Every selected capture is private. The caller adds how its user can ask for those."""


@dataclass
class ExportReport:
    captures: int = 0
    """Responses, without the texts and pictures that were made of pages."""
    withheld: int = 0
    """Captures that were left out, since an access rule blocks them."""
    private: int = 0
    """Captures in it that were recorded, or made with credentials."""
    held_back: list[str] = field(default_factory=list)
    """Crawls, imports and recordings that were left out, since they are private."""
    decoded: int = 0
    """Bodies that were stored in a coding which other tools cannot undo."""


class Choice:
    """`for_replay` is for tools that know only URLs and times.

    It leaves out block pages and failures that were mended, and counts a phone's version as a variant.
    `hidden` are the private sources that `readable` lacks.
    """

    def __init__(
        self,
        archive: Archive,
        readable: Readable,
        selection: Selection,
        for_replay: bool,
        hidden: Collection[str] = (),
    ) -> None:
        self.report = ExportReport()
        self.sources: set[str] = set()
        self.tables = Scratch(archive.folder.key, _TABLES)
        self._archive, self._readable = archive, readable
        self._selection, self._for_replay = selection, for_replay
        self._is_by_source = bool(selection.crawl or selection.collection)
        with archive.catalog.read() as connection:
            self._files = list(connection.execute(select(warc_files).order_by(warc_files.c.id)))
        self._private = {each.name for each in self._files if each.is_private}
        self.tables.add(self._selected(hidden))
        if self.report.held_back and not self.sources:
            raise OnlyPrivateError(
                "Every matching capture is private: it was recorded, or made with credentials."
            )
        if not self.sources:
            why = (
                "Access rules block every capture that matches."
                if self.report.withheld
                else "No capture matches."
            )
            raise WebkeepError(f"{why} See what the archive has with 'webkeep list'.")
        self._add_patches()
        self._last_selected = self.tables.value("SELECT max(id) FROM captures")
        self.tables.add(self._records_about_pages())
        self.variants = Variants(
            readable, self.tables.captures("ORDER BY url"), for_replay and not selection.device
        )
        self._add_originals()
        self.report.captures = self.tables.value("SELECT count(*) FROM captures WHERE url NOT LIKE 'urn:%'")

    def close(self) -> None:
        self.tables.close()

    @property
    def is_private(self) -> bool:
        return any(each in self._private for each in self.tables.column("SELECT DISTINCT file FROM captures"))

    def pages(self, *, at: str | None = None) -> Iterator[Capture]:
        """Each distinct version once, in its latest capture."""
        latest = f"""SELECT id FROM (SELECT id, max(time) FROM captures WHERE id <= ?1 AND status = 200
            AND method = 'GET' AND media_type IN {tuple(HTML_TYPES)} AND (?2 IS NULL OR url = ?2)
            GROUP BY url, digest)"""
        found = self.tables.captures(f"WHERE id IN ({latest}) ORDER BY id", self._last_selected, at)
        return (each for each in found if each not in self.variants)

    def in_order(self) -> Iterator[tuple[Capture, int]]:
        """Each with the end of the capture before it in its file. Revisits come after all originals."""
        used = set(self.tables.column("SELECT DISTINCT file FROM captures"))
        files = [each for each in self._files if each.name in used]
        for file in files:
            rows = ((file.name, *each) for each in previous_ends(self._archive, file.name))
            self.tables.run_each("INSERT OR IGNORE INTO places VALUES (?, ?, ?)", rows)
        end = 'SELECT previous_end FROM places WHERE file = ? AND "offset" = ?'
        for is_revisit in (False, True):
            for file in files:
                rest = 'WHERE file = ? AND is_revisit = ? ORDER BY "offset"'
                for each in self.tables.captures(rest, file.name, is_revisit):
                    yield each, self.tables.value(end, each.file, each.offset) or 0

    def is_revisited(self, digest: str) -> bool:
        return bool(self.tables.value("SELECT 1 FROM revisited WHERE digest = ?", digest))

    def _selected(self, hidden: Collection[str]) -> Iterator[Capture]:
        has_blocks = self._for_replay and has_block_pages(self._archive)
        held_back = set()
        for each in self._archive.captures(self._selection):
            if each.source in hidden:
                held_back.add(each.source)
            elif not self._readable.allows(each):
                self.report.withheld += 1
            elif not (has_blocks and is_block_page(self._archive, each)):
                self.sources.add(each.source)
                self.report.private += each.file in self._private
                yield each
        self.report.held_back = sorted(held_back)

    def _add_patches(self) -> None:
        checks = (each.check for each in Results(self._archive.catalog).dated())
        used = urls_used_by(each for each in checks if self._has(each.url.partition("#")[0]))
        for patch in patches(
            self._readable, *replace(self._selection, crawl=None, collection=None).conditions()
        ):
            if patch.url in used or self._has(patch.url):
                self.tables.add([patch] if self._is_by_source and self._may_come_along(patch) else [])
                if self._for_replay and patch.status < 400 and self._may_come_along(patch):
                    # A reader that knows only times might pick the failure that it has mended.
                    failures = "DELETE FROM captures WHERE url = ? AND method = ? AND status >= 400"
                    self.tables.run(failures, patch.url, patch.method)

    def _records_about_pages(self) -> Iterator[Capture]:
        """The pages' screenshots, texts and the like. An unchanged page's may be older than its capture."""
        since, last = next(self.tables.run("SELECT min(time), max(time) FROM captures"))
        until = clock.period(self._selection.until)[1] if self._selection.until else clock.now()
        homes = {
            urls.origin_of(url) + "/"
            for url in self.tables.column("SELECT url FROM captures")
            if urls.is_web(url)
        }
        query = ALL_CAPTURES.where(key_starts_with("urn:"), _c.time <= until).order_by(
            _c.key, _c.url, _c.time
        )
        records = map(Capture._make, self._readable.rows(query, is_long=True))
        for url, alike in groupby(records, lambda each: each.url):
            if (page := subject_of(url).partition("#")[0]) in homes or self._has(page):
                latest: dict[str | None, Capture] = {}
                for each in alike:
                    is_own = not self._is_by_source or each.source in self.sources
                    if each.crawl != CURATION and (
                        is_own or (each.time <= last and self._may_come_along(each))
                    ):
                        yield from [each] if each.time >= since and is_own else []
                        latest[each.device] = each
                yield from latest.values()

    def _add_originals(self) -> None:
        """Only those at the same URL that may be exported. Otherwise the first revisit is written in full."""
        self.tables.run("INSERT INTO revisited SELECT DISTINCT digest FROM captures WHERE is_revisit")
        for revisit in self.tables.captures("WHERE is_revisit GROUP BY url, digest"):
            original = self._archive.original(revisit)
            if (
                original.url == revisit.url
                and self._readable.allows(original)
                and self._may_come_along(original)
            ):
                self.tables.add([original])

    def _may_come_along(self, capture: Capture) -> bool:
        return capture.file not in self._private or capture.source in self.sources

    def _has(self, url: str) -> bool:
        return bool(self.tables.value("SELECT 1 FROM captures WHERE url = ?", url))
