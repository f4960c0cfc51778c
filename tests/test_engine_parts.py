"""Admission, disposition, the scheduler and the crawl's state, each without a whole crawl around it."""

import asyncio
import json
from contextlib import nullcontext

import pytest

from webkeep.browser.source import BrowserRequest
from webkeep.crawl.admission import MOST_EMPTY_SITEMAPS, Admission, Moment
from webkeep.crawl.disposition import MAX_ROUTES, counts_of
from webkeep.crawl.messages import Blocked, Fetched, Parsed, Rendered, Skipped
from webkeep.crawl.queues import MOST_AWAITED
from webkeep.crawl.scheduler import Scheduler
from webkeep.crawl.state import facts
from webkeep.crawl.work import Stop, Work
from webkeep.fetch.polite import PoliteFetcher
from webkeep.frontier.entry import Finished, Outcome, State
from webkeep.frontier.renders import PageToRender, RenderOutcome, RenderState
from webkeep.frontier.store import Retry
from webkeep.frontier.traps import Ruling, Traps
from webkeep.model.controls import Trigger, TriggerKind
from webkeep.model.exchange import Cause, Failure, Request, Result, Zone
from webkeep.model.headers import Headers
from webkeep.model.links import Findings, Hint, Kind
from webkeep.model.verdict import Reason, Verdict
from webkeep.policy.masking import SecretKind

from support.engine import SITE, Parts, answered, link
from support.site import Reply

ELSEWHERE = "http://elsewhere.test/"


@pytest.fixture
def runner():
    with asyncio.Runner() as running:
        yield running


@pytest.fixture
def make(archive, runner):
    made = []

    async def parts(**options):
        made.append(Parts(archive, **options))
        return made[-1]

    yield lambda **options: runner.run(parts(**options))
    for each in made:
        runner.run(each.client.close())
        each.close()


def rule_for(admission, moment, candidate, request=None):
    decision = admission.refusal(moment, candidate.url, candidate.discovery, request)
    return decision and decision.rule


@pytest.mark.parametrize(
    ("moment", "candidate", "rule"),
    [
        (Moment.LINK, link("about"), None),
        (Moment.LINK, link(ELSEWHERE), "scope"),
        (Moment.LINK, link(ELSEWHERE, Kind.ASSET), None),
        (Moment.LINK, link(ELSEWHERE, redirects=(SITE,)), None),
        (Moment.LINK, link("post?action=delete&id=4"), "harmful link"),
        (Moment.LINK, link("private?action=delete&id=4"), "scope"),
        (Moment.LINK, link("post?action=delete&id=4", is_seed=True), None),
        (Moment.LINK, link("blocked/page"), "traps"),
        (Moment.REQUEST, link("private/data", Kind.ASSET), "scope"),
        (Moment.REQUEST, link("blocked/data", Kind.ASSET), "traps"),
        (Moment.ROUTE, link("#/post?action=delete&id=4"), "harmful link"),
        (Moment.ROUTE, link("#/birds"), None),
        (Moment.TURN, link("blocked/page"), "traps"),
        (Moment.TURN, link("blocked/page", is_seed=True), None),
    ],
)
def test_the_first_rule_that_objects_decides(make, moment, candidate, rule):
    parts = make(exclude=["private"])
    Traps(parts.archive.catalog).rule("site.test/blocked/*", Ruling.BLOCKED)
    parts.traps.exchange_news()
    assert rule_for(parts.admission, moment, candidate) == rule


@pytest.mark.parametrize(
    ("fact", "candidate", "rule"),
    [
        (facts.HarmfulLink(SITE + "x?id=4", "would delete"), link("x?id=4"), "harmful link"),
        (facts.SignedIn(), link("posts/4/edit"), "harmful link"),
        (facts.SessionIdFound(SITE, "sid", "11111111"), link("a?sid=22222222"), "session id"),
    ],
)
def test_a_queued_url_is_judged_by_what_is_known_at_its_turn(make, fact, candidate, rule):
    parts = make()
    assert rule_for(parts.admission, Moment.TURN, candidate) is None
    parts.state.learn(fact)
    assert rule_for(parts.admission, Moment.TURN, candidate) == rule


def test_sitemaps_go_first_and_a_run_of_empty_ones_ends(make):
    parts = make()
    admission = Admission(parts.state, parts.traps, awaits_sitemaps=True)
    turns = [link("a"), link("b", hint=Hint()), link("map.xml", Kind.SITEMAP)]
    assert [rule_for(admission, Moment.TURN, each) for each in turns] == ["sitemaps first", None, None]
    admission.stop_awaiting_sitemaps()
    for _ in range(MOST_EMPTY_SITEMAPS):
        admission.note_sitemap(SITE + "map.xml", had_pages_in_scope=False)
    assert [rule_for(admission, Moment.TURN, each) for each in turns] == [None, None, "empty sitemaps"]


def test_a_request_is_judged_by_what_led_to_it_and_by_earlier_answers(make):
    admission, data = make().admission, link("items?after=1", Kind.ASSET)
    post = BrowserRequest("POST", data.url, Headers(b""), b"id=4", Trigger(TriggerKind.ACTION))
    assert rule_for(admission, Moment.REQUEST, data, post) == "harmful request"
    assert rule_for(admission, Moment.REQUEST, data) is None
    admission.note_endless(SITE + "items?after=0")
    assert rule_for(admission, Moment.REQUEST, data) == "endless response"


def test_a_page_gives_its_record_its_outcome_its_links_and_its_line(make):
    parts = make()
    entry = parts.started(link("a"))
    found = {Kind.PAGE: [SITE + "b", ELSEWHERE], Kind.SCRIPT: [SITE + "app.js"]}
    batch = parts.disposition.batch_of([page := answered(entry, links=found, has_scripts=True)])
    assert (batch.records, batch.finished) == (
        [page.packed],
        [Finished(entry, Outcome(State.DONE, 200, True, zone="public"))],
    )
    assert [
        (url, way.hops, way.depth, refusal and refusal.rule) for url, way, refusal in batch.candidates
    ] == [
        (SITE + "b", "LL", 2, None),
        (ELSEWHERE, "LL", 2, "scope"),
        (SITE + "app.js", "LE", 1, None),
    ]
    assert [(each.url, each.scripts, state) for each, state in batch.renders.added] == [
        (entry.url, [SITE + "app.js"], RenderState.WAITING)
    ]
    assert [(line.status, line.milliseconds, line.digest) for line in batch.log] == [(200, 25, page.digest)]
    assert (counts_of(batch).pages, parts.store.look_up(SITE + "b")) == (1, None)


@pytest.mark.parametrize(
    ("status", "found", "state", "followed"),
    [
        (404, {"links": {Kind.PAGE: [SITE + "b"]}}, State.DEAD, []),
        (503, {}, State.FAILED, []),
        (302, {"redirect": SITE + "b"}, State.DONE, ["LR"]),
        (302, {}, State.DEAD, []),
        (200, {"problem": "too large", "links": {Kind.PAGE: [SITE + "b"]}}, State.PARTIAL, ["LL"]),
    ],
)
def test_how_an_answer_ends_and_what_is_followed(make, status, found, state, followed):
    parts = make()
    batch = parts.disposition.batch_of([answered(parts.started(link("a")), status, **found)])
    assert (batch.finished[0].outcome.state, [each.discovery.hops for each in batch.candidates]) == (
        state,
        followed,
    )


def test_what_was_not_fetched_names_its_rule(make):
    parts = make()
    parts.state.learn(facts.SessionIdFound(SITE, "sid", "11111111"))
    other, forbidden = parts.started(link("a?sid=22222222")), parts.started(link("b"))
    refusal = parts.admission.refusal(Moment.TURN, other.url, other.discovery)
    robots = Parsed(Fetched(forbidden, Result(None, Failure(Cause.ROBOTS))), Findings())
    batch = parts.disposition.batch_of([Skipped(other, refusal), robots])
    assert (
        [line.rule for line in batch.log]
        == [each.outcome.rule for each in batch.finished]
        == ["session id", "robots.txt"]
    )
    assert [each.url for each in batch.candidates] == [SITE + "a?sid=11111111"]


def test_a_file_that_turns_out_to_be_a_page_after_it_was_read_is_fetched_again(make):
    parts = make()
    read_as_a_file = answered(parts.started(link("a", Kind.ASSET)))
    parts.add(link("a"))
    (again,) = parts.store.commit(parts.disposition.batch_of([read_as_a_file])).queued
    assert again.discovery.is_page


def rendered(routes=(), page=None, **more):
    page = page or PageToRender(SITE, 0, Zone.PUBLIC, id=1)
    return Rendered(
        page, RenderOutcome(RenderState.RENDERED, "kind", False, True), Findings(), routes, **more
    )


def test_routes_are_rendered_up_to_a_limit_and_harmful_ones_are_not(make):
    routes = [SITE + "#/post?action=delete&id=4", *(f"{SITE}#/bird-{n}" for n in range(MAX_ROUTES + 1))]
    batch = make().disposition.batch_of([rendered(routes, posted_forms=[SITE + "order"])])
    assert [(each.url, each.refusal.rule) for each in batch.candidates] == [
        (routes[0], "harmful link"),
        (SITE + "order#POST", "forms"),
    ]
    assert len(batch.renders.added) == MAX_ROUTES
    assert batch.renders.marked[0][1].problem == "it leads to more than 5,000 routes"


def test_a_page_that_asks_for_itself_is_fetched_again_only_once(make):
    disposition = make().disposition
    first, second = (disposition.batch_of([rendered(wants_reload=True)]) for _ in range(2))
    assert (first.retries, first.renders.dropped, counts_of(first).rendered) == (
        [Retry("site.test", SITE)],
        [(SITE, None)],
        0,
    )
    assert (second.retries, counts_of(second).rendered) == ([], 1)


def test_a_page_shown_again_at_a_phone_s_size_is_not_counted_again(make):
    parts = make()
    parts.state.learn(facts.VerdictReached(Verdict(SITE, Reason.VIEWPORT_TAG, "", "phone").as_json(), True))
    ((for_a_phone, _),) = parts.disposition.batch_of([rendered()]).renders.added
    assert (
        for_a_phone.is_shared,
        counts_of(parts.disposition.batch_of([rendered(page=for_a_phone)])).rendered,
    ) == (True, 0)


def test_block_pages_and_denials_are_each_retried_once(make):
    parts = make()
    parts.state.learn(facts.ScriptSetCookie("site.test"))
    assert parts.disposition.batch_of([Blocked(SITE + "a", 1, None)]).retries == []
    assert [parts.disposition.block_page_retries().retries for _ in range(2)] == [
        [Retry("site.test", SITE + "a")],
        [],
    ]
    assert [parts.disposition.denial_retries().retries for _ in range(2)] == [[Retry("site.test")], []]


def test_each_fact_has_the_same_effect_after_its_journey_as_json(make):
    here, there, told = make(), make(), []
    here.events.on(facts.Learned, lambda learned: told.extend(learned.facts))
    there.events.on(facts.Learned, pytest.fail)
    here.state.learn(
        facts.SeedMoved(SITE, "http://www.site.test/"), facts.SearchMade(SITE + "s?q=a", "q", SITE)
    )
    here.state.learn(facts.HostUnavailable("down.test", "why"), facts.ProbeBegun(SITE, "section"))
    here.state.learn_password("correct horse")
    there.state.adopt(type(fact)(**json.loads(json.dumps(vars(fact)))) for fact in told * 2)
    state = there.state
    assert (state.scope.moves, state.searches.made) == (here.state.scope.moves, here.state.searches.made)
    assert (state.hosts["down.test"].unavailable, state.versions.probes_on("site.test")) == ("why", 1)
    assert not state.sign_in.secrets.add(SecretKind.PASSWORD, "correct horse")
    assert "horse" not in repr(told)


class Answers:
    """Stands for the fetch stage and the pipeline. Every URL is answered at once."""

    def __init__(self):
        self.messages, self.unavailable = [], set()
        self.put, self.is_unavailable = self.messages.append, self.unavailable.__contains__

    async def room(self):
        pass

    async def without_asking(self, host, entry):
        return Fetched(entry, Result(None))

    def giving_up_on(self, host):
        return nullcontext()


@pytest.fixture
def schedule(make, runner):
    def run(*candidates, stop=None, unavailable=(), **options):
        parts, answers, idle = make(**options), Answers(), asyncio.Event()
        answers.unavailable.update(unavailable)
        work = Work(idle.set)
        scheduler = Scheduler(parts.stores, parts.admission, answers, answers, work, stop or Stop())
        parts.state.learn(facts.HarmfulLink(SITE + "x?id=4", "would delete"))

        async def until_idle():
            running = asyncio.create_task(work.run())
            await asyncio.sleep(0)
            scheduler.note_queued(parts.add(*candidates), candidates)
            await idle.wait()
            running.cancel()

        runner.run(until_idle())
        return [
            "-" * isinstance(each, Skipped) + each.entry.url.removeprefix(SITE) for each in answers.messages
        ]

    return run


def test_requisites_go_first_then_pages_by_depth_then_side_views_and_nofollow(schedule):
    queued = [
        link("no", Kind.NOFOLLOW),
        link("a?action=history"),
        link("deep", depth=2),
        link("a"),
        link("x?id=4"),
        link("logo", Kind.ASSET),
    ]
    assert schedule(*queued) == ["logo", "a", "-x?id=4", "deep", "a?action=history", "no"]


def test_a_long_queue_is_claimed_ahead_in_its_order(schedule, monkeypatch):
    monkeypatch.setattr("webkeep.crawl.scheduler._MOST_CLAIMED", 2)
    depths = {f"p{n}": n * 7 % 5 + 1 for n in range(40)}
    started = schedule(*(link(name, depth=depth) for name, depth in depths.items()))
    assert started == sorted(depths, key=depths.get)


def test_a_limit_holds_back_pages_and_never_requisites(schedule):
    queued = [link("a"), link("b"), link("c"), link("logo", Kind.ASSET)]
    assert schedule(*queued, max_pages=2) == ["logo", "a", "b"]
    assert schedule(*queued, stop=Stop(is_over_size=lambda: True)) == ["logo"]


@pytest.mark.parametrize(
    ("pictures", "started"), [(MOST_AWAITED, ["logo", "a"]), (MOST_AWAITED + 1, ["logo"])]
)
def test_pages_wait_while_their_requisites_on_another_host_lag(schedule, pictures, started):
    lagging = (link(f"http://cdn.test/{n}", Kind.ASSET) for n in range(pictures))
    assert schedule(link("a"), link("logo", Kind.ASSET), *lagging, unavailable=["cdn.test"]) == started


def test_only_an_idempotent_request_is_retried(make, runner, serve):
    site, parts = serve({"/": Reply(status=500)}), make(robots="ignore", retries=1, retry_wait=0.01)
    fetcher = PoliteFetcher(parts.client, parts.settings, lambda _: None, parts.notices.append)
    for method in ("POST", "PATCH", "PUT"):
        request = Request(site.url, Zone.ANY, requisite=True, method=method, browser_headers=())
        runner.run(fetcher.fetch_if_allowed(request))
    assert [hit.method for hit in site.hits] == ["POST", "PATCH", "PUT", "PUT"]


def test_work_that_is_spawned_just_after_a_failure_does_not_hide_it():
    async def fail():
        raise OSError("No room")

    async def go():
        work = Work()
        running = asyncio.create_task(work.run())
        await asyncio.sleep(0)
        late = asyncio.Future()

        def spawn_another(_):
            try:
                work.spawn(asyncio.sleep(0))
            except BaseException as error:
                late.set_result(type(error))

        work.spawn(fail()).add_done_callback(spawn_another)
        (failed,) = await asyncio.gather(running, return_exceptions=True)
        return late.result(), [str(each) for each in failed.exceptions], work.is_idle

    assert asyncio.run(go()) == (asyncio.CancelledError, ["No room"], True)
