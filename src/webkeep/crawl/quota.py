"""Whether a further page may be started."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

from webkeep import urls
from webkeep.frontier.entry import Discovery
from webkeep.model.links import REQUISITES
from webkeep.model.settings import Settings

GRACE = 2.0
"""Seconds that a stopping crawl spends on the requisites of the pages that it has."""
_MOST_OWED = 200


class PageBudget:
    """Holds pages back at the limits, while the crawl winds down, and while requisites lag.

    Requisites are never held back, so that the pages in a stopped crawl are whole.
    """

    def __init__(self, settings: Settings, is_over_size: Callable[[], bool]) -> None:
        self.closed = False
        self.spent_hosts: dict[str, str] = {}
        """Each with the option whose limit it reached."""
        self._settings = settings
        self._is_over_size = is_over_size
        self._left = settings.max_pages
        self._owed: Counter[str] = Counter()
        self._pages: Counter[str] = Counter()
        self._began: dict[str, float] = {}

    @property
    def is_spent(self) -> bool:
        return self._left == 0

    def allows(self, host: str) -> bool:
        is_waiting = self._owed.get(host, 0) > _MOST_OWED
        return self.has_room_for(host) and not (self.closed or self._is_over_size() or is_waiting)

    def has_room_for(self, host: str) -> bool:
        if host not in self._began:
            return not self.is_spent
        if self._pages[host] >= self._settings.max_host_pages:
            self.spent_hosts[host] = "--max-host-pages"
        elif monotonic() - self._began[host] >= self._settings.max_host_time:
            self.spent_hosts[host] = "--max-host-time"
        return not (self.is_spent or host in self.spent_hosts)

    def spend(self, host: str) -> None:
        """A host's errors and redirects count too, since there may be no end to those."""
        self._pages[host] += 1
        self._began.setdefault(host, monotonic())
        if self._left is not None:
            self._left -= 1

    def refund(self) -> None:
        """For a link that turned out to be no page: a redirect, an error, or forbidden."""
        if self._left is not None:
            self._left += 1

    def note_queued(self, host: str, discovery: Discovery) -> None:
        if debtor := _waiting_host(host, discovery):
            self._owed[debtor] += 1

    def note_taken(self, host: str, discovery: Discovery) -> None:
        if debtor := _waiting_host(host, discovery):
            self._owed[debtor] -= 1
            if self._owed[debtor] <= 0:
                del self._owed[debtor]

    def forgive(self) -> None:
        """Stops waiting for requisites that will not come in this run."""
        self._owed.clear()


def _waiting_host(host: str, discovery: Discovery) -> str | None:
    """The other host whose page needs this requisite. A host's own requisites go first anyway."""
    if discovery.kind in REQUISITES and discovery.via and (page_host := urls.host_of(discovery.via)) != host:
        return page_host
    return None
