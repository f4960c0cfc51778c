"""Finding, crawling and replaying what sites show to phones."""

import csv
import json
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from webkeep import Archive, Selection
from webkeep.model.devices import ANDROID, IPHONE
from webkeep.replay.matcher import Matcher, Wanted

from support.archives import held, webkeep
from support.client import ask
from support.commands import printed_by
from support.reading import content
from support.site import Reply, by_extension, links, prose, redirect, script, scripted
from support.waiting import until
from support.web import VIEWPORT

NAV = links("/", "/a", "/b")
FOR_PHONES = "rel='alternate' media='only screen and (max-width: 640px)'"


def wide(hit, more=""):
    return f"{more}<table><tr><td>{NAV}<td><h1>Desktop {hit.path}</h1>{prose(1)}<img src=/wide.png></table>"


def narrow(hit, more=""):
    return f"{VIEWPORT}{more}<main><h1>Phone {hit.path}</h1>{prose(1, 20)}<img src=/small.png></main><nav>{links('./', 'a', 'b')}</nav>"


def is_phone(hit):
    return "Mobile" in hit.headers["User-Agent"]


def site_of(serve, page, **routes):
    def answer(hit):
        if hit.path.startswith("/m/"):
            return narrow(hit, "<link rel=canonical href=/>")
        return by_extension(hit) if "." in hit.path else page(hit)

    return serve({"*": answer, **routes})


def with_advert(hit):
    """Its advert changes each time. As bad luck could have it, each device always gets another layout of it."""
    shape = "<aside><b>{}</b></aside>" if is_phone(hit) else "<div class=ad><a><i>{}</i></a></div>"
    return (
        wide(hit, VIEWPORT)
        + "".join(f"<p class=c{each}x>" + prose(each, 5) for each in "abcdefghij")
        + shape.format(prose(secrets.token_hex(), 9))
    )


SNIFF = "if (/Mobile/.test(navigator.userAgent)) location.replace(['', 'm', ''].join('/'))"
SITES = {
    "plain": (wide, 100),
    "for print": (
        lambda hit: wide(
            hit, "<style>@media print and (min-width: 9cm) {} /* @media (width: 1px) */</style>"
        ),
        100,
    ),
    "dead alternate": (lambda hit: wide(hit, f"<link {FOR_PHONES} href=/gone.txt>"), 100),
    "a script that sends all away": (
        lambda hit: wide(hit, "<script>if (screen.width) location = '/m/'</script>"),
        100,
    ),
    "imported query": (lambda hit: wide(hit, "<style>@import '/a.css';</style>"), 200),
    "media attribute": (
        lambda hit: wide(hit, "<link rel=stylesheet media='(max-width: 9em)' href=/x.css>"),
        200,
    ),
    "container": (lambda hit: wide(hit, "<style>@container card (inline-size > 9em) {}</style>"), 201),
    "adverts": (with_advert, 202),
    "server redirect": (lambda hit: redirect("/m" + hit.path) if is_phone(hit) else wide(hit), 300),
    "meta redirect": (
        lambda hit: wide(hit, "<meta http-equiv=refresh content='0;url=/m/'>" * is_phone(hit)),
        301,
    ),
    "script redirect": (lambda hit: wide(hit, "<script src=/sniff.js></script>"), 302),
    "alternate over responsive": (
        lambda hit: wide(hit, f"{VIEWPORT}<link {FOR_PHONES} href=/m{hit.path}>"),
        303,
    ),
    "dynamic": (lambda hit: narrow(hit) if is_phone(hit) else wide(hit), 400),
    "by client hint": (
        lambda hit: narrow(hit) if hit.headers["Sec-CH-UA-Mobile"] == "?1" else wide(hit),
        400,
    ),
    "iPhone only": (lambda hit: narrow(hit) if "iPhone" in hit.headers["User-Agent"] else wide(hit), 400),
    "too tangled to parse": (lambda hit: "<ul><li>" * 200_000, 500),
    "phones are refused": (lambda hit: Reply("No", status=403) if is_phone(hit) else wide(hit), 500),
    "phones are challenged": (
        lambda hit: "<title>Just a moment...</title>" if is_phone(hit) else wide(hit),
        500,
    ),
}
PARTS = {
    "/a.css": Reply("@import url(b.css);", "text/css"),
    "/b.css": Reply("@import 'a.css'; @media (400px <= width) {}", "text/css"),
    "/sniff.js": script(SNIFF),
}


def probe(archive, *arguments):
    done = webkeep("mobile", "-a", archive, "--json", *arguments)
    return list(map(json.loads, done.stdout.splitlines()))


def test_each_method_is_named(serve, archive):
    sites = {name: site_of(serve, page, **PARTS) for name, (page, _) in SITES.items()}
    found = dict(
        zip(SITES, probe(archive, "--no-screenshots", *(site.url for site in sites.values())), strict=True)
    )
    assert {name: each["reason"]["code"] for name, each in found.items()} == {
        name: code for name, (_, code) in SITES.items()
    }
    assert found["iPhone only"]["user_agent"] == IPHONE.user_agent
    assert found["alternate over responsive"]["markers"] == {
        "vary": False,
        "alternate": True,
        "canonical": True,
    }
    assert found["script redirect"]["mobile_url"] == sites["script redirect"].url + "m/"
    assert (found["phones are refused"]["method"], found["phones are refused"]["error"]) == (
        None,
        "as a phone, it answered with status 403",
    )
    assert [is_phone(hit) for hit in sites["plain"].hits_of("/")] == [False, True, True]


def sitemap_site(serve):
    def sitemap(hit):
        entries = "".join(
            f"<url><loc>{site.url}{name}</loc><x:link {FOR_PHONES} href='{site.url}m/{name}'/></url>"
            for name in ("", "z")
        )
        return Reply(f"<urlset xmlns:x='http://www.w3.org/1999/xhtml'>{entries}</urlset>", "text/xml")

    site = site_of(serve, lambda hit: wide(hit, "<link rel=amphtml href=/amp>"), **{"/sitemap.xml": sitemap})
    return site


def test_findings_are_cached_pictured_and_outlive_the_catalog(serve, archive, library):
    site = sitemap_site(serve)
    (first,) = probe(archive, site.url)
    assert (first["reason"]["code"], first["amp_url"]) == (304, site.url + "amp")
    webkeep("reindex", "-a", archive)
    site.hits.clear()
    assert (probe(archive, site.url), site.hits) == ([first], [])
    assert probe(archive, site.url, "--user-agent", "Pocket/1")[0]["user_agent"] == "Pocket/1"
    assert probe(archive, site.url, "--max-age", "0")[0]["time"] > first["time"]
    assert ask(library() + "/mobile").text.count("/thumbnail?") == 2


def phone_paths(archive, site):
    with Archive(archive) as opened:
        return {
            each.url.removeprefix(site.origin)
            for each in opened.captures(Selection(device="phone", status="200"))
        }


@pytest.mark.parametrize("name", ["dynamic", "iPhone only", "server redirect", "alternate over responsive"])
def test_a_crawl_gets_both_versions(serve, crawl, archive, name):
    site = site_of(serve, SITES[name][0])
    assert crawl(site.url, mobile="auto").is_complete
    prefix = "/" if SITES[name][1] == 400 else "/m/"
    assert {prefix, prefix + "a", prefix + "b", "/small.png"} <= phone_paths(archive, site)
    assert {"/", "/a", "/b", "/wide.png"} <= held(archive, site)


def test_the_pages_that_a_crawls_probes_store_have_their_titles(serve, crawl, archive):
    crawl(serve({"/": "<title>Home</title>"}).url, mobile="auto")
    with Archive(archive) as opened:
        pages = [each for each in opened.captures() if each.media_type == "text/html" and each.status == 200]
    assert len(pages) > 1
    assert {each.title for each in pages} == {"Home"}


def test_a_seed_is_probed_though_a_link_from_elsewhere_overtakes_it(serve, crawl, archive):
    def seed(hit):
        until(lambda: "/later" in site.paths)
        return "<title>Home</title>"

    site = serve({"/": seed, "/sooner": links("/later"), "/later": "Later"})
    other = serve({"/": links(site.url + "sooner")})
    crawl(site.url, other.url, mobile="auto")
    assert phone_paths(archive, site) == {"/", other.url}


def test_a_crawl_follows_a_sitemaps_annotations(serve, crawl, archive):
    site = sitemap_site(serve)
    crawl(site.url, mobile="auto")
    assert {"/m/", "/m/a"} <= phone_paths(archive, site)


def test_only_the_section_that_differs_is_crawled_twice(serve, crawl):
    def page(hit):
        more = links("/shop/", "/shop/a", *(f"/s{n}/" for n in range(20)))
        return (
            narrow(hit, more)
            if is_phone(hit) and hit.path.startswith("/shop/")
            else wide(hit, VIEWPORT + more)
        )

    site = site_of(serve, page)
    crawl(site.url, mobile="auto", connections=1)
    as_phone = {hit.path for hit in site.hits if is_phone(hit) and "." not in hit.path}
    assert {"/shop/", "/shop/a", "/shop/b"} <= as_phone
    assert len(as_phone) == 3 + 4


def test_a_cookie_keeps_no_desktop_in_the_phones_version(serve, crawl):
    def page(hit):
        is_small = is_phone(hit) or "view=m" in hit.headers.get("Cookie", "")
        onward = links(f"/{len(hit.path) % 30 * 'x'}x")
        return Reply(narrow(hit, onward), headers={"Set-Cookie": "view=m"}) if is_small else wide(hit, onward)

    site = site_of(serve, page)
    crawl(site.url, mobile="auto")
    assert {is_phone(hit) for hit in site.hits if hit.headers["Cookie"]} == {True}


def test_another_site_that_phones_are_sent_to_is_not_crawled(serve, crawl):
    other = serve({"*": lambda hit: prose(hit.path) + links("x", "y")})
    site = site_of(
        serve, lambda hit: redirect(f"http://localhost:{other.port}/app/") if is_phone(hit) else wide(hit)
    )
    crawl(site.url, mobile="auto")
    assert set(other.paths) == {"/app/"}


@pytest.mark.parametrize(
    ("mode", "devices"), [("never", {False}), ("always", {False, True}), ("only", {True})]
)
def test_modes(serve, crawl, mode, devices):
    site = site_of(serve, wide)
    assert crawl(site.url, mobile=mode, mobile_user_agent="Mine Mobile").is_complete
    assert set(map(is_phone, site.hits_of("/b"))) == devices
    assert {hit.headers["User-Agent"] for hit in site.hits if is_phone(hit)} <= {"Mine Mobile"}


def test_a_stopped_crawl_resumes_both_versions(serve, crawl, archive):
    site = site_of(serve, SITES["dynamic"][0])
    assert any(crawl(site.url, mobile="auto", max_pages=1).is_complete for _ in range(9))
    assert {"/", "/a", "/b"} <= phone_paths(archive, site)


def test_a_responsive_page_is_shown_at_a_phones_size_from_the_archive(serve, browse, archive):
    page = VIEWPORT + scripted("show(innerWidth < 500 ? 'narrow' : 'broad')")
    site = serve({"/": VIEWPORT + links("a"), "/a": page, "*": by_extension})
    browse(site.url, mobile="auto")
    assert {"/narrow.png", "/broad.png"} <= held(archive, site)
    assert len(site.hits_of("/a")) == 1
    assert webkeep("verify", "-a", archive, "--device", "phone").returncode == 0
    assert browse(site.url, mobile="auto").report.changes["gone"] == 0


def test_replay_never_mixes_the_versions(serve, crawl, archive):
    def page(hit):
        if is_phone(hit):
            return None if hit.path == "/b" else narrow(hit, links("/p"))
        return None if hit.path == "/p" else wide(hit)

    site = site_of(serve, page)
    crawl(site.url, mobile="auto", exclude=["/b$"])
    crawl(site.url + "b", scope="page")
    with Archive(archive) as opened:
        matcher = Matcher(opened)
        assert [matcher.find(Wanted(site.url + "a", device=each)).device for each in (None, "phone")] == [
            None,
            "phone",
        ]
        assert matcher.find(Wanted(site.url + "b", device="phone")) is None
        assert matcher.find(Wanted(site.url + "p")) is None
    for device in ("desktop", "phone"):
        assert ("(as a phone)" in printed_by("list", "-a", archive, "--device", device)) == (
            device == "phone"
        )


def test_one_url_replays_as_two_pages(serve, crawl, library, chromium, tab):
    site = site_of(serve, SITES["dynamic"][0])
    crawl(site.url, mobile="auto")
    address = f"{library()}/web/{site.url}"

    def shows(page, words):
        expect(content(page).locator("h1")).to_have_text(words)
        return content(page)

    with chromium.new_context(user_agent=ANDROID.user_agent) as context:
        phone = context.new_page()
        phone.goto(address)
        shows(phone, "Phone /")
    tab.goto(address)
    shows(tab, "Desktop /")
    tab.get_by_role("button", name="Phone").click()
    shows(tab, "Phone /").locator("a").nth(1).click()
    shows(tab, "Phone /a")
    assert tab.locator("iframe").bounding_box()["width"] == 390
    expect(tab.locator(".address")).to_have_text(site.url + "a")
    tab.get_by_role("button", name="Phone").click()
    shows(tab, "Desktop /a")


def test_the_service(serve, library):
    site = site_of(serve, SITES["server redirect"][0])
    base = library(allow_private=True)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(ask, [f"{base}/mobilefinder?url={site.url}"] * 6))
    assert sum(not is_phone(hit) for hit in site.hits_of("/")) == 2
    root = ElementTree.fromstring(answers[0].body)
    assert [
        each.tag for each in root.iter()
    ] == "mobileFinder url mobileUrl reason code message useragent timeAccessed".split()  # noqa: SIM905
    assert [root.findtext(each) for each in ("mobileUrl", "reason/code", "reason/message")] == [
        site.url + "m/",
        "300",
        "Server redirect",
    ]
    as_json = json.loads(ask(f"{base}/mobilefinder?url={site.url}", Accept="application/json").body)
    described = json.loads(ask(base + "/openapi.json").body)["components"]["schemas"]["Verdict"]["properties"]
    assert set(as_json) == set(described)
    for query, cause in (
        ("", "Name a page"),
        ("url=a b", "host name"),
        ("url=ftp://a.test", "http"),
        ("url=a.test&useragent=a%0Ab", "one line"),
    ):
        refused = ask(f"{base}/mobilefinder?{query.replace(' ', '+')}")
        assert (refused.status, cause in refused.text) == (400, True)
    site.hits.clear()
    assert (ask(f"{library()}/mobilefinder?url={site.url}a").status, site.hits) == (403, [])


def test_a_survey_and_heritrix(serve, archive, tmp_path):
    sites = [
        site_of(serve, SITES[name][0])
        for name in ("plain", "container", "container", "dynamic", "server redirect")
    ]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hosts = [*(site.host for site in sites), f"127.0.0.1:{closed.getsockname()[1]}"]
        (tmp_path / "ranking.csv").write_text(
            "rank,domain\n" + "".join(f"{n},{host}\n" for n, host in enumerate(hosts, 1))
        )
        command = [
            "mobile",
            "-a",
            archive,
            "--seeds",
            tmp_path / "ranking.csv",
            "--survey",
            tmp_path / "out.html",
        ]
        assert webkeep(*command, "--sample", 3).returncode == 0
        assert webkeep(*command, "--heritrix", tmp_path / "jobs").returncode == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").open()))
    assert [row["method"] for row in rows] == [
        "none",
        "responsive",
        "responsive",
        "dynamic",
        "separate",
        "error",
    ]
    assert all(len(site.hits_of("/")) == 3 for site in sites[:3])
    assert all(
        part in (tmp_path / "out.html").read_text()
        for part in ("80% (4 of 5)", "62% in 2014", "50% (2 of 4)")
    )
    assert (tmp_path / "jobs/mobile-seeds.txt").read_text().split() == [sites[3].url, sites[4].url + "m/"]
    assert "@OPERATOR_CONTACT_URL@" in (tmp_path / "jobs/mobile.properties").read_text()
    (tmp_path / "job/action").mkdir(parents=True)
    webkeep(*command, "--heritrix", tmp_path / "job")
    assert [each.read_text().split() for each in (tmp_path / "job/action").glob("*.seeds")] == [
        [sites[3].url, sites[4].url + "m/"]
    ]
    assert "overwrite" in webkeep(*command[:-1], tmp_path / "ranking.html").stderr
