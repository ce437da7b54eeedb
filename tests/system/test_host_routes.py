# SPDX-License-Identifier: Apache-2.0
"""Leasing dev0 costs the host nothing that its own link, up0, carries."""
import pytest

from harness.control import begin_attach, paused, wait_paused
from harness.net import ip, links
from harness.veth import config

NET, NET6 = "198.51.100.0/24", "2001:db8:9::/48"
MULTIPATH = f"route add {NET} nexthop via 192.0.2.1 nexthop via 192.0.2.129"
MULTIPATH6 = f"route add {NET6} nexthop via 2001:db8:1::1 weight 3 nexthop via 2001:db8:2::1"


def bring_up(name: str, *addresses: str) -> None:
    ip(f"link set {name} addrgenmode none up")
    for address in addresses:
        ip(f"address add {address} dev {name}" + (" nodad" if ":" in address else ""))


def routing() -> list[str]:
    shown = ip("route show table all") + ip("nexthop show")
    return sorted(line.replace("linkdown", "").strip() for line in shown.splitlines())


@pytest.fixture
def host(wire, namespaces):
    bring_up(wire.plug(), "192.0.2.2/25", "2001:db8:1::2/64")
    bring_up(wire.plug("up0"), "192.0.2.130/25", "2001:db8:2::2/64")
    namespaces.add("a")


def group(first: str, second: str, net: str, protocol: str = "static") -> list[str]:
    return [f"nexthop add id 1 via {first} dev dev0 proto {protocol}",
            f"nexthop add id 2 via {second} dev up0 proto {protocol}",
            f"nexthop add id 3 group 1/2 proto {protocol}",
            f"route add {net} nhid 3 proto {protocol}"]


TIES = {
    "multipath": ([MULTIPATH], f"route replace {NET} via 192.0.2.129", f"route {NET} with"),
    "dead hop": ([MULTIPATH, "link set dev0 down"], f"route del {NET}",
                 f"route {NET} with"),
    "dead IPv6 hop": ([MULTIPATH6, "link set dev0 down"], f"route del {NET6}",
                      f"route {NET6} with"),
    "source": ([f"route add {NET} via 192.0.2.129 src 192.0.2.2"],
               f"route replace {NET} via 192.0.2.129", f"route {NET} needs its address 192.0.2.2"),
    "source on a link that is down": (
        ["link set dev0 down", f"route add {NET} via 192.0.2.129 src 192.0.2.2 table 7"],
        "route flush table 7", f"route {NET} table 7 needs"),
    "IPv6 source": ([f"route add {NET6} via 2001:db8:2::1 src 2001:db8:1::2"], f"route del {NET6}",
                    f"route {NET6} needs its address 2001:db8:1::2"),
    "group": (group("192.0.2.1", "192.0.2.129", NET), "nexthop del id 1",
              f"route {NET} uses it through nhid 3"),
    "IPv6 group": (group("2001:db8:1::1", "2001:db8:2::1", NET6), "nexthop del id 1",
                   f"route {NET6} uses it through nhid 3"),
    "unused nexthop": (["nexthop add id 1 dev dev0"], "nexthop del id 1", "nexthop object 1"),
    "encap": ([f"route add {NET} encap ip id 1 dst 192.0.2.1 dev dev0"], f"route del {NET}",
              f"route {NET} has an encap"),
    "vxlan": (["link add tie up type vxlan id 4 dev dev0 dstport 4789", f"route add {NET} dev tie"],
              "link del tie", "vxlan tie above it"),
}


@pytest.mark.parametrize("kind", TIES)
def test_link_stays_while_its_move_would_take_a_route_from_the_host(host, daemon, kind):
    ties, untie, reason = TIES[kind]
    daemon.start(config())
    try:
        # The route comes after the device was chosen, so only the last look can see it.
        with paused(daemon, "attach/record"):
            attach = begin_attach(daemon, "a")
            wait_paused(daemon)
            for command in ties:
                ip(command)
        assert reason in attach.answer().get("error", "")
        assert reason in daemon.wait_device("dev0", "unavailable")["reason"]
        assert links("a") == {}
        daemon.stop()
        daemon.start()
        assert reason in daemon.devices()["dev0"]["reason"]
    finally:
        ip(untie, check=False)
    daemon.wait_device("dev0", "free")
    daemon.attach("a", "net=fast")
    assert list(links("a")) == ["net1"]
    daemon.ctl("detach", "a")
    assert daemon.devices()["dev0"]["state"] == "free"


def test_status_follows_a_route_with_no_attach(host, daemon):
    daemon.start(config())
    ip(MULTIPATH)
    daemon.wait_device("dev0", "unavailable")
    # The kernel drops the route, and does not say so.
    ip("link del up0")
    daemon.wait_device("dev0", "free")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_ipv6_multipath_goes_on_over_the_other_links_and_comes_back(host, daemon, wire, namespaces,
                                                                    order):
    bring_up(wire.plug("dev1"), "2001:db8:3::2/64")
    ip(f"{MULTIPATH6} nexthop via 2001:db8:3::1 weight 2")
    before = routing()
    daemon.start(config())
    daemon.attach("a", "net=fast")
    daemon.attach(namespaces.add("b"), "net=fast")
    assert "dev up0" in ip("route get 2001:db8:9::1")

    for name in order:
        daemon.kill()
        daemon.start()
        daemon.ctl("detach", name)
    daemon.wait_all_free(2)
    assert routing() == before


def test_route_whose_source_is_on_another_pooled_link_keeps_both(host, daemon, wire):
    bring_up(wire.plug("dev1"), "203.0.113.2/24")
    ip(f"route add {NET} via 192.0.2.1 src 192.0.2.130")
    before = routing()
    daemon.start(config())
    daemon.attach("a", "net=fast")
    assert "dev0" not in links()
    daemon.ctl("detach", "a")
    assert routing() == before

    ip(f"route replace {NET} via 192.0.2.1 src 203.0.113.2")
    assert f"route {NET} needs its address" in daemon.wait_device("dev1", "unavailable")["reason"]
    assert "an address of dev1" in daemon.wait_device("dev0", "unavailable")["reason"]


def test_nexthops_of_a_routing_daemon_are_left_to_it(host, daemon):
    for command in group("192.0.2.1", "192.0.2.129", NET, "zebra"):
        ip(command)
    daemon.start(config())
    daemon.attach("a", "net=fast")
    assert "dev up0" in ip("route get 198.51.100.9")
    daemon.ctl("detach", "a")
    assert daemon.devices()["dev0"]["state"] == "free"
