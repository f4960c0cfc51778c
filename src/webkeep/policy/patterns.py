"""Groups a host's URLs into patterns, which are written as wildcards: `example.org/cal?month=*`."""

import re
from functools import lru_cache
from random import Random
from string import ascii_lowercase
from typing import NamedTuple

from cachetools import LRUCache

from webkeep import urls

_MOST_SECTIONS = 50
"""Of a host. With more, its first segment is taken for a name, such as a user's."""
_DEEPEST, _LONGEST = 6, 1000
_MOST_CACHED, _MOST_HOSTS = 10_000, 20_000
_HAS_DIGIT = re.compile(r"\d").search
_EXTENSION = re.compile(r"\.[a-zA-Z][a-zA-Z\d]{1,4}$")
_IS_PROGRAM = re.compile(r"\.(?:php|aspx?|jsp|cgi|pl|do|cfm)$").search
_SAYS_WHICH_VIEW = re.compile(
    r"action|act|do|op|cmd|task|mode|view|tab\w*|format|type|module|controller"
).fullmatch
_IS_SIDE_VIEW = re.compile(
    r"[?&](?:(?:action|act|do|op|mode|view)=(?:edit|diff|hist|rev|raw|print|export|backlink|info|login|source)"
    r"|(?:sort|order|dir|diff|oldid|rev|print|replytocom|share)\w*=)|/(?:edit|diff|history|print|blame)/?$",
    re.IGNORECASE,
).search
_VARIABLE = re.compile(r"(?<![%\w])(?:(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{8,})|(?<![%\d])(?<!%\w)\d+")
_WORD = re.compile(r"(?<![.%\w])[a-zA-Z]+")
_IS_DATE = re.compile(r"(?:19|2[01])\d\d(?:[01]\d(?:[0-3]\d)?)?").fullmatch


class Pattern(NamedTuple):
    shape: str
    """URLs that differ only in their values."""
    family: str
    """All the shapes under one folder, or with one path. Filters and loops make up new shapes without end."""


class Patterns:
    def __init__(self) -> None:
        self._sections: LRUCache[str, set[str]] = LRUCache(_MOST_HOSTS)
        self._of_page = lru_cache(_MOST_CACHED)(lambda folder, ending: self._of(f"{folder}/*.{ending}"))

    def of(self, url: str) -> Pattern:
        folder, _, leaf = url.rpartition("/")
        if len(url) > _LONGEST and len((pattern := self._of(url)).shape) > _LONGEST:
            family = pattern.family if len(pattern.family) <= _LONGEST else f"{urls.host_of(url)}/**"
            return Pattern(family, family)
        if not leaf.endswith((".html", ".htm")) or "?" in url or "#" in url:
            return self._of(url)
        # The commonest kind of address is worth a short cut.
        return self._of_page(folder, leaf.rpartition(".")[2])

    def _of(self, url: str) -> Pattern:
        address, _, query = url.replace("#!", "/").replace("/#/", "/").replace("#", "/").partition("?")
        _, _, host, path = address.split("/", 3)
        slash = "/" * path.endswith("/")
        *folders, leaf = path.removesuffix("/").split("/")
        arguments = _arguments(query)
        if not folders:
            name = self._section(host, leaf) if query else _wild(leaf)
            path = f"{host}/{name}{slash}"
            return Pattern(path + arguments, f"{path}?**" if query else f"{host}/*")
        family = f"{host}/{self._section(host, folders[0])}/**"
        names = ["*" if _HAS_DIGIT(folder) else folder for folder in folders[1:]]
        if len(folders) > _DEEPEST or any(
            name != "*" and name in folders[:n] for n, name in enumerate(names, 1)
        ):
            return Pattern(family, family)
        names.append(leaf if _IS_PROGRAM(leaf) and not _HAS_DIGIT(leaf) else _wild(leaf))
        return Pattern(f"{family[:-2]}{'/'.join(names)}{slash}{arguments}", family)

    def remember(self, pattern: str) -> None:
        """So that an earlier run's pattern keeps its name."""
        host, _, rest = pattern.partition("/")
        self._sections.setdefault(host, set()).add(re.split("[/?]", rest)[0])

    def _section(self, host: str, name: str) -> str:
        known = self._sections.setdefault(host, set())
        if name not in known and (len(known) >= _MOST_SECTIONS or _HAS_DIGIT(name)):
            return _wild(name)
        known.add(name)
        return name


def choices_of(url: str, shape: str) -> int:
    """How many things vary in a shape. The parts of a date are one, whatever comes with them."""
    return 1 if "**" in shape or holds_date(url) else shape.count("*")


def covers(wildcard: str, url: str, pattern: Pattern) -> bool:
    """Whether what a user wrote means this URL: by naming its pattern, or with `*` for anything."""
    return wildcard in pattern or _matcher(wildcard).fullmatch(url.partition("://")[2]) is not None


def is_side_view(url: str) -> bool:
    """By its words. It is fetched all the same, but late, and its controls are not worked."""
    return ("?" in url or not url.endswith(".html")) and _IS_SIDE_VIEW(url) is not None


def made_up(url: str) -> str:
    """An address of the same shape that no honest site would have."""
    origin, pick = urls.origin_of(url), Random(url)
    rest = url.removeprefix(origin)
    parts = list(_VARIABLE.finditer(rest))
    if not parts:
        word = next(reversed(list(_WORD.finditer(rest))), None)
        start, end = word.span() if word else (len(rest), len(rest))
        return origin + rest[:start] + "".join(pick.choices(ascii_lowercase, k=11)) + rest[end:]
    part = max(reversed(parts), key=lambda match: len(match[0]))
    if not part[0].isdigit():
        other = "".join(pick.choices(part[0], k=len(part[0])))
    elif _IS_DATE(part[0]):
        other = f"{int(part[0][:4]) + 700}{part[0][4:]}"
    else:
        other = str(int(part[0][:18]) + pick.randrange(10**7, 10**8))
    return origin + rest[: part.start()] + other + rest[part.end() :]


def holds_date(url: str) -> bool:
    return any(map(_IS_DATE, re.findall(r"\d+", url.removeprefix(urls.origin_of(url)))))


def _wild(name: str) -> str:
    extension = _EXTENSION.search(name)
    return "*" + (extension[0] if extension else "")


def _arguments(query: str) -> str:
    if not query:
        return ""
    shaped = set()
    for argument in query.split("&"):
        name, equals, value = argument.partition("=")
        is_kept = _SAYS_WHICH_VIEW(name) and value.replace("_", "").isalpha() and len(value) < 20
        shaped.add(f"{name}={value if is_kept else '*'}" if equals and len(name) < 30 else "*")
    return "?" + "&".join(sorted(shaped))


@lru_cache(maxsize=1000)
def _matcher(wildcard: str) -> re.Pattern[str]:
    first, *others = map(re.escape, re.split(r"\*+", wildcard))
    # Each piece is taken where it first fits, so that no input makes this backtrack.
    middle = "".join(f"(?>.*?{piece})" for piece in others[:-1])
    return re.compile(f"{first}{middle}.*{others[-1]}" if others else first)
