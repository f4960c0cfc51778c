"""Options and exit statuses that mean the same in every command."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from webkeep.model.address import Address
from webkeep.model.devices import DeviceName
from webkeep.model.settings import RobotsMode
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
AsDevice = Annotated[DeviceName, Option(help="Which version, where there are two.", case_sensitive=False)]
At = Annotated[str | None, Option(metavar="DATE", help="The captures nearest to it, not the latest.")]
SIZE: dict[str, Any] = {"metavar": "SIZE", "parser": lambda value: parse_size(str(value))}
TIME: dict[str, Any] = {"metavar": "TIME", "parser": lambda value: parse_duration(str(value))}
Force = Annotated[bool, Option("--force", help="Write even where there are files already.")]
Note = Annotated[str, Option(metavar="TEXT", help="Why, for other curators.", show_default=False)]
By = Annotated[str, Option(metavar="NAME", help="Who decides.", show_default=False)]
Digest = Annotated[
    Literal["sha256", "sha1"],
    Option(help="The kind of digest for payloads. Some archives deduplicate by sha1.", case_sensitive=False),
]

NETWORK: dict[str, Any] = {"rich_help_panel": "Network"}
Robots = Annotated[
    RobotsMode,
    Option(help="What robots.txt holds for. obey takes in parts too.", case_sensitive=False, **NETWORK),
]
Proxy = Annotated[str | None, Option(metavar="URL", help="An HTTP or SOCKS proxy.", **NETWORK)]
CaFile = Annotated[
    Path | None, Option(metavar="FILE", help="More certificate authorities to trust.", **NETWORK)
]
Timeout = Annotated[float, Option(help="How many seconds a server may stay silent.", **TIME, **NETWORK)]
AllowPrivate = Annotated[
    bool, Option("--allow-private", help="Let anything lead to local addresses.", **NETWORK)
]
