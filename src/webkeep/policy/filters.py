"""URLs as a user names them: by HTTrack's filters, or as sites and pages."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from webkeep import urls
from webkeep.model.errors import UsageError
from webkeep.model.seed import Seed

_PIECE = re.compile(r"\*\[((?:\\.|[^\]])*+)\]|(\*+)|([^*]+)")
_NAMED = {"file": "[^/?]", "name": "[^/?]", "path": "[^?]"}
_MOST_WILDCARDS = 12


class _Run(NamedTuple):
    """Literal text, or else any number of the characters that `allows` matches."""

    text: str
    allows: re.Pattern[str] | None = None


class Filters:
    def __init__(self, written: Iterable[str]) -> None:
        self._rules = [(rule[0] == "+", _parsed(rule)) for each in written for rule in each.split()][::-1]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def verdict(self, url: str) -> bool | None:
        """None if no filter matches."""
        forms = (url.lower(), url.partition("://")[2].lower())
        verdicts = (accepts for accepts, runs in self._rules if any(_matches(runs, form) for form in forms))
        return next(verdicts, None)


def _parsed(rule: str) -> list[_Run]:
    if rule[0] not in "+-" or len(rule) == 1:
        raise UsageError(f"The filter '{rule}' must start with + or -, as in -*.gif or +www.*.com/*.zip.")
    if rule[1:].startswith("mime:") or re.search(r"\*\[[<>]", rule):
        raise UsageError(
            f"The filter '{rule}' tests a type or a size, but webkeep can filter only by address."
        )
    if len(re.findall(r"\*+", rule)) > _MOST_WILDCARDS:
        raise UsageError(f"A filter may have at most {_MOST_WILDCARDS} wildcards.")
    runs = []
    for match in _PIECE.finditer(rule[1:].lower()):
        if match[1] == "param":
            runs.append(_Run("", re.compile(r"(?:\?.*)?")))
        elif match[1] or match[2]:
            runs.append(_Run("", re.compile(f"{_class_of(match[1], rule) if match[1] else '.'}*")))
        elif match[3]:
            runs.append(_Run(match[3]))
    return runs


def _class_of(listed: str, rule: str) -> str:
    if listed in _NAMED:
        return _NAMED[listed]
    members = re.findall(r"\\?(.)(?:-(.))?,?", listed)
    if any(last and last < first for first, last in members):
        raise UsageError(f"The filter '{rule}' has a range that runs backwards.")
    ranges = (re.escape(first) + ("-" + re.escape(last) if last else "") for first, last in members)
    return f"[{''.join(ranges)}]"


def _matches(runs: list[_Run], text: str) -> bool:
    """It follows all the places that a match can have reached, so that no URL makes it backtrack."""
    places = [0]
    for literal, allows in runs:
        if allows is None:
            places = [place + len(literal) for place in places if text.startswith(literal, place)]
        else:
            reached: list[int] = []
            for place in places:
                if (not reached or place > reached[-1]) and (run := allows.match(text, place)):
                    reached += range(place, run.end() + 1)
            places = reached
    return len(text) in places


class SitePatterns:
    """A host takes in its subdomains and ports, and a path all that starts with it. `*` is anything."""

    def __init__(self, written: Iterable[str]) -> None:
        patterns = (each.strip().replace(" ", "%20") for each in written)
        self._filters = Filters(f"+{rule}" for pattern in patterns for rule in _rules(pattern))

    def __bool__(self) -> bool:
        return bool(self._filters)

    def __contains__(self, url: str) -> bool:
        return bool(self._filters.verdict(url))


def _rules(pattern: str) -> list[str]:
    if "*" in pattern:
        is_host = "/" not in pattern and not pattern.endswith("*")
        rules = [pattern, f"{pattern}/*", f"{pattern}:*"] if is_host else [pattern]
        return rules + (_rules(pattern[2:]) if pattern.startswith("*.") and is_host else [])
    url = Seed.parse(pattern).url
    host, rest = urls.site_of(url), url.removeprefix(urls.origin_of(url))
    return [f"{sub}{host}{port}{rest}*" for sub in ("", "*[name].") for port in ("", ":*[0-9]")]
