"""Settings from a TOML file. Its keys are the command's long options, and those override it."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer import Context

from webkeep.model.errors import UsageError
from webkeep.model.textfile import read_text

_PATHS = frozenset(
    {"archive", "seeds", "block_lists", "ca_file", "browser_path", "flows", "cookies", "mirror"}
)


def load_config(context: Context, path: Path | None) -> None:
    if path is None:
        return
    try:
        table = tomllib.loads("\n".join(read_text(path).splitlines()))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Put text in single quotes, as in key = 'text'."
        ) from None
    parameters = {
        _plain(name): parameter
        for parameter in context.command.params
        for name in (parameter.name or "", *parameter.opts)
        if parameter.name != "config" and len(name) > 2
    }
    defaults: dict[str, Any] = {}
    for key, value in _settings(table):
        parameter = parameters.get(_plain(key))
        if parameter is None or parameter.name is None:
            close = difflib.get_close_matches(_plain(key), parameters, 1)
            hint = f"Did you mean '{close[0].replace('_', '-')}'?" if close else "Use the names in --help."
            raise UsageError(f"{path} has an unknown setting, '{key}'. {hint}")
        if parameter.name in defaults:
            raise UsageError(f"{path} sets '{key}' twice. Remove one.")
        texts = [str(item) for item in (value if isinstance(value, list) else [value])]
        if parameter.name in _PATHS:  # So that the file means the same from any folder.
            texts = [text if "://" in text else str(_beside(path, text)) for text in texts]
        takes_many = parameter.multiple or parameter.nargs == -1
        if len(texts) != 1 and not takes_many:
            raise UsageError(f"In {path}, '{key}' takes one value, not a list.")
        defaults[parameter.name] = texts if takes_many else texts[0]
    context.default_map = defaults


def _settings(table: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Sections only group settings, but for one of headers."""
    for key, value in table.items():
        if not isinstance(value, dict):
            yield key, value
        elif _plain(key) in ("header", "headers"):
            yield key, [f"{name}: {text}" for name, text in value.items()]
        else:
            yield from _settings(value)


def _beside(path: Path, name: str) -> Path:
    try:
        return path.parent / Path(name).expanduser()
    except RuntimeError:
        raise UsageError(f"In {path}, '{name}' is in the home of a user who does not exist.") from None


def _plain(name: str) -> str:
    return name.lstrip("-").lower().replace("-", "_")
