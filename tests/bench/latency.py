# SPDX-License-Identifier: Apache-2.0
"""One container at a time, taking turns with a bare move and with the host-device plugin."""
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, NamedTuple, Optional

from bench import floor, rig
from bench.result import Result
from harness import lab, veth
from harness.bpf import inside
from harness.daemon import Daemon
from harness.net import addresses, links
from harness.nri import Pod, Runtime
from harness.shell import run

ADDRESS = "192.0.2.1/24"
MATCHING = {"net": "fast"}
HOST_DEVICE = "/usr/lib/cni/host-device"


class Sample(NamedTuple):
    """In milliseconds. The CPU time is the daemon's, or that of whoever makes a bare move."""

    taken: float
    cpu: float = 0


def through_hook(daemon: Daemon) -> tuple[Sample, Sample]:
    """The container lives on at its poststop, so that the release starts no sooner than that."""
    def call(stage: str) -> Sample:
        rig.wait_quiet(daemon)
        before = rig.cpu_seconds(daemon)
        return Sample(container.hook(stage), (rig.cpu_seconds(daemon) - before) * 1000)
    with rig.namespaces(["pod"]), closing(rig.Container(daemon, "pod", MATCHING)) as container:
        attach = call("createRuntime")
        assert addresses(links("pod")["net1"]) == [ADDRESS]
        release = call("poststop")
        assert not links("pod")
    return attach, release


def through_floor(daemon: Daemon, name: str, home: Optional[str],
                  program: Optional[str] = None) -> tuple[Sample, Sample]:
    """With a program before each move, it is the least that any hook could take."""
    def call(move: Callable[[], float]) -> Sample:
        rig.wait_quiet(daemon)
        taken = rig.timed([program], {}) if program else 0
        before = time.thread_time()
        return Sample(taken + move(), (time.thread_time() - before) * 1000)
    with rig.namespaces(["pod"]):
        there = call(lambda: floor.move(name, home, "pod", "net1", up=True))
        assert "net1" in links("pod")
        return there, call(lambda: floor.move("net1", "pod", home, name, up=False))


def through_plugin(daemon: Daemon, name: str, home: Optional[str] = None) -> tuple[Sample, Sample]:
    def call(command: str) -> Sample:
        rig.wait_quiet(daemon)
        with inside(home):
            return Sample(rig.timed(
                [HOST_DEVICE],
                {"cniVersion": "1.0.0", "name": "bench", "type": "host-device", "device": name},
                {"CNI_COMMAND": command, "CNI_CONTAINERID": "bench", "CNI_IFNAME": "net1",
                 "CNI_NETNS": "/run/netns/pod", "CNI_PATH": "/usr/lib/cni"}))
    with rig.namespaces(["pod"]):
        add = call("ADD")
        assert "net1" in links("pod")
        return add, call("DEL")


def through_nri(daemon: Daemon, runtime: Runtime) -> float:
    with rig.namespaces(["pod"]):
        pod = Pod("bench", "/run/netns/pod", MATCHING)
        rig.wait_quiet(daemon)
        start = time.perf_counter()
        runtime.run_pod(pod)
        taken = time.perf_counter() - start
        daemon.wait_workload(pod.title, "ready")
        runtime.stop_pod(pod)
        daemon.wait_all_free(1)
    return taken * 1000


def unmatched(daemon: Daemon, rounds: int) -> Result:
    result = Result("The hook, with no match", "ms", 2, "/bin/true")
    with rig.namespaces(["pod"]), closing(rig.Container(daemon, "pod", {"a": "b"})) as container:
        rig.wait_quiet(daemon)
        for _ in range(rounds):
            result.ours.append(container.hook("createRuntime"))
            result.theirs.append(rig.timed(["/bin/true"], container.state))
    return result


@dataclass
class Turns:
    """For each turn, the sample of the way in and that of the way back."""

    hook: list[tuple[Sample, Sample]] = field(default_factory=list)
    least: list[tuple[Sample, Sample]] = field(default_factory=list)
    plugin: list[tuple[Sample, Sample]] = field(default_factory=list)

    def rows(self, device: str, target: float) -> list[Result]:
        rows = []
        for way, (what, move, command) in enumerate((("attach", "move", "ADD"),
                                                     ("release", "move back", "DEL"))):
            hook, least, plugin = ([turn[way] for turn in turns]
                                   for turns in (self.hook, self.least, self.plugin))
            name, ours = f"A hook's {what}{device}", [each.taken for each in hook]
            rows += [Result(name, "ms", target, f"/bin/true and a bare {move}", ours,
                            [each.taken for each in least]),
                     Result(name, "ms", None, f"host-device {command}", ours,
                            [each.taken for each in plugin]),
                     Result(f"{name}: the daemon's CPU time", "ms", None, f"a bare {move}'s",
                            [each.cpu for each in hook], [each.cpu for each in least])]
        return rows


def on_veth(build: Path, rounds: int) -> list[Result]:
    turns = Turns()
    sandbox = Result("RunPodSandbox", "ms", 0.1, "the floor")
    # The others' link is where the daemon does not see it move, and so does not get in their way.
    with rig.veths("dev", 1), rig.namespaces(["aside"]) as (aside,), \
            rig.veths("other", 1, aside) as (other,), rig.running(build) as daemon:
        runtime = Runtime(daemon.home / "nri" / "nri.sock")
        daemon.start(veth.config(veth.policy(addresses=[ADDRESS]),
                                 sources={"nri": {"socket": str(runtime.path)}}))
        runtime.start()
        for _ in range(rounds):
            turns.hook.append(through_hook(daemon))
            turns.least.append(through_floor(daemon, other, aside, "/bin/true"))
            turns.plugin.append(through_plugin(daemon, other, aside))
            sandbox.theirs.append(through_floor(daemon, other, aside)[0].taken)
            sandbox.ours.append(through_nri(daemon, runtime))
        runtime.stop()
        return [*turns.rows("", 1.1), sandbox, unmatched(daemon, 10 * rounds)]


def on_vfs(build: Path, rounds: int) -> list[Result]:
    turns = Turns()
    ours, other = lab.ENS1.ensure_vfs(2, fresh=True)
    pool = {"name": "fast", "selectors": {"pciAddresses": [ours.address]}}
    with rig.running(build) as daemon:
        daemon.start({"pools": [pool], "policies": [veth.policy(addresses=[ADDRESS])]})
        for _ in range(rounds):
            turns.hook.append(through_hook(daemon))
            run("udevadm", "settle")
            turns.least.append(through_floor(daemon, other.name, None, "/bin/true"))
            run("udevadm", "settle")
            turns.plugin.append(through_plugin(daemon, other.name))
            run("udevadm", "settle")
    return turns.rows(" of a VF", 1.25)
