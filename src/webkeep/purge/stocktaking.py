"""Sorts an archive's captures into the versions of its pages."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import product

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture, is_document, subject_of
from webkeep.extract.response import HTML_TYPES
from webkeep.model import clock
from webkeep.purge.inventory import RENDERINGS, Inventory, Version
from webkeep.purge.needs import Needs
from webkeep.purge.ownership import owners_of_data, repeats_text_of

_TABLES = (
    # The documents of the versions that a record lists.
    'listed (file, "offset", PRIMARY KEY (file, "offset")) WITHOUT ROWID',
    # The versions that were read from a document. One that only other pages load is taken out at the end.
    'read (version INTEGER PRIMARY KEY, file, "offset", crawl, host, is_unrendered, is_a_part,'
    ' UNIQUE (file, "offset"))',
    "hosts (host, url, PRIMARY KEY (host, url)) WITHOUT ROWID",
    'loaded (crawl, host, url, file, "offset", UNIQUE (crawl, host, file, "offset"))',
    "loose (capture INTEGER PRIMARY KEY)",
)
_PLACE = 'USING (file, "offset")'


def take_stock(archive: Archive) -> Inventory:
    inventory = Inventory(archive)
    _Stocktaking(archive, inventory).run()
    return inventory


class _Stocktaking:
    def __init__(self, archive: Archive, inventory: Inventory) -> None:
        self._archive, self._inventory, self._tables = archive, inventory, inventory.tables
        self._at_url, self._needs = inventory.at_url, Needs(archive, inventory.at_url)
        self._own = inventory.pinned | {visit.url for visit in inventory.visits}

    def run(self) -> None:
        for table in _TABLES:
            self._tables.run(f"CREATE TABLE {table}")
        self._add_listed_versions()
        self._add_read_versions()
        self._mark_parts()
        # A page that was only ever loaded by another has its own data too.
        self._add_variants()
        for host in self._tables.column("SELECT DISTINCT host FROM hosts"):
            self._add_own_data(host)
        self._share_what_scripts_load()
        self._add_loose_files()
        self._add_renderings()
        for visit in self._inventory.visits:
            nearest = "SELECT id FROM versions WHERE url = ? ORDER BY abs(time - ?), time LIMIT 1"
            if version := self._tables.value(nearest, visit.url, visit.version or visit.time):
                self._inventory.add_visit(version, visit)

    def _add_listed_versions(self) -> None:
        for record in self._tables.captures("WHERE url BETWEEN 'urn:pageinfo:' AND 'urn:pageinfo;'"):
            if record.is_recorded or not self._at_url(subject_of(record.url)):
                self._add(version := self._needs.of_listing(record))
                documents = (each for each in version.needs if each.url == version.url.partition("#")[0])
                places = ((each.file, each.offset) for each in documents)
                self._tables.run_each("INSERT OR IGNORE INTO listed VALUES (?, ?)", places)

    def _add_read_versions(self) -> None:
        for page in self._inventory.web_captures():
            if page.media_type in HTML_TYPES and not (
                self._is_in("listed", page) or self._is_beside_a_page(page)
            ):
                version, loaded = self._needs.of_page(page)
                site = page.crawl or "", urls.host_of(page.url)
                is_unrendered = self._needs.has_scripts(page) and not self._at_url(f"urn:pageinfo:{page.url}")
                row = self._add(version), page.file, page.offset, *site, is_unrendered
                self._tables.run("INSERT INTO read VALUES (?, ?, ?, ?, ?, ?, 0)", *row)
                rows = ((*site, each.url, each.file, each.offset) for each in loaded)
                self._tables.run_each("INSERT OR IGNORE INTO loaded VALUES (?, ?, ?, ?, ?)", rows)

    def _mark_parts(self) -> None:
        loaded_by_others = f"""SELECT read.version, url FROM read JOIN captures {_PLACE}
            WHERE EXISTS (SELECT 1 FROM needs JOIN versions ON versions.id = needs.version
            WHERE capture = captures.id AND versions.url != captures.url)"""
        for version, url in self._tables.run(loaded_by_others):
            if url not in self._own and not self._at_url(f"urn:pageinfo:{url}"):
                self._tables.run("UPDATE read SET is_a_part = 1 WHERE version = ?", version)

    def _add_variants(self) -> None:
        """What scripts are given at a page's own address belongs to its nearest version."""
        for capture in filter(self._is_beside_a_page, self._inventory.web_captures()):
            self._give_to_nearest(capture.url, capture)

    def _add_own_data(self, host: str) -> None:
        """Often only other pages have loaded it, on the way there. It belongs to the nearest version."""
        pages = set(self._tables.column("SELECT url FROM hosts WHERE host = ?", host))
        is_no_page = "NOT EXISTS (SELECT 1 FROM versions WHERE url = ? AND is_page)"
        named = {*self._inventory.urls_on(host), *(url for page in pages for url in self._loaded_by(page))}
        others = (url for url in named - pages - self._own if self._tables.value(f"SELECT {is_no_page}", url))
        files = (each for url in filter(urls.is_web, others) for each in self._at_url(url))
        found = owners_of_data(pages, self._loaded_by, files, partial(repeats_text_of, self._archive))
        for url, owners in found.items():
            self._tables.run_each("INSERT OR IGNORE INTO owners VALUES (?, ?)", product([url], owners))
            for owner, data in product(owners, self._at_url(url)):
                if not any(
                    each.is_page and data in each.needs for each in self._inventory.versions_of(owner)
                ):
                    self._give_to_nearest(owner, data)

    def _share_what_scripts_load(self) -> None:
        """A page that was not rendered may load whatever its look-alikes did, but for their own data."""
        self._tables.run(
            """INSERT OR IGNORE INTO needs SELECT version, captures.id FROM read
            JOIN loaded USING (crawl, host)
            JOIN captures ON (captures.file, captures."offset") = (loaded.file, loaded."offset")
            WHERE is_unrendered AND loaded.url NOT IN (SELECT url FROM owners)"""
        )

    def _add_loose_files(self) -> None:
        """Each that no page needs is a version of its own, and so is each that was visited or pinned."""
        run, parts = self._tables.run, "SELECT version FROM read WHERE is_a_part"
        is_needed = f"EXISTS (SELECT 1 FROM needs WHERE capture = id AND version NOT IN ({parts}))"
        run(f"INSERT INTO loose SELECT id FROM captures WHERE NOT {is_needed}")
        for each in (each for url in self._own for each in self._at_url(url)):
            if not (self._is_in("listed", each) or self._is_in("read", each)):
                place = each.file, each.offset
                run(
                    'INSERT OR IGNORE INTO loose SELECT id FROM captures WHERE file = ? AND "offset" = ?',
                    *place,
                )
        for each in self._tables.captures("JOIN loose ON capture = id ORDER BY id"):
            if self._is_in("read", each):
                run('UPDATE read SET is_a_part = 0 WHERE file = ? AND "offset" = ?', each.file, each.offset)
            elif urls.is_web(each.url):
                self._inventory.add(
                    Version(each.url, each.time, each.title or "", {each}, [], is_document(each))
                )
        run(f"DELETE FROM needs WHERE version IN ({parts})")
        run(f"DELETE FROM versions WHERE id IN ({parts})")

    def _add_renderings(self) -> None:
        for url in self._inventory.page_urls():
            versions = list(
                self._tables.run("SELECT id, time FROM versions WHERE url = ? ORDER BY time", url)
            )
            times = [time for _, time in versions] + [clock.NEVER]
            for (number, time), kind in product(versions, RENDERINGS):
                later = times[bisect_left(times, time + 1)]
                self._inventory.add_needs(number, self._needs.made_for(kind, url, time, later))

    def _add(self, version: Version) -> int:
        if version.is_page and urls.is_web(version.url):
            self._tables.run(
                "INSERT OR IGNORE INTO hosts VALUES (?, ?)", urls.host_of(version.url), version.url
            )
        return self._inventory.add(version)

    def _give_to_nearest(self, page: str, capture: Capture) -> None:
        nearest = "SELECT id FROM versions WHERE url = ? AND is_page ORDER BY abs(time - ?), id LIMIT 1"
        if version := self._tables.value(nearest, page, capture.time):
            self._inventory.add_needs(version, [capture])

    def _loaded_by(self, page: str) -> Iterator[str]:
        return self._tables.column(
            "SELECT DISTINCT captures.url FROM versions JOIN needs ON version = versions.id"
            " JOIN captures ON capture = captures.id WHERE versions.url = ? AND is_page",
            page,
        )

    def _is_in(self, table: str, capture: Capture) -> bool:
        query = f'SELECT 1 FROM {table} WHERE file = ? AND "offset" = ?'
        return bool(self._tables.value(query, capture.file, capture.offset))

    def _is_beside_a_page(self, capture: Capture) -> bool:
        return not capture.is_plain and any(each.is_plain for each in self._at_url(capture.url))
