"""Fetching with manners: robots.txt first, each host at its own pace, and patient retries."""

import asyncio
import math
from collections.abc import Callable
from itertools import count
from time import monotonic

from webkeep import urls
from webkeep.extract import coding
from webkeep.extract.headers import redirect_target
from webkeep.fetch.client import Client
from webkeep.fetch.host import LONGEST_WAIT, Host, Hosts, HostUnavailableError, KnownRobots
from webkeep.fetch.tunnel import Tunnel
from webkeep.model import clock
from webkeep.model.exchange import Cause, Exchange, Failure, Request, Result, Zone, chunks_of
from webkeep.model.headers import Headers
from webkeep.model.settings import Settings
from webkeep.model.units import format_duration
from webkeep.policy import retry, robots

_OUTAGE_PROBES = 7
_UNREACHABLE_ROBOTS_LIFETIME = 600
_NOTABLE_WAIT = 10


class PoliteFetcher:
    """`keep` is handed each exchange for a robots.txt, and `notify` lines for the user.

    `reveal` puts masked credentials back into a request as it goes out.
    """

    def __init__(
        self,
        client: Client,
        settings: Settings,
        keep: Callable[[Exchange], None],
        notify: Callable[[str], None],
        hosts: Hosts | None = None,
        reveal: Callable[[Request], Request] = lambda request: request,
    ) -> None:
        self.reopens_at = math.inf
        """When the first host that was left for its Visit-time may be asked again."""
        self._client = client
        self._settings = settings
        self._keep = keep
        self._reveal = reveal
        self._notify = notify
        self._hosts = Hosts(settings) if hosts is None else hosts

    def host(self, name: str) -> Host:
        return self._hosts[name]

    def forget(self, name: str) -> None:
        """Gives a host that was given up a new start."""
        self._hosts.pop(name, None)

    async def fetch_if_allowed(self, request: Request) -> Result:
        """For a request from outside the queue. Raises HostUnavailableError."""
        host = self.host(urls.host_of(request.url))
        if refusal := await self.refusal(host, request):
            return Result(None, refusal)
        return await self.fetch(host, request)

    async def refusal(self, host: Host, request: Request) -> Failure | None:
        """Why the request must not be made, if it must not. It fetches robots.txt when that is due."""
        mode = self._settings.robots
        if (request.requisite and mode == "ignore") or not urls.is_http(request.url):
            return None
        rules = await self._rules(host, request)  # Even when ignored, it names the sitemaps.
        is_exempt = request.requisite and mode == "pages"  # A visitor's browser would load it too.
        if mode == "ignore":
            return None
        if isinstance(rules, Failure):
            return None if is_exempt and rules.cause is Cause.ROBOTS_UNAVAILABLE else rules
        if is_exempt and not rules.names_us:
            return None
        if not rules.allow(request.url):
            return Failure(Cause.ROBOTS)
        self._adopt_delay(host, rules.delay)
        self._keep_hours(host, rules)
        return None

    def sitemaps(self, url: str) -> list[str]:
        """Those that robots.txt names for a URL's origin."""
        known = self.host(urls.host_of(url)).robots.get(urls.origin_of(url))
        return known.rules.sitemaps if known and isinstance(known.rules, robots.Rules) else []

    async def fetch(self, host: Host, request: Request, entered: bool = False) -> Result:
        """The last of as many tries as it takes. `entered` says that the caller took the first turn."""
        if request.method in ("POST", "PATCH"):  # They are not idempotent.
            if not entered:
                await host.enter()
            return await self._send(host, request)
        result, began = await self._try_repeatedly(host, request, entered)
        if retry.shows_strain(result) and host.known_good:
            try:
                was_down = await self._wait_out_outage(host, host.known_good, began)
            except BaseException:
                result.discard()
                raise
            if was_down:
                result.discard()
                result, _ = await self._try_repeatedly(host, request, entered=False)
        return result

    async def connect(self, request: Request) -> Tunnel | None:
        """A raw connection to a URL's host, under the same rules as a request."""
        host = self.host(urls.host_of(request.url))
        if await self.refusal(host, request):
            return None
        await host.enter()
        try:
            return await self._client.connect(request)
        finally:
            host.leave()

    async def _try_repeatedly(self, host: Host, request: Request, entered: bool) -> tuple[Result, float]:
        """The result, and when its try began."""
        for attempt in count():
            if attempt or not entered:
                await host.enter()
            began = monotonic()
            result = await self._send(host, request)
            if not retry.may_pass(result):
                break
            if attempt >= retry.retries_for(result, self._settings.retries, host.zone is not None):
                break
            wait = retry.backoff(self._settings.retry_wait, attempt)
            if result.status == 429:
                host.pace.pause(monotonic() + wait)
            if result.exchange and (pause := retry.retry_after(result.exchange)) >= _NOTABLE_WAIT:
                self._notify(f"{host.name} asks for a pause of {format_duration(pause)}.")
            result.discard()
            await asyncio.sleep(wait)
        return result, began

    async def _send(self, host: Host, request: Request) -> Result:
        if request.reach is Zone.ANY and host.zone:
            # A seed's host may not turn from public to local by changing its DNS answer.
            request = request._replace(reach=host.zone)
        started = monotonic()
        try:
            result = await self._client.send(self._reveal(request))
            host.learn(request, result, started)
            return result
        finally:
            host.leave()

    async def _wait_out_outage(self, host: Host, canary: Request, failed_at: float) -> bool:
        """Whether the whole host was down, and is back. Giving up on its URLs one by one would lose them."""
        was_down = host.outage_lock.locked()
        async with host.outage_lock:
            for attempt in range(_OUTAGE_PROBES):
                if host.answered_at > failed_at:
                    return was_down
                await host.enter()
                probe = await self._send(host, canary._replace(method="HEAD"))
                if not retry.shows_strain(probe) or not await self._fails_too(host, canary):
                    host.pace.reassure()
                    return was_down
                if not attempt:
                    self._notify(f"{host.name} has stopped answering. Waiting for it to come back.")
                was_down = True
                host.pace.pause(monotonic() + retry.backoff(self._settings.retry_wait, attempt + 1))
            cause = probe.failure.cause.value if probe.failure else f"status {probe.status}"
            host.unavailable = f"it stopped answering ({cause})"
            raise HostUnavailableError(host.name, host.unavailable)

    async def _fails_too(self, host: Host, request: Request) -> bool:
        """Some servers choke on HEAD alone."""
        await host.enter()
        result = await self._send(host, request._replace(method="GET"))
        result.discard()
        return retry.shows_strain(result)

    async def _rules(self, host: Host, request: Request) -> robots.Rules | Failure:
        origin = urls.origin_of(request.url)
        if (known := host.robots.get(origin)) and known.expires > monotonic():
            return known.rules
        async with host.robots_lock:
            if (known := host.robots.get(origin)) and known.expires > monotonic():
                return known.rules
            asking = Request(origin + "/robots.txt", request.reach, requisite=True)
            rules, expires = await host.find_robots(origin, lambda: self._fetch_robots(asking))
            if isinstance(rules, Failure):
                if rules.cause is Cause.LOCAL_ADDRESS:
                    return rules  # That holds for this request alone.
                rules, expires = known.rules if known else rules, monotonic() + _UNREACHABLE_ROBOTS_LIFETIME
            host.robots[origin] = KnownRobots(rules, expires)
            return rules

    async def _fetch_robots(self, request: Request) -> robots.Rules | Failure:
        content = b""
        for redirects in range(robots.MAX_REDIRECTS + 1):
            result = await self.fetch(self.host(urls.host_of(request.url)), request)
            exchange, failure = result.exchange, result.failure
            if exchange is None:
                assert failure
                if not redirects and failure.cause not in (Cause.DISCONNECTED, Cause.BAD_RESPONSE):
                    return failure  # The host itself is out of reach, which says more.
                return Failure(Cause.ROBOTS_UNAVAILABLE, failure.cause.value)
            headers = Headers(exchange.response_head)
            if 200 <= exchange.status < 300:
                chunks = coding.decode(chunks_of(exchange.body), headers)
                content, _ = coding.read_up_to(chunks, robots.MAX_SIZE)
            self._keep(exchange)
            if failure or exchange.status >= 500 or exchange.status == 429:
                why = failure.cause.value if failure else f"status {result.status}"
                return Failure(Cause.ROBOTS_UNAVAILABLE, why)
            target = redirect_target(request.url, exchange.status, headers)
            if not target:
                break
            request = request._replace(url=target, reach=result.zone)
        return robots.Rules(request.url, content, self._settings.user_agent)

    def _keep_hours(self, host: Host, rules: robots.Rules) -> None:
        wait, hours = rules.closed_for(clock.now())
        if wait > LONGEST_WAIT:
            self.reopens_at = min(self.reopens_at, monotonic() + wait)
            host.unavailable = f"its robots.txt allows visits only from {hours}"
            raise HostUnavailableError(host.name, host.unavailable)
        if wait:
            host.pace.pause(monotonic() + wait)
            self._notify(f"The robots.txt of {host.name} allows visits from {hours}. Waiting for that.")

    def _adopt_delay(self, host: Host, delay: float) -> None:
        if delay > host.pace.delay:
            host.pace.delay = delay
            if delay >= _NOTABLE_WAIT:
                pause = format_duration(delay)
                self._notify(f"The robots.txt of {host.name} asks for {pause} between requests.")
