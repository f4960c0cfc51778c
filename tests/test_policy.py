import heapq
import math

import pytest

from webkeep import Settings
from webkeep.model import clock, units
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Exchange, Zone
from webkeep.model.links import Kind
from webkeep.model.seed import Seed
from webkeep.policy import addresses, retry
from webkeep.policy.pace import Pace
from webkeep.policy.robots import Rules
from webkeep.policy.scope import Scope
from webkeep.policy.secrets import Credentials


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        ("page", [], ["http://a.test/docs/b"]),
        (
            "prefix",
            ["https://www.a.test/docs/x/y", "http://a.test/docs"],
            ["http://a.test/docs2/", "http://a.test/?/docs/"],
        ),
        ("host", ["http://a.test/"], ["http://a.test:81/", "http://b.a.test/", "http://a.test.evil.test/"]),
        ("domain", ["http://b.a.test/"], ["http://aa.test/"]),
    ],
)
def test_scopes(scope, inside, outside):
    chosen = Scope(["http://a.test/docs/index.html"], Settings(scope=scope))
    assert [url for url in inside + outside if chosen.contains(url)] == inside


@pytest.mark.parametrize(
    ("seed", "target", "follows", "inside", "outside"),
    [
        ("a.test/", "www.a.test/en/home", True, "a.test/about", "b.test/"),
        ("a.test/docs", "a.test/docs/", True, "a.test/docs/x", "a.test/blog"),
        ("a.test/old/", "a.test/new/x", True, "a.test/new/y", "a.test/"),
        ("a.test/old/", "a.test/", False, "a.test/old/x", "a.test/blog"),
        ("a.test/", "en.a.test/wiki/Main", True, "en.a.test/other", "de.a.test/"),
        ("a.test/", "b.test/", False, "a.test/x", "b.test/x"),
    ],
)
def test_the_scope_follows_a_seed_within_its_site(seed, target, follows, inside, outside):
    scope = Scope([f"http://{seed}"], Settings())
    assert scope.follow_seed(f"http://{seed}", f"https://{target}") == follows
    assert scope.contains(f"https://{inside}")
    assert not scope.contains(f"https://{outside}")


def test_endless_requisites_and_urls_are_refused():
    scope = Scope(["http://a.test/"], Settings())
    assert scope.refusal("http://b.test/", Kind.FRAME, 0, 6) == "nested too deeply"
    assert scope.refusal("http://a.test/" + "x" * 9000, Kind.PAGE, 0, 0) == "URL too long"


@pytest.mark.parametrize(
    ("zone", "members"),
    [
        (Zone.LOOPBACK, "127.0.0.1 127.8.8.8 0.0.0.0 ::1 :: ::ffff:127.0.0.1 64:ff9b::7f00:1"),
        (Zone.LINK_LOCAL, "169.254.0.9 fe80::1 ::ffff:169.254.0.9"),
        (Zone.PRIVATE, "10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 fd00::1 fec0::1 2002:a00:1:: 224.0.0.1"),
        (Zone.PUBLIC, "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34"),
    ],
)
def test_zones(zone, members):
    assert {addresses.zone_of(address) for address in members.split()} == {zone}
    assert [other for other in Zone if addresses.permits(zone, other)] == list(
        dict.fromkeys([Zone.PUBLIC, zone])
    )


def test_credentials_stay_with_the_seeds_hosts():
    seeds = [Seed.parse("http://a.test/"), Seed.parse("https://ana:pw@b.test/")]
    credentials = Credentials(seeds, ["X-Token: 1", "Accept-Language: de"])
    assert credentials.headers_for("https://a.test/x") == ["Accept-Language: de", "X-Token: 1"]
    assert credentials.headers_for("https://b.test/")[-1] == "Authorization: Basic YW5hOnB3"
    for url in ("http://b.test/", "http://a.test:81/", "http://www.a.test/"):
        assert credentials.headers_for(url) == ["Accept-Language: de"]


def test_robots_groups_and_delays():
    content = (
        b"\xef\xbb\xbfUser-agent: *\rDisallow: /\r\rUser-agent: Mozilla\nDisallow: /m\n"
        b"User-Agent: WebKeep\nDisallow: /a\nAllow: /a/b\nDisallow: /*.zip$\n"
        b"Crawl-delay: 2\nRequest-rate: 6/1m\n"
    )
    for agent in (Settings.user_agent, "Mozilla/5.0 (X11) Firefox/140.0"):
        rules = Rules("http://a.test/robots.txt", content, agent)
        assert [p for p in ("/m", "/a", "/a/b", "/x.zip", "/x.zip2") if rules.allow("http://a.test" + p)] == [
            "/m",
            "/a/b",
            "/x.zip2",
        ]
        assert rules.delay == 10
    assert not Rules("http://a.test/robots.txt", content, "otherbot/2").allow("http://a.test/m")


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        ("Retry-After: 7", 7),
        ("Retry-After: Thu, 01 Jan 1970 00:00:30 GMT", 30),
        ("Date: Fri, 01 Jan 2021 00:00:00 GMT\r\nRetry-After: Fri, 01 Jan 2021 00:01:00 GMT", 60),
        ("Retry-After: soon", 0),
        ("Retry-After: -1", 0),
    ],
)
def test_retry_after(lines, seconds):
    head = f"HTTP/1.1 429 Slow\r\n{lines}\r\n\r\n".encode()
    assert retry.retry_after(Exchange("http://a.test/", 0, b"", head, 429, b"")) == seconds


def simulate(pace, latency, requests=300, fails=lambda _: False):
    """Runs requests against a model of a server. Gives each one's start and the load that it met."""
    now, flying, log = 0.0, [], []
    while len(log) < requests:
        wait = pace.wait(now)
        if flying and flying[0][0] <= now + wait:
            now, started, number = heapq.heappop(flying)
            pace.end(now)
            if fails(number):
                pace.note_error(started)
            else:
                pace.note_answer(started, now - started, now)
        else:
            now += wait
            pace.start(now)
            heapq.heappush(flying, (now + latency(pace.in_flight, len(log)), now, len(log)))
            log.append((now, pace.in_flight))
    return log


def test_a_steady_host_gets_two_connections_and_then_all():
    loads = [load for _, load in simulate(Pace(6, 0, 0), lambda *_: 0.2)]
    assert max(loads[:5]) == 2
    assert max(loads[-12:]) == max(loads) == 6


@pytest.mark.parametrize("latency", [lambda load, _: 0.05 * load**2, lambda load, _: 0.2 * load])
def test_a_straining_host_is_eased_off(latency):
    loads = [load for _, load in simulate(Pace(6, 0, 0), latency)][30:]
    assert sum(loads) / len(loads) < 2


def test_the_pace_recovers_where_pages_are_merely_slower():
    log = simulate(Pace(6, 0, 0), lambda _, number: 0.01 if number < 50 else 0.5)
    assert max(load for _, load in log[-12:]) == 6


def test_quick_errors_never_speed_a_host_up():
    log = simulate(
        Pace(6, 0, 0), lambda _, number: 0.3 if number < 200 else 0.001, fails=lambda number: number >= 200
    )
    assert log[299][0] - log[219][0] >= 0.99 * (log[190][0] - log[110][0])


def test_rate_delay_and_pause():
    assert math.isclose(simulate(Pace(6, 25, 0), lambda *_: 0.001, 101)[-1][0], 4)
    assert [start for start, _ in simulate(Pace(6, 25, 2), lambda *_: 1, 3)] == [0, 3, 6]
    pace = Pace(6, 0, 0)
    pace.pause(9)
    assert pace.wait(1) == 8


def test_units_and_dates():
    assert [units.parse_size(text) for text in ("10", "1.5 GB", "2k", "1MiB/s")] == [
        10,
        1_500_000_000,
        2000,
        2**20,
    ]
    assert [units.parse_duration(text) for text in ("1.5", "1h30m", "250ms")] == [1.5, 5400, 0.25]
    assert list(map(clock.iso, clock.period("2024-02"))) == [
        "2024-02-01T00:00:00.000000Z",
        "2024-02-29T23:59:59.999999Z",
    ]
    assert clock.stamp(clock.period("2023")[1]) == "20231231235959"
    for parse, text in (
        (units.parse_size, "1,5GB"),
        (units.parse_duration, "soon"),
        (clock.period, "2023-13"),
    ):
        with pytest.raises(UsageError, match="Write it as"):
            parse(text)
