"""Adds a crawl that ran elsewhere to the history. It has a report and a log, and cannot be resumed."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from sqlalchemy import Connection, insert, select

from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawls, warc_files
from webkeep.frontier import log, retirement
from webkeep.frontier.entry import State
from webkeep.frontier.history import RESTORED, CrawlRecord, ProblemCount, RenderTotals, Report
from webkeep.frontier.log import LogLine

_LINES_IN_A_ROW = 1000


def identity_for(name: str, source: str) -> str:
    """`source` is the import that brought it."""
    return f"{RESTORED}{name}-{source}"


def restore(catalog: Catalog, crawl: CrawlRecord, lines: Iterable[LogLine]) -> bool:
    """Unless the archive knows one of that name. Raises ValueError or the like if its report is malformed."""
    totals = _checked_totals(crawl, crawl.totals)
    with catalog.write() as connection:
        known = (
            select(crawls.c.id).filter_by(name=crawl.name),
            select(warc_files.c.id).filter_by(crawl=crawl.name),
        )
        if any(connection.scalar(each.limit(1)) for each in known):
            return False
        row = {name: value for name, value in crawl._asdict().items() if name not in ("id", "totals")}
        crawl_id = connection.execute(insert(crawls).values(row).returning(crawls.c.id)).scalar_one()
        retirement.retire(
            connection, crawl_id, totals, _logging(connection, crawl_id, iter(lines), crawl.seeds)
        )
    return True


def _logging(
    connection: Connection, crawl_id: int, lines: Iterator[LogLine], seeds: list[str]
) -> Iterator[Any]:
    """Stores the lines, and gives those of what was not captured, as a retired crawl lists them."""
    while some := list(islice(lines, _LINES_IN_A_ROW)):
        log.append(connection, crawl_id, some)
        for each in (each for each in some if each.state != State.DONE):
            yield (each.url, each.state, each.reason, each.detail, each.via), None, each.url in seeds


def _checked_totals(crawl: CrawlRecord, given: Any) -> dict[str, Any]:
    counts = {
        name: int(given[name]) for name in ("pages", "other_files", "redirects", "stored_bytes", "pending")
    }
    changes, sent = (
        {str(key): int(each) for key, each in given[name].items()} for name in ("changes", "sent")
    )
    problems = [
        ProblemCount(State(state), str(why), int(n), str(url)) for state, why, n, url in given["problems"]
    ]
    rendered = RenderTotals._make(map(int, given["rendered"]))
    report = Report(crawl, **counts, rendered=rendered, problems=problems, changes=changes, sent=sent)
    return report.as_totals()
