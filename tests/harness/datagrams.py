# SPDX-License-Identifier: Apache-2.0
"""UDP traffic between two workloads, of which every packet and byte is known."""
import itertools
import json
import select
import socket
from pathlib import Path
from typing import NamedTuple, Optional

from harness.daemon import Client, sample
from harness.net import Json, addresses
from harness.netns_socket import socket_in
from harness.shell import run, wait_for

PAYLOAD = 200
FRAME = 14 + 20 + 8 + PAYLOAD
# For a policy whose interface is to send nothing by itself.
NO_IPV6 = {"ipv6.disable_ipv6": 1}


class Counts(NamedTuple):
    transmit_packets: int
    transmit_bytes: int
    receive_packets: int
    receive_bytes: int

    def plus(self, sent: int = 0, received: int = 0) -> "Counts":
        return Counts(self.transmit_packets + sent, self.transmit_bytes + sent * FRAME,
                      self.receive_packets + received, self.receive_bytes + received * FRAME)


def counts(metrics: str, pod: str) -> Counts:
    values = [sample(metrics, f"vfplug_{field}_total", namespace="_local", pod=pod,
                     interface="net1") for field in Counts._fields]
    assert None not in values, metrics
    return Counts(*(int(value or 0) for value in values))


def wait_announced(client: Client) -> None:
    """After this, the daemon sends nothing more from the workloads' interfaces."""
    def announced() -> bool:
        leases = (client.runtime_dir / "leases").glob("*.json")
        return all(json.loads(lease.read_text())["delivery"]["announced"] for lease in leases)
    wait_for(announced, "the announcements")


def ip_in(netns: Path, command: str) -> list[Json]:
    output = run("nsenter", f"--net={netns}", "ip", "-j", *command.split()).stdout
    found: list[Json] = json.loads(output or "[]")
    return found


class Flow:
    """From net1 of one namespace to net1 of another, with static neighbours and so no ARP."""

    def __init__(self, source: Path, destination: Path) -> None:
        self.sent = 0
        ends = [ip_in(netns, "address show dev net1")[0] for netns in (source, destination)]
        ips = [addresses(link)[0].split("/")[0] for link in ends]
        for netns, peer in ((source, 1), (destination, 0)):
            ip_in(netns, f"neighbour replace {ips[peer]} lladdr {ends[peer]['address']} "
                         "dev net1 nud permanent")
        self.receiver = socket_in(destination, socket.AF_INET, socket.SOCK_DGRAM)
        self.receiver.settimeout(20)
        self.receiver.bind((ips[1], 0))
        self.sender = socket_in(source, socket.AF_INET, socket.SOCK_DGRAM)
        self.sender.connect(self.receiver.getsockname())

    def wait_open(self) -> None:
        """A link can lose packets for a moment after it has carrier. These are not in `sent`."""
        tries = itertools.count()

        def arrives() -> bool:
            payload = b"try %d" % next(tries)
            self.sender.send(payload)
            while select.select([self.receiver], [], [], 0.5)[0]:
                if self.receiver.recv(2 * PAYLOAD) == payload:
                    return True
            return False
        wait_for(arrives, "a datagram to arrive")

    def send(self, count: int = 1) -> None:
        """Each datagram must arrive, once, before the next goes."""
        for _ in range(count):
            payload = self.sent.to_bytes(PAYLOAD, "big")
            self.sender.send(payload)
            assert self.receiver.recv(2 * PAYLOAD) == payload
            self.sent += 1

    def __enter__(self) -> "Flow":
        return self

    def __exit__(self, *exception: Optional[object]) -> None:
        self.sender.close()
        self.receiver.close()
