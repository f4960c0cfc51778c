"""What a page is reduced to for comparing it with others: what its scripts see, and what it says."""

from typing import NamedTuple


class Setting(NamedTuple):
    """A value that scripts can read, in an attribute or in an inline script."""

    name: str
    value: str
    is_named: bool
    """Whether the scripts mention this very value."""


class PageFeatures(NamedTuple):
    shapes: frozenset[str]
    """Of its inline scripts."""
    features: frozenset[str]
    """The classes, ids, tags, attributes and markers that the scripts name or look for, and the shapes."""
    settings: frozenset[Setting]


class Line(NamedTuple):
    """One block of text, without dates and without what the page's own address says."""

    label: int
    """Of its words, or for bare figures of the words before them."""
    words: tuple[int, ...]
    """Of each word of a short line, since filters only recombine those. Of a long line as a whole."""
    figures: int
    """0 if it has none."""
    length: int
    """In words. 0 for a link's text, which is about another page."""
    verbatim: int
    """Of the line as it stands, which is the same under any address."""
    may_be_a_count: bool
    """Whether its only figure is a whole number, as in "17 results"."""


class Row(NamedTuple):
    """One record of a table."""

    cells: tuple[int, ...]
    """Of each cell together with the first, so that a row is known with fewer columns too."""
    whole: int
    """Without dates and without what the page's own address says."""


class Fingerprint(NamedTuple):
    """What a page says, as checksums."""

    lines: list[Line]
    rows: list[Row]
    checksum: int
    """Of all its text as it stands."""
    is_markup: bool
    asks_for_password: bool
