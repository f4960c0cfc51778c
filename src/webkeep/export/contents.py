"""A mirror's list of its pages, by which a check finds each one's file and capture."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from webkeep.export.destination import OutputFolder
from webkeep.export.names import OWN
from webkeep.export.plan import Plan

_CONTENTS = f"{OWN}/pages.tsv"


class MirroredPage(NamedTuple):
    url: str
    path: str
    captured_url: str
    """It differs from `url` for an app's route, which has no capture of its own."""
    time: int
    device: str | None


def write_contents(plan: Plan, folder: OutputFolder) -> None:
    """The start page comes first."""

    def lines(of_the_start: bool) -> Iterator[bytes]:
        for url, path, capture, is_variant in plan.files():
            is_a_page = "html" in capture.media_type and capture.method == "GET" and not is_variant
            if is_a_page and (url == plan.start) == of_the_start:
                yield f"{url}\t{path}\t{capture.url}\t{capture.time}\t{capture.device or ''}\n".encode()

    folder.write(_CONTENTS, chain(lines(True), lines(False)))


def read_contents(folder: Path) -> list[MirroredPage]:
    """Raises OSError or ValueError."""
    rows = (line.split("\t") for line in (folder / _CONTENTS).read_text("utf-8").split("\n") if line.strip())
    return [
        MirroredPage(url, path, own, int(time), device.strip() or None)
        for url, path, own, time, device in rows
    ]
