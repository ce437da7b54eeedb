# SPDX-License-Identifier: Apache-2.0
"""DRA under the real scheduler, controller manager and kubelets, with the systemd service.

Each PF has 1G. Kubernetes 1.34 is told to take the shared shape.
"""
import json
import os
import re
from contextlib import closing, contextmanager

import pytest
import yaml

from harness.apiserver import RESOURCES
from harness.cluster import SCRIPT, on
from harness.daemon import ROOT
from harness.dra_cluster import FIRST_PF, SECOND_PF, VFS_PER_PF, DraCluster, pf_of
from harness.gpu_driver import GpuDriver
from harness.kubernetes import PATIENCE_SEC, Report
from harness.lifetimes import Lifetimes
from harness.shell import run, wait_for

A, B = "node-1", "node-2"
IPAM = {"ipam": {"type": "host-local", "ranges": [[{"subnet": "192.0.2.0/24"}]]}}
HELD_PLUGIN = """#!/bin/sh
[ "$CNI_COMMAND" != ADD ] || touch /run/lab/held
while [ -e /run/lab/held ]; do sleep 0.2; done
exec /usr/lib/cni/ptp.real
"""


def rate(mbps):
    """igb has no minimum rate, so the VLAN shows it in the kernel."""
    return {"minTxRate": mbps, "vlan": mbps}


def policy(name, *interfaces):
    return {"name": name, "match": {"namespaces": ["ml"], "matchLabels": {"net": name}},
            "interfaces": [{"pool": "fast", **IPAM, **each} for each in interfaces]}


CONFIG = {
    "attachTimeout": PATIENCE_SEC,
    "sources": {"api": {"kubeconfig": "/etc/vfplug/kubeconfig"}, "dra": {"shape": "shared"}},
    "pools": [{"name": "fast", "selectors": {"pfNames": ["ens1", "ens2"]}, "numVfs": VFS_PER_PF,
               "rateGuarantee": "admission"}],
    "policies": [
        *(policy(f"r{mbps}", rate(mbps)) for mbps in (100, 300, 600)),
        *(policy(f"r{first}-{second}", {"rails": [rate(first), rate(second)]})
          for first, second in ((600, 600), (800, 400), (100, 400))),
        policy("three", rate(300), rate(300), rate(800)),
        policy("fast", {})]}


@pytest.fixture(scope="module")
def installed():
    cluster = DraCluster(CONFIG)
    try:
        cluster.install()
        cluster.admit()
        cluster.wait_slices()
    finally:
        cluster.print_logs()
    yield cluster
    cluster.uninstall()


@pytest.fixture
def cluster(installed):
    try:
        yield installed
        installed.on_each(lambda machine: machine.run("systemctl", "start", "vfplug"))
        installed.close()
        installed.wait_clean()
    finally:
        installed.print_logs()


def status(pod):
    return pod.api.request("GET", pod.path)["status"]


def wait_turned_away(pod):
    wait_for(lambda: "cannot allocate all claims" in json.dumps(status(pod)),
             f"{pod.title} to be turned away", PATIENCE_SEC, interval=0.5)
    assert pod.phase() == "Pending"


def assert_undisturbed(cluster, pod):
    container, = status(pod)["containerStatuses"]
    assert container["restartCount"] == 0 and "running" in container["state"]
    assert cluster.machine_of(pod).workloads()[pod.title]["state"] == "ready"


def test_a_pod_goes_to_the_node_where_one_pf_has_room_and_the_next_waits(cluster):
    for pod in (cluster.create("ml/a", "r600-600", **on(A)),
                cluster.create("ml/b", "r800-400", **on(B))):
        assert cluster.placement(pod)[1] == [FIRST_PF, SECOND_PF]
    first = cluster.create("ml/first", "r600")
    assert cluster.placement(first) == (B, [SECOND_PF])

    network, = Report(cluster.output(first)).networks
    device, = wait_for(lambda: cluster.claim_of(first)["status"].get("devices"),
                       "the claim's status", PATIENCE_SEC)
    assert device["networkData"] == {"interfaceName": "net1", "hardwareAddress": network["mac"],
                                     "ips": [f"{network['ips'][0]}/24"]}

    second = cluster.create("ml/second", "r600")
    wait_turned_away(second)
    first.delete()
    assert cluster.placement(second) == (B, [SECOND_PF])


def test_300_300_and_800_fit_pfs_with_900_and_600_free(cluster):
    for net, pfs in (("r100-400", [FIRST_PF, SECOND_PF]),
                     ("three", [SECOND_PF, SECOND_PF, FIRST_PF])):
        assert cluster.placement(cluster.create(f"ml/{net}", net, **on(A))) == (A, pfs)


def test_the_manuals_claim_gets_a_vf_under_the_gpus_pcie_root(cluster):
    text = (ROOT / "docs/dra.md").read_text()
    template, example = yaml.safe_load_all(
        next(block for block in re.findall(r"```yaml\n(.*?)```", text, re.S) if "gpu" in block))
    cluster.api.request("POST", f"{RESOURCES}/namespaces/ml/resourceclaimtemplates", template)
    with closing(GpuDriver(cluster, B)) as gpu:
        for root, pf in ("pci0000:80", SECOND_PF), ("pci0000:40", FIRST_PF):
            gpu.plug(root)
            pod = cluster.create(
                f"ml/near-{pf}", "fast", init="", annotations=example["metadata"]["annotations"],
                fields={"resources": example["spec"]["containers"][0]["resources"]},
                resourceClaims=example["spec"]["resourceClaims"])
            assert cluster.placement(pod) == (B, [pf])
        # The kubelet needs the GPU's driver to end a pod too.
        cluster.close()
        cluster.wait_clean()


def test_a_pod_that_is_created_while_the_daemon_is_down_starts_whole_when_it_is_back(cluster):
    machine = cluster.machines[A]
    machine.run("systemctl", "stop", "vfplug-metrics.socket", "vfplug")
    pod = cluster.create("ml/early", "r300", **on(A))
    pod.wait_warning("FailedPrepareDynamicResources")
    # The kubelet takes them away 30 s after the driver has gone.
    cluster.wait_slices((A, FIRST_PF), (A, SECOND_PF))
    assert pod.phase() == "Pending" and cluster.runs(pod) == []
    machine.run("systemctl", "start", "vfplug")
    assert len(cluster.placement(pod)[1]) == 1
    # 1.34's kubelet puts it in the status of no pod whose claim is from a template.
    wait_for(lambda: '"Healthy"' in machine.sh("cat /var/lib/kubelet/dra_health_state || true"),
             "the device's health", PATIENCE_SEC, interval=0.5)
    assert_undisturbed(cluster, pod)


@contextmanager
def sandboxes_held(machine):
    """In the cluster's own network plugin, which is after the prepare and before NRI."""
    machine.sh("cd /usr/lib/cni; mv ptp ptp.real; cat >ptp; chmod +x ptp", HELD_PLUGIN)
    try:
        yield
    finally:
        machine.sh("cd /usr/lib/cni; cp ptp.real ptp.new; mv ptp.new ptp; rm -f /run/lab/held")


def test_no_container_starts_if_the_daemon_dies_after_the_prepare(cluster):
    machine = cluster.machines[A]
    with sandboxes_held(machine):
        pod = cluster.create("ml/prepared", "r300", **on(A))
        wait_for(lambda: machine.run("find", "/run/lab", "-maxdepth", 1, "-name", "held"),
                 "the sandbox", PATIENCE_SEC, interval=0.5)
        machine.sh("systemctl kill -s KILL vfplug; systemctl stop vfplug-metrics.socket vfplug")
    assert pod.wait_warning("vfplug").startswith("Failed: ")
    assert cluster.runs(pod) == []
    machine.run("systemctl", "start", "vfplug")
    report, = wait_for(lambda: cluster.runs(pod), "the container", PATIENCE_SEC, interval=0.5)
    assert list(report.interfaces) == ["net1"] and report.networks
    assert "VFPLUG_NET1_PCI" in report.variables


def test_a_cordon_a_pulled_cable_and_a_kubelets_restart_disturb_no_pod(cluster):
    machine = cluster.machines[A]
    pod = cluster.create("ml/steady", "r100-400", **on(A))
    cluster.placement(pod)
    machine.ctl("cordon", "ens1")
    try:
        cluster.wait_slices((A, FIRST_PF))
        machine.python("lab.ENS2.set_cable(False)")
        cluster.wait_slices((A, FIRST_PF), (A, SECOND_PF))
        late = cluster.create("ml/late", "r600", **on(A))
        wait_turned_away(late)
        machine.run("systemctl", "restart", "kubelet")
    finally:
        machine.python("lab.ENS2.set_cable(True)")
    try:
        assert cluster.placement(late) == (A, [SECOND_PF])
    finally:
        machine.ctl("uncordon", "ens1")
    cluster.wait_slices()
    assert_undisturbed(cluster, pod)


def test_a_pod_comes_back_whole_on_its_pfs_after_a_reboot(cluster):
    machine = cluster.machines[A]
    pod = cluster.create("ml/lasting", "r100-400", **on(A))
    cluster.placement(pod)
    run(SCRIPT, "reboot", A, timeout=600)
    machine.sh("ip link set ens1 up; ip link set ens2 up")
    cluster.start_kubelet(machine)
    _, report = wait_for(lambda: (runs := cluster.runs(pod))[1:] and runs, "the pod to run again",
                         2 * PATIENCE_SEC, interval=0.5)
    assert [pf_of(report.variables[f"VFPLUG_{name.upper()}_PCI"])
            for name in report.interfaces] == [FIRST_PF, SECOND_PF]


def test_lifetimes_under_kills_leak_nothing_and_oversell_nothing(cluster):
    count = int(os.environ.get("VFPLUG_LIFETIMES", 200))
    lives = Lifetimes(cluster, ["r300", "r600", "r600", "r100-400", "r800-400"], seed=1)
    lives.run(count)
    starts = sum(cluster.on_each(lives.starts), [])
    booked = sum(cluster.on_each(lives.booked), [])
    print(f"{len(starts)} starts, kills {dict(lives.kills)}, at most {max(booked)}M "
          f"in {len(booked)} readings of a PF")
    assert len(lives.ended) == count and {name for name, _, _ in starts} == lives.ended
    for name, links, pfs in starts:
        assert (links, sorted(pfs)) == (len(pfs), sorted(lives.allocations[name])), name
    assert 600 < max(booked) <= 1000
    assert lives.kills["vfplug"] and lives.kills["kubelet"]
