"""What the browser tier captures, and what it refuses."""

import json
import socket
import time
from collections import Counter

import pytest

from webkeep import Archive
from webkeep.archive.views.search import TextIndex
from webkeep.browser import tab
from webkeep.policy import streams

from support.archives import held, records, webkeep
from support.client import ask
from support.site import Raw, Reply, by_extension, data, links, script, scripted, text

TALL = "<div style='height:5000px'></div>"
LOADS = {
    "chain": ("get('chain').then(() => get('chain2')).then(() => show('N'))", ""),
    "import": ("import('/N' + '.js').then(() => show('N'))", ""),
    "late": ("setTimeout(() => setTimeout(() => show('N'), 40000), 20000)", ""),
    "countdown": ("let n = 15; setInterval(() => --n || show('N'), 1000)", ""),
    "clock": ("const t = Date.now(); setTimeout(() => Date.now() - t >= 8990 && show('N'), 9000)", ""),
    "patient": (
        "const t = setTimeout(() => show = null, 2000); get('slow').then(() => { clearTimeout(t); show('N') })",
        "",
    ),
    "rule": ("document.styleSheets[0].insertRule('.unused{background:url(/N' + '.png)}')", "<style></style>"),
    "srcset": ("$('p').innerHTML = '<img src=/a.png srcset=\"/N' + '.png 3x\">'", "<p></p>"),
    "shadow": ("$('p').attachShadow({mode: 'closed'}).innerHTML = '<img data-src=/N' + '.png>'", "<p></p>"),
    "passing": (
        "setTimeout(() => { $('p').innerHTML = '<img data-src=/N' + '.png>'; setTimeout(() => $('p').remove(), 3000) }, 3000)",
        "<p></p>",
    ),
    "dwell": (
        "new IntersectionObserver(([e]) => { clearTimeout(self.t); if (e.isIntersecting) self.t = setTimeout(() => show('N'), 400) }).observe($('p'))",
        TALL + "<p>x</p>" + TALL,
    ),
    "pane": (
        "let n = 0; $('ul').addEventListener('scroll', ({target: u}) => { if (u.scrollTop + 150 > u.scrollHeight) ++n < 4 ? u.append($('li').cloneNode()) : show('N') })",
        "<ul style='height:100px;overflow:auto'><li style='height:500px'></ul>",
    ),
    "dialogs": ("alert(1); prompt(2); onbeforeunload = () => 'stay'; confirm(3) || show('N')", ""),
    "poll": (
        "setInterval(() => fetch('/poll.json?t=' + Date.now()), 100); setTimeout(() => show('N'), 5000)",
        "",
    ),
    "worker": ("new Worker('/worker.js').onmessage = () => show('N')", ""),
    "shared": ("new SharedWorker('/shared.js').port.onmessage = () => show('N')", ""),
    "events": ("new EventSource('/events').onmessage = (e) => show(e.data)", ""),
}


def events():
    yield b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: events\n\n"
    time.sleep(20)


def test_what_scripts_load(serve, browse, archive):
    pages = {
        f"/{name}": scripted(source.replace("N'", f"{name}'"), body) for name, (source, body) in LOADS.items()
    }
    routes = {
        "/slow.json": Reply("{}", wait=2.5),
        "/worker.js": script("fetch('/in-' + 'worker.json').then(() => postMessage(1))"),
        "/shared.js": script(
            "onconnect = (e) => fetch('/in-' + 'shared.json').then(() => e.ports[0].postMessage(1))"
        ),
        "/events-stream": lambda _: Raw(stream=events()),
    }
    pages["/events"] = pages["/events"].replace("'/events'", "'/events-stream'")
    site = serve({"/": links(*pages), **pages, **routes, "*": by_extension})
    assert browse(site.url).is_complete
    assert {f"/{name}.png" for name in LOADS} - held(archive, site) == set()
    assert [path for path, count in Counter(site.paths).items() if count > 1] == []
    assert sum(path.startswith("/poll.json") for path in site.paths) == 1


def test_posts_ranges_and_secure_frames(serve, browse, archive, tls, ca_file, problems):
    other = serve(
        {"/frame": scripted("show('framed'); navigator.serviceWorker.register('/sw.js')"), "*": by_extension},
        tls=tls,
    )
    other.routes["/sw.js"] = script("oninstall = (e) => e.waitUntil(fetch('/in-' + 'sw.json'))")
    source = """get('q', {method: 'POST', body: 'one', headers: {'X-Asked': 'yes'}}).then(show);
        get('q', {method: 'POST', body: 'two'}).then(show); get('q', {method: 'DELETE'});
        fetch('/big', {headers: {Range: 'bytes=2-4'}}).then(r => r.text()).then(show)"""
    routes = {
        "/q.json": lambda hit: data(hit.body.decode()),
        "/big": text("0123456789" * 300_000),
        "*": by_extension,
    }
    site = serve({"/": scripted(source), "/outer": f"<iframe src={other.url}frame></iframe>", **routes})
    browse(site.url, site.url + "outer", ca_file=ca_file)
    assert {"/one.png", "/two.png", "/234.png"} < held(archive, site)
    assert {"/framed.png", "/in-sw.json"} < held(archive, other)
    assert [hit.headers["Range"] for hit in site.hits_of("/big")] == [None]
    assert sorted((hit.method, hit.headers["X-Asked"] or "") for hit in site.hits_of("/q.json")) == [
        ("POST", ""),
        ("POST", "yes"),
    ]
    assert {each.content for each in records(archive, "request") if each.url.endswith("q.json")} == {
        b"one",
        b"two",
    }
    assert problems()[site.url + "q.json#DELETE"] == ("skipped", "its method would change something")


def test_routes_are_pages_and_anchors_are_not(serve, browse, archive):
    router = """const draw = () => { const name = location.hash.replace(/\\W|id=.*/g, '') || 'home'; show(name); document.title = name;
        $('nav').innerHTML = {home: '<a href=#/one></a><a href=#top></a><a href=#part></a>', one: '<a href=#two></a><a href=#/one?id=part></a>'}[name] ?? '' };
        addEventListener('hashchange', draw); draw()"""
    site = serve(
        {
            "/": scripted(router, "<nav></nav><h1 id=part>x</h1>"),
            "/old": scripted("history.pushState(0, '', '/pushed' + '.html')"),
            "*": by_extension,
        }
    )
    site.routes["/moves"] = scripted("location.replace('/moved' + '.html')")
    browse(site.url + "#/seeded", site.url + "old", site.url + "moves")
    shown = {
        each.url.partition(site.origin)[2]
        for each in records(archive, "resource")
        if each.url.startswith("urn:view:")
    }
    assert shown == {"/", "/#/seeded", "/#/one", "/#two", "/old", "/moves"}
    assert {"/seeded.png", "/two.png", "/pushed.html", "/moved.html"} < held(archive, site)


def test_cookies_pass_between_the_tiers(serve, browse, archive):
    def needing(cookie):
        return lambda hit: "in" if cookie in (hit.headers["Cookie"] or "") else Reply(status=403)

    home = Reply(
        scripted("document.cookie = 'script=1'; fetch('/for-' + 'browser')", links("static")),
        headers={"Set-Cookie": "server=1; HttpOnly"},
    )

    def challenge(hit):
        passed = "passed" in (hit.headers["Cookie"] or "")
        return links("behind.html") if passed else scripted("document.cookie = 'passed=1'; location.reload()")

    site = serve(
        {
            "/": home,
            "/for-browser": needing("server=1"),
            "/static": needing("script=1"),
            "/gate": challenge,
            "*": by_extension,
        }
    )
    browse(site.url, site.url + "gate")
    assert {"/for-browser", "/static", "/behind.html"} < held(archive, site)


def test_the_fetchers_rules_hold_for_the_browser(serve, proxy_to, browse, problems):
    inner = serve({"*": by_extension})
    source = f"show('shut'); show('cut'); show('open'); fetch('{inner.url}' + 'a.json'); new WebSocket('ws://{inner.host}/')"
    site = serve(
        {
            "/": scripted(source),
            "/robots.txt": text("User-agent: webkeep\nDisallow: /shut"),
            "*": by_extension,
        }
    )
    proxy = proxy_to({"site.test": site, inner.host: inner})
    browse("http://site.test/", proxy=proxy.address, exclude=["cut"])
    assert (site.paths, inner.hits) == (["/", "/open.png"], [])
    assert {reason for _, reason in problems().values()} == {
        "forbidden by robots.txt",
        "matches --exclude",
        "local address",
        "a WebSocket that could not be opened",
    }


def test_pages_that_never_finish_keep_what_arrived(serve, browse, archive, problems, monkeypatch):
    monkeypatch.setattr(tab, "SILENCE", 5)
    monkeypatch.setattr(streams, "LONGEST_SILENT_START", 2)
    pages = {
        "/spins": scripted("show('spins'); get('a').then(() => { for (;;); })"),
        "/waits": scripted(
            "show('waits'); (async () => { for (let n = 0; n < 9; n++) await fetch('/wait?n=' + n).catch(() => {}) })()"
        ),
        "/grows": scripted(
            "show('grows'); onscroll = () => document.body.append($('div').cloneNode())",
            "<div style='height:800px'></div>",
        ),
    }
    site = serve({"/": links(*pages), **pages, "/wait": lambda _: Reply(wait=10), "*": by_extension})
    assert browse(site.url).is_complete
    assert {f"{path}.png" for path in pages} < held(archive, site)
    assert problems()[site.url + "spins"] == ("partial", "its scripts kept it busy")
    assert problems()[site.url + "grows"] == ("partial", "it kept growing as it was scrolled")
    assert sum(path.startswith("/wait?") for path in site.paths) == 1


def test_a_rendering_leaves_a_picture_its_text_and_its_resources(serve, browse, archive, library):
    site = serve(
        {
            "/": scripted(
                "document.title = 'Built'; $('p').textContent = 'her' + 'ons wade'; show('a'); oops()",
                "<p></p>",
            ),
            "*": by_extension,
        }
    )
    browse(site.url)
    made = {each.url.split(":")[1]: each.content for each in records(archive, "resource")}
    assert (made["text"], made["view"][:4], made["thumbnail"][:2]) == (
        b"herons wade",
        b"\x89PNG",
        b"\xff\xd8",
    )
    info = json.loads(made["pageinfo"])
    assert (info["urls"][site.url + "a.png"], info["counts"]) == (
        {"status": 200, "mime": "image/png", "type": "image"},
        {"jsErrors": 1},
    )
    Archive.reindex(archive)
    with Archive(archive) as opened:
        index = TextIndex(opened)
        index.update()
        assert [(hit.url, hit.title) for hit in index.search("heron")] == [(site.url, "Built")]
    web = library()
    assert all(part in ask(web + "/pages").text for part in ("Built", "/thumbnail?url="))
    assert ask(f"{web}/thumbnail?url={site.url}").body == made["thumbnail"]


def test_without_a_browser_pages_stay_pending(serve, browse, archive, tmp_path):
    site = serve({"/": scripted("show('a')", links("plain.html")), "*": by_extension})
    done = webkeep("crawl", site.url, "-a", archive, "--browser-path", tmp_path / "none", "--mobile", "never")
    assert (done.returncode, "Install Chrome" in done.stdout, held(archive, site)) == (
        3,
        True,
        {"/", "/plain.html"},
    )
    assert browse(site.url, sitemaps=True).is_complete
    assert Counter(site.paths) == {"/": 1, "/plain.html": 1, "/a.png": 1}


def test_a_site_without_scripts_needs_no_browser(serve, browse, tmp_path):
    site = serve(
        {"/": "<iframe src=a.html></iframe><script type=application/ld+json>{}</script>", "*": by_extension}
    )
    summary = browse(site.url, browser_path=tmp_path / "none")
    assert (summary.is_complete, summary.report.rendered.in_words()) == (True, "")


def test_references_keep_the_meaning_that_they_had_before_the_address_changed(serve, browse):
    head = "<link rel=stylesheet href=./a.css><style>q{background:url(unused.png)}</style>"
    source = """$('b').onclick=()=>{$('p').innerHTML='<a href=near.html>x</a>';history.pushState(0,'','/birds/tern')};
    $('i').onclick=()=>{history.pushState(0,'','/fish/cod');$('p').innerHTML='<a href=far.html>x</a>'}"""
    site = serve({"/": scripted(source, head + "<b>One</b> <i>Two</i><p></p>"), "*": ""})
    browse(site.url)
    moved = {"/birds/tern", "/birds/near.html", "/fish/cod", "/fish/far.html"}
    assert set(site.paths) == {"/", "/a.css", "/unused.png", *moved}


def test_links_go_by_the_address_that_a_page_gives_itself_as_it_loads(serve, browse):
    source = "setTimeout(()=>history.replaceState(0,'','/en/home'),500)"
    site = serve({"/": scripted(source, "<img src=a.png>" + links("about")), "*": ""})
    browse(site.url)
    assert set(site.paths) == {"/", "/a.png", "/about", "/en/home", "/en/about"}


def test_nothing_goes_round_the_gateway(serve, browse):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        stun = f"const p = new RTCPeerConnection({{iceServers: [{{urls: 'stun:127.0.0.1:{listener.getsockname()[1]}'}}]}});"
        site = serve(
            {
                "/": scripted(
                    stun + "p.createDataChannel('x'); p.setLocalDescription().then(() => get('slow'))"
                ),
                "/slow.json": Reply("1", wait=1),
            }
        )
        browse(site.url)
        listener.setblocking(False)
        assert site.hits_of("/slow.json")
        with pytest.raises(BlockingIOError):
            listener.recv(99)
