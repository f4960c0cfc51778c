"""Runs each command in a fork of a process that has already imported webkeep. Importing is the slow part."""

import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

_LOADED = "cli.app crawl.local library curation.deposits export.mirror export.tools purge.job verify.job"


class Forker:
    def __init__(self):
        self._process = None
        self._lock = threading.Lock()

    def run(self, arguments, cwd=None):
        """None while it is busy with another thread's command."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            with tempfile.TemporaryDirectory() as folder:
                files = [Path(folder, name) for name in ("out", "err")]
                status = self._ask(
                    [arguments, str(cwd or Path.cwd()), dict(os.environ), list(map(str, files))]
                )
                return subprocess.CompletedProcess(
                    arguments, status, *(each.read_text("utf-8") for each in files)
                )
        finally:
            self._lock.release()

    def _ask(self, order):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = self._process or subprocess.Popen([sys.executable, "-P", __file__], **pipes)
        self._process = None  # If this call is interrupted, its late answer must not go to the next.
        print(json.dumps(order), file=process.stdin, flush=True)
        status = int(process.stdout.readline())
        self._process = process
        return status


def _serve():
    for name in _LOADED.split():
        import_module(f"webkeep.{name}")
    import_module("webkeep.api").parser_count = lambda: 1  # Commands that are not forked have several.
    gc.freeze()
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv[1:], cwd, environment, files = json.loads(line)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(environment)
        for number, path in enumerate([os.devnull, *files]):
            os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
        return import_module("webkeep.cli.app").main()
    return None


if __name__ == "__main__":
    _serve()
