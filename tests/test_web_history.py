"""Visits in the library and in `webkeep stats`."""

import json

import pytest
from playwright.sync_api import expect

from webkeep import Archive
from webkeep.archive.metadata.pins import pin
from webkeep.archive.metadata.visits import Visit, Visits
from webkeep.archive.packing import pack_resource
from webkeep.archive.storage.preferences import Preferences
from webkeep.archive.views.statistics import growth_in_a_year
from webkeep.archive.writer import Writer
from webkeep.model import clock

from support.archives import webkeep
from support.client import ask
from support.commands import printed_by
from support.warcs import fill, posted, response

SITE = "http://a.test/"
DAY = 86400 * clock.SECOND
NASTY = "<img src=x> 100% ÄRGER"


def store(archive, crawl, records):
    with Archive(archive, create=True) as opened, opened.folder.writing():
        writer = Writer(opened, crawl, {})
        writer.store(records)
        writer.close()


def log(archive, *steps):
    """One visit a day, from the start of 2024."""
    start = clock.period("2024")[0]
    visits = [
        Visit(SITE + name, start + number * DAY, name, source and SITE + source, version=start)
        for number, (name, source) in enumerate(steps)
    ]
    store(archive, "record-1", [each.as_record() for each in visits])


def test_each_visit_has_its_own_trail(archive, library, tab):
    log(archive, ("a", None), ("c", "a"), ("b", None), ("c", "b"))
    address = library()
    for listing, row, trail in (("stats", 2, ["a", "c"]), ("history", 0, ["b", "c"])):
        tab.goto(f"{address}/{listing}")
        tab.get_by_role("link", name="trail").nth(row).click()
        expect(tab.locator("[data-row]")).to_have_text(trail)
    said = webkeep("stats", "--trail", SITE + "c", "--visited", "2024-01-03", "--json", "-a", archive).stdout
    assert [json.loads(line)["title"] for line in said.splitlines()] == ["a", "c"]
    assert "--trail" in webkeep("stats", "--visited", "2024", "-a", archive).stderr


def test_the_history_is_paged_and_searched(archive, library, tab):
    log(archive, *((f"page{number}", None) for number in range(60)))
    store(archive, "record-2", [Visit(SITE + "x", clock.period("2023")[0], NASTY).as_record()])
    address, rows = library(), tab.locator("[data-row]")
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(f"{address}/history?words=A.TEST")
    expect(rows).to_have_count(50)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    tab.click("text=Next")
    expect(rows).to_have_text([*(f"page{number}" for number in range(9, -1, -1)), NASTY])
    for words, until, left in (("ärger %", "", [NASTY]), ("page", "2024-01-01", ["page0"]), ("'_", "", [])):
        tab.get_by_label("Title or URL").fill(words)
        tab.get_by_label("Up to").fill(until)
        tab.click("text=Find")
        expect(rows).to_have_text(left)
    for bad in ("history?until=soon", "history?page=x", "history?words=" + "a+" * 2000, "trail?at=soon"):
        assert tab.request.get(f"{address}/{bad}").status == 400


def test_a_pinned_page_is_marked_wherever_it_is_listed(archive, library, tab):
    fill(archive, *(response(SITE + name, f"<title>{name}</title>Reeds") for name in "ab"))
    log(archive, ("a", None), ("b", "a"))
    with Archive(archive) as opened:
        pin(opened, [SITE + "a"])
    address = library()
    for path in (
        "pages",
        "history",
        "search?q=reeds",
        f"trail?url={SITE}b",
        f"timeline?url={SITE}a",
        "stats",
    ):
        assert tab.request.get(f"{address}/{path}").text().count(">pinned<") == (3 if path == "stats" else 1)
    assert f"{SITE}a (pinned)" in webkeep("stats", "-a", archive).stdout
    assert "a (pinned)" in webkeep("search", "reeds", "-a", archive).stdout


def test_a_pause_shows_before_there_is_a_visit(archive, library, tab):
    address = library()
    tab.goto(f"{address}/stats")
    tab.click("text=Pause recording")
    for path in ("stats", "", "history"):
        tab.goto(f"{address}/{path}")
        expect(tab.get_by_role("status")).to_contain_text("Recording is paused")
    assert "Recording is paused" in webkeep("stats", "-a", archive).stdout
    tab.click("text=Resume recording")
    expect(tab.get_by_text("Pause recording")).to_be_visible()
    with Archive(archive) as opened:
        assert not Preferences.of(opened.folder).is_paused


@pytest.mark.parametrize(
    ("days_ago", "has_rate"),
    [
        ({"crawl": [0]}, False),
        ({"crawl": [30]}, False),
        ({"crawl": [20, 10, 0]}, False),
        ({"crawl": [2], "another": [0]}, False),
        ({"crawl": [20], "another": [0]}, True),
        ({"record-1": [20, 0]}, True),
    ],
)
def test_growth_is_projected_only_from_a_rate(archive, days_ago, has_rate):
    for crawl, days in days_ago.items():
        times = [clock.now() - each * DAY for each in days]
        store(archive, crawl, [pack_resource(f"urn:text:{SITE}", time, "text/plain", b"a") for time in times])
    with Archive(archive) as opened:
        assert (growth_in_a_year(opened) is not None) == has_rate


def test_stats_say_nothing_of_growth_after_one_import(archive, library):
    fill(archive, response(SITE, "Reeds"))
    assert "year" not in printed_by("stats", "-a", archive)
    page = ask(f"{library()}/stats")
    assert (page.status, "in a year" in page.text) == (200, False)


def test_a_forms_answer_opens_from_an_earlier_recording(archive, library, tab):
    fill(
        archive,
        posted(SITE + "in", "a", "<title>First</title>", date="2024-01-01"),
        posted(SITE + "in", "b", "<title>Second</title>", date="2024-01-02"),
    )
    with Archive(archive) as opened:
        first = next(opened.captures())
    listing = json.dumps({"urls": {first.url: {"digest": first.digest}}}).encode()
    store(archive, "record-0", [pack_resource(f"urn:pageinfo:{first.url}", first.time, "text/json", listing)])
    log(archive, ("in", None))
    tab.goto(f"{library()}/history")
    link = tab.locator("[data-row]").evaluate("link => link.href")
    assert "<title>First ·" in tab.request.get(link).text()
    assert tab.request.get(link.replace("/web/2024", "/web/2023")).status == 404


def test_a_view_of_an_earlier_layout_is_deleted(archive):
    log(archive, ("a", None))
    (archive / "views").mkdir(exist_ok=True)
    (old := archive / "views" / "visits-1.sqlite").touch()
    with Archive(archive) as opened:
        Visits(opened).update()
    assert not old.exists()
