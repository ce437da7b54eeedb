# SPDX-License-Identifier: Apache-2.0
"""The essentials again with containerd 1.7, which takes the place of containerd 2 meanwhile."""
from pathlib import Path
from typing import Iterator

import pytest

from harness.kubernetes import PATIENCE_SEC, Api, Pods
from harness.kubernetes_node import Node
from harness.shell import run

DROP_IN = Path("/run/systemd/system/containerd.service.d/1.7.conf")
OLD = """[Service]
Environment=PATH=/opt/containerd-1.7/bin:/usr/sbin:/usr/bin
ExecStart=
ExecStart=/opt/containerd-1.7/bin/containerd --config /etc/containerd/config-1.7.toml
"""


def change_runtime(api: Api, node: Node, version: str) -> None:
    run("systemctl", "stop", "kubelet", "containerd")
    run("systemctl", "daemon-reload")
    run("lab-load-image", "containerd")
    run("systemctl", "start", "kubelet")
    api.wait_runtime(f"containerd://{version}")
    node.wait_connected()


@pytest.fixture(scope="module", autouse=True)
def old_containerd(api: Api, node: Node) -> Iterator[None]:
    DROP_IN.parent.mkdir(exist_ok=True)
    DROP_IN.write_text(OLD)
    try:
        change_runtime(api, node, "1.7.")
        yield
    finally:
        DROP_IN.unlink()
        change_runtime(api, node, "2.")


def test_labelled_pod_keeps_its_vfs_over_a_restart_and_gives_them_back(node: Node,
                                                                       pods: Pods) -> None:
    pod = pods.create("ml/old-runtime", "rails")
    node.assert_told(pod, pod.wait_report())
    node.assert_leased_to(pod)
    interfaces = pod.interfaces()

    node.restart_containerd()
    assert "containerd 1.7." in node.service.journal()
    assert pod.interfaces() == interfaces
    assert node.service.workloads()[pod.title]["state"] == "ready"

    pod.delete()
    node.wait_clean()


def test_pod_waits_for_a_full_pool_and_starts_when_a_vf_is_free(node: Node, pods: Pods) -> None:
    holder = pods.create("ml/old-holder", "scarce")
    node.service.wait_workload(holder.title, "ready", PATIENCE_SEC)
    waiting = pods.create("ml/old-waiting", "scarce")
    waiting.wait_refused('pool "scarce" is exhausted: 1 needed, 0 of 1 free')

    holder.delete()
    assert list(waiting.wait_report().interfaces) == ["net1"]
    node.assert_leased_to(waiting)
