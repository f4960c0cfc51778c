"""Whether the crawl may fetch a URL. The first rule of one list that objects decides.

robots.txt and the address guard are not among them. They need the network, so the fetcher applies them.
"""

from collections import Counter
from collections.abc import Callable
from enum import IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from webkeep import urls
from webkeep.crawl.state.facts import CrawlState
from webkeep.crawl.traps.detector import TrapDetector
from webkeep.frontier.entry import Decision, Discovery, Entry
from webkeep.model.controls import TriggerKind
from webkeep.model.exchange import Cause
from webkeep.model.links import PAGES, Kind
from webkeep.model.reasons import Hazard
from webkeep.policy.block_lists import BLOCK_LISTED
from webkeep.policy.commands import for_any_id

if TYPE_CHECKING:
    from webkeep.browser.source import BrowserRequest

MOST_EMPTY_SITEMAPS = 50
OTHER_SESSION = "the same page under another session id"
AFTER_SITEMAPS = "waiting for the sitemaps"


class Moment(IntEnum):
    LINK = auto()
    """A response has named it."""
    TURN = auto()
    """It was queued, and is about to be fetched. More may be known by now."""
    REQUEST = auto()
    """A page in the browser asks for it."""
    ROUTE = auto()
    """A page in the browser offers it as a route, which is rendered and not fetched."""


class Question(NamedTuple):
    moment: Moment
    url: str
    discovery: Discovery
    request: "BrowserRequest | None" = None
    is_added: bool = False
    """Whether it counts as in scope wherever it lies."""


class Rule(NamedTuple):
    name: str
    moments: tuple[Moment, ...]
    objection: Callable[[Question], str | tuple[str, str] | None]
    """A reason, perhaps with a detail. Reports count URLs by their reason."""


class Admission:
    """With `awaits_sitemaps`, pages wait until those have said which of them are due."""

    def __init__(self, state: CrawlState, traps: TrapDetector, awaits_sitemaps: bool = False) -> None:
        self._state = state
        self._sign_in = state.sign_in
        self._traps = traps
        self._awaits_sitemaps = awaits_sitemaps
        self._empty_sitemaps: Counter[str] = Counter()
        self._endless_paths: set[str] = set()
        link, turn, request, route = Moment
        rules = (
            Rule("scope", (link, request), self._out_of_scope),
            *[Rule("block list", (link, request), self._on_a_block_list)] * bool(self._sign_in.block_list),
            Rule("trial search", (link,), self._more_results),
            Rule("harmful link", (link, turn, route), self._harmful_link),
            Rule("harmful request", (request,), self._harmful_request),
            Rule("endless response", (request,), self._endless),
            Rule("empty sitemaps", (turn,), self._after_empty_sitemaps),
            Rule("lost credential", (turn,), self._lost_credential),
            Rule("session id", (turn,), self._other_session),
            Rule("sitemaps first", (turn,), self._before_sitemaps),
            Rule("traps", (link, turn, request, route), self._trapped),
        )
        self._rules = {moment: [rule for rule in rules if moment in rule.moments] for moment in Moment}

    def refusal(
        self,
        moment: Moment,
        url: str,
        discovery: Discovery,
        request: "BrowserRequest | None" = None,
        is_added: bool = False,
    ) -> Decision | None:
        if moment is Moment.TURN and discovery.is_seed:
            return None
        question = Question(moment, url, discovery, request, is_added)
        for name, _, objection in self._rules[moment]:
            if said := objection(question):
                return Decision(name, *said) if isinstance(said, tuple) else Decision(name, said)
        return None

    def is_in_scope(self, url: str, discovery: Discovery) -> bool:
        return not self._out_of_scope(Question(Moment.LINK, url, discovery))

    def is_harmful(self, url: str, discovery: Discovery) -> bool:
        return bool(self._harmful_link(Question(Moment.LINK, url, discovery)))

    def note_sitemap(self, url: str, had_pages_in_scope: bool) -> None:
        host = urls.host_of(url)
        self._empty_sitemaps[host] = 0 if had_pages_in_scope else self._empty_sitemaps[host] + 1

    def note_endless(self, url: str) -> None:
        self._endless_paths.add(url.partition("?")[0])

    def stop_awaiting_sitemaps(self) -> None:
        self._awaits_sitemaps = False

    def _out_of_scope(self, question: Question) -> str | None:
        _, url, found, _, is_added = question
        is_added |= found.device is not None and self._state.versions.is_on_a_mobile_site(url)
        return self._state.scope.refusal(
            url, found.kind, found.depth, found.nesting, bool(found.redirects), found.via, is_added
        )

    def _on_a_block_list(self, question: Question) -> str | None:
        """As in a browser, it keeps out the parts of a page, and never a page."""
        _, url, found, *_ = question
        asked, block_list = Entry(0, url, found).request, self._sign_in.block_list
        is_a_part = asked.requisite and not found.is_page and urls.is_http(url)
        is_blocked = (
            is_a_part and block_list and block_list.blocks(url, found.via or url, asked.options.destination)
        )
        return BLOCK_LISTED if is_blocked else None

    def _more_results(self, question: Question) -> str | None:
        _, url, found, *_ = question
        goes_on = found.kind in PAGES and found.via and self._state.searches.goes_on(found.via, url)
        return "more results of a trial search" if goes_on else None

    def _harmful_link(self, question: Question) -> str | None:
        moment, url, found, *_ = question
        guard = self._sign_in.guard
        if moment is Moment.ROUTE:
            return guard.of_link(url.replace("#!", "").replace("#", ""))
        if found.kind not in PAGES:
            is_judged = found.kind is Kind.FRAME and guard.is_signed_in and moment is Moment.LINK
            return guard.of_link(url) if is_judged else None
        # By its turn the crawl may have been signed in, or have seen the link's text.
        is_as_before = moment is Moment.TURN and not (guard.is_signed_in or url in self._state.harmful_links)
        if is_as_before or (found.is_seed and not found.redirects) or not urls.is_http(url):
            return None
        hazard = self._hazard_by_label(url) or guard.of_link(url)
        # Where the site itself sends a reader, a token is part of the address.
        return None if hazard is Hazard.HAS_TOKEN and found.redirects else hazard

    def _harmful_request(self, question: Question) -> str | None:
        if (request := question.request) is None:
            return None
        hazard = request.hazard(self._sign_in.guard)
        if hazard or request.trigger.cause is TriggerKind.FLOW:
            return hazard
        return self._hazard_by_label(self._sign_in.masked(question.url))  # Scripts fetch ahead of the click.

    def _hazard_by_label(self, url: str) -> str | None:
        known, guard = self._state.harmful_links, self._sign_in.guard
        hazard = known.get(url) or (known.get(for_any_id(url)) if guard.is_signed_in else None)
        return hazard if hazard and not guard.allows_link(url) else None

    def _endless(self, question: Question) -> str | None:
        return Cause.ENDLESS.value if question.url.partition("?")[0] in self._endless_paths else None

    def _after_empty_sitemaps(self, question: Question) -> str | None:
        """One blog on a huge host must not cost all of its sitemaps."""
        _, url, found, *_ = question
        if found.kind is Kind.SITEMAP and self._empty_sitemaps[urls.host_of(url)] >= MOST_EMPTY_SITEMAPS:
            return f"the {MOST_EMPTY_SITEMAPS} sitemaps before it had nothing in scope"
        return None

    def _lost_credential(self, question: Question) -> str | None:
        is_lost = (secrets := self._sign_in.secrets) and not secrets.can_reveal(question.url)
        return "its URL has a token that an earlier run masked" if is_lost else None

    def _other_session(self, question: Question) -> str | None:
        _, url, found, *_ = question
        is_link = found.kind in PAGES and not found.redirects
        return OTHER_SESSION if is_link and self._state.session_ids.canonical(url) != url else None

    def _before_sitemaps(self, question: Question) -> str | None:
        found = question.discovery
        return AFTER_SITEMAPS if self._awaits_sitemaps and found.kind in PAGES and not found.hint else None

    def _trapped(self, question: Question) -> tuple[str, str] | None:
        return self._traps.refusal(self._sign_in.masked(question.url), question.discovery)
