"""Fetches the tiles around a map's first view, for a reader who zooms, pans or has a larger screen."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from webkeep import urls
from webkeep.browser.rendering import Rendering
from webkeep.crawl.render import RenderParts
from webkeep.crawl.render.page_source import PageSource
from webkeep.model.errors import ArchiveError
from webkeep.model.reasons import TOO_MANY_TILES, UNFINISHED_MAP
from webkeep.policy.tiles import STEPS, Area, Layer, Place, Tile, area_around, layers_in, lies_around

_PROBES = 3
"""Tiles that a level must lack to count as missing."""


class Maps:
    """Those of one page. Another party's tile server is left alone, as their terms demand."""

    def __init__(self, parts: RenderParts, source: PageSource, rendering: Rendering) -> None:
        self._parts, self._source, self._rendering = parts, source, rendering
        self._left = parts.settings.max_tiles
        self._views = list(self._first_views()) if self._left else []

    async def fetch(self) -> None:
        for step, (layer, view) in product(STEPS, self._views):
            await self._fill(layer, area_around(view, step))

    def _first_views(self) -> Iterator[tuple[Layer, list[Tile]]]:
        rendering, scope = self._rendering, self._parts.state.scope
        after_actions = [set(step.loaded) for step in rendering.graph.steps] if rendering.graph else []
        batches = [set(rendering.resources).difference(*after_actions), *after_actions]
        answered = [
            url
            for url, each in rendering.resources.items()
            if _may_be_a_tile(each.status, each.media_type) and self._source.has_asked_for(url)
        ]
        layers, at_the_start = layers_in(answered, self._content_of), list[list[Tile]]()
        for layer in sorted(layers, key=lambda each: batches[0].isdisjoint(each.tiles)):
            sample = next(iter(layer.tiles))
            if scope.has_site(sample) or urls.domain_of(sample) == urls.domain_of(rendering.url):
                first = next(batch for batch in batches if not batch.isdisjoint(layer.tiles))
                view = [tile for url, tile in layer.tiles.items() if url in first]
                if first is batches[0]:
                    at_the_start.append(view)
                else:  # It was chosen when exploring may have moved the map.
                    view = next((each for each in at_the_start if lies_around(each, view)), view)
                yield layer, view

    def _content_of(self, url: str) -> bytes:
        archive = self._parts.stores.archive
        with suppress(ArchiveError):
            if capture := archive.find(url):
                return archive.document(capture).content
        return b""

    async def _fill(self, layer: Layer, area: Area) -> None:
        """It spreads from the tiles that are there, and so ends at the edge of the map."""
        tried = set(area.starts[:_PROBES])
        ring = await self._those_there(layer, area.level, tried)
        waiting = set(area.starts) if ring else set()
        while ring:
            waiting |= {
                (x + right, y + down) for x, y in ring for right, down in product((-1, 0, 1), repeat=2)
            }
            waiting = {(x, y) for x, y in waiting - tried if x in area.columns and y in area.rows}
            tried |= waiting
            ring = await self._those_there(layer, area.level, waiting)

    async def _those_there(self, layer: Layer, level: int, places: set[Place]) -> list[Place]:
        in_order = sorted(places)
        found = await asyncio.gather(*(self._is_there(layer, Tile(level, *place)) for place in in_order))
        return [place for place, is_there in zip(in_order, found, strict=True) if is_there]

    async def _is_there(self, layer: Layer, tile: Tile) -> bool:
        rendering = self._rendering
        if (url := layer.address_of(tile)) is None:
            return False
        if url not in rendering.resources:
            if self._parts.stop.is_set or self._left <= 0:
                rendering.problem = UNFINISHED_MAP if self._left > 0 else rendering.problem or TOO_MANY_TILES
                return False
            self._left -= 1
            sample = next(iter(layer.tiles))
            status, media_type = await self._source.fetch_like(sample, url)
            rendering.resources[url] = rendering.resources[sample]._replace(
                status=status, media_type=media_type
            )
        return _may_be_a_tile(rendering.resources[url].status, rendering.resources[url].media_type)


def _may_be_a_tile(status: int, media_type: str) -> bool:
    return 200 <= status < 300 and "html" not in media_type
