# SPDX-License-Identifier: Apache-2.0
"""Bonds and VRFs, whose modules only the lab's kernel is sure to have."""
import json
import select
import signal
import socket
import time
from contextlib import closing
from typing import Iterator

import pytest

from harness import lab, veth
from harness.bench import differences, ipam, leased_addresses
from harness.cni import Failed, delegated
from harness.daemon import Daemon, fault_points, sample
from harness.diagnosis import diagnose, found
from harness.families import ZERO_MAC
from harness.net import Namespaces, addresses, fingerprint, ip, ip_json, links
from harness.netns_socket import socket_in
from harness.nri import Pod, Runtime
from harness.shell import run, wait_for

NEIGHBOUR = {"address": "192.0.2.77", "mac": "02:00:00:00:00:77"}
PEER = "192.0.2.254"
ROUTE = "198.51.100.0/24"
MAC = "02:00:00:00:00:b0"
LOOSE = {"trust": True, "spoofChk": False}


class Traffic:
    """Round trips between a workload and a peer at PEER."""

    def __init__(self, netns: str, peer: str, vrf: str = "") -> None:
        self.echo = socket_in(peer, socket.AF_INET, socket.SOCK_DGRAM)
        self.echo.bind((PEER, 0))
        self.own = socket_in(netns, socket.AF_INET, socket.SOCK_DGRAM)
        self.own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, vrf.encode())
        self.count = 0

    def wait_flowing(self) -> None:
        """Until a datagram that was sent after this call has come back."""
        self.count += 1
        payload = b"%d" % self.count

        def returns() -> bool:
            self.own.sendto(payload, self.echo.getsockname())
            while ready := select.select([self.echo, self.own], [], [], 0.02)[0]:
                if self.echo in ready:
                    self.echo.sendto(*self.echo.recvfrom(64))
                elif self.own.recv(64) == payload:
                    return True
            return False
        wait_for(returns, "a datagram to come back", interval=0)

    def close(self) -> None:
        self.own.close()
        self.echo.close()


def masters(netns):
    return {name: link.get("master") for name, link in links(netns).items()}


def activate(netns, leg):
    wait_for(lambda: run("ip", "-n", netns, "link", "set", "net1", "type", "bond", "active_slave",
                         leg, check=False).returncode == 0, f"{leg} to have carrier")


def legs(daemon, name="vfplug_bond_active"):
    text = daemon.metrics()
    return [sample(text, name, bond="net1", interface=leg) for leg in ("net1a", "net1b")]


def has_neighbour(netns):
    return NEIGHBOUR["mac"] in ip("neighbour show dev net1 nud permanent", netns)


@pytest.fixture(scope="module")
def cards() -> Iterator[Daemon]:
    """A bond may take the first VF of each card. The second of ens2 is the peer's."""
    lab.ensure_vfs(2)
    with closing(Namespaces()) as namespaces, closing(Daemon()) as daemon:
        common = {"pool": "rails", "vlan": 100, "addresses": ["192.0.2.1/24"]}
        daemon.start({
            "sources": {"nri": {"socket": str(daemon.home / "nri" / "nri.sock")}},
            "pools": [{"name": "rails", "selectors": {"pfNames": ["ens1#0", "ens2#0"]}},
                      {"name": "peer", "selectors": {"pfNames": ["ens2#1"]}}],
            "policies": [
                veth.policy("peer", pool="peer", vlan=100, addresses=[f"{PEER}/24"]),
                veth.policy("active", bond={}, neighbours=[NEIGHBOUR], mtu=1400, **common),
                veth.policy("none", bond={"failOverMac": "none"}, mac=MAC, **LOOSE, **common),
                veth.policy("follow", bond={"failOverMac": "follow"}, **LOOSE, **common)]})
        try:
            daemon.attach(namespaces.add("peer"), "net=peer")
            yield daemon
        finally:
            daemon.ctl("detach", "--all")


@pytest.fixture
def node(cards, namespaces) -> Iterator[Daemon]:
    vfs = [pf.vfs()[0] for pf in lab.PFS]
    before = [vf.fingerprint() for vf in vfs]
    yield cards
    cards.ctl("detach", "a", check=False)
    for vf in vfs:
        cards.wait_device(vf.address, "free")
    for vf, baseline in zip(vfs, before):
        now = vf.fingerprint()
        # Where no admin MAC is set, igb reports the link's own once the VF has told it.
        if (baseline["settings"]["address"], now["settings"]["address"]) == (
                ZERO_MAC, baseline["link"]["address"]):
            now["settings"]["address"] = ZERO_MAC
        assert not (changed := differences(now, baseline)), changed
    assert not links("a") and "rebinding" not in cards.log()


def test_a_pods_bond_outlives_a_cable_a_leg_and_the_daemon(node, namespaces, pull_cable):
    first, second = (pf.vfs()[0] for pf in lab.PFS)
    pod = Pod("a", f"/run/netns/{namespaces.add('a')}", {"net": "active"})
    runtime = Runtime(node.home / "nri" / "nri.sock")
    runtime.start([], [])
    try:
        runtime.run_pod(pod)
        node.wait_workload(pod.title, "ready")
        container = runtime.create_container(pod)
        assert masters("a") == {"net1": None, "net1a": "net1", "net1b": "net1"}
        assert {name: (addresses(link), link["mtu"]) for name, link in links("a").items()} == {
            "net1": (["192.0.2.1/24"], 1400), "net1a": ([], 1400), "net1b": ([], 1400)}
        network, = container.network_status()
        assert (network["interface"], network["ips"]) == ("net1", ["192.0.2.1"])
        assert [(leg["interface"], leg["device-info"]["pci"]["pci-address"])
                for leg in network["legs"]] == [("net1a", first.address), ("net1b", second.address)]

        with closing(Traffic("a", "peer")) as traffic:
            activate("a", "net1a")
            wait_for(lambda: legs(node) == [1, 0], "the metrics to show net1a")
            traffic.wait_flowing()

            # The emulated VF keeps its carrier, so this failover is the daemon's.
            pull_cable(lab.ENS1)
            traffic.wait_flowing()
            assert "net1a has no carrier" in node.wait_workload(pod.title, "degraded")["reason"]
            wait_for(lambda: legs(node) == [0, 1], "the metrics to show net1b")
            assert "warning carrier" in found(diagnose(node, pod.title))
            wait_for(lambda: has_neighbour("a"), "the neighbour to be added again")
            wait_for(lambda: container.network_status()[0]["mac"] == links("a")["net1"]["address"],
                     "the status to have the bond's new MAC")
            lab.ENS1.set_cable(True)
            node.wait_workload(pod.title, "ready")

            # The leg that has the addresses goes, while nothing can put it back.
            activate("a", "net1a")
            node.kill()
            (first.sysfs / "driver/unbind").write_text(first.address)
            traffic.wait_flowing()
            runtime.stop()
            node.start()
            runtime.start([pod], [])
            assert "net1a is lost" in node.wait_workload(pod.title, "degraded")["reason"]
            wait_for(lambda: legs(node) == [None, 1] and has_neighbour("a"), "net1b to be seen")
            monitor = socket_in("a", socket.AF_NETLINK, socket.SOCK_RAW)
            with monitor:
                monitor.bind((0, 0x10))  # RTMGRP_IPV4_IFADDR
                (lab.PCI_DEVICES / "../drivers/igbvf/bind").resolve().write_text(first.address)
                node.wait_workload(pod.title, "ready")
                while select.select([monitor], [], [], 0)[0]:
                    assert monitor.recv(4096)[4] != 21, "the bond lost its address"  # RTM_DELADDR
            activate("a", "net1a")
            traffic.wait_flowing()

        ip("link set ens2 vf 0 vlan 300")
        wait_for(lambda: second.settings()["vlan_list"][0]["vlan"] == 100, "the drift's repair")
        assert not any("modified" in interface
                       for interface in node.workloads()[pod.title]["interfaces"])
    finally:
        runtime.stop_pod(pod)
        runtime.stop()


@pytest.mark.parametrize("mode", ["none", pytest.param("follow", marks=pytest.mark.matrix)])
def test_a_bond_can_keep_its_mac(node, namespaces, mode):
    node.attach(namespaces.add("a"), f"net={mode}")
    activate("a", "net1a")
    mac = links("a")["net1"]["address"]
    assert mode != "none" or mac == MAC
    activate("a", "net1b")
    with closing(Traffic("a", "peer")) as traffic:
        traffic.wait_flowing()
    wait_for(lambda: legs(node) == [0, 1], "the metrics to show net1b")
    assert [links("a")[name]["address"] for name in ("net1", "net1b")] == [mac, mac]
    workload = node.wait_workload("_local/a", "ready")
    assert not any("modified" in interface for interface in workload["interfaces"])


class Veths:
    """Links that move quickly, for what does not depend on a card."""

    def __init__(self, daemon: Daemon, devices: list[str]) -> None:
        self.daemon = daemon
        self.store = daemon.home / "host-local"
        self.baselines = {name: fingerprint(name) for name in devices}
        addressed = {"ipam": ipam(self.store), "routes": [{"to": ROUTE, "via": PEER}]}
        two = veth.policy("vrf", pool="dev0", vrf={"name": "blue", "table": 100},
                          addresses=["192.0.2.1/24", "2001:db8::1/64"],
                          routes=[{"to": "default", "via": PEER}])
        two["interfaces"].append({"pool": "dev1", "vrf": {"name": "blue", "table": 100}})
        called = veth.policy("called", pool="dev0", bond={"secondPool": "dev1"},
                             addresses=["192.0.2.1/24"], sourceRouting=True, gsoMaxSize=131072,
                             gsoMaxSegs=100, routes=[{"to": "default", "via": PEER}])
        daemon.start({
            "sources": {"nri": False, "cni": True},
            "pools": [{**veth.POOL, "name": name, "selectors": {"ifNames": [name]}}
                      for name in devices],
            "policies": [two, {**called, "cni": True, "match": {"namespaces": ["ml"]}}, veth.policy(
                "bond", pool="dev0", bond={"secondPool": "dev1"}, vrf={"name": "blue"},
                promiscuous=True, allMulticast=True, neighbours=[NEIGHBOUR],
                sysctls={"ipv4.arp_ignore": 1}, **addressed)]})

    def assert_bonded(self) -> None:
        assert masters("a") == {"blue": None, "net1": "blue", "net1a": "net1", "net1b": "net1"}
        bond = links("a")["net1"]
        assert addresses(bond) == leased_addresses(self.store) != []
        assert {"UP", "PROMISC", "ALLMULTI"} <= set(bond["flags"])
        assert [route["dev"] for route in ip_json(f"route show vrf blue {ROUTE}", "a")] == ["net1"]

    def assert_clean(self) -> None:
        self.daemon.wait_all_free(len(self.baselines))
        assert {name: fingerprint(name) for name in self.baselines} == self.baselines
        assert not links("a") and "unreachable" not in ip("route show table all", "a")
        wait_for(lambda: not leased_addresses(self.store), "the address to be given back")


@pytest.fixture(scope="module")
def shared_veths() -> Iterator[Veths]:
    with closing(veth.Wire()) as wire, closing(Daemon()) as daemon:
        yield Veths(daemon, wire.plug_many(2))


@pytest.fixture
def veths(shared_veths, namespaces) -> Iterator[Veths]:
    namespaces.add("a")
    yield shared_veths
    if not shared_veths.daemon.process:
        shared_veths.daemon.start()
    shared_veths.daemon.set_faults()
    shared_veths.daemon.ctl("detach", "--all")
    shared_veths.assert_clean()


def interfaces(daemon):
    return {item["name"]: item for item in daemon.workloads()["_local/a"]["interfaces"]}


def test_the_bond_has_the_interfaces_settings_drops_and_changes(veths):
    daemon = veths.daemon
    daemon.attach("a", "net=bond")
    veths.assert_bonded()
    assert run("ip", "netns", "exec", "a", "cat",
               "/proc/sys/net/ipv4/conf/net1/arp_ignore").stdout == "1\n"
    with closing(Traffic("a", "wire", "blue")) as traffic:
        traffic.wait_flowing()
    wait_for(lambda: has_neighbour("a"), "the neighbour")

    def dropped(address, reason):
        with socket_in("wire", socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.sendto(b"x", (address, 9))
        return sample(daemon.metrics(), "vfplug_drops_total", interface="net1a", reason=reason)
    ip("neighbour replace 192.0.2.99 lladdr 02:00:00:00:00:99 dev br0", "wire")
    activate("a", "net1b")
    wait_for(lambda: dropped("192.0.2.99", "OTHERHOST"), "a drop above the bond to count")
    own = leased_addresses(veths.store)[0].partition("/")[0]
    wait_for(lambda: dropped(own, "NO_SOCKET"), "a drop above the VRF to count")

    ip("link set net1 down", "a")
    wait_for(lambda: "down" in interfaces(daemon)["net1a"].get("modified", []), "the change")
    ip("link set net1 up", "a")
    wait_for(lambda: ip_json(f"route show vrf blue {ROUTE}", "a") and has_neighbour("a"),
             "the route and the neighbour to be added again")
    ip("link delete net1", "a")
    wait_for(lambda: "master" in interfaces(daemon)["net1b"].get("modified", []), "the change")


def test_the_kernel_fails_over_while_the_daemon_is_stopped(veths):
    daemon = veths.daemon
    daemon.attach("a", "net=bond")
    activate("a", "net1a")
    with closing(Traffic("a", "wire", "blue")) as traffic:
        traffic.wait_flowing()
        try:
            with daemon.frozen():
                began = time.monotonic()
                ip("link set port0 down", "wire")
                traffic.wait_flowing()
                print(f"traffic resumed after {time.monotonic() - began:.2f} s")
            wait_for(lambda: legs(daemon) == [0, 1] and has_neighbour("a"), "net1b to be seen")
            assert legs(daemon, "vfplug_bond_link_failures_total") == [1, 0]
            run("promtool", "check", "metrics", stdin="".join(
                line for line in daemon.metrics().splitlines(True) if "vfplug_bond_" in line))
        finally:
            ip("link set port0 up", "wire")


@pytest.fixture
def called(veths):
    """A bond that a CNI call has made."""
    call = delegated(veths.daemon, Pod("a", "/run/netns/a", {}), "called")
    call.call("ADD")
    yield call
    call.call("DEL")


def test_a_socket_that_is_bound_to_the_bond_has_its_routes(called):
    assert [rule["oif"] for rule in ip_json("rule show", "a") if "oif" in rule] == ["net1"]
    assert ip_json("route get 203.0.113.1 oif net1", "a")[0]["gateway"] == PEER


def test_the_bond_has_its_legs_sizes(called):
    """TCP sizes its packets by the link that has the route."""
    assert {link["ifname"]: (link["gso_max_size"], link["gso_max_segs"])
            for link in ip_json("link show", "a") if link["ifname"] != "lo"} \
        == dict.fromkeys(("net1", "net1a", "net1b"), (131072, 100))


def test_a_bonds_name_is_kept_for_as_long_as_a_leg(called):
    ip("link delete net1", "a")
    with pytest.raises(Failed, match="net1, which the workload already has"):
        called.but({"name": "another"}).call("ADD")


def test_a_bond_is_all_or_nothing(veths):
    ip("link add net1b type bridge", "a")
    assert "net1b for a leg of the bond net1" in veths.daemon.attach(
        "a", "net=bond", check=False).stderr
    ip("link delete net1b", "a")
    # Only the first leg fails, once the second may have joined.
    ip("link add blue type bridge", "a")
    assert "cannot make the VRF blue: the workload has a link of that name" in veths.daemon.attach(
        "a", "net=bond", check=False).stderr
    ip("link delete blue", "a")
    veths.assert_clean()


@pytest.mark.parametrize("leg", ["net1a", pytest.param("net1b", marks=pytest.mark.matrix)])
def test_a_release_removes_the_bond_that_a_leg_has_left(veths, namespaces, leg):
    veths.daemon.attach("a", "net=bond")
    ip(f"link set {leg} netns {namespaces.add('b')}", "a")
    veths.daemon.ctl("detach", "a")
    veths.assert_clean()


def kill_points():
    own = ("attach/vrf", "release/bond")
    return [pytest.param(point, marks=[] if point in own else pytest.mark.matrix)
            for point in fault_points()]


@pytest.mark.parametrize("point", kill_points())
def test_a_kill_leaves_a_whole_bond_or_none(veths, point):
    daemon = veths.daemon
    if point.startswith("release/"):
        daemon.attach("a", "net=bond")
    daemon.set_faults(f"kill {point}")
    if point.startswith("release/"):
        daemon.ctl("detach", "a", check=False)
    else:
        daemon.attach("a", "net=bond", check=False)
    assert daemon.wait_exit() == -signal.SIGKILL
    phases = [json.loads(path.read_text())["phase"] for path in daemon.leases()]
    daemon.set_faults()
    daemon.start()
    if phases == ["attached"] * 2:
        veths.assert_bonded()
    else:
        veths.assert_clean()


def test_interfaces_share_a_vrf_that_keeps_their_routes_apart(veths):
    veths.daemon.attach("a", "net=vrf")
    assert masters("a") == {"blue": None, "net1": "blue", "net2": "blue"}
    assert not ip_json("route show", "a")
    assert [(route.get("type"), route.get("gateway"))
            for route in ip_json("route show table 100 default", "a")] \
        == [("unicast", PEER), ("unreachable", None)]
    with closing(Traffic("a", "wire", "blue")) as traffic:
        traffic.wait_flowing()
    run("ip", "netns", "exec", "wire", "ping", "-c1", "-w20", "2001:db8::1")
    assert interfaces(veths.daemon)["net1"]["vrf"] == "blue"
    assert "cannot announce" not in veths.daemon.log()


@pytest.mark.matrix
def test_report_how_long_a_failover_takes(node, namespaces):
    """Run it with -s. Each figure starts before QEMU is asked to pull the cable."""
    node.attach(namespaces.add("a"), "net=active")
    with closing(Traffic("a", "peer")) as traffic, socket.socket(socket.AF_UNIX) as qemu:
        qemu.connect("/run/lab/qmp.sock")
        replies = qemu.makefile()

        def ask(command, **arguments):
            qemu.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            next(line for line in replies if "return" in json.loads(line))
        ask("qmp_capabilities")
        for _ in range(10):
            wait_for(lambda: sample(node.metrics(), "vfplug_pf_link_up", pf="ens1"), "the cable")
            activate("a", "net1a")
            wait_for(lambda: legs(node) == [1, 0], "the metrics to show net1a")
            traffic.wait_flowing()
            began = time.monotonic()
            try:
                ask("set_link", name="ens1", up=False)
                traffic.wait_flowing()
                print(f"traffic resumed after {time.monotonic() - began:.2f} s")
                wait_for(lambda: legs(node) == [0, 1], "the metrics to show net1b")
            finally:
                ask("set_link", name="ens1", up=True)
        replies.close()
    node.wait_workload("_local/a", "ready")
