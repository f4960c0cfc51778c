"""Which controls have paid off on each site. The archive keeps that, for later runs and other nodes."""

import json
from contextlib import suppress

from cachetools import LRUCache

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.packing import Packed, pack_resource
from webkeep.model import clock
from webkeep.model.json_input import parse_json
from webkeep.policy.control_stats import ControlStats

_KIND = "controls"
_MOST_SITES = 200


class SiteControlStats:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._control_stats: LRUCache[str, ControlStats] = LRUCache(_MOST_SITES)

    def of(self, url: str, patience: int) -> ControlStats:
        if (site := _site_of(url)) not in self._control_stats:
            self._control_stats[site] = ControlStats(patience, self._stored(site))
        return self._control_stats[site]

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
            return frozenset(map(str, parse_json(self._archive.made_of(_KIND, site))))
        return frozenset()


def _site_of(url: str) -> str:
    return urls.origin_of(url) + "/"
