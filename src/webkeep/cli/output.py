"""Prints text, tables, JSON and CSV, such that nothing from a site can act on a terminal or a spreadsheet."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from webkeep.cli.common import DEFAULT_ARCHIVE
from webkeep.model.address import Address
from webkeep.model.errors import WebkeepError
from webkeep.model.harmless import harmless, write_csv

_MEASURED_ROWS = 500
_WIDEST_COLUMN = 80

Row = Mapping[str, object]


def say(text: str = "") -> None:
    print(harmless(text))


def warn(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


def print_marked(pieces: Sequence[str]) -> None:
    """Every second piece is bold on a terminal."""
    bold = "\x1b[1m{}\x1b[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else "{}"
    print(
        "".join((bold if index % 2 else "{}").format(harmless(piece)) for index, piece in enumerate(pieces))
    )


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_csv(columns: Sequence[str], rows: Iterable[Row], file: TextIO | None = None) -> None:
    write_csv(file or sys.stdout, columns, ([row[column] for column in columns] for row in rows))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str] = ()) -> None:
    """Streams the rows, with columns as wide as the first of them need. Nothing is cut off."""
    rows = iter(rows)
    first = [headings, *islice(rows, _MEASURED_ROWS)]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*first, strict=True)]
    for row in chain(first, rows):
        cells = zip(headings, row, widths, strict=True)
        say("  ".join(cell.rjust(n) if name in right else cell.ljust(n) for name, cell, n in cells).rstrip())


def request_in_words(method: str, url: str, device: str | None) -> str:
    return f"{method} " * (method != "GET") + url + " (as a phone)" * bool(device)


def command_line(archive: Address, *words: str) -> str:
    """A webkeep command on this archive, quoted for the user's shell."""
    usual = Address.of(os.environ.get("WEBKEEP_ARCHIVE") or DEFAULT_ARCHIVE)
    arguments = [*words, *(() if archive == usual else ("-a", str(archive)))]
    program = os.environ.get("WEBKEEP_COMMAND", "webkeep")  # Set by scripts/run.
    return for_the_shell([program, *arguments])


def for_the_shell(words: Sequence[str]) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(words)


def write_output(path: Path, content: bytes) -> None:
    """To the file that -o names."""
    try:
        path.write_bytes(content)
    except OSError as error:
        raise WebkeepError(f"Cannot write {path}: {error.strerror}. Choose another file.") from None
