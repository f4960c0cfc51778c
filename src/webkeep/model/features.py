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
    """The shapes of its inline scripts."""
    features: frozenset[str]
    """The classes, ids, tags, attributes and markers that the scripts name or look for, and the shapes."""
    settings: frozenset[Setting]


class Line(NamedTuple):
    """One block of text, without dates and without what the page's own address says."""

    label: int
    """A checksum of its words. For bare figures, it is that of the words before them."""
    words: tuple[int, ...]
    """A checksum for each word of a short line, since filters only recombine those. One for a long line."""
    figures: int
    """0 if it has none."""
    length: int
    """In words. 0 for a link's text, which is about another page."""
    verbatim: int
    """A checksum of the line as it stands, which is the same under any address."""
    may_be_a_count: bool
    """Whether its only figure is a whole number, as in "17 results"."""


class Row(NamedTuple):
    """One record of a table."""

    cells: tuple[int, ...]
    """A checksum of each cell together with the first, so that a row is known with fewer columns too."""
    whole: int
    """Without dates and without what the page's own address says."""


class Fingerprint(NamedTuple):
    """What a page says, as checksums."""

    lines: list[Line]
    rows: list[Row]
    checksum: int
    """A checksum of all its text, with nothing left out."""
    is_markup: bool
    asks_for_password: bool
