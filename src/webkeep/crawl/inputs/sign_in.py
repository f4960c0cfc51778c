"""What the user has given a crawl in order to get in, and how far it may then act."""

import re
from collections.abc import Callable
from functools import cached_property

from webkeep.crawl.inputs.flowfile import read_flow
from webkeep.crawl.inputs.seeds import Seeds
from webkeep.model.controls import Flow
from webkeep.model.exchange import Request
from webkeep.model.logins import Login, login_for
from webkeep.model.settings import Settings
from webkeep.policy.block_lists import BlockList
from webkeep.policy.filters import Filters
from webkeep.policy.harm import Guard
from webkeep.policy.masking import Secret, SecretKind, Secrets


class SignIn:
    """Reads the user's files at once, so that a fault in one is reported before anything is fetched."""

    def __init__(
        self, settings: Settings, seeds: Seeds, mask_key: Callable[[], bytes], login: Login | None = None
    ) -> None:
        """`mask_key` is called only once there is something to mask."""
        login = login_for(settings, seeds.urls, login)
        self.cookies = login.cookies
        self.storage = login.storage
        Filters(settings.filters)  # Only to report a bad one now.
        self.block_list = BlockList(settings.block_lists) if settings.block_lists else None
        self.flows = tuple(map(read_flow, settings.flows))
        self._awaited: set[str] = set()
        has_session = login.is_given or any(map(seeds.credentials.are_sent_to, seeds.urls))
        self.guard = Guard(settings.allow_link, settings.allow_post, has_session)
        self._late_tokens: list[str] = []
        self._login, self._typed = login, seeds
        self._as_typed: dict[str, str] = {}
        self._mask_key = mask_key
        self._secrets: Secrets | None = None
        self._keeps_secrets = settings.keep_secrets
        self._explore = settings.explore
        self._flow_on = list(map(re.compile, settings.flow_on))

    @property
    def is_signed_in(self) -> bool:
        return self.guard.is_signed_in

    @property
    def is_private(self) -> bool:
        """A token in a seed is masked as a session is, but it seldom lets a page act in the user's name."""
        return self.is_signed_in or bool(self._typed.with_secrets)

    @property
    def secrets(self) -> Secrets | None:
        """None if nothing is masked beyond headers and requests' fields."""
        if self._secrets is None and self.is_private and not self._keeps_secrets:
            typed = self._typed
            self._secrets = Secrets.of(self._mask_key(), self._login, typed.credentials, typed.with_secrets)
        return self._secrets

    @cached_property
    def seeds(self) -> Seeds:
        """As the crawl knows and stores them."""
        if not self.secrets:
            return self._typed
        masked = self._typed.masked(self.masked)
        for new, old in zip(masked.given, self._typed.given, strict=True):
            pairs = ((new.url, old.url), (new.fallback, old.fallback))
            self._as_typed.update((url, typed) for url, typed in pairs if url and typed and url != typed)
        return masked

    @property
    def explore(self) -> str:
        return self._explore or ("off" if self.is_signed_in else "normal")

    @property
    def plays_on_seeds(self) -> bool:
        return bool(self.flows) and not self._flow_on

    def awaits_flow(self) -> bool:
        """Whether a seed's flow is still to be played. Other pages should wait, since it may sign in."""
        return bool(self._awaited)

    def await_flow_on(self, seed: str) -> None:
        self._awaited.add(seed)

    def note_flow_played(self, page: str) -> None:
        self._awaited.discard(page)

    def note_signed_in(self) -> None:
        self.guard.is_signed_in = True

    def note_secret(self, secret: Secret) -> None:
        if self.secrets and self.secrets.add(*secret) and secret.kind is SecretKind.TOKEN:
            self._late_tokens.append(secret.value)

    def take_late_tokens(self) -> list[str]:
        """Those that may have been stored before they were known."""
        tokens, self._late_tokens = self._late_tokens, []
        return tokens

    def masked(self, text: str) -> str:
        """An address, or words that may hold one."""
        return self.secrets.out_of_url(text) if self.secrets else text

    def revealed(self, request: Request) -> Request:
        if not self.secrets:
            return request
        return self.secrets.revealed_in(request._replace(url=self._as_typed.get(request.url, request.url)))

    def notice_for(self, settings: Settings) -> str | None:
        if not self.is_signed_in or settings.explore:
            return None
        names = self._typed.credentials.header_names()
        is_by_headers = names and not (self._login.is_given or self._typed.credentials.passwords())
        why = (
            f"The header {names[0]} may be a credential, so the crawl counts as"
            if is_by_headers
            else "The crawl is"
        )
        what = "Forms" if settings.browser == "never" else "Buttons, menus and forms"
        return f"{why} signed in. {what} are not tried, unless you pass --explore normal."

    def flows_for(self, url: str, is_seed: bool) -> tuple[Flow, ...]:
        is_due = any(pattern.search(url) for pattern in self._flow_on) if self._flow_on else is_seed
        return self.flows if is_due else ()
