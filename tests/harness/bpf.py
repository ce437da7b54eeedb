# SPDX-License-Identifier: Apache-2.0
"""XDP and tcx programs that let every packet go on, loaded and attached without a compiler."""
import ctypes
import errno
import os
import platform
import socket
import struct
from contextlib import contextmanager
from typing import Iterator, Optional

NAME = "tenant"
XDP, TCX_INGRESS, TCX_EGRESS = 37, 46, 47

LIBC = ctypes.CDLL(None, use_errno=True)
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
PROG_LOAD, PROG_ATTACH, PROG_GET_FD_BY_ID, OBJ_GET_INFO, PROG_QUERY, LINK_CREATE = \
    5, 8, 13, 15, 16, 28
TYPE_SCHED_CLS, TYPE_XDP = 3, 6
TCX_NEXT, XDP_PASS = -1, 2
XDP_FLAGS_SKB_MODE = 2
CLONE_NEWNET = 0x40000000


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@contextmanager
def inside(netns: Optional[str]) -> Iterator[None]:
    """Puts this thread in a named network namespace for a while. None: it stays."""
    if netns is None:
        yield
        return
    with open("/proc/thread-self/ns/net") as home:
        with open(f"/run/netns/{netns}") as target:
            checked(LIBC.setns(target.fileno(), CLONE_NEWNET))
        try:
            yield
        finally:
            checked(LIBC.setns(home.fileno(), CLONE_NEWNET))


def call(command: int, layout: str, *fields: object) -> tuple[int, bytes]:
    """Returns the result of bpf(2), and its attributes as the kernel left them."""
    attributes = ctypes.create_string_buffer(struct.pack(layout, *fields), 128)
    return checked(LIBC.syscall(SYS_BPF, command, attributes, 128)), attributes.raw


@contextmanager
def program(hook: int) -> Iterator[int]:
    kind, verdict = (TYPE_XDP, XDP_PASS) if hook == XDP else (TYPE_SCHED_CLS, TCX_NEXT)
    # r0 = verdict; exit
    code = ctypes.create_string_buffer(struct.pack("=BBhiBBhi", 0xb7, 0, 0, verdict, 0x95, 0, 0, 0))
    licence = ctypes.create_string_buffer(b"Apache-2.0")
    fd, _ = call(PROG_LOAD, "=IIQQ24x16s", kind, 2, ctypes.addressof(code),
                 ctypes.addressof(licence), NAME.encode())
    try:
        yield fd
    finally:
        os.close(fd)


def set_generic_xdp(ifindex: int, fd: int) -> None:
    # RTM_SETLINK with IFLA_XDP {IFLA_XDP_FD, IFLA_XDP_FLAGS}, to be acknowledged.
    body = struct.pack("=4xi8xHHHHiHHI", ifindex, 20, 43 | 0x8000, 8, 1, fd, 8, 3,
                       XDP_FLAGS_SKB_MODE)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as netlink:
        netlink.send(struct.pack("=IHH8x", 16 + len(body), 19, 5) + body)
        code = -struct.unpack_from("=i", netlink.recv(4096), 16)[0]
    if code:
        raise OSError(code, os.strerror(code))


def attach(hook: int, name: str, netns: Optional[str] = None) -> None:
    """Attaches a program that belongs to the device, and so outlives its loader."""
    with inside(netns), program(hook) as fd:
        if hook == XDP:
            set_generic_xdp(socket.if_nametoindex(name), fd)
        else:
            call(PROG_ATTACH, "=III", socket.if_nametoindex(name), fd, hook)


def attach_by_link(hook: int, name: str, netns: Optional[str] = None) -> int:
    """Returns the descriptor of a BPF link, which keeps the program there while it is open."""
    with inside(netns), program(hook) as fd:
        return call(LINK_CREATE, "=IIII", fd, socket.if_nametoindex(name), hook,
                    XDP_FLAGS_SKB_MODE if hook == XDP else 0)[0]


def program_name(program_id: int) -> str:
    fd, _ = call(PROG_GET_FD_BY_ID, "=I", program_id)
    info = ctypes.create_string_buffer(80)
    try:
        call(OBJ_GET_INFO, "=IIQ", fd, len(info), ctypes.addressof(info))
    finally:
        os.close(fd)
    return info.raw[64:].rstrip(b"\0").decode()


def tcx_programs(name: str, netns: Optional[str] = None) -> Optional[list[str]]:
    """The names of the programs on both sides of a link. None: the kernel has no tcx."""
    names: list[str] = []
    for hook in (TCX_INGRESS, TCX_EGRESS):
        ids = (ctypes.c_uint32 * 64)()
        try:
            with inside(netns):
                _, reply = call(PROG_QUERY, "=II8xQI", socket.if_nametoindex(name), hook,
                                ctypes.addressof(ids), len(ids))
        except OSError as error:
            if error.errno == errno.EINVAL:
                return None
            raise
        names += map(program_name, ids[:struct.unpack_from("=I", reply, 24)[0]])
    return names
