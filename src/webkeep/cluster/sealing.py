"""Holds a worker's records until a WARC file is due, and stores them together with what they finish."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

from sqlalchemy import Connection, text

from webkeep.archive.packing import Packed
from webkeep.archive.shared import SharedArchive
from webkeep.archive.writer import Writer
from webkeep.cluster.buffer import ArchiveInHand
from webkeep.cluster.membership import Membership
from webkeep.model.errors import OutageError, WebkeepError
from webkeep.model.exchange import size_of
from webkeep.warc import records

LONGEST_HELD = 15
"""Seconds. With the upload, that keeps what a kill repeats under 30."""
_MOST_IN_MEMORY = 100_000_000
_RETRY_PAUSE, _UPLOAD_PATIENCE, _QUIET = 2, 60, 1
_ANNOUNCE = text("INSERT INTO new_bodies SELECT * FROM unnest(CAST(:digests AS text[])) ORDER BY 1")
_FORGET = text("DELETE FROM new_bodies WHERE digest = ANY(CAST(:digests AS text[]))")
_log = logging.getLogger(__name__)


class SealingWriter(Writer):
    def __init__(
        self, archive: SharedArchive, member: Membership, crawl: str, about: records.Fields, file_size: int
    ) -> None:
        super().__init__(archive, crawl, about, file_size)
        self.archive = ArchiveInHand(archive)
        self.is_abandoned = threading.Event()
        self._shared = archive
        self._member = member
        self._held: list[Packed] = []
        self._held_bytes = self._in_memory = 0
        self._held_since: float | None = None
        self._appended_at = 0.0
        self._uploaded: list[str] = []
        self._holding = threading.Lock()

    @property
    def fullness(self) -> float:
        """At 1, a file is due."""
        age = monotonic() - (self._held_since or monotonic())
        return max(age / LONGEST_HELD, self._held_bytes / self._file_size, self._in_memory / _MOST_IN_MEMORY)

    @property
    def is_empty(self) -> bool:
        return self._held_since is None

    @property
    def is_quiet(self) -> bool:
        return monotonic() - self._appended_at > _QUIET

    def append(self, batch: Sequence[Packed], heeds_quota: bool = True) -> None:
        with self._holding:
            self.archive.hold(batch, self._crawl)
            self._held += batch
            self._appended_at = monotonic() if batch else self._appended_at
            self._held_since = self._held_since or monotonic()
            self._held_bytes += sum(size_of(each.response) for each in batch)
            self._in_memory += sum(
                len(each.response) + 2000 for each in batch if isinstance(each.response, bytes)
            )

    def commit(self, connection: Connection) -> None:
        """Only `seal` does."""

    def take(self) -> list[Packed]:
        with self._holding:
            batch, self._held, self._held_since = self._held, [], None
            self._held_bytes = self._in_memory = 0
        return batch

    def seal(self, batch: list[Packed], settle: Callable[[Connection], None]) -> None:
        """Blocks until the store has the records. `settle` then runs in the transaction that lists them."""
        catalog, self._uploaded = self._shared.catalog, []
        digests = {each.description.digest for each in batch if each.may_share}
        originals = self._originals(list(digests))
        new = {"digests": list(digests - originals.keys())}
        with catalog.transaction() as connection:
            connection.execute(_ANNOUNCE, new)  # This waits for any worker that is storing one of them.
            try:
                self._write_all(batch, originals | self._originals(new["digests"]))
                self._member.confirm(connection)
                settle(connection)
                connection.execute(_FORGET, new)
                catalog.take_write_lock(connection)
                super().commit(connection)
            except BaseException:
                with suppress(WebkeepError, OSError):
                    for name in self._uploaded:
                        self._folder.store.delete(name)
                raise

    def let_go(self, batch: list[Packed]) -> None:
        with self._holding:
            self.archive.let_go(batch)

    def _upload(self, path: Path) -> None:
        """It gives up in the end, since others may be waiting for a body that it has announced."""
        deadline = monotonic() + _UPLOAD_PATIENCE
        while True:
            try:
                super()._upload(path)
                break
            except (OutageError, OSError) as error:
                if not self._member.trouble:
                    _log.warning("Waiting for the store: %s", error)
                self._member.trouble = "waiting for the store"
                if self.is_abandoned.wait(_RETRY_PAUSE) or monotonic() > deadline:
                    raise
        self._member.trouble = None
        self._uploaded.append(f"warcs/{path.name}")
