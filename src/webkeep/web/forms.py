"""A crawl's settings as the fields of a form, and back."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from webkeep.model.errors import UsageError
from webkeep.model.settings import Settings
from webkeep.model.units import parse_count, parse_duration, parse_size

Kind = Literal["choice", "count", "number", "time", "size", "patterns", "tick"]
Group = Literal["main", "coverage", "limits", "manner"]
"""The first two say what a crawl covers, which cannot change between its runs."""


class Field(NamedTuple):
    name: str
    label: str
    kind: Kind
    group: Group
    example: str = ""
    choices: Mapping[str, str] = {}


def _choice(name: str, label: str, group: Group, **choices: str) -> Field:
    return Field(name, label, "choice", group, choices=choices)


FIELDS = (
    _choice(
        "scope",
        "Pages",
        "main",
        prefix="This folder and below",
        page="Only these pages",
        host="The whole host",
        domain="The whole domain",
    ),
    _choice(
        "robots",
        "robots.txt",
        "main",
        pages="Obey it for pages",
        obey="Obey it for all files",
        ignore="Ignore it",
    ),
    Field("depth", "Depth in links", "count", "coverage", "any"),
    Field("exclude", "Leave out", "patterns", "coverage", "regular expressions, such as /tag/"),
    Field("include", "Follow only", "patterns", "coverage", "regular expressions, such as /news/"),
    Field("max_pages", "Stop after pages", "count", "limits", "no limit"),
    Field("max_time", "Stop after time", "time", "limits", "such as 1h"),
    Field("max_size", "Stop after size", "size", "limits", "such as 2GB"),
    _choice(
        "browser",
        "Run scripts",
        "manner",
        auto="On every page that has them",
        sample="On a sample, for very large sites",
        always="On every page, exploring each",
        never="Never",
    ),
    _choice("explore", "Try buttons and menus", "manner", normal="As usual", deep="Thoroughly", off="Never"),
    _choice("mobile", "Phone version", "manner", auto="Where it differs", always="Always", never="Never"),
    Field("max_rate", "Requests a second", "number", "manner", f"{Settings.max_rate}, or 0 for no limit"),
    Field("delay", "Pause between requests", "time", "manner", "such as 2s"),
    Field("timeout", "Timeout", "time", "manner", f"{Settings.timeout}s"),
    Field("allow_post", "POST requests to allow", "patterns", "manner", "regular expressions"),
    Field("allow_link", "Risky links to allow", "patterns", "manner", "regular expressions"),
    Field("insecure", "Accept any certificate", "tick", "manner"),
)
RESUMABLE = tuple(each for each in FIELDS if each.group in ("limits", "manner"))
_USUAL = {"explore": "normal"}
"""Where the default is None, and means one of the choices."""
_TIME_UNITS = {"d": 86400, "h": 3600, "m": 60}
_SIZE_UNITS = {"GB": 10**9, "MB": 10**6, "kB": 10**3}


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise UsageError(f"'{text}' is not a number.") from None


_PARSERS: dict[Kind, Callable[[str], object]] = {
    "choice": str,
    "count": lambda text: parse_count(text, most_digits=9),
    "number": _number,
    "time": parse_duration,
    "size": parse_size,
    "patterns": str.split,
    "tick": bool,
}


def settings_from(
    form: Mapping[str, str], before: Mapping[str, Any] | None = None, fields: tuple[Field, ...] = FIELDS
) -> dict[str, Any]:
    """`before`, with what the form has changed. A field that is left empty means the default."""
    settings, shown = dict(before or {}), form_for(before or {})
    for field in fields:
        if (text := form.get(field.name, "")).split() == shown[field.name].split():
            continue
        settings.pop(field.name, None)
        try:
            settings |= {field.name: _PARSERS[field.kind](text)} if text else {}
        except UsageError as error:
            raise UsageError(f"{field.label}: {error}") from None
    return settings


def form_for(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        each.name: _written(each, settings.get(each.name, getattr(Settings, each.name))) for each in FIELDS
    }


def described(settings: Mapping[str, Any]) -> list[str]:
    """Those that differ from the defaults, in the form's words."""
    given, usual = form_for(settings), form_for({})
    return [
        f"{each.label}: {each.choices.get(text, ' '.join(text.split()))}"
        for each in FIELDS
        if (text := given[each.name]) != usual[each.name]
    ]


def written_time(seconds: float) -> str:
    return _in_units(seconds, _TIME_UNITS, "s")


def _written(field: Field, value: Any) -> str:
    if field.kind == "choice":
        return str(value or _USUAL[field.name])
    if value == getattr(Settings, field.name) or value == []:
        return ""
    if field.kind == "time":
        return written_time(value)
    if field.kind == "size":
        return _in_units(value, _SIZE_UNITS, "B")
    return "\n".join(value) if field.kind == "patterns" else "yes" if value is True else f"{value:.12g}"


def _in_units(amount: float, units: dict[str, int], smallest: str) -> str:
    whole = (f"{amount // size:.0f}{name}" for name, size in units.items() if amount and not amount % size)
    return next(whole, f"{amount:.12g}{smallest}")
