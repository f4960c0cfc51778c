"""Addresses in markup that only a script gives meaning to, as far as their form gives them away."""

import re
from collections.abc import Iterator

from webkeep.model.links import FILES, PICTURES, Kind

_PATH = r"""[^\s"'`<>{}()|\\$+,;]"""
_QUERY = rf"(?:[?#]{_PATH}*+)?"
_IS_A_PICTURE = re.compile(
    rf"(?!data:|blob:)(?:(?![?#]){_PATH})*?[\w\])%-]\.(?:{'|'.join(PICTURES)}){_QUERY}", re.IGNORECASE
).fullmatch
_MAY_ACT_ON_IT = re.compile(
    r"(?<![a-z])(?:del|delete|remove|destroy|trash|erase|unlink|purge|action|formaction|hx|ping)(?![a-z])"
).search
_NAMES_A_FILE = re.compile(rf"{_PATH}*?[\w%-]\.(?:{'|'.join(FILES)}|s?html?){_QUERY}", re.I).fullmatch
_STRING = re.compile(r"""(?P<quote>['"`])(?P<text>(?:\\.|(?!(?P=quote))[^\\])*+)(?P=quote)""", re.DOTALL)
_GOES_THERE = re.compile(
    r"(?:\blocation(?:\.href)?\s*=|\b(?:location\.(?:assign|replace)|window\.open)\()\s*$"
).search
_IS_AN_ADDRESS = re.compile(rf"(?!#|javascript:|about:){_PATH}++").fullmatch
_CONTEXT = 40


def is_a_picture_s_path(value: str, context: str) -> bool:
    """A command may end in the name of its picture. `context` is the value's attribute or call."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{context} {value}").lower() if _IS_A_PICTURE(value) else ""
    return bool(words) and not _MAY_ACT_ON_IT(words)


def addresses_in_handler(source: str) -> Iterator[tuple[Kind, str]]:
    """Only whole strings count. A handler that asks for confirmation may do harm, and is skipped."""
    for match in _STRING.finditer(source[:10_000]) if "confirm" not in source.lower() else ():
        before, text = source[max(match.start() - _CONTEXT, 0) : match.start()], match["text"]
        if (
            len(text) > 2000
            or before.rstrip().endswith("+")
            or source[match.end() :].lstrip().startswith("+")
        ):
            continue
        if _GOES_THERE(before) or (
            "?" not in text and _NAMES_A_FILE(text) and not _MAY_ACT_ON_IT(before.lower())
        ):
            yield from [(Kind.PAGE, text)] * bool(_IS_AN_ADDRESS(text))
        elif is_a_picture_s_path(text, before):
            yield Kind.ASSET, text
