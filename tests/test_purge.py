"""Purging, pins and the quota."""

import json
import os
import subprocess
import sys
from contextlib import closing
from random import Random

import pytest

from webkeep import Archive, WebkeepError
from webkeep.archive.metadata.pins import pin
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.storage import space
from webkeep.archive.storage.preferences import Preferences
from webkeep.model import clock
from webkeep.model.errors import QuotaError
from webkeep.model.exchange import Exchange
from webkeep.purge.choice import Criteria
from webkeep.purge.job import purge
from webkeep.record.privacy import Privacy
from webkeep.record.viewing import Viewing
from webkeep.record.writer import RecordingWriter
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.verify.records import check_records

from support.archives import compressed_rows_in, everything_in, held, records, webkeep
from support.killing import killed_at_each_step
from support.recorder import visits_in
from support.site import Reply, image, links, prose, redirect
from support.warcs import fill, record, response

SITE = "http://site.test/"
# Dies at the nth step that changes a file or the catalog.
KILLED_PURGE = """
import os, sys
from webkeep.archive.archive import Archive
from webkeep.purge import choice, job
left = int(sys.argv[3])
def count(event, arguments):
    global left
    left -= event in ("os.rename", "os.remove", "os.mkdir", "sqlite3.connect")
    if left == -1:
        left -= 1
        os.kill(os.getpid(), 9)
with Archive(sys.argv[1]) as archive:
    sys.addaudithook(count)
    job.purge(archive, choice.Criteria(pages=[sys.argv[2]]))
"""


def visit(archive, url, parts, came_from=None):
    """As the recorder does. `parts` has the page's own body too."""
    with (
        Archive(archive, create=True) as opened,
        closing(RecordingWriter(opened, Privacy(opened.folder), print)) as keeper,
    ):
        viewing = Viewing(url, came_from, clock.now(), title=f"Title of {url}", text=f"Text of {url}")
        sent, head = b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\n"
        keeper.keep_exchanges(
            [
                Exchange(
                    part, clock.now(), sent, head % (b"text/html" if part == url else b"image/png"), 200, body
                )
                for part, body in parts.items()
            ]
        )
        keeper.keep_visit(viewing, parts)
        return viewing.version


def replayed(opened, urls, time):
    found = {url: Matcher(opened).find(Wanted(url, (time, time))) for url in urls}
    return {url: capture and b"".join(opened.payload(capture)) for url, capture in found.items()}


def killed_purge(archive, url, steps):
    done = subprocess.run([sys.executable, "-c", KILLED_PURGE, archive, url, str(steps)], check=False)
    assert done.returncode in (0, -9)


@pytest.fixture
def calendar(monkeypatch):
    """Each call moves the clock on by a day."""
    days, real = [0], clock.now
    monkeypatch.setattr(clock, "now", lambda: real() + (days[0] - 400) * 86400 * clock.SECOND)
    return lambda: days.__setitem__(0, days[0] + 1)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAULT_SEEDS", 1))))
@pytest.mark.thorough
def test_random_visits_pins_purges_and_kills_leave_kept_pages_whole_and_within_the_quota(
    archive, calendar, seed
):
    pick, limit = Random(seed), 900_000
    bodies = [pick.randbytes(45_000) for _ in range(60)]
    web, seen, pinned = {}, {}, set()
    with Archive(archive, create=True) as opened:
        Preferences.change(opened.folder, quota=str(limit), when_full="auto")
    for _ in range(45):
        calendar()
        url, roll = f"{SITE}{pick.randrange(8)}", pick.random()
        kept = {each.url for each in visits_in(archive)}
        if roll < 0.72:
            names = [url, f"{url}.png", f"{SITE}shared{len(url) + int(url[-1]) % 2}.png"]
            web |= {name: pick.choice(bodies) for name in names if name not in web or pick.random() < 0.4}
            parts = {name: web[name] for name in names}
            try:
                seen[url, visit(archive, url, parts, pick.choice([None, *kept]))] = parts
            except QuotaError:
                assert pinned
        elif roll < 0.8 and url in kept and len(pinned) < 2:
            with Archive(archive) as opened:
                pin(opened, [url])
            pinned.add(url)
        elif roll < 0.9:
            killed_purge(archive, url, pick.randrange(25))
        else:
            with Archive(archive) as opened:
                purge(opened, Criteria(pages=[url]))
            assert (url in {each.url for each in visits_in(archive)}) == (url in pinned)
        with Archive(archive) as opened:
            assert space.used(opened.folder, opened.catalog) <= limit
            assert all(opened.find(page) for page in pinned)
            for (page, version), parts in seen.items():
                if opened.captured_at(f"urn:pageinfo:{page}", version):
                    assert replayed(opened, parts, version) == parts
            assert check_records(opened).problems == []


def test_a_purge_that_is_killed_at_any_step_is_done_whole_or_not_at_all(archive):
    gone, kept = SITE + "zebrafish", {SITE + "kept": b"Kept", SITE + "copy.png": b"shared"}
    visit(archive, gone, {gone: b"Gone", SITE + "a.png": b"shared"})
    version, outcomes = visit(archive, SITE + "kept", kept, came_from=gone), set()
    setup = "from webkeep.archive.archive import Archive; from webkeep.purge import choice, job"
    purging = f"with Archive('.') as opened: job.purge(opened, choice.Criteria(pages=[{gone!r}]))"
    for copy in killed_at_each_step(archive, setup, purging):
        with Archive(copy) as opened:
            assert replayed(opened, kept, version) == kept
            assert check_records(opened).problems == []
            outcomes.add(is_gone := opened.find(gone) is None)
        assert is_gone == (b"zebrafish" not in everything_in(copy))
    assert outcomes == {True, False}


def test_no_word_of_a_purged_page_is_left_and_what_others_need_stays(crawl, serve, archive):
    secret = "<title>Quokkatitle</title><p>quokkatext</p><img src=/own-quokka.png><img src=/logo.png><img src=/first.png>"
    style = Reply("a{background:url(/deep.png)}", "text/css")
    site = serve(
        {
            "/start": redirect("/quokkapath"),
            "/quokkapath": secret
            + links("/kept", "http://elsewhere.test/quokkalink")
            + "<link rel=stylesheet href=/s.css>",
            "/kept": "<img src=/logo.png><img src=/twin.png><link rel=stylesheet href=/s.css>herons",
            "/s.css": style,
            "/own-quokka.png": Reply(os.urandom(300_000), "image/png"),
            **dict.fromkeys(("/first.png", "/twin.png"), image("same")),
            **{f"/{name}.png": image(name) for name in ("logo", "deep")},
        }
    )
    for _ in range(2):
        crawl(site.url + "start")
    assert "quokkapath" in webkeep("search", "quokkatext", "-a", archive).stdout
    before = sum(path.stat().st_size for path in (archive / "warcs").iterdir())
    asked = webkeep("purge", "quokkapath", "-a", archive, input="")
    assert (asked.returncode, "quokkapath" in asked.stdout, "/quokkapath" in held(archive, site)) == (
        2,
        True,
        True,
    )

    assert b"quokkalink" in compressed_rows_in(archive / "catalog.sqlite")
    assert webkeep("purge", "quokkapath", "--yes", "-a", archive).returncode == 0
    assert b"quokka" not in everything_in(archive).lower()
    assert held(archive, site) == {"/kept", "/logo.png", "/twin.png", "/s.css", "/deep.png"}
    assert sum(path.stat().st_size for path in (archive / "warcs").iterdir()) < before - 300_000
    assert [each.content for each in records(archive, "response") if "twin" in each.url] == [
        image("same").body
    ]
    assert "/kept" in webkeep("search", "herons", "-a", archive).stdout
    assert webkeep("status", "--show", "all", "-a", archive).returncode == 0


def test_site_age_and_size_choose_and_pins_stay(archive):
    fill(
        archive,
        *(
            response(f"http://{host}/", host)
            for host in ("a.test", "www.a.test:81", "nota.test", "pinned.a.test")
        ),
        response(SITE, "old", date="2001-01-01"),
        response(SITE, "new"),
        response(SITE + "large", "x" * 9000),
    )
    webkeep("pin", "http://pinned.a.test/", "-a", archive)
    for options in (["--site", "A.test"], ["--older-than", "2010"], ["--larger-than", "5kB"]):
        assert webkeep("purge", *options, "--yes", "-a", archive).returncode == 0
    assert sorted(each.content for each in records(archive, "response")) == [
        b"new",
        b"nota.test",
        b"pinned.a.test",
    ]
    assert webkeep("purge", "--yes", "-a", archive).returncode == 2


def test_old_versions_go_first_and_then_the_least_visited(archive, calendar):
    pages = {name: os.urandom(300_000) for name in ("often", "once", "lately")}
    visit(archive, SITE + "often", {SITE + "often": os.urandom(300_000)})
    for name in ("often", "once", "lately"):
        calendar()
        visit(archive, SITE + name, {SITE + name: pages[name]})
    for room, left in ((1_300_000, ["lately", "often", "once"]), (1_020_000, ["lately", "often"])):
        webkeep("quota", room, "--when-full", "auto", "-a", archive)
        assert sorted(each.url.removeprefix(SITE) for each in records(archive, "response")) == left
    with Archive(archive) as opened:
        (log := Visits(opened)).update()
        assert len(log.latest(url=SITE + "often")) == 2


@pytest.mark.parametrize("when_full", ["ask", "auto"])
def test_the_quota_holds_for_crawls(crawl, serve, archive, when_full):
    fill(archive, response(SITE, os.urandom(900_000), media_type="image/png"))
    site = serve({"/": prose(1) + "<img src=a.png>", "/a.png": Reply(os.urandom(900_000), "image/png")})
    webkeep("quota", "1.5MB", "--when-full", when_full, "-a", archive)
    summary = crawl(site.url)
    assert summary.is_complete == (when_full == "auto") == (SITE not in held(archive))
    assert summary.is_complete or "quota" in summary.report.crawl.reason
    assert sum(path.stat().st_size for path in archive.rglob("*")) < 1_500_000


def test_a_purge_for_the_quota_does_not_renew_the_limit_on_pages(crawl, serve, archive):
    fill(archive, response(SITE, os.urandom(900_000), media_type="image/png"))
    pages = {f"/{n}": prose(n) + f"<a href=/{n + 1}>on</a>" + "<img src=a.png>" * (n == 3) for n in range(12)}
    site = serve({**pages, "/a.png": Reply(os.urandom(900_000), "image/png")})
    webkeep("quota", "1.5MB", "--when-full", "auto", "-a", archive)
    summary = crawl(site.url + "0", max_pages=6)
    assert SITE not in held(archive)
    assert site.url + "a.png" in held(archive)
    assert 4 <= summary.report.pages <= 6


def test_a_purge_does_not_run_beside_a_crawl(crawl, serve, archive):
    def try_purging(_):
        with Archive(archive) as opened, pytest.raises(WebkeepError, match="Stop it first"):
            purge(opened, Criteria(patterns=["*"]))
        return "Refused"

    site = serve({"/": try_purging})
    crawl(site.url)
    assert held(archive, site) == {"/"}


def test_stats_and_the_librarys_pages(archive, library, tab):
    for name, source in (("a", None), ("=b", "a"), ("c", "=b"), ("=b", "a")):
        visit(archive, SITE + name, {SITE + name: name.encode()}, source and SITE + source)
    assert "4 visits to 3 pages" in webkeep("stats", "-a", archive).stdout
    paths = webkeep("stats", "--table", "paths", "--csv", "-a", archive).stdout.splitlines()
    assert paths == ["from,to,visits", f"{SITE}a,{SITE}=b,2", f"{SITE}=b,{SITE}c,1"]
    address = library()
    assert (
        tab.request.get(f"{address}/stats.csv?table=paths").body().decode("utf-8-sig").splitlines() == paths
    )
    tab.goto(f"{address}/stats")
    assert tab.locator(".tiles dd").first.inner_text() == "4"
    tab.goto(f"{address}/trail?url={SITE}c")
    assert tab.locator("li > a").all_inner_texts() == [f"Title of {SITE}{name}" for name in ("a", "=b", "c")]
    for names, button in ((["a"], "Pin"), (["a", "c"], "Purge…")):
        tab.goto(address + "/pages")
        for name in names:
            tab.check(f"[value='{SITE}{name}']")
        tab.click(f"button:text-is('{button}')")
    tab.wait_for_selector("text=they are pinned")
    assert SITE + "c" in held(archive)
    tab.click("button:text-is('Purge')")
    tab.wait_for_selector("text=Purged 1 page")
    assert held(archive) == {SITE + "a", SITE + "=b"}


def test_a_look_alike_keeps_what_scripts_loaded_but_not_the_page_that_was_rendered(archive):
    listing = json.dumps({"urls": {SITE + "shown": {}, SITE + "data.json": {}}}).encode()
    fill(
        archive,
        *(response(SITE + "shown", "<script>a()</script>", date=day) for day in ("2020-01-01", "2020-01-02")),
        record("resource", f"urn:pageinfo:{SITE}shown", listing),
        response(SITE + "alike", "<script>b()</script>"),
        response(SITE + "data.json", "{}", media_type="application/json"),
    )
    webkeep("purge", "shown", "--yes", "-a", archive)
    assert held(archive) == {SITE + "alike", SITE + "data.json"}


def test_empty_lists_of_criteria_do_not_mean_everything():
    with pytest.raises(WebkeepError, match="Say what to purge"):
        Criteria(pages=[], sites=[], patterns=[]).check()
