"""Which captures make up a site at one time, for one device."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from sqlalchemy import func, select

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, Capture, key_starts_with, subject_of
from webkeep.db.schema import captures, entries
from webkeep.frontier.history import History
from webkeep.model.errors import ArchiveError, WebkeepError
from webkeep.model.headers import Headers
from webkeep.model.links import Kind
from webkeep.model.seed import Seed
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.policy.variants import NAVIGATION, set_by_script
from webkeep.replay.cookies import public_cookies
from webkeep.replay.matcher import Matcher, Period, Wanted
from webkeep.replay.rules import has_block_pages

_c = captures.c


class Snapshot:
    """Picks the same capture for a URL as replay would."""

    def __init__(self, archive: Archive, when: Period | None = None, device: str | None = None) -> None:
        self.archive = archive
        self._when = when
        self._device = device
        self._matcher = Matcher(archive)
        self._preferred: int | None = None

    def prefer_crawl_of(self, page: str) -> None:
        """A moment between two crawls would otherwise mix one's pages with the other's parts."""
        self._preferred = capture.snapshot if self._when and (capture := self.final(page)) else None

    def captures(self) -> Iterator[Capture]:
        """One for each distinct request that has an answer."""
        query = ALL_CAPTURES.add_columns(_c.request_key).where(IS_WEB, _c.method.in_(["GET", "POST"]))
        has_blocks = has_block_pages(self.archive)
        rows = self.archive.rows(query.order_by(_c.url, _c.method, _c.request_key, _c.time), is_long=True)
        for _, alike in groupby(rows, lambda row: (row.url, row.method, row.request_key)):
            versions = [Capture._make(row[:-1]) for row in alike]
            if capture := self._best_of(versions, is_plain=not has_blocks):
                yield capture

    def variants(self) -> Iterator[tuple[Capture, bool]]:
        """What scripts were given for headers of their own, and whether the plain answer is the same."""
        named = select(_c.url, _c.variant).where(IS_WEB, _c.method == "GET", _c.variant != NAVIGATION)
        with self.archive.catalog.scan() as connection:
            for url, variant in connection.execute(named.distinct().order_by(_c.url, _c.variant)):
                if set_by_script(variant):
                    wanted = self._wanted(url)
                    plain, own = map(self._matcher.find, (wanted, replace(wanted, variant=variant)))
                    if own and own != plain and own.variant == variant and own.status < 300:
                        yield own, bool(plain and plain.digest == own.digest)

    def subjects_of(self, kind: str) -> set[str]:
        """The pages that have a `urn:` record of that kind."""
        return {subject_of(row.url) for row in self.archive.rows(ALL_CAPTURES.where(key_starts_with(kind)))}

    def mislabelled_scripts(self) -> set[str]:
        """Those that their servers called HTML."""
        query = select(entries.c.url).where(entries.c.kind == Kind.SCRIPT, entries.c.is_html)
        with self.archive.catalog.read() as connection:
            return set(connection.scalars(query))

    def has_run_scripts(self) -> bool:
        is_a_script = _c.media_type.contains("javascript") | key_starts_with("urn:pageinfo:")
        with self.archive.catalog.read() as connection:
            return connection.scalar(select(_c.id).where(is_a_script).limit(1)) is not None

    def cookies_on_arrival(self, home: str) -> list[str]:
        with suppress(ArchiveError):
            if capture := self._matcher.find(self._wanted(home)):
                return public_cookies(Headers(self.archive.head(capture)))
        return []

    def first(self, url: str) -> Capture | None:
        """The URL's own capture, which may be a redirect."""
        return self._matcher.under_either_scheme(self._wanted(url))

    def final(self, url: str) -> Capture | None:
        """At the end of its redirects."""
        for _ in range(MAX_REDIRECTS):
            capture = self.first(url)
            if capture is None or not capture.location:
                return capture if capture and capture.status < 400 else None
            url = capture.location
        return None

    def _wanted(self, url: str) -> Wanted:
        return Wanted(url, self._when, device=self._device, snapshot=self._preferred)

    def _best_of(self, versions: list[Capture], is_plain: bool) -> Capture | None:
        first = versions[0]
        if first.method != "GET":
            moment = self._when[1] if self._when else versions[-1].time
            return min(
                versions,
                key=lambda each: (each.status >= 300, each.device != self._device, abs(each.time - moment)),
            )
        if is_plain and len(versions) == 1 and first.status == 200 and not (first.device or self._device):
            return first
        capture = self._matcher.find(self._wanted(first.url))
        return capture if capture and capture.url == first.url else None


def start_page(archive: Archive, named: str | None = None) -> str:
    return start_seed(Snapshot(archive), named)[1]


def start_seed(snapshot: Snapshot, named: str | None, crawl: str | None = None) -> tuple[str, str]:
    """A URL to start from, and the page to which it leads.

    It is the one that is named, or else a seed of `crawl` or of the latest crawl, or else the first page.
    """
    archive = snapshot.archive
    if named:
        seed = Seed.parse(named)
        candidates = list(filter(None, (seed.url, seed.fallback)))
    else:
        latest_first = reversed(History(archive.catalog).crawls())
        crawls = sorted(latest_first, key=lambda each: each.name != crawl)  # A resumed one may be older.
        candidates = [seed for each in crawls for seed in each.seeds[:20]]
        pages = ALL_CAPTURES.where(IS_WEB, _c.status == 200, _c.method == "GET")
        order = (_c.media_type != "text/html", _c.time, func.length(_c.url))
        candidates += (each.url for each in archive.select(pages.order_by(*order), 20))
    for url in candidates:
        if capture := snapshot.final(url):
            return url, capture.url
    raise WebkeepError(
        f"{named or 'A start page'} is not in the archive. See what the archive has with 'webkeep list'."
    )


def text_as_shown(archive: Archive, page: Capture, url: str) -> list[str]:
    """Its lines after its scripts ran, if it was rendered. `url` may be one of its routes."""
    rendered = archive.made_of("text", url, archive.unchanged_since(page), page.device)
    return rendered.decode(errors="replace").splitlines() or archive.text(page)
