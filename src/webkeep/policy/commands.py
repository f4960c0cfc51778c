"""Which links are commands, by their addresses and their own text.

A visitor who is not signed in can seldom change anything by a GET, and pages are called anything. So for
a visitor a link must plainly be a command. For a member it is enough that it may be one.
"""

import re
from functools import lru_cache
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

from webkeep import urls
from webkeep.model.reasons import Hazard
from webkeep.policy import harm_words as words
from webkeep.policy.harm_words import words_of

_HAZARDS = (
    (words.LOGGING_OUT, Hazard.LOGS_OUT),
    (words.DELETING, Hazard.DELETES),
    (words.ACTING, Hazard.ACTS),
)
_STATIC_FILE = re.compile(
    r"\.(?!php|aspx?|jsp|cgi|pl|do|action|cfm|ashx|json|s?html?)[a-z\d]{2,5}$", re.IGNORECASE
)
_IDENTIFIER = re.compile(r"\d+|[\da-f-]{16,}")
_YEAR = re.compile(r"19\d\d|20[0-3]\d")
_EXTENSION = re.compile(r"\.\w+$|;.*")
_IS_A_REACTION = re.compile(r"[\d ]*|(?:yes|no|ja|nein|oui|non)\b.*").fullmatch
_SHORT_LABEL = 30


def names_a_file(url: str) -> bool:
    return _STATIC_FILE.search(url.partition("?")[0].partition("//")[2].partition("/")[2]) is not None


def for_any_id(url: str) -> str:
    """What the URL shares with those that differ only in a number. After one in the path, no query counts."""
    origin = urls.origin_of(url)
    path, numbers = re.subn(r"(?<=/)\d+(?=/|$)", "*", urls.path_of(url.partition("?")[0]))
    return f"{origin}{path}" + ("" if numbers else re.sub(r"(?<==)\d+\b", "*", "?" + url.partition("?")[2]))


def plain_command(url: str) -> Hazard | None:
    """By a command field or an action token."""
    if "?" not in url or names_a_file(url):
        return None
    for name, value in _fields(url):
        if words.COMMAND_FIELD.fullmatch(name) and (hazard := _of_name(value, most_words=4)):
            return hazard
        if hazard := _as_a_command(words_of(name), may_be_a_noun=False):
            return hazard
        if value and words.ACTION_TOKEN.fullmatch(name):
            return Hazard.HAS_TOKEN
        if value and words.ANY_TOKEN.fullmatch(name) and (hazard := _verb_in(url)):
            return hazard
    return None


def command_by_label(url: str, label: str) -> Hazard | None:
    """The hazard of a link whose text is a command, or whose URL is one and whose text agrees."""
    if names_a_file(url):
        return None
    text = words_of(re.sub(r"\d", "", label))
    in_address, in_text = _verb_in(url), _as_a_command(text, may_be_a_noun=False)
    if _names_a_thing(url, is_a_year_an_id=bool(in_address) and bool(in_text or not text)):
        return in_text or (in_address if not text or _as_a_command(text) else None)
    # A manual's page on deleting is called "Delete", but has no id.
    is_plain = in_address is Hazard.LOGS_OUT or words.PLAINLY_ACTING.search(url)
    return in_address if is_plain and (in_text or not text) and not _is_prose(_segments(url)) else None


def command_by_control(url: str, label: str) -> Hazard | None:
    """The hazard of a script's GET after a control that is not known to only read."""
    if not names_a_file(url) and _IS_A_REACTION(words_of(label)):
        verbs = _verbs_of(url)
        if any(map(words.RATING.fullmatch, verbs)) and "?" in url:
            return Hazard.ACTS
        if hazard := _as_a_command(words_of(_segments(url)[-1])):
            return hazard
    return command_by_label(url, "")


def possible_command(url: str) -> Hazard | None:
    if names_a_file(url):
        return None
    for name, value in _fields(url):
        if hazard := _of_name(name):
            return hazard
        if words.ACTION_FIELD.fullmatch(name) and (hazard := _of_name(value, most_words=4)):
            return hazard
    hazard = plain_command(url) or _possible_in_path(url) or _manages(url)
    return hazard or (Hazard.EDITS if _is_edit_form(url) else None)


def of_label(label: str) -> Hazard | None:
    """Of a control that says what it does, and little else."""
    text = words_of(label)
    if words.LOGGING_OUT.match(text):
        return Hazard.LOGS_OUT
    is_short = len(text) < _SHORT_LABEL and not text.startswith("del ")  # It begins many names.
    return next((each for verbs, each in _HAZARDS if is_short and verbs.match(text)), None)


def of_a_member_s_link(url: str, label: str) -> Hazard | None:
    """ "New" and "Block" begin titles too, so they count only where the address agrees."""
    text, verbs = words_of(label), _verbs_of(url)
    if verb := words.EDITING.match(text):
        has_command = any(words.COMMAND_FIELD.fullmatch(name) for name, _ in _fields(url))
        is_for_an_editor = has_command or "edit" in urls.path_of(url)
        return Hazard.EDITS if words.COMMAND_TAIL.fullmatch(text, verb.end()) or is_for_an_editor else None
    if words.CREATING.match(text) and any(map(words.CREATING.fullmatch, verbs)):
        return Hazard.EDITS
    if words.MANAGING.match(text) and any(map(words.MANAGING.fullmatch, verbs)):
        return Hazard.ACTS
    return of_label(label) or (command_by_control(url, label) if _IS_A_REACTION(text) else None)


def _manages(url: str) -> Hazard | None:
    fields = _fields(url)
    commands = (words_of(value) for name, value in fields if words.COMMAND_FIELD.fullmatch(name))
    if any(map(words.MANAGING.match, commands)):
        return Hazard.ACTS
    has_token = any(value and words.ANY_TOKEN.fullmatch(name) for name, value in fields)
    is_aimed = has_token or (_names_a_thing(url) and not _is_prose(_segments(url)))
    names = (words_of(_EXTENSION.sub("", segment)) for segment in _segments(url)[-4 if has_token else -2 :])
    return Hazard.ACTS if is_aimed and any(map(words.MANAGING.fullmatch, names)) else None


def _is_edit_form(url: str) -> bool:
    """Opening one can take a lock or make a draft."""
    segments, has_id = _segments(url), _names_a_thing(url)
    for name, value in _fields(url):
        command = words_of(value if words.ACTION_FIELD.fullmatch(name) else name)
        is_creating = words.COMMAND_FIELD.fullmatch(name) and words.CREATING.match(command)
        if is_creating or words.EDITING.match(command):
            return True
    for index, segment in enumerate(segments):
        name = words_of(_EXTENSION.sub("", segment))
        verb = " ".join(word for word in name.split() if not words.OBJECT.fullmatch(word))
        is_beside_an_id = any(map(_IDENTIFIER.fullmatch, segments[max(index - 1, 0) : index + 2]))
        if _is_prose(segments[: index + 1]) and not is_beside_an_id:
            continue
        # A program that is called "edit" and is given no id lists what there is to edit.
        is_last = index == len(segments) - 1 and verb != "editing"
        if words.EDITING.fullmatch(verb) and (has_id or ("." not in segment and (is_last or verb == "edit"))):
            return True
        if words.CREATING.fullmatch(verb) and (is_beside_an_id or verb != name or verb in ("add", "create")):
            return True
    return False


def _possible_in_path(url: str) -> Hazard | None:
    segments = _segments(url)
    for index, segment in enumerate(segments):
        pair = "-".join(segments[index : index + 2]) if segment in ("cart", "basket") else segment
        if hazard := _of_name(pair):
            beside = segments[max(index - 1, 0) : index + 2 + (pair != segment)]
            if "?" in url or any(map(_IDENTIFIER.fullmatch, beside)):
                return hazard
            # Manuals have pages about deleting, and blogs have posts called "vote".
            is_page_or_folder = segment.endswith((".html", ".htm")) or index < len(segments) - 1
            is_title = "-" in segment and not any(map(words.OBJECT.fullmatch, segment.split("-")))
            if not (
                _is_prose(segments[: index + 1])
                or (hazard is not Hazard.LOGS_OUT and is_page_or_folder)
                or (hazard is Hazard.DELETES and is_title)
                or (hazard is Hazard.ACTS and not words.PLAINLY_ACTING.search(pair))
            ):
                return hazard
    return None


def _verb_in(url: str) -> Hazard | None:
    """Of a segment or a field that is a verb and nothing else, as a title seldom is."""
    return next(filter(None, map(_as_a_command, _verbs_of(url))), None)


def _verbs_of(url: str) -> list[str]:
    names = [words_of(_EXTENSION.sub("", segment)) for segment in _segments(url)[-3:]]
    pairs = [f"{one} add" for one, other in pairwise(names) if other == "add"]
    return [*names, *pairs, *(words_of(name) for name, _ in _fields(url))]


def _as_a_command(text: str, may_be_a_noun: bool = True) -> Hazard | None:
    for verbs, hazard in _HAZARDS:
        if (verb := verbs.match(text)) and words.COMMAND_TAIL.fullmatch(text, verb.end()):
            return hazard if may_be_a_noun or not words.ALSO_A_NOUN.match(text) else None
    return None


def _names_a_thing(url: str, is_a_year_an_id: bool = False) -> bool:
    """Whether it holds an id, as a command must. The parts of a date are none."""
    segments = _segments(url)
    if any(value and words.ID_FIELD.fullmatch(name) for name, value in _fields(url)):
        return True
    is_dated = any(map(_YEAR.fullmatch, segments[:-2] if is_a_year_an_id else segments))
    if segments[-1].endswith((".html", ".htm")) or is_dated:
        return False
    if any(map(_IDENTIFIER.fullmatch, segments[-2:])):
        return True
    return any(value.isdigit() and _as_a_command(words_of(name)) for name, value in _fields(url)[:1])


def _is_prose(segments: list[str]) -> bool:
    return any(map(words.PROSE_FOLDER.fullmatch, segments[:-1]))


@lru_cache(maxsize=4096)
def _of_name(name: str, most_words: int = 2) -> Hazard | None:
    """Of a name that is a verb and at most its object, as in `deleteUser.php`."""
    if name[:1].isdigit():
        return None
    parts = words_of(_EXTENSION.sub("", name)).split()
    for verbs, hazard in _HAZARDS:
        for start in range(min(len(parts), most_words)):
            match = verbs.match(" ".join(parts[start:]))
            is_own_object = start == 0 or most_words > 2 or words.OBJECT.fullmatch(parts[0])
            if match and is_own_object and start + len(match.string[match.end() :].split()) < most_words:
                return hazard
    return None


def _segments(url: str) -> list[str]:
    return unquote(urls.path_of(url.partition("?")[0])).strip("/").split("/")


def _fields(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("?")[2], keep_blank_values=True)
