"""The limits on pages, across all nodes. A page is charged when it is leased, since that takes one query."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import text

from webkeep import urls
from webkeep.crawl.quota import ALL_HOSTS, PageQuota
from webkeep.db.catalog import Catalog
from webkeep.db.cluster import NOW
from webkeep.frontier.entry import Entry, Finished
from webkeep.model.links import PAGES
from webkeep.model.settings import Settings

_ADD = text(
    f"""INSERT INTO allowances SELECT :run, *, {NOW.name}
    FROM unnest(CAST(:hosts AS text[]), CAST(:pages AS bigint[])) ORDER BY 2
    ON CONFLICT (run_id, host) DO UPDATE SET drawn = allowances.drawn + excluded.drawn
    RETURNING host, drawn, {NOW.name} - began"""
)


class SharedQuota(PageQuota):
    def __init__(self, settings: Settings, catalog: Catalog, run_id: int) -> None:
        super().__init__(settings)
        self._catalog = catalog
        self._run_id = run_id
        self._unflushed: Counter[str] = Counter()

    def allows(self, host: str) -> bool:
        """What the scheduler has claimed is charged already."""
        return True

    def charge_leased(self, leased: Sequence[Entry]) -> dict[str | None, list[Entry]]:
        """Returns those that are beyond a limit: under a host's reason, or under None for `--max-pages`."""
        pages = [entry for entry in leased if entry.discovery.kind in PAGES]
        self._charged.update(entry.id for entry in pages)
        beyond: dict[str | None, list[Entry]] = {}
        for entry, why in zip(pages, self._draw([urls.host_of(entry.url) for entry in pages]), strict=True):
            if why is not None:
                beyond.setdefault(why or None, []).append(entry)
        return beyond

    def charge_route(self, host: str) -> bool:
        if not (has_room := self._draw([host]) == [None]):
            self._add({host: -1, ALL_HOSTS: -1})
        return has_room

    def settle(self, finished: Iterable[Finished]) -> None:
        """Not before the flush, since the janitor refunds all that a dead node held."""
        self._unflushed.update(self._refunds(finished))

    def flush(self) -> None:
        self._add(self._unflushed)
        self._unflushed.clear()

    def _draw(self, hosts: list[str]) -> list[str | None]:
        """Charges a page for each. Gives None if it fits, its host's limit, or "" for `--max-pages`."""
        wanted = Counter(hosts) + Counter({ALL_HOSTS: len(hosts)})
        rows = self._add_and_read(wanted)
        pages = Counter({host: drawn - wanted[host] for host, drawn, _ in rows})
        seconds, refusals = {host: age for host, _, age in rows}, list[str | None]()
        for host in hosts:
            is_spent = self._limit_reached(ALL_HOSTS, pages[ALL_HOSTS], 0)
            of_host = self._limit_reached(host, pages[host], seconds[host])
            refusals.append(of_host or ("" if is_spent else None))
            pages.update((host, ALL_HOSTS) if refusals[-1] is None else ())
        return refusals

    def _add(self, pages: Mapping[str, int]) -> None:
        self._add_and_read(pages)

    def _add_and_read(self, pages: Mapping[str, int]) -> list[tuple[str, int, float]]:
        """Each host with its pages now, and the seconds since its first."""
        counted = {
            host: count for host, count in pages.items() if count and (host or self._settings.max_pages)
        }
        if not counted:
            return []
        values = {"run": self._run_id, "hosts": [*counted], "pages": [*counted.values()]}
        with self._catalog.read() as connection:
            return [(host, drawn, seconds) for host, drawn, seconds in connection.execute(_ADD, values)]
