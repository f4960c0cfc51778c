"""References in RSS and Atom feeds."""

from lxml import etree

from webkeep.extract.document import clean_title
from webkeep.extract.html import read_fragment
from webkeep.model.links import Findings, Kind
from webkeep.urls import Resolver

FEED_ROOTS = frozenset({"rss", "feed", "RDF"})
_MEDIA = frozenset({"enclosure", "content", "thumbnail", "image", "transcript", "chapters", "subTitle"})
_MEDIA_AS_TEXT = frozenset({"url", "icon", "logo"})
_HOLD_MARKUP = frozenset({"description", "encoded", "content", "summary"})
_NOT_FETCHED = frozenset({"hub", "license", "edit"})


def read_feed(root: etree._Element, resolver: Resolver, found: Findings) -> None:
    """An enclosure is a part of its feed, and so comes from any host. An entry's link is a page."""
    found.title = clean_title(root.findtext(".//{*}title") or "")
    linked = {link.getparent() for link in root.iter("{*}link")}
    for element in root.iter("{*}*"):
        name, text = etree.QName(element).localname, (element.text or "").strip()
        base = resolver.resolve(element.base or "") if element.base else None
        own = Resolver(base) if base else resolver
        address = element.get("url") or element.get("href") or element.get("src")
        if name == "link" and (address or text) and element.get("rel") not in _NOT_FETCHED:
            found.add(
                Kind.ASSET if element.get("rel") == "enclosure" else Kind.PAGE, own.resolve(address or text)
            )
        elif name in _MEDIA and address:
            found.add(Kind.ASSET, own.resolve(address))
        elif name in _MEDIA_AS_TEXT and text:
            found.add(Kind.ASSET, own.resolve(text))
        elif name == "guid" and element.get("isPermaLink") != "false" and text.startswith("http"):
            if element.getparent() not in linked:
                found.add(Kind.PAGE, own.resolve(text))
        elif name in _HOLD_MARKUP and "<" in text:
            read_fragment(text, own, found)
