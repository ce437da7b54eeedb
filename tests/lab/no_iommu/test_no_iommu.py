# SPDX-License-Identifier: Apache-2.0
"""A whole NIC on vfio-pci, in a guest that was booted with LAB_CMDLINE=intel_iommu=off."""
from pathlib import Path

from harness import lab, vfio
from harness.containers import local_policy
from harness.daemon import Daemon
from harness.net import Json, Namespaces
from harness.shell import wait_for

MODE = Path("/sys/module/vfio/parameters/enable_unsafe_noiommu_mode")
NIC = lab.ENS2


def config(consent: bool) -> Json:
    return {"pools": [{"name": "nic", "mode": "hostDevice", "selectors": {"ifNames": [NIC.name]},
                       "deviceType": vfio.VFIO, "allowNoIommu": consent}],
            "policies": [local_policy("nic", pool="nic")]}


def test_it_takes_the_consent_of_both_the_pool_and_the_kernel(
        daemon: Daemon, namespaces: Namespaces) -> None:
    def wait_refused(reason: str) -> None:
        wait_for(lambda: reason in daemon.devices()[NIC.address].get("reason", ""), reason)
        assert (NIC.sysfs / "driver").resolve().name == "igb"

    def doctor() -> str:
        return daemon.ctl("doctor", "--config", daemon.config_file, check=False).stdout

    assert not (NIC.sysfs / "iommu_group").exists(), "boot with LAB_CMDLINE=intel_iommu=off"
    vfio.load_module()
    MODE.write_text("N")
    daemon.start(config(True))
    wait_refused("enable_unsafe_noiommu_mode=1")
    assert "no-IOMMU mode is off" in doctor()
    MODE.write_text("Y")
    daemon.wait_device(NIC.address, "free", 60)
    assert "all of this node's memory" in doctor()

    daemon.attach(namespaces.add("a"), "net=nic")
    node, = Path("/dev/vfio").glob("noiommu-*")
    daemon.kill()
    daemon.start()
    assert str(node) in daemon.wait_workload("_local/a", "ready")["interfaces"][0]["nodes"]
    with node.open("rb", buffering=0):
        assert daemon.ctl("detach", "a", check=False).returncode == 1
    daemon.wait_device(NIC.address, "free")

    daemon.configure(config(False))
    daemon.ctl("reload")
    wait_refused("has no IOMMU group")
    MODE.write_text("N")
