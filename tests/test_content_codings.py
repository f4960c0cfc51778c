"""A body that is only compressed anew is the same body."""

import asyncio
import gzip
import io
import random
import zlib
from contextlib import closing
from dataclasses import replace

import brotli
import pytest

from webkeep import Archive, Settings
from webkeep.collect import Collector
from webkeep.model import clock
from webkeep.model.exchange import Exchange, Request, Zone
from webkeep.model.headers import Headers
from webkeep.record.privacy import Privacy
from webkeep.record.writer import RecordingWriter
from webkeep.replay.rules import Search, prove
from webkeep.verify.records import check_records
from webkeep.warc.records import digest_of

from support.archives import records, warcs, webkeep
from support.site import Raw, Reply, data, links, prose, script

PAGE = prose(1).encode()


def padded(content, nth):
    """As Django does against BREACH."""
    with gzip.GzipFile("a" * nth, "wb", fileobj=(out := io.BytesIO()), mtime=nth) as file:
        file.write(content)
    return out.getvalue()


def compressed(reply):
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    return lambda hit: Reply(padded(body, hit.nth), reply.type, headers={"Content-Encoding": "gzip"})


def by_turns(*answers):
    def answer(hit):
        coding, body = answers[(hit.nth - 1) % len(answers)]
        return Reply(body, headers={"Content-Encoding": coding})

    return answer


def chunked(hit):
    body = padded(PAGE + b"chunked", hit.nth)
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    return Raw(head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))


def test_a_page_that_is_compressed_anew_is_unchanged_and_stored_once(serve, crawl, archive):
    large = random.Random(1).randbytes(1_500_000)
    routes = {
        "/level": by_turns(*(("gzip", gzip.compress(PAGE, level)) for level in (0, 9))),
        "/coding": by_turns(
            ("br", brotli.compress(PAGE * 2)), (None, PAGE * 2), ("deflate", zlib.compress(PAGE * 2))
        ),
        "/plain": by_turns((None, PAGE * 3), ("gzip", gzip.compress(PAGE * 3))),
        "/chunked": chunked,
        "/large": compressed(Reply(large, "font/ttf")),
    }
    site = serve({"/": compressed(Reply(links(*routes))), **routes})
    crawl(site.url)
    for _ in range(2):
        changes = crawl(site.url).report.changes
        assert (changes["changed"], changes["unchanged"]) == (0, 6)

    good = [each for each in records(archive, "response", "revisit") if each.http.get_statuscode() == "200"]
    originals = {each.fields["WARC-Record-ID"]: each for each in good if each.type == "response"}
    assert (len(originals), len(good)) == (6, 18)
    for revisit in (each for each in good if each.type == "revisit"):
        original = originals[revisit.fields["WARC-Refers-To"]]
        assert revisit.fields["WARC-Payload-Digest"] == original.fields["WARC-Payload-Digest"]
        for name in ("Content-Length", "Content-Encoding"):
            assert revisit.http[name] == original.http[name]
    # Files that were begun in the same second sort by chance.
    last = max((each for each in good if each.url == site.url), key=lambda each: each.fields["WARC-Date"])
    sent = padded(links(*routes).encode(), 3)
    assert last.http["X-Archive-Orig-Content-Length"] == str(len(sent))
    assert last.fields["Webkeep-Received-Digest"] == digest_of([sent])

    assert webkeep("warc", "check", *warcs(archive)).returncode == 0
    with Archive(archive) as opened:
        assert check_records(opened).problems == []
        assert b"".join(opened.content(opened.find(site.url + "large"))) == large
        assert b"".join(opened.content(opened.find(site.url + "coding"))) == PAGE * 2
        before = list(opened.captures())
        Archive.reindex(archive)
        assert list(opened.captures()) == before


@pytest.mark.parametrize(
    ("path", "second"),
    [
        ("/edited", padded(PAGE + b"!", 1)),
        ("/broken", padded(PAGE, 1)[:-8] + bytes(8)),
        ("/download.tar.gz", padded(PAGE, 2)),
    ],
    ids=["edited", "broken", "download"],
)
def test_any_other_difference_is_a_change(serve, crawl, archive, path, second):
    site = serve({path: by_turns(("gzip", padded(PAGE, 1)), ("gzip", second))})
    crawl(site.origin + path)
    assert crawl(site.origin + path).report.changes["changed"] == 1
    with Archive(archive) as opened:
        assert b"".join(opened.payload(opened.find(site.origin + path))) == second


def test_a_page_whose_parts_are_compressed_anew_is_not_rendered_again(serve, browse):
    parts = {
        "/": Reply("<body><script src=app.js></script>"),
        "/app.js": script("fetch('/li' + 'st.json').then(r => r.json()).then(t => document.body.append(t))"),
        "/list.json": data(prose(1)),
    }
    site = serve({path: compressed(reply) for path, reply in parts.items()})
    browse(site.url)
    again = browse(site.url).report
    assert (again.rendered.pages, again.rendered.unchanged, again.changes["changed"]) == (0, 1, 0)
    assert len(site.hits_of("/list.json")) >= 2


def test_single_fetches_store_it_once_and_prove_that_a_query_is_ignored(serve, archive):
    site = serve({"/": lambda hit: compressed(Reply(PAGE))(replace(hit, nth=len(site.hits)))})

    async def fetch(opened):
        collector = Collector(opened, Settings(max_rate=0), [], "test")
        for url in (site.url, site.url, site.url + "?q=heron"):
            await collector.get(Request(url, Zone.LOOPBACK))
            collector.store()
        await collector.close()

    with Archive(archive, create=True) as opened:
        asyncio.run(fetch(opened))
        assert [each.is_revisit for each in opened.versions(site.url, clock.now(), 9)] == [True, False]
        assert prove(opened, Search(site.url + "?q=heron", "q"))


def test_a_recording_keeps_it_once(archive):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n\r\n"
    with (
        Archive(archive, create=True) as opened,
        closing(RecordingWriter(opened, Privacy(opened.folder), print)) as keeper,
    ):
        for nth in (1, 2):
            sent = b"GET / HTTP/1.1\r\n\r\n"
            keeper.keep_exchanges(
                [Exchange("http://a.test/", clock.now(), sent, head, 200, padded(PAGE, nth))]
            )
        (capture,) = opened.captures()
        assert Headers(opened.head(capture)).get("content-encoding") == "gzip"
