# SPDX-License-Identifier: Apache-2.0
"""Both ends of gRPC on Unix sockets, for a kubelet that the test plays."""
import socket
import socketserver
import struct
import threading
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterator
from urllib.parse import unquote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection

from harness.nri_wire import Message, Refused

PREFIX = struct.Struct(">BI")
CONTENT_TYPE = ("content-type", "application/grpc")


class End:
    def __init__(self, peer: socket.socket, client: bool) -> None:
        self.peer = peer
        self.h2 = H2Connection(H2Configuration(client_side=client, header_encoding="utf-8"))
        self.h2.initiate_connection()
        self.backlog: list[events.Event] = []

    def flush(self) -> None:
        self.peer.sendall(self.h2.data_to_send())

    def receive(self) -> None:
        self.flush()
        data = self.peer.recv(65536)
        if not data:
            raise ConnectionResetError("the peer hung up")
        for event in self.h2.receive_data(data):
            if isinstance(event, events.DataReceived):
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            self.backlog.append(event)

    def next_event(self) -> events.Event:
        while not self.backlog:
            self.receive()
        return self.backlog.pop(0)

    def send_message(self, stream: int, message: bytes) -> None:
        data = memoryview(PREFIX.pack(0, len(message)) + message)
        while data:
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if room:
                self.h2.send_data(stream, bytes(data[:room]))
                data = data[room:]
            else:
                self.receive()


class Client(End):
    def __init__(self, path: Path) -> None:
        peer = socket.socket(socket.AF_UNIX)
        super().__init__(peer, client=True)
        peer.connect(str(path))

    def stream(self, method: str, request: bytes = b"") -> Iterator[Message]:
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [(":method", "POST"), (":scheme", "http"), (":path", method),
                                      (":authority", "localhost"), CONTENT_TYPE])
        self.send_message(stream, request)
        self.h2.end_stream(stream)
        data, headers = b"", {}
        while not isinstance(event := self.next_event(), events.StreamEnded):
            if isinstance(event, (events.ResponseReceived, events.TrailersReceived)):
                headers.update(event.headers)
            elif isinstance(event, events.DataReceived):
                data += event.data
            while len(data) >= PREFIX.size and len(data) >= (
                    end := PREFIX.size + PREFIX.unpack_from(data)[1]):
                yield Message(data[PREFIX.size:end])
                data = data[end:]
        if headers["grpc-status"] != "0":
            raise Refused(f"{headers['grpc-status']}: {unquote(headers['grpc-message'])}")

    def call(self, method: str, request: bytes = b"") -> Message:
        response, = self.stream(method, request)
        return response

    def close(self) -> None:
        with suppress(OSError):
            self.peer.shutdown(socket.SHUT_RDWR)
        self.peer.close()


class Server:
    """Serves one method. `answer` may raise Refused."""

    def __init__(self, path: Path, method: str, answer: Callable[[Message], bytes]) -> None:
        self.method, self.answer = method, answer
        converse = self.converse

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with suppress(ConnectionError):
                    converse(End(self.request, client=False))

        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self.server = socketserver.ThreadingUnixStreamServer(str(path), Handler)
        threading.Thread(target=self.server.serve_forever, args=(0.05,)).start()

    def converse(self, end: End) -> None:
        data = b""
        while not isinstance(event := end.next_event(), events.StreamEnded):
            if isinstance(event, events.RequestReceived):
                assert {(":path", self.method), CONTENT_TYPE} <= set(event.headers)
            elif isinstance(event, events.DataReceived):
                data += event.data
        stream, headers = event.stream_id, [(":status", "200"), CONTENT_TYPE]
        try:
            response = self.answer(Message(data[PREFIX.size:]))
        except Refused as refusal:
            end.h2.send_headers(stream, [*headers, ("grpc-status", "2"),
                                         ("grpc-message", str(refusal))], end_stream=True)
        else:
            end.h2.send_headers(stream, headers)
            end.send_message(stream, response)
            end.h2.send_headers(stream, [("grpc-status", "0")], end_stream=True)
        end.flush()

    def close(self) -> None:
        """Leaves the socket's file, as a kubelet that is killed does."""
        self.server.shutdown()
        self.server.server_close()
