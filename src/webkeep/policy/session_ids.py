"""Session ids in addresses, which make one page look like many. They are found by what they do."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cachetools import FIFOCache

from webkeep import urls

_TOKEN = r"(?=[\w,()-]*\d)[\w,()-]{8,128}(?![^/?&;])"
_PLACE = re.compile(rf"[?&;]([\w.-]{{1,40}})=({_TOKEN})|/({_TOKEN})")
_NAMES_A_SESSION = re.compile(r"(?=\w*sess)\w*|\w*sid|cf(?:id|token)", re.IGNORECASE).fullmatch
_ENOUGH_PAGES = 3
_REMEMBERED = 5000


class SessionId(NamedTuple):
    place: str
    """An argument's name, or for a segment of the path its number after a slash."""
    value: str
    """The one with which all pages are fetched, and then found in replay."""

    def put_into(self, url: str) -> str:
        for place, start, end in _places(url):
            if place == self.place:
                return url[:start] + self.value + url[end:]
        return url


class SessionIds:
    def __init__(self) -> None:
        self.proven: dict[str, list[SessionId]] = {}
        """By origin."""
        self._titles: FIFOCache[tuple[str, str], str | None] = FIFOCache(_REMEMBERED)
        self._alike: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._different: Counter[tuple[str, str]] = Counter()

    def canonical(self, url: str) -> str:
        for session_id in self.proven.get(urls.origin_of(url), ()) if self.proven else ():
            url = session_id.put_into(url)
        return url

    def detect(
        self, url: str, title: str | None, links: Iterable[str], is_duplicate: bool
    ) -> SessionId | None:
        """Returns a new id once several pages were the same under two values of it."""
        origin = urls.origin_of(url)
        for place, start, end in _places(url):
            page, where, value = (place, url[:start] + url[end:]), (origin, place), url[start:end]
            if page not in self._titles:
                self._titles[page] = title
            elif not is_duplicate or self._titles[page] != title:
                self._different[where] += 1
            elif _NAMES_A_SESSION(place) or _hands_out_another(links, place, value):
                self._alike[where].add(page[1])
                if len(self._alike[where]) == _ENOUGH_PAGES * (1 + self._different[where]):
                    return None if self._knows(origin, place) else SessionId(place, value)
        return None

    def adopt(self, origin: str, session_id: SessionId) -> None:
        if not self._knows(origin, session_id.place):
            self.proven.setdefault(origin, []).append(session_id)

    def _knows(self, origin: str, place: str) -> bool:
        return any(each.place == place for each in self.proven.get(origin, ()))


def _hands_out_another(links: Iterable[str], place: str, value: str) -> bool:
    """A revision's id also leaves many pages alike, but their links keep it."""
    values = {link[start:end] for link in links for each, start, end in _places(link) if each == place}
    return bool(values) and value not in values


def _places(url: str) -> Iterator[tuple[str, int, int]]:
    path = len(urls.origin_of(url))
    for match in _PLACE.finditer(url, path):
        if match[1]:
            yield match[1], *match.span(2)
        elif "?" not in url[: match.start()]:
            yield f"/{url.count('/', path, match.end())}", *match.span(3)
