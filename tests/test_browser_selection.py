"""`--browser sample` finds the odd page among look-alikes, and renders few of the rest."""

import pytest

from webkeep.browser.pool import tab_count
from webkeep.model.features import PageFeatures, Setting
from webkeep.policy.selection import Selector

from support.archives import held
from support.site import by_extension, links, script

PAGES, ODD = 80, 57
LOAD = "fetch('/found' + '.json')"
# What the shared script does, what every page has, and what the odd page has instead.
ODDITIES = {
    "class": (f"document.querySelector('.map') && {LOAD}", "", "<p class='wide map'></p>"),
    "computed class": (
        f"document.getElementsByClassName(atob('bWFw'))[0] && {LOAD}",
        "",
        "<p class=map></p>",
    ),
    "nesting": (
        f"document.querySelector('.box .map') && {LOAD}",
        "<p class=box></p><i class=map></i>",
        "<p class=box><i class=map></i></p>",
    ),
    "attribute's value": (
        f"document.body.lastElementChild.dataset.mode == 'live' && {LOAD}",
        "<p data-mode=still-N></p>",
        "<p data-mode=live></p>",
    ),
    "link's target": (
        f"document.querySelector('a[href$=\".gpx\"]') && {LOAD}",
        "<a href=//a.test/N.txt></a>",
        "<a href=//a.test/N.gpx></a>",
    ),
    "inline setting": (
        f"settings.map && {LOAD}",
        "<script>settings = {id: N, map: false}</script>",
        "<script>settings = {id: N, map: true}</script>",
    ),
    "JSON setting": (
        f"JSON.parse(document.scripts[1].text).maps > 0 && {LOAD}",
        '<script type=application/json>{"id": N, "maps": 0}</script>',
        '<script type=application/json>{"id": N, "maps": 2}</script>',
    ),
    "marker": (
        f"const text = document.body.textContent; /\\[map \\d+\\]/.test(text) && {LOAD}",
        "[note N]",
        "[map N]",
    ),
    "class in a request": (
        "const {className} = document.querySelector('code');"
        "fetch('/' + className.replace(/.*-/, '') + '.json')",
        "<code class=language-usual></code>",
        "<code class=language-found></code>",
    ),
    "own script": ("", "", f"<script>{LOAD}</script>"),
    "frame": ("", "<iframe src=/plain.html></iframe>", "<iframe src=/framed></iframe>"),
}


def look_alikes(serve, source, body_of):
    pages = {
        f"/{n}": f"<script src=/site.js defer></script><h1>Story {n}</h1>{body_of(n).replace('N', str(n + 1))}"
        for n in range(PAGES)
    }
    return serve(
        {
            "/": links(*pages),
            **pages,
            "/site.js": script(source),
            "/framed": f"<script>{LOAD}</script>",
            "*": by_extension,
        }
    )


@pytest.mark.parametrize("oddity", ODDITIES)
def test_the_odd_page_is_found(serve, browse, archive, oddity):
    source, usual, odd = ODDITIES[oddity]
    site = look_alikes(serve, source, lambda n: odd if n == ODD else usual)
    rendered = browse(site.url, browser="sample").report.rendered
    assert "/found.json" in held(archive, site)
    # Six fruitless values make a setting noise, and the odd page restarts that count.
    # Each tab may also have begun a page by then.
    assert rendered.pages - rendered.audits <= 2 * (6 + tab_count()) + 4
    assert rendered.audit_misses == 0
    assert rendered.pages + rendered.skipped == PAGES


def test_pages_that_each_load_their_own_are_all_rendered(serve, browse, archive):
    site = look_alikes(
        serve,
        "document.querySelector('.talk') && fetch(location.pathname + '.json')",
        lambda n: "<p class=talk></p>" * (n % 4 == 0),
    )
    browse(site.url, browser="sample")
    assert {f"/{n}.json" for n in range(0, PAGES, 4)} < held(archive, site)


def test_a_miss_in_an_audit_sends_the_whole_kind_to_the_browser(serve, browse, archive):
    # The shortest pages are tried first, and they are the ones that load nothing.
    site = look_alikes(
        serve, "location.pathname.length > 2 && fetch(location.pathname + '.json')", lambda _: ""
    )
    rendered = browse(site.url, browser="sample").report.rendered
    assert {f"/{n}.json" for n in range(10, PAGES)} < held(archive, site)
    assert rendered.skipped == 0


def features(*features, **settings):
    return PageFeatures(
        frozenset(),
        frozenset(features),
        frozenset(Setting(name, value, False) for name, value in settings.items()),
    )


def test_a_suspect_takes_several_fruitless_renderings_to_clear():
    selector = Selector()
    selector.learn(features(), found_more=False)
    selector.learn(features(".map"), found_more=True)
    doubts = []
    for _ in range(3):
        doubts.append(selector.unproven(features(".map")))
        selector.learn(features(".map"), found_more=False)
    assert (doubts, selector.unproven(features(".map"))) == ([{".map"}] * 3, set())


def test_a_setting_becomes_noise_only_while_it_is_fruitless():
    selector = Selector()
    for n in range(1, 9):
        selector.learn(features(id=str(n)), found_more=False)
        selector.learn(features(chart=str(n)), found_more=True)
    assert not selector.unproven(features(id="99"))
    assert selector.unproven(features(id="/data/99.json"))
    assert selector.unproven(features(chart="99"))
