# SPDX-License-Identifier: Apache-2.0
"""The lab's two cards under the stand-in module, which docs/standins.md describes."""
import os
import select
import socket
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness import lab
from harness.daemon import ROOT
from harness.net import Json, ip_json
from harness.netns_socket import socket_in
from harness.shell import run, wait_for

MODULE = ROOT / "build/standin/standin.ko"
KNOBS = Path("/sys/kernel/debug/standin")
SRIOV_FAMILIES = ("mlx5", "ice", "i40e", "bnxt", "ib", "idpf", "unknown")
CLOUD_FAMILIES = ("vm", "netvsc", "efa")
FAMILIES = SRIOV_FAMILIES + CLOUD_FAMILIES

# While these exist, igb stays away, and udev neither renames RDMA devices nor loads the real
# drivers of their names. It also leaves iavf's random MACs alone, as on RHEL.
SETTINGS = {
    Path("/run/modprobe.d/standin.conf"): "blacklist igb\nblacklist igbvf\n",
    Path("/run/udev/rules.d/60-rdma-persistent-naming.rules"): "",
    Path("/run/udev/rules.d/90-rdma-hw-modules.rules"): "",
    Path("/run/systemd/network/50-standin.link"):
        "[Match]\nDriver=iavf\n[Link]\nNamePolicy=keep kernel slot path\n"
        "AlternativeNamesPolicy=slot path\nMACAddressPolicy=none\n",
}
TAINTED_BY_OOPS_OR_WARNING = 1 << 7 | 1 << 9

ETH_P_ALL, ETH_P_EXPERIMENT, ARPHRD_INFINIBAND = 3, 0x88b5, 32
SOL_PACKET, PACKET_AUXDATA, IFF_UP = 263, 8, 1
AUXDATA = struct.Struct("=IIIHHHH")
# A link may have no carrier for a while. Once frames leave it, a few are proof enough.
SEND_TRIES, FRAMES_TO_LOSE, SEND_INTERVAL_S = 100, 8, 0.05


def first_name(folder: Path) -> Optional[str]:
    return next((entry.name for entry in folder.glob("*")), None)


class Function:
    sysfs: Path
    knobs: Path

    def knob(self, name: str) -> int:
        return int((self.knobs / name).read_text())

    def set_knob(self, name: str, value: int) -> None:
        (self.knobs / name).write_text(str(int(value)))

    def rdma_name(self) -> Optional[str]:
        """The name of its RDMA device, or None while the host has none."""
        return first_name(self.sysfs / "infiniband")


class Vf(lab.Vf, Function):
    """Found by its place on the bus, since sysfs may not tie it to its PF."""

    pf: "Pf"

    def __init__(self, pf: "Pf", index: int) -> None:
        offset, stride = (int((pf.sysfs / f"sriov_{name}").read_text())
                          for name in ("offset", "stride"))
        device, function = divmod(offset + stride * index, 8)
        self.pf = pf
        self.index = index
        self.address = f"{pf.address[:-4]}{device:02x}.{function}"
        self.sysfs = lab.PCI_DEVICES / self.address
        self.knobs = pf.knobs / f"vf{index}"
        self.hidden_pf = pf.family in CLOUD_FAMILIES
        self.name = (self.host_name() or "") if self.hidden_pf else f"{pf.name}v{index}"
        self.channel = Path("/sys/bus/vmbus/devices/00000000-0000-0000-0000-0a570000"
                            f"{pf.number:02x}{index + 1:02x}")

    def master_name(self) -> Optional[str]:
        """The name of its netvsc link, or None while the host has none."""
        return first_name(self.channel / "net")

    def settings(self) -> Json:
        """Empty where no PF lists it."""
        listed: list[Json] = [] if self.hidden_pf else \
            ip_json(f"link show dev {self.pf.name}")[0].get("vfinfo_list", [])
        return listed[self.index] if listed else {}

    def rebind(self) -> None:
        driver = (self.sysfs / "driver").resolve(strict=True)
        for action in ("unbind", "bind"):
            (driver / action).write_text(self.address)
        run("udevadm", "settle")


class Pf(lab.Pf, Function):
    def __init__(self, family: str, number: int) -> None:
        super().__init__(f"{'ib' if family == 'ib' else 'en'}s{number}",
                         lab.PFS[number - 1].address)
        self.family = family
        self.number = number
        self.knobs = KNOBS / self.address

    def vfs(self) -> list[Vf]:  # type: ignore[override]
        return [Vf(self, index) for index in range(self.num_vfs())]

    def has_carrier(self) -> bool:
        return (self.sysfs / "net" / self.name / "carrier").read_text() == "1\n"

    def bring_up(self) -> None:
        if self.family not in CLOUD_FAMILIES:
            super().bring_up()

    def settle(self) -> list[Vf]:  # type: ignore[override]
        """Waits until udev has named every VF."""
        run("udevadm", "settle")
        return self.vfs()

    def set_cable(self, plugged: bool) -> None:
        """Returns when the PF's link has noticed. It must be up."""
        self.set_knob("carrier", plugged)
        if self.family not in CLOUD_FAMILIES:
            wait_for(lambda: self.has_carrier() == plugged, f"{self.name} to notice its cable")


@dataclass
class Cards:
    family: str
    pfs: list[Pf]
    # The first PF's come first.
    vfs: list[Vf]


def is_loaded() -> bool:
    return Path("/sys/module/standin").exists()


def unload() -> None:
    if not is_loaded():
        return
    for hold in KNOBS.glob("*/vf*/hold_probe"):
        if hold.read_text() != "0\n":
            hold.write_text("0")
    run("rmmod", "standin")


def is_igb_aside() -> bool:
    return any(path.exists() for path in SETTINGS)


def set_igb_aside() -> None:
    if is_igb_aside():
        return
    assert MODULE.exists(), "tests/lab/run builds the stand-in only for the default kernel"
    for path, text in SETTINGS.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    run("udevadm", "control", "--reload")
    for pf in lab.PFS:
        pf.set_num_vfs(0)
    # The stand-in's HCAs bear Soft-RoCE's driver id, and its module would remove them as its own.
    run("modprobe", "--remove", "igbvf", "igb", "rdma_rxe")
    run("modprobe", "--all", "ib_uverbs", "rdma_ucm")


def restore_igb() -> None:
    """Leaves the cards as after a boot."""
    unload()
    if not is_igb_aside():
        return
    for path in SETTINGS:
        path.unlink(missing_ok=True)
    run("udevadm", "control", "--reload")
    run("modprobe", "igb")
    wait_for(lambda: all((pf.sysfs / "net" / pf.name).exists() for pf in lab.PFS), "igb's links")
    run("udevadm", "settle")


def kernel_has_complained() -> bool:
    return bool(int(Path("/proc/sys/kernel/tainted").read_text()) & TAINTED_BY_OOPS_OR_WARNING)


def load(family: str, vfs: int | tuple[int, int] = 2, **knobs: int) -> Cards:
    """Fresh cards that are up, with these knobs set and then that many VFs on each. The kernel
    takes a second to remove a card's VFs, so leave them off the second if it needs none."""
    assert family in FAMILIES, f"there is no family {family}"
    unload()
    set_igb_aside()
    run("insmod", MODULE, f"family={family}")
    pfs = [Pf(family, number) for number in (1, 2)]
    for pf, count in zip(pfs, (vfs, vfs) if isinstance(vfs, int) else vfs):
        for name, value in knobs.items():
            pf.set_knob(name, value)
        pf.set_num_vfs(count)
    run("udevadm", "settle")
    for pf in pfs:
        pf.bring_up()
        if family not in CLOUD_FAMILIES and pf.knob("carrier"):
            wait_for(pf.has_carrier, f"carrier on {pf.name}")
    return Cards(family, pfs, [vf for pf in pfs for vf in pf.vfs()])


def far_link() -> str:
    """The second PF's link, or in a cloud that of its last VF on the host, which it sets up."""
    pf = lab.ENS2.sysfs
    places = [pf, *sorted(Path("/sys/bus/vmbus/devices").glob("*02??"), reverse=True),
              *sorted(pf.resolve().parent.glob("0000:81:*"), reverse=True)]
    name = next(name for place in places if (name := first_name(place / "net")))
    flags = Path("/sys/class/net", name, "flags")
    flags.write_text(hex(int(flags.read_text(), 16) | IFF_UP))
    return name


def tags_of(listener: socket.socket, mark: bytes) -> list[int]:
    """The VLAN of each waiting frame that has the mark."""
    tags = []
    while select.select([listener], [], [], 0)[0]:
        frame, extras, _, _ = listener.recvmsg(256, socket.CMSG_SPACE(AUXDATA.size))
        if mark in frame:
            tags.append(AUXDATA.unpack(extras[0][2])[5] & 0xfff)
    return tags


def listen(listener: socket.socket, link: str) -> socket.socket:
    listener.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
    listener.bind((link, ETH_P_ALL))
    return listener


def can_send(netns: str, link: str = "net1", vlan: int = 0) -> bool:
    """Whether a broadcast from the link's own address reaches the second card, in that VLAN."""
    mark = os.urandom(46)
    with listen(socket.socket(socket.AF_PACKET, socket.SOCK_RAW), far_link()) as far, \
            listen(socket_in(netns, socket.AF_PACKET, socket.SOCK_RAW), link) as near, \
            socket_in(netns, socket.AF_PACKET, socket.SOCK_DGRAM) as sender:
        # Without a destination, IPoIB sends to its broadcast group.
        ipoib = near.getsockname()[3] == ARPHRD_INFINIBAND
        sender.bind((link, ETH_P_EXPERIMENT))
        left = 0
        for _ in range(SEND_TRIES):
            if ipoib:
                sender.send(mark)
            else:
                sender.sendto(mark, (link, ETH_P_EXPERIMENT, 0, 0, b"\xff" * 6))
            select.select([far], [], [], SEND_INTERVAL_S)
            if tags := tags_of(far, mark):
                return tags[0] == vlan
            left += len(tags_of(near, mark))
            if left >= FRAMES_TO_LOSE:
                break
    return False
