"""The password, the API's token, curators' sessions, and the tickets that stand for those in the sandbox."""

import asyncio
import base64
import hmac
import json
import secrets
import threading
import time
from contextlib import suppress

from webkeep.archive.storage.folder import Folder
from webkeep.web.turns import Turns

LIFETIME = 12 * 3600
"""Of a session, and of a ticket."""
BY_PASSWORD = "password"
"""In place of a session, for a request that needs none or gives the password itself."""
_ENDED = "ended-sessions"
_PENALTY, _MOST_GUESSING = 0.5, 16


class Access:
    """Browsers will not ask for a password inside a frame, so the library vouches for its readers.

    Archived scripts can read a ticket, so it is signed otherwise than a session and opens only the sandbox.
    """

    def __init__(
        self,
        password: str | None,
        token: str | None = None,
        folder: Folder | None = None,
        has_a_public: bool = False,
    ) -> None:
        self.is_open, self.has_token, self.has_a_public = not password, bool(token), has_a_public
        self._password, self._token = (password or "").encode(), (token or "").encode()
        self._folder = folder if password else None
        # A new password voids the tickets of the old.
        secret = _lasting_secret(self._folder) if self._folder else secrets.token_bytes(32)
        self._key = hmac.digest(secret, self._password, "sha256")
        self._guessing = asyncio.Lock()
        self._signing_in = Turns(1, _MOST_GUESSING)
        self._ending = threading.Lock()
        self._ended: dict[str, float] = {}
        """Each session, with the time at which its last ticket expires."""
        with suppress(OSError, ValueError):
            if self._folder:
                with self._folder.open(self._folder.views / _ENDED) as file:
                    self._ended = json.load(file)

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

    async def is_the_password(self, given: str) -> bool:
        async with self._signing_in.take():  # Each guesser who waits holds a thread.
            return await self._is_right(given.encode(), self._password)

    def new_session(self) -> str:
        """Its cookie's value."""
        return self._signed("session", _expiry(), secrets.token_hex(8))

    def session_of(self, cookie: str) -> str | None:
        return self._if_valid("session", cookie)

    def end(self, session: str | None) -> None:
        """Ends a session and its tickets."""
        if session and session != BY_PASSWORD:
            with self._ending, suppress(OSError):
                now = time.time()
                current = {each: end for each, end in self._ended.items() if now < end}
                self._ended = current | {session: now + LIFETIME}
                if self._folder:
                    self._folder.replace(self._folder.views / _ENDED, [json.dumps(self._ended).encode()])

    def ticket(self, session: str) -> str:
        return self._signed("ticket", _expiry(), session)

    def honours(self, ticket: str) -> bool:
        return self._if_valid("ticket", ticket) is not None

    async def _is_right(self, given: bytes, right: bytes) -> bool:
        # Right answers wait in line too, or a guesser would take any delay for a refusal and go on.
        async with self._guessing:
            if hmac.compare_digest(given, right):
                return True
            await asyncio.sleep(_PENALTY)
            return False

    def _if_valid(self, purpose: str, signed: str) -> str | None:
        """The session that it names, if it is ours and has not expired or ended."""
        expiry, session, *_ = *signed.split("."), ""
        is_ours = hmac.compare_digest(signed.encode(), self._signed(purpose, expiry, session).encode())
        return session if is_ours and int(expiry) > time.time() and session not in self._ended else None

    def _signed(self, purpose: str, expiry: str, session: str) -> str:
        text = f"{expiry}.{session}"
        return f"{text}.{hmac.new(self._key, f'{purpose} {text}'.encode(), 'sha256').hexdigest()}"


def _expiry() -> str:
    return str(int(time.time()) + LIFETIME)


def _lasting_secret(folder: Folder) -> bytes:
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
