"""Whatever dies, stalls or is stopped during a crawl with the browser, nothing is lost and the crawl ends."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from random import Random

import pytest

from webkeep import Archive, Selection
from webkeep.browser.pool import Tabs
from webkeep.fetch import loop

from support.archives import WEBKEEP, held, webkeep
from support.processes import MARKS, family_of, is_running, of_kind
from support.site import Raw, Reply, by_extension, data, links, prose, scripted, text
from support.waiting import until

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.usefixtures("browse"),
]

PAGES = 22
STOPS = ("SIGINT", "SIGTERM", "SIGKILL", "webkeep stop")
SOURCE = """get('data'+n).then(()=>{$('div').innerHTML=`<a href=/more${n}.html>More</a>`});
$('button').onclick=()=>show('shown'+n);fetch('/private/'+n).catch(()=>0);fetch('/'+n,{method:'DELETE'}).catch(()=>0)"""


@pytest.fixture
def site(serve):
    """Only scripts lead to each page's data, link and picture. They also make two forbidden requests."""
    pages = {
        f"/{n}": scripted(f"const n={n};{SOURCE}", f"{prose(n)}<div></div><button>Photo</button>")
        for n in range(PAGES)
    }
    robots = text("User-agent: webkeep\nDisallow: /private/")
    return serve({"/": links(*pages), "/robots.txt": robots, **pages, "*": by_extension})


def start(site, archive):
    command = [*WEBKEEP, "crawl", site.url, "-a", archive, "--mobile", "never", "--max-rate", "0", "-q"]
    command.append("--no-check")
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def end_of(process):
    family = family_of(process.pid)
    assert "Traceback" not in (said := process.communicate()[1]), said
    assert "cut off" not in said
    until(lambda: not any(map(is_running, family)))
    return process.returncode


def result_of(archive):
    with Archive(archive) as opened:
        captures = {(each.url, each.status, each.digest) for each in opened.captures()}
        made = {each.url for each in opened.captures(Selection(url="urn:"))}
    listed = webkeep("status", "-a", archive, "--show", "all", "--json").stdout.splitlines()
    return captures, made, {(each["url"], each["reason"]) for each in map(json.loads, listed)}


def wait_for_another_page(site, process):
    """Spreads the faults over several pages, since a crawl gives up a page that fails again and again."""

    def done():
        return {path for path in site.paths if path.startswith("/more")}

    before = done()
    until(lambda: done() > before or process.poll() is not None)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAULT_SEEDS", 1))))
@pytest.mark.thorough
def test_kills_and_stops_at_random_moments_change_nothing(site, archive, tmp_path, seed):
    assert end_of(start(site, tmp_path / "unbroken")) == 0
    assert {f"/shown{n}.png" for n in range(PAGES)} <= set(site.paths)
    site.hits.clear()
    pick, faults = Random(seed), [*MARKS, *STOPS]
    pick.shuffle(faults)
    process = start(site, archive)
    for fault in faults:
        wait_for_another_page(site, process)
        time.sleep(pick.uniform(0, 0.3))
        if process.poll() is not None:
            break
        if fault in MARKS:
            for pid in of_kind(fault, family_of(process.pid)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            continue
        if fault == "webkeep stop":
            webkeep("stop", "-a", archive)
        else:
            process.send_signal(getattr(signal, fault))
        if end_of(process) == 0:
            break
        process = start(site, archive)
    assert (process.wait() if process.stderr.closed else end_of(process)) == 0
    assert not [hit.path for hit in site.hits if hit.method != "GET" or "private" in hit.path]
    results = zip(result_of(archive), result_of(tmp_path / "unbroken"), strict=True)
    assert [(own - unbroken, unbroken - own) for own, unbroken in results if own != unbroken] == []


@pytest.mark.parametrize("victim", MARKS)
def test_a_page_is_done_again_whichever_process_dies_under_it(serve, archive, victim):
    asked, killed = threading.Event(), threading.Event()
    source = "get('held').then(()=>{show('after');fetch('/x',{method:'DELETE'});$('p').innerHTML='<a href=a.html>a</a>'})"
    wait = lambda _: asked.set() or (killed.wait(60) and data(1))  # noqa: E731
    site = serve({"/": scripted(source, "<p>"), "/held.json": wait, "*": by_extension})
    process = start(site, archive)
    assert asked.wait(60)
    victims = of_kind(victim, family_of(process.pid))
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    killed.set()
    assert (end_of(process), bool(victims)) == (0, True)
    assert held(archive, site) == {"/", "/held.json", "/after.png", "/a.html"}
    assert {hit.method for hit in site.hits} == {"GET"}
    assert result_of(archive)[2] == {(site.url + "x#DELETE", "its method would change something")}


@pytest.mark.parametrize("frozen", ["parser", "browser"])
def test_a_stop_ends_the_crawl_though_a_process_is_frozen(site, archive, frozen):
    process = start(site, archive)
    wait_for_another_page(site, process)
    victims = of_kind(frozen, family_of(process.pid))
    for pid in victims:
        os.kill(pid, signal.SIGSTOP)
    process.send_signal(signal.SIGINT)
    assert (end_of(process), bool(victims)) == (3, True)


def test_a_page_that_an_outage_broke_is_rendered_again_on_resuming(serve, browse, archive):
    def go_down(_):
        site.is_up = False
        return Raw()

    page = scripted("get('list').then(()=>{$('p').innerHTML='<a href=/a.html>a</a>'})", "<p>")
    site = serve({"/": page, "/list.json": go_down, "*": by_extension})
    assert not browse(site.url).is_complete
    site.is_up, site.routes["/list.json"] = True, data(1)
    summary = browse(site.url)
    assert (summary.is_complete, summary.report.problems) == (True, [])
    assert "/a.html" in held(archive, site)


def test_a_page_that_ran_out_of_time_during_an_outage_is_rendered_again(serve, browse, archive, monkeypatch):
    monkeypatch.setattr("webkeep.browser.page_session.PAGE_TIME", 4)
    page = scripted("get('list').then(()=>{$('p').innerHTML='<a href=/a.html>a</a>'})", "<p>")
    away = Reply(status=503, headers={"Retry-After": "6"})
    site = serve({"/": page, "/list.json": lambda hit: away if hit.nth == 1 else data(1), "*": by_extension})
    browse(site.url)
    assert "/a.html" in held(archive, site)


def test_a_recrawl_with_a_page_limit_ends_though_a_script_needs_a_page_beyond_it(serve, browse):
    site = serve({"/": scripted("fetch('/older')", links("/older")), "/older": "two"})
    browse(site.url)
    assert browse(site.url, max_pages=1).report.rendered.unchanged == 1


def test_a_start_that_is_cancelled_leaves_no_driver(monkeypatch):
    drivers, spawn = [], asyncio.create_subprocess_exec

    async def watched(*command, **options):
        drivers.append(driver := await spawn(*command, **options))
        return driver

    async def start_and_close():
        tabs = Tabs(None, "test")
        starting = asyncio.create_task(tabs.start())
        await asyncio.to_thread(until, lambda: drivers)
        starting.cancel()
        await asyncio.gather(starting, return_exceptions=True)
        await tabs.close()

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    loop.run(start_and_close())
    assert [each.returncode for each in drivers] == [0]
