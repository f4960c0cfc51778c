"""How a cluster scales with its workers, and what a URL costs its database. Linux only."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hosts import many_hosts

from harness import scratch_folder

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.cluster import Cluster, Postgres
from support.waiting import until

_FILL = """
    INSERT INTO entries (crawl_id, fingerprint, url, host, part, kind, priority, depth, nesting, reach,
        is_seed, via, is_aside, is_lean, state)
    SELECT crawl_id, decode(md5(url || n), 'hex'), url || 'queued/' || n, host,
        CASE WHEN part LIKE '%%)%%' THEN part || 'queued/' || n ELSE part END,
        'page', 2, 1, 0, 'any', false, url, false, false, 'queued'
    FROM generate_series(1, %s) AS n, entries WHERE is_seed"""


@contextmanager
def cluster_of(server: Postgres) -> Iterator[Cluster]:
    with scratch_folder() as scratch:
        os.environ["XDG_CACHE_HOME"] = str(scratch)
        cluster = Cluster(server.new_database(), scratch).init()
        try:
            yield cluster
        finally:
            for worker in cluster.workers:
                worker.stop()


def scaling(server: Postgres, divide: str) -> None:
    rates = {}
    with many_hosts(count=128, pages=60, latency=0.2) as seeds:
        for workers in (1, 4):
            with cluster_of(server) as cluster:
                cluster.start(workers, "--max-connections", "16")
                began = time.monotonic()
                summary = cluster.crawl(*seeds, divide=divide, max_rate=25, sitemaps=False)
                seconds = time.monotonic() - began
                rates[workers] = summary.report.pages / seconds
                print(f"{workers}: {summary.report.pages} pages in {seconds:.1f} s, {rates[workers]:.0f}/s")
    print(f"Four against one: {rates[4] / rates[1]:.2f} times")


def cost(server: Postgres, divide: str, queued: int, seconds: int) -> None:
    with many_hosts(count=500, pages=10**6, latency=0) as seeds, cluster_of(server) as cluster:
        cluster.job(*seeds, divide=divide, sitemaps=False).detach()
        (opener,) = cluster.start(1, "--max-connections", "1")
        until(lambda: cluster.query("SELECT 1 FROM runs WHERE reviews > 0"))
        opener.stop()
        cluster.query(_FILL, queued // len(seeds))
        for chore in ("VACUUM ANALYZE", "CHECKPOINT"):
            cluster.query(chore)
        print(f"{queued:,} queued: {size_of(cluster, 'entries') / queued:.0f} bytes each")
        (worker,) = cluster.start(1)
        time.sleep(20)
        before = readings(server, cluster, worker.process.pid)
        time.sleep(seconds)
        after = readings(server, cluster, worker.process.pid)
        ((stored,),) = cluster.query("SELECT count(*) FROM captures")
        urls, links, server_cpu, worker_cpu, log = (b - a for a, b in zip(before, after, strict=True))
        print(f"{urls / seconds:.0f} URLs/s, each with {links / urls:.1f} new links. For each URL:")
        print(f"  {server_cpu / urls * 1e6:.0f} µs of the server's CPU, {log / urls / 1000:.1f} kB of log")
        print(f"  {worker_cpu / urls * 1e6:.0f} µs of the worker's CPU, its parsers included")
        print(f"  {size_of(cluster, 'captures') / stored:.0f} bytes as a capture")


def size_of(cluster: Cluster, table: str) -> int:
    return int(cluster.query("SELECT pg_total_relation_size(%s)", table)[0][0])


def readings(server: Postgres, cluster: Cluster, worker: int) -> list[float]:
    ((urls, links, log),) = cluster.query(
        "SELECT urls, urls + pending, pg_current_wal_lsn() - '0/0' FROM runs"
    )
    postmaster = int((server.folder / "data/postmaster.pid").read_text().split()[0])
    return [urls, links, cpu_seconds(postmaster), cpu_seconds(worker), float(log)]


def cpu_seconds(pid: int) -> float:
    """With its children, living and dead."""
    try:
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        tasks = Path(f"/proc/{pid}/task").iterdir()
        children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    except FileNotFoundError:
        return 0
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scaling", "cost"])
    parser.add_argument("--divide", default="host")
    parser.add_argument("--queued", type=int, default=10_000_000)
    parser.add_argument("--seconds", type=int, default=60)
    given = parser.parse_args()
    server = Postgres(shared_buffers="4GB", max_wal_size="16GB")
    try:
        if given.what == "scaling":
            scaling(server, given.divide)
        else:
            cost(server, given.divide, given.queued, given.seconds)
    finally:
        server.stop()


if __name__ == "__main__":
    main()
