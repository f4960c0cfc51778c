"""What an archive's crawls know of one URL: the way to it, how it ended, and what the browser did."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, Select, select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, by_device, of_url
from webkeep.archive.description import key_of
from webkeep.db import schema
from webkeep.db.schema import captures, entries, renders, warc_files
from webkeep.frontier import log, retirement
from webkeep.frontier.entry import PENDING, State, fingerprint_of
from webkeep.frontier.history import CrawlRecord, Problem
from webkeep.frontier.log import LogLine
from webkeep.frontier.renders import UNFINISHED, RenderState
from webkeep.frontier.rows import ENTRY, IS_MOVED_SEED, WITH_OUTCOME, entry_of, known_of
from webkeep.model.devices import PHONE
from webkeep.model.errors import ArchiveError, UsageError
from webkeep.model.exchange import Cause
from webkeep.model.links import Kind
from webkeep.model.seed import Seed
from webkeep.model.settings import USER_AGENT, Settings
from webkeep.policy import robots
from webkeep.policy.scope import Scope

ROOTS = ("seed", "robots.txt", "guess", "probe")
"""The hops with which a whole path begins."""
WAITING, UNNEEDED, UNRECORDED = "waiting", "unneeded", "unrecorded"
_NOTES = (
    "",
    "#POST",
    "#PUT",
    "#PATCH",
    "#DELETE",
    "#HEAD",
    "#OPTIONS",
    "#GET",
    "#form",
    "#video",
    "#prefetch",
)
_BY_LETTER = {"": "seed", "L": "link", "E": "requisite", "X": "tile", "R": "redirect", "P": "robots.txt"}
_BY_KIND = {Kind.PAGE: "link", Kind.NOFOLLOW: "nofollow link", Kind.ASSET: "requisite"}
_FALLBACK = "other scheme"
_MOST_NEAR_MISSES = 5
_DEEPEST = 30
_e, _r = entries.c, renders.c


class Hop(NamedTuple):
    kind: str
    url: str


class Render(NamedTuple):
    state: str
    device: str | None = None
    problem: str | None = None
    found_more: bool | None = None


class Finding(NamedTuple):
    """One way in which a crawl dealt with the URL: as a desktop, as a phone, or in a note such as `#POST`."""

    line: LogLine
    """Its time is 0 if that is not known."""
    path: list[Hop]
    renders: list[Render]
    location: str | None
    """Where it redirects to."""


class Met(NamedTuple):
    crawl: CrawlRecord
    url: str
    findings: list[Finding]


class Unmet(NamedTuple):
    url: str
    crawl: CrawlRecord | None
    """The latest whose scope holds the URL, or else the latest."""
    refusal: str | None
    """What that scope, or the stored robots.txt, would say to a link."""
    capture: Capture | None
    """One from a recording or an import."""
    near_misses: list[str]
    skipped_above: LogLine | None = None
    """The nearest folder above it that the crawl skipped, and whose page may have led to it."""


class _Step(NamedTuple):
    line: LogLine
    hops: list[Hop]
    """From `via` to it."""
    via: str | None
    place: log.Place = log.END
    is_page: bool = False

    @property
    def is_probe(self) -> bool:
        return self.hops[0].kind == "probe"


def spellings_of(typed: str) -> list[str]:
    """What a person may mean by an address, the likeliest first."""
    if re.match(r"(?i)\s*wss?://", typed):
        return ["ws" + Seed.parse("http" + typed.strip()[2:]).url.removeprefix("http").partition("?")[0]]
    seed = Seed.parse(typed)
    documents = list(filter(None, (seed.url, seed.fallback)))
    return [*(url + seed.route for url in documents if seed.route), *documents]


def latest_to_meet(archive: Archive, crawls: Sequence[CrawlRecord], spellings: Sequence[str]) -> Met | None:
    forms = [form for url in spellings for form in (url, *archive.masked_forms(url))]
    for sought in ([url for url in forms if "#" in url], [url for url in forms if "#" not in url]):
        for crawl in reversed(crawls) if sought else ():
            if met := _Records(archive, crawl).about(sought):
                return met
    return None


def unmet(archive: Archive, crawls: Sequence[CrawlRecord], spellings: Sequence[str]) -> Unmet:
    documents = [each for each in spellings if "#" not in each]
    origins = {urls.origin_of(seed) for crawl in crawls for seed in crawl.seeds}
    url = min(documents, key=lambda each: urls.origin_of(each) not in origins)
    if not urls.is_web(url):
        return Unmet(url, None, None, None, [])
    chosen = None
    refusal: str | None = None
    latest = {crawl.identity: crawl for crawl in crawls}
    for crawl in sorted(latest.values(), key=lambda crawl: -crawl.id):
        said = _Records(archive, crawl).scope().refusal(url, Kind.PAGE, 0, 0)
        if chosen is None or not said:
            chosen, refusal = crawl, said
        if not said:
            break
    # The key folds the scheme, `www`, a final slash, letter case and the order of arguments.
    keys = {key_of(url), key_of(url.partition("?")[0])}
    alike = ALL_CAPTURES.with_only_columns(captures.c.url).where(captures.c.key.in_(keys)).distinct()
    with archive.catalog.read() as connection:
        near = set(connection.scalars(alike.limit(10 * _MOST_NEAR_MISSES)))
    variants = _variants_of(url)
    near |= {step.line.url for crawl in crawls for step in _Records(archive, crawl).in_entries(variants)}
    capture = next(filter(None, map(archive.find, documents)), None)
    skipped = None
    if chosen and not refusal:
        refusal = Cause.ROBOTS.value if _is_forbidden(archive, chosen, url) else None
        skipped = _skipped_above(_Records(archive, chosen), url)
    return Unmet(url, chosen, refusal, capture, sorted(near - {*spellings})[:_MOST_NEAR_MISSES], skipped)


def why_missing(archive: Archive, crawls: Sequence[CrawlRecord], url: str) -> str | None:
    """In one sentence, if the crawls know of a reason. It is quick, since it searches no log."""
    steps = (step for crawl in reversed(crawls) for step in _Records(archive, crawl).in_entries([url]))
    if step := next(steps, None):
        line = step.line
        if line.state == State.QUEUED:
            return "A crawl has found it, but has not fetched it yet."
        verb = {State.SKIPPED: "skipped", State.FAILED: "could not fetch", State.DEAD: "could not fetch"}
        return f"The crawl {verb[State(line.state)]} it: {line.reason}." if line.state in verb else None
    found = unmet(archive, crawls, [url])
    if found.refusal:
        return f"The crawl skips links to it: {found.refusal}."
    above = found.skipped_above
    return f"The crawl skipped the page above it: {above.reason}." if above else None


def _is_forbidden(archive: Archive, crawl: CrawlRecord, url: str) -> bool:
    settings, address = crawl.settings or {}, urls.origin_of(url) + "/robots.txt"
    for _ in range(robots.MAX_REDIRECTS if settings.get("robots") != "ignore" else 0):
        if not (capture := archive.find(address)):
            break
        if capture.status == 200:
            with suppress(ArchiveError):
                agent = settings.get("user_agent", USER_AGENT)
                return not robots.Rules(address, archive.document(capture).content, agent).allow(url)
        if not (address := capture.location or ""):
            break
    return False


def _skipped_above(records: "_Records", url: str) -> LogLine | None:
    origin, segments = urls.origin_of(url), urls.path_of(url).split("/")[:_DEEPEST]
    folders = (origin + "/".join(segments[:end]) for end in range(2, len(segments) + 1))
    names = {folder + leaf for folder in folders for leaf in ("", "/", "/index.html")}
    skipped = (step.line for step in records.in_entries(names) if step.line.state == State.SKIPPED)
    return max(skipped, key=lambda line: len(line.url), default=None)


def _variants_of(url: str) -> set[str]:
    scheme, _, rest = url.partition("://")
    address, mark, query = rest.partition("?")
    bare = urls.without_www(address)
    paths = {bare, bare.removesuffix("/"), bare.removesuffix("/") + "/"}
    schemes = ("http", "https") if urls.is_http(url) else (scheme,)
    return {f"{s}://{www}{path}{mark}{query}" for s in schemes for www in ("", "www.") for path in paths}


class _Records:
    """Of one crawl. Its entries have an index, so the log is searched only for what they lack."""

    def __init__(self, archive: Archive, crawl: CrawlRecord) -> None:
        self._catalog = archive.catalog
        self._crawl = crawl

    def about(self, forms: Sequence[str]) -> Met | None:
        names = [url + note for url in forms for note in (("",) if "#" in url else _NOTES)]
        steps = self.in_entries(names) or self._in_log(names) or self._in_lists(names) or self._routes(forms)
        own = {
            url: [step for step in steps if url in (step.line.url, _document(step.line.url))] for url in forms
        }
        # A seed without a scheme may have failed under the first one.
        answered = (url for url in forms if any(step.line.status for step in own[url]))
        if url := next(chain(answered, filter(own.get, forms)), None):
            in_order = sorted(own[url], key=lambda step: (step.line.url, bool(step.line.device)))
            return Met(self._crawl, url, list(map(self._finding, in_order)))
        return None

    def scope(self) -> Scope:
        """The default one, if the crawl's settings were not stored."""
        stored, seeds = self._crawl.settings or {}, self._crawl.seeds
        scope = Scope(seeds, Settings())
        with suppress(UsageError, KeyError, TypeError):
            chosen = {name: stored[name] for name in ("scope", "include", "exclude", "filters")}
            scope = Scope(seeds, Settings(**chosen))
        # If it is retired, its successor knows where the seeds lead.
        alike = select(schema.crawls.c.id).where(schema.crawls.c.identity == self._crawl.identity)
        for entry in map(entry_of, self._rows(ENTRY, _e.crawl_id.in_(alike), IS_MOVED_SEED)):
            scope.follow_seed(entry.discovery.redirects[0], entry.url)
        return scope

    def in_entries(self, names: Collection[str]) -> list[_Step]:
        keys = [fingerprint_of(name, device) for name in names for device in (None, PHONE)]
        return self._entries_where(_e.fingerprint.in_(keys))

    def _entries_where(self, *conditions: ColumnElement[bool]) -> list[_Step]:
        steps = []
        for entry, outcome in map(
            known_of, self._rows(WITH_OUTCOME, _e.crawl_id == self._crawl.id, *conditions)
        ):
            found, line = entry.discovery, LogLine.of(entry, outcome)._replace(time=0)
            first, *rest = (*found.redirects, entry.url)
            kind = _BY_KIND.get(found.kind, found.kind.value)
            if found.via is None and (found.kind is Kind.SITEMAP or not (found.depth or found.nesting)):
                kind = "guess" if found.kind is Kind.SITEMAP else "seed"
            hops = [Hop(kind, first), *(Hop("redirect", url) for url in rest)]
            if rest and found.is_seed and (found.hops or "").startswith("I"):
                hops[1] = Hop(_FALLBACK, rest[0])
            elif rest and first == found.via:
                hops[:2] = [Hop("mobile version", rest[0])]
            line = line._replace(state=State.QUEUED) if outcome.state in PENDING else line
            steps.append(_Step(line, hops, found.via, is_page=found.is_page and bool(outcome.is_html)))
        return steps

    def _in_log(self, names: Collection[str]) -> list[_Step]:
        """The last word on each. A probe counts only if nothing else asked for the URL."""
        latest: dict[object, _Step] = {}
        for step in self._logged(set(names)):
            latest.setdefault((step.line.url, step.line.device, step.line.method, step.is_probe), step)
        return [step for step in latest.values() if not step.is_probe] or list(latest.values())

    def _logged(self, names: Collection[str], before: log.Place = log.END) -> Iterator[_Step]:
        for place, line in log.lines_about(self._catalog, self._crawl.id, names, before):
            kind = "link" if line.hops is None else _BY_LETTER.get(line.hops[-1:])
            if line.hops == "I" and not line.via and not line.url.endswith("/sitemap.xml"):
                kind = "probe"
            elif kind is None:
                kind = _FALLBACK if line.via in self._crawl.seeds else "sitemap" if line.via else "guess"
            is_page = kind not in ("requisite", "probe") and "html" in (line.media_type or "")
            yield _Step(line, [Hop(kind, line.url)], line.via, place, is_page)

    def _in_lists(self, names: Collection[str]) -> list[_Step]:
        """What a retired crawl left waiting, and what one without a log sent, missed or captured."""
        if not self._crawl.totals:
            return self._entries_where(_e.state == State.SENT, _e.url.in_(names))[:1]
        lines = [
            LogLine(
                0, url, State.QUEUED if state == "pending" else state, None, via, reason=reason, detail=detail
            )
            for url, state, reason, detail, via in self._retired(names)
            if not (state == State.PARTIAL and "#" in url)
        ] or [
            LogLine(0, url, State.DONE, status=capture.status)
            for url in names
            if (capture := self._capture_of(url, None))
        ]
        return [
            _Step(line, [Hop("seed" if line.url in self._crawl.seeds else "link", line.url)], line.via)
            for line in lines
        ]

    def _retired(self, names: Collection[str]) -> list[Problem]:
        with self._catalog.scan() as connection:
            lines = retirement.logged_lines(connection, self._crawl.id)
            return [Problem(*problem) for problem, *_ in lines if problem[0] in names]

    def _routes(self, forms: Sequence[str]) -> list[_Step]:
        """They are rendered and never fetched."""
        return [
            _Step(
                LogLine(0, url, State.DONE, device=device), [Hop("route", url)], _document(url), is_page=True
            )
            for url in forms
            for device in (None, PHONE)
            if "#" in url and self._renders_of(url, device)
        ]

    def _finding(self, step: _Step) -> Finding:
        line, shown = step.line, []
        capture = self._capture_of(line.url, line.device) if line.status and line.method == "GET" else None
        if capture and not line.time:
            about = {name: getattr(capture, name) for name in ("time", "size", "media_type", "digest")}
            line = line._replace(**about)
        if step.is_page and ((line.status or 0) < 300 or line.status == 304):
            shown = self._renders_of(line.url, line.device)
            shown = shown or [Render(UNRECORDED if self._crawl.totals else UNNEEDED, line.device)]
        return Finding(line, self._path_to(step), shown, capture.location if capture else None)

    def _renders_of(self, url: str, device: str | None) -> list[Render]:
        """A desktop's page may also have been shown at a phone's size."""
        if self._crawl.totals:
            if not self._capture_of(f"urn:pageinfo:{url}", device):
                return []
            listed = (
                each.reason
                for each in self._retired([url])
                if each.state == State.PARTIAL and not each.found_on
            )
            return [Render(RenderState.RENDERED, device, next(listed, None))]
        query = select(_r.state, _r.device, _r.problem, _r.found_more, _r.is_shared).order_by(_r.id)
        keys = [fingerprint_of(url), fingerprint_of(url, PHONE)]
        return [
            Render(WAITING if state in UNFINISHED else state, agent and PHONE, problem, found_more)
            for state, agent, problem, found_more, is_shared in self._rows(
                query, _r.crawl_id == self._crawl.id, _r.fingerprint.in_(keys)
            )
            if bool(agent and not is_shared) == bool(device)
        ]

    def _path_to(self, step: _Step) -> list[Hop]:
        backwards: list[Hop] = []
        seen = set()
        while (mark := (step.line.url, step.line.device, step.place)) not in seen:
            seen.add(mark)
            if step.line.device and (step.line.hops or "").endswith("R"):
                # A phone fetches the desktop's page again without its redirects.
                twin = self._fetched(step.line.url, None, step.place)
                step = twin if twin and twin.line.hops == step.line.hops else step
            backwards += reversed(step.hops)
            if step.via is None:
                break
            is_robots = step.via.endswith("/robots.txt") and step.hops[0].kind == "sitemap"
            if is_robots or not (source := self._fetched(step.via, step.line.device, step.place)):
                kind = "robots.txt" if is_robots else "seed" if step.via in self._crawl.seeds else "page"
                backwards.append(Hop(kind, step.via))
                break
            step = source
        return backwards[::-1]

    def _fetched(self, url: str, device: str | None, near: log.Place) -> _Step | None:
        """A page mostly stands shortly before its links, so a whole path costs one pass over the log."""
        listed = sorted(self.in_entries([url]), key=lambda step: step.line.device != device)
        logged = chain(self._logged([url], near), self._logged([url]) if near != log.END else ())
        fitting = (step for step in chain(listed, logged) if step.line.device in (device, None))
        return next(
            (step for step in fitting if step.line.state != State.SKIPPED and not step.is_probe), None
        )

    def _capture_of(self, url: str, device: str | None) -> Capture | None:
        latest = of_url(url).order_by(captures.c.time.desc()).limit(1)
        rows = self._rows(latest, warc_files.c.crawl == self._crawl.name, by_device(device))
        return Capture._make(rows[0]) if rows else None

    def _rows(
        self, query: Select[*tuple[Any, ...]], *conditions: ColumnElement[bool]
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        with self._catalog.read() as connection:
            return connection.execute(query.where(*conditions)).all()


def _document(url: str) -> str:
    return url.partition("#")[0]
