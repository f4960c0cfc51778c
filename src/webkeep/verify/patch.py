"""Fetches what an archive lacks, under the same rules as a crawl."""

import asyncio

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.packing import pack
from webkeep.archive.writer import Writer
from webkeep.extract.response import HTML_TYPES, find_title, media_type_of
from webkeep.fetch.client import Client
from webkeep.fetch.host import HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.model import clock
from webkeep.model.cookies import Cookie
from webkeep.model.exchange import Exchange, Request, chunks_of, discard
from webkeep.model.headers import Headers
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.policy.secrets import Credentials


class Patcher:
    """`sites` are the only ones to which the settings' credentials go."""

    def __init__(self, archive: Archive, settings: Settings, sites: list[Seed]) -> None:
        self.loop = asyncio.get_running_loop()
        self._archive = archive
        self._keep_secrets = settings.keep_secrets
        name = f"patch-{clock.stamp(clock.now())}"
        self._writer = Writer(
            archive.folder, archive.catalog, name, {"robots": settings.robots}, settings.warc_size
        )
        self._client = Client(
            settings, Credentials(sites, settings.headers, settings.user), self._writer.spool
        )
        self._fetcher = PoliteFetcher(self._client, settings, self._store, lambda _: None)
        self._fetches: dict[tuple[str, str, bytes], asyncio.Task[str | None]] = {}

    async def fetch(self, request: Request) -> str | None:
        """Returns why the archive still lacks it, if it does. Each request is made once."""
        key = (request.method, request.url, request.body)
        if key not in self._fetches:
            self._fetches[key] = asyncio.create_task(self._fetch(request))
        return await asyncio.shield(self._fetches[key])

    def cookies(self) -> set[Cookie]:
        return self._client.cookies()

    async def close(self) -> None:
        for task in self._fetches.values():
            task.cancel()
        await asyncio.gather(*self._fetches.values(), return_exceptions=True)
        await self._client.close()
        self._writer.close()

    async def _fetch(self, request: Request) -> str | None:
        host = self._fetcher.host(urls.host_of(request.url))
        try:
            if refusal := await self._fetcher.refusal(host, request):
                return refusal.cause.value
            result = await self._fetcher.fetch(host, request)
        except HostUnavailableError as error:
            return str(error)
        if result.exchange is None:
            return result.failure.cause.value if result.failure else None
        if result.status != 200 and not urls.is_http(request.url):
            return f"status {result.status}"
        self._store(result.exchange)
        return None

    def _store(self, exchange: Exchange) -> None:
        headers = Headers(exchange.response_head)
        media_type = media_type_of(headers, chunks_of(exchange.body))
        title = find_title(headers, exchange.body) if media_type in HTML_TYPES else None
        self._writer.append([pack(exchange, headers, media_type, title, self._keep_secrets)])
        discard(exchange.body)
        with self._archive.catalog.write() as connection:
            self._writer.commit(connection)
