"""Mirrors in a browser, with their sites stopped."""

import json

import pytest
from playwright.sync_api import expect

from support.archives import webkeep
from support.site import Reply, by_extension, data, links, prose, script, scripted


@pytest.fixture
def mirrored(archive, serve, hosted):
    """Crawls in a process of its own, since the tests' browser has this one's event loop."""

    def make(routes, *options):
        site = serve(routes)
        done = webkeep(
            "crawl", site.url, "-a", archive, "--max-rate", "0", "--mobile", "never", "--no-check", *options
        )
        assert done.returncode == 0, done.stderr
        site.stop()
        return hosted()

    return make


def test_what_scripts_ask_for_is_found_under_any_path(mirrored, tab, archive, tmp_path):
    source = """
        const say = (text) => $('#out').append(`[${text}]`), name = 'ite' + 'ms';
        fetch(`/api/${name}?page=2&_=${Date.now()}`).then(r => r.json()).then(say);
        fetch(`${location.origin}/api/${name}?page=3`).then(r => r.json()).then(say);
        fetch(location.pathname + name + '.json').then(r => r.json()).then(d => say(d.of));
        for (const id of [1, 2])
            fetch('/graph' + 'ql', {method: 'POST', body: JSON.stringify({id})}).then(r => r.json()).then(say);
        const request = new XMLHttpRequest();
        request.open('GET', `api/${name}?page=4`);
        request.onload = () => say(JSON.parse(request.response));
        request.send();
        document.head.append(Object.assign(document.createElement('script'), {src: `/${name}?v=7`}));
        import('/mod' + 'ule.js').then(module => say(module.default));
        document.body.insertAdjacentHTML('beforeend', `<img src="/pic${name}?w=1" onload="say('picture')">`);
    """
    picture = Reply('<svg xmlns="http://www.w3.org/2000/svg"/>', "image/svg+xml")
    server = mirrored(
        {
            "/": scripted(source, "<p id=out></p>"),
            "/api/items": lambda hit: data("page " + hit.query["page"]),
            "/graphql": lambda hit: data(f"post {json.loads(hit.body)['id']}"),
            "/items?v=7": script("say('script')"),
            "/module.js": script("export {default} from '/deep/part.js?v=1'"),
            "/deep/part.js": script("export default 'module'"),
            "/picitems": picture,
            "*": by_extension,
        }
    )
    tab.goto(server.url + "sub/")
    for text in (
        "page 2",
        "page 3",
        "page 4",
        "/items.json",
        "post 1",
        "post 2",
        "script",
        "module",
        "picture",
    ):
        expect(tab.locator("#out")).to_contain_text(f"[{text}]")
    assert server.lacked == []

    verify = ("verify", "--mirror", tmp_path / "www/sub", "-a", archive)
    assert webkeep(*verify).stdout.startswith("The copy works")
    (tmp_path / "www/sub/deep/part.js").unlink()
    broken = webkeep(*verify, "index.html")
    assert broken.returncode == 1
    assert "deep/part.js" in broken.stdout


def test_menus_that_navigate_reach_their_pages_from_a_server_and_from_disk(mirrored, tab, tmp_path):
    menus = """<select id=go onchange="location='/show.php?id='+value"><option><option>1<option>2</select>
        <form action=/show.php><select name=id><option>1<option>2</select><button>Show</button></form>
        <a href="/show.php?id=1">First</a><button onclick="location='/show.php?id='+'9'" disabled id=no>"""
    server = mirrored({"/": menus, "/show.php": lambda hit: f"<h1>Item {hit.query.get('id')}</h1>"})
    for start in (server.url + "sub/", (tmp_path / "www/sub/index.html").as_uri()):
        tab.goto(start)
        tab.click("text=First")
        expect(tab.locator("h1")).to_have_text("Item 1")
        tab.goto(start)
        tab.select_option("form select", "2")
        tab.click("text=Show")
        expect(tab.locator("h1")).to_have_text("Item 2")
    tab.goto(server.url + "sub/")
    tab.select_option("#go", "2")
    expect(tab.locator("h1")).to_have_text("Item 2")
    tab.goto(server.url + "sub/")
    tab.evaluate("document.querySelector('#no').onclick()")
    expect(tab.locator("h1")).to_have_text("Not archived")


def test_history_routes_get_pages_of_their_own(mirrored, tab):
    source = """
        const draw = () => get('at' + location.pathname.replaceAll('/', '-')).then(d => $('h1').innerText = d.of);
        $('button').onclick = () => { history.pushState(null, '', '/birds/' + 'heron'); draw() };
        draw();
    """
    server = mirrored({"/": scripted(source, "<h1></h1><button>Heron</button>"), "*": by_extension})
    tab.goto(server.url + "sub/")
    expect(tab.locator("h1")).to_have_text("/at-.json")
    tab.click("button")
    expect(tab.locator("h1")).to_have_text("/at-birds-heron.json")
    tab.reload()
    expect(tab).to_have_url(server.url + "sub/birds/heron")
    expect(tab.locator("h1")).to_have_text("/at-birds-heron.json")


def test_posted_forms_are_disabled_and_the_search_box_searches_the_mirror(mirrored, tab):
    forms = """<form action=/find><input type=search name=s></form>
        <form method=post action=/comment><textarea name=text></textarea><button>Send</button></form>"""
    heron = "<title>Heron &lt;b&gt;</title><p>It wades &lt;img src=x&gt; in estuaries." + prose(1)
    server = mirrored(
        {"/": forms + links("/?p=1", "/b"), "/?p=1": heron, "/b": prose(2)}, "--browser", "never"
    )
    tab.goto(server.url + "sub/")
    expect(tab.locator("text=Send")).to_be_disabled()
    expect(tab.locator("text=cannot be sent")).to_be_visible()
    tab.fill("[name=s]", "estuaries")
    tab.keyboard.press("Enter")
    expect(tab.locator("li")).to_contain_text("It wades <img src=x> in estuaries")
    tab.click("text=Heron <b>")
    expect(tab).to_have_title("Heron <b>")
    assert server.lacked == []


def test_a_player_finds_the_segments_of_a_dash_manifest(mirrored, tab):
    def manifest(hit):
        sets = (
            f'<AdaptationSet><Representation><SegmentTemplate duration="1" media="{start}part.m4s?n=$Number$"/></Representation></AdaptationSet>'
            for start in ("", f"http://{hit.headers['Host']}/sound/")
        )
        return Reply(f'<MPD><Period duration="PT2S">{"".join(sets)}</Period></MPD>', "application/dash+xml")

    player = """(async () => {
        const manifest = await fetch('film/a' + '.mpd');
        for (const [, template] of (await manifest.text()).matchAll(/media="(.*?)"/g))
            $('p').append(await (await fetch(new URL(template.replace('$Number$', 2), manifest.url))).text());
    })()"""
    routes = {"/": scripted(player, "<p></p>"), "/film/a.mpd": manifest}
    tab.goto(mirrored({**routes, "*": lambda hit: Reply(hit.path, "video/mp4")}).url + "sub/")
    expect(tab.locator("p")).to_have_text("/film/part.m4s?n=2/sound/part.m4s?n=2")
