# SPDX-License-Identifier: Apache-2.0
"""The two kinds of device that the soak runs on."""
import os
import socket
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path

from harness import busy_host, families, lab, standin
from harness.net import Json, addresses
from harness.shell import run, wait_for
from soak import PATIENCE_SECONDS, Finding, kernel, require

# What any link can be tuned to, and how that reads in its state.
TUNING: Json = {"txQueueLength": 700, "gsoMaxSegs": 70}
FEATURES: Json = {"features": {"gso": False}}
TUNED: Json = {"txqlen": 700, "gso_max_segs": 70, "gso": False}


class Bench(ABC):
    pool: Json
    # Whether a device is destroyed along with a namespace that nobody holds open.
    mortal: bool
    # About how long a round takes, so that a kill can be aimed into one.
    round_seconds: float
    identities: set[str]
    takes_macs = True
    # How many bonds it has room for. They and VRFs need modules, which only the lab may load.
    bonds = 0
    # Whether drift() does something.
    drifts = True
    # The first edition of the config is tuned, so that the second gets links that have been.
    tuning: Json = {**TUNING, "ethtool": FEATURES}
    tuned = TUNED

    def level(self, state: Json) -> None:
        """Takes out of a link's state what its driver changes by itself."""

    def settings(self, edition: int) -> Json:
        """What every interface gets under this edition of the config."""
        options = {"promiscuous": True, "allMulticast": True,
                   "neighbours": [{"address": "198.51.100.254", "mac": "02:00:00:00:00:ff"}]}
        return {"mtu": 1400 + edition, **(options if edition else self.tuning)}

    def pf_side(self, links: list[kernel.Link]) -> dict[str, Json]:
        """What the PFs among the links say of each VF."""
        return {}

    def check_bystanders(self) -> None:
        """The host has kept what is none of the daemon's business."""

    @abstractmethod
    def drift(self, identity: str, netns: Path, link: str) -> None:
        """Changes a leased device from outside its pod, in a way that the daemon must put back."""

    @abstractmethod
    def replace(self, identities: set[str]) -> list[str]:
        """Plugs in new devices for some that are being destroyed, and returns their identities."""

    def close(self) -> None:
        pass


class VethBench(Bench):
    """Every other device is up and has an address on the host. The host is busy: it has many
    addresses and routes on another link, and some come and go all the time."""

    pool = {"name": "soak", "mode": "hostDevice", "selectors": {"ifNames": ["dev*"]}}
    CHANGES = [*busy_host.ADDRESS_CHANGES,
               *(f"route {verb} 172.30.0.0/24 dev {busy_host.LINK}" for verb in ("add", "del"))]
    mortal = True
    round_seconds = 0.15
    tuning = {**TUNING, "ethtool": {**FEATURES, "channels": {"rx": 2}}}
    tuned = {**TUNED, "channels.rx": 2}

    def __init__(self, home: Path, count: int) -> None:
        self.wire = home / "wire"
        self.numbers: dict[str, int] = {}
        self.identities = set()
        # Far above those that the kernel gives to other links.
        self.last_index = 10 ** 9
        kernel.mount_new_netns(self.wire)
        self.plug(list(range(count)))
        self.busy = ExitStack()
        self.busy.enter_context(busy_host.crowded(addresses=16 * count, routes=160 * count))
        self.bystanders = self.list_bystanders()
        self.busy.enter_context(busy_host.changing(self.CHANGES, per_second=20))

    def list_bystanders(self) -> set[str]:
        links, routes = kernel.show(f"address show dev {busy_host.LINK}",
                                    f"route show dev {busy_host.LINK}")
        return {*addresses(links[0]), *(route["dst"] for route in routes)}

    def check_bystanders(self) -> None:
        lost = sorted(self.bystanders - self.list_bystanders())
        require(not lost, "robbed host", f"{len(lost)} addresses and routes are gone: {lost[:9]}")

    def drift(self, identity: str, netns: Path, link: str) -> None:
        """A veth has no PF, but it can turn up on the host."""
        with open(kernel.OWN_NETNS, "rb") as host, kernel.in_netns(netns):
            kernel.run_ip(f"link set dev {link} netns /proc/{os.getpid()}/fd/{host.fileno()}")

    def plug(self, numbers: list[int]) -> list[str]:
        commands, fresh = [], []
        for number in numbers:
            name = f"dev{number}"
            self.last_index += 2
            commands += [f"link add {name} index {self.last_index + 1} numrxqueues 4 type veth "
                         f"peer name port{number} index {self.last_index} netns {self.wire}",
                         f"link set {name} alias spare"]
            if number % 2:
                commands += [f"address add 198.51.100.{number}/32 dev {name}",
                             f"link set {name} up"]
            fresh.append(f"peer{self.last_index}")
        kernel.run_ip(*commands)
        with kernel.in_netns(self.wire):
            kernel.run_ip(*(f"link set port{number} group 7 up" for number in numbers))
        self.numbers.update(zip(fresh, numbers))
        self.identities.update(fresh)
        return fresh

    def replace(self, identities: set[str]) -> list[str]:
        numbers = sorted(self.numbers.pop(identity) for identity in identities)

        def destroyed() -> bool:
            with kernel.in_netns(self.wire):
                ports = {name for _, name in socket.if_nameindex()}
            return not any(f"port{number}" in ports for number in numbers)
        wait_for(destroyed, f"{identities}, which are not on the host, to be destroyed",
                 PATIENCE_SECONDS, interval=0.005)
        self.identities -= identities
        return self.plug(numbers)

    def close(self) -> None:
        # The end of a namespace removes its links only some time later.
        with kernel.in_netns(self.wire):
            run("ip", "link", "delete", "group", "7", check=False)
        kernel.unmount_netns(self.wire)
        self.busy.close()


class VfBench(Bench):
    PER_PF = 4
    pool = {"name": "soak", "selectors": {"pfNames": [pf.name for pf in lab.PFS]}}
    mortal = False
    round_seconds = 2.0
    bonds = PER_PF
    tuning = {**TUNING, "irqAffinity": "1",
              "ethtool": {**FEATURES, "rings": {"rx": 512}, "coalesce": {"rxUsecs": 100}}}
    tuned = {**TUNED, "irqs": ["1"] * 3, "rings.rx": 512, "coalesce.rxUsecs": 100}

    def __init__(self) -> None:
        vfs = lab.ensure_vfs(self.PER_PF)
        # A VF has interrupts to compare once it has been up.
        kernel.run_ip(*(f"link set {vf.name} {state}" for vf in vfs for state in ("up", "down")))
        self.places = {(vf.pf.name, vf.index): vf.address for vf in vfs}
        self.identities = set(self.places.values())

    def settings(self, edition: int) -> Json:
        return {**super().settings(edition), "vlan": 100 + edition, "trust": True,
                "spoofChk": False, "maxTxRate": 100,
                **({"vrf": {"name": "blue"}} if edition else {})}

    def pf_side(self, links: list[kernel.Link]) -> dict[str, Json]:
        return {self.places[link.name, vf["vf"]]: vf for link in links
                for vf in link.shown.get("vfinfo_list", []) if (link.name, vf["vf"]) in self.places}

    def drift(self, identity: str, netns: Path, link: str) -> None:
        (pf, index), = (place for place, address in self.places.items() if address == identity)
        kernel.run_ip(f"link set {pf} vf {index} vlan 999 spoofchk on")

    def replace(self, identities: set[str]) -> list[str]:
        raise Finding(f"leaked device: {identities} have not come back")


class StandinBench(VfBench):
    PER_PF = 2
    round_seconds = 1.0
    bonds = 0
    # Some families have no settings on a PF.
    drifts = False
    tuning = Bench.tuning
    tuned = Bench.tuned

    def __init__(self, family: str) -> None:
        # With GUIDs from the start, since the baselines are taken before the daemon runs.
        cards = standin.load(family, self.PER_PF, preset_guids=1)
        self.family = family
        self.vfs = {vf.channel.name if family == "netvsc" else vf.address: vf for vf in cards.vfs}
        self.places = {(vf.pf.name, vf.index): vf.address for vf in cards.vfs}
        self.identities = set(self.vfs)
        self.pool = {"name": "soak", **families.pool(cards, cards.vfs)}
        self.takes_macs = "vlan" in families.SETTINGS[family]

    def settings(self, edition: int) -> Json:
        settings = {"mtu": 1400 + edition, **families.SETTINGS[self.family],
                    **({} if edition else self.tuning)}
        return {**settings, "vlan": 100 + edition} if "vlan" in settings else settings

    def level(self, state: Json) -> None:
        families.level_link(state)

    def pf_side(self, links: list[kernel.Link]) -> dict[str, Json]:
        macs = {link.identity: link.shown.get("address") for link in links}
        return {identity: families.level_settings(settings, self.vfs[identity], macs.get(identity))
                for identity, settings in super().pf_side(links).items()}
