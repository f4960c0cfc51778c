"""Whether a control evidently reads: more, next, a page number, a tab, a filter or a tree's branch."""

import re

from webkeep.model.controls import Intent
from webkeep.policy import harm_words as words
from webkeep.policy.harm_words import words_of

_TAB = re.compile(r"\btab\b").search
_TAB_BAR = re.compile(r"\b(?:tablist|tabs|tab (?:list|bar|nav))\b").search
_PAGER = re.compile(r"\b(?:pager|paging|paginat\w+|page (?:numbers?|links?|item)|load ?more)\b").search
_FILTER_BAR = re.compile(r"\b(?:filters?|facets?|sort(?:ing)?)\b").search
_PANEL = re.compile(r"\b(?:content|pane|panel|body|results?|items?)\b").search
_REACTION = re.compile("[\u2605\u2606\u2661\u2665\u2764\u25b2\U0001f44d\U0001f44e\U0001f44f]").search
_ONWARD = re.compile(r"\b(?:next|prev|previous)\b").search
_ARROWS = re.compile(r"\s*[<>\u2039\u203a\u00ab\u00bb\u2190\u2192\u276e\u276f]{1,2}\s*").fullmatch
_UNNAMED = re.compile(r"button|a|span|div|li|i|svg|\d*").fullmatch


def intent_of(verb: str, label: str, is_choice: bool, names: str, container: str) -> Intent:
    """`names` are the control's role, id and classes, and `container` those of the box that holds it."""
    text, names, container = words_of(label), words_of(names), words_of(container)
    if verb == "type":  # Only search boxes are typed in.
        return Intent.READS
    if verb in ("hover", "press", "drag"):
        return Intent.MAY_READ
    if changes_something(label):
        return Intent.UNKNOWN
    container = "" if _PANEL(container) else container
    if _TAB(names) or _TAB_BAR(container) or _FILTER_BAR(f"{names} {container}"):
        return Intent.READS
    if is_choice:
        # The text beside a radio button is an answer, and a long one beside a menu is a question.
        name = text if verb == "choose" and len(text.split()) <= 3 else ""
        return Intent.READS if words.FILTERING.search(f"{name} {names}") else Intent.MAY_READ
    if "branch opener" in names:
        return Intent.READS
    if words.READING_LABEL.fullmatch(text) and not words.ACTING.search(text):
        return Intent.READS
    if _ARROWS(label) or (_UNNAMED(text) and (_PAGER(f"{names} {container}") or _ONWARD(names))):
        return Intent.READS
    return Intent.MAY_READ if text.isdigit() else Intent.UNKNOWN  # A number alone may be a rating.


def changes_something(label: str) -> bool:
    """Whether a control says so, as "Like", "Save" and a heart do."""
    text = words.words_of(label)
    return bool(words.CHANGING.match(text) or words.GIVING.search(text) or _REACTION(label))
