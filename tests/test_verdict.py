"""Whether the copy works is judged as a reader would judge it, in the real replay."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from webkeep import Archive
from webkeep.archive.checks import Results
from webkeep.browser.explorer import BOUNDS
from webkeep.model.verification import PageCheck, Verification
from webkeep.verify import checker, coverage, errands, job, likeness
from webkeep.verify.job import verify
from webkeep.web.report import report_page

from support.archives import webkeep
from support.site import Raw, Reply, by_extension, data, links, prose, script, scripted

PICTURE = Reply("<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>", "image/svg+xml")
SHOP = {
    "/": "<link rel=stylesheet href=look.css><img src=photo.svg><p>Shop</p><iframe src=frame></iframe>"
    "<button onclick='this.remove(); more()'>Show more</button><script src=app.js></script>" + links("about"),
    "/look.css": Reply("body { background: url(paper.svg) }", "text/css"),
    "/app.js": script(
        "const get = name => fetch(name + '.json'), more = () => get('more');"
        "get('stock'); fetch('prices', {method: 'POST', body: 'kind=all'}); import('./' + 'late' + '.js')"
    ),
    "/late.js": script("export {}"),
    "/frame": "<p>Opening hours",
    "/about": prose(1) + links("/"),
    "/prices": data([1]),
    "/photo.svg": PICTURE,
    "/paper.svg": Reply("<svg xmlns='http://www.w3.org/2000/svg'/>", "image/svg+xml"),
    "*": by_extension,
}
PARTS = [
    "look.css",
    "paper.svg",
    "photo.svg",
    "frame",
    "app.js",
    "late.js",
    "stock.json",
    "prices",
    "more.json",
]


def report_of(archive):
    with Archive(archive) as opened:
        return " ".join(report_page(opened).split())


def test_each_part_that_is_taken_away_is_named_and_the_whole_gives_no_alarm(
    serve, browse, archive, tmp_path, monkeypatch
):
    site = serve(SHOP)
    browse(site.url)
    site.is_up = False
    assert verify(archive, again=True).verdict() == (
        "The copy works (all 2 pages opened in replay, 2 also at other screen sizes, 1 click-through test)."
    )
    monkeypatch.setattr(checker, "_TRIES", 1)  # A second try only confirms a fault.
    for part in PARTS:
        shutil.copytree(archive, copy := tmp_path / part)
        with closing(sqlite3.connect(copy / "catalog.sqlite")) as catalog, catalog:
            assert catalog.execute("DELETE FROM captures WHERE url = ?", [site.url + part]).rowcount
        (page,) = verify(copy, [site.url]).broken_pages
        assert (page.url, page.missing) == (site.url, [site.url + part])


def test_what_a_visitor_would_have_had_is_a_fault_and_the_rest_a_note(serve, browse, archive):
    code = """['busy', 'reset', 'shut', 'forbidden', 'gone', 'me'].forEach(name => get(name));
        const send = path => fetch(path, {method: 'POST', body: 'id=4'})"""
    body = "<p>Ferry</p><button onclick=send('/heart')>Like</button><button onclick=send('/fare')>Reckon</button>"
    failing = {"/busy.json": 500, "/forbidden.json": 403, "/gone.json": 404, "/me.json": 401}
    routes = {path: Reply(status=status) for path, status in failing.items()} | {"/reset.json": Raw()}
    robots = Reply("User-agent: webkeep\nDisallow: /shut", "text/plain")
    site = serve({"/": scripted(code, body), "/robots.txt": robots, **routes, "*": by_extension})
    browse(site.url, retries=0)
    (page,) = verify(archive, [site.url]).pages
    assert {url.removeprefix(site.url): cause for url, cause in page.causes.items()} == {
        "busy.json": "the site answered 500 Internal Server Error",
        "forbidden.json": "the site answered 403 Forbidden",
        "reset.json": "the crawl could not get it: connection lost",
        "shut.json": "it is forbidden by robots.txt",
        "fare": "it was held back, though it may only load content",
    }
    assert {url.removeprefix(site.url) for url in page.excused} == {"gone.json", "me.json", "heart"}
    assert "--allow-post" in page.remedies[site.url + "fare"]
    for path in ("/busy.json", "/reset.json"):
        site.routes[path] = data([])
    (page,) = verify(archive, [site.url], patch=True).pages
    assert sorted(page.patched) == [site.url + "busy.json", site.url + "reset.json"]
    assert [hit for hit in site.hits if hit.method == "POST" or "shut" in hit.path] == []


@pytest.mark.parametrize("mobile", ["never", "only"])
def test_a_verdict_owns_up_to_pages_whose_post_was_held_back(serve, browse, archive, monkeypatch, mobile):
    def page(label):
        sending = f"fetch('/call', {{method: 'POST', body: 'id={label}'}})"
        return f'<p>{label}</p><button onclick="{sending}">{label}</button>'

    pages = {"/a": page("Reckon"), "/b": page("Tariff"), "/c": page("Like")}
    site = serve({"/": links(*pages), **pages})
    monkeypatch.setattr(job, "closing_errands", lambda *_: [errands.Errand(site.url)])
    assert browse(site.url, check=True, mobile=mobile).verdict.startswith(
        "No fault was found, but a control's request was held back on 2 unchecked pages (1 of 4 pages"
    )
    verify(archive, [site.url + "a"], as_a_phone=mobile == "only")
    with Archive(archive) as opened:
        assert "held back on 1 unchecked page (" in Results(opened.catalog).latest().verdict()


def test_faults_that_no_missing_file_shows(serve, browse, archive):
    pages = {
        "/only-in-replay": scripted(
            "new RTCPeerConnection(); $('p').textContent = 'High water at noon'", "<p></p>"
        ),
        "/also-at-capture": scripted("oops()", "<p>Loading…</p>"),
        "/dead-links": scripted("$('a').href = self.WB_wombat_location ? '/astray' : '/'", "<a>Home</a>"),
    }
    site = serve({"/": links(*pages), **pages})
    browse(site.url)
    found = verify(archive, [site.url + path[1:] for path in pages])
    assert {page.url.removeprefix(site.url): page.faults for page in found.broken_pages} == {
        "only-in-replay": ["it is blank"],
        "also-at-capture": ['it shows only "Loading…"'],
        "dead-links": [f"it links to {site.url}astray, which the crawl never saw"],
    }


def test_a_walk_finds_a_router_whose_data_depends_on_the_way_there(serve, browse, archive, monkeypatch):
    # Replay treats a keepalive request as optional, so it does not load the page when one misses.
    router = """onpopstate = () => fetch(location.pathname + '.json?back=' + history.length, { keepalive: true }).then(answer => {
            document.querySelector('main').textContent = answer.ok ? 'Back again' : '404 Not found' });
        onclick = async event => {
          if (!event.target.href) return;
          event.preventDefault();
          const page = await (await fetch(event.target.href)).text();
          history.pushState(0, '', event.target.href);
          document.querySelector('main').innerHTML = page.split(/<.?main>/)[1] }"""
    names = ["heron", "tern", "knot"]
    routes = {
        f"/{name}": f"{links(*names)}<main>{prose(name)}</main><script src=router.js></script>"
        for name in names
    }
    site = serve({**routes, "/router.js": script(router), "*": by_extension})
    browse(site.url + "heron", explore="off")
    monkeypatch.setattr(errands, "_ON_SCREENS", 0)
    monkeypatch.setattr(checker, "_TRIES", 1)
    (first, *_) = (found := verify(archive, patch=True)).broken_pages
    assert any(page.patched for page in found.pages)  # A patch mends only the ways that were walked.
    assert all(page.view.startswith("walk") for page in found.broken_pages)
    assert 'then go Back, you see "404 Not found" in place of' in first.faults[0]


def test_controls_that_the_crawl_had_no_time_for_are_worked(serve, browse, archive, monkeypatch):
    birds = "".join(f"<button onclick=\"get('{name}')\">{name}</button>" for name in ("tern", "knot", "ruff"))
    site = serve({"/": scripted("", birds), "*": by_extension})
    monkeypatch.setitem(BOUNDS, "normal", BOUNDS["normal"]._replace(actions=1))
    monkeypatch.setattr(errands, "_ON_SCREENS", 0)
    browse(site.url)
    (broken,) = verify(archive).broken_pages
    assert sorted(broken.missing) == [site.url + "knot.json", site.url + "ruff.json"]


def test_a_crawl_ends_by_patching_what_other_screens_need_and_leads_with_its_verdict(serve, archive):
    code = "document.write(`<img src=${innerWidth > 2000 ? 'huge' : 'usual'}.svg>`)"
    site = serve({"/": f"<p>Harbour<script>{code}</script>", "/huge.svg": PICTURE, "/usual.svg": PICTURE})
    done = webkeep("crawl", site.url, "-a", archive, "--mobile", "never", "--check")
    assert (done.returncode, done.stdout.splitlines()[:2]) == (
        0,
        [
            "The copy works (1 page opened in replay, 1 also at other screen sizes).",
            f"Patched: {site.url}huge.svg",
        ],
    )


def test_a_broken_copy_is_said_to_be_so_and_the_crawl_is_still_finished(
    serve, browse, archive, without_walks
):
    site = serve({"/": "<p id=dish>Wait<script src=menu.js></script>", "/menu.js": Reply(status=500)})
    summary = browse(site.url, check=True, retries=0)
    assert (summary.is_complete, summary.verdict.partition(" (")[0]) == (
        True,
        "The copy is broken, with faults on 1 page",
    )
    site.routes["/menu.js"] = script("dish.textContent = 'Soup'")
    assert not verify(archive, [site.url], patch=True).is_broken
    assert browse(site.url, check=True, browser="never").check is None


def test_results_are_kept_for_each_page_and_only_what_changed_is_checked_again(
    serve, browse, archive, without_walks
):
    site = serve(
        {
            "/": links("good", "bad"),
            "/good": prose(1),
            "/bad": scripted("get('a')", prose(2)),
            "*": by_extension,
        }
    )
    browse(site.url, browser="never")
    assert [page.url for page in verify(archive).broken_pages] == [site.url + "bad"]
    assert verify(archive, [site.url + "good"]).verdict() == "No fault was found (1 page opened in replay)."
    assert "<b>No.</b> The copy is broken, with faults on 1 page (all 3 pages" in report_of(archive)
    assert (verify(archive, patch=True).unchanged, "<b>Yes.</b>" in report_of(archive)) == (2, True)

    site.routes["/good"] = prose(3) + "<img src=new.png>"
    site.routes["/new.png"] = Reply(status=503)
    browse(site.url, browser="never", retries=0)
    assert "<b>Not known.</b>" in report_of(archive)
    found = verify(archive)
    assert (found.unchanged, [page.url for page in found.broken_pages]) == (2, [site.url + "good"])


def test_a_large_archive_s_sample_has_every_page_with_scripts_that_was_not_opened(
    serve, crawl, archive, monkeypatch
):
    monkeypatch.setattr(coverage, "_AT_RANDOM", 2)
    site = serve(
        {
            "/": links(*map(str, range(30))),
            "*": lambda hit: prose(hit.path) + "<script>1</script>" * ("7" in hit.path),
        }
    )
    crawl(site.url, sitemaps=False)
    with Archive(archive) as opened:
        covering = coverage.Coverage(opened)
        sample = set(covering.sample(covering.every_page()))
        assert Results(opened.catalog).latest() is None
    assert {site.url + name for name in ("7", "17", "27")} <= sample
    assert len(sample) < 8


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        ({"total_pages": 2}, "The copy works (all 2 pages opened in replay)."),
        ({"total_pages": 900}, "No fault was found (2 of 900 pages opened in replay)."),
        (
            {"total_pages": 2, "cut_short": 1},
            "The copy works, but not every control was tried on 1 page (all 2 pages opened in replay).",
        ),
        (
            {"total_pages": 2, "is_incomplete": True},
            "No fault was found, but a crawl is incomplete (all 2 pages opened in replay).",
        ),
        (
            {"damage": ["x"], "lost": {"y": None}},
            "The copy is broken, with damaged files and 1 lost URL (2 pages opened in replay).",
        ),
    ],
)
def test_the_verdict_claims_no_more_than_was_checked(facts, verdict):
    assert Verification(0, pages=[PageCheck("a"), PageCheck("b")], **facts).verdict() == verdict


@pytest.mark.parametrize(
    ("shown", "expected", "trouble"),
    [
        ("Menu\n404\nNo such bird", "Menu\nThe heron lives here", "404"),
        ("Menu\nLoading…", "Menu\nThe heron lives here", "Loading…"),
        ("Menu\nError handling", "Menu\nERROR HANDLING\nmore", None),
        ("Menu\nHeron\nLoading comments", "Menu\nHeron", None),
    ],
)
def test_words_of_trouble_count_only_where_they_replace_others(shown, expected, trouble):
    assert likeness.trouble_in(shown, expected) == trouble


def test_checking_one_crawl_does_not_hide_that_another_is_incomplete(archive):
    pages = [PageCheck("https://example.org/")]
    with Archive(archive, create=True) as opened:
        results = Results(opened.catalog)
        results.save(pages, 1)
        results.conclude(Verification(1, 1, total_pages=1, is_incomplete=True, forbidden=2), is_of_all=True)
        verdict = results.latest().verdict()
        assert verdict.startswith("No fault was found, but")
        results.conclude(Verification(2, 1, total_pages=1), is_of_all=False)
        assert results.latest().verdict() == verdict
