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
AsDevice = Annotated[
    DeviceName, Option(help="Which version to use, if phones get a different one.", case_sensitive=False)
]
At = Annotated[
    str | None, Option(metavar="DATE", help="Use the captures nearest to this date, instead of the latest.")
]
SIZE: dict[str, Any] = {"metavar": "SIZE", "parser": lambda value: parse_size(str(value))}
TIME: dict[str, Any] = {"metavar": "TIME", "parser": lambda value: parse_duration(str(value))}
Force = Annotated[
    bool, Option("--force", help="Write even if the destination exists, replacing files there.")
]
Note = Annotated[
    str, Option(metavar="TEXT", help="A note for other curators that says why.", show_default=False)
]
By = Annotated[
    str, Option(metavar="NAME", help="Your name, to record who made the decision.", show_default=False)
]
Digest = Annotated[
    Literal["sha256", "sha1"],
    Option(
        help="The checksum to give each capture's content. Some archives need sha1 to find duplicates.",
        case_sensitive=False,
    ),
]

NETWORK: dict[str, Any] = {"rich_help_panel": "Network"}
Robots = Annotated[
    RobotsMode,
    Option(
        help="Apply robots.txt to every file (obey), to pages only (pages), or not at all (ignore).",
        case_sensitive=False,
        **NETWORK,
    ),
]
Proxy = Annotated[str | None, Option(metavar="URL", help="An HTTP or SOCKS proxy.", **NETWORK)]
CaFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Also trust the certificate authorities in this PEM file.", **NETWORK),
]
Timeout = Annotated[
    float,
    Option(help="Give up on a request if the server sends nothing for this many seconds.", **TIME, **NETWORK),
]
AllowPrivate = Annotated[
    bool, Option("--allow-private", help="Allow links and redirects into your local network.", **NETWORK)
]
