"""robots.txt, pauses, retries and outages. Waits are checked from below only, so load cannot fail them."""

import asyncio
import threading
import time
from itertools import pairwise

import pytest

from webkeep import Settings
from webkeep.fetch.host import Hosts
from webkeep.model.exchange import Exchange, Request, Result

from support.archives import held
from support.site import Raw, Reply, links, redirect, text

PAGES = [f"/p{n}" for n in range(8)]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("obey", "/ /open"), ("pages", "/ /open /shut.png"), ("ignore", "/ /open /shut.png /shut")],
)
def test_robots_modes(serve, crawl, mode, expected):
    rules = text("User-agent: *\nDisallow: /shut")
    home = links("open", "shut") + "<img src=shut.png>"
    site = serve({"/robots.txt": redirect("/rules"), "/rules": rules, "/": home, "*": "leaf"})
    crawl(site.url, robots=mode)
    assert set(site.paths) - {"/rules"} == set(expected.split())


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (text("User-agent: webkeep\nDisallow: /"), "forbidden by robots.txt"),
        (Reply(status=503), "robots.txt unavailable (status 503)"),
        (Raw(), "robots.txt unavailable (connection lost)"),
    ],
)
def test_a_forbidden_seed_is_named_and_the_rest_are_crawled(serve, crawl, archive, answer, cause):
    shut, other = serve({"/robots.txt": answer}), serve({"/robots.txt": Reply(status=403), "/": "home"})
    (error,) = crawl(shut.url, other.url).seed_errors
    assert cause in error
    assert "--robots ignore" in error
    assert (shut.paths, held(archive, other)) == ([], {"/"})


@pytest.mark.parametrize(
    ("rule", "options"),
    [("Crawl-delay: 0.2", {}), ("Request-rate: 5/1s", {}), ("", {"delay": 0.2})],
)
def test_delays(serve, crawl, rule, options):
    site = serve({"/robots.txt": text(f"User-agent: *\n{rule}"), "/": links(*PAGES[:3]), "*": "leaf"})
    crawl(site.url, **options)
    assert min(b.at - a.at for a, b in pairwise(site.hits)) >= 0.19


def test_max_rate_and_limit_rate(serve, crawl):
    site = serve({"/": links(*PAGES), "*": text("x" * 50_000)})
    assert crawl(site.url, max_rate=10).progress.seconds >= 0.9
    assert crawl(site.url, limit_rate=300_000).progress.seconds >= 1


def test_retry_after_pauses_the_whole_host(serve, crawl, archive):
    busy = Reply(status=429, headers={"Retry-After": 1})
    site = serve({"/": links(*PAGES), "/p0": lambda hit: busy if hit.nth == 1 else "back", "*": "leaf"})
    crawl(site.url, connections=1)
    refused = site.hits.index(site.hits_of("/p0")[0])
    assert site.hits[refused + 1].at - site.hits[refused].at >= 0.99
    assert held(archive, site) >= set(PAGES)


def test_a_very_long_pause_leaves_the_host_for_the_next_run(serve, crawl):
    site = serve(
        {
            "/": links("a"),
            "/a": lambda hit: Reply(status=503, headers={"Retry-After": 7200}) if hit.nth == 1 else "a",
        }
    )
    assert "asks for a pause of 2 h" in crawl(site.url).report.crawl.reason
    assert crawl(site.url).report.pages == 2


def test_passing_faults_are_retried_and_lasting_ones_reported(serve, crawl, archive, problems):
    site = serve(
        {
            "/": links("a", "b", "c"),
            "/a": lambda hit: Reply(status=502) if hit.nth < 3 else "a",
            "/b": Reply(status=503),
        }
    )
    assert crawl(site.url).is_complete
    assert held(archive, site) == {"/", "/a"}
    assert [[hit.method for hit in site.hits_of(path)].count("GET") for path in ("/a", "/b", "/c")] == [
        3,
        4,
        1,
    ]
    assert problems()[site.url + "b"] == ("failed", "503 Service Unavailable")


def test_an_outage_leaves_urls_pending_until_the_site_is_back(serve, crawl, archive):
    def going_down(_):
        site.is_up = False
        return links(*PAGES)

    site = serve({"/": going_down, "*": "leaf"})
    for _ in range(2):
        summary = crawl(site.url, retries=1, retry_wait=0.001)
        assert "stopped answering" in summary.report.crawl.reason
        assert summary.report.problems == []
    site.is_up = True
    assert crawl(site.url).is_complete
    assert held(archive, site) >= set(PAGES)


def test_a_slow_host_holds_up_no_other(serve, crawl):
    quick_is_done = threading.Event()
    in_time = []
    slow = serve(
        {
            "/": links(*PAGES),
            "*": lambda hit: in_time.append(hit.path[1] != "p" or quick_is_done.wait(30)) or "x",
        }
    )
    chain = {f"/{n}": links(n + 1) for n in range(10)}
    quick = serve({"/": links(0), **chain, "/10": lambda _: quick_is_done.set() or "end"})
    crawl(slow.url, quick.url)
    assert set(PAGES) <= set(slow.paths)
    assert all(in_time)


def test_connections_start_at_two_and_keep_to_their_limit(serve, crawl):
    site = serve({"/": links(*range(60)), "*": lambda hit: Reply(hit.path, wait=0.1)})
    crawl(site.url, connections=3, sitemaps=False)
    assert max(hit.in_flight for hit in site.hits[:5]) <= 2
    assert max(hit.in_flight for hit in site.hits) == 3


def test_hosts_at_one_address_share_a_limit_and_other_addresses_have_their_own(monkeypatch):
    monkeypatch.setattr("webkeep.fetch.connections.MOST_TO_AN_ADDRESS", 3)
    monkeypatch.setattr("webkeep.fetch.connections.most_connections", lambda: 7)

    async def entered():
        hosts, addresses = Hosts(Settings(max_rate=0)), ["shared"] * 5 + [""] * 2 + list("abcd")
        for name, address in enumerate(addresses):
            exchange = Exchange("http://host/", 0, b"", b"", 200, b"", address)
            hosts[str(name)].learn(Request(exchange.url), Result(exchange), 0)
        entering = [asyncio.create_task(host.enter()) for host in hosts.values()]
        await asyncio.sleep(0)
        return [address for address, task in zip(addresses, entering, strict=True) if task.done()]

    assert asyncio.run(entered()) == ["shared"] * 3 + ["", "", "a", "b"]


def test_idle_hosts_are_let_go_but_not_one_that_is_paused_or_in_use(monkeypatch):
    monkeypatch.setattr("webkeep.fetch.host.MOST_IDLE_HOSTS", 20)
    hosts = Hosts(Settings())
    in_use = hosts["in use"]
    hosts["paused"].pace.pause(time.monotonic() + 1000)
    for number in range(500):
        assert hosts[str(number)].is_idle
    assert len(hosts) <= 20
    assert hosts["in use"] is in_use
    assert not hosts["paused"].is_idle
