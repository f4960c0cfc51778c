"""Tells a change of page from a script's mere change of the address."""

from typing import NamedTuple
from urllib.parse import parse_qsl

from webkeep.model import clock
from webkeep.policy import volatile


class AddressChange(NamedTuple):
    """As watch.js saw it."""

    url: str = ""
    kind: str = "push"
    """Or `replace`, `traverse` or `reload`, as in the Navigation API."""
    cause: str = "script"
    """Or `typing`, or `press` for a click or a key."""

    def leaves(self, page: str) -> bool:
        if self.kind == "traverse":
            return True
        if self.cause == "typing" or _stable(self.url) == _stable(page):
            return False
        return self.kind != "replace" or self.cause == "press" or _path(self.url) != _path(page)

    def may_leave(self, page: str) -> bool:
        """For a change that its cause leaves in doubt. Another title then settles it."""
        return self.cause == "script" and not _arguments(self.url) <= _arguments(page)


def _stable(url: str) -> tuple[str, ...]:
    return tuple(volatile.stable_url(part, [clock.now()]) for part in url.split("#", 1))


def _path(url: str) -> list[str]:
    """That of the document, and that of a route in the fragment."""
    paths = (part.partition("?")[0].rstrip("/!") for part in url.split("#", 1))
    return list(filter(None, paths))


def _arguments(url: str) -> set[tuple[str, str]]:
    return {each for part in _stable(url) for each in parse_qsl(part.partition("?")[2])}
