"""What a recording leaves out: sites that the user has named, and secrets."""

import re
from collections import defaultdict
from contextlib import suppress

from webkeep import urls
from webkeep.archive.folder import Folder
from webkeep.archive.preferences import Preferences
from webkeep.archive.scrubbing import scrubbed, text_of
from webkeep.model.exchange import Exchange
from webkeep.model.headers import Headers
from webkeep.policy.masking import Secrets, mask_card_numbers, mask_fields, secret_fields
from webkeep.policy.sites import SitePatterns

_REFERRER = re.compile(rb"\nreferer:[^\n]*(?=\n)", re.IGNORECASE)


class Privacy:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._edition: tuple[int, int] | None = None
        self.preferences, self._skipped = Preferences(), SitePatterns(())
        self._passwords = Secrets()
        self._sessions: defaultdict[str, Secrets] = defaultdict(Secrets)

    def allows(self, *pages: str | None) -> bool:
        """Another command may change the preferences at any time."""
        with suppress(FileNotFoundError):
            about = self._folder.preferences.stat()
            if (edition := (about.st_ino, about.st_mtime_ns)) != self._edition:
                self.preferences = Preferences.of(self._folder)
                self._edition, self._skipped = edition, SitePatterns(self.preferences.skipped_sites)
        return not (self.preferences.is_paused or any(page in self._skipped for page in pages if page))

    def note_password(self, password: str) -> None:
        self._passwords.add_password(password)

    def note_secrets_of(self, exchange: Exchange) -> None:
        secrets, sent = self._sessions[urls.domain_of(exchange.url)], Headers(exchange.request_head)
        for cookie in sent.get("cookie").split(";"):
            secrets.add_named(*cookie.strip().partition("=")[::2])
        for cookie in Headers(exchange.response_head).all("set-cookie"):
            name, _, value = cookie.partition(";")[0].partition("=")
            secrets.add_named("session" if "httponly" in cookie.lower() else name, value)
        secrets.add_session(sent.get("authorization").rpartition(" ")[2])
        granted = text_of(exchange) if exchange.request_body else b""
        for text in (exchange.request_body, exchange.url.partition("?")[2].encode(), granted):
            for field in secret_fields(text):
                secrets.add_session(field.decode(errors="replace"))

    def masked(self, exchange: Exchange) -> Exchange:
        """Without its Referer too, which would outlast a purge of that page."""
        url = self.masked_url(exchange.url)
        target, masked_target = (
            each.removeprefix(urls.origin_of(each)).encode() for each in (exchange.url, url)
        )
        head = _REFERRER.sub(b"", exchange.request_head).replace(target, masked_target, 1)
        exchange = exchange._replace(
            url=url, request_head=head, request_body=mask_card_numbers(exchange.request_body)
        )
        return scrubbed(exchange, self._secrets_for(url))

    def masked_url(self, url: str) -> str:
        address, *rest = re.split("([?#])", url)
        masked = address + "".join(mask_card_numbers(mask_fields(each.encode())).decode() for each in rest)
        return self._secrets_for(url).out_of_url(masked)

    def masked_text(self, text: str, url: str) -> str:
        return self._secrets_for(url).out_of_page(text.encode(errors="replace")).decode(errors="replace")

    def _secrets_for(self, url: str) -> Secrets:
        typed, sessions = self._passwords, self._sessions.get(urls.domain_of(url), Secrets())
        return Secrets(typed.passwords.copy(), typed.unguessable | sessions.unguessable)
