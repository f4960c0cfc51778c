"""Real pywb, installed on first use in an environment of its own, since its pins differ from ours."""

import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

_VERSION = "2.10.0"
_FOLDER = Path(__file__).parents[2] / ".cache" / f"pywb-{_VERSION}"


def install():
    _FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(_FOLDER / "lock"):
        if not (_FOLDER / "bin" / "wayback").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", _FOLDER], check=True)
            pip = [sys.executable, "-m", "pip", "--python", _FOLDER / "bin" / "python", "install", "--quiet"]
            subprocess.run([*pip, "--no-compile", f"pywb=={_VERSION}", "setuptools<81"], check=True)


class Wayback:
    """`collections` gives each one's WARC files, and `rules` the text of each one's .aclj file."""

    def __init__(self, folder, collections, rules):
        # Not at the top, since `support` cannot be imported when this file runs as a program.
        from support.ports import free_port
        from support.waiting import until

        install()
        for name, files in collections.items():
            for part in ("archive", "indexes", "acl"):
                (folder / "collections" / name / part).mkdir(parents=True)
            (folder / "collections" / name / "acl/access-rules.aclj").write_text(rules.get(name, ""))
            command = [_FOLDER / "bin" / "wb-manager", "add", name, *files]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        command = [_FOLDER / "bin" / "wayback", "-b", "127.0.0.1", "-p", str(self._port)]
        self._process = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        until(self._listens)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True


if __name__ == "__main__":
    install()
