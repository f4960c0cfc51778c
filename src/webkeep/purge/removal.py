"""What a purge removes, as it is shown before and counted after."""

import base64
import hashlib
from collections import defaultdict
from dataclasses import astuple, dataclass, field
from functools import cached_property
from operator import add
from typing import Self

from webkeep import urls
from webkeep.archive.captures import Capture, is_document
from webkeep.model.errors import UsageError
from webkeep.model.units import count_of, format_list
from webkeep.purge.inventory import Version

_DIGEST_SIZE = 8


@dataclass(frozen=True)
class Tally:
    pages: int = 0
    versions: int = 0
    """Earlier versions of pages that stay."""
    files: int = 0
    records: int = 0
    """All of them, with visits, texts and the like."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, astuple(self), astuple(other)))

    def __bool__(self) -> bool:
        return self.records > 0

    def __str__(self) -> str:
        counts = {"page": self.pages, "earlier version": self.versions, "file": self.files}
        named = [count_of(number, noun) for noun, number in counts.items() if number]
        return format_list(named) or count_of(self.records, "record")


@dataclass
class Removal:
    versions: list[Version]
    remaining: list[Version]
    """Those that stay, of the same pages and of pages that lose a part."""
    captures: set[Capture]
    kept: list[Capture]
    """Those that stay at the same URLs."""
    size: int
    """About as many bytes as come back."""
    urls: set[str]
    hosts: set[str]
    """The URLs and the hosts of which nothing will be left."""
    pinned: list[str] = field(default_factory=list)
    still_needed: list[str] = field(default_factory=list)
    """What would go, but for a page that stays."""

    @cached_property
    def pages(self) -> list[Version]:
        """The largest first. One may be a part of another, as a frame is."""
        changed = self.urls | {each.url for each in self.remaining}
        pages = [
            each
            for each in self.versions
            if each.is_page and each.url in changed and not each.needs.isdisjoint(self.captures)
        ]
        listed = {each.url for each in pages}
        pages += [
            Version(each.url, each.time, each.title or "", {each})
            for each in self.captures
            if is_document(each) and each.url not in listed and each.url in self.urls
        ]
        return sorted(pages, key=lambda each: (-each.size, each.url))

    @cached_property
    def files(self) -> list[str]:
        """The URLs of all else that goes, but for those that stay with the same content at another time."""
        kept = {(each.url, each.digest) for each in self.kept}
        lost = {each.url for each in self.captures if (each.url, each.digest) not in kept}
        return sorted(filter(urls.is_web, lost - {each.url for each in self.pages}))

    @cached_property
    def losses(self) -> dict[str, set[str]]:
        """The pages that stay without some of their parts, and those parts."""
        losses = defaultdict[str, set[str]](set)
        for version in self.remaining:
            if version.is_page and (lost := version.needs & self.captures):
                losses[version.url].update(each.url for each in lost)
        return dict(sorted(losses.items()))

    @property
    def tally(self) -> Tally:
        staying = {each.url for each in self.remaining}
        pages = {each.url for each in self.pages} - staying
        versions = sum(each.url in staying for each in self.pages)
        return Tally(len(pages), versions, len(self.files), len(self.captures))


@dataclass(frozen=True)
class Previewed:
    """Digests of what a preview showed. They fit in a form, and hold when WARC files are written anew."""

    digests: frozenset[bytes]

    @classmethod
    def of(cls, removal: Removal) -> Self:
        losing = (each for each in removal.remaining if not each.needs.isdisjoint(removal.captures))
        digests = frozenset(map(_of_capture, removal.captures))
        return cls(digests.union(map(_of_loss, losing), *map(_of_version, removal.versions)))

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            packed = base64.b64decode(text, "-_", validate=True)
        except ValueError:
            packed = b""
        if not packed or len(packed) % _DIGEST_SIZE:
            raise UsageError(
                "Nothing was purged, since the form lacks the details of its preview. Preview again."
            )
        return cls(frozenset(packed[at : at + _DIGEST_SIZE] for at in range(0, len(packed), _DIGEST_SIZE)))

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(b"".join(sorted(self.digests))).decode()

    def has_capture(self, capture: Capture) -> bool:
        return _of_capture(capture) in self.digests

    def has_version(self, version: Version) -> bool:
        """With every visit that it has now."""
        return _of_version(version) <= self.digests

    def has_loss(self, version: Version) -> bool:
        return _of_loss(version) in self.digests

    def is_all_in(self, removal: Removal) -> bool:
        return self.digests <= self.of(removal).digests


def _of_capture(capture: Capture) -> bytes:
    """Without its payload, since a visit is stored again while it lasts."""
    return _digest("capture", capture.url, capture.time, capture.method, capture.device)


def _of_version(version: Version) -> set[bytes]:
    visits = (_digest("visit", each.url, each.time) for each in version.visits)
    return {_digest("version", version.url, version.time), *visits}


def _of_loss(version: Version) -> bytes:
    return _digest("loss", version.url, version.time)


def _digest(*values: object) -> bytes:
    return hashlib.blake2b(repr(values).encode(), digest_size=_DIGEST_SIZE).digest()
