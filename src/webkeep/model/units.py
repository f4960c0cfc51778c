"""Sizes, durations, counts and patterns as people write and read them."""

import re
from calendar import monthrange
from datetime import timedelta

from webkeep.model import clock
from webkeep.model.errors import UsageError

_NUMBER = r"\d{1,15}(?:\.\d+)?"
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_AGE_IN_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
    **dict.fromkeys(("w", "wk", "week"), 604800),
}
_AGE_IN_MONTHS = {"mo": 1, "month": 1, "y": 12, "yr": 12, "year": 12}


def parse_size(text: str) -> int:
    """Bytes. `kB`, `MB` and a bare `k` or `M` count in thousands; `KiB` and `MiB` in 1024s."""
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgt])(i)?)?b?(?:/s)?", text.strip().lower())
    if not match:
        raise UsageError(f"{text!r} is not a size. Write it as 500kB, 20MB or 1.5GB.")
    power = " kmgt".index(match[2] or " ")
    return round(float(match[1]) * float((1024 if match[3] else 1000) ** power))


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `1.5s`, `20m` or `1h30m`."""
    cleaned = text.strip().lower()
    if re.fullmatch(_NUMBER, cleaned):
        return float(cleaned)
    part = rf"({_NUMBER})\s*(ms|sec|min|[smhdw])\s*"
    if not re.fullmatch(f"(?:{part})+", cleaned):
        raise UsageError(f"{text!r} is not a duration. Write it as 90s, 20m or 1h30m.")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, cleaned))


def parse_cutoff(text: str) -> int:
    """A moment, from a date or from an age such as `90d` or `3 months`, which go by the calendar."""
    cleaned, part = text.strip().lower(), rf"({_NUMBER})\s*([a-z]+)[\s,]*"
    parts = re.findall(part, cleaned) if re.fullmatch(f"(?:{part})+", cleaned) else []
    if ambiguous := [number for number, unit in parts if unit == "m"]:
        raise UsageError(
            f"{text!r} could mean months or minutes. Write {ambiguous[0]}mo or {ambiguous[0]}min."
        )
    amounts = [(float(number), re.sub(r"(?<=..)s$", "", unit)) for number, unit in parts]
    if amounts and all(unit in _AGE_IN_SECONDS or unit in _AGE_IN_MONTHS for _, unit in amounts):
        months = sum(number * _AGE_IN_MONTHS.get(unit, 0) for number, unit in amounts)
        seconds = sum(number * _AGE_IN_SECONDS.get(unit, 0) for number, unit in amounts)
        try:
            return _ago(months, seconds)
        except (ValueError, OverflowError):
            raise UsageError(f"{text!r} is too long ago.") from None
    try:
        return clock.period(text)[0]
    except UsageError:
        raise UsageError(
            f"{text!r} is not an age or a date. Write it as 90 days, 6 weeks, 3 months, 1 year or 2024-05-17."
        ) from None


def _ago(months: float, seconds: float) -> int:
    now = clock.to_datetime(clock.now())
    year, month = divmod(now.year * 12 + now.month - 1 - int(months), 12)
    then = now.replace(year, month + 1, min(now.day, monthrange(year, month + 1)[1]))
    return clock.from_datetime(then - timedelta(days=months % 1 * 30, seconds=seconds))


def format_size(size: float) -> str:
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 999.95:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:,.1f} TB"


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s"


def format_list(parts: list[str]) -> str:
    """`a, b and c`"""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def parse_count(text: str, most_digits: int = 18) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= most_digits):
        raise UsageError(f"'{text}' is not a whole number.")
    return int(text)


def parse_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        why = error.msg if isinstance(error, re.error) else "it is too large"
        raise UsageError(
            f"'{text[:200]}' is not a regular expression ({why}). To match ZIP files, write '\\.zip$'."
        ) from None
