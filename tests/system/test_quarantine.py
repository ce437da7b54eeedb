# SPDX-License-Identifier: Apache-2.0
"""A device that does not read back as its baseline is withheld until it does."""
import pytest

from harness.bench import VethBench, leased_addresses
from harness.daemon import Daemon, sample
from harness.net import Namespaces, addresses, ip, links
from harness.shell import wait_for
from harness.workload import Workload
from harness.veth import Wire


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    return VethBench(daemon, namespaces, wire, count=1)


def quarantine(bench: VethBench, fault: str = "skip release/attributes") -> str:
    """Returns the reason that the status gives."""
    bench.daemon.set_faults(fault)
    result = bench.daemon.ctl("detach", "a", check=False)
    assert result.returncode == 1 and "dev0 is quarantined" in result.stderr
    device = bench.daemon.devices()["dev0"]
    assert device["state"] == "quarantined"
    return str(device["reason"])


def test_quarantined_device_is_withheld_with_its_reason(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    reason = quarantine(bench)
    assert "mtu" in reason and links()["dev0"]["mtu"] == 1400
    metrics = bench.daemon.metrics()
    assert sample(metrics, "vfplug_device_quarantined", device="dev0", pool="fast",
                  reason="not_restored") == 1
    assert sample(metrics, "vfplug_pool_devices", pool="fast", state="quarantined") == 1
    assert "quarantined" in bench.refusal("b")
    assert not leased_addresses(bench.store)


@pytest.mark.parametrize("step, act, named", [
    ("programs", "xdp", "XDP"), ("mac", "mac", "MAC"), ("attributes", "features", "feature"),
    ("attributes", "alias", "alias"), ("move", "alias", "not")])
def test_undo_that_did_nothing_is_caught_by_reading_back(bench: VethBench, step: str, act: str,
                                                         named: str) -> None:
    bench.start()
    bench.attach("a", "bare")
    Workload("a").do(act)
    assert named in quarantine(bench, f"skip release/{step}")
    bench.daemon.set_faults()
    bench.daemon.ctl("repair")
    bench.assert_clean("a")


def test_quarantine_outlasts_a_restart_and_ends_by_repair(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    reason = quarantine(bench)
    bench.daemon.kill()
    bench.daemon.start()
    assert "quarantined" in bench.refusal("b")
    wait_for(lambda: bench.daemon.devices()["dev0"]["reason"] == reason, "the reason to be back")
    failed = bench.daemon.ctl("repair", "dev0", check=False)
    assert failed.returncode == 1 and reason in failed.stderr

    bench.daemon.set_faults()
    bench.daemon.ctl("repair")
    assert bench.daemon.devices()["dev0"]["state"] == "free"
    assert sample(bench.daemon.metrics(), "vfplug_device_quarantined") is None
    bench.assert_clean("a")
    bench.attach("b")
    bench.assert_owned("b")


def test_name_taken_on_the_host_is_retried_until_it_is_free(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    ip("link add dev0 type bridge")
    squatter = bench.looks["dev0"]()
    assert "taken its name" in quarantine(bench, "")
    assert not links("a") and not leased_addresses(bench.store)
    assert bench.looks["dev0"]() == squatter
    assert list(bench.daemon.devices()) == ["dev0"]

    ip("link delete dev0")
    bench.daemon.wait_device("dev0", "free")
    bench.assert_clean("a")


def test_link_that_cannot_be_taken_out_stops_using_its_address(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    assert "injected fault" in quarantine(bench, "fail release/move")
    assert addresses(links("a")["net1"]) == leased_addresses(bench.store) == []
    bench.daemon.set_faults()
    bench.daemon.ctl("repair")
    bench.assert_clean("a")


def test_node_is_drained_by_cordon_and_detach_all(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    bench.daemon.ctl("cordon", "fast")
    bench.assert_owned("a")
    bench.daemon.ctl("detach", "--all")
    bench.daemon.kill()
    bench.daemon.start()
    assert "cordoned" in bench.refusal("b")
    bench.daemon.ctl("uncordon", "fast")
    bench.assert_clean("a")
