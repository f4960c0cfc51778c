"""A page's content fingerprint, which tells duplicates. It is a measure, so it need not parse exactly."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from string import digits
from typing import NamedTuple
from urllib.parse import unquote_plus
from zlib import crc32

from webkeep.model import clock
from webkeep.model.features import Fingerprint, Line, Row

_MOST_LINES, _MOST_CELLS = 3000, 30
_LONG_LINE = 8
_PARAGRAPH = 400
"""Characters of prose, in which no date or echo of the address is looked for."""
_LINK = "\x01"
_UNREAD = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea|select|template)\b[^<>]*+>(.*?)(?:</\1|\Z))", re.DOTALL
)
_LINK_START = re.compile(r"<a\s[^<>]*+>")
_BLOCK = re.compile(
    r"</?(?:a|p|div|li|tr|h[1-6]|br|dt|dd|title|section|article|aside|header|footer|nav|main|table|ul|ol"
    r"|pre|blockquote|label|button|figcaption|form|body|item|entry)\b[^<>]*+>"
)
_COUNT_OF_A_CHOICE = re.compile(
    r"(<a\s[^<>?]*+\?[^<>]*+>[^<>]*+</a>)(?:\s|&nbsp;|<(?:span|small|em|i|b)\b[^<>]*+>)*+"
    r"[(\[]?\d[\d,]*+[)\]]?(?=\s*+(?:</(?:span|small|em|i|b)>\s*+)*+</?(?:li|a|br|div|p|ul)\b)"
)
"""The number beside a filter's link, which like the link's text is about another page."""
_ROW = re.compile(r"<tr\b[^<>]*+>((?:[^<]++|<(?!/?t(?:r|able)\b))*+)")
_CELL = re.compile(r"<t[dh]\b[^<>]*+>")
_PASSWORD_FIELD = re.compile(r"<input\s[^<>]*?type=[\"']?password")
_RECORD_IN_JSON = re.compile(r"(?<=[\]}]),")
_TAG = re.compile(r"<[^<>]*+>")
_SENTENCE_IN_SCRIPT = re.compile(r'"((?:[^"\\ \n]{1,40}+ ){2}[^"\n]{1,2000}+)"')
_DRAWING = re.compile(r' (?:d|points)="([^"]{20,}+)"|;base64,([^"\')]{100,}+)')
_TOKEN = re.compile(r"[^\W_]+(?:(?<=\d)[.,:]\d+)*")
_IS_PAGED = re.compile(r"pag|offset|start|skip|from|[?&/]p[=/]").search
_RANGE = re.compile(r"\d[\d,.]{0,12} ?(?:[-\u2013]|to|bis|à) ?\d[\d,.]{0,12}")
_LONGEST_NAME = 20
"""A longer run of letters and digits is a token that the server made up."""
_MONTHS_AND_DAYS = """
    january february march april may june july august september october november december
    jan feb mar apr jun jul aug sep sept oct nov dec week kw semaine semana
    monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs fri sat sun
    januar februar märz mai juni juli oktober dezember
    montag dienstag mittwoch donnerstag freitag samstag sonntag
    janvier février mars avril juin juillet août septembre octobre novembre décembre
    lundi mardi mercredi jeudi vendredi samedi dimanche
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
    lunes martes miércoles jueves viernes sábado domingo
    gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre
    janeiro fevereiro março maio junho julho setembro outubro novembro dezembro
    januari februari maart mei augustus
"""
_NAMES = frozenset(_MONTHS_AND_DAYS.split())
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?(?![\w:])"
_NAME = rf"(?:{'|'.join(sorted(_NAMES, key=len, reverse=True))})\b\.?"
_IN_WORDS = re.compile(rf"\b(?:{_DAY} (?:of |de )?)?{_NAME}(?: {_DAY})?(?:,? (?:de )?\d{{4}}\b)?")
# These three begin with their digit and not with \b, which makes the search several times quicker.
_IN_FIGURES = re.compile(
    r"\d(?<!\w\d)(?:\d{0,3}([-/.])\d\d?\1\d{1,4}(?:t|\b)|\d{3}[-/][01]\d\b|\d?/\d{4}\b|\d{7}t\d{6}z?)"
    r"|\d{1,4} ?[年月日년월일]"
)
_TIME_OF_DAY = re.compile(r"\d(?<!\w\d)\d?:(\d\d)(?::\d\d(?:\.\d+)?z?)?")
_UNIX_TIME = re.compile(r"(\d(?<!\w\d)\d{9})(?:\d{3}|\.\d+)?\b")
_WORD = re.compile(r"[^\W\d_]+")
_ANY_DIGIT = re.compile(r"\d")
_ZONE_STEP = 15
"""Minutes. Every time zone is a multiple of this away from UTC."""


class _Split(NamedTuple):
    line: str
    words: list[str]
    figures: list[str]


def content_fingerprint(url: str, text: str, is_markup: bool, time: int) -> Fingerprint:
    """`time` is that of the response, which the page may show."""
    address = unquote_plus(url).lower()
    said = set(re.findall(r"[^\W_]+", address)) | set(re.findall(r"[^\W\d_]+", address))
    said.update(str(int(number) + step) for number in re.findall(r"\d{1,18}", address) for step in (-1, 0, 1))
    is_paged = bool(_IS_PAGED(address))
    text = text.lower()
    markup = text if is_markup else ""
    if is_markup:
        text = _as_lines(markup)
    elif text.startswith(("{", "[")):
        text = _RECORD_IN_JSON.sub("\n", text)
    distinct = dict.fromkeys(filter(None, map(str.strip, text.split("\n"))))
    lines = sorted(distinct, key=lambda line: line[0] == _LINK)[:_MOST_LINES]
    return Fingerprint(
        list(_lines([_split(line, said, time, is_paged) for line in lines])),
        list(_rows(markup, said, time)),
        _checksum(distinct),
        is_markup,
        "password" in markup and _PASSWORD_FIELD.search(markup) is not None,
    )


def _checksum(texts: Iterable[str]) -> int:
    return crc32(" ".join(texts).encode(errors="replace"))


def _rows(markup: str, said: set[str], time: int) -> Iterator[Row]:
    for match in islice(_ROW.finditer(markup), _MOST_LINES):
        cells = [" ".join(_TAG.sub(" ", cell).split()) for cell in _CELL.split(match[1])[1:_MOST_CELLS]]
        if match[1].count("<td") > 1 and (cells := list(filter(None, cells))):
            _, words, figures = _split(" ".join(cells), said, time, is_paged=False)
            if not _counted(figures) and not _is_a_week(cells):
                yield Row(tuple(_checksum([cells[0], cell]) for cell in cells), _checksum([*words, *figures]))


def _as_lines(markup: str) -> str:
    unseen: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if match[1] == "script":  # A page may carry its content as data, for a script to show.
            unseen.extend(_SENTENCE_IN_SCRIPT.findall(match[2]))
        return "\n"

    markup = _UNREAD.sub(set_aside, markup.replace("\n", " "))
    if "<svg" in markup or ";base64," in markup:
        unseen += [f"drawing {crc32(''.join(each).encode())}" for each in _DRAWING.findall(markup)]
    markup = _COUNT_OF_A_CHOICE.sub(r"\1", markup)
    text = _TAG.sub(" ", _BLOCK.sub("\n", _LINK_START.sub("\n" + _LINK, markup)))
    return "\n".join([html.unescape(text), *unseen])


def _split(line: str, said: set[str], time: int, is_paged: bool) -> _Split:
    if len(line) > _PARAGRAPH and not any(map(line.__contains__, digits)):
        return _Split(line.lstrip(_LINK), line.split(), [])
    if _ANY_DIGIT.search(line) or not _NAMES.isdisjoint(tokens := _WORD.findall(line)):
        text = without_dates(line, time)
        # "Results 41 to 60" follows from the page's number.
        tokens = _TOKEN.findall(_RANGE.sub(" ", text) if is_paged else text)
    tokens = [token for token in tokens if token not in said]
    words = list(filter(str.isalpha, tokens))
    if line[0] == _LINK or len(words) == len(tokens):
        return _Split(line, words, [])
    figures = [token for token in tokens if not token.isalpha() and len(token) < _LONGEST_NAME]
    return _Split(line, words, [figure for figure in figures if (figure.lstrip("0") or "0") not in said])


def without_dates(line: str, now: int) -> str:
    """A calendar has a new date on every page, and nothing to say.

    `line` is in lower case. A time of day goes only if it may be `now`: timetables have the others.
    """
    seconds = now // clock.SECOND

    def unless_now(match: re.Match[str]) -> str:
        return " " if (int(match[1]) - seconds // 60 + 1) % _ZONE_STEP <= 2 else match[0]

    if not _NAMES.isdisjoint(_WORD.findall(line)):
        line = _IN_WORDS.sub(" ", line)
    if _ANY_DIGIT.search(line):
        line = _TIME_OF_DAY.sub(unless_now, _IN_FIGURES.sub(" ", line))
        line = _UNIX_TIME.sub(lambda match: " " if abs(int(match[1]) - seconds) < 3600 else match[0], line)
    return line


def _lines(parts: list[_Split]) -> Iterator[Line]:
    counted = _counted([figure for part in parts for figure in part.figures])
    label = 0
    for line, words, all_figures in parts:
        figures = all_figures and [figure for figure in all_figures if figure not in counted]
        if words:
            label = _checksum(words)
        if words or figures:
            units = (label,) if len(words) >= _LONG_LINE else tuple(map(crc32, map(str.encode, words)))
            length = 0 if line.startswith(_LINK) else len(words) + len(figures)
            may_be_a_count = len(figures) == 1 and figures[0].replace(",", "").isdigit()
            yield Line(
                label, units, _checksum(figures) if figures else 0, length, _checksum([line]), may_be_a_count
            )


def _is_a_week(cells: list[str]) -> bool:
    """Of a month's grid."""
    days = [int(cell) for cell in cells if len(cell) < 3 and cell.isdecimal()]
    return len(days) == len(cells) and all(after in (day + 1, 1) for day, after in pairwise(days))


def _counted(figures: list[str]) -> set[str]:
    """Those that only count up, as the days in a month's grid and the numbers of pages do."""
    numbers = [int(figure) if figure.isascii() and figure.isdigit() else -9 for figure in figures]
    starts = [
        n for n in range(len(numbers) - 3) if numbers[n : n + 4] == list(range(numbers[n], numbers[n] + 4))
    ]
    return {figure for start in starts for figure in figures[start : start + 4]}
