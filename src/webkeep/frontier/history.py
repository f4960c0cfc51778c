"""An archive's crawls: which there are, and how each went."""

import secrets
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, func, insert, or_, select, update

from webkeep.db.catalog import Catalog
from webkeep.db.schema import crawls, entries, renders, warc_files
from webkeep.frontier import retirement, unlinked
from webkeep.frontier.entry import PENDING, Change, State
from webkeep.frontier.renders import UNFINISHED, RenderState
from webkeep.frontier.rows import IS_WORTH_A_RETRY
from webkeep.model import clock
from webkeep.model.links import DOCUMENTS
from webkeep.model.units import count_of

RESTORED = "restored-"


class CrawlStatus(StrEnum):
    RUNNING = "running"
    """Or killed: only the crawl's lock can tell."""
    INCOMPLETE = "incomplete"
    FINISHED = "finished"


class CrawlRecord(NamedTuple):
    id: int
    name: str
    identity: str
    seeds: list[str]
    settings: dict[str, Any] | None
    started: int
    ended: int | None
    state: CrawlStatus
    reason: str | None
    totals: dict[str, Any] | None = None
    """Its report, once it is retired."""

    @property
    def may_have_credentials(self) -> bool:
        """Its settings are stored only if it has none."""
        return not self.settings

    @property
    def came_with(self) -> str | None:
        """The import that has its captures, if it ran elsewhere."""
        start = f"{RESTORED}{self.name}-"
        return self.identity.removeprefix(start) if self.identity.startswith(start) else None


class ProblemCount(NamedTuple):
    state: State
    reason: str
    urls: int
    example: str


class Problem(NamedTuple):
    """A URL that is not in the archive, or not whole."""

    url: str
    state: str
    reason: str | None
    detail: str | None
    found_on: str | None


class _Line(NamedTuple):
    problem: Problem
    change: str | None
    is_seed: bool


class RenderTotals(NamedTuple):
    """The browser's part in a crawl."""

    pages: int
    skipped: int
    """Pages with scripts that looked like ones in which the browser found nothing, and were not opened."""
    pending: int
    audits: int
    """Skipped pages that were rendered after all, as a check."""
    audit_misses: int
    unchanged: int
    at_phone_size: int

    def in_words(self) -> str:
        found = f"new content on {self.audit_misses:,}" if self.audit_misses else "nothing missed"
        parts = {
            f"{count_of(self.pages, 'page')} rendered": self.pages,
            f"{self.at_phone_size:,} also opened at a phone's size": self.at_phone_size,
            f"{count_of(self.skipped, 'page')} with scripts not opened (similar to others)": self.skipped,
            f"{count_of(self.unchanged, 'unchanged page')} not opened again": self.unchanged,
            f"{count_of(self.audits, 'spot check')} found {found}": self.audits,
            f"{count_of(self.pending, 'page')} with scripts not rendered": self.pending,
        }
        return "; ".join(part for part, count in parts.items() if count)


@dataclass(frozen=True)
class Report:
    """A crawl's totals over all its runs."""

    crawl: CrawlRecord
    pages: int
    other_files: int
    redirects: int
    stored_bytes: int
    pending: int
    rendered: RenderTotals
    problems: list[ProblemCount]
    """The largest first."""
    changes: dict[str, int]
    """How many URLs are new, changed and so on. Empty for a first crawl."""
    sent: dict[str, int] = field(default_factory=dict)
    """How many requests other than a GET went out, by method."""

    def as_totals(self) -> dict[str, Any]:
        """As they are stored for a crawl that has no entries."""
        return {name: value for name, value in asdict(self).items() if name != "crawl"}

    def sent_in_words(self) -> str:
        return ", ".join(count_of(count, f"{method} request") for method, count in self.sent.items())

    def changes_in_words(self) -> str:
        shown = {change: count for change, count in self.changes.items() if count or change != Change.NOT_DUE}
        return ", ".join(f"{count:,} {change}" for change, count in shown.items())

    def count(self, state: State) -> int:
        return sum(tally.urls for tally in self.problems if tally.state == state)


_TELLING = (Change.NEW, Change.CHANGED, Change.GONE)
_r = renders.c
_RENDERED = select(
    *(
        func.count().filter(_r.state == state, ~_r.is_shared)
        for state in (RenderState.RENDERED, RenderState.SKIPPED)
    ),
    func.count().filter(_r.state.in_(UNFINISHED)),
    func.count().filter(_r.is_audit),
    func.count().filter(_r.is_audit, _r.found_more),
    func.count().filter(_r.state == RenderState.UNCHANGED, ~_r.is_shared),
    func.count().filter(_r.state == RenderState.RENDERED, _r.is_shared),
)
_UNSETTLED = (
    select(_r.problem, func.count(), func.min(_r.url)).where(_r.problem.is_not(None)).group_by(_r.problem)
)


class History:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def begin(
        self, identity: str, seeds: list[str], settings: dict[str, Any] | None, fresh: bool
    ) -> tuple[CrawlRecord, bool]:
        """Takes up the last crawl of this identity if it is unfinished. Says whether it did."""
        with self._catalog.write() as connection:
            alike = select(crawls).where(crawls.c.identity == identity)
            last = connection.execute(alike.order_by(crawls.c.id.desc()).limit(1)).first()
            resumed = last is not None and last.state != CrawlStatus.FINISHED and not fresh
            if last and resumed:
                crawl_id = last.id
                reopened = update(crawls).values(
                    state=CrawlStatus.RUNNING, settings=settings, ended=None, reason=None
                )
                connection.execute(reopened.where(crawls.c.id == crawl_id))
            else:
                now = clock.now()
                name = f"{clock.stamp(now)}-{secrets.token_hex(2)}"
                new = insert(crawls).values(
                    name=name,
                    identity=identity,
                    seeds=seeds,
                    settings=settings,
                    started=now,
                    state=CrawlStatus.RUNNING,
                )
                crawl_id = connection.execute(new.returning(crawls.c.id)).scalar_one()
            return _record(connection.execute(select(crawls).where(crawls.c.id == crawl_id)).one()), resumed

    def end(self, crawl: CrawlRecord, *conditions: ColumnElement[bool]) -> bool:
        """Says whether the conditions held."""
        with self._catalog.write() as connection:
            ended = update(crawls).values(state=crawl.state, reason=crawl.reason, ended=crawl.ended)
            return connection.execute(ended.where(crawls.c.id == crawl.id, *conditions)).rowcount > 0

    def outage(self, crawl: CrawlRecord) -> str | None:
        """Why it is incomplete, if an earlier crawl got its seeds and it could get nothing at all."""
        c = entries.c
        earlier = select(crawls.c.id).where(crawls.c.identity == crawl.identity, crawls.c.id < crawl.id)
        good = select(c.id).where(c.status.between(200, 299)).limit(1)
        failed = select(c.reason).where(c.crawl_id == crawl.id, c.is_seed, IS_WORTH_A_RETRY).limit(1)
        with self._catalog.read() as connection:
            if connection.scalar(good.where(c.crawl_id == crawl.id)):
                return None
            why = connection.scalar(good.where(c.crawl_id.in_(earlier))) and connection.scalar(failed)
        return f"the site is out of reach ({why})" if why else None

    def succeed(self, crawl: CrawlRecord) -> None:
        """Lets a finished crawl take the place of those before it."""
        earlier = [
            each
            for each in self.crawls()
            if each.identity == crawl.identity and each.id < crawl.id and not each.totals
        ]
        for each in earlier:
            totals = self.report(each).as_totals()
            with self._catalog.write() as connection:
                if connection.scalar(select(crawls.c.totals).where(crawls.c.id == each.id)):
                    continue  # Another node has retired it meanwhile.
                if each.state is CrawlStatus.FINISHED:
                    unlinked.note_what_is_gone(connection, each.id, crawl.id)
                listed = or_(entries.c.state != State.DONE, entries.c.change.in_(_TELLING))
                retirement.retire(connection, each.id, totals, self._lines(connection, each, listed))
        if earlier:
            self._catalog.give_back_space()

    def crawls(self) -> list[CrawlRecord]:
        """The oldest first."""
        with self._catalog.read() as connection:
            return [_record(row) for row in connection.execute(select(crawls).order_by(crawls.c.id))]

    def own_crawls(self) -> list[CrawlRecord]:
        """Only their seeds and settings are the user's, and may say how to fetch."""
        return [each for each in self.crawls() if not each.came_with]

    def numbered(self, crawl_id: int) -> CrawlRecord:
        with self._catalog.read() as connection:
            return _record(connection.execute(select(crawls).where(crawls.c.id == crawl_id)).one())

    def report(self, crawl: CrawlRecord) -> Report:
        if totals := crawl.totals:
            problems = [ProblemCount(State(state), *rest) for state, *rest in totals["problems"]]
            report = Report(crawl, **totals)
            return replace(report, rendered=RenderTotals(*report.rendered), problems=problems)
        c = entries.c
        is_good, its_entries = c.status.between(200, 299), self._catalog.entries_of(crawl.id)
        by_outcome = select(
            c.state,
            c.reason,
            func.count().label("urls"),
            func.min(c.url).label("example"),
            func.count().filter(is_good).label("good"),
            func.count().filter(is_good, c.is_html, c.kind.in_(DOCUMENTS)).label("pages"),
            func.count().filter(c.status.between(300, 399)).label("redirects"),
        )
        with self._catalog.read() as connection:
            rows = connection.execute(by_outcome.where(its_entries).group_by(c.state, c.reason)).all()
            stored = connection.scalar(
                select(func.sum(warc_files.c.length)).where(warc_files.c.crawl == crawl.name)
            )
            by_change = select(c.change, func.count()).where(its_entries, c.change.is_not(None))
            changes = dict(connection.execute(by_change.group_by(c.change)).all())
            of_crawl = renders.c.crawl_id == crawl.id
            rendered = RenderTotals._make(connection.execute(_RENDERED.where(of_crawl)).one())
            unsettled = connection.execute(_UNSETTLED.where(of_crawl)).all()
        tallies = [
            ProblemCount(State(row.state), row.reason, row.urls, row.example) for row in rows if row.reason
        ]
        problems = [tally for tally in tallies if tally.state is not State.SENT]
        problems += [ProblemCount(State.PARTIAL, *row) for row in unsettled]
        return Report(
            crawl,
            pages=sum(row.pages for row in rows if row.state != State.FAILED),
            other_files=sum(row.good - row.pages for row in rows),
            redirects=sum(row.redirects for row in rows),
            stored_bytes=stored or 0,
            pending=sum(row.urls for row in rows if row.state in PENDING),
            rendered=rendered,
            problems=sorted(problems, key=lambda tally: -tally.urls),
            changes={each.value: changes.get(each, 0) for each in Change if set(changes) - {Change.NEW}},
            sent={tally.reason: tally.urls for tally in tallies if tally.state is State.SENT},
        )

    def problems(
        self, crawl: CrawlRecord, states: Sequence[State], seeds_only: bool = False, reason: str | None = None
    ) -> Generator[Problem, None, None]:
        c, names = entries.c, list(map(_as_listed, states))
        conditions = [c.state.in_(states), *[c.reason == reason] * bool(reason), *[c.is_seed] * seeds_only]
        with self._catalog.scan() as connection:
            for problem, _, is_seed in self._lines(connection, crawl, *conditions):
                if (
                    problem.state in names
                    and reason in (None, problem.reason)
                    and (is_seed or not seeds_only)
                ):
                    yield problem

    def changes(self, crawl: CrawlRecord, change: Change) -> Iterator[Problem]:
        with self._catalog.scan() as connection:
            lines = self._lines(connection, crawl, entries.c.change == change)
            yield from (line.problem._replace(state=change) for line in lines if line.change == change)

    def _lines(
        self, connection: Connection, crawl: CrawlRecord, *conditions: ColumnElement[bool]
    ) -> Iterator[_Line]:
        """Its entries, and pages that the browser did not finish. `conditions` only spare the caller work."""
        if crawl.totals:
            yield from (
                _Line(Problem(*problem), *rest)
                for problem, *rest in retirement.logged_lines(connection, crawl.id)
            )
            return
        c = entries.c
        query = select(
            c.url, c.state, c.reason, c.detail, func.coalesce(c.via, c.redirects), c.change, c.is_seed
        )
        for url, state, reason, detail, source, *rest in connection.execute(
            query.where(self._catalog.entries_of(crawl.id), *conditions).order_by(c.id)
        ):
            found_on = source and source.split()[0]
            yield _Line(Problem(url, _as_listed(state), reason, detail, found_on), *rest)
        for url, problem in connection.execute(
            select(_r.url, _r.problem).where(_r.crawl_id == crawl.id, _r.problem.is_not(None))
        ):
            yield _Line(Problem(url, State.PARTIAL, problem, None, None), None, False)


def _as_listed(state: str) -> str:
    return "pending" if state in PENDING else state


def _record(row: Row[Any]) -> CrawlRecord:
    return CrawlRecord._make(row)._replace(state=CrawlStatus(row.state))
