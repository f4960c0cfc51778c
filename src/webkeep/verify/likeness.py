"""Compares what a reader is shown with what the page showed at capture."""

import io
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from PIL import Image, ImageChops

from webkeep.model.json_input import parse_json

_ERROR_ASIDES = re.compile(r"\d+|https?://\S+")
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
_WAITS = "loading|please wait|lädt|wird geladen|chargement|cargando|caricamento|carregando|"
_WAITS += "загрузка|読み込み中|加载中"
_FAILS = (
    r"\b(?:404|50[0-4]|errors?|fehler|erreur)\b|not (?:be )?found|went wrong|failed to|could ?n.?t|unable to"
)
_ONLY_WAITS = re.compile(rf"\W*(?:\w+\W+){{0,3}}(?:{_WAITS})(?:\W+\w+){{0,3}}\W*", re.IGNORECASE).fullmatch
_SPEAKS_OF_TROUBLE = re.compile(f"{_WAITS}|{_FAILS}", re.IGNORECASE).search
_SHORT_LINE = 120
_GRID = (128, 72)
_NOTICEABLE = 12


def words_of(text: str) -> Counter[str]:
    """Style sheets may change the letters' case."""
    return Counter(_WORD.findall(text.casefold()))


def share_shown(expected: str, shown: str) -> float:
    wanted = words_of(expected)
    return (wanted & words_of(shown)).total() / wanted.total() if wanted else 1


def own_text(text: str, other: str) -> str:
    """Without the lines that it shares with another page, such as their menus."""
    shared = set(_lines(other))
    return "\n".join(line for line in _lines(text) if line not in shared)


def trouble_in(shown: str, expected: str) -> str | None:
    """A line such as "404" or "Loading…" that stands where the page had other words."""
    had = words_of(expected)
    if had <= words_of(shown):
        return None
    lines = (line for line in _lines(shown) if len(line) < _SHORT_LINE and not words_of(line) <= had)
    return next(filter(_SPEAKS_OF_TROUBLE, lines), None)


def offers_more_of(word: str, shown: str, before: str) -> bool:
    """Whether a search has brought lines with its word, beyond one that repeats it."""
    return sum(word in line.casefold() for line in _lines(own_text(shown, before))) > 1


def only_waits(shown: str) -> bool:
    return len(shown) < _SHORT_LINE and _ONLY_WAITS(shown) is not None


def picture_likeness(one: bytes, other: bytes) -> float:
    """The share of a coarse grid in which they look the same."""
    first, second = (
        Image.open(io.BytesIO(each)).convert("RGB").resize(_GRID, Image.Resampling.BOX)
        for each in (one, other)
    )
    differences = ImageChops.difference(first, second).convert("L").histogram()
    return sum(differences[:_NOTICEABLE]) / sum(differences)


def new_errors(
    errors: list[str], before: dict[str, Any], lacks_something: bool
) -> tuple[list[str], list[str]]:
    """Those that the page surely did not have at capture, and the others."""
    errors = list(dict.fromkeys(errors))
    # A request that failed then fails differently now, so its error may be another and mean nothing new.
    if "errors" not in before or lacks_something:
        return [], errors
    known = {_ERROR_ASIDES.sub("", str(error)) for error in before["errors"]}
    new = [error for error in errors if _ERROR_ASIDES.sub("", error) not in known]
    # Replay's rewriting changes the names in a message.
    return (
        ([], errors) if len(errors) <= len(known) else (new, [error for error in errors if error not in new])
    )


def parsed_info(info: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(parsed := parse_json(info), dict) and isinstance(parsed.get("urls"), dict):
            return parsed
    return {"urls": {}}


def _lines(text: str) -> list[str]:
    return [" ".join(words) for line in text.splitlines() if (words := line.split())]
