"""What a recording leaves out: sites that the user has named, and secrets."""

import re
from collections import deque
from contextlib import suppress

from webkeep import urls
from webkeep.archive.secrets.scrubbing import learn_from, scrubbed, scrubbed_conversation, text_of
from webkeep.archive.storage.folder import Folder
from webkeep.archive.storage.preferences import Preferences
from webkeep.model.conversations import Conversation
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers
from webkeep.policy.filters import SitePatterns
from webkeep.policy.masking import SecretKind, Secrets, spellings_of
from webkeep.policy.secrets import mask_request, mask_response

_REFERRER = re.compile(rb"\nreferer:[^\n]*(?=\n)", re.IGNORECASE)
_REMEMBERED = 64 << 20
"""Bytes of the text that was stored last, in which each new credential is looked for."""


class Privacy:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._edition: tuple[int, int] | None = None
        self.preferences, self._skipped = Preferences(), SitePatterns(())
        self.has_stored_a_secret = False
        """Whether a value that was stored has since turned out to be one."""
        self._key = folder.make_mask_key()
        self._passwords: set[str] = set()
        self._sites: dict[str, Secrets] = {}
        """Each site has its own, so that no site can have words masked in another's pages."""
        self._stored: deque[bytes] = deque()
        self._stored_size = 0

    def allows(self, *pages: str | None) -> bool:
        """Another command may change the preferences at any time."""
        with suppress(FileNotFoundError):
            about = self._folder.preferences.stat()
            if (edition := (about.st_ino, about.st_mtime_ns)) != self._edition:
                self.preferences = Preferences.of(self._folder)
                self._edition, self._skipped = edition, SitePatterns(self.preferences.skipped_sites)
        return not (self.preferences.is_paused or any(page in self._skipped for page in pages if page))

    def note_password(self, password: str) -> None:
        self._passwords.add(password)

    def note_secrets_of(self, exchange: Exchange) -> None:
        secrets, sent = self.secrets_for(exchange.url), Headers(exchange.request_head)
        learn_from(secrets, exchange)
        # A page may hold the token that it sends to another site's API.
        page = urls.normalize(sent.get("origin") or sent.get("referer")) or exchange.url
        for token in self._new_tokens(secrets):
            if token in sent.get("authorization"):
                self.secrets_for(page).add(SecretKind.TOKEN, token)

    def masked_conversation(self, conversation: Conversation, page: str) -> Conversation:
        for secrets in map(self.secrets_for, (page, conversation.url)):
            conversation = scrubbed_conversation(conversation, secrets)
            self._new_tokens(secrets)
        self._note_stored(b"\n".join(each.data for each in conversation.messages))
        return conversation

    def masked(self, exchange: Exchange) -> Exchange:
        """Without its Referer too, which would outlast a purge of that page."""
        exchange = exchange._replace(request_head=_REFERRER.sub(b"", exchange.request_head))
        exchange = scrubbed(exchange, self.secrets_for(exchange.url))
        heads = mask_request(exchange.request_head)[0], mask_response(exchange.response_head)[0]
        self._note_stored(b"\n".join((*heads, exchange.request_body, text_of(exchange))))
        return exchange

    def masked_url(self, url: str) -> str:
        return self.secrets_for(url).out_of_url(url)

    def masked_text(self, text: str, url: str) -> str:
        masked = self.secrets_for(url).out_of_text(text.encode(errors="replace"))
        self._note_stored(masked)
        return masked.decode(errors="replace")

    def secrets_for(self, url: str) -> Secrets:
        site = urls.domain_of(url) if urls.is_web(url) else ""
        return self._sites.get(site) or self._sites.setdefault(site, Secrets(self._key, self._passwords))

    def _new_tokens(self, secrets: Secrets) -> list[str]:
        tokens = [value for kind, value in secrets.take_news() if kind is SecretKind.TOKEN]
        spellings = [each for token in tokens for each in spellings_of(token)]
        self.has_stored_a_secret |= any(each in text for text in self._stored for each in spellings)
        return tokens

    def _note_stored(self, text: bytes) -> None:
        self._stored.append(text)
        self._stored_size += len(text)
        while self._stored_size > _REMEMBERED:
            self._stored_size -= len(self._stored.popleft())
