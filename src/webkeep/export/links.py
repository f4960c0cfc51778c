"""Turns a reference in one file of a mirror into a path to another."""

import posixpath
from functools import lru_cache
from urllib.parse import quote

from webkeep import urls
from webkeep.export.names import OWN
from webkeep.export.plan import Plan
from webkeep.model.links import PAGES, Kind
from webkeep.urls import Resolver

MISSING = f"{OWN}/missing.html"
AS_IT_IS = "././"
"""Tells the mirror's script that a path is the mirror's already, where it could be read as the site's."""
_REMEMBERED = 20_000


class Targets:
    def __init__(self, plan: Plan, is_sealed: bool) -> None:
        self.plan = plan
        self.is_sealed = is_sealed
        self.path_of = lru_cache(_REMEMBERED)(self._path_of)

    def _path_of(self, url: str) -> str | None:
        if urls.host_of(url) not in self.plan.roots:
            return None
        if path := self.plan.path_of(url):
            return path
        capture = self.plan.snapshot.final(url)
        return self.plan.path_of(capture.url) if capture else None


class Links:
    """For one file."""

    def __init__(self, targets: Targets, resolver: Resolver, path: str, prefix: str = "") -> None:
        self.targets = targets
        self.resolver = resolver
        self.prefix = prefix
        self._folder = posixpath.dirname(path)

    def to(self, kind: Kind, reference: str) -> str:
        """What is not archived points to the live web, or nowhere in a sealed mirror."""
        url = self.resolver.resolve(reference)
        if url is None:
            return reference
        _, mark, fragment = reference.strip().partition("#")
        if path := self.targets.path_of(url):
            return self.to_file(path) + mark + fragment
        if not self.targets.is_sealed:
            return url + mark + fragment
        missing = MISSING if kind in PAGES or kind is Kind.FRAME else f"{OWN}/missing"
        return f"{self.to_file(missing)}#{quote(url, ':/?=&%')}"

    def has(self, reference: str) -> bool:
        url = self.resolver.resolve(reference)
        return bool(url and self.targets.path_of(url))

    def to_file(self, path: str) -> str:
        return self.prefix + _relative(self._folder, path)


@lru_cache(_REMEMBERED)
def _relative(folder: str, path: str) -> str:
    return quote(posixpath.relpath("/" + path, "/" + folder), "/=+@~")
