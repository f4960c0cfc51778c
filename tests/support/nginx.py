"""Real nginx, in front of the library or of a mirror."""

import re
import shutil
import socket
import ssl
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from support.client import ask
from support.needs import require
from support.ports import free_port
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


class NginxProcess:
    """`server` is its one server block. Its own files go in `folder`."""

    def __init__(self, folder, server):
        program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        require(program, "nginx")
        (folder / "conf").write_text(_AROUND.format(folder=folder, server=server))
        self._process = subprocess.Popen([program, "-e", "stderr", "-c", folder / "conf"])
        until(lambda: (folder / "pid").exists() or self._process.poll() is not None)
        assert self._process.poll() is None, "nginx refused its configuration"

    def stop(self):
        self._process.terminate()
        self._process.wait()


class LibraryBehindNginx(NginxProcess):
    """With TLS, set up by the lines that the docs give."""

    def __init__(self, library, authority, folder, **options):
        self.port = free_port()
        self.public = f"https://www.example.test:{self.port}/archive"
        self.replay = f"https://replay.example.test:{self.port}/archive"
        upstream = library(public_url=self.public, replay_origin=self.replay, **options)
        key = folder / "key.pem"
        authority.issue_cert("*.example.test").private_key_and_cert_chain_pem.write_to_path(key)
        self._context = ssl.create_default_context()
        authority.configure_trust(self._context)
        server = (
            re.sub(r"/etc/ssl/\S+;", f"{key};", _DOCUMENTED)
            .replace("example.org", "example.test")
            .replace("listen 443", f"listen 127.0.0.1:{self.port}")
            .replace("http://127.0.0.1:8200", upstream)
        )
        super().__init__(folder, server)

    def ask(self, url, method="GET", body=None, **headers):
        plain = socket.create_connection(("127.0.0.1", self.port))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        secure = self._context.wrap_socket(plain, server_hostname=urlsplit(url).hostname)
        return ask(url, method, body, over=secure, **headers)
