"""Responses that may never end."""

import time
import zlib
from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from webkeep.extract import coding
from webkeep.model.headers import Headers
from webkeep.policy import streams

from support.archives import held, records
from support.site import Raw, links


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(streams, "OPENING_BURST", 0.2)
    monkeypatch.setattr(streams, "PATIENCE", 0.5)


def flow(head, piece, pieces, burst=0):
    def chunks():
        yield b"HTTP/1.1 200 OK\r\n%s\r\n\r\n" % head + bytes(burst)
        for _ in range(pieces):
            time.sleep(0.05)
            yield bytes(piece)

    return lambda hit: Raw(stream=chunks())


def test_only_what_trickles_without_a_length_is_cut(serve, crawl, archive, problems):
    routes = {
        "/radio": flow(b"Content-Type: audio/mpeg", 800, 5000, burst=900_000),
        "/slow": flow(b"Content-Length: 300", 10, 30),
        "/download": flow(b"Content-Type: application/zip", 200_000, 30),
    }
    site = serve({"/": links(*routes), **routes})
    crawl(site.url)
    assert problems() == {site.url + "radio": ("partial", "cut short: an endless stream or poll")}
    cut = {each.url for each in records(archive, "response") if each.fields.get("WARC-Truncated") == "time"}
    assert cut == {site.url + "radio"}
    assert len(site.hits_of("/radio")) == 1


def test_our_own_limit_makes_no_stream_of_a_download(serve, crawl, problems):
    site = serve({"/": flow(b"Content-Type: application/zip", 0, 0, burst=100_000)})
    crawl(site.url, limit_rate=60_000)
    assert problems() == {}


def test_a_bomb_is_not_unpacked_for_a_browser():
    packer = zlib.compressobj(wbits=31)
    first, again = (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    pieces = coding.decode_leniently([first, *[again] * 5000], Headers(b"\nContent-Encoding: gzip"))
    assert 0 < sum(map(len, pieces)) <= 64_000_000


def test_a_fast_stream_ends_before_the_disk_is_full_and_the_crawl_goes_on(
    serve, crawl, archive, problems, monkeypatch
):
    def usage(folder):
        return SimpleNamespace(free=12_000_000 - sum(each.stat().st_size for each in folder.iterdir()))

    monkeypatch.setattr(streams, "DISK_STEP", 500_000)
    monkeypatch.setattr("webkeep.fetch.transfer.shutil", SimpleNamespace(disk_usage=usage))
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n\r\n"
    routes = {
        "/endless": lambda hit: Raw(stream=chain([head], repeat(bytes(100_000), 1000))),
        "/download": Raw(head, bytes(3_000_000)),
    }
    site = serve({"/": links(*routes), **routes})
    assert crawl(site.url, connections=1).is_complete
    assert problems() == {site.url + "endless": ("failed", "too large for the free disk space")}
    assert held(archive, site) == {"/", "/download"}
