"""Takes the dates out of a text. A calendar has a new one on every page, and nothing to say."""

import re

from webkeep.model import clock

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
_IN_FIGURES = re.compile(
    r"\b\d(?:\d{0,3}([-/.])\d\d?\1\d{1,4}(?:t|\b)|\d{3}[-/][01]\d\b|\d?/\d{4}\b|\d{7}t\d{6}z?)"
    r"|\d{1,4} ?[年月日년월일]"
)
_TIME_OF_DAY = re.compile(r"\b\d\d?:(\d\d)(?::\d\d(?:\.\d+)?z?)?")
_UNIX_TIME = re.compile(r"\b(\d{10})(?:\d{3}|\.\d+)?\b")
_WORD = re.compile(r"[^\W\d_]+")
_DIGIT = re.compile(r"\d")
_ZONE_STEP = 15
"""Minutes. Every time zone is a multiple of this away from UTC."""


def without_dates(line: str, now: int) -> str:
    """`line` is in lower case. A time of day goes only if it may be `now`: timetables have the others."""
    seconds = now // clock.SECOND

    def unless_now(match: re.Match[str]) -> str:
        return " " if (int(match[1]) - seconds // 60 + 1) % _ZONE_STEP <= 2 else match[0]

    if not _NAMES.isdisjoint(_WORD.findall(line)):
        line = _IN_WORDS.sub(" ", line)
    if _DIGIT.search(line):
        line = _TIME_OF_DAY.sub(unless_now, _IN_FIGURES.sub(" ", line))
        line = _UNIX_TIME.sub(lambda match: " " if abs(int(match[1]) - seconds) < 3600 else match[0], line)
    return line
