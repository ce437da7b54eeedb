# SPDX-License-Identifier: Apache-2.0
"""Device nodes reach podman's containers through precreate, and other engines are refused."""
from contextlib import closing
from typing import Iterator

import pytest

from harness import lab, vfio_view
from harness.containers import Engine, local_policy, podman_precreate
from harness.runc import Runc
from harness.service import Service
from harness.shell import run

VF_COUNT = 2
LABEL = "--label=net=dpdk"
NO_NETWORK = "--network=none"
AS_USER = f"--user={vfio_view.USER}"
LOOK = ("sh", "-c", vfio_view.SCRIPT)
LOOK_AND_STAY = ("sh", "-c", f"{vfio_view.SCRIPT}trap exit TERM; echo shown; sleep 3600 & wait")


@pytest.fixture(scope="module")
def node(installed: Service) -> Iterator[Service]:
    run("modprobe", "vfio-pci")
    lab.ENS1.ensure_vfs(VF_COUNT)
    try:
        installed.start({
            "pools": [{"name": "dpdk", "deviceType": "vfio-pci",
                       "selectors": {"pfNames": ["ens1"]}}],
            "policies": [local_policy("dpdk", pool="dpdk")]})
        installed.wait_all_free(VF_COUNT, 60)
        yield installed
    finally:
        installed.reset()
        lab.ENS1.ensure_vfs(VF_COUNT, fresh=True)


@pytest.fixture(scope="module")
def engine() -> Engine:
    return Engine("podman")


@pytest.fixture
def podman(node: Service, engine: Engine) -> Iterator[Engine]:
    with podman_precreate(), closing(engine):
        yield engine
    node.wait_all_free(VF_COUNT, 60)
    assert node.leases() == list(node.runtime_dir.glob("pods/*")) == []


def vf_of(node: Service, name: str) -> lab.Vf:
    interface, = node.workloads()[f"_local/{name}"]["interfaces"]
    return lab.all_vfs()[interface["device"]]


def test_users_of_a_container_and_of_a_pod_open_their_own_group_only(
        node: Service, podman: Engine) -> None:
    podman.make("run", "single", "--detach", "--runtime=runc", LABEL, AS_USER,
                "--ulimit=memlock=65536", command=LOOK_AND_STAY)
    podman.add_pod("team", NO_NETWORK, LABEL)
    member = podman.make("run", "member", "--pod=team", AS_USER, command=LOOK).stdout

    assert vf_of(node, "single").address != vf_of(node, "team").address
    vfio_view.assert_has_only(podman.shown("single"), vf_of(node, "single"))
    vfio_view.assert_has_only(member, vf_of(node, "team"))


def test_a_container_that_matches_nothing_is_left_alone(podman: Engine) -> None:
    seen = vfio_view.parse(podman.make("run", "plain", NO_NETWORK, command=LOOK).stdout)
    assert (seen["opened"], seen["status"]) == ("", "")
    assert "unlimited" not in seen["memlock"]


def test_a_user_namespace_is_refused_with_the_cause(podman: Engine) -> None:
    result = podman.make("run", "mapped", "--runtime=runc", NO_NETWORK, LABEL,
                         "--uidmap=0:100000:65536", check=False)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert "user namespace" in result.stderr


def test_runc_alone_is_refused_with_the_cause_or_degrades_what_it_joins(node: Service) -> None:
    labels = {"net": "dpdk"}
    with closing(Runc(node)) as runc:
        holder = runc.bundle("holder", annotations=labels)
        runc.precreate(holder)
        runc.start_bundle(holder)
        for network in (None, runc.netns("holder")):
            result = runc.run("bare", "echo started", labels, network, check=False)
            assert (result.returncode != 0, result.stdout) == (True, "")
            assert "device nodes" in result.stderr and "precreate" in result.stderr

        runc.start("guest", network=runc.netns("holder"))
        assert "guest started without" in node.wait_workload("_local/holder", "degraded")["reason"]
        runc.delete("guest")
        node.wait_workload("_local/holder", "ready")
    node.wait_all_free(VF_COUNT, 60)
