"""Encrypted files that can be appended to and read from anywhere. `docs/encryption.md` gives the format."""

import errno
import io
import os
import struct
from bisect import bisect_right
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple, cast

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MAGIC = b"webkeep\x01"
BLOCK = 1 << 16
_START = len(MAGIC) + 16
_HEAD = struct.Struct(">QI12s")
"""Where a frame's content belongs, its length, and its nonce."""
_OVERHEAD = _HEAD.size + 16

Mode = Literal["rb", "r+b", "wb", "xb"]


class AlteredError(OSError):
    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBADMSG, "its encrypted bytes have been changed or damaged", str(path))


def open_file(path: Path, mode: Mode, key: bytes | None, is_lenient: bool = False) -> BinaryIO:
    """An ordinary file if there is no key. A lenient reader gets zeros in place of what was altered."""
    if key is None:
        return path.open(mode, buffering=-1 if mode == "rb" else 1 << 20)
    raw = _Encrypted(path, mode, key, is_lenient)
    return cast(BinaryIO, io.BufferedReader(raw) if mode == "rb" else io.BufferedWriter(raw, BLOCK))


def size_of_file(path: Path, key: bytes | None) -> int:
    """The size of its content, which for an encrypted file is less than its size on disk."""
    if key is None:
        return path.stat().st_size
    with open_file(path, "rb", key, is_lenient=True) as file:
        return file.seek(0, os.SEEK_END)


def derived(key: bytes, purpose: bytes) -> bytes:
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    return HKDF(SHA256(), 32, None, purpose).derive(key)


def boxed(key: bytes, content: bytes) -> bytes:
    """Encrypts a small value that is kept outside a file."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return (nonce := os.urandom(12)) + AESGCM(key).encrypt(nonce, content, None)


def unboxed(key: bytes, box: bytes) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return AESGCM(key).decrypt(box[:12], box[12:], None)
    except InvalidTag:
        raise OSError(errno.EBADMSG, "It was encrypted with another key") from None


class _Frame(NamedTuple):
    place: int
    """Its offset in the encrypted file."""
    start: int
    end: int
    """`start` and `end` are offsets in the decrypted content."""
    stored: bytes


class _Encrypted(io.RawIOBase):
    """Each block starts with a frame, so a search finds any offset. Appending never rewrites a byte."""

    def __init__(self, path: Path, mode: Mode, key: bytes, is_lenient: bool) -> None:
        from cryptography.hazmat.primitives.ciphers import aead

        self._path, self._is_lenient = path, is_lenient
        self._file = path.open({"wb": "w+b", "xb": "x+b"}.get(mode, mode), buffering=0)
        if mode in ("wb", "xb"):
            self._file.write(MAGIC + os.urandom(_START - len(MAGIC)))
        self._cipher: AESGCM = aead.AESGCM(derived(key, self._bytes_at(0, _START)))
        self._position = 0
        self._end = 0 if mode in ("wb", "xb") else None
        self._decrypted = (0, b"")

    def readable(self) -> bool:
        return True

    writable = seekable = readable

    def fileno(self) -> int:
        return self._file.fileno()

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._size() if whence == os.SEEK_END else self._position * whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, content = self._decrypted
        if not start <= self._position < start + len(content):
            start, content = self._decrypted = self._content_at(self._position)
        piece = content[self._position - start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def write(self, data: Any) -> int:
        """Whatever lay beyond this position is dropped."""
        if self._position != self._end:
            self.truncate(self._position)
        room = BLOCK - self._file.seek(0, os.SEEK_END) % BLOCK
        padding = bytes(room if room <= _OVERHEAD else 0)
        content = bytes(data[: (BLOCK if padding else room) - _OVERHEAD])
        nonce = os.urandom(12)
        head = _HEAD.pack(self._position, len(content), nonce)
        frame = padding + head + self._cipher.encrypt(nonce, content, head)
        self._end = None
        if self._file.write(frame) != len(frame):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._position = self._end = self._position + len(content)
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        size, position = self._position if size is None else size, self._position
        kept = [frame for frame in self._frames(self._block_of(size - 1)) if frame.start < size]
        last = kept[-1] if kept else _Frame(_START, 0, 0, b"")
        rest = self._opened(last)[: size - last.start] if last.end > size else b""
        self._file.truncate(last.place + (0 if rest else len(last.stored)))
        self._decrypted, self._position = (0, b""), size - len(rest)
        self._end = self._position
        if rest:
            self.write(rest)
        self._position = position
        return size

    def _size(self) -> int:
        for block in range(self._blocks() - 1, -1, -1):
            if frames := self._frames(block):
                return frames[-1].end
        return 0

    def _content_at(self, position: int) -> tuple[int, bytes]:
        block = self._block_of(position)
        for frame in self._frames(block):
            if frame.start <= position < frame.end:
                return frame.start, self._opened(frame)
        if position >= self._size():
            return position, b""
        if not self._is_lenient:
            raise AlteredError(self._path)
        return position, bytes(min(max(self._start_of(block + 1) - position, 1), BLOCK))

    def _opened(self, frame: _Frame) -> bytes:
        from cryptography.exceptions import InvalidTag

        head = frame.stored[: _HEAD.size]
        try:
            return self._cipher.decrypt(head[-12:], frame.stored[_HEAD.size :], head)
        except InvalidTag:
            if self._is_lenient:
                return bytes(frame.end - frame.start)
            raise AlteredError(self._path) from None

    def _frames(self, block: int) -> list[_Frame]:
        """A block's whole frames, up to the first that is out of order. A crash may have torn the last."""
        data, at, frames = self._bytes_at(block * BLOCK, BLOCK), 0 if block else _START, list[_Frame]()
        while at + _OVERHEAD < len(data):
            start, length, _ = _HEAD.unpack_from(data, at)
            stored = data[at : at + _OVERHEAD + length]
            is_in_order = start == frames[-1].end if frames else start <= block * BLOCK
            if len(stored) < _OVERHEAD + length or not (length and is_in_order):
                break
            frames.append(_Frame(block * BLOCK + at, start, start + length, stored))
            at += len(stored)
        return frames

    def _block_of(self, position: int) -> int:
        """Content never lies before its own offset, so the search starts there."""
        first = min(max(position, 0) // BLOCK, max(self._blocks() - 1, 0))
        return bisect_right(range(self._blocks()), position, first + 1, key=self._start_of) - 1

    def _start_of(self, block: int) -> int:
        head = self._bytes_at(block * BLOCK, _HEAD.size)
        return (int.from_bytes(head[:8]) if len(head) == _HEAD.size else 0) or 1 << 64

    def _blocks(self) -> int:
        return -(-os.fstat(self.fileno()).st_size // BLOCK)

    def _bytes_at(self, place: int, size: int) -> bytes:
        self._file.seek(place)
        return bytes(self._file.read(size))
