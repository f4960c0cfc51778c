"""Workers, the database and the store each fail in the middle of a crawl."""

import signal
import threading
from contextlib import closing

import pytest

from webkeep import Archive, Settings
from webkeep.archive.packing import pack_resource
from webkeep.archive.secrets.traces import stored_traces, traces_of
from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.ending import stop_for_good
from webkeep.cluster.janitor import KILLS_WORKERS, tidy_up
from webkeep.cluster.membership import DismissedError, Membership
from webkeep.cluster.notes import Note, Notes
from webkeep.cluster.runs import Runs
from webkeep.cluster.uploads import Uploader
from webkeep.crawl.state.facts import EVERYONE, SecretSeen
from webkeep.frontier.history import History
from webkeep.model.address import Address
from webkeep.policy.masking import SecretKind
from webkeep.verify.coverage import lost_urls
from webkeep.verify.records import check_records

from support.archives import warcs, webkeep
from support.cluster import Postgres, captured
from support.site import Reply, links, prose
from support.waiting import until
from support.web import Web


@pytest.fixture
def web(serve, crawl):
    web = Web(serve, hosts=6)
    crawl(*web.seeds, retry_wait=0.1)
    web.forget()
    return web


def busiest(cluster):
    """A worker that holds work which it has fetched and not stored."""
    held = "SELECT name FROM members JOIN entries ON holder = members.id GROUP BY 1 HAVING count(*) > 25"
    ((name,), *_) = until(lambda: cluster.query(held))
    return next(worker for worker in cluster.workers if worker.log.stem == name)


def assert_whole(cluster, archive):
    until(cluster.is_idle)
    assert cluster.query("SELECT state FROM crawls") == [("finished",)]
    # A site that has handed out its cookie does not redirect again.
    assert {status for _, status, _ in captured(cluster.address) ^ captured(archive)} <= {302}
    assert cluster.query("SELECT url FROM captures WHERE url ~ 'html$' GROUP BY 1 HAVING count(*) > 1") == []
    with Archive(cluster.address) as opened:
        assert (check_records(opened).problems, lost_urls(opened)) == ([], [])


@pytest.mark.parametrize("divide", ["host", pytest.param("url", marks=pytest.mark.thorough)])
def test_a_killed_worker_s_jobs_are_taken_over(cluster, web, archive, divide):
    cluster.init(in_s3=True).start(3, "--max-connections", "4")
    cluster.job(*web.seeds, divide=divide, **web.limits).detach()
    busiest(cluster).signal(signal.SIGKILL)
    assert_whole(cluster, archive)
    web.assert_limits_were_kept()
    assert webkeep("verify", web.seeds[0], "-a", cluster.address).returncode == 0


@pytest.mark.thorough
def test_a_worker_that_wakes_up_commits_nothing_of_what_it_had(cluster, web, archive):
    cluster.init().start(3, "--max-connections", "4")
    cluster.job(*web.seeds, divide="range", **web.limits).detach()
    frozen = busiest(cluster)
    frozen.signal(signal.SIGSTOP)
    until(lambda: not cluster.query("SELECT 1 FROM members WHERE name = %s", frozen.log.stem))
    frozen.signal(signal.SIGCONT)
    until(lambda: frozen.has_joined(times=2))
    assert_whole(cluster, archive)


def test_workers_and_the_command_wait_out_a_crash_of_the_database(cluster, web, archive, servers):
    server = servers(Postgres())
    cluster.address = server.new_database()
    workers = cluster.init().start(3, "--max-connections", "4")
    job = cluster.job(*web.seeds, **web.limits)

    def crash_once(hit):
        if hit.path == "/20.html" and has_crashed.acquire(blocking=False):
            server.halt()
            until(lambda: all("Waiting" in " ".join(worker.messages) for worker in workers))
            server.start()

    has_crashed, web.on_hit = threading.Lock(), crash_once
    assert job.run().is_complete
    assert all(worker.has_joined(times=2) for worker in workers)
    assert_whole(cluster, archive)


def test_nothing_is_done_while_the_store_is_away(cluster, web, archive):
    (worker,) = cluster.init().start(1)
    cluster.job(*web.seeds, **web.limits).detach()
    busiest(cluster)
    away = cluster.store.rename(cluster.folder / "away")
    until(lambda: "waiting for the store" in webkeep("status", "-a", cluster.address).stdout)
    done = cluster.query("SELECT count(*) FROM entries WHERE state = 'done'")
    assert done == cluster.query(
        "SELECT count(*) FROM entries JOIN captures USING (url) WHERE state = 'done'"
    )
    assert cluster.query("SELECT count(*) > 0 FROM entries WHERE holder > 0") == [(True,)]
    away.rename(cluster.store)
    assert_whole(cluster, archive)
    assert not worker.has_joined(times=2)


def test_a_worker_that_is_stopped_stores_what_it_has(cluster, web, archive):
    (worker,) = cluster.init().start(1)
    cluster.job(*web.seeds, **web.limits).detach()
    busiest(cluster).signal(signal.SIGTERM)
    assert worker.process.wait() == 0
    assert (
        cluster.query("SELECT * FROM members")
        == cluster.query("SELECT * FROM entries WHERE holder > 0")
        == []
    )
    assert cluster.query("SELECT count(*) > 0 FROM entries WHERE state = 'done'") == [(True,)]
    cluster.start(1)
    assert_whole(cluster, archive)


def test_a_url_that_kills_workers_is_set_aside_alone(cluster, serve):
    def deadly(_):
        cluster.workers[-1].stop()
        return Reply(wait=0.2)

    site = serve({"/": links(*(f"/{n}" for n in range(12))), "/5": deadly, "*": lambda hit: prose(hit.path)})
    cluster.init().job(site.url, sitemaps=False).detach()
    while not cluster.is_idle():
        (worker,) = cluster.start(1, "--lease", "4s")
        until(lambda worker=worker: worker.process.poll() is not None or cluster.is_idle())
    assert len(site.hits_of("/5")) == 3
    with Archive(cluster.address) as opened:
        history = History(opened.catalog)
        report = history.report(history.crawls()[0])
    assert [tuple(tally) for tally in report.problems] == [("failed", KILLS_WORKERS, 1, site.url + "5")]
    assert report.pages == 12


def test_the_check_at_commit_refuses_a_worker_that_was_dismissed(cluster):
    with SharedArchive(Address.of(cluster.init().address)) as shared:
        member = Membership(shared, "sleeper", has_browser=False)
        kept, late = (
            pack_resource(f"ftp://a.test/{name}", 1, "text/plain", name.encode()) for name in ("kept", "late")
        )
        with closing(Uploader(shared, member, "crawl", Settings())) as uploader:
            with uploader.storing([kept]):
                tidy_up(shared.catalog, shared.catalog.client, lease=60)
            tidy_up(shared.catalog, shared.catalog.client, lease=0)
            with pytest.raises(DismissedError), uploader.storing([late]):
                pytest.fail("It was let in.")
    assert captured(cluster.address) == {("ftp://a.test/kept", 200, None)}
    assert len(warcs(cluster.store)) == 1


def test_a_worker_that_wakes_up_while_ending_a_run_leaves_the_resumed_crawl_alone(cluster, serve):
    site = serve({"/": "Home"})
    cluster.init().job(site.url).detach()
    with SharedArchive(Address.of(cluster.address)) as shared:
        (run,) = Runs(shared.catalog).all()
        stop_for_good(shared, run, "it was interrupted")
        assert cluster.query("SELECT state FROM crawls") == [("incomplete",)]
        cluster.job(site.url).detach()
        Runs(shared.catalog).end(run)
    assert cluster.query("SELECT state, stage FROM crawls, runs") == [("running", "review")]


def test_a_run_that_is_stopped_after_its_workers_died_leaves_their_tokens_to_be_masked(cluster, serve):
    site, seen = serve({}), SecretSeen(SecretKind.TOKEN, "Zq8xK2vP9mL4wR7tY1uB5nC3")
    cluster.init().job(site.url + "?access_token=k3J9xQ2mZp7Lw5Vb8Rt4Yc6N").detach()
    with SharedArchive(Address.of(cluster.address)) as shared:
        (run,) = Runs(shared.catalog).all()
        note = Note(EVERYONE, SecretSeen.__name__, seen.identity(), vars(seen))
        Notes(shared.catalog, run.id, shared.folder.cluster_key).put([note])
        stop_for_good(shared, run, "it was stopped")
        assert [*stored_traces(shared.folder).values()] == [traces_of([seen.value], shared.folder.mask_key())]
    assert cluster.query("SELECT state, stage FROM crawls, runs") == [("incomplete", "ended")]
