"""References in HTML, parsed as browsers parse it."""

import re
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webkeep.extract.document import Document, clean_title
from webkeep.extract.elements import LAZY_ATTRIBUTE, ElementReader
from webkeep.model.links import Findings, Kind
from webkeep.urls import Resolver

_MAX_NESTED_DOCUMENTS = 10
_MAX_LAZY_NAMES = 100
_DATA_ATTRIBUTE = re.compile(r"data-[\w-]{1,60}", re.ASCII)
# Every selector is tried on every element, so the commonest tags are ruled out in one cheap test.
_BEARERS = "[href],[style],:not(span,code,p,li,div,em,strong,b,i,br,ul,dd,dt,a,pre,option)"
_PLAIN_ANCHOR = frozenset({"href", "class", "id", "title", "target"})
_MARKUP_SCRIPT = re.compile(r"text/(?:html|template|x-[\w-]*(?:template|tmpl)|ng-template)", re.IGNORECASE)


def extract_html(document: Document, found: Findings) -> None:
    encoding, text = document.decode()
    tree = LexborHTMLParser(text)
    found.title = _title(tree)
    _read_document(tree, text, Resolver(document.url, encoding), found, nesting=0)


def html_title(document: Document) -> str | None:
    return _title(LexborHTMLParser(document.decode()[1]))


def _title(tree: LexborHTMLParser) -> str | None:
    title = tree.css_first("title")
    return clean_title(title.text()) if title and not _is_inside(title, "svg") else None


def _read_document(
    tree: LexborHTMLParser, text: str, resolver: Resolver, found: Findings, nesting: int
) -> None:
    if nesting > _MAX_NESTED_DOCUMENTS:
        found.problem = f"documents nested more than {_MAX_NESTED_DOCUMENTS} deep were not searched for links"
        return
    lazy = islice(filter(LAZY_ATTRIBUTE.fullmatch, set(_DATA_ATTRIBUTE.findall(text))), _MAX_LAZY_NAMES)
    selector = f":is({_BEARERS}{''.join(f',[{name}]' for name in lazy)})"
    if (base := tree.css_first("base[href]")) and (url := resolver.resolve(base.attributes["href"] or "")):
        resolver = Resolver(url, resolver.encoding)

    reader = ElementReader(resolver, found)
    resolve, pages = resolver.resolve, found.links.setdefault(Kind.PAGE, [])
    robots = ""
    parts = [(tree.css(selector), nesting > 0)]
    while parts:
        nodes, inert = parts.pop()
        for node in nodes:
            tag, attributes = node.tag or "", node.attributes
            if tag == "a" and not inert and attributes.keys() <= _PLAIN_ANCHOR:  # Most of any page's work.
                if (href := attributes.get("href")) and href[0] != "#" and (url := resolve(href)):
                    pages.append(url)
                continue
            if attributes or tag in ("style", "script"):
                reader.read(
                    tag, attributes, node.text, inert or (tag == "meta" and _is_inside(node, "noscript"))
                )
            if tag == "template":
                parts += [(fragment.css(selector), True) for fragment in node.template_fragments()]
            elif tag == "meta" and (attributes.get("name") or "").lower() in ("robots", "webkeep"):
                robots += f" {attributes.get('content')}"
            elif markup := _markup_within(node, tag):
                _read_document(LexborHTMLParser(markup), markup, resolver, found, nesting + 1)
    if not nesting:
        reader.add_robots_hint(robots)


def _markup_within(node: LexborNode, tag: str) -> str | None:
    """Markup that the parser keeps as text."""
    if tag == "iframe":
        return node.attributes.get("srcdoc")
    if tag == "noframes" or (tag == "script" and _MARKUP_SCRIPT.fullmatch(node.attributes.get("type") or "")):
        return node.text()
    return None


def _is_inside(node: LexborNode, tag: str) -> bool:
    return node.parent is not None and node.parent.tag == tag
