"""Searches a page's states by working its controls.

What an action reveals is tried next, while the page is in the state for it. A control that has gone, or
whose way there was undone, is reached by reloading the page and repeating the path.
"""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import parse_qsl

from webkeep import urls
from webkeep.browser.input import Input, PageState
from webkeep.browser.page_session import OutOfBoundsError, PageSession
from webkeep.browser.source import Source
from webkeep.model.controls import Action, Control, Graph, Intent, Step
from webkeep.model.links import Search
from webkeep.model.reasons import Hazard
from webkeep.policy import commands
from webkeep.policy.control_stats import ControlStats
from webkeep.policy.tiles import Layer, layers_in


class Bounds(NamedTuple):
    depth: int
    actions: int
    repeats: int
    """Of one action in a row, such as "load more"."""
    seconds: float
    patience: int


BOUNDS = {"normal": Bounds(6, 400, 100, 90, 1), "deep": Bounds(12, 4000, 1000, 900, 10)}

_LEADS_ON = re.compile(
    r"next|more|forward|older|weiter|mehr|suivant|siguiente|далее|次|下一|[>\u203a\u2192\u00bb]", re.I
)
_FRUITLESS_REPEATS = 8
"""A carousel may show several slides that it already has before it needs another."""
_TRIES, _TRIES_AFTER_A_FIND = 2, 10
_SHARE = 1 / 8
"""Of the page's actions or of its time: what one kind of control gets before the others have had as much."""
_MAP_MOVES = 2
"""In a row. A map has no end, and the crawl fetches what lies around its first view."""
_MOVING = ("drag", "press", "dblclick")
_STEM = 4
_NEVER_WORKED = (Hazard.LOGS_OUT, Hazard.DELETES)

Path = tuple[Action, ...]


@dataclass(frozen=True)
class _Task:
    path: Path
    action: Action
    needs_fresh_page: bool = False
    repeated: int = 0
    """How often its action was taken before it had to give way."""

    @property
    def kind(self) -> str:
        return (*self.path, self.action)[0].kind


def has_work(controls: list[Control], control_stats: ControlStats) -> bool:
    """Whether exploring would try any: its kind is new to the site, still on trial, or has paid off."""
    actions = (action for control in controls for action in control.actions)
    return any(control_stats.is_worth_trying(action) and not hazard_of(action) for action in actions)


class Explorer:
    def __init__(
        self,
        session: PageSession,
        bounds: Bounds,
        control_stats: ControlStats,
        source: Source,
        graph: Graph,
    ) -> None:
        self._session = session
        self._input = Input(session)
        self._bounds = bounds
        self._control_stats = control_stats
        self._source = source
        self._finds = source.finds
        self._graph = graph
        self._url = session.page.url
        self._tasks: deque[_Task] = deque()
        self._planned: set[tuple[object, ...]] = set()
        self._numbers: dict[str, int] = {}
        self._state = PageState()
        self._done: list[Action] = []
        """Since the page was loaded."""
        self._posting: set[Action] = set()
        """Those after which a POST was held back."""
        self._found: set[str] = set()
        self._time_left = bounds.seconds
        self._tries_left: dict[tuple[object, ...], int] = {}
        """For each action. Menus plan each other's options again, which would otherwise never end."""
        self._spent: defaultdict[str, float] = defaultdict(float)
        """By the kind of control with which a path begins, as a share of the page's bounds."""
        self._idle_clicks: list[_Task] = []
        self._is_just_reloaded = self._is_astray = self._has_moved_a_map = self._has_a_map = False

    async def run(self) -> None:
        self._session.allow_time(self._bounds.seconds)
        try:
            self._state = await self._input.look(is_fresh=True)
            self._number(self._state)
            self._plan(
                (), [action for control in self._state.controls.values() for action in control.actions]
            )
            while self._tasks or self._plan_missed_clicks():
                self._tasks.remove(task := min(self._tasks, key=self._shares_had))
                if self._is_worth_trying(task):
                    await self._try(task)
            if self._state.has_too_many:
                self._graph.bound = "it has more controls or options than are worked"
        except OutOfBoundsError as error:
            self._graph.bound = f"exploring stopped, since {error}"

    def _plan_missed_clicks(self) -> bool:
        """A busy map may lose a marker's click, so it is tried again if its kind has paid off."""
        missed, self._idle_clicks = self._idle_clicks, []
        for task in missed if self._has_a_map else ():
            if self._control_stats.has_been_fruitful(task.action):
                self._try_again_afresh(task)
        return bool(self._tasks)

    def _shares_had(self, task: _Task) -> int:
        return int(self._spent[task.kind] / _SHARE)

    def _is_worth_trying(self, task: _Task) -> bool:
        # The same options mean something new under each choice before them.
        is_dependent = bool(task.path) and self._control_stats.has_been_fruitful(task.action)
        has_tries_left = self._tries_left.get(task.action[:4], _TRIES) > 0
        return (
            is_dependent
            or task.needs_fresh_page
            or task.repeated > 0
            or (has_tries_left and self._control_stats.is_worth_trying(task.action))
        )

    def _note(self, action: Action, was_fruitful: bool) -> None:
        self._control_stats.note(action, was_fruitful)
        left = self._tries_left.get(action[:4], _TRIES) - 1
        self._tries_left[action[:4]] = _TRIES_AFTER_A_FIND if was_fruitful else left

    async def _try(self, task: _Task) -> None:
        action = task.action
        has_lost_its_view = self._has_moved_a_map and action.verb not in _MOVING
        is_in_place = not (task.needs_fresh_page or self._is_astray or has_lost_its_view)
        is_in_place &= self._holds(task.path)
        before, was_fresh = self._state, len(self._done) == len(task.path)
        outcome = await self._take(action, task.path) if is_in_place and before.offers(action) else None
        if outcome is None and not (is_in_place and was_fresh):
            await self._return_to(task.path)
            before, was_fresh = self._state, True
            outcome = await self._take(action, task.path)
        if outcome is None:
            self._note(action, was_fruitful=False)
            return
        if outcome.was_doubted and not task.needs_fresh_page:
            self._try_again_afresh(task)
            return
        self._has_a_map |= outcome.moves_a_map
        if action.verb == "click" and not (task.path or outcome.asked or task.needs_fresh_page):
            self._idle_clicks.append(task)

        if not (outcome.asked or outcome.is_new_state or was_fresh) and self._has_rivals_done(action):
            self._try_again_afresh(task)  # Perhaps only the first choice counts.
        path, fruitless = (*task.path, action), 0
        for count in range(
            max(self._done.count(action), 1) if task.repeated else 1, self._bounds.repeats + 1
        ):
            for each in path if outcome.is_fruitful else [action]:
                self._note(each, outcome.is_fruitful)
            if self._is_astray:
                self._control_stats.note_leading_away(action)
                return
            self._plan(path, self._revealed(before, action, outcome.asked))
            fruitless = 0 if outcome.asked else fruitless + 1
            control, before = self._state.control_of(action), self._state
            if control is None or (outcome.moves_a_map and count >= _MAP_MOVES):
                return
            if count > task.repeated and not self._is_worth_repeating(control, action, outcome, fruitless):
                return
            if count > task.repeated and any(
                self._shares_had(each) < self._shares_had(task) for each in self._tasks
            ):
                self._tasks.append(replace(task, repeated=count))
                return
            if (outcome := await self._take(action, task.path)) is None:
                return
            if outcome.was_doubted and not task.needs_fresh_page:
                self._try_again_afresh(task)
                return
        self._graph.bound = f"exploring stopped repeating an action after {self._bounds.repeats} times"

    def _try_again_afresh(self, task: _Task) -> None:
        self._tasks.append(_Task(task.path, task.action, needs_fresh_page=True))

    def _is_worth_repeating(
        self, control: Control, action: Action, outcome: "_Outcome", fruitless: int
    ) -> bool:
        if action.verb not in ("click", "dblclick", "press", "drag"):
            return False
        if outcome.asked:
            return True
        leads_on = action.verb == "press" or _LEADS_ON.search(control.hint) is not None
        is_moving = outcome.is_new_state and fruitless < _FRUITLESS_REPEATS
        return leads_on and is_moving and self._control_stats.is_worth_trying(action._replace(control=""))

    def _revealed(self, before: PageState, action: Action, asked: bool) -> list[Action]:
        """What can be done now that could not before, or that now means something else."""
        revealed, chosen = [], before.control_of(action)
        is_choice = chosen is not None and chosen.tag in ("select", "input") and action.verb != "type"
        controls = list(self._state.controls.values())
        later = (
            controls[controls.index(now) + 1 :]
            if is_choice and (now := self._state.control_of(action))
            else []
        )
        partners = [each for each in later if chosen and chosen.group and each.group == chosen.group]
        for control in controls:
            old = before.controls.get((control.frame, control.key))
            is_dependent = control in later and control.tag == "select"
            is_dependent &= old is None or control.version != old.version or asked or control in partners
            sends_choice = (
                control in partners
                and control.tag == "button"
                and all(each.tag != "select" for each in partners)
            )
            if is_dependent or sends_choice:
                self._planned -= {each[:4] for each in control.actions}
                revealed += control.actions
            else:
                revealed += [each for each in control.actions if not before.offers(each)]
            if is_dependent:
                later = []  # The menus after it depend on that one.
        return revealed

    def _plan(self, path: Path, actions: list[Action]) -> None:
        tasks = []
        for action in actions:
            if action[:4] in self._planned:
                continue
            self._planned.add(action[:4])
            if hazard := hazard_of(action):
                self._graph.left_alone.append(f"{action.label}: {hazard}")
            elif len(path) < self._bounds.depth:
                tasks.append(_Task(path, action))
            else:
                self._graph.bound = f"exploring stopped {self._bounds.depth} actions deep"
        self._tasks.extendleft(reversed(tasks))

    def _holds(self, path: Path) -> bool:
        """Whether the path was taken, and none of its controls has been worked otherwise since."""
        done = iter(self._done)
        last = {action[:2]: action for action in self._done}
        return all(action in done and last[action[:2]] == action for action in path)

    def _has_rivals_done(self, action: Action) -> bool:
        rivals = [
            each for each in self._done[:-1] if each.kind == action.kind and each.control != action.control
        ]
        return bool(rivals) and self._control_stats.has_been_fruitful(action)

    async def _return_to(self, path: Path) -> None:
        await self._session.reload(self._url)
        await self._input.clear_consent()
        self._state = await self._input.look(is_fresh=True)
        self._numbers.setdefault(self._state.name, 0)
        self._done, self._is_just_reloaded = [], True
        self._is_astray = self._has_moved_a_map = False
        for action in path:
            await self._take(action, path)

    async def _take(self, action: Action, path: Path) -> "_Outcome | None":
        """None if it cannot be done here."""
        if len(self._graph.steps) >= self._bounds.actions:
            raise OutOfBoundsError(f"it had taken {self._bounds.actions:,} actions")
        session, before = self._session, self._state
        requests, finds, refusals = len(session.requested), len(self._finds), len(session.gateway.refused)
        # What only led the way here, and posted nothing then, is not suspected of posting now.
        is_alone = all(
            each.sends_no_write or (each in path and each not in self._posting) for each in self._done
        )
        if not before.offers(action) or not await self._input.work(action, is_alone):
            return None
        after = self._state = await self._input.look(is_fresh=action.verb == "hover")
        took, self._time_left = self._time_left - session.time_left, session.time_left
        self._spent[(*path, action)[0].kind] += max(1 / self._bounds.actions, took / self._bounds.seconds)
        refused = session.gateway.refused[refusals:]
        held_back = [request.url for request in refused]
        if has_posted := any(request.method == "POST" for request in refused):
            self._posting.add(action)
        loaded = [url for url in list(session.requested.values())[requests:] if url not in held_back]
        # The source names a find again each time, in case this is a second try at the page.
        found = [url for url in dict.fromkeys(self._finds[finds:]) if url in loaded or url not in self._found]
        self._found.update(found)
        loaded += [url for url in found if url not in loaded]  # It may have been held back the first time.
        is_new_state = after.name not in self._numbers
        # Another page of a script-built site is explored in its own turn.
        self._is_astray = _page_of(after.url) != _page_of(self._url)
        has_no_answer = any(request.headers.get("upgrade") for request in refused)
        is_routed = await self._is_routed(before, after, has_no_answer)
        self._is_astray |= is_routed and has_no_answer
        control, has_moved = (
            before.control_of(action),
            urls.normalize(after.url) != urls.normalize(before.url),
        )
        leaves = self._is_astray or is_routed or (control is not None and control.tag == "a" and has_moved)
        states = (self._number(before), self._number(after))
        self._graph.steps.append(Step(action, *states, loaded, held_back, self._is_just_reloaded, leaves))
        self._done.append(action)
        self._is_just_reloaded = False
        if is_a_search := action.verb == "type":
            session.rendering.searches += filter(
                None, (_as_a_search(link, self._input.word) for link in (*after.links, after.url))
            )
        shows_links = self._control_stats.are_new(after.links) and not (action.is_on_a_link or is_a_search)
        layers = layers_in(session.requested.values()) if loaded or action.verb in _MOVING else []
        moves_a_map = _moves_a_map(action, loaded, layers)
        self._has_moved_a_map |= moves_a_map
        is_fruitful = (bool(found) and not moves_a_map) or shows_links
        if is_routed:
            self._control_stats.note_routed_link(action)
            del self._finds[finds:]  # That page says for itself what it needs.
            is_fruitful = False
        was_doubted = has_posted and action.intent is Intent.READS and not is_alone
        return _Outcome(bool(loaded) or shows_links, is_fruitful, is_new_state, was_doubted, moves_a_map)

    async def _is_routed(self, before: PageState, after: PageState, has_no_answer: bool) -> bool:
        """Whether a click on a link took the app to an archived page, or asked a WebSocket in vain."""
        link = urls.normalize(after.clicked_link)
        has_arrived = link == urls.normalize(after.url) != urls.normalize(before.url)
        return link is not None and (has_no_answer or (has_arrived and await self._source.has_page(link)))

    def _number(self, state: PageState) -> int:
        return self._numbers.setdefault(state.name, max(self._numbers.values(), default=-1) + 1)


class _Outcome(NamedTuple):
    asked: bool
    """Whether the page asked for something that it had not before, or showed new links."""
    is_fruitful: bool
    """Whether that was new to the crawl too."""
    is_new_state: bool
    was_doubted: bool
    """Whether a POST was held back since it may have been an earlier control's. A fresh page will tell."""
    moves_a_map: bool


def hazard_of(action: Action) -> Hazard | None:
    """Why it is never taken."""
    hazard = None if action.verb == "hover" else commands.of_label(action.label)
    return hazard if hazard in _NEVER_WORKED else None


def _moves_a_map(action: Action, loaded: list[str], layers: list[Layer]) -> bool:
    """Whether it loads only tiles. A click must also zoom, since an album may be numbered as tiles are."""
    if set(loaded).difference(*(layer.tiles for layer in layers)):
        return False
    if action.verb in _MOVING:
        return bool(layers)
    return any(
        url in layer.tiles and layer.tiles[url].level != next(iter(layer.tiles.values())).level
        for layer in layers
        for url in loaded
    )


def _as_a_search(link: str, word: str) -> Search | None:
    """The link as a search, if one of its arguments is the typed word or its stem."""
    url = urls.normalize(link) or ""
    fields = (
        name
        for name, value in parse_qsl(url.partition("?")[2])
        if value.lower().startswith(word[:_STEM]) and len(value) <= len(word) + 1
    )
    return next((Search(url, field) for field in fields), None)


def _page_of(url: str) -> str:
    normal = urls.normalize(url)
    return normal.partition("?")[0] if normal else url
