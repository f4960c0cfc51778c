"""Shows a crawl's progress on standard error: live on a terminal, and otherwise as plain lines."""

import os
import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from webkeep.cli.output import warn
from webkeep.model.harmless import harmless
from webkeep.model.units import count_of, format_duration, format_size

if TYPE_CHECKING:
    from rich.live import Live

    from webkeep.crawl.progress import Progress
    from webkeep.frontier.log import LogLine

_PLAIN_INTERVAL, _LIVE_INTERVAL = 5.0, 0.2
_MOST_LINES_HELD = 1000


class ProgressView:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._live: Live | None = None
        self._due = _PLAIN_INTERVAL
        self._lines: list[LogLine] = []

    def close(self) -> None:
        """Clears the way for a summary. The next progress begins anew."""
        self._print_lines()
        if self._live:
            self._live.stop()
        self._live, self._due = None, _PLAIN_INTERVAL

    def notice(self, text: str) -> None:
        self._print_lines()
        self._print(text)

    def log(self, line: "LogLine") -> None:
        """Lines wait for the next progress, since the display is drawn again after each print."""
        self._lines.append(line)
        if len(self._lines) >= _MOST_LINES_HELD:
            self._print_lines()

    def progress(self, progress: "Progress") -> None:
        self._print_lines()
        if self._live is None and not self._quiet and sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live, self._due = Live(console=Console(stderr=True), transient=True, auto_refresh=False), 0
            self._live.start()
        if self._quiet or progress.seconds < self._due:
            return
        self._due = progress.seconds + (_LIVE_INTERVAL if self._live else _PLAIN_INTERVAL)
        figures = (
            f"{format_duration(progress.seconds)}: {count_of(progress.pages, 'page')}, "
            f"{count_of(progress.urls, 'URL')} ({progress.urls / max(progress.seconds, 1):,.0f}/s), "
            f"{format_size(progress.bytes_received)}, {progress.pending:,} to go"
            + (f", {progress.rendered:,} rendered" if progress.rendered else "")
            + (f", {progress.problems:,} dead or failed" if progress.problems else "")
        )
        if self._live:
            from rich.console import Group
            from rich.text import Text

            latest = Text(harmless(progress.latest_url), "dim", no_wrap=True, overflow="ellipsis")
            self._live.update(Group(Text(figures, "bold"), latest), refresh=True)
        else:
            self._print(figures)

    def _print_lines(self) -> None:
        if lines := self._lines:
            from webkeep.cli.log_formats import as_text

            self._lines = []
            self._print("\n".join(map(as_text, lines)))

    def _print(self, text: str) -> None:
        if self._live:
            self._live.console.out(harmless(text), highlight=False)
            return
        try:
            warn(text)
        except BrokenPipeError:  # Its reader has left, which is no reason to end the crawl.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), sys.stderr.fileno())


def follow(shares: Iterable[float], what: str) -> None:
    """Runs some work to its end, and says how far it is once it turns out to take a while."""
    due = time.monotonic() + 1
    for share in shares:
        if time.monotonic() > due:
            warn(f"{what}: {share:.0%}")
            due = time.monotonic() + _PLAIN_INTERVAL
