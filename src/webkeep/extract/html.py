"""References in HTML, parsed as browsers parse it."""

import html
import re
from collections.abc import Iterable
from itertools import islice

from selectolax.lexbor import LexborNode

from webkeep.extract.document import Document, clean_title, tree_of, trees_of
from webkeep.extract.elements import ElementReader
from webkeep.extract.forms import add_form_requests
from webkeep.extract.skim import skim
from webkeep.model.links import PICTURES, Findings, Kind
from webkeep.urls import Resolver

_MAX_NESTED_DOCUMENTS = 10
_MAX_FORMS = 100
_PLAIN_ANCHOR = frozenset({"href", "class", "id", "title", "target"})
_HOLDERS = frozenset({"title", "style", "script", "template", "noframes", "form"})
_MARKUP_SCRIPT = re.compile(r"text/(?:html|template|x-[\w-]*(?:template|tmpl)|ng-template)", re.IGNORECASE)
_NAMES_A_PICTURE = re.compile(rf"\.(?i:{'|'.join(PICTURES)})(?![^?\n])").search
_THUMBNAIL_LINK = re.compile(
    r"""<a\s[^<>]{0,2000}?(?<![\w-])href=["']?+([^"'\s<>]++)[^<>]*+>(?:[^<]*+<(?!/?a\b|img)){0,8}+[^<]*+<img""",
    re.I,
)

Element = tuple[LexborNode, str, dict[str, str | None]]


def extract_html(document: Document, found: Findings) -> None:
    encoding, text = document.decode()
    _read_document(text, Resolver(document.url, encoding), found, nesting=0)


def read_fragment(markup: str, resolver: Resolver, found: Findings) -> None:
    """Of HTML that another kind of document carries."""
    _read_document(markup, resolver, found, nesting=1)


def html_title(document: Document) -> str | None:
    """Most pages need to be parsed only up to its end."""
    text = document.decode()[1]
    start, end, _ = text.partition("</title>")
    titles = (_title(next(trees_of(each)).tags("title")) for each in ([start + end, text] if end else [text]))
    return next(filter(None, titles), None)


def _read_document(text: str, resolver: Resolver, found: Findings, nesting: int) -> None:
    if nesting > _MAX_NESTED_DOCUMENTS:
        found.problem = f"it nests documents more than {_MAX_NESTED_DOCUMENTS} deep"
        return
    page = resolver.base
    targets, rest = skim(text)
    root = tree_of(rest).root
    hrefs, elements = _sort_out(root.traverse() if root else (), targets)
    base = next((named["href"] for _, tag, named in elements if tag == "base" and "href" in named), None)
    resolver = resolver.with_base(base)
    pages = resolver.resolve_all(hrefs)
    found.links.setdefault(Kind.PAGE, []).extend(pages)
    if _NAMES_A_PICTURE("\n".join(hrefs)):
        found.full_pictures.update(resolver.resolve_all(map(html.unescape, _THUMBNAIL_LINK.findall(text))))

    reader = ElementReader(resolver, found)
    for href in hrefs if len(pages) < len(hrefs) else ():
        if href.lower().startswith("javascript:"):
            reader.read_attribute("a", "href", href, {})
    robots = ""
    parts = [(elements, nesting > 0)]
    for part, inert in parts:
        for node, tag, attributes in part:
            reader.read(tag, attributes, node.text, inert or (tag == "meta" and _is_inside(node, "noscript")))
            if tag == "template":
                inside = [node for fragment in node.template_fragments() for node in fragment.traverse()]
                parts.append(([(node, node.tag or "", node.attributes) for node in inside], True))
            elif tag == "meta" and (attributes.get("name") or "").lower() in ("robots", "webkeep"):
                robots += f" {attributes.get('content')}"
            elif markup := _markup_within(node, tag):
                _read_document(markup, resolver, found, nesting + 1)
    if not nesting:
        found.title = _title([node for node, tag, _ in elements if tag == "title"])
        reader.add_robots_hint(robots)
        for form in islice((node for node, tag, _ in elements if tag == "form"), _MAX_FORMS):
            add_form_requests(form, resolver, page, text, found)


def _sort_out(nodes: Iterable[LexborNode], targets: list[str]) -> tuple[dict[str, None], list[Element]]:
    """Sets apart the targets of plain links, which are most of any page's references."""
    hrefs = dict.fromkeys(targets)
    elements = []
    for node in nodes:
        tag, attributes = node.tag or "", node.attributes
        if tag == "a" and _PLAIN_ANCHOR.issuperset(attributes):
            if (href := attributes.get("href")) and href[0] != "#":
                hrefs[href if " " in href else href.partition("#")[0]] = None
        elif attributes or tag in _HOLDERS:
            elements.append((node, tag, attributes))
    return hrefs, elements


def _title(titles: list[LexborNode]) -> str | None:
    return next((clean_title(title.text()) for title in titles if not _is_inside(title, "svg")), None)


def _markup_within(node: LexborNode, tag: str) -> str | None:
    """Markup that the parser keeps as text."""
    if tag == "iframe":
        return node.attributes.get("srcdoc")
    if tag == "noframes" or (tag == "script" and _MARKUP_SCRIPT.fullmatch(node.attributes.get("type") or "")):
        return node.text()
    return None


def _is_inside(node: LexborNode, tag: str) -> bool:
    return node.parent is not None and node.parent.tag == tag
