"""Which failures are worth another try, and when."""

from webkeep.model import clock
from webkeep.model.exchange import Cause, Exchange, Result
from webkeep.model.headers import Headers

_OVERLOAD_STATUSES = frozenset({429, 502, 503, 504, 509, 520, 521, 522, 523, 524})
_PASSING_STATUSES = _OVERLOAD_STATUSES | {408, 425, 500}
_PASSING_CAUSES = frozenset(
    {Cause.NO_SUCH_HOST, Cause.NO_CONNECTION, Cause.TIMEOUT, Cause.DISCONNECTED, Cause.PROXY}
)
_LONGEST_BACKOFF = 60.0


def may_pass(result: Result) -> bool:
    if result.failure:
        return result.failure.cause in _PASSING_CAUSES
    return result.status in _PASSING_STATUSES


def shows_strain(result: Result) -> bool:
    """Whether the host as a whole, rather than one page of it, may be in trouble."""
    return may_pass(result) if result.failure else result.status in _OVERLOAD_STATUSES


def retries_for(result: Result, retries: int, host_has_answered: bool) -> int:
    """A time-out has already cost a long wait, and a host that never answered is most likely gone."""
    cause = result.failure.cause if result.failure else None
    seems_gone = cause in (Cause.NO_SUCH_HOST, Cause.NO_CONNECTION) and not host_has_answered
    return min(retries, 1) if seems_gone or cause is Cause.TIMEOUT else retries


def backoff(first_wait: float, attempt: int) -> float:
    return min(first_wait * 2.0 ** min(attempt, 30), max(first_wait, _LONGEST_BACKOFF))


def retry_after(exchange: Exchange) -> float:
    """The seconds for which the server asked to be left alone, or 0."""
    if exchange.status not in _PASSING_STATUSES and not 300 <= exchange.status < 400:
        return 0
    headers = Headers(exchange.response_head)
    value = headers.get("retry-after")
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), 1e9)
    until = clock.from_http_date(value)
    if until is None:
        return 0
    # Measured on the server's own clock, which may differ from ours.
    return max(until - (clock.from_http_date(headers.get("date")) or exchange.time), 0) / clock.SECOND
