"""Many slow hosts, each a loopback address of one process. Linux only."""

import asyncio
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random

import uvloop


@contextmanager
def many_hosts(count: int, pages: int, latency: float) -> Iterator[list[str]]:
    """Gives their addresses. A page has about 10 kB of text, 2 children in a tree, and 38 links back."""
    listeners = [socket.create_server((f"127.1.{n // 250}.{n % 250 + 1}", 0)) for n in range(count)]
    server = multiprocessing.get_context("fork").Process(
        target=lambda: uvloop.run(_serve(listeners, pages, latency))
    )
    server.start()
    try:
        yield ["http://{}:{}/".format(*listener.getsockname()) for listener in listeners]
    finally:
        server.kill()
        server.join()
        for listener in listeners:
            listener.close()


async def _serve(listeners: list[socket.socket], pages: int, latency: float) -> None:
    pick = Random(0)
    words = ["".join(pick.choices("aeiounrstlhdcmpg", k=pick.randint(3, 9))) for _ in range(50_000)]
    texts = [" ".join(pick.choices(words, k=150)) for _ in range(5000)]

    def page(host: str, path: str) -> bytes | None:
        name = path.rpartition("/")[2] or "0"
        if not name.isdigit():
            return None
        number = int(name)
        pick = Random(f"{host}/{number}")
        targets = [
            *range(2 * number + 1, min(2 * number + 3, pages)),
            *pick.choices(range(min(number + 1, 50)), k=38),
        ]
        menu = "".join(f'<a href="/{target or ""}">{words[target % 50_000]}</a>' for target in targets)
        prose = "".join(f"<p>{text}</p>" for text in pick.sample(texts, 10))
        return f"<!doctype html><title>{name}</title>{prose}{menu}".encode()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = writer.get_extra_info("sockname")[0]
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                body = page(host, (await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
                await asyncio.sleep(latency)
                head = b"HTTP/1.1 %s\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n"
                writer.write(
                    head % (b"200 OK" if body else b"404 Not Found", len(body or b"")) + (body or b"")
                )
        writer.close()

    servers = [await asyncio.start_server(converse, sock=listener) for listener in listeners]
    await servers[0].serve_forever()
