"""Moments are whole microseconds since 1970, UTC, which is as fine as a WARC date needs."""

import re
import time
from calendar import monthrange
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from functools import lru_cache

from webkeep.model.errors import UsageError

SECOND = 1_000_000
NEVER = 1 << 62
"""Later than any moment, and still an integer to a database."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1000


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)


def from_datetime(date: datetime) -> int:
    return (date.replace(tzinfo=date.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def iso(moment: int) -> str:
    """`2024-05-17T09:30:00.250000Z`"""
    return f"{_iso_second(moment // SECOND)}.{moment % SECOND:06}Z"


@lru_cache(maxsize=64)
def _iso_second(second: int) -> str:
    return to_datetime(second * SECOND).isoformat()[:-6]


def stamp(moment: int) -> str:
    """`20240517093000`, the form in web archives' addresses and indexes."""
    return f"{to_datetime(moment):%Y%m%d%H%M%S}"


def exact_stamp(moment: int) -> str:
    """With microseconds, to tell apart two captures of one second."""
    return f"{stamp(moment)}{moment % SECOND:06}"


def http_date(moment: int) -> str:
    return format_datetime(to_datetime(moment), usegmt=True)


def from_http_date(text: str) -> int | None:
    try:
        return from_datetime(parsedate_to_datetime(text))
    except (ValueError, OverflowError):
        return None


def latest_moment_of(text: str) -> int | None:
    """The last moment that an ISO date can mean, which for a bare day is the end of that day."""
    try:
        return from_datetime(datetime.fromisoformat(text)) if len(text) > 10 else period(text)[1]
    except (ValueError, OverflowError, UsageError):
        return None


def start_of(text: str) -> int:
    """As `period(text)[0]`, and quicker for a date in WARC's usual form."""
    if text[10:11] == "T" and text.endswith("Z"):
        with suppress(ValueError):
            return from_datetime(datetime.fromisoformat(text))
    return period(text)[0]


def period(text: str) -> tuple[int, int]:
    """The first and last moment of a year, month, day or finer: `2024`, `2024-05-17`, `202405170930`."""
    match = re.fullmatch(
        r"(\d{4})(?:-?(\d\d)(?:-?(\d\d)(?:[T ]?(\d\d)(?::?(\d\d)(?::?(\d\d)(?:\.?(\d{1,6})\d*)?)?)?)?)?)?"
        r"(?:Z|\+00:?00)?",
        text.strip(),
    )
    try:
        if not match:
            raise ValueError(text)
        *whole, fraction = match.groups("")
        given = [int(part) for part in whole if part]
        year, month, day, hour, minute, second = given + [1, 1, 0, 0, 0][len(given) - 1 :]
        start = from_datetime(datetime(year, month, day, hour, minute, second, tzinfo=UTC))
    except ValueError:
        raise UsageError(f"{text!r} is not a date. Write it as 2024, 2024-05-17 or 20240517093000.") from None
    if fraction:
        start += int(fraction.ljust(6, "0"))
        return start, start + 10 ** (6 - len(fraction)) - 1
    days_in_month = monthrange(year, month)[1]
    days_in_year = 337 + monthrange(year, 2)[1]
    seconds = (days_in_year * 86400, days_in_month * 86400, 86400, 3600, 60, 1)[len(given) - 1]
    return start, start + seconds * SECOND - 1
