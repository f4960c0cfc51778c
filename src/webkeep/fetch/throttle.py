"""One limit on bandwidth, shared by all transfers."""

import time

_BURST = 0.1


class Throttle:
    def __init__(self, bytes_per_second: int) -> None:
        self._limit = bytes_per_second
        self._rate: float = bytes_per_second
        self._paid_until = 0.0

    def share_among(self, nodes: int) -> None:
        self._rate = self._limit / max(nodes, 1)

    def admit(self, size: int) -> float:
        """Charges for `size` bytes and returns 0, or returns the seconds to wait before asking again."""
        now = time.monotonic()
        if self._paid_until > now:
            return self._paid_until - now
        self._paid_until = max(self._paid_until, now - _BURST) + size / self._rate
        return 0
