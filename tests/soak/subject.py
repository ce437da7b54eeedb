# SPDX-License-Identifier: Apache-2.0
"""The daemon that is soaked, spoken to over its socket."""
from pathlib import Path

from harness.daemon import Daemon, fault_points
from harness.net import Json
from soak import PATIENCE_SECONDS
from soak.benches import Bench
from soak.calls import Call, SocketCall

LOG_LINES_SHOWN = 60
EDITIONS = 2
BUILTIN_PREFIX = "198.18.0."
# The live policies, each for the label of its name. `tap` has the built-in IPAM.
LIVE_LINKS = {"tap": ["tap0"], "pair": ["pair0", "pair1"]}


class Subject(Daemon):
    def __init__(self, build: Path, standing_faults: list[str]) -> None:
        super().__init__(build)
        self.ipam_dir = self.home / "ipam"
        self.standing_faults = standing_faults
        self.sources: Json = {"nri": False, "cni": True}
        self.reclaim_seconds = 60
        program = (build / "vfplugd").read_bytes()
        self.sanitized = b"__asan_init" in program or b"__tsan_init" in program
        # ThreadSanitizer has a thread of its own.
        self.idle_threads = 2 if b"__tsan_init" in program else 1
        # A build without the hooks would not list them, but start as a daemon.
        self.points = fault_points(build) if b"VFPLUG_LIST_FAULT_POINTS" in program else []

    def ipams(self, bench: Bench) -> dict[str, Json]:
        # By itself the node has one address for each device, so that a full pool needs them all.
        # In a cluster it keeps no spare, so that every block must go back in the end.
        last = 254 if "api" in self.sources else 1 + len(bench.identities)
        return {
            "plugin": {"type": "host-local", "dataDir": str(self.ipam_dir),
                       "ranges": [[{"subnet": "192.0.2.0/24"}]]},
            "builtin": {"type": "vfplug", "subnet": f"{BUILTIN_PREFIX}0/24", "blockSize": 4,
                        "rangeEnd": f"{BUILTIN_PREFIX}{last}", "spare": 0,
                        "reclaimAfter": f"{self.reclaim_seconds}s"}}

    def write_config(self, bench: Bench, edition: int) -> None:
        """The label net=N-IPAM asks for N interfaces, and an annotation may choose their MACs.
        net=bond-IPAM asks for a bond."""
        ipams = self.ipams(bench)
        common = {"pool": "soak", **bench.settings(edition)}
        wishes = {"podRequest": {"allow": ["mac"]}} if bench.takes_macs else {}
        shapes: dict[str, Json] = {str(count): {"count": count, **wishes} for count in (1, 2)}
        if bench.bonds:
            shapes["bond"] = {"bond": {}}
        policies: list[Json] = [
            {"name": f"{label}-{kind}", "cni": True,
             "match": {"namespaces": ["_local", "ml"], "matchLabels": {"net": f"{label}-{kind}"}},
             "interfaces": [{"ipam": ipam, **shape, **common}]}
            for label, shape in shapes.items() for kind, ipam in ipams.items()]
        policies += [
            {"name": name, "live": True,
             "match": {"namespaces": ["ml"], "matchLabels": {name: "yes"}},
             "interfaces": [{"name": link, "ipam": ipams["builtin" if name == "tap" else "plugin"],
                             "sourceRouting": True, **common} for link in links]}
            for name, links in LIVE_LINKS.items() if "api" in self.sources]
        self.configure({"sources": self.sources, "attachTimeout": PATIENCE_SECONDS,
                        "pools": [bench.pool], "policies": policies})

    def inject(self, *lines: str) -> None:
        self.set_faults(*self.standing_faults, *lines)

    def call(self, command: str, **fields: object) -> Call:
        return SocketCall(self.runtime_dir / "control.sock", {"command": command, **fields})

    def status(self) -> Json:
        answer = self.call("status").answer()
        assert answer and answer["ok"], f"the answer to status is {answer}"
        result: Json = answer["result"]
        return result

    def is_connected(self, source: str) -> bool:
        return any(each["name"] == source and each["connected"]
                   for each in self.status()["sources"])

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
