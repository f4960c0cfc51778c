"""A reindex happens whole or not at all, and disturbs nobody."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event, current_thread, main_thread

import pytest

from webkeep import Archive, WebkeepError
from webkeep.archive.ingest import indexing
from webkeep.archive.packing import pack_resource
from webkeep.archive.secrets.encrypting import encrypt
from webkeep.archive.writer import Writer
from webkeep.purge.choice import Criteria
from webkeep.purge.job import purge
from webkeep.verify.records import check_records

from support.archives import warcs
from support.killing import killed_at_each_step
from support.site import links
from support.warcs import fill, response

SETUP = """
from sqlalchemy import Engine, event
from webkeep.archive.archive import Archive
event.listen(Engine, "commit", lambda _: sys.audit("commit"))
"""


@pytest.fixture
def site(serve):
    return serve({"/": links("a", "b"), "/a": "<title>A</title>", "/b": "<title>B</title>"})


def listed(archive):
    with Archive(archive) as opened:
        return list(opened.captures())


def store(writer, *names, body=None):
    writer.store(
        [pack_resource(f"ftp://a.test/{name}", 1, "text/plain", body or name.encode()) for name in names]
    )


def write(archive, *names, body=None):
    with Archive(archive, create=True) as opened, closing(Writer(opened, "crawl", {})) as writer:
        store(writer, *names, body=body)


@contextmanager
def held_up(monkeypatch, url, job, *arguments):
    """Runs a job in a thread, which waits at the record of a URL until the block ends."""
    has_arrived, may_go_on, read = Event(), Event(), indexing.read

    def read_slowly(record):
        if record.target == url and current_thread() is not main_thread():
            has_arrived.set()
            may_go_on.wait()
        return read(record)

    monkeypatch.setattr(indexing, "read", read_slowly)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(job, *arguments)
        running.add_done_callback(lambda _: has_arrived.set())
        try:
            has_arrived.wait()
            assert not running.done(), running.result()
            yield pool
        finally:
            may_go_on.set()
        running.result()


@pytest.mark.parametrize("harm", ["wrong rows", "lost", "garbage"])
def test_a_reindex_that_is_killed_at_any_step_is_done_whole_or_not_at_all(archive, harm):
    write(archive, "a", "b")
    write(archive, "a", "c")
    whole, catalog = listed(archive), archive / "catalog.sqlite"
    if harm == "wrong rows":
        with closing(sqlite3.connect(catalog)) as database, database:
            database.execute("UPDATE captures SET title = 'wrong'")
            database.execute("DELETE FROM captures WHERE url LIKE '%c'")
    elif harm == "lost":
        catalog.unlink()
    else:
        catalog.write_bytes(b"garbage" * 1000)
    before = listed(archive) if harm == "wrong rows" else "refused"
    outcomes = []
    for copy in killed_at_each_step(archive, SETUP, "Archive.reindex('.')"):
        try:
            outcomes.append(listed(copy))
        except WebkeepError as error:
            outcomes.append("refused" if "webkeep reindex" in str(error) else error)
        assert Archive.reindex(copy).problems == []
        assert listed(copy) == whole
        assert [*copy.glob("tmp/*"), *copy.glob(".*")] == []
    assert all(each in (before, whole) for each in outcomes)
    assert (outcomes[0], outcomes[-1]) == (before, whole)


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_a_recrawl_beside_a_reindex_finds_all_unchanged(site, crawl, archive, monkeypatch, is_encrypted):
    if is_encrypted:
        monkeypatch.setenv("WEBKEEP_PASSPHRASE", "correct horse")
        encrypt(archive, "correct horse")
    crawl(site.url)
    with held_up(monkeypatch, site.url + "b", Archive.reindex, archive):
        drafts = [path.read_bytes() for path in archive.glob("tmp/*/*")]
        assert any(b"captures" in each for each in drafts) != is_encrypted
        changes = crawl(site.url).report.changes
        both = listed(archive)
    assert (changes["new"], changes["unchanged"]) == (0, 3)
    assert listed(archive) == both


def test_a_crawl_that_finds_no_catalog_shows_no_part_of_one(site, crawl, archive, monkeypatch):
    crawl(site.url, warc_size=500)
    (archive / "catalog.sqlite").unlink()
    with (
        held_up(monkeypatch, site.url + "b", lambda: Archive(archive, create=True).close()),
        pytest.raises(WebkeepError, match="no catalog"),
    ):
        Archive(archive)
    assert crawl(site.url).report.changes["unchanged"] == 3


def test_the_journal_of_a_lost_catalog_does_not_reach_the_new_one(archive, tmp_path):
    write(archive, "a")
    with closing(sqlite3.connect(archive / "catalog.sqlite", isolation_level=None)) as database:
        database.execute("DELETE FROM captures")
        copy = shutil.copytree(archive, tmp_path / "copy", ignore=shutil.ignore_patterns("*.sqlite"))
    Archive.reindex(copy)
    assert len(listed(copy)) == 1


def test_a_revisit_of_a_running_writer_s_record_stays_listed(archive):
    with Archive(archive, create=True) as opened, closing(Writer(opened, "running", {})) as writer:
        store(writer, "original", body=b"same")
        write(archive, "copy", body=b"same")
        before = listed(archive)
        Archive.reindex(archive)
        assert listed(archive) == before
    assert [each.is_revisit for each in before] == [True, False]


def test_an_import_beside_a_reindex_is_listed_once(archive, monkeypatch):
    fill(archive, response("http://a.test/old"))
    with held_up(monkeypatch, "http://a.test/old", Archive.reindex, archive) as pool:
        importing = pool.submit(fill, archive, response("http://a.test/new"))
    importing.result()
    assert [each.url for each in listed(archive)] == ["http://a.test/new", "http://a.test/old"]


def test_a_purge_never_unlists_what_stays(archive, monkeypatch):
    fill(archive, *(response(f"http://a.test/{name}", name) for name in ("gone", "kept")))
    with Archive(archive) as reader, Archive(archive) as opened:
        with held_up(
            monkeypatch, "http://a.test/kept", purge, opened, Criteria(pages=["http://a.test/gone"])
        ):
            assert reader.find("http://a.test/kept")
        assert [each.url for each in reader.captures()] == ["http://a.test/kept"]
        assert check_records(reader).problems == []


def test_a_file_of_another_key_is_reported_and_never_deleted(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("WEBKEEP_PASSPHRASE", "correct horse")
    encrypt(archive, "correct horse")
    write(tmp_path / "plain", "a")
    shutil.copy(*warcs(tmp_path / "plain"), archive / "warcs")
    for _ in range(2):
        assert "not encrypted" in Archive.reindex(archive).problems[0]
    assert len(warcs(archive)) == 1


def test_readers_of_a_shared_archive_see_all_until_a_reindex_ends(cluster, monkeypatch):
    cluster.init()
    for name in "ab":
        write(cluster.address, name, "shared")
    whole = listed(cluster.address)
    with Archive(cluster.address) as opened, opened.catalog.write() as connection:
        connection.exec_driver_sql("UPDATE captures SET title = 'wrong'")
    before = listed(cluster.address)
    with held_up(monkeypatch, "ftp://a.test/b", Archive.reindex, cluster.address):
        assert listed(cluster.address) == before
    assert sorted(listed(cluster.address)) == sorted(whole)
