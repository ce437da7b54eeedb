# SPDX-License-Identifier: Apache-2.0
"""Soft-RoCE (rxe) devices that stay with their links, as a card's own do. For Linux 7.3 in the lab.

The kernel destroys an rxe device when its link changes namespace. A thread here makes it again,
with the same name and uverbs node, so the daemon needs to know nothing of rxe. Like a card's, the
device belongs to the host until someone moves it. It differs in three ways: it is missing for a
moment, it gets a new index and new counters, and its GUID follows the link's MAC.
"""
import json
import os
import socket
import struct
import threading
from contextlib import suppress
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from harness.net import Json
from harness.netns_socket import socket_in
from harness.shell import run, wait_for

HOST = Path("/proc/1/ns/net")
NODES = Path("/dev/infiniband")

NETLINK_RDMA = 20
NLMSG_ERROR, NLMSG_DONE, RTM_GETLINK, RDMA_NEWLINK = 2, 3, 18, 5 << 10 | 3
NLM_F_REQUEST, NLM_F_ACK, NLM_F_DUMP = 0x1, 0x4, 0x300
IFLA_IFNAME, IFLA_PARENT_DEV_NAME, IFINFOMSG_SIZE = 3, 56, 16
RDMA_DEV_NAME, RDMA_NDEV_NAME, RDMA_LINK_TYPE = 2, 51, 65
HEADER = struct.Struct("=IHHII")


def rdma(*words: object, netns: Path = HOST) -> list[Json]:
    """What rdma(8) says inside a namespace."""
    found: list[Json] = json.loads(
        run("nsenter", f"--net={netns}", "rdma", "--json", *words).stdout or "[]")
    return found


def rdma_names(netns: Path = HOST) -> list[str]:
    """The RDMA devices that a namespace sees."""
    return sorted(device["ifname"] for device in rdma("dev", netns=netns))


def set_mode(mode: str) -> None:
    """`shared` or `exclusive`. The kernel refuses until every other namespace has ended."""
    wait_for(lambda: run("rdma", "system", "set", "netns", mode, check=False).returncode == 0,
             f"the last network namespace to end, for RDMA's {mode} mode", 60)


def exchange(netns: Path, protocol: int, kind: int, flags: int, body: bytes) -> Iterator[bytes]:
    """The payloads that answer a netlink request. A program would be too slow here."""
    with socket_in(netns, socket.AF_NETLINK, socket.SOCK_RAW, protocol) as kernel:
        kernel.send(HEADER.pack(HEADER.size + len(body), kind, NLM_F_REQUEST | flags, 1, 0) + body)
        while True:
            data = kernel.recv(1 << 16)
            while data:
                size, answer = HEADER.unpack_from(data)[:2]
                if answer in (NLMSG_ERROR, NLMSG_DONE):
                    if code := -struct.unpack_from("=i", data, HEADER.size)[0]:
                        raise OSError(code, os.strerror(code))
                    return
                yield data[HEADER.size:size]
                data = data[size + -size % 4:]


def pack_texts(texts: dict[int, str]) -> bytes:
    return b"".join(struct.pack("=HH", 5 + len(text), kind) + text.encode()
                    + bytes(4 - len(text) % 4) for kind, text in texts.items())


def unpack_texts(data: bytes) -> dict[int, str]:
    texts = {}
    while data:
        size, kind = struct.unpack_from("=HH", data)
        texts[kind] = data[4:size].rstrip(b"\0").decode(errors="replace")
        data = data[size + -size % 4:]
    return texts


def namespaces() -> Iterator[Path]:
    """Each once, the host's first."""
    seen = set()
    for path in (HOST, *Path("/run/netns").glob("*"),
                 *(Path("/proc", pid, "ns/net") for pid in os.listdir("/proc") if pid.isdigit())):
        with suppress(OSError):
            if (inode := path.stat().st_ino) not in seen:
                seen.add(inode)
                yield path


def find_link(address: str) -> Optional[tuple[Path, str]]:
    """The namespace and the name of a PCI function's link."""
    for netns in namespaces():
        with suppress(OSError):
            for link in list(exchange(netns, socket.NETLINK_ROUTE, RTM_GETLINK, NLM_F_DUMP,
                                      bytes(IFINFOMSG_SIZE))):
                texts = unpack_texts(link[IFINFOMSG_SIZE:])
                if texts.get(IFLA_PARENT_DEV_NAME) == address:
                    return netns, texts[IFLA_IFNAME]
    return None


def make_rxe(name: str, address: str) -> bool:
    if not (found := find_link(address)):
        return False
    request = pack_texts({RDMA_DEV_NAME: name, RDMA_LINK_TYPE: "rxe", RDMA_NDEV_NAME: found[1]})
    try:
        list(exchange(found[0], NETLINK_RDMA, RDMA_NEWLINK, NLM_F_ACK, request))
    except OSError:
        return False
    return True


class Rxe(NamedTuple):
    name: str
    address: str
    node: Path


class SoftRoce:
    """Sets the kernel's namespace mode, and keeps rxe devices until it is closed.

        with closing(SoftRoce("exclusive")) as roce:
            roce.add("rxe0", vf.address)

    Make it before any container, and close it after the last.
    """

    def __init__(self, mode: str = "shared") -> None:
        assert Path("/run/lab").is_dir(), "run this through tests/lab/run"
        run("modprobe", "--all", "rdma_rxe", "ib_uverbs", "rdma_ucm")
        set_mode(mode)
        self.devices: dict[str, Rxe] = {}
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.keeper = threading.Thread(target=self.keep, daemon=True)
        self.keeper.start()

    def add(self, name: str, address: str) -> Rxe:
        """Puts a device on the link of a PCI function, be that a VF or a PF."""
        self.settle()
        with self.lock:
            assert make_rxe(name, address), f"cannot make {name} on {address}"
            node = next(entry.name for entry in Path("/sys/class/infiniband_verbs").glob("uverbs*")
                        if (entry / "ibdev").read_text().strip() == name)
            self.devices[name] = Rxe(name, address, NODES / node)
            return self.devices[name]

    def remove(self, name: str) -> None:
        """For good. Remove the newest first, or another that comes back takes its node."""
        with self.lock:
            del self.devices[name]
            for netns in namespaces():
                if run("nsenter", f"--net={netns}", "rdma", "link", "delete", name,
                       check=False).returncode == 0:
                    break

    def missing(self) -> list[Rxe]:
        return [device for device in list(self.devices.values()) if not device.node.exists()]

    def settle(self) -> None:
        """Waits until every device exists."""
        wait_for(lambda: not self.missing(), "the rxe devices to be back")

    def keep(self) -> None:
        while not self.closing.wait(0.05):
            with self.lock:
                # A new device takes the lowest free node, so they must come back in order.
                for device in self.missing():
                    if not make_rxe(device.name, device.address):
                        break
                    if not device.node.exists():
                        run("rdma", "link", "delete", device.name, check=False)
                        break

    def close(self) -> None:
        self.closing.set()
        self.keeper.join()
        for name in reversed(list(self.devices)):
            self.remove(name)
        set_mode("shared")
