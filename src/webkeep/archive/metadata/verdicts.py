"""What the archive knows of how pages are published for phones. Each finding is a record."""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import func, select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, key_starts_with
from webkeep.archive.packing import Packed, pack_json
from webkeep.db.schema import captures
from webkeep.model import clock
from webkeep.model.errors import ArchiveError, UsageError
from webkeep.model.json_input import parse_json
from webkeep.model.verdict import Method, Verdict

_URN = "urn:mobile:"
_MOST_READ = 200
_c = captures.c


class Finding(NamedTuple):
    method: str
    time: int

    @property
    def differs(self) -> bool:
        return self.method in (Method.DYNAMIC, Method.SEPARATE)


def section_of(url: str) -> str:
    """A host and the first folder on it. Sections are often run by different programs."""
    first, slash, _ = urls.path_of(url)[1:].partition("/")
    return f"{urls.origin_of(url)}/{first + slash if slash else ''}"


def record_of(verdict: Verdict) -> Packed:
    """The catalog lists the method as its title."""
    return pack_json(_URN + verdict.url, verdict.time, verdict.as_json(), verdict.method or "error")


def latest(archive: Archive, url: str, asked_as: str | None, since: int) -> Verdict | None:
    records = archive.versions(_URN + url, clock.now() + 1, _MOST_READ)
    verdicts = filter(None, (_read(archive, each) for each in records if each.time >= since))
    return next((each for each in verdicts if each.asked_as == asked_as), None)


def listed(archive: Archive, method: str | None, limit: int, offset: int) -> list[Verdict]:
    """The latest of each URL, the newest first."""
    newest = select(func.max(_c.id)).where(key_starts_with(_URN)).group_by(_c.url)
    query = ALL_CAPTURES.where(_c.id.in_(newest))
    if method:
        query = query.where(_c.title == method)
    records = archive.select(query.order_by(_c.id.desc()), limit, offset)
    return list(filter(None, (_read(archive, each) for each in records)))


def finding_for(archive: Archive, url: str, moment: int) -> Finding | None:
    """The finding nearest in time for the URL, or else its section, or else its host's topmost page."""
    on_host = key_starts_with(f"{_URN}{urls.origin_of(url)}/")
    query = select(_c.url, _c.title, _c.time).where(on_host, _c.title != "error")
    with archive.catalog.read() as connection:
        rows = connection.execute(query.order_by(func.abs(_c.time - moment)).limit(_MOST_READ)).all()
    probed = [(name.removeprefix(_URN), Finding(method, time)) for name, method, time in rows]
    nearest = [each for each in probed if section_of(each[0]) == section_of(url)]
    exact = [each for each in nearest if each[0] == url]
    best = exact or nearest or sorted(probed, key=lambda each: each[0].count("/"))
    return best[0][1] if best else None


def _read(archive: Archive, record: Capture) -> Verdict | None:
    with suppress(ArchiveError, UsageError, ValueError, LookupError, TypeError):
        verdict = Verdict.from_json(parse_json(archive.document(record).content))
        addresses = filter(None, (verdict.url, verdict.final_url, verdict.mobile_url))
        if all(urls.normalize(each) == each for each in addresses) and verdict.user_agent.isprintable():
            return verdict
    return None
