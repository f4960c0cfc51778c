"""Finds a picture in another size, for a script that has cut its address to the reader's screen."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from PIL import Image
from sqlalchemy import select

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import ALL_CAPTURES, Capture, key_starts_with
from webkeep.archive.description import key_of
from webkeep.db.schema import captures
from webkeep.extract import coding
from webkeep.model.errors import ArchiveError
from webkeep.replay.matcher import Matcher, Wanted

_c = captures.c
_NUMBER = re.compile(r"%[\da-fA-F]{2}|(\d+(?:\.\d+)?)")
_NAMES_A_LENGTH = re.compile(r"(?<![a-z])(?:m(?:ax)?[-_]?)?(?:w|h|wid|hei|width|height)[=_:-]?$", re.I).search
_NAMES_A_DENSITY = re.compile(r"(?<![a-z])(?:dpr|density|pixel[-_]?ratio)[=_:-]?$", re.I).search
_DENSITY_MARK = re.compile(r"(?:(?:@|%40|[-_.])[1-4](?:\.\d+)?x)?(\.[a-z]{3,4}(?:\?.*)?)$", re.I)
_DENSITY_MARKS = ("", "@2x", "-2x", "_2x", "@3x")
_LEAST_LENGTH = 24
_MOST_NUMBERS, _MOST_SIZES_IN_A_ROW = 16, 3
_ROWS_SEARCHED, _MOST_COMPARED, _MOST_MEASURED = 50_000, 50, 6
_HEAD_OF_A_PICTURE = 1 << 18


class _Sibling(NamedTuple):
    """A picture whose address differs from the wanted one in a few numbers alone."""

    capture: Capture
    numbers: list[float]


def in_another_size(archive: Archive, wanted: Wanted) -> Capture | None:
    """A number counts as a size if its name says so, or if an archived picture measures just that."""
    matcher = Matcher(archive)
    for url in _with_other_densities(wanted.url):
        if (capture := matcher.find(replace(wanted, url=url))) and _is_a_picture(capture):
            return capture
    for run in _runs_of_numbers(wanted.url):
        if nearest := _nearest(archive, run, _siblings(archive, wanted.url, run)):
            return matcher.find(replace(wanted, url=nearest.url))
    return None


def patterns() -> dict[str, object]:
    """For a mirror's script, which picks among what `sizes_among` gives."""
    return {"number": _NUMBER.pattern, "densityMark": _DENSITY_MARK.pattern, "densityMarks": _DENSITY_MARKS}


def shape_of(url: str) -> str:
    """With each number made 0."""
    origin = urls.origin_of(url)
    return origin + _NUMBER.sub(lambda each: "0" if each[1] else each[0], url.removeprefix(origin))


def sizes_among(
    archive: Archive, pictures: Sequence[Capture]
) -> Iterator[tuple[Capture, list[float], list[int]]]:
    """Of pictures of one shape, those with sizes in their addresses: their numbers, and the sizes' places."""
    numbered = [_Sibling(each, [float(number[0]) for number in _numbers_in(each.url)]) for each in pictures]
    families: dict[tuple[int, ...], defaultdict[tuple[float, ...], list[_Sibling]]] = {}
    judged: dict[tuple[object, ...], bool] = {}
    for capture, numbers in numbered:
        sides = _measures(archive, capture) if any(each >= _LEAST_LENGTH for each in numbers) else ()
        named = {
            place for place, number in enumerate(_numbers_in(capture.url)) if _is_named_as_a_size(number)
        }
        measured = {place for place, number in enumerate(numbers) if _are_measures([(number, sides)])}
        if not 0 < len(places := tuple(sorted(named | measured))) <= _MOST_SIZES_IN_A_ROW:
            continue
        if places not in families:
            families[places] = defaultdict(list)
            for each in numbered:
                families[places][_apart_from(each.numbers, places)].append(each)
        if (key := (places, rest := _apart_from(numbers, places))) not in judged:
            family = families[places][rest]
            others = [(each.numbers, _measures(archive, each.capture)) for each in family[:_MOST_MEASURED]]
            judged[key] = not _are_in_sequence(family) and all(
                _are_measures([(numbers[place], sides), *((own[place], its) for own, its in others)])
                for place in measured - named
            )
        if judged[key]:
            yield capture, numbers, list(places)


def _apart_from(numbers: list[float], places: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(number for place, number in enumerate(numbers) if place not in places)


def _numbers_in(url: str) -> list[re.Match[str]]:
    return [each for each in _NUMBER.finditer(url, len(urls.origin_of(url))) if each[1]]


def _with_other_densities(url: str) -> Iterator[str]:
    others = (_DENSITY_MARK.sub(rf"{mark}\1", url, count=1) for mark in _DENSITY_MARKS)
    return (each for each in others if each != url)


def _runs_of_numbers(url: str) -> Iterator[list[re.Match[str]]]:
    """Width, height and density stand together. The fewer that are left open, the fewer pictures fit."""
    numbers = _numbers_in(url)[-_MOST_NUMBERS:]
    for length in range(1, _MOST_SIZES_IN_A_ROW + 1):
        yield from (numbers[start : start + length] for start in range(len(numbers) - length + 1))


def _siblings(archive: Archive, url: str, run: list[re.Match[str]]) -> list[_Sibling]:
    edges = [0, *(edge for number in run for edge in number.span()), len(url)]
    between = [url[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    form = re.compile(r"(\d{1,5}(?:\.\d+)?)".join(map(re.escape, between)))
    like = "%".join(re.sub(r"[\\%_]", r"\\\g<0>", each) for each in between)
    folder = key_of(between[0].partition("?")[0].rpartition("/")[0] + "/").rstrip("/")
    near = select(_c.id).where(key_starts_with(folder)).limit(_ROWS_SEARCHED).correlate(None)
    query = ALL_CAPTURES.where(_c.id.in_(near), _c.status == 200, _c.url.like(like, escape="\\"))
    found = {each.url: each for each in archive.select(query, _MOST_COMPARED) if _is_a_picture(each)}
    fitting = ((capture, form.fullmatch(capture.url)) for capture in found.values())
    return [_Sibling(capture, list(map(float, match.groups()))) for capture, match in fitting if match]


def _nearest(archive: Archive, run: list[re.Match[str]], siblings: list[_Sibling]) -> Capture | None:
    asked = [float(number[0]) for number in run]
    if not siblings or _are_in_sequence(siblings):
        return None
    measured = [(each.numbers, _measures(archive, each.capture)) for each in siblings[:_MOST_MEASURED]]
    sizes = {
        place
        for place, number in enumerate(run)
        if _is_named_as_a_size(number)
        or _are_measures([(numbers[place], sides) for numbers, sides in measured])
    }
    fitting = [
        each
        for each in siblings
        if all(place in sizes or each.numbers[place] == asked[place] for place in range(len(run)))
    ]

    def distance(sibling: _Sibling) -> float:
        """A larger one is better than a smaller."""
        ratios = (math.log((then + 1) / (now + 1)) for then, now in zip(sibling.numbers, asked, strict=True))
        return sum(max(ratio, -3 * ratio) for ratio in ratios)

    return min(fitting, key=distance).capture if fitting else None


def _are_measures(pictures: list[tuple[float, tuple[int, ...]]]) -> bool:
    """Whether each number is a side of its picture, but where more was asked for than the server had."""
    exact = [sides for number, sides in pictures if number >= _LEAST_LENGTH and round(number) in sides]
    others = [
        (number, sides) for number, sides in pictures if sides not in exact or round(number) not in sides
    ]
    return bool(exact) and all(
        sides and number > min(sides) and sides > max(exact) for number, sides in others
    )


def _is_named_as_a_size(number: re.Match[str]) -> bool:
    before = number.string[: number.start()]
    return bool(_NAMES_A_DENSITY(before) or (_NAMES_A_LENGTH(before) and float(number[0]) >= _LEAST_LENGTH))


def _are_in_sequence(siblings: list[_Sibling]) -> bool:
    """Whether they are numbered in sequence, as tiles are. Such a number may equal a width by chance."""
    columns = map(set, zip(*(each.numbers for each in siblings), strict=True))
    return any(
        number >= _LEAST_LENGTH and number.is_integer() and {number - 1, number + 1} & column
        for column in columns
        for number in column
    )


def _measures(archive: Archive, capture: Capture) -> tuple[int, ...]:
    with suppress(ArchiveError, OSError, ValueError, Image.DecompressionBombError):
        return Image.open(io.BytesIO(coding.read_up_to(archive.content(capture), _HEAD_OF_A_PICTURE)[0])).size
    return ()


def _is_a_picture(capture: Capture) -> bool:
    return capture.status == 200 and capture.media_type.startswith("image/")
