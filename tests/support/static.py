"""Plain web servers for a folder."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from support.nginx import NginxProcess
from support.ports import free_port


class Static:
    """Python's own file server. `lacked` lists the paths that it answered with an error."""

    def __init__(self, folder):
        lacked = self.lacked = []

        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def log_request(self, code, size=None):
                if code >= 400 and self.path != "/favicon.ico":
                    lacked.append(self.path)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class Nginx(NginxProcess):
    def __init__(self, folder, rules, scratch):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/"
        super().__init__(scratch, f"server {{ listen 127.0.0.1:{port}; root {folder}; include {rules}; }}")
