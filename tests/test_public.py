"""The archive as the public sees it, through nginx with TLS."""

import asyncio
import gzip
import json
import re
from contextlib import closing
from itertools import product
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from starlette.exceptions import HTTPException

from webkeep import AccessRule, Archive, Collection, Crawl, Library, SeedList, Selection, Settings
from webkeep.archive.metadata.notes import Notes
from webkeep.archive.metadata.visits import Visit
from webkeep.archive.packing import pack_resource, pack_unsearched
from webkeep.archive.writer import Writer
from webkeep.fetch import loop
from webkeep.model import clock
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Exchange
from webkeep.replay.nearby import similar_urls
from webkeep.restrictions.readable import Readable, Restrictions
from webkeep.server import ServerSettings
from webkeep.warc.records import PRIVATE
from webkeep.web import sandbox
from webkeep.web.access import LIFETIME, Access
from webkeep.web.application import LIBRARY_ROUTES
from webkeep.web.pictures import Pictures
from webkeep.web.turns import Turns

from support.client import ask
from support.reading import content
from support.site import links, prose
from support.warcs import fill, response

QUICK = {"browser": "never", "mobile": "never", "max_rate": 0, "sitemaps": False}
PUBLIC = {"password": "sesame", "is_public": True, "token": "a-token-of-some-length"}
TRACE = re.compile(r"\bzq[a-z]{3,}\b")
"""Each thing that the public may not see has such a word in its text and its title."""


def page(word, more=""):
    return f"<title>{word}</title><h1>{word} harbour</h1>{more}{prose(word)}"


@pytest.fixture
def site(serve, archive):
    """A published crawl. The same URLs were later crawled for another collection, as a member, and browsed."""
    site = serve(
        {"/": page("Welcome", links("open", "taken")), "/open": page("Open"), "/taken": page("zqblocked")}
    )
    with Library(archive, create=True) as library:
        seeds = [SeedList([site.url], QUICK | {"user_agent": "zqsetting"})]
        library.crawl(library.save(Collection(title="Town", seed_lists=seeds)).name, title="zqcrawl")
        library.add_rule(AccessRule(site.url + "taken", "Withdrawn", note="zqnote", by="zqname"))
        library.publish("town")
        site.routes |= {"/": page("zqdraft", links("zqnew")), "/zqnew": page("zqdraft too")}
        library.crawl(library.save(Collection(title="zqcollection", seed_lists=seeds)).name)
        library.add_rule(AccessRule(site.url + "zqnew", "zqreason"))
        site.routes |= {"/": page("zqmember", links("zqinside")), "/zqinside": page("zqmember too")}
        Crawl(site.url, archive, Settings(**QUICK, user="me:secret"), collection="town").run()
        with closing(Writer(library.archive, "record-20240101000000", PRIVATE)) as writer:
            head, now = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", clock.now()
            for url in (site.url, site.url + "zqread"):
                seen = [
                    pack_resource(f"urn:{kind}:{url}", now, "text/plain", b"zqseen harbour")
                    for kind in ("text", "thumbnail", "dom")
                ]
                exchange = Exchange(
                    url, now, b"GET / HTTP/1.1\r\n\r\n", head, 200, page("zqrecorded").encode()
                )
                writer.store(
                    [pack_unsearched(exchange, False), *seen, Visit(url, now, "zqvisit").as_record()]
                )
        library.label("record-20240101000000", collection="town")
    site.hits.clear()
    return site


def test_no_route_shows_the_public_a_trace_of_the_rest(site, archive, behind_nginx):
    nginx = behind_nginx(**PUBLIC)
    with Library(archive) as library:
        names = ["town", "zqcollection", *(each.source for each in library.labels())]
        times = {each.url: clock.exact_stamp(each.time) for each in library.archive.captures()}
    before = sorted((archive / "warcs").iterdir())
    addresses = [site.url + path for path in ("", "taken", "zqnew", "zqinside", "zqread", "zq")]
    addresses += [f"urn:{kind}:{site.url}" for kind in ("text", "visit")] + ["urn:access:rules"]

    def requests_to(route):
        for url in addresses:
            time = times.get(url, "2100")
            query = f"url={quote(url)}&at={time}&a=2000&b={time}&stamp={time}&shown={clock.period(time)[0]}"
            query += f"&q=harbour&words=harbour&draw=1&library={nginx.public.removesuffix('/archive')}"
            tails = {
                "/web/": [
                    f"{at}{mode}/{url}" for at, mode in product((time, "2100"), ("", "id_", "st_", "fa_"))
                ]
            }
            tails["/raw/"] = [f"{time}id_/-", "id_/-"]
            start, has_a_tail, _ = route.path.partition("{address" if "{address" in route.path else "{url")
            if has_a_tail:
                yield from ((start + tail, url) for tail in tails.get(start, [url]))
            elif "{" not in route.path:
                yield f"{route.path}?{query}", url
        yield from ((re.sub(r"{.*?}", name, route.path), site.url) for name in names if "{" in route.path)
        yield from ((f"{route.path}?url={url}*", url) for url in (site.url, "urn:") if "cdx" in route.path)

    statuses, asked = set(), {("/sign-in", "POST"), ("/wabac.js", "GET")}
    for base, routes in ((nginx.public, LIBRARY_ROUTES[:-1]), (nginx.replay, sandbox.ROUTES)):
        for route in routes:
            for (path, url), method in product(
                requests_to(route), route.methods & {"GET", "POST"} or route.methods
            ):
                headers = (
                    {"X_Webkeep_Url": url, "X_Webkeep_Destination": "iframe"} if base == nginx.replay else {}
                )
                body = None if method == "GET" else f"url={url}&urls={url}" if base == nginx.public else url
                if (route.path, method) not in asked:
                    answer = nginx.ask(base + path, method, body, Accept="text/html", **headers)
                    statuses.add(answer.status)
                    if answer.status in (401, 403) or "/sign-in?" in answer.headers.get("Location", ""):
                        asked.add((route.path, method))  # It is for curators, whatever it is asked.
                    found = set(TRACE.findall(f"{answer.headers}{answer.text}")) - set(
                        TRACE.findall(f"{path} {url}")
                    )
                    assert not found, (method, path, answer.status, found)
                    assert answer.status != 451 or "taken" in url
                    assert "true" not in answer.text or route.path != "/held" or url == site.url
    assert statuses >= {200, 303, 401, 403, 404, 451}
    assert max(statuses) < 500
    assert (site.hits, sorted((archive / "warcs").iterdir())) == ([], before)
    for path in (
        "/search?q=harbour",
        "/collections/town",
        f"/web/id_/{site.url}",
        f"/timeline?url={site.url}",
    ):
        assert "Welcome" in nginx.ask(nginx.public + path).text
    assert len(nginx.ask(f"{nginx.public}/cdx?url={site.url}").text.splitlines()) == 1
    for words in ("zqdraft", "zqblocked", "zqmember", "zqseen"):
        assert "<mark>" not in nginx.ask(f"{nginx.public}/search?q={words}").text


def test_an_archived_script_reads_only_what_its_reader_may(site, behind_nginx, tab):
    nginx = behind_nginx(**PUBLIC)
    prying = """async (url) => (await Promise.all([fetch(url), parent.fetch('raw/id_/-', { headers: {
        'X-Webkeep-Url': url, 'X-Webkeep-Destination': 'empty' } })].map((each) => each.then((r) => r.text(), String)))).join()"""

    def pried():
        tab.goto(f"{nginx.public}/web/{site.url}open")
        expect(content(tab).locator("h1")).to_have_text("Open harbour")
        return set(
            TRACE.findall("".join(tab.frames[-1].evaluate(prying, site.url + each) for each in ("", "taken")))
        )

    assert pried() == set()
    tab.get_by_role("link", name="Cite").click()
    expect(tab.locator("#citation")).to_contain_text(
        re.compile(r"“Open\.”.* Town\. https://www.*/web/\d{20}/http")
    )
    tab.locator(".citing a").click()
    expect(content(tab).locator("h1")).to_have_text("Open harbour")
    tab.goto(nginx.public + "/crawls")
    for password in ("barley", "sesame"):
        tab.get_by_label("Password").fill(password)
        tab.get_by_role("button", name="Sign in").click()
    expect(tab.locator("main")).to_contain_text("zqcrawl")
    assert pried() == {"zqrecorded"}
    ticket = re.search(r"ticket=([^&]+)", tab.locator("iframe").get_attribute("src"))[1]
    assert nginx.ask(nginx.public + "/crawls", Cookie=f"webkeep-session={ticket}").status == 403
    tab.goto(nginx.public + "/collections/town")
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.locator("h1")).to_have_text("Collections")
    assert pried() == set()
    raw = {"X_Webkeep_Url": site.url, "X_Webkeep_Destination": "empty", "Cookie": f"webkeep-ticket={ticket}"}
    assert "Welcome" in nginx.ask(nginx.replay + "/raw/id_/-", **raw).text


def test_publishing_takes_effect_at_once_and_a_signed_in_crawl_must_be_named(
    site, archive, library, tmp_path
):
    web = library(**PUBLIC)

    def home():
        return ask(f"{web}/web/id_/{site.url}")

    with Library(archive) as curator:
        signed_in, recording = curator.publish("town")
        assert "Welcome" in home().text
        assert curator.publish("town", signed_in=[signed_in]) == [recording] == ["record-20240101000000"]
        assert "zqmember" in home().text
        with pytest.raises(UsageError):
            curator.publish("town", signed_in=[recording])
        curator.withdraw("town")
        assert (home().status, "Town" in ask(web + "/").text) == (404, False)
        curator.publish("town")
    library.stop()
    (archive / "catalog.sqlite").unlink()
    Archive.reindex(archive)
    web = library(**PUBLIC)
    assert "Welcome" in home().text
    fill(other := tmp_path / "other", response("http://a.test/", "Other"))
    with Library(other) as curator:
        curator.import_files((archive / "warcs").iterdir())
    assert "Town" not in ask(library(other, **PUBLIC) + "/").text


def test_a_published_collection_s_export_has_nothing_private(site, archive, tmp_path):
    with Library(archive) as library:
        library.export(tmp_path / "a.warc.gz", Selection(collection="town"))
    assert set(TRACE.findall(gzip.decompress((tmp_path / "a.warc.gz").read_bytes()).decode())) == {
        "zqsetting"
    }


def test_the_public_s_requests_are_bounded(site, library, monkeypatch):
    web = library(**PUBLIC)
    monkeypatch.setattr("webkeep.replay.cdx._MOST_WHEN_BOUNDED", 2)
    monkeypatch.setattr("webkeep.web.context._PUBLIC_SECONDS", 0)
    refused = (f"/cdx?url={site.url}*", "/search?q=harbour", f"/timeline?url={site.url}&page=101")
    assert [ask(web + path).status for path in (*refused, refused[0] + "&limit=2")] == [400, 400, 400, 200]
    assert ask(f"{web}/web/id_/{site.url}", body="x" * 1_000_001).status == 413
    with pytest.raises(UsageError, match="password"):
        ServerSettings(is_public=True)


def test_a_picture_that_is_being_drawn_holds_up_no_other_request(site, library, monkeypatch):
    monkeypatch.setattr("webkeep.web.context.Turns", lambda **_: Turns(at_once=1, most_waiting=0))
    web, meanwhile = library(**PUBLIC), []
    monkeypatch.setattr(Pictures, "of", lambda *_: meanwhile.append(ask(web + "/collections/town").status))
    ask(web + "/collections/town/picture")
    assert meanwhile == [200]


def test_a_miss_does_not_read_all_of_a_host_that_is_not_public(archive, monkeypatch):
    fill(archive, *(response(f"http://a.test/{number}") for number in range(10, 40)))
    monkeypatch.setattr("webkeep.replay.nearby._MOST_SCANNED", 5)
    judged = []
    monkeypatch.setattr(Readable, "allows", lambda _, capture: judged.append(capture.url[-2:]))
    with Archive(archive) as opened:
        assert similar_urls(Restrictions(Notes(opened)).readable(is_public=True), "http://a.test/25") == []
    assert sorted(map(int, judged)) == list(range(20, 30))


def test_an_ended_session_is_remembered_only_while_its_tickets_last(archive, monkeypatch):
    with Archive(archive, create=True) as opened:
        access = Access("sesame", folder=opened.folder)
        ticket = access.ticket("first")
        access.end("first")
        assert not Access("sesame", folder=opened.folder).honours(ticket)
        later = clock.now() / clock.SECOND + LIFETIME + 1
        monkeypatch.setattr("webkeep.web.access.time", SimpleNamespace(time=lambda: later))
        access.end("second")
        assert not access.honours(ticket)
        assert list(json.loads((opened.folder.views / "ended-sessions").read_text())) == ["second"]


def test_those_who_would_wait_too_long_are_turned_away():
    turns, running = Turns(at_once=2, most_waiting=1), []

    async def work():
        async with turns.take():
            running.append(1)
            await asyncio.sleep(0.01)
            return len(running), running.pop()

    async def crowd():
        return await asyncio.gather(*(work() for _ in range(4)), return_exceptions=True)

    *served, refused = loop.run(crowd())
    assert (max(served)[0], isinstance(refused, HTTPException) and refused.status_code) == (2, 429)
