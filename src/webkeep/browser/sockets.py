"""A page's WebSockets, as its gateway lets them through."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from time import monotonic

from webkeep.browser.source import BrowserRequest, Source, Tunnel
from webkeep.fetch.loop import until_one_ends
from webkeep.model.controls import Trigger, TriggerKind
from webkeep.model.conversations import Conversation, Message
from webkeep.proxy.connection import Connection
from webkeep.proxy.websocket import Tap

_POLL = 0.01
_QUIET, _UNTIL_A_REPLY, _PATIENCE = 0.4, 2.0, 5.0
"""Seconds: of silence after which the server is done, for which its reply is awaited, and at most."""


class Socket:
    """`trigger` gives what was last done to the page, or None once it has gone."""

    def __init__(
        self,
        handshake: BrowserRequest,
        source: Source,
        trigger: Callable[[], Trigger | None],
        on_message: Callable[[BrowserRequest, bool], None],
    ) -> None:
        self.conversation = Conversation(handshake.url)
        self._handshake, self._source = handshake, source
        self._trigger, self._on_message = trigger, on_message
        self._is_starting = True
        self._is_talking = asyncio.Event()
        self._quiet_at = monotonic() + 2 * _QUIET

    async def relay(
        self,
        connection: Connection,
        head: bytes,
        tunnel: Tunnel,
        busy: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """For as long as its page is open. It is `busy` at first, and after each message that goes out."""

        async def outlast_the_page() -> None:
            self._is_talking.set()
            while self._trigger():
                if self._is_talking.is_set():
                    deadline = monotonic() + _PATIENCE
                    with busy():
                        while monotonic() < min(self._quiet_at, deadline):  # noqa: ASYNC110
                            await asyncio.sleep(_POLL)
                    self._is_talking.clear()
                await asyncio.sleep(_POLL)

        # On Windows, the kind of loop that Playwright needs cannot watch libcurl's socket.
        tap = Tap(self.conversation, self._keep, self._may_send)
        await until_one_ends(connection.relay(head, tunnel, tap, _POLL), outlast_the_page())

    def _may_send(self, message: Message) -> bool:
        """A message is judged as a POST to the socket's address would be."""
        if (trigger := self._trigger()) is None:
            return False
        self._is_starting = trigger is self._handshake.trigger
        if self._is_starting and trigger == Trigger(TriggerKind.ACTION):  # The page has only been reloaded.
            trigger = Trigger()
        request = replace(self._handshake, method="POST", body=message.data, trigger=trigger)
        is_allowed = self._source.may_send(request)
        self._on_message(request, is_allowed)
        return is_allowed

    def _keep(self, message: Message) -> None:
        self.conversation.add(message._replace(is_own=message.is_sent and self._is_starting))
        self._quiet_at = monotonic() + (_UNTIL_A_REPLY if message.is_sent else _QUIET)
        if message.is_sent:
            self._is_talking.set()
