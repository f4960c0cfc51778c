"""Rewrites HTML, SVG and XHTML tag by tag, and leaves all else in them as it was.

`extract.elements` says which parts of a tag are references, so the mirror knows just what the crawl does.
"""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from webkeep.export import resources
from webkeep.export.links import Links
from webkeep.export.scripts import with_site_addresses
from webkeep.extract.elements import ElementReader, refresh_of
from webkeep.model.links import PLAIN, FetchOptions, Findings, Kind
from webkeep.urls import Resolver

_REST_OF_TAG = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+"""
_HOLDERS = "script|style|textarea|title|xmp"
_INERT = r'(?:\s++(?:class|id|title|role|lang|accesskey|aria-[a-z]++)="[^"]*+")*+'
_PLAIN = rf"(?!{_HOLDERS}|form|input|button|select)[a-z][a-z\d]*+{_INERT}\s*+/?>"
"""Most tags are of this form, and are passed over."""
_TOKEN = re.compile(
    rf"<(?!{_PLAIN})(?:!--.*?(?:-->|\Z)|/(?P<end>form)\s*>"
    rf"|(?P<holder>{_HOLDERS})(?=[\s>])(?P<its>{_REST_OF_TAG})(?<!/)>(?P<content>.*?)(?=</(?P=holder)|\Z)"
    rf"|(?P<tag>[a-z][^\s/>]*+)(?P<attributes>{_REST_OF_TAG})(?:>|\Z))",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_PLAIN_LINK = re.compile(
    rf'({_INERT})\s++href="(?!\s*+(?i:javascript):)([^"&#]*+)(#[^"&]*+|)"({_INERT})\s*+'
).fullmatch
# In an attribute, `&copy=1` is part of a query.
_ENTITY = re.compile(r"&(?:#\w{1,32}\b;?|\w+;|amp(?![\w=]))")
_MARKED = (
    "href",
    "xlink:href",
    "src",
    "srcset",
    "imagesrcset",
    "poster",
    "data",
    "action",
    "method",
    "content",
)
_DROPPED_META = frozenset({"content-type", "content-security-policy"})
_DEEPEST = 10

Attributes = dict[str, str | None]


class _Finder(ElementReader):
    """Notes what the reader would follow, in place of following it."""

    def __init__(self, resolver: Resolver) -> None:
        super().__init__(resolver, Findings())
        self.references: list[tuple[Kind, str]] = []
        self.is_css = False

    def add(self, kind: Kind, reference: str, options: FetchOptions = PLAIN) -> None:
        if reference.strip()[:1] not in ("", "#"):
            self.references.append((kind, reference))

    def add_css(self, text: str) -> None:
        self.is_css = True


@dataclass
class Markup:
    """`on_tag` may change a tag's attributes, and returns markup to put after it.

    With `is_read_by_scripts`, an attribute that changes keeps its first value beside it, for the mirror's
    script to show them, and what only scripts read is left as it is.
    """

    links: Links
    on_tag: Callable[[str, Attributes, int], str] | None = None
    is_xml: bool = False
    is_read_by_scripts: bool = False
    depth: int = 0
    has_scripts: bool = field(default=False, init=False)
    _has_base: bool = field(default=False, init=False)

    def rewrite(self, text: str) -> str:
        return _TOKEN.sub(self._token, text)

    def _token(self, match: re.Match[str]) -> str:
        name, written = match["tag"], match["attributes"]
        if (
            name == "a"
            and (plain := _PLAIN_LINK(written))
            and not (self._has_base or self.links.targets.downloads)
        ):
            return self._plain_link(*plain.groups("")) or match[0]
        if name:
            return self._tag(name, written, match.start()) or match[0]
        if name := match["holder"]:
            opening = self._tag(name, match["its"], match.start()) or f"<{name}{match['its']}>"
            script_type = _parsed(match["its"]).get("type") or ""
            return opening + self._content(name.lower(), script_type, match["content"])
        if match["end"] and self.on_tag:
            self.on_tag("/form", {}, match.start())
        return match[0]

    def _plain_link(self, before: str, address: str, fragment: str, after: str) -> str | None:
        """Most tags that refer to anything are of this form, and are spared being parsed."""
        if not address or (target := self.links.to(Kind.PAGE, address)) == address:
            return None
        mark = f' {_mark_of("href")}="{address}{fragment}"' * self.is_read_by_scripts
        return f'<a{before} href="{html.escape(target)}{fragment}"{after}{mark}>'

    def _tag(self, name: str, written: str, position: int) -> str | None:
        """None if it stays as it is."""
        tag, given = name.lower().rpartition(":")[2], _parsed(written)
        if tag == "meta" and _is_dropped(given):
            return " "
        attributes = dict(given)
        after = self.on_tag(tag, attributes, position) if self.on_tag else ""
        if tag == "base" and (href := attributes.pop("href", None)) and not self._has_base:
            self.links.resolver = self.links.resolver.with_base(href)
            self._has_base = True
        for key, value in given.items():
            if value and attributes.get(key) == value:
                attributes[key] = self._value(tag, key, value, given)
        if tag != "a" and any(self.links.has(given[key] or "#") for key in ("src", "href") if key in given):
            for key in ("integrity", "crossorigin"):  # The file may be rewritten, and file:// has no origin.
                attributes.pop(key, None)
        if (
            tag == "a"
            and (path := self.links.path_of(given.get("href") or "#")) in self.links.targets.downloads
        ):
            attributes["download"] = self.links.targets.downloads[path or ""] or given.get("download")
        if attributes == given and not after:
            return None
        for key in _MARKED if self.is_read_by_scripts or tag == "form" else ():
            if attributes.get(key) != given.get(key):
                attributes[_mark_of(key)] = given.get(key) or ""
        names = {each.lower(): each for each, *_ in _ATTRIBUTE.findall(written)}
        listed = "".join(
            f" {names.get(key, key)}" + ("" if value is None else f'="{html.escape(value)}"')
            for key, value in attributes.items()
        )
        closing = "/" * written.endswith(('"/', "'/", " /"))
        return f"<{name}{listed}{closing}>{after}"

    def _value(self, tag: str, name: str, value: str, attributes: Attributes) -> str:
        if name == "srcdoc":
            return self._nested(value)
        if name.startswith("on") or value.lstrip().lower().startswith("javascript:"):
            self.has_scripts = True
            return with_site_addresses(value) if name.startswith("on") else value
        if name.startswith("data-") and self.is_read_by_scripts:
            return value
        if "{{" in value or "${" in value:
            return value
        if name == "href" and value[0] == "#" and self._has_base and tag == "a":
            return self.links.to(Kind.PAGE, value)
        finder = _Finder(self.links.resolver)
        finder.read_attribute(tag, name, value, attributes)
        if name == "content" and (attributes.get("http-equiv") or "").strip().lower() == "refresh":
            finder.add(Kind.PAGE, refresh_of(value)[1])
        if finder.is_css:
            return resources.rewrite_css(value, self.links)
        pieces, done = [], 0
        for kind, reference in finder.references:
            start = value.rindex(reference) if tag == "meta" else value.index(reference, done)
            pieces += [value[done:start], self.links.to(kind, reference)]
            done = start + len(reference)
        return "".join([*pieces, value[done:]])

    def _content(self, tag: str, script_type: str, content: str) -> str:
        script_type = script_type.strip().lower()
        if tag == "style":
            return content if self.is_xml and "&" in content else resources.rewrite_css(content, self.links)
        if tag != "script":
            return content
        if script_type == "importmap":
            return resources.rewrite_import_map(content, self.links)
        if script_type in ("", "module") or script_type.endswith("script"):
            self.has_scripts = True
            return content if self.is_xml else resources.rewrite_script(content, self.links, is_inline=True)
        return content

    def _nested(self, markup: str) -> str:
        return Markup(self.links, depth=self.depth + 1).rewrite(markup) if self.depth < _DEEPEST else markup


def _mark_of(name: str) -> str:
    return f"data-webkeep-{name.replace(':', '-')}-was"


def _is_dropped(meta: Attributes) -> bool:
    if "charset" in meta:
        return (meta["charset"] or "").lower() != "utf-8"
    return (meta.get("http-equiv") or "").lower() in _DROPPED_META


def _parsed(written: str) -> Attributes:
    """The first of two alike counts."""
    attributes: Attributes = {}
    for match in _ATTRIBUTE.finditer(written):
        value = next((each for each in match.groups()[1:] if each is not None), None)
        unescaped = value and _ENTITY.sub(lambda entity: html.unescape(entity[0]), value)
        attributes.setdefault(match[1].lower(), unescaped)
    return attributes
