"""Undoes content codings, in pieces of bounded size however well the input was compressed."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

import brotli
from zlib_ng import zlib_ng

from webkeep.model.exchange import CHUNK
from webkeep.model.headers import Headers

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP_MAGIC = b"\x1f\x8b"
_MAX_CODINGS = 5
_SURELY_NO_BOMB, _HIGHEST_RATIO = 64_000_000, 50
_SURELY_NO_INNER_BOMB = 4_000_000
"""Between two codings. Endless input to the next may give no output, so no reader's limit would end it."""
_PIECE = 1 << 16
_SIZE_LINE = re.compile(rb"(?:\r?\n)?([\da-fA-F]{1,15})[ \t]*(?:;[^\n]*)?\r?\n")
_LONGEST_SIZE_LINE = 256

Chunks = Iterable[bytes]


class CodingError(Exception):
    """The body is not what its Content-Encoding says."""


def codings_of(headers: Headers) -> list[str]:
    """Those that we know, in the order in which they were applied."""
    names = ",".join(headers.all("content-encoding")).lower().split(",")
    return [name for name in map(str.strip, names) if name in _DECODERS]


def decode(chunks: Chunks, headers: Headers) -> Iterator[bytes]:
    """Like browsers, it passes over a coding that it does not know, and over junk after the end."""
    decoders = [_DECODERS[name] for name in codings_of(headers)]
    if len(decoders) > _MAX_CODINGS:
        raise CodingError(f"more than {_MAX_CODINGS} content codings")
    for layer, decoder in enumerate(reversed(decoders), 1):
        is_last = layer == len(decoders)
        chunks = decoder(chunks) if is_last else _no_bomb(decoder, chunks, _SURELY_NO_INNER_BOMB)
    yield from _with_one_error_type(chunks)


def decode_leniently(chunks: Chunks, headers: Headers) -> Iterator[bytes]:
    """As far as it decodes, which is what a browser shows. But a bomb would take all its memory."""
    with suppress(CodingError):
        yield from decode_unless_bomb(chunks, headers)


def decode_unless_bomb(chunks: Chunks, headers: Headers) -> Iterator[bytes]:
    return _no_bomb(lambda coded: decode(coded, headers), chunks, _SURELY_NO_BOMB)


def _no_bomb(decoder: Callable[[Chunks], Iterator[bytes]], chunks: Chunks, harmless: int) -> Iterator[bytes]:
    taken = given = 0

    def counted() -> Iterator[bytes]:
        nonlocal taken
        for chunk in chunks:
            taken += len(chunk)
            yield chunk

    for piece in decoder(counted()):
        given += len(piece)
        if given > max(harmless, taken * _HIGHEST_RATIO):
            raise CodingError(f"it grows more than {_HIGHEST_RATIO} times")
        yield piece


def unzipped(chunks: Chunks) -> Iterator[bytes]:
    """The content of a file that may or may not be gzip."""
    return _with_one_error_type(_gunzip(chunks))


def dechunk(chunks: Chunks) -> Iterator[bytes]:
    """Takes off HTTP's chunk framing. From where there is none, the bytes pass as they are."""
    rest, data, position = iter(chunks), b"", 0
    while True:
        while len(data) - position < _LONGEST_SIZE_LINE and (more := next(rest, None)) is not None:
            data, position = data[position:] + more, 0
        line = _SIZE_LINE.match(data, position, position + _LONGEST_SIZE_LINE)
        if not line:
            yield from chain([data[position:]], rest)
            return
        wanted, position = int(line[1], 16), line.end()
        if not wanted:
            return
        while wanted > len(data) - position:
            yield data[position:]
            wanted -= len(data) - position
            if (more := next(rest, None)) is None:
                return
            data, position = more, 0
        yield data[position : position + wanted]
        position += wanted


def read_up_to(chunks: Chunks, limit: int) -> tuple[bytes, CodingError | None]:
    """Reads until past `limit` or to the end. A broken body gives what came before the break."""
    parts, size = [], 0
    try:
        for chunk in chunks:
            parts.append(chunk)
            size += len(chunk)
            if size > limit:
                break
    except CodingError as error:
        return b"".join(parts), error
    return b"".join(parts), None


def _with_one_error_type(chunks: Chunks) -> Iterator[bytes]:
    try:
        yield from chunks
    except (zlib_ng.error, brotli.error, zstd.ZstdError) as error:  # type: ignore[misc]
        raise CodingError(str(error)) from None


def _gunzip(chunks: Chunks) -> Iterator[bytes]:
    """Passes through a body that is not gzip at all, as servers that mislabel theirs need."""
    start, chunks = _peek(chunks)
    yield from _inflate(chunks, 31) if start.startswith(GZIP_MAGIC) else chunks


def _deflate(chunks: Chunks) -> Iterator[bytes]:
    start, chunks = _peek(chunks)
    has_zlib_header = len(start) > 1 and start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0
    yield from _inflate(chunks, 15 if has_zlib_header else -15)


def _inflate(chunks: Chunks, window_bits: int) -> Iterator[bytes]:
    inflater = zlib_ng.decompressobj(window_bits)
    for data in _in_pieces(chunks):
        while data:
            if inflater.eof:
                if window_bits != 31 or not GZIP_MAGIC.startswith(data[:2]):
                    return
                inflater = zlib_ng.decompressobj(window_bits)
            yield inflater.decompress(data, CHUNK)
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    yield inflater.flush()


def _brotli(chunks: Chunks) -> Iterator[bytes]:
    decompressor = brotli.Decompressor()
    for data in chunks:
        yield decompressor.process(data, output_buffer_limit=CHUNK)
        while not decompressor.is_finished():
            output = decompressor.process(b"", output_buffer_limit=CHUNK)
            if not output and decompressor.can_accept_more_data():
                break
            yield output
        if decompressor.is_finished():
            return


def _zstd(chunks: Chunks) -> Iterator[bytes]:
    decompressor = zstd.ZstdDecompressor()
    for data in _in_pieces(chunks):
        while data or not (decompressor.needs_input or decompressor.eof):
            if decompressor.eof:
                decompressor = zstd.ZstdDecompressor()
            yield decompressor.decompress(data, CHUNK)
            data = decompressor.unused_data


def _in_pieces(chunks: Chunks) -> Iterator[bytes]:
    """A decompressor copies all the rest of its input at the end of each member."""
    return (chunk[start : start + _PIECE] for chunk in chunks for start in range(0, len(chunk), _PIECE))


def _peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    rest, start = iter(chunks), b""
    while len(start) < 2 and (chunk := next(rest, None)) is not None:
        start += chunk
    return start, chain([start], rest)


_DECODERS: dict[str, Callable[[Chunks], Iterator[bytes]]] = {
    "gzip": _gunzip,
    "x-gzip": _gunzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
