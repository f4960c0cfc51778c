"""Which file each URL of a mirror becomes. It lies in a temporary database, so that memory stays flat."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from webkeep import urls
from webkeep.archive.captures import Capture, Selection
from webkeep.export.names import INDEX, Names, quoted
from webkeep.export.snapshot import Snapshot
from webkeep.model.errors import ArchiveError
from webkeep.model.headers import Headers, attachment_name
from webkeep.model.json_input import parse_json
from webkeep.policy.variants import IMAGE, NAVIGATION

_VARIANT, _FILELESS = "variant", "fileless"
"""In place of a method."""
_INSERT = "INSERT INTO files (url, method, address, rank, digest, capture) VALUES (?, ?, ?, ?, ?, ?)"


class Planned(NamedTuple):
    url: str
    path: str
    capture: Capture
    """For a route of a script-built site, that of the page which made it."""
    is_variant: bool = False
    """Whether it answers only scripts that send the headers with which it was captured."""


class Plan:
    """The start page's host lies at the top, and every other under `_hosts`."""

    def __init__(self, snapshot: Snapshot, start: str) -> None:
        self.snapshot = snapshot
        self.start = start
        self.roots = {urls.host_of(start): ""}
        self.schemes = {urls.host_of(start): start.partition(":")[0]}
        self.database = sqlite3.connect("")
        self.database.executescript(
            "CREATE TABLE files (url TEXT, method TEXT, address TEXT, rank TEXT, digest TEXT, capture TEXT,"
            " path TEXT, download TEXT);"
            "CREATE INDEX by_url ON files (url, method); CREATE INDEX by_address ON files (address);"
            "CREATE INDEX by_path ON files (path);"
            "CREATE TABLE forwarders (path TEXT PRIMARY KEY, address TEXT) WITHOUT ROWID"
        )
        self._names = Names(self.database)
        self.database.executemany(_INSERT, self._rows())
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

    def fileless(self) -> Iterator[Planned]:
        """Redirects, errors that scripts were given, and variants that are the same as the plain answer."""
        for url, method, stored in self.database.execute(
            "SELECT url, method, capture FROM files WHERE path IS NULL"
        ):
            capture = Capture(*json.loads(stored))
            yield Planned(url, "", capture, method == _FILELESS and capture.status < 400)

    def redirects(self) -> Iterator[Capture]:
        rows = self.database.execute("SELECT capture FROM files WHERE digest IS NULL AND method = 'GET'")
        return (Capture(*json.loads(capture)) for (capture,) in rows)

    def forwarders(self) -> Iterator[tuple[str, str]]:
        """The paths and addresses of the pages that only send a reader on."""
        return self.database.execute("SELECT path, address FROM forwarders")

    def add_forwarders(self, with_queries: bool) -> None:
        """Wherever an old link would find nothing. A server with rules needs them only for redirects."""
        rows = self.database.execute("SELECT url, address, path, capture FROM files WHERE method = 'GET'")
        for url, address, path, stored in rows:
            capture, is_plain = Capture(*json.loads(stored)), url == address
            if (with_queries or (is_plain and capture.location)) and not self.front_of(address):
                end = self.snapshot.final(url) if capture.location else capture
                is_wanted = ("html" in end.media_type or end.variant == NAVIGATION) if end else is_plain
                root = self.roots[urls.host_of(url)]
                if is_wanted and (path := self._names.at_address(address, root)):
                    self.database.execute("INSERT INTO forwarders VALUES (?, ?)", [path, address])

    def path_of(self, url: str) -> str | None:
        """Of exactly this URL's content. A redirect has none."""
        return self._about(url, "path")

    def capture_of(self, url: str) -> Capture | None:
        stored = self._about(url, "capture")
        return Capture(*json.loads(stored)) if stored else None

    def downloads(self) -> dict[str, str]:
        """The files that were sent as attachments, each with the name that it was given."""
        return dict(self.database.execute("SELECT path, download FROM files WHERE download IS NOT NULL"))

    def own_path(self, address: str) -> str:
        """Where a plain server would look for it, spelled as in a URL."""
        path = quoted(self.roots[urls.host_of(address)]) + address.split("/", 3)[3]
        return path + INDEX if not path or path.endswith("/") else path

    def front_of(self, address: str) -> str | None:
        """The file that a plain server gives for an address, whatever its query."""
        path = unquote(self.own_path(address))
        return next(filter(self.has_file, (path, f"{path}/{INDEX}")), None)

    def has_file(self, path: str) -> bool:
        query = "SELECT 1 FROM files WHERE path = ?1 UNION ALL SELECT 1 FROM forwarders WHERE path = ?1"
        return self.database.execute(query, [path]).fetchone() is not None

    def has_queries_at(self, address: str) -> bool:
        """Also at the other addresses for which a plain server gives the same file."""
        bare = address.removesuffix(INDEX).removesuffix("/")
        query = "SELECT 1 FROM files WHERE address IN (?, ?, ?, ?) AND url != address AND method = 'GET'"
        return (
            self.database.execute(query, [address, bare, f"{bare}/", f"{bare}/{INDEX}"]).fetchone()
            is not None
        )

    def has_answers_to_posts(self, url: str) -> bool:
        query = "SELECT 1 FROM files WHERE url = ? AND method = 'POST'"
        return self.database.execute(query, [url]).fetchone() is not None

    def is_like(self, capture: Capture, url: str) -> bool:
        return not capture.location and self._about(url, "digest") == capture.digest

    def _about(self, url: str, column: str) -> str | None:
        query = f"SELECT {column} FROM files WHERE url = ? AND method = 'GET' AND digest IS NOT NULL"
        row = self.database.execute(query, [url]).fetchone()
        return row[0] if row else None

    def _rows(self) -> Iterator[tuple[object, ...]]:
        scripts = self.snapshot.mislabelled_scripts()
        for capture in self.snapshot.captures():
            if capture.status < 400 and capture.url in scripts and not capture.title:
                yield self._row(capture.url, capture._replace(media_type="text/javascript"))
            elif capture.status < 400:
                yield self._row(capture.url, capture)
            elif capture.variant not in (None, NAVIGATION, IMAGE):
                yield self._row(capture.url, capture, _FILELESS)
        for capture, is_the_same in self.snapshot.variants():
            yield self._row(capture.url, capture, _FILELESS if is_the_same else _VARIANT)

    def _row(self, url: str, capture: Capture, method: str | None = None) -> tuple[object, ...]:
        """Those that could keep their own path are named first."""
        (address, _, query), method = url.partition("?"), method or capture.method
        leaf = address.rpartition("/")[2]
        drawbacks = (  # The gravest first.
            bool(query) or method != "GET",
            bool(leaf) and "." not in leaf,
            urls.origin_of(url) != urls.origin_of(self.start) or leaf == INDEX,
        )
        rank = (
            ""
            if (url, method) == (self.start, "GET")
            else "".join("1" if each else "0" for each in drawbacks)
        )
        return url, method, address, rank, None if capture.location else capture.digest, json.dumps(capture)

    def _add_routes(self) -> None:
        """An app's routes, which the server had no pages for. Each gets a copy of the app's page."""
        archive = self.snapshot.archive
        for record in archive.captures(Selection(url="urn:pageinfo:")):
            with suppress(ArchiveError, ValueError, LookupError, TypeError, AttributeError):
                info = parse_json(archive.document(record).content)
                routes = [url for url in map(urls.normalize, info["history"]) if url]
                if routes and (page := self.snapshot.final(info["url"].partition("#")[0])):
                    self._add_routes_of(page, routes)

    def _add_routes_of(self, page: Capture, routes: list[str]) -> None:
        known = "SELECT 1 FROM files WHERE url = ? AND method = 'GET'"
        for url in routes:
            if (
                urls.origin_of(url) == urls.origin_of(page.url)
                and not self.database.execute(known, [url]).fetchone()
            ):
                self.database.execute(_INSERT, self._row(url, page))

    def _name_all(self) -> None:
        if self.start.removesuffix(INDEX) != urls.origin_of(self.start) + "/":
            self._names.take(INDEX)
        execute = self.database.execute
        execute("CREATE TABLE queue AS SELECT rowid AS id FROM files ORDER BY rank, url")
        for (number,) in execute("SELECT id FROM queue"):
            url, method, stored = execute(
                "SELECT url, method, capture FROM files WHERE rowid = ?", [number]
            ).fetchone()
            if (host := urls.host_of(url)) not in self.roots:
                self.roots[host], self.schemes[host] = self._names.root_for(host), url.partition(":")[0]
            capture = Capture(*json.loads(stored))
            if not capture.location and method != _FILELESS:
                download = self._download_name(capture)
                path = self._name(url, method, capture, download)
                execute("UPDATE files SET path = ?, download = ? WHERE rowid = ?", [path, download, number])

    def _download_name(self, capture: Capture) -> str | None:
        with suppress(ArchiveError):
            if "html" not in capture.media_type and capture.variant in (None, NAVIGATION):
                return attachment_name(Headers(self.snapshot.archive.head(capture)))
        return None

    def _name(self, url: str, method: str, capture: Capture, download: str | None) -> str:
        root, (address, _, query) = self.roots[urls.host_of(url)], url.partition("?")
        # If its URL ends in the right extension it keeps that path, and links carry the download's name.
        if download and (query or address.rpartition(".")[2].lower() != download.rpartition(".")[2].lower()):
            return self._names.for_download(url, download, capture.media_type, root)
        note = f"{method.lower()} {query}" if method != "GET" else None
        if query and not note and "html" not in capture.media_type:
            # A server ignores the query, so a file's only version can stay where old links look for it.
            alike = self.database.execute("SELECT 1 FROM files WHERE address = ? LIMIT 2", [address])
            note = "" if len(alike.fetchall()) == 1 else None
        return self._names.for_url(url, capture.media_type, root, note)
