"""A crawl's seeds, taken together."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

from webkeep.frontier.entry import Candidate, Discovery, Entry
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Result, Zone
from webkeep.model.links import Kind
from webkeep.model.seed import WRONG_SCHEME, Seed
from webkeep.policy.credentials import secrets_in_address
from webkeep.policy.secrets import Credentials

_DISCOVERY = Discovery(Kind.PAGE, reach=Zone.ANY, is_seed=True)


class Seeds:
    def __init__(self, seeds: Iterable[str | Seed], headers: Iterable[str], login: str | None = None) -> None:
        parsed = [seed if isinstance(seed, Seed) else Seed.parse(seed) for seed in seeds]
        if not parsed:
            raise UsageError("There is nothing to crawl. Give a URL, or a file of them with --seeds.")
        self.given = parsed
        self._headers, self._login = list(headers), login
        self._reaches = {seed.url: seed.reach for seed in parsed}
        self.urls = list(self._reaches)
        self.routes = [(seed.url, seed.route) for seed in parsed if seed.route]
        self.is_confined = any(seed.reach is not Zone.ANY for seed in parsed)
        self.credentials = Credentials(parsed, self._headers, login)
        self._fallbacks = {seed.url: seed.fallback for seed in parsed if seed.fallback}

    @cached_property
    def with_secrets(self) -> list[str]:
        """The addresses that hold a token or a password."""
        typed = (seed.url + (seed.route or "") for seed in self.given)
        return [url for url in typed if any(secrets_in_address(url, is_navigation=True))]

    def masked(self, mask: Callable[[str], str]) -> "Seeds":
        def of_one(seed: Seed) -> Seed:
            fallback, route = (each and mask(each) for each in (seed.fallback, seed.route))
            return replace(seed, url=mask(seed.url), fallback=fallback, route=route)

        return Seeds(map(of_one, self.given), self._headers, self._login)

    def candidates(self) -> list[Candidate]:
        return [Candidate(url, _DISCOVERY._replace(reach=reach)) for url, reach in self._reaches.items()]

    def fall_back(self, entry: Entry, result: Result) -> Candidate | None:
        """The other scheme, if ours was a guess and failed. Credentials never fall back to plain http."""
        fallback = self._fallbacks.get(entry.url)
        if not fallback or not result.failure or result.failure.cause not in WRONG_SCHEME:
            return None
        if entry.url.startswith("http:") and result.failure.detail.startswith("status"):
            return None  # It does speak plain HTTP there.
        if fallback.startswith("http:") and self.credentials.are_sent_to(entry.url):
            return None
        return Candidate(fallback, entry.discovery._replace(redirects=(entry.url,), hops="I"))
