"""The shares of a sample of sites, beside those that the paper found in April 2014."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeVar

from webkeep.model.verdict import Method, Verdict

T = TypeVar("T")
_METHODS_IN_2014 = {Method.RESPONSIVE: 0.68, Method.DYNAMIC: 0.24, Method.SEPARATE: 0.08}
_MOBILE_IN_2014, _VARY_IN_2014, _LINKS_IN_2014 = 0.62, 0.27, 0.0


class Share(NamedTuple):
    label: str
    sites: int
    of: int
    in_2014: float | None = None

    @property
    def value(self) -> float | None:
        return self.sites / self.of if self.of else None


def sample_of(sites: Sequence[T], size: int, seed: int) -> list[T]:
    """The same for the same list and seed, which is what lets a survey resume. It keeps their order."""
    return [sites[index] for index in sorted(Random(seed).sample(range(len(sites)), min(size, len(sites))))]


def shares_of(verdicts: Sequence[Verdict]) -> dict[str, list[Share]]:
    """By the title of their chart. Sites that gave an error are in none."""
    sizes = Counter(each.method for each in verdicts if each.method)
    mobile = sizes.total() - sizes[Method.NONE]

    def among(method: Method, marker: str, shown_as: str, then: float) -> Share:
        sites = sum(bool(getattr(each.markers, marker)) for each in verdicts if each.method is method)
        return Share(f"{shown_as}, on {method} sites", sites, sizes[method], then)

    with_amp = sum(bool(each.amp_url) for each in verdicts)
    return {
        "Sites with a mobile version": [Share("any method", mobile, sizes.total(), _MOBILE_IN_2014)],
        "Their methods": [
            Share(method, sizes[method], mobile, then) for method, then in _METHODS_IN_2014.items()
        ],
        "Their markers": [
            among(Method.DYNAMIC, "vary", "Vary: User-Agent", _VARY_IN_2014),
            among(Method.SEPARATE, "alternate", "rel=alternate", _LINKS_IN_2014),
            among(Method.SEPARATE, "canonical", "rel=canonical back", _LINKS_IN_2014),
            Share("an AMP version, on all sites", with_amp, sizes.total()),
        ],
    }
