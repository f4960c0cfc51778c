import json

import pytest

from webkeep import Archive, Settings
from webkeep.browser.source import BrowserRequest
from webkeep.model.headers import Headers
from webkeep.verify.copy import Part
from webkeep.verify.job import verify
from webkeep.verify.parts import Parts

from support.archives import everything_in, warcs, webkeep
from support.client import ask
from support.members import SESSION
from support.site import Raw, Reply, by_extension, data, links, redirect, script, scripted
from support.warcs import fill, record

HALF = Raw(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n[1, ")
PIXEL = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 1 1'><rect width='1' height='1'/></svg>"


@pytest.fixture
def site(serve):
    home = "<p></p><img src=photo.svg width=500><script src=app.js></script><script>start()</script>" + links(
        "other"
    )
    app = "function start() { document.querySelector('p').textContent = 'The tide is out'; fetch('/day.json?d=' + new Date().getMonth()) }"
    other = scripted(
        "show('absent/x'.slice(0, 6)); fetch('/count?r=' + crypto.randomUUID()); oops()", "<p>Other</p>"
    )
    routes = {
        "/absent.png": Reply(status=404),
        "/count": Reply(status=204),
        "/robots.txt": "<title>Any address</title><script>oops()</script>",
    }
    return serve(
        {
            "/": home,
            "/app.js": script(app),
            "/photo.svg": Reply(PIXEL, "image/svg+xml"),
            "/other": other,
            **routes,
            "*": by_extension,
        }
    )


def remove(archive, *urls):
    with Archive(archive) as opened:
        gone = sorted((opened.find(url) for url in urls), key=lambda capture: -capture.offset)
    for capture in gone:
        path = archive / "warcs" / capture.file
        content = path.read_bytes()
        path.write_bytes(content[: capture.offset] + content[capture.offset + capture.length :])


@pytest.mark.thorough
def test_a_sound_copy_passes_without_asking_the_site(site, browse, archive):
    browse(site.url, retries=0)
    asked = len(site.hits)
    found = verify(archive)
    home, other = (page for page in found.pages if not page.view)
    assert (found.is_broken, len(site.hits), home.text_likeness, home.picture_likeness > 0.99) == (
        False,
        asked,
        1,
        True,
    )
    assert {url.partition("?")[0].removeprefix(site.url) for url in other.excused} == {
        "absent.png",
        "count",
    }


@pytest.mark.parametrize("is_reindexed", [pytest.param(True, marks=pytest.mark.thorough), False])
def test_a_removed_script_and_image_are_named_and_patched(
    site, browse, archive, tmp_path, library, is_reindexed
):
    browse(site.url, retries=0)
    gone = [site.url + "app.js", site.url + "photo.svg"]
    remove(archive, *gone)
    if is_reindexed:
        (archive / "catalog.sqlite").unlink()
        Archive.reindex(archive)
    done = webkeep("verify", "-a", archive, site.url)
    assert (done.returncode, [f"missing {url}" in done.stdout for url in gone]) == (1, [True, True])
    if is_reindexed:
        assert "start is not defined" in done.stdout
        webkeep("report", "-a", archive, "-o", tmp_path / "report.html")
        for page in ((tmp_path / "report.html").read_text("utf-8"), ask(library() + "/report").text):
            assert (f"Missing: {gone[0]}" in page, page.count("data:image/jpeg")) == (True, 2)
    assert webkeep("verify", "-a", archive, "--patch", site.url).returncode == 0
    site.is_up = False
    again = json.loads(webkeep("verify", "-a", archive, site.url, "--json").stdout)
    assert (again["is_broken"], again["pages"][0]["text_likeness"]) == (False, 1)


def test_a_crawl_without_the_browser_is_shown_to_lack_what_scripts_load(serve, browse, archive):
    site = serve({"/": scripted("get('a').then(() => show('b'))"), "*": by_extension})
    browse(site.url, browser="never")
    assert verify(archive, [site.url]).pages[0].missing == [site.url + "a.json"]
    (page,) = verify(archive, [site.url], patch=True).pages
    assert (page.patched, page.is_broken) == ([site.url + "a.json", site.url + "b.png"], False)


def test_a_download_that_breaks_off_during_a_check_is_a_fault(serve, crawl, archive):
    site = serve({"/": "<p>Home", "/a.json": HALF})
    crawl(site.url)
    with Archive(archive) as opened:
        parts, url = Parts(opened, Settings(), is_signed_in=False), site.url + "a.json"
        crawl(url, retries=0)
        part = Part(BrowserRequest("GET", url, Headers(b"")), "empty", 200, (url, opened.find(url).time))
        assert parts.lack_of(part).cause == "its download broke off"


@pytest.mark.parametrize(
    ("fields", "is_a_fault"),
    [
        (b"Content-Type: text/javascript", True),
        (b"Content-Type: audio/mpeg\r\nContent-Length: 99", True),
        (b"Content-Type: audio/mpeg", False),
    ],
)
def test_a_download_that_stalled_is_a_fault_unless_it_may_be_a_stream(archive, fields, is_a_fault):
    url, block = "http://site.test/part", b"HTTP/1.1 200 OK\r\n" + fields + b"\r\n\r\nhalf"
    fill(archive, record("response", url, block, Truncated="time"))
    with Archive(archive) as opened:
        part = Part(BrowserRequest("GET", url, Headers(b"")), "empty", 200, (url, opened.find(url).time))
        assert Parts(opened, Settings(), is_signed_in=False).broke_off(part) == is_a_fault


@pytest.mark.thorough
def test_a_download_that_broke_off_is_a_fault_until_a_patch_gets_all_of_it(serve, browse, archive):
    site = serve({"/": scripted("fetch('/a' + '.json')"), "/a.json": HALF})
    browse(site.url, browser="never", retries=0)
    (page,) = verify(archive, [site.url], patch=True).pages
    assert (page.patched, page.causes) == ([], {site.url + "a.json": "its download broke off"})
    site.routes["/a.json"] = data([1, 2, 3])
    (page,) = verify(archive, [site.url], patch=True).pages
    assert (page.patched, page.is_broken) == ([site.url + "a.json"], False)


def test_a_changed_byte_is_found(serve, browse, archive):
    browse(serve({"/": Reply("plain " * 99, "text/plain")}).url)
    (path,) = warcs(archive)
    content = bytearray(path.read_bytes())
    content[-30] ^= 1
    path.write_bytes(content)
    assert "is damaged at byte" in verify(archive).damage[0]


def test_a_members_area_is_patched_as_a_member_or_not_at_all(serve, browse, archive, tmp_path):
    def for_members(hit):
        return data({"session": SESSION}) if SESSION in hit.headers.get("Cookie", "") else redirect("/login")

    site = serve({"/": scripted("get('a')"), "/a.json": for_members, "/login": "Sign in"})
    cookies = tmp_path / "cookies.txt"
    cookies.write_text(f"#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tm\t{SESSION}\n")
    browse(site.url, browser="never", cookies=cookies)
    (page,) = verify(archive, [site.url], patch=True).pages
    assert (page.missing, "--login" in page.problem) == ([site.url + "a.json"], True)
    done = webkeep("verify", "-a", archive, "--patch", site.url, "--cookies", cookies)
    assert (done.returncode, f"Patched: {site.url}a.json" in done.stdout) == (0, True)
    assert SESSION.encode() not in everything_in(archive)


def test_a_file_that_was_cut_between_records_is_found(serve, crawl, archive):
    site = serve({"/": Reply("plain", "text/plain")})
    crawl(site.url, sitemaps=False)
    with Archive(archive) as opened:
        last = opened.find(site.url)
    (path,) = warcs(archive)
    path.write_bytes(path.read_bytes()[: last.offset + last.length])
    assert "though it had" in verify(archive).damage[0]
    assert "though it had" in Archive.reindex(archive).problems[0]
