"""References in DASH manifests."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import islice

from lxml import etree

from webkeep.extract.document import Document, parse_xml
from webkeep.model.links import DATA, Findings, Kind
from webkeep.urls import Resolver

MAX_SEGMENTS = 200_000
"""In one manifest: a day of video and sound in pieces of a second."""
_DURATION = re.compile(r"P(?:0Y)?(?:0M)?(?:([\d.]+)D)?(?:T(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?)?")
_FIELD = re.compile(r"\$(\w*)(?:%0(\d{1,2})d)?\$")

Element = etree._Element


def extract_dash(document: Document, found: Findings) -> None:
    root, room = parse_xml(document), MAX_SEGMENTS
    ranked = (each for renditions in _sets(root) for each in enumerate(renditions))
    for rank, rendition in sorted(ranked, key=lambda each: each[0]):  # The best have the room first.
        listed = _addresses(rendition, document.url)
        addresses = list(islice(listed, room))
        room -= len(addresses)
        if rank:
            found.add_lesser(addresses)
        else:
            for address in addresses:
                found.add(Kind.ASSET, address, DATA)
        if any(islice(listed, 1)):
            found.problem = f"it lists over {MAX_SEGMENTS:,} segments"
            break
    if root is not None and root.get("type") == "dynamic":
        found.cut_short = "a live broadcast, of which it has the part that was on offer"


def narrow_dash(document: Document, is_archived: Callable[[str], bool] | None) -> bytes | None:
    root, is_changed = parse_xml(document), False

    def is_kept(rank: int, rendition: Element) -> bool:
        start = islice(_addresses(rendition, document.url), 2)
        return all(is_archived(each or "") for each in start) if is_archived else rank == 0

    for renditions in _sets(root):
        dropped = [each for rank, each in enumerate(renditions) if not is_kept(rank, each)]
        for rendition in dropped if len(dropped) < len(renditions) else ():
            next(rendition.iterancestors()).remove(rendition)
            is_changed = True
    if root is None or not is_changed:
        return None
    return etree.tostring(root, xml_declaration=True, encoding="utf-8")


def _sets(root: Element | None) -> list[list[Element]]:
    """Of renditions that can stand for each other, each with the best first. At most the first 50 of each."""

    def quality(rendition: Element) -> tuple[int, int]:
        return int(rendition.get("height", 0)), int(rendition.get("bandwidth", 0))

    sets = root.findall("{*}Period/{*}AdaptationSet") if root is not None else []
    return [sorted(each.findall("{*}Representation"), key=quality, reverse=True)[:50] for each in sets]


def _addresses(rendition: Element, url: str) -> Iterator[str | None]:
    levels = [*reversed(list(rendition.iterancestors())), rendition]
    resolver = Resolver(url)
    for level in levels:
        resolver = resolver.with_base(level.findtext("{*}BaseURL"))
    templates = [each for level in levels for each in level.findall("{*}SegmentTemplate")]
    lists = [each for level in levels for each in level.findall("{*}SegmentList")]
    if templates:
        yield from map(resolver.resolve, _from_templates(templates, rendition, _length_of(levels[1])))
    elif lists:
        parts = (part for each in lists for part in each.iterchildren("{*}Initialization", "{*}SegmentURL"))
        yield from (resolver.resolve(part.get("sourceURL") or part.get("media") or "") for part in parts)
    elif resolver.base != url:
        yield resolver.base


def _from_templates(templates: list[Element], rendition: Element, seconds: float) -> Iterator[str]:
    """An inner template's attributes override an outer one's."""
    given = {str(name): str(value) for template in templates for name, value in template.items()}
    fields: dict[str, object] = {
        "": "$",
        "RepresentationID": rendition.get("id"),
        "Bandwidth": rendition.get("bandwidth"),
    }

    def filled(template: str) -> str:
        return _FIELD.sub(
            lambda match: str(fields.get(match[1], match[0])).zfill(int(match[2] or 0)), template
        )

    if "initialization" in given:
        yield filled(given["initialization"])
    start, ticks = int(given.get("presentationTimeOffset", 0)), seconds * int(given.get("timescale", 1))
    timelines = [each for template in templates for each in template.findall("{*}SegmentTimeline")]
    if timelines:
        times: Iterator[int] = _times(timelines[-1].findall("{*}S"), start + ticks)
    else:
        step = float(given.get("duration", 0))
        times = (start + round(n * step) for n in range(math.ceil(ticks / step - 1e-6) if step > 0 else 0))
    for number, time in enumerate(times if "media" in given else (), int(given.get("startNumber", 1))):
        fields.update(Number=number, Time=time)
        yield filled(given["media"])


def _times(entries: list[Element], end: float) -> Iterator[int]:
    time = 0
    for entry, following in zip(entries, [*entries[1:], None], strict=True):
        time, repeats = int(entry.get("t", time)), int(entry.get("r", 0))
        step = max(int(entry.get("d", 1)), 1)
        if repeats < 0:  # Until the next entry, or the end of the period.
            until = end if following is None else float(following.get("t", end))
            repeats = math.ceil((until - time) / step) - 1
        yield from range(time, time + step * (repeats + 1), step)
        time += step * (repeats + 1)


def _length_of(period: Element) -> float:
    if period.get("duration"):
        return _seconds(period.get("duration"))
    following, root = next(period.itersiblings("{*}Period"), None), next(period.iterancestors())
    end = root.get("mediaPresentationDuration") if following is None else following.get("start")
    start = _seconds(period.get("start")) or sum(
        _seconds(earlier.get("duration")) for earlier in period.itersiblings("{*}Period", preceding=True)
    )
    return max(_seconds(end) - start, 0)


def _seconds(duration: str | None) -> float:
    match = _DURATION.fullmatch(duration or "")
    parts = match.groups("0") if match else ()
    return sum(float(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=False))
