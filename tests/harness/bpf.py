# SPDX-License-Identifier: Apache-2.0
"""XDP and tc programs that let every packet go on, loaded and attached without a compiler."""
import ctypes
import errno
import os
import platform
import socket
import struct
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

NAME = "workload"
XDP, TCX_INGRESS, TCX_EGRESS = 37, 46, 47

LIBC = ctypes.CDLL(None, use_errno=True)
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
PROG_LOAD, PROG_ATTACH, PROG_GET_FD_BY_ID, OBJ_GET_INFO, PROG_QUERY, LINK_CREATE = \
    5, 8, 13, 15, 16, 28
MAP_CREATE, MAP_LOOKUP, MAP_UPDATE, OBJ_PIN, OBJ_GET, LINK_DETACH = 0, 1, 2, 6, 7, 34
TYPE_SCHED_CLS, TYPE_XDP = 3, 6
PERCPU_ARRAY = 6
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
def program(hook: int, *body: tuple[int, int, int, int, int]) -> Iterator[int]:
    """An instruction is its opcode, destination, source, offset and constant."""
    kind, verdict = (TYPE_XDP, XDP_PASS) if hook == XDP else (TYPE_SCHED_CLS, TCX_NEXT)
    # r0 = verdict; exit
    instructions = [*body, (0xb7, 0, 0, 0, verdict), (0x95, 0, 0, 0, 0)]
    code = ctypes.create_string_buffer(b"".join(
        struct.pack("=BBhi", opcode, to | source << 4, offset, constant)
        for opcode, to, source, offset, constant in instructions))
    licence = ctypes.create_string_buffer(b"Apache-2.0")
    fd, _ = call(PROG_LOAD, "=IIQQ24x16s", kind, len(instructions), ctypes.addressof(code),
                 ctypes.addressof(licence), NAME.encode())
    try:
        yield fd
    finally:
        os.close(fd)


def pin(fd: int, path: Path) -> None:
    name = ctypes.create_string_buffer(bytes(path))
    call(OBJ_PIN, "=QI", ctypes.addressof(name), fd)


def pinned_program_id(link: Path) -> int:
    name = ctypes.create_string_buffer(bytes(link))
    fd, _ = call(OBJ_GET, "=Q", ctypes.addressof(name))
    info = ctypes.create_string_buffer(12)
    try:
        call(OBJ_GET_INFO, "=IIQ", fd, len(info), ctypes.addressof(info))
    finally:
        os.close(fd)
    return int(struct.unpack("=8xI", info.raw)[0])


def detach_pinned(link: Path) -> None:
    name = ctypes.create_string_buffer(bytes(link))
    fd, _ = call(OBJ_GET, "=Q", ctypes.addressof(name))
    try:
        call(LINK_DETACH, "=I", fd)
    finally:
        os.close(fd)


def program_exists(program_id: int) -> bool:
    try:
        os.close(call(PROG_GET_FD_BY_ID, "=I", program_id)[0])
    except FileNotFoundError:
        return False
    return True


class Tally:
    """A per-CPU map of received bytes and packets and sent bytes and packets, and programs that
    count into it. This is also how the first release counted."""

    def __init__(self, *start: int) -> None:
        cpus = int(Path("/sys/devices/system/cpu/possible").read_text().split("-")[-1]) + 1
        self.fd, _ = call(MAP_CREATE, "=IIII", PERCPU_ARRAY, 4, 32, 1)
        self.values = (ctypes.c_uint64 * (4 * cpus))(*start)
        self.access(MAP_UPDATE)

    def access(self, command: int) -> None:
        key = ctypes.c_uint32(0)
        call(command, "=I4xQQ", self.fd, ctypes.addressof(key), ctypes.addressof(self.values))

    def read(self) -> list[int]:
        self.access(MAP_LOOKUP)
        return [sum(self.values[field::4]) for field in range(4)]

    @contextmanager
    def program(self, hook: int) -> Iterator[int]:
        at = 0 if hook == TCX_INGRESS else 16
        with program(hook,
                     (0x61, 6, 1, 0, 0),  # r6 = skb->len
                     (0x62, 10, 0, -4, 0), (0xbf, 2, 10, 0, 0), (0x07, 2, 0, 0, -4),  # r2 = &0
                     (0x18, 1, 1, 0, self.fd), (0, 0, 0, 0, 0),  # r1 = the map
                     (0x85, 0, 0, 0, 1), (0x15, 0, 0, 3, 0),  # r0 = its value, or skip the rest
                     (0xdb, 0, 6, at, 0),  # bytes += r6
                     (0xb7, 6, 0, 0, 1), (0xdb, 0, 6, at + 8, 0)) as fd:  # packets += 1
            yield fd

    def close(self) -> None:
        os.close(self.fd)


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
        try:
            names += map(program_name, ids[:struct.unpack_from("=I", reply, 24)[0]])
        except FileNotFoundError:
            # One was replaced since the query.
            return tcx_programs(name, netns)
    return names
