"""Masks a credential in what was stored before it was recognized."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

from sqlalchemy import Connection, select

from webkeep.archive.archive import Archive
from webkeep.archive.captures import subject_of
from webkeep.archive.secrets.scrubbing import MOST_READ, for_a_plain_body, text_of
from webkeep.archive.storage import swap
from webkeep.db import log_rows
from webkeep.db.schema import captures, crawl_log, crawls, warc_files
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Exchange
from webkeep.model.headers import with_length_of
from webkeep.policy.masking import Secrets
from webkeep.warc import reader, records
from webkeep.warc.stream import bytes_between

_DIGEST = re.compile(rb"sha256:[\da-f]{64}")


def remask(
    archive: Archive,
    job: str,
    secrets_for: Callable[[str], Secrets],
    urls: Iterable[str] = (),
    mask_rows: Callable[[Connection], None] = lambda _: None,
) -> None:
    """Masks the files of a crawl or a recording in one atomic step, and its log too.

    The catalog forgets `urls`, wherever `mask_rows` has left them.
    """
    folder, rewriter = archive.folder, _Rewriter(archive, secrets_for)
    with folder.writing(), folder.turn():
        swap.finish(folder, archive.catalog)
        with archive.catalog.read() as connection:
            own = select(warc_files.c.name).where(warc_files.c.crawl == job, warc_files.c.length > 0)
            names = list(connection.scalars(own.order_by(warc_files.c.name)))
        swap.begin(folder)
        try:
            replaced = [name for name in names if rewriter.rewrite(name)]
            replaced += [name for name in rewriter.files_with_revisits() - {*names} if rewriter.rewrite(name)]
            if not (forgotten := sorted({*urls, *rewriter.urls})) and not replaced:
                return
            with folder.alone():
                swap.commit(folder, replaced, forgotten, [])
                # After a kill just here, finishing the swap drops those lines instead.
                with archive.catalog.write() as connection:
                    of_job = crawl_log.c.crawl_id.in_(select(crawls.c.id).where(crawls.c.name == job))
                    log_rows.rewrite(connection, lambda lines: map(rewriter.masked_line, lines), of_job)
                    mask_rows(connection)
        finally:
            shutil.rmtree(folder.draft_swap, ignore_errors=True)
        swap.finish(folder, archive.catalog)


class _Rewriter:
    def __init__(self, archive: Archive, secrets_for: Callable[[str], Secrets]) -> None:
        self.urls: set[str] = set()
        """Those that held a secret."""
        self._archive = archive
        self._secrets_for = secrets_for
        self._digests: dict[str, str] = {}
        """Maps the old digest of each changed payload to its new one."""

    def rewrite(self, name: str) -> bool:
        """Writes a masked copy of the file to the swap's folder, if anything in it changes."""
        folder = self._archive.folder
        with folder.open_warc(name) as file:
            if not any(anew for anew, *_ in self._scan(name, file)):
                return False
        path = swap.draft_of(folder, name)
        with folder.open_warc(name) as file, folder.open_warc(name) as source, folder.open(path, "xb") as out:
            for anew, start, end in self._scan(name, file):
                out.writelines([anew] if anew else bytes_between(source, start, end))
            out.flush()
            os.fsync(out.fileno())
        return True

    def masked_line(self, line: list[Any]) -> list[Any]:
        """Masks a line of the crawl log. Its digest follows the stored payload."""
        mask = self._secrets_for(line[log_rows.URL]).out_of_text
        return [
            self._digests.get(each) or of_text(mask, each) if isinstance(each, str) else each for each in line
        ]

    def files_with_revisits(self) -> set[str]:
        query = select(warc_files.c.name).join_from(captures, warc_files).where(captures.c.is_revisit)
        with self._archive.catalog.read() as connection:
            rows = connection.execute(query.add_columns(captures.c.digest)) if self._digests else ()
            return {name for name, digest in rows if digest in self._digests}

    def _scan(self, name: str, file: BinaryIO) -> Iterable[tuple[bytes | None, int, int]]:
        for item in reader.scan(file, lambda record: (self._masked(record), record.offset)):
            if isinstance(item, reader.Damage):
                raise ArchiveError(f"{name} is damaged at byte {item.offset}.")
            yield *item[0], item[1]

    def _masked(self, record: reader.Record) -> bytes | None:
        """None if it stays as it is."""
        if not record.target or record.remaining > MOST_READ:
            return None
        mask = self._secrets_for(subject_of(record.target)).out_of_text
        before = {
            name: value
            for name, value in record.fields
            if name not in ("Content-Length", "WARC-Block-Digest")
        }
        fields = {name: of_text(mask, value) for name, value in before.items()}
        head = b"" if record.type == "resource" else record.read_head()
        body = b"".join(record.chunks())
        new_head, new_body, digest = mask(head), body, fields.get("WARC-Payload-Digest", "")
        if record.type == "request":
            new_body = mask(body)
            new_head = with_length_of(new_body, new_head) if new_body != body else new_head
        elif record.type == "revisit" and digest in self._digests:
            new_head, fields["WARC-Payload-Digest"] = for_a_plain_body(new_head), self._digests[digest]
        elif record.type != "revisit":
            typed = head or b"\nContent-Type: " + fields.get("Content-Type", "").encode(errors="replace")
            text = text_of(Exchange(record.target, 0, b"", typed, 200, body))
            masked = (
                _DIGEST.sub(self._renewed, mask(text))
                if record.target.startswith("urn:pageinfo:")
                else mask(text)
            )
            if masked != text:
                new_head, new_body = for_a_plain_body(new_head), masked
                fields["WARC-Payload-Digest"] = self._digests[digest] = records.digest_of([masked])
        if fields.get("WARC-Target-URI") != before.get("WARC-Target-URI"):
            self.urls.add(subject_of(record.target))
        return (
            None
            if (fields, new_head, new_body) == (before, head, body)
            else records.record(fields, new_head + new_body)
        )

    def _renewed(self, digest: re.Match[bytes]) -> bytes:
        return self._digests.get(digest[0].decode(), digest[0].decode()).encode()


def of_text(mask: Callable[[bytes], bytes], text: str) -> str:
    return mask(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")
