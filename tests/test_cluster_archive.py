"""The commands and the library, on an archive in PostgreSQL and S3."""

import json
import os
import signal
import urllib.request
import zipfile
from datetime import timedelta
from urllib.parse import quote

import obstore
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from webkeep import Archive, WebkeepError
from webkeep.archive.storage.s3 import Bucket
from webkeep.cluster.partitioner import reversed_host
from webkeep.cluster.sql import as_json
from webkeep.crawl.traps.patterns import PatternStats
from webkeep.db import cluster as cluster_schema
from webkeep.db import schema
from webkeep.model.address import Address
from webkeep.policy.yields import Yield

from support.archives import everything_in, warcs, webkeep
from support.client import ask
from support.cluster import PASSWORD, captured
from support.ports import free_port
from support.site import Reply, image, links, prose
from support.waiting import until

LARGE = os.urandom(3_000_000)


@pytest.fixture
def site(serve):
    home = "<title>Home</title><img src=/a.png>" + links(
        "/herons", "/egrets", "/large.bin", "/~odd/Case", "/gone"
    )
    pages = {
        f"/{bird}": f"<title>{bird}</title><img src=/b.png>All about {bird}" for bird in ("herons", "egrets")
    }
    files = {"/a.png": image("same"), "/b.png": image("same"), "/large.bin": Reply(LARGE, "video/mp4\0")}
    return serve({"/": home, **pages, **files, "/~odd/Case": prose(1)})


@pytest.mark.parametrize("in_s3", [True, pytest.param(False, marks=pytest.mark.thorough)])
def test_the_commands_work_as_on_a_folder(cluster, site, tmp_path, monkeypatch, in_s3):
    monkeypatch.setenv("WEBKEEP_ARCHIVE", cluster.address)
    storage = "s3://archives/commands/" if in_s3 else cluster.store
    assert webkeep("init", "--storage", storage).returncode == 0
    cluster.start(1)
    crawled = webkeep("crawl", site.url, "--browser", "never", "--mobile", "never")
    assert (crawled.returncode, "4 pages, 3 other files" in crawled.stdout) == (0, True)
    assert webkeep("list", "ODD", "--site", site.host).stdout.count(site.url) == 1
    assert site.url + "herons" in webkeep("search", "herons").stdout
    assert site.url + "gone" in webkeep("status", "--show", "dead").stdout
    assert webkeep("stats").returncode == 0
    assert webkeep("export", "mirror", tmp_path / "mirror").returncode == 0
    assert (tmp_path / "mirror/large.bin.mp4").read_bytes() == LARGE
    assert webkeep("export", "wacz", tmp_path / "a.wacz").returncode == 0
    assert zipfile.ZipFile(tmp_path / "a.wacz").testzip() is None
    assert webkeep("pin", site.url + "egrets").returncode == 0
    before = captured(cluster.address)
    assert b"/herons" in cluster.compressed_rows()
    assert "Purged" in webkeep("purge", "herons", "--yes").stdout
    assert b"/herons" not in cluster.compressed_rows()
    after = captured(cluster.address)
    assert before - after == {(site.url + "herons", 200, None)}
    assert site.url not in webkeep("search", "herons").stdout
    assert in_s3 or b"All about herons" not in everything_in(cluster.store)
    assert webkeep("reindex").returncode == 0
    assert captured(cluster.address) == after
    assert webkeep("verify", site.url).returncode == 0


def test_a_folder_s_archive_moves_into_a_cluster(cluster, site, crawl, archive):
    crawl(site.url)
    cluster.init(in_s3=True)
    assert webkeep("import", *warcs(archive), "-a", cluster.address).returncode == 0
    assert captured(cluster.address) == captured(archive)
    with Archive(cluster.address) as opened:
        assert b"".join(opened.payload(opened.find(site.url + "b.png"))) == image("same").body


def test_a_second_crawl_stores_only_what_has_changed(cluster, site):
    cluster.init(in_s3=True).start(2)
    cluster.crawl(site.url)
    site.routes["/herons"] += "!"
    report = cluster.crawl(site.url, divide="url").report
    assert (report.changes["changed"], report.changes["unchanged"]) == (1, 6)
    assert report.stored_bytes < 20_000


def test_the_library_shows_the_workers_and_starts_a_crawl(cluster, site, library):
    port = free_port()
    cluster.init(in_s3=True).start(1, "--metrics", str(port))
    home = library(cluster.address)
    page = ask(home + "/crawls", "POST", f"urls={site.url}&browser=never", origin=home).headers["Location"]
    until(lambda: "state finished" in ask(home + page).text)
    assert "worker-0" in ask(home + "/crawls").text
    assert site.url + "herons" in ask(f"{home}/cdx?url={site.host}/*").text
    metrics = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    assert "webkeep_pages_total 4.0" in metrics


def test_a_purge_waits_for_the_crawl_to_be_stopped(cluster, site):
    (worker,) = cluster.init().start(1)
    cluster.crawl(site.url)
    worker.signal(signal.SIGTERM)
    worker.process.wait()
    cluster.job(site.url).detach()
    assert "Run 'webkeep stop' first" in webkeep("purge", "herons", "--yes", "-a", cluster.address).stderr
    assert "is stopping" in webkeep("stop", "-a", cluster.address).stdout
    assert "Purged" in webkeep("purge", "herons", "--yes", "-a", cluster.address).stdout


def test_mistakes_get_one_line_without_the_password(cluster, tmp_path):
    address = cluster.address
    for arguments, remedy in (
        (["status", "-a", address], "webkeep init"),
        (["worker", "-a", address, "--browser", "never"], "webkeep init"),
        (["init", "-a", address], "Use --storage with a postgresql:// address"),
        (["init", "-a", tmp_path / "a", "--storage", tmp_path], "leave it out for a folder"),
        (["init", "-a", address, "--storage", f"s3://key:{PASSWORD}@bucket"], "AWS_SECRET_ACCESS_KEY"),
        (["init", "-a", address, "--storage", "s3://no-such-bucket"], "does not exist"),
        (["status", "-a", address.replace(PASSWORD, PASSWORD + "x")], "authentication failed"),
        (["status", "-a", address.replace(PASSWORD, PASSWORD + "/@")], "%40"),
        (["status", "-a", f"postgresql://127.0.0.1:{free_port()}/a?password={PASSWORD}"], "Cannot reach"),
        (["worker", "-a", tmp_path], "needs an archive in a database"),
        (["crawl", "a.test", "-a", tmp_path / "a", "--detach"], "needs an archive in a database"),
        (["record", "-a", address], "in a folder"),
    ):
        done = webkeep(*arguments)
        assert (done.returncode > 0, remedy in done.stderr, done.stderr.count("\n")) == (True, True, 1), done
        assert PASSWORD not in done.stderr
    with pytest.raises(WebkeepError, match="is already an archive"):
        cluster.init().init()


def test_the_migrations_make_the_tables_that_the_code_expects(cluster):
    def is_compared(_, name, kind, *__):
        return kind != "index" and not (name or "").startswith(("procrastinate", "format_version"))

    with Archive(cluster.init().address) as archive, archive.catalog.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_object": is_compared})
        assert compare_metadata(context, [schema.metadata, cluster_schema.metadata]) == []


@given(st.text().map(lambda text: quote("secret" + text, safe="")))
def test_an_address_never_shows_its_password(password):
    for written in (
        f"postgres://me:{password}@db/web",
        f"postgresql://db/web?password={password}&sslmode=require",
    ):
        address = Address.of(written)
        assert password in os.fspath(address)
        assert password not in f"{address} {address!r} {address.name}"


@given(st.from_regex(r"[a-z]{1,5}(\.[a-z]{1,5}){0,3}(:80)?|\[::1\]:8", fullmatch=True))
def test_a_host_comes_back_from_its_key(host):
    assert reversed_host(reversed_host(host)) == host


@given(st.text("\\u0\0a"))
def test_only_a_true_nul_is_replaced_in_rows(text):
    assert json.loads(as_json([{"a": text}])) == [{"a": text.replace("\0", "\ufffd")}]


@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_two_workers_records_of_a_pattern_add_up(pages):
    records, whole = {False: Yield(), True: Yield()}, Yield()
    for worker, is_fruitful in pages:
        records[worker].note(is_fruitful, is_aside=True)
        whole.note(is_fruitful, is_aside=True)
    merged = records[False].merged(records[True], Yield())
    assert (merged.pages, merged.fruitful) == (whole.pages, whole.fruitful)
    assert merged.fruitful or merged.streak == whole.streak


def test_a_template_that_each_worker_took_for_a_find_ends_no_streak():
    first, second = PatternStats("a.test/list?page=*"), PatternStats("a.test/list?page=*")
    for stats in (first, second):
        for number in range(20):
            stats.record.note(is_fruitful=not number, is_aside=bool(number))
    second.merge(first.to_be_saved(1))
    assert (second.record.fruitful, second.record.streak) == (1, 38)


def test_a_bucket_takes_its_keys_from_a_profile_and_moves_a_file_too_large_to_copy(s3, tmp_path, monkeypatch):
    for name in s3.environment:
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "credentials").write_text(
        "[town]\naws_access_key_id = FROMTHEFILE\naws_secret_access_key = s\n"
    )
    (tmp_path / "config").write_text(f"[profile town]\nendpoint_url = {s3.environment['AWS_ENDPOINT_URL']}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "town")
    monkeypatch.setattr("webkeep.archive.storage.s3._LARGEST_COPY", 1000)
    bucket = Bucket("s3://archives/profile/", {}, lambda: None)
    assert "FROMTHEFILE" in obstore.sign(bucket._s3, "GET", "a", timedelta(minutes=1))
    (tmp_path / "file").write_bytes(LARGE * 20)
    bucket.put("purge/a.warc.gz", tmp_path / "file")
    bucket.move("purge/a.warc.gz", "warcs/a.warc.gz")
    assert (bucket.sizes("purge"), bucket.open("warcs/a.warc.gz").read() == LARGE * 20) == ({}, True)
    monkeypatch.setenv("AWS_PROFILE", "village")
    with pytest.raises(WebkeepError, match="village"):
        Bucket("s3://archives/profile/", {}, lambda: None)
