"""A WebSocket server on loopback."""

import socket
import threading
from contextlib import suppress

from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, CloseConnection, Message, Request
from wsproto.extensions import PerMessageDeflate


class SocketServer:
    """`reply(message)` gives the messages to send back. It is called with None when a connection opens."""

    def __init__(self, reply):
        self.heard = []
        self._reply = reply
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}/live"
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._talk, args=[self._listener.accept()[0]], daemon=True).start()

    def _talk(self, peer):
        protocol = WSConnection(ConnectionType.SERVER)
        with peer, suppress(OSError):
            while data := peer.recv(1 << 16):
                if data.startswith(b"GET /robots.txt"):
                    peer.sendall(b"HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\n\r\n")
                    return
                protocol.receive_data(data)
                for event in protocol.events():
                    if isinstance(event, CloseConnection):
                        return
                    if isinstance(event, Request):
                        peer.sendall(protocol.send(AcceptConnection(extensions=[PerMessageDeflate()])))
                    said = event.data if isinstance(event, Message) else None
                    if said is not None:
                        self.heard.append(said)
                    for message in self._reply(said):
                        peer.sendall(protocol.send(Message(message)))
