"""The library behind nginx with TLS, set up by the lines that the docs give."""

import re
import shutil
import socket
import ssl
import subprocess
from http.client import HTTPConnection
from pathlib import Path

from support.waiting import until

_DOCUMENTED = re.search(
    r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/publishing.md").read_text(), re.S
)[1]
_AROUND = """daemon off; master_process off; pid {folder}/pid; events {{}}
http {{
    access_log off; client_body_temp_path {folder}; proxy_temp_path {folder};
    fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
    {server}
}}"""


class Nginx:
    def __init__(self, library, authority, folder, **options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.public, self.replay = (
            f"https://{name}.example.test:{self.port}/archive" for name in ("www", "replay")
        )
        upstream = library(public_url=self.public, replay_origin=self.replay, **options)
        authority.issue_cert("*.example.test").private_key_and_cert_chain_pem.write_to_path(
            folder / "key.pem"
        )
        authority.configure_trust(context := ssl.create_default_context())
        self._context = context
        server = re.sub(r"/etc/ssl/\S+;", f"{folder}/key.pem;", _DOCUMENTED).replace(
            "example.org", "example.test"
        )
        server = server.replace("listen 443", f"listen 127.0.0.1:{self.port}").replace(
            "http://127.0.0.1:8200", upstream
        )
        (folder / "conf").write_text(_AROUND.format(folder=folder, server=server))
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        self._process = subprocess.Popen([program, "-e", folder / "errors", "-c", folder / "conf"])
        until(lambda: (folder / "pid").exists() or self._process.poll() is not None)

    def ask(self, url, method="GET", body=None, **headers):
        _, _, host, path = url.split("/", 3)
        connection = HTTPConnection(host)
        plain = socket.create_connection(("127.0.0.1", self.port))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._context.wrap_socket(plain, server_hostname=host.partition(":")[0]) as connection.sock:
            connection.request(method, "/" + path, body, {k.replace("_", "-"): v for k, v in headers.items()})
            response = connection.getresponse()
            response.text = response.read().decode(errors="replace")
        return response

    def stop(self):
        self._process.terminate()
        self._process.wait()
