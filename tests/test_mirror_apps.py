"""What a mirror gives its scripts and its readers, from archives that are made by hand."""

import json

import pytest
from playwright.sync_api import expect

from support.archives import webkeep
from support.reading import until_width
from support.site import links, picture, prose
from support.warcs import fill, record, response

A, CDN = "http://a.test", "http://cdn.test"
SAY = "<p id=out></p><script>const say = (...all) => out.append(all.map(each => `[${each}]`).join(''));</script>"


def script(url, source):
    return response(url, source, media_type="text/javascript")


def png(url, width):
    return response(url, picture(width).body, media_type="image/png")


def asked(url, headers, body, **options):
    request = f"GET / HTTP/1.1\r\nAccept: */*\r\n{headers}\r\n".encode()
    return response(url, body, **options) + record("request", url, request)


def expect_said(tab, *values):
    for value in values:
        expect(tab.locator("#out")).to_contain_text(f"[{value}]")


def test_scripts_see_the_addresses_that_they_had(archive, hosted, tab):
    source = """const link = document.links[0], own = document.currentScript, { location: place } = window;
        say(own.getAttribute('src'), own.src, place.href, document.baseURI, link.pathname + link.hash, link.outerHTML);
        say(document.querySelector('a[href^="/mail#"]') === link, document.querySelector('base'), document.cookie);
        history.pushState(0, '', '../tern?x=1');
        say(location.pathname + location.search);
        addEventListener('message', ({ data, origin }) => say(`${data} from ${origin}`))"""
    body = f"""{SAY}<a href="/mail#6a">Mail</a> <a href="#end">End</a><script src="/app/chunk.js?v=3"></script>
        <iframe src="{CDN}/frame"></iframe><img src="heron.png" loading=lazy onload="say('picture')">"""
    fill(
        archive,
        response(A + "/", "Home"),
        response(A + "/birds/heron", body, Set_Cookie="seen=yes; Domain=a.test; Path=/"),
        response(A + "/mail", "Hidden"),
        response(CDN + "/frame", f"<script>parent.postMessage('hello', '{A}')</script>"),
        script(A + "/app/chunk.js?v=3", source),
        png(A + "/birds/heron.png", 30),
    )
    server = hosted(start=A)
    tab.goto(server.url + "sub/birds/heron")
    expect_said(
        tab, "/app/chunk.js?v=3", f"{A}/app/chunk.js?v=3", f"{A}/birds/heron][{A}/birds/heron", "/mail#6a"
    )
    expect_said(
        tab,
        '<a href="/mail#6a">Mail</a>',
        "true][null][seen=yes",
        "/tern?x=1",
        "picture",
        f"hello from {CDN}",
    )
    tab.click("text=End")
    expect(tab).to_have_url(server.url + "sub/tern?x=1#end")
    assert server.lacked == []


def test_scripts_get_fragments_headers_errors_and_workers_as_on_the_site(archive, hosted, tab):
    source = """
        fetch('/parts/deep/list').then(r => r.text()).then(text => {
            document.body.append(new DOMParser().parseFromString(text, 'text/html').body.firstChild); say(text) });
        fetch('/count').then(async r => say(r.url, r.headers.get('content-type'), r.headers.get('x-total'), await r.text()));
        fetch('/old').then(r => say(`moved to ${r.redirected && r.url}`));
        fetch('/plain').then(r => r.json()).then(({ said }) => say(said));
        const request = new XMLHttpRequest();
        request.open('GET', '/me'); request.onload = () => say(request.status + request.responseText); request.send();
        for (const type of ['classic', 'module']) new Worker('/calc/main.js', { type }).onmessage = ({ data }) => say(type + data);
        for (const name of ['quay_w333', 'quay_w100@2x', 'slide31'])
            Object.assign(new Image(), { src: `/${name}.png`, onload() { say(name + this.width) }, onerror: () => say(`no ${name}`) });
        new WebSocket(`ws://${location.host}/live`).onmessage = ({ data }) => say(data);"""
    fragment = '<div><a href="/birds/">Birds</a><img src="/quay_w100.png"></div>'
    said = [{"type": "receive", "time": 0, "opcode": 1, "data": "tide"}]
    sockets = json.dumps([{"url": "ws://a.test/live", "protocol": "", "messages": said}]).encode()
    fill(
        archive,
        response(A + "/", f"{SAY}<script>{source}</script>"),
        response(A + "/birds/", "<h1>Birds</h1>"),
        response(A + "/parts/deep/list", fragment),
        response(A + "/old", status=301, Location="/count"),
        asked(A + "/count", "", "7", media_type="text/x-part", X_Total=70),
        asked(A + "/plain", "", '{"said": "data as HTML"}'),
        asked(A + "/me", "", " who?", status=401, media_type="text/plain"),
        script(
            A + "/calc/main.js",
            "import(`${location.origin}/calc/engine.js`).then(each => each.start()).then(postMessage)",
        ),
        script(A + "/calc/engine.js", "export const start = async () => (await fetch('../count')).text()"),
        *(png(f"{A}/quay_w{width}.png", width) for width in (100, 400)),
        png(A + "/slide30.png", 30),
        png(A + "/slide29.png", 30),
        record("resource", f"urn:websockets:{A}/", sockets),
    )
    tab.goto(hosted(start=A).url + "sub/")
    expect_said(
        tab, fragment, f"{A}/count][text/x-part][70][7", "data as HTML", "401 who?", "classic7", "module7"
    )
    expect_said(tab, "quay_w333400", "quay_w100@2x100", "no slide31", "tide", f"moved to {A}/count")
    until_width(tab.locator("div img"), 100)
    tab.click("div a")
    expect(tab.locator("h1")).to_have_text("Birds")


def test_old_addresses_work_without_rules(archive, hosted, tab):
    pages = ["/", "/?page=2", "/birds", "/birds?page=2", "/show.php?id=1"]
    moved = response(A + "/?p=5", status=301, Location="/birds")
    fill(archive, *(response(A + path, f"<h1>At {path}</h1>") for path in pages), moved)
    top = hosted(start=A).url + "sub"
    shown = {path: f"At {path}" for path in pages} | {"/?p=5": "At /birds", "/?ref=news": "At /"}
    shown |= {
        "/?utm_source=a&page=2": "At /?page=2",
        "/?page=3": "Not archived",
        "/show.php?id=2": "Not archived",
    }
    for path, heading in shown.items():
        tab.goto(top + path, wait_until="commit")
        expect(tab.locator("h1")).to_have_text(heading)


def test_a_large_table_is_read_in_parts(archive, hosted, tab, monkeypatch):
    monkeypatch.setattr("webkeep.export.table._ENTRIES_IN_A_PART", 3)
    source = "for (let n = 0; n < 9; n++) fetch(`/d${n}?a=1`).then(r => r.text()).then(say)"
    data = (response(f"{A}/d{n}?a=1", f"n{n}", media_type="text/plain") for n in range(9))
    fill(archive, response(A + "/", f"{SAY}<script>{source}</script>"), *data)
    tab.goto(hosted().url + "sub/")
    expect_said(tab, *(f"n{n}" for n in range(9)))


def test_search_finds_just_the_word_and_a_page_s_own_text_first(archive, hosted, tab):
    def post(number):
        return f"<h2>Walk {number}</h2><p>On the saltmarsh we counted {number} egrets, and went home.</p>"

    box = "<form action=/find><input type=search name=s></form><table><td>M<td>W</table>"
    pages = {f"/walk/{n}/": (f"Walk {n} - Diary", post(n) + prose(n, 200)) for n in range(3)}
    pages["/walk/1/?reply=4"] = (pages["/walk/1/"][0], pages["/walk/1/"][1] + "<p>Cancel")
    pages |= {
        "/": ("Diary", "".join(map(post, range(3)))),
        "/history/": ("History", "<p>Founded by eelers in 東京都"),
    }
    fill(
        archive,
        *(response(A + path, f"<title>{title}</title>{box}{body}") for path, (title, body) in pages.items()),
    )
    search = hosted(start=A).url + "sub/_webkeep/search.html?q="

    def found(words):
        tab.goto(search + words)
        expect(tab.get_by_role("status")).to_contain_text(words)
        count = int(tab.get_by_role("status").inner_text().split()[0])
        expect(tab.locator("li a")).to_have_count(count)
        return tab.locator("li a").all_inner_texts()

    assert found("walrus") == found("saltmarsh walrus") == []
    assert found("eeler") == found("京都") == ["History"]
    *posts, last = found("saltmarsh")
    assert (sorted(posts), last) == ([f"Walk {n} - Diary" for n in range(3)], "Diary")


@pytest.mark.parametrize("has_archive", [True, False])
def test_a_check_calls_a_blank_mirror_broken(archive, hosted, tmp_path, has_archive):
    text = record("resource", f"urn:text:{A}/app", b"The tides of the whole week, drawn by a script")
    app = response(A + "/app", "<body><script src=/app.js></script>")
    fill(archive, response(A + "/", links("/app")), app, script(A + "/app.js", "draw()"), text)
    hosted(start=A)
    named = archive if has_archive else tmp_path / "none"
    done = webkeep("verify", "--mirror", tmp_path / "www/sub", "-a", named, A + "/app")
    assert (done.returncode, "it is blank" in done.stdout) == (1, True)
    assert ("The mirror was not compared with its archive" in done.stdout) != has_archive
