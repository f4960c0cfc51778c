"""Commits what the crawl has done."""

from collections import Counter
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection

from webkeep import urls
from webkeep.archive.packing import Packed
from webkeep.crawl.candidates import Follower
from webkeep.crawl.ground import Ground
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.messages import Shown, Visit
from webkeep.crawl.mobile.versions import Versions
from webkeep.crawl.outcomes import outcome_of
from webkeep.crawl.searches import TRIAL_SEARCH
from webkeep.frontier.entry import Candidate, Discovery, Entry, Outcome, State
from webkeep.frontier.rediscovery import is_refusal_outdated
from webkeep.frontier.renders import PageToRender, RenderState
from webkeep.model.links import DOCUMENTS, Kind
from webkeep.model.reasons import Hazard
from webkeep.model.settings import Settings
from webkeep.model.verdict import Verdict
from webkeep.replay import rules
from webkeep.status import has_answered

MAX_ROUTES = 5000
"""Of one document. Nothing else would end an application that makes them up."""

_MOST_PARTS = 100


class Ledger:
    """Its counts are those of this run."""

    def __init__(
        self,
        ground: Ground,
        follower: Follower,
        seeds: Seeds,
        settings: Settings,
        sign_in: SignIn,
        versions: Versions,
        is_recrawl: bool,
    ) -> None:
        self.pages = self.urls = self.problems = self.rendered = 0
        self.latest_url = ""
        self.unsaved_proofs: list[Packed] = []
        self._archive = ground.archive
        self._writer = ground.writer
        self._frontier = ground.frontier
        self._renders = ground.renders
        self._follower = follower
        self._seeds = seeds
        self._sign_in = sign_in
        self._traps = ground.traps
        self._versions = versions
        self._is_recrawl = is_recrawl
        self.renders_all = settings.browser == "always"
        self._routes: Counter[str] = Counter()
        self._tried_again: set[str] = set()

    def commit(self, visits: list[Visit]) -> list[Entry]:
        """Marks URLs done in the one transaction that also saves their captures and their links.

        Returns the entries that joined the queue.
        """
        finished: list[tuple[Entry, Outcome]] = []
        candidates: list[Candidate] = []
        to_render: list[PageToRender] = []
        due: list[PageToRender] = []
        for visit in visits:
            if entry := visit.entry:
                outcome = outcome_of(entry, visit, self._is_recrawl)
                if not outcome.status and (other_scheme := self._other_scheme(entry, visit)):
                    candidates.append(other_scheme)
                    outcome = Outcome(State.DONE)
                finished.append((entry, outcome))
                candidates += self._follower.candidates(
                    entry, visit, outcome, self._is_duplicate(entry, visit)
                )
                is_page = outcome.is_html and entry.discovery.is_page and urls.is_http(entry.url)
                if is_page and visit.result.status < 300:
                    to_render += self._to_render(entry, visit)
                    due += self._due(entry, visit)
        with self._frontier.transaction() as connection:
            self._writer.commit(connection)
            self._frontier.finish(connection, finished)
            queued = self._frontier.add(connection, candidates)
            for entry, outcome in finished:
                if is_refusal_outdated(entry, outcome):
                    host, device = urls.host_of(entry.url), entry.discovery.device
                    queued += self._frontier.again(connection, host, entry.url, device)
            self._renders.add(connection, due, RenderState.DUE)
            self._renders.add(connection, to_render, RenderState.WAITING)
            for visit in visits:
                queued += self._commit_shown(connection, visit.shown) if visit.shown else ()
        self._count(finished)
        return queued

    def retry_denied(self, hosts: Iterable[str]) -> list[Entry]:
        """Once for each host: what it denied may have needed a cookie that a script has since set."""
        if not (untried := set(hosts) - self._tried_again):
            return []
        self._tried_again |= untried
        with self._frontier.transaction() as connection:
            return [entry for host in untried for entry in self._frontier.again(connection, host)]

    def retry(self, url: str, device: str | None) -> list[Entry]:
        with self._frontier.transaction() as connection:
            self._renders.drop(connection, url, device)
            return self._frontier.again(connection, urls.host_of(url), url, device)

    def apply(self, verdict: Verdict, candidates: list[Candidate]) -> list[Entry]:
        """Catches up on the pages that were done before it was known how their site treats phones."""
        url = verdict.final_url or verdict.url
        if self._versions.fetches_twice(url):
            done = self._frontier.good_pages(urls.host_of(url))
            candidates = [
                *candidates,
                *(candidate for page, zone in done for candidate in self._versions.twin_of(page, zone)),
            ]
        chosen = self._renders.chosen_on(urls.origin_of(url))
        with self._frontier.transaction() as connection:
            self._show_to_a_phone(connection, chosen)
            return self._frontier.add(connection, candidates)

    def _other_scheme(self, entry: Entry, visit: Visit) -> Candidate | None:
        """A scheme that has worked before is no guess. If it fails, the site is down."""
        other = self._seeds.fall_back(entry, visit.result)
        return other if other and not has_answered(self._archive, entry.url) else None

    def _show_to_a_phone(self, connection: Connection, pages: list[PageToRender]) -> None:
        phone = self._versions.phone.user_agent
        adapting = [
            page._replace(device=phone, is_shared=True, found_more=None)
            for page in pages
            if self._versions.adapts_itself(page.url)
        ]
        self._renders.add(connection, adapting, RenderState.DUE)

    def _is_duplicate(self, entry: Entry, visit: Visit) -> bool:
        status, found, kind = visit.result.status, visit.found, entry.discovery.kind
        is_good = 200 <= status < 300
        if is_good and kind is Kind.ASSET:
            self._traps.weigh_media(entry, visit.digest)
        if not status or kind not in DOCUMENTS:
            return False
        is_duplicate = self._traps.weigh(entry, found, visit.digest if is_good else None)
        while self._traps.return_addresses.unsaved:
            self.unsaved_proofs.append(rules.of_return_address(*self._traps.return_addresses.unsaved.pop()))
        if is_good and found.fingerprint is not None:
            links = found.links.get(Kind.PAGE, ())
            if session_id := self._follower.session_ids.learn(entry.url, found.title, links, is_duplicate):
                self.unsaved_proofs.append(rules.of_session_id(urls.origin_of(entry.url), session_id))
        return is_duplicate and not entry.discovery.is_seed

    def _due(self, entry: Entry, visit: Visit) -> Iterator[PageToRender]:
        """A page with a flow is rendered whatever it looks like. So is a search, which a script may do."""
        page, searches = _page_of(entry, visit), self._follower.searches
        has_flow = self._sign_in.flows_for(entry.url, entry.discovery.is_seed)
        if (
            has_flow
            and self._sign_in.plays_on_seeds
            and not self._renders.knows_all([entry.url], page.device)
        ):
            self._sign_in.awaited.add(entry.url)
        if has_flow:
            yield page
        elif visit.found.has_scripts and entry.url in searches.made and searches.needs_rendering(entry.url):
            yield page._replace(kind=TRIAL_SEARCH)

    def _to_render(self, entry: Entry, visit: Visit) -> Iterator[PageToRender]:
        found, discovery = visit.found, entry.discovery
        scripts, frames = (found.links.get(kind, [])[:_MOST_PARTS] for kind in (Kind.SCRIPT, Kind.FRAME))
        is_trial = entry.url in self._follower.searches.made
        if ((found.has_scripts or frames) and not is_trial) or self.renders_all:
            page = _page_of(entry, visit)._replace(
                has_scripts=found.has_scripts, scripts=scripts, frames=frames
            )
            yield page
            seed = (*discovery.redirects, entry.url)[0] if discovery.is_seed else None
            yield from (
                page._replace(url=entry.url + route) for url, route in self._seeds.routes if url == seed
            )

    def _commit_shown(self, connection: Connection, shown: Shown) -> list[Entry]:
        page = shown.page
        self.rendered += shown.state is RenderState.RENDERED
        self._sign_in.awaited.discard(page.url)
        self._renders.has_news = True
        if shown.wants_reload and page.url not in self._tried_again:
            self._tried_again.add(page.url)
            self._renders.drop(connection, page.url, page.device)
            return self._frontier.again(connection, urls.host_of(page.url), page.document, page.device)

        known = self._frontier.look_up(page.document, page.fetched_as)
        discovery = known[0].discovery if known else Discovery(Kind.PAGE)
        discovery = discovery._replace(kind=Kind.PAGE, depth=page.depth, nesting=0, device=page.fetched_as)
        is_aside = discovery.is_aside or page.url != page.document
        # What a phone is shown of the desktop's page is not weighed again, but is as barren as that was.
        is_duplicate = shown.found.fingerprint is not None and (
            self._traps.is_duplicate(page.url)
            if page.is_shared
            else self._traps.weigh_rendering(
                Entry(0, page.url, discovery._replace(is_aside=is_aside)), shown.found
            )
        )
        held = discovery._replace(is_seed=False, redirects=(), via=page.document, is_aside=is_duplicate)
        problem, routes, refused = shown.problem, list[PageToRender](), []
        for route in shown.routes:
            hazard = self._sign_in.guard.of_link(route.replace("#!", "").replace("#", ""))
            if refusal := (hazard, None) if hazard else self._traps.refusal(route, held):
                refused.append(Candidate(route, held, *refusal))
            elif self._routes[route.partition("#")[0]] + len(routes) >= MAX_ROUTES:
                problem = f"it leads to more than {MAX_ROUTES:,} routes"
            else:
                routes.append(
                    PageToRender(
                        route, page.depth + 1, page.zone, device=page.device if page.fetched_as else None
                    )
                )
        self._routes[page.document] += self._renders.add(connection, routes, RenderState.DUE)
        outcome = {
            "kind": shown.kind,
            "is_audit": shown.is_audit if shown.was_rendered else None,
            "found_more": shown.found_more,
            "problem": problem,
        }
        self._renders.mark(connection, [(page, outcome | {"state": shown.state})])
        was_chosen = shown.was_rendered and (shown.found_more or not shown.is_audit)
        if was_chosen and not page.device and page.kind != TRIAL_SEARCH:
            self._show_to_a_phone(connection, [page])
        candidates = self._follower.found_on(
            Entry(0, page.document, discovery), shown.found, page.zone, is_duplicate
        )
        forms = [
            Candidate(f"{url}#POST", held, Hazard.FORM)
            for url in map(urls.normalize, shown.posted_forms)
            if url
        ]
        return self._frontier.add(connection, [*candidates, *forms, *refused])

    def _count(self, finished: list[tuple[Entry, Outcome]]) -> None:
        for entry, outcome in finished:
            self.problems += outcome.state in (State.DEAD, State.FAILED)
            if outcome.status:
                self.urls += 1
                self.pages += bool(
                    outcome.is_html and outcome.status < 300 and entry.discovery.kind in DOCUMENTS
                )
                self.latest_url = entry.url


def _page_of(entry: Entry, visit: Visit) -> PageToRender:
    device = entry.discovery.device
    return PageToRender(
        entry.url, entry.discovery.depth, visit.result.zone, device=device.user_agent if device else None
    )
