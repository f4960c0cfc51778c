"""What a page says, as checksums that can be compared with other pages'."""

from typing import NamedTuple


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


Substance = list[Line]
