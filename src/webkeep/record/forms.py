"""Pairs the visit to a posted form's answer with that very answer, since one address may give many."""

from collections import deque
from dataclasses import dataclass

from webkeep.archive.archive import Archive
from webkeep.archive.captures import Capture
from webkeep.archive.metadata.listings import with_digest
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers

_REMEMBERED = 2000


@dataclass
class _Answer:
    url: str
    asked_at: int
    digest: str
    shown_at: int = 0
    stored_at: int = 0
    """Which outlasts the digest, if a secret is masked in the page later."""


class FormAnswers:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._answers: deque[_Answer] = deque(maxlen=_REMEMBERED)

    def note(self, exchange: Exchange, digest: str) -> None:
        role = Headers(exchange.request_head).get("sec-fetch-dest")
        if not exchange.request_head.startswith(b"GET ") and role in ("", "document"):
            self._answers.append(_Answer(exchange.url, exchange.time, digest))

    def shown(self, url: str, time: int) -> Capture | None:
        """None if it was not stored, or if the browser took it from its cache: it could be any then."""
        asked = (each for each in self._answers if each.url == url and each.asked_at <= time)
        answer = max(asked, key=lambda each: each.asked_at, default=None)
        if answer is None or answer.shown_at not in (0, time):
            return None
        answer.shown_at = time
        if answer.stored_at:
            return self._archive.captured_at(url, answer.stored_at)
        capture = with_digest(self._archive, url, answer.digest, is_posted=True)
        answer.stored_at = capture.time if capture else 0
        return capture
