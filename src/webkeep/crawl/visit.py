"""What travels down the pipeline."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from webkeep.frontier.entry import Entry
from webkeep.model.exchange import Result
from webkeep.model.links import Findings

if TYPE_CHECKING:
    from webkeep.archive.packing import Packed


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
