"""Recording in a real window."""

import io
import stat

import av
from PIL import Image
from playwright.sync_api import expect

from webkeep import Archive

from support.archives import everything_in, held, records, webkeep
from support.reading import content, until_width
from support.recorder import visits_in
from support.site import Reply, by_extension, data, picture, scripted
from support.waiting import until


def test_three_tabs_on_two_sites_replay_with_their_text_and_images(
    window, serve, tls, ca_file, archive, library, tab
):
    built = "fetch('/wo' + 'rds').then(r => r.json()).then(words => $('h1').innerText = words)"
    sizes = '<img src=/a.png srcset="/a.png 1x, /large.png 3x"><a href=/next target=_blank>Next</a>'
    plain = serve(
        {
            "/": f"<title>First</title><h1>Herons</h1>{sizes}",
            "/next": "<h1>Egrets</h1><img src=/large.png?b>",
            "/a.png": picture(11),
            "/large.png": picture(33),
        }
    )
    secure = serve(
        {"/": scripted(built, "<h1></h1><img src=/c.png>"), "/words": data("Terns"), "/c.png": picture(7)},
        tls=tls,
    )
    open_window = window("--ca-file", ca_file, plain.url)
    open_window.tab.click("text=Next")
    until(lambda: plain.hits_of("/large.png?b"))
    expect(open_window.new_tab(secure.url).locator("h1")).to_have_text("Terns")
    open_window.wait_for(lambda: len(visits_in(archive)) == 3)
    open_window.stop()
    plain.stop()
    secure.stop()

    first, second, third = visits_in(archive)
    assert (first.url, first.title, second.came_from, third.came_from) == (
        plain.url,
        "First",
        plain.url,
        None,
    )
    assert first.seconds > 0
    assert plain.url + "large.png" in held(archive)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o700
    with Archive(archive) as opened:
        assert opened.made_of("text", secure.url) == b"Terns"
        assert opened.made_of("thumbnail", secure.url)
    address = library()
    for url, words, width in (
        (plain.url, "Herons", 11),
        (plain.url + "next", "Egrets", 33),
        (secure.url, "Terns", 7),
    ):
        tab.goto(f"{address}/web/{url}")
        expect(content(tab).locator("h1")).to_have_text(words)
        until_width(content(tab).locator("img"), width)


def test_an_unchanged_page_is_stored_once_and_a_changed_part_makes_a_version(window, serve, archive):
    site = serve(
        {
            "/": "<title>Same</title><img src=/a.png><img src=/b.png>",
            "/a.png": picture(1),
            "/b.png": picture(2),
        }
    )
    open_window = window()
    for _ in range(20):
        open_window.tab.goto(site.url)
    open_window.wait_for(lambda: len(visits_in(archive)) == 20)
    open_window.stop()
    assert [each.type for each in records(archive, "response", "revisit") if each.url == site.url] == [
        "response"
    ]
    assert len({each.version for each in visits_in(archive)}) == 1

    site.routes["/b.png"] = picture(3)
    open_window = window()
    open_window.tab.goto(site.url)
    open_window.stop()
    bodies = [
        each.url.removeprefix(site.url) for each in records(archive, "response") if "favicon" not in each.url
    ]
    assert sorted(bodies) == ["", "a.png", "b.png", "b.png"]
    webkeep("reindex", "-a", archive)
    visits = visits_in(archive)
    assert (len(visits), len({each.version for each in visits})) == (21, 2)


def test_what_comes_from_the_cache_is_stored_again_after_a_purge(window, serve, archive):
    cached = picture(4)
    cached.headers["Cache-Control"] = "max-age=9999"
    site = serve({"/one": "<img src=/logo.png>", "/two": "<img src=/logo.png>Two", "/logo.png": cached})
    open_window = window(site.url + "one")
    open_window.wait_for(lambda: archive.exists() and visits_in(archive))
    open_window.tab.goto("about:blank")
    assert webkeep("purge", "*", "--yes", "-a", archive).returncode == 0
    open_window.tab.goto(site.url + "two")
    open_window.stop()
    assert {"/two", "/logo.png"} <= held(archive, site)


def test_routes_are_visits_and_secrets_and_skipped_sites_leave_no_trace(window, serve, archive):
    other = serve({"*": by_extension})
    bank = serve({"/": f"<meta name=referrer content=no-referrer>BALANCE<img src={other.url}for-bank.png>"})
    form = "<form method=post action=/in><input name=x type=password><input name=y><button>Go</button></form>"
    welcome = Reply("Hello s3ss10nAbCdEfGh77", headers={"Set-Cookie": "m=s3ss10nAbCdEfGh77; HttpOnly"})
    site = serve({"/": form + "<a onclick=\"history.pushState(0,'','#/inbox')\">Inbox</a>", "/in": welcome})
    open_window = window("--skip", bank.host, site.url)
    tab = open_window.tab
    tab.click("text=Inbox")
    tab.fill("[name=x]", "opensesame")
    tab.fill("[name=y]", "4242 4242 4242 4242")
    tab.click("text=Go")
    expect(tab.locator("body")).to_contain_text("Hello")
    tab.goto(bank.url)
    open_window.stop()
    assert site.hits_of("/in")[0].body == b"x=opensesame&y=4242+4242+4242+4242"
    assert [each.url.removeprefix(site.url) for each in visits_in(archive)] == ["", "#/inbox", "in"]
    stored = everything_in(archive / "warcs")
    assert b"x=[masked]&y=[masked]" in stored
    assert other.paths == ["/for-bank.png"]
    assert not [word for word in (b"opensesame", b"s3ss10n", b"BALANCE", b"for-bank") if word in stored]


def test_a_public_page_cannot_reach_this_machine_and_a_bad_certificate_is_refused(
    window, serve, proxy_to, tls
):
    router, forged = serve({"*": "Router"}), serve({"/": "Forged"}, tls=tls)
    tries = (
        f"<img src={router.url}a referrerpolicy=no-referrer><iframe src={router.url}b></iframe><img src=/on>"
    )
    tries += f"<a href={router.url}c rel=noreferrer>Go</a>"
    public = serve({"/": tries, "/on": Reply(status=302, headers={"Location": router.url + "d"})})
    proxy = proxy_to({"public.test": public, router.host: router})
    open_window = window("--proxy", proxy.address, "http://public.test/")
    tab = open_window.tab
    tab.wait_for_url("http://public.test/")
    tab.click("text=Go")
    expect(tab.locator("h1")).to_have_text("Local address")
    assert router.paths == []
    tab.reload()
    expect(tab.locator("body")).to_have_text("Router")
    tab.goto("http://public.test/")
    tab.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", router.url + "c")
    assert router.paths == ["/c"]
    open_window.stop()

    tab = window().new_tab(forged.url)
    expect(tab.locator("h1")).to_have_text("Untrusted certificate")
    assert forged.hits == []


def test_offline_marks_links_and_offers_to_save_or_open_what_is_missing(window, serve, archive):
    start = "<a href=/>Home</a> <a href=/saved.html>Saved</a> <a href=/live.html>Live</a><img src=/a.png>"
    site = serve({"/": start, "/a.png": picture(9), "*": by_extension})
    open_window = window(site.url)
    open_window.wait_for(lambda: archive.exists() and visits_in(archive))
    open_window.stop()
    site.hits.clear()
    open_window = window("--offline", site.url)
    tab = open_window.tab
    expect(tab.locator("text=Home")).to_have_attribute("data-webkeep", "stored")
    expect(tab.locator("text=Saved")).to_have_css("text-decoration-style", "dashed")
    until_width(tab.locator("img"), 9)
    assert site.hits == []
    for name, choice in (("saved", "Save it now"), ("live", "Open it live")):
        tab.goto(f"{site.url}{name}.html")
        tab.click(f"text={choice}")
        expect(tab.locator("body")).to_have_text(f"/{name}.html")
    open_window.stop()
    assert held(archive, site) == {"/", "/a.png", "/saved.html"}


def test_frames_and_downloads_are_kept_and_nothing_is_fetched_that_was_blocked(window, serve, archive):
    other = serve({"/": "<img src=/framed.png>", "*": by_extension})
    start = f"""<meta http-equiv=Content-Security-Policy content="img-src 'none'"><img src=/blocked.png>
        <iframe src={other.url}></iframe><a href=/report.zip>Download</a>
        <script>self.slow = new AbortController(); fetch('/slow-action', {{signal: slow.signal}})</script>"""
    download = Reply(b"PK", "application/zip", headers={"Content-Disposition": "attachment"})
    site = serve({"/": start, "/report.zip": download, "/slow-action": Reply(wait=3)})
    open_window = window()
    open_window.tab.goto(site.url)
    until(lambda: site.hits_of("/slow-action"))
    open_window.tab.evaluate("slow.abort()")
    with open_window.tab.expect_download() as started:
        open_window.tab.click("text=Download")
    assert started.value.path().read_bytes() == b"PK"
    open_window.wait_for(lambda: visits_in(archive))
    open_window.stop()
    assert {site.url + "report.zip", other.url + "framed.png"} <= held(archive)
    assert sorted(site.paths) == ["/", "/report.zip", "/slow-action"]


def test_a_video_that_is_sent_in_ranges_plays_and_is_kept_whole(window, serve, archive):
    file = io.BytesIO()
    with av.open(file, "w", format="webm") as film:
        stream = film.add_stream("libvpx", rate=10, width=64, height=64)
        for shade in range(10):
            film.mux(
                stream.encode(av.VideoFrame.from_image(Image.effect_noise((64, 64), shade).convert("RGB")))
            )
        film.mux(stream.encode())
    whole = file.getvalue()

    def in_ranges(hit):
        if not hit.headers["Range"]:
            return Reply(whole, "video/webm")
        start = int(hit.headers["Range"][6:].partition("-")[0])
        part = whole[start : start + len(whole) // 2]
        return Reply(
            part, "video/webm", 206, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(whole)}"}
        )

    site = serve({"/": "<video src=/v.webm autoplay muted></video>", "/v.webm": in_ranges})
    for options in ([], ["--offline"]):
        open_window = window(*options, site.url)
        open_window.tab.wait_for_function("document.querySelector('video')?.ended")
        open_window.stop()
        site.is_up = False
    assert [each.content for each in records(archive, "response") if "webm" in each.url] == [whole]


def test_the_profile_keeps_a_login_and_no_history(window, serve, archive):
    page = Reply(
        "<title>Ailments</title><script src=/ailments.js></script>",
        headers={"Set-Cookie": "m=1; Max-Age=999"},
    )
    site = serve({"/ailments.html": page, "*": by_extension})
    open_window = window(site.url + "ailments.html")
    open_window.wait_for(lambda: visits_in(archive))
    open_window.stop()
    files = [path for path in (archive.parent / "home").rglob("*") if path.is_file()]
    assert [path for path in files if b"ailments" in path.read_bytes()] == []
    window(site.url + "next.html").wait_for(lambda: site.hits_of("/next.html"))
    assert site.hits_of("/next.html")[0].headers["Cookie"] == "m=1"
