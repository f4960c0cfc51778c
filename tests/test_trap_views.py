"""Sorts, filters, formats and return addresses must end, and lose no record."""

import json
from base64 import urlsafe_b64encode
from itertools import count
from random import Random
from urllib.parse import quote, urlencode

import pytest

from webkeep import Archive
from webkeep.crawl.traps import detector
from webkeep.frontier.entry import Discovery, Entry
from webkeep.frontier.traps import PARKED, Traps
from webkeep.model.links import Findings, Kind
from webkeep.policy import patterns
from webkeep.policy.yields import Yield
from webkeep.replay.matcher import Matcher, Wanted

from support.archives import held, webkeep
from support.site import Reply, by_extension, image, links, prose, scripted

FACETS = {"port": "alba brae cove", "gear": "net line pot", "crew": "2 3 4 5", "hull": "oak steel"}
stopwatch = count(1001)


@pytest.fixture
def crawled(serve, crawl):
    def run(entry, answer, **options):
        def rest(hit):
            return None if hit.path.endswith((".txt", ".xml", ".ico")) else answer(hit)

        site = serve({"/": prose("home") + links(entry), "*": rest})
        assert crawl(site.url, **{"max_rate": 400, "max_host_pages": 2000, **options}).is_complete
        return site

    return run


def boats(total):
    return [
        {"id": str(n)} | {name: Random(f"{n}{name}").choice(each.split()) for name, each in FACETS.items()}
        for n in range(100, 100 + total)
    ]


def register(records, length, is_paged=True):
    """A table whose facets show their values once they are asked for, with counts and a stopwatch."""

    def answer(hit):
        path, query = hit.path.partition("?")[0], hit.query
        if path.startswith("/boat/"):
            return prose(path, 3)
        found = [
            each for each in records if all(query.get(name, each[name]) == each[name] for name in FACETS)
        ]
        found.sort(key=lambda each: each[query.get("by", "id")])
        start = int(query.get("after", 0))
        shown, took = found[start : start + length], next(stopwatch) / 100
        if path.endswith(".json"):
            return Reply(json.dumps({"rows": shown, "took": took}), "application/json")

        def view(label, **more):
            kept = {name: value for name, value in query.items() if name != "after"}
            return f'<a href="/boats?{urlencode(kept | more)}">{label}</a>'

        page = f"<title>Register</title><h1>{len(found)} boats</h1>"
        page += "".join(view(name, by=name) + view(name, facet=name) for name in FACETS)
        if (facet := query.get("facet")) and facet not in query:
            for value in FACETS[facet].split():
                page += (
                    f"<li>{view(value, **{facet: value})} {sum(each[facet] == value for each in found)}</li>"
                )
        page += "<table>"
        for each in shown:
            page += f"<tr><td><a href=/boat/{each['id']}>{each['id']}</a>"
            page += "".join(f"<td>{each[name]}" for name in FACETS)
        page += "</table>" + view("Next", after=start + length) * (is_paged and start + length < len(found))
        exports = (f"/boats.json?{urlencode(query | {'shape': shape})}" for shape in ("list", "map"))
        return f"{page}{links(*exports)}<footer>It took {took}ms"

    return answer


def test_a_table_ends_and_keeps_its_rows_and_first_steps(crawled, archive, problems):
    records = boats(60)
    site = crawled("/boats", register(records, 20))
    assert len(site.hits) < 600
    steps = ["by=gear", "after=20", "after=40", *(f"facet=crew&crew={n}" for n in range(2, 6))]
    wanted = {"/boats.json?shape=map", *(f"/boats?{step}" for step in steps)}
    assert wanted | {f"/boat/{each['id']}" for each in records} <= held(archive, site)
    assert ("skipped", PARKED) in problems().values()


def test_records_that_only_combined_filters_reach_are_kept(crawled, archive):
    records, names = boats(90), ["port", "gear", "crew"]

    def capped(hit):
        if hit.path.startswith("/boat/"):
            return prose(hit.path, 3)
        found = [each for each in records if hit.query.items() <= each.items()]
        choices = ({name: value} for name in names if name not in hit.query for value in FACETS[name].split())
        return (
            f"<h1>{len(found)} boats</h1>"
            + links(*(f"/boat/{each['id']}" for each in found[: 3 if len(hit.query) < 3 else None]))
            + links(*(f"/boats?{urlencode(hit.query | choice)}" for choice in choices))
        )

    site = crawled("/boats", capped)
    assert {f"/boat/{each['id']}" for each in records} <= held(archive, site)


FILLINGS = {
    "rows of known words": lambda n: (
        "<table>"
        + "".join(f"<tr><td>{n * 2 + m + 5000}<td>{'alba' if n % 2 else 'brae'}" for m in (0, 9000))
        + "</table>"
    ),
    "one figure beside a fixed table": lambda n: (
        f"<table><tr><td>Open<td>daily</table><p>Catch {n * 37 + 900}"
    ),
    "pictures": lambda n: f"<img src=/{n}.png>",
}


@pytest.mark.parametrize("filling", FILLINGS.values(), ids=FILLINGS)
def test_a_grid_of_known_arguments_with_content_stays_whole(crawled, archive, filling):
    def cell(n):
        return f"/grid?x={n % 5}&y={n // 5 % 5}&z={n // 25}"

    def answer(hit):
        if hit.path.endswith(".png"):
            return image(hit.path)
        n = int(hit.query["x"]) + 5 * int(hit.query["y"]) + 25 * int(hit.query["z"])
        return filling(n) + links(*[cell(n + 1)] * (n < 74))

    site = crawled(cell(0), answer, max_rate=0)
    assert set(map(cell, range(75))) <= held(archive, site)


def test_a_wiki_is_not_fetched_once_for_each_article_and_tool(crawled, archive):
    names = [prose(n, 1)[3:-4] for n in range(6)]

    def wiki(hit):
        name = hit.query["id"]
        if "tool" not in hit.query:
            return prose(name) + links(f"?id={name}&tool=files", *(f"?id={each}" for each in names))
        choices = [{"file": each} for each in "abcdef"] + [{"tab": each} for each in ("log", "info", "use")]
        return f"<h1>Files of {name}</h1>" + links(*(f"?{urlencode(hit.query | each)}" for each in choices))

    site = crawled(f"/wiki?id={names[0]}", wiki, max_rate=200)
    assert len(site.hits) < 130  # The site has 282 pages.
    assert {f"/wiki?id={name}{tool}" for name in names for tool in ("", "&tool=files")} <= held(archive, site)


WAYS_BACK = {
    "plain": lambda hit: quote(hit.path, safe=""),
    "relative": lambda hit: quote(hit.path[1:], safe="="),
    "base64": lambda hit: urlsafe_b64encode(hit.path.encode()).decode(),
    "a token": lambda hit: prose(hit.path, 1)[3:-4],
}


@pytest.mark.parametrize("way", WAYS_BACK)
def test_a_chain_of_sign_in_pages_ends_soon(crawled, way):
    def answer(hit):
        back = WAYS_BACK[way](hit)
        form = f"<input type={'password' if way == 'a token' else 'email'}><input type=hidden value={back}>"
        return prose("form") + form + links(f"/enter?then={back}", f"/join?then={back}")

    assert len(crawled("/enter?then=home", answer, max_rate=100).hits) < 40


def test_a_sign_in_box_on_every_page_cuts_nothing(crawled, archive):
    def months(hit):
        n = int(hit.query["n"])
        return (
            f"<input type=password><h1>Week {n}</h1>" + prose(n) * (n == 20) + links(f"?n={min(n + 1, 20)}")
        )

    site = crawled("/diary?n=0", months, max_rate=0)
    assert "/diary?n=20" in held(archive, site)


def desks(form):
    """Each of a chain of lists links to the same forms, and names itself as the way back."""

    def answer(hit):
        if hit.path.endswith(".png"):
            return image(hit.path)
        _, kind, n = hit.path.partition("?")[0].split("/")
        if kind == "form":
            return form(n, hit.query["then"]) + f"<input type=hidden value={hit.query['then']}>"
        forms = (f"/form/{m}?then={quote(hit.path, safe='')}" for m in range(8))
        return prose(hit.path) + links(*forms, f"/desk/{min(int(n) + 1, 11)}")

    return answer


def test_a_page_is_not_fetched_for_each_return_address(crawled, archive, problems):
    site = crawled("/desk/0", desks(lambda n, _: prose(n)), max_rate=50)
    forms = [path for path in held(archive, site) if path.startswith("/form")]
    assert len({path.partition("?")[0] for path in forms}) == 8
    assert len(forms) < 48  # The site has 96.
    assert "were the same, apart from a return address in the URL" in webkeep("traps", "-a", archive).stdout
    parked = [url for url, (_, why) in problems().items() if why == "parked as a trap"]
    with Archive(archive) as opened:
        answers = [Matcher(opened).find(Wanted(url)).url for url in parked]
    assert [each.partition("?")[0] for each in answers] == [each.partition("?")[0] for each in parked] != []


DEPENDING = {
    "text": lambda n, page: prose(n + page),
    "a picture": lambda n, page: f"{prose(n)}<img src={page}-{n}.png>",
    "seldom": lambda n, page: "No comments yet" + prose(n) * (page == "/desk/11"),
}


@pytest.mark.parametrize("form", DEPENDING.values(), ids=DEPENDING)
def test_a_page_that_depends_on_the_address_it_names_is_kept(crawled, archive, form):
    site = crawled("/desk/0", desks(form))
    assert sum(path.startswith("/form") for path in held(archive, site)) == 96


def test_the_browser_takes_articles_before_their_views(serve, browse):
    views = {f"/a{n}?action=history": scripted(f"show('view{n}')", f"<form class=v{n}>") for n in range(5)}
    padding = prose(1, 3000)  # A large page is otherwise the last to be chosen.
    articles = {f"/a{n}": scripted(f"show('article{n}')", prose(n) + padding) for n in range(5)}
    site = serve({"/": scripted("", links(*articles, *views)), **articles, **views, "*": by_extension})
    browse(site.url, explore="off")
    shown = [path for path in site.paths if path.endswith(".png")]
    assert len(shown) == 10
    assert shown[0].startswith("/article")
    assert shown[-1].startswith("/view")


def test_a_record_from_before_combinations_were_counted_loads():
    old = {"pages": 9, "fruitful": 1, "streak": 8, "debt": 8, "longest_gap": 0, "is_finite": False}
    assert not Yield(**old, fruitful_before=None, maze=None).has_combined_enough(Yield(), 3)


def test_what_is_kept_for_hosts_is_bounded(archive, monkeypatch):
    monkeypatch.setattr(detector, "_MOST_WATCHED", 40)
    monkeypatch.setattr(detector, "_MOST_DOUBTED", 40)
    monkeypatch.setattr(patterns, "_MOST_HOSTS", 40)
    with Archive(archive, create=True) as opened:
        watch = detector.TrapDetector(Traps(opened.catalog), 1)
    for n in range(1200):
        watch.weigh(Entry(0, f"http://h{n // 4}.test/a/{n}", Discovery(Kind.PAGE)), Findings(), "same")
    assert max(map(len, (watch._watched, watch._doubt, watch.patterns._sections))) <= 40
