"""Stores a node's records as a WARC file, and lists them together with what they finish."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

from sqlalchemy import Connection, text

from webkeep.archive.packing import Packed
from webkeep.archive.writer import Writer
from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.membership import Membership
from webkeep.crawl.labelling import for_warcinfo
from webkeep.model.errors import OutageError, WebkeepError
from webkeep.model.settings import Settings

_RETRY_PAUSE, _PATIENCE = 2, 60
_ANNOUNCE = text("INSERT INTO new_bodies SELECT * FROM unnest(CAST(:digests AS text[])) ORDER BY 1")
_FORGET = text("DELETE FROM new_bodies WHERE digest = ANY(CAST(:digests AS text[]))")
_log = logging.getLogger(__name__)


class Uploader:
    def __init__(self, archive: SharedArchive, member: Membership, crawl: str, settings: Settings) -> None:
        self._archive = archive
        self._member = member
        about = for_warcinfo(archive, crawl, settings)
        # The run itself keeps a purge out. A node that is slow to notice its end must not hold up masking.
        self._writer = Writer(archive, crawl, about, settings.warc_size, upload=self._upload, gives_way=True)
        self._uploaded: list[str] = []
        self._is_abandoned = threading.Event()
        self.spool = self._writer.spool

    @contextmanager
    def storing(self, records: Sequence[Packed]) -> Iterator[Connection]:
        """Uploads them, and gives the transaction that will list them if this node is still a member."""
        catalog, writer, self._uploaded = self._archive.catalog, self._writer, []
        digests = {each.description.digest for each in records if each.may_share}
        originals = writer.originals_of(list(digests))
        new = {"digests": list(digests - originals.keys())}
        with catalog.transaction() as connection:
            connection.execute(_ANNOUNCE, new)  # This waits for any node that is storing one of them.
            try:
                writer.write(records, originals | writer.originals_of(new["digests"]))
                self._member.confirm(connection)
                connection.execute(_FORGET, new)
                yield connection
                catalog.take_write_lock(connection)
                writer.commit(connection)
            except BaseException:
                with suppress(WebkeepError, OSError):
                    for name in self._uploaded:
                        self._archive.folder.store.delete(name)
                raise

    def abandon(self) -> None:
        """An upload that is waiting for the store gives up."""
        self._is_abandoned.set()

    def close(self) -> None:
        self._writer.close()

    def _upload(self, name: str, path: Path) -> None:
        """It gives up in the end, since others may be waiting for a body that it has announced."""
        deadline = monotonic() + _PATIENCE
        while True:
            try:
                self._archive.folder.store.put(name, path)
                break
            except (OutageError, OSError) as error:
                if self._member.note_trouble("waiting for the store"):
                    _log.warning("Waiting for the store: %s", error)
                if self._is_abandoned.wait(_RETRY_PAUSE) or monotonic() > deadline:
                    raise
        self._member.note_trouble(None)
        self._uploaded.append(name)
