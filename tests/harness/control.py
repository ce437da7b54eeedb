# SPDX-License-Identifier: Apache-2.0
"""The control socket without vfplugctl: for requests that stay open, and for wrong ones."""
import contextlib
import json
import socket
from pathlib import Path
from typing import Iterator

from harness.daemon import Client
from harness.net import Json
from harness.shell import wait_for


def connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        # With a timeout, connect() would fail on a full backlog instead of waiting.
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    connection.settimeout(60)
    return connection


class Request:
    """Is sent at once. The answer is read when it is asked for."""

    def __init__(self, connection: socket.socket, data: bytes) -> None:
        with connection:
            # The daemon may refuse and hang up before it has read all.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.sendall(data)
            self.stream = connection.makefile("rb")

    def next_line(self) -> Json:
        line = self.stream.readline()
        assert line, "the daemon hung up without an answer"
        message: Json = json.loads(line)
        return message

    def answer(self) -> Json:
        with self.stream:
            while "ok" not in (message := self.next_line()):
                pass
        return message


def encode(command: str, **fields: object) -> bytes:
    return json.dumps({"version": 1, "command": command, **fields}).encode() + b"\n"


def send(daemon: Client, data: bytes) -> Request:
    return Request(connect(daemon.runtime_dir / "control.sock"), data)


def begin_attach(daemon: Client, netns: str, net: str = "fast") -> Request:
    return send(daemon, encode("attach", netns=f"/run/netns/{netns}", name=netns,
                               labels={"net": net}))


def refusal(daemon: Client, *words: object) -> str:
    """What vfplugctl says about a command that must fail."""
    result = daemon.ctl(*words, check=False)
    assert result.returncode == 1, result
    return result.stderr


def refused_attach(daemon: Client, netns: str, *labels: str) -> str:
    result = daemon.attach(netns, *labels, check=False)
    assert result.returncode == 1, result
    return result.stderr


@contextlib.contextmanager
def paused(daemon: Client, point: str) -> Iterator[None]:
    """Holds whatever comes to a fault point until the block ends."""
    daemon.set_faults(f"pause {point}")
    try:
        yield
    finally:
        daemon.set_faults()


def wait_paused(daemon: Client) -> None:
    wait_for((daemon.runtime_dir / "paused").exists, "a worker to come to the pause")
