"""What other packages add to webkeep, through entry points."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PROTOCOLS = "webkeep.protocols"
"""Each is named for a URL scheme."""
EXTRACTORS = "webkeep.extractors"
"""Each is named for a media type."""


@cache
def offered(group: str) -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {each.name.lower(): each for each in entry_points(group=group)}


def load(group: str, name: str) -> Any:
    """A function that imports the plug-in when it is called, so that a broken one fails only its own URLs."""
    point = offered(group).get(name)
    return point and (lambda *arguments: point.load()(*arguments))
