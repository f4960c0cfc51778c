"""One request, one result. It follows no redirect and decodes no body."""

import asyncio
import math
import re
import socket
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import cast

import pycurl
from cachetools import TTLCache

from webkeep import urls
from webkeep.fetch import salvage
from webkeep.fetch.authorities import Authorities
from webkeep.fetch.connections import most_connections
from webkeep.fetch.ftp import FtpSession
from webkeep.fetch.heads import Heads
from webkeep.fetch.jars import Jar
from webkeep.fetch.multi import Multi
from webkeep.fetch.openssl import configure_openssl
from webkeep.fetch.plugged import fetch_plugged
from webkeep.fetch.relay import Relay
from webkeep.fetch.transfer import Throttle, TooLargeError, Transfer
from webkeep.fetch.tunnel import Tunnel
from webkeep.model import clock
from webkeep.model.cookies import Cookie
from webkeep.model.devices import Device
from webkeep.model.exchange import Cause, Exchange, Failure, Request, Result, Zone, size_of
from webkeep.model.headers import status_of
from webkeep.model.settings import Settings
from webkeep.model.spool import Spool
from webkeep.policy import addresses
from webkeep.policy.secrets import Credentials

_SUPPRESS_CONNECT_HEADERS = 265  # pycurl has no name for this option.
_E_WEIRD_SERVER_REPLY, _E_HTTP2_STREAM, _E_PROXY = 8, 92, 97
_CAUSES = {
    pycurl.E_URL_MALFORMAT: Cause.BAD_URL,
    pycurl.E_COULDNT_RESOLVE_HOST: Cause.NO_SUCH_HOST,
    pycurl.E_COULDNT_CONNECT: Cause.NO_CONNECTION,
    pycurl.E_OPERATION_TIMEDOUT: Cause.TIMEOUT,
    pycurl.E_PEER_FAILED_VERIFICATION: Cause.CERTIFICATE,
    pycurl.E_SSL_CONNECT_ERROR: Cause.TLS,
    pycurl.E_USE_SSL_FAILED: Cause.TLS,
    pycurl.E_COULDNT_RESOLVE_PROXY: Cause.PROXY,
    _E_PROXY: Cause.PROXY,
    pycurl.E_PARTIAL_FILE: Cause.DISCONNECTED,
    pycurl.E_GOT_NOTHING: Cause.DISCONNECTED,
    pycurl.E_SEND_ERROR: Cause.DISCONNECTED,
    pycurl.E_RECV_ERROR: Cause.DISCONNECTED,
    pycurl.E_HTTP2: Cause.DISCONNECTED,
    _E_HTTP2_STREAM: Cause.DISCONNECTED,
}
_JUNK_IN_HEADERS = frozenset(
    {_E_WEIRD_SERVER_REPLY, pycurl.E_BAD_CONTENT_ENCODING, pycurl.E_UNSUPPORTED_PROTOCOL}
)
_STREAM_CHECK = 0.2
_LACKS_CLOSE_NOTIFY = re.compile("close_notify|unexpected eof", re.IGNORECASE).search
_MOST_CHAINS, _CHAIN_RETRY = 10_000, 30
_HTTP2_FAULTS = frozenset({pycurl.E_HTTP2, _E_HTTP2_STREAM})


class Client:
    """Runs on a loop from `loop.new_event_loop`."""

    def __init__(self, settings: Settings, credentials: Credentials, spool: Spool) -> None:
        configure_openssl()
        self.bytes_received = 0
        self._has_one_jar = False
        self._settings = settings
        self._credentials = credentials
        self._spool = spool
        self._authorities = Authorities(settings.ca_file, spool.folder)
        self._intermediates: dict[str, bytes] = {}
        """By host, the intermediate certificates that it fails to send."""
        self._completing: TTLCache[str, asyncio.Task[None]] = TTLCache(_MOST_CHAINS, _CHAIN_RETRY)
        self.throttle = Throttle(settings.limit_rate) if settings.limit_rate else None
        self._heads = Heads(settings, credentials)
        self.jars: defaultdict[str | None, Jar] = defaultdict(Jar)
        self._multi = Multi(most_connections())

    def use_one_jar(self) -> None:
        """For a session. Otherwise each device has its own, since a cookie may keep the choice of version."""
        self._has_one_jar = True

    async def send(self, request: Request) -> Result:
        """Raises only OSError, when a large body cannot be spooled."""
        reach, zone, failure = await self._check_target(request)
        if failure:
            return Result(None, failure)
        if not urls.is_http(request.url):
            result = await self._send_by_other_protocol(request._replace(reach=reach))
            return result._replace(zone=zone) if zone else result
        result, code, sent = await self._send_once(request, reach)
        if await self._has_completed_chain(request, reach, zone, result):
            result, code, sent = await self._send_once(request, reach)
        may_repeat = request.method in ("GET", "HEAD")
        if code in _HTTP2_FAULTS and may_repeat:
            result.discard()
            result, *_ = await self._send_once(request, reach, http1=True)
        elif code in _JUNK_IN_HEADERS and sent and may_repeat:
            result.discard()
            result = await self._salvage(request, reach, sent) or Result(None, result.failure)
        return result._replace(zone=zone) if zone else result

    async def relay(self, request: Request, relay: Relay) -> Result:
        """For a person's browser: no retries, and the response goes to `relay` as it comes."""
        reach, zone, failure = await self._check_target(request)
        if failure:
            return Result(None, failure)
        with closing(self._new_transfer()) as transfer, relay.attached(transfer, zone):
            result, _ = await self._perform(transfer, request, reach, relay)
            if await self._has_completed_chain(request, reach, zone, result):
                result, _ = await self._perform(transfer, request, reach, relay)
            return result

    async def connect(self, request: Request) -> Tunnel | None:
        reach, _, failure = await self._check_target(request)
        if failure:
            return None
        transfer = self._bare_connection(request, reach)
        transfer.curl.setopt(pycurl.HTTPPROXYTUNNEL, True)
        try:
            await asyncio.to_thread(transfer.curl.perform)
        except pycurl.error:
            return None
        return Tunnel(transfer.curl)

    def cookies(self, device: Device | None = None) -> set[Cookie]:
        return self._jar_of(device).cookies()

    def add_cookies(self, cookies: Iterable[Cookie], device: Device | None = None) -> None:
        self._jar_of(device).add(cookies)

    def _jar_of(self, device: Device | None) -> Jar:
        return self.jars[device.name if device and not self._has_one_jar else None]

    async def _send_once(
        self, request: Request, reach: Zone, http1: bool = False
    ) -> tuple[Result, int, bytes]:
        """With libcurl's code, and the head that went out."""
        jar = self._jar_of(request.device)
        if request.browser_headers is not None:
            with closing(self._new_transfer(http1)) as transfer:
                return *await self._perform(transfer, request, reach), transfer.sent
        if jar.is_too_full_for(request.url):
            with closing(self._new_transfer(http1)) as transfer:
                transfer.curl.setopt(pycurl.COOKIEFILE, "")
                result, code = await self._perform(
                    transfer, request, reach, cookies=jar.header_for(request.url)
                )
                jar.take_over(transfer, request.url)
        elif http1:
            with closing(jar.share_with(self._new_transfer(http1))) as transfer:
                result, code = await self._perform(transfer, request, reach)
        else:
            transfer = jar.idle.pop() if jar.idle else jar.share_with(self._new_transfer())
            result, code = await self._perform(transfer, request, reach)
            jar.idle.append(transfer)
        if result.exchange:
            jar.note_response(request.url, result.exchange.response_head)
        return result, code, transfer.sent

    async def _has_completed_chain(
        self, request: Request, reach: Zone, zone: Zone | None, result: Result
    ) -> bool:
        if not (
            result.failure and result.failure.cause is Cause.CERTIFICATE and "issuer" in result.failure.detail
        ):
            return False
        if (task := self._completing.get(host := urls.host_of(request.url))) is None:
            task = self._completing[host] = asyncio.create_task(self._complete_chain(request, reach, zone))
        await asyncio.shield(task)
        return host in self._intermediates

    async def _complete_chain(self, request: Request, reach: Zone, zone: Zone | None) -> None:
        from webkeep.fetch.intermediates import missing_from

        curl = self._bare_connection(request, reach).curl
        # This connection is only to read the certificate. Nothing is sent over it.
        for option, value in {
            pycurl.SSL_VERIFYPEER: 0,
            pycurl.OPT_CERTINFO: 1,
            pycurl.HTTPPROXYTUNNEL: 1,
        }.items():
            curl.setopt(option, value)
        try:
            await asyncio.to_thread(curl.perform)
        except pycurl.error:
            return
        sent = b"\n".join(dict(each).get(b"Cert", b"") for each in curl.getinfo_raw(pycurl.INFO_CERTINFO))
        zone = zone or addresses.zone_of(curl.getinfo(pycurl.PRIMARY_IP))
        curl.close()

        async def download(url: str) -> bytes:
            """A certificate may name any address, so it reaches no further than its server is."""
            result = await self.send(Request(url, zone, browser_headers=(("Accept-Encoding", "identity"),)))
            result.discard()
            return (
                result.exchange.body if result.exchange and isinstance(result.exchange.body, bytes) else b""
            )

        if found := await missing_from(sent, self._authorities.pem, download):
            self._intermediates[urls.host_of(request.url)] = found

    def _trust(self, transfer: Transfer, url: str) -> None:
        if not url.startswith("http:"):
            added = self._intermediates.get(urls.host_of(url), b"")
            transfer.curl.setopt(pycurl.CAINFO, bytes(self._authorities.file_with(added)))
            transfer.curl.setopt(
                pycurl.SSL_OPTIONS, pycurl.SSLOPT_NATIVE_CA | pycurl.SSLOPT_NO_PARTIALCHAIN * bool(added)
            )

    async def _check_target(self, request: Request) -> tuple[Zone, Zone | None, Failure | None]:
        """Its reach, the target's zone and any refusal.

        The last two are only for a proxy, behind which libcurl never sees the target's address.
        """
        reach = Zone.ANY if self._settings.allow_private else request.reach
        if not self._settings.proxy:
            return reach, None, None
        zone, address = await _look_up(request.url)
        return reach, zone, None if addresses.permits(reach, zone) else Failure(Cause.LOCAL_ADDRESS, address)

    async def close(self) -> None:
        for task in self._completing.values():
            task.cancel()
        self._multi.close()
        for jar in self.jars.values():
            jar.close()

    async def _perform(
        self,
        transfer: Transfer,
        request: Request,
        reach: Zone,
        relay: Relay | None = None,
        cookies: bytes = b"",
    ) -> tuple[Result, int]:
        curl = transfer.curl
        transfer.begin(reach)
        self._trust(transfer, request.url)
        curl.setopt(pycurl.URL, request.url)
        curl.setopt(pycurl.REQUEST_TARGET, self._target(request.url))
        curl.setopt(pycurl.COOKIE, b"; ".join(filter(None, [cookies, self._heads.cookies(request)])) or None)
        curl.setopt(pycurl.NOBODY, request.method == "HEAD")
        curl.setopt(pycurl.HTTPHEADER, self._heads.lines(request))
        if relay and relay.upload_size is not None:
            curl.setopt(pycurl.UPLOAD, True)
            curl.setopt(pycurl.CUSTOMREQUEST, request.method)
        elif request.method not in ("GET", "HEAD"):
            curl.setopt(pycurl.POSTFIELDSIZE, len(request.body))
            curl.setopt(pycurl.COPYPOSTFIELDS, request.body)
            curl.setopt(pycurl.CUSTOMREQUEST, request.method)
        is_for_a_page = request.browser_headers is not None and not relay
        code, failure = await self._run(transfer, is_for_a_page)
        truncated = failure and ("time" if failure.cause in (Cause.TIMEOUT, Cause.ENDLESS) else "disconnect")
        exchange = transfer.exchange(request.url, truncated or "")
        if exchange is None:
            return Result(None, failure or Failure(Cause.DISCONNECTED, "the headers broke off")), code
        first_byte = curl.getinfo(pycurl.STARTTRANSFER_TIME) - curl.getinfo(pycurl.PRETRANSFER_TIME)
        return Result(self._annotated(exchange, request), failure, first_byte, transfer.zone), code

    def _annotated(self, exchange: Exchange, request: Request) -> Exchange:
        """Adds what the heads do not show. Most requests have none of it, and are spared the copies."""
        if request.device:
            exchange = exchange._replace(device=request.device.mark)
        if self._heads.user_named:
            exchange = exchange._replace(user_named=self._heads.user_named)
        if request.body:
            exchange = exchange._replace(request_body=request.body)
        return exchange

    async def _run(self, transfer: Transfer, is_for_a_page: bool = False) -> tuple[int, Failure | None]:
        """libcurl's code, and what it means."""
        try:
            if not is_for_a_page:
                await self._multi.start(transfer.curl)
            elif not await self._perform_unless_endless(transfer):
                return 0, Failure(Cause.ENDLESS)
        except pycurl.error as error:
            if transfer.disk_error:
                transfer.abandon()
                if isinstance(transfer.disk_error, TooLargeError):
                    return pycurl.E_WRITE_ERROR, Failure(Cause.NO_ROOM)
                raise transfer.disk_error from None
            code, message = cast(tuple[int, str], error.args)
            if _LACKS_CLOSE_NOTIFY(message) and transfer.ends_by_closing():
                return 0, None
            return code, self._failure(transfer, code, message)
        except asyncio.CancelledError:
            self._multi.stop(transfer.curl)
            transfer.abandon()
            raise
        return 0, None

    async def _send_by_other_protocol(self, request: Request) -> Result:
        if request.url.startswith(("ftp:", "ftps:")):
            with closing(self._new_transfer()) as transfer:
                self._trust(transfer, request.url)
                login = self._credentials.login_for(request.url)
                return await FtpSession(transfer, request, login, self._run).fetch()
        if self._settings.proxy:
            return Result(None, Failure(Cause.PROXY, "a plug-in's protocol cannot use it"))
        zone, address = await _look_up(request.url)
        if not addresses.permits(request.reach, zone):
            return Result(None, Failure(Cause.LOCAL_ADDRESS, address))
        result = await fetch_plugged(request.url, self._settings.timeout)
        self._count(size_of(result.exchange.body) if result.exchange else 0)
        return result._replace(zone=zone)

    async def _perform_unless_endless(self, transfer: Transfer) -> bool:
        performing = self._multi.start(transfer.curl)
        try:
            while not (await asyncio.wait([performing], timeout=_STREAM_CHECK))[0]:
                if transfer.keeps_a_page_waiting():
                    return False
            performing.result()
            return True
        finally:
            self._multi.stop(transfer.curl)

    async def _salvage(self, request: Request, reach: Zone, sent: bytes) -> Result | None:
        transfer, abandoned, began = self._bare_connection(request, reach), threading.Event(), clock.now()
        sent = salvage.closing_request(sent)
        try:
            talk = asyncio.to_thread(salvage.converse, transfer.curl, sent, self._settings.timeout, abandoned)
            received, truncated = await talk
        finally:
            abandoned.set()
        self._count(len(received))
        if not (parts := salvage.split_response(received)):
            return None
        address = "" if self._settings.proxy else transfer.curl.getinfo(pycurl.PRIMARY_IP)
        head, body = parts
        exchange = Exchange(request.url, began, sent, head, status_of(head), body, address)
        exchange = self._annotated(exchange._replace(truncated=truncated), request)
        failure = Failure(Cause.BAD_RESPONSE) if truncated else None
        return Result(exchange, failure, zone=addresses.zone_of(address) if address else Zone.PUBLIC)

    def _bare_connection(self, request: Request, reach: Zone) -> Transfer:
        """A handle that only connects. It shares nothing, so any thread may use it."""
        transfer = self._new_transfer(http1=True)
        transfer.begin(reach)
        self._trust(transfer, request.url)
        transfer.curl.setopt(pycurl.URL, request.url)
        transfer.curl.setopt(pycurl.CONNECT_ONLY, True)
        transfer.curl.setopt(pycurl.VERBOSE, False)
        return transfer

    def _target(self, url: str) -> str:
        """libcurl would put escapes in capitals, and some servers redirect those to their own for ever."""
        proxy = self._settings.proxy
        is_forwarded = proxy and not proxy.lower().startswith("socks") and url.startswith("http:")
        return url if is_forwarded else url.removeprefix(urls.origin_of(url))

    def _failure(self, transfer: Transfer, code: int, message: str) -> Failure:
        if transfer.refused_address and code in (pycurl.E_COULDNT_CONNECT, pycurl.E_ABORTED_BY_CALLBACK):
            return Failure(Cause.LOCAL_ADDRESS, transfer.refused_address)
        if transfer.was_cut or (code == pycurl.E_OPERATION_TIMEDOUT and transfer.has_trickled()):
            return Failure(Cause.ENDLESS)
        tunnel_refused = transfer.curl.getinfo(pycurl.HTTP_CONNECTCODE) >= 300
        if self._settings.proxy and (code == pycurl.E_COULDNT_CONNECT or tunnel_refused):
            return Failure(Cause.PROXY, message)
        return Failure(_CAUSES.get(code, Cause.BAD_RESPONSE), message)

    def _new_transfer(self, http1: bool = False) -> Transfer:
        settings = self._settings
        transfer = Transfer(self._spool, self.throttle, not settings.proxy, self._count, self._multi.wake)
        options: dict[int, object] = {
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.PATH_AS_IS: True,
            pycurl.NOSIGNAL: True,
            pycurl.SOCKOPTFUNCTION: self._multi.on_socket,
            pycurl.HTTP_CONTENT_DECODING: False,
            pycurl.BUFFERSIZE: 1 << 12 if self.throttle else 1 << 17,
            pycurl.USERAGENT: settings.user_agent.encode(errors="surrogateescape"),
            pycurl.PROXY: settings.proxy or "",
            pycurl.NOPROXY: "",
            _SUPPRESS_CONNECT_HEADERS: True,
            pycurl.SSL_VERIFYPEER: not settings.insecure,
            pycurl.SSL_VERIFYHOST: 0 if settings.insecure else 2,
            pycurl.CONNECTTIMEOUT_MS: math.ceil(settings.timeout * 1000),
            pycurl.LOW_SPEED_LIMIT: 1,
            pycurl.LOW_SPEED_TIME: math.ceil(settings.timeout),
        }
        if http1:
            options[pycurl.HTTP_VERSION] = pycurl.CURL_HTTP_VERSION_1_1
            options[pycurl.FRESH_CONNECT] = True
        for option, value in options.items():
            transfer.curl.setopt(option, value)
        return transfer

    def _count(self, size: int) -> None:
        self.bytes_received += size


async def _look_up(url: str) -> tuple[Zone, str]:
    """The least public address of a URL's host. A name that only the proxy knows counts as public."""
    hostname = urls.hostname_of(url)
    if f".{hostname}".rstrip(".").endswith(".localhost"):
        return Zone.LOOPBACK, hostname
    try:
        found = await asyncio.get_running_loop().getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        found = []
    zones = ((addresses.zone_of(str(info[4][0])), str(info[4][0])) for info in found)
    return next((pair for pair in zones if pair[0] is not Zone.PUBLIC), (Zone.PUBLIC, ""))
