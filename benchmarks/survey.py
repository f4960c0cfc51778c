"""Surveys 1,000 generated sites on loopback, and checks that their known mix is recovered. For Linux."""

import csv
import subprocess
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

from harness import WEBKEEP, scratch_folder

MIX = {"none": 300, "responsive": 400, "dynamic": 150, "separate": 80, "error": 70}
KINDS = [kind for kind, count in MIX.items() for _ in range(count)]
Random(1).shuffle(KINDS)
LATENCY = 0.05
WIDE = "<link rel=stylesheet href=/s.css><table><tr><td><a href=/>Home</a><td><p>Wide</table>"
NARROW = "<meta name=viewport content='width=device-width'><main><h1>Narrow</h1></main>"


def address_of(number: int) -> str:
    return f"127.1.{number // 250}.{number % 250 + 1}"


KIND_AT = {address_of(number): kind for number, kind in enumerate(KINDS)}


class Sites(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(LATENCY)
        kind, is_phone = (
            KIND_AT[self.headers["Host"].partition(":")[0]],
            "Mobile" in self.headers["User-Agent"],
        )
        if self.path == "/s.css":
            self.reply(200, "@media (max-width: 600px) {}" * (kind == "responsive"), "text/css")
        elif self.path not in ("/", "/m/"):
            self.reply(404, "")
        elif kind == "separate" and is_phone and self.path == "/":
            self.reply(302, "")
        else:
            self.reply(200, NARROW if is_phone and kind in ("dynamic", "separate") else WIDE)

    def reply(self, status: int, body: str, media_type: str = "text/html") -> None:
        self.send_response(status)
        for name, value in {
            "Content-Type": media_type,
            "Content-Length": len(body),
            "Location": "/m/",
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    ThreadingHTTPServer.request_queue_size = 512
    server = ThreadingHTTPServer(("", 0), Sites)
    server.verify_request = lambda _, client: client[0].startswith("127.")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with scratch_folder() as scratch:
        ranking, page = scratch / "ranking.csv", scratch / "out.html"
        hosts = [f"{host}:{1 if kind == 'error' else server.server_port}" for host, kind in KIND_AT.items()]
        ranking.write_text("".join(f"{rank},{host}\n" for rank, host in enumerate(hosts, 1)))
        options = ["--seeds", ranking, "--sample", "1000", "--survey", page, "-a", scratch / "archive"]
        began = time.monotonic()
        subprocess.run([*WEBKEEP, "mobile", *options], check=True)
        took = time.monotonic() - began
        with page.with_suffix(".csv").open() as file:
            found = [row["method"] for row in csv.DictReader(file)]
    wrong = sum(one != other for one, other in zip(found, KINDS, strict=True))
    print(f"{len(found)} sites in {took:.1f} s, {wrong} of them wrong: {dict(Counter(found))}")


if __name__ == "__main__":
    main()
