"""Which pages to open. Each list has the most telling first, for when time runs out."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, func, select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import key_starts_with
from webkeep.archive.description import key_of
from webkeep.archive.views.folding import IS_PAGE
from webkeep.archive.views.pages import Pages
from webkeep.browser.records import stored_graph
from webkeep.db.bulk import Lookup
from webkeep.db.schema import captures, crawls, entries, renders
from webkeep.frontier.entry import State, fingerprint_of
from webkeep.frontier.history import CrawlStatus
from webkeep.frontier.renders import RenderState
from webkeep.model.devices import PHONE, Device, phone_with
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Cause, Zone
from webkeep.model.links import PAGES, REQUISITES
from webkeep.model.reasons import PASSING, Hazard, Substitute
from webkeep.model.verification import Verification
from webkeep.verify.parts import says_it_changes_something

ALL_UP_TO = 300
_AT_RANDOM, _MOST_OF_A_SORT, _MOST_GRAPHS = 100, 100, 1000
_GRAPH = "urn:graph:"
_MAY_RUN_SCRIPTS = re.compile(rb"<(?:script|i?frame)\b|\son[a-z]+\s*=", re.IGNORECASE).search
_LATEST_CRAWLS: Select[int] = select(func.max(crawls.c.id)).group_by(crawls.c.identity)
_e, _r = entries.c, renders.c
_IS_GOOD = _e.status.between(200, 299) & _e.is_html


class Lost(NamedTuple):
    """A URL that a crawl captured, and that the archive no longer has."""

    url: str
    found_on: str | None
    zone: Zone
    device: Device | None


class Withheld(NamedTuple):
    """A page in whose place the site sent another."""

    url: str
    reason: str
    has_failed: bool
    is_seed: bool
    crawl_ended: int | None


class Coverage:
    """Lists the pages of one crawl, or else those of each crawl's latest run."""

    def __init__(self, archive: Archive, crawl_id: int | None = None) -> None:
        self._archive = archive
        self._crawl_id = crawl_id
        self._crawls: Select[int] | list[int] = _LATEST_CRAWLS if crawl_id is None else [crawl_id]

    def every_page(self, source: str | None = None) -> list[str]:
        """Not the markup that is only a part of a page, nor what a site answers to any address."""
        pages = Pages(self._archive)
        pages.update()
        others = set(self._entries(_e.url, _IS_GOOD, ~IS_PAGE)) - set(
            self._entries(_e.url, _IS_GOOD, IS_PAGE)
        )
        listed = (url for url in pages.urls(source) if urls.is_http(url) and url not in others)
        return [url for url in listed if urls.path_of(url) != "/robots.txt"]

    def some_pages(self, most: int) -> tuple[list[str], int]:
        """A pseudo-random sample of the pages, and their total number."""
        fetched = select(_e.url, _e.fingerprint).where(_e.crawl_id.in_(self._crawls), _IS_GOOD, IS_PAGE)
        routes = select(_r.url, _r.fingerprint).where(_r.crawl_id.in_(self._crawls), _r.url.contains("#"))
        both = fetched.union(routes).subquery()
        with self._archive.catalog.read() as connection:
            total = connection.execute(select(func.count(both.c.url.distinct()))).scalar_one()
            return list(
                connection.scalars(select(both.c.url).order_by(both.c.fingerprint).limit(most))
            ), total

    def seeds(self) -> list[str]:
        return self._entries(_e.url, _IS_GOOD, _e.is_seed, most=_MOST_OF_A_SORT)

    def of_each_kind(self) -> list[str]:
        """One page of each kind that the browser tier told apart, the commonest kind first."""
        firsts = select(func.min(_r.url)).where(_r.crawl_id.in_(self._crawls)).group_by(_r.kind)
        with self._archive.catalog.read() as connection:
            return list(connection.scalars(firsts.order_by(func.count().desc(), func.min(_r.url))))

    def suspects(self) -> list[str]:
        """Those with a part that the crawl did not get, or that it did not render whole."""
        lacks = _e.state.in_([State.FAILED, State.SKIPPED, State.PARTIAL]) | (_e.status == 403)
        spoilt = (
            select(_r.url)
            .where(_r.crawl_id.in_(self._crawls), _r.problem.in_(PASSING))
            .limit(_MOST_OF_A_SORT)
        )
        with self._archive.catalog.read() as connection:
            return [
                *connection.scalars(spoilt),
                *self._entries(_e.via, lacks, _e.kind.in_(REQUISITES), most=_MOST_OF_A_SORT),
            ]

    @cached_property
    def with_posts_held_back(self) -> dict[str, str]:
        """The worst first, each with its view.

        The graphs must be read: one address may serve all of a site's controls, and its entry names one page.
        """
        held = {url.partition("#")[0] for url in self._entries(_e.url, _e.reason == Hazard.UNPROVEN_POST)}
        if not held:
            return {}
        graphs = select(captures.c.url).where(key_starts_with(_GRAPH))
        explored = select(_r.url).where(_r.crawl_id.in_(self._crawls), (_GRAPH + _r.url).in_(graphs))
        with self._archive.catalog.read() as connection:
            pages = list(connection.scalars(explored.order_by(_r.id).limit(_MOST_GRAPHS)))
        steps = Counter[tuple[str, str]]()
        for url in in_order(pages):
            on_a_desktop = stored_graph(self._archive, url)
            graph = on_a_desktop or stored_graph(self._archive, url, device=PHONE)
            for step in graph.steps if graph else ():
                if held.intersection(step.held_back) and not says_it_changes_something(step.action.label):
                    steps[url, "" if on_a_desktop else PHONE] += 1
        return dict(page for page, _ in steps.most_common())

    def sample(self, pages: list[str]) -> list[str]:
        """One of each section, some at random, and all with scripts that the crawl did not open."""
        sections: dict[tuple[object, ...], str] = {}
        for url in (shuffled := sorted(pages, key=fingerprint_of)):
            folders = urls.path_of(url.replace("#/", "")).rstrip("/").split("/")[1:-1]
            sections.setdefault((urls.host_of(url), len(folders), *folders[:1], "?" in url, "#" in url), url)
        opened = self._archive.having("pageinfo", pages)
        unopened = (url for url in pages if url not in opened and self._may_run_scripts(url))
        return [*list(sections.values())[:_MOST_OF_A_SORT], *shuffled[:_AT_RANDOM], *unopened]

    def note_limits(self, found: Verification) -> None:
        """What the crawls left undone, which the verdict must mention."""
        found.cut_short, found.forbidden = len(self.cut_short()), self.count_forbidden()
        found.is_incomplete, found.held_back = self._is_incomplete(), self.with_posts_held_back

    def cut_short(self) -> list[str]:
        """Those that the crawl did not explore to their end."""
        is_cut = (_r.state == RenderState.RENDERED) & _r.problem.not_in(PASSING)
        query = select(_r.url).where(_r.crawl_id.in_(self._crawls), is_cut)
        with self._archive.catalog.read() as connection:
            return list(connection.scalars(query.group_by(_r.url).order_by(func.min(_r.id))))

    def count_forbidden(self) -> int:
        """Pages that robots.txt kept a crawl from, and that no other has captured."""
        is_forbidden = (_e.state == State.SKIPPED) & (_e.reason == Cause.ROBOTS.value) & _e.kind.in_(PAGES)
        query = select(_e.url).where(_e.crawl_id.in_(self._crawls), is_forbidden).distinct()
        with self._archive.catalog.read() as connection:
            keys = [key_of(url) for url in connection.scalars(query)]
            held = {key for (key,) in Lookup(select(captures.c.key), captures.c.key).run(connection, keys)}
        return sum(key not in held for key in keys)

    def withheld(self) -> list[Withheld]:
        query = select(_e.url, _e.reason, _e.state == State.FAILED, _e.is_seed, crawls.c.ended)
        query = query.join_from(entries, crawls).where(
            _e.crawl_id.in_(self._crawls), _e.reason.in_(Substitute)
        )
        with self._archive.catalog.read() as connection:
            return list(map(Withheld._make, connection.execute(query.order_by(_e.id))))

    def count_others(self) -> int:
        """The pages that the site did send, each once whatever its query."""
        pages = self._entries(_e.url, _IS_GOOD, IS_PAGE, _e.reason.is_(None) | _e.reason.not_in(Substitute))
        return len({url.partition("?")[0] for url in pages})

    def _is_incomplete(self) -> bool:
        unfinished = select(crawls.c.id).where(
            crawls.c.id.in_(self._crawls), crawls.c.state != CrawlStatus.FINISHED
        )
        with self._archive.catalog.read() as connection:
            return connection.scalar(unfinished.limit(1)) is not None

    def _may_run_scripts(self, url: str) -> bool:
        with suppress(ArchiveError):
            return bool(
                (page := self._archive.find(url)) and _MAY_RUN_SCRIPTS(self._archive.document(page).content)
            )
        return True

    def _entries(
        self, column: ColumnElement[str], *conditions: ColumnElement[bool], most: int | None = None
    ) -> list[str]:
        query = select(column).where(_e.crawl_id.in_(self._crawls), column.is_not(None), *conditions)
        with self._archive.catalog.read() as connection:
            return list(connection.scalars(query.group_by(column).order_by(func.min(_e.id)).limit(most)))


def in_order(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(url for each in lists for url in each))


def lost_urls(archive: Archive) -> list[Lost]:
    archived = select(captures.c.url).where(captures.c.refers_to.is_(None))
    query = select(_e.url, _e.via, _e.zone, _e.device).where(
        _e.crawl_id.in_(_LATEST_CRAWLS),
        _e.status.between(200, 399),
        _e.url.startswith("http") | (_e.status == 200),
    )
    query = query.where(_e.url.in_(query.with_only_columns(_e.url).correlate(None).except_(archived)))
    with archive.catalog.read() as connection:
        rows = connection.execute(query).all()
    lost = {url: Lost(url, via, Zone(zone), agent and phone_with(agent)) for url, via, zone, agent in rows}
    return list(lost.values())
