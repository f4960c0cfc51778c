"""Reads responses that browsers accept and libcurl refuses, such as those of old CGI scripts.

libcurl makes the connection, and we repeat the request on it and take all that comes back.
"""

import re
import selectors
import threading
import time

import pycurl

from webkeep.extract import coding
from webkeep.model.exchange import CHUNK
from webkeep.model.headers import Headers, status_of

MAX_SIZE = 64_000_000
_HEAD = re.compile(rb"\s{0,8}(HTTP/.{0,300000}?\n\r?\n)", re.DOTALL | re.IGNORECASE)
_POLL = 0.05


def closing_request(sent: bytes) -> bytes:
    """With no length to trust, the end of the connection must mark the end of the body."""
    return sent.removesuffix(b"\r\n") + b"Connection: close\r\n\r\n"


def converse(
    curl: pycurl.Curl, request: bytes, timeout: float, abandoned: threading.Event
) -> tuple[bytes, str]:
    """Blocks. Gives the bytes that arrived, and why they are not all, if they are not."""
    received = bytearray()
    try:
        curl.perform()
        connection = curl.getinfo(pycurl.ACTIVESOCKET)
        heard = time.monotonic()
        while not abandoned.is_set() and time.monotonic() < heard + timeout:
            try:
                while request:
                    request = request[curl.send(request) :]
                chunk = curl.recv(CHUNK)
            except BlockingIOError:
                with selectors.DefaultSelector() as selector:  # `select` fails on descriptors over 1023.
                    selector.register(connection, selectors.EVENT_READ)
                    selector.select(_POLL)
                continue
            received += chunk
            heard = time.monotonic()
            if not chunk or len(received) > MAX_SIZE:
                return bytes(received), "length" if chunk else ""
    except pycurl.error:
        return bytes(received), "disconnect"
    return bytes(received), "time"


def split_response(received: bytes) -> tuple[bytes, bytes] | None:
    """The head, and the body without any chunk framing. None if this is not HTTP at all."""
    match = _HEAD.match(received)
    if not match or status_of(match[1]) < 200:
        return None
    head, body = match[1], received[match.end() :]
    if "chunked" in Headers(head).get("transfer-encoding").lower():
        body = b"".join(coding.dechunk([body]))
    return head, body
