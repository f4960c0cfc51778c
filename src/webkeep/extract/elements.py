"""Which parts of an element are references. HTML, XHTML and SVG share these rules."""

import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import unquote

from webkeep.extract.css import add_css_references
from webkeep.extract.modules import add_import_map, add_imports
from webkeep.extract.scripted import addresses_in_handler, is_a_picture_s_path
from webkeep.model.links import PLAIN, FetchOptions, Findings, Kind, referrer_policy_in
from webkeep.urls import Resolver

Attributes = Mapping[str, str | None]

LAZY_ATTRIBUTE = re.compile(
    r"data-(?:[a-z\d_-]*[-_])?(?:src(?:set)?|bgset|original(?:-set)?|lazy(?:load)?|bg|background|poster|image|img"
    r"|thumb(?:nail)?|(?:orig|medium|large)-file|(?:image|img)-url|(?:src|bg)-(?:retina|hidpi|2x|mobile|desktop))"
)
_PAINT_ATTRIBUTES = frozenset(
    {"fill", "stroke", "filter", "mask", "clip-path", "marker-start", "marker-mid", "marker-end"}
)

_SAY_NOTHING = frozenset(
    {"class", "id", "title", "type", "rel", "name", "alt", "role", "width", "height", "d"}
)
"""The commonest attributes that are no references, which saves looking further."""
_FRAMES = frozenset({"iframe", "frame", "object", "embed", "amp-iframe"})
_SVG_EMBEDDERS = frozenset({"image", "use", "feimage", "feImage", "pattern", "textpath", "textPath", "mpath"})
_MEDIA_META = re.compile(
    r"(?:og|twitter):(?:image|audio|video|player:stream)(?::(?:url|secure_url|src))?"
    r"|msapplication-(?:\w*image|\w*logo|config)|image|thumbnail(?:url)?|contenturl"
)
_DESTINATIONS = {"video": "video", "source": "video", "audio": "audio"} | {
    tag: tag for tag in ("track", "object", "embed")
}
_PRELOADED_FOR = {"font": "font", "fetch": "empty", "audio": "audio", "video": "video", "track": "track"}
_ONLY_NAMES = re.compile(
    r"download|placeholder|label|aria-.*|data-(?:.*[-_])?(?:(?:file)?name|title|alt|caption|id|key)"
)
_PARAMETERS = ("movie", "src", "url", "filename")
_PRELOADED = {"style": Kind.STYLE, "script": Kind.SCRIPT, "worker": Kind.SCRIPT, "document": Kind.PAGE}
_NOT_FETCHED = frozenset({"preconnect", "dns-prefetch", "pingback", "webmention", "profile"})
_LOOKS_LIKE_URL = re.compile(
    r"(?:https?:|\.{0,2}/)[^{}<>]*|[^{}<>:]*\.[a-zA-Z]\w{1,4}(?:[?#][^{}<>]*)?"
).fullmatch
_PLACEHOLDER = re.compile(r"\{\{|\$\{|<%").search
_SRCSET_URL = re.compile(r"[\s,]*+(\S++)", re.ASCII)
_SRCSET_DESCRIPTORS = re.compile(r"(?:[^,(]++|\([^)]*+\)?)*+")
_REFRESH = re.compile(r"\s*+(\d{0,9})[\d.]*+\s*+[;,\s]?\s*+(?:url\s*+=\s*+)?(.*)", re.IGNORECASE | re.DOTALL)
_LONGEST_REDIRECTING_REFRESH = 30
_LONGEST_PATH = 2000


class ElementReader:
    """Adds the references of one document's elements to its findings."""

    def __init__(self, resolver: Resolver, found: Findings) -> None:
        self.resolver = resolver
        self.found = found

    def read(self, tag: str, attributes: Attributes, text: Callable[[], str], inert: bool = False) -> None:
        """`inert` marks content that a browser shows only in some cases, such as a template's."""
        for name, value in attributes.items():
            if value and name not in _SAY_NOTHING and not (inert and _PLACEHOLDER(value)):
                self.read_attribute(tag, name, value, attributes)
        if tag == "style":
            self.add_css(text())
        elif tag == "script":
            self._read_script((attributes.get("type") or "").strip().lower(), text)
        elif tag == "link" and "media" in attributes:
            if mobile := mobile_alternate(attributes, self.resolver):
                self.found.for_phones.setdefault("", mobile)
        elif tag == "meta" and (attributes.get("http-equiv") or "").strip().lower() == "refresh":
            self.add_refresh(attributes.get("content") or "", inert)
        elif tag == "meta" and (attributes.get("name") or "").lower() == "referrer":
            self.found.referrer_policy = referrer_policy_in(attributes.get("content") or "")

    def add(self, kind: Kind, reference: str, options: FetchOptions = PLAIN) -> None:
        if reference.strip()[:1] not in ("", "#"):
            self.found.add(kind, self.resolver.resolve(reference), options)

    def add_css(self, text: str) -> None:
        add_css_references(text, self.resolver, self.found)

    def add_refresh(self, content: str, inert: bool = False) -> None:
        delay, target = refresh_of(content)
        if not target:
            return
        if inert or delay > _LONGEST_REDIRECTING_REFRESH or self.found.redirect:
            self.add(Kind.PAGE, target)
        else:
            self.found.redirect = self.resolver.resolve(target)

    def add_robots_hint(self, directives: str) -> None:
        """To be called once all links are in: `nofollow` ranks them last."""
        if directives and re.search(r"\b(nofollow|none)\b", directives, re.IGNORECASE):
            self.found.links.setdefault(Kind.NOFOLLOW, []).extend(self.found.links.pop(Kind.PAGE, ()))

    def read_attribute(self, tag: str, name: str, value: str, attributes: Attributes) -> None:
        match name:
            case "href" | "xlink:href":
                if value.lstrip()[:11].lower() == "javascript:":
                    self._read_handler(unquote(value))
                elif kind := _href_kind(tag, attributes):
                    self.add(kind, value, options_of(tag, attributes))
            case "src":
                self.add(_src_kind(tag), value, options_of(tag, attributes))
            case "srcset" | "imagesrcset":
                for candidate in srcset_urls(value):
                    self.add(Kind.ASSET, candidate, options_of("img", attributes))
            case "poster" | "background" | "lowsrc":
                self.add(Kind.ASSET, value)
            case "data" if tag == "object":
                self.add(Kind.FRAME, value, options_of(tag, attributes))
            case "value" if tag == "param" and (attributes.get("name") or "").lower() in _PARAMETERS:
                self.add(Kind.ASSET, value)
            case "content" if tag == "meta" and _names_media(attributes) and _LOOKS_LIKE_URL(value):
                self.add(Kind.ASSET, value)
            case "cite" | "longdesc" if _LOOKS_LIKE_URL(value):
                self.add(Kind.PAGE, value)
            case _ if name == "style" or name in _PAINT_ATTRIBUTES:
                self.add_css(value)
            case _ if name.startswith("on"):
                self._read_handler(value)
            case _ if name.startswith("data-") and LAZY_ATTRIBUTE.fullmatch(name):
                self._read_lazy(tag, name, value.strip())
            case _ if ("/" in value or name.startswith("data-")) and not _ONLY_NAMES.fullmatch(name):
                if len(value) < _LONGEST_PATH and is_a_picture_s_path(value, name):
                    self.add(Kind.ASSET, value)

    def _read_handler(self, source: str) -> None:
        self.found.has_scripts = True
        for kind, reference in addresses_in_handler(source):
            self.add(kind, reference)

    def _read_lazy(self, tag: str, name: str, value: str) -> None:
        """Scripts give these attributes their meaning, so a value must look like an address."""
        if "url(" in value:
            self.add_css(value)
            return
        surely_an_address = name == "data-src" and tag in ("img", "iframe", "source") and "{" not in value
        for candidate in srcset_urls(value) if name.endswith("set") else [value]:
            if surely_an_address or _LOOKS_LIKE_URL(candidate):
                self.add(_src_kind(tag), candidate)

    def _read_script(self, script_type: str, text: Callable[[], str]) -> None:
        if script_type == "importmap":
            add_import_map(text(), self.resolver, self.found)
        elif script_type in ("", "module") or script_type.endswith("script"):
            self.found.has_scripts = True
            add_imports(text(), self.resolver, self.found)


def options_of(tag: str, attributes: Attributes) -> FetchOptions:
    """The parameters of a Link header count as the attributes of a `link`."""
    relations = (attributes.get("rel") or "").lower()
    is_module = "modulepreload" in relations or (attributes.get("type") or "").lower() == "module"
    policy = "no-referrer" if "noreferrer" in relations else attributes.get("referrerpolicy")
    return FetchOptions(
        _PRELOADED_FOR.get((attributes.get("as") or "").lower(), "")
        if tag == "link"
        else _DESTINATIONS.get(tag, ""),
        is_module or ("crossorigin" in attributes and tag not in ("a", *_FRAMES)),
        referrer_policy_in(policy) if policy else "",
    )


def refresh_of(content: str) -> tuple[int, str]:
    """Its delay and its target, which may be empty."""
    match = _REFRESH.match(content)
    if not match or not match[2]:
        return 0, ""
    return int(match[1] or 0), match[2][1:].partition(match[2][0])[0] if match[2][0] in "'\"" else match[2]


def _names_media(attributes: Attributes) -> bool:
    name = attributes.get("property") or attributes.get("name") or attributes.get("itemprop") or ""
    return _MEDIA_META.fullmatch(name.lower()) is not None


def link_kind(rel: str, preloaded_as: str) -> Kind | None:
    """What a `<link>` or a Link header is for, or None if nobody would fetch it."""
    relations = set(rel.lower().split())
    if "stylesheet" in relations:
        return Kind.STYLE
    if "modulepreload" in relations:
        return Kind.SCRIPT
    if "manifest" in relations:
        return Kind.MANIFEST
    if "sitemap" in relations:
        return Kind.SITEMAP
    if "preload" in relations or ("prefetch" in relations and preloaded_as):
        return _PRELOADED.get(preloaded_as.lower(), Kind.ASSET)
    if any("icon" in relation or "image" in relation for relation in relations):
        return Kind.ASSET
    return None if relations & _NOT_FETCHED else Kind.PAGE


def is_for_small_screens(media: str) -> bool:
    return re.search(r"handheld|max-(?:device-)?width|width\s*<", media, re.IGNORECASE) is not None


def mobile_alternate(attributes: Attributes, resolver: Resolver) -> str | None:
    """Of a `link` element."""
    is_alternate = (attributes.get("rel") or "").lower().split() == ["alternate"]
    href, media = attributes.get("href"), attributes.get("media") or ""
    return resolver.resolve(href) if href and is_alternate and is_for_small_screens(media) else None


def srcset_urls(srcset: str) -> Iterator[str]:
    """By the HTML standard's steps, under which a URL may hold commas."""
    position = 0
    while match := _SRCSET_URL.match(srcset, position):
        yield match[1].rstrip(",")
        descriptors = None if match[1].endswith(",") else _SRCSET_DESCRIPTORS.match(srcset, match.end())
        position = (descriptors or match).end()


def _href_kind(tag: str, attributes: Attributes) -> Kind | None:
    if tag == "link":
        return link_kind(attributes.get("rel") or "", attributes.get("as") or "")
    if tag == "script":
        return Kind.SCRIPT
    if tag in _SVG_EMBEDDERS:
        return Kind.ASSET
    if tag == "base":
        return None
    return Kind.NOFOLLOW if "nofollow" in (attributes.get("rel") or "").lower() else Kind.PAGE


def _src_kind(tag: str) -> Kind:
    return Kind.FRAME if tag in _FRAMES else Kind.SCRIPT if tag == "script" else Kind.ASSET
