"""The limits on pages: `--max-pages`, `--max-host-pages` and `--max-host-time`. Requisites are free."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from time import monotonic

from webkeep import urls
from webkeep.frontier.entry import Change, Entry, Finished, State
from webkeep.model.settings import Settings

ALL_HOSTS = ""


class PageQuota(ABC):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._charged: set[int] = set()

    @abstractmethod
    def allows(self, host: str) -> bool:
        """Whether the scheduler may start one more of the pages that it has claimed there."""

    @abstractmethod
    def charge_route(self, host: str) -> bool:
        """A route counts as a page. Says whether there was room for it."""

    @abstractmethod
    def _add(self, pages: Mapping[str, int]) -> None:
        """By host, and under `ALL_HOSTS` for the whole crawl. A refund is negative."""

    def charge(self, page: Entry) -> None:
        """Only once for each claim."""
        if page.id not in self._charged:
            self._charged.add(page.id)
            self._add({urls.host_of(page.url): 1, ALL_HOSTS: 1})

    def give_back(self, unfetched: Iterable[Entry]) -> None:
        refunds: Counter[str] = Counter()
        for entry in filter(self._was_charged, unfetched):
            refunds.subtract((urls.host_of(entry.url), ALL_HOSTS))
        self._add(refunds)

    def settle(self, finished: Iterable[Finished]) -> None:
        self._add(self._refunds(finished))

    def _refunds(self, finished: Iterable[Finished]) -> Counter[str]:
        """An error or a redirect is no page, but counts against its host, which may have no end of them."""
        refunds: Counter[str] = Counter()
        for entry, outcome in finished:
            is_page = 200 <= (outcome.status or 0) < 300 and outcome.change is not Change.NOT_DUE
            if self._was_charged(entry) and not is_page:
                refunds[ALL_HOSTS] -= 1
                refunds[urls.host_of(entry.url)] -= outcome.state is State.SKIPPED
        return refunds

    def _was_charged(self, entry: Entry) -> bool:
        was_charged = entry.id in self._charged
        self._charged.discard(entry.id)
        return was_charged

    def _limit_reached(self, host: str, pages: int, seconds: float) -> str | None:
        """The option that forbids one more page, after so many in such a time."""
        s = self._settings
        if host == ALL_HOSTS:
            return "--max-pages was reached" if s.max_pages is not None and pages >= s.max_pages else None
        if pages >= s.max_host_pages:
            return f"--max-host-pages was reached on {host}"
        return f"--max-host-time was reached on {host}" if seconds >= s.max_host_time else None


class LocalQuota(PageQuota):
    """While `awaits_sign_in` says so, it allows no page."""

    def __init__(self, settings: Settings, awaits_sign_in: Callable[[], bool] = lambda: False) -> None:
        super().__init__(settings)
        self._awaits_sign_in = awaits_sign_in
        self._pages: Counter[str] = Counter()
        self._began: dict[str, float] = {}
        self._refused: dict[str, None] = {}

    @property
    def spent(self) -> str | None:
        return self._limit_on(ALL_HOSTS)

    @property
    def spent_hosts(self) -> list[str]:
        """In words, for those that had more pages."""
        return list(filter(None, map(self._limit_on, self._refused)))

    def allows(self, host: str) -> bool:
        return not self._awaits_sign_in() and self._has_room(host)

    def charge_route(self, host: str) -> bool:
        if has_room := self._has_room(host):
            self._add({host: 1, ALL_HOSTS: 1})
        return has_room

    def _has_room(self, host: str) -> bool:
        if is_spent := self._limit_on(host):
            self._refused[host] = None
        return not (is_spent or (self._settings.max_pages and self.spent))

    def _limit_on(self, host: str) -> str | None:
        began = self._began.get(host)
        return None if began is None else self._limit_reached(host, self._pages[host], monotonic() - began)

    def _add(self, pages: Mapping[str, int]) -> None:
        for host, count in pages.items():
            self._pages[host] += count
            if host not in self._began:
                self._began[host] = monotonic()
