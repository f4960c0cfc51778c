"""The versions of pages that an archive holds, and the captures that each needs, in tables on disk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture
from webkeep.archive.metadata.pins import destinations
from webkeep.archive.metadata.visits import Visit, Visits
from webkeep.archive.scratch import Scratch
from webkeep.db.schema import captures

RENDERINGS = ("pageinfo", "text", "view", "thumbnail", "graph", "flow-failure", "dom", "websockets")
_SCHEMES = urls.web_schemes()
_IS_WEB = f"substr(captures.url, 1, instr(captures.url, ':') - 1) IN ({', '.join('?' * len(_SCHEMES))})"
_AT = 'captures.file = ? AND captures."offset" = ?'
_TABLES = """
    CREATE INDEX by_digest ON captures (digest);
    CREATE INDEX by_location ON captures (location) WHERE location IS NOT NULL;
    CREATE TABLE versions (id INTEGER PRIMARY KEY, url, time, title, is_page, visits DEFAULT 0, last_used);
    CREATE INDEX versions_by_url ON versions (url, time);
    CREATE TABLE needs (version INT, capture INT, PRIMARY KEY (version, capture)) WITHOUT ROWID;
    CREATE INDEX needs_by_capture ON needs (capture);
    CREATE TABLE owners (url, page, PRIMARY KEY (url, page)) WITHOUT ROWID
"""


@dataclass(unsafe_hash=True)
class Version:
    """A page at one time, or a file that no page needs."""

    url: str
    time: int
    title: str = field(default="", compare=False)
    needs: set[Capture] = field(default_factory=set, compare=False)
    visits: list[Visit] = field(default_factory=list, compare=False)
    is_page: bool = False
    """Rather than a redirect, an error or a file."""
    id: int = 0

    @property
    def last_used(self) -> int:
        return max([self.time, *(visit.time for visit in self.visits)])

    @property
    def size(self) -> int:
        return sum(each.size for each in self.needs)


class Inventory:
    """It begins with the captures alone, the oldest first. `stocktaking` adds the versions."""

    def __init__(self, archive: Archive) -> None:
        self.tables = Scratch(archive.folder.key, _TABLES)
        self.tables.add(
            map(Capture._make, archive.rows(ALL_CAPTURES.order_by(captures.c.time), is_long=True))
        )
        self.at_url = lru_cache(1000)(self._at_url)
        log = Visits(archive)
        log.update()
        self.visits, self.pinned = log.latest(), log.pinned()
        self.pinned |= {each for url in self.pinned for each in destinations(archive, url)}
        self._visits_of = defaultdict[int, list[Visit]](list)

    def close(self) -> None:
        self.tables.close()

    def web_captures(self) -> Iterator[Capture]:
        return self.tables.captures(f"WHERE {_IS_WEB} ORDER BY id", *_SCHEMES)

    def own_records(self) -> Iterator[Capture]:
        return self.tables.captures(f"WHERE NOT {_IS_WEB} ORDER BY id", *_SCHEMES)

    def at(self, file: str, offset: int) -> Capture | None:
        return next(self.tables.captures(f"WHERE {_AT}", file, offset), None)

    def with_digest(self, digest: str) -> Iterator[Capture]:
        return self.tables.captures("WHERE digest = ? ORDER BY id", digest)

    def redirects_to(self, url: str) -> Iterator[Capture]:
        return self.tables.captures("WHERE location = ?", url)

    def files_of(self, crawl: str) -> Iterator[str]:
        return self.tables.column("SELECT DISTINCT file FROM captures WHERE crawl = ?", crawl)

    def urls_on(self, host: str) -> Iterator[str]:
        """The URLs of a host's captures and versions."""
        for table in ("captures", "versions"):
            for start in _spans_of(host):
                yield from self.tables.column(f"SELECT url FROM {table} WHERE url BETWEEN ? AND ?", *start)

    def page_urls(self) -> Iterator[str]:
        return self.tables.column("SELECT DISTINCT url FROM versions")

    def owned_urls(self) -> Iterator[tuple[str, list[str]]]:
        """The URL of a page's own data, with that page under each of its addresses."""
        for url, rows in groupby(self.tables.run("SELECT * FROM owners ORDER BY url"), itemgetter(0)):
            yield url, [page for _, page in rows]

    def versions_of(self, url: str) -> list[Version]:
        """The oldest first."""
        return list(self._versions("WHERE url = ? ORDER BY time, id", url))

    def users_of(self, capture: Capture) -> Iterator[Version]:
        needing = f"SELECT version FROM needs JOIN captures ON capture = captures.id WHERE {_AT}"
        return self._versions(f"WHERE id IN ({needing})", capture.file, capture.offset)

    def count_users_of(self, capture: Capture) -> int:
        counting = f"SELECT count(*) FROM needs JOIN captures ON capture = id WHERE {_AT}"
        return int(self.tables.value(counting, capture.file, capture.offset))

    def by_least_worth(self) -> Iterator[Version]:
        """Old versions, and then the pages least visited and longest unvisited."""
        ranked = """JOIN (SELECT id AS ranked,
            row_number() OVER (page ORDER BY time DESC, id DESC) = 1 AS is_last,
            sum(visits) OVER page AS seen, max(last_used) OVER page AS used FROM versions
            WINDOW page AS (PARTITION BY url)) ON id = ranked"""
        return self._versions(f"{ranked} ORDER BY is_last, is_last * seen, iif(is_last, used, time), id")

    def add(self, version: Version) -> int:
        """Returns its number."""
        number: int = self.tables.value(
            "INSERT INTO versions (url, time, title, is_page, last_used)"
            " VALUES (?1, ?2, ?3, ?4, ?2) RETURNING id",
            *(version.url, version.time, version.title, version.is_page),
        )
        self.add_needs(number, version.needs)
        return number

    def add_needs(self, version: int, needs: Iterable[Capture]) -> None:
        self.tables.run_each(
            f"INSERT OR IGNORE INTO needs SELECT ?, id FROM captures WHERE {_AT}",
            ((version, each.file, each.offset) for each in needs),
        )

    def add_visit(self, version: int, visit: Visit) -> None:
        self._visits_of[version].append(visit)
        self.tables.run(
            "UPDATE versions SET visits = visits + 1, last_used = max(last_used, ?),"
            " title = iif(title = '', ?, title) WHERE id = ?",
            *(visit.time, visit.title, version),
        )

    def _at_url(self, url: str) -> list[Capture]:
        return list(self.tables.captures("WHERE url = ? ORDER BY id", url))

    def _versions(self, rest: str, *values: object) -> Iterator[Version]:
        rows = self.tables.run(f"SELECT id, url, time, title, is_page FROM versions {rest}", *values)
        for number, url, time, title, is_page in rows:
            needs = set(self.tables.captures("JOIN needs ON capture = id WHERE version = ?", number))
            yield Version(url, time, title, needs, self._visits_of.get(number, []), bool(is_page), number)


def _spans_of(host: str) -> list[tuple[str, str]]:
    """The spans of text in which its URLs lie."""
    return [(f"{scheme}://{host}/", f"{scheme}://{host}/\U0010ffff") for scheme in _SCHEMES]
