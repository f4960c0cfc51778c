"""What changed in a page's text between two captures."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

_CONTEXT = 2
# Comparing can take the square of these. Beyond them, a stretch is shown as removed and added whole.
_MOST_LINES, _MOST_WORDS = 10_000, 2_000
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\s+|.")


class Piece(NamedTuple):
    change: Literal["same", "removed", "added"]
    text: str


Passage = list[Piece]


def compare(old: list[str], new: list[str]) -> list[list[Passage]]:
    """Each place that changed, as its lines with a little around them."""
    if old == new:
        return []
    start = max(_common_start(old, new) - _CONTEXT, 0)
    end = max(_common_start(old[start:][::-1], new[start:][::-1]) - _CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MOST_LINES:
        kept = set(old) & set(new)
        gone, come = ([line for line in lines if line not in kept] for lines in (old, new))
        return [list(_replaced(gone, come))]
    places = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        passages: list[Passage] = []
        for action, old_from, old_to, new_from, new_to in group:
            if action == "equal":
                passages += [[Piece("same", line)] for line in old[old_from:old_to]]
            else:
                passages += _replaced(old[old_from:old_to], new[new_from:new_to])
        places.append(passages)
    return places


def _replaced(old: list[str], new: list[str]) -> Iterator[Passage]:
    before, after = _WORD.findall("\n".join(old)), _WORD.findall("\n".join(new))
    if not (before and after) or max(len(before), len(after)) > _MOST_WORDS:
        yield from ([Piece("removed", line)] for line in old)
        yield from ([Piece("added", line)] for line in new)
        return
    pieces = []
    matcher = SequenceMatcher(str.isspace, before, after)
    for action, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        gone, come = "".join(before[old_from:old_to]), "".join(after[new_from:new_to])
        if action == "equal":
            pieces.append(Piece("same", gone))
        else:
            pieces += [Piece("removed", gone), Piece("added", come)]
    yield [piece for piece in pieces if piece.text]


def _common_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))
