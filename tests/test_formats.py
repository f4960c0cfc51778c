"""An archive of every format opens whole. `support/fixture.py` made them."""

import io
import json
import shutil

import pytest
from PIL import Image

from webkeep import Archive
from webkeep.archive.views.search import TextIndex
from webkeep.db.schema import FORMAT
from webkeep.frontier.entry import State
from webkeep.frontier.history import CrawlStatus, History
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.verify.records import check_records

from support.fixture import FIXTURES, HARBOUR, LOGBOOK, PASSPHRASE, PHONE_HOME, TIDES, crawl_logbook, logbook

KEPT = sorted(FIXTURES.glob("format-*/*"))


@pytest.fixture(params=KEPT, ids=lambda path: f"{path.parent.name}-{path.name}")
def opened(request, archive):
    shutil.copytree(request.param, archive)
    with Archive(archive, passphrase=PASSPHRASE) as kept:
        assert (kept.folder.key is not None) == (request.param.name == "encrypted")
        yield kept


def body_of(opened, capture):
    return b"".join(opened.content(capture)).decode()


def test_the_current_format_is_kept_in_both_forms():
    assert {path.name for path in KEPT if path.parent.name == f"format-{FORMAT}"} == {"plain", "encrypted"}


def test_captures_and_revisits_give_their_bodies(opened):
    twins = [opened.find(HARBOUR + name) for name in ("tides", "tides-copy")]
    assert sorted(each.is_revisit for each in twins) == [False, True]
    assert [(each.status, each.title, body_of(opened, each)) for each in twins] == [(200, "Tides", TIDES)] * 2
    assert all(len(b"".join(opened.payload(each))) == each.size for each in opened.captures())


def test_a_rendered_page_has_its_records(opened):
    assert b"Cormorants" in opened.made_of("text", HARBOUR)
    assert HARBOUR + "weather.json" in json.loads(opened.made_of("pageinfo", HARBOUR))["urls"]
    pictures = [Image.open(io.BytesIO(opened.made_of(kind, HARBOUR))) for kind in ("view", "thumbnail")]
    assert [each.format for each in pictures] == ["PNG", "JPEG"]


def test_each_device_gets_its_own_version(opened):
    phone, desktop = (Matcher(opened).find(Wanted(HARBOUR, device=device)) for device in ("phone", None))
    assert (phone.device, body_of(opened, phone)) == ("phone", PHONE_HOME)
    assert "weather" in body_of(opened, desktop)


def test_search_finds_sent_and_rendered_words(opened):
    index = TextIndex(opened)
    index.update()
    assert {hit.url for hit in index.search("neap")} == {HARBOUR + "tides", HARBOUR + "tides-copy"}
    assert [hit.url for hit in index.search("cormorants")] == [HARBOUR]


def test_a_finished_crawl_has_its_report(opened):
    history = History(opened.catalog)
    crawl = history.crawls()[0]
    report = history.report(crawl)
    assert (crawl.seeds, crawl.state, report.pending) == ([HARBOUR], CrawlStatus.FINISHED, 0)
    assert report.count(State.DEAD) == 1
    listed = {(each.url, each.found_on) for each in history.problems(crawl, [State.DEAD, State.SKIPPED])}
    assert listed == {(HARBOUR + "gone", HARBOUR), ("http://elsewhere.test/", HARBOUR)}


def test_an_unfinished_crawl_resumes(opened, archive, serve, proxy_to):
    site = serve(logbook())
    assert History(opened.catalog).crawls()[1].state == CrawlStatus.INCOMPLETE
    assert crawl_logbook(archive, proxy_to({"logbook.test": site})).is_complete
    assert (site.paths, opened.find(LOGBOOK + "2").status) == (["/1", "/2"], 200)


def test_its_records_are_sound_and_give_the_same_catalog_again(opened, archive):
    def listed():
        return {each._replace(title=None) for each in opened.captures()}  # A crawl reads no probe's title.

    check, before = check_records(opened), listed()
    assert (check.problems, check.records > len(before)) == ([], True)
    assert Archive.reindex(archive).problems == []
    assert listed() == before
