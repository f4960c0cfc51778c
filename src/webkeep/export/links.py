"""Turns a reference in one file of a mirror into a path to another."""

import posixpath
from functools import lru_cache
from urllib.parse import quote, unquote

from webkeep import urls
from webkeep.export.names import OWN, quoted
from webkeep.export.plan import Plan
from webkeep.model.links import DOCUMENTS, Kind
from webkeep.replay.rules import IGNORES_QUERY
from webkeep.urls import Resolver

MISSING = f"{OWN}/missing.html"
_REMEMBERED = 20_000


class Targets:
    def __init__(self, plan: Plan, is_sealed: bool) -> None:
        self.plan = plan
        self.is_sealed = is_sealed
        self.downloads = plan.downloads()
        self.ignoring_queries = plan.snapshot.subjects_of(IGNORES_QUERY)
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

    def __init__(self, targets: Targets, resolver: Resolver, path: str) -> None:
        self.targets = targets
        self.resolver = resolver
        self._folder = posixpath.dirname(path)

    def to(self, kind: Kind, reference: str) -> str:
        """What is not archived points to the live web, or nowhere in a sealed mirror."""
        url = self.resolver.resolve(reference)
        if url is None:
            return reference
        given, mark, fragment = reference.strip().partition("#")
        if path := self.targets.path_of(url):
            # Under two addresses a module would run twice.
            given = given if kind is Kind.SCRIPT or kind in DOCUMENTS else given.partition("?")[0]
            return reference if _leads_to(self._folder, given, path) else self.to_file(path) + mark + fragment
        if not self.targets.is_sealed:
            return url + mark + fragment
        if kind in DOCUMENTS:
            return f"{self.to_file(MISSING)}#{quote(url, ':/?=&%')}"
        return (
            f"{self.to_file(f'{OWN}/missing')}?{'script' if kind is Kind.SCRIPT else 'part'}={quote(url, '')}"
        )

    def has(self, reference: str) -> bool:
        return self.path_of(reference) is not None

    def path_of(self, reference: str) -> str | None:
        url = self.resolver.resolve(reference)
        return self.targets.path_of(url) if url else None

    def to_file(self, path: str) -> str:
        return _relative(self._folder, path)


@lru_cache(_REMEMBERED)
def _relative(folder: str, path: str) -> str:
    return quoted(posixpath.relpath("/" + path, "/" + folder))


@lru_cache(_REMEMBERED)
def _leads_to(folder: str, reference: str, path: str) -> bool:
    """Whether it works as it is, wherever the mirror lies."""
    is_relative = reference[:1] != "/" and not set(reference) & set(":?\\") and "//" not in reference
    return is_relative and posixpath.normpath(posixpath.join(folder, unquote(reference))) == path
