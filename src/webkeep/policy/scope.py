"""Which URLs belong to a crawl.

A site is the same with or without `www`, over http or https. Another port is another site.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import StrEnum

from webkeep import urls
from webkeep.model.links import PAGES, REQUISITES, Kind
from webkeep.model.settings import Settings
from webkeep.policy.filters import Filters
from webkeep.urls import site_of

MAX_REDIRECTS = 20
MAX_NESTED_FRAMES = 5
MAX_NESTED_REQUISITES = 50


class Refusal(StrEnum):
    OUT_OF_SCOPE = "out of scope"
    EXCLUDED = "matches --exclude"
    NOT_INCLUDED = "matches no --include"
    FILTERED = "refused by --filter"
    TOO_DEEP = "beyond --depth"
    OTHER_HOST = "on another host, with --exclude-related"
    TOO_LONG = "URL too long"
    TOO_NESTED = "nested too deeply"


class Scope:
    def __init__(self, seeds: Iterable[str], settings: Settings) -> None:
        self.moves: dict[tuple[str, str], bool] = {}
        self._settings = settings
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]
        # Folders are counted, since two seeds can share one and only one of them may turn out narrower.
        self._folders: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._filters = Filters(settings.filters)
        self._domains: set[str] = set()
        for seed in seeds:
            self._add(seed, self._folder(seed))

    def refusal(
        self,
        url: str,
        kind: Kind,
        depth: int,
        nesting: int,
        redirected: bool = False,
        via: str | None = None,
        is_added: bool = False,
    ) -> Refusal | None:
        """Why not to fetch a URL, or None. A redirect is followed out of scope, as a reader's would be."""
        if len(url) > urls.MAX_URL_LENGTH:
            return Refusal.TOO_LONG
        is_accepted = self._filters.verdict(url) if self._filters else None
        if is_accepted is False:
            return Refusal.FILTERED
        is_added |= bool(is_accepted)
        if kind in PAGES and not (redirected or is_added or self.contains(url) or self._is_offered(url, via)):
            return Refusal.OUT_OF_SCOPE
        if self._exclude and any(pattern.search(url) for pattern in self._exclude):
            return Refusal.EXCLUDED
        if nesting > (MAX_NESTED_FRAMES if kind is Kind.FRAME else MAX_NESTED_REQUISITES):
            return Refusal.TOO_NESTED
        if kind in REQUISITES:
            is_refused = self._settings.exclude_related and not (is_accepted or self.has_site(url))
            return Refusal.OTHER_HOST if is_refused else None
        if kind in PAGES and not redirected:
            if self._include and not any(pattern.search(url) for pattern in self._include):
                return Refusal.NOT_INCLUDED
            if self._settings.depth is not None and depth > self._settings.depth:
                return Refusal.TOO_DEEP
        return None

    def contains(self, url: str) -> bool:
        match self._settings.scope:
            case "page":
                return False
            case "host" | "domain":
                return self.has_site(url)
        folders = self._folders.get(site_of(url), ())
        if "/" in folders:
            return True
        path = urls.path_of(url) + "/"
        return any(path[: slash.end()] in folders for slash in re.finditer("/", path))

    def has_site(self, url: str) -> bool:
        return site_of(url) in self._folders or (bool(self._domains) and urls.domain_of(url) in self._domains)

    def widest_folder_of(self, url: str) -> str | None:
        """The path of the largest folder around a URL that is wholly in scope."""
        if self._settings.scope != "prefix":
            return "/" if self.contains(url) else None
        around = filter(urls.path_of(url).startswith, self._folders.get(site_of(url), ()))
        return min(around, key=len, default=None)

    def add_folder(self, url: str) -> None:
        self._add(url, urls.path_of(url))

    def follow_seed(self, seed: str, target: str) -> bool:
        """Moves the scope with a seed that redirected. False if the target is a page apart."""
        if (seed, target) not in self.moves:
            self.moves[seed, target] = self._move(seed, target)
        return self.moves[seed, target]

    def _move(self, seed: str, target: str) -> bool:
        if site_of(seed) != site_of(target) and urls.domain_of(seed) != urls.domain_of(target):
            return self.contains(target)
        folder, target_folder = self._folder(seed), self._folder(target)
        if self._settings.scope == "prefix" and urls.path_of(target) == urls.path_of(seed) + "/":
            # The seed named a folder without its slash, and so did not mean the one above.
            self._folders[site_of(seed)] -= Counter([folder])
            self._add(target, target_folder)
        elif target_folder.startswith(folder):
            self._add(target, folder)
        elif folder.startswith(target_folder) and site_of(seed) == site_of(target):
            return self.contains(target)  # Sent up to the home page: the user did not ask for all of it.
        else:
            self._add(target, target_folder)
        return True

    def _is_offered(self, url: str, via: str | None) -> bool:
        """A site's files on its own FTP server: what a page links to, and all that is below that."""
        if urls.is_http(url) or not via or self._settings.scope == "page":
            return False
        if not urls.is_http(via):
            return via.endswith("/") and url.startswith(via)
        return urls.domain_of(url) == urls.domain_of(via) and self.contains(via)

    def _folder(self, url: str) -> str:
        return urls.path_of(urls.folder_of(url)) if self._settings.scope == "prefix" else "/"

    def _add(self, url: str, folder: str) -> None:
        self._folders[site_of(url)][folder] += 1
        if self._settings.scope == "domain":
            self._domains.add(urls.domain_of(url))
