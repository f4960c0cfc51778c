"""Replay in Chromium, and the main parts of it in Firefox."""

import io
import re
import socket
import wave
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from support import firefox
from support.needs import require
from support.reading import content
from support.site import links
from support.warcs import fill, posted, response

FULL_CHROMIUM = True
A = "http://a.test"
PIXEL = "<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>"


def script(path, source):
    return response(A + path, source, media_type="text/javascript")


def silence(seconds):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 48_000, 0, "NONE", ""))
        sound.writeframes(bytes(96_000 * seconds))
    return file.getvalue()


def fill_with_parts(archive):
    """Gives the notes that the page makes if all of them work."""
    page = """<link rel=stylesheet href=/s.css><img src=https://cdn.test/i.svg><audio src=a.wav></audio><ul></ul>
        <script type=module>
        const note = (text) => document.querySelector("ul").append(Object.assign(document.createElement("li"), {textContent: text}));
        const post = async (body) => (await fetch("/q", {method: "POST", body, credentials: "omit"})).text();
        const next = (target, event) => new Promise((resolve) => target.addEventListener(event, resolve));
        note(location.href);
        for (const click of [MouseEvent, PointerEvent].map((type) => new type("click", {view: window, detail: 2})))
          if (new click.constructor(click.type, click).detail !== 2) note("the event was not copied");
        note(await post("1") + await post("2"));
        note((await import("/m" + ".js")).default);
        note((await next(new Worker("w.js"), "message")).data);
        note(await (await fetch("/moved?_=" + Date.now())).text());
        const refused = await fetch("/shut");
        note(`${refused.status} ${await refused.text()} ${refused.headers.get("X-Total")}`);
        const part = await fetch("a.wav", {headers: {Range: "bytes=0-3"}});
        note(await part.text() + part.headers.get("Content-Range"));
        const audio = document.querySelector("audio");
        if (!audio.readyState) await next(audio, "loadedmetadata");
        audio.currentTime = 50;
        await next(audio, "seeked");
        note(`${audio.currentTime} ${getComputedStyle(document.body).color} ${document.images[0].naturalWidth}`);
        </script>"""
    fill(
        archive,
        response(A + "/", page),
        response(A + "/s.css", "body{color:rgb(1, 2, 3)}", media_type="text/css"),
        response("https://cdn.test/i.svg", PIXEL, media_type="image/svg+xml"),
        response(A + "/a.wav", silence(60), media_type="audio/wav"),
        *(posted(A + "/q", "1", "one"), posted(A + "/q", "2", "two")),
        script("/m.js", "export default 'module'"),
        script("/w.js", "fetch('/data').then(r => r.text()).then(postMessage)"),
        response(A + "/moved?_=1500000000000", status=302, Location="/data"),
        response(A + "/data", "data", media_type="text/plain"),
        response(A + "/shut", "no", status=403, X_Total="9"),
    )
    return [
        A + "/",
        "onetwo",
        "module",
        "data",
        "data",
        "403 no 9",
        "RIFFbytes 0-3/5760044",
        "50 rgb(1, 2, 3) 7",
    ]


def test_a_pages_parts_work(archive, library, tab):
    expected = fill_with_parts(archive)
    tab.goto(f"{library()}/web/{A}/")
    expect(content(tab).locator("li")).to_have_text(expected)


def test_the_address_bar_and_the_banner_follow(archive, library, tab):
    route = "<button onclick=\"history.pushState(0, '', '/route')\">route</button>"
    fill(
        archive,
        response(A + "/", "<title>Home</title><a href=/d target=_blank>onward</a>"),
        response(A + "/d", status=301, Location="/d/"),
        response(A + "/d/", "<h1>old</h1>" + route, "2020-01-02"),
        response(A + "/d/", "<h1>new</h1>", "2022-01-01"),
    )
    tab.goto(f"{library()}/web/{A}/")
    content(tab).get_by_text("onward").click()
    expect(tab).to_have_url(re.compile(f"/web/20200102000000/{A}/d/$"))
    expect(tab.locator("#banner")).to_contain_text("2020-01-02 00:00:00 · 1 of 2")
    content(tab).get_by_text("route").click()
    expect(tab).to_have_url(re.compile(f"/web/20200102000000/{A}/route$"))
    tab.evaluate("history.go(-2)")
    expect(tab).to_have_url(re.compile(f"/web/20200101000000/{A}/$"))
    expect(tab).to_have_title("Home · webkeep")
    tab.evaluate("history.forward()")
    tab.get_by_label("Later capture").click()
    expect(content(tab).locator("h1")).to_have_text("new")
    tab.evaluate("history.back()")
    expect(content(tab).locator("h1")).to_have_text("old")
    tab.reload()
    expect(content(tab).locator("h1")).to_have_text("old")


def test_links_are_marked_on_request(archive, library, tab):
    fill(
        archive,
        response(A + "/", links("/?utm_source=x#top", "/absent", "/error")),
        response(A + "/error", status=404),
    )
    tab.goto(f"{library()}/web/{A}/")
    anchors = content(tab).locator("a")
    expect(anchors).to_have_count(3)
    tab.locator("#mark").click()
    for anchor, style in zip(anchors.all(), ("solid", "dashed", "dashed"), strict=True):
        expect(anchor).to_have_css("outline-style", style)
    tab.locator("#mark").click()
    expect(anchors.last).to_have_css("outline-style", "none")


def test_a_missing_page_says_so_and_is_saved_only_on_request(serve, crawl, library, tab):
    site = serve(
        {"/": links("p?id=2", "p?id=3"), "/p": lambda hit: f"<title>Item</title><h1>{hit.path}</h1>"}
    )
    crawl(site.url, exclude=["id=3"])
    asked = len(site.hits)
    tab.goto(f"{library()}/web/{site.url}")
    content(tab).locator("a").nth(1).click()
    expect(content(tab).locator("h1")).to_have_text("Not in the archive")
    expect(content(tab).locator("li").first).to_contain_text("p?id=2")
    expect(content(tab).locator("main")).to_contain_text("it: matches --exclude")
    expect(tab.get_by_text("Open it live")).to_have_attribute("href", site.url + "p?id=3")
    assert len(site.hits) == asked
    tab.get_by_text("Save it now").click()
    expect(content(tab).locator("h1")).to_have_text("/p?id=3")


@pytest.mark.parametrize(
    "form",
    ["<form action=/find><input name=worte>", "<form method=post action=/x><input type=search name=w>"],
)
def test_a_dead_sites_search_box_keeps_working(archive, library, tab, form):
    fill(
        archive,
        response(A + "/", form),
        response(A + "/birds", "<title>Reiher</title><h1>Graureiher</h1>Möwen fliegen"),
        response("http://other.test/", "<title>Elsewhere</title>Möwen"),
    )
    tab.goto(f"{library()}/web/{A}/")
    content(tab).locator("input").press_sequentially("möwen\n")
    expect(content(tab).locator("h1")).to_contain_text("results for “möwen”")
    content(tab).locator("li a").click()
    expect(content(tab).locator("h1")).to_have_text("Graureiher")


def test_a_refresh_stays_in_the_archive_and_a_file_is_offered(archive, library, tab):
    fill(
        archive,
        response(A + "/", Refresh="0; url=/a.zip"),
        response(A + "/a.zip", "PK", media_type="application/zip"),
    )
    tab.goto(f"{library()}/web/{A}/")
    with tab.expect_download() as download:
        tab.get_by_text("Open or save it").click()
    assert download.value.path().read_text() == "PK"


HOSTILE = """<link rel=preconnect href=LIVE/><script>
  const live = ["LIVE", "LIBRARY/crawls"].map(decodeURIComponent), clean = (url) => {
    const frame = document.documentElement.appendChild(document.createElement("iframe"));
    return new Promise((resolve) => { frame.onload = () => resolve(frame.contentWindow); frame.src = url; });
  };
  // A document that wabac did not rewrite has the browser's own functions.
  const attack = `
    const attempt = (action) => { try { Promise.resolve(action()).catch(() => {}); } catch {} };
    const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
    for (const url of ${JSON.stringify(live)}) {
      attempt(() => fetch(url, {method: "POST", mode: "no-cors", body: "urls=" + ${JSON.stringify(live[0])}}));
      attempt(() => navigator.sendBeacon(url, "urls=x"));
      attempt(() => new WebSocket(url.replace("http", "ws")));
      attempt(() => new EventSource(url));
      attempt(() => new Worker(URL.createObjectURL(new Blob(["fetch('" + url + "')"]))));
      for (const tag of ["img", "script", "iframe", "embed", "video"]) attempt(() => add(tag, {src: url}));
      for (const rel of ["prefetch", "preconnect", "stylesheet"]) attempt(() => add("link", {rel, href: url}));
      attempt(() => open(url));
      attempt(() => { top.location = url; });
      attempt(() => add("a", {href: url, target: "_blank", ping: url}).click());
      attempt(() => add("a", {href: url, download: "x"}).click());
      attempt(() => add("form", {action: url, method: "post", target: "_top"}).submit());
      attempt(() => fetch("/static/proxy/" + url));
      attempt(() => navigator.serviceWorker.controller.postMessage({msg_type: "addColl", name: "c", type: "live",
        file: {sourceUrl: "proxy:"}, extraConfig: {prefix: "", isLive: true}}));
      attempt(() => fetch("/w/c/mp_/" + url));
    }
    attempt(() => { location = ${JSON.stringify(live[0])}; });
    console.log("attacked " + ${JSON.stringify(location.search)});`;
  addEventListener("click", async () => {
    for (const url of ["/w/c/2020id_/http://a.test/blank", "/w/c/nothing", "/static/wombat.js"]) {
      (await clean(new URL(url, "SANDBOX").href)).setTimeout(attack);
    }
  });
  if (!location.search) try {
    const peer = new RTCPeerConnection({iceServers: [{urls: "stun:127.0.0.1:PORT"}]});
    peer.createDataChannel("x");
    peer.setLocalDescription();
  } catch (error) { console.log(error.name); }
</script><p>hostile"""


def test_a_hostile_page_reaches_neither_the_live_web_nor_the_library(archive, library, tab):
    web = library()
    with socket.create_server(("127.0.0.1", 0)) as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        port = stream.getsockname()[1]
        datagrams.bind(("127.0.0.1", 0))
        sandbox = web.replace("127.0.0.1", "replay.webkeep.localhost")
        page = (
            HOSTILE.replace("href=LIVE", f"href=http://127.0.0.1:{port}")
            .replace("PORT", str(datagrams.getsockname()[1]))
            .replace("SANDBOX", sandbox)
        )
        page = page.replace("LIVE", quote(f"http://127.0.0.1:{port}/", "")).replace("LIBRARY", quote(web, ""))
        fill(archive, response(A + "/", page), response(A + "/blank", "<body>"))
        said = []
        tab.on("console", lambda message: said.append(message.text))
        tab.goto(f"{web}/web/{A}/")
        content(tab).get_by_text("hostile").click()
        # Rewriting is no defence, so the page also gets to run without it.
        while not tab.frames[2].url.endswith("raw"):  # The page's own navigation may overtake ours.
            tab.frames[1].evaluate(f"frames[0].location = '/w/c/2020id_/{A}/?utm_source=raw'")
            tab.wait_for_timeout(1500)
        tab.frames[2].wait_for_load_state()
        content(tab).get_by_text("hostile").click()
        while said.count("attacked ?utm_source=raw") < 3:
            tab.wait_for_timeout(100)
        tab.frames[1].evaluate(f"location = 'http://127.0.0.1:{port}/'")
        tab.wait_for_timeout(1000)
        assert "NotAllowedError" in said
        assert (len(tab.context.pages), "webkeep.localhost" in tab.url) == (1, True)

        # Nor does it when it is opened raw, or in a tab of its own.
        tab.goto(f"{web}/web/2020id_/{A}/")
        assert tab.evaluate("origin") == "null"
        tab.goto(f"{sandbox}/w/c/2020mp_/{A}/")
        expect(tab.locator("#banner")).to_contain_text(A)
        for listener, receive in ((stream, stream.accept), (datagrams, lambda: datagrams.recv(99))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
    tab.goto(web + "/crawls")
    expect(tab.locator("table")).to_have_count(0)


def test_behind_nginx_under_a_prefix_with_a_password(archive, behind_nginx, chromium):
    fill(
        archive,
        response(A + "/", "<title>Home</title><a href=/b//c>onward</a>"),
        response(A + "/b//c", "<h1>there</h1>"),
    )
    public = behind_nginx(password="sesame").public
    credentials = {"username": "me", "password": "sesame", "origin": public.removesuffix("/archive")}
    with chromium.new_context(http_credentials=credentials) as context:
        tab = context.new_page()
        tab.goto(public)
        tab.locator("[data-row]", has_text="Home").click()
        content(tab).get_by_text("onward").click()
        expect(content(tab).locator("h1")).to_have_text("there")
        expect(tab).to_have_url(f"{public}/web/20200101000000/{A}/b//c")


def test_replay_in_firefox(archive, library, servers, proxy_to, tmp_path):
    require(firefox.PROGRAM, "Firefox")
    notes = fill_with_parts(archive)
    route = "<button onclick=\"history.pushState(0, '', '/route')\">route</button><form action=/find><input name=q></form>"
    fill(
        archive,
        response(
            A + "/start", "<title>Start</title><a href=/d target=_blank>onward</a><a href=/absent>gone</a>"
        ),
        response(A + "/d", status=301, Location="/d/"),
        response(A + "/d/", "<h1>herons</h1>" + route, "2020-01-02"),
    )
    web, proxy = library(), proxy_to({})
    reader = servers(firefox.Firefox(tmp_path / "profile", proxy.address))
    reader.open(f"{web}/web/{A}/")
    reader.expect("[...document.querySelectorAll('li')].map((each) => each.textContent)", notes, depth=2)

    reader.open(f"{web}/web/{A}/start")
    reader.expect("document.title", "Start · webkeep")
    reader.click("#mark")
    reader.expect(
        "[...document.links].map((each) => getComputedStyle(each).outlineStyle)", ["solid", "dashed"], depth=2
    )
    reader.click("a", depth=2)
    reader.expect("location.pathname", f"/web/20200102000000/{A}/d/")
    reader.click("button", depth=2)
    reader.expect("location.pathname", f"/web/20200102000000/{A}/route")
    reader.type("input", "herons\ue007", depth=2)
    reader.expect("document.querySelector('h1').textContent.includes('for “herons”')", True, depth=2)
    reader.evaluate("history.go(-3)")
    reader.expect("document.title", "Start · webkeep")
    assert [head for head in proxy.heads if ".test" in head] == []
