"""The table of pages: a row for each URL, which sorts quickly by any column."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from sqlalchemy import ColumnElement

from webkeep.archive.captures import IS_RENDERED_TEXT, IS_WEB, RENDERED_TEXT, Capture
from webkeep.archive.metadata.listings import form_answer
from webkeep.archive.views.database import View
from webkeep.db.schema import captures
from webkeep.extract.pdf import PDF
from webkeep.extract.response import HTML_TYPES
from webkeep.model.exchange import FTP_LISTING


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


@dataclass(frozen=True)
class PageQuery:
    contains: dict[str, str] = field(default_factory=dict)
    """Text that a column must hold."""
    between: dict[str, tuple[int | None, int | None]] = field(default_factory=dict)
    sort: str = "last"
    descending: bool = True


class Pages(View):
    name = "pages-2"
    batch = 20_000
    tables: ClassVar = {
        "pages": "CREATE TABLE IF NOT EXISTS pages (url TEXT UNIQUE, title TEXT COLLATE NOCASE,"
        " captures INT, first INT, last INT, logical_size INT, physical_size INT, folded TEXT)"
        + "".join(f"; CREATE INDEX IF NOT EXISTS by_{name} ON pages ({name})" for name in Page._fields[1:])
    }

    def wanted(self) -> list[ColumnElement[bool]]:
        c = captures.c
        is_document = c.media_type.in_([*HTML_TYPES, PDF, FTP_LISTING])
        return [IS_WEB & (c.status == 200) & (c.method == "GET") & is_document | IS_RENDERED_TEXT]

    def add(self, database: sqlite3.Connection, batch: Sequence[Capture]) -> None:
        batch = [
            each for each in batch if not (self._is_of_a_form_answer(each) or self._is_beside_a_page(each))
        ]
        # A route has nothing but its rendering. Any other page takes only its title from that.
        renamed = dict.fromkeys(
            each
            for each in batch
            if each.url.startswith(RENDERED_TEXT) and ("#" not in each.url or each.device)
        )
        batch = [
            each._replace(url=each.url.removeprefix(RENDERED_TEXT)) for each in batch if each not in renamed
        ]
        database.executemany(
            """INSERT INTO pages VALUES (?1, ?2, 1, ?3, ?3, ?4, ?5, ?6) ON CONFLICT (url) DO UPDATE SET
               title = iif(?3 >= last AND ?2 != '', ?2, title),
               folded = iif(?3 >= last AND ?2 != '', ?6, folded),
               captures = captures + 1, first = min(first, ?3), last = max(last, ?3),
               logical_size = logical_size + ?4, physical_size = physical_size + ?5""",
            [(c.url, c.title or "", c.time, c.size, c.length, (c.title or "").casefold()) for c in batch],
        )
        database.executemany(
            "UPDATE pages SET title = ?, folded = ? WHERE url = ? AND last <= ?",
            [
                (c.title, c.title.casefold(), c.url.removeprefix(RENDERED_TEXT), c.time)
                for c in renamed
                if c.title and not c.device
            ],
        )

    def _is_of_a_form_answer(self, capture: Capture) -> bool:
        """Its title is not that of the page which a link to the same address shows."""
        page = capture.url.removeprefix(RENDERED_TEXT)
        return page != capture.url and form_answer(self._archive, page, capture.time) is not None

    def urls(self) -> Iterator[str]:
        with self.database() as database:
            yield from (url for (url,) in database.execute("SELECT url FROM pages ORDER BY url"))

    def count(self) -> int:
        return int(self.query("SELECT count(*) FROM pages")[0][0])

    def rows(self, query: PageQuery, limit: int, offset: int = 0) -> list[Page]:
        if not {query.sort, *query.contains, *query.between} <= set(Page._fields):
            raise ValueError("no such column")  # These names go into the SQL.
        conditions, values = ["1"], list[object]()
        for column, text in query.contains.items():
            # SQLite folds the case of ASCII alone, which is all that a URL has.
            conditions.append("instr(folded, ?)" if column == "title" else f"instr(lower({column}), ?)")
            values.append(text.casefold())
        for column, bounds in query.between.items():
            for operator, bound in zip((">=", "<="), bounds, strict=True):
                if bound is not None:
                    conditions.append(f"{column} {operator} ?")
                    values.append(min(bound, 2**62))
        direction = "DESC" if query.descending else "ASC"
        # A search for text reads every row, which is quicker in their own order than through an index.
        column = ("+" if query.contains else "") + query.sort
        sql = f"SELECT {', '.join(Page._fields)} FROM pages WHERE {' AND '.join(conditions)}"
        sql += f" ORDER BY {column} {direction}, rowid {direction} LIMIT ? OFFSET ?"
        return list(map(Page._make, self.query(sql, *values, limit, offset)))
