"""Crawling again."""

import json
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from webkeep import Archive, Crawl, Settings
from webkeep.model import clock
from webkeep.model.headers import Headers
from webkeep.model.links import Hint
from webkeep.policy.freshness import DAY, is_due
from webkeep.status import seeds_of

from support.archives import held, records, webkeep
from support.site import Raw, Reply, by_extension, data, links, prose, redirect, script, scripted, text
from support.waiting import until


@pytest.fixture
def tagged(serve):
    """A site of `pages` that honours If-None-Match."""

    def start(pages):
        def answer(hit):
            reply = pages.get(hit.path) or (by_extension(hit) if hit.path.endswith(".png") else None)
            if reply is None:
                return None
            reply = Reply(reply) if isinstance(reply, str) else reply
            tag = f'"{zlib.crc32(str(reply.body).encode())}"'
            if hit.headers["If-None-Match"] == tag:
                return Reply(status=304, type=None)
            return Reply(reply.body, reply.type, headers={"ETag": tag, **reply.headers})

        return serve({"*": answer})

    return start


def test_a_recrawl_confirms_follows_and_sums_up(tagged, crawl, archive):
    pages = {
        "/": links("a", "b"),
        "/a": links("deep", "dropped"),
        "/b": links("c"),
        "/c": "c",
        "/deep": "1",
        "/dropped": "d",
    }
    site = tagged(pages)
    assert crawl(site.url).report.changes == {}
    pages.update({"/a": links("deep", "new"), "/new": "new", "/c": None})
    assert crawl(site.url).report.changes == {"new": 1, "changed": 1, "gone": 2, "unchanged": 3, "not due": 0}
    confirmed = [
        each for each in records(archive, "revisit") if " 304 " in (each.fields["Webkeep-Not-Modified"] or "")
    ]
    assert {each.url.removeprefix(site.origin) for each in confirmed} == {"/", "/b", "/deep"}
    assert all(each.fields["WARC-Profile"].endswith("server-not-modified") for each in confirmed)
    gone = webkeep("status", "-a", archive, "--show", "gone", "--json").stdout.splitlines()
    assert {json.loads(line)["url"] for line in gone} == {site.url + "c", site.url + "dropped"}

    def listed():
        with Archive(archive) as opened:
            return [(each, opened.head(each), b"".join(opened.content(each))) for each in opened.captures()]

    lists = [("--show", "gone"), ("--show", "all"), ()]
    name = json.loads(webkeep("status", "-a", archive, "--json").stdout)["crawls"][-1]["crawl"]
    reported = [
        webkeep("status", "-a", archive, "--crawl", name, *each).stdout.partition("\n")[2] for each in lists
    ]
    crawl(site.url)
    assert [
        webkeep("status", "-a", archive, "--crawl", name, *each).stdout.partition("\n")[2] for each in lists
    ] == reported
    before = listed()
    assert [each[2] for each in before if each[0].url.endswith("deep")] == [b"1"] * 3
    Archive.reindex(archive)
    assert listed() == before


def test_a_304_lends_the_headers_of_its_own_url(tagged, crawl, archive):
    site = tagged({"/": links("a", "b"), "/a": text("same"), "/b": Reply("same", "text/css")})
    crawl(site.url, connections=1)
    crawl(site.url)
    with Archive(archive) as opened:
        assert b"text/css" in opened.head(opened.find(site.url + "b"))


@pytest.mark.parametrize("fault", [Raw(), Reply("Back soon", status=503)])
@pytest.mark.parametrize("down", ["*", "/"])
def test_a_recrawl_during_an_outage_is_incomplete_and_resumes(serve, crawl, fault, down):
    routes = {"/": links("a", "b"), "/a": "a", "/b": "b"}
    site = serve(routes)
    crawl(site.host)
    site.routes = {down: fault}
    summary = crawl(site.host)
    assert "out of reach" in summary.report.crawl.reason
    assert "https" not in summary.seed_errors[0]
    assert not summary.report.changes.get("gone")
    site.routes = routes
    assert crawl(site.host).report.changes == {
        "new": 0,
        "changed": 0,
        "gone": 0,
        "unchanged": 3,
        "not due": 0,
    }


def test_both_schemes_of_a_seed_are_tried_again_on_resuming(serve, crawl, archive):
    # The other site is slow, so that it does not use up the limit before the seed has had its turn.
    other, site = (
        serve({"*": lambda hit: Reply(links(f"/{len(other.hits)}"), wait=0.15)}),
        serve({"*": Raw()}),
    )
    assert not crawl(site.host, other.url, max_pages=3).is_complete
    site.routes = {"/": "here"}
    assert not crawl(site.host, other.url, max_pages=3).seed_errors
    assert site.url in held(archive)


def test_a_crawl_is_run_again_under_the_scheme_that_answered(serve, crawl, archive, tls, ca_file):
    first = crawl(serve({"/": "here"}, tls=tls).host, ca_file=ca_file).report.crawl
    with Archive(archive) as opened:
        seeds = seeds_of(opened, first)
    assert crawl(*seeds, ca_file=ca_file).report.changes["unchanged"] == 1


def test_gone_needs_the_page_that_led_there_to_have_dropped_it(serve, crawl):
    pages = {
        "/": links("list", "old"),
        "/list": links("item"),
        "/old": links("moved"),
        "/moved": redirect("/deep"),
    }
    site = serve(pages | {"*": lambda hit: prose(hit.path) if hit.path in ("/item", "/deep") else None})
    crawl(site.url)
    site.routes |= {"/": links("list")}
    assert crawl(site.url).report.changes["gone"] == 2
    site.routes |= {"/list": Reply(status=500)}
    assert crawl(site.url).report.changes["gone"] == 0


def test_what_was_only_left_out_of_a_sample_is_not_gone(serve, crawl):
    site = serve({"*": lambda hit: "No events." + links(f"/cal?month={int(hit.query.get('month', 0)) + 1}")})
    first, second = crawl(site.url).report, crawl(site.url).report
    assert (second.pages < first.pages / 2, second.changes["gone"]) == (True, 0)


def test_stop_ends_the_rounds_too(serve, archive):
    site = serve({"*": lambda hit: Reply(prose(hit.path) + links(f"/{len(site.hits)}.html"), wait=0.05)})
    job = Crawl(site.url, archive, Settings(every=0.1, browser="never", mobile="never"))
    with ThreadPoolExecutor(1) as thread:
        rounds = thread.submit(list, job.rounds())
        until(lambda: site.paths)
        webkeep("stop", "-a", archive)
        try:
            assert len(rounds.result(60)) == 1
        finally:
            job.stop()


def test_no_reuse_asks_for_everything(tagged, crawl):
    site = tagged({"/": "a"})
    crawl(site.url)
    crawl(site.url, reuse=False)
    assert not any(hit.headers["If-None-Match"] for hit in site.hits)


def test_only_what_changed_is_rendered_again(tagged, browse, archive):
    pages = {
        "/": links("one", "two"),
        "/one": scripted(
            "get('list').then(n => {show(n); document.body.innerHTML += `<a href=/${n}.html>x</a>`})"
        ),
        "/two": "<body><script src=app.js></script>",
        "/app.js": script("new Image().src = 'old' + '.png'"),
        "/list.json": data("first"),
        "/first.html": prose(1),
    }
    site = tagged(pages)
    browse(site.url)
    site.hits.clear()
    again = browse(site.url).report
    assert (again.rendered.pages, again.rendered.unchanged, again.changes["gone"]) == (0, 2, 0)
    assert {"/first.png", "/first.html", "/old.png", "/list.json"} <= set(site.paths)
    assert webkeep("verify", site.url, "-a", archive).returncode == 0
    for change, loaded in (
        ({"/app.js": script("new Image().src = 'new' + '.png'")}, "/new.png"),
        ({"/list.json": data("second")}, "/second.png"),
    ):
        pages.update(change)
        assert browse(site.url).report.rendered.pages == 1
        assert loaded in held(archive, site)


def test_a_rendering_is_reused_with_what_it_was_refused_until_the_options_allow_that(
    tagged, browse, problems
):
    code = (
        "get('gone'); get('shut'); $('button').onclick = () => fetch('/fare', {method: 'POST', body: 'a=1'})"
    )
    robots = text("User-agent: webkeep\nDisallow: /shut")
    site = tagged({"/": scripted(code, "<button>Reckon</button>"), "/fare": data(1), "/robots.txt": robots})
    browse(site.url)
    listed = problems()
    assert {site.url + name for name in ("gone.json", "shut.json", "fare#POST")} == set(listed)
    assert (browse(site.url).report.rendered.unchanged, problems()) == (1, listed)
    assert browse(site.url, allow_post=["/fare"]).report.sent == {"POST": 1}


def sitemap(site, **entries):
    listed = "".join(f"<url><loc>{site.url}{name}</loc>{more}</url>" for name, more in entries.items())
    return Reply(f"<urlset xmlns='http://www.sitemaps.org/schemas/sitemap/0.9'>{listed}</urlset>", "text/xml")


def test_due_fetches_only_what_is_due(tagged, crawl):
    fresh, stale = {"Cache-Control": "max-age=9000"}, {"Cache-Control": "no-cache"}
    pages = {
        "/": Reply(links("fresh", "old", "edited", "always"), headers=fresh),
        "/fresh": Reply(links("stale"), headers=fresh),
    }
    pages |= {
        "/stale": Reply("s", headers=stale),
        "/old": Reply("o", headers=stale),
        "/edited": "e",
        "/always": "a",
        "/added": "n",
    }
    site = tagged(pages)
    entries = {"old": "<lastmod>2001-01-01</lastmod>", "always": "<changefreq>always</changefreq>"}
    pages["/sitemap.xml"] = sitemap(site, **entries)
    crawl(site.url)
    pages["/sitemap.xml"] = sitemap(
        site, **entries, added="", edited=f"<lastmod>{clock.iso(clock.now())}</lastmod>"
    )
    site.hits.clear()
    summary = crawl(site.url, due=True)
    assert sorted(site.paths) == ["/added", "/always", "/edited", "/stale"]
    assert (summary.is_complete, summary.report.changes["not due"], summary.report.changes["gone"]) == (
        True,
        3,
        0,
    )


@pytest.mark.parametrize(
    ("digests", "head", "hint", "days", "due"),
    [
        ("a", "", None, 0.5, False),
        ("a", "", None, 0.95, True),
        ("abc", "Cache-Control: max-age=999999", None, 0.01, True),
        ("aaaaaaaab", "", None, 3, False),
        ("aaaaaaaab", "", None, 5, True),
        ("aaaaaaaaa", "Cache-Control: no-cache", None, 5, False),
        ("a", "Expires: 0", None, 0.01, True),
        ("a", "", Hint(frequency="weekly"), 5, False),
        ("a", "", Hint(modified=-1), 31, True),
    ],
)
def test_when_a_url_is_due(digests, head, hint, days, due):
    versions = [(n * DAY * clock.SECOND, digest) for n, digest in enumerate(digests)]
    now = versions[-1][0] + int(days * DAY * clock.SECOND)
    assert is_due(versions, Headers(f"\n{head}".encode()), hint, now, DAY) == due


def test_every_goes_on_until_it_is_stopped(serve, archive):
    site = serve({"/": lambda hit: Reply(prose(hit.nth), headers={"Cache-Control": "no-cache"})})
    job = Crawl(site.url, archive, Settings(every=0.3, browser="never", mobile="never"))
    for number, summary in enumerate(job.rounds(), 1):
        assert summary.is_complete
        if number == 3:
            job.stop()
    assert len(site.hits_of("/")) == 3


def test_sitemap_priority_sets_the_order(tagged, crawl):
    pages = {"/": "home", **{f"/{name}": prose(name) for name in "abc"}}
    site = tagged(pages)
    pages["/sitemap.xml"] = sitemap(site, a="<priority>0.1</priority>", b="", c="<priority>1.0</priority>")
    crawl(site.url, connections=1)
    assert site.paths == ["/", "/c", "/b", "/a"]


@pytest.mark.parametrize(("hours", "is_open"), [((2, 4), False), ((-1, 1), True), ((2, 1), True)])
def test_visit_time(serve, crawl, hours, is_open):
    start, end = (time.strftime("%H%M", time.gmtime(time.time() + 3600 * each)) for each in hours)
    site = serve({"/robots.txt": text(f"User-agent: *\nVisit-time: {start}-{end}"), "/": "a"})
    reason = crawl(site.url).report.crawl.reason
    assert site.paths == ["/"] * is_open
    assert is_open or "allows visits only from" in reason
