"""Where the library and the sandbox are, as a browser sees them."""

import ipaddress
import re
from dataclasses import dataclass

from webkeep import urls
from webkeep.model.errors import UsageError

# Two hosts of one site. Private windows allow no service worker in a frame from another site.
LOCAL_LIBRARY = "webkeep.localhost"
LOCAL_SANDBOX = "replay.webkeep.localhost"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True)
class Place:
    origin: str
    prefix: str = ""
    """The path under which it lies, without a final slash."""

    @property
    def url(self) -> str:
        return self.origin + self.prefix

    @property
    def host(self) -> str:
        return self.origin.partition("//")[2]

    @classmethod
    def parse(cls, text: str, option: str) -> "Place":
        url = urls.normalize(text)
        if not url or not re.fullmatch(r"https?://[\w.:\[\]-]+/[\w./~-]*", url):
            raise UsageError(f"{option} must be an address such as https://archive.example.org/.")
        return cls(urls.origin_of(url), urls.path_of(url).rstrip("/"))


class Addresses:
    """`public_url` and `replay_origin` are needed where a browser comes from another machine."""

    def __init__(self, host: str, has_tls: bool, public_url: str | None, replay_origin: str | None) -> None:
        self._scheme = "https" if has_tls else "http"
        self._library = Place.parse(public_url, "--public-url") if public_url else None
        self._sandbox = Place.parse(replay_origin, "--replay-origin") if replay_origin else None
        self._listens_widely = not _is_loopback(host)
        self._own_names = (*_LOOPBACK_NAMES, LOCAL_LIBRARY, host.lower())
        self.is_public = self._listens_widely or any(
            not _is_loopback(_name(place.host)) for place in (self._library, self._sandbox) if place
        )
        if self._sandbox:
            name = _name(self._sandbox.host)
            if name in self._own_names or (self._library and name == _name(self._library.host)):
                raise UsageError("--replay-origin needs a host name of its own, since ports share cookies.")
            if not (self._sandbox.origin.startswith("https:") or _is_loopback(name)):
                raise UsageError("--replay-origin must be https: browsers run service workers nowhere else.")
        elif self._library and not _is_loopback(_name(self._library.host)):
            raise UsageError("--public-url needs --replay-origin: a second host name, for archived pages.")

    def library_at(self, host: str) -> Place | None:
        """The library, if a request with this Host header is meant for it."""
        if self._library and host in _spellings(self._library):
            return self._library
        name = _name(host)
        # An IP address is safe from DNS rebinding, unlike a stranger's host name.
        is_own = name in self._own_names or (self._listens_widely and _is_ip_address(name))
        return Place(f"{self._scheme}://{host}") if name and is_own else None

    def sandbox_at(self, host: str) -> Place | None:
        if self._sandbox:
            return self._sandbox if host in _spellings(self._sandbox) else None
        return Place(f"{self._scheme}://{host}") if _name(host) == LOCAL_SANDBOX else None

    def sandbox_for(self, library: Place) -> Place:
        return self._sandbox or _renamed(library, LOCAL_SANDBOX)

    def for_replay(self, library: Place) -> Place:
        """The library under the name from which the sandbox can be framed."""
        if self._sandbox:
            return self._library or library
        return _renamed(library, LOCAL_LIBRARY) if _is_loopback(_name(library.host)) else library

    def home(self, port: int) -> Place:
        """The library's usual address."""
        return self._library or Place(f"{self._scheme}://localhost:{port}")

    def library_of(self, origin: str) -> Place | None:
        """The library, if that is its origin."""
        place = self.library_at(origin.partition("//")[2])
        return place if place and place.origin == origin else None


def _renamed(place: Place, name: str) -> Place:
    return Place(place.origin.replace(f"//{_name(place.host)}", f"//{name}"))


def _name(host: str) -> str:
    """A Host header without its port, or nothing if it is malformed."""
    match = re.fullmatch(r"([a-z\d.-]+|\[[\da-f:]+\])(?::\d{1,5})?", host)
    return match[1] if match else ""


def _spellings(place: Place) -> tuple[str, ...]:
    """Proxies may drop or add the port."""
    name = _name(place.host)
    return place.host, name, f"{name}:443", f"{name}:80"


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


def _is_loopback(name: str) -> bool:
    if _is_ip_address(name):
        return ipaddress.ip_address(name.strip("[]")).is_loopback
    return f".{name}".endswith(".localhost")
