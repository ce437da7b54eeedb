# SPDX-License-Identifier: Apache-2.0
"""Two daemons take turns: one on a host with many addresses and routes, one on an empty host."""
import random
import time
from contextlib import closing, nullcontext
from pathlib import Path

from bench import floor, rig
from bench.latency import ADDRESS, MATCHING
from bench.result import Result
from harness import busy_host, veth
from harness.daemon import Daemon
from harness.net import links

ROUTES_PER_ADDRESS = 20
CHANGES_PER_SECOND = 100
# The daemon of the busy host is never idle, so both wait for as long as a scan takes to come.
REST_SECONDS = 0.1
UP = ["link set {} up", "address add 198.51.100.2/24 dev {}"]
# How the link is on the host, and the target for its attach.
STATES: dict[str, tuple[list[str], float]] = {
    "link down": ([], 1.2),
    "link up": (UP, 1.2),
    "link with a route": ([*UP, "route add 203.0.113.0/24 via 198.51.100.1 dev {}"], 1.2),
}


def rest() -> None:
    time.sleep(REST_SECONDS + random.uniform(0, rig.TICKS_SECONDS))


def through_hook(daemon: Daemon) -> list[float]:
    with rig.namespaces(["pod"]), closing(rig.Container(daemon, "pod", MATCHING)) as container:
        rest()
        attach = container.hook("createRuntime")
        assert "net1" in links("pod")
        rest()
        release = container.hook("poststop")
        assert not links("pod")
    return [attach, release]


def through_floor(host: str, commands: list[str]) -> float:
    name = f"{host}-bare0"
    rig.batch((command.format(name) for command in commands), host)
    with rig.namespaces(["pod"]):
        rest()
        taken = floor.move(name, host, "pod", "net1", up=True)
        floor.move("net1", "pod", host, name, up=False)
    return taken


def turn(daemon: Daemon, host: str, commands: list[str]) -> list[float]:
    """The address changes only in the busy host's turn, since all namespaces share the RTNL."""
    device = f"{host}-dev0"
    with busy_host.changing(busy_host.ADDRESS_CHANGES, CHANGES_PER_SECOND, host) \
            if host == "busy" else nullcontext():
        rig.batch((command.format(device) for command in commands), host)
        taken = through_hook(daemon)
        rig.batch([f"link set {device} down", f"address flush dev {device}"], host)
        return [*taken, through_floor(host, commands)]


def measure(build: Path, rounds: int, routes: int) -> list[Result]:
    results = {state: [Result(f"Busy host: {what}, {state}", "ms", bound, "an empty host")
                       for what, bound in (("attach", target), ("release", None),
                                           ("the floor", None))]
               for state, (_, target) in STATES.items()}
    config = veth.config(veth.policy(addresses=[ADDRESS]),
                         pools=[{**veth.POOL, "selectors": {"ifNames": ["*-dev0"]}}])
    with rig.namespaces(["busy", "empty"]), \
            rig.veths("busy-dev", 1, "busy"), rig.veths("busy-bare", 1, "busy"), \
            rig.veths("empty-dev", 1, "empty"), rig.veths("empty-bare", 1, "empty"), \
            busy_host.crowded(routes // ROUTES_PER_ADDRESS, routes, "busy"), \
            rig.running(build, "busy") as busy, rig.running(build, "empty") as empty:
        busy.start(config)
        empty.start(config)
        for _ in range(rounds):
            for state, (commands, _target) in STATES.items():
                for result, ours, theirs in zip(results[state], turn(busy, "busy", commands),
                                                turn(empty, "empty", commands)):
                    result.ours.append(ours)
                    result.theirs.append(theirs)
    return [result for rows in results.values() for result in rows]
