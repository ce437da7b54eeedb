# SPDX-License-Identifier: Apache-2.0
"""Workloads, and what the soak knows that each must have."""
import json
import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness.net import Json
from soak import kernel
from soak.subject import Call, Subject


@dataclass(frozen=True)
class Holding:
    """A device, and the address that it came with. The second leg of a bond has none."""

    identity: str
    address: str


class Pod(ABC):
    netns: Path

    def __init__(self, number: int, count: int, own_macs: bool, bonded: bool = False) -> None:
        self.number = number
        self.name = f"pod{number}"
        self.count = count
        self.bonded = bonded
        self.label = "bond" if bonded else str(count)
        self.links = (["net1a", "net1b"] if bonded
                      else [f"net{index + 1}" for index in range(count)])
        self.macs = [bytes([2, index, *number.to_bytes(4, "big")]).hex(":")
                     for index in range(count) if own_macs]
        self.holdings: list[Holding] = []
        self.vandalised = False
        self.bpf_links: list[int] = []
        self.nested: Optional[Path] = None

    def wishes(self) -> Json:
        wishes = {"net": self.label}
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

    def start(self, home: Path) -> None:
        self.netns = home / self.name
        kernel.mount_new_netns(self.netns)

    def announce(self, daemon: Subject) -> Call:
        return daemon.call("attach", netns=str(self.netns), name=self.name,
                           labels={"net": self.label}, annotations=self.wishes())

    def vanish(self) -> None:
        super().vanish()
        kernel.unmount_netns(self.netns)


class CniPod(MountedPod):
    """The same, as the chained CNI plugin tells of."""

    def cni(self, daemon: Subject, verb: str) -> Call:
        annotations = {**self.wishes(), "vfplug.io/policies": f"net{self.label}"}
        config = {"cniVersion": "1.0.0", "name": "soak", "prevResult": {},
                  "runtimeConfig": {"io.kubernetes.cri.pod-annotations": annotations}}
        return daemon.call("cni", verb=verb, container_id=self.name, netns=str(self.netns),
                           ifname="eth0", config=config)

    def announce(self, daemon: Subject) -> Call:
        return self.cni(daemon, "ADD")

    def dismiss(self, daemon: Subject) -> Call:
        return self.cni(daemon, "DEL")


class ProcessPod(Pod):
    """A process in a namespace of its own, as the OCI hook tells of."""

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
