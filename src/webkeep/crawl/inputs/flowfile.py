"""Reads flows: Chrome DevTools Recorder JSON, Selenium IDE projects, and Python."""

import inspect
import json
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from webkeep.model.controls import Flow, FlowStep
from webkeep.model.errors import UsageError
from webkeep.model.textfile import read_text

_RECORDER_VERBS = {"click": "click", "doubleClick": "dblclick", "hover": "hover", "change": "fill"}
_RECORDER_IGNORED = frozenset({"emulateNetworkConditions", "close", "customStep"})
_SELENIUM_VERBS = {
    **dict.fromkeys(("click", "clickAt"), "click"),
    **dict.fromkeys(("doubleClick", "doubleClickAt"), "dblclick"),
    **dict.fromkeys(("type", "editContent"), "fill"),
    **dict.fromkeys(("waitForElementPresent", "assertElementPresent", "verifyElementPresent"), "await"),
    "mouseOver": "hover",
    "select": "select",
    "sendKeys": "keys",
    "check": "check",
    "uncheck": "uncheck",
    "submit": "submit",
    "waitForElementVisible": "await",
    "waitForElementNotPresent": "await-gone",
    **dict.fromkeys(("assertText", "verifyText", "waitForText"), "await-text"),
}
_SELENIUM_IGNORED = frozenset(
    {"", "mouseOut", "mouseDown", "mouseUp", "mouseDownAt", "mouseUpAt", "mouseMoveAt", "echo", "close"}
)


def read_flow(path: Path) -> Flow:
    text = read_text(path)
    if path.suffix.lower() == ".py":
        return _python_flow(path)
    try:
        recorded = json.loads(text)
        steps = _selenium_steps(recorded) if "tests" in recorded else _recorder_steps(recorded["steps"])
        return Flow(path.name, tuple(steps))
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path} is not JSON: {error.msg} on line {error.lineno}. Export the flow again."
        ) from None
    except _UnknownStepError as error:
        raise UsageError(f"{path} has a step that webkeep cannot play: {error}. Remove it.") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise UsageError(f"{path} is not a DevTools Recorder flow or a Selenium IDE project.") from None


class _UnknownStepError(Exception):
    pass


def _text(value: object) -> str:
    """People who edit a flow leave the quotes off a number."""
    if type(value) not in (str, int, float):
        raise TypeError(value)
    return str(value)


def _python_flow(path: Path) -> Flow:
    try:
        names = runpy.run_path(str(path))
    except Exception as error:  # The user's own code can raise anything.
        raise UsageError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from None
    coroutines = {name: each for name, each in names.items() if inspect.iscoroutinefunction(each)}
    own = {name: each for name, each in coroutines.items() if each.__code__.co_filename == str(path)}
    named = [own[name] for name in ("flow", "run", "main") if name in own]
    chosen = list(own.values()) if len(own) == 1 else named
    if not chosen:
        raise UsageError(f"{path} must define 'async def flow(page)', which is given a Playwright page.")
    return Flow(path.name, function=chosen[0])


def _recorder_steps(steps: list[dict[str, Any]]) -> Iterator[FlowStep]:
    for number, step in enumerate(steps, 1):
        kind = step["type"]
        named = step.get("selectors", ())
        selectors = tuple(map(_recorder_selector, [named] if isinstance(named, str) else named))
        verb = _RECORDER_VERBS.get(kind)
        value: object = None
        target = "" if step.get("target") in (None, "main") else _text(step["target"])
        match kind:
            case "change":
                value = _text(step["value"])
            case "navigate":
                verb, value = "open", _text(step["url"])
            case "keyDown" | "keyUp":
                verb, value = kind.lower(), _text(step["key"])
            case "scroll":
                verb, value = "scroll", [float(step.get("x", 0)), float(step.get("y", 0))]
            case "setViewport":
                verb, value = "resize", {"width": int(step["width"]), "height": int(step["height"])}
            case "waitForElement":
                verb = "await-gone" if step.get("visible") is False or step.get("count") == 0 else "await"
            case "waitForExpression":
                verb, value = "await-true", _text(step["expression"])
            case "close" if target:
                verb = "close"
        if verb:
            yield FlowStep(number, verb, selectors, value, tuple(map(int, step.get("frame", ()))), target)
        elif kind not in _RECORDER_IGNORED:
            raise _UnknownStepError(f"number {number}, '{kind}'")


def _recorder_selector(selector: str | list[str]) -> str:
    """A list leads from an ancestor into its shadow root, which Playwright enters by itself."""

    def translate(part: str) -> str:
        engine, _, rest = part.partition("/")
        if engine == "aria":
            name, _, role = rest.removesuffix('"]').partition('[role="')
            if role:
                return f"role={role}" + (f"[name={json.dumps(name)}]" if name else "")
            quoted = json.dumps(name)
            return f"internal:label={quoted}s >> internal:or={json.dumps('text=' + quoted)}"
        known = {"text": f"text={rest}", "xpath": f"xpath={rest}", "pierce": f"css={rest}"}
        return known.get(engine, f"css={part}")

    return " >> ".join(map(translate, [selector] if isinstance(selector, str) else selector))


def _selenium_steps(project: dict[str, Any]) -> Iterator[FlowStep]:
    frame: tuple[int, ...] = ()
    for number, step in enumerate((step for test in project["tests"] for step in test["commands"]), 1):
        command, target, value = step["command"], _text(step.get("target", "")), _text(step.get("value", ""))
        if command in _SELENIUM_VERBS:
            if command == "select" and value.startswith("index=") and not value[6:].isdecimal():
                raise _UnknownStepError(f"number {number}, 'select {value}'")
            locators = dict.fromkeys([target, *(each for each, _ in step.get("targets", ()))])
            selectors = tuple(map(_selenium_selector, locators))
            yield FlowStep(number, _SELENIUM_VERBS[command], selectors, value, frame)
        elif command == "open":
            frame = ()
            yield FlowStep(number, "open", value=urljoin(project.get("url", ""), target))
        elif command == "setWindowSize":
            width, height = map(int, target.split("x"))
            yield FlowStep(number, "resize", value={"width": width, "height": height})
        elif command == "selectFrame" and target.startswith(("index=", "relative=")):
            frame = (
                (*frame, int(target[6:])) if target[0] == "i" else frame[:-1] if "parent" in target else ()
            )
        elif command == "runScript":
            yield FlowStep(number, "script", value=f"() => {{ {target} }}", frame=frame)
        elif command == "pause":
            yield FlowStep(number, "pause", value=float(target or value))
        elif command not in _SELENIUM_IGNORED and not command.startswith("//"):
            raise _UnknownStepError(f"number {number}, '{command}'")


def _selenium_selector(locator: str) -> str:
    kind, _, rest = locator.partition("=")
    quoted = json.dumps(rest, ensure_ascii=False)
    exact = f"a:text-is({quoted})"
    links = {"linkText": exact, "link": exact, "partialLinkText": f"a:has-text({quoted})"}
    return {"id": f"[id={quoted}]", "name": f"[name={quoted}]", **links}.get(kind, locator)
