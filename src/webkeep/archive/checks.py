"""Keeps the results of checks in the catalog, for each page and snapshot."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from webkeep.archive.captures import CURATION, PATCH
from webkeep.db.catalog import Catalog
from webkeep.db.schema import captures, checks, edition, warc_files
from webkeep.model.verification import WALK, PageCheck, Verification, without_repeats

_c = checks.c
_CAPTURED = select(captures.c.id).join(warc_files).where(warc_files.c.crawl.is_distinct_from(CURATION))
"""A curator's note changes nothing that was checked."""
_SHOWS_ITS_PAGE = _c.picture.is_not(None) & ~_c.view.startswith(WALK)
"""A walk's picture is of the page where it ended."""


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
                    summary["held_back"] = known.get("held_back", {}) | found.held_back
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
