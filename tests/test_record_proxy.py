"""Recording other programs, and staying out of their way."""

import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from types import SimpleNamespace

import pytest

from webkeep import Archive
from webkeep.fetch import peers

from support.archives import everything_in, held, webkeep
from support.recorder import Recorder, pause, steps, visits_in
from support.site import Raw, Reply, by_extension
from support.waiting import until


@pytest.fixture
def proxy(archive, servers):
    def start(*options):
        recorder = servers(Recorder(archive, "--proxy-only", "--port", 0, *options))
        recorder.wait_for(lambda: "trust" in recorder.said)
        recorder.port = int(re.search(r"127.0.0.1:(\d+)", recorder.said)[1])
        return recorder

    return start


def ask(recorder, url, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", recorder.port)) as connection:
        connection.request("POST" if body else "GET", url, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read()


def test_https_is_recorded_under_the_users_own_authority(proxy, serve, tls, ca_file, archive):
    site = serve({"/": "<title>Safe</title>"}, tls=tls)
    recorder = proxy("--allow-private", "--ca-file", ca_file)
    trust = ssl.create_default_context(cafile=re.search(r"trust (.*)", recorder.said)[1])
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    with closing(HTTPSConnection("127.0.0.1", recorder.port, context=trust)) as connection:
        connection.set_tunnel("127.0.0.1", site.port)
        for _ in range(2):
            connection.request("GET", "/")
            assert connection.getresponse().read() == b"<title>Safe</title>"
    recorder.stop()
    assert [(each.url, each.title) for each in visits_in(archive)] == [(site.url, "Safe")] * 2


def test_the_proxy_names_only_recorded_pages_and_tells_a_forms_answers_apart(proxy, serve, archive):
    site = serve({"/form": lambda hit: f"<title>{hit.body.decode()}</title>", "*": "Plain"})
    recorder = proxy("--allow-private")

    def go(path, source, body=None):
        ask(recorder, site.origin + path, body, Accept="text/html", Referer=site.origin + source)

    go("/again", "/unknown")
    go("/next", "/again")
    until(lambda: len(visits_in(archive)) == 2)  # A pause drops what has not been stored yet.
    pause(archive, True)
    go("/again", "/next")
    go("/", "/again")
    go("/unseen", "/")
    pause(archive, False)
    for source in ("/unseen", "/", "/again"):
        go("/after", source)
    for body in ("one", "two", "one"):
        go("/form", "/after", body)
    recorder.stop()
    assert steps(archive, site)[:5] == [("/again", None), ("/next", "/again"), *[("/after", None)] * 3]
    assert [each.title for each in visits_in(archive)[5:]] == ["one", "two", "one"]


def test_local_addresses_are_refused_whoever_claims_to_ask(proxy, serve):
    site = serve({"/": "Router"})
    status, page = ask(proxy(), site.url, Referer=site.url)
    assert (status, site.hits) == (403, [])
    assert b"--allow-private" in page


def test_a_response_arrives_before_it_has_ended(proxy, serve, archive):
    is_heard = threading.Event()

    def slowly():
        yield b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\none"
        is_heard.wait(90)
        yield b"two"

    site, recorder = serve({"/": Raw(stream=slowly())}), proxy("--allow-private")
    with closing(HTTPConnection("127.0.0.1", recorder.port)) as connection:
        connection.request("GET", site.url)
        answer = connection.getresponse()
        assert answer.read(3) == b"one"
        is_heard.set()
        assert answer.read() == b"two"
    recorder.stop()
    assert held(archive) == {site.url}


def test_large_uploads_and_downloads_pass_whole(proxy, serve, archive):
    large = os.urandom(20_000_000)
    site = serve({"/up": lambda hit: str(hit.body == large), "/down": Reply(large, "application/zip")})
    recorder = proxy("--allow-private")
    assert ask(recorder, site.url + "up", large) == (200, b"True")
    assert ask(recorder, site.url + "down") == (200, large)
    recorder.stop()
    assert "an upload" in recorder.said
    with Archive(archive) as opened:
        assert b"".join(opened.payload(opened.find(site.url + "down"))) == large


def test_a_websocket_is_passed_on_in_both_directions(proxy):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, recorder = f"127.0.0.1:{listener.getsockname()[1]}", proxy("--allow-private")
        with socket.create_connection(("127.0.0.1", recorder.port)) as browser:
            browser.sendall(f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            assert b" 200 " in browser.recv(999)
            browser.sendall(f"GET /live HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\n\r\n".encode())
            with listener.accept()[0] as server:
                assert server.recv(999).startswith(b"GET /live")
                for sender, receiver in [(server, browser), (browser, server)] * 2:
                    sender.sendall(b"frame")
                    assert receiver.recv(999) == b"frame"


def test_the_rest_of_a_ranged_file_is_fetched(proxy, serve, archive):
    part = Reply("01", "video/mp4", 206, {"Content-Range": "bytes 0-1/5"})
    site = serve(
        {"/": "<video>", "/v.mp4": lambda hit: part if hit.headers["Range"] else Reply("01234", "video/mp4")}
    )
    recorder = proxy("--allow-private")
    ask(recorder, site.url)
    assert ask(recorder, site.url + "v.mp4", Range="bytes=0-1", Referer=site.url) == (206, b"01")
    recorder.stop()
    assert webkeep("show", site.url + "v.mp4", "-a", archive).stdout == "01234"


def test_nothing_is_stored_during_a_pause(proxy, serve, archive):
    site, recorder = serve({"*": by_extension}), proxy("--allow-private")
    webkeep("record", "--pause", "-a", archive)
    assert ask(recorder, site.url + "private.html")[0] == 200
    webkeep("record", "--resume", "-a", archive)
    ask(recorder, site.url + "open.html")
    recorder.stop()
    assert held(archive, site) == {"/open.html"}
    assert b"private.html" not in everything_in(archive)


def test_a_full_archive_is_told_of_and_browsing_goes_on(proxy, serve, archive):
    site, recorder = serve({"*": lambda _: Reply(os.urandom(900_000), "image/png")}), proxy("--allow-private")
    webkeep("quota", "600kB", "-a", archive)
    ask(recorder, site.url + "a")
    until(lambda: "quota" in recorder.said)
    assert ask(recorder, site.url + "b")[0] == 200
    recorder.stop()
    assert held(archive) == set()
    assert "there is no room" in recorder.said


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs root, to pose as another user")
def test_other_users_reach_neither_the_proxy_nor_the_library(proxy, serve, library):
    os.seteuid(65534)
    try:
        sockets = [socket.socket(), socket.socket()]
    finally:
        os.seteuid(0)

    def status_for_nobody(port, target):
        with sockets.pop() as theirs:
            theirs.connect(("127.0.0.1", port))
            theirs.sendall(f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            return int(theirs.recv(999).split()[1])

    site, recorder = serve({"/": "Mine"}), proxy("--allow-private")
    assert (status_for_nobody(recorder.port, site.url), site.hits) == (403, [])
    assert ask(recorder, site.url) == (200, b"Mine")
    assert status_for_nobody(int(library().rpartition(":")[2]), "/") == 403


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs root, to pose as another user")
@pytest.mark.parametrize(("user", "is_refused"), [(0, False), (65534, True)])
def test_other_systems_tell_users_by_their_processes(user, is_refused, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connecting = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}; read"
        with subprocess.Popen(["bash", "-c", connecting], stdin=subprocess.PIPE, user=user, cwd="/"):
            accepted, peer = server.accept()
            monkeypatch.setattr(peers, "sys", SimpleNamespace(platform="darwin"))
            with accepted:
                answers = [peers.is_another_users(peer, server.getsockname()) for _ in range(2)]
    assert answers == [is_refused] * 2


def test_each_variant_of_a_url_is_recorded_and_answers_its_own_requests_offline(proxy, serve, archive):
    site = serve({"/": lambda hit: "Fragment" if hit.headers["HX-Request"] else "Page"})
    for options in (["--allow-private"], ["--offline"]):
        recorder = proxy(*options)
        answers = [ask(recorder, site.url, **headers)[1] for headers in ({}, {"HX-Request": "true"}, {})]
        assert answers == [b"Page", b"Fragment", b"Page"]
        recorder.stop()
        site.is_up = False
