"""Boils a page down to what could make it worth having. It is a measure, so it need not parse exactly."""

import html
import re
from collections.abc import Iterator
from urllib.parse import unquote_plus
from zlib import crc32

from webkeep.extract.dates import without_dates
from webkeep.model.substance import Line, Substance

_MOST_LINES = 3000
_LONG_LINE = 8
_PARAGRAPH = 400
"""Characters of prose, in which no date or echo of the address is looked for."""
_DIGIT = re.compile(r"[0-9]")
_LINK = "\x01"
_UNREAD = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea|select|template)\b[^<>]*+>(.*?)(?:</\1|\Z))", re.DOTALL
)
_LINK_START = re.compile(r"<a\s[^<>]*+>")
_BLOCK = re.compile(
    r"</?(?:a|p|div|li|tr|h[1-6]|br|dt|dd|title|section|article|aside|header|footer|nav|main|table|ul|ol"
    r"|pre|blockquote|label|button|figcaption|form|body|item|entry)\b[^<>]*+>"
)
_TAG = re.compile(r"<[^<>]*+>")
_SENTENCE_IN_SCRIPT = re.compile(r'"((?:[^"\\ \n]{1,40}+ ){2}[^"\n]{1,2000}+)"')
_DRAWING = re.compile(r' (?:d|points)="([^"]{20,}+)"|;base64,([^"\')]{100,}+)')
_TOKEN = re.compile(r"[^\W_]+(?:(?<=\d)[.,:]\d+)*")
_IS_PAGED = re.compile(r"pag|offset|start|skip|from|[?&/]p[=/]").search
_RANGE = re.compile(r"\d[\d,.]{0,12} ?(?:[-\u2013]|to|bis|à) ?\d[\d,.]{0,12}")
_LONGEST_NAME = 20
"""A longer run of letters and digits is a token that the server made up."""


def substance_of(url: str, text: str, is_markup: bool, time: int) -> Substance:
    """`time` is that of the response, which the page may show."""
    address = unquote_plus(url).lower()
    said = set(re.findall(r"[^\W_]+", address)) | set(re.findall(r"[^\W\d_]+", address))
    said.update(str(int(number) + step) for number in re.findall(r"\d{1,18}", address) for step in (-1, 0, 1))
    text = _as_lines(text.lower()) if is_markup else text.lower()
    distinct = dict.fromkeys(filter(None, map(str.strip, text.split("\n"))))
    lines = sorted(distinct, key=lambda line: line[0] == _LINK)[:_MOST_LINES]
    is_paged = bool(_IS_PAGED(address))
    return list(_lines([_split(line, said, time, is_paged) for line in lines]))


def _as_lines(markup: str) -> str:
    unseen: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if match[1] == "script":  # A page may carry its content as data, for a script to show.
            unseen.extend(_SENTENCE_IN_SCRIPT.findall(match[2]))
        return "\n"

    markup = _UNREAD.sub(set_aside, markup.replace("\n", " "))
    if "<svg" in markup or ";base64," in markup:
        unseen += [f"drawing {crc32(''.join(each).encode())}" for each in _DRAWING.findall(markup)]
    text = _TAG.sub(" ", _BLOCK.sub("\n", _LINK_START.sub("\n" + _LINK, markup)))
    return "\n".join([html.unescape(text), *unseen])


def _split(line: str, said: set[str], time: int, is_paged: bool) -> tuple[bool, list[str], list[str]]:
    """Whether it is a link, its words, and its figures."""
    if len(line) > _PARAGRAPH and not _DIGIT.search(line):
        return False, line.split(), []
    line = without_dates(line, time)
    if is_paged:  # "Results 41 to 60" follows from the page's number.
        line = _RANGE.sub(" ", line)
    tokens = [token for token in _TOKEN.findall(line) if token not in said]
    words = list(filter(str.isalpha, tokens))
    if line[0] == _LINK or len(words) == len(tokens):
        return line[0] == _LINK, words, []
    figures = [token for token in tokens if not token.isalpha() and len(token) < _LONGEST_NAME]
    return False, words, [figure for figure in figures if (figure.lstrip("0") or "0") not in said]


def _lines(parts: list[tuple[bool, list[str], list[str]]]) -> Iterator[Line]:
    counted = _counted([figure for _, _, figures in parts for figure in figures])
    label = 0
    for is_link, words, figures in parts:
        figures = [figure for figure in figures if figure not in counted]
        if words:
            label = crc32(" ".join(words).encode())
        if words or figures:
            units = (label,) if len(words) >= _LONG_LINE else tuple(crc32(word.encode()) for word in words)
            length = 0 if is_link else len(words) + len(figures)
            yield Line(label, units, crc32(" ".join(figures).encode()), length)


def _counted(figures: list[str]) -> set[str]:
    """Those that only count up, as the days in a month's grid and the numbers of pages do."""
    numbers = [int(figure) if figure.isascii() and figure.isdigit() else -9 for figure in figures]
    starts = [
        n for n in range(len(numbers) - 3) if numbers[n : n + 4] == list(range(numbers[n], numbers[n] + 4))
    ]
    return {figure for start in starts for figure in figures[start : start + 4]}
