import gzip
import hashlib
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webkeep import Archive
from webkeep.archive.views.pages import Pages
from webkeep.model.headers import status_of
from webkeep.warc import digests, reader
from webkeep.warc import records as own_records

from support.archives import records, warcs, webkeep
from support.site import links
from support.waiting import until
from support.warcs import bring_in, each_gzipped, fill, posted, record, response, sha1

RECORDS = [response(f"http://a.test/{n}", f"page {n} " * 30) for n in range(3)]
CONTENTS = {f"http://a.test/{n}": f"page {n} ".encode() * 30 for n in range(3)}
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"


def wacz(content):
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as zipped:
        zipped.writestr("archive/data.warc.gz", content)
        zipped.writestr("datapackage.json", "{}")
    return package.getvalue()


def arc():
    about = b"1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n"
    parts = [b"filedesc://a.arc 0.0.0.0 20200101000000 text/plain %d\n%s\n" % (len(about), about)]
    for url, body in CONTENTS.items():
        parts.append(
            b"%s 10.0.0.1 20200101000000 text/html %d\n%s\n" % (url.encode(), len(HEAD + body), HEAD + body)
        )
    return parts


def contents(archive):
    with Archive(archive) as opened:
        return {capture.url: b"".join(opened.content(capture)) for capture in opened.captures()}


PLAIN = b"".join(RECORDS)
FORMS = {
    "plain": PLAIN,
    "gzip per record": each_gzipped(*RECORDS),
    "gzip as a whole": gzip.compress(PLAIN),
    "gzip cut anyhow": each_gzipped(
        PLAIN[:100], PLAIN[100 : len(RECORDS[0]) - 2], PLAIN[len(RECORDS[0]) - 2 :]
    ),
    "bracketed URLs": PLAIN.replace(b"URI: http://a.test/1", b"URI: <http://a.test/1>"),
    "wacz": wacz(each_gzipped(*RECORDS)),
    "arc": b"".join(arc()),
    "arc.gz": each_gzipped(*arc()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_and_a_second_time_changes_nothing(archive, form):
    (report,) = bring_in(archive, FORMS[form])
    assert (report.captures, report.problems, report.quirks, contents(archive)) == (3, [], [], CONTENTS)
    assert len(records(archive, "response")) == 3
    files = warcs(archive)
    Archive.reindex(archive)
    (again,) = bring_in(archive, FORMS[form])
    assert (again.captures, again.already_held, warcs(archive), contents(archive)) == (0, 3, files, CONTENTS)


def test_an_archives_own_files_add_nothing_to_it(serve, crawl, archive):
    crawl(serve({"/": links("a", "b"), "*": "same"}).url)
    files = warcs(archive)
    bring_in(archive, files[0].read_bytes())
    assert warcs(archive) == files


MEMBERS = [gzip.compress(each) for each in RECORDS]
TOO_LONG = RECORDS[1].replace(b"Content-Length: ", b"Content-Length: 1")
SOMEWHAT_LONG = RECORDS[1][:-60] + b"\r\n\r\n"
DAMAGED = {
    "plain, cut": (PLAIN[:-50], len(RECORDS[0] + RECORDS[1]), "01"),
    "plain, with junk": (RECORDS[0] + b"\0junk" * 99 + RECORDS[1] + RECORDS[2], len(RECORDS[0]), "012"),
    "plain, too long": (RECORDS[0] + TOO_LONG + RECORDS[2], len(RECORDS[0]), "02"),
    "plain, overrunning": (RECORDS[0] + SOMEWHAT_LONG + RECORDS[2], len(RECORDS[0]), "02"),
    "gzip, overrunning": (each_gzipped(RECORDS[0], SOMEWHAT_LONG, RECORDS[2]), len(MEMBERS[0]), "02"),
    "gzip, cut": (b"".join(MEMBERS)[:-20], len(MEMBERS[0] + MEMBERS[1]), "01"),
    "gzip, garbled": (
        MEMBERS[0] + MEMBERS[1][:50] + b"xxxx" + MEMBERS[1][54:] + MEMBERS[2],
        len(MEMBERS[0]),
        "02",
    ),
    "gzip, start lost": (b"".join(MEMBERS)[30:], 0, "12"),
    "whole gzip, cut": (gzip.compress(PLAIN, 0)[:-70], None, "01"),
    "wacz, cut": (wacz(b"".join(MEMBERS))[:-250], None, "01"),
    "not a WARC": (b"<html>" * 100, 0, ""),
}


@pytest.mark.parametrize("harm", DAMAGED)
def test_a_damaged_file_gives_its_whole_records_and_the_place(archive, harm):
    content, offset, kept = DAMAGED[harm]
    (report,) = bring_in(archive, content)
    assert contents(archive) == {url: body for url, body in CONTENTS.items() if url[-1] in kept}
    assert f"byte {'' if offset is None else offset}" in report.problems[0]
    assert len(records(archive, "response")) == len(kept)


def test_a_changed_byte_is_reported_and_its_capture_marked(archive):
    (report,) = bring_in(archive, RECORDS[0].replace(b"page", b"pAge", 1))
    assert report.problems == ["damage at byte 0: a record does not match its payload digest"]
    with Archive(archive) as opened:
        assert opened.find("http://a.test/0").truncated == "damaged"


def test_a_last_record_that_only_overstates_its_length_is_kept(archive):
    message = b"HTTP/1.1 200 OK\nContent-Length: 4\n\nbody"
    (report,) = bring_in(
        archive, b"http://a.test/a b 10.0.0.1 20200101000000 text/html 99\n" + message + b"\n"
    )
    assert (report.problems, contents(archive)) == ([], {"http://a.test/a%20b": b"body"})


REVISITS = {
    "by digest": record("revisit", "http://a.test/b", HEAD, "2021-01-01", Payload_Digest=sha1(b"original")),
    "without a head": record(
        "revisit", "http://a.test/b", b"", "2021-01-01", Payload_Digest=sha1(b"original")
    ),
    "by date": record(
        "revisit",
        "http://a.test/b",
        HEAD,
        "2021-01-01",
        Refers_To_Target_URI="http://a.test/a",
        Refers_To_Date="2020-01-01T00:00:00Z",
    ),
    "not modified": record("revisit", "http://a.test/a", b"HTTP/1.1 304 Not Modified\r\n\r\n", "2021-01-01"),
}


@pytest.mark.parametrize("kind", REVISITS)
def test_a_revisit_finds_its_original_in_a_file_that_comes_later(archive, kind):
    fill(archive, REVISITS[kind])
    assert contents(archive) == {}
    fill(archive, response("http://a.test/a", "original"), response("http://a.test/a", "newer", "2022-01-01"))
    for _ in range(2):
        with Archive(archive) as opened:
            (revisit,) = [capture for capture in opened.captures() if capture.is_revisit]
            assert (status_of(opened.head(revisit)), revisit.status, revisit.size) == (200, 200, 8)
            assert b"".join(opened.content(revisit)) == b"original"
        Archive.reindex(archive)


def test_a_false_digest_cannot_stand_in_for_a_later_capture(serve, crawl, archive):
    claimed = "sha256:" + hashlib.sha256(b"genuine").hexdigest()
    bring_in(
        archive, each_gzipped(record("response", "http://a.test/", HEAD + b"forged", Payload_Digest=claimed))
    )
    site = serve({"/": "genuine"})
    crawl(site.url)
    assert contents(archive)[site.url] == b"genuine"


def test_chunks_resources_and_posts(archive):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    request = record("request", "http://a.test/first", b"PUT / HTTP/1.1\r\n\r\nx", Concurrent_To="<urn:1>")
    fill(
        archive,
        request,
        record(
            "response",
            "http://a.test/framed",
            chunked + b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
            Payload_Digest=sha1(b"abc"),
        ),
        record("response", "http://a.test/unframed", chunked + b"<p>abc"),
        record("response", "http://a.test/first", HEAD, Record_ID="<urn:1>"),
        record("resource", "http://a.test/resource", b"abc"),
        record("response", "dns:a.test", b"20200101000000\n"),
        posted("http://a.test/post", "{}", "abc"),
    )
    assert list(contents(archive).values()) == [b"", b"abc", b"abc", b"abc", b"<p>abc"]
    with Archive(archive) as opened:
        assert [capture.method for capture in opened.captures()] == ["PUT", "GET", "POST", "GET", "GET"]


def test_the_command(archive, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "good.WARC.GZ").write_bytes(FORMS["gzip per record"])
    (tmp_path / "in" / "empty.warc").write_bytes(b"")
    done = webkeep("import", tmp_path / "in", "-a", archive)
    assert (done.returncode, "3 captures added" in done.stdout, "holds no records" in done.stderr) == (
        1,
        True,
        True,
    )
    assert "http://a.test/1" in webkeep("search", "page 1", "-a", archive).stdout


def test_digests_in_any_encoding():
    spellings = [
        "SHA1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ",
        "sha-1:2jmj7l5rSw0yVb/vlWAYkK/YBwk=",
        "sha1:2jmj7l5rSw0yVb_vlWAYkK_YBwk",
    ]
    assert set(map(digests.normalize, spellings)) == {"sha1:da39a3ee5e6b4b0d3255bfef95601890afd80709"}
    assert digests.normalize("sha1:!") is digests.normalize("crc:00") is None


@given(
    st.sampled_from(list(FORMS.values())), st.integers(0, 2000), st.binary(max_size=9), st.integers(0, 300)
)
def test_the_reader_ends_on_any_damage(content, place, junk, lost):
    items = list(
        reader.scan(io.BytesIO(content[:place] + junk + content[place + lost :]), lambda each: each.type)
    )
    assert len(items) < 12


def test_pages_are_listed_while_a_large_import_goes_on(archive):
    with Archive(archive, create=True) as opened, (pages := Pages(opened)).updated_alongside():
        bring_in(archive, response("http://a.test/", "Home"))
        assert until(pages.count) == 1


def test_a_url_that_looks_like_a_marked_variant_keeps_its_address(archive):
    given = [
        f"http://a.test/{rest}"
        for rest in ("?a=;webkeep-variant", "a;webkeep-variant", "b;webkeep-variant/c")
    ]
    fill(archive, *map(response, given))
    with Archive(archive) as opened:
        assert [each.url for each in opened.captures()] == given
    for url in given:
        marked = own_records.record(own_records.variant_target(url), b"")
        assert reader.read_record(io.BytesIO(marked), 0).target == url
