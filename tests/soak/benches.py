# SPDX-License-Identifier: Apache-2.0
"""The two kinds of device that the soak runs on."""
import socket
from abc import ABC, abstractmethod
from pathlib import Path

from harness import families, lab, standin
from harness.net import Json
from harness.shell import wait_for
from soak import Finding, kernel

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

    @abstractmethod
    def replace(self, identities: set[str]) -> list[str]:
        """Plugs in new devices for some that are being destroyed, and returns their identities."""

    def close(self) -> None:
        pass


class VethBench(Bench):
    """Every other device is up and has an address on the host."""

    pool = {"name": "soak", "mode": "hostDevice", "selectors": {"ifNames": ["dev*"]}}
    mortal = True
    round_seconds = 0.15
    tuning = {**TUNING, "ethtool": {**FEATURES, "channels": {"rx": 2}}}
    tuned = {**TUNED, "channels.rx": 2}

    def __init__(self, home: Path, count: int) -> None:
        self.wire = home / "wire"
        self.numbers: dict[str, int] = {}
        self.identities = set()
        self.last_index = 1000
        kernel.mount_new_netns(self.wire)
        self.plug(list(range(count)))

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
        kernel.ip_batch(*commands)
        with kernel.in_netns(self.wire):
            kernel.ip_batch(*(f"link set port{number} up" for number in numbers))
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
                 interval=0.005)
        self.identities -= identities
        return self.plug(numbers)

    def close(self) -> None:
        kernel.unmount_netns(self.wire)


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
        kernel.ip_batch(*(f"link set {vf.name} {state}" for vf in vfs for state in ("up", "down")))
        self.places = {(vf.pf.name, vf.index): vf.address for vf in vfs}
        self.identities = set(self.places.values())

    def settings(self, edition: int) -> Json:
        return {**super().settings(edition), "vlan": 100 + edition, "trust": True,
                "spoofChk": False, "maxTxRate": 100,
                **({"vrf": {"name": "blue"}} if edition else {})}

    def pf_side(self, links: list[kernel.Link]) -> dict[str, Json]:
        return {self.places[link.name, vf["vf"]]: vf for link in links
                for vf in link.shown.get("vfinfo_list", []) if (link.name, vf["vf"]) in self.places}

    def replace(self, identities: set[str]) -> list[str]:
        raise Finding(f"leaked device: {identities} have not come back")


class StandinBench(VfBench):
    PER_PF = 2
    round_seconds = 1.0
    bonds = 0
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
