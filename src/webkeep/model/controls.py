"""A page's controls, the record of working them, and the flows by which the user works them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, NamedTuple


class Intent(IntEnum):
    """What a control is evidently for."""

    UNKNOWN = 0
    MAY_READ = 1
    """A menu or a box to tick, which may be a filter or a setting."""
    READS = 2


class TriggerKind(Enum):
    """What made a page send a request. The value is how reports put it."""

    LOADING = "loading"
    SCROLLING = "scrolling"
    ACTION = "an automatic action"
    FLOW = "your flow"


class Trigger(NamedTuple):
    """The last thing that was done to a page. Its requests are put down to that."""

    cause: TriggerKind = TriggerKind.LOADING
    intent: Intent = Intent.UNKNOWN
    action: "Action | None" = None

    def in_words(self) -> str:
        return self.action.in_words() if self.action else self.cause.value


class Action(NamedTuple):
    """One thing that can be done with one control."""

    frame: str
    """Empty for the page itself."""
    control: str
    """A key by which the page's script finds the element again, also after a reload."""
    verb: str
    """click, dblclick, hover, choose, press, slide, drag or type."""
    value: str = ""
    label: str = ""
    kind: str = ""
    """Shared by controls that look alike and have the same handlers."""
    tries: int = 0
    """How often its kind is tried in vain before it is given up. A guess gets fewer."""
    intent: Intent = Intent.UNKNOWN

    @property
    def is_on_a_link(self) -> bool:
        """Whether its control is a plain link, which gets the fewest tries."""
        return self.tries <= 2

    @property
    def sends_no_write(self) -> bool:
        return self.intent == Intent.READS or self.verb == "hover"

    def in_words(self) -> str:
        label = self.label or "a control"
        return f"{self.verb} {self.value} in {label}" if self.value else f"{self.verb} {label}"


class Step(NamedTuple):
    """An edge of the graph. Its states are numbered in the order in which they were met."""

    action: Action
    source: int
    target: int
    loaded: list[str]
    held_back: list[str]
    after_reload: bool
    """Whether the page was loaded afresh just before."""
    leaves: bool = False
    """Whether it went to another page, as a link does."""


@dataclass
class Graph:
    """The steps are in the order in which they were taken, so that they can be repeated."""

    steps: list[Step] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    """Controls that say that they would do harm."""
    bound: str | None = None
    """The limit that ended the search, if one did."""
    follows_a_flow: bool = False
    """Then its first state cannot be reached by loading the page."""

    def as_json(self) -> dict[str, Any]:
        steps = [step._asdict() | {"action": step.action._asdict()} for step in self.steps]
        return vars(self) | {"steps": steps}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Graph":
        steps = [Step(**step | {"action": _action_of(step["action"])}) for step in stored["steps"]]
        return cls(steps, stored["left_alone"], stored["bound"], stored["follows_a_flow"])


class FlowStep(NamedTuple):
    number: int
    """As in the file, from 1."""
    verb: str
    selectors: tuple[str, ...] = ()
    """Playwright selectors, any of which names the element."""
    value: Any = None
    frame: tuple[int, ...] = ()
    """The way from the target down to a frame, by each frame's place among its siblings."""
    target: str = ""
    """The address of a pop-up, or of a frame from another site. Empty for the page itself."""


@dataclass(frozen=True)
class Flow:
    """A fixed sequence of actions that the user wrote or recorded."""

    name: str
    steps: tuple[FlowStep, ...] = ()
    function: Callable[[Any], Awaitable[object]] | None = None
    """In place of steps: it is given a Playwright page."""


def _action_of(stored: dict[str, Any]) -> Action:
    action = Action(**stored)
    return action._replace(intent=Intent(action.intent))


@dataclass
class Control:
    frame: str
    key: str
    tag: str
    label: str
    hint: str
    """Its label, classes and id."""
    group: str
    """Shared by menus and the button that sends them."""
    version: int
    """Rises when a menu is refilled."""
    handlers: list[tuple[str, str]]
    """Events, each with a handler's source."""
    actions: list[Action]
