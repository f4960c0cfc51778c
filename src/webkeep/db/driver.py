"""SQLite, or SQLCipher for an encrypted archive."""

import sqlite3
from pathlib import Path
from typing import Any

from webkeep import sealed

COMPACTION = ("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)")
"""These leave no trace of deleted rows, in the database or in its journal."""
_LOCK_PATIENCE = 120


def driver(key: bytes | None) -> Any:
    if key is None:
        return sqlite3
    from sqlcipher3 import dbapi2

    return dbapi2


def key_literal(key: bytes) -> str:
    return f"\"x'{sealed.derived(key, b'sqlcipher').hex()}'\""


def connect(path: Path, key: bytes | None, is_immutable: bool = False) -> sqlite3.Connection:
    name = path.resolve().as_uri() + "?immutable=1" * is_immutable
    connection: sqlite3.Connection = driver(key).connect(
        name, uri=True, timeout=_LOCK_PATIENCE, isolation_level=None, check_same_thread=False
    )
    if key:
        for pragma in ("cipher_log_level=NONE", f"key={key_literal(key)}", "temp_store=MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
    return connection
