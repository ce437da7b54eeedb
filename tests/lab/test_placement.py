# SPDX-License-Identifier: Apache-2.0
"""Choosing among the PFs, which are on NUMA nodes 0 and 1 and have 1 Gbit/s each."""
from contextlib import closing
from typing import Iterator

import pytest

from harness import lab
from harness.containers import Engine, local_policy, podman_precreate
from harness.daemon import sample
from harness.net import Namespaces
from harness.service import Service
from harness.shell import wait_for

STAY = ("sleep", "3600")
ON_NODE_1 = ("--detach", "--network=none", "--cpuset-cpus=1")
CONFIG = {
    "pools": [{"name": "both", "selectors": {"pfNames": ["ens1", "ens2"]},
               "rateGuarantee": "admission"}],
    "policies": [local_policy("near", pool="both"),
                 local_policy("strict", pool="both", numa="require"),
                 local_policy("large", pool="both", minTxRate="700M"),
                 local_policy("small", pool="both", minTxRate="300M"),
                 local_policy("rails", pool="both", rails=[{"vlan": 101}, {"vlan": 102}])],
}


@pytest.fixture(scope="module")
def started(installed: Service) -> Service:
    lab.ensure_vfs(2)
    installed.start(CONFIG)
    return installed


@pytest.fixture
def node(started: Service) -> Iterator[Service]:
    started.wait_all_free(4)
    yield started
    started.ctl("detach", "--all")


def vf_of(service: Service, workload: str) -> lab.Vf:
    return lab.all_vfs()[service.workloads()[f"_local/{workload}"]["interfaces"][0]["device"]]


def test_a_pinned_container_gets_a_vf_of_its_node_or_is_refused(node: Service) -> None:
    """The first is placed by its process and the second by its spec. Without their CPUs, `spread`
    would give either one a VF of ens1."""
    with closing(Engine("podman")) as podman:
        podman.make("run", "first", "--label=net=near", *ON_NODE_1, command=STAY)
        with podman_precreate():
            podman.make("run", "second", "--label=net=strict", *ON_NODE_1, command=STAY)
        assert [vf_of(node, name).pf for name in ("first", "second")] == [lab.ENS2] * 2

        node.mark_journal()
        assert podman.make("run", "third", "--label=net=strict", *ON_NODE_1, command=STAY,
                           check=False).returncode != 0
        assert "NUMA node 1" in node.journal()
        assert podman.make("run", "unpinned", "--label=net=strict", "--detach", "--network=none",
                           command=STAY, check=False).returncode != 0
        assert "NUMA nodes are unknown" in node.journal()
        podman.make("run", "fourth", "--label=net=near", *ON_NODE_1, command=STAY)
        assert vf_of(node, "fourth").pf is lab.ENS1


def assert_booked(service: Service, mbps: int) -> None:
    assert service.status()["pools"][0]["reserved_mbps"] == mbps
    assert sample(service.metrics(), "vfplug_pool_reserved_bits_per_second") == mbps * 1e6


def test_rates_are_booked_up_to_the_link_speed_and_over_a_restart(
        node: Service, namespaces: Namespaces) -> None:
    for name in "abcd":
        namespaces.add(name)
    node.attach("a", "net=large")
    node.attach("b", "net=large")
    first = vf_of(node, "a")
    assert first.pf is not vf_of(node, "b").pf
    assert first.settings()["rate"]["min_tx"] == 0
    assert_booked(node, 1400)

    node.restart()
    assert_booked(node, 1400)
    refusal = node.attach("c", "net=large", check=False)
    assert refusal.returncode == 1 and "700" in refusal.stderr and "300" in refusal.stderr
    node.attach("d", "net=small")
    assert_booked(node, 1700)

    node.ctl("detach", "a")
    node.attach("c", "net=large")
    assert vf_of(node, "c").pf is first.pf
    node.ctl("detach", "--all")
    assert_booked(node, 0)


def test_rails_stay_in_order_and_a_pf_drains_for_more_vfs(node: Service,
                                                          namespaces: Namespaces) -> None:
    node.attach(namespaces.add("single"), "net=near")
    node.attach(namespaces.add("a"), "net=rails")
    vfs = [lab.all_vfs()[each["device"]] for each in node.workloads()["_local/a"]["interfaces"]]
    assert [(vf.pf, vf.settings()["vlan_list"][0]["vlan"]) for vf in vfs] \
        == [(lab.ENS1, 101), (lab.ENS2, 102)]
    assert "rail 1 (ens1)" in node.attach(namespaces.add("b"), "net=rails", check=False).stderr

    node.configure({**CONFIG, "pools": [
        {"name": "both", "selectors": {"pfNames": ["ens1", "ens2"]}, "rateGuarantee": "admission"},
        {"name": "more", "selectors": {"pfNames": ["ens2"]}, "numVfs": 3}]})
    for command in ("reload", "doctor"):
        output = node.ctl(command, check=False).stdout
        assert "to drain" in output and "vfplugctl cordon --wait ens2" in output
    late = node.ctl("cordon", "ens2", "--wait", "--timeout=0", check=False)
    assert late.returncode == 1 and late.stderr.endswith("is still used by _local/a\n")

    node.ctl("detach", "a")
    node.ctl("cordon", "--wait", lab.ENS2.address)
    wait_for(lambda: len(node.devices()) == 5, "the new VFs")
    node.restart()
    assert [each["state"] for each in node.devices().values() if each.get("cordoned")] \
        == ["unavailable"] * 3
    node.ctl("uncordon", "ens2")
    node.ctl("detach", "single")
    node.wait_all_free(5)
