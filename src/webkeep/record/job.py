"""A recording: the proxy, what stores its traffic, and the window."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from webkeep.archive.archive import Archive
from webkeep.archive.storage.profile import WINDOW_LOCK, profile_of, scratch_folder, window_scratch
from webkeep.browser.failures import first_to_start
from webkeep.browser.flags import window_command
from webkeep.browser.programs import installed_browsers, is_snap
from webkeep.fetch import loop
from webkeep.fetch.authorities import check_ca_file
from webkeep.fetch.client import Client
from webkeep.model.errors import WebkeepError
from webkeep.model.settings import Settings
from webkeep.policy.secrets import Credentials
from webkeep.proxy.certificates import Authority, PinnedCertificate
from webkeep.record.guesses import Guesses
from webkeep.record.initiators import Initiators
from webkeep.record.privacy import Privacy
from webkeep.record.proxy import RecordingProxy
from webkeep.record.traffic import Traffic
from webkeep.record.window import Window
from webkeep.record.write_queue import WriteQueue
from webkeep.record.writer import RecordingWriter

_PAUSED = "Recording is paused, until 'webkeep record --resume'."


@dataclass
class Recorded:
    visits: int
    left_out: Counter[str]


class Recording:
    """With a `port` it is a proxy for other programs, and opens no window."""

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        on_notice: Callable[[str], None],
        *,
        url: str | None = None,
        port: int | None = None,
        is_offline: bool = False,
    ) -> None:
        self._archive, self._settings, self._on_notice = archive, settings, on_notice
        self._url, self._port, self._is_offline = url, port, is_offline
        self._is_stopping = False
        self._window: Window | None = None

    def run(self) -> Recorded:
        """Until the window is closed or `stop` is called."""
        if self._settings.ca_file:
            check_ca_file(self._settings.ca_file)
        with self._archive.folder.writing():
            self._archive.folder.make_private()
            for problem in self._archive.recover().problems:
                self._on_notice(problem)
            return loop.run(self._record())

    def stop(self) -> None:
        self._is_stopping = True

    async def _record(self) -> Recorded:
        running, archive = asyncio.get_running_loop(), self._archive

        def notify(text: str) -> None:
            running.call_soon_threadsafe(self._tell, text)

        async with AsyncExitStack() as stack:
            privacy, initiators = Privacy(archive.folder), Initiators(has_window=self._port is None)
            writer = stack.enter_context(closing(RecordingWriter(archive, privacy, notify)))
            client = Client(self._settings, Credentials((), ()), writer.spool)
            stack.push_async_callback(client.close)
            write_queue = WriteQueue(writer, notify)
            write_queue.is_private = initiators.is_private
            traffic = Traffic(archive, client, write_queue, privacy, initiators)
            traffic.is_offline, traffic.has_window = self._is_offline, self._port is None
            if self._port is None:
                await self._open_window(traffic, write_queue, privacy, initiators, stack)
            else:
                guesses, write_queue.fetch = Guesses(write_queue), traffic.fetch_skipped
                traffic.on_kept, traffic.on_left_out = guesses.note, guesses.note_left_out
                await self._start_proxy(traffic, self._port, stack)
            storing = asyncio.create_task(write_queue.run())
            await self._wait_for_the_end(privacy)
            storing.cancel()
            await write_queue.close()
        return Recorded(write_queue.visits, write_queue.left_out)

    async def _open_window(
        self,
        traffic: Traffic,
        write_queue: WriteQueue,
        privacy: Privacy,
        initiators: Initiators,
        stack: AsyncExitStack,
    ) -> None:
        folder, named = self._archive.folder, self._settings.browser_path
        if (lock := folder.try_lock(WINDOW_LOCK)) is None:
            raise WebkeepError(f"A window is already recording into {folder.root}. Use that one.")
        stack.callback(lock.release)
        certificate = PinnedCertificate()
        port = await stack.enter_async_context(RecordingProxy(traffic, certificate.context_for))

        async def start(program: Path) -> None:
            async with AsyncExitStack() as attempt:
                scratch = attempt.enter_context(window_scratch(folder, is_snap(program)))
                profile = attempt.enter_context(profile_of(folder, scratch, is_snap(program)))
                command = window_command(
                    program, profile, scratch / "cache", port, certificate.key_digest, self._is_offline
                )
                self._window = Window(command, traffic, write_queue, privacy, initiators)
                attempt.push_async_callback(self._window.close)
                await self._window.open(self._url)
                await stack.enter_async_context(attempt.pop_all())

        programs = [named] if named else installed_browsers(needs_window=True)
        await first_to_start(programs, start, without_a_screen="--proxy-only")

    async def _start_proxy(self, traffic: Traffic, port: int, stack: AsyncExitStack) -> None:
        authority = Authority(stack.enter_context(scratch_folder()))
        port = await stack.enter_async_context(RecordingProxy(traffic, authority.context_for, port))
        self._tell(f"The proxy is at http://127.0.0.1:{port}")
        self._tell(f"For https, have your browser trust {authority.certificate_file}")

    async def _wait_for_the_end(self, privacy: Privacy) -> None:
        was_paused = False
        while not (self._is_stopping or (self._window and self._window.ended.is_set())):
            if was_paused != (is_paused := not privacy.allows()):
                self._tell(_PAUSED if is_paused else "Recording again.")
            was_paused = is_paused
            await asyncio.sleep(0.1)

    def _tell(self, text: str) -> None:
        self._on_notice(text)
        if self._window:
            self._window.show_notice(text)
