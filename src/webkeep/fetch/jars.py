"""Cookies, and the handles that share them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from time import time
from weakref import WeakSet

import pycurl

from webkeep import urls
from webkeep.fetch.transfer import Transfer
from webkeep.model.cookies import Cookie, from_jar_line, is_sent_to, jar_line
from webkeep.model.headers import Headers

_MOST_BYTES, _MOST_COOKIES = 8000, 150
"""libcurl silently sends no more than about that."""
_SAME_SITE = re.compile(r";\s*samesite\s*=\s*(strict|lax|none)", re.IGNORECASE).search


class Jar:
    def __init__(self) -> None:
        self.idle: list[Transfer] = []
        self._transfers: WeakSet[Transfer] = WeakSet()  # Some are closed after one request.
        self._shared = pycurl.CurlShare()
        self._shared.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_COOKIE)
        self._handle = pycurl.Curl()  # libcurl lists and adds cookies only through a handle.
        self._handle.setopt(pycurl.SHARE, self._shared)
        # By site and name. libcurl keeps no SameSite, and tells sizes only by listing all that it has.
        self._same_site: dict[tuple[str, str], str] = {}
        self._sizes: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def share_with(self, transfer: Transfer) -> Transfer:
        transfer.curl.setopt(pycurl.SHARE, self._shared)
        transfer.curl.setopt(pycurl.COOKIEFILE, "")
        self._transfers.add(transfer)
        return transfer

    def cookies(self) -> set[Cookie]:
        return {
            each._replace(same_site=self._same_site.get((_site_of(each), each.name), ""))
            if self._same_site
            else each
            for each in _cookies_in(self._handle)
        }

    def add(self, cookies: Iterable[Cookie]) -> None:
        for cookie in cookies:
            self._handle.setopt(pycurl.COOKIELIST, jar_line(cookie).encode(errors="replace"))
            self._note(_site_of(cookie), cookie.name, cookie.value, cookie.same_site)

    def note_response(self, url: str, head: bytes) -> None:
        for line in Headers(head).all("set-cookie") if b"set-cookie" in head.lower() else ():
            name, _, value = line.partition(";")[0].partition("=")
            same_site = said[1].title() if (said := _SAME_SITE(line)) else ""
            self._note(urls.domain_of(url), name.strip(), value, same_site)

    def is_too_full_for(self, url: str) -> bool:
        """Whether libcurl may leave some out. The request then needs its own handle and `header_for`."""
        sizes = self._sizes.get(urls.domain_of(url), {}) if self._sizes else {}
        return len(sizes) > _MOST_COOKIES or sum(sizes.values()) > _MOST_BYTES

    def header_for(self, url: str) -> bytes:
        unexpired = (each for each in _cookies_in(self._handle) if not 0 < each.expires < time())
        sent = (each for each in unexpired if is_sent_to(each, url))
        in_order = sorted(sent, key=lambda each: -len(each.path))
        return "; ".join(f"{each.name}={each.value}" for each in in_order).encode(errors="replace")

    def take_over(self, transfer: Transfer, url: str) -> None:
        """Adds the cookies of a handle that does not share the jar. One set but not kept was deleted."""
        received = _cookies_in(transfer.curl)
        named = {line.partition("=")[0].strip() for line in Headers(transfer.head() or b"").all("set-cookie")}
        gone = named - {each.name for each in received}
        deleted = [each for each in _cookies_in(self._handle) if each.name in gone and is_sent_to(each, url)]
        self.add([*received, *(each._replace(value="", expires=1) for each in deleted)])

    def close(self) -> None:
        """The garbage collector would take the handles and their jar apart in any order, which can abort."""
        for transfer in self._transfers:
            transfer.close()
        self._handle.close()

    def _note(self, site: str, name: str, value: str, same_site: str) -> None:
        self._sizes[site][name] = len(name) + len(value) + len("=; ")
        if same_site:
            self._same_site[site, name] = same_site
        else:
            self._same_site.pop((site, name), None)


def _cookies_in(curl: pycurl.Curl) -> list[Cookie]:
    return [from_jar_line(line.decode(errors="replace")) for line in curl.getinfo_raw(pycurl.INFO_COOKIELIST)]


def _site_of(cookie: Cookie) -> str:
    host = cookie.domain.lstrip(".")
    return urls.domain_of(f"http://[{host}]/" if ":" in host else f"http://{host}/")
