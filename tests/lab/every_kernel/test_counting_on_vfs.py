# SPDX-License-Identifier: Apache-2.0
"""The one build's eBPF programs, on two VFs. The tests share them, and a daemon."""
import socket
from contextlib import ExitStack, closing
from typing import Iterator

import pytest

from harness import bpf, counting, lab
from harness.containers import local_policy
from harness.counting import casts, drops, grown, netns_path, sizes, wait_drops
from harness.daemon import Daemon, sample
from harness.datagrams import FRAME, NO_IPV6, Flow, wait_announced
from harness.net import Namespaces
from harness.netns_socket import socket_in
from harness.shell import wait_for

ENDS = {"left": ("ens1", "192.0.2.1/24"), "right": ("ens2", "192.0.2.2/24")}


def config(packet_sizes=False):
    return {
        "metrics": {"listen": [], "packetSizes": packet_sizes},
        "pools": [{"name": pf.name, "selectors": {"pfNames": [pf.name]}} for pf in lab.PFS],
        "policies": [local_policy(name, pool=pool, vlan=100, addresses=[address], sysctls=NO_IPV6)
                     for name, (pool, address) in ENDS.items()]}


@pytest.fixture(scope="module")
def node() -> Iterator[Daemon]:
    lab.ensure_vfs(1)
    with closing(Namespaces()) as namespaces, closing(Daemon()) as daemon:
        daemon.start(config())
        try:
            for name in ENDS:
                daemon.attach(namespaces.add(name), f"net={name}")
            wait_announced(daemon)
            with Flow(netns_path("left"), netns_path("right")) as flow:
                flow.wait_open()
            yield daemon
        finally:
            daemon.ctl("detach", "--all")
        assert not (daemon.bpf_dir / "drops").exists()


def test_datagrams_count_exactly_beside_another_tc_program(node):
    with ExitStack() as stack:
        others = {pod: stack.enter_context(closing(bpf.Tally())) for pod in ENDS}
        for pod, tally in others.items():
            counting.add_filters(pod, tally, priority=2, handle=1)
        flow = stack.enter_context(Flow(netns_path("left"), netns_path("right")))
        before = node.metrics()
        flow.send(137)
        after = node.metrics()

        assert grown(before, after, "left") == (137, 137 * FRAME, 0, 0)
        assert grown(before, after, "right") == (0, 0, 137, 137 * FRAME)
        assert others["left"].read() == [0, 0, 137 * FRAME, 137]
        assert others["right"].read() == [137 * FRAME, 137, 0, 0]


def test_sent_packets_are_no_drops_though_igbvf_frees_them_as_such(node):
    before = drops(node, "left")
    with Flow(netns_path("left"), netns_path("right")) as flow:
        flow.send(50)
    assert drops(node, "left") == before


def test_bulk_tcp_counts_as_its_segments_with_their_sizes(node):
    node.configure(config(packet_sizes=True))
    node.ctl("reload")
    wait_for(lambda: all(sample(node.metrics(), "vfplug_receive_packet_size_bytes_count", pod=pod)
                         == 0 for pod in ENDS), "the histograms")
    with closing(bpf.Tally()) as sent, closing(bpf.Tally()) as received:
        counting.add_filters("left", sent, priority=2, handle=1)
        counting.add_filters("right", received, priority=2, handle=1)
        before = node.metrics()
        counting.check_bulk_tcp(node, "left", "right", 1 << 20)
        after = node.metrics()
        segments = grown(before, after, "left").transmit_packets
        assert sent.read()[3] < segments, "no GSO"
        assert received.read()[1] < segments, "no GRO"

    assert sizes(after, "left", "transmit") == sizes(after, "right", "receive")
    assert sum(sizes(after, "left", "transmit").values()) == segments
    assert sizes(after, "left", "transmit")["1518"] > 600


def test_multicast_and_broadcast_are_told_apart(node):
    before = node.metrics()
    counting.carry("left", "right", counting.ALL_HOSTS, 5)
    counting.carry("left", "right", counting.BROADCAST, 3)
    after = node.metrics()
    for end in (("left", "transmit"), ("right", "receive")):
        assert [new - old for old, new in zip(casts(before, *end), casts(after, *end))] == [5, 3]


def test_a_closed_port_and_a_full_socket_show_on_that_workload_only(node):
    before = drops(node, "left")
    counting.knock("left", "right", 20)
    wait_drops(node, "right", "NO_SOCKET", 20)
    with socket_in("right", socket.AF_INET, socket.SOCK_DGRAM) as full:
        full.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        full.bind(("", counting.CLOSED_PORT))
        counting.knock("left", "right", 20)
        wait_for(lambda: 0 < drops(node, "right").get("SOCKET_RCVBUFF", 0) == int(
            counting.run_in("right", "tail", "-n1", "/proc/net/udp").split()[-1]),
            "the drops that the socket has counted")
    for reason in ("NO_SOCKET", "SOCKET_RCVBUFF"):
        assert drops(node, "left").get(reason) == before.get(reason)


def test_drops_within_a_socket_are_the_links_too(node):
    counting.check_socket_drops(node, "left", "right")


def test_the_first_releases_counts_carry_on(node):
    counting.check_upgrade(node, "left", "right")
