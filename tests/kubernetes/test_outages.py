# SPDX-License-Identifier: Apache-2.0
"""Pods that come and go around a restart of containerd, or of the daemon."""
from pathlib import Path

from harness.kubernetes import PATIENCE_SEC, Pods
from harness.kubernetes_node import Node
from harness.shell import wait_for


def test_pod_older_than_containerds_restart_is_released(node: Node, pods: Pods) -> None:
    pod = pods.create("ml/older", "rails")
    pod.wait_running()
    interfaces, leased = pod.interfaces(), node.leased()
    assert len(leased) == 4

    node.restart_containerd()
    assert (pod.interfaces(), node.leased()) == (interfaces, leased)
    assert node.service.workloads()[pod.title]["state"] == "ready"

    pod.delete()
    node.wait_clean()


def test_pods_deleted_and_created_while_the_daemon_is_down_are_put_right(node: Node,
                                                                         pods: Pods) -> None:
    kept, deleted = pods.create("ml/kept", "rails"), pods.create("ml/deleted", "rails")
    kept.wait_report()
    deleted.wait_report()
    interfaces, netns = kept.interfaces(), Path("/run/netns", deleted.netns())

    node.service.stop()
    deleted.delete()
    late = pods.create("ml/late", "rails")
    assert late.wait_report().is_bare()
    wait_for(lambda: not netns.exists(), "the deleted pod's namespace to go", PATIENCE_SEC)
    assert len(node.leased()) == 8

    node.service.start()
    assert "late" in node.service.wait_workload(late.title, "degraded", PATIENCE_SEC)["reason"]
    wait_for(lambda: sorted(device["state"] for device in node.service.devices().values())
             == ["attached"] * 4 + ["free"] * 3, "the deleted pod's VFs to be free", PATIENCE_SEC)
    assert {name: len(held) for name, held in late.interfaces().items()} == {"net1": 2, "net2": 2}
    assert kept.interfaces() == interfaces
    assert node.service.workloads()[kept.title]["state"] == "ready"
    node.assert_leased_to(kept, late)
    held = {vf.address for pod in (kept, late) for vf in node.vfs_of(pod).values()}
    for address in node.vfs.keys() - held:
        assert node.vfs[address].fingerprint() == node.baselines[address]
