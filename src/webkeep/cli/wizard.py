"""The `wizard` command."""

import re
from collections.abc import Callable
from pathlib import Path

from typer import Exit, confirm, prompt

from webkeep.cli.app import application
from webkeep.cli.output import command_line, say, warn
from webkeep.model.address import Address
from webkeep.model.errors import UsageError
from webkeep.model.settings import Settings

_JOBS = {
    "Mirror the sites": [],
    "Get just these files": ["--scope", "page"],
    "Get everything that these pages link to": ["--depth", "1", "--filter=+*"],
    "Only test the links": ["--check-links"],
}


def wizard() -> None:
    """Build a crawl command from a few questions, and run it.

    Example: webkeep wizard
    """
    from webkeep.model.seed import Seed
    from webkeep.policy.filters import Filters

    name = _ask("A name for the project", _check_name, "my-site")
    folder = Path(_ask("The folder to keep it in", default=".")).expanduser() / name
    urls = _ask(
        "The URLs, with spaces between them", lambda text: list(map(Seed.parse, text.split()))
    ).split()
    for number, job in enumerate(_JOBS, 1):
        say(f"  {number}. {job}")
    options = list(_JOBS.values())[int(_ask("What to do", _check_job, "1")) - 1].copy()
    if proxy := _ask("A proxy, if you need one", lambda text: Settings(proxy=text), ""):
        options += ["--proxy", proxy]
    if filters := _ask("Filters, such as -*.gif +*.example.org/*", lambda text: Filters([text]), ""):
        options.append(f"--filter={filters}")
    if "--check-links" not in options:
        options += ["--mirror", str(folder / "mirror")]
    shown = [re.sub(r"(?<=:)[^:/@]+(?=@)", "PASSWORD", each) for each in (*urls, *options)]
    say(f"\nThat is the same as:\n\n  {command_line(Address.of(folder / 'archive'), 'crawl', *shown)}\n")
    if confirm("Run it now?", default=True):
        arguments = ["crawl", *urls, *options, "-a", str(folder / "archive")]
        raise Exit(application(["crawl"])(arguments, "webkeep", standalone_mode=False))


def _ask(question: str, check: Callable[[str], object] = str, default: str | None = None) -> str:
    while True:
        answer = str(prompt(question, default=default, show_default=bool(default))).strip()
        try:
            check(answer)
            return answer
        except UsageError as error:
            warn(str(error))


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w .-]{0,80}", name):
        raise UsageError("Use letters, digits, spaces, dots and dashes.")


def _check_job(answer: str) -> None:
    if answer not in map(str, range(1, len(_JOBS) + 1)):
        raise UsageError(f"Answer with a number from 1 to {len(_JOBS)}.")
