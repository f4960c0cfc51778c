"""A cookie, and its forms in libcurl's jar and in the browser."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from webkeep import urls

_HTTP_ONLY = "#HttpOnly_"


class Cookie(NamedTuple):
    domain: str
    """With a leading dot if it holds for subdomains."""
    path: str
    name: str
    value: str
    is_secure: bool = False
    is_http_only: bool = False
    expires: int = 0
    """Seconds since 1970, or 0 for the end of the session."""
    same_site: str = ""
    """`Strict`, `Lax` or `None`, if its site said."""


def is_sent_to(cookie: Cookie, url: str) -> bool:
    host, folder = urls.hostname_of(url), cookie.path.rstrip("/") + "/"
    is_its_host = (
        f".{host}".endswith(cookie.domain) if cookie.domain.startswith(".") else host == cookie.domain
    )
    is_in_its_path = (urls.path_of(url) + "/").startswith(folder)
    return is_its_host and is_in_its_path and (urls.is_secure(url) or not cookie.is_secure)


def from_jar_line(line: str) -> Cookie:
    """In the Netscape format, which libcurl speaks."""
    domain, _, path, secure, expires, name, value = line.removeprefix(_HTTP_ONLY).split("\t", 6)
    return Cookie(domain, path, name, value, secure == "TRUE", line.startswith(_HTTP_ONLY), int(expires))


def jar_line(cookie: Cookie) -> str:
    subdomains, secure = (str(flag).upper() for flag in (cookie.domain.startswith("."), cookie.is_secure))
    domain = _HTTP_ONLY * cookie.is_http_only + cookie.domain
    return f"{domain}\t{subdomains}\t{cookie.path}\t{secure}\t{cookie.expires}\t{cookie.name}\t{cookie.value}"


def from_browser(given: Mapping[str, Any]) -> Cookie:
    flags = given["secure"], given["httpOnly"], max(int(given["expires"]), 0), given.get("sameSite", "")
    return Cookie(given["domain"], given["path"], given["name"], given["value"], *flags)


def browser_cookie(cookie: Cookie) -> dict[str, Any]:
    named = {"domain": cookie.domain, "path": cookie.path, "name": cookie.name, "value": cookie.value}
    flags = {"secure": cookie.is_secure, "httpOnly": cookie.is_http_only}
    same_site = {"sameSite": cookie.same_site} if cookie.same_site else {}
    return {**named, **flags, **same_site, "expires": cookie.expires or -1}
