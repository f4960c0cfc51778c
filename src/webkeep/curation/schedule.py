"""When a collection's seeds are to be crawled next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from webkeep.archive.metadata.collections import Label
from webkeep.crawl.progress import CUT_OFF, INTERRUPTED
from webkeep.frontier.history import CrawlRecord
from webkeep.model import clock
from webkeep.model.collection import Collection, SeedList


class Turn(NamedTuple):
    seed_list: SeedList
    due: int
    """0 if it has never been crawled."""
    resumes: bool
    """Whether its last crawl was broken off by a shutdown. Any other is followed by a new snapshot."""


def turns_of(
    collection: Collection,
    labels: Sequence[Label],
    crawls: Sequence[CrawlRecord],
    masked_forms: Callable[[str], Iterable[str]] = lambda _: (),
) -> Iterator[Turn]:
    """`labels` are its own, the latest first. However many turns were missed, one crawl makes up for them."""
    broken_off = {each.name for each in crawls if each.reason in (INTERRUPTED, CUT_OFF)}
    for seed_list in collection.seed_lists:
        last = next(
            (each for each in labels if _are_these(set(each.seeds), seed_list.seeds, masked_forms)), None
        )
        resumes = last is not None and last.source in broken_off
        due = last.begun + round((collection.every or 0) * clock.SECOND) if last and not resumes else 0
        yield Turn(seed_list, due, resumes)


def _are_these(stored: set[str], seeds: list[str], masked_forms: Callable[[str], Iterable[str]]) -> bool:
    """A crawl stores a seed without its token."""
    are_stored = (seed in stored or not stored.isdisjoint(masked_forms(seed)) for seed in seeds)
    return len(stored) == len(seeds) and all(are_stored)
