"""What a crawl tells its caller, while it runs and when it ends."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from webkeep.frontier.history import Report
    from webkeep.model.verdict import Verdict


STOPPED, INTERRUPTED = "it was stopped", "it was interrupted"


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

    @property
    def is_complete(self) -> bool:
        """If not, running the same crawl again resumes it."""
        return self.report.crawl.reason is None
