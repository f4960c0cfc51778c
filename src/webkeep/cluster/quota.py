"""The limits on pages, across all workers. A page is paid for when it is claimed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import text

from webkeep import urls
from webkeep.crawl.quota import PageBudget
from webkeep.db.catalog import Catalog
from webkeep.db.cluster import NOW
from webkeep.frontier.entry import Change, Discovery, Entry, Outcome, State
from webkeep.model.links import PAGES
from webkeep.model.settings import Settings

_ALL_HOSTS = ""
_DRAW = text(
    f"""INSERT INTO allowances SELECT :run, *, {NOW.name}
    FROM unnest(CAST(:hosts AS text[]), CAST(:pages AS bigint[])) ORDER BY 2
    ON CONFLICT (run_id, host) DO UPDATE SET drawn = allowances.drawn + excluded.drawn
    RETURNING host, drawn, {NOW.name} - began"""
)


class Allowance:
    def __init__(self, catalog: Catalog, run_id: int, settings: Settings) -> None:
        self._catalog = catalog
        self._run_id = run_id
        self._settings = settings
        self._paid: set[int] = set()

    def pay_for(self, claimed: Sequence[Entry]) -> dict[str | None, list[Entry]]:
        """Returns those that are beyond a limit: under a host's reason, or under None for `--max-pages`."""
        pages = [entry for entry in claimed if entry.discovery.kind in PAGES]
        self._paid.update(entry.id for entry in pages)
        beyond: dict[str | None, list[Entry]] = {}
        for entry, why in zip(pages, self.draw([urls.host_of(entry.url) for entry in pages]), strict=True):
            if why is not None:
                beyond.setdefault(why or None, []).append(entry)
        return beyond

    def draw(self, hosts: list[str]) -> list[str | None]:
        """A page on each. For one that is too many, its host's reason, or else an empty one."""
        s, wanted = self._settings, Counter(hosts)
        wanted[_ALL_HOSTS] = len(hosts)
        room, reasons = {_ALL_HOSTS: len(hosts)}, {}
        for host, drawn, seconds in self._add(wanted):
            is_late = bool(host) and seconds >= s.max_host_time
            room[host] = (
                0 if is_late else (s.max_host_pages if host else s.max_pages or 0) - drawn + wanted[host]
            )
            reasons[host] = f"{'--max-host-time' if is_late else '--max-host-pages'} was reached on {host}"
        refusals: list[str | None] = []
        for host in hosts:
            refusals.append(reasons[host] if room[host] <= 0 else "" if room[_ALL_HOSTS] <= 0 else None)
            room[host] -= 1
            room[_ALL_HOSTS] -= refusals[-1] is None
        return refusals

    def give_back(self, unfetched: Iterable[Entry]) -> None:
        self.undraw([urls.host_of(entry.url) for entry in unfetched if self._was_paid(entry)])

    def undraw(self, hosts: list[str]) -> None:
        self._add({host: -pages for host, pages in Counter(hosts).items()} | {_ALL_HOSTS: -len(hosts)})

    def settle(self, finished: Iterable[tuple[Entry, Outcome]]) -> None:
        """A link that turned out to be no page counts against its host alone, if it was asked for."""
        refunds: Counter[str] = Counter()
        for entry, outcome in finished:
            if self._was_paid(entry):
                refunds[urls.host_of(entry.url)] -= outcome.state is State.SKIPPED
                refunds[_ALL_HOSTS] -= (
                    not 200 <= (outcome.status or 0) < 300 or outcome.change is Change.NOT_DUE
                )
        self._add(refunds)

    def _was_paid(self, entry: Entry) -> bool:
        was_paid = entry.id in self._paid
        self._paid.discard(entry.id)
        return was_paid

    def _add(self, pages: Mapping[str, int]) -> Sequence[tuple[str, int, float]]:
        pages = {host: count for host, count in pages.items() if count and (host or self._settings.max_pages)}
        if not pages:
            return []
        with self._catalog.read() as connection:
            rows = connection.execute(
                _DRAW, {"run": self._run_id, "hosts": [*pages], "pages": [*pages.values()]}
            )
            return [(host, drawn, seconds) for host, drawn, seconds in rows]


class PrepaidBudget(PageBudget):
    """The scheduler's pages are paid for already. Only a route is paid for as it is rendered."""

    def __init__(self, settings: Settings, allowance: Allowance) -> None:
        super().__init__(settings, lambda: False)
        self._allowance = allowance

    def allows(self, host: str) -> bool:
        return not self.closed

    def has_room_for(self, host: str) -> bool:
        if not (has_room := self._allowance.draw([host]) == [None]):
            self._allowance.undraw([host])
        return has_room

    def spend(self, host: str) -> None: ...

    def refund(self) -> None: ...

    def note_queued(self, host: str, discovery: Discovery) -> None: ...

    def note_taken(self, host: str, discovery: Discovery) -> None: ...
