"""What the user has given a crawl in order to get in, and how far it may then act."""

import re

from webkeep import urls
from webkeep.crawl.flowfile import read_flow
from webkeep.crawl.seeds import Seeds
from webkeep.model.cookies import Cookie
from webkeep.model.errors import UsageError
from webkeep.model.flows import Flow
from webkeep.model.logins import Login, read_cookie_file
from webkeep.model.settings import Settings
from webkeep.policy.filters import Filters
from webkeep.policy.harm import Guard
from webkeep.policy.masking import Secrets


class Access:
    """Reads the user's files at once, so that a fault in one is reported before anything is fetched."""

    def __init__(self, settings: Settings, seeds: Seeds, login: Login | None = None) -> None:
        login = login or (Login.load(settings.login) if settings.login else Login())
        self.cookies = login.cookies + (_cookies_for(seeds, settings) if settings.cookies else [])
        self.storage = login.storage
        Filters(settings.filters)
        self.guard = Guard(settings.allow_link, settings.allow_post)
        self.flows = tuple(map(read_flow, settings.flows))
        self.awaited: set[str] = set()
        """Seeds whose flow is still to be played. Other pages wait, since it may sign in."""
        self.is_signed_in = bool(self.cookies or self.storage) or any(
            map(seeds.credentials.are_sent_to, seeds.urls)
        )
        self.secrets = Secrets()
        self.secrets.add_cookies(self.cookies)
        for value in seeds.credentials.values():
            self.secrets.add_session(value)
        for items in self.storage.values():
            for name, value in items.items():
                self.secrets.add_named(name, value)
        self._explore = settings.explore
        self._flow_on = list(map(re.compile, settings.flow_on))

    @property
    def explore(self) -> str:
        return self._explore or ("off" if self.is_signed_in else "normal")

    @property
    def plays_on_seeds(self) -> bool:
        return bool(self.flows) and not self._flow_on

    def notice_for(self, settings: Settings) -> str | None:
        is_held_back = self.is_signed_in and not settings.explore and settings.browser != "never"
        return (
            "The crawl is signed in, so no controls are worked. To work them, pass --explore normal."
            if is_held_back
            else None
        )

    def flows_for(self, url: str, is_seed: bool) -> tuple[Flow, ...]:
        is_due = any(pattern.search(url) for pattern in self._flow_on) if self._flow_on else is_seed
        return self.flows if is_due else ()


def _cookies_for(seeds: Seeds, settings: Settings) -> list[Cookie]:
    """A browser's export holds the user's sessions everywhere. A page must not get to use the others."""
    assert settings.cookies
    sites = set(map(urls.domain_of, seeds.urls))
    cookies = [
        each
        for each in read_cookie_file(settings.cookies)
        if urls.domain_of(f"http://{each.domain.lstrip('.')}/") in sites
    ]
    if not cookies:
        raise UsageError(
            f"{settings.cookies} holds no cookie for {', '.join(sorted(sites)[:3])}. Export it again."
        )
    return cookies
