"""Looks at each frame that the crawl has captured, and fetches the videos of those that are players."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from webkeep.archive.captures import Capture
from webkeep.browser.source import BrowserRequest, from_exchange
from webkeep.crawl.messages import Parsed, Ready, Records
from webkeep.crawl.parsing.process import ParserProcess
from webkeep.crawl.pipeline import Pipeline
from webkeep.crawl.resources import Resources
from webkeep.crawl.stores import Stores
from webkeep.crawl.work import Stop, Work
from webkeep.extract import coding
from webkeep.extract.players import is_a_player
from webkeep.extract.response import HTML_TYPES, MAX_DOCUMENT
from webkeep.frontier.entry import Candidate, Decision, Discovery, Entry
from webkeep.model.errors import ArchiveError
from webkeep.model.exchange import Zone
from webkeep.model.headers import Headers
from webkeep.model.links import PLAIN, Kind
from webkeep.model.reasons import NEEDS_VIDEO_EXTRA, NO_VIDEO
from webkeep.policy.scope import MAX_REDIRECTS
from webkeep.replay.answer import answer
from webkeep.replay.videos import VIDEOS, Video, record_of

if TYPE_CHECKING:
    from webkeep.crawl.videos.finding import Reply

_AT_ONCE = 2
_POLL = 0.2


@dataclass(eq=False)
class Players:
    _stores: Stores
    _resources: Resources
    _parser: ParserProcess
    _pipeline: Pipeline
    _work: Work
    _stop: Stop

    def __post_init__(self) -> None:
        self._archive = self._stores.archive
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._seen: set[str] = set()
        self.unfinished = 0
        """Also those that a stop has kept from beginning."""

    def look_among(self, committed: Sequence[Ready]) -> None:
        for parsed in committed:
            if isinstance(parsed, Parsed) and parsed.media_type in HTML_TYPES:
                entry, result = parsed.fetched[:2]
                if entry and entry.discovery.kind is Kind.FRAME and result.status == 200:
                    self._begin(entry, result.zone)

    def look_at_good_frames(self) -> None:
        """For those that an earlier run has fetched, or another node."""
        for entry, zone in self._stores.store.good_frames():
            is_noted = self._stores.store.look_up(f"{entry.url}#video") is not None
            record = self._archive.find(VIDEOS + entry.url)
            if not (is_noted or (record and record.time >= self._stores.crawl.started)):
                self._begin(entry, zone)

    def _begin(self, frame: Entry, zone: Zone) -> None:
        if frame.url not in self._seen and not frame.discovery.is_page:
            self._seen.add(frame.url)
            self.unfinished += 1
            if self._work.is_running and not self._stop.is_set:
                self._work.spawn(self._look_at(frame, zone))

    async def _look_at(self, frame: Entry, zone: Zone) -> None:
        below = frame.discovery._replace(
            kind=Kind.ASSET,
            reach=zone,
            via=frame.url,
            redirects=(),
            hops=frame.discovery.hop("E"),
            options=PLAIN,
            variant=None,
        )
        with suppress(ArchiveError):
            capture = await self._resources.capture_of(frame.url, frame.discovery)
            is_one = (
                await self._parser.call(is_a_player, self._archive.document(capture)) if capture else False
            )
            if is_one:
                async with self._turns:
                    found = await self._fetch_videos(frame, below)
                if self._stop.is_set:
                    return
                if isinstance(found, Decision):
                    self._pipeline.put(Records(candidates=[Candidate(f"{frame.url}#video", below, found)]))
                else:
                    self._pipeline.put(Records([record_of(frame.url, found)]))
        self.unfinished -= 1

    async def _fetch_videos(self, frame: Entry, below: Discovery) -> list[Video] | Decision:
        if find_spec("yt_dlp") is None:
            return Decision("videos", NEEDS_VIDEO_EXTRA)
        from webkeep.crawl.videos.finding import NoVideoError, find_videos

        loop, has_ended = asyncio.get_running_loop(), False

        def ask(method: str, url: str, headers: Mapping[str, str], body: bytes) -> "Reply | str":
            if not (has_ended or self._stop.is_set):
                asking = asyncio.run_coroutine_threadsafe(
                    self._ask(_request(method, url, headers, body), below), loop
                )
                while not has_ended:
                    with suppress(TimeoutError, CancelledError):
                        return asking.result(_POLL)
                asking.cancel()
            return "the crawl has stopped"

        try:
            videos = await asyncio.to_thread(find_videos, frame.url, frame.discovery.via or frame.url, ask)
        except NoVideoError as error:
            return Decision("videos", NO_VIDEO, str(error))
        finally:
            has_ended = True
        whole = [each for video in videos if (each := await self._fetched(video, below))]
        return whole or Decision("videos", NO_VIDEO, f"{videos[0].url} could not be fetched")

    async def _fetched(self, video: Video, below: Discovery) -> Video | None:
        async def is_archived(url: str | None) -> bool:
            for _ in range(MAX_REDIRECTS):
                if not url or self._stop.is_set:
                    break
                await self._resources.get(
                    _request("GET", url, {"Accept": "*/*", "Referer": below.via or url}), below
                )
                capture = (await self._resources.wait_for(url, below)).response
                if not (isinstance(capture, Capture) and (url := capture.location)):
                    return isinstance(capture, Capture) and capture.status == 200
            return False

        if not await is_archived(video.url) or (video.sound and not await is_archived(video.sound)):
            return None
        return video if await is_archived(video.poster) else video._replace(poster=None)

    async def _ask(self, request: BrowserRequest, below: Discovery) -> "Reply | str":
        from webkeep.crawl.videos.finding import Reply

        response = (await self._resources.get(request, below)).response
        if isinstance(response, str):
            return response
        answered = (
            answer(self._archive, response) if isinstance(response, Capture) else from_exchange(response)
        )
        return Reply(
            answered.status,
            answered.archived_headers,
            coding.read_up_to(iter(answered.body), MAX_DOCUMENT)[0],
        )


def _request(method: str, url: str, headers: Mapping[str, str], body: bytes = b"") -> BrowserRequest:
    head = "".join(f"\n{name}: {value}" for name, value in headers.items() if value.isprintable())
    return BrowserRequest(method, url, Headers(head.encode()), body)
