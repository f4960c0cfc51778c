"""Whether a page says anything that its host has not said before."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from webkeep.model.features import Fingerprint, Line, Row
from webkeep.model.links import PAGES, Findings
from webkeep.policy.arguments import has_return_address, resource_of
from webkeep.policy.recent import RecentSet

_MANY_WORDS = 40
_MOST_COUNTS = 3
"""A list says how long it is in its title, above it and below it."""
_MOST_SIBLINGS, _MOST_CHOICES, _MOST_EXPORTS = 12, 2, 1


class Newness(IntEnum):
    NONE = 0
    MIXTURE = 1
    """Known words and figures, never before together. A record may be that, and so may a filtered list."""
    LITTLE = 2
    MUCH = 3


@dataclass
class Noise:
    """What differs between two fetches of one page, and so is not content."""

    labels: set[int] = field(default_factory=set)
    """Of the lines whose figures change, as a counter's do."""
    lines: int = 0
    """How many are new each time, as a random advert is."""
    rows: int = 0
    media: int = 0
    varies: bool = False


class Listing(NamedTuple):
    """A page that is one of many views of a list."""

    resource: str
    links: frozenset[str]
    """To what may be its records."""


class Weight(NamedTuple):
    newness: Newness
    is_rearranged: bool = False
    """It lists records, and all of them were known."""
    may_be_noise: bool = False
    """It is a view of a list, and all that is new on it is a figure or two."""


class Novelty:
    """Remembers what was lately said. A template stays, since every page says it again."""

    def __init__(self) -> None:
        self._said = RecentSet()
        self._rows = RecentSet()

    def weigh(
        self, host: str, fingerprint: Fingerprint, noise: Noise, listing: Listing | None = None
    ) -> Weight:
        salt = hash(host)
        new = self._new_lines(salt, fingerprint.lines, noise)
        new_rows = sum(self._is_new_row(salt, row) for row in fingerprint.rows)
        mixture = frozenset((line.label, line.figures) for line in fingerprint.lines if line.length)
        is_new_mixture = self.is_new(host, mixture) & self.is_new(host, fingerprint.checksum)
        has_records = listing is not None and self._has_records(listing, fingerprint)
        counts = [line for line, has_words in new if line.may_be_a_count and not has_words]
        if has_records and len(counts) <= _MOST_COUNTS:
            new = [each for each in new if each[0] not in counts]
        if len(new) > noise.lines:
            is_much = sum(line.length for line, _ in new) >= _MANY_WORDS
            is_slight = len(new) <= _MOST_COUNTS and not any(has_words for _, has_words in new)
            may_be_noise = is_slight and listing is not None
            return Weight(Newness.MUCH if is_much else Newness.LITTLE, may_be_noise=may_be_noise)
        if new_rows > noise.rows + (listing is None):
            return Weight(Newness.LITTLE)
        if listing is None and is_new_mixture and not noise.varies:
            return Weight(Newness.MIXTURE)
        return Weight(Newness.NONE, has_records)

    def noise_between(self, host: str, first: Fingerprint, second: Fingerprint) -> Noise:
        """Of a page that has been weighed, and the same page fetched again."""
        before, labels = {line[:3] for line in first.lines}, {line.label for line in first.lines}
        changed = [line for line in second.lines if line[:3] not in before]
        others = [line for line in changed if line.label not in labels]
        return Noise(
            labels={line.label for line in changed} & labels,
            lines=len(self._new_lines(hash(host), others, Noise())),
            rows=len({row.whole for row in second.rows} - {row.whole for row in first.rows}),
            varies=bool(changed),
        )

    def is_new(self, host: str, thing: object) -> bool:
        """Also remembers it."""
        return self._said.add((host, thing))

    def knows(self, host: str, thing: object) -> bool:
        return (host, thing) in self._said

    def lists_records(self, resource: str) -> bool:
        return self.knows(resource, "varies")

    def _has_records(self, listing: Listing, fingerprint: Fingerprint) -> bool:
        """Rows and links are records if they differ between views. Otherwise they are the template."""
        resource, records = listing.resource, listing.links | {row.cells for row in fingerprint.rows}
        if self.is_new(resource, records) and not self.is_new(resource, "was listed"):
            self.is_new(resource, "varies")
        return self.lists_records(resource)

    def _is_new_row(self, salt: int, row: Row) -> bool:
        has_new_cells = sum(self._rows.add(salt ^ cell) for cell in row.cells) > 0
        return self._rows.add(salt ^ ~row.whole) and has_new_cells

    def _new_lines(self, salt: int, lines: list[Line], noise: Noise) -> list[tuple[Line, bool]]:
        """Each with whether it has new words, and not only new figures."""
        new, add = [], self._said.add
        for line in lines:
            has_words = sum(add(salt ^ word) for word in line.words) > 0
            has_figures = line.figures and line.label not in noise.labels and add(salt ^ ~line.figures)
            if add((salt, line.verbatim)) and (has_words or has_figures):
                new.append((line, has_words))
        return new


def listing_of(url: str, found: Findings) -> Listing | None:
    """A view of a list offers many variants of itself or exports of its table, or makes several choices."""
    address, _, query = url.partition("?")
    choices = query.count("=") + max(address.rstrip("/").count("/") - 5, 0)
    resource = resource_of(url)
    variants = (address + "?", resource + ".")
    links = [link for kind in PAGES for link in found.links.get(kind, ())]
    siblings = [link for link in links if "?" in link and link.startswith(variants)]
    exports = sum(not link.startswith(address + "?") for link in siblings)
    is_exported = exports > _MOST_EXPORTS and found.fingerprint is not None and bool(found.fingerprint.rows)
    if choices <= _MOST_CHOICES and len(siblings) <= _MOST_SIBLINGS and not is_exported:
        return None
    elsewhere = (link for link in links if link.count("=") < 2 and not link.startswith(variants))
    return Listing(resource, frozenset(link for link in elsewhere if not has_return_address(link, url)))
