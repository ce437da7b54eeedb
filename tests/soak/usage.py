# SPDX-License-Identifier: Apache-2.0
"""What the daemon holds while no device is leased."""
import os
import struct
from dataclasses import dataclass, field
from pathlib import Path

from harness.shell import wait_for
from soak import PATIENCE_SECONDS, require
from soak.subject import Subject

# Arrays keep the size that they once needed.
HEAP_SLACK_BYTES = 16384
# Pages follow the busiest moment so far: freed heap and the stacks of ended threads are kept.
MEMORY_SLACK_KIB = 2048
# The API client keeps up to four connections for each of the four resources that it writes or
# reads, with libcurl's and OpenSSL's buffers, and its last Events.
IDLE_CONNECTIONS_MAX = 16
CONNECTION_BYTES = 96 * 1024
API_SLACK_BYTES = 80 * 1024
# Without its caches, what the allocator marks as in use is what the daemon has not freed.
EXACT_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}


@dataclass(frozen=True)
class Usage:
    operations: int
    # Left out of "the same": a sanitizer's own memory never keeps still.
    memory_kib: int = field(compare=False)
    heap_bytes: int
    # Apart from the connections to the API server.
    descriptors: int
    connections: int
    bpf_objects: int

    def __str__(self) -> str:
        return (f"after {self.operations}: {self.memory_kib} KiB, {self.heap_bytes} bytes "
                f"allocated, {self.descriptors} descriptors, {self.connections} connections, "
                f"{self.bpf_objects} BPF objects")


def heap_in_use(process: Path) -> int:
    """Walks glibc's main arena, which is the daemon's only one."""
    bounds = [int(bound, 16) for line in (process / "maps").read_text().splitlines()
              if line.endswith("[heap]") for bound in line.split()[0].split("-")]
    with (process / "mem").open("rb", buffering=0) as memory:
        heap = os.pread(memory.fileno(), max(bounds) - min(bounds), min(bounds))
    total = offset = size = 0
    while offset + 16 <= len(heap):
        # The lowest bit of a chunk's size says whether the chunk before it is in use.
        word, = struct.unpack_from("=Q", heap, offset + 8)
        total += size * (word & 1)
        size = word & ~7
        offset += size or len(heap)
    return total


def is_tcp(descriptor: Path) -> bool:
    return (os.readlink(descriptor).startswith("socket:")
            and os.getxattr(descriptor, "system.sockprotoname").startswith(b"TCP"))


def look(process: Path, daemon: Subject, operations: int) -> Usage:
    """A BPF object that is neither pinned, open nor on a link is freed, so these are all it has."""
    held = [os.readlink(entry) for entry in (process / "fd").iterdir()]
    connections = sum(map(is_tcp, (process / "fd").iterdir()))
    pins = [path for path in daemon.bpf_dir.rglob("*") if not path.is_dir()]
    memory = (process / "smaps_rollup").read_text().partition("Anonymous:")[2].split()[0]
    heap = 0 if daemon.sanitized else heap_in_use(process)
    return Usage(operations, int(memory), heap, len(held) - connections, connections,
                 len(pins) + sum("anon_inode:bpf" in target for target in held))


def measure(daemon: Subject, operations: int) -> Usage:
    """Looks until it sees the same several times running, with no worker at work."""
    assert daemon.process
    process = Path(f"/proc/{daemon.process.pid}")
    seen: list[Usage] = []

    def steady() -> bool:
        try:
            seen.append(look(process, daemon, operations))
        except OSError:
            # A descriptor was closed meanwhile.
            seen.clear()
        if len(os.listdir(process / "task")) > daemon.idle_threads:
            seen.clear()
        return seen[-5:] == seen[-1:] * 5 and bool(seen)
    wait_for(steady, "the daemon to be idle", PATIENCE_SECONDS, interval=0.05)
    return seen[-1]


def require_no_growth(first: Usage, stretch: list[Usage], judge_memory: bool) -> None:
    """`first` is from before any pod, and `stretch` from one process, after it has warmed up."""
    for usage in stretch:
        require(usage.descriptors <= first.descriptors and usage.bpf_objects <= first.bpf_objects
                and usage.connections <= first.connections + IDLE_CONNECTIONS_MAX,
                "growth", f"{first}; {usage}")
    early, late = stretch[0], stretch[-1]
    slack = (HEAP_SLACK_BYTES + API_SLACK_BYTES * bool(late.connections)
             + CONNECTION_BYTES * max(0, late.connections - early.connections))
    require(not judge_memory or (late.heap_bytes <= early.heap_bytes + slack
                                 and late.memory_kib <= early.memory_kib + MEMORY_SLACK_KIB),
            "growth", f"{early}; {late}")
