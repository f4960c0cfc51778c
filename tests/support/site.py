"""A web site on loopback that logs what it is asked."""

import io
import json
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import parse_qsl

from PIL import Image


@dataclass
class Reply:
    body: str | bytes = ""
    type: str | None = "text/html; charset=utf-8"
    status: int = 200
    headers: dict = field(default_factory=dict)
    wait: float = 0


class Raw:
    """Bytes that are written to the socket as they are, after which it closes."""

    def __init__(self, *chunks, stream=()):
        self.chunks = chunks or stream


@dataclass
class Hit:
    method: str
    path: str
    headers: object
    body: bytes
    at: float
    nth: int
    in_flight: int

    @property
    def query(self):
        return dict(parse_qsl(self.path.partition("?")[2]))


def links(*targets):
    return "".join(f'<a href="{target}">link</a>' for target in targets)


def redirect(to, status=302, **headers):
    return Reply(status=status, headers={"Location": to, **headers})


def text(body):
    return Reply(body, "text/plain")


def picture(width, height=30):
    """One that a browser can show. Its width tells it apart."""
    file = io.BytesIO()
    Image.new("L", (width, height), width % 256).save(file, "PNG")
    return Reply(file.getvalue(), "image/png")


def image(name):
    return Reply(b"\x89PNG" + name.encode(), "image/png")


class Site:
    """`routes` maps a path to HTML, a Reply, a Raw or a function of the Hit. "*" takes the rest."""

    def __init__(self, routes, tls=None):
        self.routes = routes
        self.hits = []
        self._asked = Counter()
        self._in_flight = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.is_up = True
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        self.origin = f"http{'s' if tls else ''}://{self.host}"
        self.url = self.origin + "/"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def paths(self):
        """What was asked for, but for the files that every crawl looks for."""
        return [
            hit.path for hit in self.hits if hit.path not in ("/robots.txt", "/sitemap.xml", "/favicon.ico")
        ]

    def hits_of(self, path):
        return [hit for hit in self.hits if hit.path == path]

    def stop(self):
        self.is_up = False
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request, body):
        with self._lock:
            self._in_flight += 1
            self._asked[request.path] += 1
            nth = self._asked[request.path]
            hit = Hit(
                request.command, request.path, request.headers, body, time.monotonic(), nth, self._in_flight
            )
            self.hits.append(hit)
        try:
            found = None
            for key in (hit.path, hit.path.partition("?")[0], "*"):
                route = self.routes.get(key)
                found = route(hit) if callable(route) else route
                if found is not None:
                    break
            time.sleep(getattr(found, "wait", 0))
            return Reply(found) if isinstance(found, str) else found or Reply("Not found", status=404)
        finally:
            with self._lock:
                self._in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        with suppress(OSError):  # A client may hang up at any time. Other errors are the test's own.
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = site.answer(self, sent) if site.is_up else Raw()
        if isinstance(reply, Raw):
            self.close_connection = True
            for chunk in reply.chunks:
                self.wfile.write(chunk)
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in {"Content-Type": reply.type, **reply.headers, "Content-Length": len(body)}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


def script(source):
    return Reply(source, "text/javascript")


def data(value):
    return Reply(json.dumps(value), "application/json")


def scripted(source, body=""):
    """A page whose script can call `$`, `get(name)` and `show(name)`. No parser can guess what those ask for."""
    tools = "const $=s=>document.querySelector(s),get=(n,o)=>fetch('/'+n+'.json',o).then(r=>r.json()),"
    tools += "show=(n,p)=>(p||document.body).append(Object.assign(new Image(9,9),{src:'/'+n+'.png'}));"
    return f"<!doctype html><title>Page</title><body>{body}<script>{tools}{source}</script>"


def by_extension(hit):
    path = hit.path.partition("?")[0]
    kinds = {"png": image(path), "json": data({"of": path}), "html": f"<p>{path}", "js": script(f"// {path}")}
    return kinds.get(path.rpartition(".")[2])


def prose(seed, words=60):
    """A paragraph that is the same for one seed, and unlike that of any other."""
    pick = Random(str(seed))
    return "<p>" + " ".join("".join(pick.choices("abdegiklmnoprstu", k=7)) for _ in range(words)) + "</p>"
