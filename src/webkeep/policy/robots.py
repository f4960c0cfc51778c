"""The rules of one robots.txt, by RFC 9309."""

import re
from functools import cached_property

from protego import Protego

from webkeep.model import clock
from webkeep.urls import Resolver

MAX_SIZE = 1 << 20
"""Bytes that are read. The RFC asks for at least 500 KiB."""
MAX_REDIRECTS = 10
LIFETIME = _DAY = 24 * 3600
_LONGEST_DELAY = 365 * _DAY
_AGENT = re.compile(r"\s*+user(?:-|\s*+)agent(?:\s*+:|\s)([^#]*)", re.IGNORECASE)


class Rules:
    def __init__(self, url: str, content: bytes, user_agent: str) -> None:
        if len(content) > MAX_SIZE:
            content = content[:MAX_SIZE].rpartition(b"\n")[0]
        self.url, self.content = url, content
        self._token = product_token(user_agent)
        self.names_us = False
        """Whether a group is meant for this crawler, and not just for all."""
        lines = content.decode("utf-8-sig", "replace").splitlines()
        self._rules = Protego.parse("\n".join(map(self._unless_for_another, lines)))
        self._forbids_nothing = not content
        self.sitemaps = list(filter(None, map(Resolver(url).resolve, self._rules.sitemaps)))

    def _unless_for_another(self, line: str) -> str:
        """Protego keeps each rule once for each agent of its group, which is gigabytes for a long list."""
        if not (named := _AGENT.match(line)):
            return line
        agent = named[1].strip().lower()
        agent = agent if agent == "*" else agent.replace("*", "")
        is_ours = bool(agent) and agent in self._token.lower()
        self.names_us |= is_ours
        return "User-agent: " + (agent if agent == "*" or is_ours else "")

    def allow(self, url: str) -> bool:
        return self._forbids_nothing or self._rules.can_fetch(url, self._token)

    @cached_property
    def delay(self) -> float:
        """Seconds between requests, by the slower of Crawl-delay and Request-rate."""
        rate = self._rules.request_rate(self._token)
        by_rate = min(rate.seconds, _LONGEST_DELAY) / rate.requests if rate else 0
        return min(max(self._rules.crawl_delay(self._token) or 0, by_rate), _LONGEST_DELAY)

    def closed_for(self, now: int) -> tuple[float, str]:
        """The seconds until Visit-time allows a visit, and the hours that it names."""
        hours = self._rules.visit_time(self._token) if not self._forbids_nothing else None
        if hours is None:
            return 0, ""
        start, end = (each.hour * 3600 + each.minute * 60 for each in hours)
        since_start = (now / clock.SECOND - start) % _DAY
        is_open = start == end or since_start < (end - start) % _DAY + 60
        return 0 if is_open else _DAY - since_start, f"{hours.start_time:%H:%M} to {hours.end_time:%H:%M} UTC"


def product_token(user_agent: str) -> str:
    """The name to look for in robots.txt. Posing as a browser does not shed the rules for webkeep."""
    match = re.search(r"compatible; ?([\w.-]+)/", user_agent) or re.match(r"([\w.-]+)", user_agent)
    return match[1] if match and match[1].lower() != "mozilla" else "webkeep"
