# SPDX-License-Identifier: Apache-2.0
"""Sockets inside named namespaces, to send and watch packets without a helper program."""
import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLONE_NEWNET = 0x40000000


def socket_in(netns: str | Path, family: int, kind: int, protocol: int = 0) -> socket.socket:
    """`netns` is a name or an absolute path."""
    def make() -> socket.socket:
        with Path("/run/netns", netns).open("rb") as handle:
            if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket(family, kind, protocol)

    # Only this thread enters the namespace, and it ends there.
    with ThreadPoolExecutor(1) as thread:
        made = thread.submit(make).result()
    made.settimeout(30)
    return made


def frames_of(netns: str, link: str, ethertype: int) -> socket.socket:
    """Sends and receives whole Ethernet frames of one type."""
    made = socket_in(netns, socket.AF_PACKET, socket.SOCK_RAW)
    made.bind((link, ethertype))
    return made
