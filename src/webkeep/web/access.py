"""The password, and the tickets that stand for it in the sandbox."""

import asyncio
import base64
import hmac
import secrets
import time

TICKET_LIFETIME = 12 * 3600
_PENALTY = 0.5


class Access:
    """Browsers will not ask for a password inside a frame, so the library vouches for its readers."""

    def __init__(self, password: str | None) -> None:
        self.is_open = not password
        self._password = (password or "").encode()
        self._key = secrets.token_bytes(32)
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
        # Right answers wait in line too, or a guesser would not wait for a verdict.
        async with self._guessing:
            if hmac.compare_digest(given, self._password):
                return True
            await asyncio.sleep(_PENALTY)
            return False

    def ticket(self) -> str:
        return self._signed(str(int(time.time()) + TICKET_LIFETIME))

    def honours(self, ticket: str) -> bool:
        expiry = ticket.partition(".")[0]
        is_ours = hmac.compare_digest(ticket.encode(), self._signed(expiry).encode())
        return is_ours and int(expiry) > time.time()

    def _signed(self, text: str) -> str:
        return f"{text}.{hmac.new(self._key, text.encode(), 'sha256').hexdigest()}"
