"""The probes that the server runs for the MobileFinder service, in a thread of their own."""

import asyncio
from concurrent.futures import Future
from dataclasses import replace

from webkeep.archive.archive import Archive
from webkeep.fetch.loop import LoopThread
from webkeep.mobile.job import Prober, Question
from webkeep.model.exchange import Zone
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.model.verdict import Verdict

AT_ONCE, MOST_WAITING = 8, 100


class Probes:
    """Requests for the same thing at the same time share one probe."""

    def __init__(self, archive: Archive, settings: Settings) -> None:
        self._archive = archive
        self._settings = settings
        self._under_way: dict[Question, Future[Verdict]] = {}
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._prober: Prober | None = None
        self._thread = LoopThread()

    def ask(self, seed: Seed, user_agent: str | None) -> Future[Verdict] | None:
        """None if too many are waiting. To be called from one thread."""
        question = Question(replace(seed, login=None, route=None, reach=Zone.PUBLIC), user_agent)
        self._under_way = {each: future for each, future in self._under_way.items() if not future.done()}
        if question not in self._under_way and len(self._under_way) < MOST_WAITING:
            self._under_way[question] = self._thread.submit(self._answer(question))
        return self._under_way.get(question)

    def close(self) -> None:
        for future in self._under_way.values():
            future.cancel()
        if self._prober:
            self._thread.submit(self._prober.close()).result()
        self._thread.close()

    async def _answer(self, question: Question) -> Verdict:
        async with self._turns:
            with self._archive.folder.writing():
                self._prober = self._prober or Prober(self._archive, self._settings)
            return await self._prober.answer(question)
