"""When to stop waiting for a response that a page asked for, and that may never end."""

from webkeep.model.headers import Headers

LONGEST_SILENT_START = 20.0
"""Seconds. A long poll answers only when it has news."""

_EVENTS_QUIET, _EVENTS_TIME = 1.0, 5.0
_STREAM_TIME = 10.0
_DOWNLOAD_RATE = 500_000


def is_endless(headers: Headers | None, age: float, quiet: float, size: int) -> bool:
    """`headers` is None until they have come. `quiet` is the time since the last byte."""
    if headers is None:
        return age > LONGEST_SILENT_START
    if headers.get("content-length"):
        return False
    if "event-stream" in headers.get("content-type"):
        return age > _EVENTS_TIME or (size > 0 and quiet > _EVENTS_QUIET)
    return age > _STREAM_TIME and size / age < _DOWNLOAD_RATE
