"""Options and exit statuses that mean the same in every command."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from webkeep.model.address import Address
from webkeep.model.devices import DeviceName
from webkeep.model.units import parse_duration, parse_size


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3


DEFAULT_ARCHIVE = Address.of("web-archive")

ArchivePath = Annotated[
    Address,
    Option(
        "--archive",
        "-a",
        envvar="WEBKEEP_ARCHIVE",
        metavar="DIR",
        help="The archive's folder, or its postgresql:// address.",
        parser=Address.of,
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
AsCsv = Annotated[bool, Option("--csv", help="Print CSV.")]
BrowserPath = Annotated[Path | None, Option(metavar="FILE", help="The Chromium, Chrome or Edge to use.")]
ByDevice = Annotated[DeviceName | None, Option(help="Only what was captured as this.", case_sensitive=False)]
SIZE: dict[str, Any] = {"metavar": "SIZE", "parser": lambda value: parse_size(str(value))}
TIME: dict[str, Any] = {"metavar": "TIME", "parser": lambda value: parse_duration(str(value))}
Force = Annotated[bool, Option("--force", help="Overwrite what is there.")]
