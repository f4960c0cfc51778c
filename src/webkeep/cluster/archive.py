"""A shared archive as a node sees it."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import BinaryIO

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.packing import Packed
from webkeep.archive.shared import SharedFolder, open_shared
from webkeep.db.postgres import PostgresCatalog
from webkeep.model.address import Address
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Body, discard, size_of
from webkeep.policy import variants
from webkeep.warc.reader import Record

_BUFFERED = "buffered:"
_MOST_IN_MEMORY = 100_000_000


class SharedArchive(Archive):
    folder: SharedFolder
    catalog: PostgresCatalog

    def __init__(self, address: Address, client: str = "webkeep") -> None:
        self.address, (self.folder, self.catalog) = address, open_shared(address, client)


class BufferedArchive(SharedArchive):
    """With the captures that the node has not stored yet."""

    def __init__(self, shared: SharedArchive, crawl: str, file_size: int) -> None:
        self.address, self.folder, self.catalog = shared.address, shared.folder, shared.catalog
        self.held_at = 0.0
        """When the latest record came."""
        self._crawl = crawl
        self._file_size = file_size
        self._held: list[Packed] = []
        self._size = self._in_memory = 0
        self._by_url: dict[str, list[Capture]] = {}
        self._records: dict[str, Body] = {}
        self._lingering: dict[str, Body] = {}

    @property
    def is_full(self) -> bool:
        return self._size >= self._file_size or self._in_memory >= _MOST_IN_MEMORY

    def hold(self, batch: Sequence[Packed]) -> None:
        self._held += batch
        for packed in batch:
            self.held_at, self._size = monotonic(), self._size + size_of(packed.response)
            self._in_memory += len(packed.response) + 2000 if isinstance(packed.response, bytes) else 0
            about, name = packed.description._asdict(), _BUFFERED + packed.description.record_id
            where = {"crawl": self._crawl, "file": name, "offset": 0, "length": size_of(packed.response)}
            values = about | where | packed.asked._asdict() | {"is_revisit": packed.is_confirmation}
            self._records[name] = packed.response
            capture = Capture._make(values[field] for field in Capture._fields)
            self._by_url[capture.url] = [capture, *self._by_url.get(capture.url, ())]

    def take(self) -> list[Packed]:
        """The records to store. They can be read from memory until `let_go`."""
        batch, self._held, self._size, self._in_memory = self._held, [], 0, 0
        return batch

    def let_go(self, batch: Iterable[Packed]) -> None:
        """Once they are stored. Their bytes stay until the next call, as a tab may be about to read one."""
        names = {_BUFFERED + packed.description.record_id: packed.description.url for packed in batch}
        stale, self._lingering = self._lingering, {name: self._records[name] for name in names}
        for name, url in names.items():
            del self._records[name]
            if rest := [each for each in self._by_url[url] if each.file != name]:
                self._by_url[url] = rest
            else:
                del self._by_url[url]
        for record in stale.values():
            discard(record)

    def find(
        self, url: str, at: str | None = None, device: str | None = None, variant: str = variants.NAVIGATION
    ) -> Capture | None:
        held = [each for each in self._by_url.get(url, ()) if each.method == "GET"]
        own = [each for each in held if each.device == device]
        if own and own[0].variant == variant:
            return own[0]
        stored = super().find(url, at, device, variant)
        return next(iter(variants.fitting([*own, *filter(None, [stored])] or held, variant)), None)

    def captured_at(self, url: str, time: int) -> Capture | None:
        held = (each for each in self._by_url.get(url, ()) if each.time == time)
        return next(held, None) or super().captured_at(url, time)

    def original(self, capture: Capture) -> Capture:
        return super().original(self._as_it_is_now(capture))

    @contextmanager
    def _record(self, capture: Capture) -> Iterator[Record]:
        is_at_hand = capture.file in self._lingering or capture.file in self._records
        with super()._record(capture if is_at_hand else self._as_it_is_now(capture)) as record:
            yield record

    def _is_own(self, capture: Capture) -> bool:
        return capture.file.startswith(_BUFFERED) or super()._is_own(capture)

    def _file_of(self, capture: Capture) -> BinaryIO:
        record = self._records.get(capture.file) or self._lingering.get(capture.file)
        if record is None:
            return super()._file_of(capture)
        return io.BytesIO(record) if isinstance(record, bytes) else record.open("rb")

    def _as_it_is_now(self, capture: Capture) -> Capture:
        if not capture.file.startswith(_BUFFERED) or capture.file in self._records:
            return capture
        if stored := super().captured_at(capture.url, capture.time):
            return stored
        raise ArchiveError(f"{capture.url} is no longer in the archive.")
