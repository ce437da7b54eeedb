# SPDX-License-Identifier: Apache-2.0
"""A pod under gVisor has a kernel of its own, to which no VF can be given."""
from pathlib import Path

import pytest

from harness.kubernetes import PATIENCE_SEC, Api, Pods
from harness.kubernetes_node import Node
from harness.shell import wait_for

CAUSES = {"runsc": 'runtime handler "runsc"',
          "sandboxed": 'the sandbox\'s program "runsc-sandbox"'}


@pytest.fixture(scope="module", autouse=True)
def runtime_classes(api: Api) -> None:
    for name in CAUSES:
        api.request("POST", "/apis/node.k8s.io/v1/runtimeclasses",
                    {"metadata": {"name": name}, "handler": name}, tolerated=409)


def test_matching_pod_is_refused_whatever_the_handler_is_called(node: Node, pods: Pods) -> None:
    made = {name: pods.create(f"ml/{name}", "rails", runtimeClassName=name) for name in CAUSES}
    for name, pod in made.items():
        pod.wait_refused(f"{CAUSES[name]} runs the pod on a kernel of its own")
        assert pod.links() == {}
    assert {device["state"] for device in node.service.devices().values()} == {"free"}
    assert node.leased() == {}


def test_unmatched_pod_runs(node: Node, pods: Pods, tmp_path: Path) -> None:
    pod = pods.create("ml/unmatched", runtimeClassName="runsc", main="dmesg >/out/kernel",
                      volumes=[{"name": "out", "hostPath": {"path": str(tmp_path)}}],
                      fields={"volumeMounts": [{"name": "out", "mountPath": "/out"}]})
    log = tmp_path / "kernel"
    wait_for(lambda: log.exists() and "Starting gVisor" in log.read_text(),
             "the pod to show its kernel", PATIENCE_SEC)
    pod.wait_running()
    assert node.service.workloads() == {}
