# SPDX-License-Identifier: Apache-2.0
"""What the programs on the RDMA core cost, on Soft-RoCE between two of the lab's VFs."""
import statistics
from contextlib import ExitStack
from pathlib import Path

from bench import rig
from bench.result import Result
from harness.shell import wait_for
from harness.verbs_user import TwoPods

BATCHES = 20
REFERENCES = Path("/sys/module/ib_uverbs/refcnt")


def measure(build: Path, turns: int) -> list[Result]:
    """A reload takes the programs off and puts them back, under the same two processes. The
    guest's speed varies by more than they cost, so each sample is scaled by the deregistrations of
    its batch, which pass no probe."""
    batches: list[tuple[bool, int, int, int]] = []
    registration = Result("Registering a page for RDMA", "µs", 1.1, "no probes")
    write = Result("An RDMA write of 64 bytes", "µs", 1.05, "no probes")
    memory = Result("Resident memory with the RDMA probes", "MiB", None, "none")
    with ExitStack() as stack:
        node = TwoPods(stack, shares=False, build=build)
        node.set_tracing(False)
        node.attach()
        users = stack.enter_context(node.users())
        (address, key), _ = node.connect(users)
        unhooked = REFERENCES.read_text()
        node.daemon.metrics()
        memory.theirs.append(rig.resident_mib(node.daemon))
        for on in (True, False) * turns:
            node.set_tracing(on)
            wait_for(lambda: on or REFERENCES.read_text() == unhooked, "the programs to go")
            rig.wait_quiet(node.daemon)
            for _ in range(BATCHES):
                registering, undoing = users[1].do("time", 100)
                batches.append((on, undoing, registering,
                                users[1].do("write", address, key, 20)[0]))
            if on:
                memory.ours.append(rig.resident_mib(node.daemon))
    usual = statistics.median(undoing for _, undoing, _, _ in batches)
    for on, undoing, registering, writing in batches:
        for result, nanoseconds in (registration, registering), (write, writing):
            (result.ours if on else result.theirs).append(nanoseconds * usual / undoing / 1000)
    return [registration, write, memory]
