"""What a node tells its operators: metrics for Prometheus and for `status`, and its log."""

import json
import logging
import sys
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)

from webkeep.crawl.progress import Counts
from webkeep.model import clock
from webkeep.model.errors import WebkeepError
from webkeep.model.harmless import harmless

_RATE_WINDOW = 15
_DETAILS = ("run", "records", "member")
_COUNTED = {
    "urls": "URLs that were answered",
    "pages": "Pages that were fetched",
    "rendered": "Pages that were rendered",
    "problems": "URLs that were dead or failed",
    "bytes_received": "Bytes that were downloaded",
}


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._counters = {
            name: Counter(f"webkeep_{name}", what, registry=registry) for name, what in _COUNTED.items()
        }
        self._flushing = Histogram(
            "webkeep_sealing_seconds", "Storing a WARC file and committing it", registry=registry
        )
        self.joins = Counter("webkeep_joins", "Times that it has joined the cluster", registry=registry)
        self.is_member = Gauge("webkeep_member", "1 while it is a member of the cluster", registry=registry)
        self._jobs = 0
        Gauge("webkeep_jobs", "Leases under way", registry=registry).set_function(lambda: self._jobs)
        self._urls = self._bytes = 0
        self._samples: deque[tuple[float, int, int]] = deque([(monotonic(), 0, 0)])

    def serve(self, host: str, port: int) -> None:
        try:
            start_http_server(port, host, self._registry)
        except OSError as error:
            raise WebkeepError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Change --metrics."
            ) from None

    @contextmanager
    def job(self) -> Iterator[None]:
        self._jobs += 1
        try:
            yield
        finally:
            self._jobs -= 1

    def count(self, more: Counts) -> None:
        for name, counter in self._counters.items():
            counter.inc(getattr(more, name))
        self._urls += more.urls
        self._bytes += more.bytes_received

    def flushing(self) -> AbstractContextManager[object]:
        return self._flushing.time()

    def figures(self) -> dict[str, float]:
        now = monotonic()
        while len(self._samples) > 1 and self._samples[0][0] < now - _RATE_WINDOW:
            self._samples.popleft()
        then, urls, received = self._samples[0]
        self._samples.append((now, self._urls, self._bytes))
        seconds = max(now - then, 1)
        return {
            "jobs": self._jobs,
            "urls": self._urls,
            "urls_per_second": round((self._urls - urls) / seconds, 1),
            "bytes_per_second": round((self._bytes - received) / seconds, 1),
        }


class _Formatter(logging.Formatter):
    def __init__(self, worker: str, as_json: bool) -> None:
        super().__init__()
        self._worker = worker
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, message = clock.iso(round(record.created * clock.SECOND)), record.getMessage()
        error = record.exc_info[1] if record.exc_info else None
        trace = "".join(traceback.format_exception(error)) if error else ""
        if not self._as_json:
            return harmless(f"{time[:19]} {message}\n{trace}".rstrip())
        line = {"time": time, "level": record.levelname.lower(), "worker": self._worker, "message": message}
        details = {name: getattr(record, name) for name in _DETAILS if hasattr(record, name)}
        return json.dumps(line | details | ({"traceback": trace} if trace else {}))


def log_to_standard_error(worker: str, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(worker, as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("webkeep").setLevel(logging.INFO)
    # An outage would fill the log with their tracebacks. The worker says the same in a line.
    for library in ("procrastinate", "psycopg", "sqlalchemy", "asyncio"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
