"""Long lists, a page at a time. A handler fetches one row more than it shows, to know if more follow."""

from collections.abc import Sized
from typing import Any

from webkeep.web.context import Call

_LAST_PAGE = 10**9


def offset_of(call: Call, size: int) -> int:
    return (_page_number(call) - 1) * size


def paging(call: Call, rows: Sized, size: int) -> dict[str, Any]:
    return {"page_number": _page_number(call), "has_more": len(rows) > size}


def _page_number(call: Call) -> int:
    return min(max(call.number("page", 1), 1), _LAST_PAGE)
