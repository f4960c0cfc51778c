"""What a response refers to."""

from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    """What a reference is for, which decides its scope, its turn and how its answer is read."""

    PAGE = "page"
    NOFOLLOW = "nofollow"
    SITEMAP = "sitemap"
    FRAME = "frame"
    STYLE = "style"
    SCRIPT = "script"
    MANIFEST = "manifest"
    ASSET = "asset"


PAGES = frozenset({Kind.PAGE, Kind.NOFOLLOW})
DOCUMENTS = PAGES | {Kind.FRAME}
REQUISITES = frozenset({Kind.FRAME, Kind.STYLE, Kind.SCRIPT, Kind.MANIFEST, Kind.ASSET})


@dataclass(slots=True)
class Findings:
    """All that was read from one response."""

    links: dict[Kind, list[str]] = field(default_factory=dict)
    """Normal URLs in document order. They may repeat."""
    redirect: str | None = None
    """Where a browser would go at once, by Location or by a refresh."""
    title: str | None = None
    import_map: str | None = None
    """The page's import map as JSON with absolute addresses, which its modules need."""
    has_scripts: bool = False
    problem: str | None = None
    """Why links may have been missed."""

    def add(self, kind: Kind, url: str | None) -> None:
        if url:
            self.links.setdefault(kind, []).append(url)
