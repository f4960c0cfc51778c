"""What travels down the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from webkeep.frontier.entry import Entry
from webkeep.frontier.renders import PageToRender
from webkeep.model.exchange import Result
from webkeep.model.links import Findings

if TYPE_CHECKING:
    from webkeep.archive.packing import Packed


class Shown(NamedTuple):
    """What the browser made of a page."""

    page: PageToRender
    found: Findings
    routes: list[str]
    kind: str | None
    is_audit: bool
    found_more: bool
    problem: str | None
    wants_reload: bool
    """Whether it set a cookie and asked for itself again."""
    posted_forms: set[str]


@dataclass(slots=True)
class Visit:
    entry: Entry | None
    """None for an exchange that no link asked for, such as that of robots.txt."""
    result: Result
    refusal: str | None = None
    """Why the crawl chose not to fetch it after all."""
    weight: int = 0
    """The bytes for which it counts in the pipeline's bounds."""
    packed: "Packed | None" = None
    found: Findings = field(default_factory=Findings)
    shown: Shown | None = None
    records: "Sequence[Packed]" = ()
    """What webkeep made itself, such as a screenshot."""
    is_committed: bool = False
