"""An archive's collections, and the labels that put crawls and imports into them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from typing import NamedTuple

from webkeep.archive.captures import LABEL, Capture, subject_of
from webkeep.archive.metadata.notes import Notes
from webkeep.db.schema import captures
from webkeep.model.collection import Collection, checked_text
from webkeep.model.errors import UsageError

_URN = "urn:collection:"
_NONE = "-"
"""The title of a removed collection's record, and of a label that names no collection."""
_c = captures.c


class Label(NamedTuple):
    source: str
    """The name of a crawl, or of an import."""
    collection: str | None = None
    title: str = ""
    seeds: Sequence[str] = ()
    begun: int = 0
    """When it was last started or resumed."""
    verdict: str = ""
    """The verdict on a crawl that ran elsewhere, as its WACZ file gave it."""


class Collections:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def all(self) -> list[Collection]:
        """Sorted by title."""
        found = filter(None, map(self._read, self._notes.latest(_URN, _c.title != _NONE)))
        return sorted(found, key=lambda each: each.title.casefold())

    def find(self, name: str) -> Collection | None:
        records = self._notes.latest(_URN + name, _c.url == _URN + name, _c.title != _NONE)
        return self._read(records[0]) if records else None

    def named(self, name: str) -> Collection:
        """By its name or its title."""
        by_title = (each for each in self.all() if each.title.casefold() == name.strip().casefold())
        if collection := (name.isascii() and name.isprintable() and self.find(name)) or next(by_title, None):
            return collection
        raise UsageError(f"There is no collection '{name}'. List them with 'webkeep collection list'.")

    def save(self, collection: Collection) -> Collection:
        """One without a name is new, and is given one that no other has ever had."""
        if not collection.name:
            taken = {subject_of(each.url) for each in self._notes.latest(_URN)}
            stem = collection.suggested_name()
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            collection = replace(collection, name=next(name for name in names if name not in taken))
        self._notes.write(_URN + collection.name, asdict(collection), collection.name)
        return collection

    def remove(self, name: str) -> None:
        """Its captures stay."""
        self._notes.write(_URN + self.named(name).name, {}, _NONE)

    def label(self, label: Label) -> None:
        about = label._replace(title=checked_text(label.title, "A crawl's name"), seeds=list(label.seeds))
        self._notes.write(LABEL + label.source, about._asdict(), label.collection or _NONE)

    def label_of(self, source: str) -> Label:
        records = self._notes.latest(LABEL + source, _c.url == LABEL + source)
        return self._read_label(records[0]) if records else Label(source)

    def labels(self, collection: str | None = None) -> list[Label]:
        """The latest begun first."""
        records = self._notes.latest(LABEL, *[_c.title == collection] * bool(collection))
        return sorted(map(self._read_label, records), key=lambda each: -each.begun)

    def for_warcinfo(self, source: str) -> dict[str, str | None]:
        label = self.label_of(source)
        collection = self.find(label.collection) if label.collection else None
        return {"title": label.title, **(collection.for_warcinfo() if collection else {})}

    def _read(self, record: Capture) -> Collection | None:
        with suppress(UsageError):
            collection = Collection.from_json(self._notes.read(record) | {"name": subject_of(record.url)})
            # An imported file must not be able to schedule crawls.
            return replace(collection, every=None) if record.is_imported else collection
        return None

    def _read_label(self, record: Capture) -> Label:
        label = Label(subject_of(record.url), record.title if record.title != _NONE else None)
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            about = self._notes.read(record)
            return label._replace(
                title=str(about["title"]),
                seeds=list(map(str, about["seeds"])),
                begun=int(about["begun"]),
                verdict=str(about.get("verdict", "")),
            )
        return label
