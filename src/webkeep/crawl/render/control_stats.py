"""Each site's habits. The archive keeps which controls have paid off, for later runs and other workers."""

import json
from contextlib import suppress

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.packing import Packed, pack_resource
from webkeep.model import clock
from webkeep.policy.control_stats import ControlStats

_KIND = "controls"
_MOST_SITES = 200


class SiteControlStats:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._control_stats: dict[str, ControlStats] = {}
        """The most recently used last."""

    def of(self, url: str, patience: int) -> ControlStats:
        site = _site_of(url)
        control_stats = (
            self._control_stats.pop(site)
            if site in self._control_stats
            else ControlStats(patience, self._stored(site))
        )
        self._control_stats[site] = control_stats
        if len(self._control_stats) > _MOST_SITES:
            del self._control_stats[next(iter(self._control_stats))]
        return control_stats

    def news_of(self, url: str) -> list[Packed]:
        """A record, if more kinds have paid off than the archive knows of."""
        site = _site_of(url)
        if site not in self._control_stats or not (fruitful := self._control_stats[site].fruitful):
            return []
        if fruitful <= (stored := self._stored(site)):
            return []
        content = json.dumps(sorted(fruitful | stored)).encode()
        return [pack_resource(f"urn:{_KIND}:{site}", clock.now(), "application/json", content)]

    def _stored(self, site: str) -> frozenset[str]:
        with suppress(ValueError, TypeError):
            return frozenset(map(str, json.loads(self._archive.made_of(_KIND, site))))
        return frozenset()


def _site_of(url: str) -> str:
    return urls.origin_of(url) + "/"
