"""Endless sites must end, and honest ones that look like them must stay whole."""

import calendar
import datetime
import json
import secrets
import threading
import time
from itertools import count
from random import Random
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep import Archive, Selection, urls
from webkeep.frontier.traps import PARKED, Ruling, Traps
from webkeep.policy.growth import overgrowth
from webkeep.policy.patterns import Patterns, covers, made_up
from webkeep.replay.matcher import Matcher, Wanted

from support.archives import held, webkeep
from support.client import ask
from support.commands import printed_by
from support.site import Reply, image, links, prose, redirect

TEMPLATE = "<title>Town</title><nav>" + "".join(prose(f"menu{n}", 9) for n in range(40)) + "</nav>"
NOW = 2020 * 12
visitors = count(10_000)


@pytest.fixture
def endless(serve, crawl):
    """Crawls a site whose start page has one link, at a rate that leaves little in flight."""

    def run(entry, answer, **options):
        def rest(hit):
            return None if hit.path.endswith((".txt", ".xml", ".ico")) else answer(hit)

        site = serve({"/": prose("home") + links(entry), "*": rest})
        assert crawl(site.url, **{"max_rate": 300, "max_host_pages": 4000, **options}).is_complete
        return site

    return run


def month(n):
    return f"/cal?m={n}"


def month_page(hit, events=(), extra=""):
    n = int(hit.query["m"])
    year, number = n // 12 % 9000 + 1, n % 12 + 1
    weeks = calendar.monthcalendar(year, number)
    grid = "".join("<tr>" + "".join(f"<td>{day or ''}" for day in week) for week in weeks)
    body = f"<h1>{calendar.month_name[number]} {year}</h1><table>{grid}</table>"
    return TEMPLATE + body + (prose(n, 3) if n in events else "") + extra + links(month(n - 1), month(n + 1))


def day_page(hit):
    day = datetime.date(*map(int, hit.path.split("/")[2:5]))
    around = (f"/events/{day + datetime.timedelta(step):%Y/%m/%d}/" for step in (-30, -1, 1, 30))
    return f"{TEMPLATE}<p>Nothing is planned in the town for {day:%A, %d %B %Y}, so come back later." + links(
        *around
    )


def empty_results(hit):
    n = int(hit.query["page"])
    return f"{TEMPLATE}<p>Page {n}: results {n * 20 - 19} - {n * 20} of 0" + links(f"/find?page={n + 1}")


ENDLESS = {
    "months in words": (month(NOW), month_page, 200),
    "days in folders": ("/events/2020/01/01/", day_page, 200),
    "a counter": (month(NOW), lambda hit: month_page(hit, extra=f"<p>Visitor {next(visitors)}"), 200),
    "a clock": (month(NOW), lambda hit: month_page(hit, extra=time.strftime("<p>It is %H:%M:%S")), 200),
    "a random advert": (month(NOW), lambda hit: month_page(hit, extra=prose(secrets.token_hex(), 15)), 200),
    "empty results": ("/find?page=1", empty_results, 170),
    "relative links": (
        "/a/",
        lambda hit: f"{TEMPLATE}You are at {hit.path}" + links("x/", "y/z/", "w/"),
        250,
    ),
    "nested addresses": (
        "/login?next=x",
        lambda hit: TEMPLATE + links("/login?" + urlencode({"next": "http://a.test" + hit.path})),
        20,
    ),
}


@pytest.mark.parametrize(("entry", "answer", "budget"), ENDLESS.values(), ids=ENDLESS)
def test_an_endless_site_ends(endless, problems, entry, answer, budget):
    assert len(endless(entry, answer).hits) < budget
    assert ("skipped", PARKED) in problems().values()


def test_a_calendar_keeps_events_after_gaps(endless, archive):
    events = [NOW - 130, NOW - 80, NOW - 30, NOW + 45]
    site = endless(month(NOW), lambda hit: month_page(hit, events))
    assert set(map(month, events)) <= held(archive, site)


def test_filters_end_and_lose_no_product(endless, archive):
    facets = {
        "colour": "red green blue tan",
        "size": "small large huge",
        "fit": "slim wide",
        "cloth": "wool silk hemp",
    }
    facets |= {"maker": "ash birch cedar elm fir", "sort": "name price"}

    def shop(hit):
        if hit.path.startswith("/product"):
            return TEMPLATE + prose(hit.path, 5)
        chosen = {name: value for name, value in hit.query.items() if name != "sort"}
        shown = [
            n
            for n in range(50)
            if all(
                Random(f"{n}{name}").choice(facets[name].split()) == value for name, value in chosen.items()
            )
        ]
        more = [
            urlencode({**hit.query, name: value})
            for name in facets
            if name not in hit.query
            for value in facets[name].split()
        ]
        cards = "".join(f"<li><a href=/product/{n}>{prose(n, 2)}</a> {n * 7}.99" for n in shown)
        return f"{TEMPLATE}<h1>{len(shown)} {' '.join(chosen.values())} shirts</h1>{cards}" + links(
            *(f"/shop?{each}" for each in more)
        )

    site = endless("/shop", shop)
    assert len(site.hits) < 800
    assert {f"/product/{n}" for n in range(50)} <= held(archive, site)


def seeded_maze(hit):
    pick = Random(hit.path)
    names = ("".join(pick.choices("abcdefgh", k=9)) for _ in range(pick.randint(3, 9)))
    return prose(hit.path) + links("/", *(f"/lore/{name}" for name in names))


ISSUED = {"/lore/start"}


def signed_maze(hit):
    fresh = [f"/lore/{secrets.token_hex(8)}" for _ in range(4)]
    ISSUED.update(fresh)
    return prose(hit.path) + links(*fresh) if hit.path in ISSUED else None


def ragged_maze(hit):
    """Its pages have a menu, a way back, and any number of links."""
    fewest = 9 if hit.path == "/lore/start" else 0
    fresh = [f"/lore/{secrets.token_hex(8)}" for _ in range(Random().randint(fewest, 12))]
    ISSUED.update(fresh)
    menu = [f"/lore/{name}" for name in ("start", *"abcdefgh")]
    return (
        prose(hit.path) + links(*menu, hit.headers["Referer"] or "/", *fresh) if hit.path in ISSUED else None
    )


@pytest.mark.parametrize(
    ("maze", "evidence"),
    [(seeded_maze, "made-up address"), (signed_maze, "second fetch"), (ragged_maze, "second fetch")],
)
def test_a_maze_is_parked_and_later_only_sampled(endless, crawl, archive, maze, evidence):
    site = endless("/lore/start", maze)
    first = len(site.hits)
    assert first < 800
    assert evidence in webkeep("traps", "-a", archive).stdout
    assert crawl(site.url, max_rate=300).is_complete
    assert len(site.hits) - first < 120


def chain(last, content):
    """It answers any number, so that no probe can show where it ends."""

    def answer(hit):
        if hit.path.endswith(".png"):
            return image(hit.path)
        n = int(hit.query["n"])
        return TEMPLATE + content(n) + links(*[f"/view?n={n + 1}"] * (n < last))

    return answer


COLOURS = "red green blue tan grey pink gold".split()  # noqa: SIM905
HONEST = {
    "short records": lambda n: prose(n, 1),
    "figures": lambda n: (
        f"<table><tr><th>Rain<td>{Random(n).randrange(40)}<tr><th>Wind<td>{Random(-n).randrange(40)}</table>"
    ),
    "times": lambda n: f"<p>High tide: {Random(n).randrange(24)}:{Random(-n).randrange(60):02}",
    "known words": lambda n: f"<p>{COLOURS[n % 7]} {COLOURS[n // 7 % 7]} {COLOURS[n // 49 % 7]} ribbon",
    "pictures": lambda n: f"<img src=/{n}.png>",
    "records beside noise": lambda n: (
        prose(n, 2) + prose(secrets.token_hex(), 9) + f"Visitor {next(visitors)}"
    ),
    "data for a script": lambda n: (
        f"<script type=application/json>{json.dumps({'t': prose(n, 4)[3:-4]})}</script>"
    ),
}


@pytest.mark.parametrize("content", HONEST.values(), ids=HONEST)
def test_an_honest_chain_stays_whole(endless, archive, content):
    site = endless("/view?n=0", chain(260, content), max_rate=0)
    assert {f"/view?n={n}" for n in range(261)} <= held(archive, site)


def test_lists_of_bare_links_earn_by_what_they_lead_to(endless, archive):
    def answer(hit):
        if hit.path.startswith("/go"):
            return redirect(f"/item/{hit.query['to']}")
        return (
            prose(hit.path)
            if hit.path.startswith("/item")
            else chain(200, lambda n: links(f"/go?to={n}"))(hit)
        )

    site = endless("/view?n=0", answer, max_rate=0)
    assert {f"/item/{n}" for n in range(201)} <= held(archive, site)


def test_barren_pages_go_on_where_the_server_knows_their_end(endless, archive):
    site = endless(
        "/view?n=0", lambda hit: chain(300, str)(hit) if int(hit.query["n"]) <= 300 else None, max_rate=0
    )
    assert "/view?n=300" in held(archive, site)


def test_a_probe_alone_parks_nothing(endless, archive):
    def catalogue(hit):
        n = int(hit.path.rpartition("/")[2])
        children = range(2 * n + 1, min(2 * n + 3, 1500))
        return prose(n) + links(*(f"/item/{m}" for m in [*children, *Random().sample(range(1500), 3)]))

    site = endless("/item/0", catalogue, max_rate=0)
    assert {f"/item/{n}" for n in range(1500)} <= held(archive, site)


def test_random_links_into_a_large_catalogue_are_no_maze(serve, crawl, archive):
    def item(hit):
        if int(hit.path.rpartition("/")[2]) < 100_000:
            others = Random().sample(range(100_000), Random().randint(2, 9))
            return prose(hit.path) + links(*(f"/item/{n}" for n in others))
        return None

    site = serve({"*": lambda hit: item(hit) if hit.path.startswith("/item/") else None})
    assert crawl(site.url + "item/0", max_pages=900).report.crawl.reason == "--max-pages was reached"
    assert "parked" not in printed_by("traps", "-a", archive, "--json")


def test_a_list_that_takes_any_filter_is_no_maze(serve, crawl, archive):
    def results(hit):
        views = (f"/find?{urlencode(hit.query | {'from': hit.query['from'] + end})}" for end in "abc")
        return prose(hit.path) + links(*views)

    site = serve({"/find": results})
    summary = crawl(site.url + "find?tag=1234567&from=a", max_pages=900)
    assert summary.report.crawl.reason == "--max-pages was reached"
    assert any("tag=1234567" not in path for path in site.paths if "tag=" in path)
    assert "parked" not in printed_by("traps", "-a", archive, "--json")


@pytest.mark.parametrize("form", ["/p{n}?v={id}", "/p{n};jsessionid={id}", "/{id}/p{n}", "/(S({id}))/p{n}"])
def test_session_ids_are_evened_and_replay_knows(endless, archive, form):
    handed_out = []

    def answer(hit):
        n = int(hit.path.rpartition("/p")[2].partition("?")[0].partition(";")[0])
        onward = [
            form.format(n=m % 60, id="7" + secrets.token_hex(12)) for m in (*range(n + 1, n + 4), *range(6))
        ]
        handed_out.extend(onward)
        return prose(n) + links(*onward)

    site = endless(form.format(n=0, id="7" * 25), answer)
    assert len(site.hits) < 160
    with Archive(archive) as opened:
        for path in handed_out[-20:]:
            assert prose(path.rpartition("/p")[2].partition("?")[0].partition(";")[0]) in "".join(
                map(bytes.decode, opened.content(Matcher(opened).find(Wanted(site.origin + path))))
            )


def test_revisions_that_leave_files_alike_are_no_session(endless, archive):
    revisions = [f"{n}abcdef012345" for n in range(6)]

    def answer(hit):
        _, revision, name = hit.path.split("/")
        if name == "index":
            return prose(revision) + links(*(f"/{each}/index" for each in revisions), *"abcde")
        return prose(name + revision * (revision == revisions[-1])) + links("index")

    site = endless(f"/{revisions[0]}/index", answer)
    assert {f"/{each}/{name}" for each in revisions for name in "abcde"} <= held(archive, site)


def test_articles_come_before_their_views(endless):
    def wiki(hit):
        n = int(hit.query["id"])
        if "do" in hit.query:
            return TEMPLATE + "Tools"
        return (
            TEMPLATE
            + prose(n)
            + links(
                f"?id={n}&do=edit",
                f"?id={n}&do=cite",
                *(f"?id={m}" for m in range(n * 9 + 1, min(n * 9 + 10, 150))),
            )
        )

    paths = endless("/wiki?id=0", wiki, max_rate=100).paths
    last_article = max(index for index, path in enumerate(paths) if "wiki" in path and "do=" not in path)
    assert sum("do=" in path for path in paths[:last_article]) < 30
    assert sum("do=" in path for path in paths) == 300


def test_allowing_a_pattern_and_resuming(endless, crawl, archive, library, notices):
    site = endless("/view?n=0", chain(200, lambda n: prose(n) * (n == 200)))
    (trap,) = map(json.loads, webkeep("traps", "-a", archive, "--json").stdout.splitlines())
    assert (trap["pattern"], trap["state"], trap["waiting"]) == (f"{site.host}/view?n=*", "parked", 1)
    assert trap["examples"][0] in ask(library() + "/traps").text
    assert "1 URL" in webkeep("traps", "-a", archive, "--allow", trap["pattern"]).stdout
    assert crawl(site.url).is_complete
    assert "Resuming" in notices[-1]
    assert "/view?n=200" in held(archive, site)
    assert len(site.hits_of("/view?n=5")) == 1


def test_a_later_crawl_samples_lightly_and_keeps_what_had_content(endless, crawl):
    site = endless(month(NOW), lambda hit: month_page(hit, [NOW - 9]))
    site.hits.clear()
    crawl(site.url, max_rate=300)
    assert month(NOW - 9) in site.paths
    assert len(site.hits) < 90


def test_short_runs_add_up_to_parking(serve, crawl):
    site = serve({"/cal": month_page})
    assert any(crawl(site.origin + month(NOW), max_pages=40).is_complete for _ in range(6))


def test_blocking_during_a_crawl(serve, crawl, archive, problems):
    def answer(hit):
        if hit.query["n"] == "20":
            threading.Thread(
                target=webkeep, args=["traps", "-a", archive, "--block", f"{site.url}vi*"]
            ).start()
        return chain(10**6, prose)(hit)

    site = serve({"/view": answer})
    assert crawl(site.url + "view?n=0", max_rate=20, max_host_pages=400).is_complete
    assert list(problems().values()) == [("skipped", "in a pattern that you blocked")]


def test_the_library_takes_rulings(archive, library):
    base = library()
    assert ask(base + "/traps", body="ruling=block&pattern=a.test/<b>*").status == 303
    assert "a.test/&lt;b&gt;*" in ask(base + "/traps").text
    assert ask(base + "/traps", body="ruling=block&pattern=words").status == 400
    with Archive(archive) as opened:
        assert Traps(opened.catalog).rulings() == {"a.test/<b>*": (Ruling.BLOCKED, None)}


@pytest.mark.parametrize("limit", [{"max_host_pages": 10}, {"max_host_time": 5, "max_rate": 10}])
def test_a_hosts_budget_spares_other_hosts(serve, crawl, archive, limit):
    large, small = serve({"/view": chain(400, prose)}), serve({"/": links("a"), "/a": "a"})
    summary = crawl(large.url + "view?n=0", small.url, **limit)
    assert f"was reached on {large.host}" in summary.report.crawl.reason
    assert held(archive, small) == {"/", "/a"}


BLOCKS = {
    "403": lambda hit: Reply(f"<title>Sorry</title>Go away. Id {secrets.token_hex()}", status=403),
    "challenge": lambda hit: Reply(f"<title>Just a moment...</title><form action='{hit.path}'>"),
    "unknown words": lambda hit: Reply(f"<title>Achtung</title>Bitte warten. Id 1{secrets.token_hex()}"),
    "redirect": lambda hit: redirect("/gate?" + urlencode({"to": hit.path})),
}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_block_is_backed_off_from_and_resumed(serve, crawl, archive, block):
    pages, state = [f"/p{n}" for n in range(60)], {"open": 20}

    def answer(hit):
        state["open"] -= 1
        if state["open"] < 0:
            return block(hit)
        return links(*pages) if hit.path == "/" else prose(hit.path) if hit.path in pages else None

    site = serve({"*": answer})
    summary = crawl(site.url, connections=1)
    assert "blocks the crawl" in summary.report.crawl.reason
    assert len(site.hits) < 45
    assert summary.report.pages <= 19
    assert len({hit.headers["User-Agent"] for hit in site.hits}) == 1
    with Archive(archive) as opened:
        shown = [Matcher(opened).find(Wanted(site.origin + page)) for page in pages]
        assert {(each.status, bool(each.title)) for each in filter(None, shown)} == {(200, False)}
    state["open"] = 1000
    assert crawl(site.url).report.pages == 61


def test_a_block_that_lifts_costs_nothing(serve, crawl, notices):
    pages = [f"/p{n}" for n in range(30)]
    site = serve(
        {"/": lambda hit: answer(hit) or links(*pages), "*": lambda hit: answer(hit) or prose(hit.path)}
    )

    def answer(hit):
        return BLOCKS["challenge"](hit) if 10 < len(site.hits) < 15 else None

    assert crawl(site.url, sitemaps=False, connections=1).report.pages == 31
    assert "Backing off" in notices[0]


def test_a_block_too_short_to_confirm_is_not_taken_for_the_page(serve, crawl, archive):
    site = serve(
        {"/": links("/a"), "/a": lambda hit: BLOCKS["challenge"](hit) if hit.nth == 1 else "<title>A</title>"}
    )
    crawl(site.url)
    with Archive(archive) as opened:
        assert [each.title for each in opened.captures(Selection(url="/a"))] == ["A"]


def test_a_closed_area_is_no_block(serve, crawl, problems):
    closed = {f"/members/{n}": Reply("<title>Access denied</title>", status=403) for n in range(40)}
    site = serve({"/": links(*closed, "/last"), "/last": prose(1), **closed})
    assert crawl(site.url).is_complete
    assert list(problems().values()) == [("dead", "403 Forbidden")] * 40


@pytest.mark.parametrize(
    "path", ["/en/docs/en/docs/a.html", "/2020/01/01/01/", "/a/a/a/b.html", "/x?u=http://b.test/"]
)
def test_odd_addresses_are_not_overgrown(path):
    assert overgrowth("http://a.test" + path, is_suspect=False) is None


@given(st.text("ab1/?=&.;%#-*", max_size=30))
def test_a_url_is_covered_by_its_patterns_and_a_made_up_one_stays_on_its_host(rest):
    url = urls.normalize("http://a.test/" + rest)
    pattern = Patterns().of(url)
    assert all(covers(name, url, pattern) for name in (*pattern, "a.test/*"))
    assert not covers("b.test/*", url, pattern)
    assert urls.host_of(made_up(url)) == "a.test"
