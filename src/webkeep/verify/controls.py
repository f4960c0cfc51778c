"""Works a replayed page's controls: those that the crawl worked, and those that it had no time for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from itertools import takewhile
from random import Random

from webkeep.browser.explorer import BOUNDS, hazard_of
from webkeep.browser.input import Input, PageState
from webkeep.model.controls import Action, Graph, Step
from webkeep.verify.copy import CopySession

_OTHER_ACTIONS = 16


async def work_other_controls(session: CopySession, graph: Graph, random: Random) -> None:
    """Each kind in its turn, and first the controls that the crawl never came to."""
    user_input, turns = Input(session), Counter[str]()
    worked = {_looks(step.action) for step in graph.steps}
    here = session.address_of(session.main_frame).partition("#")[0]
    session.allow_time(BOUNDS["normal"].seconds)
    for _ in range(_OTHER_ACTIONS):
        controls = (await user_input.look(is_fresh=True)).controls.values()
        actions = [
            action
            for control in controls
            for action in control.actions
            if action.verb in ("click", "choose") and not (action.is_on_a_link or hazard_of(action))
        ]
        if not actions or session.address_of(session.main_frame).partition("#")[0] != here:
            return
        action = min(actions, key=lambda each: (turns[each.kind], _looks(each) in worked, random.random()))
        turns[action.kind] += 1
        worked.add(_looks(action))
        await user_input.work(action)


async def repeat_steps(
    session: CopySession,
    url: str,
    graph: Graph,
    players: Collection[str],
    lacking: Callable[[], Collection[str]],
    on_link: Callable[[Action, str], None],
) -> list[str]:
    """Takes a graph's steps again, as far as they asked for anything. Returns those that cannot be taken.

    `players` are the frames in which our video player replaces the site's, so their steps are skipped. A step
    that was only held back is not repeated once its URLs are known to be `lacking`.
    `on_link` is told where each link leads that an action has clicked.
    """
    user_input, failed, is_fresh = Input(session), [], True
    namesakes: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    session.allow_time(BOUNDS["deep"].seconds)
    for run in _runs_of(graph):
        settled, is_alone = lacking(), True
        asking = (
            number
            for number, step in enumerate(run, 1)
            if step.loaded or set(step.held_back).difference(settled)
        )
        steps = run[: max(asking, default=0)]
        if steps and not is_fresh:
            await session.reload(url)
            await user_input.clear_consent()
        for step in (each for each in steps if each.action.frame.partition(" ")[0] not in players):
            action, met = step.action, namesakes[_looks(step.action)]
            met += [action.control] * (action.control not in met)
            same = _counterpart(await user_input.look(is_fresh=True), action, met.index(action.control))
            if not (same and await user_input.work(same, is_alone)) and step.loaded:
                failed.append(action.in_words())
            if same and step.held_back and (link := (await user_input.look()).clicked_link):
                on_link(same, link)
            is_alone &= action.sends_no_write
        is_fresh &= not steps
    await session.in_frames("forget")
    return list(dict.fromkeys(failed))


def _runs_of(graph: Graph) -> list[list[Step]]:
    """The steps from each fresh page, until one leaves it. Walks try the links."""
    runs: list[list[Step]] = [[]]
    for step in graph.steps:
        runs += [[]] * step.after_reload
        runs[-1].append(step)
    return [list(takewhile(lambda step: not step.leaves, run)) for run in runs]


def _counterpart(state: PageState, action: Action, place: int) -> Action | None:
    """A control's key has its handlers' source in it, which replay may have rewritten."""
    if state.offers(action):
        return action
    alike = [
        each
        for control in state.controls.values()
        for each in control.actions
        if _looks(each) == _looks(action)
    ]
    return alike[min(place, len(alike) - 1)] if alike else None


def _looks(action: Action) -> tuple[str, ...]:
    return action.frame, action.verb, action.value, action.label
