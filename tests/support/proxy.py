"""An HTTP proxy that knows made-up host names, and leads them all to test sites."""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """`sites` maps a host, with its port if it has an unusual one, to a Site."""

    def __init__(self, sites):
        self.sites = sites
        self.heads = []
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.daemon_threads = True
        self._server.proxy = self
        self.address = f"127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        lines = []
        while (line := self.rfile.readline()) not in (b"\r\n", b""):
            lines.append(line)
        self.server.proxy.heads.append(b"".join(lines).decode())
        method, target, _ = lines[0].decode().split()
        site = self.server.proxy.sites.get(target if method == "CONNECT" else urlsplit(target).netloc)
        if site is None:
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", site.port)) as upstream:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\nVia: tunnel\r\n\r\n")
                threading.Thread(target=_pour, args=[self.connection, upstream], daemon=True).start()
            else:
                path = "/" + target.split("/", 3)[3]
                kept = b"".join(line for line in lines[1:] if not line.lower().startswith(b"proxy-"))
                length = re.search(rb"(?im)^content-length: *(\d+)", kept)
                body = self.rfile.read(int(length[1])) if length else b""
                upstream.sendall(
                    f"{method} {path} HTTP/1.1\r\nConnection: close\r\n".encode() + kept + b"\r\n" + body
                )
                self.wfile.write(
                    upstream.makefile("rb").read().replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
                )
                return
            _pour(upstream, self.connection)


def _pour(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
