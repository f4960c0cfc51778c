"""A crawl's seeds, taken together."""

from collections.abc import Iterable

from webkeep.frontier.entry import Candidate, Discovery, Entry
from webkeep.model.errors import UsageError
from webkeep.model.exchange import Result, Zone
from webkeep.model.links import Kind
from webkeep.model.seed import WRONG_SCHEME, Seed
from webkeep.policy.secrets import Credentials

_DISCOVERY = Discovery(Kind.PAGE, reach=Zone.ANY, is_seed=True)


class Seeds:
    def __init__(self, seeds: Iterable[str | Seed], headers: Iterable[str], login: str | None = None) -> None:
        parsed = [seed if isinstance(seed, Seed) else Seed.parse(seed) for seed in seeds]
        if not parsed:
            raise UsageError("There is nothing to crawl. Give a URL, or a file of them with --seeds.")
        self.given = parsed
        self._reaches = {seed.url: seed.reach for seed in parsed}
        self.urls = list(self._reaches)
        self.routes = [(seed.url, seed.route) for seed in parsed if seed.route]
        self.is_confined = any(seed.reach is not Zone.ANY for seed in parsed)
        self.credentials = Credentials(parsed, list(headers), login)
        self._fallbacks = {seed.url: seed.fallback for seed in parsed if seed.fallback}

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
