"""Which requests could change something on a site. They are held back and reported."""

import re
from collections.abc import Sequence

from webkeep.model.controls import Intent, Trigger, TriggerKind
from webkeep.model.headers import Headers
from webkeep.model.reasons import Hazard
from webkeep.policy import commands
from webkeep.policy.posts import Purpose, is_for_page, purpose_of

_PARTS = ("image/", "text/css")
_GRAVE = (Hazard.LOGS_OUT, Hazard.DELETES, Hazard.EDITS)


class Guard:
    """`allowed_links` and `allowed_posts` are the user's patterns for what may go out after all."""

    def __init__(
        self, allowed_links: Sequence[str] = (), allowed_posts: Sequence[str] = (), is_signed_in: bool = False
    ) -> None:
        self.is_signed_in = is_signed_in
        self._allowed_links = list(map(re.compile, allowed_links))
        self._allowed_posts = list(map(re.compile, allowed_posts))

    def allows_link(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._allowed_links)

    def of_link(self, url: str) -> Hazard | None:
        """By its address alone."""
        hazard = commands.possible_command(url) if self.is_signed_in else commands.plain_command(url)
        return None if hazard is None or self.allows_link(url) else hazard

    def of_request(
        self, method: str, url: str, headers: Headers, body: bytes, trigger: Trigger
    ) -> Hazard | None:
        """For a request from the browser."""
        # Frameworks let a POST stand for another method. It is never believed to be a milder one.
        claimed = (headers.get("x-http-method-override") or headers.get("x-http-method")).upper()
        if trigger.cause is TriggerKind.FLOW or method == "OPTIONS":
            return None
        if method not in ("GET", "HEAD", "POST") or claimed in ("PUT", "PATCH", "DELETE", "MERGE"):
            return Hazard.CHANGES
        if method != "POST":
            return self._of_get(url, headers, trigger)
        if any(pattern.search(url) for pattern in self._allowed_posts):
            return None
        return self._of_post(url, headers, body, trigger)

    def _of_get(self, url: str, headers: Headers, trigger: Trigger) -> Hazard | None:
        hazard, accept = self.of_link(url), headers.get("accept")
        if trigger.cause is TriggerKind.LOADING:  # A page needs its own parts, whatever they are called.
            is_prefetch = "prefetch" in headers.get("sec-purpose") + headers.get("purpose")
            return hazard if (hazard in _GRAVE or is_prefetch) and not accept.startswith(_PARTS) else None
        if hazard is Hazard.HAS_TOKEN and accept.startswith((*_PARTS, "video/", "audio/")):
            return None
        if hazard or trigger.action is None or trigger.action.intent is Intent.READS or self.allows_link(url):
            return hazard
        return commands.command_by_control(url, trigger.action.label)

    def _of_post(self, url: str, headers: Headers, body: bytes, trigger: Trigger) -> Hazard | None:
        hazard = self.of_link(url)
        # Every visitor's browser sends it.
        if trigger.cause is TriggerKind.LOADING and not self.is_signed_in:
            return hazard if hazard in _GRAVE else None
        if headers.get("accept").startswith("text/html,application/xhtml"):
            return Hazard.FORM
        if hazard and hazard is not Hazard.HAS_TOKEN:
            return hazard
        return None if self._reads(url, headers, body, trigger) else Hazard.UNPROVEN_POST

    def _reads(self, url: str, headers: Headers, body: bytes, trigger: Trigger) -> bool:
        purpose, action = purpose_of(url, headers, body), trigger.action
        if purpose in (Purpose.READS, Purpose.WRITES):
            return purpose is Purpose.READS
        if action is None:  # Sites note what a member has seen, as it loads and as it scrolls by.
            is_scrolling = trigger.intent is Intent.READS and not self.is_signed_in
            return is_scrolling or purpose is Purpose.SEEMS_TO_READ
        if trigger.intent is Intent.MAY_READ:
            return purpose is Purpose.SEEMS_TO_READ or is_for_page(action.label, url, headers, body)
        return trigger.intent is Intent.READS
