"""A page as its scripts see it."""

from typing import NamedTuple


class Setting(NamedTuple):
    """A value that scripts can read, in an attribute or in an inline script."""

    name: str
    value: str
    is_named: bool
    """Whether the scripts mention this very value."""


class PageFeatures(NamedTuple):
    shapes: frozenset[str]
    """Of its inline scripts."""
    features: frozenset[str]
    """The classes, ids, tags, attributes and markers that the scripts name or look for, and the shapes."""
    settings: frozenset[Setting]
