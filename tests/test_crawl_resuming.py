"""However a crawl stops, the same command finishes it."""

import os
import random
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from webkeep import Archive, WebkeepError

from support.archives import WEBKEEP, held, records, warcs, webkeep
from support.needs import require
from support.processes import family_of, is_running
from support.site import Reply, links
from support.waiting import until

PAGES = 150
EVERYTHING = {"/"} | {f"/{n}{suffix}" for n in range(PAGES) for suffix in (".html", ".png")}

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")


@pytest.fixture
def site(serve):
    def answer(hit):
        number, _, suffix = hit.path[1:].partition(".")
        if suffix == "png":
            return Reply(random.Random(number).randbytes(20_000), "image/png", wait=0.01)
        if suffix == "html":
            below = [f"{n}.html" for n in range(int(number) * 3 + 1, int(number) * 3 + 4) if n < PAGES]
            return Reply(f"<img src={number}.png>{links(*below)}", wait=0.01)
        return None

    return serve({"/": links("0.html"), "*": answer})


def arguments(site, archive):
    return [
        "crawl",
        site.url,
        "-a",
        str(archive),
        "--max-rate",
        "100",
        "--browser",
        "never",
        "--mobile",
        "never",
    ]


def start(site, archive, until_hits):
    """Returns once the site has had that many more requests, or the crawl has ended."""
    wanted = len(site.hits) + until_hits
    process = subprocess.Popen([*WEBKEEP, *arguments(site, archive)], stdout=subprocess.PIPE, text=True)
    while len(site.hits) < wanted and process.poll() is None:
        time.sleep(0.002)
    return process


def assert_whole(site, archive):
    assert held(archive, site) == EVERYTHING
    with Archive(archive) as opened:
        assert len(list(opened.captures())) == len(records(archive, "response", "revisit"))
        assert all(len(b"".join(opened.payload(capture))) == capture.size for capture in opened.captures())
    assert list((archive / "tmp").iterdir()) == []


def assert_pages_are_whole(site, archive):
    have = held(archive, site)
    assert {path.replace(".html", ".png") for path in have} <= have < EVERYTHING


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAULT_SEEDS", 1))))
def test_kills_at_random_moments(site, archive, seed):
    pick = random.Random(seed)
    for _ in range(4):
        process = start(site, archive, pick.randrange(60))
        time.sleep(pick.random() / 20)
        process.kill()
        process.communicate()
    assert "cut off" in webkeep("status", "-a", archive).stdout
    assert webkeep(*arguments(site, archive)).returncode == 0
    assert_whole(site, archive)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_do_not_outlive_a_killed_crawl(site, archive):
    process = start(site, archive, 10)
    children = family_of(process.pid)
    process.kill()
    process.communicate()
    assert children
    until(lambda: not any(map(is_running, children)))


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_with_whole_pages(site, archive, stop):
    process = start(site, archive, 40)
    process.send_signal(stop)
    assert "Run the same command again" in process.communicate()[0]
    assert process.returncode == 3
    assert_pages_are_whole(site, archive)
    assert webkeep(*arguments(site, archive)).returncode == 0
    assert_whole(site, archive)
    assert max(Counter(site.paths).values()) == 1


@pytest.mark.parametrize(
    "limit", [{"max_pages": 60}, {"max_size": 1_000_000}, {"max_time": 0.7, "max_rate": 100}]
)
def test_limits_stop_with_whole_pages_and_the_same_command_goes_on(site, crawl, archive, limit, monkeypatch):
    # With the usual grace, a busy machine could cut off requests, and they would be made twice.
    monkeypatch.setattr("webkeep.crawl.work.GRACE", 60)
    first = crawl(site.url, **limit)
    assert first.report.crawl.reason == f"--{next(iter(limit)).replace('_', '-')} was reached"
    assert first.report.pages == limit.get("max_pages", first.report.pages)
    assert_pages_are_whole(site, archive)
    while not crawl(site.url, **limit).is_complete:
        pass
    assert_whole(site, archive)
    assert max(Counter(site.paths).values()) == 1


def test_a_limit_that_is_just_enough_finishes(serve, crawl):
    site = serve({"/": links("a"), "/a": "a"})
    assert crawl(site.url, max_pages=2).is_complete


@posix_only
@pytest.mark.parametrize("limit", [60_000, pytest.param(700_000, marks=pytest.mark.thorough), 2_000_000])
def test_a_write_that_fails(site, archive, limit):
    import resource

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = webkeep(*arguments(site, archive), preexec_fn=limit_files)
    assert (done.returncode, "no room" in done.stdout + done.stderr) == (3, True)
    assert webkeep(*arguments(site, archive)).returncode == 0
    assert_whole(site, archive)


@pytest.mark.parametrize(
    "size",
    ["900k", pytest.param("2m", marks=pytest.mark.thorough), pytest.param("3m", marks=pytest.mark.thorough)],
)
def test_a_full_disk(site, archive, tmp_path, size):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    trial = subprocess.run(f"{shlex.join(private)} true", shell=True)
    require(trial.returncode == 0, "Linux's mount namespaces")
    disk = tmp_path / "disk"
    disk.mkdir()
    command = shlex.join([*WEBKEEP, *arguments(site, disk / "archive")])
    script = f"""mount -t tmpfs -o size={size} tmpfs disk
        {command} || echo "status $?"
        {command} || echo "status $?"
        mount -o remount,size=100m disk
        {command}
        cp -r disk/archive ."""
    done = subprocess.run([*private, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("status 3")) == (0, 2), done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert_whole(site, archive)


@pytest.mark.parametrize("tail", [b"\x1f\x8b\x08\0\0", b"\0" * 5000])
def test_a_torn_tail_is_cut_and_whole_records_before_it_are_kept(site, crawl, archive, tail):
    crawl(site.url, max_pages=3)
    (path,) = warcs(archive)
    whole = path.read_bytes()
    path.write_bytes(whole + whole + tail)
    crawl(site.url)
    assert path.read_bytes() == whole + whole
    assert_whole(site, archive)


def test_fresh_starts_anew(site, crawl):
    names = {crawl(site.url, max_pages=1, fresh=fresh).report.crawl.name for fresh in (False, False, True)}
    assert len(names) == 2


def test_two_crawls_share_an_archive(site, serve, archive):
    other = serve(site.routes)
    processes = [start(each, archive, 0) for each in (site, other)]
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    assert_whole(site, archive)
    assert_whole(other, archive)


def test_one_crawl_cannot_run_twice_at_once(serve, crawl, archive):
    may_answer = threading.Event()
    site = serve({"/": lambda _: may_answer.wait(60) and "home"})
    process = start(site, archive, 2)
    with pytest.raises(WebkeepError, match="already running"):
        crawl(site.url)
    assert "is running" in webkeep("status", "-a", archive).stdout
    may_answer.set()
    process.communicate()
