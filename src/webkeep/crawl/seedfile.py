"""Reads seeds from a list, or from a table with a column of addresses."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from webkeep.model.errors import UsageError
from webkeep.model.textfile import read_text

_SEPARATORS = "\t;,|"
# Not a column named "#", a rank such as "#1", or a spreadsheet's error such as "#N/A".
_COMMENT = re.compile(r'\s*"?#(?!(?:\d*|N/A|[A-Z/0]+[!?])"?[,;\t|])')
_MOST_TITLE_LINES = 20
# The best name first: a ranking may have a column of site names beside its column of URLs.
_COLUMN_NAMES = [
    re.compile(rf"(?:[\w ]*[ _-])?(?:{words})(?:e?s)?", re.IGNORECASE)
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


def read_seed_file(path: Path) -> list[Line]:
    """Each seed as it is written, with the number of its line."""
    lines = [
        (number, line)
        for number, line in enumerate(read_text(path).splitlines(keepends=True), 1)
        if line.strip(_SEPARATORS + ' "\xa0\r\n') and not _COMMENT.match(line)
    ]
    try:
        seeds = _under_heading(path, lines) or _without_heading(path, lines)
    except csv.Error as error:
        raise UsageError(f"Cannot read {path} as a table: {error}. Check its quotation marks.") from None
    if not seeds:
        raise UsageError(f"{path} holds no web address. Put one on each line, or in a column named 'url'.")
    return seeds


def _under_heading(path: Path, lines: list[Line]) -> list[Line] | None:
    for index, (_, line) in enumerate(lines[:_MOST_TITLE_LINES]):
        if _holds_address(line):
            break
        separator = max(_SEPARATORS, key=line.count)
        names = [
            name.strip(" :\xa0")
            for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
        if sum(map(bool, names)) < 2:
            continue  # A title, or the heading of a plain list.
        for pattern in _COLUMN_NAMES:
            columns = [column for column, name in enumerate(names) if pattern.fullmatch(name)]
            columns = [column for column in columns if " " not in names[column]] or columns
            rows = list(_rows(lines[index + 1 :], separator)) if columns else []
            columns = [c for c in columns if any(_ADDRESS.fullmatch(cell) for _, cell in _column(rows, c))]
            if len(columns) > 1:
                both = " and ".join(f"'{names[column]}'" for column in columns)
                raise UsageError(
                    f"{path} has addresses in the columns {both}. Keep one, and rename the rest."
                )
            if columns:
                return [
                    (number, cell) for number, cell in _column(rows, columns[0]) if cell != names[columns[0]]
                ]
    return None


def _without_heading(path: Path, lines: list[Line]) -> list[Line]:
    first = next((index for index, (_, line) in enumerate(lines) if _holds_address(line)), len(lines))
    title, lines = lines[first - 1][1].strip() if first else "", lines[first:]
    if title.lower() in ("url", "urls"):  # The heading of a single column.
        return _whole_lines(lines)
    for separator in _SEPARATORS:
        rows = list(_rows(lines, separator)) if all(separator in line for _, line in lines) else []
        if rows and all(len(cells) > 1 for _, cells in rows):
            return _likeliest_column(path, rows, separator) or _whole_lines(lines)
    return _whole_lines(lines)


def _likeliest_column(path: Path, rows: list[tuple[int, list[str]]], separator: str) -> list[Line] | None:
    """None if the separator is rather a part of each URL."""
    joined = [separator.join(cells) for _, cells in rows]
    if separator != "\t" and all(
        re.fullmatch(rf"[^\s{separator}]*[^/\s{separator}][/?][^/\s]\S*[^{separator}]", line)
        for line in joined
    ):
        if len(rows) == 1 or len({len(cells) for _, cells in rows}) > 1:
            return None
        raise UsageError(
            f"Every line of {path} has a '{separator}', which could be part of the URL or end a column. "
            "Add a first line that names the columns, or put each URL in double quotes."
        )
    columns = [_column(rows, column) for column in range(len(rows[0][1]))]
    scores = [
        sum(1 + ("://" in cell) for _, cell in column if _ADDRESS.fullmatch(cell)) for column in columns
    ]
    if scores.count(max(scores)) > 1:
        raise UsageError(f"{path} has several columns of addresses. Add a first line that names one 'url'.")
    return columns[scores.index(max(scores))]


def _whole_lines(lines: list[Line]) -> list[Line]:
    return [
        (number, re.split(r"\s#", line)[0].strip().rstrip(_SEPARATORS).strip('"')) for number, line in lines
    ]


def _holds_address(line: str) -> bool:
    return any(
        _ADDRESS.fullmatch(cell.strip().strip('"')) for cell in re.split(rf"[{_SEPARATORS}]|\s#", line)
    )


def _rows(lines: list[Line], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield lines[reader.line_num - 1][0], cells


def _column(rows: list[tuple[int, list[str]]], column: int) -> list[Line]:
    return [
        (number, cells[column].strip())
        for number, cells in rows
        if column < len(cells) and cells[column].strip()
    ]
