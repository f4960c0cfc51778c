"""Many rows in one statement. As JSON they cost far less to send than as arrays."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import TextClause, text

_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


def as_json(rows: Iterable[Mapping[str, object]]) -> str:
    written = json.dumps(list(rows), ensure_ascii=False, default=lambda data: "\\x" + data.hex())
    return _NUL.sub("\\1\ufffd", written) if "\\u0000" in written else written


def given(table: str) -> str:
    """The parameter `rows`, as a table of the same shape."""
    return f"json_populate_recordset(CAST(NULL AS {table}), CAST(:rows AS json))"


def inserting(table: str, columns: Sequence[str], more: str = "") -> TextClause:
    """Passes over rows that are there. They are numbered as given, and inserted in the order in which every
    node does, so that no two wait for each other.
    """
    names = ", ".join(columns)
    return text(
        f"""WITH new AS MATERIALIZED (SELECT nextval('{table}_id_seq') AS id, {names} FROM {given(table)})
        INSERT INTO {table} (id, {names}) SELECT * FROM new ORDER BY fingerprint
        ON CONFLICT DO NOTHING {more}"""
    )


def locking(table: str) -> str:
    """A first clause that locks the rows of `ids`, in the order in which every node does."""
    return (
        f"WITH locked AS MATERIALIZED (SELECT id, CAST(xmin AS text) AS version FROM {table} "
        "WHERE id = ANY(CAST(:ids AS bigint[])) ORDER BY id FOR UPDATE)"
    )
