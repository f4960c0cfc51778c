"""When a URL that the archive holds is due to be fetched again."""

import re
from collections.abc import Sequence
from itertools import pairwise

from webkeep.model import clock
from webkeep.model.headers import Headers
from webkeep.model.links import Hint

DAY = 86400
_LONGEST = 30 * DAY
"""Seconds. Sitemaps and headers can be wrong, so only what says that it never changes waits longer."""
_FREQUENCIES = {
    "always": 0,
    "hourly": 3600,
    "daily": DAY,
    "weekly": 7 * DAY,
    "monthly": 30 * DAY,
    "yearly": 365 * DAY,
    "never": 365 * DAY,
}
_EARLY = 0.9
"""A daily crawl reaches a page a little sooner or later each day, and must not miss it for that."""

Version = tuple[int, str]
"""A capture's time and digest."""


def is_due(versions: Sequence[Version], headers: Headers, hint: Hint | None, now: int, usual: float) -> bool:
    """`versions` are the oldest first. `usual` is the interval for a URL of which nothing is known."""
    last = versions[-1][0]
    if hint and hint.modified and hint.modified > last:
        return True
    return (now - last) / clock.SECOND >= _EARLY * _interval(versions, headers, hint, usual)


def _interval(versions: Sequence[Version], headers: Headers, hint: Hint | None, usual: float) -> float:
    """What was seen to happen counts for more than what the site says."""
    changes = sum(one[1] != other[1] for one, other in pairwise(versions))
    span = (versions[-1][0] - versions[0][0]) / clock.SECOND
    stated = _stated(headers, hint, versions[-1][0])
    if hint and hint.modified and hint.frequency not in _FREQUENCIES:
        return _LONGEST  # Its date will move if it changes.
    if changes:  # If it had changed at every look, it may change at any time.
        observed = 0 if changes == len(versions) - 1 else span / changes / 2
        return min(observed, _LONGEST if stated is None else stated)
    if stated == 0 and len(versions) > 2 and not (hint and hint.frequency):
        stated = None  # Many servers say of every page that it must not be cached.
    return min(max(span, usual), _LONGEST) if stated is None else stated


def _stated(headers: Headers, hint: Hint | None, captured: int) -> float | None:
    if hint and hint.frequency in _FREQUENCIES:
        return _FREQUENCIES[hint.frequency]
    control = ",".join(headers.all("cache-control")).lower()
    if "no-cache" in control or "no-store" in control:
        return 0
    if match := re.search(r'max-age="?(\d{1,12})', control):
        return min(int(match[1]), _FREQUENCIES["never"] if "immutable" in control else _LONGEST)
    if expires := headers.get("expires"):
        sent = clock.from_http_date(headers.get("date")) or captured
        return min(max((clock.from_http_date(expires) or 0) - sent, 0) / clock.SECOND, _LONGEST)
    return None
