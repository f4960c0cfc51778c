"""HTTP as servers really speak it."""

import asyncio
import gzip
import os
import socket
import threading
import time

import brotli
import pytest
from hypercorn.asyncio import serve as serve_asgi
from hypercorn.config import Config

from webkeep import Archive
from webkeep.crawl.parsing import process
from webkeep.extract.coding import zstd

from support.archives import held, records
from support.site import Raw, Reply, links

BODY = b"<p>" + b"text " * 100 + b"<a href=next>next</a>"
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n"
LENGTH = b"Content-Length: %d\r\n" % len(BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x;x=1\r\n%s\r\n0\r\nX-Sum: 1\r\n\r\n" % (len(BODY), BODY)

ACCEPTABLE = {
    "chunked": Raw(OK, CHUNKED),
    "chunked with a length": Raw(OK, b"Content-Length: 3\r\n", CHUNKED),
    "no length": Raw(b"HTTP/1.0 200\r\n\r\n", BODY),
    "bare line feeds": Raw((OK + LENGTH + b"\r\n").replace(b"\r", b""), BODY),
    "odd headers": Raw(
        OK, b"X-A: one\r\n two\r\nX-B: Ren\xe9e\r\nX-C: " + b"a" * 30_000 + b"\r\n", LENGTH * 2, b"\r\n", BODY
    ),
    "header without a colon": Raw(OK, b"junk\r\n", LENGTH, b"\r\n", BODY),
    "junk and chunks": Raw(OK, b"X: a\0b\r\njunk\r\n", CHUNKED),
    "length that is no number": Raw(OK, b"Content-Length: many\r\n\r\n", BODY),
    "early hints": Raw(b"HTTP/1.1 103 Early Hints\r\nLink: </x>\r\n\r\n", OK, LENGTH, b"\r\n", BODY),
    "unknown transfer coding": Raw(OK, b"Transfer-Encoding: binary\r\n\r\n", BODY),
    "gzip": Reply(gzip.compress(BODY), headers={"Content-Encoding": "gzip"}),
    "brotli": Reply(brotli.compress(BODY), headers={"Content-Encoding": "br"}),
    "zstd": Reply(zstd.compress(BODY), headers={"Content-Encoding": "zstd"}),
    "mislabelled gzip": Reply(BODY, headers={"Content-Encoding": "gzip"}),
    "reset once": lambda hit: Raw() if hit.nth == 1 else Reply(BODY),
    "cut once": lambda hit: Raw(OK, LENGTH, b"\r\n", BODY[:9]) if hit.nth == 1 else Reply(BODY),
}


@pytest.mark.parametrize("name", ACCEPTABLE)
def test_what_a_browser_accepts_is_stored_and_followed(serve, crawl, archive, problems, name):
    site = serve({"/": ACCEPTABLE[name], "/next": "next"})
    crawl(site.url)
    assert (held(archive, site), problems()) == ({"/", "/next"}, {})
    with Archive(archive) as opened:
        capture = opened.find(site.url)
        assert b"".join(opened.content(capture)) == BODY
        assert b"\ntransfer-encoding" not in opened.head(capture).lower()


def silent():
    time.sleep(4)
    yield b""


def test_no_broken_response_ends_a_crawl(serve, crawl, archive, problems):
    broken = {
        "/not-http": Raw(os.urandom(500)),
        "/half-a-head": Raw(OK[:30]),
        "/endless-head": Raw(OK, b"X: y\r\n" * 100_000),
        "/bad-chunk": Raw(OK, b"Transfer-Encoding: chunked\r\n\r\nzz\r\n"),
        "/cut": Raw(OK, b"Content-Length: 9999\r\n\r\n<a href=from-cut></a>"),
        "/bad-gzip": Reply(gzip.compress(BODY)[:10] + b"\xff" * 30, headers={"Content-Encoding": "gzip"}),
        "/silent": lambda _: Raw(stream=silent()),
    }
    site = serve({"/": links(*broken, "good"), **broken, "/good": "good", "/from-cut": "found"})
    assert crawl(site.url, retries=0, timeout=1).is_complete
    assert {"/good", "/from-cut"} < held(archive, site)
    assert set(problems()) == {site.origin + path for path in broken}
    (cut,) = [record for record in records(archive, "response") if record.url.endswith("/cut")]
    assert cut.fields["WARC-Truncated"] == "disconnect"


def test_a_page_that_kills_its_parser_is_stored_unread(serve, crawl, archive, problems, monkeypatch):
    fatal = "import os, webkeep.crawl.parsing.tasks as p; f = p.find_references; "
    fatal += (
        "p.find_references = lambda got, *rest: os._exit(1) if 'bad' in got.url else f(got, *rest); p.serve()"
    )
    monkeypatch.setattr(process, "_PROGRAM", fatal)
    site = serve({"/": links("a", "bad", "b"), "*": lambda hit: hit.path})
    crawl(site.url, sitemaps=False)
    assert held(archive, site) == {"/", "/a", "/bad", "/b"}
    assert problems() == {site.url + "bad": ("partial", "not searched for links")}


def test_urls_are_sent_exactly_as_a_browser_would(serve, crawl):
    targets = ["/c++.txt", "/p?z=1&a=%2541", "/%c3%a9%zz", "/a//b", "/[x]{y}?|^", "/e?"]
    site = serve({"/": links(*targets)})
    crawl(site.url)
    assert set(site.paths) == {"/", *targets, "/[x]%7By%7D?|^"} - {"/[x]{y}?|^"}


def test_request_headers(serve, crawl):
    other = serve({})
    site = serve(
        {"/d/": Reply(f"<img src=a.png><img src={other.url}b.png>", headers={"Set-Cookie": "k=v; Path=/d"})}
    )
    crawl(site.url + "d/", headers=["accept: x/y", "X-Name: Renée"])
    near, far = site.hits_of("/d/a.png")[0].headers, other.hits_of("/b.png")[0].headers
    assert (near["Cookie"], near["Referer"], near.get_all("Accept")) == ("k=v", site.url + "d/", ["x/y"])
    assert (far["Referer"], far["X-Name"]) == (site.url, None)
    assert "webkeep/" in far["User-Agent"]


def test_junk_headers_over_tls_and_escapes_through_a_proxy(serve, proxy_to, crawl, archive, tls, ca_file):
    routes = {"/": links("%c3%a9"), "/%c3%a9": ACCEPTABLE["header without a colon"], "/next": "next"}
    proxy = proxy_to({"site.test": serve(routes), "site.test:443": serve(routes, tls=tls)})
    crawl("http://site.test/", "https://site.test/", proxy=proxy.address, ca_file=ca_file)
    assert {"http://site.test/next", "https://site.test/next"} < held(archive)


def test_the_user_s_headers_make_no_variant_of_a_requisite_with_junk_headers(serve, crawl, archive):
    site = serve(
        {"/": "<img src=a.png><img src=b.png>", "/a.png": ACCEPTABLE["header without a colon"], "/b.png": "b"}
    )
    crawl(site.url, headers=["X-Name: Ann"])
    with Archive(archive) as opened:
        assert [opened.find(site.url + path).is_plain for path in ("a.png", "b.png")] == [True, True]


def test_certificates_are_checked(serve, crawl, tls, ca_file):
    site = serve({"/": "home"}, tls=tls)
    assert "untrusted certificate" in crawl(site.url).seed_errors[0]
    assert "untrusted certificate" in crawl(f"https://localhost:{site.port}/", ca_file=ca_file).seed_errors[0]
    assert site.hits == []
    assert crawl(site.url, ca_file=ca_file).report.pages == 1
    assert crawl(site.url, insecure=True).report.pages == 1


def test_http2_is_stored_as_http1_text(crawl, archive, authority, ca_file, tmp_path):
    versions = set()

    async def application(scope, receive, send):
        if scope["type"] == "http":
            versions.add(scope["http_version"])
            await send(
                {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/html")]}
            )
            await send({"type": "http.response.body", "body": BODY})

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"https://127.0.0.1:{listener.getsockname()[1]}/"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "key.pem")
    key = str(tmp_path / "key.pem")
    config = Config.from_mapping(bind=[f"fd://{listener.detach()}"], certfile=key, keyfile=key, errorlog=None)
    done = threading.Event()
    server = serve_asgi(application, config, shutdown_trigger=lambda: asyncio.to_thread(done.wait))
    thread = threading.Thread(target=asyncio.run, args=[server])
    thread.start()
    try:
        crawl(url, ca_file=ca_file)
    finally:
        done.set()
        thread.join()
    assert versions == {"2"}
    assert url + "next" in held(archive)
    response, request = records(archive, "response", "request")[:2]
    assert (response.http.protocol, response.fields["WARC-Protocol"]) == ("HTTP/1.1", "h2")
    assert request.http.statusline == "/" + request.fields["WARC-Target-URI"].removeprefix(url) + " HTTP/1.1"
