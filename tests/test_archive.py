"""The records that are written, and the catalog that describes them."""

import gzip
import io
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import create_engine, select

from webkeep import Archive, Selection, WebkeepError
from webkeep.db import schema
from webkeep.db.catalog import migrate
from webkeep.warc import reader
from webkeep.warc.records import record

from support.archives import records, warcs
from support.site import Raw, Reply, links, redirect

LARGE = random.Random(1).randbytes(3_000_000)
PAGE = "<title>Caf\u00e9 \n menu</title>" + links("same-as-a")


@pytest.fixture
def site(serve):
    routes = {
        "/a": PAGE,
        "/large": Reply(LARGE, "video/mp4"),
        "/large-text": Reply("words " * 500_000, "text/plain"),
        "/moved": redirect("/a"),
        "/untyped": Reply(
            gzip.compress(b"<html><title>Sniffed</title>"), None, headers={"Content-Encoding": "gzip"}
        ),
        "/cut": Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nshort"),
    }
    # Only /a links to its copy, so /a is always stored first.
    copy = Reply(PAGE, headers={"X-Which": "second"})
    return serve({"/": links(*routes, "gone"), **routes, "/same-as-a": copy})


def captures_of(archive, **selection):
    with Archive(archive) as opened:
        return list(opened.captures(Selection(**selection)))


def test_records_are_valid_and_paired(site, crawl, archive):
    crawl(site.url)
    info, *rest = records(archive)
    assert (info.type, info.fields.protocol, info.fields["WARC-Filename"]) == (
        "warcinfo",
        "WARC/1.1",
        warcs(archive)[0].name,
    )
    for response, request in zip(rest[::2], rest[1::2], strict=True):
        assert request.fields["WARC-Concurrent-To"] == response.fields["WARC-Record-ID"]
        assert (request.type, request.url, request.fields["WARC-Date"]) == (
            "request",
            response.url,
            response.fields["WARC-Date"],
        )
        assert response.fields["WARC-IP-Address"] == "127.0.0.1"
    assert [each.content for each in rest[::2] if each.url.endswith("/large")] == [LARGE]
    assert subprocess.run([sys.executable, "-m", "warcio.cli", "check", *warcs(archive)]).returncode == 0


def test_a_known_body_becomes_a_revisit_with_its_own_headers(site, crawl, archive):
    crawl(site.url)
    found = {each.url.removeprefix(site.origin): each for each in records(archive, "response", "revisit")}
    original, revisit = found["/a"], found["/same-as-a"]
    assert (revisit.type, revisit.http["X-Which"], revisit.content) == ("revisit", "second", b"")
    for theirs, ours in (("Record-ID", ""), ("Target-URI", "-Target-URI"), ("Date", "-Date")):
        assert revisit.fields[f"WARC-Refers-To{ours}"] == original.fields[f"WARC-{theirs}"]
    with Archive(archive) as opened:
        assert b"".join(opened.content(opened.find(revisit.url))) == PAGE.encode()


def test_a_second_crawl_is_a_new_snapshot_that_stores_only_changes(site, crawl, archive):
    first = crawl(site.url).report
    site.routes["/a"] = changed = "changed" + links("same-as-a")
    second = crawl(site.url).report
    assert second.stored_bytes < first.stored_bytes / 100
    stored = [
        each.url
        for each in captures_of(archive, crawl=second.crawl.name)
        if each.size and not each.is_revisit
    ]
    assert stored == [site.url + "a", site.url + "cut"]
    with Archive(archive) as opened:
        assert b"".join(opened.content(opened.find(site.url + "a"))) == changed.encode()
        assert b"".join(opened.content(opened.find(site.url + "a", at="2001"))) == PAGE.encode()


def test_files_roll_over(site, crawl, archive):
    crawl(site.url, warc_size=2000)
    assert len(records(archive, "warcinfo")) == len(warcs(archive)) > 3


@pytest.mark.parametrize("harm", ["none", "deleted", "garbage"])
def test_reindex_rebuilds_the_same_captures(site, crawl, archive, harm):
    crawl(site.url, warc_size=5000)
    crawl(site.url)
    before = captures_of(archive)
    assert {"Caf\u00e9 menu", "Sniffed"} < {each.title for each in before}
    if harm != "none":
        (archive / "catalog.sqlite").unlink()
    if harm == "garbage":
        (archive / "catalog.sqlite").write_bytes(b"garbage" * 1000)
    if harm != "none":
        with pytest.raises(WebkeepError, match="webkeep reindex"):
            Archive(archive)
    assert Archive.reindex(archive).problems == []
    assert captures_of(archive) == before


def test_reindex_reports_damage_and_alters_no_file(site, crawl, archive):
    crawl(site.url)
    before = captures_of(archive)
    (large,) = captures_of(archive, media_type="video")
    (path,) = warcs(archive)
    damaged = bytearray(path.read_bytes())
    damaged[large.offset + 9000] ^= 1
    path.write_bytes(damaged)
    with Archive(archive) as opened, pytest.raises(WebkeepError, match="Cannot read"):
        list(opened.payload(large))
    (problem,) = Archive.reindex(archive).problems
    assert f"at byte {large.offset}" in problem
    assert captures_of(archive) == [each for each in before if each != large]
    assert path.read_bytes() == damaged


def test_selections(site, crawl, archive):
    crawl(site.url)

    def paths(**selection):
        return [each.url.removeprefix(site.origin) for each in captures_of(archive, **selection)]

    assert paths(url="LARGE*t") == ["/large-text"]
    assert paths(url="%") == paths(url="' OR 1=1 --") == paths(until="2020") == paths(host="0.0.1.test") == []
    assert paths(status="3xx, 404", url="o*e", host="127.0.0.1", since="2020-01-01") == ["/gone", "/moved"]


def test_a_newer_format_is_refused(archive):
    Archive(archive, create=True).close()
    with closing(sqlite3.connect(archive / "catalog.sqlite")) as database, database:
        database.execute("UPDATE format_version SET version_num = '9000'")
    for attempt in (Archive, Archive.reindex):
        with pytest.raises(WebkeepError, match=r"format 9000.*Upgrade webkeep"):
            attempt(archive)


def test_migrations_end_at_the_current_schema():
    with create_engine("sqlite://").begin() as connection:
        migrate(connection)
        assert connection.scalar(select(schema.format_version)) == schema.FORMAT
        context = MigrationContext.configure(connection, opts={"version_table": "format_version"})
        assert compare_metadata(context, schema.metadata) == []


def scan(data):
    return list(reader.scan(io.BytesIO(data), lambda each: b"".join(each.chunks())))


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=4), st.data())
def test_a_file_cut_anywhere_gives_exactly_its_whole_records(blocks, data):
    members = [record({"WARC-Type": "resource"}, block) for block in blocks]
    ends = [sum(map(len, members[: n + 1])) for n in range(len(members))]
    cut = data.draw(st.integers(0, ends[-1]))
    whole = [(block, end) for block, end in zip(blocks, ends, strict=True) if end <= cut]
    found = scan(b"".join(members)[:cut])
    assert found[: len(whole)] == whole
    last_end = whole[-1][1] if whole else 0
    assert [(damage.offset, damage.cut_short) for damage in found[len(whole) :]] == [(last_end, True)] * (
        cut > last_end
    )
