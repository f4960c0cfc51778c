"""Which files hold a page's own data, from which an app shows it without loading its HTML.

Such a file's address is the page's put into a template, as `/data/{page}.json` or `{page}/payload.json`.
No template is known in advance. One counts if the site uses it for several pages.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.model.errors import ArchiveError

_NOT_DATA = re.compile(r"image|font|audio|video|css|wasm|pdf|zip|mpegurl")
_INDEXES = ("index", "readme")
_PAGE_EXTENSION = re.compile(r"\.(html?|php|aspx?|jsp|md)$")
_DEEPEST = 16
_TELLING_LINE = 20
"""Characters. A shorter line of text may be in any file by chance."""

_Path = tuple[str, ...]
"""The host, and then the segments."""
_Query = frozenset[tuple[str, str]]


class _Match(NamedTuple):
    path: _Path
    pages: set[str]
    template: tuple[str, ...]
    is_certain: bool = False


def owners_of_data(
    pages: Collection[str],
    loaded_by: Callable[[str], Iterable[str]],
    files: Iterable[Capture],
    repeats_text: Callable[[Capture, str], bool],
) -> dict[str, set[str]]:
    """A file may have several owners, as `/a` and `/a/`."""
    routes = _Routes(pages)
    data = {
        each.url: each
        for each in files
        if each.url not in pages and each.status < 400 and not _NOT_DATA.search(each.media_type)
    }
    matches = {url: list(routes.matches(each)) for url, each in data.items()}
    for page in pages:
        for url in filter(data.__contains__, loaded_by(page)):
            if not _is_script(data[url]):
                matches[url] += _by_last_segment(page, url)
    uses = defaultdict[tuple[str, ...], set[_Path]](set)
    for found in matches.values():
        for match in found:
            uses[match.template].add(match.path)
    # What lies only in folders, as a sidebar does, is shared by the pages in them.
    usual = {template for template, paths in uses.items() if len(paths) > 1 and paths - routes.folders}

    def holds(match: _Match, file: Capture) -> bool:
        if match.is_certain or match.template in usual:
            return True
        return match.path not in routes.folders and any(repeats_text(file, page) for page in match.pages)

    owners = {}
    for url, found in matches.items():
        if best := next((each for each in found if holds(each, data[url])), None):
            owners[url] = best.pages.union(*(each.pages for each in found if each.template == best.template))
    return owners


def repeats_text_of(archive: Archive, data: Capture, page: str) -> bool:
    with suppress(ArchiveError):
        lines = archive.made_of("text", page).decode(errors="replace").splitlines()
        if not lines and (document := archive.find(page)):
            lines = archive.text(document)
        content = archive.document(data).content
        return any(line.encode() in content for line in lines if len(line) >= _TELLING_LINE)
    return False


class _Routes:
    def __init__(self, pages: Iterable[str]) -> None:
        self._pages = defaultdict[_Path, dict[str, _Query]](dict)
        for url in pages:
            path, query = _route_of(url)
            self._pages[path][url] = query
        self.folders = {path[:end] for path in self._pages for end in range(1, max(len(path), 2))}
        """The paths that have pages below them, and each site's top."""
        self._queries = {path: _by_query(pages) for path, pages in self._pages.items()}
        self._names = {
            path: {name for query in queries for name, _ in query} for path, queries in self._queries.items()
        }

    def matches(self, file: Capture) -> Iterator[_Match]:
        """The likeliest first."""
        path, query = _split(file.url)
        if len(path) > _DEEPEST:
            return
        if not _is_script(file) and (pages := self._at(path, query)):
            names = sorted({name for name, _ in query} - self._names[path])
            yield _Match(path, pages, (path[0], "?", *names), is_certain=len(path) > 1)
        if len(path) > 1 and path in self._pages:
            return
        stem, dot, extension = path[-1].rpartition(".") if len(path) > 1 else ("", "", "")
        if not dot:
            return
        if not _is_script(file):  # One that is named as a page is, as `search.js`, may serve any.
            is_index = stem.lower() in _INDEXES
            named = path[:-1] if is_index else (*path[:-1], stem)
            yield from self._within(named, query, dot + extension, may_be_top=is_index)
            if named in self._pages:
                return
        yield from self._within(path[:-1], query, "/" + path[-1], may_be_top=True)

    def _within(self, path: _Path, query: _Query, suffix: str, may_be_top: bool) -> Iterator[_Match]:
        """The pages whose path this is, once a run of segments is left out."""
        for length in range(len(path)):
            for start in range(1, len(path) - length + 1) if length else (1,):
                head, extra, tail = path[:start], path[start : start + length], path[start + length :]
                if extra and not (tail or may_be_top):
                    continue
                # In `/birds/about.json`, `birds` is a part of some page's address and not of a template.
                if any((*head, each) in self.folders for each in extra[-1:]):
                    continue
                if pages := self._at(head + tail, query):
                    yield _Match(head + tail, pages, (*head, *extra, "{}" + suffix))

    def _at(self, path: _Path, query: _Query) -> set[str]:
        """Arguments count only if they tell pages apart."""
        if path not in self._pages:
            return set()
        telling = frozenset(each for each in query if each[0] in self._names[path])
        return self._queries[path].get(telling, set())


def _by_query(pages: Mapping[str, _Query]) -> dict[_Query, set[str]]:
    found = defaultdict[_Query, set[str]](set)
    for url, query in pages.items():
        found[query].add(url)
    return found


def _by_last_segment(page: str, url: str) -> Iterator[_Match]:
    """For what the page itself has loaded, as `/birds/knot` does `/api/counts/knot`."""
    path, _ = _route_of(page)
    if len(path) > 1 and path[-1] in (plain := unquote(url)):
        template, count = re.subn(rf"(?<=[/=]){re.escape(path[-1])}(?=$|[/?&]|\.\w+($|\?))", "{}", plain)
        if count:
            yield _Match(path, {page}, (template,))


def _is_script(file: Capture) -> bool:
    return "script" in file.media_type


def _route_of(page: str) -> tuple[_Path, _Query]:
    """A route in the fragment goes on from the document's folder."""
    document, _, route = page.partition("#")
    path, query = _split(document)
    path = _without_file_type(path)
    if route:
        route, _, arguments = route.lstrip("!").partition("?")
        path, query = _without_file_type(path + _segments(route)), query | frozenset(parse_qsl(arguments))
    return path, query


def _without_file_type(path: _Path) -> _Path:
    if len(path) == 1:
        return path
    name = _PAGE_EXTENSION.sub("", path[-1])
    return path[:-1] if name.lower() in _INDEXES else (*path[:-1], name)


def _split(url: str) -> tuple[_Path, _Query]:
    query = parse_qsl(url.partition("?")[2], keep_blank_values=True)
    return (urls.host_of(url), *_segments(urls.path_of(url))), frozenset(query)


def _segments(path: str) -> _Path:
    return tuple(unquote(each) for each in path.split("/") if each)
