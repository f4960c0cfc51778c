"""A collection, as its curator describes it."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings

_NUMBER, _PATTERNS = (int, float), (list, tuple)
STORABLE: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("scope", "robots", "browser", "explore", "mobile", "user_agent"), (str,)),
    **dict.fromkeys(("depth", "max_pages", "max_size", "max_tiles", "connections", "retries"), (int,)),
    **dict.fromkeys(("max_time", "max_rate", "delay", "timeout", "retry_wait"), _NUMBER),
    **dict.fromkeys(("include", "exclude", "allow_post", "allow_link"), _PATTERNS),
    **dict.fromkeys(("insecure", "sitemaps", "check"), (bool,)),
}
"""The settings that a collection may hold. None is a secret, or names a file, a program or a proxy."""

LONGEST_LINE, LONGEST_TEXT = 300, 20_000
_LONGEST_NAME = 60
_NAME = re.compile(r"[a-z\d][a-z\d-]*", re.ASCII).fullmatch


@dataclass(frozen=True)
class SeedList:
    """Seeds that are crawled together. `settings` are keywords of `Settings`."""

    urls: Sequence[str]
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = [self.urls] if isinstance(self.urls, str) else self.urls
        if not (isinstance(given, list | tuple) and given and all(isinstance(each, str) for each in given)):
            raise UsageError("Give at least one address to start from.")
        if any(Seed.parse(each).login for each in given):
            raise UsageError("An address may not hold a password here, since it would be stored.")
        object.__setattr__(self, "urls", list(dict.fromkeys(each.strip() for each in given)))
        checked_settings(self.settings)

    @property
    def seeds(self) -> list[str]:
        """As a crawl lists them."""
        return list(dict.fromkeys(Seed.parse(each).url for each in self.urls))


@dataclass(frozen=True, kw_only=True)
class Collection:
    title: str
    name: str = ""
    """Its name in URLs, which never changes. It is made from the title when it is first saved."""
    description: str = ""
    curator: str = ""
    rights: str = ""
    seed_lists: Sequence[SeedList] = ()
    every: float | None = None
    """Seconds from the start of one crawl to the next, while the library is served."""

    def __post_init__(self) -> None:
        for name in ("title", "curator", "description", "rights"):
            is_a_line = name in ("title", "curator")
            object.__setattr__(self, name, checked_text(getattr(self, name), f"The {name}", is_a_line))
        if not self.title:
            raise UsageError("A collection needs a title.")
        if not (
            isinstance(self.name, str) and len(self.name) <= 2 * _LONGEST_NAME and _NAME(self.name or "a")
        ):
            raise UsageError("A collection's name may have only lowercase letters, digits and hyphens.")
        if self.every is not None and not (isinstance(self.every, _NUMBER) and 1 <= self.every < math.inf):
            raise UsageError("The time between two crawls must be a second or more.")

    @classmethod
    def from_json(cls, given: object) -> Self:
        try:
            members = dict(given)  # type: ignore[call-overload]
            return cls(
                **members | {"seed_lists": [SeedList(**each) for each in members.get("seed_lists", ())]}
            )
        except (TypeError, ValueError):
            names = ", ".join(cls.__dataclass_fields__)
            raise UsageError(
                f"A collection has these fields: {names}. A seed list has urls and settings."
            ) from None

    def suggested_name(self) -> str:
        plain = unicodedata.normalize("NFKD", self.title).encode("ascii", "ignore").decode().lower()
        return "-".join(re.findall(r"[a-z\d]+", plain))[:_LONGEST_NAME] or "collection"

    def for_warcinfo(self) -> dict[str, str | None]:
        """By Dublin Core's names, as the format allows."""
        named = {"collection": self.title, "description": self.description, "rights": self.rights}
        return {name: " ".join(text.split()) for name, text in (named | {"operator": self.curator}).items()}


def checked_settings(given: Mapping[str, Any], base: Mapping[str, Any] | None = None) -> Settings:
    """Makes settings from untrusted values: those of a form, a request or a record."""
    if not isinstance(given, Mapping):
        raise UsageError("The settings must be names with their values.")
    for name, value in given.items():
        if name not in STORABLE:
            raise UsageError(f"'{name}' cannot be set here. These can: {', '.join(sorted(STORABLE))}.")
        is_unlimited = value is None and getattr(Settings, name) is None
        items = value if isinstance(value, _PATTERNS) else ()
        if not (is_unlimited or type(value) in STORABLE[name]) or not all(
            isinstance(each, str) for each in items
        ):
            raise UsageError(f"The value of '{name}' has the wrong type.")
    return Settings(**{**(base or {}), **given})


def checked_text(text: object, what: str, is_a_line: bool = True) -> str:
    most = LONGEST_LINE if is_a_line else LONGEST_TEXT
    if not isinstance(text, str) or len(text) > most:
        raise UsageError(f"{what} must be text of at most {most:,} characters.")
    lines = [" ".join(line.split()) for line in text.encode(errors="replace").decode().strip().splitlines()]
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", "", (" " if is_a_line else "\n").join(lines))
