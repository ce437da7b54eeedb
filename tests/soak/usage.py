# SPDX-License-Identifier: Apache-2.0
"""What the daemon holds while no device is lent."""
import os
from dataclasses import dataclass, field
from pathlib import Path

from harness.shell import wait_for
from soak import require
from soak.subject import Subject

# The heap is not handed back page for page, and the stacks of ended threads are kept for reuse.
MEMORY_SLACK_KIB = 256


@dataclass(frozen=True)
class Usage:
    operations: int
    # Left out of "the same": a sanitizer's own memory never keeps still.
    memory_kib: int = field(compare=False)
    descriptors: int
    bpf_objects: int

    def __str__(self) -> str:
        return (f"after {self.operations}: {self.memory_kib} KiB, {self.descriptors} descriptors, "
                f"{self.bpf_objects} BPF objects")


def look(process: Path, bpf_dir: Path, operations: int) -> Usage:
    """A BPF object that is neither pinned, open nor on a link is freed, so these are all it has."""
    held = [os.readlink(entry) for entry in (process / "fd").iterdir()]
    pins = [path for path in bpf_dir.rglob("*") if not path.is_dir()]
    memory = (process / "smaps_rollup").read_text().partition("Anonymous:")[2].split()[0]
    return Usage(operations, int(memory), len(held),
                 len(pins) + sum("anon_inode:bpf" in target for target in held))


def measure(daemon: Subject, operations: int) -> Usage:
    """Looks until it sees the same several times running, with no worker at work."""
    assert daemon.process
    process = Path(f"/proc/{daemon.process.pid}")
    seen: list[Usage] = []

    def steady() -> bool:
        try:
            seen.append(look(process, daemon.bpf_dir, operations))
        except FileNotFoundError:
            seen.clear()
        if len(os.listdir(process / "task")) > daemon.idle_threads:
            seen.clear()
        return seen[-5:] == seen[-1:] * 5 and bool(seen)
    wait_for(steady, "the daemon to be idle", timeout=120, interval=0.05)
    return seen[-1]


def require_no_growth(first: Usage, stretch: list[Usage], judge_memory: bool) -> None:
    """`first` is from before any pod, and `stretch` from one process, after it has warmed up."""
    for usage in stretch:
        require(usage.descriptors <= first.descriptors and usage.bpf_objects <= first.bpf_objects,
                "growth", f"{first}; {usage}")
    require(not judge_memory or stretch[-1].memory_kib <= stretch[0].memory_kib + MEMORY_SLACK_KIB,
            "growth", f"{stretch[0]}; {stretch[-1]}")
