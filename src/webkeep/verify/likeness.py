"""How near two showings of a page are, from 0 to 1."""

import io
import re
from collections import Counter

from PIL import Image, ImageChops

_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
_GRID = (128, 72)
_NOTICEABLE = 12


def of_texts(one: str, other: str) -> float:
    """The share of their words that they have in common."""
    first, second = Counter(_WORD.findall(one)), Counter(_WORD.findall(other))
    total = first.total() + second.total()
    return 2 * (first & second).total() / total if total else 1


def of_pictures(one: bytes, other: bytes) -> float:
    """The share of a coarse grid in which they look the same."""
    first, second = (
        Image.open(io.BytesIO(each)).convert("RGB").resize(_GRID, Image.Resampling.BOX)
        for each in (one, other)
    )
    differences = ImageChops.difference(first, second).convert("L").histogram()
    return sum(differences[:_NOTICEABLE]) / sum(differences)
