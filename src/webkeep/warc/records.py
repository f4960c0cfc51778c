"""Makes WARC 1.1 records, each a gzip member of its own."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import deflate
from zlib_ng import zlib_ng

from webkeep.model import clock
from webkeep.model.exchange import Body, chunks_of, size_of
from webkeep.model.spool import Spooled
from webkeep.model.version import VERSION

IDENTICAL_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
PRIVATE = {"webkeep-private": "yes"}
"""In the warcinfo of a file that holds a recording, or what was captured with credentials."""
VARIANT_MARK = ";webkeep-variant"
"""Ends the path of a record that other tools are not to find. In a query, fuzzy matching would ignore it."""
_LEVEL = 3
_GZIP = 31
_END = b"\r\n\r\n"
_SAMPLE = 1 << 16

Fields = Mapping[str, str | None]
"""A record's named fields, in order. Those without a value are left out."""


def new_record_id() -> str:
    """A random (version 4) UUID, made in a third of the time that the uuid module takes."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"<urn:uuid:{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}>"


def digest_of(chunks: Iterable[bytes]) -> str:
    """SHA-256, since pairs of files with one SHA-1 are public, and a digest decides what is stored."""
    state = hashlib.sha256()
    for chunk in chunks:
        state.update(chunk)
    return "sha256:" + state.hexdigest()


def record(fields: Fields, *block: bytes) -> bytes:
    """Its block may come in parts, which are then copied only once."""
    return compressed(_header(fields, sum(map(len, block)), digest_of(block)), *block)


def compressed(*header_and_block: bytes) -> bytes:
    whole = b"".join([*header_and_block, _END])
    # On a small page, libdeflate's quickest level takes half of zlib-ng's time for the same size.
    return bytes(deflate.gzip_compress(whole, 1 if len(whole) < _SAMPLE // 2 else _level_for(whole)))


def record_with_body(fields: Fields, head: bytes, body: Body) -> Body:
    """A record whose block is `head` and then `body`. For a body in a file, it is a file beside it."""
    if isinstance(body, bytes):
        return record(fields, head, body)

    packed, level = body.beside(".gz"), _level_for(_middle_of(body))
    with packed.open("wb") as file:
        file.writelines(streamed(fields, head, lambda: chunks_of(body), size_of(body), level))
    return packed


def streamed(
    fields: Fields, head: bytes, body: Callable[[], Iterable[bytes]], size: int, level: int = _LEVEL
) -> Iterator[bytes]:
    """A record of any size. `body` is read twice, since the digest comes first."""
    header = _header(fields, len(head) + size, digest_of(chain([head], body())))
    return _gzipped(chain([header, head], body(), [_END]), level)


def variant_target(url: str) -> dict[str, str]:
    """The fields of a marked record. The second tells our mark from a path that really ends so."""
    marked = re.sub(r"(?=[?#]|$)", VARIANT_MARK, url, count=1)
    return {"WARC-Target-URI": marked, "Webkeep-Variant-Mark": "yes"}


def with_fields(header: bytes, block: Iterable[bytes], changed: Mapping[str, str]) -> Iterator[bytes]:
    """A copy of a record, with some fields changed and the same block."""
    version, *lines = header.rstrip().splitlines(keepends=True)
    names = {name.lower().encode() for name in changed}
    kept = [line for line in lines if line.partition(b":")[0].strip().lower() not in names]
    start = version + _lines(changed).encode(errors="surrogateescape")
    return copy_of(start + b"".join(kept).rstrip() + _END, block, is_gzip=True)


def copy_of(header: bytes, block: Iterable[bytes], is_gzip: bool) -> Iterator[bytes]:
    """Another file's record, byte for byte."""
    pieces = chain([header], block, [_END])
    return _gzipped(pieces, _LEVEL) if is_gzip else pieces


def warcinfo(filename: str, about: Fields) -> bytes:
    fields = {
        "WARC-Type": "warcinfo",
        "WARC-Record-ID": new_record_id(),
        "WARC-Date": clock.iso(clock.now()),
        "WARC-Filename": filename,
        "Content-Type": "application/warc-fields",
    }
    described = {"software": f"webkeep/{VERSION}", "format": "WARC File Format 1.1", **about}
    return record(fields, _lines(described).encode(errors="surrogateescape"))


def _gzipped(pieces: Iterable[bytes], level: int) -> Iterator[bytes]:
    packer = zlib_ng.compressobj(level, wbits=_GZIP)
    yield from map(packer.compress, pieces)
    yield packer.flush()


def _header(fields: Fields, length: int, digest: str) -> bytes:
    of_block = f"WARC-Block-Digest: {digest}\r\nContent-Length: {length}\r\n"
    return f"WARC/1.1\r\n{_lines(fields)}{of_block}\r\n".encode(errors="surrogateescape")


def _lines(fields: Fields) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in fields.items() if value])


def _level_for(data: bytes) -> int:
    """0 for data that is compressed already, such as video. It would cost twenty times the CPU."""
    if len(data) < 4 * _SAMPLE:
        return _LEVEL
    sample = b"".join(data[start : start + _SAMPLE // 4] for start in range(0, len(data), len(data) // 4))
    return 0 if len(zlib_ng.compress(sample, _LEVEL)) > 0.98 * len(sample) else _LEVEL


def _middle_of(body: Spooled) -> bytes:
    with body.open("rb") as file:
        file.seek(body.size() // 2)
        return file.read(8 * _SAMPLE)
