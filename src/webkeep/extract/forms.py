"""What a page's forms would ask for: a search, or each choice of its menus."""

import math
import re
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple
from urllib.parse import urlencode

from cachetools import LRUCache
from selectolax.lexbor import LexborNode

from webkeep.extract.document import Document, parse_html, tree_of
from webkeep.model.links import Findings, Search
from webkeep.urls import Resolver

MAX_COMBINATIONS = 250
SEARCH_FIELD = re.compile(
    r"q|s|k|wd|query|keys|keywords?|terms?|(?=\w*search)\w+|suche|recherche|buscar", re.IGNORECASE
)

_SAYS_SEARCH = re.compile(r"search|such|cherch|busca|cerca|zoek|sök|søg|поиск|検索|搜索|검색", re.IGNORECASE)
_TYPED_INTO = ("", "text", "search")
_FREE_TEXT = "textarea, input:not([type]), input[type=text], input[type=password], input[type=email]"
_WORD = re.compile(r"\b[^\W\d_]{4,20}\b")
_PROSE = re.compile(r"<(?:p|h\d)\b[^<>]{0,200}>(?:<[^<>]{0,300}>)?([^<&]{4,200})")
_filled: LRUCache[tuple[str, str | None], Search] = LRUCache(100)
"""By action and markup. A site's search form is on every page, and is filled in only once."""

Choices = list[list[tuple[str, str]]]
"""What one field can add to a query: for each choice, its pairs of name and value."""


class SearchForm(NamedTuple):
    action: str
    field: str
    """The name under which the words are sent."""


def search_forms(document: Document) -> list[SearchForm]:
    tree, resolver = parse_html(document)
    forms = ((_action(form, resolver, document.url), _search_field(form)) for form in tree.css("form"))
    return [SearchForm(action, field) for action, field in forms if action and field]


def search_field_of(markup: str) -> str | None:
    """The name under which one form sends its words, if it is surely a search."""
    form = tree_of(markup).css_first("form")
    return _search_field(form, is_sure=True) if form else None


def search_word(title: str, text: str = "") -> str:
    """One that the site's search should find, but not on every page as it would a word of the title."""
    in_title = _WORD.findall(title.lower())
    words = [word for word in _WORD.findall(text[:3000].lower()) if word not in in_title]
    return max(words or in_title, key=len, default="information")


def add_form_requests(form: LexborNode, resolver: Resolver, page: str, markup: str, found: Findings) -> None:
    """Only of a GET form, which by HTTP's rules changes nothing."""
    action = _action(form, resolver, page)
    if action is None or (form.attributes.get("method") or "get").strip().lower() in ("post", "dialog"):
        return

    if search := _filled.get(key := (action, form.html)):
        found.searches.append(search)
        return

    def address(chosen: tuple[list[tuple[str, str]], ...]) -> str:
        pairs = [pair for pairs in chosen for pair in pairs]
        query = urlencode(pairs, safe="*", encoding=resolver.encoding, errors="xmlcharrefreplace")
        return f"{action.partition('?')[0]}?{query.replace('~', '%7E')}"

    if field := _search_field(form, is_sure=True):
        prose = " ".join(each[1] for each in islice(_PROSE.finditer(markup), 20))
        typed = [(field, search_word(found.title or "", prose))]
        sent = tuple(typed if name == field else choices[0] for name, choices in _fields(form, as_shown=True))
        search = _filled[key] = Search(address(sent), field)
        found.searches.append(search)
        return
    if form.css_first(_FREE_TEXT):
        return
    fields = [choices for _, choices in _fields(form, as_shown=False)]
    combinations = math.prod(map(len, fields))
    if combinations > MAX_COMBINATIONS:
        # Each choice once, with the others as they first stand. That is the same on every page of results.
        firsts = [choices[0] for choices in fields]
        chosen = (
            (*firsts[:n], choice, *firsts[n + 1 :]) for n, choices in enumerate(fields) for choice in choices
        )
        found.menus += map(address, islice(chosen, 4 * MAX_COMBINATIONS))
        found.shortfall = f"a form has over {MAX_COMBINATIONS} combinations, so each choice was made once"
    elif form.css_first("select[name], input[type=radio], input[type=checkbox], button[name]"):
        found.menus += map(address, product(*fields))


def _action(form: LexborNode, resolver: Resolver, page: str) -> str | None:
    action = form.attributes.get("action")
    return resolver.resolve(action) if action else page


def _fields(form: LexborNode, as_shown: bool) -> Iterator[tuple[str, Choices]]:
    """In the order in which a browser sends them. `as_shown` puts the choice that the page has made first."""
    groups: dict[tuple[str, str], Choices] = {}
    for number, node in enumerate(form.css(":is(input, select, button)[name]:not([disabled])")):
        attributes = node.attributes
        name, value = attributes["name"] or "", attributes.get("value") or ""
        kind = (attributes.get("type") or ("submit" if node.tag == "button" else "")).lower()
        if not name or kind in ("button", "reset", "file", "image"):
            continue
        if node.tag == "select":
            options = node.css("option:not([disabled])")
            options.sort(key=lambda option: as_shown and "selected" not in option.attributes)
            groups[name, str(number)] = [[(name, _value_of(option))] for option in options] or [[]]
        elif kind == "checkbox":
            choices = [[], [(name, value or "on")]]
            groups[name, str(number)] = choices[::-1] if as_shown and "checked" in attributes else choices
        elif kind in ("radio", "submit"):
            group = groups.setdefault(("" if kind == "submit" else name, kind), [])
            place = 0 if as_shown and "checked" in attributes else len(group)
            group.insert(place, [(name, value or "on" * (kind == "radio"))])
        else:
            groups[name, str(number)] = [[(name, value)]]
    return ((name, choices) for (name, _), choices in groups.items())


def _value_of(option: LexborNode) -> str:
    attributes = option.attributes
    return attributes["value"] or "" if "value" in attributes else " ".join(option.text().split())


def _search_field(form: LexborNode, is_sure: bool = False) -> str | None:
    """Unless it has to be sure, it takes any lone text field of a GET form for one."""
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
    is_search = (is_get and not is_sure) or _SAYS_SEARCH.search(str(list(form.attributes.values())))
    return fields[0]["name"] if len(fields) == 1 and is_search else None
