"""Whose program is at the other end of a connection within this machine."""

import os
import socket
import struct
import sys
from typing import Any

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_HEADER = struct.Struct("=IHH8x")
_OWNER = struct.Struct("=80xI")


def is_another_users(peer: Any, own: Any) -> bool:
    """Both are a socket's addresses. Where the system does not tell even of our own end, the answer is no."""
    if sys.platform != "linux":
        from webkeep.fetch.processes import is_ours

        return not is_ours(peer, own) and is_ours(own, peer)
    # Root counts as no other user, since it can read everything anyway.
    return _owner(own, peer) is not None and _owner(peer, own) not in (os.geteuid(), 0)


def _owner(near: Any, far: Any) -> int | None:
    """Of the socket at `near`, by sock_diag(7). /proc/net/tcp is slow, and skips lines while it changes."""
    if sys.platform != "linux":
        return None
    family = socket.AF_INET6 if ":" in near[0] else socket.AF_INET
    try:
        addresses = (socket.inet_pton(family, end[0]) for end in (near, far))
        query = struct.pack("=BBxxI", family, socket.IPPROTO_TCP, _ANY)
        query += struct.pack("!HH16s16sIII", near[1], far[1], *addresses, 0, _ANY, _ANY)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _REQUEST) + query)
            answer = kernel.recv(4096)
    except OSError:
        return None
    is_found = _HEADER.unpack_from(answer)[1] == _SOCK_DIAG_BY_FAMILY
    return int(_OWNER.unpack_from(answer)[0]) if is_found else None
