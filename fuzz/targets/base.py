"""The list of targets, and what they share."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    parse: Callable[[bytes], object]
    samples: list[bytes]


TARGETS: dict[str, Target] = {}
URL = "http://a.test/d/"
SCRATCH = tempfile.TemporaryDirectory()


def target(*samples: bytes) -> Callable[[Callable[[bytes], object]], None]:
    return lambda parse: TARGETS.update({parse.__name__.strip("_"): Target(parse, list(samples))})


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def as_file(data: bytes) -> Path:
    (path := Path(SCRATCH.name, "input")).write_bytes(data)
    return path
