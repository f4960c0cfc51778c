"""Which captures make up a site at one time, for one device."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from sqlalchemy import func, select

from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, IS_WEB, Capture
from webkeep.db.schema import captures
from webkeep.frontier.history import History
from webkeep.model.errors import WebkeepError
from webkeep.model.seed import Seed
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.policy.variants import NAVIGATION, set_by_script
from webkeep.replay.matcher import Matcher, Period, Wanted

_c = captures.c


class Snapshot:
    """It answers as replay does."""

    def __init__(self, archive: Archive, when: Period | None = None, device: str | None = None) -> None:
        self.archive = archive
        self._when = when
        self._device = device
        self._matcher = Matcher(archive)

    def captures(self) -> Iterator[Capture]:
        """One for each distinct request that has an answer other than an error."""
        query = ALL_CAPTURES.add_columns(_c.request_key).where(IS_WEB, _c.method.in_(["GET", "POST"]))
        with self.archive.catalog.scan() as connection:
            blocks = select(_c.id).where(_c.key.between("urn:block-page:", "urn:block-page;"))
            has_blocks = connection.scalar(blocks.limit(1))
            rows = connection.execute(query.order_by(_c.url, _c.method, _c.request_key, _c.time))
            for _, alike in groupby(rows, lambda row: (row.url, row.method, row.request_key)):
                versions = [Capture._make(row[:-1]) for row in alike]
                if (capture := self._best_of(versions, is_plain=not has_blocks)) and capture.status < 400:
                    yield capture

    def variants(self) -> Iterator[Capture]:
        """What scripts were given where it is not what `captures` has for their URL."""
        named = select(_c.url, _c.variant).where(IS_WEB, _c.method == "GET", _c.variant != NAVIGATION)
        with self.archive.catalog.scan() as connection:
            for url, variant in connection.execute(named.distinct().order_by(_c.url, _c.variant)):
                if set_by_script(variant):
                    wanted = Wanted(url, self._when, device=self._device)
                    plain, own = map(self._matcher.find, (wanted, replace(wanted, variant=variant)))
                    if (
                        own
                        and own.variant == variant
                        and own.status < 300
                        and not (plain and plain.digest == own.digest)
                    ):
                        yield own

    def final(self, url: str) -> Capture | None:
        """At the end of its redirects."""
        for _ in range(MAX_REDIRECTS):
            wanted = Wanted(url, self._when, device=self._device)
            capture = self._matcher.find(wanted) or self._matcher.under_other_scheme(wanted)
            if capture is None or not capture.location:
                return capture if capture and capture.status < 400 else None
            url = capture.location
        return None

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
        capture = self._matcher.find(Wanted(first.url, self._when, device=self._device))
        return capture if capture and capture.url == first.url else None


def start_page(archive: Archive, named: str | None = None, snapshot: Snapshot | None = None) -> str:
    """The one that is named, or else the latest crawl's first seed, or else the first page captured."""
    snapshot = snapshot or Snapshot(archive)
    if named:
        seed = Seed.parse(named)
        candidates = list(filter(None, (seed.url, seed.fallback)))
    else:
        latest_first = reversed(History(archive.catalog).crawls())
        candidates = [seed for crawl in latest_first for seed in crawl.seeds[:20]]
        pages = select(_c.url).where(IS_WEB, _c.status == 200, _c.method == "GET")
        with archive.catalog.read() as connection:
            order = (_c.media_type != "text/html", _c.time, func.length(_c.url))
            candidates += connection.scalars(pages.order_by(*order).limit(20))
    for url in candidates:
        if capture := snapshot.final(url):
            return capture.url
    raise WebkeepError(f"{named or 'A start page'} is not in the archive. See what is with 'webkeep list'.")


def text_as_shown(archive: Archive, page: Capture, url: str) -> list[str]:
    """Its lines after its scripts ran, if it was rendered. `url` may be one of its routes."""
    rendered = archive.made_of("text", url, archive.unchanged_since(page), page.device)
    return rendered.decode(errors="replace").splitlines() or archive.text(page)
