"""What checks of the copy have found. The result for each page and snapshot is kept in the catalog."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from webkeep.archive.captures import CURATION, PATCH
from webkeep.db.catalog import Catalog
from webkeep.db.schema import captures, checks, edition, warc_files
from webkeep.model.reasons import Substitute
from webkeep.model.units import count_of, format_list

WALK = "walk"
_SUBSTITUTES: dict[str, str] = {
    Substitute.BLOCK_PAGE: "a block page",
    Substitute.SIGN_IN: "a sign-in page",
    Substitute.SAME_PAGE: "the same short page",
}
_SCREENS = {"dense": "high-density"}
_c = checks.c
_CAPTURED = select(captures.c.id).join(warc_files).where(warc_files.c.crawl.is_distinct_from(CURATION))
"""A curator's note changes nothing that was checked."""
_SHOWS_ITS_PAGE = _c.picture.is_not(None) & ~_c.view.startswith(WALK)
"""A walk's picture is of the page where it ended."""


@dataclass
class PageCheck:
    url: str
    captured: int = 0
    view: str = ""
    """Another screen than the usual one, or the walk that began here."""
    missing: list[str] = field(default_factory=list)
    """What a visitor would have been given, and a reader is not."""
    causes: dict[str, str] = field(default_factory=dict)
    remedies: dict[str, str] = field(default_factory=dict)
    """The cause and the remedy, by the URL in `missing`."""
    excused: dict[str, str] = field(default_factory=dict)
    """What else it lacks, and why that is no fault."""
    patched: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What a reader sees go wrong."""
    new_errors: list[str] = field(default_factory=list)
    other_errors: list[str] = field(default_factory=list)
    """Those that it had at capture too, or of which that is not known."""
    failed_actions: list[str] = field(default_factory=list)
    """Those that loaded something at capture, and whose control cannot be worked now."""
    text_likeness: float | None = None
    picture_likeness: float | None = None
    problem: str | None = None
    used: list[str] = field(default_factory=list, repr=False)
    basis: str = field(default="", repr=False)
    """A digest of what answered each of `used`. While that stays the same, so does the result."""
    picture: bytes | None = field(default=None, repr=False)

    @property
    def is_broken(self) -> bool:
        return bool(self.missing or self.faults or self.new_errors or self.failed_actions or self.problem)

    @property
    def is_a_walk(self) -> bool:
        return self.view.startswith(WALK)

    @property
    def name(self) -> str:
        if self.is_a_walk:
            return f"a click-through test from {self.url}"
        return f"{self.url} on a {_SCREENS.get(self.view, self.view)} screen" if self.view else self.url

    def complaints(self) -> list[str]:
        def lacks(url: str) -> str:
            return f"missing {url}" + (
                f", since {self.causes[url]}. {self.remedies[url]}" if url in self.causes else ""
            )

        return [
            *self.faults,
            *map(lacks, self.missing),
            *(f"new script error: {error}" for error in self.new_errors),
            *(f"cannot {action}" for action in self.failed_actions),
            *filter(None, [self.problem]),
        ]

    def as_json(self) -> dict[str, object]:
        return {
            name: value for name, value in asdict(self).items() if name not in ("picture", "used", "basis")
        }


def without_repeats(found: list[PageCheck]) -> list[PageCheck]:
    """Each fault once for its page, whichever screens show it.

    What a walk lacked on a page that has its own check is no fault of the page where it began.
    """
    placed = {url for each in found if not each.is_a_walk for url in each.missing}
    said: set[tuple[str, str, str]] = set()
    pared = list(found)
    for index, check in sorted(enumerate(found), key=lambda each: bool(each[1].view)):
        new: dict[str, Any] = {}
        for name in ("missing", "faults", "new_errors", "failed_actions"):
            lines = [line for line in getattr(check, name) if not (check.is_a_walk and line in placed)]
            new[name] = [line for line in lines if (check.url, name, line) not in said]
            said.update((check.url, name, line) for line in lines)
        pared[index] = replace(check, **new)
    return pared


@dataclass
class Verification:
    time: int
    records: int = 0
    damage: list[str] = field(default_factory=list)
    lost: dict[str, str | None] = field(default_factory=dict)
    """URLs that were captured and are gone, each with the page that held it."""
    restored: list[str] = field(default_factory=list)
    withheld: dict[str, str] = field(default_factory=dict)
    """Pages in whose place the site sent another, each with the reason."""
    was_shut_out: bool = False
    """Whether they show that the crawl was blocked, or that its session was not accepted."""
    total_pages: int | None = None
    """How many pages the copy has, whether checked or not. None if that is not known."""
    cut_short: int = 0
    """Pages that the crawl did not explore to their end."""
    forbidden: int = 0
    """Pages that the site links to, and that its robots.txt kept the crawl from."""
    is_incomplete: bool = False
    """Whether a crawl has more to fetch."""
    pages: list[PageCheck] = field(default_factory=list)
    unchanged: int = 0
    """How many of `pages` are results reused from an earlier run."""
    is_outdated: bool = False
    """Whether the archive has changed since."""

    @property
    def broken_pages(self) -> list[PageCheck]:
        return [page for page in self.pages if page.is_broken]

    @property
    def faults_by_page(self) -> list[PageCheck]:
        """Those of `broken_pages` that have something of their own to say."""
        return [page for page in without_repeats(self.pages) if page.is_broken]

    @property
    def is_broken(self) -> bool:
        return bool(self.damage or self.lost or self.was_shut_out or self.broken_pages)

    @property
    def opened(self) -> int:
        return len({page.url for page in self.pages if not page.is_a_walk})

    @property
    def is_whole(self) -> bool:
        """Whether it may speak for all of the copy."""
        covers_all = self.total_pages is not None and self.opened >= self.total_pages
        return covers_all and not (self.is_incomplete or self.is_outdated or self.withheld)

    def verdict(self, where: str = " in replay") -> str:
        """One sentence, which claims no more than was checked."""
        opened, walks = self.opened, sum(page.is_a_walk for page in self.pages)
        on_screens = len({page.url for page in self.pages if page.view and not page.is_a_walk})
        if self.total_pages is None or opened >= self.total_pages:
            pages = f"all {opened:,} pages" if self.total_pages and opened > 1 else count_of(opened, "page")
        else:
            pages = f"{opened:,} of {count_of(self.total_pages, 'page')}"
        covered = [f"{pages} opened{where}"]
        covered += [f"{on_screens:,} also at other screen sizes"] * bool(on_screens)
        covered += [count_of(walks, "click-through test")] * bool(walks)
        limits = [f"not every control was tried on {count_of(self.cut_short, 'page')}"] * bool(self.cut_short)
        limits += [f"robots.txt kept {count_of(self.forbidden, 'linked page')} out"] * bool(self.forbidden)
        limits += ["a crawl is incomplete"] * self.is_incomplete
        withheld = [
            f"{_SUBSTITUTES[reason]} in place of {count_of(count, 'page')}"
            for reason, count in Counter(self.withheld.values()).items()
        ]
        if withheld and not self.was_shut_out:
            limits.insert(0, f"the site sent {format_list(withheld)}")
        if self.is_broken:
            faulty = len({page.url for page in self.faults_by_page})
            found = [f"faults on {count_of(faulty, 'page')}"] * bool(faulty)
            found += ["damaged files"] * bool(self.damage)
            found += [count_of(len(self.lost), "lost URL")] * bool(self.lost)
            found += withheld * self.was_shut_out
            lead = f"The copy is broken, with {format_list(found)}"
        else:
            lead = "The copy works" if self.is_whole else "No fault was found"
        but = f", {'and' if self.is_broken else 'but'} {format_list(limits)}" if limits else ""
        return f"{lead}{but} ({', '.join(covered)})."

    def summary(self) -> dict[str, object]:
        names = ("records", "damage", "lost", "restored", "total_pages", "cut_short", "is_incomplete")
        return {name: getattr(self, name) for name in (*names, "withheld", "was_shut_out", "forbidden")}


class DatedCheck(NamedTuple):
    check: PageCheck
    time: int
    is_of_this_edition: bool
    """Whether no capture has been removed since."""
    is_of_a_whole_copy: bool
    """Whether nothing is known to be damaged, lost or withheld, and no crawl was incomplete."""


class Results:
    """Each row says how the archive stood when its result was last known to hold."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        with catalog.read() as connection:
            self.edition, self._last_capture = _marks(connection)

    def earlier(self, with_pictures: bool = False) -> dict[tuple[str, str], PageCheck]:
        """The latest for each URL and view."""
        return {(check.url, check.view): check for check, _ in self._latest_pages(with_pictures)}

    def latest(self) -> Verification | None:
        """All that is known. A fault stands until its page has been checked again."""
        with self._catalog.read() as connection:
            whole = connection.execute(select(_c.time, _c.as_of, _c.findings).where(_c.url == "")).first()
        if whole is None:
            return None
        rows = list(self._latest_pages(with_pictures=True))
        is_outdated = whole.as_of != self.as_of
        pages = [check for check, as_of in rows if check.is_broken or as_of == whole.as_of]
        return Verification(whole.time, **whole.findings, pages=pages, is_outdated=is_outdated)

    def dated(self, captured: tuple[int, int] | None = None) -> list[DatedCheck]:
        """The latest for each URL and view, or else for each of those captured in a period."""
        among = [_c.captured.between(*captured)] if captured else []
        latest = select(func.max(_c.id)).where(_c.url != "", *among).group_by(_c.url, _c.view)
        with self._catalog.read() as connection:
            whole = connection.scalar(select(_c.findings).where(_c.url == "")) or {}
            rows = connection.execute(select(_c.findings, _c.time, _c.as_of).where(_c.id.in_(latest))).all()
        is_whole = not any(map(whole.get, ("damage", "lost", "is_incomplete", "withheld")))
        found = without_repeats([PageCheck(**row.findings) for row in rows])
        return [
            DatedCheck(check, row.time, row.as_of.startswith(f"{self.edition} "), is_whole)
            for check, row in zip(found, rows, strict=True)
        ]

    def version(self) -> object:
        """It changes whenever a result does."""
        with self._catalog.read() as connection:
            return self.edition, *connection.execute(
                select(func.count(), func.max(_c.id), func.max(_c.time))
            ).one()

    def picture_of(self, url: str, captured: int) -> bytes | None:
        query = select(_c.picture).where(_c.url == url, _c.captured == captured, _SHOWS_ITS_PAGE)
        with self._catalog.read() as connection:
            picture: bytes | None = connection.scalar(query.order_by(_c.view).limit(1))
        return picture

    def pictured(self, urls: Iterable[str]) -> set[tuple[str, int]]:
        """Those captures of these pages for which `picture_of` has an answer."""
        query = select(_c.url, _c.captured).where(_c.url.in_(list(urls)), _SHOWS_ITS_PAGE)
        with self._catalog.read() as connection:
            return {(url, captured) for url, captured in connection.execute(query)}

    def save(self, pages: Iterable[PageCheck], time: int) -> None:
        with self._catalog.write() as connection:
            for page in pages:
                key = {"url": page.url, "view": page.view, "captured": page.captured}
                connection.execute(delete(checks).filter_by(**key))
                findings = {name: value for name, value in asdict(page).items() if name != "picture"}
                row = {"time": time, "as_of": self.as_of, "findings": findings, "picture": page.picture}
                connection.execute(insert(checks).values(**key, **row))

    def forget(self, keys: Iterable[tuple[str, str]]) -> None:
        with self._catalog.write() as connection:
            for url, view in keys:
                connection.execute(delete(checks).filter_by(url=url, view=view))

    def conclude(self, found: Verification, is_of_all: bool) -> None:
        """A run that looked at a part of the archive leaves standing what is known of the rest."""
        summary = found.summary()
        with self._catalog.write() as connection:
            before = connection.execute(select(_c.as_of, _c.findings).where(_c.url == "")).first()
            if not is_of_all:
                known = before.findings if before and before.as_of == self.as_of else {}
                summary["total_pages"] = known.get("total_pages")
                if known.get("withheld"):
                    summary |= {name: known[name] for name in ("withheld", "was_shut_out")}
                if summary["total_pages"] is not None:  # The verdict is still about every crawl.
                    limits = ("is_incomplete", "cut_short", "forbidden")
                    summary |= {name: max(known.get(name, 0), getattr(found, name)) for name in limits}
            if before and not found.records:
                summary |= {name: before.findings[name] for name in ("records", "damage", "lost")}
            connection.execute(delete(checks).where(_c.url == ""))
            row = {"url": "", "view": "", "captured": 0, "time": found.time, "as_of": self.as_of}
            connection.execute(insert(checks).values(**row, findings=summary))
            added = _CAPTURED.where(captures.c.id > self._last_capture)
            # Its own patches outdate nothing, since they only fill gaps.
            if not connection.scalar(
                added.where(~func.coalesce(warc_files.c.crawl, "").startswith(PATCH)).limit(1)
            ):
                now = f"{self.edition} {_marks(connection)[1]}"
                connection.execute(update(checks).where(_c.as_of == self.as_of).values(as_of=now))

    @property
    def as_of(self) -> str:
        return f"{self.edition} {self._last_capture}"

    def _latest_pages(self, with_pictures: bool) -> Iterable[tuple[PageCheck, str]]:
        latest = select(func.max(_c.id)).where(_c.url != "").group_by(_c.url, _c.view)
        query = select(_c.as_of, _c.findings, *[_c.picture] * with_pictures).where(_c.id.in_(latest))
        with self._catalog.read() as connection:
            rows = connection.execute(query.order_by(_c.url, _c.view)).all()
        return [
            (PageCheck(**row.findings, picture=row[2] if with_pictures else None), row.as_of) for row in rows
        ]


def broken_check(catalog: Catalog, urls: Iterable[str], captured: int, view: str) -> PageCheck | None:
    """What was last found wrong with one capture of a page, as it opens on a reader's usual screen."""
    query = select(_c.findings).where(_c.url.in_(urls), _c.captured == captured, _c.view.in_(["", view]))
    with catalog.read() as connection:
        found = [PageCheck(**each) for each in connection.scalars(query.order_by(_c.id.desc()))]
    return next((each for each in found if each.is_broken), None)


def _marks(connection: Connection) -> tuple[str, int]:
    """Removing a capture changes the first, and adding one the second."""
    last = connection.scalar(_CAPTURED.order_by(captures.c.id.desc()).limit(1))
    return connection.scalar(select(edition.c.token)) or "", last or 0
