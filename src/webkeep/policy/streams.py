"""When to stop waiting for a response that may never end."""

import re

from webkeep.model.headers import Headers

LONGEST_SILENT_START = 20.0
"""Seconds that a page's request is given. A long poll answers only when it has news."""
OPENING_BURST = 5.0
"""Seconds in which a live stream may fill its listener's buffer, and which say nothing of its rate."""
PATIENCE = 25.0
"""Seconds over which the rate is taken."""
DISK_STEP = 16 << 20
"""Bytes of a response after which the free space is looked at again."""
BROKE_OFF = "its download broke off"
_KEPT_FREE = 1 << 30
_EVENTS_QUIET, _EVENTS_TIME = 1.0, 5.0
_PAGE_PATIENCE = 10.0
_LIVE_TYPES = ("audio/", "video/", "multipart/", "image/", "application/ogg")
_MAY_STREAM = re.compile(
    r"^(?:audio|video|multipart)/|text/plain|ogg|stream|ndjson|jsonl|json-seq|grpc"
).search
_LIVE_MEDIA_RATE, _LIVE_RATE = 400_000, 100_000


def is_live(headers: Headers, bytes_per_second: float) -> bool:
    """Whether it states no length, and comes no faster than it would be played."""
    is_media = headers.get("content-type").lower().startswith(_LIVE_TYPES)
    is_slow = bytes_per_second < (_LIVE_MEDIA_RATE if is_media else _LIVE_RATE)
    return is_slow and not headers.get("content-length")


def broke_off(headers: Headers, truncated: str) -> bool:
    """Whether a response that was cut off has an end. Nobody could have had all of a stream."""
    media_type = headers.get("content-type").lower()
    was_given_up = truncated == "time" and not headers.get("content-length")
    return not ("event-stream" in media_type or (was_given_up and _MAY_STREAM(media_type)))


def outgrows_the_disk(size: int, free: int) -> bool:
    """A fast stream cannot be told from a download, so only the disk ends it, a little before it is full."""
    return free < min(size, _KEPT_FREE)


def keeps_a_page_waiting(headers: Headers | None, age: float, quiet: float, size: int) -> bool:
    """`headers` is None until they have come. `quiet` is the time since the last byte."""
    if headers is None:
        return age > LONGEST_SILENT_START
    if "event-stream" in headers.get("content-type") and not headers.get("content-length"):
        return age > _EVENTS_TIME or (size > 0 and quiet > _EVENTS_QUIET)
    return age > _PAGE_PATIENCE and is_live(headers, size / age)
