"""What a worker has done, for Prometheus and for `status`."""

from collections import deque
from contextlib import AbstractContextManager
from time import monotonic

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)

from webkeep.cluster.runs import Counts
from webkeep.model.errors import WebkeepError

_RATE_WINDOW = 15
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
        self._sealing = Histogram(
            "webkeep_sealing_seconds", "Storing a WARC file and committing it", registry=registry
        )
        self.joins = Counter("webkeep_joins", "Times that it has joined the cluster", registry=registry)
        self.is_member = Gauge("webkeep_member", "1 while it is a member of the cluster", registry=registry)
        self.jobs = 0
        Gauge("webkeep_jobs", "Turns under way", registry=registry).set_function(lambda: self.jobs)
        self._urls = self._bytes = 0
        self._samples: deque[tuple[float, int, int]] = deque([(monotonic(), 0, 0)])

    def serve(self, host: str, port: int) -> None:
        try:
            start_http_server(port, host, self._registry)
        except OSError as error:
            raise WebkeepError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Change --metrics."
            ) from None

    def count(self, more: Counts) -> None:
        for name, counter in self._counters.items():
            counter.inc(getattr(more, name))
        self._urls += more.urls
        self._bytes += more.bytes_received

    def sealing(self) -> AbstractContextManager[object]:
        return self._sealing.time()

    def figures(self) -> dict[str, float]:
        now = monotonic()
        while len(self._samples) > 1 and self._samples[0][0] < now - _RATE_WINDOW:
            self._samples.popleft()
        then, urls, received = self._samples[0]
        self._samples.append((now, self._urls, self._bytes))
        seconds = max(now - then, 1)
        rates = {
            "urls_per_second": (self._urls - urls) / seconds,
            "bytes_per_second": (self._bytes - received) / seconds,
        }
        return {"jobs": self.jobs, "urls": self._urls} | {
            name: round(rate, 1) for name, rate in rates.items()
        }
