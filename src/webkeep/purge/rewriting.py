"""Writes WARC files anew without the purged records, and without mention of them in those that stay."""

import os
import re
from collections.abc import Iterable
from typing import BinaryIO

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.ingest import reading
from webkeep.archive.metadata.visits import VISIT, Visit
from webkeep.archive.packing import lasting_fields, pointer_to, without_chunking
from webkeep.archive.storage import swap
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import chunks_of
from webkeep.purge.inventory import Inventory
from webkeep.purge.removal import Removal
from webkeep.warc import reader, records
from webkeep.warc.stream import bytes_between

_REFERRER = re.compile(rb"\nreferer: *(\S+)\r?(?=\n)", re.IGNORECASE)
_LARGEST_REQUEST = 1 << 20


class Rewriter:
    def __init__(self, archive: Archive, inventory: Inventory, removal: Removal, is_thorough: bool) -> None:
        """If it is thorough, it also looks for mentions in the other files of the same crawls."""
        self._archive, self._inventory, self._removal = archive, inventory, removal
        # Each body whose sharers change stays with one of them: its own record, or else the earliest.
        self._holders: dict[str, Capture] = {}
        self._changed: set[Capture] = set()
        for digest in {each.digest for each in removal.captures}:
            if staying := [each for each in inventory.with_digest(digest) if each not in removal.captures]:
                self._holders[digest] = min(
                    staying, key=lambda each: (each.is_revisit, not urls.is_web(each.url))
                )
                self._changed.update(each for each in staying if each.is_revisit)
        for visit in (each for each in inventory.visits if each.came_from in removal.urls):
            led_on = {each for each in inventory.at_url(VISIT + visit.url) if each.time == visit.time}
            self._changed |= led_on - removal.captures
        is_searched = is_thorough and bool(removal.urls)
        crawls = {each.crawl for each in removal.captures if each.crawl and is_searched}
        self.files = sorted(
            {each.file for each in removal.captures | self._changed}.union(*map(inventory.files_of, crawls))
        )

    def write_all(self) -> None:
        folder = self._archive.folder
        for name in self.files:
            path = swap.draft_of(folder, name)
            with folder.open(path, "xb") as out:
                has_content = self._copy(name, out)
                out.flush()
                os.fsync(out.fileno())
            if not has_content:
                path.unlink()

    def _copy(self, name: str, out: BinaryIO) -> bool:
        folder, has_content = self._archive.folder, False
        with folder.open_warc(name) as file, folder.open_warc(name) as source:
            gone_ids = {
                reader.read_record(source, each.offset).fields.get("warc-record-id")
                for each in self._removal.captures
                if each.file == name
            } - {""}
            for item in reader.scan(file, _glance):
                if isinstance(item, reader.Damage):
                    raise ArchiveError(
                        f"{name} is damaged at byte {item.offset}, so nothing was purged. Restore it from a "
                        "backup, or move it out of the archive, run 'webkeep reindex' and import it."
                    )
                (record, request), end = item
                capture = self._inventory.at(name, record.offset)
                if capture in self._removal.captures or (not capture and self._goes_along(record, gone_ids)):
                    continue
                has_content |= record.type != "warcinfo"
                if capture and capture in self._changed:
                    out.writelines(self._anew(capture, record))
                elif (referrer := _REFERRER.search(request)) and self._is_gone(referrer[1].decode("latin-1")):
                    block = request[: referrer.start()] + request[referrer.end() :]
                    out.write(
                        records.record({"WARC-Type": "request", **lasting_fields(record.fields)}, block)
                    )
                else:
                    out.writelines(bytes_between(source, record.offset, end))
        return has_content

    def _is_gone(self, url: str) -> bool:
        return url in self._removal.urls or (urls.is_web(url) and urls.host_of(url) in self._removal.hosts)

    def _goes_along(self, record: reader.Record, gone_ids: set[str]) -> bool:
        """For a request, or another record that the catalog does not list."""
        is_concurrent = not gone_ids.isdisjoint(record.fields.all("warc-concurrent-to"))
        return is_concurrent or self._is_gone(reading.url_of(record) or "")

    def _anew(self, capture: Capture, record: reader.Record) -> Iterable[bytes]:
        archive = self._archive
        if capture.url.startswith(VISIT) and (visit := Visit.read(archive, capture)):
            source = None if visit.came_from in self._removal.urls else visit.came_from
            return chunks_of(visit._replace(came_from=source).as_record().response)
        is_http, holder = urls.is_http(capture.url), self._holders[capture.digest]
        head = without_chunking(archive.head(capture)) if is_http else b""
        fields = {**lasting_fields(record.fields), "WARC-Payload-Digest": capture.digest}
        if capture == holder:
            kind = {"WARC-Type": "response" if is_http else "resource", "WARC-Truncated": capture.truncated}
            return records.streamed(kind | fields, head, lambda: archive.payload(capture), capture.size)
        return [records.record(pointer_to(holder.url, holder.time, capture.digest) | fields, head)]


def _glance(record: reader.Record) -> tuple[reader.Record, bytes]:
    is_read = record.type == "request" and record.remaining <= _LARGEST_REQUEST
    return record, b"".join(record.chunks()) if is_read else b""
