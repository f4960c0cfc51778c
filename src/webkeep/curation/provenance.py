"""What a WACZ file says of its collection and its crawls: their settings, logs and verdicts."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from webkeep import urls
from webkeep.archive.ingest.importing import ImportReport
from webkeep.archive.metadata.collections import Label
from webkeep.curation.core import Curation
from webkeep.frontier import log, restoring
from webkeep.frontier.history import CrawlRecord, CrawlStatus, History
from webkeep.frontier.log import LogLine, LogReader
from webkeep.model import clock
from webkeep.model.collection import LONGEST_LINE, STORABLE, Collection, checked_settings, checked_text
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.restrictions.readable import Readable
from webkeep.status import current_crawls

_IS_A_CRAWL_S_NAME = re.compile(r"\d{14}-[\da-f]{4}", re.ASCII).fullmatch


def describe(
    curation: Curation, readable: Readable, collection: Collection | None, sources: set[str], has_logs: bool
) -> tuple[dict[str, Any], dict[str, Iterator[bytes]]]:
    """The manifest's entry, and the logs by their paths. Neither names a blocked page."""

    def may_name(url: str | None) -> bool:
        return not (url and readable.blocks and urls.is_web(url) and readable.blocks.concerns(url))

    curation.pages.update()
    catalog, crawls, files = curation.archive.catalog, [], {}
    for crawl in current_crawls(curation.archive):
        if (crawl.came_with or crawl.name) in sources:
            crawls.append(_described(curation, crawl, may_name))
            if has_logs and log.has_lines(catalog, crawl.id):
                crawls[-1]["log"] = path = f"logs/{crawl.name}.log"
                files[path] = _log_of(partial(LogReader(catalog).read, crawl.id), may_name)
    about = collection and asdict(replace(collection, every=None))
    for each in about["seed_lists"] if about else ():
        each["urls"] = [url for url in each["urls"] if may_name(Seed.parse(url).url)]
    if about:
        about["seed_lists"] = [each for each in about["seed_lists"] if each["urls"]]
    return {"collection": about, "crawls": crawls}, files


def restore(
    curation: Curation,
    described: Any,
    log_of: Callable[[str], Iterable[Any]],
    report: ImportReport,
    collection: str | None,
) -> str | None:
    """Returns the name of the collection that the import is in. The file may hold anything."""
    collections = curation.collections
    if not collection and described["collection"]:
        collection = _restored_collection(curation, Collection.from_json(described["collection"]))
        for name in report.names:
            collections.label(
                Label(name, collection, Path(report.source).name[:LONGEST_LINE], begun=clock.now())
            )
    for about in described["crawls"]:
        if not _IS_A_CRAWL_S_NAME(about["name"]):
            raise ValueError(about["name"])
        checked_settings(about["settings"] or {})
        crawl = CrawlRecord(
            0,
            about["name"],
            restoring.identity_for(about["name"], report.names[0]),
            list(filter(None, map(urls.normalize, about["seeds"]))) or ["about:blank"],
            about["settings"] or None,
            clock.period(about["started"])[0],
            clock.period(about["ended"])[0] if about["ended"] else None,
            CrawlStatus.FINISHED if about["state"] == CrawlStatus.FINISHED else CrawlStatus.INCOMPLETE,
            checked_text(about["reason"] or "", "A reason", is_a_line=False) or None,
            about["report"],
        )
        lines = map(_line_from, log_of(about["log"]) if about.get("log") else ())
        if restoring.restore(curation.archive.catalog, crawl, lines):
            verdict = checked_text(about["verdict"], "A verdict", is_a_line=False)
            collections.label(Label(crawl.name, None, about["title"], crawl.seeds, crawl.started, verdict))
            report.crawls.append(crawl.name)
    return collection


def _restored_collection(curation: Curation, given: Collection) -> str:
    """An import never joins a published collection by itself, since anyone may have made the file."""
    for each in curation.collections.all():
        if each.title == given.title and not curation.publications.of(each.name).is_published:
            return each.name
    return curation.collections.save(replace(given, name="", every=None)).name


def _described(
    curation: Curation, crawl: CrawlRecord, may_name: Callable[[str | None], bool]
) -> dict[str, Any]:
    label, report = curation.collections.label_of(crawl.name), History(curation.archive.catalog).report(crawl)
    problems = [each._replace(example=each.example * may_name(each.example)) for each in report.problems]
    # A signed-in crawl's seed may hold a token.
    seeds = [each if crawl.settings else each.partition("?")[0] for each in crawl.seeds]
    return {
        "name": crawl.name,
        "title": label.title,
        "seeds": list(filter(may_name, seeds)),
        "settings": crawl.settings
        and {name: each for name, each in crawl.settings.items() if name in STORABLE},
        "started": clock.iso(crawl.started),
        "ended": crawl.ended and clock.iso(crawl.ended),
        "state": crawl.state,
        "reason": crawl.reason,
        "verdict": label.verdict or _verdict_of(curation, crawl.name),
        "report": replace(report, problems=problems).as_totals(),
    }


def _verdict_of(curation: Curation, name: str) -> str:
    with suppress(UsageError):
        review = curation.review_of(name)
        signed = review.signed_off
        return f"{review.standing}." + (
            f" Signed off by {signed.by} on {clock.iso(signed.time)[:10]}." if signed else ""
        )
    return "Not checked."


def _log_of(read: Callable[[], list[LogLine]], may_name: Callable[[str | None], bool]) -> Iterator[bytes]:
    while lines := read():
        for line in (each for each in lines if may_name(each.url)):
            line = line if may_name(line.via) else line._replace(via=None)
            given = line._asdict() | {"time": clock.iso(line.time)}
            yield (
                json.dumps({name: each for name, each in given.items() if each is not None}).encode() + b"\n"
            )


def _line_from(given: Any) -> LogLine:
    numbers = ("status", "size", "milliseconds")
    values: dict[str, Any] = {name: (int if name in numbers else str)(each) for name, each in given.items()}
    if not urls.is_web(values["url"]):
        raise ValueError(values["url"])
    values["time"] = clock.period(values["time"])[0]
    return LogLine(**values)
