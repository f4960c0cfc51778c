"""What the stages put into the pipeline."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from webkeep.archive.captures import Capture
from webkeep.archive.packing import Packed
from webkeep.frontier.entry import Candidate, Decision, Discovery, Entry
from webkeep.frontier.renders import PageToRender, RenderOutcome
from webkeep.model.exchange import PriorCapture, Result
from webkeep.model.links import Findings
from webkeep.model.verdict import Verdict


class Fetched(NamedTuple):
    entry: Entry | None
    """None for an exchange that is only to be stored, such as that of robots.txt or of a POST."""
    result: Result
    earlier: Capture | None = None
    """What the archive had of it before this crawl."""
    prior: PriorCapture | None = None
    """Given if `result` is that capture, read back for its links."""
    ended: int = 0
    """When the last of it came."""
    origin: Discovery | None = None
    """How the crawl came to one that has no entry."""


class Parsed(NamedTuple):
    """What the pipeline makes of a `Fetched`."""

    fetched: Fetched
    found: Findings
    packed: Packed | None = None
    """None if there is nothing to store."""
    media_type: str = ""
    digest: str = ""


class Skipped(NamedTuple):
    """An entry that was refused when its turn came."""

    entry: Entry
    decision: Decision


class Rendered(NamedTuple):
    """What the browser made of a page, now or in the crawl since which it is unchanged."""

    page: PageToRender
    outcome: RenderOutcome
    found: Findings
    routes: Sequence[str]
    records: Sequence[Packed] = ()
    posted_forms: Collection[str] = ()
    wants_reload: bool = False
    """Whether it set a cookie and asked for itself again."""
    held_back: Sequence[Candidate] = ()
    """What it was refused in the earlier crawl."""


class Probed(NamedTuple):
    """It is now known how a part of a site treats phones."""

    verdict: Verdict
    candidates: Sequence[Candidate] = ()
    records: Sequence[Packed] = ()


class Blocked(NamedTuple):
    """A block page was let through before it could be known for one."""

    url: str
    time: int
    device: str | None


class Records(NamedTuple):
    """Records that webkeep made itself, and URLs that no response named."""

    records: Sequence[Packed] = ()
    candidates: Sequence[Candidate] = ()


Message = Fetched | Skipped | Rendered | Probed | Blocked | Records
Ready = Parsed | Skipped | Rendered | Probed | Blocked | Records
"""A message as disposition gets it."""
