"""What a running crawl is doing at this moment. It lies in a file, so that any process can show it."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from webkeep.archive.archive import Archive
from webkeep.fetch.host import Host, Hosts
from webkeep.frontier.history import CrawlRecord
from webkeep.model import clock
from webkeep.model.units import format_duration

_INTERVAL = 1
_MOST_WAITS = _MOST_NOTICES = 10
_NOTABLE_PAUSE, _NOTABLE_SILENCE = 1, 5


class Activity(NamedTuple):
    tabs: list[tuple[str, int]]
    """The page that each has open, and since when."""
    waits: list[str]
    """A sentence for each host that holds it up."""
    notices: list[tuple[int, str]]


class ActivityFile:
    def __init__(self, archive: Archive, crawl: CrawlRecord) -> None:
        self._folder, self._path = archive.folder, _path_of(archive, crawl)
        self._notices: deque[tuple[int, str]] = deque(maxlen=_MOST_NOTICES)
        self._written = Activity([], [], [])
        self._due = 0.0

    def note(self, notice: str) -> None:
        self._notices.append((clock.now(), notice))

    def update(self, hosts: Hosts, tabs: list[tuple[str, int]]) -> None:
        if (now := monotonic()) < self._due:
            return
        waits = [why for host in hosts.values() for why in _waits_of(host, now)][:_MOST_WAITS]
        self._due = now + _INTERVAL
        if (activity := Activity(tabs, waits, list(self._notices))) != self._written:
            self._written, draft = activity, self._path.with_suffix(".part")
            with suppress(OSError):  # It is only for show, so it is not synced either.
                with self._folder.open(draft, "wb") as file:
                    file.write(json.dumps(activity).encode())
                draft.replace(self._path)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def read_activity(archive: Archive, crawl: CrawlRecord) -> Activity:
    with suppress(OSError, ValueError, TypeError), archive.folder.open(_path_of(archive, crawl)) as file:
        return Activity(*json.load(file))
    return Activity([], [], [])


def _path_of(archive: Archive, crawl: CrawlRecord) -> Path:
    return archive.folder.locks / f"activity-{crawl.id}"


def _waits_of(host: Host, now: float) -> Iterator[str]:
    pause, silence = host.pace.pause_left(now), host.pace.silence(now)
    until = f" The next try is in {format_duration(round(pause))}." * (pause >= _NOTABLE_PAUSE)
    if host.unavailable:
        yield f"{host.name} is left for later: {host.unavailable}."
    elif host.outage_lock.locked():
        yield f"{host.name} has stopped answering, and the crawl waits for it to come back.{until}"
    elif host.is_failing and now - host.troubled_at < 2 * _NOTABLE_SILENCE + pause:
        yield f"{host.name} is failing or refusing requests, which are tried again more slowly.{until}"
    elif until:
        yield f"{host.name} is being crawled with a pause between requests.{until}"
    elif silence >= _NOTABLE_SILENCE:
        yield f"{host.name} has not completed a response for {format_duration(round(silence))}."
