"""References in DASH manifests."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, count, islice, pairwise, zip_longest
from typing import NamedTuple

from lxml import etree

from webkeep.extract.document import LIVE_BROADCAST, Document, parse_xml
from webkeep.model.links import DATA, Findings, Kind
from webkeep.urls import MAX_URL_LENGTH, Resolver

MAX_SEGMENTS = 200_000
"""In one manifest: a day of video and sound in pieces of a second."""
MAX_CHARACTERS = 100_000_000
"""Of all their addresses."""
_READ = ("initialization", "media", "presentationTimeOffset", "timescale", "duration", "startNumber")
_DURATION = re.compile(r"P(?:0Y)?(?:0M)?(?:([\d.]+)D)?(?:T(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?)?")
_FIELD = re.compile(r"\$(\w*)(?:%0(\d{1,2})d)?\$")

Element = etree._Element


class _Level(NamedTuple):
    """What holds at one element. Each is read once, however many renditions lie within it."""

    resolver: Resolver
    seconds: float = 0
    template: Mapping[str, str] | None = None
    timeline: Sequence[Element] | None = None
    lists: tuple[list[Element], ...] = ()

    def within(self, element: Element) -> "_Level":
        """An inner template's attributes override an outer one's."""
        template, timeline, lists = self.template, self.timeline, self.lists
        for each in element.iterchildren("{*}SegmentTemplate"):
            template = {**(template or {}), **{name: _value(each, name) for name in _READ if each.get(name)}}
            for own in each.iterchildren("{*}SegmentTimeline"):
                timeline = own.findall("{*}S")
        if own_lists := element.findall("{*}SegmentList"):
            names = ("{*}Initialization", "{*}SegmentURL")
            lists = (*lists, [part for each in own_lists for part in each.iterchildren(*names)])
        resolver = self.resolver.with_base(element.findtext("{*}BaseURL"))
        return _Level(resolver, self.seconds, template, timeline, lists)


class _Rendition(NamedTuple):
    rank: int
    element: Element
    level: _Level


def extract_dash(document: Document, found: Findings) -> None:
    root, room, characters = parse_xml(document), MAX_SEGMENTS, 0
    renditions = chain.from_iterable(_sets(root, document.url))
    for rendition in sorted(renditions, key=lambda each: each.rank):  # The best have the room first.
        addresses, problem = [], None
        for address in _addresses(rendition, document.url):
            room, characters = room - 1, characters + len(address or "")
            if room < 0:
                problem = f"it lists over {MAX_SEGMENTS:,} segments"
            elif characters > MAX_CHARACTERS:
                problem = f"its segments' addresses have over {MAX_CHARACTERS:,} characters"
            if problem:
                break
            addresses.append(address)
        if rendition.rank:
            found.add_lesser(addresses)
        else:
            for address in addresses:
                found.add(Kind.ASSET, address, DATA)
        if problem:
            found.problem = problem
            break
    if root is not None and root.get("type") == "dynamic":
        found.cut_short = LIVE_BROADCAST


def narrow_dash(document: Document, is_archived: Callable[[str], bool] | None) -> bytes | None:
    root, is_changed = parse_xml(document), False

    def is_kept(rendition: _Rendition) -> bool:
        start = islice(_addresses(rendition, document.url), 2)
        return all(map(is_archived, filter(None, start))) if is_archived else rendition.rank == 0

    for renditions in _sets(root, document.url):
        dropped = [each.element for each in renditions if not is_kept(each)]
        for element in dropped if len(dropped) < len(renditions) else ():
            next(element.iterancestors()).remove(element)
            is_changed = True
    if root is None or not is_changed:
        return None
    return etree.tostring(root, xml_declaration=True, encoding="utf-8")


def _sets(root: Element | None, url: str) -> Iterator[list[_Rendition]]:
    """Of renditions that can stand for each other, each with the best first. At most the first 50 of each."""

    def quality(rendition: Element) -> tuple[int, int]:
        return int(rendition.get("height", 0)), int(rendition.get("bandwidth", 0))

    if root is None:
        return
    outermost = _Level(Resolver(url)).within(root)
    for period, seconds in _periods(root):
        in_period = outermost._replace(seconds=seconds).within(period)
        for alike in period.findall("{*}AdaptationSet"):
            level = in_period.within(alike)
            best = sorted(alike.findall("{*}Representation"), key=quality, reverse=True)[:50]
            yield [_Rendition(rank, each, level.within(each)) for rank, each in enumerate(best)]


def _periods(root: Element) -> Iterator[tuple[Element, float]]:
    """Each with its length."""
    elapsed = 0.0
    for period, following in pairwise([*root.findall("{*}Period"), root]):
        end = _seconds(following.get("mediaPresentationDuration" if following is root else "start"))
        start, stated = _seconds(period.get("start")) or elapsed, _seconds(period.get("duration"))
        yield period, stated if period.get("duration") else max(end - start, 0)
        elapsed = start + stated


def _addresses(rendition: _Rendition, url: str) -> Iterator[str | None]:
    """None for an entry that names nothing, so that it counts against the limit too."""
    level, resolve = rendition.level, rendition.level.resolver.resolve
    if level.template is not None:
        yield from (each and resolve(each) for each in _from_template(level.template, rendition))
    elif level.lists:
        parts = chain.from_iterable(level.lists)
        yield from (resolve(_value(part, "sourceURL") or _value(part, "media")) for part in parts)
    elif level.resolver.base != url:
        yield level.resolver.base


def _from_template(given: Mapping[str, str], rendition: _Rendition) -> Iterator[str | None]:
    fields: dict[str, object] = {
        "": "$",
        "RepresentationID": _value(rendition.element, "id"),
        "Bandwidth": _value(rendition.element, "bandwidth"),
    }

    def filled(template: str) -> str:
        return _FIELD.sub(
            lambda match: str(fields.get(match[1], match[0])).zfill(int(match[2] or 0)), template
        )

    if "initialization" in given:
        yield filled(given["initialization"])
    if "media" not in given:
        return
    start = int(given.get("presentationTimeOffset", 0))
    ticks = rendition.level.seconds * int(given.get("timescale", 1))
    if rendition.level.timeline is not None:
        times = _times(rendition.level.timeline, start + ticks)
    else:
        step = float(given.get("duration", 0))
        times = (start + round(n * step) for n in range(math.ceil(ticks / step - 1e-6) if step > 0 else 0))
    numbers = count(int(given.get("startNumber", 1)))
    for time in times:
        if time is not None:
            fields.update(Number=next(numbers), Time=time)
        yield None if time is None else filled(given["media"])


def _times(entries: Sequence[Element], end: float) -> Iterator[int | None]:
    time = 0
    for entry, following in zip_longest(entries, islice(entries, 1, None)):
        time, repeats = int(entry.get("t", time)), int(entry.get("r", 0))
        step = max(int(entry.get("d", 1)), 1)
        if repeats < 0:  # Until the next entry, or the end of the period.
            until = end if following is None else float(following.get("t", end))
            repeats = math.ceil((until - time) / step) - 1
        yield from range(time, time + step * (repeats + 1), step) or [None]
        time += step * (repeats + 1)


def _value(element: Element, name: str) -> str:
    """Many segments may repeat it."""
    if len(value := element.get(name, "")) > MAX_URL_LENGTH:
        raise ValueError(f"its '{name}' has over {MAX_URL_LENGTH:,} characters")
    return value


def _seconds(duration: str | None) -> float:
    match = _DURATION.fullmatch(duration or "")
    parts = match.groups("0") if match else ()
    return sum(float(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=False))
