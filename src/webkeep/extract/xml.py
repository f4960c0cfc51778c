"""References in XML: SVG, XHTML, sitemaps, and any document's style sheets."""

import re
from io import BytesIO

from lxml import etree

from webkeep.extract.document import Document, clean_title
from webkeep.extract.elements import ElementReader
from webkeep.model.links import Findings, Kind
from webkeep.urls import Resolver

_XHTML = "{http://www.w3.org/1999/xhtml}"
_MARKUP = (_XHTML + "*", "{http://www.w3.org/2000/svg}*")
_STYLE_SHEET = re.compile(rb"""<\?xml-stylesheet\s[^>]{0,500}?href\s*=\s*["']([^"']+)""")
_SITEMAP_ROOT = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)[\s>]")
_SITEMAP_ENTRIES = {"url": Kind.PAGE, "sitemap": Kind.SITEMAP, "item": Kind.PAGE, "entry": Kind.PAGE}
_PROLOGUE = 4096


def extract_xml(document: Document, found: Findings) -> None:
    resolver = Resolver(document.url)
    for reference in _STYLE_SHEET.findall(document.content[:_PROLOGUE]):
        found.add(Kind.STYLE, resolver.resolve(reference.decode(errors="replace")))
    if _SITEMAP_ROOT.search(document.content, 0, _PROLOGUE):
        extract_sitemap(document, found)
        return
    parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    root = etree.fromstring(document.content.lstrip(), parser)
    if root is None:
        return
    base = root.find(f".//{_XHTML}base[@href]")
    if base is not None and (url := resolver.resolve(base.get("href", ""))):
        resolver = Resolver(url)
    found.title = clean_title(root.findtext(f".//{_XHTML}title") or "")
    reader = ElementReader(resolver, found)
    for element in root.iter(*_MARKUP):
        attributes = {_local(str(name)): str(value) for name, value in element.items()}
        reader.read(_local(element.tag), attributes, (element.text or "").strip)


def extract_sitemap(document: Document, found: Findings) -> None:
    """A sitemap may be a urlset, an index, a feed, or a text with a URL on each line."""
    resolver = Resolver(document.url)
    start = document.content.find(b"<", 0, _PROLOGUE)
    if start < 0:
        for line in document.decode()[1].split():
            if line.startswith("http"):
                found.add(Kind.PAGE, resolver.resolve(line))
        return
    # Blank lines before the declaration are a common fault. In UTF-16, the start must stay as it is.
    content = document.content if b"\0" in document.content[:4] else document.content[start:]
    for _, element in etree.iterparse(BytesIO(content), recover=True, resolve_entities=False):
        name, parent = _local(element.tag), element.getparent()
        kind = _SITEMAP_ENTRIES.get(_local(parent.tag)) if parent is not None else None
        if kind and name in ("loc", "link") and (reference := element.get("href") or element.text):
            found.add(kind, resolver.resolve(reference))
        elif name in _SITEMAP_ENTRIES:
            element.clear()


def _local(name: str) -> str:
    return name.rpartition("}")[2]
