"""One URL may have several answers. Each is kept, and goes to the request that would have got it."""

import io
import shutil
import zipfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from warcio import ArchiveIterator

from webkeep import Archive, Selection
from webkeep.archive.captures import as_a_reader_gets
from webkeep.archive.views.pages import PageQuery, Pages
from webkeep.export.choice import Choice
from webkeep.model import clock
from webkeep.policy import variants
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.restrictions.readable import Readable

from support.archives import everything_in, webkeep
from support.reading import content
from support.site import Reply, Site, by_extension, data, script, scripted
from support.static import Static
from support.warcs import fill, record, response

PICTURE = Reply("<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>", "image/svg+xml")
APP = """const say = (text) => document.querySelector('output').append(`[${text}]`), shows = document.querySelector('a').getAttribute('href');
say((await (await fetch(shows, {headers: {Accept: 'application/json'}})).json()).heading);
const request = new XMLHttpRequest();
request.open('GET', shows);
request.setRequestHeader('HX-Request', 'true');
await new Promise((resolve) => { request.onload = resolve; request.send() });
say(request.responseText.includes('<title') ? 'page' : 'fragment');
const counted = await fetch('/co' + 'unt', {headers: {Range: '0-9'}});
say(counted.headers.get('content-range'));
const picture = Object.assign(new Image(), {src: '/sh' + 'ot'});
say(await picture.decode().then(() => 'picture', () => 'broken'))"""
OPTIONS = [
    "--max-rate",
    0,
    "--mobile",
    "never",
    "--no-check",
    "--no-sitemaps",
    "-H",
    "X-Tenant: a",
    "-H",
    "X-Wing: b",
]


def shows(hit):
    if hit.headers["Accept"] == "application/json":
        reply = data({"heading": "Exhibitions"})
    else:
        reply = Reply(
            "<h1>Only part</h1>" if hit.headers["HX-Request"] else "<title>Shows</title><h1>The page</h1>"
        )
    reply.headers["ETag"] = tag = f'"{len(reply.body)}"'
    return Reply(status=304, headers=reply.headers) if hit.headers["If-None-Match"] == tag else reply


def module(hit):
    return Reply(APP, "text/javascript", headers={"Access-Control-Allow-Origin": hit.headers["Origin"]})


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """Twice, so that the latest captures are revisit records."""
    store, archive = Site({"/app.js": module}), tmp_path_factory.mktemp("variants") / "archive"
    # The crawl first fetches app.js as a plain script. Only start.js shows that it is a module.
    home = f"<title>Home</title><output></output><a href=shows>Shows</a><a href=shot>Shot</a><link rel=preload as=script href={store.url}app.js>"
    site = Site(
        {
            "/": home + "<script src=start.js></script>",
            "/start.js": script(f"onload = () => import('{store.url}' + 'app.js')"),
            "/shows": shows,
            "/count": lambda hit: Reply(
                "[]", "application/json", 206, {"Content-Range": hit.headers["Range"] + "/42"}
            ),
            "/shot": lambda hit: (
                PICTURE if hit.headers["Accept"].startswith("image/") else "<title>About</title>"
            ),
        }
    )
    runs = []
    for _ in range(2):
        assert webkeep("crawl", site.url, "-a", archive, *OPTIONS).returncode == 0
        runs.append(site.hits_of("/shows")[len(runs) * 3 :])
    site.stop()
    store.stop()
    return SimpleNamespace(archive=archive, url=site.url, runs=runs)


@pytest.fixture
def url(crawled, archive):
    shutil.copytree(crawled.archive, archive)
    return crawled.url


def test_each_variant_is_fetched_once_and_revalidated_by_its_own_tag(crawled):
    tags = [sorted(hit.headers.get("If-None-Match", "") for hit in run) for run in crawled.runs]
    assert tags == [["", "", ""], ['"18"', '"26"', '"37"']]


def test_replay_gives_each_request_its_answer_with_its_headers_after_a_reindex_too(
    url, archive, library, tab
):
    def listed():
        with Archive(archive) as opened:
            return {(each.url, each.time, each.variant, each.media_type) for each in opened.captures()}

    before = listed()
    Archive.reindex(archive)
    assert listed() == before
    tab.goto(f"{library()}/web/{url}")
    page = content(tab)
    expect(page.locator("output")).to_have_text("[Exhibitions][fragment][0-9/42][picture]")
    page.get_by_text("Shows").click()
    expect(page.locator("h1")).to_have_text("The page")


def test_a_mirror_gives_scripts_their_variants(url, archive, tab, servers, tmp_path):
    webkeep("export", "mirror", tmp_path / "www", "-a", archive)
    tab.goto(servers(Static(tmp_path / "www")).url)
    expect(tab.locator("output")).to_contain_text("[Exhibitions][fragment]")
    tab.get_by_text("Shows").click()
    expect(tab.locator("h1")).to_have_text("The page")


def test_whatever_knows_only_urls_gets_the_page(url, archive, tmp_path):
    with Archive(archive) as opened:
        assert opened.find(url + "shows").title == "Shows"
        assert [each.title for each in opened.select(as_a_reader_gets(url + "shows"))] == ["Shows", "Shows"]
        (pages := Pages(opened)).update()
        assert [each.captures for each in pages.rows(PageQuery({"url": "shows"}), 9)] == [2]
    webkeep("export", "wacz", tmp_path / "site.wacz", "-a", archive)
    warc = io.BytesIO(zipfile.ZipFile(tmp_path / "site.wacz").read("archive/data.warc.gz"))
    answers = (each for each in ArchiveIterator(warc) if each.rec_type in ("response", "revisit"))
    assert {
        each.http_headers["ETag"] for each in answers if each.rec_headers["WARC-Target-URI"] == url + "shows"
    } == {'"37"'}


def test_a_purged_page_takes_its_variants_along(url, archive):
    assert webkeep("purge", url + "shows", "--yes", "-a", archive).returncode == 0
    assert not any(each in everything_in(archive) for each in (b'"Exhibitions"', b"Only part", b"The page"))


def asked(url, body, headers="", date="2020-01-01", **answer):
    request = f"GET / HTTP/1.1\r\n{headers or 'Accept: text/html,application/xhtml+xml,application/xml;q=0.9'}\r\n\r\n"
    return response(url, body, date, **answer) + record("request", url, request.encode(), date)


A, PAGE = "http://a.test/", "<title>Page</title>"
HX, XHR = "HX-Request: true", "X-Requested-With: XMLHttpRequest"
IMPORTED = [
    asked(A + "both", PAGE),
    asked(A + "both", "Fragment", HX + "\r\nHX-Trigger: next", "2020-01-02"),
    asked(A + "page", PAGE),
    asked(A + "varies", PAGE, Vary="Cookie, X-Requested-With"),
    *(
        asked(A + "list", f"List {n}", f"X-Page: {n}\r\nX-Request-Id: {n}", media_type="text/plain")
        for n in (1, 2)
    ),
    response(A + "data", "Old", "2019-01-01", media_type="text/plain"),
    asked(A + "data", "New", XHR, media_type="text/plain"),
]


@pytest.mark.parametrize(
    ("path", "headers", "answer"),
    [
        ("both", None, PAGE),
        ("both", {}, PAGE),
        ("both", {"HX-Request": "true", "HX-Trigger": "previous"}, "Fragment"),
        ("page", {"X-Requested-With": "XMLHttpRequest"}, PAGE),
        ("page", {"HX-Request": "true"}, None),  # This header changed the answer of /both.
        ("varies", {"X-Requested-With": "XMLHttpRequest"}, None),
        ("varies", {}, PAGE),
        ("list", {"X-Page": "1", "X-Request-Id": "2"}, "List 1"),
        ("list", {"X-Page": "3"}, None),
        ("data", None, "New"),
    ],
)
def test_another_tool_s_requests_are_read_and_evidence_decides_what_may_stand_in(
    archive, path, headers, answer
):
    fill(archive, *IMPORTED)
    wanted = (
        Wanted(A + path)
        if headers is None
        else Wanted.asked("GET", A + path, headers.items(), b"", None, None)
    )
    with Archive(archive) as opened:
        capture = Matcher(opened).find(wanted)
        assert (capture and opened.document(capture).content.decode()) == answer


def test_another_crawl_s_way_of_asking_never_outweighs_time(archive):
    picture = "Accept: image/webp,*/*"
    fill(
        archive,
        response(A + "a", "Old", "2019-01-01", media_type="image/jpeg"),
        asked(A + "a", "New", picture, media_type="image/webp"),
        asked(A + "b", "Old", "Accept: */*", "2019-01-01", media_type="image/jpeg"),
        asked(A + "b", "New", picture, status=404),
    )
    with Archive(archive) as opened:
        for url in (A + "a", A + "b"):
            then = Matcher(opened).find(Wanted(url, clock.period("2019"), variant=variants.IMAGE))
            assert [opened.document(each).content for each in (then, opened.find(url))] == [b"Old", b"New"]
        choice = Choice(opened, Readable(opened), Selection(), for_replay=True)
        assert [each not in choice.variants for each, _ in choice.in_order()] == [True] * 4


def test_a_credential_that_is_known_only_later_is_taken_out_of_variants(serve, browse, archive):
    token = "Qx7Lm2Pz9Kd4Vb8Nr3Ty6Hs1"
    source = f"const it = '{token[:9]}' + '{token[9:]}'; get('a', {{headers: {{'X-Member': it}}}})"
    source += ".then(() => get('b', {headers: {Authorization: 'Bearer ' + it}}))"
    site = serve({"/": scripted(source), "*": by_extension})
    browse(site.url, user="me:open-sesame")
    assert site.hits_of("/a.json")[0].headers["X-Member"] == token
    assert token.encode() not in everything_in(archive)


NAMES = st.sampled_from(
    ["Accept", "Origin", "X-A", "x-b", "Range", "Cookie", "Authorization", "X-CSRF-Token", "Referer"]
)


@given(st.dictionaries(NAMES, st.text(max_size=20)))
def test_a_variant_is_one_line_without_credentials_whatever_the_order(headers):
    variant = variants.variant_of(headers.items())
    assert variant == variants.variant_of(reversed(headers.items()))
    assert variant.isprintable()
    assert variant.isascii()
    assert variants.headers_of(variant).keys() <= {"accept", "origin", "x-a", "x-b", "range"}
