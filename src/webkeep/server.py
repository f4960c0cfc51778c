"""Serves the web application, which may start crawls."""

import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import uvicorn

from webkeep.api import Crawl
from webkeep.archive.archive import Archive
from webkeep.model.errors import UsageError, WebkeepError
from webkeep.model.settings import Settings
from webkeep.verify.job import verify
from webkeep.web.access import Access
from webkeep.web.addresses import Addresses
from webkeep.web.application import application, services_for
from webkeep.web.jobs import Ending, Runners
from webkeep.web.webhook import check_webhook, tell

DEFAULT_PORT = 8200
_PORTS_TRIED = 20
_SHORTEST_TOKEN = 16
_LONGEST_HEAD = 1 << 18


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int | None = None
    """None means the first free one from `DEFAULT_PORT` on."""
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    """Without one, the JSON API is off."""
    webhook: str | None = field(default=None, repr=False)
    is_public: bool = False
    """Whether anyone may read the published collections."""
    public_url: str | None = None
    replay_origin: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    allow_private: bool = False
    mobile_max_age: float = Settings.mobile_max_age

    def __post_init__(self) -> None:
        if self.token and not (
            len(self.token) >= _SHORTEST_TOKEN and self.token.isascii() and " " not in self.token
        ):
            raise UsageError(f"The token must be {_SHORTEST_TOKEN} or more ASCII characters, with no space.")
        if self.is_public and not self.password:
            raise UsageError("Curators need a password to sign in with. Set one in WEBKEEP_PASSWORD first.")
        if self.webhook:
            check_webhook(self.webhook)

    def addresses(self) -> Addresses:
        addresses = Addresses(self.host, self.certificate is not None, self.public_url, self.replay_origin)
        if addresses.is_public and not self.password:
            raise UsageError(
                "Other machines could reach this archive. Set a password in WEBKEEP_PASSWORD first."
            )
        return addresses


class Server:
    """It listens from the moment that it is made, and answers once it runs."""

    def __init__(self, archive: Archive, settings: ServerSettings) -> None:
        s = settings
        addresses = settings.addresses()
        probing = Settings(
            allow_private=s.allow_private, mobile_max_age=s.mobile_max_age, timeout=15, retries=1
        )
        access = Access(s.password, s.token, archive.folder, s.is_public)
        self._webhook = s.webhook
        self._services = services_for(
            archive, addresses, access, probing, Runners(Crawl, verify, self._on_end)
        )
        config = uvicorn.Config(
            application(self._services),
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            log_level="error",
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
            h11_max_incomplete_event_size=_LONGEST_HEAD,
            ssl_certfile=s.certificate,
            ssl_keyfile=s.key,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError) as error:
            raise UsageError(
                f"Cannot use the certificate and key: {error}. Give files in PEM format."
            ) from None
        self._uvicorn = uvicorn.Server(config)
        self._socket = _listen(s.host, s.port)
        self.port: int = self._socket.getsockname()[1]
        self.url = addresses.home(self.port).url + "/"

    def run(self) -> None:
        """Blocks until `stop`, or in the main thread until Ctrl-C."""
        try:
            self._services.curation.pages.update_within(0)
            self._services.scheduler.start()
            self._uvicorn.run([self._socket])
        finally:
            self._services.close()

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    def _on_end(self, ending: Ending) -> None:
        if self._webhook:
            tell(self._webhook, ending, self.url)


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in range(DEFAULT_PORT, DEFAULT_PORT + _PORTS_TRIED) if port is None else [port]:
        try:
            listener = socket.create_server((host, candidate), family=family)
        except OSError as error:
            why = error.strerror
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise WebkeepError(f"Cannot listen on {host}, port {candidate}: {why}. Choose another --port or --host.")
