# SPDX-License-Identifier: Apache-2.0
"""tests/api/probe.c, and a server for the answers that a real one cannot be made to give."""
import json
import queue
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Optional
from urllib.parse import parse_qsl, urlsplit

from harness.apiserver import kubeconfig, make_authority
from harness.daemon import BUILD
from harness.net import Json

PATIENCE_SEC = 60


class Probe:
    def __init__(self, kubeconfig_file: Path, node: str) -> None:
        config = kubeconfig_file.with_name("probe.yaml")
        config.write_text(json.dumps({"sources": {"api": {"kubeconfig": str(kubeconfig_file)}}}))
        self.process = subprocess.Popen([str(BUILD / "tests/api/probe"), str(config), node],
                                        text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.lines: queue.Queue[Json] = queue.Queue()
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self) -> None:
        for line in self.process.stdout or ():
            self.lines.put(json.loads(line))

    def send(self, verb: str, resource: str = "leases", **fields: object) -> None:
        order: Json = {"verb": verb, "resource": resource,
                       "namespace": "vfplug" if resource == "leases" else None, **fields}
        print(json.dumps(order), file=self.process.stdin, flush=True)

    def next(self) -> Json:
        return self.lines.get(timeout=PATIENCE_SEC)

    def ask(self, verb: str, resource: str = "leases", **fields: object) -> Json:
        self.send(verb, resource, **fields)
        return self.next()

    def changes_until(self, last: str) -> list[str]:
        """Such as "begin", "put NAME" and "end"."""
        seen: list[str] = []
        while last not in seen:
            line = self.next()
            seen.append(f"{line['change']} {line.get('name', '')}".strip())
        return seen

    def close(self) -> None:
        with self.process:
            assert self.process.stdin
            self.process.stdin.close()
            self.reader.join(PATIENCE_SEC)
            if self.reader.is_alive():
                self.process.kill()
        assert self.process.returncode == 0


@dataclass
class Request:
    """It waits for its answer."""

    query: dict[str, str]
    token: str
    moment: float = field(default_factory=time.monotonic)
    output: "queue.Queue[Optional[bytes]]" = field(default_factory=queue.Queue)

    def answer(self, status: int, body: object = None, headers: str = "") -> None:
        text = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.output.put(f"HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}"
                        f"Content-Length: {len(text)}\r\n\r\n".encode() + text)
        self.cut()

    def stream(self) -> None:
        self.output.put(b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
                        b"Transfer-Encoding: chunked\r\n\r\n")

    def write(self, text: str) -> None:
        """An empty text ends the stream."""
        self.output.put(f"{len(text):x}\r\n{text}\r\n".encode())

    def cut(self) -> None:
        self.output.put(None)


class ScriptedServer:
    """Hands each request about Leases to the test, and leaves the others waiting."""

    def __init__(self, folder: Path) -> None:
        self.requests: queue.Queue[Request] = queue.Queue()
        self.all: list[Request] = []
        script = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                request = Request(dict(parse_qsl(urlsplit(self.path).query)),
                                  self.headers["Authorization"].removeprefix("Bearer "))
                script.all.append(request)
                if "/leases" in self.path:
                    script.requests.put(request)
                with suppress(OSError):
                    while data := request.output.get():
                        self.wfile.write(data)

        certificate, key = make_authority(folder, "scripted")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True,
                                             do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self.server.server_port}"
        self.token_file = folder / "token"
        self.token_file.write_text("first\n")
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(kubeconfig(
            {"server": self.url, "certificate-authority": certificate.name},
            {"tokenFile": "token"}))
        threading.Thread(target=self.server.serve_forever, args=(0.02,)).start()

    def next(self) -> Request:
        return self.requests.get(timeout=PATIENCE_SEC)

    def close(self) -> None:
        self.server.shutdown()
        for request in self.all:
            request.cut()
        self.server.server_close()
