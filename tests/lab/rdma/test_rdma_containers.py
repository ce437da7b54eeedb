# SPDX-License-Identifier: Apache-2.0
"""podman's containers get RDMA devices from the installed service, in each mode."""
import json
import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Iterator, Optional

import pytest

from harness import lab
from harness.containers import Engine, local_policy, podman_precreate
from harness.diagnosis import diagnose, found
from harness.net import fingerprint, ip, ip_json
from harness.rdma import SoftRoce, rdma, rdma_names
from harness.rdma_containers import OPTIONS, Container, interface_at, pingpong, workload_at
from harness.service import Service
from harness.shell import run
from harness.verbs_user import fault_counts

IPS = ("192.0.2.1", "192.0.2.2")
NAMES = ["rxe0", "rxe1"]
POLICIES = [local_policy(pf.name, pool=pf.name, addresses=[f"{address}/24"], trafficClass=104)
            for pf, address in zip(lab.PFS, IPS)]
VF_POOLS = [{"name": pf.name, "selectors": {"pfNames": [pf.name]}, "isRdma": True}
            for pf in lab.PFS]
SHARED_POOL = {"name": "hca", "mode": "shared", "selectors": {"ifNames": ["ens1"]}, "rdmaHcaMax": 2}


class Node:
    """Ends what a test has made in the order that the kernel needs to change its mode back."""

    def __init__(self, service: Service, stack: ExitStack) -> None:
        self.service = service
        self.stack = stack
        self.podman = Engine("podman")

    def soft_roce(self, mode: str, addresses: list[str]) -> SoftRoce:
        roce = self.stack.enter_context(closing(SoftRoce(mode)))
        self.stack.callback(self.service.reset)
        self.stack.callback(self.podman.close)
        for index, address in enumerate(addresses):
            roce.add(f"rxe{index}", address)
        return roce

    def start_pair(self) -> list[Container]:
        return [Container(self.podman, f"on-{pf.name}", pf.name) for pf in lab.PFS]


@pytest.fixture
def node(installed: Service) -> Iterator[Node]:
    with podman_precreate(), ExitStack() as stack:
        yield Node(installed, stack)


def roce_tos(name: str, value: Optional[int] = None) -> int:
    """rdma_cm's default traffic class, after setting it."""
    directory = Path("/sys/kernel/config/rdma_cm", name)
    if not directory.parent.exists():
        run("mount", "-t", "configfs", "configfs", "/sys/kernel/config")
    directory.mkdir()
    try:
        if value is not None:
            (directory / "ports/1/default_roce_tos").write_text(str(value))
        return int((directory / "ports/1/default_roce_tos").read_text())
    finally:
        directory.rmdir()


def assert_on_host(node: Node, pools: list[str]) -> None:
    """Removes the containers. Each RDMA device is on its link by the time that it is free."""
    devices = [device["id"] for device in node.service.status()["devices"]
               if device["pool"] in pools]
    node.podman.close()
    for device in devices:
        node.service.wait_device(device, "free")
    assert {"rxe0", "rxe1"} <= {link["ifname"] for link in rdma("link") if "netdev" in link}
    assert not node.service.leases()


def assert_pingpong_is_counted(node: Node, pair: list[Container]) -> None:
    """Each end registers one region."""
    pingpong(pair[0], IPS[0], pair[1], IPS[1])
    counts = fault_counts(node.service.metrics())
    assert [counts[container.name]["registrations"] for container in pair] == [1, 1]
    assert all("event PORT_ERR" in counts[container.name] for container in pair)


def assert_unlabelled_opens_none(node: Node) -> None:
    """Not even as root with the right to make nodes, which podman does not give by default."""
    said = node.podman.make(
        "run", "stranger", "--rm", *(option for option in OPTIONS if "volume" in option),
        "--network=none", "--cap-add=mknod", command=("sh", "-c", """
            ls /dev/infiniband; /usr/bin/ibv_devinfo; mknod /dev/made c 231 192; cat /dev/made
            env; true"""))
    assert "/dev/infiniband: No such file" in said.stderr
    assert "hca_id" not in said.stdout and "NCCL" not in said.stdout
    assert "Operation not permitted" in said.stderr


def test_vfs_in_shared_mode_carry_rdma_with_their_own_nodes_alone(node: Node) -> None:
    vfs = lab.ensure_vfs(1)
    roce = node.soft_roce("shared", [vf.address for vf in vfs])
    baseline = lab.fingerprints()
    roce_tos("rxe0", 32)
    node.service.start({"pools": VF_POOLS, "policies": POLICIES})
    node.service.wait_all_free(2)
    pair = node.start_pair()
    status = node.service.status()

    assert status["rdma_mode"] == "shared"
    assert rdma_names() == NAMES
    guids = {device["ifname"]: device["node_guid"].replace(":", "") for device in rdma("dev")}
    for container, vf, name, address in zip(pair, vfs, NAMES, IPS):
        own_node = roce.devices[name].node
        environment = container.environment()
        variable = f"PCIDEVICE_VFPLUG_IO_{vf.pf.name.upper()}"
        assert [entry for entry in container.nodes() if "umad" not in entry] == [
            "rdma_cm", own_node.name]
        assert environment["NCCL_IB_HCA"] == f"={name}:1"
        assert container.memlock() == ["unlimited", "unlimited"]
        assert (environment["NCCL_IB_TC"], roce_tos(name)) == ("104", 104)
        assert "NCCL_CONF_FILE" not in environment and "UCX_CONFIG_DIR" not in environment
        # All that DPDK needs on mlx5, which keeps its kernel driver.
        assert environment[variable] == vf.address and vf.driver() == "igbvf"
        assert json.loads(environment[f"{variable}_INFO"])[vf.address]["rdma"]["uverbs"] == str(
            own_node)

        port = interface_at(status, address)["rdma"]
        assert (port["device"], port["port"], port["state"]) == (name, 1, "active")
        assert port["guid"].replace(":", "") == guids[name]
        assert [gid for gid in port["gids"] if not gid.startswith("fe80:")] == [f"::ffff:{address}"]

    assert_pingpong_is_counted(node, pair)
    opened = pair[0].shell("ibv_devinfo", check=False).stdout
    assert "rxe0" in opened and "rxe1" not in opened
    assert_unlabelled_opens_none(node)
    assert_on_host(node, ["ens1", "ens2"])
    assert [roce_tos(name) for name in NAMES] == [32, 0]
    assert lab.fingerprints() == baseline


def test_exclusive_mode_shows_a_container_its_own_device_and_stops_only_the_shared_pool(
        node: Node) -> None:
    vfs = lab.ensure_vfs(1)
    node.soft_roce("exclusive", [*(vf.address for vf in vfs), lab.ENS1.address])
    baseline = lab.fingerprints()
    node.service.start({"pools": [*VF_POOLS, SHARED_POOL], "policies": POLICIES})
    for vf in vfs:
        node.service.wait_device(vf.address, "free")
    pair = node.start_pair()
    status = node.service.status()

    assert status["rdma_mode"] == "exclusive"
    assert [rdma_names(container.netns) for container in pair] == [["rxe0"], ["rxe1"]]
    assert rdma_names() == ["rxe2"]
    assert [roce_tos(name) for name in NAMES] == [104, 104]
    assert_pingpong_is_counted(node, pair)
    shared, = [pool for pool in status["pools"] if pool["name"] == "hca"]
    assert shared["free"] == 0 and "exclusive" in shared["reason"]

    assert_on_host(node, ["ens1", "ens2"])
    assert lab.fingerprints() == baseline


def test_host_devices_carry_rdma_and_get_their_addresses_and_routes_back(node: Node) -> None:
    def host() -> list[object]:
        return [(fingerprint(pf.name), [(route["dst"], route.get("gateway"))
                                        for route in ip_json(f"route show dev {pf.name}")])
                for pf in lab.PFS]

    lab.ensure_vfs(0)
    for index, pf in enumerate(lab.PFS):
        node.stack.callback(ip, f"address flush dev {pf.name} scope global")
        ip(f"address add 198.18.{index}.1/24 dev {pf.name}")
        ip(f"route add 198.19.{index}.0/24 via 198.18.{index}.254")
    node.soft_roce("exclusive", [pf.address for pf in lab.PFS])
    baseline = host()
    node.service.start({"policies": POLICIES, "pools": [
        {"name": pf.name, "mode": "hostDevice", "selectors": {"pciAddresses": [pf.address]},
         "isRdma": True} for pf in lab.PFS]})
    node.service.wait_all_free(2)
    pair = node.start_pair()

    assert rdma_names() == []
    assert_pingpong_is_counted(node, pair)
    assert_on_host(node, ["ens1", "ens2"])
    assert host() == baseline


def test_shared_hca_gives_each_a_macvlan_and_holds_each_to_its_limits(node: Node) -> None:
    lab.ensure_vfs(0)
    node.soft_roce("shared", [lab.ENS1.address])
    baseline = fingerprint("ens1")
    node.service.start({
        "pools": [{**SHARED_POOL,
                   "rdmaLimits": {"hcaHandles": 3, "hcaObjects": 10, "memlock": "1Mi"}}],
        "policies": [local_policy(f"share{index}", pool="hca", addresses=[f"192.0.2.{index}/24"],
                                  trafficClass=104)
                     for index in (1, 2, 3)]})
    first = Container(node.podman, "first", "share1")
    second = Container(node.podman, "second", "share2", "--env=NCCL_IB_HCA=rxe0",
                       "--env=UCX_IB_GID_INDEX=1")
    status = node.service.status()

    assert first.environment()["NCCL_IB_HCA"] == "=rxe0:1"
    assert second.environment()["NCCL_IB_HCA"] == "rxe0"
    assert "UCX_CONFIG_DIR" not in second.environment()
    assert (first.environment()["UCX_IB_TRAFFIC_CLASS"], roce_tos("rxe0")) == ("104", 0)
    assert f"UCX_IB_ROCE_SUBNETS={IPS[0]}/32\n" in first.read(
        first.environment()["UCX_CONFIG_DIR"] + "/ucx.conf")
    for container, address, other in ((first, *IPS), (second, *reversed(IPS))):
        interface = interface_at(status, address)
        assert interface["kind"] == "macvlan"
        assert [gid for gid in interface["rdma"]["gids"] if not gid.startswith("fe80:")] == [
            f"::ffff:{address}"]
        index = interface["rdma"]["gid_index"]
        assert re.search(rf"GID\[ *{index}\]:\s+::ffff:{address}, RoCE v2",
                         container.shell("ibv_devinfo -v").stdout)
        network, = json.loads(container.shell("cat /run/vfplug/network-status.json").stdout)
        assert network["rdma-gid-index"] == index
        assert f"NCCL_IB_ADDR_RANGE={address}/32\n" in container.read(
            container.environment()["NCCL_CONF_FILE"])
        assert container.memlock() == ["1048576", "1048576"]
        assert container.cgroup_file("rdma.max").strip() == "rxe0 hca_handle=3 hca_object=10"
    assert "may crash" not in node.service.journal()
    said = first.shell(f"nc -w 30 {IPS[1]} 1; ibv_devinfo -v")
    assert "Connection refused" in said.stderr and f"::ffff:{IPS[0]}" in said.stdout

    refused = node.podman.make("run", "third", "--label=net=share3", *OPTIONS, check=False)
    assert refused.returncode != 0
    assert "rdmaHcaMax" in node.service.journal()

    with second.serving(f"::ffff:{IPS[1]}") as neighbour:
        stopped = first.shell("ibv_srq_pingpong -d rxe0 -g 0 -q 16", check=False)
        assert stopped.returncode == 1 and "Couldn't create QP" in stopped.stderr
        assert neighbour.poll() is None and "hca_object=4" in second.cgroup_file("rdma.current")
    result = diagnose(node.service, workload_at(status, IPS[0]))
    assert found(result) == ["error rdma-max"]
    assert "rdmaLimits.hcaObjects of the pool hca from 10" in result["findings"][0]["fix"]

    node.podman("rm", "--force", "--time=0", "first")
    Container(node.podman, "fourth", "share3")
    node.podman.close()
    node.service.wait_device(lab.ENS1.address, "free")
    assert not node.service.leases() and fingerprint("ens1") == baseline
    assert "::ffff:" not in run("ibv_devinfo", "-v").stdout
