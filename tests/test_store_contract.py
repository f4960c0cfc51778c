"""What every `CrawlStore` and every `PageQuota` promises, on SQLite and on PostgreSQL alike."""

import threading
from contextlib import ExitStack, closing

import pytest

from webkeep import Archive, Settings
from webkeep.archive.writer import Writer
from webkeep.cluster.archive import BufferedArchive, SharedArchive
from webkeep.cluster.janitor import tidy_up
from webkeep.cluster.membership import Membership
from webkeep.cluster.partitioner import Span, partitioner_of
from webkeep.cluster.quota import SharedQuota
from webkeep.cluster.runs import Limits, Runs
from webkeep.cluster.store import PostgresStore
from webkeep.cluster.uploads import Uploader
from webkeep.crawl.queues import MOST_AWAITED, RequisiteBacklog
from webkeep.crawl.quota import LocalQuota
from webkeep.frontier.entry import Decision, Finished, Outcome, State
from webkeep.frontier.history import History
from webkeep.frontier.renders import PageToRender, RenderChanges, RenderOutcome, RenderState
from webkeep.frontier.sqlite import SqliteStore
from webkeep.frontier.store import Batch, Retry
from webkeep.model.address import Address
from webkeep.model.devices import ANDROID
from webkeep.model.exchange import Zone
from webkeep.model.links import Kind

from support.engine import SITE, link, packed

HOST, EVERYTHING = "site.test", Span("", "\x7f")
DONE, FORBIDDEN = (
    Outcome(State.DONE, 200, True, zone="public"),
    Outcome(State.SKIPPED, reason="forbidden by robots.txt"),
)
OUTSIDE = Decision("scope", "out of scope")


class OnOneMachine(ExitStack):
    def __init__(self, request):
        super().__init__()
        self.archive = self.enter_context(Archive(request.getfixturevalue("archive"), create=True))
        self.crawl, _ = History(self.archive.catalog).begin("identity", [SITE], None, fresh=True)
        self.restart()

    def restart(self):
        writer = self.enter_context(closing(Writer(self.archive, self.crawl.name, {})))
        self.store = SqliteStore(self.archive.catalog, self.crawl.id, True, writer)
        self.store.reopen()

    def claim(self, host=HOST, first=0, last=2**31 - 1, most=1000):
        return self.store.claim(host, first, last, most)

    def flush(self):
        """Its commits are durable at once."""

    def quota(self, **limits):
        return LocalQuota(Settings(**limits))

    def may_start(self, quota, entry):
        return quota.allows(HOST) and not quota.charge(entry)

    def settle(self, quota, finished):
        quota.settle(finished)


class InACluster(ExitStack):
    def __init__(self, request):
        super().__init__()
        self.shared = self.enter_context(
            SharedArchive(Address.of(request.getfixturevalue("cluster").init().address))
        )
        self.catalog = catalog = self.shared.catalog
        self.crawl, _ = History(catalog).begin("identity", [SITE], None, fresh=True)
        Runs(catalog).begin("identity", self.crawl.id, "host", Limits.of(Settings()), b"")
        self.run = Runs(catalog).of("identity")
        self.restart()

    def restart(self):
        tidy_up(self.catalog, self.catalog.client, lease=0)
        member = Membership(self.shared, "node", has_browser=True)
        uploader = self.enter_context(closing(Uploader(self.shared, member, self.crawl.name, Settings())))
        self.archive = BufferedArchive(self.shared, self.crawl.name, 10**9)
        partitioner = partitioner_of(self.catalog, self.run)
        self.store = PostgresStore(self.archive, uploader, self.crawl.id, True, member.id, partitioner)
        self.store.reopen()
        self.store.renders.confine_to([EVERYTHING])

    def claim(self, host=HOST, first=0, last=2**31 - 1, most=1000):
        self.store.offer([entry for entry, _ in self.store.lease(EVERYTHING, "true", 1000)])
        return self.store.claim(host, first, last, most)

    def flush(self):
        self.store.flush()

    def quota(self, **limits):
        return SharedQuota(Settings(**limits), self.catalog, self.run.id)

    def may_start(self, quota, entry):
        beyond = quota.charge_leased([entry])
        quota.give_back([entry] if beyond else [])
        return not beyond

    def settle(self, quota, finished):
        quota.settle(finished)
        quota.flush()


@pytest.fixture(params=[OnOneMachine, InACluster])
def kept(request):
    with request.param(request) as backend:
        yield backend


def add(kept, *candidates):
    return kept.store.commit(Batch(candidates=candidates))


def finish(kept, entry, outcome=DONE, **more):
    kept.store.commit(Batch(finished=[Finished(entry, outcome)], **more))
    kept.flush()


def paths(entries):
    return [entry.url.removeprefix(SITE) for entry in entries]


def state_of(kept, path):
    return kept.store.look_up(SITE + path)[1].state


def test_claims_come_by_priority_within_one_host_and_only_once(kept):
    add(
        kept,
        link("deep", depth=3),
        link("a"),
        link("b"),
        link("logo", Kind.ASSET),
        link("a"),
        link("http://other.test/"),
    )
    assert kept.store.pending == 5
    assert paths(kept.claim(first=1, most=2)) == ["a", "b"]
    assert paths(kept.claim()) == ["logo", "deep"]
    assert kept.claim() == []


def test_a_url_is_its_exact_text_and_its_device(kept):
    add(kept, link("a"), link("A"), link("a", device=ANDROID))
    assert len(kept.claim()) == 3
    assert kept.store.look_up(SITE + "A", ANDROID) is None
    assert kept.store.look_up(SITE + "a", ANDROID)[0].discovery == link("a", device=ANDROID).discovery


def test_only_one_caller_may_start_an_entry(kept):
    add(kept, link("a"))
    (entry,) = kept.claim()
    assert kept.store.claim_url(link("a"))[::2] == (entry, False)
    assert [kept.store.start(entry), kept.store.start(entry)] == [entry, None]


def test_a_url_can_be_claimed_out_of_turn(kept):
    entry, outcome, is_new = kept.store.claim_url(link("new", Kind.ASSET))
    assert (outcome.state, is_new, kept.store.is_waiting(entry), kept.claim()) == (
        State.QUEUED,
        True,
        True,
        [],
    )
    finish(kept, entry)
    assert kept.store.claim_url(link("new"))[1:] == (DONE, False)


def test_a_commit_shows_at_once_and_lasts_once_it_is_flushed(kept):
    add(kept, link("a"))
    (entry,) = kept.claim()
    kept.store.commit(Batch([packed(entry.url, b"kept")[1]], [Finished(entry, DONE)], [link("b")]))
    for _ in range(2):
        assert (state_of(kept, "a"), state_of(kept, "b"), kept.store.pending) == (State.DONE, State.QUEUED, 1)
        assert b"".join(kept.archive.content(kept.archive.find(entry.url))) == b"kept"
        assert [page.url for page, _ in kept.store.good_pages(HOST)] == [entry.url]
        kept.flush()
        kept.restart()


def test_after_a_kill_nothing_is_done_without_its_records_and_claims_come_back(kept):
    add(kept, link("a"), link("b"))
    first, _ = kept.claim()
    kept.store.commit(Batch([packed(first.url)[1]], [Finished(first, DONE)]))
    kept.restart()
    assert paths(kept.claim()) == (["b"] if kept.archive.find(first.url) else ["a", "b"])


def test_a_refusal_is_kept_and_logged_once_and_gives_way_to_a_better_link(kept):
    (line,) = add(kept, link("a", refusal=OUTSIDE), link("a", refusal=OUTSIDE)).log
    assert (line.url, line.rule, line.reason, line.hops, line.via) == (
        SITE + "a",
        "scope",
        "out of scope",
        "L",
        SITE,
    )
    assert (add(kept, link("a", refusal=OUTSIDE)).log, kept.store.pending, kept.claim()) == ([], 0, [])
    assert paths(kept.store.skipped_for("out of scope")) == ["a"]
    add(kept, link("a", Kind.ASSET))
    assert (paths(kept.claim()), kept.store.pending) == (["a"], 1)


def test_a_released_entry_waits_for_its_new_turn(kept):
    add(kept, link("a"))
    (entry,) = kept.claim()
    kept.store.release(entry._replace(discovery=entry.discovery._replace(is_lean=True)))
    add(kept, link("b", depth=9))
    assert kept.store.start(entry) is None
    assert paths(kept.claim()) == ["b", "a"]


def test_releasing_an_entry_keeps_the_better_way_that_a_commit_has_just_found(kept):
    add(kept, link("a", depth=5))
    (entry,) = kept.claim()
    add(kept, link("a", depth=2))
    kept.store.release(entry._replace(discovery=entry.discovery._replace(is_lean=True)))
    (again,) = kept.claim()
    assert (again.discovery.depth, again.discovery.is_lean) == (2, True)


@pytest.mark.parametrize(("is_heeded", "state"), [(True, State.DONE), (False, State.QUEUED)])
def test_a_better_way_to_an_entry_in_hand_is_heeded_or_has_it_fetched_again(kept, is_heeded, state):
    add(kept, link("a", depth=5))
    (entry,) = kept.claim()
    assert paths(add(kept, link("a", depth=2)).queued) == ["a"]
    assert kept.store.current(entry).discovery.depth == 2
    finish(kept, kept.store.current(entry) if is_heeded else entry)
    assert (state_of(kept, "a"), kept.store.pending) == (state, int(not is_heeded))


def test_retries_queue_one_url_or_all_that_a_host_denied(kept):
    add(kept, link("a"), link("denied"), link("gone"))
    for entry, status in zip(kept.claim(), (200, 403, 404), strict=True):
        finish(kept, entry, Outcome(State.DONE if status == 200 else State.DEAD, status))
    kept.store.commit(Batch(retries=[Retry(HOST), Retry(HOST, SITE + "a"), Retry(HOST, SITE + "denied")]))
    kept.flush()
    assert (paths(kept.claim()), kept.store.pending) == (["a", "denied"], 2)


def test_reopening_queues_what_failed_and_not_what_is_dead(kept):
    add(kept, link("failed"), link("dead"))
    for entry, state in zip(kept.claim(), (State.FAILED, State.DEAD), strict=True):
        finish(kept, entry, Outcome(state, reason="why"))
    kept.restart()
    assert (kept.store.pending, paths(kept.claim())) == (1, ["failed"])


def test_commits_in_a_thread_lose_nothing_to_claims_beside_them(kept):
    adding = threading.Thread(target=lambda: [add(kept, link(f"{n}"), link(f"{n // 2}")) for n in range(60)])
    adding.start()
    claimed = []
    while adding.is_alive():
        claimed += kept.claim()
    assert sorted(map(int, paths(claimed + kept.claim()))) == list(range(60))
    assert kept.store.pending == 60


def test_pages_to_render_are_added_once_claimed_once_and_come_back(kept):
    pages = [PageToRender(SITE + name, 1, Zone.PUBLIC, hops="L") for name in "abc"]
    added = [(pages[0], RenderState.DUE), *((page, RenderState.WAITING) for page in pages)]
    for _ in range(2):
        assert kept.store.commit(Batch(renders=RenderChanges(added=added))).has_renders
    queue = kept.store.renders
    assert queue.unknown([SITE + "a", SITE + "z"]) == {SITE + "z"}
    (due,), (b, c) = queue.claim(RenderState.DUE, 9), queue.claim(RenderState.WAITING, 9)
    assert (due._replace(id=0, scripts=(), frames=()), queue.has_unclaimed()) == (pages[0], False)
    changes = RenderChanges([(c.url, None)], marked=[(b, RenderOutcome(RenderState.SKIPPED, "posts"))])
    kept.store.commit(Batch(renders=changes))
    kept.flush()
    kept.restart()
    queue = kept.store.renders
    assert (queue.unknown([c.url]), queue.skipped_and_audited()[0]["posts"]) == ({c.url}, 1)
    assert queue.take_back("posts", RenderState.DUE) == 1
    assert paths(queue.claim(RenderState.DUE, 9)) == ["a", "b"]


def test_a_look_alike_is_pending_until_it_is_opened_unless_the_crawl_samples(kept):
    added = [(PageToRender(SITE + "a", 1, Zone.PUBLIC), RenderState.WAITING)]
    kept.store.commit(Batch(renders=RenderChanges(added=added)))
    (page,) = kept.store.renders.claim(RenderState.WAITING, 9)
    marked = [(page, RenderOutcome(RenderState.BRIEF, "posts"))]
    kept.store.commit(Batch(renders=RenderChanges(marked=marked)))
    kept.flush()
    kept.restart()
    queue = kept.store.renders
    assert queue.has_unclaimed()
    queue.reconsider_look_alikes(opens_them=False)
    assert not queue.has_unclaimed()
    queue.reconsider_look_alikes(opens_them=True)
    assert paths(queue.claim(RenderState.BRIEF, 9)) == ["a"]


def test_pages_wait_for_their_requisites_on_other_hosts(kept):
    pictures = [link(f"http://cdn.test/{n}", Kind.ASSET) for n in range(MOST_AWAITED + 1)]
    add(kept, *pictures)
    backlog = RequisiteBacklog(kept.store)
    backlog.update(pictures)
    claimed = kept.claim("cdn.test")
    backlog.update([])
    assert (backlog.lags(HOST), backlog.lags("cdn.test")) == (True, False)
    kept.store.start(claimed[0])
    backlog.update([])
    assert not backlog.lags(HOST)


@pytest.mark.parametrize(
    ("limit", "outcome", "started"),
    [
        ("max_pages", DONE, 2),
        ("max_pages", Outcome(State.DEAD, 404), 4),
        ("max_pages", FORBIDDEN, 4),
        ("max_host_pages", DONE, 2),
        ("max_host_pages", Outcome(State.DEAD, 404), 2),
        ("max_host_pages", FORBIDDEN, 4),
    ],
)
def test_what_counts_toward_a_limit_on_pages(kept, limit, outcome, started):
    add(kept, *map(link, "abcd"))
    quota, count = kept.quota(**{limit: 2}), 0
    for entry in kept.claim():
        if kept.may_start(quota, entry):
            count += 1
            kept.settle(quota, [Finished(entry, outcome)])
    assert (count, quota.charge_route(HOST)) == (started, started == 4)


def test_a_url_that_was_skipped_at_its_turn_can_still_be_fetched_for_a_page(kept):
    add(kept, link("a"))
    (entry,) = kept.claim()
    kept.store.commit(Batch(finished=[Finished(entry, Decision("traps", "parked").outcome)]))
    again = kept.store.start(kept.store.claim_url(link("a", Kind.ASSET))[0])
    kept.flush()
    finish(kept, again)
    assert (state_of(kept, "a"), kept.store.pending) == (State.DONE, 0)
