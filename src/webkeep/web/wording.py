"""Puts a message that was written for the command line into the words of the library's forms and buttons."""

import re

from webkeep.web.forms import FIELDS

_BY_FLAG = {"--" + each.name.replace("_", "-"): each for each in FIELDS}
_PHRASES = {
    r"run 'webkeep verify --patch --robots ignore'": "pass --robots ignore and start the crawl again",
    r"Run 'webkeep verify --patch'": "Press Patch",
    r"Run 'webkeep verify'": "Press Check on the crawl's review",
    r"Run the crawl's command again to resume it": "Resume the crawl",
    r"Run the crawl's command again": "Run the crawl again",
    r" (?:in|and then) a --fresh crawl": " and start the crawl again",
    r"Or do without, with --browser never": "Or pass --browser never",
    r" To start a new one instead, pass --fresh\.": "",
    r" (?:See|List them with) (?:what \w+ (?:\w+ \w+ )?with )?'webkeep [a-z ]+'\.": "",
}
_FLAG = re.compile(r"(?<![^\s('`])--[a-z][a-z-]*(?![^\s.,:;)'`])")
_SETTING = re.compile(
    rf"(?:\b(?P<verb>[Pp]ass|[Aa]dd) )?(?P<flag>{_FLAG.pattern})(?P<value> (?:'[^']*'|[^\s,]*[^\s,.]))?"
)


def in_library_words(message: object) -> str:
    """What only the command line can do is left out."""
    text = str(message)
    for phrase, other in _PHRASES.items():
        text = re.sub(phrase, other, text)
    return " ".join(map(_sentence, re.split(r"(?<=[.?]) (?=[A-Z])", text)))


def _sentence(sentence: str) -> str:
    if not _FLAG.search(sentence):
        return sentence
    choices = sentence.removesuffix(".").split(", or ")
    possible = [each for each in choices if set(_FLAG.findall(each)) <= _BY_FLAG.keys()]
    if not possible:
        is_a_cause = sentence.startswith("--")
        return _FLAG.sub("a limit", sentence) if is_a_cause else "The command line has an option for that."
    text = _SETTING.sub(_as_a_field, ", or ".join(possible)) + "." * sentence.endswith(".")
    return text[0].upper() + text[1:] if sentence[0].isupper() else text


def _as_a_field(match: re.Match[str]) -> str:
    field, value = _BY_FLAG[match["flag"]], match["value"] or ""
    label, given = f"“{field.label}”", value.strip().strip("'")
    if not match["verb"]:
        return label + value
    if field.kind == "tick":
        return f"tick {label}{value}"
    return (
        f"add {given} to {label}"
        if field.kind == "patterns"
        else f"set {label} to “{field.choices.get(given, given)}”"
    )
