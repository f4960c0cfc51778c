"""A curator's work in the library, in Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from webkeep import Archive
from webkeep.frontier.history import History

from support.client import ask
from support.ports import free_port
from support.reading import content, until_width
from support.site import Reply, links, picture, prose, script, scripted, text
from support.warcs import fill, response
from support.web import VIEWPORT

pytestmark = pytest.mark.usefixtures("without_walks")


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).first.click()


def follow(tab, name):
    tab.get_by_role("link", name=name).first.click()


def start(tab, web, url, **fields):
    tab.goto(web + "/crawls")
    tab.get_by_label("Addresses").fill(url)
    tab.get_by_text("Limits and more settings").click()
    for name, value in {"browser": "never", "mobile": "never", "max_rate": "0", **fields}.items():
        tab.locator(f"[name={name}]").evaluate("(field, value) => field.value = value", value)
    press(tab, "Start")


def state(tab):
    return tab.locator("h1 .state").first


def test_from_an_empty_archive_to_a_signed_off_collection(serve, library, tab, browse):
    site = serve(
        {
            "/": VIEWPORT + "<title>Town</title><h1>Welcome</h1>" + links("map"),
            "/map": VIEWPORT + scripted("show('map')", "<h1>The map</h1>"),
            "/map.png": picture(40),
        }
    )
    tab.on("dialog", lambda dialog: dialog.accept())
    web = library()
    tab.goto(web)
    follow(tab, "New collection")
    for label, value in {"Title": "Our town", "Curator": "The town archive", "Addresses": site.url}.items():
        tab.get_by_label(label).fill(value)
    tab.get_by_text("Limits and more settings").click()
    tab.get_by_label("Run scripts").select_option("Never")
    tab.get_by_label("Crawl it").select_option("Every day")
    press(tab, "Create")
    expect(tab.locator(".state.finished")).to_have_text("finished")
    follow(tab, "Review")
    press(tab, "Check")
    worst = tab.locator(".reviewed").first
    expect(worst).to_contain_text(re.compile(r"map\.png.*Press Patch"))
    expect(state(tab)).to_have_text("Faults on 1 page")
    expect(tab.locator(".reviewed")).to_have_count(2)
    tab.locator(".reviewed").last.get_by_label("Note").fill("Half a thought")
    worst.get_by_role("button", name="Reject").click()
    expect(tab.get_by_role("alert")).to_contain_text("Say in a note why")
    worst.get_by_label("Note").fill("The map is blank")
    worst.get_by_role("button", name="Reject").click()
    expect(worst).to_contain_text("rejected")
    expect(tab.locator(".reviewed").last.get_by_label("Note")).to_have_value("Half a thought")

    library.stop()
    library(port=int(web.rpartition(":")[2]))
    tab.reload()
    press(tab, "Patch")
    expect(state(tab)).to_have_text("Works: all 2 pages checked")
    expect(tab.locator("#patched li")).to_have_text([site.host + "/map.png"])
    expect(worst).to_contain_text("rejected")
    tab.get_by_role("link", name="Page", exact=True).click()
    replay = tab.frame_locator("iframe[title='The page in replay']").frame_locator("iframe")
    until_width(replay.locator("img"), 40)
    press(tab, "Approve")
    press(tab, "Sign off the crawl")
    expect(tab.locator("#sign-off")).to_contain_text("Signed off by The town archive")
    expect(tab.locator("#history b")).to_have_text(["Signed off", "Approved", "Rejected"])
    follow(tab, "Our town")
    expect(tab.locator("tbody").last).to_contain_text("signed off")
    with tab.expect_download() as download:
        follow(tab, "Download WACZ")
    assert download.value.suggested_filename == "our-town.wacz"
    follow(tab, "Home")
    expect(tab.locator(".shelf li").first).to_contain_text("Works")
    expect(tab.locator(".shelf img").first).not_to_have_js_property("naturalWidth", 0)
    follow(tab, "Open the home page of Our town")
    expect(content(tab).locator("h1")).to_have_text("Welcome")


def test_a_crawl_that_gets_nothing_has_failed_and_its_form_is_refilled(serve, library, tab):
    site = serve({"/robots.txt": text("User-agent: *\nDisallow: /"), "/": "Home"})
    gone = f"http://127.0.0.1:{free_port()}/"
    web = library()
    for url, remedy in ((gone, "Check the address"), (site.url, "set “robots.txt” to “Ignore it”")):
        start(tab, web, url, depth="3")
        expect(state(tab)).to_have_text("failed")
        expect(tab.locator("#notes")).to_contain_text(remedy)
        assert "--" not in tab.locator("main").inner_text()
        expect(tab.get_by_label("Addresses")).to_have_value(url)
        expect(tab.get_by_label("Depth")).to_have_value("3")
    tab.get_by_label("robots.txt").select_option("Ignore it")
    press(tab, "Start")
    expect(state(tab)).to_have_text("finished")


def test_watching_leaving_out_and_changing_limits(serve, library, tab):
    pace = {"wait": 0.2}
    site = serve(
        {
            "/": links(*(f"tag/{n}" for n in range(90)), *(f"p{n}" for n in range(9))),
            "*": lambda hit: None if "." in hit.path else Reply(prose(hit.path), **pace),
        }
    )
    web = library()
    start(tab, web, site.url, max_pages="2", delay="0.2s")
    expect(state(tab)).to_have_text("incomplete")
    address = tab.url
    tab.get_by_label("Stop after pages").first.clear()
    tab.get_by_role("button", name="Resume").dblclick()
    expect(tab.locator("#queue")).to_contain_text("/tag/")
    expect(tab.locator("#log")).to_contain_text(f"200 {site.host}/")
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda _: ask(address + "/resume", body=""), range(3))
    assert {(each.status, web + each.headers["Location"]) for each in answers} == {(303, address)}
    site.is_up = False
    expect(tab.locator("#notes [role=status]")).to_contain_text(site.host)
    tab.get_by_label("Leave out a pattern").fill("/tag/*")
    press(tab, "Leave it out")
    expect(tab.locator("#queue")).not_to_contain_text("/tag/")
    site.is_up, pace["wait"] = True, 0
    expect(state(tab)).to_have_text("finished")
    assert sum("tag" in path for path in set(site.paths)) < 60
    assert "/p8" in site.paths


def test_a_second_start_is_the_same_crawl_and_a_lost_server_is_noticed(serve, library, tab, browse):
    site = serve({"/": scripted("setInterval(() => get('t' + Math.random()), 100)"), "*": Reply("1", wait=1)})
    web = library()
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda _: ask(web + "/crawls", body=f"urls={site.url}&mobile=never"), range(3))
    ((status, address),) = {(each.status, each.headers["Location"]) for each in answers}
    assert status == 303
    tab.goto(web + address)
    expect(tab.locator("#tabs")).to_contain_text(site.host)
    library.stop()
    expect(tab.get_by_role("alert")).to_contain_text("The server does not answer")


def test_undoing_a_ruling_and_allowing_with_a_bound(serve, crawl, archive, library, tab):
    site = serve({"/view": lambda hit: "<p>Nothing today" + links(f"?n={int(hit.query['n']) + 1}")})
    crawl(site.url + "view?n=0", max_rate=400)
    tab.goto(library() + "/traps")
    before, fetched = tab.locator("tbody").first.inner_text(), set(site.paths)
    press(tab, "Block")
    press(tab, "Undo")
    expect(tab.locator("tbody").first).to_have_text(before, use_inner_text=True)
    with Archive(archive) as opened:
        assert History(opened.catalog).crawls()[-1].state == "finished"
    press(tab, "Allow")
    expect(tab.locator("[name=most]:invalid")).to_be_focused()
    tab.get_by_label("Up to").fill("7")
    press(tab, "Allow")
    expect(tab.locator("tbody").first).to_contain_text("up to 7 pages")
    assert crawl(site.url + "view?n=0", max_rate=400).is_complete
    last = max(n for n in range(500) if f"/view?n={n}" in fetched)
    assert [f"/view?n={last + n}" in site.paths for n in (1, 7, 8)] == [True, True, False]


def test_rendered_text_pictures_and_routes_have_their_own_changes(serve, browse, library, tab):
    def app(tide):
        pages = f"{{'#/tides': 'High at {tide}', '#/about': 'About us'}}"
        return script(f"(onhashchange = () => out.textContent = {pages}[location.hash] ?? 'Home')()")

    page = "<img src=/logo.png>" + links("#/tides", "#/about") + "<p id=out></p><script src=/app.js></script>"
    site = serve({"/": page, "/app.js": app("noon"), "/logo.png": picture(40)})
    browse(site.url)
    site.routes |= {"/app.js": app("dusk"), "/logo.png": picture(50)}
    browse(site.url)
    tab.goto(f"{library()}/web/{site.url}#/tides")
    expect(content(tab).locator("p")).to_have_text("High at dusk")
    follow(tab, "Earlier capture")
    expect(content(tab).locator("p")).to_have_text("High at noon")
    tab.locator("a[href*='timeline'][href*='%23/tides']").click()
    follow(tab, "changed")
    expect(tab.locator("del")).to_have_text("noon")
    expect(tab.locator("ins")).to_have_text("dusk")
    until_width(tab.locator("figure img").last, 50)


def test_a_timeline_keeps_to_one_device_and_so_does_a_reload(serve, crawl, library, tab):
    def page(hit):
        is_phone = "Mobile" in hit.headers["User-Agent"]
        return (
            VIEWPORT + f"<h1>Phone {news}</h1>" if is_phone else f"<table><td><h1>Wide {news}</h1>{prose(1)}"
        )

    site = serve({"/": page})
    for news in ("old", "new"):  # noqa: B007 (The page reads it.)
        crawl(site.url, mobile="always")
    tab.goto(f"{library()}/timeline?url={site.url}")
    follow(tab, "For phones")
    expect(tab.locator("[data-row]")).to_have_count(2)
    press(tab, "Compare the two")
    expect(tab.locator(".place")).to_have_text("Phone oldnew")
    tab.locator("main p a").first.click()
    for _ in range(2):
        expect(content(tab).locator("h1")).to_have_text("Phone old")
        tab.reload()


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        (
            "<link rel=alternate media='only screen and (max-width: 640px)' href=/m/>",
            "<link rel=canonical href=/>",
        ),
        (
            "<script>if (/Mobile/.test(navigator.userAgent)) location.replace('/m/')</script>",
            "<script>if (!/Mobile/.test(navigator.userAgent)) location.replace('/')</script>",
        ),
    ],
    ids=["alternate", "script"],
)
def test_phone_leads_to_the_phone_s_page_and_back(serve, browse, library, tab, wide, narrow):
    site = serve(
        {"/": f"{wide}<table><td><h1>Wide</h1>{prose(1)}", "/m/": f"{VIEWPORT}{narrow}<h1>Narrow</h1>"}
    )
    browse(site.url, mobile="auto")
    tab.goto(f"{library()}/web/{site.url}")
    for words in ("Wide", "Narrow"):
        expect(content(tab).locator("h1")).to_have_text(words)
        press(tab, "Phone")
    expect(content(tab).locator("h1")).to_have_text("Wide")


def test_the_mobile_page_pictures_any_crawl_and_checks_a_site(serve, crawl, library, tab, browse):
    crawled, other = (serve({"/": VIEWPORT + prose(n)}) for n in range(2))
    crawl(crawled.url, mobile="auto")
    tab.goto(library() + "/mobile")
    for index, is_wide in enumerate((True, False)):
        image = tab.locator("figure img").nth(index)
        expect(image).to_have_js_property("complete", True)
        assert image.evaluate("image => image.naturalWidth > image.naturalHeight") is is_wide
    tab.get_by_label("Find out").fill(other.url)
    press(tab, "Check the site")
    expect(tab.locator("[data-row]")).to_have_text([other.url, crawled.url])


def test_saving_a_page_can_be_tried_again(serve, archive, library, tab, browse):
    site = serve({"/new": Reply("Busy", status=503, headers={"Retry-After": 0})})
    fill(archive, response(site.url, "Home"))
    tab.goto(f"{library()}/web/{site.url}new")
    press(tab, "Save it now")
    expect(tab.get_by_role("link", name="Open it live")).to_be_visible()
    expect(tab.get_by_role("button", name="Try again")).to_be_visible()
    site.routes["/new"] = VIEWPORT + "<h1>Here</h1>"
    press(tab, "Try again")
    expect(content(tab).locator("h1")).to_have_text("Here")


def test_finding_and_reading_a_page(archive, library, tab):
    address = "https://www.iana.test/about"
    fill(
        archive, response(address, "<p style='height: 9000px'>Long"), response("http://a.test/caf%C3%A9", "x")
    )
    web = library()
    for typed, found in (("Café", "a.test/café"), ("www.iana.test/about", address)):
        tab.goto(f"{web}/pages?url={typed}")
        expect(tab.locator("td.url")).to_contain_text([found])
    tab.set_viewport_size({"width": 390, "height": 844})
    tab.keyboard.type("/www.iana.test/about\n")
    expect(content(tab).locator("p")).to_have_text("Long")
    assert tab.locator(".address").evaluate("line => line.scrollWidth <= line.clientWidth")
    tab.wait_for_timeout(300)
    tab.keyboard.press("PageDown")
    tab.frames[-1].wait_for_function("scrollY > 100")


def test_an_open_replay_outlasts_a_restart_with_a_password(archive, library, chromium):
    fill(archive, response("http://a.test/", links("b")), response("http://a.test/b", "<h1>Second</h1>"))
    web = library(password="secret")
    moved = ask(web + "/", Sec_Fetch_Dest="document").headers["Location"].removesuffix("/")
    with chromium.new_context(
        http_credentials={"username": "", "password": "secret", "origin": moved}
    ) as context:
        tab = context.new_page()
        tab.goto(f"{web}/web/http://a.test/")
        expect(content(tab).locator("a")).to_be_visible()
        library.stop()
        library(password="secret", port=int(web.rpartition(":")[2]))
        content(tab).locator("a").click()
        expect(content(tab).locator("h1")).to_have_text("Second")
        expect(tab.locator("#banner")).not_to_contain_text("Only the version")
