"""Listens to a WebSocket that passes through a proxy, and can hold back what the page sends."""

import re
from collections.abc import Callable, Iterator

from wsproto.frame_protocol import Frame, FrameProtocol, Opcode, ParseFailed

from webkeep.model import clock
from webkeep.model.conversations import MOST_BYTES, Conversation, Message
from webkeep.model.headers import Headers, status_of

_EXTENSIONS = re.compile(rb"\r\nsec-websocket-extensions:[^\r]*", re.IGNORECASE)
_LONGEST_HEAD = 1 << 18


class _Direction:
    def __init__(self, is_from_page: bool) -> None:
        self._frames = FrameProtocol(client=not is_from_page, extensions=[])
        self._message = bytearray()

    def read(self, data: bytes) -> Iterator[tuple[Frame, bytes]]:
        """Each whole message and control frame. Raises ParseFailed."""
        self._frames.receive_bytes(data)
        for frame in self._frames.received_frames():
            payload = frame.payload.encode() if isinstance(frame.payload, str) else frame.payload
            if frame.opcode.iscontrol():
                yield frame, b"" if isinstance(payload, tuple) else payload
                continue
            assert not isinstance(payload, tuple)
            self._message += payload
            if len(self._message) > MOST_BYTES:
                raise ParseFailed("too large")
            if frame.message_finished:
                message, self._message = bytes(self._message), bytearray()
                yield frame, message


class Tap:
    """`keep` is given each message that goes through. `may_send` can hold back the page's."""

    def __init__(
        self,
        conversation: Conversation,
        keep: Callable[[Message], None],
        may_send: Callable[[Message], bool] | None = None,
    ) -> None:
        self._conversation, self._keep, self._may_send = conversation, keep, may_send
        self._up, self._down = _Direction(is_from_page=True), _Direction(is_from_page=False)
        self._writer = FrameProtocol(client=True, extensions=[])
        self._head: bytes | None = b""
        self._is_lost = False

    @staticmethod
    def handshake(head: bytes) -> bytes:
        """Without compression, under which no message could be read or left out by itself."""
        return _EXTENSIONS.sub(b"", head)

    def from_page(self, data: bytes) -> bytes:
        """Returns what to pass on."""
        passed = bytearray()
        for frame, payload in self._read(self._up, data):
            if frame.opcode is Opcode.CLOSE:
                passed += self._writer.close()
            elif frame.opcode is Opcode.PONG:
                passed += self._writer.pong(payload)
            elif not frame.opcode.iscontrol():
                message = Message(True, clock.now(), payload, frame.opcode is Opcode.TEXT)
                if self._may_send is None or self._may_send(message):
                    self._keep(message)
                    passed += self._writer.send_data(payload.decode() if message.is_text else payload)
        return bytes(passed) if self._may_send else data

    def from_server(self, data: bytes) -> None:
        if self._head is not None:
            self._head += data
            head, end, data = self._head.partition(b"\r\n\r\n")
            if not end and len(head) < _LONGEST_HEAD:
                return
            self._head, self._is_lost = None, status_of(head) != 101
            self._conversation.protocol = Headers(head).get("sec-websocket-protocol")
        for frame, payload in self._read(self._down, data):
            if not frame.opcode.iscontrol():
                self._keep(Message(False, clock.now(), payload, frame.opcode is Opcode.TEXT))

    def _read(self, direction: _Direction, data: bytes) -> Iterator[tuple[Frame, bytes]]:
        try:
            yield from () if self._is_lost else direction.read(data)
        except ParseFailed:
            self._is_lost = self._conversation.is_cut = True
