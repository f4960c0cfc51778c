"""A starting address, as the user typed it."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

import ada_url

from webkeep import urls
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Cause, Zone
from webkeep.model.textfile import UNREADABLE

WRONG_SCHEME = frozenset({Cause.NO_CONNECTION, Cause.TIMEOUT, Cause.TLS, Cause.ROBOTS_UNAVAILABLE})
"""The failures after which a seed is tried under the other scheme."""
_SCHEME = re.compile(r"([a-z][a-z\d+-]*):(?!\d+(?:[/?#]|$)|[^/]*@)", re.IGNORECASE)
_HOSTNAME = re.compile(r"[\w-]+(\.[\w-]+)*\.?|[\da-f:]+")


@dataclass(frozen=True)
class Seed:
    url: str
    fallback: str | None = None
    """The same address under the other scheme, if the user named none."""
    login: str | None = field(default=None, repr=False)
    """`user:password`, if the address held them."""
    route: str | None = None
    """Its fragment, if that names a page of a script-built site, as `#/about` does."""
    reach: Zone = Zone.ANY
    """The networks that it may reach. Narrower if it came from an archived page and not from the user."""

    @classmethod
    def parse(cls, text: str) -> "Seed":
        text = text.strip()
        scheme = _SCHEME.match(text)
        if (scheme and not urls.is_web(f"{scheme[1].lower()}://")) or text.lower().startswith("mailto:"):
            raise _bad(text, "only http, https, ftp and ftps addresses can be crawled")
        if UNREADABLE in text:
            raise _bad(text, "it has a character that is not valid UTF-8")
        if re.search(r"[\t\r\n]", text):  # The URL parser would join the parts.
            raise _bad(" ".join(text.split()), "it has a tab or a line break")
        address = text if scheme else "http://" + text.removeprefix("//")
        url = urls.normalize(address)
        if not url or not _HOSTNAME.fullmatch(urls.hostname_of(url)) or re.match(r"/[^/]", text):
            raise _bad(text, "it has no valid host name and port")
        parts = ada_url.URL(address)
        login = f"{unquote(parts.username)}:{unquote(parts.password)}" if parts.username else None
        route = parts.hash if urls.is_route(parts.hash[1:]) else None
        if scheme:
            return cls(url, None, login, route)
        secure = urls.normalize("https" + address.removeprefix("http"))
        assert secure
        names_port = re.match(r"[^/?#]*:(?!443\b)\d+(?:[/?#]|$)", text.removeprefix("//"))
        if names_port or parts.hostname == "localhost" or urls.is_ip_address(urls.hostname_of(url)):
            return cls(secure, url, login, route) if parts.port == "443" else cls(url, secure, login, route)
        return cls(secure, url, login, route)


def _bad(text: str, why: str) -> UsageError:
    login, at, rest = text.rpartition("@")
    shown = (re.sub(r"(?s):[^/].*", ":***", login) + at + rest)[:200]
    return UsageError(f"'{shown}' is not a web address: {why}. Write it as https://example.org/.")
