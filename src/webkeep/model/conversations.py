"""What a page and a server say to each other over a WebSocket."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from webkeep.model import clock

MOST_BYTES, MOST_MESSAGES = 16_000_000, 20_000
"""The limits for one conversation. Later messages are relayed, but not stored."""


class Message(NamedTuple):
    is_sent: bool
    """Whether the page sent it, rather than the server."""
    time: int
    data: bytes
    is_text: bool
    is_own: bool = False
    """Whether the page sent it as it started, and not for something that was done to it."""


@dataclass
class Conversation:
    url: str
    """With `http` in place of `ws`, as its handshake has it."""
    time: int = field(default_factory=clock.now)
    protocol: str = ""
    messages: list[Message] = field(default_factory=list)
    is_cut: bool = False
    _size: int = 0

    def add(self, message: Message) -> None:
        self._size += len(message.data)
        self.is_cut |= self._size > MOST_BYTES or len(self.messages) >= MOST_MESSAGES
        if not self.is_cut:
            self.messages.append(message)


def as_json(conversations: Iterable[Conversation]) -> bytes:
    """A message has the fields that Chrome gives it in a HAR file.

    In a binary one each character stands for a byte, so that a credential in it can still be found.
    """
    written = [
        {
            "url": "ws" + each.url.removeprefix("http"),
            "protocol": each.protocol,
            "isCut": each.is_cut,
            "messages": [_written(message, each.time) for message in each.messages],
        }
        for each in conversations
    ]
    return json.dumps(written, ensure_ascii=False).encode()


def _written(message: Message, since: int) -> dict[str, object]:
    return {
        "type": "send" if message.is_sent else "receive",
        "time": (message.time - since) * 1000 // clock.SECOND,
        "opcode": 1 if message.is_text else 2,
        "data": message.data.decode("utf-8" if message.is_text else "latin-1", "replace"),
        "isOwn": message.is_own,
    }
