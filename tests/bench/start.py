# SPDX-License-Identifier: Apache-2.0
"""What links add to a pod's start on a real containerd, from RunPodSandbox to a running container.

Pods that get no links from vfplug start while it is not connected to the runtime, so that being
asked counts as part of its cost."""
import enum
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Iterator, NamedTuple

from bench import floor, rig
from bench.result import Result
from harness import veth
from harness.containerd import NRI_SOCKET, SOCKET, Containerd
from harness.daemon import Daemon, sample
from harness.net import Json
from harness.shell import wait_for

TARGETS = {1: 0.2, 8: 0.15}
BURST_LINKS = 2
BURST_PODS = 60
TASKS = SOCKET.parent / "io.containerd.runtime.v2.task/k8s.io"
ASIDE = "aside"


class Giver(enum.Enum):
    NOBODY = enum.auto()
    VFPLUG = enum.auto()
    HOST_DEVICE = enum.auto()
    # Only the moves, from the answer to RunPodSandbox on, beside the start of the container. No
    # NRI plugin can do with less.
    FLOOR = enum.auto()


@dataclass(frozen=True)
class Kind:
    """Of pod, by how many links it gets beside eth0, and from whom."""

    links: int = 0
    giver: Giver = Giver.NOBODY

    @property
    def name(self) -> str:
        return f"links{self.links}"


class Started(NamedTuple):
    pod_id: str
    container: str


def subnet(index: int) -> str:
    return f"198.18.{index}.0/24"


def policy(count: int) -> Json:
    return {**veth.policy(Kind(count).name), "interfaces": [
        {"pool": "fast", "ipam": {"type": "vfplug", "subnet": subnet(index)}}
        for index in range(count)]}


def host_devices(names: list[str], disk: Path) -> list[Json]:
    return [{"type": "host-device", "device": name,
             "ipam": {"type": "host-local", "subnet": subnet(index), "dataDir": str(disk / "ipam")}}
            for index, name in enumerate(names)]


def bare_names(kind: Kind, pod_index: int) -> list[str]:
    return [f"bare{pod_index * kind.links + index}" for index in range(kind.links)]


def move_in(pod_id: str, names: list[str]) -> None:
    """Until move_out(), the pod's id is a name of its namespace."""
    pid = (TASKS / pod_id / "init.pid").read_text()
    Path("/run/netns", pod_id).symlink_to(f"/proc/{pid}/ns/net")
    for index, name in enumerate(names, 1):
        floor.move(name, ASIDE, pod_id, f"net{index}", up=True)


def move_out(pod_id: str, names: list[str]) -> None:
    for index, name in enumerate(names, 1):
        floor.move(f"net{index}", pod_id, ASIDE, name, up=False)
    Path("/run/netns", pod_id).unlink()


@dataclass
class Node:
    containerd: Containerd
    daemon: Daemon
    devices: int
    connected: bool = False

    def configure(self) -> None:
        self.daemon.configure(veth.config(
            *map(policy, {*TARGETS, BURST_LINKS}),
            sources={"nri": self.connected and {"socket": str(NRI_SOCKET)}}))

    def connect(self, wanted: bool) -> None:
        if wanted == self.connected:
            return
        self.connected = wanted
        self.configure()
        self.daemon.ctl("reload")
        wait_for(lambda: wanted == bool(sample(self.daemon.metrics(), "vfplug_source_connected",
                                               source="nri")), "the NRI connection to change")

    def start_pod(self, kind: Kind, index: int) -> Started:
        pod = self.containerd.run_pod(
            f"pod{index}", {"net": kind.name} if kind.giver is Giver.VFPLUG else {},
            handler=kind.name if kind.giver is Giver.HOST_DEVICE else "")
        if kind.giver is not Giver.FLOOR:
            return Started(pod.id, self.containerd.start_container(pod))
        with ThreadPoolExecutor(1) as mover:
            moved = mover.submit(move_in, pod.id, bare_names(kind, index))
            container = self.containerd.start_container(pod)
            moved.result()
        return Started(pod.id, container)

    def check_links(self, kind: Kind, pod: Started) -> None:
        script, mark = (("ip -o link", ": net") if kind.giver is Giver.FLOOR
                        else ("ip -o -4 address", "inet 198.18."))
        shown = self.containerd.exec(pod.container, script)
        assert shown.count(mark) == kind.links, shown

    def remove_pod(self, kind: Kind, index: int, pod: Started) -> None:
        if kind.giver is Giver.FLOOR:
            move_out(pod.pod_id, bare_names(kind, index))
        self.containerd.remove_pod(pod.pod_id)

    def time_pods(self, kind: Kind, count: int = 1) -> float:
        """The milliseconds until the last of them runs."""
        self.connect(kind.giver is Giver.VFPLUG)
        with ThreadPoolExecutor(count) as kubelet:
            rig.wait_quiet(self.daemon)
            begin = time.perf_counter()
            pods = list(kubelet.map(partial(self.start_pod, kind), range(count)))
            taken = time.perf_counter() - begin
            self.check_links(kind, pods[-1])
            list(kubelet.map(partial(self.remove_pod, kind), range(count), pods))
        self.daemon.wait_all_free(self.devices, timeout=30 + count)
        return taken * 1000


@contextmanager
def node(build: Path, devices: int) -> Iterator[Node]:
    """Both kinds of IPAM keep their files on a disk, as they do when installed."""
    with rig.veths("dev", devices), rig.veths("other", max(TARGETS)) as others, \
            rig.namespaces([ASIDE]), rig.veths("bare", devices, ASIDE), \
            tempfile.TemporaryDirectory(dir="/var/tmp") as disk, rig.running(build) as daemon, \
            closing(Containerd()) as containerd:
        for count in TARGETS:
            containerd.add_handler(Kind(count).name, host_devices(others[:count], Path(disk)))
        containerd.start()
        daemon.state_dir = Path(disk, "state")
        made = Node(containerd, daemon, devices)
        made.configure()
        daemon.start()
        yield made
        containerd.shows_log = False


def in_turns(on: Node, kinds: list[Kind], rounds: int, count: int = 1) -> dict[Kind, list[float]]:
    """In a new order each round, since the kernel is still clearing away the last pod."""
    samples: dict[Kind, list[float]] = {kind: [] for kind in kinds}
    on.time_pods(Kind(BURST_LINKS, Giver.VFPLUG))
    for _ in range(rounds):
        for kind in random.sample(kinds, len(kinds)):
            samples[kind].append(on.time_pods(kind, count))
    return samples


def one_by_one(build: Path, rounds: int) -> list[Result]:
    most = max(TARGETS)
    rows = [(f"{count} link{'s' * (count > 1)}", target, Kind(count, Giver.VFPLUG))
            for count, target in TARGETS.items()]
    bare = Kind(most, Giver.FLOOR)
    with node(build, most) as on:
        samples = in_turns(on, [Kind(), bare, *(Kind(count, giver) for count in TARGETS
                                                for giver in (Giver.VFPLUG, Giver.HOST_DEVICE))],
                           rounds)
    plain = statistics.median(samples[Kind()])
    added = {kind: [taken - plain for taken in each] for kind, each in samples.items()}
    return [Result("A pod's start without links", "ms", None, ours=samples[Kind()]),
            *(Result(f"Added to a pod's start by {what}", "ms", target,
                     "host-device with host-local", added[kind],
                     added[Kind(kind.links, Giver.HOST_DEVICE)])
              for what, target, kind in [*rows, (f"{most} bare moves", None, bare)])]


def at_once(build: Path, rounds: int, pods: int) -> list[Result]:
    count = min(pods, BURST_PODS)
    rows = [("links", 1.1, Kind(BURST_LINKS, Giver.VFPLUG)),
            ("bare moves", None, Kind(BURST_LINKS, Giver.FLOOR))]
    with node(build, BURST_LINKS * count) as on:
        samples = in_turns(on, [Kind(), *(kind for _, _, kind in rows)], rounds, count)
    return [Result(f"Starting {count} pods at once, with {BURST_LINKS} {what} each", "ms", target,
                   "with none", samples[kind], samples[Kind()]) for what, target, kind in rows]
