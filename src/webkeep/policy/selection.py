"""Which of the pages that share a set of scripts need the browser.

A page is rendered while it shows those scripts anything that is not *cleared*. A feature is cleared by a
rendering in which the browser found nothing that the parser had not. One that was there when the browser
did find something is a *suspect*, and takes several such renderings in a row.
"""

import hashlib
import re
from collections import Counter

from webkeep.model.features import PageFeatures, Setting

_DOUBT_PER_FIND, _MOST_DOUBT = 3, 30
_NOISE = 6
"""Fruitless values in a row, after which a setting is taken for noise such as an id or a token."""
_ALWAYS = "the scripts"


class Selector:
    def __init__(self) -> None:
        self._cleared: set[str] = set()
        self._finds: Counter[str] = Counter()
        self._doubt: Counter[str] = Counter()
        self._fruitless_values: Counter[str] = Counter()

    def unproven(self, features: PageFeatures) -> set[str]:
        """Why the page must be rendered. Empty if it can be skipped."""
        return {_ALWAYS, *features.features, *self._keys(features.settings)} - self._cleared

    def is_suspect(self, feature: str) -> bool:
        return feature in self._doubt

    def kind_of(self, features: PageFeatures) -> str:
        """What the page has of all that has mattered. In audits, pages of a kind stand for each other."""
        telling = sorted(features.shapes | {each for each in features.features if each in self._finds})
        return hashlib.blake2b(" ".join(telling).encode(), digest_size=4).hexdigest()

    def learn(self, features: PageFeatures, found_more: bool) -> None:
        unproven = self.unproven(features)
        new_values = {setting.name for setting in features.settings if _exact(setting) in unproven}
        for name in new_values:
            self._fruitless_values[name] = 0 if found_more else self._fruitless_values[name] + 1
        values = set(map(_exact, features.settings))
        if found_more:
            # What the page's values ask for is now captured, so the same values need no second look.
            self._cleared |= values & unproven
            for feature in unproven - values:
                self._finds[feature] += 1
                self._doubt[feature] = min(self._finds[feature] * _DOUBT_PER_FIND, _MOST_DOUBT)
            return
        for feature in unproven | set(map(_form, features.settings)):
            self._doubt[feature] -= 1
            if self._doubt[feature] <= 0:
                del self._doubt[feature]
                self._cleared.add(feature)

    def _keys(self, settings: frozenset[Setting]) -> list[str]:
        def is_noise(setting: Setting) -> bool:
            return not setting.is_named and self._fruitless_values[setting.name] >= _NOISE

        return [_form(setting) if is_noise(setting) else _exact(setting) for setting in settings]


def _exact(setting: Setting) -> str:
    return f"{setting.name} = {setting.value}"


def _form(setting: Setting) -> str:
    """Noise still counts when it takes a new form: a path where there were numbers, say."""
    value = setting.value
    if re.fullmatch(r"-?[\d.]+", value):
        form = "zero" if not value.strip("-0.") else "number"
    elif re.match(r"\.{0,2}/|https?:", value) or re.fullmatch(r"\S+\.[a-z]\w{1,4}", value):
        form = "address" + "".join(re.findall(r"\.[a-z]\w{1,4}$", value))
    else:
        form = "text" if value else "empty"
    return f"{setting.name} ~ {form}"


def is_blank(size: int, media_type: str) -> bool:
    """Whether a response is what counters and trackers answer with: nothing, `{}`, or one pixel."""
    return size <= (100 if media_type.startswith("image/gif") else 2)
