"""References in HLS playlists. They are parsed here, since the m3u8 package takes quadratic time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from webkeep.extract.document import LIVE_BROADCAST, Document
from webkeep.model.links import DATA, Findings, Kind
from webkeep.urls import Resolver

_ATTRIBUTE = re.compile(r"""(?:^|,)\s*+([\w-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^,]*+))""")
_NUMBER = re.compile(r"\d{1,18}", re.ASCII)
_VARIANT, _TRICK_PLAY, _MEDIA = "#EXT-X-STREAM-INF", "#EXT-X-I-FRAME-STREAM-INF", "#EXT-X-MEDIA"
_SEGMENT = "#EXTINF"
_NEEDED = ("#EXT-X-KEY", "#EXT-X-SESSION-KEY", "#EXT-X-MAP", _SEGMENT)


class _Tag(NamedTuple):
    value: str
    lines: tuple[int, ...]
    """The numbers of its own line, and of the address that follows it."""
    uri: str

    @property
    def group(self) -> tuple[str, str]:
        """Of sound, subtitles or another angle."""
        about = _attributes(self.value)
        return about.get("TYPE", ""), about.get("GROUP-ID", "")

    @property
    def groups(self) -> list[tuple[str, str]]:
        """Those that a variant plays with."""
        about = _attributes(self.value)
        return [(kind, about[kind]) for kind in ("AUDIO", "SUBTITLES", "VIDEO") if kind in about]


def extract_hls(document: Document, found: Findings) -> None:
    tags, resolver = _tags(document.decode()[1].splitlines()), Resolver(document.url)
    media = defaultdict[tuple[str, str], list[str]](list)
    for each in tags[_MEDIA]:
        media[each.group].append(each.uri)
    # A group goes with the best of the variants that share it.
    best, *lesser = [
        [each.uri, *(uri for group in each.groups for uri in media.pop(group, ()))]
        for each in _best_first(tags[_VARIANT])
    ] or [[]]
    taken = dict.fromkeys(best)
    for parts in (*lesser, *([each.uri] for each in tags[_TRICK_PLAY])):
        found.add_lesser(resolver.resolve(each) for each in parts if each and each not in taken)
    taken |= dict.fromkeys(each.uri for name in _NEEDED for each in tags[name])
    for reference in filter(None, taken):
        found.add(Kind.ASSET, resolver.resolve(reference), DATA)
    is_whole = any(each.value.strip().lower() == "vod" for each in tags["#EXT-X-PLAYLIST-TYPE"])
    if tags[_SEGMENT] and tags["#EXT-X-TARGETDURATION"] and not (is_whole or tags["#EXT-X-ENDLIST"]):
        found.cut_short = LIVE_BROADCAST


def narrow_hls(document: Document, is_archived: Callable[[str], bool] | None) -> bytes | None:
    lines, resolver = document.decode()[1].splitlines(), Resolver(document.url)
    tags = _tags(lines)
    variants = _best_first(tags[_VARIANT])
    kept = set(variants[:1])
    if is_archived:
        kept = {each for each in variants if is_archived(resolver.resolve(each.uri) or "")}
    if not kept or len(kept) == len(variants):
        return None
    groups = {group for each in kept for group in each.groups}
    unused = (each for each in tags[_MEDIA] if each.uri and each.group not in groups)
    dropped = {
        number for each in (*(set(variants) - kept), *unused, *tags[_TRICK_PLAY]) for number in each.lines
    }
    return "".join(line + "\n" for number, line in enumerate(lines) if number not in dropped).encode()


def _tags(lines: Iterable[str]) -> defaultdict[str, list[_Tag]]:
    """By their names."""
    tags = defaultdict[str, list[_Tag]](list)
    for name, tag in _each_tag(lines):
        tags[name].append(tag)
    return tags


def _each_tag(lines: Iterable[str]) -> Iterator[tuple[str, _Tag]]:
    waiting: tuple[str, str, int] | None = None
    for number, line in enumerate(map(str.strip, lines)):
        name, _, value = line.partition(":")
        if name in (_VARIANT, _SEGMENT):
            waiting = name, value, number
        elif line.startswith("#EXT"):
            yield name, _Tag(value, (number,), _attributes(value).get("URI", ""))
        elif waiting and line and not line.startswith("#"):
            name, value, start = waiting
            yield name, _Tag(value, (start, number), line)
            waiting = None


def _attributes(value: str) -> dict[str, str]:
    return {name.upper(): "".join(forms).strip() for name, *forms in _ATTRIBUTE.findall(value)}


def _best_first(variants: list[_Tag]) -> list[_Tag]:
    def numbers(variant: _Tag, name: str) -> list[int]:
        return [int(each) for each in _NUMBER.findall(_attributes(variant.value).get(name, ""))[:2]]

    by_size = all(len(numbers(each, "RESOLUTION")) == 2 for each in variants)

    def quality(variant: _Tag) -> tuple[int, list[int]]:
        width, height = numbers(variant, "RESOLUTION") if by_size else (0, 0)
        return width * height, numbers(variant, "BANDWIDTH")

    return sorted(variants, key=quality, reverse=True)
