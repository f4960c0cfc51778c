"""References in XML: SVG, XHTML, feeds, sitemaps, and any document's style sheets."""

import re
from io import BytesIO

from lxml import etree

from webkeep.extract.document import Document, clean_title, parse_xml
from webkeep.extract.elements import ElementReader, mobile_alternate
from webkeep.extract.html import read_fragment
from webkeep.model import clock
from webkeep.model.links import Findings, Hint, Kind
from webkeep.urls import Resolver

_XHTML = "{http://www.w3.org/1999/xhtml}"
_MARKUP = (_XHTML + "*", "{http://www.w3.org/2000/svg}*")
_STYLE_SHEET = re.compile(rb"""<\?xml-stylesheet\s[^>]{0,500}?href\s*=\s*["']([^"']+)""")
_SITEMAP_ROOT = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)[\s>]")
_SITEMAP_ENTRIES = {"url": Kind.PAGE, "sitemap": Kind.SITEMAP, "item": Kind.PAGE, "entry": Kind.PAGE}
_PROLOGUE = 4096
_FEED_ROOTS = frozenset({"rss", "feed", "RDF"})
_MEDIA = frozenset({"enclosure", "content", "thumbnail", "image", "transcript", "chapters", "subTitle"})
_MEDIA_AS_TEXT = frozenset({"url", "icon", "logo"})
_HOLD_MARKUP = frozenset({"description", "encoded", "content", "summary"})
_NOT_FETCHED = frozenset({"hub", "license", "edit"})


def extract_xml(document: Document, found: Findings) -> None:
    resolver = Resolver(document.url)
    for reference in _STYLE_SHEET.findall(document.content[:_PROLOGUE]):
        found.add(Kind.STYLE, resolver.resolve(reference.decode(errors="replace")))
    if _SITEMAP_ROOT.search(document.content, 0, _PROLOGUE):
        extract_sitemap(document, found)
        return
    root = parse_xml(document)
    if root is None:
        return
    if _local(root.tag) in _FEED_ROOTS:
        _read_feed(root, resolver, found)
    base = root.find(f".//{_XHTML}base[@href]")
    resolver = resolver.with_base(None if base is None else base.get("href"))
    found.title = found.title or clean_title(root.findtext(f".//{_XHTML}title") or "")
    reader = ElementReader(resolver, found)
    for element in root.iter(*_MARKUP):
        attributes = {_local(str(name)): str(value) for name, value in element.items()}
        reader.read(_local(element.tag), attributes, (element.text or "").strip)


def _read_feed(root: etree._Element, resolver: Resolver, found: Findings) -> None:
    """An enclosure is a part of its feed, and so comes from any host. An entry's link is a page."""
    found.title = clean_title(root.findtext(".//{*}title") or "")
    linked = {link.getparent() for link in root.iter("{*}link")}
    for element in root.iter("{*}*"):
        name, text = etree.QName(element).localname, (element.text or "").strip()
        own = resolver.with_base(element.base)
        address = element.get("url") or element.get("href") or element.get("src")
        if name == "link" and (address or text) and element.get("rel") not in _NOT_FETCHED:
            kind = Kind.ASSET if element.get("rel") == "enclosure" else Kind.PAGE
            found.add(kind, own.resolve(address or text))
        elif name in _MEDIA and address:
            found.add(Kind.ASSET, own.resolve(address))
        elif name in _MEDIA_AS_TEXT and text:
            found.add(Kind.ASSET, own.resolve(text))
        elif name == "guid" and element.get("isPermaLink") != "false" and text.startswith("http"):
            if element.getparent() not in linked:
                found.add(Kind.PAGE, own.resolve(text))
        elif name in _HOLD_MARKUP and "<" in text:
            read_fragment(text, own, found)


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
    entries = [f"{{*}}{name}" for name in _SITEMAP_ENTRIES]
    for _, element in etree.iterparse(BytesIO(content), tag=entries, recover=True, resolve_entities=False):
        if kind := _SITEMAP_ENTRIES.get(_local(element.tag)):
            parts = [(_local(part.tag), part) for part in element.iterchildren("{*}*")]
            named = dict(parts[::-1])
            hint = _hint(named) if len(parts) > 1 else Hint()
            for name, part in parts:
                if name == "link" and part.get("media"):
                    page = resolver.resolve(named["loc"].text or "") if "loc" in named else None
                    attributes = {str(key): str(value) for key, value in part.items()}
                    if page and (mobile := mobile_alternate(attributes, resolver)):
                        found.for_phones[page] = mobile
                elif name in ("loc", "link") and (
                    url := resolver.resolve(part.get("href") or part.text or "")
                ):
                    found.add(kind, url)
                    if name == "loc" and hint != Hint():
                        found.hints[url] = hint
            if len(element):
                element.clear()


def _hint(parts: dict[str, etree._Element]) -> Hint:
    modified, frequency, priority = (
        (parts[name].text or "").strip() if name in parts else ""
        for name in ("lastmod", "changefreq", "priority")
    )
    weight = float(priority) if re.fullmatch(r"0?\.\d{1,9}|[01](?:\.0*)?", priority) else 0.5
    return Hint(clock.latest_moment_of(modified), frequency.lower()[:10], weight)


def _local(name: str) -> str:
    return name.rpartition("}")[2]
