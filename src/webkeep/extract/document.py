"""What an extractor is given, and how it is parsed."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lxml import etree
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_to_unicode

from webkeep.model.links import Findings
from webkeep.urls import Resolver

MAX_TITLE = 500
LIVE_BROADCAST = "a live broadcast, of which it has the part that was on offer"
"""Why a playlist counts as cut short."""
_FEW_TAGS = 20_000
"""However they nest, so many take a few seconds at most."""
_PATIENCE, _SLOWEST_RATE = 5, 2_000_000
_TRIAL = (
    "import sys; from selectolax.lexbor import LexborDocumentOptions as options, LexborHTMLParser as parse; "
    "parse(sys.stdin.buffer.read(), options=options.WO_EVENTS)"
)
_PIECE = re.compile(r"(?:<[^<]*+|[^<]++){1,1000}")


class Document(NamedTuple):
    url: str
    content: bytes
    """The body with its content coding undone."""
    content_type: str = ""

    def decode(self) -> tuple[str, str]:
        """The name of its encoding, and its text."""
        return html_to_unicode(self.content_type, self.content)


Extractor = Callable[[Document, Findings], None]


def clean_title(text: str) -> str | None:
    return " ".join(text[: MAX_TITLE * 20].split())[:MAX_TITLE] or None


def parse_html(document: Document) -> tuple[LexborHTMLParser, Resolver]:
    """Its tree, and a resolver that heeds its <base>."""
    encoding, text = document.decode()
    tree = tree_of(text)
    base = tree.css_first("base[href]")
    return tree, Resolver(document.url, encoding).with_base(base.attributes["href"] if base else None)


def tree_of(markup: str) -> LexborHTMLParser:
    """Without events, with which each option of a menu would go over all the others."""
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def is_tangled(markup: str) -> bool:
    """Whether parsing it would stall a caller that has no watchdog. Only a process can be stopped halfway.

    The standard's rules take time that grows with the square of some pages' nesting.
    """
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


def parse_xml(document: Document) -> etree._Element | None:
    parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    return etree.fromstring(document.content.lstrip(), parser)
