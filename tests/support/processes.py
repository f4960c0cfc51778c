"""Finds the processes of a crawl that a test has started."""

from contextlib import suppress
from pathlib import Path

MARKS = {
    "parser": "webkeep.crawl.parsing.tasks",
    "driver": "run-driver",
    "browser": "--remote-debugging-pipe",
    "network": "network.mojom.NetworkService",
    "renderer": "--type=renderer",
    "graphics": "--type=gpu-process",
    "zygote": "--type=zygote",
}


def family_of(pid):
    """The command line of each of its descendants."""
    family = {}
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in task.read_text().split():
                with suppress(OSError):
                    family[int(child)] = Path(f"/proc/{child}/cmdline").read_text()
                family |= family_of(child)
    return family


def of_kind(kind, family):
    lines = ((pid, line) for pid, line in family.items() if MARKS[kind] in line)
    return [pid for pid, line in lines if kind != "browser" or "--type=" not in line]


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False
