# SPDX-License-Identifier: Apache-2.0
"""podman's containers get VFs on vfio-pci from the installed service, and DPDK runs on them."""
import json
import select
from pathlib import Path
from typing import Iterator

import pytest

from harness import lab, vfio
from harness.containers import Engine, local_policy, podman_precreate
from harness.net import Json, Namespaces, links
from harness.netns_socket import frames_of
from harness.service import Service
from harness.shell import wait_for

MAC = "02:00:00:00:00:01"
ETH_P_IP = 0x0800
BURST = 32
HUGE_PAGES = Path("/proc/sys/vm/nr_hugepages")
UNPRIVILEGED = ("--network=none", "--user=1000", "--cap-drop=all",
                "--security-opt=no-new-privileges")
GUEST_PROGRAMS = ("--volume=/usr:/usr:ro", "--volume=/usr/lib:/lib:ro",
                  "--volume=/usr/lib64:/lib64:ro")
# It broadcasts one burst, and ends when it finds nothing on its input.
TESTPMD = ('/usr/bin/dpdk-testpmd --in-memory -a "$PCIDEVICE_VFPLUG_IO_DPDK" -- '
           "--total-num-mbufs=2048 --forward-mode=rxonly --tx-first --eth-peer=0,ff:ff:ff:ff:ff:ff")


class Node:
    """ens1's VFs are in the pools `dpdk` and `vhost`, and ens2's keep their links."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.dpdk, self.vhost, *_ = lab.ensure_vfs(2)
        self.baseline = self.settings()

    def start(self) -> None:
        self.service.start({
            "pools": [vfio.vfio_pool("dpdk", self.dpdk),
                      vfio.vfio_pool("vhost", self.vhost, needVhostNet=True),
                      {"name": "links", "selectors": {"pfNames": ["ens2"]}}],
            "policies": [local_policy("dpdk", pool="dpdk", vlan=100, mac=MAC, maxTxRate="200M"),
                         local_policy("vhost", pool="vhost"),
                         local_policy("peer", pool="links", vlan=100),
                         local_policy("stranger", pool="links", vlan=200)]})
        self.service.wait_all_free(4)

    def settings(self) -> list[Json]:
        return [vf.settings() for vf in (self.dpdk, self.vhost)]

    def assert_scrubbed(self) -> None:
        self.service.wait_all_free(4)
        assert self.settings() == self.baseline
        assert [self.dpdk.driver(), self.vhost.driver()] == [vfio.VFIO] * 2
        assert self.service.leases() == []


@pytest.fixture(scope="module")
def node(installed: Service) -> Iterator[Node]:
    own = Node(installed)
    try:
        own.start()
        yield own
    finally:
        installed.reset()
        vfio.give_back(own.dpdk, own.vhost)


@pytest.fixture(scope="module")
def engine() -> Engine:
    return Engine("podman")


@pytest.fixture
def podman(node: Node, engine: Engine) -> Iterator[Engine]:
    yield engine
    engine.close()


@pytest.fixture
def huge_pages() -> Iterator[None]:
    HUGE_PAGES.write_text("64")
    yield
    HUGE_PAGES.write_text("0")


def test_testpmd_finds_its_vf_and_reaches_the_policys_vlan_alone(
        node: Node, podman: Engine, namespaces: Namespaces, huge_pages: None) -> None:
    for name in ("peer", "stranger"):
        node.service.attach(namespaces.add(name), f"net={name}")
        wait_for(lambda: "LOWER_UP" in links(name)["net1"]["flags"], f"carrier in {name}")
    with frames_of("peer", "net1", ETH_P_IP) as peer, \
            frames_of("stranger", "net1", ETH_P_IP) as stranger, podman_precreate():
        output = podman.make("run", "testpmd", "--label=net=dpdk", *UNPRIVILEGED, *GUEST_PROGRAMS,
                             command=("sh", "-c", TESTPMD)).stdout
        assert f"Port 0: {MAC}" in output
        assert [peer.recv(2048)[6:12].hex(":") for _ in range(BURST)] == [MAC] * BURST
        assert select.select([stranger], [], [], 0)[0] == []
    node.service.ctl("detach", "--all")
    node.assert_scrubbed()


def test_a_container_has_its_own_nodes_and_cannot_use_another(node: Node, podman: Engine) -> None:
    own, other = vfio.group_node(node.dpdk), vfio.group_node(node.vhost)
    numbers = Path("/sys/class/vfio", other.name, "dev").read_text().strip().replace(":", " ")
    script = ('echo /dev/vfio/* /dev/vhost*; ulimit -l; echo "$VFPLUG_NET1_PCI"; '
              'echo "$PCIDEVICE_VFPLUG_IO_DPDK_INFO"; '
              f"mknod /dev/other c {numbers} && cat /dev/other")
    with podman_precreate():
        result = podman.make("run", "curious", "--label=net=dpdk", "--network=none",
                             "--cap-add=mknod", command=("sh", "-c", script), check=False)
    assert "Operation not permitted" in result.stderr, result
    nodes, memlock, address, info = result.stdout.splitlines()
    assert nodes.split() == [str(own), "/dev/vfio/vfio", "/dev/vhost*"]
    assert (memlock, address) == ("unlimited", node.dpdk.address)
    assert json.loads(info)[address]["vfio"] == {"mount": "/dev/vfio/vfio", "dev-mount": str(own)}
    node.assert_scrubbed()


def test_a_vhost_container_keeps_its_vf_while_it_has_the_group_open(
        node: Node, podman: Engine, namespaces: Namespaces) -> None:
    group = vfio.group_node(node.vhost)
    script = f"exec 3<>{group} 4<>/dev/vhost-net 5<>/dev/net/tun; echo shown; exec sleep 3600"
    with podman_precreate():
        podman.make("run", "holder", "--detach", "--label=net=vhost", *UNPRIVILEGED,
                    command=("sh", "-c", script))
    podman.shown("holder")
    (interface,) = node.service.workloads()["_local/holder"]["interfaces"]
    assert interface["kind"] == "vfio"
    assert set(interface["nodes"]) == {str(group), "/dev/vfio/vfio", "/dev/vhost-net",
                                       "/dev/net/tun"}

    holder = f"process {podman.netns('holder').parts[2]} ("
    detach = node.service.ctl("detach", "holder", check=False)
    assert detach.returncode == 1 and holder in detach.stderr
    device = node.service.devices()[node.vhost.address]
    assert device["state"] == "releasing" and holder in device["reason"]
    assert node.service.attach(namespaces.add("next"), "net=vhost", check=False).returncode == 1

    podman.close()
    node.assert_scrubbed()


def test_without_the_precreate_hook_the_container_is_refused(node: Node, podman: Engine) -> None:
    node.service.mark_journal()
    result = podman.make("run", "bare", "--label=net=dpdk", "--network=none", check=False)
    assert result.returncode != 0 and result.stdout == ""
    assert "precreate" in node.service.journal()
    node.assert_scrubbed()
