"""Notices when a crawl that was signed in no longer is."""

import asyncio
import re
from collections import Counter, defaultdict
from time import monotonic

from webkeep.crawl.work import wait_for_a_while
from webkeep.extract import coding
from webkeep.extract.headers import redirect_target
from webkeep.fetch.host import Host, HostUnavailableError
from webkeep.fetch.polite import PoliteFetcher
from webkeep.model.exchange import Request, Result, chunks_of
from webkeep.model.headers import Headers
from webkeep.policy.sign_in import is_sent_to_sign_in

_PASSWORD_FIELD = re.compile(rb"<input[^<>]{0,500}\btype\s*=\s*[\"']?password", re.IGNORECASE)
_SEARCHED = 1 << 20
_SAME_TARGET, _CANARIES = 3, 3
_SUSPENSE = 3
"""Seconds for which a redirect to sign in is held back, before it is taken to be about that page alone."""
_FORM = "a password form"
_LOST = "the session was lost. Sign in again first"


class SessionWatch:
    """A refusal may be about that page alone, so pages that were let in are asked for again."""

    def __init__(self, fetcher: PoliteFetcher) -> None:
        self._fetcher = fetcher
        self._canaries: defaultdict[str, list[Request]] = defaultdict(list)
        self._from_earlier_runs: set[Request] = set()
        self._targets: Counter[str] = Counter()
        self._shut_out: Counter[str] = Counter()
        self._lost: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._sound_at: dict[str, float] = {}
        self._asking = asyncio.Lock()

    def remember(self, host: Host, request: Request) -> None:
        """A page that an earlier run was given."""
        self._canaries[host.name].append(request)
        self._from_earlier_runs.add(request)

    async def check(
        self, host: Host, request: Request, result: Result, must_be_let_in: bool, was_let_in: bool
    ) -> None:
        """Raises HostUnavailableError, which leaves the page and the rest of its host pending."""
        arrived, refusal, canaries = monotonic(), _refusal(result), self._canaries[host.name]
        if refusal is None:
            if 200 <= result.status < 300:
                canaries[1:] = [*canaries[1:], request][1 - _CANARIES :] if canaries else [request]
            return
        is_redirect = refusal.startswith("http")
        self._targets[refusal] += 1
        leads_to_login = is_redirect and is_sent_to_sign_in(request.url, refusal)
        if is_redirect and not leads_to_login and self._targets[refusal] < _SAME_TARGET:
            return
        if was_let_in and leads_to_login:
            await self._wait_for_others_shut_out(host, refusal)
        async with self._asking:
            began = monotonic()
            if not host.unavailable and self._sound_at.get(host.name, 0) < arrived:
                if (must_be_let_in and leads_to_login) or await self._turns_away_a_canary(host, refusal):
                    host.unavailable = _LOST
                self._sound_at[host.name] = began
        if host.unavailable:
            result.discard()
            raise HostUnavailableError(host.name, host.unavailable)

    async def _wait_for_others_shut_out(self, host: Host, target: str) -> None:
        """A session that ended between two crawls leaves only public pages as this one's canaries."""
        self._shut_out[target] += 1
        if self._shut_out[target] >= _SAME_TARGET:
            host.unavailable = _LOST
            self._lost[host.name].set()
        patience = _SUSPENSE + _SAME_TARGET * max(host.pace.gap, host.pace.delay)
        await wait_for_a_while(self._lost[host.name], patience)

    async def _turns_away_a_canary(self, host: Host, refusal: str) -> bool:
        for canary in list(self._canaries[host.name]):
            if refusal == _FORM and canary in self._from_earlier_runs:
                continue  # It may always have had one.
            result = await self._fetcher.fetch(host, canary)
            now = _refusal(result)
            result.discard()
            if now == refusal:
                return True
        return False


def _refusal(result: Result) -> str | None:
    """How an answer may be turning the reader away: a status, a redirect's target, or a form."""
    exchange = result.exchange
    if exchange is None:
        return None
    if exchange.status in (401, 403):
        return str(exchange.status)
    headers = Headers(exchange.response_head)
    if target := redirect_target(exchange.url, exchange.status, headers):
        return target.partition("?")[0]
    if "html" not in headers.get("content-type"):
        return None
    content, _ = coding.read_up_to(coding.decode(chunks_of(exchange.body), headers), _SEARCHED)
    return _FORM if _PASSWORD_FIELD.search(content) else None
