"""What a site's controls have brought so far, so that a navigation bar is not worked on every page."""

from collections import Counter

from webkeep.model.controls import Action

_SAME_CONTROL = 2
_MOST_REMEMBERED = 100_000


class Habits:
    """`patience` multiplies the number of fruitless tries that are allowed."""

    def __init__(self, patience: int = 1) -> None:
        self._patience = patience
        self._fruitless: Counter[str] = Counter()
        self._fruitful: set[str] = set()
        self._links: set[int] = set()

    def is_worth_trying(self, action: Action) -> bool:
        """One find earns a control, or a kind of them, many more tries."""
        return all(
            self._fruitless[name] < tries * self._patience * (5 if name in self._fruitful else 1)
            for name, tries in ((action.kind, action.tries), (_name(action), _SAME_CONTROL))
        )

    def has_been_fruitful(self, action: Action) -> bool:
        return action.kind in self._fruitful

    def note(self, action: Action, was_fruitful: bool) -> None:
        if len(self._fruitless) > _MOST_REMEMBERED:
            self._fruitless = Counter(dict(self._fruitless.most_common(_MOST_REMEMBERED // 10)))
        for name in (action.kind, _name(action)):
            if was_fruitful:
                self._fruitless.pop(name, None)
                self._fruitful.add(action.kind if len(self._fruitful) > _MOST_REMEMBERED else name)
            else:
                self._fruitless[name] += 1

    def are_new(self, links: list[str]) -> bool:
        """Whether no action has shown one of these before."""
        known = len(self._links)
        self._links.update(map(hash, links))
        return len(self._links) > known


def _name(action: Action) -> str:
    return f"{action.frame} {action.control} {action.verb} {action.value}"
