"""What the API and the commands say of sites, collections, crawls and reviews. Times are in ISO 8601."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from webkeep.archive.metadata.collections import Label
from webkeep.archive.metadata.reviews import Decision
from webkeep.curation.overview import Contents, Site
from webkeep.curation.review import Review, ReviewedPage
from webkeep.curation.watching import Watch
from webkeep.frontier.history import CrawlRecord
from webkeep.model import clock
from webkeep.restrictions.publishing import Publication
from webkeep.restrictions.rules import AccessRule, Event


def site(about: Site) -> dict[str, Any]:
    return about._asdict() | {
        "first": _time(about.first),
        "last": _time(about.last),
        "verdict": about.verdict._asdict(),
    }


def contents(about: Contents, labels: Iterable[Label]) -> dict[str, Any]:
    return asdict(about.collection) | {
        "home": about.home,
        "first": _time(about.first),
        "last": _time(about.last),
        "size": about.size,
        "verdict": about.verdict._asdict(),
        "crawls": [each.source for each in labels],
    }


def crawl(record: CrawlRecord, label: Label, state: str) -> dict[str, Any]:
    return {
        "name": record.name,
        "title": label.title,
        "collection": label.collection,
        "state": state,
        "reason": record.reason,
        "seeds": record.seeds,
        "started": _time(record.started),
        "ended": _time(record.ended),
    }


def watch(about: Watch) -> dict[str, Any]:
    return {
        "tabs": [{"url": url, "since": _time(since)} for url, since in about.tabs],
        "waits": about.waits,
        "notices": [{"time": _time(time), "text": text} for time, text in about.notices],
        "queue": about.queue,
        "log": [each._asdict() | {"time": _time(each.time)} for each in about.log],
    }


def review(about: Review, pages: Iterable[ReviewedPage]) -> dict[str, Any]:
    return {
        "crawl": about.source,
        "verdict": about.verdict._asdict(),
        "total": about.total,
        "patched": about.patched,
        "signed_off": _decision(about.signed_off),
        "pages": [
            {
                "url": each.url,
                "title": each.title,
                "is_checked": bool(each.checks),
                "complaints": each.complaints,
                "decision": _decision(each.decision),
            }
            for each in pages
        ],
        "history": list(map(_decision, about.history)),
    }


def rule(about: AccessRule) -> dict[str, Any]:
    return asdict(about) | {"time": _time(about.time)}


def event(about: Event) -> dict[str, Any]:
    return about._asdict() | {"time": _time(about.time), "rule": rule(about.rule)}


def publication(about: Publication, held_back: list[str]) -> dict[str, Any]:
    return about._asdict() | {"time": _time(about.time or None), "held_back": held_back}


def _decision(decision: Decision | None) -> dict[str, Any] | None:
    return decision._asdict() | {"time": _time(decision.time)} if decision else None


def _time(moment: int | None) -> str | None:
    return None if moment is None else clock.iso(moment)
