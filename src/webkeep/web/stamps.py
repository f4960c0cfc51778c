"""The digits in a replayed address. The worker carries them from a page to all its requests and links."""

from typing import NamedTuple, Self

from webkeep.model import clock
from webkeep.model.devices import PHONE
from webkeep.replay.matcher import Period

_TIME_DIGITS = 20
_ON_A_PHONE, _STILL = 1, 2


class Stamp(NamedTuple):
    """The time comes first, then a digit for how the page is shown, and then the snapshot's number."""

    time: str
    device: str | None = None
    is_still: bool = False
    snapshot: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        time, rest = text[:_TIME_DIGITS], text[_TIME_DIGITS:]
        if not (rest.isascii() and rest.isdigit()):
            return cls(text)
        manner, snapshot = int(rest[0]), int(rest[1:21]) if rest[1:] else None
        return cls(time, PHONE if manner & _ON_A_PHONE else None, bool(manner & _STILL), snapshot)

    @property
    def period(self) -> Period | None:
        return clock.period(self.time) if self.time else None

    def __str__(self) -> str:
        manner = _ON_A_PHONE * bool(self.device) + _STILL * self.is_still
        if self.snapshot is None:
            return self.time + (str(manner) if manner else "")
        return f"{self.time}{manner}{self.snapshot}"
