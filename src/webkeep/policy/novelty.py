"""Whether a page says anything that its host has not said before."""

from dataclasses import dataclass, field
from enum import IntEnum

from webkeep.model.substance import Line, Substance

_GENERATION = 200_000
_MANY_WORDS = 40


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
    media: int = 0
    varies: bool = False


class Novelty:
    """Remembers two generations of what was said. A template stays, since every page says it again."""

    def __init__(self) -> None:
        self._newer: set[int] = set()
        self._older: set[int] = set()

    def weigh(self, host: str, substance: Substance, noise: Noise) -> Newness:
        salt = hash(host)
        new = [line for line in substance if self._is_new_line(salt, line, noise)]
        mixture = frozenset((line.label, line.figures) for line in substance if line.length)
        is_new_mixture = self.is_new(host, mixture)
        if len(new) > noise.lines:
            return Newness.MUCH if sum(line.length for line in new) >= _MANY_WORDS else Newness.LITTLE
        return Newness.MIXTURE if is_new_mixture and not noise.varies else Newness.NONE

    def noise_between(self, host: str, first: Substance, second: Substance) -> Noise:
        """Of a page that has been weighed, and the same page fetched again."""
        before, labels = set(first), {line.label for line in first}
        changed = [line for line in second if line not in before]
        others = [line for line in changed if line.label not in labels]
        return Noise(
            labels={line.label for line in changed} & labels,
            lines=sum(self._is_new_line(hash(host), line, Noise()) for line in others),
            varies=bool(changed),
        )

    def is_new(self, host: str, thing: object) -> bool:
        """From now on it is not."""
        return self._note(hash((host, thing)))

    def knows(self, host: str, thing: object) -> bool:
        return (key := hash((host, thing))) in self._newer or key in self._older

    def _is_new_line(self, salt: int, line: Line, noise: Noise) -> bool:
        units = (
            [*line.words, ~line.figures] if line.figures and line.label not in noise.labels else line.words
        )
        return sum(self._note(salt ^ unit) for unit in units) > 0

    def _note(self, key: int) -> bool:
        if key in self._newer:
            return False
        if len(self._newer) >= _GENERATION:
            self._older, self._newer = self._newer, set()
        self._newer.add(key)
        return key not in self._older
