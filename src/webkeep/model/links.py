"""What a response refers to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from webkeep.model.features import Fingerprint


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
TRIAL_SEARCH = "a trial search"
"""The kind of page that answers a word which the crawl typed into a search box."""
REQUISITES = frozenset({Kind.FRAME, Kind.STYLE, Kind.SCRIPT, Kind.MANIFEST, Kind.ASSET})
PICTURES = ("png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "bmp", "tif", "tiff")
FILES = (
    *("pdf", "doc", "docx", "xls", "xlsx", "ppt", "pptx", "odt", "ods", "odp", "rtf", "txt", "csv", "tsv"),
    *("ps", "epub", "mobi", "djvu", "ics", "vcf", "gpx", "kml", "kmz", "psd", "eps", "heic"),
    *("zip", "gz", "tgz", "bz2", "xz", "7z", "rar", "tar"),
    *("mp3", "m4a", "wav", "ogg", "opus", "flac"),
    *("mp4", "m4v", "webm", "mov", "avi", "mpg", "mpeg", "wmv", "mkv"),
)
"""The extensions of other files that a page may offer."""
_REFERRER_POLICIES = {
    *("no-referrer", "no-referrer-when-downgrade", "same-origin", "origin", "strict-origin", "unsafe-url"),
    *("origin-when-cross-origin", "strict-origin-when-cross-origin"),
}
_OLDER_POLICIES = {"never": "no-referrer", "always": "unsafe-url"}


class FetchOptions(NamedTuple):
    """How a browser would ask for a reference, where its kind does not say."""

    destination: str = ""
    """In the words of Sec-Fetch-Dest."""
    is_cors: bool = False
    referrer_policy: str = ""
    origin: str = ""
    """That of the page, if the reference is in a style sheet or a module from elsewhere."""


PLAIN, CORS = FetchOptions(), FetchOptions(is_cors=True)
DATA, FONT = FetchOptions("empty", is_cors=True), FetchOptions("font")


def referrer_policy_in(said: str) -> str:
    """The last that is known, or else an empty string."""
    named = (_OLDER_POLICIES.get(each, each) for each in reversed(said.lower().replace(",", " ").split()))
    return next((each for each in named if each in _REFERRER_POLICIES), "")


class Hint(NamedTuple):
    """What a sitemap says of a page."""

    modified: int | None = None
    frequency: str = ""
    priority: float = 0.5


class Search(NamedTuple):
    """A search form, filled in."""

    url: str
    field: str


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
    import_maps: int = 0
    """How many the page has."""
    has_scripts: bool = False
    problem: str | None = None
    """Why links may have been missed."""
    searches: list[Search] = field(default_factory=list)
    menus: list[str] = field(default_factory=list)
    """What its GET forms ask for, for each way of filling in their menus."""
    shortfall: str | None = None
    """Why `menus` are not all that there are."""
    harmful: dict[str, str] = field(default_factory=dict)
    """Links that say that they would do harm, and what."""
    lesser: list[list[str]] = field(default_factory=list)
    """The files of each rendition of a video but the best."""
    cut_short: str | None = None
    """Why its links do not cover all of its content."""
    for_phones: dict[str, str] = field(default_factory=dict)
    """The mobile URLs that it names for pages: for itself under an empty key, or in a sitemap for others."""
    hints: dict[str, Hint] = field(default_factory=dict)
    fingerprint: Fingerprint | None = None
    """None unless it was asked for, and the response has a text."""
    options: dict[str, FetchOptions] = field(default_factory=dict)
    referrer_policy: str = ""
    full_pictures: set[str] = field(default_factory=set)
    """Where its thumbnails link to."""

    def add(self, kind: Kind, url: str | None, options: FetchOptions = PLAIN) -> None:
        if url:
            self.links.setdefault(kind, []).append(url)
            if options != PLAIN:
                self.options.setdefault(url, options)

    def add_lesser(self, rendition: Iterable[str | None]) -> None:
        if files := list(filter(None, rendition)):
            self.lesser.append(files)

    def drop_repeats(self) -> None:
        self.links = {kind: list(dict.fromkeys(links)) for kind, links in self.links.items() if links}
