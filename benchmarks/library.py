"""Times the server on an archive of a million captures."""

import argparse
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from urllib.parse import quote

from webkeep import Library
from webkeep.warc.records import new_record_id, record

from harness import WEBKEEP, Cost, free_port, measure, scratch_folder, wait_for_port

_WORDS = 10_000
COLUMNS = ("url", "title", "captures", "first", "last", "logical_size", "physical_size")


def url_of(number: int) -> str:
    return f"http://site{number % 1000}.example/section{number % 37}/page?id={number}"


def write_captures(path: Path, captures: int, pages: int) -> None:
    pick = Random(1)
    with path.open("wb") as file:
        for number in range(captures):
            fields = {
                "WARC-Type": "response",
                "WARC-Record-ID": new_record_id(),
                "WARC-Date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1.4e9 + number * 300)),
                "WARC-Target-URI": url_of(number % pages),
            }
            text = f"part{number % _WORDS} {'words ' * pick.randrange(300)}"
            page = f"<title>{pick.randbytes(6).hex()}</title><p>{text}"
            file.write(record(fields, f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{page}".encode()))


def report_cost(what: str, cost: Cost) -> None:
    print(f"{what}: {cost.seconds:.0f} s, {cost.peak_megabytes:.0f} MB", flush=True)


def report(what: str, connection: HTTPConnection, paths: list[str]) -> None:
    times = []
    for path in paths:
        began = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        times.append((time.perf_counter() - began) * 1000)
        assert response.status == 200, path
    print(f"{what:44} median {statistics.median(times):6.1f} ms, slowest {max(times):6.1f} ms")


def wait_for_the_lists(connection: HTTPConnection) -> None:
    """Those of visits and media are made once, when they are first asked for."""
    began = time.monotonic()
    for path in ("/history", "/media") * 10:
        connection.request("GET", path)
        connection.getresponse().read()
    print(f"Making the other lists: {time.monotonic() - began:.0f} s")


def crowd(port: int, sample: list[str], readers: int = 50, seconds: float = 30) -> None:
    """Each reader asks again as soon as it has its answer."""
    times: defaultdict[str, list[float]] = defaultdict(list)
    errors: Counter[object] = Counter()
    end = time.monotonic() + seconds

    def read(number: int) -> None:
        pick, connection = Random(number), HTTPConnection("127.0.0.1", port)
        while time.monotonic() < end:
            url = pick.choice(sample)
            part = {
                "Host": f"replay.webkeep.localhost:{port}",
                "X-Webkeep-Destination": "empty",
                "X-Webkeep-Url": url,
            }
            escaped = quote(url, safe="")
            for what, path, headers in [
                ("A page's banner", f"/web/2018/{url}", {}),
                *[("A page's part", "/raw/2018id_/-", part)] * 5,
                pick.choice(
                    [
                        ("A search", f"/search?q=part{pick.randrange(_WORDS)}", {}),
                        ("A CDX lookup", f"/cdx?url={escaped}", {}),
                        ("A timeline", f"/timeline?url={escaped}", {}),
                        ("A collection", f"/collections/all?after={pick.randrange(len(sample))}", {}),
                    ]
                ),
            ]:
                began = time.perf_counter()
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                response.read()
                times[what].append((time.perf_counter() - began) * 1000)
                errors.update([response.status] * (response.status != 200))

    with ThreadPoolExecutor(readers) as pool:
        list(pool.map(read, range(readers)))
    total = sum(map(len, times.values()))
    print(
        f"{readers} public readers: {total / seconds:.0f} requests a second, errors: {dict(errors) or 'none'}"
    )
    for what, taken in times.items():
        middle, slow = statistics.median(taken), statistics.quantiles(taken, n=100)[-1]
        print(f"  {what:42} median {middle:6.0f} ms, 99th percentile {slow:6.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=int, default=1_000_000)
    parser.add_argument("--exports", action="store_true", help="Also time an export and a purge.")
    captures = (arguments := parser.parse_args()).captures
    pages, port = captures * 4 // 5, free_port()
    with scratch_folder() as scratch:
        write_captures(scratch / "all.warc.gz", captures, pages)
        measure([*WEBKEEP, "collection", "create", "All"], scratch)
        cost = measure([*WEBKEEP, "import", "all.warc.gz", "--collection", "all"], scratch)
        report_cost(f"Importing {captures:,} captures", cost)
        with subprocess.Popen([*WEBKEEP, "serve", "--port", str(port)], cwd=scratch) as server:
            try:
                wait_for_port(port)
                connection = HTTPConnection("127.0.0.1", port)
                wait_for_the_lists(connection)
                sample = [url_of(number) for number in Random(2).sample(range(pages), 500)]
                report(
                    "A capture's payload by URL and time",
                    connection,
                    [f"/web/2018id_/{url}" for url in sample],
                )
                report("A CDX lookup", connection, [f"/cdx?url={url.replace('?', '%3F')}" for url in sample])
                orders = [f"/pages?sort={sign}{column}" for column in COLUMNS for sign in ("", "-")]
                report("A sorted page of the table", connection, orders)
                report("Its 1,000th page", connection, [f"{order}&page=1000" for order in orders])
                report("Filtered by text", connection, [f"{order}&title=abc" for order in orders])
                report("Filtered by address", connection, [f"{order}&url=id%3D123" for order in orders])
                report("One site's pages", connection, [f"{order}&site=site7.example" for order in orders])
                report("The front page", connection, [f"/?page={number}" for number in (1, 1, 1, 2, 20, 40)])
                report("A collection", connection, ["/collections/all"] * 5)
                with Library(scratch / "web-archive") as library:
                    review = f"/crawls/{library.labels()[0].source}/review"
                report("A review", connection, [f"{review}?page={number}" for number in (1, 1, 2, 3, 1000)])
                for name in ("crawls", "history", "media", "mobile", "traps"):
                    report(f"/{name}", connection, [f"/{name}"] * 5)
            finally:
                server.terminate()
        for what, command in {
            "Indexing their text": ["search", "part1"],
            "Publishing them": ["collection", "publish", "all"],
            "Taking a page down": ["access", "block", url_of(pages - 1), "--reason", "Withdrawn"],
        }.items():
            report_cost(what, measure([*WEBKEEP, *command], scratch))
        public = [*WEBKEEP, "serve", "--port", str(port), "--public", "--password", "sesame"]
        with subprocess.Popen(public, cwd=scratch) as server:
            try:
                wait_for_port(port)
                crowd(port, [each for each in sample if each != url_of(pages - 1)])
            finally:
                server.terminate()
        if arguments.exports:
            report_cost(
                "Exporting them as WARC", measure([*WEBKEEP, "export", "warc", "out.warc.gz"], scratch)
            )
            report_cost(
                "Purging one site", measure([*WEBKEEP, "purge", "--site", "site7.example", "--yes"], scratch)
            )


if __name__ == "__main__":
    main()
