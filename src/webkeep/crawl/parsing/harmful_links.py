"""The links that their own text gives away as commands."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webkeep import urls
from webkeep.extract.document import Document, parse_html
from webkeep.extract.scripted import addresses_in_handler
from webkeep.model.links import PAGES, Findings
from webkeep.model.reasons import Hazard
from webkeep.policy import commands, harm_words

# A script turns these into another method. As a GET, their address shows the thing itself.
_FOLLOWED = "a[href]:not([href^='#'], [data-method], [data-turbo-method])"
# Each begins with a word, which is quick to find.
_LEADING_ON = [
    re.compile(each)
    for each in (rb"location(?:\.href|\.assign|\.replace)?\s*+[=(]\s*+['\"`&]", rb"window\.open\(")
]


def may_have_commands(url: str, found: Findings) -> bool:
    """A site of plain files has none, and is spared the search."""
    links = [link for kind in PAGES for link in found.links.get(kind, ()) if link[-5:] != ".html"]
    site = urls.hostname_of(url).removeprefix("www.") if links else ""
    return not all(link.endswith(".htm") or commands.names_a_file(link) for link in links if site in link)


def harmful_links(document: Document, is_signed_in: bool) -> dict[str, str]:
    has_handlers = any(each.search(document.content) for each in _LEADING_ON)
    if not (is_signed_in or has_handlers):  # Parsing the whole page again would halve the crawl's speed.
        suspects = _suspects().findall(document.content)
        if all(each[1:2] in b"bB" for each in suspects):
            return {}
        document = document._replace(content=b"".join(suspects))
    tree, resolver = parse_html(document)
    judge = _for_a_member if is_signed_in else _for_a_visitor
    targets = [(link.attributes["href"] or "", link) for link in tree.css(_FOLLOWED)]
    targets += _targets_of_handlers(tree) if has_handlers else ()
    links = ((resolver.resolve(target), link) for target, link in targets)
    harmful: dict[str, str] = {url: hazard for url, link in links if url and (hazard := judge(url, link))}
    if is_signed_in and _is_an_edit_form(tree):  # So that other ids' forms are not opened.
        harmful[commands.for_any_id(document.url)] = Hazard.EDITS
    return harmful


def _targets_of_handlers(tree: LexborHTMLParser) -> Iterator[tuple[str, LexborNode]]:
    for node in tree.css("*"):
        for name, source in node.attributes.items():
            if source and (name.startswith("on") or (name == "href" and "javascript:" in source.lower())):
                yield from (
                    (target, node)
                    for kind, target in addresses_in_handler(unquote(source) if name == "href" else source)
                    if kind in PAGES
                )


def _is_an_edit_form(tree: LexborHTMLParser) -> bool:
    """Its title says so, and names what a POST form is filled in with."""
    title = node.text().strip() if (node := tree.css_first("title")) else ""
    fields = tree.css("form[method=post i] input[value]:is([type=text i], :not([type]))")
    values = ((field.attributes["value"] or "").strip() for field in fields)
    return bool(harm_words.EDITING.match(title.lower())) and any(each and each in title for each in values)


def _for_a_visitor(url: str, link: LexborNode) -> Hazard | None:
    return commands.command_by_label(url, "" if _asks_first(link) else _label_of(link))


def _for_a_member(url: str, link: LexborNode) -> Hazard | None:
    return commands.of_a_member_s_link(url, _label_of(link)) or (Hazard.ACTS if _asks_first(link) else None)


def _label_of(link: LexborNode) -> str:
    named, picture = link.attributes, link.css_first("img[alt]")
    said = (
        named.get("aria-label")
        or named.get("title")
        or named.get("value")
        or (picture and picture.attributes["alt"])
    )
    return link.text(separator=" ").strip() or said or ""


def _asks_first(link: LexborNode) -> bool:
    return "data-confirm" in link.attributes or "confirm(" in (link.attributes.get("onclick") or "")


@cache
def _suspects() -> Any:
    """Finds the base, and each link that has a verb anywhere in it. RE2 does so in one quick pass."""
    import re2

    lists = (harm_words.LOGGING_OUT, harm_words.DELETING, harm_words.ACTING)
    verbs = "|".join(each.pattern.replace(r"\b", "").replace(" ", "[ _/-]") for each in lists)
    inside = r"(?:[^<]|<[^/a]|</[^a]|</a\w)"
    return re2.compile(rf"(?i)<base\s[^>]*>|<a\s(?:{inside}*?[^a-z])?(?:{verbs}){inside}*(?:</a>)?".encode())
