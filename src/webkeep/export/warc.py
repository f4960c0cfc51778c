"""Writes a choice of captures as one WARC file that needs no other, and that other tools replay rightly."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.ingest.reading import head_and_payload
from webkeep.archive.packing import lasting_fields, not_modified, pointer_to, without_chunking
from webkeep.archive.recoding import describing
from webkeep.archive.requests import request_of
from webkeep.export.choice import Choice
from webkeep.extract import coding
from webkeep.model.errors import ArchiveError
from webkeep.model.headers import Headers, status_of
from webkeep.warc import digests, records
from webkeep.warc.reader import Record, read_record
from webkeep.warc.stream import BrokenStreamError, bytes_between

_PORTABLE_CODINGS = ("", "gzip", "br")
"""Content codings. ReplayWeb.page shows any other as noise."""
_NO_CODING, _GZIP = Headers(b""), Headers(b"\nContent-Encoding: gzip")


class _Original(NamedTuple):
    """A payload as it was written."""

    record_id: str
    url: str
    time: int
    digest: str
    decoded_size: int | None


class WarcWriter:
    """A record that needs no change is copied byte for byte."""

    def __init__(self, archive: Archive, choice: Choice, algorithm: digests.Algorithm = "sha256") -> None:
        self._archive, self._choice, self._algorithm = archive, choice, algorithm
        self._digest_of = digests.sha1_of if algorithm == "sha1" else records.digest_of
        choice.tables.run(f"CREATE TABLE originals (stored PRIMARY KEY, {', '.join(_Original._fields)})")

    def write(self, out: BinaryIO, name: str, about: records.Fields, is_gzip: bool = True) -> None:
        def put(members: Iterable[bytes]) -> None:
            out.writelines(members if is_gzip else coding.decode(iter(members), _GZIP))

        marks = records.PRIVATE if self._choice.is_private else {}
        put([records.warcinfo(" ".join(name.split()), {**about, **marks})])
        for capture, previous_end in self._choice.in_order():
            try:
                with self._archive.folder.open_warc(capture.file) as file:
                    put(self._pair(file, capture, previous_end))
            except (BrokenStreamError, coding.CodingError, FileNotFoundError, PermissionError) as error:
                why = error.strerror if isinstance(error, OSError) else error
                raise ArchiveError(
                    f"Cannot read {capture.file}: {why}. Restore it, or run 'webkeep reindex'."
                ) from None

    def _pair(self, file: BinaryIO, capture: Capture, previous_end: int) -> Iterator[bytes]:
        """The request comes second and names the response, which is how indexers join them."""
        record = read_record(file, capture.offset)
        is_a_variant = capture in self._choice.variants
        target = records.variant_target(capture.url) if is_a_variant else {"WARC-Target-URI": record.target}
        yield from self._response(file, record, capture, target, is_a_variant)
        if stored := request_of(self._archive, capture, previous_end):
            request = read_record(file, stored.offset)
            if record.ids[0] in request.ids[1:] and request.stated_target == target["WARC-Target-URI"]:
                yield from bytes_between(file, stored.offset, stored.offset + stored.length)
            else:
                changed = {"WARC-Concurrent-To": record.ids[0], **target}
                yield from records.with_fields(request.header, request.chunks(), changed)

    def _response(
        self, file: BinaryIO, record: Record, capture: Capture, target: dict[str, str], is_a_variant: bool
    ) -> Iterator[bytes]:
        head = head_and_payload(record)[0] if urls.is_http(capture.url) and record.type != "resource" else b""
        fields = lasting_fields(record.fields) | target
        if capture.is_revisit:
            fields |= not_modified(head) if status_of(head) == 304 else {}
            head = self._archive.head(capture) if urls.is_http(capture.url) else b""
            row = next(
                self._choice.tables.run("SELECT * FROM originals WHERE stored = ?", capture.digest), None
            )
            if row:
                return iter([_revisit(_Original(*row[1:]), fields, head)])
        payload: Callable[[], Iterator[bytes]] = partial(self._archive.payload, capture)
        decoded_size = self._decoded_size(capture, Headers(head))
        if decoded_size is not None:
            payload = partial(self._archive.content, capture)
            fields, head = _as_decoded(fields | {"Webkeep-Stored-Digest": capture.digest}, head, decoded_size)
            self._choice.report.decoded += 1
        digest = record.fields.get("warc-payload-digest")
        is_rewritten = capture.is_revisit or decoded_size is not None
        if is_rewritten or (self._algorithm == "sha1" and not digest.startswith("sha1:")):
            digest, is_rewritten = self._digest_of(payload()), True
        # Other tools find an original by a GET of its URL.
        if capture.method == "GET" and not is_a_variant and self._choice.is_revisited(capture.digest):
            original = _Original(
                record.ids[0], capture.url, capture.time, digest or capture.digest, decoded_size
            )
            self._choice.tables.run(
                "INSERT OR IGNORE INTO originals VALUES (?, ?, ?, ?, ?, ?)", capture.digest, *original
            )
        if is_rewritten:
            kind = {"WARC-Type": "response" if head else "resource", "WARC-Truncated": capture.truncated}
            size = capture.size if decoded_size is None else decoded_size
            return records.streamed(
                kind | fields | {"WARC-Payload-Digest": digest}, without_chunking(head), payload, size
            )
        if record.stated_target == target["WARC-Target-URI"]:
            return bytes_between(file, capture.offset, capture.offset + capture.length)
        again = read_record(file, capture.offset)
        return records.with_fields(again.header, again.chunks(), target)

    def _decoded_size(self, capture: Capture, headers: Headers) -> int | None:
        """None if it stays as it is, as it also does if it cannot be decoded."""
        if (
            ",".join(coding.codings_of(headers)) not in _PORTABLE_CODINGS
            and capture.size
            and capture.status != 206
        ):
            with suppress(coding.CodingError):
                return sum(map(len, coding.decode_unless_bomb(self._archive.payload(capture), headers)))
        return None


def _revisit(original: _Original, fields: dict[str, str], head: bytes) -> bytes:
    if original.decoded_size is not None:
        fields, head = _as_decoded(fields, head, original.decoded_size)
    pointer = pointer_to(original.url, original.time, original.digest, "Webkeep-Not-Modified" in fields)
    return records.record(pointer | {"WARC-Refers-To": original.record_id} | fields, head)


def _as_decoded(fields: dict[str, str], head: bytes, size: int) -> tuple[dict[str, str], bytes]:
    undone = {"Webkeep-Decoded": ", ".join(coding.codings_of(headers := Headers(head)))}
    return fields | undone, describing(head, headers, _NO_CODING, size)
