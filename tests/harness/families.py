# SPDX-License-Identifier: Apache-2.0
"""What a daemon is asked to do with each family of the stand-in, and what counts as restored."""
from functools import partial
from pathlib import Path
from typing import Optional

from harness import standin, veth
from harness.bench import MAC, Bench
from harness.daemon import Daemon
from harness.net import Json, Namespaces, fingerprint, ip_json, links
from harness.shell import run
from harness.uevents import Binds

GUID = "02:00:00:00:00:00:00:10"
GROUP_MTU = 2044
ZERO_MAC = "00:00:00:00:00:00"
COMMON: Json = {"vlan": 100, "vlanQoS": 3, "spoofChk": True, "maxTxRate": 200,
                "linkState": "enable"}

# Every setting that a family takes from the PF's side. Those with a link are all here.
SETTINGS: dict[str, Json] = {
    "mlx5": {**COMMON, "minTxRate": 100, "trust": True},
    "ice": {**COMMON, "minTxRate": 100, "vlanProto": "802.1ad"},
    "i40e": {**COMMON, "spoofChk": False, "trust": True},
    "bnxt": {**COMMON, "minTxRate": 100, "vlanProto": "802.1ad"},
    "ib": {"linkState": "enable"},
    "idpf": {},
    "unknown": {**COMMON, "minTxRate": 100, "trust": True},
    "vm": {},
    "netvsc": {},
}


def pool(cards: standin.Cards, vfs: list[standin.Vf]) -> Json:
    """Without its name."""
    whole = {"mode": "hostDevice"} if cards.family in standin.CLOUD_FAMILIES else {}
    if cards.family == "netvsc":
        return {"selectors": {"ifNames": [vf.master_name() for vf in vfs]}, **whole}
    return {"selectors": {"pciAddresses": [vf.address for vf in vfs]}, **whole,
            "isRdma": all(vf.rdma_name() for vf in vfs)}


def level_link(link: Json) -> None:
    """Takes out what IPoIB changes by itself: its queue pair, and an MTU above its group's."""
    if link["link_type"] == "infiniband":
        link.update(address=link["address"][12:], mtu=min(link["mtu"], GROUP_MTU))


def level_settings(settings: Json, vf: standin.Vf, link_mac: Optional[str]) -> Json:
    """Intel's and Broadcom's PFs report the link's MAC also where none was set."""
    bound = vf.knob("mac_bound")
    if vf.pf.family in ("ice", "i40e", "bnxt") and not bound and settings["address"] == link_mac:
        settings = {**settings, "address": ZERO_MAC}
    return {**settings, "bound": bound}


def look(vf: standin.Vf) -> Json:
    """All that a release must restore."""
    link = fingerprint(name) if (name := vf.master_name() or vf.host_name()) else None
    if link:
        level_link(link)
    hca = Path("/sys/class/infiniband", rdma_name) if (rdma_name := vf.rdma_name()) else None
    return {"link": link, "driver": vf.driver(),
            "settings": level_settings(vf.settings(), vf, link["address"] if link else None),
            "rdma": hca and {"name": hca.name, "guid": (hca / "node_guid").read_text()}}


class FamilyBench(Bench):
    """Its pool has the first VF of the first card."""

    def __init__(self, daemon: Daemon, namespaces: Namespaces, cards: standin.Cards) -> None:
        self.vf = cards.vfs[0]
        self.settings = SETTINGS.get(cards.family, {})
        self.binds = Binds(self.vf.address)
        super().__init__(daemon, namespaces, {"name": "fast", **pool(cards, [self.vf])},
                         self.settings, {})
        full = self.config["policies"][0]["interfaces"][0]
        if cards.family == "ib":
            full["guid"] = GUID
        if cards.family in ("ib", "idpf", *standin.CLOUD_FAMILIES):
            del full["mac"]
        self.mac = full.get("mac")

    def start(self) -> None:
        """The baseline is what the VF has once the pool has taken it in, with a GUID if need be."""
        super().start()
        self.daemon.wait_all_free(1)
        run("udevadm", "settle")
        self.looks = {device: partial(look, self.vf) for device in self.daemon.devices()}
        self.take_baselines()
        self.binds.count()
        self.binds.seen = 0

    def is_on_host(self, device: str) -> bool:
        return (self.vf.master_name() or self.vf.host_name()) is not None

    def assert_settings(self, device: str) -> None:
        held = self.vf.settings()
        if "linkState" in self.settings:
            assert held["link_state"] == self.settings["linkState"]
        if "vlan" in self.settings:
            assert (held["vlan_list"][0]["vlan"], held["vlan_list"][0]["qos"], held["address"],
                    held["rate"], held["spoofchk"], held["trust"]) == (
                self.settings["vlan"], self.settings["vlanQoS"], MAC,
                {"max_tx": self.settings["maxTxRate"], "min_tx": self.settings.get("minTxRate", 0)},
                self.settings["spoofChk"], self.settings.get("trust", False))

    def assert_owned(self, netns: str, count: int = 1) -> None:
        super().assert_owned(netns, count)
        assert standin.can_send(netns, vlan=self.settings.get("vlan", 0))
        if self.vf.pf.family == "ib":
            assert ip_json("link show dev net1", netns)[0]["address"].endswith(GUID)
        if self.vf.pf.family in ("ice", "bnxt"):
            assert self.vf.knob("mac_bound")

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.binds.close()


class EfaBench(FamilyBench):
    """With no link, a workload has nothing to set or to soil."""

    def __init__(self, daemon: Daemon, namespaces: Namespaces, cards: standin.Cards) -> None:
        super().__init__(daemon, namespaces, cards)
        self.config["policies"] = [veth.policy("full")]

    def assert_owned(self, netns: str, count: int = 1) -> None:
        workload, = self.settle()["workloads"]
        assert workload["interfaces"][0]["rdma"]["device"] == self.vf.rdma_name()
        assert self.leased(netns) == [self.vf.address] and not links(netns)
