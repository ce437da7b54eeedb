# SPDX-License-Identifier: Apache-2.0
"""The runtime's end of an NRI connection: protobuf in ttrpc in multiplexed frames.

It is encoded by hand from NRI's field numbers, so that it shares no mistake with the daemon's
.proto files.
"""
import socket
import struct
from typing import Union

PLUGIN_CHANNEL, RUNTIME_CHANNEL = 1, 2
REQUEST, RESPONSE = 1, 2
FRAME = struct.Struct(">II")
HEADER = struct.Struct(">IIBB")
FRAME_MAX = HEADER.size + 4 * 1024 * 1024


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)


def field(number: int, *values: Union[int, str, bytes]) -> bytes:
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


def pairs(number: int, mapping: dict[str, str]) -> bytes:
    return field(number, *(field(1, key) + field(2, value) for key, value in mapping.items()))


def take_varint(data: bytes) -> tuple[int, bytes]:
    length = next(index for index, byte in enumerate(data) if byte < 0x80) + 1
    return sum((data[index] & 0x7f) << 7 * index for index in range(length)), data[length:]


class Message:
    """A decoded message. A field that is absent reads as empty."""

    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, int] = {}
        self.chunks: dict[int, list[bytes]] = {}
        while data:
            key, data = take_varint(data)
            value, data = take_varint(data)
            if key & 7 == 0:
                self.numbers[key >> 3] = value
            else:
                assert key & 7 == 2 and value <= len(data), "not a field that NRI has"
                self.chunks.setdefault(key >> 3, []).append(data[:value])
                data = data[value:]

    def number(self, number: int) -> int:
        return self.numbers.get(number, 0)

    def texts(self, number: int) -> list[str]:
        return [chunk.decode() for chunk in self.chunks.get(number, [])]

    def text(self, number: int) -> str:
        return (self.texts(number) or [""])[-1]

    def messages(self, number: int) -> list["Message"]:
        return [Message(chunk) for chunk in self.chunks.get(number, [])]

    def message(self, number: int) -> "Message":
        return (self.messages(number) or [Message(b"")])[-1]


class Refused(Exception):
    """The plugin answered with an error."""


class Connection:
    def __init__(self, peer: socket.socket) -> None:
        self.peer = peer
        self.reader = peer.makefile("rb")
        self.received = {PLUGIN_CHANNEL: b"", RUNTIME_CHANNEL: b""}
        self.next_stream = 1

    def send(self, channel: int, stream: int, kind: int, body: bytes) -> None:
        message = HEADER.pack(len(body), stream, kind, 0) + body
        for start in range(0, len(message), FRAME_MAX):
            part = message[start:start + FRAME_MAX]
            self.peer.sendall(FRAME.pack(channel, len(part)) + part)

    def read(self, channel: int, length: int) -> bytes:
        while len(self.received[channel]) < length:
            head = self.reader.read(FRAME.size)
            assert head, "the plugin hung up"
            target, size = FRAME.unpack(head)
            self.received[target] += self.reader.read(size)
        data = self.received[channel]
        self.received[channel] = data[length:]
        return data[:length]

    def receive(self, channel: int, kind: int) -> tuple[int, Message]:
        length, stream, actual, _ = HEADER.unpack(self.read(channel, HEADER.size))
        assert actual == kind
        return stream, Message(self.read(channel, length))

    def serve(self, method: str) -> Message:
        """Takes the plugin's next call, which must be this one, and answers with success."""
        stream, request = self.receive(RUNTIME_CHANNEL, REQUEST)
        assert (request.text(1), request.text(2)) == ("nri.pkg.api.v1alpha1.Runtime", method)
        self.send(RUNTIME_CHANNEL, stream, RESPONSE, field(1, b""))
        return request.message(3)

    def call(self, method: str, payload: bytes) -> Message:
        stream = self.next_stream
        self.next_stream += 2
        self.send(PLUGIN_CHANNEL, stream, REQUEST,
                  field(1, "nri.pkg.api.v1alpha1.Plugin") + field(2, method) + field(3, payload))
        answered, response = self.receive(PLUGIN_CHANNEL, RESPONSE)
        assert answered == stream
        if response.message(1).number(1) != 0:
            raise Refused(response.message(1).text(2))
        return response.message(2)

    def close(self) -> None:
        self.reader.close()
        self.peer.close()
