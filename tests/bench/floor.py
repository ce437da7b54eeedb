# SPDX-License-Identifier: Apache-2.0
"""The least that the kernel must do: one netlink request that moves and renames a link."""
import os
import socket
import struct
import time
from typing import Optional

from harness.bpf import inside

RTM_SETLINK, REQUEST_AND_ACK = 19, 5
IFLA_IFNAME, IFLA_NET_NS_FD = 3, 28
IFF_UP = 1


def move(name: str, source: Optional[str], target: Optional[str], new_name: str, up: bool) -> float:
    """Returns the milliseconds from the request to its answer. None is the caller's namespace."""
    with inside(source):
        netlink = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        ifindex = socket.if_nametoindex(name)
    with netlink, open(f"/run/netns/{target}" if target else "/proc/thread-self/ns/net") as netns:
        body = struct.pack("=4xiIIHHIHH16s", ifindex, IFF_UP * up, IFF_UP * up, 8, IFLA_NET_NS_FD,
                           netns.fileno(), 20, IFLA_IFNAME, new_name.encode())
        request = struct.pack("=IHH8x", 16 + len(body), RTM_SETLINK, REQUEST_AND_ACK) + body
        start = time.perf_counter()
        netlink.send(request)
        reply = netlink.recv(4096)
        taken = time.perf_counter() - start
    code = -struct.unpack_from("=i", reply, 16)[0]
    if code:
        raise OSError(code, f"cannot move {name}: {os.strerror(code)}")
    return taken * 1000
