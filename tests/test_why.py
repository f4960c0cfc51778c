"""`webkeep why`, and the remedies that it names."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import webkeep
from webkeep import Archive, Crawl, Settings, WebkeepError
from webkeep.crawl.remedies import BY_RULE, remedy_for
from webkeep.frontier import log
from webkeep.frontier.history import CrawlStatus, History
from webkeep.frontier.log import LogLine
from webkeep.frontier.traps import BLOCKED, PARKED
from webkeep.frontier.why import why_missing
from webkeep.model.exchange import Cause
from webkeep.model.links import Kind
from webkeep.model.reasons import PASSING, Hazard
from webkeep.policy.harm import Guard
from webkeep.policy.scope import Refusal, Scope
from webkeep.verify.coverage import Coverage

from support.commands import all_commands, printed_by
from support.fixture import FIXTURES, HARBOUR, LOGBOOK
from support.proxy import Proxy
from support.site import Reply, Site, by_extension, links, prose, redirect, scripted, text
from support.warcs import fill, response

SITE = "http://site.test"
REASONS = [*(each.value for each in Cause), *Refusal, *Hazard, PARKED, BLOCKED, *PASSING]
REASONS += [
    "404 Not Found",
    "429 Too Many Requests",
    "502 Bad Gateway",
    "endless redirects",
    "cut short: timed out",
]
ROUTES = {
    "/docs": redirect("/docs/"),
    "/docs/": links("a", "old", "gone", "check", "a?action=logout", "/shop", "http://other.test/"),
    "/docs/a": links("private") + "<link rel=stylesheet href=s.css><script>1</script>",
    "/docs/s.css": Reply("a{background:url(bg.png)}", "text/css"),
    "/docs/old": redirect("new"),
    "/docs/new": lambda hit: prose(1) + links("once") * (hit.nth == 1),
    "/docs/check": lambda hit: redirect("cookie") if hit.nth % 2 else prose(2),
    "/docs/cookie": redirect("check"),
    "/docs/lone": prose(3),
    "/robots.txt": text(f"User-agent: *\nDisallow: /docs/private\nSitemap: {SITE}/map.xml"),
    "/map.xml": Reply(f"<urlset><url><loc>{SITE}/docs/lone</loc></url></urlset>", "text/xml"),
    "*": by_extension,
}


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    """An archive, and the names of its two crawls. The first is retired."""
    site, archive = Site(ROUTES), tmp_path_factory.mktemp("why") / "archive"
    proxy = Proxy({"site.test": site})
    settings = Settings(proxy=proxy.address, max_rate=0, retries=0, browser="never", mobile="never")
    names = [Crawl(SITE + "/docs", archive, settings).run().report.crawl.name for _ in range(2)]
    proxy.stop()
    site.stop()
    return archive, names


@pytest.fixture(params=["retired", "latest"])
def ask(twice, request):
    archive, names = twice
    return lambda url: answer(archive, url, "--crawl", names[request.param == "latest"])


def answer(archive, url, *options):
    printed_by("why", url, "-a", archive, *options)
    return json.loads(printed_by("why", url, "--json", "-a", archive, *options))


def path_in(finding, origin=SITE):
    return ", ".join(f"{hop['kind']} {hop['url'].removeprefix(origin)}" for hop in finding["path"])


def test_every_rule_has_a_remedy():
    source = "".join(path.read_text("utf-8") for path in Path(webkeep.__file__).parent.rglob("*.py"))
    named = set(re.findall(r'\b(?:Rule|Decision)\(\s*"([^"]+)"', source))
    named |= set(re.findall(r'"([^"]+)"', re.search(r"(?s)\n_RULES = \{.*?\}", source)[0]))
    assert named == set(BY_RULE)


def test_every_reason_has_one_and_all_name_options_that_exist():
    flags = {
        flag
        for command in all_commands().values()
        for each in command.params
        for flag in (*each.opts, *each.secondary_opts)
    }
    url = SITE + "/{a}?b"
    remedies = {reason: remedy_for(url, reason) for reason in REASONS}
    remedies |= {rule: remedy_for(url, "a new reason", rule=rule) for rule in BY_RULE}
    for cause, remedy in remedies.items():
        assert re.search(r"--\w|webkeep \w|Check|command again|http://", remedy or ""), cause
        assert set(re.findall(r"--[a-z][\w-]+", remedy)) <= flags, cause


@pytest.mark.parametrize(
    ("url", "given"),
    [
        (SITE + "/shop?a=(1)", {}),
        ("http://blog.site.test/", {}),
        ("http://other.test:81/a", {}),
        (SITE + "/docs/a+b.html?c=[1]", {"include": ["guide"]}),
        (SITE + "/docs/a.gif", {"filters": ["-*.gif"]}),
    ],
)
def test_the_option_that_is_named_lets_the_url_in(url, given):
    seeds = [SITE + "/docs/"]
    refusal = Scope(seeds, Settings(**given)).refusal(url, Kind.PAGE, 1, 0)
    flag, value = re.search(r"--(\w+) ('[^']*'|[^\s,]+)", remedy_for(url, refusal, seeds=seeds)).groups()
    name, (value,) = {"filter": "filters"}.get(flag, flag), shlex.split(value)
    changed = {name: value if name == "scope" else [*given.get(name, ()), value]}
    assert Scope(seeds, Settings(**given | changed)).refusal(url, Kind.PAGE, 1, 0) is None


def test_the_pattern_that_is_named_allows_that_link_alone():
    pattern = shlex.split(remedy_for(SITE + "/logout?a=1", Hazard.LOGS_OUT).partition("--allow-link")[2])[0]
    assert [Guard([pattern], is_signed_in=True).of_link(f"{SITE}/logout?a={n}") for n in (1, 12)] == [
        None,
        Hazard.LOGS_OUT,
    ]


@pytest.mark.parametrize(
    ("typed", "path", "rule", "advice"),
    [
        ("SITE.test/docs/private#top", "link /docs/a, link /docs/private", "robots.txt", "--robots ignore"),
        ("site.test/docs/new", "link /docs/old, redirect /docs/new", None, ""),
        ("site.test/docs/check", "link /docs/check, redirect /docs/cookie, redirect /docs/check", None, ""),
        ("site.test/docs/gone", "link /docs/gone", None, "Check the address"),
        (
            "site.test/docs/a?action=logout",
            "link /docs/a?action=logout",
            "harmful link",
            r"--allow-link '/docs/a\?action=logout$'",
        ),
        ("HTTP://site.test:80/shop", "link /shop", "scope", "--scope host"),
        ("other.test", "link http://other.test/", "scope", "--filter '+other.test/*'"),
    ],
)
def test_the_path_the_rule_and_the_remedy(ask, typed, path, rule, advice):
    (finding,) = ask(typed)["findings"]
    assert (path_in(finding), finding["rule"]) == (f"seed /docs, redirect /docs/, {path}", rule)
    assert advice in "".join(finding["remedies"])


def test_requisites_sitemaps_and_redirects(ask):
    (picture,), (listed,), (moved,) = (
        ask(f"site.test/docs/{name}")["findings"] for name in ("bg.png", "lone", "old")
    )
    assert re.search(
        r"link /docs/a, (style|requisite) /docs/s.css, requisite /docs/bg.png$", path_in(picture)
    )
    assert (picture["status"], picture["media_type"]) == (200, "image/png")
    assert path_in(listed) == "robots.txt /robots.txt, sitemap /map.xml, link /docs/lone"
    assert moved["location"] == SITE + "/docs/new"
    assert ask("site.test/robots.txt")["findings"][0]["status"] == 200


def test_the_latest_crawl_that_met_it_answers(twice):
    archive, (first, second) = twice
    assert [answer(archive, f"site.test/docs/{name}")["crawl"] for name in ("a", "once")] == [second, first]
    assert f"The later crawl {second} has not seen it" in printed_by(
        "why", "site.test/docs/once", "-a", archive
    )
    assert "never saw" in printed_by("why", "site.test/docs/once", "--crawl", second, "-a", archive)
    assert "leave out --browser never" in printed_by("why", "site.test/docs/a", "-a", archive)


@pytest.mark.parametrize(
    ("typed", "is_in_scope", "near"),
    [
        ("https://site.test/docs/a", True, [SITE + "/docs/a"]),
        ("www.site.test/docs/A/?utm=1", True, [SITE + "/docs/a"]),
        ("site.test/shop/", False, [SITE + "/shop"]),
        ("site.test/docs/unlinked", True, []),
        ("nowhere.test", False, []),
    ],
)
def test_a_url_that_it_never_met(twice, typed, is_in_scope, near):
    said = answer(twice[0], typed)
    assert (said["crawl"], said["is_in_scope"], said["near_misses"]) == (None, is_in_scope, near)
    assert "No crawl has seen this URL" in printed_by("why", typed, "-a", twice[0])


def test_a_url_below_a_page_that_was_skipped(serve, crawl, archive):
    site = serve({"/": links("minutes/", "old/"), "/robots.txt": text("User-agent: *\nDisallow: /minutes/")})
    crawl(site.url, exclude=["/old/$"])
    forbidden, below = (answer(archive, site.url + path) for path in ("minutes/march", "old/2020/a"))
    assert forbidden["remedies"] == [remedy_for(site.url, Cause.ROBOTS.value)]
    assert (below["skipped_above"], "--exclude" in below["remedies"][0]) == (site.url + "old/", True)
    with Archive(archive) as opened:
        crawls = History(opened.catalog).crawls()
        for path, reason in {
            "minutes/": "robots.txt",
            "minutes/march": "robots.txt",
            "old/a": "above",
        }.items():
            assert reason in why_missing(opened, crawls, site.url + path)
        assert why_missing(opened, crawls, site.url) is None
        assert Coverage(opened).count_forbidden() == 1
    crawl(site.url, robots="ignore")
    with Archive(archive) as opened:
        assert Coverage(opened).count_forbidden() == 0


def test_an_imported_url_and_bad_input(archive):
    fill(archive, response(SITE + "/", "imported"))
    assert "The archive does have a capture of it" in printed_by("why", "site.test", "-a", archive)
    assert answer(archive, "wss://site.test/socket")["crawl"] is None
    for words in (["mailto:a@b.test"], [""], ["site.test", "--crawl", "none"]):
        with pytest.raises(WebkeepError):
            printed_by("why", *words, "-a", archive)


def test_a_phone_s_version_a_rendering_and_a_limit(archive):
    shutil.copytree(FIXTURES / "format-0002/plain", archive)
    desktop, phone = answer(archive, HARBOUR)["findings"]
    assert [(each["device"], path_in(each)) for each in (desktop, phone)] == [
        (None, f"seed {HARBOUR}"),
        ("phone", f"seed {HARBOUR}"),
    ]
    assert [(each["state"], each["found_more"]) for each in desktop["browser"]] == [("rendered", True)]
    said = printed_by("why", LOGBOOK + "1", "-a", archive)
    assert "Still queued when the crawl stopped: --max-pages was reached." in said
    assert "raise --max-pages" in said


def test_a_seed_that_answers_under_its_other_scheme(serve, crawl, archive, tls, ca_file):
    site = serve({"/": links("a"), "/a": prose(1)}, tls=tls)
    crawl(site.host, ca_file=ca_file, retries=0, sitemaps=False)
    (finding,) = answer(archive, site.host + "/a")["findings"]
    assert path_in(finding, site.origin) == f"seed http://{site.host}/, other scheme /, link /a"
    assert answer(archive, site.host)["url"] == site.url
    assert "switched between http and https" in printed_by("why", f"http://{site.host}/", "-a", archive)


def test_the_command_that_is_named_frees_a_blocked_page(serve, crawl, archive):
    site = serve({"/": links("cal/1"), "/cal/1": prose(1)})
    Archive(archive, create=True).close()
    printed_by("traps", "--block", f"{site.host}/cal/*", "-a", archive)
    crawl(site.url, sitemaps=False)
    (finding,) = answer(archive, site.url + "cal/1")["findings"]
    printed_by(*shlex.split(finding["remedies"][0].split("`")[1])[1:])
    crawl(site.url, sitemaps=False)
    assert (finding["rule"], answer(archive, site.url + "cal/1")["findings"][0]["status"]) == ("traps", 200)
    assert printed_by("log", "--url", "/cal/1", "--format", "heritrix", "-a", archive).split()[1::12] == [
        "-5001",
        "200",
    ]


def test_routes_and_requests_other_than_a_get(serve, browse, archive):
    source = "get('read',{method:'POST'});get('item',{method:'PUT'});onhashchange=()=>document.body.append(location.hash)"
    site = serve({"/": scripted(source, links("#/about")), "*": by_extension})
    browse(site.url, explore="off")
    (route,), (posted,), (held,) = (
        answer(archive, site.url + each)["findings"] for each in ("#/about", "read.json", "item.json#PUT")
    )
    assert (path_in(route, site.origin), route["browser"][0]["state"]) == (
        "seed /, route /#/about",
        "rendered",
    )
    assert (posted["method"], posted["status"], path_in(posted, site.origin)) == (
        "POST",
        200,
        "seed /, requisite /read.json",
    )
    assert (held["url"], held["rule"]) == (site.url + "item.json#PUT", "harmful request")
    assert "No crawl saw the route #/none" in printed_by("why", site.url + "#/none", "-a", archive)


def test_a_long_path_is_cut_in_the_middle_and_a_circle_ends(archive):
    lines = [
        LogLine(1, f"{SITE}/{n}", "done", "L", f"{SITE}/{(n - 1) % 100}", status=200) for n in range(100)
    ]
    with Archive(archive, create=True) as opened:
        history = History(opened.catalog)
        crawl, _ = history.begin("any", [SITE + "/"], None, fresh=True)
        history.end(crawl._replace(state=CrawlStatus.FINISHED))
        with opened.catalog.write() as connection:
            for start in range(0, 100, 4):
                log.append(connection, crawl.id, lines[start : start + 4])
    assert len(answer(archive, SITE + "/99")["findings"][0]["path"]) == 100
    assert "(88 more steps" in printed_by("why", SITE + "/99", "-a", archive)
