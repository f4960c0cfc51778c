"""A fixed sequence of actions that the user wrote or recorded."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class FlowStep(NamedTuple):
    number: int
    """As in the file, from 1."""
    verb: str
    selectors: tuple[str, ...] = ()
    """Playwright selectors, any of which names the element."""
    value: Any = None
    frame: tuple[int, ...] = ()


@dataclass(frozen=True)
class Flow:
    name: str
    steps: tuple[FlowStep, ...] = ()
    function: Callable[[Any], Awaitable[object]] | None = None
    """In place of steps: it is given a Playwright page."""
