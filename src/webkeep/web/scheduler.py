"""Starts the crawls of collections when they are due, for as long as the server runs."""

import logging
import threading

from webkeep.curation.core import Curation
from webkeep.curation.schedule import Turn
from webkeep.model import clock
from webkeep.model.collection import Collection, checked_settings
from webkeep.model.errors import WebkeepError
from webkeep.web.jobs import BusyError, Jobs

_SHORTEST_SLEEP, _LONGEST_SLEEP = 1, 20
"""Seconds. The second is how soon it notices what another process has changed."""
_AFTER_AN_ERROR = 3600 * clock.SECOND
_log = logging.getLogger(__name__)


def take_turn(jobs: Jobs, collection: Collection, turn: Turn, title: str = "") -> str:
    settings = checked_settings(turn.seed_list.settings)
    return jobs.start(
        turn.seed_list.urls, settings, fresh=not turn.resumes, collection=collection.name, title=title
    )


class Scheduler:
    def __init__(self, curation: Curation, jobs: Jobs) -> None:
        self._curation, self._jobs = curation, jobs
        self._woken = threading.Event()
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._retries: dict[tuple[str, ...], int] = {}

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        self._is_closing = True
        self.wake()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while not self._is_closing:
            self._woken.clear()
            try:
                seconds = (self._start_what_is_due() - clock.now()) / clock.SECOND
            except Exception:  # The database may be away for a while, and the schedules must outlast that.
                _log.exception("The schedules could not be read.")
                seconds = _LONGEST_SLEEP
            self._woken.wait(min(max(seconds, _SHORTEST_SLEEP), _LONGEST_SLEEP))

    def _start_what_is_due(self) -> int:
        """Returns when to look again."""
        soonest = clock.NEVER
        for collection in (each for each in self._curation.collections.all() if each.every):
            for turn in self._curation.turns_of(collection):
                key = (collection.name, *turn.seed_list.urls)
                soonest = min(soonest, due := max(turn.due, self._retries.get(key, 0)))
                if due <= clock.now() and not self._is_closing:
                    self._start(collection, turn, key)
        return soonest

    def _start(self, collection: Collection, turn: Turn, key: tuple[str, ...]) -> None:
        try:
            take_turn(self._jobs, collection, turn)
        except BusyError:
            pass
        except WebkeepError as error:
            _log.error("The crawl of %r could not begin: %s", collection.title, error)
            self._retries[key] = clock.now() + _AFTER_AN_ERROR
