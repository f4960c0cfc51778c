"""What an extractor is given."""

from collections.abc import Callable
from typing import NamedTuple

from lxml import etree
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from webkeep.extract.trees import tree_of
from webkeep.model.links import Findings
from webkeep.urls import Resolver

MAX_TITLE = 500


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
    tree, resolver = tree_of(text), Resolver(document.url, encoding)
    if (base := tree.css_first("base[href]")) and (url := resolver.resolve(base.attributes["href"] or "")):
        resolver = Resolver(url, encoding)
    return tree, resolver


def parse_xml(document: Document) -> etree._Element | None:
    parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    return etree.fromstring(document.content.lstrip(), parser)
