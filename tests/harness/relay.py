# SPDX-License-Identifier: Apache-2.0
"""A TCP relay on loopback, which a test can break in the ways that a network breaks."""
import asyncio
import socket
import struct
import threading
from functools import cache
from typing import Callable, Coroutine, TypeVar

T = TypeVar("T")
TLS_APPLICATION_DATA = 23


@cache
def shared_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def on_loop(work: Coroutine[None, None, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, shared_loop()).result(30)


class Link:
    """One connection, with both its halves."""

    def __init__(self, client: asyncio.StreamWriter) -> None:
        self.writers = [client]
        self.lost_bytes = False
        self.shook_hands = False
        self.records = b""

    def note_sent(self, data: bytes) -> None:
        """Follows the client's TLS records up to the first that is encrypted."""
        self.records = b"" if self.shook_hands else self.records + data
        while len(self.records) >= 5 and not self.shook_hands:
            kind, _, length = struct.unpack("!BHH", self.records[:5])
            self.shook_hands = kind == TLS_APPLICATION_DATA
            if len(self.records) < 5 + length:
                break
            self.records = self.records[5 + length:]

    def reset(self) -> None:
        for writer in self.writers:
            if not writer.is_closing():
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                                           struct.pack("ii", 1, 0))
                writer.transport.abort()


class Relay:
    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.mode = "open"
        self.links: set[Link] = set()
        self.connections = 0
        self.server = on_loop(asyncio.start_server(self.serve, "127.0.0.1", 0))
        self.port: int = self.server.sockets[0].getsockname()[1]

    async def copy(self, link: Link, source: asyncio.StreamReader, sink: asyncio.StreamWriter,
                   is_reply: bool) -> None:
        try:
            while data := await source.read(65536):
                if not is_reply:
                    link.note_sent(data)
                if self.mode == "frozen" or (self.mode == "deaf" and is_reply and link.shook_hands):
                    link.lost_bytes = True
                elif not sink.is_closing():
                    sink.write(data)
                    await sink.drain()
        except OSError:
            link.reset()
        sink.close()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = Link(writer)
        self.connections += 1
        self.links.add(link)
        try:
            if self.mode == "cut":
                raise ConnectionRefusedError
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
            link.writers.append(far_writer)
            await asyncio.gather(self.copy(link, reader, far_writer, False),
                                 self.copy(link, far_reader, writer, True))
        except OSError:
            link.reset()
        finally:
            self.links.discard(link)

    def switch(self, mode: str, ends: Callable[[Link], bool]) -> None:
        async def change() -> None:
            self.mode = mode
            for link in filter(ends, list(self.links)):
                link.reset()
        on_loop(change())

    def cut(self) -> None:
        """Resets each connection, and each new one."""
        self.switch("cut", lambda link: True)

    def freeze(self) -> None:
        """Nothing passes, and nobody is told."""
        self.switch("frozen", lambda link: False)

    def drop_replies(self) -> None:
        """Requests arrive, and their answers do not."""
        self.switch("deaf", lambda link: False)

    def restore(self) -> None:
        """Resets the connections that have lost something."""
        self.switch("open", lambda link: link.lost_bytes)

    def close(self) -> None:
        shared_loop().call_soon_threadsafe(self.server.close)
        self.cut()
