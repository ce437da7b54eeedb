# SPDX-License-Identifier: Apache-2.0
"""Slots and bandwidth, with the real scheduler and a kubelet that aligns pods to NUMA nodes.
Its --root-dir is that of k0s, which the daemon has to find by itself."""
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Iterator

import pytest

from harness import lab
from harness.daemon import sample
from harness.kubernetes import PATIENCE_SEC, Api, Pod, Pods, container
from harness.kubernetes_node import Node, config, policy
from harness.net import Json, Namespaces, ip
from harness.scheduling import (ALIGNING, HUGE_PAGES, K0S_ROOT, USUAL_ROOT, limits,
                                restart_kubelet, wait_unschedulable)
from harness.shell import run, wait_for

RAILS, PAID, BANDWIDTH = "vfplug.io/rails", "vfplug.io/paid", "vfplug.io/paid-bandwidth"
WHOLE = {RAILS: 2, PAID: 3, BANDWIDTH: 10}
CONFIG: Json = {
    "attachTimeout": PATIENCE_SEC,
    "sources": {"kubelet": True},
    "pools": [
        {"name": "rails", "selectors": {"pfNames": ["ens1#0", "ens2#0"]}, "requireRequest": True},
        # igb has no minimum rate of its own.
        {"name": "paid", "selectors": {"pfNames": ["ens1#1-3"]}, "bandwidthUnit": "100M",
         "rateGuarantee": "admission", "requireRequest": True, "requireBandwidthRequest": True},
        {"name": "rest", "selectors": {"pfNames": ["ens2#1-2"]}}],
    "policies": [policy("rails", pool="rails"), policy("paid", pool="paid", minTxRate="600M"),
                 policy("chosen", pool="paid", podRequest={"allow": ["minTxRate"]})]}


def node_status(api: Api) -> Json:
    status: Json = api.request("GET", f"nodes/{api.access['node']}")["status"]
    return status


def wait_allocatable(api: Api, counts: dict[str, int]) -> None:
    wanted = {name: str(count) for name, count in counts.items()}
    wait_for(lambda: wanted.items() <= node_status(api)["allocatable"].items(),
             f"the node to have {counts}", PATIENCE_SEC, interval=0.5)


def wait_connected(node: Node, value: int = 1) -> None:
    wait_for(lambda: sample(node.service.metrics(), "vfplug_source_connected", source="kubelet")
             == value, f"the kubelet source to show {value}", PATIENCE_SEC)


@pytest.fixture(scope="module", autouse=True)
def scheduling(api: Api, node: Node) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(restart_kubelet, None, 0)
        undo.callback(node.service.reload, config(node.plugins))
        restart_kubelet(ALIGNING, 4, K0S_ROOT)
        node.service.reload(CONFIG)
        wait_allocatable(api, WHOLE)
        yield


def test_the_moved_kubelet_is_found(node: Node) -> None:
    wait_connected(node)
    listening = run("ss", "--unix", "--listening").stdout
    assert f" {K0S_ROOT}/pod-resources/" in listening
    assert " /var/lib/kubelet/pod-resources/" not in listening
    assert " /var/lib/kubelet/device-plugins/kubelet.sock" in listening


@pytest.mark.parametrize("there_at_first", [False, True], ids=["made later", "made anew"])
def test_the_service_restarts_once_for_a_new_kubelet_directory(node: Node,
                                                               there_at_first: bool) -> None:
    run("systemctl", "stop", "kubelet")
    try:
        if not there_at_first:
            shutil.rmtree(USUAL_ROOT)
        node.service.restart()
        if there_at_first:
            shutil.rmtree(USUAL_ROOT)
        node.service.mark_journal()
    finally:
        run("systemctl", "start", "kubelet")

    wait_for(lambda: node.service.show("NRestarts") != "0", "the service to end", PATIENCE_SEC,
             interval=0.5)
    wait_connected(node)
    node.wait_connected()
    assert node.service.show("NRestarts") == "1"
    assert f"{USUAL_ROOT} is new, and read-only in the sandbox" in node.service.journal()


def test_pods_fill_the_node_and_the_next_start_when_others_go(node: Node, pods: Pods) -> None:
    slot, rate = limits({RAILS: 1}), limits({PAID: 1, BANDWIDTH: 6})
    first, second = (pods.create(f"ml/{name}", "rails", fields=slot) for name in ("a", "b"))
    payer = pods.create("ml/payer", "paid", fields=rate)
    for pod in (first, second, payer):
        assert pod.wait_report().variables["VFPLUG_NET1_PCI"] == node.vfs_of(pod)["net1"].address
    third = pods.create("ml/c", "rails", fields=slot)
    next_payer = pods.create("ml/next-payer", "paid", fields=rate)
    wait_unschedulable(third, RAILS)
    wait_unschedulable(next_payer, BANDWIDTH)

    freed = node.vfs_of(first)
    first.delete()
    payer.delete()
    third.wait_report()
    next_payer.wait_report()
    assert node.vfs_of(third) == freed
    assert node.vfs_of(next_payer)["net1"].pf is lab.ENS1
    wait_allocatable(pods.api, WHOLE)


def test_a_guaranteed_pod_is_on_one_numa_node_and_outlasts_restarts(node: Node, pods: Pods) -> None:
    pod = pods.create(
        "ml/aligned", "rails", main="fallocate -l 4M /huge/pages",
        volumes=[{"name": "huge", "emptyDir": {"medium": "HugePages"}}],
        fields={**limits({"cpu": 1, "memory": "64Mi", "hugepages-2Mi": "4Mi", RAILS: 1}),
                "volumeMounts": [{"name": "huge", "mountPath": "/huge"}]})
    pod.wait_report()
    pod.wait_running()
    pid, vf = pod.pid(), node.vfs_of(pod)["net1"]
    # CPU 0 is reserved. Left to itself, vfplug would take the VF on node 0.
    assert re.findall(r"(?:Cpus|Mems)_allowed_list:\t(.*)",
                      Path(f"/proc/{pid}/status").read_text()) == ["1", "1"]
    assert [int((each / "free_hugepages").read_text()) for each in HUGE_PAGES] == [4, 2]
    assert (vf.sysfs / "numa_node").read_text() == "1\n"

    run("systemctl", "stop", "kubelet")
    wait_connected(node, 0)
    run("systemctl", "start", "kubelet")
    wait_connected(node)
    node.service.restart()
    wait_connected(node)
    # The kubelet still knows who has the one slot, and the other is still good.
    wait_allocatable(pods.api, WHOLE)
    other = pods.create("ml/other", "rails", fields=limits({RAILS: 1}))
    other.wait_report()
    assert node.vfs_of(other)["net1"].pf is lab.ENS1
    assert (pod.pid(), pod.phase(), node.vfs_of(pod)) == (pid, "Running", {"net1": vf})
    assert node.service.workloads()[pod.title]["state"] == "ready"


def test_a_pod_gets_no_more_than_a_quota_has_counted(node: Node, pods: Pods) -> None:
    def wait_refusal(pod: Pod, text: str) -> None:
        wait_for(lambda: text in node.service.workloads().get(pod.title, {}).get("reason", ""),
                 f"{pod.title} to be refused with {text}", PATIENCE_SEC)

    zero = pods.create("ml/zero", "paid", fields=limits({PAID: 1, BANDWIDTH: 0}))
    raised = pods.create("ml/raised", "chosen", request=[{"min_tx_rate": 300}],
                         fields=limits({PAID: 1, BANDWIDTH: 1}))
    early = pods.create("ml/early", "paid", initContainers=[
        {**container("init", ""), **limits({PAID: 1, BANDWIDTH: 6})}])
    late = pods.create("ml/late", schedulingGates=[{"name": "example.com/wait"}])
    pods.api.request("PATCH", late.path, {"metadata": {"labels": {"net": "paid"}},
                                          "spec": {"schedulingGates": None}},
                     kind="merge-patch+json")

    wait_refusal(zero, f'requireBandwidthRequest: the pod holds 0, and needs "{BANDWIDTH}: 6"')
    wait_refusal(raised, f'requireBandwidthRequest: the pod holds 1, and needs "{BANDWIDTH}: 3"')
    for pod in (early, late):
        wait_refusal(pod, f'requireRequest: the pod holds 0, and needs "{PAID}: 1"')
    status = node.service.status()
    assert [pool["reserved_mbps"] for pool in status["pools"]] == [0, 0, 0]
    assert {row["pod"]: row["slots"] for row in status["unused_slots"]} == \
        {zero.title: 1, raised.title: 1}
    assert sample(node.service.metrics(), "vfplug_pool_unused_slots", pool="paid") == 2


def test_a_pulled_cable_lowers_what_is_allocatable(api: Api, pods: Pods) -> None:
    lab.ENS1.set_cable(False)
    try:
        wait_allocatable(api, {RAILS: int(lab.ENS2.has_carrier()), PAID: 0, BANDWIDTH: 0})
        assert node_status(api)["capacity"][RAILS] == "2"
    finally:
        lab.ENS1.set_cable(True)
    wait_allocatable(api, WHOLE)


def test_a_node_with_a_rail_out_takes_only_pods_that_need_fewer(node: Node, pods: Pods) -> None:
    with ExitStack() as undo:
        undo.callback(node.service.reload, CONFIG)
        node.service.ctl("cordon", "ens2")
        undo.callback(node.service.ctl, "uncordon", "ens2")
        node.service.reload({
            **CONFIG, "pools": [{"name": "rails", "selectors": {"pfNames": ["ens1", "ens2#0-2"]}}],
            "policies": [policy("both", pool="rails", count=2, placement="onePerPf"),
                         policy("one", pool="rails")]})
        wait_allocatable(pods.api, {RAILS: 1})
        both = pods.create("ml/both", "both", fields=limits({RAILS: 2}))
        wait_unschedulable(both, RAILS)
        pods.create("ml/one", "one", fields=limits({RAILS: 1})).wait_report()

        node.service.ctl("uncordon", "ens2")
        both.wait_report()
        assert {name: vf.pf for name, vf in node.vfs_of(both).items()} \
            == {"net1": lab.ENS1, "net2": lab.ENS2}


def test_shares_of_an_hca_are_slots(api: Api, node: Node, namespaces: Namespaces) -> None:
    shared = {"name": "shared", "mode": "shared", "selectors": {"ifNames": ["hca0"]},
              "rdmaHcaMax": 3}
    with ExitStack() as undo:
        ip("link add hca0 up type veth peer name hca0-peer")
        undo.callback(ip, "link delete hca0")
        ip("link set hca0-peer up")
        run("modprobe", "rdma_rxe")
        run("rdma", "link", "add", "rxe-hca0", "type", "rxe", "netdev", "hca0")
        undo.callback(run, "rdma", "link", "delete", "rxe-hca0")
        undo.callback(node.service.reload, CONFIG)
        node.service.reload({**CONFIG, "pools": [*CONFIG["pools"], shared],
                             "policies": [policy("shared", pool="shared")]})
        wait_allocatable(api, {"vfplug.io/shared": 3})

        node.service.ctl("attach", "--netns", f"/run/netns/{namespaces.add('outside')}",
                         "--namespace", "ml", "--name", "outside", "--label", "net=shared")
        undo.callback(node.service.ctl, "detach", "ml/outside")
        wait_allocatable(api, {"vfplug.io/shared": 2})
