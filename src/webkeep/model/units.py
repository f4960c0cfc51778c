"""Sizes, durations, counts and patterns as people write and read them."""

import re

from webkeep.model.errors import UsageError

_NUMBER = r"\d{1,15}(?:\.\d+)?"
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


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
