"""One URL's place in a crawl."""

from dataclasses import dataclass
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple

from webkeep.model.exchange import Request, Zone
from webkeep.model.links import REQUISITES, Kind

REQUISITE_PRIORITY = 0
_DEEPEST_RANKED = 1000


class State(StrEnum):
    QUEUED = "queued"
    CLAIMED = "claimed"
    """Held in the memory of a running crawl. Resuming puts it back in the queue."""
    DONE = "done"
    PARTIAL = "partial"
    """Stored, but cut short or not searched for links."""
    DEAD = "dead"
    """The site's own fault: it says that there is no such page, or its host does not exist."""
    FAILED = "failed"
    SKIPPED = "skipped"


PENDING = (State.QUEUED, State.CLAIMED)


class Standing(NamedTuple):
    """How a URL was reached, which decides what may be done with it."""

    kind: Kind
    depth: int = 0
    """Links followed from a seed."""
    nesting: int = 0
    """Requisites between it and its page."""
    reach: Zone = Zone.PUBLIC
    is_seed: bool = False
    """Also true of where a seed redirects to."""
    via: str | None = None
    trail: tuple[str, ...] = ()
    """The URLs that redirected to it, in order."""
    import_map: str | None = None

    @property
    def priority(self) -> int:
        """The lowest goes first: requisites, then pages breadth first, then `nofollow` links."""
        if self.kind in REQUISITES:
            return REQUISITE_PRIORITY
        return 1 + min(self.depth, _DEEPEST_RANKED) + (_DEEPEST_RANKED if self.kind is Kind.NOFOLLOW else 0)


@dataclass(slots=True, eq=False)
class Entry:
    id: int
    url: str
    standing: Standing
    is_started: bool = False
    """Whether the scheduler or the browser has begun on it, in this run."""

    @property
    def request(self) -> Request:
        standing = self.standing
        referrer = None if standing.is_seed else standing.via
        return Request(self.url, standing.reach, referrer, standing.kind in REQUISITES)


class Outcome(NamedTuple):
    state: State
    status: int | None = None
    is_html: bool | None = None
    reason: str | None = None
    """A few words, shared by all URLs that ended alike."""
    detail: str | None = None
    zone: str | None = None
    """Where its answer came from."""


class Lead(NamedTuple):
    """A URL that was found, and the reason not to fetch it if there is one."""

    url: str
    standing: Standing
    refusal: str | None = None


def fingerprint_of(url: str) -> bytes:
    """Of the exact URL: a SURT key would merge pages that differ in letter case or argument order."""
    return blake2b(url.encode(), digest_size=16).digest()
