# SPDX-License-Identifier: Apache-2.0
"""Requests that are under way, so that a round's can run side by side."""
import json
import socket
import subprocess
from concurrent.futures import Future
from pathlib import Path
from typing import Optional, Protocol

from harness.net import Json
from harness.nri_wire import Refused
from soak import PATIENCE_SECONDS


class Call(Protocol):
    def answer(self) -> Optional[Json]:
        """In the form of the control socket's. None if the daemon died first."""


class SocketCall:
    """Has been sent, if there was a daemon to send it to."""

    def __init__(self, path: Path, request: Json) -> None:
        self.connection = socket.socket(socket.AF_UNIX)
        self.connection.settimeout(PATIENCE_SECONDS)
        self.sent = True
        try:
            self.connection.connect(str(path))
            self.connection.sendall(json.dumps({"version": 1, **request}).encode() + b"\n")
        except ConnectionError:
            self.sent = False

    def answer(self) -> Optional[Json]:
        with self.connection, self.connection.makefile("rb") as stream:
            try:
                for line in stream if self.sent else []:
                    message: Json = json.loads(line)
                    if "ok" in message:
                        return message
            except ConnectionError:
                pass
        return None


class PluginCall:
    """A run of the CNI plugin."""

    def __init__(self, program: Path, variables: dict[str, str], config: Json) -> None:
        self.program = program
        self.variables = variables
        self.config = config
        self.process = self.run()

    def run(self) -> "subprocess.Popen[str]":
        process = subprocess.Popen([self.program], env=self.variables, text=True,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.STDOUT)
        assert process.stdin
        with process.stdin:
            json.dump(self.config, process.stdin)
        process.stdin = None
        return process

    def answer(self) -> Optional[Json]:
        said = self.process.communicate(timeout=PATIENCE_SECONDS)[0]
        # The plugin has less patience than the soak. A runtime would try again too.
        if "did not answer in time" in said:
            self.process = self.run()
            said = self.process.communicate(timeout=PATIENCE_SECONDS)[0]
        if "no answer from vfplugd" in said:
            return None
        # A DEL succeeds whatever happens, and only warns.
        return {"ok": self.process.returncode == 0 and not said.startswith("vfplug: "),
                "said": said}


class ThreadCall:
    """Requests to containerd and the API server, which answer with or without the daemon."""

    def __init__(self, future: Future[None]) -> None:
        self.future = future

    def answer(self) -> Json:
        try:
            self.future.result(PATIENCE_SECONDS)
        except Refused as refusal:
            return {"ok": False, "said": str(refusal)}
        return {"ok": True}
