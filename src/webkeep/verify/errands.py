"""Plans a check: which pages to open, on which screens, and where to begin walks."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from webkeep.archive.checks import Results
from webkeep.model.verification import WALK
from webkeep.verify.coverage import ALL_UP_TO, Coverage, in_order
from webkeep.verify.reader import SCREENS

_ON_SCREENS, _WALKS = 6, 6


class Errand(NamedTuple):
    url: str
    view: str = ""
    """The name of another screen or of a walk. Empty for the page on its usual screen."""


def errands_for(
    coverage: Coverage, pages: list[str], results: Results | None, holders: list[str], everything: bool
) -> list[Errand]:
    """For a full check. `holders` are pages that held URLs which have been lost."""
    known = set(pages)
    earlier = results.earlier() if results else {}
    kinds = [
        url
        for url in in_order(coverage.seeds(), coverage.of_each_kind(), pages[:_ON_SCREENS])
        if url in known
    ]
    rest = pages if everything or len(pages) <= ALL_UP_TO else coverage.sample(pages)
    suspects = in_order(coverage.suspects(), coverage.with_posts_held_back)
    errands = [Errand(url) for url in in_order(kinds, holders, suspects, rest) if url in known]
    errands += errands_beyond(kinds, _ON_SCREENS, min(len(pages) - 1, _WALKS))
    # Walk 0 takes another way than walk 1, which the crawl's closing check has patched.
    errands += [Errand(url, f"{WALK} 0") for url in coverage.cut_short() if url in known][:_WALKS]
    # A fault stands until its page has been checked again, or is gone.
    errands += (Errand(*key) for key, check in earlier.items() if check.is_broken and check.url in known)
    return list(dict.fromkeys(errands))


def closing_errands(coverage: Coverage, others: list[str], total: int) -> list[Errand]:
    """For the check that ends a crawl, the most telling first. `others` are a sample of its `total` pages.

    Only one page with a POST held back comes early, since those have many controls and would take every tab.
    """
    telling = in_order(coverage.seeds()[:3], coverage.of_each_kind()[:3], others[:2])
    beyond = errands_beyond(telling, 1, walks=min(total - 1, 2))
    first = [
        *map(Errand, telling[:1]),
        *(Errand(url, f"{WALK} 1") for url in coverage.cut_short()[:1]),
        *beyond[:1],
        *map(Errand, in_order(coverage.suspects()[:10], islice(coverage.with_posts_held_back, 1), telling)),
    ]
    rest = map(Errand, in_order(coverage.of_each_kind(), others))
    return list(dict.fromkeys([*first, *beyond, *rest]))


def errands_beyond(pages: Sequence[str], on_screens: int, walks: int) -> list[Errand]:
    """Walks from the first few pages, and those pages on other screens. Half begin at the very first."""
    starts = [
        pages[0] if number % 2 else pages[number // 2 % len(pages)] for number in range(walks * bool(pages))
    ]
    errands = [Errand(url, f"{WALK} {number}") for number, url in enumerate(starts, 1)]
    return errands + [Errand(url, screen) for url in pages[:on_screens] for screen in SCREENS]
