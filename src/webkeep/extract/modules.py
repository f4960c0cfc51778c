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
MAX_MAPS, MAX_MAP_SIZE = 50, 100_000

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
            found.add(kind, _resolve(reference, resolver, _tables_for(resolver.base, found.import_map)), CORS)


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
    found.import_maps += 1
    is_merged = found.import_maps <= MAX_MAPS  # Merging copies all that came before.
    scopes = {prefix: dict(table) for prefix, table in _scopes(found.import_map).items()} if is_merged else {}
    for prefix, specifier, address in entries:
        if isinstance(address, str) and is_address(address) and (url := resolver.resolve(address)):
            key = (is_address(specifier) and resolver.resolve(specifier)) or specifier
            if key.endswith("/") or key != specifier or is_address(key):
                scopes.setdefault(prefix, {}).setdefault(key, url)
            if not key.endswith("/"):
                found.add(Kind.SCRIPT, url, CORS)
    if is_merged:
        # Exact bare names are left out: their modules were just added, and maps of them can be large.
        found.import_map = json.dumps(scopes) if scopes else None
    elif scopes:
        found.problem = f"it has over {MAX_MAPS} import maps"


def limit_import_map(found: Findings) -> None:
    """Each of a page's modules is queued with a copy. Folders matter most, since they name no module."""
    if len(found.import_map or "") > MAX_MAP_SIZE:
        folders = {
            prefix: {key: url for key, url in table.items() if key.endswith("/")}
            for prefix, table in _scopes(found.import_map).items()
        }
        kept = json.dumps({prefix: table for prefix, table in folders.items() if table})
        found.import_map = kept if len(kept) <= MAX_MAP_SIZE else None
        found.problem = f"its import map has over {MAX_MAP_SIZE:,} characters"


def _resolve(specifier: str, resolver: Resolver, tables: list[dict[str, str]]) -> str | None:
    url = resolver.resolve(specifier) if is_address(specifier) else None
    key = url or specifier
    folders = set(_folders_of(key)) if tables else set()
    for table in tables:
        if key in table:
            return table[key]
        if folder := max(table.keys() & folders, default=""):
            return Resolver(table[folder]).resolve("./" + key[len(folder) :])
    return url


@lru_cache(maxsize=16)
def _tables_for(importer: str, import_map: str | None) -> list[dict[str, str]]:
    """Those of the scopes that it lies in, the narrowest first."""
    scopes = _scopes(import_map)
    prefixes = dict.fromkeys(["", *_folders_of(importer), importer]) if scopes else {}
    return [scopes[each] for each in reversed(prefixes) if each in scopes]


def _folders_of(path: str) -> Iterator[str]:
    return (path[: slash.end()] for slash in re.finditer("/", path[:_LONGEST_FOLDER]))


@lru_cache(maxsize=16)
def _scopes(import_map: str | None) -> Scopes:
    scopes: Scopes = json.loads(import_map) if import_map else {}
    return scopes
