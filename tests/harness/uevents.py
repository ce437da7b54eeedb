# SPDX-License-Identifier: Apache-2.0
"""Counting the driver binds of a PCI device, from the kernel's own events."""
import socket

NETLINK_KOBJECT_UEVENT = 15
SO_RCVBUFFORCE = 33


class Binds:
    def __init__(self, address: str) -> None:
        self.suffix = f"/{address}".encode()
        self.seen = 0
        self.events = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_KOBJECT_UEVENT)
        self.events.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 8 * 1024 * 1024)
        self.events.setblocking(False)
        self.events.bind((0, 1))

    def count(self) -> int:
        while True:
            try:
                heading = self.events.recv(8192).partition(b"\0")[0]
            except BlockingIOError:
                return self.seen
            self.seen += heading.startswith(b"bind@") and heading.endswith(self.suffix)

    def close(self) -> None:
        self.events.close()
