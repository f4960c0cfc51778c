"""Seed lists and user agents for Heritrix 3. A job has one user agent, so phones need jobs of their own."""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

from webkeep.model import clock
from webkeep.model.devices import DESKTOP, phone_with
from webkeep.model.errors import WebkeepError
from webkeep.model.verdict import Method, Verdict


def write_for_heritrix(folder: Path, verdicts: Sequence[Verdict]) -> list[Path]:
    """Into a job's action directory, if `folder` is one or has one."""
    mobile: dict[str, list[str]] = {}
    for verdict in verdicts:
        if verdict.mobile_url and verdict.method in (Method.DYNAMIC, Method.SEPARATE):
            mobile.setdefault(verdict.user_agent, []).append(verdict.mobile_url)
    action = folder if folder.name == "action" else folder / "action"
    try:
        if action.is_dir():
            return [_drop(action, [url for seeds in mobile.values() for url in seeds])] if mobile else []
        folder.mkdir(parents=True, exist_ok=True)
        pages = [each.final_url or each.url for each in verdicts]
        written = _job(folder, "desktop", DESKTOP.user_agent, pages)
        for number, (agent, seeds) in enumerate(sorted(mobile.items(), key=lambda job: -len(job[1]))):
            written += _job(folder, f"mobile-{phone_with(agent).name}" if number else "mobile", agent, seeds)
        return written
    except OSError as error:
        raise WebkeepError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None


def _job(folder: Path, name: str, user_agent: str, seeds: list[str]) -> list[Path]:
    browser = user_agent.partition(" (compatible; webkeep")[0]
    template = f"{browser} (compatible; heritrix/@VERSION@ +@OPERATOR_CONTACT_URL@)"
    listed, settings = folder / f"{name}-seeds.txt", folder / f"{name}.properties"
    listed.write_text(_lines(seeds), "utf-8")
    settings.write_text(_lines([f"metadata.userAgentTemplate={template}".replace("\\", "\\\\")]), "utf-8")
    return [listed, settings]


def _drop(action: Path, seeds: list[str]) -> Path:
    """It is written outside and moved in, so that Heritrix never reads half of it."""
    draft = action.parent / f"webkeep-{clock.stamp(clock.now())}-{secrets.token_hex(2)}.seeds"
    draft.write_text(_lines(seeds), "utf-8")
    return draft.replace(action / draft.name)


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in dict.fromkeys(lines))
