"""Parses HTML. The standard's rules take time that grows with the square of some pages' nesting."""

import re
import subprocess
import sys
from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

_FEW_TAGS = 20_000
"""However they nest, so many take a few seconds at most."""
_PATIENCE, _SLOWEST_RATE = 5, 2_000_000
_TRIAL = (
    "import sys; from selectolax.lexbor import LexborDocumentOptions as options, LexborHTMLParser as parse; "
    "parse(sys.stdin.buffer.read(), options=options.WO_EVENTS)"
)
_PIECE = re.compile(r"(?:<[^<]*+|[^<]++){1,1000}")


def tree_of(markup: str) -> LexborHTMLParser:
    """Without events, with which each option of a menu would go over all the others."""
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def is_tangled(markup: str) -> bool:
    """Whether parsing it would stall a caller that has no watchdog. Only a process can be stopped halfway."""
    if markup.count("<") <= _FEW_TAGS:
        return False
    try:
        subprocess.run(
            [sys.executable, "-P", "-c", _TRIAL],
            input=markup.encode(errors="replace"),
            timeout=_PATIENCE + len(markup) / _SLOWEST_RATE,
            capture_output=True,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return True
    return False


def trees_of(markup: str) -> Iterator[LexborHTMLParser]:
    """One, unless it is tangled. Then it comes in pieces, which keep its words but not its structure."""
    return map(tree_of, _PIECE.findall(markup) if is_tangled(markup) else [markup])
