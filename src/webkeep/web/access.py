"""The password, the API's token, and the tickets that stand for the password in the sandbox."""

import asyncio
import base64
import hmac
import secrets
import time
from contextlib import suppress

from webkeep.archive.storage.folder import Folder

TICKET_LIFETIME = 12 * 3600
_PENALTY = 0.5


class Access:
    """Browsers will not ask for a password inside a frame, so the library vouches for its readers."""

    def __init__(self, password: str | None, token: str | None = None, secret: bytes | None = None) -> None:
        self.is_open, self.has_token = not password, bool(token)
        self._password, self._token = (password or "").encode(), (token or "").encode()
        # A new password voids the tickets of the old.
        self._key = hmac.digest(secret or secrets.token_bytes(32), self._password, "sha256")
        self._guessing = asyncio.Lock()

    async def accepts(self, authorization: str) -> bool:
        """HTTP Basic, with any user name."""
        scheme, _, credentials = authorization.partition(" ")
        if self.is_open or scheme.lower() != "basic":
            return self.is_open
        try:
            given = base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return False
        return await self._is_right(given, self._password)

    async def accepts_token(self, authorization: str) -> bool:
        scheme, _, given = authorization.partition(" ")
        return scheme.lower() == "bearer" and await self._is_right(given.strip().encode(), self._token)

    def ticket(self) -> str:
        return self._signed(str(int(time.time()) + TICKET_LIFETIME))

    def honours(self, ticket: str) -> bool:
        expiry = ticket.partition(".")[0]
        is_ours = hmac.compare_digest(ticket.encode(), self._signed(expiry).encode())
        return is_ours and int(expiry) > time.time()

    async def _is_right(self, given: bytes, right: bytes) -> bool:
        # Right answers wait in line too, or a guesser would not wait for a verdict.
        async with self._guessing:
            if hmac.compare_digest(given, right):
                return True
            await asyncio.sleep(_PENALTY)
            return False

    def _signed(self, text: str) -> str:
        return f"{text}.{hmac.new(self._key, text.encode(), 'sha256').hexdigest()}"


def lasting_secret(folder: Folder) -> bytes:
    """With it, a replay that is open outlasts a restart. A folder that cannot be written gets a new one."""
    path, secret = folder.views / "tickets.key", secrets.token_bytes(32)
    with suppress(OSError), folder.open(path) as file:
        if len(kept := file.read()) == len(secret):
            return kept
    with suppress(OSError):
        folder.views.mkdir(exist_ok=True)
        folder.replace(path, [secret])
        path.chmod(0o600)
    return secret
