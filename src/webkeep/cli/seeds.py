"""The URLs that a command is given, as arguments and in files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from webkeep.cli.common import Status
from webkeep.cli.output import warn
from webkeep.model.errors import UsageError

if TYPE_CHECKING:
    from webkeep.model.seed import Seed

SeedFiles = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE", help="Read URLs from a file: one on each line, or a CSV with a URL or domain column."
    ),
]


def written_seeds(urls: list[str] | None, files: list[Path] | None, base: str = "") -> list[tuple[str, str]]:
    """Pairs of where each was found, as a prefix for messages, and its text."""
    from webkeep.crawl.inputs.seedfile import read_seed_file

    listed = [
        (f"{path}, line {number}: ", text)
        for path in files or ()
        for number, text in read_seed_file(path, base)
    ]
    return [("", url) for url in urls or ()] + listed


def parse_seeds(written: list[tuple[str, str]]) -> "tuple[list[Seed], bool]":
    """The good ones, and whether there were others. It complains of those, and exits if none is good."""
    from webkeep.model.seed import Seed

    seeds = []
    for place, text in written:
        try:
            seeds.append(Seed.parse(text))
        except UsageError as error:
            warn(f"{place}{error}")
    if written and not seeds:
        raise Exit(Status.USAGE)
    return seeds, len(seeds) < len(written)
