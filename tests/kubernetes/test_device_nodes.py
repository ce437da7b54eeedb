# SPDX-License-Identifier: Apache-2.0
"""Device nodes and the memlock limit reach a pod's containers through containerd's NRI."""
import signal
from typing import Iterator

import pytest

from harness import lab, vfio_view
from harness.kubernetes import PATIENCE_SEC, Pod, Pods
from harness.kubernetes_node import DEVICE_COUNT, Node, config, policy
from harness.shell import run


@pytest.fixture
def vfio_pool(node: Node, pods: Pods) -> Iterator[None]:
    """Two of the node's VFs go to vfio-pci for the test."""
    run("modprobe", "vfio-pci")
    settings = config(node.plugins)
    settings["pools"].insert(0, {"name": "dpdk", "deviceType": "vfio-pci",
                                 "selectors": {"pfNames": ["ens2#0-1"]}})
    settings["policies"].append(policy("dpdk", pool="dpdk"))
    node.service.reload(settings)
    yield
    node.service.start()
    pods.close()
    node.service.reload(config(node.plugins))
    node.service.wait_all_free(DEVICE_COUNT, PATIENCE_SEC)
    # Back on igbvf, they show a MAC on their PF where they had none.
    node.baselines.update({vf.address: vf.fingerprint() for vf in lab.ENS2.settle()[:2]})


def create(pods: Pods, title: str) -> Pod:
    return pods.create(title, "dpdk", main=vfio_view.SCRIPT,
                       securityContext={"runAsUser": vfio_view.USER})


def assert_equipped(node: Node, pod: Pod, attempt: int) -> None:
    pod.wait_report(attempt=attempt)
    interface, = node.service.workloads()[pod.title]["interfaces"]
    vfio_view.assert_has_only(pod.output(attempt=attempt), node.vfs[interface["device"]])


def test_a_user_opens_the_pods_own_group_and_a_pod_without_it_is_degraded(
        node: Node, pods: Pods, vfio_pool: None) -> None:
    early = create(pods, "ml/early")
    assert_equipped(node, early, 0)

    node.service.stop()
    late = create(pods, "ml/late")
    late.wait_report()
    assert vfio_view.parse(late.output())["opened"] == ""
    node.service.start()

    reason = node.service.wait_workload(late.title, "degraded", PATIENCE_SEC)["reason"]
    assert "device nodes" in reason
    assert node.service.workloads()[early.title]["state"] == "ready"

    late.signal(signal.SIGTERM)
    assert_equipped(node, late, 1)
