"""Apps that route by themselves, in replay and in a mirror."""

import re

from playwright.sync_api import expect

from webkeep import Archive, Selection

from support.apps import RoutedApp
from support.reading import content
from support.site import Reply, links, prose, scripted
from support.warcs import fill, response

A = "http://a.test"


def test_a_real_app_opens_any_page_by_any_way_and_its_search_leads_to_ours(
    servers, browse, archive, library, hosted, tab
):
    app = servers(RoutedApp())
    browse(app.url)
    app.stop()
    with Archive(archive) as opened:
        assert len(list(opened.captures(Selection(url="__data.json")))) < 10
    page, heading = content(tab), content(tab).locator("h1")

    def arrive_at(title):
        expect(heading).to_have_text(title)
        expect(page.locator("nav.isReady")).to_be_visible()

    tab.goto(f"{library()}/web/{app.url}boats/yawl")
    arrive_at("Fleet: yawl")
    for link, title in [("Next boat", "Fleet: sloop"), ("Harbour", "The harbour")]:
        page.get_by_text(link, exact=True).click()
        arrive_at(title)
    tab.evaluate("history.back()")
    arrive_at("Fleet: sloop")
    page.locator("[name=q]").fill("lateen")  # The crawl tries a page's longest word, which this is not.
    page.locator("[name=q]").press("Enter")
    expect(heading).to_contain_text("results for “lateen”")
    expect(tab.locator("#banner")).not_to_contain_text("not in the archive")
    page.get_by_role("link", name=re.compile("sloop")).click()
    arrive_at("Fleet: sloop")

    page, heading, mirror = tab, tab.locator("h1"), hosted().url + "sub/"
    tab.goto(mirror + "boats/yawl")
    arrive_at("Fleet: yawl")
    for link, title in [("Harbour", "The harbour"), ("Ketch", "Fleet: ketch")]:
        tab.get_by_text(link, exact=True).click()
        arrive_at(title)
    tab.reload()
    arrive_at("Fleet: ketch")
    assert tab.url == mirror + "boats/ketch"
    tab.fill("[name=q]", "lateen")
    tab.keyboard.press("Enter")
    expect(tab.locator("li a")).to_contain_text(["sloop"])


def test_a_miss_loads_a_page_only_where_the_reader_was_going_and_the_archive_has_it(archive, library, tab):
    source = """
    const go = (path) => fetch('/data' + path).then(() => { history.pushState(0, '', path); $('h1').textContent = 'Failed' });
    $('a').onclick = (event) => (event.preventDefault(), go('/gone'));
    $('#late').onclick = () => go('/there');
    $('#like').onclick = () => fetch('/like').then(({ status }) => $('h1').textContent = status)"""
    body = "<h1>App</h1><a href=/gone>Gone</a><button id=late>Go</button><button id=like>Like</button>"
    fill(archive, response(A + "/", scripted(source, body)), response(A + "/there", "<h1>There</h1>"))
    tab.goto(f"{library()}/web/{A}/")
    for control, title in [("#like", "404"), ("a", "Failed"), ("#late", "There")]:
        content(tab).locator(control).click()
        expect(content(tab).locator("h1")).to_have_text(title)


def test_what_an_app_fetches_ahead_of_each_link_is_left_out(serve, browse, problems):
    ahead = "for(const a of document.links)fetch(a.href+'?_form='+location.pathname.length,{headers:{'Router-Prefetch':1,Part:1}});"
    source = ahead + "fetch('/notes?_form=1',{headers:{'Router-Prefetch':1,Part:1}})"
    page = lambda hit: scripted(source, prose(hit.path) + links("/a", "/bb"))  # noqa: E731
    site = serve({"/": page, "/a": page, "/bb": page, "/notes": Reply("1", "text/x-part")})
    browse(site.url, explore="off")
    assert sorted(site.paths) == ["/", "/a", "/bb", "/notes?_form=1"]
    assert set(problems()) == {site.url + "a#prefetch", site.url + "bb#prefetch"}
