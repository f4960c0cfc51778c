"""Whether a further page may be started."""

from collections import Counter
from collections.abc import Callable

from webkeep import urls
from webkeep.frontier.entry import Standing
from webkeep.model.links import REQUISITES

_MOST_OWED = 200


class PageBudget:
    """Holds pages back at `--max-pages`, while the crawl winds down, and while requisites lag.

    Requisites are never held back, so that the pages in a stopped crawl are whole.
    """

    def __init__(self, max_pages: int | None, is_over_size: Callable[[], bool]) -> None:
        self.closed = False
        self._is_over_size = is_over_size
        self._left = max_pages
        self._owed: Counter[str] = Counter()

    @property
    def is_spent(self) -> bool:
        return self._left == 0

    def allows(self, host: str) -> bool:
        return not (
            self.closed or self.is_spent or self._is_over_size() or self._owed.get(host, 0) > _MOST_OWED
        )

    def spend(self) -> None:
        if self._left is not None:
            self._left -= 1

    def refund(self) -> None:
        """For a link that turned out to be no page: a redirect, an error, or forbidden."""
        if self._left is not None:
            self._left += 1

    def note_queued(self, host: str, standing: Standing) -> None:
        if debtor := _waiting_host(host, standing):
            self._owed[debtor] += 1

    def note_taken(self, host: str, standing: Standing) -> None:
        if debtor := _waiting_host(host, standing):
            self._owed[debtor] -= 1
            if self._owed[debtor] <= 0:
                del self._owed[debtor]

    def forgive(self) -> None:
        """Stops waiting for requisites that will not come in this run."""
        self._owed.clear()


def _waiting_host(host: str, standing: Standing) -> str | None:
    """The other host whose page needs this requisite. A host's own requisites go first anyway."""
    if standing.kind in REQUISITES and standing.via and (page_host := urls.host_of(standing.via)) != host:
        return page_host
    return None
