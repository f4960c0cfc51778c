"""Collections, schedules and reviews, through Python, the commands and the JSON API."""

import ast
import gzip
import json
import re
import threading
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import webkeep
from webkeep import Archive, Collection, Library, SeedList, Selection
from webkeep.archive.views.pages import PageQuery, Pages
from webkeep.archive.views.search import TextIndex
from webkeep.model.errors import UsageError
from webkeep.model.verification import PageCheck, Verification, without_repeats
from webkeep.verify.job import verify
from webkeep.web import forms
from webkeep.web.wording import in_library_words

from support.archives import records
from support.client import ask
from support.commands import printed_by
from support.settings import QUICK
from support.site import Reply, links, picture, prose, text
from support.waiting import until
from support.warcs import fill, response

TOKEN = "a-token-of-some-length"
ABOUT = {"description": "Minutes,\nand more", "curator": "The town archive", "rights": "CC BY 4.0"}
pytestmark = pytest.mark.usefixtures("without_walks")


@pytest.fixture
def site(serve):
    return serve({"/": "<title>Town</title>" + links("a"), "/a": "<title>Minutes</title>" + prose(1)})


@pytest.fixture
def api(library):
    def start(**options):
        base = library(token=TOKEN, **options)

        def call(path, given=None, method=None):
            body = None if given is None else json.dumps(given)
            answer = ask(f"{base}/api/{path}", method, body, Authorization=f"Bearer {TOKEN}")
            is_json = answer.headers["Content-Type"] == "application/json"
            return answer.status, json.loads(answer.body) if is_json else answer.body

        return call

    return start


def council(site, **more):
    return Collection(title="Town cöuncil", seed_lists=[SeedList([site.url], QUICK)], **ABOUT, **more)


def test_a_collection_and_its_review_outlast_the_catalog_and_go_into_exports(site, crawl, archive, tmp_path):
    crawl(site.url + "a", scope="page")
    with Library(archive) as library:
        saved = library.save(council(site))
        library.crawl("town CÖUNCIL", title="First")
        review = library.review("first")
        review.approve(site.url + "a")
        review.reject(site.url + "a", "A curator", "It lacks a page")
        review.sign_off("A curator")
        with pytest.raises(UsageError, match="Reopen"):
            review.approve(site.url)
    (archive / "catalog.sqlite").unlink()
    Archive.reindex(archive)
    with Library(archive) as library:
        assert library.collections() == [saved]
        assert [each.title for each in library.labels(saved.name)] == ["First"]
        again = library.review("First")
        assert [each.outcome for each in again.history] == ["signed off", "rejected", "approved"]
        assert (again.counts, library.contents(saved.name).home) == ({"rejected": 1}, site.url)
        library.export(tmp_path / "all.wacz", Selection(collection=saved.name))
    assert any(b"rights: CC BY 4.0" in each.content for each in records(archive, "warcinfo"))
    with zipfile.ZipFile(tmp_path / "all.wacz") as package:
        described = json.loads(package.read("datapackage.json"))
        warc = gzip.decompress(package.read("archive/data.warc.gz"))
    assert (described["title"], described["rights"]) == (saved.title, "CC BY 4.0")
    assert b"operator: The town archive" in warc
    assert b"It lacks a page" not in warc


@pytest.mark.usefixtures("browse")
def test_a_crawl_s_export_has_what_mended_it(serve, crawl, archive, tmp_path):
    site = serve({"/": "<img src=a.png>", "/a.png": Reply("Busy", status=503)})
    name = crawl(site.url, retries=0).progress.crawl
    site.routes["/a.png"] = picture(40)
    assert not verify(archive, crawl=name, patch=True).is_broken
    for kind, statuses in (("warc", [503, 200]), ("wacz", [200])):
        printed_by("export", kind, tmp_path / f"a.{kind}", "-a", archive, "--crawl", name)
        printed_by("import", tmp_path / f"a.{kind}", "-a", tmp_path / kind)
        with Archive(tmp_path / kind) as opened:
            assert [each.status for each in opened.captures(Selection(url="a.png"))] == statuses


def test_what_a_walk_lacks_counts_against_the_page_that_lacks_it():
    walk, own = (
        PageCheck("/", view="walk 1", missing=["a.png", "b.json"]),
        PageCheck("/map", missing=["a.png"]),
    )
    assert [each.missing for each in without_repeats([walk, own])] == [["b.json"], ["a.png"]]
    wide = PageCheck("/map", view="wide", missing=["a.png", "a@2x.png"], faults=["it is blank"])
    dense = PageCheck("/map", view="dense", missing=["a.png"], faults=["it is blank"])
    assert [each.complaints() for each in Verification(0, pages=[wide, dense, own]).faults_by_page] == [
        ["it is blank", "missing a@2x.png"],
        ["missing a.png"],
    ]
    walk.missing.pop()
    assert "faults on 1 page " in Verification(0, pages=[walk, own]).verdict()


def test_the_commands(site, archive, tmp_path):
    def run(*words):
        return printed_by(*words, "-a", archive)

    (tmp_path / "old.warc").write_bytes(response("http://old.test/", "<title>Old town</title>"))
    run("collection", "create", "Town", "--every", "7d")
    run("collection", "edit", "town", "--curator", "The town archive")
    run("collection", "seeds", "town", site.url, "--set", "browser=never", "--set", "mobile=never")
    for _ in range(2):
        run("collection", "crawl", "town", "--if-due", "--name", "Spring")
    run("import", tmp_path / "old.warc", "--collection", "town")
    shown = json.loads(run("collection", "show", "town", "--json"))
    assert (shown["curator"], len(shown["crawls"]), shown["home"]) == ("The town archive", 2, site.url)
    assert "http://old.test/" in run("list", "--collection", "Town")
    assert {json.loads(each)["title"] for each in run("sites", "--json").splitlines()} == {"Town", "Old town"}
    assert f"200 {site.url}a" in run("watch", "Spring")
    run("review", "Spring", "--reject", site.url, "--note", "Blank")
    assert f"{site.url}: not checked, rejected" in run("review", "Spring")
    run("collection", "remove", "town")
    assert "http://old.test/" in run("list")


@pytest.mark.parametrize(
    "given",
    [
        {"title": " "},
        {"title": "a", "every": 0},
        {"title": "a", "name": "../x"},
        {"title": "a", "colour": "red"},
        {"title": "a", "seed_lists": [{"urls": ["http://me:secret@a.test/"]}]},
        {"title": "a", "seed_lists": [{"urls": ["a.test"], "settings": {"browser_path": "/bin/sh"}}]},
        {"title": "a", "seed_lists": [{"urls": ["a.test"], "settings": {"depth": "two"}}]},
        [1],
    ],
)
def test_a_bad_collection_is_refused(given):
    with pytest.raises(UsageError):
        Collection.from_json(given)


def test_an_imported_collection_brings_no_schedule(site, archive, tmp_path):
    with Library(archive, create=True) as library:
        library.save(council(site, every=60))
    with Library(tmp_path / "other", create=True) as other:
        other.import_files((archive / "warcs").iterdir())
        assert [each.every for each in other.collections()] == [None]


def test_a_schedule_catches_up_once_and_tells_the_webhook(site, serve, archive, library):
    hook, closed = serve({"/told": "ok"}), serve({"/robots.txt": text("User-agent: *\nDisallow: /")})
    with Library(archive, create=True) as opened:
        saved = opened.save(council(site, every=3600))
        opened.save(replace(council(closed, every=3600), title="Closed"))
    library(webhook=hook.url + "told")
    until(lambda: len(hook.hits) == 2)
    told = {each["collection"]: each for each in (json.loads(hit.body) for hit in hook.hits)}
    assert (told[saved.name]["event"], told[saved.name]["pages"]) == ("crawl.ended", 2)
    assert told["closed"]["event"] == "crawl.failed"
    library.stop()
    with Library(archive) as opened:  # As if the server had been down for five turns.
        (label,) = opened.labels(saved.name)
        opened._collections.label(label._replace(begun=label.begun - 5 * 3600 * 10**6))
    library(webhook=hook.url + "told")
    until(lambda: len(hook.hits) == 3)
    time.sleep(1.5)  # The scheduler looks again after a second, and must start nothing more.
    assert (len(hook.hits), len(site.hits_of("/"))) == (3, 2)


def test_the_api_takes_its_token_alone(library):
    assert ask(library() + "/api/crawls").status == 403
    base = library(token=TOKEN, password="secret")
    assert ask(base + "/api/crawls", Authorization="Basic OnNlY3JldA==").status == 401
    assert ask(base + "/crawls", Authorization=f"Bearer {TOKEN}").status == 401
    assert ask(base + "/api/crawls", Authorization=f"Bearer {TOKEN}").status == 200


def test_the_api_publishes_and_takes_down(site, api):
    call = api()
    name = call("collections", {"title": "Town"})[1]["name"]
    for method, is_published in (("PUT", True), ("GET", True), ("DELETE", False)):
        assert call(f"collections/{name}/publication", method=method)[1]["is_published"] is is_published
    assert [call("rules", given)[0] for given in ({}, {"target": 1}, {"target": site.url, "since": []})] == [
        400
    ] * 3
    status, rule = call("rules", {"target": site.url, "reason": "Withdrawn"})
    assert (status, call("rules")[1]["rules"]) == (201, [rule])
    assert call(f"rules/{rule['id']}", {"note": "Settled"}, "DELETE")[0] == 204
    assert [each["action"] for each in call("rules")[1]["trail"]] == ["made", "lifted"]


@pytest.mark.usefixtures("browse")
def test_the_api_starts_follows_stops_verifies_and_exports(serve, api):
    pace, is_stopping = {"wait": 0.3}, threading.Event()

    def page(hit):
        if hit.path[1:].isdigit():
            is_stopping.wait(60)  # The crawl must not finish before it is told to stop.
        return Reply(prose(hit.path), **pace)

    site = serve({"/": links(*map(str, range(4))), "*": page})
    call = api()
    assert call("collections", {"title": "Town"})[0] == 201
    settings = QUICK | {"connections": 1, "sitemaps": False}
    status, crawl = call("crawls", {"urls": [site.url], "settings": settings, "collection": "town"})
    own = f"crawls/{crawl['name']}"
    assert (status, crawl["state"]) == (202, "running")
    until(lambda: call(own)[1]["queue"] and call(own)[1]["pages"])
    call(f"{own}/stop", {})
    is_stopping.set()
    until(lambda: call(own)[1]["state"] == "incomplete")
    assert call(f"{own}/resume", {"settings": {"scope": "host"}})[0] == 400
    pace["wait"] = 0
    assert call(f"{own}/resume", {"settings": {"max_pages": 99}})[1]["name"] == crawl["name"]
    until(lambda: call(own)[1]["state"] == "finished")
    call(f"{own}/verify", {})
    until(lambda: not call(f"{own}/review")[1]["is_checking"])
    signed = call(f"{own}/review", {"outcome": "signed off", "by": "A program"})[1]
    assert (signed["verdict"]["grade"], signed["signed_off"]["by"]) == ("works", "A program")
    assert call("sites")[1]["sites"][0]["pages"] == 5
    assert gzip.decompress(call("export?format=warc&collection=town")[1]).count(b"WARC-Type: response") >= 5
    for path, given in (
        ("crawls", {"urls": 1}),
        ("crawls", []),
        ("crawls/x", None),
        ("export?crawl=x", None),
    ):
        status, answer = call(path, given)
        assert (status // 100, list(answer)) == (4, ["error"])


def test_frames_and_copies_fold_away_and_the_home_page_leads(serve, crawl, archive):
    post = "<title>Tides - Salt Marsh</title>salt marsh " + prose(1)
    site = serve(
        {
            "/": "<title>Salt Marsh</title><iframe src=widget></iframe>"
            + prose(0, 300)
            + links("post", "post?replytocom=7", "post?page=2"),
            "/widget": "<title>Salt Marsh</title>salt marsh barometer",
            "/post?page=2": post + prose(2),
            "/post?replytocom=7": post + "<p>Cancel reply",
            "/post": post,
        }
    )
    crawl(site.url)
    with Archive(archive) as opened:
        pages, texts = Pages(opened), TextIndex(opened)
        pages.update()
        texts.update()
        own = {site.url + each for each in ("", "post", "post?page=2")}
        assert {each.url for each in pages.rows(PageQuery(), 9)} == own
        assert len(pages.rows(PageQuery(with_folded=True), 9)) == 5
        found = [each.url for each in texts.search("salt marsh", pages=pages)]
        assert (found[0], set(found)) == (site.url, own)
        assert [each.url for each in texts.search("barometer", pages=pages)] == [site.url + "widget"]


@pytest.mark.parametrize(
    ("words", "text"),
    [("configurat*", "Its configuration"), ("елка", "Ёлка"), ("ёлка", "елка"), ("runn*", "running")],
)
def test_search_finds_prefixes_and_other_spellings(archive, words, text):
    fill(archive, response("http://a.test/", f"<p>{text}"), response("http://a.test/b", "<p>Other"))
    assert json.loads(printed_by("search", words, "--json", "-a", archive))["url"] == "http://a.test/"


def test_no_message_names_a_flag_in_the_library():
    source = Path(webkeep.__file__).parent
    files = [
        "crawl/remedies.py",
        "policy/scope.py",
        "model/reasons.py",
        "model/settings.py",
        "verify/parts.py",
    ]
    constants = (node for each in files for node in ast.walk(ast.parse((source / each).read_text("utf-8"))))
    texts = [
        node.value for node in constants if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    flagged = [each for each in texts if re.search(r"--[a-z]", each) and "\\w" not in each]
    assert len(flagged) > 30
    assert [each for each in map(in_library_words, flagged) if re.search(r"--[a-z]", each)] == []
    assert in_library_words("http://a.test/x--robots is gone.") == "http://a.test/x--robots is gone."


def test_a_form_gives_back_the_settings_that_filled_it():
    settings = {"scope": "host", "max_time": 5400, "max_size": 2 * 10**9, "exclude": ["a", "b"], "delay": 0.5}
    assert forms.settings_from(forms.form_for(settings)) == settings
    assert forms.settings_from(forms.form_for(settings) | {"delay": ""}, settings | {"retries": 9}) == {
        **{name: value for name, value in settings.items() if name != "delay"},
        "retries": 9,
    }


def test_a_collection_without_a_schedule_is_never_due(archive):
    printed_by("collection", "create", "Town", "-a", archive)
    printed_by("collection", "seeds", "town", "http://a.test/", "-a", archive)
    with pytest.raises(UsageError, match="collection edit town --every"):
        printed_by("collection", "crawl", "town", "--if-due", "-a", archive)
