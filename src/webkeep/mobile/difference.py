"""Whether a phone got another page, or only another advert."""

from collections import Counter

from webkeep import urls
from webkeep.extract.layout import Layout

_OTHER_STRUCTURE, _OTHER_TEXT = 0.2, 0.6
_ELEMENTS_OF_AN_ADVERT, _MOST_ALLOWED = 4, 0.15
_MARGIN = 1.5
"""Times the difference between two desktop fetches."""


def difference(phone: Layout, desktops: list[Layout]) -> str | None:
    """In words. What differs among the desktop's own answers does not count."""
    first, last = desktops[0], desktops[-1]
    structure = min(_structural(phone, each) for each in desktops)
    # The desktop may draw the same advert twice, and on a small page one advert is much of the structure.
    allowance = min(_ELEMENTS_OF_AN_ADVERT / max(first.structure.total(), 1), _MOST_ALLOWED)
    if structure > _OTHER_STRUCTURE + allowance + _MARGIN * (noise := _structural(first, last)):
        return f"{structure:.0%} of its structure differs, against {noise:.0%} between desktop fetches"
    if phone.has_viewport and not any(each.has_viewport for each in desktops):
        return "only a phone is given a viewport tag"
    if _sheets(first) == _sheets(last) and _sheets(phone) != _sheets(first):
        return "a phone is given other style sheets"
    text = min(distance(phone.words, each.words) for each in desktops)
    if text > _OTHER_TEXT + _MARGIN * (noise := distance(first.words, last.words)):
        return f"{text:.0%} of its text differs, against {noise:.0%} between desktop fetches"
    return None


def distance(one: Counter[str], other: Counter[str]) -> float:
    """From 0 for the same to 1 for nothing in common."""
    shared = sum(min(one[key], other[key]) for key in one.keys() & other.keys())
    return 1 - shared / (one.total() + other.total() - shared) if one or other else 0


def _structural(one: Layout, other: Layout) -> float:
    """By the number of elements, and by their kinds, or a long list would hide a new frame around it."""
    kinds = distance(Counter(one.structure.keys()), Counter(other.structure.keys()))
    return (distance(one.structure, other.structure) + kinds) / 2


def _sheets(layout: Layout) -> set[str]:
    return {urls.path_of(url) for url in layout.styles}
