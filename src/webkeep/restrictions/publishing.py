"""Which collections are published, and which captures that makes public."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from webkeep.archive.captures import LABEL, PATCH, Capture, subject_of
from webkeep.archive.checks import Results
from webkeep.archive.metadata.collections import Collections
from webkeep.archive.metadata.notes import Notes
from webkeep.archive.patches import urls_used_by
from webkeep.archive.recordings import is_a_recording
from webkeep.db.schema import captures
from webkeep.model.collection import Collection, checked_text
from webkeep.model.errors import UsageError
from webkeep.restrictions.privacy import private_sources, stored_files

_URN = "urn:publication:"
_NEEDED_FOR_READING = (
    *("text", "thumbnail", "dom", "pageinfo", "websockets", "videos", "mobile"),
    *("block-page", "session-id", "return-address", "ignores-query"),
)
"""The kinds of `urn:` record. Visits, logs and whatever is added later stay out."""


class Publication(NamedTuple):
    is_published: bool = False
    signed_in: Sequence[str] = ()
    """The crawls and imports that are published although they were made with credentials."""
    by: str = ""
    time: int = 0


class Publications:
    def __init__(self, notes: Notes) -> None:
        self._notes, self._collections = notes, Collections(notes)

    def of(self, collection: str) -> Publication:
        """Imported records are ignored, or anyone's file could publish a collection."""
        for record in self._notes.latest(_URN + collection, captures.c.url == _URN + collection):
            if not record.is_imported and (about := self._notes.read(record)):
                return Publication(**about)._replace(time=record.time)
        return Publication()

    def published(self) -> list[Collection]:
        names = {subject_of(each.url) for each in self._notes.latest(_URN)}
        return [
            each for each in self._collections.all() if each.name in names and self.of(each.name).is_published
        ]

    def publish(self, collection: str, signed_in: Sequence[str] = (), by: str = "") -> None:
        name = self._collections.named(collection).name
        if others := set(signed_in) - set(self.private_sources(name)):
            raise UsageError(f"'{min(others)}' is not a signed-in crawl of this collection.")
        self._write(name, Publication(True, sorted(set(signed_in)), by))

    def withdraw(self, collection: str, by: str = "") -> None:
        self._write(self._collections.named(collection).name, Publication(by=by))

    def sources(self, collection: str) -> list[str]:
        """Its crawls and imports, by the archive's own labels. A recording never counts."""
        labels = self._notes.latest(LABEL, captures.c.title == collection)
        names = (subject_of(each.url) for each in labels if not each.is_imported)
        return [each for each in names if not is_a_recording(each)]

    def private_sources(self, collection: str) -> list[str]:
        private = private_sources(self._notes.archive)
        return [each for each in self.sources(collection) if each in private]

    def kept_private(self, collection: str) -> set[str]:
        """The archive's private sources, but for those that this collection has published."""
        return private_sources(self._notes.archive).keys() - self.of(collection).signed_in

    def held_back(self, collection: str) -> list[str]:
        """What a published collection keeps from the public."""
        if not self.of(collection).is_published:
            return []
        labelled = {each.source for each in self._collections.labels(collection)}
        return sorted(labelled & self.kept_private(collection))

    def _write(self, name: str, publication: Publication) -> None:
        about = publication._replace(by=checked_text(publication.by, "Your name"))._asdict()
        del about["time"]
        self._notes.write(_URN + name, about, "published" if publication.is_published else "withdrawn")


class Public:
    """What is public at one moment."""

    def __init__(self, notes: Notes) -> None:
        self._archive, publications = notes.archive, Publications(notes)
        self.collections = publications.published()
        self.sources = {each.name: publications.sources(each.name) for each in self.collections}
        """The names of its crawls and imports, for each collection."""
        every = {each for sources in self.sources.values() for each in sources}
        cleared = {
            source
            for name, sources in self.sources.items()
            for source in set(publications.of(name).signed_in).intersection(sources)
        }
        files = stored_files(notes.archive)
        self._files = {each.name for each in files if each.source in (cleared if each.is_private else every)}
        self._patches = {each.name for each in files if each.source.startswith(PATCH) and not each.is_private}

    @property
    def files(self) -> set[str]:
        """Nothing outside them is public."""
        return self._files | self._patches

    def has(self, capture: Capture) -> bool:
        if capture.url.startswith("urn:") and capture.url.split(":", 2)[1] not in _NEEDED_FOR_READING:
            return False
        return capture.file in self._files or (
            capture.file in self._patches and capture.url in self._used_urls
        )

    @cached_property
    def _used_urls(self) -> set[str]:
        """What checks have seen public pages ask for. A patch for one of these is public."""
        checks = [each.check for each in Results(self._archive.catalog).dated()]
        pages = (
            (each, self._archive.captured_at(each.url.partition("#")[0], each.captured)) for each in checks
        )
        return urls_used_by(check for check, page in pages if page and page.file in self._files)
