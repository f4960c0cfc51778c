"""References in style sheets and style attributes."""

import re
from collections.abc import Iterator

import tinycss2
from tinycss2.bytes import decode_stylesheet_bytes
from w3lib.encoding import http_content_type_encoding

from webkeep.extract.document import Document
from webkeep.model.links import FONT, Findings, Kind
from webkeep.urls import Resolver

may_refer = re.compile(r"url\(|image(?:-set)?\(|src\(|@import|\\", re.IGNORECASE).search
_FONT_FACE = re.compile(r"@font-face\s*+\{[^{}]*+\}", re.IGNORECASE)
_TAKE_STRINGS = frozenset({"url", "src", "image", "image-set", "-webkit-image-set"})


def text_of(sheet: Document) -> str:
    return str(decode_stylesheet_bytes(sheet.content, http_content_type_encoding(sheet.content_type))[0])


def extract_css(document: Document, found: Findings) -> None:
    add_css_references(text_of(document), Resolver(document.url), found)


def add_css_references(text: str, resolver: Resolver, found: Findings) -> None:
    if may_refer(text):
        for kind, token in references(tinycss2.parse_component_value_list(text, skip_comments=True)):
            found.add(kind, resolver.resolve(token.value))
        for _, token in references(tinycss2.parse_component_value_list("".join(_FONT_FACE.findall(text)))):
            if font := resolver.resolve(token.value):
                found.options.setdefault(font, FONT)


def references(parsed: list[tinycss2.ast.Node]) -> Iterator[tuple[Kind, tinycss2.ast.Node]]:
    # Each level holds its tokens, and what a bare string means there. A stack bears any nesting.
    levels: list[tuple[Iterator[tinycss2.ast.Node], Kind | None]] = [(iter(parsed), None)]
    at_rule = ""
    while levels:
        tokens, string_kind = levels[-1]
        token = next(tokens, None)
        if token is None:
            levels.pop()
            continue
        if token.type in ("whitespace", "comment"):
            continue
        kind = Kind.STYLE if at_rule == "import" else Kind.ASSET
        if token.type == "at-keyword":
            at_rule = token.lower_value
            continue
        if at_rule == "namespace" and token != ";":
            continue  # Its URL is a name, not an address.
        if token.type == "url" or (token.type == "string" and (string_kind or at_rule == "import")):
            yield from [(string_kind or kind, token)] * (token.value.strip()[:1] not in ("", "#"))
        elif token.type == "function":
            levels.append((iter(token.arguments), kind if token.lower_name in _TAKE_STRINGS else None))
        elif token.type.endswith("block"):
            levels.append((iter(token.content), None))
        at_rule = ""
