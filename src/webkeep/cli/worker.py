"""The `worker` command."""

import re
import signal
import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from webkeep.cli.common import DEFAULT_ARCHIVE, TIME, ArchivePath, BrowserPath
from webkeep.cluster.options import WorkerOptions
from webkeep.model.errors import UsageError

if TYPE_CHECKING:
    from webkeep.cluster.service import Service

_SHORTEST_LEASE = 4


def worker(
    archive: ArchivePath = DEFAULT_ARCHIVE,
    name: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            help="The worker's name, as shown by 'webkeep status'.",
            show_default="host name and process",
        ),
    ] = None,
    max_connections: Annotated[
        int,
        Option(
            metavar="N",
            min=1,
            max=1000,
            help="Send at most this many requests at once, to all hosts together.",
        ),
    ] = WorkerOptions.max_connections,
    browser: Annotated[
        Literal["auto", "never"],
        Option(
            help="With 'never', this worker opens no browser, and other workers render the pages.",
            case_sensitive=False,
        ),
    ] = "auto",
    browser_path: BrowserPath = None,
    lease: Annotated[
        float,
        Option(
            help="Take over another worker's work after it has been silent this long.",
            show_default="20s",
            **TIME,
        ),
    ] = WorkerOptions.lease,
    metrics: Annotated[
        str | None,
        Option(
            metavar="[HOST:]PORT",
            help="Serve Prometheus metrics on this port. Without HOST, only this machine can read them.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Log JSON even to a terminal.")] = False,
) -> None:
    """Run as one of a cluster's workers, which share its crawls, until stopped.

    Example: webkeep worker -a postgresql://webkeep@db.example.org/web --metrics 9100
    """
    import asyncio

    if not archive.is_database:
        raise UsageError("A worker needs an archive in a database, as in -a postgresql://user@host/name.")
    if lease < _SHORTEST_LEASE:
        raise UsageError(f"--lease must be {_SHORTEST_LEASE}s or more.")
    listening = re.fullmatch(r"(?:\[?(\S+?)\]?:)?(\d{1,5})", metrics or "0")
    if not listening or int(listening[2]) > 65535:
        raise UsageError("--metrics must be a port, or a host and a port, as in 0.0.0.0:9100.")
    import webkeep.archive.shared  # noqa: F401 (It says what to install, if something is missing.)

    # isort: split
    from webkeep.cluster.monitoring import Metrics, log_to_standard_error
    from webkeep.cluster.service import Service

    options = WorkerOptions(
        name=name or WorkerOptions().name,
        max_connections=max_connections,
        has_browser=browser != "never",
        browser_path=browser_path,
        lease=lease,
    )
    log_to_standard_error(options.name, as_json or not sys.stderr.isatty())
    monitor = Metrics()
    if metrics:
        monitor.serve(listening[1] or "127.0.0.1", int(listening[2]))
    # psycopg refuses the loop that Windows uses by default.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(_serve(Service(archive, options, monitor)))


async def _serve(service: "Service") -> None:
    import asyncio

    loop = asyncio.get_running_loop()

    def wind_down(*_: object) -> None:
        for each in (signal.SIGINT, signal.SIGTERM):  # A second one ends it at once.
            signal.signal(each, signal.SIG_DFL)
        loop.call_soon_threadsafe(service.stop)

    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, wind_down)
    await service.run()
