# SPDX-License-Identifier: Apache-2.0
"""One daemon attaches by turns with a static address, the built-in IPAM and host-local."""
from pathlib import Path

from bench import rig
from bench.ipam import through_hook
from bench.result import Result
from harness import veth

SUBNET = "192.0.2.0/24"
TITLES = {"builtin": "the built-in IPAM", "plugin": "host-local"}


def measure(build: Path, rounds: int) -> list[Result]:
    results = {policy: [Result(f"{what} with {title}", "ms", None, "a static address")
                        for what in ("Attach", "Release")] for policy, title in TITLES.items()}
    with rig.namespaces(["host"]), rig.veths("dev", 1, "host"), \
            rig.running(build, "host") as daemon:
        daemon.start(veth.config(
            veth.policy("static", addresses="192.0.2.2/24"),
            veth.policy("builtin", ipam={"type": "vfplug", "subnet": SUBNET}),
            veth.policy("plugin", ipam={"type": "host-local", "subnet": SUBNET,
                                        "dataDir": str(daemon.home / "ipam")})))
        for _ in range(rounds):
            floor = through_hook(daemon, "static")
            for policy, rows in results.items():
                for result, ours, theirs in zip(rows, through_hook(daemon, policy), floor):
                    result.ours.append(ours)
                    result.theirs.append(theirs)
    return [result for rows in results.values() for result in rows]
