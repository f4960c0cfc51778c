"""The one stream from which progress, notices, the live log and a cluster's metrics are made."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from webkeep.crawl.messages import Ready
from webkeep.crawl.progress import Counts
from webkeep.frontier.log import LogLine

E = TypeVar("E")


class Notice(NamedTuple):
    """A line that the user should see."""

    text: str


class Committing(NamedTuple):
    """The links of these messages are about to reach the store."""

    messages: Sequence[Ready]


class Committed(NamedTuple):
    log: Sequence[LogLine]
    counts: Counts
    """What the batch adds."""


class Events:
    """Listeners are called at once, on the crawl's loop. The engine's own work never depends on one."""

    def __init__(self) -> None:
        self._listeners: defaultdict[type, list[Callable[[Any], object]]] = defaultdict(list)

    def on(self, kind: type[E], listener: Callable[[E], object]) -> None:
        self._listeners[kind].append(listener)

    def emit(self, event: object) -> None:
        for listener in self._listeners[type(event)]:
            listener(event)

    def notify(self, text: str) -> None:
        self.emit(Notice(text))
