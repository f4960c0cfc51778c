"""What a verification found, and how the latest is kept."""

from dataclasses import asdict, dataclass, field

from sqlalchemy import delete, insert, select

from webkeep.db.catalog import Catalog
from webkeep.db.schema import checks

LEAST_TEXT_LIKENESS = 0.5


@dataclass
class PageCheck:
    url: str
    captured: int = 0
    missing: list[str] = field(default_factory=list)
    """What the page asked for and the archive lacks."""
    excused: dict[str, str] = field(default_factory=dict)
    """What else it lacks, and why that is not the archive's fault."""
    patched: list[str] = field(default_factory=list)
    new_errors: list[str] = field(default_factory=list)
    other_errors: list[str] = field(default_factory=list)
    """Those of a page that was not rendered at capture, so that nobody knows whether they are new."""
    failed_actions: list[str] = field(default_factory=list)
    """Those that loaded something at capture, and whose control cannot be worked now."""
    text_likeness: float | None = None
    picture_likeness: float | None = None
    problem: str | None = None
    picture: bytes | None = field(default=None, repr=False)

    @property
    def is_broken(self) -> bool:
        differs = self.text_likeness is not None and self.text_likeness < LEAST_TEXT_LIKENESS
        return bool(self.missing or self.new_errors or self.failed_actions or self.problem or differs)

    def as_json(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "picture"}


@dataclass
class Verification:
    time: int
    records: int = 0
    damage: list[str] = field(default_factory=list)
    lost: dict[str, str | None] = field(default_factory=dict)
    """URLs that were captured and are gone, each with the page that held it."""
    restored: list[str] = field(default_factory=list)
    pages: list[PageCheck] = field(default_factory=list)

    @property
    def broken_pages(self) -> list[PageCheck]:
        return [page for page in self.pages if page.is_broken]

    @property
    def is_broken(self) -> bool:
        return bool(self.damage or self.lost or self.broken_pages)

    def summary(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("records", "damage", "lost", "restored")}


def store(catalog: Catalog, verification: Verification) -> None:
    """The first row is about the archive as a whole."""
    rows = [{"is_broken": verification.is_broken, "findings": verification.summary(), "picture": None}]
    rows += [
        {"is_broken": each.is_broken, "findings": each.as_json(), "picture": each.picture}
        for each in verification.pages
    ]
    with catalog.write() as connection:
        connection.execute(delete(checks))
        connection.execute(insert(checks).values(time=verification.time), rows)


def latest(catalog: Catalog) -> Verification | None:
    with catalog.read() as connection:
        rows = connection.execute(select(checks).order_by(checks.c.id)).all()
    if not rows:
        return None
    pages = [PageCheck(**row.findings, picture=row.picture) for row in rows[1:]]
    return Verification(rows[0].time, **rows[0].findings, pages=pages)
