"""A page's search forms."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webkeep.extract.document import Document
from webkeep.urls import Resolver

SEARCH_FIELD = re.compile(
    r"q|s|k|wd|query|keys|keywords?|terms?|\w*search\w*|suche|recherche|buscar", re.IGNORECASE
)

_SAYS_SEARCH = re.compile(r"search|such|cherch|busca|cerca|zoek|sök|søg|поиск|検索|搜索|검색", re.IGNORECASE)
_TYPED_INTO = ("", "text", "search")


class SearchForm(NamedTuple):
    action: str
    field: str
    """The name under which the words are sent."""


def search_forms(document: Document) -> list[SearchForm]:
    encoding, text = document.decode()
    tree, resolver = LexborHTMLParser(text), Resolver(document.url, encoding)
    if (base := tree.css_first("base[href]")) and (url := resolver.resolve(base.attributes["href"] or "")):
        resolver = Resolver(url, encoding)
    forms = []
    for form in tree.css("form"):
        action = form.attributes.get("action")
        target = resolver.resolve(action) if action else document.url
        if target and (field := _search_field(form)):
            forms.append(SearchForm(target, field))
    return forms


def _search_field(form: LexborNode) -> str | None:
    inputs = [
        (node.attributes, (node.attributes.get("type") or "").lower()) for node in form.css("input[name]")
    ]
    fields = [attributes for attributes, kind in inputs if kind in _TYPED_INTO]
    if any(kind == "password" for _, kind in inputs):
        return None
    for field in fields:
        if SEARCH_FIELD.fullmatch(field["name"] or "") or _SAYS_SEARCH.search(str(list(field.values()))):
            return field["name"]
    is_get = (form.attributes.get("method") or "get").lower() == "get"
    if len(fields) == 1 and (is_get or _SAYS_SEARCH.search(str(list(form.attributes.values())))):
        return fields[0]["name"]
    return None
