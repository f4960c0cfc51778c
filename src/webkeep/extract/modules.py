"""The imports of JavaScript modules, and the import maps that redirect them."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from webkeep.extract.document import Document
from webkeep.model.links import CORS, Findings, Kind
from webkeep.urls import Resolver

# Strings are not tracked: a quote in a regular expression would hide all the imports after it. A
# comment is passed over where it starts a line, since there it can hardly be part of a string.
_IMPORT = re.compile(
    r"""
      \n[ \t]*+ (?: //[^\n]* | /\* (?s:.*?) (?:\*/|\Z) )
    | (?: import (?<![\w$.'"`]import) | export (?<![\w$.'"`]export) ) (?![\w$])
      (?: \s*+ (?:[\w$]++\s*+,?\s*+)?? (?: \*\s*+(?:as\s++[\w$]++)? | \{[^{}]*+\} )? \s*+ from )?
      \s*+ (?P<q>['"]) (?P<static>[^'"\s]++) (?P=q)
    | import (?<![\w$.]import) \s*+\( \s*+ (?:/\*[^*]*+\*/\s*+)*+
      ['"`] (?P<dynamic>[^'"`\s$]++) ['"`] \s*+ [,)]
    | new\s++URL\( \s*+ ['"`] (?P<asset>[^'"`\s$]++) ['"`] \s*+,\s*+ import\.meta\.url
    """,
    re.VERBOSE,
)
is_address = re.compile(r"\.{0,2}/|https?:", re.IGNORECASE).match
_LONGEST_FOLDER = 2000

Scopes = dict[str, dict[str, str]]
"""From the prefix of an importer's URL ("" for all) to specifiers and their addresses."""


def extract_script(document: Document, found: Findings) -> None:
    add_imports(document.content.decode(errors="replace"), Resolver(document.url), found)


def add_imports(source: str, resolver: Resolver, found: Findings) -> None:
    for kind, start, end in imports(source):
        reference = source[start:end]
        if kind is Kind.ASSET:
            found.add(kind, resolver.resolve(reference))
        else:
            found.add(kind, _resolve(reference, resolver, _scopes(found.import_map)), CORS)


def imports(source: str) -> Iterator[tuple[Kind, int, int]]:
    """Where each specifier starts and ends."""
    for match in _IMPORT.finditer("\n" + source) if "import" in source or "export" in source else ():
        name = next((name for name in ("static", "dynamic", "asset") if match[name]), None)
        if name and not (name == "asset" and match[name].endswith(("/", "."))):
            yield Kind.ASSET if name == "asset" else Kind.SCRIPT, match.start(name) - 1, match.end(name) - 1


def add_import_map(source: str, resolver: Resolver, found: Findings) -> None:
    """Every module that the map names is a requisite, since any script may come to import it."""
    try:
        parsed = json.loads(source)
        tables = {"": parsed.get("imports", {})}
        for prefix, table in parsed.get("scopes", {}).items():
            tables[resolver.resolve(prefix) or prefix] = table
        entries = [(prefix, *entry) for prefix, table in tables.items() for entry in table.items()]
    except (ValueError, AttributeError, RecursionError):
        return  # Browsers ignore a malformed map too.
    scopes = {prefix: dict(table) for prefix, table in _scopes(found.import_map).items()}
    for prefix, specifier, address in entries:
        if isinstance(address, str) and is_address(address) and (url := resolver.resolve(address)):
            key = (is_address(specifier) and resolver.resolve(specifier)) or specifier
            if key.endswith("/") or key != specifier or is_address(key):
                scopes.setdefault(prefix, {}).setdefault(key, url)
            if not key.endswith("/"):
                found.add(Kind.SCRIPT, url, CORS)
    # Exact bare names are left out: their modules were just added, and maps of them can be large.
    found.import_map = json.dumps(scopes) if scopes else None


def _resolve(specifier: str, resolver: Resolver, scopes: Scopes) -> str | None:
    url = resolver.resolve(specifier) if is_address(specifier) else None
    key = url or specifier
    for prefix in sorted(filter(resolver.base.startswith, scopes), key=len, reverse=True):
        table = scopes[prefix]
        if key in table:
            return table[key]
        folders = (key[: slash.end()] for slash in re.finditer("/", key[:_LONGEST_FOLDER]))
        if folder := max(filter(table.__contains__, folders), default=""):
            return Resolver(table[folder]).resolve("./" + key[len(folder) :])
    return url


@lru_cache(maxsize=16)
def _scopes(import_map: str | None) -> Scopes:
    scopes: Scopes = json.loads(import_map) if import_map else {}
    return scopes
