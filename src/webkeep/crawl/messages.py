"""What travels down the pipeline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from webkeep.frontier.entry import Candidate, Entry
from webkeep.frontier.renders import PageToRender, RenderState
from webkeep.model.exchange import PriorCapture, Result
from webkeep.model.links import Findings

if TYPE_CHECKING:
    from webkeep.archive.captures import Capture
    from webkeep.archive.packing import Packed


class Shown(NamedTuple):
    """What the browser made of a page."""

    page: PageToRender
    found: Findings
    routes: list[str]
    kind: str | None
    is_audit: bool = False
    found_more: bool = False
    problem: str | None = None
    wants_reload: bool = False
    """Whether it set a cookie and asked for itself again."""
    posted_forms: Collection[str] = ()
    state: RenderState = RenderState.RENDERED
    was_rendered: bool = True
    """Now, or in the crawl since which it is unchanged."""


@dataclass(slots=True)
class Visit:
    entry: Entry | None
    """None for an exchange that no link asked for, such as that of robots.txt."""
    result: Result
    refusal: Candidate | None = None
    """Why the crawl chose not to fetch it after all."""
    earlier: "Capture | None" = None
    """What the archive had of it before this crawl."""
    held: PriorCapture | None = None
    """Given if `result` is that capture, read back for its links."""
    weight: int = 0
    """The bytes for which it counts in the pipeline's bounds."""
    packed: "Packed | None" = None
    """None if there is nothing to store."""
    media_type: str = ""
    digest: str = ""
    found: Findings = field(default_factory=Findings)
    shown: Shown | None = None
    records: "Sequence[Packed]" = ()
    """What webkeep made itself, such as a screenshot."""
    is_committed: bool = False
