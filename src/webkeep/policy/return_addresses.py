"""Arguments such as `?next=`, which say where to go afterwards and make one page look like many."""

import re
from typing import NamedTuple

from webkeep import urls
from webkeep.policy.arguments import without_return_address
from webkeep.policy.patterns import Patterns
from webkeep.policy.recent import RecentSet
from webkeep.policy.yields import Yield


class ReturnAddress(NamedTuple):
    """An argument that the pages of a pattern have proved to ignore."""

    pattern: str
    argument: str

    def covers(self, url: str) -> bool:
        patterns = Patterns()
        patterns.remember(self.pattern)
        return patterns.of(url).shape == self.pattern

    def rest_of(self, url: str) -> list[str]:
        return [each for each in re.split("[?&]", url) if each.partition("=")[0] != self.argument]


class ReturnAddresses:
    """Finds the arguments that a pattern's pages ignore.

    An argument that names the linking page may well ask for its comments or its print view. So it counts as
    ignored only once several different pages have each stayed the same under two of its values.
    """

    def __init__(self) -> None:
        self.has_rule = False
        """For any pattern."""
        self.unsaved: list[tuple[str, ReturnAddress]] = []
        """New replay rules, each with its origin. Replay needs them to answer the links that are parked."""
        self._seen = RecentSet()

    def compare(self, url: str, via: str | None, content: object, pattern: str, record: Yield) -> None:
        if (page := without_return_address(url, via)) is None:
            return
        is_first, differs = self._seen.add(page), self._seen.add((page, content))
        if not is_first and differs:
            record.unlike += 1
        elif not is_first:
            record.alike += self._seen.add(content)
        self.has_rule |= record.ignores_return_address
        if record.ignores_return_address and self._seen.add(("proved", pattern)):
            naming = set(re.split("[?&]", url)) - set(re.split("[?&]", page))
            self.unsaved.append((urls.origin_of(url), ReturnAddress(pattern, min(naming).partition("=")[0])))

    def is_duplicate(self, url: str, via: str | None, record: Yield) -> bool:
        """Whether the same page has been fetched under another."""
        return record.ignores_return_address and without_return_address(url, via) in self._seen
