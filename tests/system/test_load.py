# SPDX-License-Identifier: Apache-2.0
"""What other links, dead namespaces and one pod's mess cost, counted in scans and requests."""
import socket
import struct
from collections import Counter
from contextlib import closing, suppress

import pytest

from harness.daemon import Daemon
from harness.net import ip, links
from harness.netns_socket import socket_in
from harness.shell import run, wait_for
from harness.veth import config

RTM_DELLINK, RTMGRP_LINK, IFLA_GROUP, SO_RCVBUFFORCE = 17, 1, 27, 33
UPPERS = 600


class TalkativeDaemon(Daemon):
    def words(self):
        return [*super().words(), "--debug"]


@pytest.fixture
def daemon(isolated):
    with closing(TalkativeDaemon()) as own:
        yield own


def batch(commands, netns=None):
    run("ip", *(["-n", netns] if netns else []), "-batch", "-", stdin="\n".join(commands),
        timeout=120)


def deleted_groups(events):
    """How many links of each group the queued events say were deleted."""
    groups = Counter()
    events.setblocking(False)
    with suppress(BlockingIOError):
        while event := events.recv(1 << 16):
            offset = 32 if struct.unpack_from("=H", event, 4)[0] == RTM_DELLINK else len(event)
            while offset < len(event):
                length, kind = struct.unpack_from("=HH", event, offset)
                if kind == IFLA_GROUP:
                    groups[struct.unpack_from("=I", event, offset + 4)[0]] += 1
                offset += (length + 3) & ~3
    return groups


@pytest.mark.parametrize("place", ["a", "nested"])
def test_many_uppers_go_in_a_few_groups_and_other_links_stay(daemon, wire, namespaces, place):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    namespaces.add("nested")
    batch(["link add eth0 group 9 type veth peer name eth1", "link add own link eth0 type macvlan"],
          place)
    batch((f"link add over{n} link net1 netns {place} type macvlan" for n in range(UPPERS)), "a")
    ip("link set over0 group 9", place)

    with socket_in(place, socket.AF_NETLINK, socket.SOCK_RAW) as events:
        events.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 25)
        events.bind((0, RTMGRP_LINK))
        daemon.ctl("detach", "a")
        groups = deleted_groups(events)

    assert {name: link["group"] for name, link in links(place).items()} == {
        "eth0": "9", "eth1": "default", "own": "default"}
    assert sorted(count for group, count in groups.items() if group) == [88, 256, 256]
    daemon.wait_all_free(1)


def scans(daemon):
    return daemon.log().count("scanned ")


def test_other_links_bring_no_scan_until_they_bear_on_a_pool(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    before = scans(daemon)
    for number in range(15):
        pod = namespaces.add(f"pod{number}")
        ip(f"link add other{number} up type veth peer name eth0 netns {pod}")
        ip("link set eth0 up", pod)
        ip(f"address add 198.51.100.{number + 1}/32 dev other{number}")
        ip(f"route add 203.0.113.{number}/32 dev other{number}")
        if number > 0:
            ip(f"link delete other{number}")
            namespaces.delete(pod)
    # The slow timer may have come, and the start may have left one.
    assert scans(daemon) - before <= 2

    ip("link set other0 down")
    ip("link set other0 name dev9")
    daemon.wait_device("dev9", "free")
    for make in ("link add over link dev9 type macvlan",
                 "link add over type vxlan id 1 dev dev9 dstport 4789"):
        ip(make)
        wait_for(lambda: "over above it" in daemon.devices()["dev9"].get("reason", ""), "the upper")
        ip("link delete over")
        daemon.wait_device("dev9", "free")
    ip("link delete dev9")
    wait_for(lambda: "dev9" not in daemon.devices(), "the device to go")


def test_recovery_looks_through_the_namespaces_once_for_all_that_died(daemon, wire, namespaces):
    devices = wire.plug_many(6)
    daemon.start(config())
    pods = [namespaces.add(f"pod{number}") for number in range(len(devices))]
    for pod in pods:
        daemon.attach(pod, "net=fast")
    daemon.kill()
    ip(f"link set net1 netns {namespaces.add('nested')}", pods[0])
    for pod in pods:
        namespaces.delete(pod)
    wait_for(lambda: len(links(wire.NETNS)) == 2, "the veths to die")

    daemon.start()

    wait_for(lambda: not daemon.leases(), "the releases")
    daemon.wait_all_free(1)
    assert daemon.log().count("took a snapshot of ") == 1
    assert daemon.log().count("the device no longer exists") == len(devices) - 1
