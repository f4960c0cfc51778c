"""What a page shows of how it is made for phones."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser

from webkeep.extract.document import Document, parse_html
from webkeep.extract.elements import is_for_small_screens

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_CONDITION = re.compile(r"@(?:media|container)\b[^{;]{0,500}|@import\b[^;{]{0,2000}", re.IGNORECASE)
_ON_WIDTH = re.compile(r"\([^()]*\b(?:width|inline-size)\b", re.IGNORECASE).search
_ON_PAPER = re.compile(r"\s*(?:@media\s+)?(?:only\s+)?print\b", re.IGNORECASE).match
_DEVICE_WIDTH = re.compile(r"width\s*=\s*device-width", re.IGNORECASE).search
_SNIFFS = re.compile(
    r"Mobi|Android|iP(?:hone|od)|userAgentData|screen\.(?:avail)?width|(?:inner|client)Width\s*\)?\s*<|max-(?:device-)?width"
    r"|ontouchstart|isMobile",
    re.IGNORECASE,
)
_NAVIGATES = re.compile(
    r"""location(?:(?:\.(?:href|host\w*|pathname))?\s*=(?!=)|\.(?:replace|assign)\()\s*(?:["']([^"'\s]+)["']\s*[;)}\n])?"""
)
_NEARBY = 3000
_WORD = re.compile(r"[^\W\d_]{2,}")
_DIGITS = re.compile(r"(?<!\S)[^\s\d]*+\d\S*")


@dataclass
class Layout:
    document: Document
    has_viewport: bool = False
    width_query: str | None = None
    styles: list[str] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    inline_styles: str = ""
    inline_scripts: str = ""
    alternate: str | None = None
    canonical: str | None = None
    amp: str | None = None

    @cached_property
    def structure(self) -> Counter[str]:
        """Each element as its parent's tag, its own and its classes."""
        found: Counter[str] = Counter()
        body = self._shown.body
        for node in body.css("*")[1:] if body else ():  # "body *" would walk up from each element.
            classes = ".".join(sorted(_DIGITS.sub("", node.attributes.get("class") or "").split()))
            found[f"{node.parent and node.parent.tag} > {node.tag}{'.' * bool(classes)}{classes}"] += 1
        return found

    @cached_property
    def words(self) -> Counter[str]:
        text = self._shown.body.text(separator=" ") if self._shown.body else ""
        return Counter(_WORD.findall(_DIGITS.sub("", text).lower()))

    @cached_property
    def _shown(self) -> LexborHTMLParser:
        """Read only when needed: most sites send phones the very same bytes."""
        tree, _ = parse_html(self.document)
        tree.strip_tags(["script", "style", "noscript", "template"], recursive=True)
        return tree


def layout_of(document: Document) -> Layout:
    tree, resolver = parse_html(document)
    layout = Layout(document, inline_styles="\n".join(node.text() for node in tree.css("style")))
    queries, sources = list(width_queries(layout.inline_styles)), []
    for node in tree.css(":is(link[href], style[media], script, meta[name])"):
        given = {name: value or "" for name, value in node.attributes.items()}
        relations, media = given.get("rel", "").lower().split(), given.get("media", "")
        url = resolver.resolve(reference) if (reference := given.get("href") or given.get("src")) else None
        if node.tag == "meta":
            if given["name"].lower() == "viewport" and _DEVICE_WIDTH(given.get("content", "")):
                layout.has_viewport = True
        elif node.tag == "script":
            layout.scripts += filter(None, [url])
            sources.append(node.text())
        elif (node.tag == "style" or "stylesheet" in relations) and not all(map(_ON_PAPER, media.split(","))):
            queries += width_queries(f"@media {media}")
            layout.styles += filter(None, [url])
        elif "alternate" in relations and is_for_small_screens(media):
            layout.alternate = layout.alternate or url
        elif "canonical" in relations:
            layout.canonical = url
        elif "amphtml" in relations:
            layout.amp = url
    layout.width_query = next(iter(queries), None)
    sources += (node.attributes.get("onload") or "" for node in tree.css("body"))
    layout.inline_scripts = "\n".join(sources)
    return layout


def width_queries(css: str) -> Iterator[str]:
    for condition in _CONDITION.findall(_COMMENT.sub("", css)):
        parts = re.sub(r"url\([^)]*\)", "", condition).split(",")
        if any(_ON_WIDTH(part) and not _ON_PAPER(part) for part in parts):
            yield " ".join(condition.split())[:200]


def sniffing_redirect(script: str) -> str | None:
    """Where a script seems to send phones. Empty if only running it would tell, and None if it does not."""
    for going in _NAVIGATES.finditer(script):
        if _SNIFFS.search(script, max(going.start() - _NEARBY, 0), going.end()):
            return going[1] or ""
    return None
