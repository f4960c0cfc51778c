"""SQLite, or SQLCipher for an encrypted archive."""

import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from webkeep import encryption
from webkeep.model.errors import ArchiveError

_LEAST_VERSION = (3, 35)
"""The first with RETURNING. Where the system's is older, as on RHEL 9, SQLCipher's is used."""
_LOCK_PATIENCE = 120

if sys.version_info < (3, 12):
    # Otherwise sqlite3 raises and catches an error for each, which nearly doubles the cost of a row.
    sqlite3.register_adapter(type(None), dict[None, None]().get)
    sqlite3.register_adapter(bool, int)
    sqlite3.register_adapter(bytes, bytes)


def driver(key: bytes | None) -> Any:
    if key is None and sqlite3.sqlite_version_info >= _LEAST_VERSION:
        return sqlite3
    from sqlcipher3 import dbapi2

    return dbapi2


def key_literal(key: bytes) -> str:
    return f"\"x'{encryption.derived(key, b'sqlcipher').hex()}'\""


def connect(path: Path, key: bytes | None, is_immutable: bool = False) -> sqlite3.Connection:
    # Not a URI unless it must be: SQLite refuses one that names a host, as that of a Windows share does.
    name = f"{path.resolve().as_uri()}?immutable=1" if is_immutable else str(path.resolve())
    connection: sqlite3.Connection = driver(key).connect(
        name, uri=True, timeout=_LOCK_PATIENCE, isolation_level=None, check_same_thread=False
    )
    if key:
        for pragma in ("cipher_log_level=NONE", f"key={key_literal(key)}", "temp_store=MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
    return connection


def compact(execute: Callable[[str], Any], path: Path) -> None:
    """Leaves no trace of deleted rows, in the database or in its journal."""
    execute("VACUUM")
    # A reader that outlasts the timeout keeps the old pages alive, and SQLite says so only in this row.
    is_blocked, *_ = execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_blocked:
        raise ArchiveError(
            f"Another program is reading {path}, so what was purged is still in it. "
            "Close that program, and the next command finishes the purge."
        )
