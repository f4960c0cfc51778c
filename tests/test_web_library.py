"""The library's pages in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from support.site import Reply, links
from support.warcs import fill, response

NASTY = "<img src=x onerror=document.title='run'>"

pytestmark = pytest.mark.usefixtures("without_walks")


@pytest.fixture
def web(archive, library):
    fill(
        archive,
        response("http://a.test/b", "<title>Bittern</title><p>Ten pairs nest here.<p>Reeds.", "2020-01-01"),
        response(
            "http://a.test/b", "<title>Bittern</title><p>Twelve pairs nest here.<p>Reeds.", "2023-01-01"
        ),
        response("http://a.test/a", "<title>avocet</title>" + "wader " * 9000, "2021-01-01"),
        response(
            "http://a.test/c?'\"><b>",
            f"<title>{NASTY}</title>reeds {NASTY.replace('<', '&lt;')}",
            "2022-01-01",
        ),
    )
    return library()


def test_the_table_sorts_and_filters(web, tab):
    tab.goto(web + "/pages")
    titles = tab.locator("[data-row]")
    expect(titles).to_have_text(["Bittern", NASTY, "avocet"])
    for column, first in (
        ("Title", NASTY),
        ("Title", "Bittern"),
        ("First", NASTY),
        ("Logical size", "avocet"),
    ):
        tab.get_by_role("link", name=re.compile(f"^{column}")).click()
        expect(titles.first).to_have_text(first)
    tab.get_by_text("Filter").click()
    for column, text, left in (
        *(("Title", "AVO", "avocet"), ("URL", "/b", "Bittern"), ("Captures", ">1", "Bittern")),
        *(
            ("First", "<2021", "Bittern"),
            ("Last", "2020..2021", "avocet"),
            ("Logical size", "50 kB", "avocet"),
        ),
    ):
        tab.get_by_label(column, exact=True).fill(text)
        tab.get_by_text("Apply").click()
        expect(titles).to_have_text([left])
        tab.get_by_label(column, exact=True).clear()


def test_search_and_replay_by_keyboard(web, tab):
    tab.goto(web + "/pages")
    tab.keyboard.type("/reeds\n")
    expect(tab.locator("mark")).to_have_count(2)
    expect(tab.locator("main")).to_contain_text(NASTY)
    tab.goto(web + "/search?q=twelve")
    tab.keyboard.type("j\n")
    expect(tab.locator("#banner")).to_contain_text("2023-01-01")


def test_a_timeline_shows_what_changed(web, tab):
    tab.goto(web + "/pages")
    tab.get_by_title("Timeline").first.click()
    tab.get_by_text("Compare the two").click()
    expect(tab.locator("del")).to_have_text("Ten")
    expect(tab.locator("ins")).to_have_text("Twelve")


@pytest.mark.parametrize(
    "path", ["/", "/search?q=reeds", "/timeline?url=http://a.test/b", "/crawls", "/web/http://a.test/absent"]
)
def test_pages_fit_a_phone_and_follow_dark_mode(web, tab, path):
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(color_scheme="dark")
    tab.goto(web + path)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    expect(tab.locator("html")).to_have_css("background-color", "rgb(20, 24, 23)")


def test_a_crawl_is_started_watched_stopped_and_resumed(serve, library, tab):
    pace = {"wait": 0.3}
    site = serve(
        {
            "/": links("gone", *(f"p{n}" for n in range(150))),
            "*": lambda hit: Reply(hit.path, **pace) if hit.path[1] == "p" else None,
        }
    )
    web = library()
    tab.goto(web + "/crawls")
    tab.get_by_label("Addresses").fill("http://[")
    tab.get_by_role("button", name="Start").click()
    expect(tab.get_by_role("alert")).to_contain_text("not a web address")
    tab.get_by_label("Addresses").fill(site.url)
    tab.get_by_role("button", name="Start").click()
    expect(tab.get_by_role("link", name="404 Not Found")).to_be_visible()
    reader = tab.context.new_page()
    reader.goto(web + "/pages")
    expect(reader.locator("[data-row]").first).to_be_visible()
    tab.get_by_role("button", name="Stop").click()
    expect(tab.locator("h1 .state")).to_have_text("incomplete")
    pace["wait"] = 0
    tab.get_by_role("button", name="Resume").click()
    expect(tab.locator("h1 .state")).to_have_text("finished")
    expect(tab.locator("dd").first).to_have_text("151")
    tab.get_by_role("link", name="404 Not Found").click()
    expect(tab.locator("table").last).to_contain_text(site.url + "gone")
