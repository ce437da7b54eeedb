# SPDX-License-Identifier: Apache-2.0
"""Namespaces and links, with as few processes as can be: they are slow to start in the lab."""
import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

from harness import tuning
from harness.bpf import CLONE_NEWNET, LIBC, NAME, checked, tcx_programs
from harness.net import VOLATILE, VOLATILE_FLAGS, Json, addresses
from harness.shell import run, wait_for
from soak import PATIENCE_SECONDS

MS_BIND = 4096
MNT_DETACH = 2
ETHTOOL_GFEATURES = 0x3a
FEATURE_BLOCKS = 4
GSO = 1 << 11
SO_NETNS_COOKIE = 71
OWN_NETNS = "/proc/thread-self/ns/net"


@contextmanager
def returning() -> Iterator[None]:
    with open(OWN_NETNS, "rb") as home:
        try:
            yield
        finally:
            checked(LIBC.setns(home.fileno(), CLONE_NEWNET))


@contextmanager
def in_new_netns() -> Iterator[None]:
    with returning():
        checked(LIBC.unshare(CLONE_NEWNET))
        yield


@contextmanager
def in_netns(path: Path) -> Iterator[None]:
    with returning():
        with path.open("rb") as netns:
            checked(LIBC.setns(netns.fileno(), CLONE_NEWNET))
        yield


def mount_new_netns(path: Path) -> None:
    path.touch()
    with in_new_netns():
        checked(LIBC.mount(OWN_NETNS.encode(), bytes(path), None, MS_BIND, None))


def unmount_netns(path: Path) -> None:
    checked(LIBC.umount2(bytes(path), MNT_DETACH))
    path.unlink()


def netns_cookie(path: Path) -> int:
    with in_netns(path), socket.socket(socket.AF_UNIX) as inside:
        return int.from_bytes(inside.getsockopt(socket.SOL_SOCKET, SO_NETNS_COOKIE, 8),
                              sys.byteorder)


def run_ip(*commands: str) -> "subprocess.CompletedProcess[str]":
    return run("ip", "-json", "-details", "-batch", "-", stdin="\n".join(commands) + "\n",
               timeout=PATIENCE_SECONDS)


def show(*commands: str) -> list[list[Json]]:
    """What each command lists. A list that changed while it was read may lack something."""
    def whole() -> Optional[str]:
        result = run_ip(*commands)
        return None if "interrupted" in result.stderr else result.stdout
    return [json.loads(line) for line in
            wait_for(whole, "a list that keeps still", PATIENCE_SECONDS, 0).splitlines()]


def active_features(name: str) -> list[int]:
    return tuning.ask(name, ETHTOOL_GFEATURES, FEATURE_BLOCKS)[4::4][:FEATURE_BLOCKS]


class Link:
    """A link of the current namespace, as `ip` shows it."""

    def __init__(self, shown: Json, with_addresses: Json) -> None:
        self.shown = shown
        self.name: str = shown["ifname"]
        self.addresses = addresses(with_addresses)
        self.state: Json = {}

    @property
    def kind(self) -> Optional[str]:
        kind: Optional[str] = self.shown.get("linkinfo", {}).get("info_kind")
        return kind

    @property
    def identity(self) -> Optional[str]:
        """What no workload can change: the PCI address, or the index of a veth's far end."""
        if self.kind == "veth":
            return f"peer{self.shown.get('link_index')}"
        address: Optional[str] = self.shown.get("parentdev")
        return address

    def read_state(self) -> None:
        """All that a release must restore. It needs the link's namespace to be the current one."""
        self.state = {key: value for key, value in self.shown.items() if key not in VOLATILE}
        # What a macvlan has added to it is taken back only when the link next comes up.
        if "UP" not in self.shown["flags"]:
            self.state["promiscuity"] = 0
        programs = tcx_programs(self.name) or []
        first, *features = active_features(self.name)
        self.state.update(
            tuning.numbers(self.name),
            flags=sorted(set(self.shown["flags"]) - VOLATILE_FLAGS),
            altnames=sorted(self.shown.get("altnames", [])),
            addresses=self.addresses,
            features=" ".join(f"{word:08x}" for word in (first & ~GSO, *features)),
            gso=bool(first & GSO),
            irqs=tuning.irq_cpus(self.shown.get("parentdev")),
            # Two are the daemon's counters, which a new device gets in its own time.
            extra_programs=programs if NAME in programs or len(programs) > 2 else [])


def list_links() -> list[Link]:
    shown, addressed = show("link show", "address show")
    by_index = {link["ifindex"]: link for link in addressed}
    return [Link(link, by_index[link["ifindex"]]) for link in shown if link["ifindex"] in by_index]
