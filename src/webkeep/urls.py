"""URLs as browsers read them.

Every URL inside webkeep is *normal*: absolute, of a scheme that it can fetch, serialized by the WHATWG
rules, and without credentials or a fragment. Only `normalize` and `Resolver` accept anything else.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_from_bytes, unquote_to_bytes

import ada_url

from webkeep import plugins

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
MAX_URL_LENGTH = 8192
_LONGEST_HOST = 260
"""The longest DNS name, plus a port."""
_BLANKS = "".join(map(chr, range(0x21)))
# A path that the WHATWG parser would leave as it is: no escapes, dot segments or empty segments.
_PLAIN_PATH = re.compile(r"/?+(?:[A-Za-z0-9_-][A-Za-z0-9_.-]*+/?+)++").fullmatch
_WWW = re.compile(r"^www\d*\.(?=.*\.)")
_SESSION_ARGUMENT = re.compile(r"(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}")
_ON_LOOPBACK = re.compile(r"http://(?:127\.[\d.]+|\[::1\]|(?:[^/]*\.)?localhost)[:/]").match


def normalize(url: str) -> str | None:
    """The normal form of an absolute URL, or None if it is not a valid web address."""
    try:
        return _web_only(ada_url.normalize_url(url))
    except ValueError:
        return None


class Resolver:
    """Turns the references in one document into normal URLs."""

    def __init__(self, base: str, encoding: str = "utf-8") -> None:
        if len(base) > MAX_URL_LENGTH:  # It is too long to fetch either way, and every link would repeat it.
            base = base[:MAX_URL_LENGTH] + "/"
        self.base = base
        self.encoding = "utf-8" if encoding.startswith("utf") else encoding
        self._origin = origin_of(base)
        self._folder = folder_of(base)

    def resolve(self, reference: str) -> str | None:
        if _PLAIN_PATH(reference):
            return (self._origin if reference[0] == "/" else self._folder) + reference
        reference = reference.strip(_BLANKS)
        if not reference or reference[0] == "#":
            return self.base
        path, hash_sign, _ = reference.partition("#")
        reference = path + hash_sign  # The sign stays, since it shields a space before it.
        if self.encoding != "utf-8" and not reference.isascii():
            reference = _encode_query(reference, self.encoding)
        # Most references mean the same anywhere in a folder, which makes the cache worth having.
        needs_whole_base = reference[0] == "?" or (":" in reference and "://" not in reference)
        return _join(self.base if needs_whole_base else self._folder, reference)

    def resolve_all(self, references: Iterable[str]) -> list[str]:
        """Drops references that are no URLs. Plain paths are handled inline, to save a call for each."""
        origin, folder, resolve = self._origin, self._folder, self.resolve
        resolved = [
            (origin if each[0] == "/" else folder) + each if _PLAIN_PATH(each) else resolve(each)
            for each in references
        ]
        return list(filter(None, resolved))

    def with_base(self, reference: str | None) -> "Resolver":
        """For a document that names its own base, as `<base>` does. One that is unusable is ignored."""
        url = self.resolve(reference) if reference else None
        return Resolver(url, self.encoding) if url else self


def escape_bytes(text: str) -> str:
    """Browsers escape a header's bytes as they are, whatever encoding was meant."""
    return re.sub(r"[^\x00-\x7f]+", lambda match: quote(match[0], errors="surrogateescape"), text)


def is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def is_secure(url: str) -> bool:
    """Whether browsers treat it as secure, as they do https and loopback."""
    return url.startswith("https:") or _ON_LOOPBACK(url) is not None


def is_route(fragment: str) -> bool:
    """Whether what follows a `#` names an app's page, and not a place on one."""
    return fragment.startswith(("/", "!"))


def web_schemes() -> tuple[str, ...]:
    return ("http", "https", "ftp", "ftps", *plugins.offered(plugins.PROTOCOLS))


def is_web(url: str) -> bool:
    """Whether it is of a scheme that webkeep can fetch."""
    if url.startswith(("http://", "https://", "ftp://", "ftps://")):
        return True
    scheme, _, rest = url.partition(":")
    return rest.startswith("//") and scheme in web_schemes()


def origin_of(url: str) -> str:
    """`https://example.org:8443`"""
    return url[: url.index("/", url.index("/") + 2)]


def host_of(url: str) -> str:
    """`example.org:8443`; the port is there unless it is the scheme's own."""
    return url.split("/", 3)[2]


def hostname_of(url: str) -> str:
    """`example.org`, or an IP address without brackets."""
    host = host_of(url)
    return host[1 : host.index("]")] if host[0] == "[" else host.partition(":")[0]


def path_of(url: str) -> str:
    return "/" + url.split("/", 3)[3].partition("?")[0]


def folder_of(url: str) -> str:
    """The URL up to the last slash of its path."""
    without_query = url.partition("?")[0]
    return without_query[: without_query.rindex("/") + 1]


def site_of(url: str) -> str:
    return without_www(host_of(url))


def without_www(host: str) -> str:
    return _WWW.sub("", host) if host.startswith("www") else host


def is_ip_address(hostname: str) -> bool:
    return ":" in hostname or hostname.rpartition(".")[2].isdigit()


def domain_of(url: str) -> str:
    """The name that the site's owner registered: `example.co.uk` for `www.shop.example.co.uk`."""
    hostname = hostname_of(url)
    return hostname if is_ip_address(hostname) else _suffixes().privatesuffix(hostname) or hostname


def surt(url: str) -> str:
    """The key by which web archives sort and look up URLs: `org,example)/path?a=1&b=2`.

    It folds letter case and argument order, so different pages can share one.
    """
    _, _, host, rest = url.split("/", 3)
    path, _, query = rest.partition("?")
    key = _surt_of_host(host) + "/".join(filter(None, _reescape(path).lower().split("/")))
    if query:
        arguments = _reescape(query).lower().split("&")
        kept = [argument for argument in arguments if not _SESSION_ARGUMENT.fullmatch(argument)]
        query = "&".join(sorted(kept, key=lambda argument: argument.split("=", 1)))
    return f"{key}?{query}" if query else key


def site_key(key: str) -> str:
    """The start that a SURT key shares with all others of its host and port: `org,example)`."""
    return key.partition(")")[0] + ")"


@lru_cache(maxsize=1000)
def _surt_of_host(host: str) -> str:
    name, colon, port = (host, "", "") if host[0] == "[" else host.partition(":")
    return ",".join(reversed(without_www(name).rstrip(".").split("."))) + colon + port + ")/"


def _reescape(text: str) -> str:
    if "%" not in text:
        return text
    raw = text.encode()
    for _ in range(10):
        if raw == (raw := unquote_to_bytes(raw)):
            break
    return quote_from_bytes(raw, _PUNCTUATION.replace("%", "").replace("#", ""))


def _encode_query(reference: str, encoding: str) -> str:
    """Browsers write a query in its page's encoding, and a path always in UTF-8."""
    path, mark, query = reference.partition("?")

    def escape(match: re.Match[str]) -> str:
        try:
            return quote(match[0], _PUNCTUATION.replace("#", ""), encoding)
        except UnicodeEncodeError:
            return f"%26%23{ord(match[0])}%3B"

    return path + mark + re.sub(r"[^\x00-\x7f]", escape, query)


@lru_cache(maxsize=20_000)
def _cached_join(base: str, reference: str) -> str | None:
    try:
        return _web_only(ada_url.join_url(base, reference))
    except ValueError:
        return None


def _join(base: str, reference: str) -> str | None:
    # Long references, mostly `data:` URLs, would fill the cache's memory.
    return (_cached_join if len(reference) < 500 else _cached_join.__wrapped__)(base, reference)


def _web_only(href: str) -> str | None:
    if not is_web(href):
        return None
    url = href.partition("#")[0]
    if len(url) > _LONGEST_HOST and len(host_of(url).rpartition("@")[2]) > _LONGEST_HOST:
        return None
    if not is_http(url):  # The WHATWG rules tidy the host and path of only a few schemes.
        match = re.fullmatch(r"([^/]+//)(?:[^/?]*@)?([^/?@]+)/?(.*)", url)
        return match and f"{match[1]}{match[2].lower()}/{match[3]}"
    if "@" in url:
        scheme, _, authority, rest = url.split("/", 3)
        return f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    return url


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
