"""Runs the example in the docs."""

import os
import re
import socketserver
import threading
import tomllib
from pathlib import Path

from support.archives import records, webkeep


class Gopher(socketserver.StreamRequestHandler):
    def handle(self):
        menu = f"0A file\t/a.txt\t127.0.0.1\t{self.server.server_address[1]}\r\n0Bad\t\tbad host\t\r\n"
        self.wfile.write(b"burrowed" if self.rfile.readline().strip() else menu.encode())


def test_the_docs_example(tmp_path, archive):
    declared, source = re.findall(
        r"```\w+\n(.*?)```", (Path(__file__).parents[1] / "docs/extending.md").read_text(), re.S
    )
    (tmp_path / "burrow.py").write_text(source)
    (about := tmp_path / "burrow-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: burrow\nVersion: 1\n")
    groups = tomllib.loads(declared)["project"]["entry-points"]
    lines = (
        f"[{group}]\n{name} = {target}\n"
        for group, points in groups.items()
        for name, target in points.items()
    )
    (about / "entry_points.txt").write_text("".join(lines))
    plugged = {**os.environ, "PYTHONPATH": str(tmp_path)}
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Gopher) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"gopher://127.0.0.1:{server.server_address[1]}"
        assert webkeep("crawl", root, "-a", archive).returncode == 2
        assert webkeep("crawl", root, "-a", archive, env=plugged).returncode == 0
        server.shutdown()
    assert {each.url: each.content for each in records(archive, "resource")}[root + "/0/a.txt"] == b"burrowed"
    assert f"{root}/0/a.txt" in webkeep("search", "burrowed", "-a", archive, env=plugged).stdout
    purge = ("purge", "--site", root.removeprefix("gopher://"), "--yes", "-a", archive)
    assert webkeep(*purge, env=plugged).returncode == 0
    assert not records(archive, "resource")
