"""A browser with a window, watched through the DevTools protocol on a pipe.

Playwright would take over its downloads and dialogs, and make every tab seem to be in view.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from webkeep.browser.failures import StartError

Message = dict[str, Any]
_PATIENCE, _OUTPUT_PATIENCE = 10, 2
_MOST_LINES = 200


class DevTools:
    """The browser ends when the pipe closes, so it cannot outlive this process."""

    def __init__(self, command: Sequence[str], on_event: Callable[[Message], None]) -> None:
        self._loop, self._on_event = asyncio.get_running_loop(), on_event
        self.ended = asyncio.Event()
        self._numbers, self._answers = count(1), dict[int, asyncio.Future[Message]]()
        self._program = Path(command[0])
        (its_input, ours), (from_it, its_output) = os.pipe(), os.pipe()
        try:
            self._process = _start(command, its_input, its_output)
        except OSError as error:
            os.close(ours)
            os.close(from_it)
            raise StartError(self._program, f"cannot be run ({error.strerror})") from None
        finally:
            os.close(its_input)
            os.close(its_output)
        self._pipe, self._sender = os.fdopen(ours, "wb"), ThreadPoolExecutor(1)
        threading.Thread(target=self._listen, args=[from_it], daemon=True).start()
        # In memory, since its messages may name the pages that it shows.
        self._output = deque[bytes](maxlen=_MOST_LINES)
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def tell(self, method: str, session: str | None = None, **parameters: Any) -> int:
        message = {"id": (number := next(self._numbers)), "method": method, "params": parameters}
        if not self.ended.is_set():
            self._sender.submit(self._write, message | ({"sessionId": session} if session else {}))
        return number

    async def ask(self, method: str, session: str | None = None, **parameters: Any) -> Message:
        """Empty if there is no answer, as when the tab has closed."""
        number = self.tell(method, session, **parameters)
        self._answers[number] = self._loop.create_future()
        try:
            async with asyncio.timeout(_PATIENCE):
                return {} if self.ended.is_set() else await self._answers[number]
        except TimeoutError:
            return {}
        finally:
            del self._answers[number]

    async def close(self) -> None:
        self.tell("Browser.close")
        try:
            await asyncio.to_thread(self._process.wait, _PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self.ended.set()
        self._sender.shutdown()
        with suppress(OSError):
            self._pipe.close()

    async def failure(self) -> StartError:
        """Ends a browser that has opened no tab, and says why it did not."""
        has_ended = self.ended.is_set()
        await self.close()
        await asyncio.to_thread(self._reader.join, _OUTPUT_PATIENCE)
        what = f"ended with status {self._process.poll()}" if has_ended else "opened no window"
        return StartError(
            self._program, what, [line.decode(errors="replace") for line in self._output.copy()]
        )

    def _read_output(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                self._output.append(line)

    def _write(self, message: Message) -> None:
        with suppress(OSError):
            self._pipe.write(json.dumps(message).encode() + b"\0")
            self._pipe.flush()

    def _listen(self, descriptor: int) -> None:
        pieces: list[bytes] = []
        # The loop may be gone, and then raises RuntimeError.
        with os.fdopen(descriptor, "rb", buffering=0) as pipe, suppress(RuntimeError):
            while data := pipe.read(1 << 20):
                pieces.append(data)
                if b"\0" in data:
                    *whole, rest = b"".join(pieces).split(b"\0")
                    pieces = [rest]
                    self._loop.call_soon_threadsafe(self._receive, whole)
            self._loop.call_soon_threadsafe(self._end)

    def _receive(self, messages: list[bytes]) -> None:
        for message in (json.loads(each.decode(errors="replace")) for each in messages):
            if "id" not in message:
                self._on_event(message)
            elif (answer := self._answers.get(message["id"])) and not answer.done():
                answer.set_result(message.get("result", {}))

    def _end(self) -> None:
        self.ended.set()
        for answer in self._answers.values():
            if not answer.done():
                answer.set_result({})


def _start(command: Sequence[str], its_input: int, its_output: int) -> subprocess.Popen[bytes]:
    piped = [*command, "--remote-debugging-pipe"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WEBKEEP_")}
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(each) for each in (its_input, its_output)]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        piped.append(f"--remote-debugging-io-pipes={handles[0]},{handles[1]}")
        return subprocess.Popen(piped, env=environment, close_fds=False, stderr=subprocess.PIPE, bufsize=0)
    # It expects its pipes as descriptors 3 and 4. In a group of its own, Ctrl-C leaves the ending to us.
    moved = ["sh", "-c", 'exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null', *piped]
    return subprocess.Popen(
        moved,
        stdin=its_input,
        stdout=its_output,
        stderr=subprocess.PIPE,
        bufsize=0,
        env=environment,
        process_group=0,
        umask=0o022,
    )
