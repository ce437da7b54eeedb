# SPDX-License-Identifier: Apache-2.0
"""Devices come and go, also under a running workload."""
import pytest

from harness.bench import VethBench, leased_addresses
from harness.daemon import Daemon, sample
from harness.net import Namespaces, addresses, ip, links
from harness.shell import run, wait_for
from harness.veth import Wire, policy


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    return VethBench(daemon, namespaces, wire)


def ping_and_count(bench: VethBench, count: int) -> float:
    run("ip", "netns", "exec", "a", "ping", "-c", count, "-i", "0.01", "-w", "10", "192.0.2.254")
    return sample(bench.daemon.metrics(), "vfplug_transmit_packets_total", pod="a") or 0


def test_recreated_link_comes_back_with_its_name_mac_and_address(bench: VethBench) -> None:
    # With no MAC in the policy, the one to keep is that of the link that has gone.
    bench.config["policies"].append(policy("plain", addresses=["192.0.2.9/24"]))
    bench.start()
    device = bench.attach("a", "plain")
    before = links("a")["net1"]
    counted = ping_and_count(bench, 20)
    ip("link delete net1", "a")
    bench.replug_unseen(device)
    wait_for(lambda: addresses(links("a").get("net1", {"addr_info": []})), "net1 to be back")
    bench.settle()
    after = links("a")["net1"]
    assert (after["address"], addresses(after)) == (before["address"], addresses(before))
    assert ping_and_count(bench, 2) >= counted + 2
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_workload_is_degraded_and_keeps_its_address_while_its_device_is_gone(
        bench: VethBench) -> None:
    bench.start()
    device = bench.attach("a")
    held = leased_addresses(bench.store)
    bench.daemon.kill()
    ip("link delete net1", "a")
    bench.daemon.start()
    assert "disappeared" in bench.daemon.wait_workload("_local/a", "degraded")["reason"]
    assert leased_addresses(bench.store) == held
    bench.replug_unseen(device)
    bench.assert_owned("a")
    assert leased_addresses(bench.store) == held


def test_release_of_a_device_that_is_gone_frees_its_address(bench: VethBench) -> None:
    bench.start()
    device = bench.attach("a")
    ip("link delete net1", "a")
    bench.daemon.ctl("detach", "a")
    assert device not in bench.daemon.devices()
    bench.replug(device)
    bench.daemon.wait_all_free(2)
    bench.assert_clean("a")


def test_device_that_vanishes_during_its_release_is_not_quarantined(bench: VethBench) -> None:
    bench.start()
    device = bench.attach("a")
    bench.daemon.set_faults("pause release/move")
    with bench.in_background("detach", "a") as detach:
        bench.wait_paused()
        ip("link delete net1", "a")
        bench.daemon.set_faults()
        assert detach.communicate()[1] == ""
    assert device not in bench.daemon.devices() and not leased_addresses(bench.store)


def test_new_link_that_the_host_uses_is_not_put_into_the_workload(bench: VethBench) -> None:
    bench.start()
    device = bench.attach("a")
    ip("link add uplink type bridge")
    try:
        with bench.frozen():
            ip("link delete net1", "a")
            bench.replug(device)
            ip(f"link set {device} master uplink")
        assert "enslaved" in bench.daemon.wait_workload("_local/a", "degraded")["reason"]
        assert links()[device]["master"] == "uplink"
    finally:
        ip("link delete uplink")
    bench.assert_owned("a")


def test_link_that_leaves_with_no_event_on_the_host_is_noticed(bench: VethBench) -> None:
    # With no address to announce, only the link check looks at it again.
    bench.config["policies"].append(policy("quiet"))
    bench.start()
    bench.daemon.attach(bench.namespaces.add("a"), "net=quiet")
    bench.attach("b")
    ip(f"link set net1 netns {bench.namespaces.add('nested')}", "a")
    assert "left" in bench.daemon.wait_workload("_local/a", "degraded", timeout=90)["reason"]
    assert bench.daemon.workloads()["_local/b"]["state"] == "ready"
