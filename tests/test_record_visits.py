"""What counts as a visit, and what it says of where it came from."""

import signal

import pytest
from playwright.sync_api import expect

from webkeep import Archive
from webkeep.archive.views.pages import Pages
from webkeep.record.viewing import AddressChange

from support.archives import everything_in
from support.reading import content
from support.recorder import pause, steps, visits_in
from support.site import Reply

APP = """<title>App</title><h1>App</h1>
<input id=query oninput="history.replaceState(0, '', '?q=' + value)">
<input id=path oninput="history.replaceState(0, '', '/app/' + value)">
<button onclick="history.replaceState(0, '', '?item=2')">Item</button>
<script>if (location.search.includes('utm_')) history.replaceState(0, '', location.pathname)</script>"""


def test_a_page_seen_in_a_pause_or_skipped_is_no_visits_source(window, serve, archive):
    ways = """<a href=/same>Same</a> <a href=/opened target=_blank>Opened</a> <a href=/middle>Middle</a>
        <button onclick="history.pushState(0, '', '/route')">Route</button>"""
    site = serve({"/unseen": ways, "/skipped": ways, "*": "Plain"})
    open_window = window("--skip", site.url + "skipped")
    tab = open_window.tab
    for start in ("unseen", "skipped"):
        for last in ("Route", "Same"):
            pause(archive, start == "unseen")
            tab.goto(site.url + start)
            pause(archive, False)
            for name, button in (("Opened", "left"), ("Middle", "middle")) if last == "Same" else ():
                with open_window.context.expect_page() as opened:
                    tab.click(f"text={name}", button=button)
                expect(opened.value.locator("body")).to_have_text("Plain")
                tab.bring_to_front()
            tab.click(f"text={last}")
            tab.wait_for_url(site.url + last.lower())
    tab.reload()
    open_window.stop()
    assert set(steps(archive, site)) == {(path, None) for path in ("/route", "/opened", "/middle", "/same")}
    assert b"unseen" not in everything_in(archive / "warcs")


def test_a_tab_that_loads_before_the_recorder_hears_of_it_is_a_visit(window, serve, archive):
    cached = Reply("Plain", headers={"Cache-Control": "max-age=600"})
    site = serve({"/": "<a href=/cached>Cached</a>", "/cached": cached})
    open_window = window()
    tab = open_window.tab
    tab.goto(site.url + "cached")
    tab.goto(site.url)
    open_window.wait_for(lambda: len(visits_in(archive)) == 2)
    open_window.process.send_signal(signal.SIGSTOP)
    try:
        with open_window.context.expect_page() as opened:
            tab.click("text=Cached", button="middle")
        expect(opened.value.locator("body")).to_have_text("Plain")
    finally:
        open_window.process.send_signal(signal.SIGCONT)
    open_window.wait_for(lambda: len(visits_in(archive)) >= 3)
    open_window.stop()
    assert [path for path, _ in steps(archive, site)] == ["/cached", "/", "/cached"]


def test_a_touched_up_address_is_the_same_visit_and_opens_offline(window, serve, archive):
    site = serve({"/favicon.ico": Reply(status=404), "*": APP})
    open_window = window()
    tab = open_window.tab
    tab.goto(site.url + "app?utm_source=mail")
    tab.locator("#query").press_sequentially("bittern")
    tab.locator("#path").press_sequentially("egret")
    tab.click("text=Item")
    tab.evaluate("history.replaceState(0, '', '/inbox')")
    open_window.wait_for(lambda: len(visits_in(archive)) >= 3)
    tab.evaluate("history.replaceState(0, '', '?mail=1'); document.title = 'Mail'")
    open_window.wait_for(lambda: len(visits_in(archive)) >= 4)
    open_window.stop()
    paths = ["/app?utm_source=mail", "/app/egret?item=2", "/inbox", "/inbox?mail=1"]
    assert steps(archive, site) == list(zip(paths, [None, *paths], strict=False))
    with Archive(archive) as opened:
        (pages := Pages(opened)).update()
        assert pages.count() == 4
    site.stop()
    tab = window("--offline").tab
    for path in ("/app", *paths):
        tab.goto(site.origin + path)
        expect(tab.locator("h1")).to_have_text("App")


@pytest.mark.parametrize(
    ("after", "kind", "cause", "leaves"),
    [
        ("/a?x=1&fbclid=Iw3", "push", "press", False),
        ("/a/?x=1&scroll=9", "replace", "script", False),
        ("/a?x=1#/", "replace", "script", False),
        ("/a?x=he", "push", "typing", False),
        ("/a?x=2", "push", "script", True),
        ("/a?x=1#/inbox", "replace", "script", True),
        ("/a?x=2", "traverse", "typing", True),
    ],
)
def test_which_changes_of_address_leave_the_page(after, kind, cause, leaves):
    assert AddressChange("http://a.test" + after, kind, cause).leaves("http://a.test/a?x=1") == leaves


def test_a_forms_answer_opens_as_it_was_seen_and_never_for_a_plain_link(window, serve, archive, library, tab):
    form = "<form method=post><input name=bird><button>Go</button></form><a href=/form>Again</a>"

    def answer(hit):
        bird = hit.body.decode().partition("=")[2] or "Blank"
        return Reply(f"<title>{bird}</title><h1>{bird}</h1>{'Sighted' * bool(hit.body)} {form}")

    site = serve({"/form": answer, "/only": answer})
    open_window = window()
    live = open_window.tab
    live.goto(site.url + "form")
    for count, bird in enumerate(("Heron", "Egret", "Heron", "Tern"), 2):
        if bird == "Tern":
            live.evaluate("document.forms[0].action = '/only'")
        live.fill("input", bird)
        live.click("text=Go")
        expect(live.locator("h1")).to_have_text(bird)
        if bird != "Heron" or count == 2:
            open_window.wait_for(lambda count=count: len(visits_in(archive)) == count)
    open_window.stop()

    address = library()
    for listing, birds in (
        ("history", ["Tern", "Heron", "Egret", "Heron", "Blank"]),
        ("stats", ["Blank", "Egret", "Heron", "Tern"]),
        ("search?q=sighted", ["Egret", "Heron", "Tern"]),
    ):
        tab.goto(f"{address}/{listing}")
        rows = tab.locator("section:has-text('Top pages') [data-row]" if listing == "stats" else "[data-row]")
        links = rows.evaluate_all("links => links.map(link => [link.innerText, link.href])")
        assert sorted(name for name, _ in links) == sorted(birds)
        for bird, link in links:
            assert f"<title>{bird} ·" in tab.request.get(link).text()
    tab.goto(dict(links)["Egret"])
    expect(content(tab).locator("h1")).to_have_text("Egret")
    tab.reload()
    expect(content(tab).locator("h1")).to_have_text("Egret")
    expect(tab.locator("#banner")).to_contain_text("the answer to a form")
    content(tab).get_by_text("Again").click()
    expect(content(tab).locator("h1")).to_have_text("Blank")
    expect(tab.locator("#banner")).not_to_contain_text("the answer to a form")
    plain = dict(links)["Tern"].replace("fa_", "").partition("/web/")[2]
    for path in (plain, plain.replace("/", "id_/", 1), site.url + "only"):
        assert tab.request.get(f"{address}/web/{path}").status == 404
    tab.goto(address)
    expect(tab.locator("[data-row]")).to_have_text(["Blank"])
