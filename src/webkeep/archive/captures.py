"""Finding captures in the catalog."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, FromClause, Select, case, func, or_, select

from webkeep import urls
from webkeep.archive.description import key_of
from webkeep.archive.recordings import is_a_recording
from webkeep.archive.storage.folder import IMPORTED_PREFIX
from webkeep.db.schema import captures, warc_files
from webkeep.extract.pdf import PDF
from webkeep.extract.response import HTML_TYPES
from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.model.errors import UsageError
from webkeep.model.exchange import FTP_LISTING
from webkeep.model.seed import Seed
from webkeep.policy import variants

CURATION, PATCH = "curation", "patch"
"""Prefixes of the crawl names under which curators' notes and a check's patches are stored."""
LABEL = "urn:label:"
_DOCUMENT_TYPES = frozenset({*HTML_TYPES, PDF, FTP_LISTING})
_FILE_TOKEN = len("-01234567.warc.gz")


class Capture(NamedTuple):
    """One response in the archive."""

    url: str
    method: str
    time: int
    """Microseconds since 1970. `date` is the same as a datetime."""
    status: int
    media_type: str
    title: str | None
    size: int
    """Bytes of the payload as it was sent, which may be compressed."""
    digest: str
    location: str | None
    """Where it redirects to."""
    truncated: str | None
    is_revisit: bool
    """Whether its payload is stored with an earlier capture."""
    device: str | None
    """`phone`, if it was captured as one."""
    crawl: str | None
    file: str
    offset: int
    length: int
    variant: str | None = None
    """The headers with which it was asked for, as a query string, if they are known."""

    @property
    def is_plain(self) -> bool:
        """Whether it was asked for without any headers of a script's own."""
        return not variants.set_by_script(self.variant)

    @property
    def is_recorded(self) -> bool:
        """Whether it comes from a person's own browsing."""
        return is_a_recording(self.crawl)

    @property
    def is_imported(self) -> bool:
        return self.file.startswith(IMPORTED_PREFIX)

    @property
    def source(self) -> str:
        """The name of the crawl or the import that brought it."""
        return source_of(self.file, self.crawl)

    @property
    def snapshot(self) -> int:
        """A number that the captures of one crawl share, or those of one file that another tool wrote."""
        return zlib.crc32((self.crawl or self.file).encode())

    @property
    def date(self) -> datetime:
        return clock.to_datetime(self.time)


def is_document(capture: Capture) -> bool:
    """Whether it is something to read, rather than a page's part, a redirect or an error."""
    is_readable = capture.media_type in _DOCUMENT_TYPES
    return is_readable and (capture.status, capture.method) == (200, "GET") and urls.is_web(capture.url)


def source_of(file: str, crawl: str | None = None) -> str:
    """The crawl's name, or an imported file's name without the ending that a purge changes."""
    return file[:-_FILE_TOKEN] if file.startswith(IMPORTED_PREFIX) else crawl or file


def subject_of(url: str) -> str:
    """The page that a `urn:` record is about. Any other URL is its own subject."""
    return url.split(":", 2)[-1] if url.startswith("urn:") else url


_c = captures.c
_OF_FILE = {"crawl": warc_files.c.crawl, "file": warc_files.c.name}
ALL_CAPTURES: Select[Any] = (
    select(*(_OF_FILE[name] if name in _OF_FILE else _c[name] for name in Capture._fields))
    .join_from(captures, warc_files)
    .where(_c.refers_to.is_(None))
)
"""It leaves out revisit records whose originals are missing, since those cannot be read."""

_NAME = warc_files.c.name
_SOURCE = case(
    (_NAME.startswith(IMPORTED_PREFIX), func.substr(_NAME, 1, func.length(_NAME) - _FILE_TOKEN)),
    else_=warc_files.c.crawl,
)
IS_WEB = or_(*(_c.url.startswith(f"{scheme}://") for scheme in urls.web_schemes()))
"""Not a screenshot or the like, whose URL starts with `urn:`."""
RENDERED_TEXT = "urn:text:"
IS_RENDERED_TEXT = _c.url.startswith(RENDERED_TEXT + "http")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which captures are meant. All the conditions that are given must hold."""

    url: str | None = None
    """Text that the URL contains, in any letter case. `*` stands for anything."""
    host: str | None = None
    """A host name, which takes in its subdomains."""
    status: str | None = None
    """Codes such as `200` or `4xx,5xx`."""
    media_type: str | None = None
    """Part of a type, such as `html` or `image`."""
    since: str | None = None
    until: str | None = None
    """Dates in UTC, as coarse as a year. Both ends are included."""
    crawl: str | None = None
    collection: str | None = None
    """Its name."""
    device: str | None = None
    """`desktop` or `phone`: as which it was captured."""

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = []
        if "urn:" not in (self.url or ""):
            conditions.append(~_c.url.startswith("urn:"))
        if self.url:
            escaped = self.url.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
            conditions.append(_c.url.ilike(f"%{escaped.replace('*', '%')}%", escape="\\"))
        if self.host:
            site = urls.surt(Seed.parse(self.host).url).partition(")")[0]
            conditions.append(or_(*(key_starts_with(site + mark) for mark in "),:")))
        if self.status:
            conditions.append(
                or_(*(_c.status.between(*status_range(code)) for code in self.status.split(",")))
            )
        if self.media_type:
            conditions.append(_c.media_type.contains(self.media_type.lower().rstrip("*"), autoescape=True))
        if self.since:
            conditions.append(_c.time >= clock.period(self.since)[0])
        if self.until:
            conditions.append(_c.time <= clock.period(self.until)[1])
        if self.crawl:
            conditions.append((warc_files.c.crawl == self.crawl) | (self.crawl == _SOURCE))
        if self.collection:
            labels = captures.alias()
            named = select(func.substr(labels.c.url, len(LABEL) + 1)).where(is_latest_of(LABEL, labels))
            conditions.append(_SOURCE.in_(named.where(labels.c.title == self.collection)))
        if self.device:
            conditions.append(by_device(PHONE if self.device == PHONE else None))
        return conditions


def by_any_method(url: str) -> Select[Any]:
    return ALL_CAPTURES.where(_c.key == key_of(url), _c.url == url)


def of_url(url: str) -> Select[Any]:
    return by_any_method(url).where(_c.method == "GET")


def as_a_reader_gets(url: str) -> Select[Any]:
    """A URL's versions. If it is a page, answers that scripts or images got there are left out."""
    other = captures.alias().c
    is_a_page = select(other.id).where(
        other.key == key_of(url), other.url == url, other.variant == variants.NAVIGATION
    )
    return of_url(url).where(
        or_(_c.variant.is_(None), _c.variant == variants.NAVIGATION, ~is_a_page.exists())
    )


def by_device(mark: str | None) -> ColumnElement[bool]:
    return _c.device == mark


def key_starts_with(prefix: str, at_least: str = "") -> ColumnElement[bool]:
    """As a range, which the index can serve. Keys are ASCII."""
    return (_c.key >= max(prefix, at_least)) & (_c.key < prefix + "\x7f")


def is_latest_of(prefix: str, table: FromClause = captures) -> ColumnElement[bool]:
    """Selects the latest record of each `urn:` address. The archive's own beat imported ones."""
    rivals, files = captures.alias(), warc_files.alias()
    best = select(rivals.c.id).join(files, files.c.id == rivals.c.file_id)
    best = best.where(rivals.c.key == table.c.key, rivals.c.url == table.c.url).correlate(table)
    best = best.order_by(files.c.name.startswith(IMPORTED_PREFIX), rivals.c.time.desc()).limit(1)
    return (table.c.key >= prefix) & (table.c.key < prefix + "\x7f") & (table.c.id == best.scalar_subquery())


def status_range(code: str) -> tuple[int, int]:
    code = code.strip().lower()
    if len(code) != 3 or not (code.isascii() and code.rstrip("x").isdigit()):
        raise UsageError(f"'{code}' is not a status. Write it as 200, 404 or 4xx.")
    return int(code.replace("x", "0")), int(code.replace("x", "9"))
