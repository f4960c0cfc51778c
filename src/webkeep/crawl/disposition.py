"""Turns messages into the batch that the store commits: records, outcomes, candidates and pages to render."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from webkeep import urls
from webkeep.archive.packing import Packed
from webkeep.crawl.admission import Admission, Moment
from webkeep.crawl.candidates import Candidates
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.messages import Blocked, Parsed, Probed, Ready, Records, Rendered, Skipped
from webkeep.crawl.outcomes import has_answered, log_line_of, outcome_of
from webkeep.crawl.progress import Counts
from webkeep.crawl.state.facts import CrawlState, ScriptSetCookie, SessionIdFound
from webkeep.crawl.stores import Stores
from webkeep.frontier.entry import Candidate, Decision, Discovery, Entry, Finished, Outcome, State
from webkeep.frontier.log import LogLine
from webkeep.frontier.renders import PageToRender, RenderChanges, RenderOutcome, RenderState
from webkeep.frontier.store import Batch, Retry
from webkeep.model.links import DOCUMENTS, PLAIN, TRIAL_SEARCH, Kind
from webkeep.model.reasons import Hazard
from webkeep.model.settings import Settings
from webkeep.replay import rules

MAX_ROUTES = 5000
"""Of one document. Nothing else would end an application that makes them up."""

_MOST_PARTS = 100
_POSTED_FORM = Decision("forms", Hazard.FORM)


@dataclass
class _Draft:
    records: list[Packed] = field(default_factory=list)
    finished: list[Finished] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    retries: list[Retry] = field(default_factory=list)
    log: list[LogLine] = field(default_factory=list)
    dropped: list[tuple[str, str | None]] = field(default_factory=list)
    to_render: list[tuple[PageToRender, RenderState]] = field(default_factory=list)
    marked: list[tuple[PageToRender, RenderOutcome]] = field(default_factory=list)

    def start_over(self, url: str, device: str | None) -> None:
        """A page is to be fetched and rendered anew."""
        self.dropped.append((url, device))
        self.retries.append(Retry(urls.host_of(url), url.partition("#")[0], device))

    def batch(self) -> Batch:
        renders = RenderChanges(self.dropped, self.to_render, self.marked)
        return Batch(self.records, self.finished, self.candidates, self.retries, renders, self.log)


@dataclass(eq=False)
class Disposition:
    """It reads the store, and leaves the writing to its caller."""

    _settings: Settings
    _seeds: Seeds
    _stores: Stores
    _state: CrawlState
    _admission: Admission
    _candidates: Candidates
    _is_recrawl: bool

    def __post_init__(self) -> None:
        self._renders_all = self._settings.browser == "always"
        self._archive = self._stores.archive
        self._store = self._stores.store
        self._traps = self._stores.traps
        self._routes: Counter[str] = Counter()
        self._reloaded: set[str] = set()
        self._block_pages: list[Blocked] = []

    def batch_of(self, messages: Sequence[Ready]) -> Batch:
        draft = _Draft()
        for message in messages:
            match message:
                case Parsed():
                    self._on_parsed(draft, message)
                case Skipped(entry, decision):
                    draft.finished.append(Finished(entry, decision.outcome))
                    draft.log.append(LogLine.of(entry, decision.outcome))
                    draft.candidates += self._candidates.in_place_of(entry, decision)
                case Rendered():
                    self._on_rendered(draft, message)
                case Probed():
                    self._on_probed(draft, message)
                case Blocked(url, time):
                    self._block_pages.append(message)
                    draft.records.append(rules.of_block(url, time))
                case Records(records, candidates):
                    draft.records += records
                    draft.candidates += candidates
        return draft.batch()

    def block_page_retries(self) -> Batch:
        """Not sooner than their first answers are committed, or there would be nothing to queue again."""
        draft = _Draft()
        while self._block_pages:
            url, _, device = self._block_pages.pop()
            draft.start_over(url, device)
        return draft.batch()

    def denial_retries(self) -> Batch:
        """Once for each host on which a script has set a cookie."""
        hosts = self._state.scripted_cookie_hosts - self._state.retried_hosts
        self._state.learn(*(ScriptSetCookie(host, was_retried=True) for host in hosts))
        return Batch(retries=[Retry(host) for host in hosts])

    def _on_parsed(self, draft: _Draft, parsed: Parsed) -> None:
        entry, result = parsed.fetched.entry, parsed.fetched.result
        if parsed.packed:
            draft.records.append(parsed.packed)
        if entry is None:
            draft.log += [log_line_of(parsed)] if parsed.packed else ()
            return
        # If it has since been given another role, the store sees that and queues it again.
        if result.exchange and (now := self._store.current(entry)).discovery.kind is entry.discovery.kind:
            entry = now
        outcome = outcome_of(entry, parsed, self._is_recrawl)
        draft.log.append(log_line_of(parsed, Finished(entry, outcome)))
        other_scheme = None if outcome.status else self._seeds.fall_back(entry, result)
        # A scheme that has worked before is no guess. If it fails, the site is down.
        if other_scheme and not has_answered(self._archive, entry.url):
            draft.candidates.append(other_scheme)
            outcome = Outcome(State.DONE)
        draft.finished.append(Finished(entry, outcome))
        draft.candidates += self._candidates.of_response(
            entry, parsed, outcome, self._weigh(draft, entry, parsed)
        )
        if outcome.is_html and entry.discovery.is_page and result.status < 300 and urls.is_http(entry.url):
            draft.to_render += self._to_render(entry, parsed)

    def _weigh(self, draft: _Draft, entry: Entry, parsed: Parsed) -> bool:
        """Says whether it is a duplicate: a page that brings nothing new."""
        status, found, kind = parsed.fetched.result.status, parsed.found, entry.discovery.kind
        is_good = 200 <= status < 300
        if is_good and kind is Kind.ASSET:
            self._traps.weigh_media(entry, parsed.digest)
        if not status or kind not in DOCUMENTS:
            return False
        is_duplicate = self._traps.weigh(entry, found, parsed.digest if is_good else None)
        draft.records += (rules.of_return_address(*each) for each in self._traps.take_return_addresses())
        if is_good and found.fingerprint is not None:
            links = found.links.get(Kind.PAGE, ())
            if session_id := self._state.session_ids.detect(entry.url, found.title, links, is_duplicate):
                self._state.learn(SessionIdFound(entry.url, *session_id))
                draft.records.append(rules.of_session_id(urls.origin_of(entry.url), session_id))
        return is_duplicate and not entry.discovery.is_seed

    def _to_render(self, entry: Entry, parsed: Parsed) -> Iterator[tuple[PageToRender, RenderState]]:
        """A page with a flow is rendered whatever it looks like. So is a search, which a script may do."""
        url, found, discovery = entry.url, parsed.found, entry.discovery
        sign_in, searches = self._state.sign_in, self._state.searches
        has_flow, is_trial = sign_in.flows_for(url, discovery.is_seed), url in searches.made
        may_run_scripts = found.has_scripts or found.links.get(Kind.FRAME)
        if not (has_flow or may_run_scripts or self._renders_all):
            return
        device = discovery.device.user_agent if discovery.device else None
        page = PageToRender(
            url, discovery.depth, parsed.fetched.result.zone, device=device, hops=discovery.hops
        )
        if has_flow:
            if sign_in.plays_on_seeds and self._store.renders.unknown([url], device):
                sign_in.await_flow_on(url)
            yield page, RenderState.DUE
        elif is_trial and found.has_scripts and searches.needs_rendering(url):
            yield page._replace(kind=TRIAL_SEARCH), RenderState.DUE
        if (may_run_scripts and not is_trial) or self._renders_all:
            scripts, frames = (found.links.get(kind, [])[:_MOST_PARTS] for kind in (Kind.SCRIPT, Kind.FRAME))
            page = page._replace(has_scripts=found.has_scripts, scripts=scripts, frames=frames)
            seed = (*discovery.redirects, url)[0] if discovery.is_seed else None
            for route in ("", *(route for each, route in self._seeds.routes if each == seed)):
                yield page._replace(url=url + route), RenderState.WAITING

    def _on_rendered(self, draft: _Draft, rendered: Rendered) -> None:
        page, outcome = rendered.page, rendered.outcome
        draft.records += rendered.records
        self._state.sign_in.note_flow_played(page.url)
        if rendered.wants_reload and page.url not in self._reloaded:
            self._reloaded.add(page.url)
            draft.start_over(page.url, page.device)
            return
        known = self._store.look_up(page.document, page.fetched_as)
        discovery = (known[0].discovery if known else Discovery(Kind.PAGE))._replace(
            kind=Kind.PAGE, depth=page.depth, nesting=0, device=page.fetched_as, hops=page.hops, options=PLAIN
        )
        is_duplicate = self._is_duplicate(rendered, discovery)
        below = discovery._replace(
            is_seed=False, redirects=(), via=page.document, is_aside=is_duplicate, hops=discovery.hop("L")
        )
        if not self._add_routes(draft, rendered, below):
            outcome = outcome._replace(problem=f"it leads to more than {MAX_ROUTES:,} routes")
        draft.marked.append((page, outcome))
        was_chosen = outcome.is_audit is False or (outcome.is_audit and outcome.found_more)
        if was_chosen and not page.device and page.kind != TRIAL_SEARCH:
            draft.to_render += self._for_a_phone([page])
        entry = Entry(0, page.document, discovery)
        draft.candidates += self._candidates.found_on(entry, rendered.found, page.zone, is_duplicate)
        draft.candidates += rendered.held_back
        forms = filter(None, map(urls.normalize, rendered.posted_forms))
        draft.candidates += (Candidate(f"{url}#POST", below, _POSTED_FORM) for url in forms)

    def _is_duplicate(self, rendered: Rendered, discovery: Discovery) -> bool:
        page = rendered.page
        if rendered.found.fingerprint is None:
            return False
        if page.is_shared:  # What a phone is shown of the desktop's page is not weighed again.
            return self._traps.is_duplicate(page.url)
        discovery = discovery._replace(is_aside=discovery.is_aside or page.url != page.document)
        return self._traps.weigh_rendering(Entry(0, page.url, discovery), rendered.found)

    def _add_routes(self, draft: _Draft, rendered: Rendered, below: Discovery) -> bool:
        """Says whether there was room for all."""
        page, has_room = rendered.page, True
        device = page.device if page.fetched_as else None
        for route in sorted(self._store.renders.unknown(rendered.routes, device)):
            if refusal := self._admission.refusal(Moment.ROUTE, route, below):
                draft.candidates.append(Candidate(route, below, refusal))
            elif self._routes[document := route.partition("#")[0]] >= MAX_ROUTES:
                has_room = False
            else:
                self._routes[document] += 1
                routed = PageToRender(route, page.depth + 1, page.zone, device=device, hops=below.hops)
                draft.to_render.append((routed, RenderState.DUE))
        return has_room

    def _on_probed(self, draft: _Draft, probed: Probed) -> None:
        """Catches up on the pages that were done before it was known how their site treats phones."""
        url, versions = probed.verdict.final_url or probed.verdict.url, self._state.versions
        draft.records += probed.records
        draft.candidates += probed.candidates
        for page, zone in self._store.good_pages(urls.host_of(url)) if versions.fetches_twice(url) else ():
            draft.candidates += versions.twin_of(page, zone)
        draft.to_render += self._for_a_phone(self._store.renders.chosen_on(urls.origin_of(url)))

    def _for_a_phone(self, pages: list[PageToRender]) -> Iterator[tuple[PageToRender, RenderState]]:
        versions = self._state.versions
        for page in pages:
            if versions.adapts_itself(page.url):
                yield (
                    page._replace(device=versions.phone.user_agent, is_shared=True, found_more=None),
                    RenderState.DUE,
                )


def counts_of(batch: Batch) -> Counts:
    """A page that is shown again at a phone's size does not count as rendered twice."""
    answered = [(entry, outcome) for entry, outcome in batch.finished if outcome.status]
    good = (entry for entry, outcome in answered if outcome.is_html and (outcome.status or 0) < 300)
    marked = batch.renders.marked
    return Counts(
        pages=sum(entry.discovery.kind in DOCUMENTS for entry in good),
        urls=len(answered),
        rendered=sum(
            outcome.state is RenderState.RENDERED and not page.is_shared for page, outcome in marked
        ),
        problems=sum(outcome.state in (State.DEAD, State.FAILED) for _, outcome in batch.finished),
    )
