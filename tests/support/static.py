"""Plain web servers for a folder."""

import os
import shutil
import socket
import subprocess
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Static:
    """Python's own. `lacked` has what was asked for in vain."""

    def __init__(self, folder):
        lacked = self.lacked = []

        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def log_request(self, code, size=None):
                lacked.extend([self.path] * (code >= 400 and self.path != "/favicon.ico"))

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class Nginx:
    def __init__(self, folder, rules, scratch):
        program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        if not program and not os.environ.get("CI"):
            pytest.skip("needs nginx")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        spools = "".join(
            f"{name}_temp_path {scratch}/{name};"
            for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (scratch / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {scratch}/pid; events {{}} http {{ access_log off; {spools}"
            f"server {{ listen 127.0.0.1:{self.port}; root {folder}; include {rules}; }} }}"
        )
        self._process = subprocess.Popen([program, "-e", "stderr", "-c", scratch / "nginx.conf"])
        while not (scratch / "pid").exists():
            assert self._process.poll() is None, "nginx refused the rules"
            time.sleep(0.02)
        self.url = f"http://127.0.0.1:{self.port}/"

    def stop(self):
        self._process.terminate()
        self._process.wait()
