# SPDX-License-Identifier: Apache-2.0
"""Drops, multicast, broadcast and packet sizes, and how the counts outlast the daemon."""
import os
import shutil
import socket
from contextlib import closing

import pytest

from harness import bpf, counting
from harness.counting import (ALL_HOSTS, BROADCAST, CLOSED_PORT, carry, casts, drops, grown, knock,
                              meanwhile, netns_path, run_in, sizes, wait_drops)
from harness.daemon import Daemon, sample
from harness.datagrams import NO_IPV6, Flow, counts, wait_announced
from harness.net import ip, links
from harness.netns_socket import socket_in
from harness.shell import run, wait_for
from harness.veth import POOL, config, policy

UDP_SEGMENT = 103
ADDRESSES = {"a": "192.0.2.1/24", "b": "192.0.2.2/24", "c": "192.0.2.3/24"}


def settings(packet_sizes=False):
    return config(*(policy(pod, addresses=[address], sysctls=NO_IPV6)
                    for pod, address in ADDRESSES.items()),
                  metrics={"listen": [], "packetSizes": packet_sizes})


@pytest.fixture
def pods(daemon, wire, namespaces):
    """Makes workloads that know each other's MACs, on a wire where nothing speaks unasked."""
    run_in(wire.NETNS, "sysctl", "-q", "net.ipv6.conf.all.disable_ipv6=1")
    attached = []

    def attach(*names):
        for pod in names:
            daemon.attach(namespaces.add(pod), f"net={pod}")
            wait_announced(daemon)
            wait_for(lambda: links(pod)["net1"]["operstate"] == "UP" and not any(
                link["operstate"] != "UP" and "LOWER_UP" in link["flags"]
                for link in links(wire.NETNS).values()), "both ends to be running")
            for other in attached:
                if "net1" in links(other):
                    with Flow(netns_path(other), netns_path(pod)) as flow:
                        flow.send()
            attached.append(pod)
    return attach


@pytest.fixture
def pair(daemon, wire, pods):
    wire.plug_many(2)
    daemon.start(settings())
    pods("a", "b")


def drop_programs(daemon):
    return [bpf.pinned_program_id(link) for link in daemon.bpf_dir.glob("drops/program-*")]


def test_a_closed_port_shows_on_that_pod_only_though_ifindexes_are_equal(daemon, wire, pods):
    daemon.start(settings())
    for number, pod in enumerate("abc"):
        ip(f"link add dev{number} index 500 type veth peer name port{number} netns wire")
        ip(f"link set port{number} master br0 up", "wire")
        wire.count += 1
        daemon.wait_device(f"dev{number}", "free")
        pods(pod)
    assert [links(pod)["net1"]["ifindex"] for pod in "abc"] == [500] * 3
    before = {pod: drops(daemon, pod) for pod in "abc"}

    knock("a", "b", 25)
    knock("b", "c", 4)
    # By its loopback, which is not the link's business.
    ip("link set lo up", "a")
    knock("a", "a", 9)

    wait_drops(daemon, "b", "NO_SOCKET", 25)
    wait_drops(daemon, "c", "NO_SOCKET", 4)
    assert "NO_SOCKET" not in drops(daemon, "a")
    assert drops(daemon, "b") == {**before["b"], "NO_SOCKET": 25}
    assert sample(daemon.metrics(), "vfplug_drops_total", namespace="_local", pod="b", pool="fast",
                  interface="net1", device="dev1", reason="NO_SOCKET") == 25


def test_drops_in_a_socket_and_on_the_way_out_are_the_links_too(daemon, pair):
    with socket_in("b", socket.AF_INET, socket.SOCK_DGRAM) as full:
        full.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        full.bind(("", CLOSED_PORT))
        knock("a", "b", 30)
        overflow = int(run_in("b", "tail", "-n1", "/proc/net/udp").split()[-1])
        assert 0 < overflow < 30
        wait_drops(daemon, "b", "SOCKET_RCVBUFF", overflow)
        before = drops(daemon, "b")
    # What was never read has UDP's scratch word where its device was, and names no socket.
    assert drops(daemon, "b") == before
    counting.check_socket_drops(daemon, "a", "b")

    before = drops(daemon, "a")
    run_in("a", "tc", "qdisc", "add", "dev", "net1", "root", "pfifo", "limit", "0")
    knock("a", "b", 7)
    new = {reason: count for reason, count in drops(daemon, "a").items() - before.items()}
    assert new in ({"QDISC_DROP": 7}, {"QDISC_DROP_GENERIC": 7}, {"QDISC_DROP_OVERLIMIT": 7})


def test_a_firewalls_drops_count_where_the_route_leads_through_the_link(daemon, pair):
    ip("link set lo up", "a")
    run_in("a", "iptables", "-A", "OUTPUT", "-p", "udp", "-j", "DROP")
    for target in "abbab":
        with pytest.raises(PermissionError):
            knock("a", target, 1)
    assert drops(daemon, "a")["NETFILTER_DROP"] == 3


def test_counts_outlast_the_daemon_and_start_anew_for_the_next_pod(daemon, pair, pods):
    start = casts(daemon.metrics(), "b", "receive")
    assert casts(daemon.metrics(), "b", "transmit") == [0, 1], "its announcement"
    for number, end in enumerate((daemon.stop, daemon.kill), start=1):
        old, = drop_programs(daemon)
        knock("a", "b", 10)
        end()
        knock("a", "b", 5)
        carry("a", "b", ALL_HOSTS, 4)
        carry("a", "b", BROADCAST, 3)
        daemon.start()
        wait_drops(daemon, "b", "NO_SOCKET", 15 * number)
        assert casts(daemon.metrics(), "b", "receive") == [4 * number, start[1] + 3 * number]
        wait_for(lambda: not bpf.program_exists(old), "the old program to go")

    daemon.ctl("detach", "b")
    assert 'pod="b"' not in daemon.metrics()
    pods("c")
    assert daemon.devices()["dev1"]["workload"] == "_local/c"
    assert "NO_SOCKET" not in drops(daemon, "c")
    assert casts(daemon.metrics(), "c", "receive") == [0, 0]


def test_the_first_releases_counts_carry_on(daemon, pair):
    counting.check_upgrade(daemon, "a", "b")


def test_bulk_tcp_counts_as_its_segments(daemon, pair):
    # veth merges only what its peer could not send in one piece.
    run_in("wire", "ethtool", "-K", "port1", "tso", "off")
    run_in("b", "ethtool", "-K", "net1", "gro", "on")
    with closing(bpf.Tally()) as sent, closing(bpf.Tally()) as received:
        counting.add_filters("a", sent, priority=2, handle=1)
        counting.add_filters("b", received, priority=2, handle=1)
        before = daemon.metrics()
        counting.check_bulk_tcp(daemon, "a", "b", 16 << 20)
        segments = grown(before, daemon.metrics(), "a").transmit_packets
        assert sent.read()[3] < segments / 2, "no GSO"
        assert received.read()[1] < segments, "no GRO"


def reload_sizes(daemon, on):
    daemon.configure(settings(on))
    daemon.ctl("reload")
    names = ["vfplug_rx_sizes", "vfplug_tx_sizes"] if on else ["vfplug_receive", "vfplug_transmit"]
    wait_for(lambda: all(bpf.tcx_programs("net1", pod) in (names, None) for pod in "ab")
             and daemon.metrics().count("packet_size_bytes_count") == 4 * on, "the other programs")


def test_packet_sizes_follow_reloads_and_no_packet_is_missed(daemon, pair):
    assert "packet_size" not in daemon.metrics()
    reload_sizes(daemon, True)
    before = daemon.metrics()
    for size in (60, 64, 65, 512, 513, 1514):
        carry("a", "b", BROADCAST, 1, size)
    with Flow(netns_path("a"), netns_path("b")) as flow:
        flow.sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 1000)
        flow.sender.send(bytes(10100))
        assert [len(flow.receiver.recv(2000)) for _ in range(11)] == [1000] * 10 + [100]

    text = daemon.metrics()
    expected = {"64": 2, "128": 1, "256": 1, "512": 1, "1024": 1, "1518": 11}
    for pod, way in (("a", "transmit"), ("b", "receive")):
        assert sizes(text, pod, way) == expected
        assert sample(text, f"vfplug_{way}_packet_size_bytes_count", pod=pod) == 17
        assert sample(text, f"vfplug_{way}_packet_size_bytes_sum", pod=pod) == getattr(
            grown(before, text, pod), f"{way}_bytes")

    with Flow(netns_path("a"), netns_path("b")) as flow, meanwhile(flow):
        for on in (False, True) * 3:
            reload_sizes(daemon, on)
    after = daemon.metrics()
    assert counts(after, "a") == counts(text, "a").plus(sent=flow.sent)
    assert counts(after, "b") == counts(text, "b").plus(received=flow.sent)
    assert sizes(after, "a", "transmit")["1518"] == 11


def test_counters_go_with_a_device_that_disappears_or_leaves_its_pool(daemon, wire):
    def wait_pinned(*names):
        wait_for(lambda: {pin.name for pin in daemon.bpf_dir.glob("counters/*")} == set(names),
                 f"counters on just {names}")

    # More than there are jobs for at once, so that the core forgets some before their turn.
    names = wire.plug_many(6)
    if bpf.tcx_programs(names[0]) is None:
        pytest.skip("without tcx, a device on the host has no counters")
    daemon.start(config())
    wait_pinned(*names)
    for name in names[1:]:
        ip(f"link set {name} group 5")
    ip("link delete group 5")
    wait_pinned("dev0")
    wire.plug("dev1")
    wait_pinned("dev0", "dev1")

    daemon.configure(config(pools=[{**POOL, "selectors": {"ifNames": ["dev1"]}}]))
    daemon.ctl("reload")
    wait_pinned("dev1")
    wait_for(lambda: not bpf.tcx_programs("dev0"), "dev0 to lose its programs")
    assert list(daemon.devices()) == ["dev1"]


def test_the_drop_program_ends_with_the_last_attachment_and_its_daemon(daemon, pair):
    program, = drop_programs(daemon)
    daemon.ctl("detach", "a")
    assert drop_programs(daemon) == [program]
    daemon.ctl("detach", "b")
    assert not (daemon.bpf_dir / "drops").exists()
    daemon.kill()
    wait_for(lambda: not bpf.program_exists(program), "the program to go")


def test_the_drop_program_ends_with_its_pins(daemon, pair):
    program, = drop_programs(daemon)
    daemon.stop()
    assert bpf.program_exists(program)
    shutil.rmtree(daemon.bpf_dir)
    wait_for(lambda: not bpf.program_exists(program), "the program to go")


def test_another_daemon_leaves_the_counts_alone(daemon, pair):
    with closing(Daemon()) as other:
        other.start({"pools": [], "policies": []})
        knock("a", "b", 6)
        assert "vfplug_drops_total" not in other.metrics()
    knock("a", "b", 1)
    wait_drops(daemon, "b", "NO_SOCKET", 7)


def test_a_second_daemon_is_refused_the_bpf_directory(daemon, pair):
    with closing(Daemon()) as other:
        other.configure({"pools": [], "policies": []})
        refused = run("timeout", "20", *other.words()[:-1], daemon.bpf_dir, check=False)
    assert f"another vfplugd is already running with {daemon.bpf_dir}" in refused.stderr
    assert refused.returncode == 1
    assert_counts_on(daemon)


def assert_counts_on(daemon):
    before = daemon.metrics()
    carry("a", "b", BROADCAST, 3)
    assert grown(before, daemon.metrics(), "b").receive_packets == 3


def is_served(daemon, pod):
    return sample(daemon.metrics(), "vfplug_receive_packets_total", pod=pod) is not None


def test_counters_whose_pins_are_removed_are_left_out_until_the_next_pod(daemon, pair, pods):
    if bpf.tcx_programs("net1", "b") is None:
        pytest.skip("a tc filter needs no pin")
    shutil.rmtree(daemon.bpf_dir / "counters/dev1")
    wait_for(lambda: not is_served(daemon, "b"), "the series to go")
    assert not is_served(daemon, "b") and is_served(daemon, "a")
    assert daemon.log().count("no longer counted") == 1

    daemon.stop()
    daemon.start()
    assert not is_served(daemon, "b") and daemon.log().count("no longer counted") == 2
    daemon.ctl("detach", "b")
    daemon.attach("b", "net=b")
    wait_announced(daemon)
    assert is_served(daemon, "b")


def test_a_counter_that_lost_one_program_counts_on(daemon, pair):
    if bpf.tcx_programs("net1", "b") is None:
        pytest.skip("a tc filter needs no pin")
    (daemon.bpf_dir / "counters/dev1/ingress").unlink()
    wait_for(lambda: is_served(daemon, "b") and "no longer counted" in daemon.log(), "its return")
    wait_for(lambda: is_served(daemon, "b"), "the series")
    assert_counts_on(daemon)


def test_counters_that_are_detached_and_still_pinned_are_left_out(daemon, pair):
    if bpf.tcx_programs("net1", "b") is None:
        pytest.skip("a tc filter has no link")
    # A new daemon checks at its first scrape.
    daemon.stop()
    for side in ("ingress", "egress"):
        bpf.detach_pinned(daemon.bpf_dir / "counters/dev1" / side)
    daemon.start()
    wait_for(lambda: not is_served(daemon, "b"), "the series to go")
    assert is_served(daemon, "a") and daemon.log().count("no longer counted") == 1


def test_counters_outlast_an_unmount(daemon, wire, pods):
    wire.plug_many(2)
    below = os.stat("/sys/fs/bpf").st_dev
    run("mount", "-t", "bpf", "bpf", "/sys/fs/bpf")
    try:
        daemon.start(settings())
        pods("a", "b")
        assert "busy" in run("umount", "/sys/fs/bpf", check=False).stderr
    finally:
        if os.stat("/sys/fs/bpf").st_dev != below:
            run("umount", "--lazy", "/sys/fs/bpf")
    assert not daemon.bpf_dir.exists()
    assert_counts_on(daemon)


def test_without_btf_all_else_is_served(daemon, wire, pods):
    wire.plug_many(2)
    run("mount", "-t", "tmpfs", "none", "/sys/kernel/btf")
    try:
        daemon.start(settings())
        wait_for(lambda: "drops will not be counted: this kernel has no BTF" in daemon.log(),
                 "the warning")
    finally:
        run("umount", "/sys/kernel/btf")
    pods("a", "b")
    before = daemon.metrics()
    knock("a", "b", 3)

    wait_for(lambda: grown(before, daemon.metrics(), "b").receive_packets == 3, "the datagrams")
    assert "vfplug_drops_total" not in daemon.metrics()
