"""Cookies, and the handles that share them."""

from collections.abc import Iterable

import pycurl

from webkeep.fetch.transfer import Transfer
from webkeep.model.cookies import Cookie, from_jar_line, jar_line


class Jar:
    def __init__(self) -> None:
        self.idle: list[Transfer] = []
        self._transfers: list[Transfer] = []
        self._shared = pycurl.CurlShare()
        self._shared.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_COOKIE)
        self._lid = pycurl.Curl()
        self._lid.setopt(pycurl.SHARE, self._shared)

    def share_with(self, transfer: Transfer) -> Transfer:
        transfer.curl.setopt(pycurl.SHARE, self._shared)
        transfer.curl.setopt(pycurl.COOKIEFILE, "")
        self._transfers.append(transfer)
        return transfer

    def cookies(self) -> set[Cookie]:
        lines = self._lid.getinfo_raw(pycurl.INFO_COOKIELIST)
        return {from_jar_line(line.decode(errors="replace")) for line in lines}

    def add(self, cookies: Iterable[Cookie]) -> None:
        for cookie in cookies:
            self._lid.setopt(pycurl.COOKIELIST, jar_line(cookie).encode(errors="replace"))

    def close(self) -> None:
        """The garbage collector would take the handles and their jar apart in any order, which can abort."""
        for transfer in self._transfers:
            transfer.close()
        self._lid.close()
