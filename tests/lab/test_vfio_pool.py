# SPDX-License-Identifier: Apache-2.0
"""A VF is on vfio-pci for as long as it is in such a pool, whatever happens meanwhile."""
import signal
from itertools import zip_longest
from typing import Iterator

import pytest

from harness import lab, vfio
from harness.bench import ipam, leased_addresses
from harness.containers import local_policy
from harness.daemon import Daemon, fault_points
from harness.net import Json, Namespaces, links
from harness.shell import run, wait_for

MAC = "02:00:00:00:00:10"
SETTINGS = {"pool": "fast", "vlan": 100, "mac": MAC, "trust": True, "spoofChk": False,
            "maxTxRate": 200}
POLICY = local_policy("full", **SETTINGS)
LINK_POOL = {"name": "fast", "selectors": {"pfNames": ["ens1"]}}


class Rig:
    """The first of ens1's two VFs is in the pool."""

    def __init__(self, daemon: Daemon, namespaces: Namespaces) -> None:
        vfio.load_module()
        lab.ENS2.bring_up()
        self.daemon = daemon
        self.vf, self.other = lab.ENS1.ensure_vfs(2)
        self.baseline = self.vf.settings()
        self.store = daemon.home / "host-local"
        self.config: Json = {"pools": [vfio.vfio_pool("fast", self.vf)], "policies": [POLICY]}
        namespaces.add("a")

    def start(self) -> None:
        self.daemon.start(self.config)

    def reload(self, config: Json) -> None:
        self.daemon.configure(config)
        self.daemon.ctl("reload")

    def attach(self) -> None:
        self.daemon.attach("a", "net=full")
        self.assert_leased()

    def assert_leased(self) -> None:
        assert self.vf.driver() == vfio.VFIO
        assert self.vf.settings() == {
            **self.baseline, "address": MAC, "vlan_list": [{"vlan": 100}], "trust": True,
            "spoofchk": False, "rate": {"max_tx": 200, "min_tx": 0}, "tx_rate": 200}

    def assert_free(self) -> None:
        self.daemon.wait_device(self.vf.address, "free")
        assert (self.vf.driver(), self.vf.settings()) == (vfio.VFIO, self.baseline)
        assert not self.daemon.leases()
        wait_for(lambda: not leased_addresses(self.store), "the address to be freed")

    def wait_reason(self, state: str, text: str) -> None:
        def reached() -> bool:
            device = self.daemon.devices().get(self.vf.address, {})
            return device.get("state") == state and text in device.get("reason", "")
        wait_for(reached, f"{self.vf} to be {state} with '{text}'")

    def kill_at(self, point: str, *words: str) -> None:
        print(f"kill at {point}")
        self.daemon.set_faults(f"kill {point}")
        assert self.daemon.ctl(*words, check=False).returncode == 1
        assert self.daemon.wait_exit() == -signal.SIGKILL
        self.daemon.set_faults()
        self.daemon.start()


@pytest.fixture
def rig(daemon: Daemon, namespaces: Namespaces) -> Iterator[Rig]:
    own = Rig(daemon, namespaces)
    yield own
    if daemon.process and daemon.process.poll() is None:
        daemon.stop()
    if own.vf.settings()["vlan_list"] != own.baseline["vlan_list"]:
        lab.ENS1.set_num_vfs(0)
    else:
        vfio.give_back(own.vf, own.other)


def test_a_vf_is_bound_until_it_leaves_its_pool_even_over_a_restart(rig: Rig) -> None:
    rig.start()
    rig.assert_free()
    assert (rig.other.driver(), vfio.override(rig.vf)) == (vfio.DEFAULT_DRIVER, "")
    rig.daemon.stop()
    assert rig.vf.driver() == vfio.VFIO
    rig.start()
    rig.assert_free()

    # What a kill in the middle of a bind leaves.
    rig.daemon.kill()
    (rig.vf.sysfs / "driver_override").write_text(vfio.VFIO)
    (rig.vf.sysfs / "driver/unbind").write_text(rig.vf.address)
    rig.start()
    rig.assert_free()

    rig.attach()
    rig.reload({"pools": [LINK_POOL], "policies": [POLICY]})
    rig.daemon.wait_device(rig.other.address, "free")
    rig.assert_leased()
    rig.daemon.ctl("detach", "a")
    vfio.wait_given_back(rig.vf)
    rig.daemon.wait_all_free(2)
    rig.daemon.attach("a", "net=full")
    link = links("a")["net1"]
    assert (link["parentdev"], link["address"]) == (rig.vf.address, MAC)
    rig.daemon.ctl("detach", "a")

    rig.reload(rig.config)
    wait_for(lambda: rig.vf.driver() == vfio.VFIO, "the second bind")
    rig.daemon.kill()
    rig.daemon.start({})
    vfio.wait_given_back(rig.vf)


def test_an_open_group_keeps_the_vf_taken_and_bound(rig: Rig) -> None:
    rig.start()
    rig.attach()
    with vfio.open_group(rig.vf):
        assert rig.daemon.ctl("detach", "a", check=False).returncode == 1
        rig.daemon.kill()
        rig.start()
        rig.wait_reason("releasing", "still has")
        rig.assert_leased()
    rig.assert_free()

    with vfio.open_group(rig.vf):
        assert "still has" in rig.daemon.attach("a", "net=full", check=False).stderr
        assert rig.vf.settings() == rig.baseline
        rig.reload({})
        wait_for(lambda: "cannot take it from vfio-pci: process" in rig.daemon.log(), "the refusal")
        assert rig.vf.driver() == vfio.VFIO
    vfio.wait_given_back(rig.vf)


def test_a_vf_that_another_has_bound_is_left_alone(rig: Rig) -> None:
    vfio.bind_by_hand(rig.vf, vfio.VFIO)
    rig.daemon.start({"pools": [LINK_POOL], "policies": [POLICY]})
    rig.wait_reason("unavailable", "bound to VFIO")
    rig.daemon.attach("a", "net=full")
    assert links("a")["net1"]["parentdev"] == rig.other.address
    rig.daemon.ctl("detach", "a")

    # A vfio pool takes it as it is, and leaves it so.
    rig.reload({"pools": [{**LINK_POOL, "deviceType": vfio.VFIO}], "policies": [POLICY]})
    rig.assert_free()
    wait_for(lambda: rig.other.driver() == vfio.VFIO, "the other VF to be bound")
    rig.reload({})
    vfio.wait_given_back(rig.other)
    assert (rig.vf.driver(), vfio.override(rig.vf)) == (vfio.VFIO, vfio.VFIO)


def test_a_vf_in_use_on_the_host_is_bound_only_once_it_is_idle(rig: Rig) -> None:
    run("ip", "address", "add", "192.0.2.9/24", "dev", rig.vf.name)
    try:
        rig.start()
        rig.wait_reason("unavailable", "in use")
        assert rig.vf.driver() == vfio.DEFAULT_DRIVER
    finally:
        run("ip", "address", "flush", "dev", rig.vf.name, check=False)
    rig.assert_free()


def test_a_vfio_pool_remakes_its_vfs_and_needs_no_default_driver(rig: Rig) -> None:
    def pool(count: int) -> Json:
        return {"pools": [{**LINK_POOL, "deviceType": vfio.VFIO, "numVfs": count}]}

    autoprobe = lab.ENS1.sysfs / "sriov_drivers_autoprobe"
    rig.daemon.start(pool(2))
    rig.daemon.wait_all_free(2)
    autoprobe.write_text("0")
    try:
        rig.reload(pool(3))
        rig.daemon.wait_all_free(3, 60)
        assert [vf.driver() for vf in lab.ENS1.vfs()] == [vfio.VFIO] * 3
        rig.reload({})
        wait_for(lambda: not list(rig.daemon.runtime_dir.glob("vfio/*")), "the VFs to be let go")
        assert [vf.driver() for vf in lab.ENS1.vfs()] == [None] * 3
    finally:
        autoprobe.write_text("1")
        lab.ENS1.ensure_vfs(2)


def test_a_leased_vf_is_bound_again_and_one_with_a_damaged_lease_is_reset(
        rig: Rig, namespaces: Namespaces) -> None:
    rig.start()
    rig.attach()
    rig.daemon.stop()
    vfio.give_back(rig.vf)
    rig.start()
    wait_for(lambda: "net1 is back" in rig.daemon.log(), "the VF to be put back")
    rig.assert_leased()

    rig.daemon.kill()
    rig.daemon.leases()[0].write_text("")
    namespaces.delete("a")
    with vfio.open_group(rig.vf):
        rig.start()
        assert "still has" in rig.daemon.ctl("repair", check=False).stderr
        rig.assert_leased()
    rig.daemon.ctl("repair")
    rig.baseline["address"] = "00:00:00:00:00:00"
    rig.assert_free()


def test_a_kill_at_each_step_of_a_vfio_vf_leaks_nothing(rig: Rig) -> None:
    """A point is before its step, so between them these leave every state that such a VF has."""
    attach = [f"attach/{step}" for step in ("vfio", "vf", "mac", "ipam", "commit")]
    release = [f"release/{step}" for step in ("ipam", "mac", "vf", "vfio", "record", "close")]
    assert {*attach, *release} <= set(fault_points())
    rig.config["policies"] = [local_policy("full", ipam=ipam(rig.store), **SETTINGS)]
    rig.start()
    for attach_point, release_point in zip_longest(attach, release):
        if attach_point:
            rig.kill_at(attach_point, "attach", "--netns=/run/netns/a", "--name=a",
                        "--label=net=full")
            rig.assert_free()
        rig.attach()
        assert len(leased_addresses(rig.store)) == 1
        rig.kill_at(release_point, "detach", "a")
        rig.assert_free()
    rig.attach()
    rig.daemon.kill()
    rig.start()
    rig.daemon.wait_workload("_local/a", "ready")
    rig.assert_leased()
    rig.daemon.ctl("detach", "a")
    rig.assert_free()
