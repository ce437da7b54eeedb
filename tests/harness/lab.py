# SPDX-License-Identifier: Apache-2.0
"""The lab's two igb cards and their VFs, as the kernel reports them."""
import json
from pathlib import Path
from typing import Optional

from harness.daemon import ROOT
from harness.net import Json, fingerprint, ip, ip_json
from harness.shell import run, wait_for

PCI_DEVICES = Path("/sys/bus/pci/devices")
MAX_VFS = 7


class Vf:
    """A VF that exists. `address` is its id in the daemon's status."""

    def __init__(self, pf: "Pf", index: int) -> None:
        self.pf = pf
        self.index = index
        self.address = (pf.sysfs / f"virtfn{index}").resolve(strict=True).name
        self.sysfs = PCI_DEVICES / self.address
        # What udev calls it.
        self.name = f"{pf.name}v{index}"

    def __repr__(self) -> str:
        return f"{self.name} ({self.address})"

    def host_name(self) -> Optional[str]:
        """The name of its link, or None while the host has none."""
        return next((link.name for link in self.sysfs.glob("net/*")), None)

    def driver(self) -> Optional[str]:
        link = self.sysfs / "driver"
        return link.resolve().name if link.exists() else None

    def settings(self) -> Json:
        """What the PF holds for it: address, vlan_list, rate, spoofchk, trust and so on."""
        settings: Json = ip_json(f"link show dev {self.pf.name}")[0]["vfinfo_list"][self.index]
        return settings

    def fingerprint(self) -> Json:
        """All that a release must restore, in a form to compare."""
        name = self.host_name()
        return {"link": fingerprint(name) if name else None, "settings": self.settings(),
                "driver": self.driver()}


class Pf:
    def __init__(self, name: str, address: str) -> None:
        self.name = name
        self.address = address
        self.sysfs = PCI_DEVICES / address

    def __repr__(self) -> str:
        return self.name

    def num_vfs(self) -> int:
        return int((self.sysfs / "sriov_numvfs").read_text())

    def vfs(self) -> list[Vf]:
        return [Vf(self, index) for index in range(self.num_vfs())]

    def set_num_vfs(self, count: int) -> None:
        """Does not wait for udev. The VFs stay as they are if their number is right."""
        present = self.num_vfs()
        if present == count:
            return
        if present and count:
            (self.sysfs / "sriov_numvfs").write_text("0")
        (self.sysfs / "sriov_numvfs").write_text(str(count))

    def has_carrier(self) -> bool:
        return "LOWER_UP" in ip_json(f"link show dev {self.name}")[0]["flags"]

    def bring_up(self) -> None:
        ip(f"link set {self.name} up")

    def settle(self) -> list[Vf]:
        """Waits for carrier, and until udev has named every VF. They must all be on the host."""
        wait_for(self.has_carrier, f"carrier on {self.name}")
        vfs = self.vfs()
        wait_for(lambda: all(vf.host_name() == vf.name for vf in vfs), f"udev to name {vfs}", 60)
        run("udevadm", "settle")
        return vfs

    def ensure_vfs(self, count: int, fresh: bool = False) -> list[Vf]:
        """Exactly that many settled VFs. Those that are there are kept, unless `fresh`."""
        self.bring_up()
        if fresh or any(vf.host_name() != vf.name for vf in self.vfs()):
            self.set_num_vfs(0)
        self.set_num_vfs(count)
        return self.settle()

    def set_cable(self, plugged: bool) -> None:
        """Returns when the driver has noticed, if the PF is up."""
        run(ROOT / "tests/lab/qmp", "set_link", json.dumps({"name": self.name, "up": plugged}))
        if "UP" in ip_json(f"link show dev {self.name}")[0]["flags"]:
            wait_for(lambda: self.has_carrier() == plugged, f"{self.name} to notice its cable")


ENS1 = Pf("ens1", "0000:41:00.0")
ENS2 = Pf("ens2", "0000:81:00.0")
PFS = (ENS1, ENS2)


def ensure_vfs(count: int, fresh: bool = False) -> list[Vf]:
    """That many VFs on each PF, those of ens1 first."""
    for pf in PFS:
        pf.bring_up()
    return [vf for pf in PFS for vf in pf.ensure_vfs(count, fresh)]


def all_vfs() -> dict[str, Vf]:
    """The VFs that exist now, by PCI address."""
    return {vf.address: vf for pf in PFS for vf in pf.vfs()}


def fingerprints() -> dict[str, Json]:
    return {address: vf.fingerprint() for address, vf in all_vfs().items()}
