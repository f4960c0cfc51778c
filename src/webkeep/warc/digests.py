"""Digests as other tools write them: in hex, base32 or base64."""

import base64
import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Algorithm = Literal["sha256", "sha1"]
_SIZES = {"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}


@lru_cache(maxsize=8)  # Each record's digest is read several times.
def normalize(declared: str) -> str | None:
    """`algorithm:hex`, or None if it is no digest that we know."""
    algorithm, _, value = declared.strip().partition(":")
    algorithm, value = algorithm.lower().replace("-", ""), value.rstrip("=")
    size = _SIZES.get(algorithm, 0)
    try:
        if size and len(value) == size * 2:
            raw = bytes.fromhex(value)
        elif size and len(value) == -(-size * 8 // 5):
            raw = base64.b32decode(value.upper() + "=" * (-len(value) % 8))
        else:
            raw = base64.urlsafe_b64decode(value + "==")
    except ValueError:
        return None
    return f"{algorithm}:{raw.hex()}" if size and len(raw) == size else None


def in_base32(declared: str) -> str:
    """For indexes. OutbackCDX reads every digest as base32, and would corrupt one in hex."""
    algorithm, _, value = (normalize(declared) or "").partition(":")
    return f"{algorithm}:{base64.b32encode(bytes.fromhex(value)).decode()}" if value else declared


def for_index(digest: str) -> str:
    """As CDX files have it, without its algorithm's name."""
    return in_base32(digest).rpartition(":")[2]


def sha1_of(chunks: Iterable[bytes]) -> str:
    state = hashlib.sha1(usedforsecurity=False)
    for chunk in chunks:
        state.update(chunk)
    return in_base32("sha1:" + state.hexdigest())


class Check:
    """Compares bytes with a declared digest. A missing or unknown digest always holds."""

    def __init__(self, declared: str) -> None:
        self.expected = normalize(declared)
        algorithm = (self.expected or "").partition(":")[0]
        self._state = hashlib.new(algorithm, usedforsecurity=False) if algorithm else None

    def update(self, data: bytes) -> None:
        if self._state:
            self._state.update(data)

    @property
    def holds(self) -> bool:
        return not (self._state and self.expected) or self.expected.endswith(self._state.hexdigest())
