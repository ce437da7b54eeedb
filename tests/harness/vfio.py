# SPDX-License-Identifier: Apache-2.0
"""The lab's VFs on vfio-pci, as the kernel reports them."""
from pathlib import Path
from typing import BinaryIO

from harness.lab import Vf
from harness.net import Json
from harness.shell import run, wait_for

VFIO = "vfio-pci"
DEFAULT_DRIVER = "igbvf"


def load_module() -> None:
    """For a daemon that does not run under the unit."""
    run("modprobe", VFIO)


def vfio_pool(name: str, *vfs: Vf, **settings: object) -> Json:
    """Its `drivers` selector holds only for a VF that is described by its default driver."""
    return {"name": name, "deviceType": VFIO, **settings,
            "selectors": {"drivers": [DEFAULT_DRIVER], "pciAddresses": [vf.address for vf in vfs]}}


def group_node(vf: Vf) -> Path:
    return Path("/dev/vfio", (vf.sysfs / "iommu_group").resolve(strict=True).name)


def open_group(vf: Vf) -> BinaryIO:
    """Holds the group as a DPDK process does."""
    return group_node(vf).open("rb", buffering=0)


def override(vf: Vf) -> str:
    return (vf.sysfs / "driver_override").read_text().strip().replace("(null)", "")


def bind_by_hand(vf: Vf, driver: str = "") -> None:
    """As dpdk-devbind or driverctl would. Without a driver, back to its default one."""
    (vf.sysfs / "driver_override").write_text(f"{driver}\n")
    if vf.driver():
        (vf.sysfs / "driver/unbind").write_text(vf.address)
    Path("/sys/bus/pci/drivers_probe").write_text(vf.address)


def wait_given_back(*vfs: Vf) -> None:
    wait_for(lambda: all(vf.host_name() == vf.name for vf in vfs), f"the links of {vfs}", 60)
    assert [(vf.driver(), override(vf)) for vf in vfs] == [(DEFAULT_DRIVER, "")] * len(vfs)


def give_back(*vfs: Vf) -> None:
    """For the end of a test, with the daemon stopped."""
    for vf in vfs:
        if vf.driver() != DEFAULT_DRIVER:
            bind_by_hand(vf)
    wait_given_back(*vfs)
