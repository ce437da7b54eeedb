# SPDX-License-Identifier: Apache-2.0
"""Which links become devices, and which of those are offered."""
import pytest

from harness.control import begin_attach, paused, refused_attach, wait_paused
from harness.net import fingerprint, ip, links
from harness.veth import POOL, config, policy


def test_links_join_and_leave_their_pool_as_they_come_and_go(daemon, wire, namespaces):
    daemon.start(config())
    assert daemon.status()["pools"][0]["reason"] == "it selects no device"
    assert 'pool "fast" has no devices' in refused_attach(daemon, namespaces.add("a"), "net=fast")

    wire.plug_many(2)
    daemon.wait_all_free(2)
    ip("link delete dev0")
    ip("link set dev1 name other1")
    daemon.wait_all_free(0)
    ip("link set other1 name dev7")

    daemon.wait_device("dev7", "free")
    daemon.attach("a", "net=fast")
    assert list(links("a")) == ["net1"]


def test_a_link_can_be_had_as_soon_as_it_exists(daemon, wire, namespaces):
    daemon.start(config())
    namespaces.add("a")
    wire.plug()
    daemon.attach("a", "net=fast")
    assert list(links("a")) == ["net1"]


def test_a_device_belongs_to_the_first_pool_that_selects_it(daemon, wire, namespaces):
    wire.plug_many(2)
    first = {**POOL, "name": "first", "selectors": {"ifNames": "dev0", "drivers": "veth"}}
    nothing = {**POOL, "name": "nothing", "selectors": {"ifNames": "dev*", "drivers": "iavf"}}
    daemon.start(config(pools=[nothing, first, POOL]))

    assert {name: device["pool"] for name, device in daemon.devices().items()} == {
        "dev0": "first", "dev1": "fast"}
    daemon.attach(namespaces.add("a"), "net=fast")
    assert "exhausted" in refused_attach(daemon, namespaces.add("b"), "net=fast")
    assert list(links()) == ["dev0"]


@pytest.mark.parametrize("ties, untie, reason", [
    (["route add default dev dev0"], "route delete default", "default route"),
    (["-6 route add default dev dev0 table 9"], "-6 route flush table 9", "default route"),
    (["link add tie type bridge", "link set dev0 master tie"], "link delete tie",
     "enslaved to tie"),
    (["link add tie link dev0 type macvlan"], "link delete tie", "macvlan tie above it"),
    (["link add tie link dev0 netns wire type macvlan"], "-n wire link delete tie",
     "in another namespace"),
], ids=["default route", "IPv6 default route", "enslaved", "macvlan", "macvlan elsewhere"])
def test_a_link_that_the_host_uses_is_not_given_away(daemon, wire, namespaces, ties, untie, reason):
    ip(f"link set {wire.plug()} up")
    daemon.start(config())
    namespaces.add("a")
    try:
        # The tie comes after the device was chosen, so only the last look can see it.
        with paused(daemon, "attach/record"):
            attach = begin_attach(daemon, "a")
            wait_paused(daemon)
            for command in ties:
                ip(command)
            tied = fingerprint("dev0")

        assert reason in attach.answer().get("error", "")
        assert reason in daemon.wait_device("dev0", "unavailable")["reason"]
        assert links("a") == {}
        assert fingerprint("dev0") == tied
    finally:
        ip(untie, check=False)
    daemon.attach("a", "net=fast")
    assert list(links("a")) == ["net1"]


def test_a_device_without_carrier_waits_for_it(daemon, wire, namespaces):
    ip(f"link set {wire.plug()} up")
    daemon.start(config())
    ip("link set port0 down", wire.NETNS)

    assert daemon.wait_device("dev0", "unavailable")["reason"] == "it has no carrier"
    assert "no carrier" in refused_attach(daemon, namespaces.add("a"), "net=fast")
    ip("link set port0 up", wire.NETNS)

    daemon.wait_device("dev0", "free")
    daemon.attach("a", "net=fast")
    assert list(links("a")) == ["net1"]


def test_a_pool_can_do_without_carrier(daemon, wire, namespaces):
    ip(f"link set {wire.plug()} up")
    ip("link set port0 down", wire.NETNS)
    daemon.start(config(pools=[{**POOL, "requireCarrier": False}]))
    daemon.attach(namespaces.add("a"), "net=fast")
    assert "NO-CARRIER" in links("a")["net1"]["flags"]


def test_links_outside_the_pools_are_not_touched(daemon, wire, namespaces):
    wire.plug()
    # The name that the device has in the workload is free to use on the host.
    other = wire.plug("net1")
    ip(f"address add 192.0.2.9/24 dev {other}")
    before = fingerprint(other), links()[other]["ifindex"]
    daemon.start(config(policy(mtu=1400)))

    daemon.attach(namespaces.add("a"), "net=fast")
    assert "exhausted" in refused_attach(daemon, namespaces.add("b"), "net=fast")
    daemon.ctl("detach", "a")

    assert list(daemon.devices()) == ["dev0"]
    assert (fingerprint(other), links()[other]["ifindex"]) == before
    pins = " ".join(str(path.relative_to(daemon.bpf_dir)) for path in daemon.bpf_dir.rglob("*"))
    assert "dev0" in pins and other not in pins
