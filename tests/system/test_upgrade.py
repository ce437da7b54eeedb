# SPDX-License-Identifier: Apache-2.0
"""Workloads that a released daemon attached, under today's. tests/releases lists the releases."""
from contextlib import ExitStack, closing

import pytest

from harness.bench import MAC, ROUTE, Container, ipam, source_rules
from harness.control import refused_attach
from harness.counting import drops, knock, meanwhile, netns_path, run_in, wait_drops
from harness.daemon import BUILD, sample
from harness.datagrams import NO_IPV6, Counts, Flow, wait_announced
from harness.net import addresses, ip, ip_json, links
from harness.nri_node import Node
from harness.shell import wait_for
from harness.veth import config, policy

# By the name of its network namespace: each workload's name and source.
WORKLOADS = {"manual": ("_local/manual", "control"), "hooked": ("_local/hooked", "hook"),
             "lab-1": ("_local/lab-1", "namedNetns"), "pod": ("ml/pod", "nri")}
STATIC = "192.0.2.200/24"
CORDONED = "dev4"


class OldNode(Node):
    """A release's daemon with a workload from each source, and one more device, cordoned."""

    def settings(self):
        common = {"mtu": 1400, "sysctls": NO_IPV6, "routes": [{"to": ROUTE, "via": "192.0.2.254"}]}
        dynamic = {**common, "ipam": ipam(self.daemon.home / "ipam")}
        named = {"namespaces": ["_local"], "matchLabels": {"vfplug.io/netns": "lab-1"}}
        return config(policy("fast", sourceRouting=True, **dynamic),
                      policy("static", mac=MAC, addresses=[STATIC], **common),
                      {**policy("named", **dynamic), "match": named},
                      sources={"nri": {"socket": str(self.runtime.path)},
                               "namedNetns": {"names": ["lab-*"]}})

    def populate(self, release):
        daemon = self.daemon
        # The counts are exact only on a wire where nothing speaks unasked.
        run_in(self.wire.NETNS, "sysctl", "-q", "net.ipv6.conf.all.disable_ipv6=1")
        self.plug(len(WORKLOADS) + 1)
        daemon.start_release(release, self.settings())
        self.runtime.start()
        daemon.ctl("cordon", CORDONED)

        daemon.attach(self.namespaces.add("manual"), "net=static")
        self.hooked = self.processes.enter_context(closing(Container(daemon, "hooked")))
        self.hooked.hook("createRuntime", "fast")
        ip(f"netns attach hooked {self.hooked.process.pid}")
        self.namespaces.names.append("hooked")
        daemon.wait_workload(f"_local/{self.namespaces.add('lab-1')}", "ready")
        self.nri_pod = self.ready_pod("pod")
        self.adjustment = self.runtime.create_container(self.nri_pod)
        wait_announced(daemon)

    def upgrade(self, running):
        self.daemon.build = BUILD
        self.daemon.start()
        self.runtime.start(running)

    def assert_ready(self, *names):
        def found():
            return {name: (workload["source"], workload["state"])
                    for name, workload in self.daemon.workloads().items()}
        wanted = {name: (source, "ready") for name, source in map(WORKLOADS.get, names)}
        wait_for(lambda: found().keys() == wanted.keys(), f"the workloads to be {list(wanted)}")
        assert found() == wanted

    def assert_nothing_left(self):
        self.daemon.ctl("uncordon", CORDONED)
        self.daemon.wait_all_free(len(self.baselines))
        wait_for(lambda: not list(self.daemon.state_dir.glob("ipam/*")), "the last IPAM DEL")
        self.wait_clean()
        self.assert_ready()


@pytest.fixture
def node(release, wire, namespaces, daemon):
    with closing(OldNode(daemon, wire, namespaces)) as own:
        own.populate(release)
        own.assert_ready(*WORKLOADS)
        yield own


def network(netns):
    """What a workload would notice a change of. A link that was down has lost its carrier."""
    statistics = ip_json("-s -s link show dev net1", netns)[0]["stats64"]
    return (links(netns), ip_json("route show table all", netns), ip_json("rule show", netns),
            statistics["tx"]["carrier_changes"])


def holders(daemon):
    return {name: (device["state"], device.get("workload"))
            for name, device in daemon.devices().items()}


def counts(daemon):
    metrics = daemon.metrics()
    return {netns: Counts(*(sample(metrics, f"vfplug_{field}_total", pod=netns)
                            for field in Counts._fields)) for netns in WORKLOADS}


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_workloads_keep_their_links_and_counts_and_are_released_clean(node, end):
    daemon, names = node.daemon, list(WORKLOADS)
    with ExitStack() as stack:
        ring = [stack.enter_context(Flow(netns_path(source), netns_path(target)))
                for source, target in zip(names, names[1:] + names[:1])]
        for flow in ring:
            flow.wait_open()
        knock("manual", "hooked", 3)
        wait_drops(daemon, "hooked", "NO_SOCKET", 3)
        networks = {netns: network(netns) for netns in names}
        held, leased, counted = holders(daemon), node.leased(), counts(daemon)
        status = node.adjustment.network_status()
        assert addresses(links("manual")["net1"]) == [STATIC] and len(leased) == 3
        assert all(ip_json(f"route show table all {ROUTE}", netns) for netns in names)
        assert all(all(count) for count in counted.values())

        getattr(daemon, end)()
        for flow in ring:
            flow.send(5)
        with meanwhile(ring[0]):
            node.upgrade([node.nri_pod])
            node.assert_ready(*names)
        # The second start reads what the first has made of the release's files.
        getattr(daemon, end)()
        node.upgrade([node.nri_pod])
        node.assert_ready(*names)
        for flow in ring:
            flow.send(7)

    assert counts(daemon) == {
        netns: counted[netns].plus(sent=ring[index].sent, received=ring[index - 1].sent)
        for index, netns in enumerate(names)}
    assert drops(daemon, "hooked")["NO_SOCKET"] == 3
    knock("manual", "hooked", 4)
    wait_drops(daemon, "hooked", "NO_SOCKET", 7)
    assert {netns: network(netns) for netns in names} == networks
    assert (holders(daemon), node.leased()) == (held, leased)
    assert "cordoned" in refused_attach(daemon, node.namespaces.add("late"), "net=fast")
    again = node.runtime.create_container(node.nri_pod)
    assert (again.mounts, again.network_status()) == (node.adjustment.mounts, status)

    daemon.ctl("detach", "manual")
    node.hooked.hook("poststop", "fast")
    node.namespaces.delete("lab-1")
    node.runtime.stop_pod(node.nri_pod)
    node.assert_nothing_left()
    for netns in ("manual", "hooked", "pod"):
        assert not links(netns) and not source_rules(netns)
    # A device keeps the programs that the release put on it, and their totals.
    daemon.attach("late", "net=static")
    assert sample(daemon.metrics(), "vfplug_receive_packets_total", pod="late") == 0


def test_workloads_that_ended_during_the_upgrade_are_released(node):
    kept = {netns: network(netns) for netns in ("manual", "lab-1")}
    node.daemon.stop()
    node.hooked.process.kill()
    node.hooked.process.wait()

    node.upgrade(running=[])

    node.assert_ready(*kept)
    wait_for(lambda: node.leased() == addresses(links("lab-1")["net1"]), "two addresses to be free")
    assert {netns: network(netns) for netns in kept} == kept
    node.daemon.ctl("detach", "manual")
    node.namespaces.delete("lab-1")
    node.assert_nothing_left()
