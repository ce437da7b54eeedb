# SPDX-License-Identifier: Apache-2.0
"""VFs, their PF and the host change while workloads run."""
import shutil
from contextlib import closing
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness.bench import MAC, VF_SETTINGS, Container, VfBench
from harness.daemon import ROOT, Daemon, sample
from harness.lab import ENS1, ENS2, Pf
from harness.net import Namespaces, addresses, ip, links
from harness.shell import run, wait_for

PEER = "192.0.2.254"
RULES = Path("/run/udev/rules.d/70-vfplug.rules")


@pytest.fixture
def bench(namespaces: Namespaces, daemon: Daemon) -> Iterator[VfBench]:
    with closing(VfBench(daemon, namespaces)) as own:
        yield own


@pytest.fixture
def peer(namespaces: Namespaces) -> Iterator[None]:
    """An address across the wire, on the policies' VLAN."""
    ENS1.bring_up()
    vf = ENS2.ensure_vfs(ENS2.num_vfs() or 1)[0]
    ip(f"link set {vf.name} netns {namespaces.add('peer')}")
    try:
        ip(f"link set ens2 vf 0 vlan {VF_SETTINGS['vlan']}")
        ip(f"address add {PEER}/24 dev {vf.name}", "peer")
        ip(f"link set {vf.name} up", "peer")
        yield
    finally:
        ip(f"link set {vf.name} netns 1", "peer")
        ip("link set ens2 vf 0 vlan 0")


def ping_and_count(bench: VfBench, count: int) -> float:
    run("ip", "netns", "exec", "a", "ping", "-c", count, "-i", "0.05", "-w", "30", PEER)
    return sample(bench.daemon.metrics(), "vfplug_transmit_packets_total", pod="a") or 0


def reload_pool(bench: VfBench, **settings: object) -> None:
    bench.config["pools"][0].update(settings)
    bench.daemon.configure(bench.config)
    bench.daemon.ctl("reload")


@pytest.mark.usefixtures("peer")
def test_vf_recreated_under_a_workload_comes_back_as_it_was(bench: VfBench) -> None:
    del bench.config["policies"][0]["interfaces"][0]["mac"]
    bench.start()
    bench.attach("a")
    before = links("a")["net1"]
    counted = ping_and_count(bench, 20)

    ENS1.set_num_vfs(0)
    bench.daemon.wait_workload("_local/a", "degraded")
    ENS1.set_num_vfs(2)
    bench.daemon.wait_workload("_local/a", "ready", timeout=60)
    after = links("a")["net1"]
    assert after["ifindex"] != before["ifindex"]
    assert (after["address"], after["mtu"], addresses(after)) \
        == (before["address"], before["mtu"], addresses(before))
    bench.assert_settings(bench.vf.address)
    assert ping_and_count(bench, 2) >= counted + 2
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_pf_without_carrier_gets_no_new_workload(bench: VfBench,
                                                 pull_cable: Callable[[Pf], None]) -> None:
    bench.start()
    pull_cable(ENS1)
    assert "no carrier" in bench.daemon.wait_device(bench.vf.address, "unavailable")["reason"]
    assert "no carrier" in bench.refusal("a", "bare")
    reload_pool(bench, requireCarrier=False)
    bench.attach("a", "bare")
    reload_pool(bench, requireCarrier=True)
    assert "net1 has no carrier" in bench.daemon.wait_workload("_local/a", "degraded")["reason"]
    ENS1.set_cable(True)
    bench.daemon.wait_workload("_local/a", "ready")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_num_vfs_waits_until_nobody_uses_a_vf(bench: VfBench) -> None:
    def assert_held_back_by(address: str) -> None:
        wait_for(lambda: f"{address} is in use" in
                 bench.daemon.status()["pools"][0].get("reason", ""), f"a wait for {address}")
        assert ENS1.num_vfs() == 2 and bench.binds.count() == 0
    other = ENS1.vfs()[1]
    bench.start()
    bench.attach("a", "bare")
    reload_pool(bench, selectors={"pfNames": ["ens1#0"]}, numVfs=1)
    assert_held_back_by(bench.vf.address)

    # A VF that no pool selects, first in a namespace that vfplug knows nothing of.
    ip(f"link set {other.name} netns {bench.namespaces.add('foreign')}")
    bench.daemon.ctl("detach", "a")
    assert_held_back_by(other.address)
    bench.daemon.stop()
    ip(f"link set {other.name} netns 1", "foreign")
    ip(f"address add 203.0.113.1/24 dev {other.name}")
    try:
        bench.daemon.start()
        assert_held_back_by(other.address)
    finally:
        ip(f"address delete 203.0.113.1/24 dev {other.name}")
    wait_for(lambda: ENS1.num_vfs() == 1 and bench.binds.count() == 1, "the new number of VFs", 60)
    bench.daemon.wait_all_free(1, timeout=60)


def test_vf_in_a_workload_stays_in_the_inventory_over_a_restart(bench: VfBench) -> None:
    bench.start()
    bench.attach("a")
    bench.daemon.kill()
    bench.daemon.start()
    bench.assert_owned("a")
    pool = bench.daemon.status()["pools"][0]
    assert (pool["total"], pool["free"]) == (1, 0)
    assert bench.daemon.devices()[bench.vf.address]["host_name"] == bench.vf.name


def test_mac_that_another_vf_of_the_pf_has_is_refused(bench: VfBench) -> None:
    bench.start()
    ip(f"link set ens1 vf 1 mac {MAC}")
    try:
        assert "in use by VF 1" in bench.refusal("a")
    finally:
        ip("link set ens1 vf 1 mac 00:00:00:00:00:00")
    bench.assert_clean("a")


def test_late_teardown_does_not_reset_the_next_workloads_vf(bench: VfBench) -> None:
    bench.start()
    with closing(Container(bench.daemon, "former")) as former:
        former.hook("createRuntime", "bare")
        assert not bench.is_on_host(bench.vf.address)
    bench.daemon.wait_all_free(1)
    bench.attach("a")
    former.hook("poststop", "bare")
    bench.daemon.ctl("detach", "former", check=False)
    bench.assert_owned("a")


def test_enslaved_vf_is_refused(bench: VfBench) -> None:
    bench.start()
    ip("link add uplink type bridge")
    try:
        ip(f"link set {bench.vf.name} master uplink")
        assert "enslaved to uplink" in bench.refusal("a")
        assert links()[bench.vf.name]["master"] == "uplink"
    finally:
        ip("link delete uplink")
    bench.daemon.wait_all_free(1)


@pytest.fixture
def network_manager(bench: VfBench) -> Iterator[None]:
    RULES.parent.mkdir(exist_ok=True)
    shutil.copy(ROOT / "packaging/udev" / RULES.name, RULES)
    try:
        run("udevadm", "control", "--reload")
        run("udevadm", "trigger", "--settle", *(f"/sys/class/net/{vf.name}"
                                                for vf in ENS1.vfs() + ENS2.vfs()))
        run("systemctl", "start", "NetworkManager")
        yield
    finally:
        run("systemctl", "stop", "NetworkManager")
        RULES.unlink()
        run("udevadm", "control", "--reload")


@pytest.mark.usefixtures("network_manager")
def test_network_manager_leaves_a_returned_vf_alone(bench: VfBench) -> None:
    def is_unmanaged_by_udev() -> bool:
        return "udev rule" in run("nmcli", "--get-values", "GENERAL.REASON", "device", "show",
                                  bench.vf.name, check=False).stdout
    bench.start()
    bench.attach("a", "bare")
    bench.daemon.ctl("detach", "a")
    wait_for(is_unmanaged_by_udev, "NetworkManager to leave the VF alone")
    bench.assert_clean("a")

    # This time it returns to the host by itself, and is renamed on the host.
    bench.attach("a", "bare")
    bench.daemon.kill()
    bench.namespaces.delete("a")
    wait_for(bench.vf.host_name, "the VF to return to the host")
    bench.daemon.start()
    wait_for(is_unmanaged_by_udev, "NetworkManager to leave the VF alone")
    bench.assert_clean()
