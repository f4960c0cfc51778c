"""Text from sites, made safe for terminals and spreadsheets."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_not_a_formula, row) for row in rows)


def _not_a_formula(value: object) -> object:
    if not isinstance(value, str):
        return value
    return harmless("'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value)
