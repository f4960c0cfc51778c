"""The crawl's state, and the facts that change it. A cluster's nodes pass the facts on to each other."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from webkeep import urls
from webkeep.archive.secrets.scrubbing import learn_cookies
from webkeep.crawl.events import Events
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.crawl.state.searches import Searches
from webkeep.crawl.state.versions import Versions
from webkeep.fetch.client import Client
from webkeep.fetch.host import Hosts
from webkeep.model.cookies import Cookie
from webkeep.model.exchange import Exchange
from webkeep.model.links import Search
from webkeep.model.settings import Settings
from webkeep.model.verdict import Verdict
from webkeep.policy.masking import Secret, SecretKind, Secrets
from webkeep.policy.scope import Scope
from webkeep.policy.session_ids import SessionId, SessionIds

EVERYONE = ""
FOR_RETRIES = " retries"
"""The topic of whoever asks hosts again for what they denied."""


@dataclass(frozen=True)
class Fact(ABC):
    """Its fields must be fit for JSON, and applying it twice must do no harm."""

    @abstractmethod
    def apply(self, state: "CrawlState") -> None: ...

    def topics(self) -> Iterable[str]:
        """A node is told it when it comes to one of these hosts or sites."""
        return [EVERYONE]

    def identity(self) -> object:
        """A later fact of its kind with the same identity replaces it."""
        return list(vars(self).values())


class Learned(NamedTuple):
    """The event for facts that were found out here."""

    facts: Sequence[Fact]


class CrawlState:
    """Anyone may read its parts. Only facts change them."""

    def __init__(
        self, settings: Settings, scope: Scope, sign_in: SignIn, client: Client, hosts: Hosts, events: Events
    ) -> None:
        self.scope = scope
        self.sign_in = sign_in
        self.client = client
        self.hosts = hosts
        self.versions = Versions(scope, settings)
        self.searches = Searches()
        self.session_ids = SessionIds()
        self.harmful_links: dict[str, str] = {}
        """Those whose text says that they would do harm, and what."""
        self.unavailable_hosts: dict[str, str] = {}
        """Those that were left for a later run, and why."""
        self.scripted_cookie_hosts: set[str] = set()
        self.retried_hosts: set[str] = set()
        self._events = events
        client.add_cookies(sign_in.cookies)
        if sign_in.is_signed_in:
            client.use_one_jar()

    def learn(self, *facts: Fact) -> None:
        for fact in facts:
            fact.apply(self)
        # The secrets say themselves which were new, and one may imply others.
        secrets = self.sign_in.secrets.take_news() if self.sign_in.secrets else ()
        news = [*(each for each in facts if not isinstance(each, SecretSeen)), *map(SecretSeen.of, secrets)]
        if news:
            self._events.emit(Learned(news))

    def adopt(self, facts: Iterable[Fact]) -> None:
        """Those that were found out elsewhere or before, and so are no news."""
        for fact in facts:
            fact.apply(self)
        if self.sign_in.secrets:
            self.sign_in.secrets.take_news()

    def learn_secrets(self, secrets: Iterable[Secret]) -> None:
        self.learn(*map(SecretSeen.of, secrets))

    def learn_password(self, password: str) -> None:
        """A flow has typed it."""
        self.learn(SignedIn(), SecretSeen(SecretKind.PASSWORD, password))

    def learn_cookies(self, exchange: Exchange) -> None:
        """Before its body is read, or a cookie that is new would count as found late."""
        if secrets := self.sign_in.secrets:
            learn_cookies(secrets, exchange)
            self.learn()

    @contextmanager
    def learning(self, known: Secrets) -> Iterator[Secrets]:
        """Gives a copy to add secrets to. Those that were new are then learnt as facts."""
        yield (copy := known.copy())
        self.learn_secrets(copy.take_news())


@dataclass(frozen=True)
class SeedMoved(Fact):
    seed: str
    target: str

    def apply(self, state: CrawlState) -> None:
        state.scope.follow_seed(self.seed, self.target)

    def topics(self) -> Iterable[str]:
        return map(urls.host_of, (self.seed, self.target))


@dataclass(frozen=True)
class SearchMade(Fact):
    url: str
    field: str
    page: str

    def apply(self, state: CrawlState) -> None:
        state.searches.adopt(Search(self.url, self.field), self.page)


@dataclass(frozen=True)
class _AboutUrl(Fact, ABC):
    url: str

    def topics(self) -> Iterable[str]:
        return [urls.host_of(self.url)]


@dataclass(frozen=True)
class HarmfulLink(_AboutUrl):
    hazard: str

    def apply(self, state: CrawlState) -> None:
        state.harmful_links[self.url] = self.hazard


@dataclass(frozen=True)
class SessionIdFound(_AboutUrl):
    place: str
    value: str

    def apply(self, state: CrawlState) -> None:
        state.session_ids.adopt(urls.origin_of(self.url), SessionId(self.place, self.value))


@dataclass(frozen=True)
class ProbeBegun(_AboutUrl):
    """For a mobile version."""

    section: str

    def apply(self, state: CrawlState) -> None:
        state.versions.note_probed(self.section, urls.host_of(self.url))


@dataclass(frozen=True)
class VerdictReached(Fact):
    as_json: dict[str, Any]
    is_for_a_seed: bool

    @property
    def verdict(self) -> Verdict:
        return Verdict.from_json(self.as_json)

    def apply(self, state: CrawlState) -> None:
        state.versions.adopt(self.verdict, self.is_for_a_seed)

    def topics(self) -> Iterable[str]:
        named = (self.as_json[name] for name in ("url", "final_url", "mobile_url"))
        return map(urls.host_of, filter(None, named))


@dataclass(frozen=True)
class HostUnavailable(Fact):
    host: str
    why: str

    def apply(self, state: CrawlState) -> None:
        state.hosts[self.host].unavailable = state.unavailable_hosts.setdefault(self.host, self.why)

    def topics(self) -> Iterable[str]:
        return [self.host]


@dataclass(frozen=True)
class ScriptSetCookie(Fact):
    """What the host has denied may have needed that cookie, and so is asked for once more."""

    host: str
    was_retried: bool = False

    def apply(self, state: CrawlState) -> None:
        (state.retried_hosts if self.was_retried else state.scripted_cookie_hosts).add(self.host)

    def topics(self) -> Iterable[str]:
        return [FOR_RETRIES]


@dataclass(frozen=True)
class CookieSet(Fact):
    """The client keeps its jars by itself, so only a cluster makes these."""

    jar: str | None
    cookie: Sequence[Any]

    def apply(self, state: CrawlState) -> None:
        state.client.jars[self.jar].add([Cookie(*self.cookie)])

    def topics(self) -> Iterable[str]:
        return [site_topic(Cookie(*self.cookie).domain.lstrip("."))]

    def identity(self) -> object:
        return [self.jar, *self.cookie[:3]]


@dataclass(frozen=True)
class SignedIn(Fact):
    def apply(self, state: CrawlState) -> None:
        state.sign_in.note_signed_in()
        state.client.use_one_jar()


@dataclass(frozen=True, repr=False)
class SecretSeen(Fact):
    kind: str
    value: str

    @classmethod
    def of(cls, secret: Secret) -> "SecretSeen":
        return cls(*secret)

    def apply(self, state: CrawlState) -> None:
        if not state.sign_in.is_private:  # It may overtake the news that a flow has signed in.
            SignedIn().apply(state)
        state.sign_in.note_secret(Secret(SecretKind(self.kind), self.value))


def site_topic(host: str) -> str:
    bracketed = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
    return "." + urls.domain_of(f"http://{bracketed}/")
