"""A command's help, as `--help` prints it and as the command reference has it.

Typer's own takes longer to load than all the rest of `--help`, and breaks choices and examples across lines.
"""

import inspect
import shutil
import textwrap
from typing import Any, NamedTuple

from typer.core import TyperCommand, TyperGroup, TyperOption

_WIDEST, _WIDEST_TERM = 110, 28


class Help(NamedTuple):
    usage: str
    summary: str
    example: str
    sections: dict[str, list[tuple[str, str]]]
    """Under each heading, the terms and their meanings."""


def help_of(command: Any, path: str) -> Help:
    """`path` is how the command is called, as in `webkeep warc list`."""
    summary, example = _paragraphs(command)
    usage, sections = [path], dict[str, list[tuple[str, str]]]()
    if isinstance(command, TyperGroup):
        usage.append("COMMAND")
        for name, each in command.commands.items():
            assert isinstance(each, TyperCommand | TyperGroup)
            sections.setdefault(each.rich_help_panel or "Commands", []).append((name, _paragraphs(each)[0]))
    for parameter in command.params:
        if isinstance(parameter, TyperOption):
            heading, term = parameter.rich_help_panel or "Options", _spelling(parameter)
        else:
            heading, term = "Arguments", parameter.metavar + "..." * (parameter.nargs == -1)
            usage.append(term if parameter.required else f"[{term}]")
        sections.setdefault(heading, []).append((term, _meaning(parameter)))
    if not isinstance(command, TyperGroup):
        usage.append(command.options_metavar)
    return Help(" ".join(usage), summary, example, sections)


def as_text(described: Help) -> str:
    width = max(min(shutil.get_terminal_size().columns, _WIDEST), 60) - 1
    terms = [len(term) for rows in described.sections.values() for term, _ in rows]
    indent = " " * (max((length for length in terms if length <= _WIDEST_TERM), default=0) + 4)
    lines = [f"Usage: {described.usage}", "", textwrap.fill(described.summary, width)]
    lines += ["", f"Example: {described.example}"]
    for heading, rows in described.sections.items():
        lines += ["", f"{heading}:"]
        for term, meaning in rows:
            wrapped = [indent + line for line in _wrap(meaning, width - len(indent))]
            if len(term) <= _WIDEST_TERM:
                lines.append(f"  {term}".ljust(len(indent)) + wrapped.pop(0).lstrip())
            else:
                lines.append(f"  {term}")
            lines += wrapped
    return "\n".join(lines)


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)


def _paragraphs(command: TyperCommand | TyperGroup) -> tuple[str, str]:
    summary, _, example = inspect.cleandoc(command.help or "").partition("\n\nExample: ")
    return " ".join(summary.split()), example


def _spelling(option: TyperOption) -> str:
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    if option.is_flag:
        return names
    return f"{names} {option.metavar or '|'.join(option.type_descriptor.choices or ())}"


def _meaning(parameter: Any) -> str:
    notes = [parameter.help]
    if isinstance(parameter, TyperOption):
        if parameter.multiple:
            notes.append("Can be repeated.")
        if parameter.required:
            notes.append("Required.")
        defaults = [f"${parameter.envvar}" if parameter.envvar else "", _default(parameter)]
        if any(defaults):
            notes.append(f"Default: {', or else '.join(filter(None, defaults))}.")
    return " ".join(notes)


def _default(option: TyperOption) -> str:
    if isinstance(option.show_default, str):
        return option.show_default
    if option.default is None or option.default is False:
        return ""
    return option.opts[0] if option.default is True else str(option.default)
