"""A replayed page finds what it found on its site, where wabac and wombat alone would give it something else."""

from playwright.sync_api import expect

from webkeep import Archive
from webkeep.archive.checks import Results
from webkeep.model.verification import PageCheck
from webkeep.replay.matcher import Matcher, Wanted

from support.reading import content, until_width
from support.site import picture, scripted
from support.warcs import fill, response

A = "http://a.test"


def test_scripts_see_their_addresses_their_document_and_their_built_ins(archive, library, tab):
    source = """
    const link = document.createElement('a');
    link.href = '/docs/http-status';
    history.replaceState(0, '', '/./a_/b');
    class Day extends Date { get name() { return 'day' } }
    const said = [link.getAttribute('href'), link.href, location.pathname, $('a[href="/x"]').id, $('a[href^="/y/"]').id,
      document.head.childNodes.length, new Day(0).name, typeof Date(), devicePixelRatio, matchMedia('(min-resolution: 2dppx)').matches];
    addEventListener('message', ({ data }) => $('p').textContent = [...said, data].join(' '))"""
    body = "<a id=x href=/x></a><a id=y href=/y/1></a><embed src=/menu.pdf><embed src='/menu.pdf'/><p></p>"
    page = f"<html><head><title>T</title></head><body>{scripted(source, body).partition('<body>')[2]}<iframe src=/in></iframe>"
    fill(
        archive,
        response(A + "/", page),
        response(A + "/in", "<script>parent.postMessage('heard', '*')</script>"),
    )
    with tab.context.browser.new_context(device_scale_factor=2) as dense:
        tab = dense.new_page()
        tab.goto(f"{library()}/web/{A}/")
        expected = f"/docs/http-status {A}/docs/http-status /a_/b x y 1 day string 1 false heard"
        expect(content(tab).locator("p")).to_have_text(expected)


def test_cookies_and_storage_last_for_a_site_and_a_reload_that_changes_nothing_is_ignored(
    archive, library, tab
):
    source = """
    $('button').onclick = () => { localStorage.visits = Number(localStorage.visits ?? 0) + 1; document.cookie = 'own=1; path=/'; location.reload() };
    get('token').catch(() => {}).then(() => $('p').textContent = `${document.cookie} ${JSON.stringify(localStorage)}`);
    if (!navigator.userActivation.isActive) location.reload()"""
    page = scripted(source, "<p></p><button>Again</button><a href=http://b.test/>Other</a>")
    fill(
        archive,
        response(A + "/", "Home", Set_Cookie="first=1"),
        response(A + "/in/deep", page, Set_Cookie="lang=fr; Path=/in", SET_COOKIE="id=7; HttpOnly"),
        response(A + "/token.json", "1", media_type="application/json", Set_Cookie="late=1"),
        response("http://b.test/", page),
    )
    tab.goto(f"{library()}/web/{A}/in/deep")
    said = content(tab).locator("p")
    expect(said).to_have_text("first=1; lang=fr; late=1 {}")
    content(tab).locator("button").click()
    expect(said).to_have_text('first=1; own=1; lang=fr; late=1 {"visits":"1"}')
    content(tab).locator("a").click()
    expect(said).to_have_text("{}")


def test_a_crawl_keeps_the_value_of_a_cookie_only_if_it_is_a_mere_setting(serve, crawl, archive):
    cookies = ["lang=fr", "uid=41", "token=abc", "seen=1; HttpOnly", "visitor=a1b2c3d4"]
    site = serve({"/": picture(9)})
    site.routes["/"].headers = {"Set-Cookie": "\r\nSet-Cookie: ".join(cookies)}
    for headers, kept in [([], ["lang=fr"]), (["Authorization: Bearer a1b2c3d4e5f6"], [])]:
        crawl(site.url, headers=headers, reuse=False)
        with Archive(archive) as opened:
            head = opened.head(opened.find(site.url)).decode()
        assert [each for each in cookies if each in head] == kept


def test_links_reach_the_window_that_they_aim_at(archive, library, tab):
    menu = """<a href=/one target=main>One</a><form action=/two target=main><button name=n value=2>Two</button></form>
        <a href="mailto:clerk@a.test">Write</a><a href=/outer target=_top>Top</a>"""
    outer = "<h1>Outer</h1><iframe src=/middle></iframe><a href=/one target=_new>New</a>"
    fill(
        archive,
        response(
            A + "/", "<frameset cols=50%,*><frame name=menu src=/menu><frame name=main src=/start></frameset>"
        ),
        response(A + "/menu", menu),
        *(response(A + path, f"<h1>{path}</h1>") for path in ("/start", "/one", "/two?n=2")),
        response(A + "/outer", outer),
        response(A + "/middle", "<iframe src=/inner></iframe>"),
        response(A + "/inner", "<a href=/start target=_parent>Up</a>"),
    )
    tab.goto(f"{library()}/web/{A}/")
    page = content(tab)
    for label, shown in [("One", "/one"), ("Two", "/two?n=2")]:
        page.frame_locator("[name=menu]").get_by_text(label).click()
        expect(page.frame_locator("[name=main]").locator("h1")).to_have_text(shown)
    page.frame_locator("[name=menu]").get_by_text("Write").click()
    expect(tab.locator("#outside a")).to_have_attribute("href", "mailto:clerk@a.test")
    page.frame_locator("[name=menu]").get_by_text("Top").click()
    page.frame_locator("iframe").frame_locator("iframe").get_by_text("Up").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("/start")
    page.get_by_text("New").click()
    expect(page.locator("h1")).to_have_text("/one")


def test_a_page_has_the_parts_of_its_own_snapshot(archive, library, tab):
    def edition(number, *captures):
        parts = {
            "/map.png": picture(number).body,
            "/": "<img src=/map.png><a href=/new>New</a>",
            "/new": "<img src=/map.png>",
        }
        types = {"/map.png": "image/png"}
        fill(
            archive,
            *(
                response(A + path, parts[path], f"2020-01-0{day}", media_type=types.get(path, "text/html"))
                for path, day in captures
            ),
        )

    edition(10, ("/map.png", 1), ("/", 5))
    edition(20, ("/map.png", 6), ("/new", 9))
    with Archive(archive) as opened:
        moment = opened.find(A + "/").time
        assert Matcher(opened).find(Wanted(A + "/map.png", (moment, moment))).time > moment
    tab.goto(f"{library()}/web/{A}/")
    until_width(content(tab).locator("img"), 10)
    content(tab).locator("a").click()
    until_width(content(tab).locator("img"), 20)


def test_a_still_copy_shows_what_scripts_had_built_and_is_offered_for_a_broken_page(
    serve, browse, archive, library, tab
):
    source = """
    if (navigator.userAgent.includes('webkeep')) {
      document.head.appendChild(document.createElement('style')).sheet.insertRule('h1 { color: rgb(1, 2, 3) }');
      $('h1').append('Built');
      $('div').attachShadow({ mode: 'closed' }).innerHTML = '<b>Shaded</b>';
      $('canvas').getContext('2d').fillRect(0, 0, 9, 9);
    }"""
    body = "<h1></h1><div></div><canvas></canvas><img src=/x onerror='/webkeep/.test(navigator.userAgent) || document.body.remove()'>"
    site = serve({"/": scripted(source, body)})
    browse(site.url)
    with Archive(archive) as opened:
        Results(opened.catalog).save(
            [PageCheck(site.url, opened.find(site.url).time, faults=["it is blank"])], 1
        )
    tab.goto(f"{library()}/web/{site.url}")
    expect(tab.locator("#banner")).to_contain_text("A check found this page broken")
    tab.get_by_text("Show the still copy").click()
    expect(tab.locator("#banner")).to_contain_text("This is a still copy")
    expect(content(tab).get_by_text("Built")).to_have_css("color", "rgb(1, 2, 3)")
    expect(content(tab).get_by_text("Shaded")).to_be_visible()
    assert "data:image/webp" in content(tab).locator("canvas").get_attribute("style")
    assert "st_/" in tab.url
