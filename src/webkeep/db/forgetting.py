"""Takes purged URLs out of the crawls' queues, logs, reports and traps."""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update

from webkeep.db import log_rows
from webkeep.db.schema import checks, crawls, entries, patterns, renders, retired_entries

PURGED = "http://purged.invalid/"
_URL = re.compile(r'(?:https?|ftps?)://([^/\s"]+)[^\s"#]*')


def forget_urls(connection: Connection, urls: set[str], hosts: set[str]) -> None:
    def mentions(*values: object) -> bool:
        return any(found[0] in urls or found[1] in hosts for found in _URL.finditer(json.dumps(values)))

    c, gone, unlinked = entries.c, [], []
    listed = select(c.id, c.url, c.state, c.via, c.redirects, c.detail, c.import_map)
    for number, url, state, *sources in connection.execute(listed):
        # A link that was never followed is known from the purged page alone.
        if mentions(url) or (state == "skipped" and mentions(*sources)):
            gone.append({"number": number})
        elif mentions(*sources):
            unlinked.append({"number": number})
    one = c.id == bindparam("number")
    if gone:
        connection.execute(delete(entries).where(one), gone)
    if unlinked:
        unlinking = update(entries).where(one).values(via=None, redirects=None, detail=None, import_map=None)
        connection.execute(unlinking, unlinked)

    for key, texts in (
        (renders.c.id, [renders.c.url, renders.c.scripts, renders.c.frames]),
        (checks.c.id, [checks.c.findings]),
        (patterns.c.pattern, [patterns.c.examples]),
    ):
        for value in [row[0] for row in connection.execute(select(key, *texts)) if mentions(*row[1:])]:
            connection.execute(delete(key.table).where(key == value))
    described = select(crawls.c.id, crawls.c.seeds, crawls.c.settings)
    for number, seeds, settings in connection.execute(described).all():
        if mentions(seeds, settings):
            kept = [seed for seed in seeds if not mentions(seed)] or [PURGED]
            connection.execute(update(crawls).where(crawls.c.id == number).values(seeds=kept, settings=None))
    _forget_in_retired(connection, mentions)
    if urls or hosts:
        log_rows.rewrite(connection, lambda lines: _kept(lines, mentions) if mentions(lines) else lines)


def _kept(lines: list[list[Any]], mentions: Callable[..., bool]) -> Iterator[list[Any]]:
    """Lines of the log go, or lose their sources, just as entries do."""
    for line in lines:
        if not mentions(line):
            yield line
        elif line[log_rows.STATE] != "skipped" and not mentions(line[log_rows.URL]):
            yield [None if mentions(field) else field for field in line]


def _forget_in_retired(connection: Connection, mentions: Callable[..., bool]) -> None:
    c = retired_entries.c
    for number, crawl_id in connection.execute(select(c.id, c.crawl_id)).all():
        log, crawl = c.id == number, crawls.c.id == crawl_id
        packed = connection.execute(select(c.lines).where(log)).scalar_one()
        lines = json.loads(zlib.decompress(packed))
        if len(kept := [line for line in lines if not mentions(line)]) < len(lines):
            packed = zlib.compress(json.dumps(kept).encode(), 9)
            connection.execute(update(retired_entries).where(log).values(lines=packed))
            # Its totals give some of those lines' URLs as examples.
            gone = json.dumps([line for line in lines if mentions(line)])
            dropped = {found[0] for found in _URL.finditer(gone)}
            totals = json.dumps(connection.scalar(select(crawls.c.totals).where(crawl)))
            cleaned = "".join(PURGED if piece in dropped else piece for piece in re.split('(")', totals))
            connection.execute(update(crawls).where(crawl).values(totals=json.loads(cleaned)))
