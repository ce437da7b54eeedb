# SPDX-License-Identifier: Apache-2.0
"""Workloads, and what the soak knows that each must have."""
import json
import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Optional

from harness.cni import ANNOTATIONS
from harness.net import Json
from soak import kernel
from soak.calls import Call, PluginCall, ThreadCall
from soak.subject import LIVE_LINKS, Subject

if TYPE_CHECKING:
    from soak.cluster import Cluster


@dataclass(frozen=True)
class Holding:
    """A device, and the address that it came with. The second leg of a bond has none."""

    identity: str
    link: str
    address: str

    @property
    def ip(self) -> str:
        return self.address.partition("/")[0]


class Pod(ABC):
    namespace = "_local"
    announcer: str
    netns: Path
    cookie: int

    def __init__(self, number: int, count: int, own_macs: bool, bonded: bool = False) -> None:
        self.number = number
        self.name = f"pod{number}"
        # What its engine calls it.
        self.id = self.name
        self.bonded = bonded
        self.shape = "bond" if bonded else str(count)
        self.builtin = number % 3 != 0
        self.links = (["net1a", "net1b"] if bonded
                      else [f"net{index + 1}" for index in range(count)])
        self.macs = [bytes([2, index, *number.to_bytes(4, "big")]).hex(":")
                     for index in range(count) if own_macs]
        self.holdings: list[Holding] = []
        self.vandalised = False
        self.bpf_links: list[int] = []
        self.nested: Optional[Path] = None

    @property
    def count(self) -> int:
        return len(self.links)

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def policy(self) -> str:
        return f"{self.shape}-{'builtin' if self.builtin else 'plugin'}"

    def wishes(self) -> Json:
        wishes = {"net": self.policy}
        if self.macs:
            wishes["vfplug.io/request"] = json.dumps([{"mac": mac} for mac in self.macs])
        return wishes

    def namespaces(self) -> list[Path]:
        return [self.netns, self.nested] if self.nested else [self.netns]

    @abstractmethod
    def start(self, home: Path) -> None:
        """Makes its namespace."""

    @abstractmethod
    def announce(self, daemon: Subject) -> Call:
        """Asks for its interfaces."""

    def dismiss(self, daemon: Subject) -> Call:
        """Gives them back, and lives on."""
        return daemon.call("detach", name=self.name)

    def vanish(self) -> None:
        """Ends it, and tells nobody."""
        for descriptor in self.bpf_links:
            os.close(descriptor)
        if self.nested:
            kernel.unmount_netns(self.nested)


class MountedPod(Pod):
    """A bind-mounted namespace, as `vfplugctl attach` is given."""

    announcer = "attach"

    def start(self, home: Path) -> None:
        self.netns = home / self.name
        kernel.mount_new_netns(self.netns)

    def announce(self, daemon: Subject) -> Call:
        return daemon.call("attach", netns=str(self.netns), name=self.name,
                           labels={"net": self.policy}, annotations=self.wishes())

    def vanish(self) -> None:
        super().vanish()
        kernel.unmount_netns(self.netns)


class CniPod(MountedPod):
    """The same, with the chained CNI plugin run for it, on a network of its own."""

    announcer = "CNI"

    def cni(self, daemon: Subject, verb: str) -> Call:
        config = {"cniVersion": "1.1.0", "name": self.name, "type": "vfplug", "prevResult": {},
                  "runtimeDir": str(daemon.runtime_dir), "cni.dev/valid-attachments": [],
                  "runtimeConfig": {
                      ANNOTATIONS: {**self.wishes(), "vfplug.io/policies": self.policy}}}
        return PluginCall(daemon.build / "vfplug-cni", {
            "CNI_COMMAND": verb, "CNI_CONTAINERID": self.name, "CNI_NETNS": str(self.netns),
            "CNI_IFNAME": "eth0"}, config)

    def announce(self, daemon: Subject) -> Call:
        return self.cni(daemon, "ADD")

    def dismiss(self, daemon: Subject) -> Call:
        return self.cni(daemon, "GC" if self.number % 8 == 7 else "DEL")


class ProcessPod(Pod):
    """A process in a namespace of its own, as the OCI hook tells of."""

    announcer = "hook"

    def start(self, home: Path) -> None:
        # It ends at the end of its input, so it cannot outlive the soak.
        with kernel.in_new_netns():
            self.process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        self.netns = Path(f"/proc/{self.process.pid}/ns/net")

    def hook(self, daemon: Subject, stage: str, **state: object) -> Call:
        state.update(ociVersion="1.0.2", id=self.name, annotations=self.wishes())
        return daemon.call("hook", engine="soak", stage=stage, state=state)

    def announce(self, daemon: Subject) -> Call:
        return self.hook(daemon, "createRuntime", status="creating", pid=self.process.pid)

    def poststop(self, daemon: Subject) -> Call:
        return self.hook(daemon, "poststop", status="stopped")

    def vanish(self) -> None:
        super().vanish()
        self.process.kill()
        self.process.communicate()


class ClusterPod(Pod):
    """A sandbox of containerd, as NRI tells of, and before that the plugin if it is `chained`."""

    namespace = "ml"
    announcer = "containerd"

    def __init__(self, number: int, count: int, cluster: "Cluster") -> None:
        super().__init__(number, count, own_macs=False)
        self.cluster = cluster
        self.fixed_links = self.links
        self.live: set[str] = set()
        self.chained = False
        self.has_container = False

    def set_live(self, policies: set[str]) -> None:
        self.live = policies
        self.links = sorted([*self.fixed_links,
                             *(link for policy in policies for link in LIVE_LINKS[policy])])

    def start(self, home: Path) -> None:
        """containerd makes the namespace."""

    def call(self, work: Callable[["ClusterPod"], None]) -> Call:
        return ThreadCall(self.cluster.threads.submit(work, self))

    def announce(self, daemon: Subject) -> Call:
        return self.call(self.cluster.run)

    def relabel(self) -> Call:
        return self.call(self.cluster.relabel)

    def poststop(self, daemon: Subject) -> Call:
        return self.call(self.cluster.remove)
