# SPDX-License-Identifier: Apache-2.0
"""One container at a time, taking turns with the floor and with the host-device plugin."""
import time
from contextlib import closing
from pathlib import Path
from typing import Optional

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


def through_hook(daemon: Daemon) -> tuple[float, float]:
    """The container lives on at its poststop, so that the release starts no sooner than that."""
    with rig.namespaces(["pod"]), closing(rig.Container(daemon, "pod", MATCHING)) as container:
        rig.wait_quiet(daemon)
        attach = container.hook("createRuntime")
        assert addresses(links("pod")["net1"]) == [ADDRESS]
        rig.wait_quiet(daemon)
        release = container.hook("poststop")
        assert not links("pod")
    return attach, release


def through_floor(daemon: Daemon, name: str, home: Optional[str],
                  program: Optional[str] = None) -> tuple[float, float]:
    """With a program before each move, it is the least that any hook could take."""
    def begin() -> float:
        rig.wait_quiet(daemon)
        return rig.timed([program], {}) if program else 0
    with rig.namespaces(["pod"]):
        there = begin() + floor.move(name, home, "pod", "net1", up=True)
        assert "net1" in links("pod")
        return there, begin() + floor.move("net1", "pod", home, name, up=False)


def through_plugin(daemon: Daemon, name: str, home: Optional[str] = None) -> tuple[float, float]:
    def call(command: str) -> float:
        rig.wait_quiet(daemon)
        with inside(home):
            return rig.timed(
                [HOST_DEVICE],
                {"cniVersion": "1.0.0", "name": "bench", "type": "host-device", "device": name},
                {"CNI_COMMAND": command, "CNI_CONTAINERID": "bench", "CNI_IFNAME": "net1",
                 "CNI_NETNS": "/run/netns/pod", "CNI_PATH": "/usr/lib/cni"})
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


def on_veth(build: Path, rounds: int) -> list[Result]:
    attach = Result("Attach", "ms", 1.2, "the floor")
    release = Result("Release", "ms", 1.3, "the floor")
    plugin = Result("Attach", "ms", 0.75, "host-device ADD", attach.ours)
    sandbox = Result("RunPodSandbox", "ms", 0.1, "the floor", theirs=attach.theirs)
    least = [Result(f"/bin/true and a bare {what}", "ms", None, "the floor", theirs=bare.theirs)
             for what, bare in (("move", attach), ("move back", release))]
    # The others' link is where the daemon does not see it move, and so does not get in their way.
    with rig.veths("dev", 1), rig.namespaces(["aside"]) as (aside,), \
            rig.veths("other", 1, aside) as (other,), rig.running(build) as daemon:
        runtime = Runtime(daemon.home / "nri" / "nri.sock")
        daemon.start(veth.config(veth.policy(addresses=[ADDRESS]),
                                 sources={"nri": {"socket": str(runtime.path)}}))
        runtime.start()
        for _ in range(rounds):
            for samples, taken in zip((attach.ours, release.ours, attach.theirs, release.theirs),
                                      through_hook(daemon) + through_floor(daemon, other, aside)):
                samples.append(taken)
            for result, taken in zip(least, through_floor(daemon, other, aside, "/bin/true")):
                result.ours.append(taken)
            plugin.theirs.append(through_plugin(daemon, other, aside)[0])
            sandbox.ours.append(through_nri(daemon, runtime))
        runtime.stop()
        return [attach, release, *least, plugin, sandbox, unmatched(daemon, 10 * rounds)]


def on_vfs(build: Path, rounds: int) -> list[Result]:
    attach = Result("Attach of a VF", "ms", 0.5, "host-device ADD")
    release = Result("Release of a VF", "ms", 0.5, "host-device DEL")
    floors = [Result(result.name, "ms", None, "the floor", result.ours)
              for result in (attach, release)]
    least = [Result(f"/bin/true and a bare {what} of a VF", "ms", None, result.beside,
                    theirs=result.theirs)
             for what, result in (("move", attach), ("move back", release))]
    ours, other = lab.ENS1.ensure_vfs(2, fresh=True)
    pool = {"name": "fast", "selectors": {"pciAddresses": [ours.address]}}
    with rig.running(build) as daemon:
        daemon.start({"pools": [pool], "policies": [veth.policy(addresses=[ADDRESS])]})

        def note(taken: tuple[float, float], there: list[float], back: list[float]) -> None:
            there.append(taken[0])
            back.append(taken[1])
            run("udevadm", "settle")

        for _ in range(rounds):
            note(through_hook(daemon), attach.ours, release.ours)
            note(through_plugin(daemon, other.name), attach.theirs, release.theirs)
            note(through_floor(daemon, other.name, None), floors[0].theirs, floors[1].theirs)
            note(through_floor(daemon, other.name, None, "/bin/true"), least[0].ours, least[1].ours)
    return [attach, release, *least, *floors]
