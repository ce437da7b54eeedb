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
from harness.shell import run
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
