# SPDX-License-Identifier: Apache-2.0
"""The daemon that is soaked, spoken to over its socket."""
import json
import socket
from pathlib import Path
from typing import Optional

from harness.daemon import Daemon, fault_points
from harness.net import Json
from soak.benches import Bench

ANSWER_SECONDS = 90
LOG_LINES_SHOWN = 60
EDITIONS = 2


class Call:
    """A request that has been sent, if there was a daemon to send it to."""

    def __init__(self, path: Path, request: Json) -> None:
        self.connection = socket.socket(socket.AF_UNIX)
        self.connection.settimeout(ANSWER_SECONDS)
        self.sent = True
        try:
            self.connection.connect(str(path))
            self.connection.sendall(json.dumps({"version": 1, **request}).encode() + b"\n")
        except ConnectionError:
            self.sent = False

    def answer(self) -> Optional[Json]:
        """None if the daemon died first."""
        with self.connection, self.connection.makefile("rb") as stream:
            try:
                for line in stream if self.sent else []:
                    message: Json = json.loads(line)
                    if "ok" in message:
                        return message
            except ConnectionError:
                pass
        return None


class Subject(Daemon):
    def __init__(self, build: Path, standing_faults: list[str]) -> None:
        super().__init__(build)
        self.ipam_dir = self.home / "ipam"
        self.standing_faults = standing_faults
        program = (build / "vfplugd").read_bytes()
        self.sanitized = b"__asan_init" in program or b"__tsan_init" in program
        # ThreadSanitizer has a thread of its own.
        self.idle_threads = 2 if b"__tsan_init" in program else 1
        # A build without the hooks would not list them, but start as a daemon.
        self.points = fault_points(build) if b"VFPLUG_LIST_FAULT_POINTS" in program else []

    def write_config(self, bench: Bench, edition: int) -> None:
        """The label net=N asks for N interfaces, and an annotation may choose their MACs.
        net=bond asks for a bond."""
        ipam = {"type": "host-local", "dataDir": str(self.ipam_dir),
                "ranges": [[{"subnet": "192.0.2.0/24"}]]}
        wishes = {"podRequest": {"allow": ["mac"]}} if bench.takes_macs else {}
        shapes: dict[str, Json] = {str(count): {"count": count, **wishes} for count in (1, 2)}
        if bench.bonds:
            shapes["bond"] = {"bond": {}}
        self.configure({"sources": {"nri": False, "cni": True}, "pools": [bench.pool], "policies": [
            {"name": f"net{label}", "cni": True,
             "match": {"namespaces": ["_local"], "matchLabels": {"net": label}},
             "interfaces": [{"pool": "soak", "ipam": ipam, **shape, **bench.settings(edition)}]}
            for label, shape in shapes.items()]})

    def inject(self, *lines: str) -> None:
        self.set_faults(*self.standing_faults, *lines)

    def call(self, command: str, **fields: object) -> Call:
        return Call(self.runtime_dir / "control.sock", {"command": command, **fields})

    def status(self) -> Json:
        answer = self.call("status").answer()
        assert answer and answer["ok"], f"the answer to status is {answer}"
        result: Json = answer["result"]
        return result

    def reserved_addresses(self) -> dict[str, str]:
        """What host-local's store holds: the container id for each address."""
        return {path.name: path.read_text().partition("\n")[0].strip()
                for path in self.ipam_dir.glob("soak/192.*")}

    def whole_log(self) -> str:
        return super().log()

    def log(self) -> str:
        """A sanitizer's report, or else the last lines."""
        log = self.whole_log()
        if "Sanitizer" in log:
            return log[log.rfind("\n", 0, log.index("Sanitizer")) + 1:]
        return "\n".join(log.splitlines()[-LOG_LINES_SHOWN:])
