"""Reads seeds from a list, or from a table with a column of addresses."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from urllib.parse import urljoin

from webkeep.model.errors import UsageError
from webkeep.model.textfile import read_text

_SEPARATORS = "\t;,|"
# Not a column named "#", a rank such as "#1", or a spreadsheet's error such as "#N/A".
_COMMENT = re.compile(r'\s*"?#(?!(?:\d*|N/A|[A-Z/0]+[!?])"?[,;\t|])')
_MOST_TITLE_LINES = 20
_MOST_COLUMNS = 1000
_JUDGED_ROWS = 1000
# The best name first: a ranking may have a column of site names beside its column of URLs.
_COLUMN_NAMES = [
    re.compile(rf"(?P<qualifier>[\w ]*[ _-])??(?:{words})(?:e?s)?", re.IGNORECASE)
    for words in (
        "url|uri",
        "seed|address|link|origin",
        "domain|domain[ _-]?name|host|host[ _-]?name",
        "(?:web ?)?site",
    )
]
_ADDRESS = re.compile(
    r"[a-z][\w+.-]*://.*|(?:(?:[\w-]+\.)+[^\W\d_][\w-]+\.?|\d+(?:\.\d+){3}|localhost|[\w-]+(?=:\d+(?:/|$)))"
    r"(?::\d+)?(?:[/?#].*)?",
    re.IGNORECASE,
)

Line = tuple[int, str]
Row = tuple[int, list[str]]


def read_seed_file(path: Path, base: str = "") -> list[Line]:
    """Each seed as it is written, or else resolved against `base`, with the number of its line."""
    lines = list(enumerate(read_text(path, is_lenient=True).split("\n"), 1))
    try:
        if "://" in base:  # Any line may then be an address, so none is passed over as a title.
            seeds = [(number, _resolved(base, text)) for number, text in _whole_lines(lines)]
        else:
            seeds = _under_heading(path, lines) or _without_heading(path, lines)
    except csv.Error as error:
        raise UsageError(f"Cannot read {path} as a table: {error}. Check its quotation marks.") from None
    if not seeds:
        raise UsageError(f"{path} holds no web address. Put one on each line, or in a column named 'url'.")
    return seeds


def _resolved(base: str, text: str) -> str:
    """What cannot be resolved stays as it is, so that the message about it can quote it."""
    with suppress(ValueError):
        return urljoin(base, text)
    return text


def _under_heading(path: Path, lines: list[Line]) -> list[Line] | None:
    for number, line in islice(_written(lines), _MOST_TITLE_LINES):
        if _holds_address(line):
            break
        separator = max(_SEPARATORS, key=line.count)
        heading = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        names = [name.strip(" :\xa0") for name in heading]
        if sum(map(bool, names)) < 2:
            continue  # A title, or the heading of a plain list.
        below = lines[number:]
        for pattern in _COLUMN_NAMES:
            matches = list(map(pattern.fullmatch, names[:_MOST_COLUMNS]))
            columns = [column for column, match in enumerate(matches) if match]
            columns = [column for column in columns if " " not in names[column]] or columns
            columns = [c for c in columns if any(_addresses(_column(_rows(below, separator), c)))]
            # "Domain" comes before "IDN_Domain".
            columns = [c for c in columns if (match := matches[c]) and not match["qualifier"]] or columns
            if len(columns) > 1:
                both = " and ".join(f"'{names[column]}'" for column in columns)
                raise UsageError(
                    f"{path} has addresses in the columns {both}. Keep one, and rename the rest."
                )
            if columns:
                cells = _column(_rows(below, separator), columns[0])
                return [(number, cell) for number, cell in cells if cell != names[columns[0]]]
    return None


def _without_heading(path: Path, lines: list[Line]) -> list[Line]:
    titles = list(takewhile(lambda line: not _holds_address(line[1]), _written(lines)))
    last, title = titles[-1] if titles else (0, "")
    lines = lines[last:]
    if title.strip().lower() in ("url", "urls"):  # The heading of a single column.
        return _whole_lines(lines)
    for separator in _SEPARATORS:
        rows = _rows(lines, separator) if _may_separate(separator, lines) else ()
        if sample := list(islice((row for row in rows if len(row[1]) > 1), _JUDGED_ROWS)):
            column = _likeliest_column(path, sample, separator)
            if column is None:
                break
            # An address alone on its line counts, in whichever column the others are.
            filled = (
                (number, cells * (column + 1) if len(cells) == 1 and _holds_address(cells[0]) else cells)
                for number, cells in _rows(lines, separator)
            )
            return list(_column(filled, column))
    return _whole_lines(lines)


def _may_separate(separator: str, lines: list[Line]) -> bool:
    """A tab is in no address, so one after a cell is enough. Others must be on each line but for notes."""
    if separator == "\t":
        return any("\t" in _uncommented(line) for _, line in _written(lines))
    return all(separator in line or not _holds_address(line) for _, line in _written(lines))


def _likeliest_column(path: Path, rows: list[Row], separator: str) -> int | None:
    """None if the separator is rather a part of each URL."""
    split = [cells for _, cells in rows]
    if separator != "\t" and all(
        re.fullmatch(rf"(?>[^\s{separator}]*?[^/\s{separator}][/?][^/\s])\S*[^{separator}]", line)
        for line in map(separator.join, split)
    ):
        if len(split) == 1 or len(set(map(len, split))) > 1:
            return None
        raise UsageError(
            f"Every line of {path} has a '{separator}', which could be part of the URL or end a column. "
            "Add a first line that names the columns, or put each URL in double quotes."
        )
    columns = [_column(rows, column) for column in range(min(len(split[0]), _MOST_COLUMNS))]
    scores = [sum(1 + ("://" in cell) for cell in _addresses(column)) for column in columns]
    if scores.count(max(scores)) > 1:
        raise UsageError(f"{path} has several columns of addresses. Add a first line that names one 'url'.")
    return scores.index(max(scores))


def _addresses(column: Iterable[Line]) -> Iterator[str]:
    return (cell for _, cell in column if _ADDRESS.fullmatch(cell))


def _whole_lines(lines: list[Line]) -> list[Line]:
    return [(number, _uncommented(line).rstrip(_SEPARATORS).strip('"')) for number, line in _written(lines)]


def _written(lines: list[Line]) -> Iterator[Line]:
    return (line for line in lines if _is_written(line[1]))


def _is_written(line: str) -> bool:
    return bool(line.strip(_SEPARATORS + ' "\xa0')) and not _COMMENT.match(line)


def _uncommented(line: str) -> str:
    return (re.split(r"\s#", line)[0] if "#" in line else line).strip()


def _holds_address(line: str) -> bool:
    cells = re.split(rf"[{_SEPARATORS}]|\s#", line)
    return any(_ADDRESS.fullmatch(cell.strip().strip('"')) for cell in cells)


def _rows(lines: list[Line], separator: str) -> Iterator[Row]:
    row: list[Line] = []

    def fed() -> Iterator[str]:
        for number, line in lines:
            if row or _is_written(line):  # Inside a quoted cell, no line is blank or a comment.
                row.append((number, line + "\n"))
                yield row[-1][1]

    for cells in csv.reader(fed(), delimiter=separator, skipinitialspace=True):
        try:
            if len(row) > 1:  # A stray quote would swallow the rows after it.
                next(csv.reader(dict(row).values(), delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise csv.Error(f"a quotation mark on line {row[0][0]} is not closed") from None
        yield row[-1][0], cells
        row.clear()


def _column(rows: Iterable[Row], column: int) -> Iterator[Line]:
    stripped = ((number, cells[column].strip()) for number, cells in rows if column < len(cells))
    return ((number, cell) for number, cell in stripped if cell)
