"""Counts what a site's controls have brought, so that a navigation bar is not worked on every page."""

from cachetools import LRUCache

from webkeep.model.controls import Action

_SAME_CONTROL = 2
_LINK_PATIENCE = 5
_ROUTED_LINKS = 4
_MOST_REMEMBERED, _MOST_KINDS = 100_000, 5000


class ControlStats:
    """`patience` multiplies the number of fruitless tries that are allowed."""

    def __init__(self, patience: int = 1, fruitful: frozenset[str] = frozenset()) -> None:
        self.fruitful = fruitful
        """The kinds that have paid off. It is replaced and never changed, since another thread reads it."""
        self._patience = patience
        self._fruitless: LRUCache[str, int] = LRUCache(_MOST_REMEMBERED)
        self._routed: LRUCache[str, int] = LRUCache(_MOST_KINDS)
        self._links: set[int] = set()
        self._leading_away: set[int] = set()

    def is_worth_trying(self, action: Action) -> bool:
        """A kind that has ever paid off is always tried, but for searches and links, which have no end."""
        if self._routed.get(_kind_of_control(action), 0) >= _ROUTED_LINKS * self._patience:
            return False
        has_paid_off = self.has_been_fruitful(action)
        patience = self._patience * (_LINK_PATIENCE if has_paid_off else 1)
        is_endless = action.is_on_a_link or action.verb == "type" or hash(action[:2]) in self._leading_away
        return (has_paid_off and not is_endless) or (
            self._fruitless.get(action.kind, 0) < action.tries * patience
            and self._fruitless.get(_name(action), 0) < _SAME_CONTROL * self._patience
        )

    def has_been_fruitful(self, action: Action) -> bool:
        return action.kind in self.fruitful

    def note(self, action: Action, was_fruitful: bool) -> None:
        if was_fruitful and not self.has_been_fruitful(action) and len(self.fruitful) < _MOST_KINDS:
            self.fruitful |= {action.kind}
        if was_fruitful and action.verb != "hover":
            self._routed.pop(_kind_of_control(action), None)
        for name in (action.kind, _name(action)):
            if was_fruitful:
                self._fruitless.pop(name, None)
            else:
                self._fruitless[name] = self._fruitless.get(name, 0) + 1

    def note_leading_away(self, action: Action) -> None:
        """Its control is a link in all but name."""
        self._leading_away.add(hash(action[:2]))

    def note_routed_link(self, action: Action) -> None:
        """It only took the app to an archived page, which replay loads if it lacks the app's data."""
        kind = _kind_of_control(action)
        self._routed[kind] = self._routed.get(kind, 0) + 1

    def are_new(self, links: list[str]) -> bool:
        """Whether no action has shown one of these before."""
        known = len(self._links)
        self._links.update(map(hash, links))
        return len(self._links) > known


def _name(action: Action) -> str:
    return f"{action.frame} {action.control} {action.verb} {action.value}"


def _kind_of_control(action: Action) -> str:
    return action.kind.partition(" ")[0]
