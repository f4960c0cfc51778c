"""Finds a socket among this user's processes, since macOS names the owner of a socket only to root."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any

import psutil

_recent = deque[psutil.Process](maxlen=4)
"""Asked first, since a browser makes all its connections from one process."""


def is_ours(near: Any, far: Any) -> bool:
    """Whether a process of this user has the socket at `near` that is connected to `far`."""
    ends = _plain(near), _plain(far)
    holder = next((each for each in chain(tuple(_recent), _own_processes()) if _holds(each, ends)), None)
    if holder and holder not in _recent:
        _recent.appendleft(holder)
    return holder is not None


def _own_processes() -> Iterator[psutil.Process]:
    user = psutil.Process().username()
    yield from (each for each in psutil.process_iter(["username"]) if each.info["username"] == user)


def _holds(process: psutil.Process, ends: object) -> bool:
    try:
        sockets = process.net_connections("tcp") if process.is_running() else []
    except (psutil.Error, OSError):
        return False
    return any(each.raddr and (_plain(each.laddr), _plain(each.raddr)) == ends for each in sockets)


def _plain(address: Any) -> tuple[str, int]:
    """A socket that serves both families writes an IPv4 address in IPv6's form."""
    return address[0].removeprefix("::ffff:"), address[1]
