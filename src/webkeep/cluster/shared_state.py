"""Passes the facts that this node learns on to the others, and applies theirs."""

from collections.abc import Iterable, Iterator
from typing import Any

from webkeep.cluster.notes import Note, Notes
from webkeep.crawl.events import Committing, Events
from webkeep.crawl.messages import Parsed, Ready, Rendered
from webkeep.crawl.state.facts import CookieSet, CrawlState, Fact, Learned
from webkeep.model.cookies import Cookie

_EXPIRED = 1


class SharedState:
    """Facts are published before each commit, since whoever fetches its links may need them."""

    def __init__(self, state: CrawlState, notes: Notes, events: Events) -> None:
        self._state = state
        self._notes = notes
        self._kinds = {kind.__name__: kind for kind in _kinds_of(Fact)}
        self._unpublished: list[Fact] = []
        self._cookies = self._all_cookies()
        events.on(Learned, lambda learned: self._unpublished.extend(learned.facts))
        events.on(Committing, lambda batch: self.publish(any(map(_may_set_cookies, batch.messages))))

    def publish(self, with_cookies: bool = False) -> None:
        facts, self._unpublished = self._unpublished, []
        if with_cookies:
            before, self._cookies = self._cookies, self._all_cookies()
            gone = before - self._cookies
            facts += [CookieSet(jar, cookie._replace(expires=_EXPIRED)) for jar, cookie in gone]
            facts += [CookieSet(jar, cookie) for jar, cookie in self._cookies - before]
        self._notes.put(
            Note(topic, type(fact).__name__, fact.identity(), vars(fact))
            for fact in facts
            for topic in fact.topics()
        )

    def news(self, topics: Iterable[str]) -> list[Fact]:
        return [self._kinds[note.kind](**note.value) for note in self._notes.news(topics)]

    def adopt(self, facts: list[Fact]) -> None:
        has_cookies = any(isinstance(fact, CookieSet) for fact in facts)
        self.publish(has_cookies)  # Or its own latest would be taken for the others'.
        self._state.adopt(facts)
        if has_cookies:
            self._cookies = self._all_cookies()

    def _all_cookies(self) -> set[tuple[str | None, Cookie]]:
        return {(name, cookie) for name, jar in self._state.client.jars.items() for cookie in jar.cookies()}


def _kinds_of(base: Any) -> Iterator[type[Fact]]:
    for kind in base.__subclasses__():
        yield from (kind, *_kinds_of(kind))


def _may_set_cookies(message: Ready) -> bool:
    if isinstance(message, Parsed) and (exchange := message.fetched.result.exchange):
        confirmation = message.fetched.prior and message.fetched.prior.confirmation
        return b"set-cookie" in (confirmation or exchange).response_head.lower()
    return isinstance(message, Rendered)
