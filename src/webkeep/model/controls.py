"""A page's controls, and the record of working them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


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
        steps = [Step(**step | {"action": Action(**step["action"])}) for step in stored["steps"]]
        return cls(steps, stored["left_alone"], stored["bound"], stored["follows_a_flow"])
