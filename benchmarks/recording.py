"""Times page loads with 50 ms of latency, with and without recording. Run it under xvfb-run."""

import asyncio
import os
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, Playwright, sync_playwright

from harness import WEBKEEP, free_port, scratch_folder, wait_for_port

_LATENCY, _PAGES, _PICTURES, _READING_TIME = 0.05, 12, 18, 1.5
_LOAD_TIME = "performance.getEntriesByType('navigation')[0].loadEventStart"


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Each page has a style sheet, a script and pictures of its own."""
    while line := await reader.readline():
        await reader.readuntil(b"\r\n\r\n")
        path = line.split()[1].decode()
        page = (
            "<!doctype html><link rel=stylesheet href=a.css><script src=a.js></script>" + "<p>Words. " * 500
        )
        page += "".join(f"<img src={number}.svg>" for number in range(_PICTURES))
        filler = os.urandom(10_000).hex()
        media_type, body = {
            "css": ("text/css", f"/* {filler} */"),
            "js": ("text/javascript", f"// {filler}"),
            "svg": ("image/svg+xml", f'<svg xmlns="http://www.w3.org/2000/svg"><!-- {filler} --></svg>'),
        }.get(path.rpartition(".")[2], ("text/html", page))
        await asyncio.sleep(_LATENCY)
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write((head + body).encode())


async def serve(port: int) -> None:
    await (await asyncio.start_server(answer, "127.0.0.1", port)).serve_forever()


@contextmanager
def window(playwright: Playwright, scratch: Path, is_recorded: bool) -> Iterator[Page]:
    port, program = free_port(), scratch / f"browser-{is_recorded}"
    program.write_text(
        f'#!/bin/sh\nexec {shutil.which("chromium")} "$@" --remote-debugging-port={port} --disable-gpu\n'
    )
    program.chmod(0o700)
    recorded = [*WEBKEEP, "record", "-a", scratch / "archive", "--browser-path", program]
    plain = [
        program,
        f"--user-data-dir={scratch / 'plain'}",
        "--no-first-run",
        "--disable-background-networking",
    ]
    plain += ["--no-sandbox"] * (os.geteuid() == 0) + ["about:blank"]
    environment = os.environ | {"XDG_DATA_HOME": str(scratch)}
    with subprocess.Popen(
        recorded if is_recorded else plain, env=environment, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_for_port(port)
            yield playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}").contexts[0].new_page()
        finally:
            process.terminate()


def main() -> None:
    port, medians = free_port(), []
    threading.Thread(target=asyncio.run, args=[serve(port)], daemon=True).start()
    with scratch_folder() as scratch, sync_playwright() as playwright:
        for is_recorded in (False, True):
            with window(playwright, scratch, is_recorded) as tab:
                loads = []
                for number in range(_PAGES):
                    time.sleep(_READING_TIME)
                    tab.goto(f"http://127.0.0.1:{port}/{is_recorded}/{number}/")
                    loads.append(tab.evaluate(_LOAD_TIME))
                medians.append(statistics.median(loads[2:]))
    print(f"{medians[0]:.0f} ms plain, {medians[1]:.0f} ms recorded: {medians[1] / medians[0] - 1:+.1%}")


if __name__ == "__main__":
    main()
