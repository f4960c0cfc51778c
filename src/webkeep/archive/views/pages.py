"""The table of pages: a row for each URL, which sorts quickly by any column, and the totals of each site."""

import json
import sqlite3
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple
from urllib.parse import unquote

from sqlalchemy import ColumnElement, true

from webkeep import urls
from webkeep.archive.captures import PATCH, RENDERED_TEXT, Capture, is_document, subject_of
from webkeep.archive.metadata.listings import form_answer
from webkeep.archive.metadata.visits import VISIT
from webkeep.archive.views import folding
from webkeep.archive.views.database import View

_SMALL_SITE = 20_000
"""Up to this many pages, sorting a site's rows is quicker than walking an index of all sites."""


class Page(NamedTuple):
    url: str
    title: str
    captures: int
    first: int
    last: int
    logical_size: int
    """The bytes of all its captures, as they were sent."""
    physical_size: int
    """What those take on disk, after deduplication and compression."""
    is_folded: bool = False
    """Whether it is only a frame, a widget, a probe, or a copy of another page."""


class Holding(NamedTuple):
    """What a site has, in all or in some crawls."""

    site: str
    first: int
    last: int
    size: int
    pages: int
    """All of the site's pages, whichever crawls were asked for."""


@dataclass(frozen=True)
class PageQuery:
    contains: dict[str, str] = field(default_factory=dict)
    """Text that a column must hold."""
    between: dict[str, tuple[int | None, int | None]] = field(default_factory=dict)
    sort: str = "last"
    descending: bool = True
    site: str | None = None
    with_folded: bool = False


COLUMNS = Page._fields[:-1]
_PAGE = ", ".join(Page._fields)
_NUMBER_OF_URL = "(SELECT rowid FROM pages WHERE url = ?)"
_MEMBERS = "sources JOIN members ON source = id"
_AMONG = "IN (SELECT value FROM json_each(?))"


class Pages(View):
    name = "pages-3"
    batch = 20_000
    tables: ClassVar = {
        "pages": "CREATE TABLE IF NOT EXISTS pages (url TEXT UNIQUE, title TEXT COLLATE NOCASE, captures INT,"
        " first INT, last INT, logical_size INT, physical_size INT, is_folded INT, plain_title, plain_url,"
        " site);"
        " CREATE INDEX IF NOT EXISTS by_site ON pages (site, is_folded, length(url))"
        + "".join(f"; CREATE INDEX IF NOT EXISTS by_{name} ON pages ({name})" for name in COLUMNS[1:]),
        # A page is folded if it is so in each crawl and import that has it.
        "members": "CREATE TABLE IF NOT EXISTS members (source INT, page INT, is_part INT, is_copy INT,"
        " PRIMARY KEY (source, page)) WITHOUT ROWID; CREATE INDEX IF NOT EXISTS by_page ON members (page)",
        "sources": "CREATE TABLE IF NOT EXISTS sources (id INTEGER PRIMARY KEY, name TEXT UNIQUE, sorted_at)",
        "holdings": "CREATE TABLE IF NOT EXISTS holdings (source, site, first, last, size,"
        " PRIMARY KEY (source, site)) WITHOUT ROWID",
        "sites": "CREATE TABLE IF NOT EXISTS sites (site TEXT PRIMARY KEY, first, last, size, pages);"
        " CREATE INDEX IF NOT EXISTS with_pages ON sites (last) WHERE pages;"
        " CREATE TRIGGER IF NOT EXISTS counting AFTER INSERT ON pages WHEN NOT new.is_folded BEGIN"
        " UPDATE sites SET pages = pages + 1 WHERE site = new.site; END;"
        " CREATE TRIGGER IF NOT EXISTS recounting AFTER UPDATE OF is_folded ON pages"
        " WHEN new.is_folded != old.is_folded BEGIN"
        " UPDATE sites SET pages = pages + old.is_folded - new.is_folded WHERE site = new.site; END",
    }

    def wanted(self) -> list[ColumnElement[bool]]:
        return [true()]

    def add(self, database: sqlite3.Connection, batch: Sequence[Capture]) -> None:
        sources = {name: _number_of(database, name) for name in {each.source for each in batch}}
        _add_to_totals(database, batch, sources)
        listed = [each for each in batch if self._is_listed(each)]
        # A route has nothing but its rendering. Any other page takes only its title from that.
        renamed = dict.fromkeys(
            each
            for each in listed
            if each.url.startswith(RENDERED_TEXT) and ("#" not in each.url or each.device)
        )
        pages = [each._replace(url=subject_of(each.url)) for each in listed if each not in renamed]
        parts = [folding.is_a_part(self._archive, each) for each in pages]
        database.executemany(
            """INSERT INTO pages VALUES (?1, ?2, 1, ?3, ?3, ?4, ?5, ?9, ?6, ?7, ?8)
               ON CONFLICT (url) DO UPDATE SET title = iif(?3 >= last AND ?2 != '', ?2, title),
               plain_title = iif(?3 >= last AND ?2 != '', ?6, plain_title), is_folded = is_folded AND ?9,
               captures = captures + 1, first = min(first, ?3), last = max(last, ?3),
               logical_size = logical_size + ?4, physical_size = physical_size + ?5""",
            [(*_row_of(each), is_part) for each, is_part in zip(pages, parts, strict=True)],
        )
        copies = [not each.is_recorded and self._is_a_copy(database, each) for each in pages]
        database.executemany(
            "INSERT INTO members SELECT ?, rowid, ?, ? FROM pages WHERE url = ? ON CONFLICT DO UPDATE"
            " SET is_part = is_part AND excluded.is_part, is_copy = is_copy AND excluded.is_copy",
            [(sources[c.source], *marks, c.url) for c, *marks in zip(pages, parts, copies, strict=True)],
        )
        _refold(database, (each.url for each, is_copy in zip(pages, copies, strict=True) if is_copy))
        database.executemany(
            "UPDATE pages SET title = ?, plain_title = ? WHERE url = ? AND last <= ?",
            [
                (c.title, _plain(c.title), subject_of(c.url), c.time)
                for c in renamed
                if c.title and not c.device
            ],
        )
        visited = [subject_of(each.url) for each in batch if each.url.startswith(VISIT)]
        database.executemany(
            f"UPDATE members SET is_part = 0 WHERE page = {_NUMBER_OF_URL}",
            zip(visited),
        )
        _refold(database, visited)

    def finish(self, database: sqlite3.Connection) -> None:
        """Only a crawl's own tables say what it took for a frame, and they change while it runs."""
        known = {name: rest for name, *rest in database.execute("SELECT name, id, sorted_at FROM sources")}
        for crawl in folding.crawl_stages(self._archive):
            if crawl.name in known and known[crawl.name][1] != crawl.stage:
                source, parts = known[crawl.name][0], folding.parts_in(self._archive, crawl.id)
                marked = (
                    "SELECT url FROM members JOIN pages ON pages.rowid = page WHERE source = ? AND is_part"
                )
                changed = parts ^ {url for (url,) in database.execute(marked, [source])}
                database.executemany(
                    f"UPDATE members SET is_part = ? WHERE source = ? AND page = {_NUMBER_OF_URL}",
                    [(url in parts, source, url) for url in changed],
                )
                _refold(database, changed)
                database.execute("UPDATE sources SET sorted_at = ? WHERE id = ?", [crawl.stage, source])

    def urls(self, source: str | None = None) -> Iterator[str]:
        """The URLs of all pages or of one source's, including folded pages."""
        of_source = "JOIN members ON page = pages.rowid JOIN sources ON id = source WHERE name = ?"
        with self.database() as database:
            rows = database.execute(
                f"SELECT url FROM pages {of_source if source else ''} ORDER BY url",
                [source] if source else [],
            )
            yield from (url for (url,) in rows)

    def count(self, site: str | None = None) -> int:
        return int(self.query("SELECT total(pages) FROM sites WHERE ?1 IS NULL OR site = ?1", site)[0][0])

    def has_any(self) -> bool:
        return bool(self.query("SELECT 1 FROM pages LIMIT 1"))

    def rows(self, query: PageQuery, limit: int, offset: int = 0) -> list[Page]:
        if not {query.sort, *query.contains, *query.between} <= set(COLUMNS):
            raise ValueError("no such column")  # These names go into the SQL.
        conditions, values = ["1" if query.with_folded else "NOT is_folded"], list[object]()
        if query.site:
            conditions.append("site = ?" if self.count(query.site) <= _SMALL_SITE else "+site = ?")
            values.append(query.site)
        for column, text in query.contains.items():
            is_url = column == "url"
            conditions.append("instr(coalesce(plain_url, url), ?)" if is_url else "instr(plain_title, ?)")
            values.append(_plain(urls.without_www(unquote(text))) if is_url else _plain(text))
        for column, bounds in query.between.items():
            for operator, bound in zip((">=", "<="), bounds, strict=True):
                if bound is not None:
                    conditions.append(f"{column} {operator} ?")
                    values.append(min(bound, 2**62))
        direction = "DESC" if query.descending else "ASC"
        # A search for text reads every row, which is quicker in their own order than through an index.
        column = ("+" if query.contains else "") + query.sort
        sql = f"SELECT {_PAGE} FROM pages WHERE {' AND '.join(conditions)}"
        sql += f" ORDER BY {column} {direction}, rowid {direction} LIMIT ? OFFSET ?"
        return list(map(Page._make, self.query(sql, *values, limit, offset)))

    def among(self, wanted: Collection[str], source: str | None = None) -> dict[str, Page]:
        is_a_member = f"EXISTS (SELECT 1 FROM {_MEMBERS} WHERE page = pages.rowid AND name = ?2)"
        sql = f"SELECT {_PAGE} FROM pages WHERE url {_AMONG} AND (?2 IS NULL OR {is_a_member})"
        return {row[0]: Page._make(row) for row in self.query(sql, json.dumps(list(wanted)), source)}

    def of_source(self, source: str, without: Collection[str], limit: int, offset: int) -> list[Page]:
        """In the order in which they were first captured."""
        sql = f"SELECT {_PAGE} FROM {_MEMBERS} JOIN pages ON pages.rowid = page WHERE name = ?"
        sql += f" AND NOT (is_part OR is_copy) AND url NOT {_AMONG} ORDER BY page LIMIT ? OFFSET ?"
        return list(map(Page._make, self.query(sql, source, json.dumps(list(without)), limit, offset)))

    def numbered(self, sources: Iterable[str], after: int, limit: int) -> list[tuple[int, str]]:
        """The next pages of some crawls, in the order in which they were first captured."""
        sql = f"SELECT page, url FROM {_MEMBERS} JOIN pages ON pages.rowid = page"
        sql += " WHERE name = ? AND page > ? AND NOT (is_part OR is_copy) ORDER BY page LIMIT ?"
        with self.database() as database:
            rows = {row for each in sources for row in database.execute(sql, [each, after, limit])}
        return sorted(rows)[:limit]

    def count_of_source(self, source: str) -> int:
        sql = f"SELECT count(*) FROM {_MEMBERS} WHERE name = ? AND NOT (is_part OR is_copy)"
        return int(self.query(sql, source)[0][0])

    def sites(self, limit: int = -1, offset: int = 0, named: str = "") -> list[Holding]:
        """Those that have pages, the latest captured first."""
        sql = "SELECT * FROM sites WHERE pages AND instr(site, ?) ORDER BY last DESC LIMIT ? OFFSET ?"
        return list(map(Holding._make, self.query(sql, named.lower(), limit, offset)))

    def holdings(self, sources: Collection[str]) -> list[Holding]:
        """The largest first."""
        sql = "SELECT site, min(h.first), max(h.last), sum(h.size), pages FROM sources"
        sql += " JOIN holdings h ON source = id JOIN sites USING (site)"
        sql += f" WHERE name {_AMONG} GROUP BY site ORDER BY pages DESC, site"
        return list(map(Holding._make, self.query(sql, json.dumps(list(sources)))))

    def home_of(self, site: str) -> Page | None:
        """The page with the shortest address."""
        sql = f"SELECT {_PAGE} FROM pages WHERE site = ? AND is_folded = 0 ORDER BY length(url) LIMIT 1"
        return next(map(Page._make, self.query(sql, site)), None)

    def _is_listed(self, capture: Capture) -> bool:
        if capture.url.startswith(RENDERED_TEXT + "http"):
            # A form's answer has another title than the page which a link to its address shows.
            return form_answer(self._archive, subject_of(capture.url), capture.time) is None
        if capture.url.endswith("/robots.txt"):  # Many an app answers every address with its page.
            return False
        return is_document(capture) and not self._is_beside_a_page(capture)

    def _is_a_copy(self, database: sqlite3.Connection, capture: Capture) -> bool:
        address, has_query, _ = capture.url.partition("?")
        titled = "SELECT 1 FROM pages WHERE url = ? AND title = ?"
        may_be = (
            has_query
            and "#" not in capture.url
            and database.execute(titled, [address, capture.title]).fetchone()
        )
        return bool(may_be) and folding.is_a_copy(self._archive, capture)


def _number_of(database: sqlite3.Connection, source: str) -> int:
    upsert = "INSERT INTO sources (name) VALUES (?) ON CONFLICT DO UPDATE SET name = name RETURNING id"
    return int(database.execute(upsert, [source]).fetchone()[0])


def _row_of(capture: Capture) -> tuple[object, ...]:
    url, title = capture.url, capture.title or ""
    sought_by = _plain(title), _plain_url(url), urls.site_of(url)
    return url, title, capture.time, capture.size, capture.length, *sought_by


def _add_to_totals(database: sqlite3.Connection, batch: Sequence[Capture], sources: dict[str, int]) -> None:
    """Patches and our own records add to a site's size, but are no visit to it."""
    totals: dict[tuple[int, str], tuple[int | None, int | None, int]] = {}
    for capture in batch:
        if urls.is_web(url := subject_of(capture.url)):
            key, time = (sources[capture.source], urls.site_of(url)), capture.time
            first, last, size = totals.get(key, (None, None, 0))
            if url == capture.url and not capture.source.startswith(PATCH):
                first, last = min(first or time, time), max(last or time, time)
            totals[key] = first, last, size + capture.length
    merged = "ON CONFLICT DO UPDATE SET size = size + excluded.size," + ",".join(
        f" {name} = coalesce({pick}({name}, excluded.{name}), {name}, excluded.{name})"
        for name, pick in (("first", "min"), ("last", "max"))
    )
    rows = [(*key, *values) for key, values in totals.items()]
    database.executemany(f"INSERT INTO holdings VALUES (?, ?, ?, ?, ?) {merged}", rows)
    database.executemany(f"INSERT INTO sites VALUES (?, ?, ?, ?, 0) {merged}", [row[1:] for row in rows])


def _refold(database: sqlite3.Connection, pages: Iterable[str]) -> None:
    folded = "SELECT min(is_part OR is_copy) FROM members WHERE page = pages.rowid"
    database.executemany(
        f"UPDATE pages SET is_folded = coalesce(({folded}), is_folded) WHERE url = ?", zip(pages)
    )


def _plain(text: str) -> str:
    """SQLite folds the case of ASCII alone."""
    return unicodedata.normalize("NFC", text).casefold()


def _plain_url(url: str) -> str | None:
    """The URL as a person would type it. None if that is the URL itself, as it mostly is."""
    readable = unquote(url)
    if "xn--" in (host := urls.host_of(url)):
        with suppress(UnicodeError):
            readable += " " + readable.replace(host, host.encode().decode("idna"), 1)
    return plain if (plain := _plain(readable)) != url else None
