"""How a run's URLs are dealt out. Each has a key, and a job is a span of keys."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, select, text

from webkeep import urls
from webkeep.cluster.runs import RunRecord
from webkeep.cluster.sql import as_json, given
from webkeep.db.catalog import Catalog

_LONGEST_KEY = 300
_LARGEST_RANGE = 200
_RANGE_OF = text(
    """SELECT (SELECT max(start) FROM ranges WHERE run_id = :run AND start <= :key),
              (SELECT min(start) FROM ranges WHERE run_id = :run AND start > :key)"""
)
_SPLIT = text(
    f"""INSERT INTO ranges SELECT :run, part FROM (
        SELECT part, row_number() OVER (ORDER BY part) AS place, count(*) OVER () AS total FROM entries
        WHERE crawl_id = :crawl AND state = 'queued' AND part >= :start AND part < :end
    ) AS queued WHERE total > {_LARGEST_RANGE} AND place > 1 AND mod(place, {_LARGEST_RANGE // 2}) = 1
    ON CONFLICT DO NOTHING"""
)


class Span(NamedTuple):
    start: str
    end: str
    """The first key after it."""

    @classmethod
    def of_one(cls, key: str) -> "Span":
        return cls(key, key + " ")

    @property
    def is_one_key(self) -> bool:
        return self.end == self.start + " "

    def holds(self, key: str) -> bool:
        return self.start <= key < self.end


class ByHost:
    is_exclusive = True
    """Whether a span has one job at a time, which goes on for as long as there is work in it."""

    def __init__(self, catalog: Catalog, run: RunRecord) -> None:
        self._catalog = catalog
        self._run = run

    def key_of(self, url: str) -> str:
        return reversed_host(urls.host_of(url))

    def span_of(self, key: str) -> Span:
        return Span.of_one(key)

    def site_of(self, key: str) -> Span:
        return Span.of_one(key)

    def narrowed(self, span: Span) -> Span:
        """What is left of it, once other jobs have been given all that it can spare."""
        return span


class ByRange(ByHost):
    def key_of(self, url: str) -> str:
        return urls.surt(url.partition("#")[0])[:_LONGEST_KEY]

    def span_of(self, key: str) -> Span:
        with self._catalog.read() as connection:
            start, end = connection.execute(_RANGE_OF, {"run": self._run.id, "key": key}).one()
        site = self.site_of(key)  # No range has two sites, lest a slow one hold up the other.
        return Span(max(start or "", site.start), min(end or site.end, site.end))

    def site_of(self, key: str) -> Span:
        name = key.partition(")")[0]
        return Span(name + ")", name + "*")

    def narrowed(self, span: Span) -> Span:
        with self._catalog.read() as connection:
            connection.execute(_SPLIT, {"run": self._run.id, "crawl": self._run.crawl_id, **span._asdict()})
        return self.span_of(span.start)


class ByUrl(ByHost):
    is_exclusive = False

    def key_of(self, url: str) -> str:
        return ""


def partitioner_of(catalog: Catalog, run: RunRecord) -> ByHost:
    return {"host": ByHost, "range": ByRange, "url": ByUrl}[run.divide](catalog, run)


def rekey(catalog: Catalog, table: Table, which: ColumnElement[bool], partitioner: ByHost) -> None:
    name, c = table.name, table.c
    setting = text(f"UPDATE {name} SET part = new.part FROM {given(name)} AS new WHERE {name}.id = new.id")
    with catalog.scan() as reading, catalog.read() as writing:
        for rows in reading.execute(select(c.id, c.url, c.part).where(which)).partitions():
            keys = ((id_, partitioner.key_of(url), old) for id_, url, old in rows)
            changed = ({"id": id_, "part": key} for id_, key, old in keys if key != old)
            writing.execute(setting, {"rows": as_json(changed)})


def reversed_host(host: str) -> str:
    """`org,example,www:8080`. Reversing it again gives the host."""
    name, colon, port = (host, "", "") if host.startswith("[") else host.partition(":")
    labels = name.split("," if "," in name else ".")
    return ("." if "," in name else ",").join(reversed(labels)) + colon + port
