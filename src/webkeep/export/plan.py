"""Which file each URL of a mirror becomes. It lies in a temporary database, so that memory stays flat."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from webkeep import urls
from webkeep.archive.captures import Capture, Selection
from webkeep.export.names import INDEX, Names
from webkeep.export.snapshot import Snapshot
from webkeep.model.errors import ArchiveError

_VARIANT = "variant"
"""In place of a method."""
_INSERT = (
    "INSERT INTO files (url, method, address, rank, is_page, digest, capture) VALUES (?, ?, ?, ?, ?, ?, ?)"
)


class Planned(NamedTuple):
    url: str
    path: str
    capture: Capture
    """For a route of a script-built site, that of the page which made it."""
    is_variant: bool = False
    """Whether it is only for scripts that ask as its capture was asked for."""


class Plan:
    """The start page's host lies at the top, and every other under `_hosts`."""

    def __init__(self, snapshot: Snapshot, start: str) -> None:
        self.snapshot = snapshot
        self.start = start
        self.roots = {urls.host_of(start): ""}
        self.database = sqlite3.connect("")
        self.database.executescript(
            "CREATE TABLE files (url TEXT, method TEXT, address TEXT, rank TEXT, is_page INT, digest TEXT,"
            " capture TEXT, path TEXT);"
            "CREATE INDEX by_url ON files (url, method); CREATE INDEX by_address ON files (address);"
            "CREATE INDEX by_digest ON files (digest) WHERE is_page; CREATE INDEX by_path ON files (path);"
            "CREATE TABLE routed (url TEXT PRIMARY KEY) WITHOUT ROWID"
        )
        self._names = Names(self.database)
        self.database.executemany(_INSERT, (self._row(each.url, each) for each in snapshot.captures()))
        self.database.executemany(
            _INSERT, (self._row(each.url, each, _VARIANT) for each in snapshot.variants())
        )
        self._add_routes()
        self._name_all()

    def close(self) -> None:
        self.database.close()

    def files(self) -> Iterator[Planned]:
        rows = self.database.execute("SELECT url, path, capture, method FROM files WHERE path IS NOT NULL")
        return (
            Planned(url, path, Capture(*json.loads(capture)), method == _VARIANT)
            for url, path, capture, method in rows
        )

    def redirects(self) -> Iterator[Capture]:
        rows = self.database.execute("SELECT capture FROM files WHERE digest IS NULL AND method = 'GET'")
        return (Capture(*json.loads(capture)) for (capture,) in rows)

    def path_of(self, url: str) -> str | None:
        """Of exactly this URL's content. A redirect has none."""
        query = "SELECT path FROM files WHERE url = ? AND method = 'GET' AND digest IS NOT NULL"
        row = self.database.execute(query, [url]).fetchone()
        return row[0] if row else None

    def has_file(self, path: str) -> bool:
        return self.database.execute("SELECT 1 FROM files WHERE path = ?", [path]).fetchone() is not None

    def is_routed(self, page: Planned) -> bool:
        """Whether its scripts choose what to show by its path: it has twins, or it made routes."""
        own = "(?2, ?2 || 'index.html', ?3)"
        twin = f"SELECT 1 FROM files WHERE is_page AND digest = ?1 AND address NOT IN {own}"
        address = page.url.partition("?")[0]
        found = self.database.execute(
            f"{twin} UNION ALL SELECT 1 FROM routed WHERE url = ?4 LIMIT 1",
            [page.capture.digest, address, address.removesuffix(INDEX), page.url],
        )
        return found.fetchone() is not None

    def _row(self, url: str, capture: Capture, method: str | None = None) -> tuple[object, ...]:
        """Those that could keep their own path are named first."""
        (address, _, query), method = url.partition("?"), method or capture.method
        is_redirect, leaf = capture.location is not None, address.rpartition("/")[2]
        drawbacks = (  # The gravest first.
            is_redirect,
            bool(query) or method != "GET",
            bool(leaf) and "." not in leaf,
            urls.origin_of(url) != urls.origin_of(self.start) or leaf == INDEX,
        )
        rank = (
            ""
            if url == self.start and method != _VARIANT
            else "".join("1" if each else "0" for each in drawbacks)
        )
        is_page = capture.media_type == "text/html" and not is_redirect and method != _VARIANT
        digest = None if is_redirect else capture.digest
        return url, method, address, rank, is_page, digest, json.dumps(capture)

    def _add_routes(self) -> None:
        """Those that only a script knew. The server had no such pages."""
        archive = self.snapshot.archive
        for record in archive.captures(Selection(url="urn:pageinfo:")):
            with suppress(ArchiveError, ValueError, LookupError, TypeError, AttributeError):
                info = json.loads(archive.document(record).content)
                routes = [url for url in map(urls.normalize, info["history"]) if url]
                if routes and (page := self.snapshot.final(info["url"].partition("#")[0])):
                    self._add_routes_of(page, routes)

    def _add_routes_of(self, page: Capture, routes: list[str]) -> None:
        database = self.database
        database.executemany("INSERT OR IGNORE INTO routed VALUES (?)", zip([page.url, *routes]))
        for url in routes:
            is_known = database.execute("SELECT 1 FROM files WHERE url = ?", [url]).fetchone()
            if not is_known and urls.origin_of(url) == urls.origin_of(page.url):
                database.execute(_INSERT, self._row(url, page))

    def _name_all(self) -> None:
        if self.start.removesuffix(INDEX) != urls.origin_of(self.start) + "/":
            self._names.take(INDEX)
        execute = self.database.execute
        execute("CREATE TABLE queue AS SELECT rowid AS id FROM files ORDER BY rank, url")
        for (number,) in execute("SELECT id FROM queue"):
            url, method, stored = execute(
                "SELECT url, method, capture FROM files WHERE rowid = ?", [number]
            ).fetchone()
            path = self._name(url, method, Capture(*json.loads(stored)))
            execute("UPDATE files SET path = ? WHERE rowid = ?", [path, number])

    def _name(self, url: str, method: str, capture: Capture) -> str | None:
        host, (address, _, query) = urls.host_of(url), url.partition("?")
        if host not in self.roots:
            self.roots[host] = self._names.root_for(host)
        if capture.location:
            return self._name_of_redirect(url, self.roots[host])
        note = f"{method.lower()} {query}" if method != "GET" else None
        if query and not note and "html" not in capture.media_type:
            # A server ignores the query, so a file's only version can stay where old links look for it.
            alike = self.database.execute("SELECT 1 FROM files WHERE address = ? LIMIT 2", [address])
            note = "" if len(alike.fetchall()) == 1 else None
        return self._names.for_url(url, capture.media_type, self.roots[host], note)

    def _name_of_redirect(self, url: str, root: str) -> str | None:
        """Only where an old link would find the page, and the server would not do as well by itself."""
        path, target = urls.path_of(url), self.snapshot.final(url)
        is_same_place = (
            target
            and urls.path_of(target.url).rstrip("/") == path.rstrip("/")
            and self.roots.get(urls.host_of(target.url)) == root
        )
        if "?" in url or path == "/" or is_same_place or (target and "html" not in target.media_type):
            return None
        return self._names.for_url(url, "text/html", root)
