# SPDX-License-Identifier: Apache-2.0
"""The real image, chart, RBAC and admission policies on two nodes. No pod asks for a device."""
import json
import re
from pathlib import Path

import pytest

from harness.cluster import Cluster, on
from harness.daemon import ROOT
from harness.daemonset import DaemonSet
from harness.kubernetes import PATIENCE_SEC, Report, container
from harness.scheduling import limits, wait_unschedulable
from harness.shell import wait_for

HERE = Path(__file__).parent
NETWORK_STATUS = "k8s.v1.cni.cncf.io/network-status"
RAILS, PAID, BANDWIDTH = "vfplug.io/rails", "vfplug.io/paid", "vfplug.io/paid-bandwidth"
WHOLE = {RAILS: 2, PAID: 2, BANDWIDTH: 10}


def prepare(machine):
    machine.prepare()
    machine.run("modprobe", "vfio-pci")
    machine.python("scheduling.restart_kubelet(scheduling.ALIGNING, 4)")


def print_logs(cluster):
    for machine in cluster.machines.values():
        print(machine.name, machine.run("sh", "-c", "tail -n 60 /var/log/pods/vfplug_*/*/*",
                                        check=False), sep="\n")


def is_policy_in_force(api):
    pod = api.request("POST", "namespaces/ml/pods?dryRun=All", {
        "metadata": {"name": "dry", "labels": {"net": "rails"}},
        "spec": {"containers": [container("main", "")]}})
    return pod["spec"]["containers"][0]["resources"]


@pytest.fixture(scope="module")
def deployed():
    cluster = Cluster()
    cluster.on_each(prepare)
    try:
        cluster.helm("install", "vfplug", ROOT / "packaging/helm", "--namespace=vfplug",
                     "--create-namespace", f"--values={HERE}/values.yaml",
                     f"--set-file=config={HERE}/vfplug.yaml")
        DaemonSet(cluster.api).wait_ready(2)
        cluster.kubectl("apply", "-f", "-",
                        stdin=cluster.machines["node-1"].ctl("admission-policy"))
        cluster.add_namespace("ml")
        wait_for(lambda: is_policy_in_force(cluster.api), "the admission policy")
    finally:
        print_logs(cluster)
    return cluster


@pytest.fixture
def cluster(deployed):
    try:
        for machine in deployed.machines.values():
            machine.wait_allocatable(WHOLE)
        yield deployed
        deployed.close()
    finally:
        print_logs(deployed)


def test_both_nodes_run_containerd_2(deployed):
    assert [each.split(".")[0] for each in deployed.api.runtimes()] == ["containerd://2"] * 2


def test_pods_on_both_nodes_talk_over_their_vfs_with_one_config(cluster):
    def address_of(pod):
        return Report(cluster.output(pod)).interfaces["net1"][0].split("/")[0]

    def annotation(pod):
        notes = cluster.api.request("GET", pod.path)["metadata"].get("annotations", {})
        return json.loads(notes.get(NETWORK_STATUS, "[]"))

    server = cluster.create("ml/server", "rails", **on("node-1"))
    client = cluster.create("ml/client", "rails", **on("node-2"),
                            main=f"ping -I net1 -c 3 -w 30 {address_of(server)}")
    assert f"bytes from {address_of(server)}: " in cluster.output(client)
    assert address_of(client) != address_of(server)
    for pod in server, client:
        network, = wait_for(lambda: annotation(pod), f"the annotation of {pod.title}", PATIENCE_SEC)
        assert (network["interface"], network["ips"]) == ("net1", [address_of(pod)])
    leases = cluster.api.request("GET", "/apis/coordination.k8s.io/v1/namespaces/vfplug/leases")
    assert {lease["spec"]["holderIdentity"] for lease in leases["items"]} == set(cluster.machines)
    for machine in cluster.machines.values():
        sources = json.loads(machine.ctl("status", "--json"))["sources"]
        assert {"name": "api", "connected": True} in sources


@pytest.mark.parametrize("net, per_node, resource", [("rails", 2, RAILS), ("paid", 1, BANDWIDTH)])
def test_labelled_pods_fill_both_nodes_and_the_next_waits_for_one_to_go(cluster, net, per_node,
                                                                        resource):
    pods = [cluster.create(f"ml/{net}-{index}", net) for index in range(2 * per_node)]
    held = [cluster.vf_of(pod) for pod in pods]
    assert len(set(held)) == len(pods)
    assert sorted(node for node, _ in held) == ["node-1"] * per_node + ["node-2"] * per_node

    late = cluster.create(f"ml/{net}-late", net)
    wait_unschedulable(late, resource)
    pods[-1].delete()
    node, vf = cluster.vf_of(late)
    assert node == held[-1][0] and (node, vf) not in held[:-1]


def test_a_pulled_cable_lowers_one_node_and_restarting_its_kubelet_loses_nothing(cluster):
    first, second = cluster.machines.values()
    on_first = on(first.name)
    first.python("lab.ENS1.set_cable(False)")
    try:
        first.wait_allocatable({RAILS: 1, PAID: 0, BANDWIDTH: 0})
        second.wait_allocatable(WHOLE)
        pod = cluster.create("ml/survivor", "rails", **on_first)
        assert cluster.vf_of(pod)[1].startswith("0000:81:")
        held = first.workloads()[pod.title]["interfaces"][0]["device"]

        first.run("systemctl", "restart", "kubelet")
        late = cluster.create("ml/late", "rails", **on_first)
        wait_for(lambda: "Insufficient" in json.dumps(late.api.request("GET", late.path)["status"]),
                 "the next pod to be turned away", PATIENCE_SEC, interval=0.5)
    finally:
        first.python("lab.ENS1.set_cable(True)")
    # Only the new kubelet can have reported the cable.
    first.wait_allocatable(WHOLE)
    assert cluster.vf_of(late)[1].startswith("0000:41:")
    status, = pod.api.request("GET", pod.path)["status"]["containerStatuses"]
    assert status["restartCount"] == 0 and "running" in status["state"]
    workload = first.workloads()[pod.title]
    assert (workload["state"], workload["interfaces"][0]["device"]) == ("ready", held)


def test_a_guaranteed_pod_has_its_cpu_huge_pages_and_vf_on_one_numa_node(cluster):
    pod = cluster.create(
        "ml/aligned", "rails", main="fallocate -l 4M /huge/pages; cat /proc/self/status",
        volumes=[{"name": "huge", "emptyDir": {"medium": "HugePages"}}],
        fields={**limits({"cpu": 1, "memory": "64Mi", "hugepages-2Mi": "4Mi"}),
                "volumeMounts": [{"name": "huge", "mountPath": "/huge"}]})
    # CPU 0 is reserved. Left to itself, vfplug would take the VF on node 0.
    assert re.findall(r"(?:Cpus|Mems)_allowed_list:\t(.*)", cluster.output(pod)) == ["1", "1"]
    assert cluster.machine_of(pod).run(
        "cat", f"/sys/bus/pci/devices/{cluster.vf_of(pod)[1]}/numa_node",
        *(f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB/free_hugepages"
          for node in (0, 1))).split() == ["1", "4", "2"]


def test_a_pod_finds_the_one_node_with_its_vfio_pool_and_outlasts_a_rollout(cluster):
    first, second = cluster.machines.values()
    second.wait_allocatable({"vfplug.io/dpdk": 1})
    assert "vfplug.io/dpdk" not in first.status()["capacity"]
    pod = cluster.create("ml/dpdk", "dpdk", main="exec 3<>$(ls /dev/vfio/[0-9]*) && echo opened")
    assert "\nopened\n" in cluster.output(pod)
    node, vf = cluster.vf_of(pod)
    assert node == second.name

    before = {machine: machine.daemon_pid() for machine in (first, second)}
    cluster.kubectl("-n", "vfplug", "rollout", "restart", "daemonset/vfplug")
    DaemonSet(cluster.api).wait_ready(2)
    assert all(machine.daemon_pid() != pid for machine, pid in before.items())
    workload = second.workloads()[pod.title]
    assert (workload["state"], workload["interfaces"][0]["device"]) == ("ready", vf)
    second.wait_allocatable({**WHOLE, "vfplug.io/dpdk": 1})


def test_the_chart_changes_to_dra_with_a_device_for_each_vf(deployed, tmp_path):
    """It is last, since it does not change back."""
    cluster = deployed
    config = tmp_path / "vfplug.yaml"
    config.write_text((HERE / "vfplug.yaml").read_text().replace(", requireRequest: true", ""))
    try:
        cluster.kubectl("delete", "-f", "-",
                        stdin=cluster.machines["node-1"].ctl("admission-policy"))
        cluster.helm("upgrade", "vfplug", ROOT / "packaging/helm", "--namespace=vfplug",
                     f"--values={HERE}/values.yaml", f"--set-file=config={config}",
                     "--set=dra.enabled=true")
        DaemonSet(cluster.api).wait_ready(2)
        cluster.apply_claims("rails")
        pods = [cluster.create("ml/dpdk-claim", "dpdk",
                               main="exec 3<>$(ls /dev/vfio/[0-9]*) && echo opened"),
                *(cluster.create(f"ml/claim-{index}", "rails") for index in range(4))]
        assert "\nopened\n" in cluster.output(pods[0])
        for pod in pods:
            node, vf = cluster.vf_of(pod)
            result, = cluster.claim_of(pod)["status"]["allocation"]["devices"]["results"]
            assert result["pool"].startswith(f"{node}/")
            assert result["device"] == "vf-" + re.sub("[:.]", "-", vf)
        cluster.create("ml/claim-late", "rails").wait_warning("cannot allocate all claims")
        cluster.close()
    finally:
        print_logs(cluster)
