# SPDX-License-Identifier: Apache-2.0
"""Traffic of known size and fate between two workloads, and what the daemon counts of it."""
import json
import os
import select
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Iterator, NamedTuple

from harness import bpf
from harness.daemon import LABEL, SAMPLE, Client, Daemon, sample
from harness.datagrams import Counts, Flow, counts
from harness.net import addresses, links
from harness.netns_socket import frames_of, socket_in
from harness.shell import repeating, run, wait_for

CLOSED_PORT = 9
TCP_REPAIR = 19
# Set aside for experiments, so nothing else sends or answers them.
ETHERTYPE, EXPERIMENTAL_PROTOCOL = 0x88b5, 253
BROADCAST, ALL_HOSTS = b"\xff" * 6, b"\x01\x00\x5e\x00\x00\x01"
# With timestamps. Only a SYN and a SACK have other options.
TCP_HEADERS = 14 + 20 + 20 + 12
SIDES = {"ingress": bpf.TCX_INGRESS, "egress": bpf.TCX_EGRESS}


def netns_path(pod: str) -> Path:
    return Path("/run/netns", pod)


def run_in(pod: str, *words: object) -> str:
    """Unlike `ip netns exec`, this keeps the BPF file system in view."""
    return run("nsenter", f"--net={netns_path(pod)}", *words).stdout


def address_of(pod: str) -> str:
    return addresses(links(pod)["net1"])[0].split("/")[0]


def by_label(metrics: str, name: str, pod: str, label: str) -> dict[str, int]:
    found = [(dict(LABEL.findall(pairs)), value) for family, pairs, value in SAMPLE.findall(metrics)
             if family == name]
    return {labels[label]: int(value) for labels, value in found if labels["pod"] == pod}


def drops(client: Client, pod: str) -> dict[str, int]:
    return by_label(client.metrics(), "vfplug_drops_total", pod, "reason")


def wait_drops(client: Client, pod: str, reason: str, count: int) -> None:
    wait_for(lambda: drops(client, pod).get(reason, 0) >= count, f"{count} of {reason} on {pod}")
    assert drops(client, pod)[reason] == count, drops(client, pod)


def casts(metrics: str, pod: str, way: str) -> list[float | None]:
    return [sample(metrics, f"vfplug_{way}_{kind}_packets_total", pod=pod)
            for kind in ("multicast", "broadcast")]


def sizes(metrics: str, pod: str, way: str) -> dict[str, int]:
    """The packets of each bucket that has any, without those of the buckets below."""
    buckets = by_label(metrics, f"vfplug_{way}_packet_size_bytes_bucket", pod, "le")
    below = [0, *buckets.values()]
    return {bound: count - less for (bound, count), less in zip(buckets.items(), below)
            if count != less}


def knock(source: str, target: str, count: int) -> None:
    """Sends datagrams to a closed port."""
    address = address_of(target)
    with socket_in(source, socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for _ in range(count):
            sender.sendto(b"x" * 100, (address, CLOSED_PORT))


def carry(source: str, target: str, to: bytes, count: int, size: int = 100) -> None:
    """Sends frames to a MAC, and sees each arrive."""
    own = bytes.fromhex(links(source)["net1"]["address"].replace(":", ""))
    frame = (to + own + ETHERTYPE.to_bytes(2, "big")).ljust(size, b"x")
    with frames_of(source, "net1", ETHERTYPE) as sender, \
            frames_of(target, "net1", ETHERTYPE) as receiver:
        for _ in range(count):
            sender.send(frame)
            assert receiver.recv(size + 1) == frame


@contextmanager
def meanwhile(flow: Flow) -> Iterator[None]:
    """Keeps datagrams flowing."""
    with repeating(flow.send, 0.0002):
        yield


class Sent(NamedTuple):
    """By TCP's own accounts."""
    unacknowledged: int
    segments: int
    payload: int

    @classmethod
    def by(cls, end: socket.socket) -> "Sent":
        info = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 208)
        return cls(*struct.unpack("=24xI108xI60xQ", info))

    def on_wire_since(self, earlier: "Sent") -> tuple[int, int]:
        """Packets and bytes."""
        segments = self.segments - earlier.segments
        return segments, self.payload - earlier.payload + segments * TCP_HEADERS


def check_bulk_tcp(client: Client, source: str, target: str, size: int) -> None:
    """Holds both workloads' counts to TCP's. They must know each other's MACs already."""
    run_in(target, "sysctl", "-q", "net.ipv4.tcp_sack=0")
    with socket_in(target, socket.AF_INET, socket.SOCK_STREAM) as listener, \
            socket_in(source, socket.AF_INET, socket.SOCK_STREAM) as sender:
        # More in flight could overflow a ring, where packets are lost between the two counts.
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32768)
        listener.bind((address_of(target), 0))
        listener.listen()
        sender.connect(listener.getsockname())
        with listener.accept()[0] as receiver, ThreadPoolExecutor(1) as thread:
            receiver.settimeout(30)
            before, start = client.metrics(), [Sent.by(end) for end in (sender, receiver)]
            sending = thread.submit(sender.sendall, bytes(size))
            while size:
                size -= len(receiver.recv(1 << 20))
            sending.result()

            def exact() -> bool:
                now = [Sent.by(end) for end in (sender, receiver)]
                out, back = (new.on_wire_since(old) for old, new in zip(start, now))
                after = client.metrics()
                return (not now[0].unacknowledged and grown(before, after, source) == out + back
                        and grown(before, after, target) == back + out)
            wait_for(exact, "the counts to be those of TCP")
            reset(sender, receiver)


def check_socket_drops(client: Client, source: str, target: str) -> None:
    """Drops of packets that have no device any more."""
    def wait_more(before: dict[str, int], count: int) -> None:
        def more() -> int:
            return sum(drops(client, target).values()) - sum(before.values())
        with suppress(AssertionError):
            wait_for(lambda: more() >= count, "the drop", timeout=10)
        assert more() == count, f"{before} became {drops(client, target)}"

    with socket_in(target, socket.AF_INET, socket.SOCK_RAW, EXPERIMENTAL_PROTOCOL) as unread, \
            socket_in(source, socket.AF_INET, socket.SOCK_RAW, EXPERIMENTAL_PROTOCOL) as sender:
        sender.sendto(b"x", (address_of(target), 0))
        assert select.select([unread], [], [], 30)[0]
        before = drops(client, target)
    wait_more(before, 1)

    with socket_in(target, socket.AF_INET, socket.SOCK_STREAM) as listener, \
            socket_in(source, socket.AF_INET, socket.SOCK_STREAM) as sender:
        listener.bind((address_of(target), 0))
        listener.listen()
        sender.connect(listener.getsockname())
        with listener.accept()[0] as receiver:
            before, answered = drops(client, target), Sent.by(receiver).segments
            # This sends a probe with an old sequence number, which is answered and dropped.
            for on in (1, 0):
                sender.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, on)
            wait_for(lambda: Sent.by(receiver).segments > answered, "the answer")
            is_told_socket = b"\0rx_sk\0" in Path("/sys/kernel/btf/vmlinux").read_bytes()
            wait_more(before, int(is_told_socket))
            reset(sender, receiver)


def reset(end: socket.socket, other: socket.socket) -> None:
    """Ends a connection with one packet, after which it is silent."""
    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    end.close()
    wait_for(lambda: other.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), "the reset")


def grown(before: str, after: str, pod: str) -> Counts:
    return Counts(*(new - old for old, new in zip(counts(before, pod), counts(after, pod))))


def add_filters(pod: str, tally: bpf.Tally, priority: int, handle: int) -> None:
    """Puts the tally's programs on net1 as clsact filters."""
    path = Path(f"/sys/fs/bpf/tally-{os.getpid()}")
    run_in(pod, "tc", "qdisc", "replace", "dev", "net1", "clsact")
    for index, (side, hook) in enumerate(SIDES.items()):
        with tally.program(hook) as fd:
            bpf.pin(fd, path)
        try:
            run_in(pod, "tc", "filter", "replace", "dev", "net1", side, "prio", priority, "handle",
                   hex(handle + index), "bpf", "direct-action", "object-pinned", path)
        finally:
            path.unlink()


def rebuild_as_first_release(daemon: Daemon, pod: str, counted: Counts) -> None:
    """Leaves, in place of what a stopped daemon has for the workload, what the first release would:
    one map that has had earlier workloads, its two programs, and where the lease counts from."""
    earlier = {"receive_bytes": 5 << 32, "receive_packets": 700, "transmit_bytes": 90000,
               "transmit_packets": 80}
    path, lease = next((path, lease) for path in daemon.leases()
                       if (lease := json.loads(path.read_text()))["owner"]["name"] == pod)
    lease["delivery"]["counted_from"] = earlier
    path.write_text(json.dumps(lease))
    folder = daemon.bpf_dir / "counters" / path.name.split("@")[0].replace(".", "%2E")
    shutil.rmtree(folder)
    shutil.rmtree(daemon.bpf_dir / "drops", ignore_errors=True)
    wait_for(lambda: not bpf.tcx_programs("net1", pod), "the programs to go")

    folder.mkdir()
    with closing(bpf.Tally(*(start + getattr(counted, field)
                             for field, start in earlier.items()))) as tally:
        bpf.pin(tally.fd, folder / "map")
        if bpf.tcx_programs("net1", pod) is None:
            add_filters(pod, tally, 1, 0x76660000)
            return
        for side, hook in SIDES.items():
            with bpf.inside(pod), tally.program(hook) as fd:
                link, _ = bpf.call(bpf.LINK_CREATE, "=III", fd, socket.if_nametoindex("net1"), hook)
            bpf.pin(link, folder / side)
            os.close(link)


def check_upgrade(daemon: Daemon, source: str, target: str) -> None:
    """Starts the daemon on the first release's counters, under traffic."""
    with Flow(netns_path(source), netns_path(target)) as flow:
        before = daemon.metrics()
        daemon.stop()
        for pod in (source, target):
            rebuild_as_first_release(daemon, pod, counts(before, pod))
        flow.send(5)
        with meanwhile(flow):
            daemon.start()
            for pod in (source, target):
                wait_for(lambda: casts(daemon.metrics(), pod, "receive") == [0, 0],
                         "the new programs")
    after = daemon.metrics()
    assert counts(after, source) == counts(before, source).plus(sent=flow.sent)
    assert counts(after, target) == counts(before, target).plus(received=flow.sent)

    carry(source, target, BROADCAST, 2)
    assert casts(daemon.metrics(), source, "transmit") == [0, 2]
    assert casts(daemon.metrics(), target, "receive") == [0, 2]
    knock(source, target, 3)
    wait_drops(daemon, target, "NO_SOCKET", 3)
