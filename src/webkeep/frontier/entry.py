"""One URL's place in a crawl."""

from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple

from webkeep.model.devices import Device
from webkeep.model.exchange import Request, Zone
from webkeep.model.links import PAGES, PLAIN, REQUISITES, FetchOptions, Hint, Kind

REQUISITE_PRIORITY = 0
_MOST_HOPS = 50
_DESTINATIONS = {Kind.FRAME: "iframe", Kind.STYLE: "style", Kind.SCRIPT: "script", Kind.MANIFEST: "manifest"}
_DEEPEST_RANKED, _STEP, _BAND = 1000, 10, 20_000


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
    SENT = "sent"
    """No URL to fetch, but a note that a page sent a request other than a GET."""


PENDING = (State.QUEUED, State.CLAIMED)
NOT_WHOLE = (*PENDING, State.PARTIAL, State.DEAD, State.FAILED, State.SKIPPED)


class Change(StrEnum):
    """Against what the archive held when the crawl began."""

    NEW = "new"
    CHANGED = "changed"
    GONE = "gone"
    UNCHANGED = "unchanged"
    NOT_DUE = "not due"


class Discovery(NamedTuple):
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
    is_aside: bool = False
    """Whether only duplicates lead to it."""
    is_lean: bool = False
    """Whether its pattern promises little."""
    redirects: tuple[str, ...] = ()
    """The URLs that redirected to it, in order."""
    import_map: str | None = None
    hint: Hint | None = None
    device: Device | None = None
    hops: str | None = ""
    """A letter for each step from a seed, as Heritrix has them. None if an earlier version queued it."""
    options: FetchOptions = PLAIN
    variant: str | None = None
    """Set if it is asked for in a way of its own, which makes it an entry beside its URL's plain one."""

    def hop(self, letter: str) -> str | None:
        """Its path with one more step: a Link, an Embed, a Redirect, one Inferred, or X for a guess."""
        return None if self.hops is None else self.hops[1 - _MOST_HOPS :] + letter

    @property
    def is_page(self) -> bool:
        """Also if it is fetched early, as a part of another."""
        return self.kind in PAGES or (self.kind is Kind.FRAME and not self.nesting)

    @property
    def priority(self) -> int:
        """The lowest goes first: requisites, then pages breadth first, lean ones, and `nofollow` links."""
        if self.kind in REQUISITES:
            return REQUISITE_PRIORITY
        band = 2 if self.kind is Kind.NOFOLLOW else self.is_lean
        # A sitemap's priority moves a page by up to one link, either way.
        shift = round((0.5 - self.hint.priority) * 2 * _STEP) if self.hint else 0
        return 1 + max(min(self.depth, _DEEPEST_RANKED) * _STEP + shift, 0) + band * _BAND


class Entry(NamedTuple):
    """A URL of the crawl. Its id is 0 until the store has numbered it."""

    id: int
    url: str
    discovery: Discovery

    @property
    def request(self) -> Request:
        discovery = self.discovery
        referrer = None if discovery.is_seed else discovery.via
        options = discovery.options
        # A link that is only checked is no part of its page.
        is_a_part = discovery.kind in REQUISITES and options.destination != "document"
        if is_a_part and not options.destination:
            destination = "document" if discovery.is_page else _DESTINATIONS.get(discovery.kind, "")
            options = options._replace(destination=destination)
        return Request(
            self.url,
            discovery.reach,
            referrer,
            is_a_part,
            device=discovery.device,
            options=options,
            variant=discovery.variant,
        )


class Outcome(NamedTuple):
    state: State
    status: int | None = None
    is_html: bool | None = None
    reason: str | None = None
    """A few words, shared by all URLs that ended alike."""
    detail: str | None = None
    rule: str | None = None
    """The name of the rule that refused it."""
    zone: str | None = None
    """Where its answer came from."""
    change: Change | None = None


class Decision(NamedTuple):
    """A refusal to fetch a URL."""

    rule: str
    reason: str
    detail: str | None = None

    @property
    def outcome(self) -> Outcome:
        return Outcome(State.SKIPPED, reason=self.reason, detail=self.detail, rule=self.rule)


class Candidate(NamedTuple):
    """A URL that was found, and the decision against it if there is one."""

    url: str
    discovery: Discovery
    refusal: Decision | None = None


class Finished(NamedTuple):
    entry: Entry
    """As it was when its outcome was judged."""
    outcome: Outcome


def fingerprint_of(url: str, as_a_phone: object = None, variant: str | None = None) -> bytes:
    """Of the exact URL: a SURT key would merge pages that differ in letter case or argument order."""
    named = f"{url} {variant}" if variant else url
    return blake2b(named.encode(), digest_size=16, person=b"phone" if as_a_phone else b"").digest()
