"""An encrypted archive's key, which is stored wrapped in one that is made from the passphrase."""

import json
import os
import unicodedata
from collections.abc import Callable
from pathlib import Path

from webkeep.model.errors import ArchiveError, UsageError

VARIABLE = "WEBKEEP_PASSPHRASE"
_FORMAT = "argon2id-aeskw-1"
_unlocked: dict[bytes, bytes] = {}
"""Keys by their key file's content, so that a process asks for a passphrase only once."""

ask: Callable[[Path], str] | None = None
"""Set by a program that can ask its user for an archive's passphrase."""


def wrapped(key: bytes, passphrase: str) -> bytes:
    """The content of a key file."""
    from cryptography.hazmat.primitives.keywrap import aes_key_wrap

    if not passphrase:
        raise UsageError("The passphrase must not be empty.")
    salt = os.urandom(16)
    sealed = aes_key_wrap(_stretched(passphrase, salt), key)
    content = json.dumps({"format": _FORMAT, "salt": salt.hex(), "key": sealed.hex()}).encode()
    _unlocked[content] = key
    return content


def unlock(path: Path, passphrase: str | None = None) -> bytes:
    from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap

    try:
        content = path.read_bytes()
        stored = json.loads(content)
        salt, key = bytes.fromhex(stored["salt"]), bytes.fromhex(stored["key"])
        if stored["format"] != _FORMAT or len(salt) != 16:
            raise ValueError("its format is unknown")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ArchiveError(f"Cannot read the key in {path}: {error}. Restore it from a backup.") from None
    if passphrase is not None or content not in _unlocked:
        passphrase = passphrase or os.environ.get(VARIABLE) or (ask and ask(path.parent))
        if not passphrase:
            raise ArchiveError(f"{path.parent} is encrypted. Put its passphrase in {VARIABLE}.")
        try:
            _unlocked[content] = aes_key_unwrap(_stretched(passphrase, salt), key)
        except InvalidUnwrap:
            raise ArchiveError(f"That is the wrong passphrase for {path.parent}.") from None
    return _unlocked[content]


def _stretched(passphrase: str, salt: bytes) -> bytes:
    """With the second set of parameters that RFC 9106 recommends."""
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    text = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    return Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=1 << 16).derive(text)
