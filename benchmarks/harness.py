"""What the benchmarks share: a generated site, nginx to serve it, and a stopwatch. POSIX only."""

import gzip
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import NamedTuple

WEBKEEP = [sys.executable, "-m", "webkeep"]

_WGET_MET_DEAD_LINKS = 8
_NGINX = """{user} daemon off; pid {scratch}/pid; events {{}}
http {{
    types {{ text/html html; text/css css; text/javascript js; image/svg+xml svg; text/xml xml; }}
    default_type application/octet-stream; access_log off; keepalive_requests 100000000;
    server {{ listen 127.0.0.1:{port}; root {root}; }}
}}"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """Of the largest process."""


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="webkeep-benchmark-") as folder:
        yield Path(folder)


def generate_site(root: Path, pages: int) -> Path:
    """Pages of about 15 kB. Each links to its two children in a tree and to 38 pages at random."""
    pick = Random(pages)
    vocabulary = ["".join(pick.choices("aeiounrstlhdcmpg", k=pick.randint(2, 9))) for _ in range(5000)]
    frequency = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    texts = [" ".join(pick.choices(vocabulary, frequency, k=200)) for _ in range(2000)]

    def address(number: int) -> str:
        return f"/{number // 500}/{number}.html" if number else "/index.html"

    for number in range(pages):
        children = range(2 * number + 1, min(2 * number + 3, pages))
        targets = [*children, *pick.choices(range(pages), k=38)]
        menu = "".join(f'<li><a href="{address(target)}">{pick.choice(vocabulary)}</a>' for target in targets)
        prose = "".join(f"<p>{text}</p>" for text in pick.sample(texts, 10))
        path = root / address(number)[1:]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"<!doctype html><title>{number}</title>{prose}<ul>{menu}</ul>")
    return root


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    return port


def wait_for_port(port: int) -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    sys.exit(f"Nothing came to listen on port {port}.")


@contextmanager
def served(root: Path) -> Iterator[str]:
    """Gives the site's address."""
    nginx = shutil.which("nginx") or sys.exit("The benchmarks need nginx on PATH.")
    port = free_port()
    with scratch_folder() as scratch:
        user = "user root;" if os.geteuid() == 0 else ""
        (scratch / "conf").write_text(
            _NGINX.format(user=user, scratch=scratch, port=port, root=root.resolve())
        )
        with subprocess.Popen([nginx, "-e", scratch / "errors", "-c", scratch / "conf"]) as server:
            try:
                wait_for_port(port)
                yield f"http://127.0.0.1:{port}/"
            finally:
                server.terminate()


def measure(command: Sequence[str | Path], folder: Path) -> Cost:
    began = time.monotonic()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, _WGET_MET_DEAD_LINKS):
        sys.exit(f"This failed: {command}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, kilobytes * 1024 / 1e6)


def crawl_command(*urls: str, browser: str = "never", check: bool = False) -> list[str]:
    options = ["-a", "archive", "--max-rate", "0", "--browser", browser, "-q"]
    return [*WEBKEEP, "crawl", *urls, *options, *([] if check else ["--no-check"])]


def captured_urls(folder: Path) -> set[bytes]:
    urls = set()
    for path in folder.rglob("*.warc.gz"):
        with gzip.open(path) as lines:
            urls |= {
                line.split()[1].strip(b"<>")
                for line in lines
                if line.startswith((b"WARC-Target-URI: http", b"WARC-Target-URI: <http"))
            }
    return urls
