"""An archive of every format opens whole. `support/fixture.py` made them."""

import io
import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing

import pytest
from PIL import Image
from sqlalchemy import select, update

from webkeep import Archive, Library, WebkeepError
from webkeep.archive import shared
from webkeep.archive.captures import ALL_CAPTURES
from webkeep.archive.metadata.visits import Visits
from webkeep.archive.views.search import TextIndex
from webkeep.db.catalog import migrate
from webkeep.db.schema import FORMAT, warc_files
from webkeep.frontier.entry import State
from webkeep.frontier.history import CrawlStatus, History
from webkeep.frontier.traps import Ruling, Traps
from webkeep.replay.matcher import Matcher, Wanted
from webkeep.verify.records import check_records

from support.archives import WEBKEEP
from support.commands import printed_by
from support.fixture import (
    FIXTURES,
    FRAGMENT,
    HARBOUR,
    LOGBOOK,
    PASSPHRASE,
    PHONE_HOME,
    TIDES,
    crawl_logbook,
    logbook,
)

KEPT = sorted(FIXTURES.glob("format-*/*"))
OLDEST = FIXTURES / "format-0001"


@pytest.fixture(params=KEPT, ids=lambda path: f"{path.parent.name}-{path.name}")
def opened(request, archive):
    shutil.copytree(request.param, archive)
    with Archive(archive, passphrase=PASSPHRASE) as kept:
        assert (kept.folder.key is not None) == (request.param.name == "encrypted")
        yield kept


def body_of(opened, capture):
    return b"".join(opened.content(capture)).decode()


def test_every_format_is_kept_in_both_forms():
    formats = [f"format-{number:04}" for number in range(1, int(FORMAT) + 1)]
    assert [FIXTURES / each / form for each in formats for form in ("encrypted", "plain")] == KEPT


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


def test_its_records_are_sound_and_give_the_same_catalog_again(opened, archive, request):
    def listed(held):
        """Format 0001 kept no variants, nor the title of a probe."""
        unkept = {"title": None, "variant": None} if OLDEST.name in request.node.name else {}
        return {each._replace(**unkept) for each in held.select(ALL_CAPTURES)}

    check, before = check_records(opened), listed(opened)
    assert (check.problems, check.records > len(before)) == ([], True)
    assert Archive.reindex(archive).problems == []
    assert listed(opened) == before
    opened.close()
    (archive / "catalog.sqlite").unlink()
    assert Archive.reindex(archive).problems == []
    with Archive(archive) as rebuilt:
        assert listed(rebuilt) == before


@pytest.mark.parametrize("form", ["plain", "encrypted"])
def test_what_curators_and_readers_added_is_there_before_and_after_a_reindex(form, archive):
    shutil.copytree(FIXTURES / f"format-{FORMAT}" / form, archive)
    private = select(warc_files.c.crawl).where(warc_files.c.is_private)
    for loss in ("nothing", "the private marks", "the catalog", None):
        with Library(archive, passphrase=PASSPHRASE) as library:
            opened, name = library.archive, "the-harbour"
            assert (library.contents(name).home, library.publication(name).is_published) == (HARBOUR, True)
            assert [each.reason for each in library.rules()] == ["Withdrawn"]
            (visits := Visits(opened)).update()
            assert [each.title for each in visits.latest()] == ["Tides"]
            assert visits.pinned() == {HARBOUR + "tides"}
            variant = opened.find(HARBOUR + "tides", variant="accept=*/*&hx-request=true")
            assert body_of(opened, variant) == FRAGMENT
            with opened.catalog.write() as connection:
                assert connection.scalars(private).all() == ["record-20270101000000"]
                if loss == "the private marks":
                    connection.execute(update(warc_files).values(is_private=None))
        if loss == "the catalog":
            (archive / "catalog.sqlite").unlink()
        if loss:
            assert Archive.reindex(archive).problems == []


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("form", ["plain", "encrypted"])
def test_an_older_format_on_read_only_media_is_read_from_a_copy(form, archive, tmp_path, monkeypatch):
    before, access = files_in(shutil.copytree(OLDEST / form, archive)), os.access
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    # Permissions do not hold for root.
    monkeypatch.setattr(
        os,
        "access",
        lambda path, mode: access(path, mode) and not (mode & os.W_OK and str(archive) in str(path)),
    )
    with Archive(archive, passphrase=PASSPHRASE) as opened:
        (copy,) = scratch.rglob("catalog.sqlite")
        assert (b"harbour.test" in copy.read_bytes()) == (form == "plain")
        test_captures_and_revisits_give_their_bodies(opened)
        test_a_rendered_page_has_its_records(opened)
        test_each_device_gets_its_own_version(opened)
        test_search_finds_sent_and_rendered_words(opened)
        test_a_finished_crawl_has_its_report(opened)
        assert check_records(opened).problems == []
        with pytest.raises(WebkeepError, match="readonly"):
            Traps(opened.catalog).rule("harbour.test/*", Ruling.BLOCKED)
    assert (files_in(archive), copy.exists()) == (before, False)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_command_reads_an_older_format_that_it_may_not_write(archive):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("needs setpriv, to bind root by permissions")
    before = files_in(shutil.copytree(OLDEST / "plain", archive))
    for path in (archive, *archive.rglob("*")):
        path.chmod(0o500)
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run([*bound, *WEBKEEP, "show", HARBOUR + "tides", "-a", archive], capture_output=True)
    assert (done.stdout.decode(), done.stderr, files_in(archive)) == (TIDES, b"", before)


def test_a_crawl_of_format_0001_has_no_log_until_it_resumes_and_still_says_why(archive, serve, proxy_to):
    shutil.copytree(OLDEST / "plain", archive)
    with pytest.raises(WebkeepError, match="has no log, since an older version of webkeep ran it"):
        printed_by("log", "-a", archive)
    said = printed_by("why", "elsewhere.test", "-a", archive)
    assert all(each in said for each in ("out of scope", f"seed  {HARBOUR}", "--filter '+elsewhere.test/*'"))
    crawl_logbook(archive, proxy_to({"logbook.test": serve(logbook())}))
    said = printed_by("log", "--status", "200", "-a", archive)
    assert re.findall(r"\? +(http\S+)", said) == [LOGBOOK + "1", LOGBOOK + "2"]


def test_a_database_of_format_0001_is_migrated_and_its_crawl_resumes(
    cluster, serve, proxy_to, archive, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(shared, "migrate", lambda connection: migrate(connection, "0001"))
        cluster.init()
    shutil.copytree(OLDEST / "plain", archive)
    shutil.copytree(archive / "warcs", cluster.store / "warcs", dirs_exist_ok=True)
    with closing(sqlite3.connect(archive / "catalog.sqlite")) as old:
        old.row_factory = sqlite3.Row
        for table in ("warc_files", "captures", "crawls", "entries", "renders"):
            for row in old.execute(f"SELECT * FROM {table}"):
                # As text, which the server reads by each column's type.
                values = [
                    f"\\x{each.hex()}" if isinstance(each, bytes) else each if each is None else str(each)
                    for each in row
                ]
                names = ", ".join(f'"{name}"' for name in row.keys())  # noqa: SIM118
                cluster.query(
                    f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(row))})", *values
                )
            cluster.query(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")
    assert cluster.query("SELECT * FROM format_version") == [("0001",)]

    cluster.start(1)
    site = serve(logbook())
    assert crawl_logbook(cluster.address, proxy_to({"logbook.test": site})).is_complete
    assert (site.paths, cluster.query("SELECT * FROM format_version")) == (["/1", "/2"], [(FORMAT,)])
    with Archive(cluster.address) as opened:
        test_captures_and_revisits_give_their_bodies(opened)
        test_a_finished_crawl_has_its_report(opened)
