"""Digests as other tools write them: in hex, base32 or base64."""

import base64
import hashlib

_SIZES = {"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}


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


def for_index(digest: str) -> str:
    """As CDX files have it: SHA-1 in base32 without its name."""
    algorithm, _, value = digest.partition(":")
    return base64.b32encode(bytes.fromhex(value)).decode() if algorithm == "sha1" else digest


class Check:
    """Compares bytes with a declared digest. With none that we know, anything holds."""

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
