"""Mouse and keyboard input for a page's controls. It is real, since synthetic events miss many handlers."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import Error, Frame

from webkeep.browser.page_session import SILENCE, PageHangsError, PageSession, Said, plain
from webkeep.extract.forms import search_word
from webkeep.model.controls import Action, Control, Intent, Trigger, TriggerKind
from webkeep.policy.intent import intent_of

_ADVERT = re.compile(
    r"doubleclick|googlesyndication|adsystem|adnxs|adserv|[/.]ads?[/.]|taboola|outbrain|captcha"
)
OFF_THE_PAGE = (-10, -10)

_DRAG, _DRAG_STEPS = 200, 8


@dataclass
class PageState:
    name: str = ""
    url: str = ""
    controls: dict[tuple[str, str], Control] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    """Those that the page has not shown before."""
    clicked_link: str = ""
    """Where the link leads that the latest action clicked, if it did."""
    has_too_many: bool = False
    """Whether some controls or options were left out."""

    def control_of(self, action: Action) -> Control | None:
        return self.controls.get((action.frame, action.control))

    def offers(self, action: Action) -> bool:
        control = self.control_of(action)
        return control is not None and any(each[:4] == action[:4] for each in control.actions)


class Input:
    def __init__(self, session: PageSession) -> None:
        self._session = session
        self._page = session.page

    @property
    def word(self) -> str:
        """What it types into a search box."""
        return search_word(self._session.rendering.title, self._session.rendering.text)

    async def look(self, is_fresh: bool = False) -> PageState:
        """`is_fresh` looks anew even if the document has not changed, as after a hover."""
        state = PageState()
        for frame, said in await self._ask_frames("state", is_fresh):
            with suppress(KeyError, TypeError, ValueError):
                controls = [_control(frame, each) for each in said["controls"]]
                state.controls |= {(each.frame, each.key): each for each in controls}
                state.links += map(plain, said["links"])
                state.has_too_many |= bool(said["hasTooMany"])
                state.name += plain(said["name"])
                state.clicked_link = state.clicked_link or plain(said["clickedLink"])
                state.url = state.url or plain(said["url"])
        return state

    async def glance(self) -> list[Control]:
        """The first few controls of each kind."""
        controls = []
        for frame, said in await self._ask_frames("glance"):
            with suppress(KeyError, TypeError, ValueError):
                controls += [_control(frame, each) for each in said["controls"]]
        return controls

    async def work(self, action: Action, is_alone: bool = False) -> bool:
        """Then waits for what follows. False if the control is gone, or something covers it.

        `is_alone` says that no control worked before it could be the cause of a late request.
        """
        frame = self._frames().get(action.frame)
        if frame is None:
            return False
        intent = action.intent if is_alone else min(action.intent, Intent.MAY_READ)
        self._session.gateway.trigger = Trigger(TriggerKind.ACTION, intent, action)
        ((_, place),) = await self._session.in_frames(
            "begin", action.control, action.verb, action.value, frames=[frame]
        )
        if not all(isinstance(place.get(axis), int | float) for axis in "xy"):
            return False
        try:
            async with asyncio.timeout(SILENCE):
                if not place.get("isDone"):
                    await self._give_input(action, frame, place)
        except TimeoutError:
            raise PageHangsError("its scripts kept it busy") from None
        await self._session.settle("react")
        return True

    async def clear_consent(self) -> Action | None:
        """By declining, if it can."""
        return await self._answer_consent(
            ["decline", "dismiss", *["accept"] * self._session.may_accept_cookies]
        )

    async def accept_consent(self) -> Action | None:
        return await self._answer_consent(["accept", "dismiss"])

    async def _answer_consent(self, answers: list[str]) -> Action | None:
        for frame, said in await self._ask_frames("consentButton", answers):
            label = plain(said.get("label", ""))
            action = Action(frame, "consent", "click", label=label, intent=Intent.MAY_READ)
            self._session.rendering.withholds_consent |= bool(said.get("withholds"))
            if action.label and await self.work(action):
                return action
        return None

    async def _give_input(self, action: Action, frame: Frame, place: Said) -> None:
        mouse, keyboard = self._page.mouse, self._page.keyboard
        left, top = await self._corner_of(frame)
        x, y = left + place["x"], top + place["y"]
        match action.verb:
            case "click":
                await mouse.click(x, y)
            case "dblclick":
                await mouse.dblclick(x, y)
            case "hover":
                if place.get("isHovered"):
                    await mouse.move(*OFF_THE_PAGE)
                await mouse.move(x, y)
            case "press":
                await keyboard.press(action.value)
            case "drag":
                await mouse.move(x, y)
                await mouse.down()
                await mouse.move(
                    max(x + (_DRAG if action.value == "right" else -_DRAG), 1), y, steps=_DRAG_STEPS
                )
                await mouse.up()
            case "type":
                # All at once, since a page may search for each start of it. Some listen for keys alone.
                await keyboard.insert_text(self.word[:-1])
                await keyboard.type(self.word[-1])
                if place.get("mayEnter"):
                    await self._session.settle("react")
                    await keyboard.press("Enter")

    async def _corner_of(self, frame: Frame) -> tuple[float, float]:
        if frame is self._session.main_frame:
            return 0, 0
        with suppress(Error):
            element = await frame.frame_element()
            await self._session.settle("react")  # A frame from another site scrolls into view a moment later.
            border = await element.evaluate("frame => [frame.clientLeft, frame.clientTop]")
            if box := await element.bounding_box():
                return box["x"] + border[0], box["y"] + border[1]
        return 0, 0

    async def _ask_frames(self, method: str, *arguments: object) -> list[tuple[str, Said]]:
        """Each answer comes with its frame's name."""
        names = {frame: name for name, frame in self._frames().items()}
        answers = await self._session.in_frames(method, *arguments, frames=list(names))
        return [(names[frame], said) for frame, said in answers]

    def _frames(self) -> dict[str, Frame]:
        """By names that survive a reload. A click on an advert would cost someone money."""
        named, seen = {"": self._session.main_frame}, Counter[str]()
        for frame in self._session.frames[1:]:
            address = re.split("[?#]", self._session.address_of(frame))[0]
            seen[address] += 1
            if frame.url and not _ADVERT.search(frame.url):
                named[f"{address} {seen[address]}"] = frame
        return named


def _control(frame: str, said: dict[str, Any]) -> Control:
    key, kind, label = plain(said["key"]), plain(said["kind"]), plain(said["label"])
    looks = (label, bool(said["isChoice"]), plain(said["names"]), plain(said["container"]))
    verbs = [(plain(verb), plain(value)) for verb, value in said["actions"]]
    intents = {verb: intent_of(verb, *looks) for verb in dict(verbs)}
    actions = [
        Action(frame, key, verb, value, label, f"{kind} {verb}", int(said["tries"]), intents[verb])
        for verb, value in verbs
    ]
    handlers = [(plain(event), plain(source)) for event, source in said["handlers"]]
    tag, hint, group = (plain(said[name]) for name in ("tag", "hint", "group"))
    return Control(frame, key, tag, label, hint, group, int(said["version"]), handlers, actions)
