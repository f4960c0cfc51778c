"""Our files in other tools: real pywb, and the loader of collections in ReplayWeb.page's wabac."""

import base64
import hashlib
import json
import shutil
import time
import zlib
from contextlib import closing

import pytest
from playwright.sync_api import expect

from webkeep import AccessRule, Archive, Library, Selection
from webkeep.archive.packing import pack_resource, pack_unsearched
from webkeep.archive.writer import Writer
from webkeep.extract.coding import zstd
from webkeep.model import clock
from webkeep.model.exchange import Exchange
from webkeep.web.sandbox import _WABAC

from support.archives import records, warcs
from support.client import ask
from support.commands import printed_by
from support.site import Reply, links
from support.warcs import bring_in, fill, record, response
from support.wayback import Wayback

CODED = {"zstd": zstd.compress(b"<h1>By zstd</h1>"), "deflate": zlib.compress(b"<h1>By deflate</h1>")}
PAGES = {"steady": "Steady", "twin": "Steady", "zstd": "By zstd", "deflate": "By deflate", "list": "The list"}
LOADER = """async (name) => {
    await navigator.serviceWorker.register('sw.js');
    const worker = (await navigator.serviceWorker.ready).active;
    worker.postMessage({ msg_type: 'addColl', name, file: { sourceUrl: new URL(name + '.wacz', location).href } });
    navigator.serviceWorker.startMessages();
    await new Promise((resolve, reject) => navigator.serviceWorker.onmessage = ({ data }) =>
        data.msg_type == 'collAdded' ? resolve() : data.error && reject(data.error));
}"""
VERIFIED = """new Promise((resolve) => indexedDB.open('db:c').onsuccess = ({ target }) =>
    target.result.transaction('verification').objectStore('verification').getAll().onsuccess = (all) => resolve(all.target.result))"""


def store(archive, url, method, sent, answer, header="", vary="Accept"):
    """As a page's script would have asked."""
    request = f"{method} / HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\n{header}"
    request += f"Content-Length: {len(sent)}\r\n\r\n"
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nVary: {vary}\r\n\r\n".encode()
    exchange = Exchange(
        url, clock.now(), request.encode(), head, 200, answer.encode(), request_body=sent.encode()
    )
    with Archive(archive) as opened, closing(Writer(opened, "scripts", {})) as writer:
        others = [
            pack_resource(f"urn:{kind}:{url}", clock.now(), "text/html", b"No page")
            for kind in ("dom", "websockets")
        ]
        writer.store([pack_unsearched(exchange, False), *others])


@pytest.fixture
def site(serve, crawl, archive):
    """Crawled twice. Its scripts posted to a page's address, and asked for that page in a way of their own."""
    steady = Reply("<h1>Steady</h1>", headers={"ETag": '"1"'})
    routes = {"/": links(*PAGES), "/list": "<h1>The list</h1>"}
    routes |= dict.fromkeys(
        ("/steady", "/twin"), lambda hit: Reply(status=304) if hit.headers["If-None-Match"] else steady
    )
    routes |= {f"/{name}": Reply(body, headers={"Content-Encoding": name}) for name, body in CODED.items()}
    site = serve(routes)
    for _ in range(2):
        crawl(site.url)
        time.sleep(1)  # Other tools know only seconds.
        for number in (1, 2):
            store(archive, site.url + "list", "POST", f"page={number}", f'"answer {number}"')
        store(archive, site.url + "list", "GET", "", '"a variant"', "RSC: 1\r\n")
    return site


def test_pywb_replays_our_own_files_an_export_and_our_rules(site, archive, servers, tmp_path):
    with Library(archive) as library:
        library.export(tmp_path / "all.warc.gz")
        library.add_rule(AccessRule(site.url + "steady", "Withdrawn"))
        library.export_rules(tmp_path / "rules.aclj")
    files = {"own": warcs(archive), "export": [tmp_path / "all.warc.gz"], "ruled": [tmp_path / "all.warc.gz"]}
    pywb = servers(Wayback(tmp_path, files, {"ruled": (tmp_path / "rules.aclj").read_text()}))
    for name in ("own", "export"):
        start = f"{pywb.url}/{name}/id_/{site.url}"
        plain = {path: ask(start + path) for path in PAGES if name == "export" or path not in CODED}
        assert {path: (each.status, each.text) for path, each in plain.items()} == {
            path: (200, f"<h1>{PAGES[path]}</h1>") for path in plain
        }
        form = {"Content_Type": "application/x-www-form-urlencoded"}
        assert [ask(start + "list", body=f"page={n}", **form).text for n in (1, 2)] == [
            '"answer 1"',
            '"answer 2"',
        ]
    assert [ask(f"{pywb.url}/ruled/id_/{site.url}{path}").status for path in ("steady", "twin", "list")] == [
        451,
        451,
        200,
    ]


def test_wabac_loads_a_signed_wacz(site, archive, serve, tab, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    printed_by("export", "wacz", tmp_path / "c.wacz", "-a", archive, "--sign")
    files = {"/c.wacz": Reply((tmp_path / "c.wacz").read_bytes(), "application/zip")}
    viewer = serve(
        {"/": "<iframe></iframe>", "/sw.js": Reply(_WABAC.read_bytes(), "text/javascript"), **files}
    )
    site.stop()
    tab.goto(viewer.url)
    tab.evaluate(LOADER, "c")
    for path, words in PAGES.items():
        tab.locator("iframe").evaluate("(frame, url) => frame.src = url", f"/w/c/2100mp_/{site.url}{path}")
        tab.frames[1].wait_for_url(f"**/{path}")
        expect(tab.frame_locator("iframe").locator("h1")).to_have_text(words)
    posting = (
        "fetch('/list', { method: 'POST', body: new URLSearchParams({ page: 2 }) }).then((r) => r.text())"
    )
    assert tab.frames[1].evaluate(posting) == '"answer 2"'
    matched = {each["id"]: each["matched"] for each in tab.evaluate(VERIFIED)}
    assert [is_so for name, is_so in matched.items() if name.endswith("signature")] == [True]


@pytest.mark.parametrize("kind", ["warc", "wacz"])
def test_an_export_loses_nothing_and_says_what_it_changed(site, archive, tmp_path, kind):
    (tmp_path / "warcs").mkdir()
    said = printed_by("export", kind, file := tmp_path / "warcs" / f"a.{kind}.gz", "-a", archive)
    assert "Decoded 2 files" in said
    printed_by("import", file, "-a", tmp_path / "other")
    with Archive(archive) as one, Archive(tmp_path / "other") as other:
        own, brought = (
            {
                (c.url, c.time, c.method, c.status, c.variant, b"".join(each.content(c)))
                for c in each.captures()
            }
            for each in (one, other)
        )
    assert own == brought
    written = records(tmp_path / "other", "response", "revisit")
    assert {each.fields["Webkeep-Decoded"] for each in written} == {None, "zstd", "deflate"}
    assert sum("304" in (each.fields["Webkeep-Not-Modified"] or "") for each in written) == 2


def test_a_router_s_data_is_kept_from_tools_that_would_give_it_for_any_way_there(archive, tmp_path):
    url = "http://a.test/birds"
    fill(archive, response(url, "Birds"))
    for way in ("home", "notes"):
        store(
            archive, f"{url}?_r={way}", "GET", "", f'"from {way}"', f"Router-State: {way}\r\n", "Router-State"
        )
        store(
            archive,
            f"{url}?page={way}",
            "GET",
            "",
            f'"page {way}"',
            "X-Requested-With: x\r\n",
            "X-Requested-With",
        )
    printed_by("export", "warc", file := tmp_path / "a.warc.gz", "-a", archive)
    keys = [line.split()[0] for line in printed_by("warc", "index", file).splitlines()]
    assert [each.partition("?")[2] for each in keys if each.startswith("test,a)/birds?")] == [
        "page=home",
        "page=notes",
    ]
    bring_in(tmp_path / "other", file.read_bytes())
    assert printed_by("show", f"{url}?_r=home", "-a", tmp_path / "other") == '"from home"'


def test_what_the_first_release_wrote_is_exported_right(archive, tmp_path):
    url, page = "http://a.test/", response("http://a.test/", "<h1>Steady</h1>")
    profile = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
    pointer = {"Refers_To_Target_URI": url, "Refers_To_Date": "2020-01-01T00:00:00Z", "Profile": profile}
    confirmed = record("revisit", url, b"HTTP/1.1 304 Not Modified\r\n\r\n", "2021-01-01", **pointer)
    request = record("request", url, b"POST / HTTP/1.1\r\n\r\na=1", "2022-01-01", Concurrent_To="<urn:x:1>")
    answer = record("response", url, b"HTTP/1.1 200 OK\r\n\r\n{}", "2022-01-01", Record_ID="<urn:x:1>")
    fill(archive, page, confirmed, request, answer)
    (tmp_path / "warcs").mkdir()
    with Library(archive) as library:
        library.export(tmp_path / "warcs/a.warc.gz", Selection(since="2021"))
    *_, posted, sent, revisit = records(tmp_path)
    assert (posted.type, sent.fields["WARC-Concurrent-To"]) == ("response", posted.fields["WARC-Record-ID"])
    assert (revisit.http.get_statuscode(), revisit.fields["WARC-Profile"]) == ("200", profile)


@pytest.mark.parametrize("algorithm", ["sha256", "sha1"])
def test_an_index_has_its_digests_in_base32(serve, crawl, archive, library, tmp_path, algorithm):
    site = serve({"/": links("a", "b"), "/a": "Same", "/b": "Same"})
    crawl(site.url)
    digest = base64.b32encode(hashlib.new(algorithm, b"Same").digest()).decode()
    printed_by("export", "warc", file := tmp_path / "a.warc.gz", "-a", archive, "--digest", algorithm)
    for arguments in ([file], [*warcs(archive), "--digest", algorithm]):
        assert printed_by("warc", "index", *arguments, "--format", "cdx").count(f" {digest} ") == 2
        assert printed_by("warc", "index", *arguments).count(f'"{algorithm}:{digest}"') == 2
    assert bring_in(tmp_path / "other", file.read_bytes())[0].problems == []
    shutil.rmtree(archive)
    answer = ask(f"{library(tmp_path / 'other')}/cdx?url={site.url}b&output=json")
    assert json.loads(answer.text)["digest"] == digest
