"""What a crawl tells its caller, while it runs and when it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from webkeep.frontier.history import Report
    from webkeep.frontier.log import LogLine
    from webkeep.model.verdict import Verdict
    from webkeep.model.verification import Verification


STOPPED, INTERRUPTED, CUT_OFF = "it was stopped", "it was interrupted", "it was cut off"


class Counts(NamedTuple):
    """As in `Progress`."""

    pages: int = 0
    urls: int = 0
    rendered: int = 0
    pending: int = 0
    problems: int = 0
    bytes_received: int = 0

    def plus(self, other: "Counts", times: int = 1) -> "Counts":
        return Counts(*(own + times * more for own, more in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Progress:
    """The figures of this run alone."""

    crawl: str
    """Its name."""
    seconds: float
    pages: int
    urls: int
    rendered: int
    pending: int
    """URLs to fetch, and pages that wait for the browser."""
    problems: int
    bytes_received: int
    latest_url: str


@dataclass(frozen=True)
class Summary:
    report: "Report"
    progress: Progress
    seed_errors: list[str]
    """A line for each seed that could not be archived."""
    mobile: "list[Verdict]"
    """How each section that was probed is published for phones."""
    check: "Verification | None" = None
    """What the closing check found, if there was one."""
    verdict: str | None = None
    """That in a sentence, or why it could not be made."""

    @property
    def is_complete(self) -> bool:
        """If not, running the same crawl again resumes it."""
        return self.report.crawl.reason is None


def latest_url(log: "Sequence[LogLine]") -> str:
    return next((line.url for line in reversed(log) if line.status), "")
