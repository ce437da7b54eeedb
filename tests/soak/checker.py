# SPDX-License-Identifier: Apache-2.0
"""Holds "nothing leaks" against the kernel, the stores and the API server.

The daemon's status says when to look, and can fail a run. It never passes one.
"""
import socket
from functools import partial
from typing import TYPE_CHECKING, Iterable, Optional, Sequence

from harness.net import Json
from harness.shell import wait_for
from soak import PATIENCE_SECONDS, eventually, kernel, require, stores
from soak.benches import Bench
from soak.pods import ClusterPod, Holding, Pod
from soak.subject import Subject

if TYPE_CHECKING:
    from soak.cluster import Cluster

# What an attach changes. The rest must reach a pod as it was before the first workload.
SET_BY_ATTACH = {"ifname", "altnames", "flags", "mtu", "address", "addresses"}
# What these keys of the config change besides.
SET_BY_KEY = {"promiscuous": {"promiscuity"}, "allMulticast": {"allmulti"},
              "vrf": {"master", "linkinfo"},
              "bond": {"master", "linkinfo", "inet6_addr_gen_mode"}}
FLAGS = {"promiscuous": "PROMISC", "allMulticast": "ALLMULTI"}


def differences(state: Json, wanted: Json) -> str:
    return ", ".join(f"{key} is {state.get(key)}, not {wanted.get(key)}"
                     for key in sorted({*state, *wanted}) if state.get(key) != wanted.get(key))


class Checker:
    def __init__(self, daemon: Subject, bench: Bench, cluster: Optional["Cluster"]) -> None:
        self.daemon = daemon
        self.cluster = cluster
        self.patience: float = PATIENCE_SECONDS
        self.bench = bench
        self.pods: list[Pod] = []
        self.replaced = 0
        host = kernel.list_links()
        self.baselines = {identity: link.state for identity, link in self.devices(host).items()}
        self.pf_baselines = bench.pf_side(host)
        self.pf_wanted: dict[str, list[Json]] = {}

    def devices(self, links: list[kernel.Link]) -> dict[str, kernel.Link]:
        found = {link.identity: link for link in links
                 if link.identity and link.identity in self.bench.identities}
        for link in found.values():
            link.read_state()
            self.bench.level(link.state)
        # The first leg stands for its bond.
        for bond in (link for link in links if link.kind == "bond"):
            for link in found.values():
                if link.name == f"{bond.name}a" and link.shown.get("master") == bond.name:
                    link.addresses = bond.addresses
        return found

    def devices_in(self, pod: Pod) -> dict[str, kernel.Link]:
        found = {}
        for netns in pod.namespaces():
            with kernel.in_netns(netns):
                found.update(self.devices(kernel.list_links()))
        return found

    def free_count(self) -> int:
        return len(self.bench.identities) - sum(pod.count for pod in self.pods)

    def wait_at_rest(self, undecided: Iterable[Pod] = (), awaited: Sequence[Pod] = ()) -> None:
        """Until the daemon has nothing under way, and lists no workload that has ended. Nobody is
        told when the `awaited` have their interfaces."""
        titles = {pod.title for pod in (*self.pods, *undecided, *awaited)}

        def at_rest() -> None:
            status = self.daemon.status()
            workloads = {workload["name"]: workload for workload in status["workloads"]}
            for device in status["devices"]:
                if device["state"] == "quarantined":
                    raise AssertionError(f"quarantine: {device}")
                require(device["state"] not in ("attaching", "releasing"), "no rest", str(device))
            for title, workload in workloads.items():
                require(title in titles and workload["state"] in ("ready", "degraded"), "no rest",
                        str(workload))
            for source in status["sources"] if self.cluster else []:
                require(source["connected"], "no rest", str(source))
            for pod in awaited:
                listed = workloads.get(pod.title, {"interfaces": []})
                require(sorted(each["name"] for each in listed["interfaces"]) == pod.links,
                        "no rest", f"{pod.name} is to have {pod.links}: {listed}")
        eventually(at_rest, self.patience)

    def wait_offered(self) -> None:
        """A device that is clean but never offered again has leaked too."""
        def offered() -> bool:
            return bool(self.daemon.status()["pools"][0]["free"] == self.free_count())
        wait_for(offered, f"{self.free_count()} devices to be offered", self.patience,
                 interval=self.bench.round_seconds / 30)

    def admit(self, pod: Pod, found: dict[str, kernel.Link], editions: set[int]) -> None:
        """Checks what a pod has been given, and from now on expects it to keep that. One that
        was relabelled must still have the interfaces that it was to keep."""
        pod.holdings = [holding for holding in pod.holdings if holding.link in pod.links]
        kept = {holding.identity for holding in pod.holdings}
        self.check_pod(pod, {identity: found[identity] for identity in kept & found.keys()})
        by_name = sorted(found.items(), key=lambda item: item[1].name)
        names = [link.name for _, link in by_name]
        require(names == pod.links, "incomplete pod",
                f"{pod.name} asked for {pod.count} interfaces and has {names}")
        allowed = [self.bench.settings(edition) for edition in editions]
        for index, (identity, link) in enumerate(by_name):
            if identity in kept:
                continue
            baseline = self.baselines[identity]
            keys = {key for settings in allowed if settings["mtu"] == link.state["mtu"]
                    for key in settings} | ({"bond"} if pod.bonded else set())
            changed = SET_BY_ATTACH.union(*(SET_BY_KEY.get(key, ()) for key in keys))
            flags = {"SLAVE"} if pod.bonded else {FLAGS[key] for key in keys & FLAGS.keys()}
            master = "net1" if pod.bonded else "blue" if "vrf" in keys else None
            require(link.state.get("master") == master, "incomplete pod",
                    f"{pod.name} has {link.state}")
            wanted = {**baseline, **{key: link.state[key] for key in changed & link.state.keys()},
                      **(self.bench.tuned if "ethtool" in keys else {}),
                      "flags": sorted({*baseline["flags"], "UP", *flags}),
                      "address": pod.macs[index] if pod.macs else baseline["address"]}
            require(link.state == wanted, "dirty device",
                    f"{identity} in {pod.name}: {differences(link.state, wanted)}")
            require(len(link.addresses) == (link.name != "net1b")
                    and link.state["mtu"] in [settings["mtu"] for settings in allowed],
                    "incomplete pod", f"{pod.name} has {link.state}")
            pod.holdings.append(Holding(identity, link.name, "".join(link.addresses)))
            self.pf_wanted[identity] = allowed
        pod.cookie = kernel.netns_cookie(pod.netns)
        if isinstance(pod, ClusterPod):
            self.check_rules(pod)
        self.pods.append(pod)

    def check_rules(self, pod: ClusterPod) -> None:
        """A pod outlives its live interfaces, which are the ones with source rules."""
        with kernel.in_netns(pod.netns):
            rules, = kernel.show("rule show")
        sources = sorted(rule["src"] for rule in rules if rule["src"] != "all")
        wanted = sorted(each.ip for each in pod.holdings if each.link not in pod.fixed_links)
        require(sources == wanted, "leaked rule", f"{pod.name} has {sources}, not {wanted}")

    def check_pod(self, pod: Pod, found: dict[str, kernel.Link]) -> None:
        held = sorted(holding.identity for holding in pod.holdings)
        require(sorted(found) == held, "robbed pod", f"{pod.name} has {sorted(found)}, not {held}")
        for holding in [] if pod.vandalised else pod.holdings:
            link = found[holding.identity]
            require("".join(link.addresses) == holding.address and "UP" in link.state["flags"],
                    "robbed pod", f"{pod.name} had {holding}, and now has {link.state}")

    def check_emptied(self, pod: Pod) -> None:
        for netns in pod.namespaces():
            with kernel.in_netns(netns):
                # Most have only loopback left, which takes no process to see.
                for link in kernel.list_links() if len(socket.if_nameindex()) > 1 else []:
                    require(link.identity not in self.bench.identities, "leaked device",
                            f"{link.identity} is still in {pod.name}")
                    require(link.kind != "macvlan", "dirty device",
                            f"{pod.name} still has a macvlan on a device that it has given back")
                    require(link.kind not in ("bond", "vrf"), "leaked link",
                            f"{pod.name} still has the {link.kind} {link.name}")

    def check_pods(self) -> None:
        for pod in self.pods:
            self.check_pod(pod, self.devices_in(pod))
        if self.cluster:
            self.cluster.check_blocks(self.pods)
            eventually(partial(self.cluster.check_statuses, self.pods), self.patience)

    def check_drained(self) -> None:
        self.bench.check_bystanders()
        eventually(partial(stores.check_unleased, self.daemon), self.patience)
        if self.cluster:
            eventually(self.cluster.check_no_blocks, self.patience)
            self.cluster.check_no_sandboxes()

    def wait_put_back(self, pod: Pod, pf_side: dict[str, Json]) -> None:
        """The pod and the PFs are as they were before a drift."""
        def put_back() -> None:
            self.check_pod(pod, self.devices_in(pod))
            now = self.bench.pf_side(kernel.list_links())
            require(now == pf_side, "drift", differences(now, pf_side))
        eventually(put_back, self.patience)

    def owners(self) -> dict[str, str]:
        """The pod for each device and each address that is leased."""
        owners: dict[str, str] = {}
        for pod in self.pods:
            for holding in pod.holdings:
                for thing in filter(None, (holding.identity, holding.ip)):
                    require(thing not in owners, "double owner",
                            f"{thing} went to {owners.get(thing)} and {pod.name}")
                    owners[thing] = pod.name
        return owners

    def replace_destroyed(self, at_risk: set[str]) -> None:
        """Plugs in new devices for those of `at_risk` that died with their namespace."""
        missing = at_risk - self.owners().keys() - {link.identity for link in kernel.list_links()}
        if missing:
            fresh = self.bench.replace(missing)
            on_host = self.devices(kernel.list_links())
            self.baselines.update({identity: on_host[identity].state for identity in fresh})
            self.replaced += len(fresh)

    def check_host(self) -> None:
        """Each device and address is with its one pod, or back as it was."""
        owners = self.owners()
        host = kernel.list_links()
        on_host = self.devices(host)
        for identity in sorted(self.bench.identities):
            if identity in owners:
                require(identity not in on_host, "robbed pod",
                        f"{identity} of {owners[identity]} is on the host")
                continue
            require(identity in on_host, "leaked device", f"{identity} has not come back")
            state, baseline = on_host[identity].state, self.baselines[identity]
            require(state == baseline, "dirty device",
                    f"{identity}: {differences(state, baseline)}")
        self.check_pfs(host, owners)
        stores.check_host_local(self.daemon, self.pods)
        stores.check_builtin(self.daemon, self.pods)
        stores.check_leases(self.daemon, self.pods)
        eventually(partial(stores.check_folders, self.daemon, self.pods), self.patience)

    def check_pfs(self, host: list[kernel.Link], owners: dict[str, str]) -> None:
        for identity, vf in self.bench.pf_side(host).items():
            if identity in owners:
                vlans = [entry["vlan"] for entry in vf["vlan_list"] if "vlan" in entry]
                require(vlans in [[settings["vlan"]] if "vlan" in settings else []
                                  for settings in self.pf_wanted[identity]],
                        "robbed pod", f"the PF has {vf} for {owners[identity]}")
            else:
                require(vf == self.pf_baselines[identity], "dirty device",
                        f"{identity} on its PF: {differences(vf, self.pf_baselines[identity])}")
