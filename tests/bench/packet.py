# SPDX-License-Identifier: Apache-2.0
"""The cost of counting one packet, by BPF_PROG_TEST_RUN."""
import ctypes
import os
import socket
import struct
from pathlib import Path

from bench import rig
from bench.result import Result
from harness import bpf, veth
from harness.shell import wait_for

PROG_TEST_RUN = 10
REPEAT = 1_000_000
FRAME = (bytes.fromhex("020000000001" "020000000002" "0800" "4500003200000000401100 00")
         + bytes([192, 0, 2, 1, 192, 0, 2, 2]) + struct.pack("!4H", 9, 9, 30, 0) + bytes(22))


def nanoseconds(program: int) -> float:
    frame = ctypes.create_string_buffer(FRAME, len(FRAME))
    _, reply = bpf.call(PROG_TEST_RUN, "=I4xI4xQ8xI", program, len(FRAME), ctypes.addressof(frame),
                        REPEAT)
    return float(struct.unpack_from("=I", reply, 36)[0])


def open_counter(name: str) -> int:
    """The program that the daemon has put on the link's ingress."""
    ids = (ctypes.c_uint32 * 1)()
    bpf.call(bpf.PROG_QUERY, "=II8xQI", socket.if_nametoindex(name), bpf.TCX_INGRESS,
             ctypes.addressof(ids), 1)
    return bpf.call(bpf.PROG_GET_FD_BY_ID, "=I", ids[0])[0]


def measure(build: Path, rounds: int) -> list[Result]:
    result = Result("Counting one packet", "ns", 1.3, "an empty program")
    with rig.veths("dev", 1) as (name,), rig.running(build) as daemon, \
            bpf.program(bpf.TCX_INGRESS) as empty:
        daemon.start(veth.config())
        wait_for(lambda: len(bpf.tcx_programs(name) or []) == 2, "the counters, which need tcx")
        counter = open_counter(name)
        rig.wait_quiet(daemon)
        for _ in range(rounds):
            result.ours.append(nanoseconds(counter))
            result.theirs.append(nanoseconds(empty))
        os.close(counter)
    return [result]
