"""How a page is published for phones."""

from dataclasses import asdict, dataclass, field
from enum import IntEnum, StrEnum
from typing import Any

from webkeep.model import clock


class Method(StrEnum):
    RESPONSIVE = "responsive"
    DYNAMIC = "dynamic"
    SEPARATE = "separate"
    NONE = "none"


class Reason(IntEnum):
    """The hundreds digit gives the method. Only the code 300 is taken from MobileFinder."""

    NO_MOBILE_VERSION = 100
    MEDIA_QUERIES = 200
    CONTAINER_QUERIES = 201
    VIEWPORT_TAG = 202
    SERVER_REDIRECT = 300
    META_REDIRECT = 301
    SCRIPT_REDIRECT = 302
    ALTERNATE_LINK = 303
    SITEMAP_ANNOTATION = 304
    DIFFERENT_CONTENT = 400
    ERROR = 500
    LOCAL_ADDRESS = 501

    @property
    def message(self) -> str:
        return self.name.replace("_", " ").capitalize()


_METHODS = {1: Method.NONE, 2: Method.RESPONSIVE, 3: Method.SEPARATE, 4: Method.DYNAMIC}


@dataclass
class Markers:
    """What Google asks of mobile sites. Many lack them, and some have them for nothing."""

    vary: bool = False
    alternate: bool = False
    canonical: bool = False


@dataclass
class Verdict:
    url: str
    reason: Reason
    evidence: str
    user_agent: str
    """The user agent of the phone that gave this result."""
    asked_as: str | None = None
    """The user's own user agent, if they named one."""
    final_url: str | None = None
    """Where a desktop ends up."""
    mobile_url: str | None = None
    amp_url: str | None = None
    is_same_site: bool = True
    """Whether `mobile_url` is on the same domain, points back, or says much the same."""
    markers: Markers = field(default_factory=Markers)
    time: int = field(default_factory=clock.now)

    @property
    def method(self) -> Method | None:
        """None if it could not be found out."""
        return _METHODS.get(self.reason // 100)

    def as_json(self) -> dict[str, Any]:
        reason = {"code": int(self.reason), "message": self.reason.message}
        error = None if self.method else self.evidence
        written = {"reason": reason, "error": error, "time": clock.iso(self.time)}
        return {"url": self.url, "method": self.method} | asdict(self) | written

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Verdict":
        plain = {name: stored[name] for name in cls.__dataclass_fields__}
        read = {"reason": Reason(stored["reason"]["code"]), "markers": Markers(**stored["markers"])}
        values: dict[str, Any] = plain | read | {"time": clock.period(stored["time"])[0]}
        return cls(**values)
