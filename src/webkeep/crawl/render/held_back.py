"""What a page asked for and was refused. A later crawl that spares it the browser must say so too."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

from webkeep import urls
from webkeep.crawl.inputs.sign_in import SignIn
from webkeep.frontier.entry import Decision
from webkeep.model.settings import Settings

Refusals = dict[str, Decision | None]
"""By URL, as the crawl lists it. None for what robots.txt forbids, since each crawl reads that anew."""

_DECIDING = (
    *("allow_post", "allow_link", "robots", "allow_private"),
    *("scope", "include", "exclude", "filters", "exclude_related"),
)


class HeldBack:
    """It is kept in the page's `pageinfo` record, since a signed-in crawl stores no settings."""

    def __init__(self, settings: Settings, sign_in: SignIn) -> None:
        lists = [_digest_of(path.read_bytes()) for path in settings.block_lists if path.is_file()]
        self._options = json.dumps([*(getattr(settings, name) for name in _DECIDING), lists])
        self._sign_in = sign_in

    def as_json(self, refused: Refusals) -> dict[str, Any]:
        return {"rules": self._rules, "requests": refused} if refused else {}

    def still_refused(self, info: dict[str, Any]) -> Refusals | None:
        """None if this crawl might send one of them, which only the page itself can do."""
        if "heldBack" not in info:  # An earlier version did not say why a request had no answer.
            return {} if all(each["status"] for each in info.get("urls", {}).values()) else None
        if not (held_back := info["heldBack"]):
            return {}
        with suppress(LookupError, TypeError, AttributeError):
            refused = {url: Decision(*why) if why else None for url, why in held_back["requests"].items()}
            are_urls = all(urls.normalize(re.sub("^ws", "http", url)) for url in refused)
            was_trapped = any(why and why.rule == "traps" for why in refused.values())  # No option says so.
            return refused if held_back["rules"] == self._rules and are_urls and not was_trapped else None
        return None

    @property
    def _rules(self) -> str:
        return _digest_of(f"{self._options} {self._sign_in.is_signed_in}".encode())


def _digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
