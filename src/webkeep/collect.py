"""Fetches single URLs into an archive, under the same rules as a crawl."""

import asyncio
from collections.abc import Sequence
from contextlib import closing, suppress

from webkeep import urls
from webkeep.archive.archive import Archive
from webkeep.archive.packing import Packed, pack_unsearched
from webkeep.archive.recoding import as_archived
from webkeep.archive.secrets.scrubbing import learn_from, scrubbed
from webkeep.archive.writer import Writer
from webkeep.extract.headers import redirect_of
from webkeep.fetch.authorities import check_ca_file
from webkeep.fetch.client import Client
from webkeep.fetch.heads import variant_of
from webkeep.fetch.host import HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.fetch.tunnel import Tunnel
from webkeep.model import clock
from webkeep.model.cookies import Cookie
from webkeep.model.exchange import Cause, Exchange, Failure, Request, Result, discard, in_memory
from webkeep.model.headers import Headers
from webkeep.model.logins import as_its_login, login_for
from webkeep.model.seed import Seed
from webkeep.model.settings import Settings
from webkeep.policy import variants
from webkeep.policy.masking import Secrets
from webkeep.policy.secrets import Credentials
from webkeep.policy.sign_in import is_sent_to_sign_in
from webkeep.policy.streams import BROKE_OFF, broke_off
from webkeep.warc.records import PRIVATE


class Collector:
    """The settings' credentials go only to `sites`. `job` begins the crawl name in its WARC files."""

    def __init__(self, archive: Archive, settings: Settings, sites: list[Seed], job: str) -> None:
        if settings.ca_file:
            check_ca_file(settings.ca_file)
        settings = as_its_login(settings)
        self.members_only: set[str] = set()
        """Hosts whose refusals are not stored, since they would hide what a signed-in crawl captured."""
        self.turned_away: set[str] = set()
        self.login = login_for(settings, [site.url for site in sites])
        credentials = Credentials(sites, settings.headers, settings.user)
        self.is_signed_in = self.login.is_given or any(credentials.are_sent_to(site.url) for site in sites)
        self._secrets: Secrets | None = None
        if self.is_signed_in:
            archive.folder.make_private()
            if not settings.keep_secrets:
                self._secrets = Secrets.of(archive.folder.make_mask_key(), self.login, credentials)
        self.loop = asyncio.get_running_loop()
        self._archive = archive
        self._keep_secrets = settings.keep_secrets
        name = f"{job}-{clock.stamp(clock.now())}"
        about: dict[str, str] = {"robots": settings.robots}
        about |= PRIVATE if self.is_signed_in else {}
        self._writer = Writer(archive, name, about, settings.warc_size, gives_way=True)
        self._client = Client(settings, credentials, self._writer.spool)
        if self.login.cookies:
            self._client.use_one_jar()
            self._client.add_cookies(self.login.cookies)
        self._fetcher = PoliteFetcher(
            self._client, settings, self._keep, lambda _: None, reveal=self._revealed
        )
        self.sitemaps = self._fetcher.sitemaps
        self._unstored: list[Packed] = []
        self._fetches: dict[tuple[object, ...], asyncio.Task[Result]] = {}

    async def get(self, request: Request) -> Result:
        """The answer is archived by the next `store`. Of a large body, it has only the start."""
        try:
            result = await self._fetcher.fetch_if_allowed(request)
        except HostUnavailableError as error:
            self._fetcher.forget(error.host)
            return Result(None, Failure(Cause.NO_CONNECTION, str(error)))
        if result.exchange is None:
            return result
        start = in_memory(result.exchange)
        self._keep(result.exchange)
        return result._replace(exchange=start)

    async def fetch(self, request: Request) -> str | None:
        """Returns why the archive still lacks it, if it does. Each request is made once."""
        key = (request.method, request.url, request.body, request.device, variant_of(request))
        if key not in self._fetches:
            self._fetches[key] = asyncio.create_task(self._status_only(request))
        result = await asyncio.shield(self._fetches[key])
        if request.url in self.turned_away:
            return "it is for members only"
        if result.exchange is None:
            return result.failure.cause.value if result.failure else None
        cut = result.exchange.truncated
        if cut and broke_off(Headers(result.exchange.response_head), cut):
            return BROKE_OFF
        return None if result.status == 200 or urls.is_http(request.url) else f"status {result.status}"

    def store(self, records: Sequence[Packed] = ()) -> None:
        batch, self._unstored = [*self._unstored, *records], []
        self._writer.store(batch)

    def cookies(self) -> set[Cookie]:
        return self._client.cookies()

    async def connect(self, request: Request) -> Tunnel | None:
        """For a WebSocket, of which nothing is stored."""
        with suppress(HostUnavailableError):
            return await self._fetcher.connect(request)
        return None

    async def close(self) -> None:
        for task in self._fetches.values():
            task.cancel()
        await asyncio.gather(*self._fetches.values(), return_exceptions=True)
        await self._client.close()
        with closing(self._writer):
            self.store()

    async def _status_only(self, request: Request) -> Result:
        result = await self.get(request)
        self.store()
        return result._replace(exchange=result.exchange and result.exchange._replace(body=b""))

    def _revealed(self, request: Request) -> Request:
        return self._secrets.revealed_in(request) if self._secrets else request

    def _keep(self, exchange: Exchange) -> None:
        if urls.host_of(exchange.url) in self.members_only and _turns_away(exchange):
            self.turned_away.add(exchange.url)
        elif exchange.status == 200 or urls.is_http(exchange.url):
            earlier = self._archive.versions(
                exchange.url,
                exchange.time,
                1,
                exchange.device,
                variants.variant_of(Headers(exchange.request_head)),
            )
            exchange = as_archived(self._archive, exchange, next(iter(earlier), None))
            if self._secrets:
                learn_from(self._secrets, exchange)
            kept = scrubbed(exchange, self._secrets) if self._secrets else exchange
            self._unstored.append(pack_unsearched(kept, self._keep_secrets))
        discard(exchange.body)


def _turns_away(exchange: Exchange) -> bool:
    target = redirect_of(exchange)
    return is_sent_to_sign_in(exchange.url, target) if target else exchange.status in (401, 403)
