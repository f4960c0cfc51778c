"""Plays the user's flows. While one runs, the page may do all that it could for the user."""

import asyncio
import re
import traceback
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from playwright.async_api import Error, Frame, Locator

from webkeep.browser.page_session import OutOfBoundsError, PageSession
from webkeep.browser.source import Source
from webkeep.model.controls import Flow, FlowStep, Trigger, TriggerKind

STEP_TIME, FLOW_TIME = 15.0, 600.0
_WORD_TIME, _POLL = 2.0, 0.1

_SELENIUM_KEYS = {"ESC": "Escape", "BKSP": "Backspace", "PGDN": "PageDown", "PGUP": "PageUp", "DEL": "Delete"}
_SELENIUM_KEYS |= {way.upper(): f"Arrow{way}" for way in ("Up", "Down", "Left", "Right")}


class _NotFoundError(Exception):
    """The message says what was not."""


async def play_all(session: PageSession, flows: Sequence[Flow], source: Source) -> None:
    context, rendering = session.page.context, session.rendering

    def note_password(password: str) -> None:
        rendering.has_signed_in = True
        source.note_secret(password)

    async def set_free(is_free: bool) -> None:
        session.may_open_popups = is_free
        await context.add_init_script(f"__webkeep.setFree({str(is_free).lower()})")
        await session.in_frames("setFree", is_free)

    async def await_password_reports() -> None:
        """A typed password is reported over DevTools, and must arrive before the request that holds it."""
        with suppress(TimeoutError):  # A page that is navigating may not answer.
            async with asyncio.timeout(_WORD_TIME):
                calls = [frame.evaluate("0") for frame in session.frames if frame.url]
                await asyncio.gather(*calls, return_exceptions=True)

    session.gateway.before_sending = await_password_reports
    await context.expose_function("__webkeepPassword", note_password)
    context.set_default_timeout(STEP_TIME * 1000)
    session.allow_time(FLOW_TIME)
    session.gateway.trigger = Trigger(TriggerKind.FLOW)
    await set_free(True)
    for flow in flows:
        if failure := await _play(session, flow):
            rendering.failure_picture = await _picture_of_the_front(session)
            rendering.problem = f"{flow.name} failed at {failure}"
            break
    await session.settle("load")
    await set_free(False)
    session.gateway.trigger = Trigger(TriggerKind.ACTION)
    await session.collect()
    for popup in list(session.popups):
        await popup.close()


async def _picture_of_the_front(session: PageSession) -> bytes | None:
    with suppress(Error, IndexError):
        return await session.popups[-1].screenshot()
    return await session.picture()


async def _play(session: PageSession, flow: Flow) -> str | None:
    """Where and how it failed, if it did. Not in the browser's words, which repeat what was typed."""
    if flow.function:
        try:
            async with asyncio.timeout(FLOW_TIME):
                await flow.function(session.page)
        except Exception as error:  # The user's own code can raise anything.
            own = [
                each.lineno
                for each in traceback.extract_tb(error.__traceback__)
                if each.filename.endswith(flow.name)
            ]
            return f"line {own[-1] if own else '?'} ({type(error).__name__})"
    frame = session.main_frame
    for step in flow.steps:
        try:
            async with asyncio.timeout(4 * STEP_TIME):
                if step.verb == "close":  # It may have closed itself.
                    for each in _frames_at(step.target, [popup.main_frame for popup in session.popups])[:1]:
                        await each.page.close()
                else:
                    # A key is let go where it was pressed, though that may have led elsewhere.
                    frame = frame if step.verb == "keyup" else await _frame_for(session, step)
                    await _take_unless_it_closes(frame, step, session)
            await session.settle("load")
            await session.collect()
        except (Error, _NotFoundError, LookupError, TimeoutError, OutOfBoundsError) as error:
            why = str(error) if isinstance(error, _NotFoundError) else type(error).__name__
            return f"step {step.number}, {step.verb} ({why})"
    return None


async def _frame_for(session: PageSession, step: FlowStep) -> Frame:
    deadline = monotonic() + STEP_TIME
    while monotonic() < deadline:
        with suppress(IndexError):
            frame = session.main_frame
            if step.target:
                others = _frames_at(step.target, session.frames[1:])
                frame = (others or [frame] * (frame.url == step.target))[0]
            for index in step.frame:
                frame = frame.child_frames[index]
            return frame
        await asyncio.sleep(_POLL)
    raise _NotFoundError("its frame or pop-up was not found")


def _frames_at(address: str, frames: Sequence[Frame]) -> list[Frame]:
    """The likeliest first. The query may differ, since it often has a token that is new each time."""
    alike = [frame for frame in frames[::-1] if _without_query(frame.url) == _without_query(address)]
    return sorted(alike, key=lambda frame: frame.url != address)


def _without_query(address: str) -> str:
    return re.split("[?#]", address)[0]


async def _take_unless_it_closes(frame: Frame, step: FlowStep, session: PageSession) -> None:
    """A pop-up's last button closes it, at times before the browser has reported the click."""
    try:
        await _take(frame, step)
    except Error:
        if frame.page is session.page or not frame.page.is_closed():
            raise


async def _take(frame: Frame, step: FlowStep) -> None:
    page = frame.page
    match step.verb:
        case "open":
            await frame.goto(step.value, wait_until="domcontentloaded")
        case "resize":
            await page.set_viewport_size(step.value)
        case "keydown":
            await page.keyboard.down(step.value)
        case "keyup":
            await page.keyboard.up(step.value)
        case "pause":
            await page.wait_for_timeout(step.value)
        case "script":
            await frame.evaluate(step.value)
        case "await-true":
            await frame.wait_for_function(step.value)
        case "await-gone":
            await frame.locator(step.selectors[0]).first.wait_for(state="hidden")
        case "scroll" if not step.selectors:
            await frame.evaluate("([x, y]) => scrollTo(x, y)", step.value)
        case _:
            await _work(await _find(frame, step.selectors), step)


async def _work(element: Locator, step: FlowStep) -> None:
    match step.verb:
        case "click" | "dblclick" | "hover" | "check" | "uncheck":
            await getattr(element, step.verb)()
        case "fill" if await element.evaluate("element => element.localName") == "select":
            await element.select_option(step.value)
        case "fill":
            await element.fill(step.value)
        case "select":
            how, _, wanted = step.value.partition("=")
            if how == "index":
                await element.select_option(index=int(wanted))
            elif how == "value":
                await element.select_option(value=wanted)
            else:
                await element.select_option(label=wanted if how == "label" else step.value)
        case "keys":
            for text, key in re.findall(r"(.*?)(?:\$\{KEY_(\w+)\}|$)", step.value):
                if text:
                    await element.press_sequentially(text)
                if key:
                    await element.press(_SELENIUM_KEYS.get(key, key.title()))
        case "submit":
            await element.evaluate("element => (element.form ?? element).requestSubmit()")
        case "scroll":
            await element.evaluate("(element, [x, y]) => element.scrollTo(x, y)", step.value)
        case "await-text":
            await element.filter(has_text=step.value).wait_for()


async def _find(frame: Frame, selectors: Sequence[str]) -> Locator:
    """By the first selector that names one element, or else by the first that names any."""
    deadline = monotonic() + STEP_TIME
    while monotonic() < deadline:
        counts = {}
        for selector in selectors:
            # Recorders write some that no engine accepts, and the page may be changing.
            with suppress(Error):
                counts[selector] = await frame.locator(selector).filter(visible=True).count()
        if found := sorted((each for each in counts if counts[each]), key=lambda each: counts[each] > 1):
            return frame.locator(found[0]).filter(visible=True).first
        await asyncio.sleep(_POLL)
    raise _NotFoundError("its element was not found")
