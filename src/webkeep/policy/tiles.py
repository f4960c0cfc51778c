"""Knows a map or a zoomable picture by the addresses of its tiles, and says which tiles lie around a view."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from webkeep import urls

STEPS = (0, 1, -1, -2, 2)
"""Levels inwards from the first view's, in the order in which they are fetched."""

_LARGE_SCREEN = 2
"""Times as wide and as high as the crawl's."""
_DEEPEST, _MOST_NUMBERS = 30, 8
_NUMBER = re.compile(r"%[\da-fA-F]{2}|((?:(?<=[/=])-)?\d{1,10})")
_SHARD = re.compile(r"(?<=//)(?:[a-z\d]|[a-z-]+\d)(?=\.[^/]*\.[a-z]+[:/])")
_NAMES_A_LEVEL = re.compile(r"(?:\bz|zoom|level|matrix)=", re.IGNORECASE).search
_IIIF = re.compile(
    r"(.+/)(?:full|\d{1,9}(?:,\d{1,9}){3})/(?:\d{1,9},(\d{0,9})|full|max)(/0/\w+\.\w+)"
).fullmatch

Place = tuple[int, int]


class Tile(NamedTuple):
    level: int
    """It rises by one as the scale doubles."""
    x: int
    y: int


@dataclass
class Layer:
    address_of: Callable[[Tile], str | None]
    """None for one that cannot be there."""
    tiles: dict[str, Tile] = field(default_factory=dict)
    """Those that the page asked for."""


class Area(NamedTuple):
    """The part of one level that is wanted."""

    level: int
    columns: range
    rows: range
    starts: list[Place]
    """Where the first view's tiles lie, the central ones first."""


def layers_in(asked: Iterable[str], read: Callable[[str], bytes] = lambda _: b"") -> list[Layer]:
    """`read` gives the content of another of the page's requests."""
    by_form: defaultdict[tuple[str, ...], dict[str, tuple[str, ...]]] = defaultdict(dict)
    by_picture: defaultdict[str, list[str]] = defaultdict(list)
    for url in asked:
        if iiif := _IIIF(url):
            by_picture[iiif[1]].append(url)
        elif len((parts := _split(url))[1]) >= 3:
            by_form[parts[0]][url] = parts[1]
    pictures = (_iiif_layer(base, own, read(base + "info.json")) for base, own in by_picture.items())
    return [
        *filter(None, pictures),
        *(each for group in by_form.items() for each in _numbered_layers(*group)),
    ]


def area_around(view: Sequence[Tile], step: int) -> Area:
    """All of the view's finest level, some steps further in, and no less than a large screen shows."""
    level, scale = max(tile.level for tile in view), 2.0**step
    places = [(tile.x, tile.y) for tile in view if tile.level == level]

    def span(values: list[int]) -> range:
        # A view cuts its outermost tiles, by half on average.
        centre, reach = (min(values) + max(values) + 1) / 2 * scale, max(max(values) - min(values), 1) / 2
        reach = reach * max(scale, _LARGE_SCREEN) + 1
        return range(math.floor(centre - reach), math.ceil(centre + reach))

    columns, rows = span([x for x, _ in places]), span([y for _, y in places])
    starts = {(math.floor(x * scale), math.floor(y * scale)) for x, y in places}
    middle = (columns[len(columns) // 2], rows[len(rows) // 2])
    return Area(level + step, columns, rows, sorted(starts, key=lambda each: (math.dist(each, middle), each)))


def lies_around(view: Sequence[Tile], other: Sequence[Tile]) -> bool:
    """Whether a few steps in or out from the view would show some of the other."""
    areas = (area_around(view, step) for step in STEPS)
    return any(
        z == area.level and x in area.columns and y in area.rows for area in areas for z, x, y in other
    )


@lru_cache(maxsize=10_000)
def _split(url: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What stands between its last numbers, and those. Hosts that share out the tiles count as one."""
    numbers = [each for each in _NUMBER.finditer(url, len(urls.origin_of(url))) if each[1]][-_MOST_NUMBERS:]
    edges = [0, *(edge for number in numbers for edge in number.span()), len(url)]
    first, *rest = (url[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return (_SHARD.sub("*", first), *rest), tuple(number[0] for number in numbers)


def _numbered_layers(form: tuple[str, ...], numbers: dict[str, tuple[str, ...]]) -> Iterator[Layer]:
    """Three neighbouring numbers are level, column and row if four tiles of one level form a square."""
    rows = (range(end - 3, end) for end in range(len(form) - 1, 2, -1))
    orders = [(row[z], *(place for place in row if place != row[z])) for row in rows for z in (0, 2, 1)]
    for places in sorted(orders, key=lambda each: not _NAMES_A_LEVEL(form[each[0]])):
        layers: defaultdict[tuple[str, ...], dict[str, Tile]] = defaultdict(dict)
        for url, own in numbers.items():
            others = tuple("" if place in places else number for place, number in enumerate(own))
            layers[others][url] = Tile(*(int(own[place]) for place in places))
        if found := {others: tiles for others, tiles in layers.items() if _is_a_pyramid(set(tiles.values()))}:
            return (Layer(_numbering(form, others, places, tiles), tiles) for others, tiles in found.items())
    return iter(())


def _is_a_pyramid(tiles: set[Tile]) -> bool:
    fits = all(0 <= level <= _DEEPEST and max(abs(x), abs(y)) < 2 << level for level, x, y in tiles)
    return fits and any({(z, x + 1, y), (z, x, y + 1), (z, x + 1, y + 1)} <= tiles for z, x, y in tiles)


def _numbering(
    form: tuple[str, ...], others: tuple[str, ...], places: tuple[int, ...], known: dict[str, Tile]
) -> Callable[[Tile], str | None]:
    """Libraries pick among several hosts by the sum of column and row. No other way is guessed."""
    shards = {url: match[0] if (match := _SHARD.search(url)) else "" for url in known}
    count = len(set(shards.values()))
    by_sum = {abs(tile.x + tile.y) % count: shards[url] for url, tile in known.items()}
    fits = all(by_sum[abs(tile.x + tile.y) % count] == shards[url] for url, tile in known.items())
    written = [[_split(url)[1][place] for url in known] for place in places]
    widths = [max((len(number) for number in each if number[0] == "0"), default=0) for each in written]
    has_negatives = any(min(tile) < 0 for tile in known.values())

    def address_of(tile: Tile) -> str | None:
        shard = by_sum.get(abs(tile.x + tile.y) % count)
        if not fits or shard is None or tile.level < 0 or (min(tile) < 0 and not has_negatives):
            return None
        numbers = dict(enumerate(others)) | dict(
            zip(places, map(str.zfill, map(str, tile), widths), strict=True)
        )
        return "".join(text + numbers.get(place, "") for place, text in enumerate(form)).replace(
            "//*", f"//{shard}", 1
        )

    return address_of


def _iiif_layer(base: str, asked: list[str], info: bytes) -> Layer | None:
    """The IIIF Image API names a tile by its region of the picture, and by the size to scale that to."""
    with suppress(ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        said, last = json.loads(info), _IIIF(asked[-1])
        assert last
        whole, tiling = (int(said["width"]), int(said["height"])), said["tiles"][0]
        side = (int(tiling["width"]), int(tiling.get("height", tiling["width"])))

        def address_of(tile: Tile) -> str | None:
            scale = 2**-tile.level if tile.level <= 0 else 0
            x, y = tile.x * side[0] * scale, tile.y * side[1] * scale
            width, height = min(side[0] * scale, whole[0] - x), min(side[1] * scale, whole[1] - y)
            if min(x, y) < 0 or min(width, height) <= 0:
                return None
            region = "full" if (width, height) == whole else f"{x},{y},{width},{height}"
            return f"{base}{region}/{-(-width // scale)},{-(-height // scale) if last[2] else ''}{last[3]}"

        return Layer(address_of, {url: _iiif_tile(url.removeprefix(base), whole, side) for url in asked})
    return None


def _iiif_tile(path: str, whole: Place, side: Place) -> Tile:
    region, size, *_ = path.split("/")
    x, y, width, _ = (0, 0, *whole) if region == "full" else map(int, region.split(","))
    level = -round(math.log2(width / int(size.partition(",")[0]))) if "," in size else 0
    scale = 2 ** max(-level, 0)
    return Tile(level, x // (side[0] * scale), y // (side[1] * scale))
