"""FTP and FTPS. Their answers are put in HTTP's terms, so that the rest of webkeep need not know."""

import mimetypes
from collections.abc import Awaitable, Callable

import pycurl

from webkeep import urls
from webkeep.fetch.transfer import Transfer
from webkeep.model.exchange import FTP_LISTING, Body, Failure, Request, Result, chunks_of, discard, stand_in

_IMPLICIT_TLS_PORT = ":990"
_LOGIN_DENIED, _NO_SUCH_FILE = 67, 78
_STATUSES = {
    pycurl.E_REMOTE_ACCESS_DENIED: 404,
    _NO_SUCH_FILE: 404,
    pycurl.E_FTP_COULDNT_RETR_FILE: 404,
    _LOGIN_DENIED: 401,
}
_BUSY, _UNAVAILABLE = 421, 503

Perform = Callable[[Transfer], Awaitable[tuple[int, Failure | None]]]


class FtpSession:
    """One request. `perform` runs the handle, and gives libcurl's code and what that means."""

    def __init__(self, transfer: Transfer, request: Request, login: str | None, perform: Perform) -> None:
        self._transfer = transfer
        self._request = request
        self._perform = perform
        transfer.curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_FTP | pycurl.PROTO_FTPS)
        transfer.curl.setopt(pycurl.HTTPPROXYTUNNEL, True)
        transfer.curl.setopt(pycurl.USERPWD, (login or "anonymous:webkeep@").encode())
        transfer.curl.setopt(pycurl.NOBODY, request.method == "HEAD")

    async def fetch(self) -> Result:
        url, transfer = self._request.url, self._transfer
        code, failure, way = await self._first_way_in(url)
        if code == _NO_SUCH_FILE and not url.endswith("/"):
            transfer.curl.setopt(pycurl.NOBODY, True)
            if not (await self._try(way[0] + "/", way[1]))[0]:
                return self._result(301, b"", Location=url + "/")
        body = transfer.take_body()
        is_busy = code and transfer.curl.getinfo(pycurl.RESPONSE_CODE) == _BUSY
        if status := _UNAVAILABLE if is_busy else _STATUSES.get(code):
            discard(body)
            return self._result(status, b"")
        if failure and not body:
            return Result(None, failure)
        media_type = FTP_LISTING if url.endswith("/") else _type_of(url, body)
        return self._result(200, body, failure, **{"Content-Type": media_type})

    async def _first_way_in(self, url: str) -> tuple[int, Failure | None, tuple[str, bool]]:
        for way in _ways(url):
            code, failure = await self._try(*way)
            if code not in (pycurl.E_COULDNT_CONNECT, _LOGIN_DENIED):
                break
        # A server that turns down the login and has no TLS either has only turned down the login.
        was_denied = code == pycurl.E_USE_SSL_FAILED and url.startswith("ftp:")
        return _LOGIN_DENIED if was_denied else code, failure, way

    async def _try(self, url: str, needs_tls: bool) -> tuple[int, Failure | None]:
        transfer = self._transfer
        transfer.abandon()
        transfer.begin(self._request.reach)
        transfer.curl.setopt(pycurl.URL, url)
        transfer.curl.setopt(pycurl.USE_SSL, pycurl.USESSL_ALL if needs_tls else pycurl.USESSL_NONE)
        return await self._perform(transfer)

    def _result(self, status: int, body: Body, failure: Failure | None = None, **headers: str) -> Result:
        transfer = self._transfer
        exchange = stand_in(self._request.url, transfer.time, status, headers, body)
        exchange = exchange._replace(address=transfer.address, truncated="disconnect" if failure else "")
        return Result(exchange, failure, zone=transfer.zone)


def _ways(url: str) -> list[tuple[str, bool]]:
    """Addresses for libcurl, each with whether it needs TLS. People write ftps:// for both kinds of FTPS."""
    if url.startswith("ftp:"):
        return [(url, False), (url, True)]
    host, explicit = urls.host_of(url), ("ftp" + url.removeprefix("ftps"), True)
    if host.endswith(_IMPLICIT_TLS_PORT):
        return [(url, True)]
    return [explicit] if host.rpartition(":")[2].isdigit() else [explicit, (url, True)]


def _type_of(url: str, body: Body) -> str:
    """FTP names no type. Files such as README have no extension either."""
    media_type, coding = mimetypes.guess_type(urls.path_of(url))
    if coding:
        return "application/gzip" if coding == "gzip" else "application/octet-stream"
    is_text = b"\0" not in next(chunks_of(body), b"")[:4096]
    return media_type or ("text/plain" if is_text else "application/octet-stream")
