"""The process of `webkeep worker`. After any fault it drops what it has not stored, and joins again."""

import asyncio
import logging
import os
import secrets
from contextlib import AsyncExitStack
from dataclasses import replace
from time import monotonic
from typing import Any, LiteralString

import psycopg
from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import ConnectorException

from webkeep.browser.pool import Tabs, tab_count
from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.jobs import CHORES, Tasks
from webkeep.cluster.membership import Membership
from webkeep.cluster.monitoring import Metrics
from webkeep.cluster.node import Node
from webkeep.cluster.options import WorkerOptions
from webkeep.crawl.work import wait_for_a_while
from webkeep.model.address import Address
from webkeep.model.errors import NoBrowserError, OutageError, WebkeepError
from webkeep.model.settings import USER_AGENT

_HEARTBEAT, _POLL, _PAUSE, _LONGEST_PAUSE = 1.0, 0.2, 2.0, 120.0
_CHORES_AT_ONCE = 8
_OUTAGES = (OutageError, ConnectorException, psycopg.OperationalError)
_log = logging.getLogger(__name__)


class _Connector(PsycopgConnector):
    """A job whose end could not be recorded keeps its lock while its node lives. So that node must leave."""

    def __init__(self, address: Address, options: dict[str, Any]) -> None:
        async def configure(connection: psycopg.AsyncConnection) -> None:
            await connection.set_autocommit(True)  # So that a node cannot freeze inside a transaction.

        super().__init__(
            conninfo=os.fspath(address),
            configure=configure,
            kwargs=options,
            min_size=1,
            max_size=2,
            timeout=5,
        )
        self._has_failed = asyncio.Event()

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        try:
            await super().execute_query_async(query, **arguments)
        except ConnectorException as error:
            if isinstance(error.__cause__, psycopg.OperationalError):
                self._has_failed.set()
            raise

    async def until_it_fails(self) -> None:
        await self._has_failed.wait()
        raise OutageError("The database has failed.")


class Service:
    def __init__(self, address: Address, options: WorkerOptions, metrics: Metrics) -> None:
        self._stopping = asyncio.Event()
        self._address = address
        self._options = options
        self._metrics = metrics
        self._member_id = 0
        """Of its latest membership. 0 until it has joined once."""
        self._is_to_blame = False

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        """Until `stop`. Raises only if it cannot join for a reason that waiting will not mend."""
        await self._find_browser()
        said, pause = None, _PAUSE
        while not self._stopping.is_set():
            was, began = self._member_id, monotonic()
            try:
                await self._be_a_member()
            except (*_OUTAGES, WebkeepError, OSError) as error:
                if not (self._member_id or isinstance(error, _OUTAGES)):
                    raise
                if isinstance(error, NoBrowserError):
                    self._options = replace(self._options, has_browser=False)
                why = str(error) if isinstance(error, WebkeepError | OSError) else "The database has failed."
                if why != said or self._member_id != was:
                    _log.warning("%s Waiting to join again.", said := why)
            except Exception:
                _log.exception("The worker has failed, and will join again.")
            # One that joins only to fail again must not keep fetching the same URLs.
            fails_often = self._member_id != was and monotonic() - began < _LONGEST_PAUSE
            await wait_for_a_while(self._stopping, pause if fails_often else _PAUSE)
            pause = min(2 * pause, _LONGEST_PAUSE) if fails_often else _PAUSE

    async def _find_browser(self) -> None:
        if self._options.has_browser:
            tabs = Tabs(self._options.browser_path, USER_AGENT)
            try:
                await tabs.start()
            except NoBrowserError as error:
                _log.warning("This worker leaves rendering to the others. %s", error)
                self._options = replace(self._options, has_browser=False)
            finally:
                await tabs.close()

    async def _be_a_member(self) -> None:
        options = self._options
        async with AsyncExitStack() as stack:
            client = f"webkeep worker {secrets.token_hex(6)}"
            archive = stack.enter_context(SharedArchive(self._address, client))
            archive.folder.cluster_key  # noqa: B018 (Fails now if the store is out of reach.)
            archive.folder.sweep()
            connector = _Connector(self._address, archive.catalog.options)
            app = await stack.enter_async_context(App(connector=connector).open_async())
            member = Membership(archive, options.name, options.has_browser)
            loop, calls = asyncio.get_running_loop(), asyncio.Event()
            node = Node(archive, member, self._metrics, options, lambda: loop.call_soon_threadsafe(calls.set))
            tasks = Tasks(app, archive, node, self._metrics, options)
            stack.push_async_callback(self._leave, tasks)
            stack.push_async_callback(node.close)
            await self._leave(tasks)
            self._member_id, self._is_to_blame = member.id, False
            tasks.register()
            self._metrics.joins.inc()
            self._metrics.is_member.set(1)
            stack.callback(self._metrics.is_member.set, 0)
            _log.info("Joined %s.", self._address, extra={"member": member.id})
            await self._work(tasks, member, calls, connector)
            _log.info("Left the cluster.")

    async def _work(
        self, tasks: Tasks, member: Membership, calls: asyncio.Event, connector: _Connector
    ) -> None:
        # More leases than connections, since a polite one spends much of its time waiting.
        slots = {CHORES: _CHORES_AT_ONCE, "fetch": 2 * self._options.max_connections}
        slots |= {"render": 2 * tab_count()} if self._options.has_browser else {}
        parts = [self._take_jobs(tasks.app, queue, most) for queue, most in slots.items()]
        parts += [self._beat(member), self._pass_on_calls(tasks, calls), self._until_stopped(tasks.node)]
        parts.append(connector.until_it_fails())
        running = [asyncio.ensure_future(each) for each in (*parts, asyncio.wrap_future(tasks.node.failure))]
        try:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        except Exception as error:
            self._is_to_blame = not isinstance(error, (*_OUTAGES, NoBrowserError, OSError))
            raise
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _take_jobs(self, app: App, queue: str, most: int) -> None:
        await app.run_worker_async(
            queues=[queue],
            concurrency=most,
            delete_jobs="always",
            # All nodes then hear of a job at once, where the first to poll would take every one.
            listen_notify=queue != "render",
            fetch_job_polling_interval=_POLL,
            abort_job_polling_interval=3600,
            update_heartbeat_interval=_HEARTBEAT,
            stalled_worker_timeout=self._options.lease,
            shutdown_graceful_timeout=0,
            install_signal_handlers=False,
        )
        raise OutageError("The database has failed.")

    async def _beat(self, member: Membership) -> None:
        while True:
            await asyncio.to_thread(member.report, self._metrics.figures())
            await asyncio.sleep(_HEARTBEAT)

    async def _pass_on_calls(self, tasks: Tasks, calls: asyncio.Event) -> None:
        while await calls.wait():
            calls.clear()
            await tasks.call_coordinator()
            await asyncio.sleep(_POLL)

    async def _until_stopped(self, node: Node) -> None:
        await self._stopping.wait()
        await node.wind_down()

    async def _leave(self, tasks: Tasks) -> None:
        """Frees at once what it held. If the database is down, that waits until it has joined again."""
        if self._member_id and not tasks.archive.catalog.has_failed:
            await tasks.tidy_up(leaver=self._member_id, is_to_blame=self._is_to_blame)
