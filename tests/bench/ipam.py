# SPDX-License-Identifier: Apache-2.0
"""Two daemons take turns: one has 100 calls of an IPAM plugin hanging, the other has none."""
from contextlib import closing
from pathlib import Path

from bench import rig
from bench.result import Result
from harness import veth
from harness.control import begin_attach
from harness.daemon import Daemon
from harness.hanging_ipam import HangingIpam
from harness.net import links
from harness.shell import wait_for

HANGING = 100
POLICIES = {"fast": "a static address", "other": "another network's plugin"}


def start(daemon: Daemon, host: str) -> HangingIpam:
    plugin = HangingIpam(daemon)
    pool = {**veth.POOL, "selectors": {"ifNames": [f"{host}-dev*"]}}
    daemon.start(plugin.config(pools=[pool], attachTimeout="1h"))
    return plugin


def through_hook(daemon: Daemon, policy: str) -> list[float]:
    with rig.namespaces(["pod"]), closing(rig.Container(daemon, "pod", {"net": policy})) as pod:
        rig.wait_quiet(daemon)
        attach = pod.hook("createRuntime")
        assert "net1" in links("pod")
        rig.wait_quiet(daemon)
        release = pod.hook("poststop")
        assert not links("pod")
    return [attach, release]


def measure(build: Path, rounds: int) -> list[Result]:
    results = {policy: [Result(f"{HANGING} hanging IPAM calls: {what}, {how}", "ms", 1.2, "none")
                        for what in ("attach", "release")] for policy, how in POLICIES.items()}
    with rig.namespaces(["held", "calm"]), \
            rig.veths("held-dev", HANGING + 1, "held"), \
            rig.veths("calm-dev", HANGING + 1, "calm"), \
            rig.namespaces([f"pod-{number}" for number in range(HANGING)]) as pods, \
            rig.running(build, "held") as held, rig.running(build, "calm") as calm:
        plugin = start(held, "held")
        start(calm, "calm")
        with plugin.hanging():
            requests = [begin_attach(held, pod, "stuck") for pod in pods]
            wait_for(lambda: all("net1" in links(pod) for pod in pods), "the calls to hang", 600)
            for _ in range(rounds):
                for policy, rows in results.items():
                    for result, ours, theirs in zip(rows, through_hook(held, policy),
                                                    through_hook(calm, policy)):
                        result.ours.append(ours)
                        result.theirs.append(theirs)
            memory = Result(f"{HANGING} hanging IPAM calls: the daemon's memory", "MiB", None,
                            "none", [rig.resident_mib(held)], [rig.resident_mib(calm)])
            assert [each["state"] for each in held.workloads().values()] == ["attaching"] * HANGING
        assert all([request.answer()["ok"] for request in requests])
    return [*(result for rows in results.values() for result in rows), memory]
