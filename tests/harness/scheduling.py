# SPDX-License-Identifier: Apache-2.0
"""A kubelet that aligns pods to NUMA nodes, and pods that request resources."""
import json
from pathlib import Path
from typing import Optional

from harness.kubernetes import PATIENCE_SEC, Pod
from harness.net import Json
from harness.shell import run, wait_for

DROP_IN = Path("/run/lab/kubernetes/kubelet.conf.d/scheduling.conf")
FLAGS = Path("/run/lab/kubernetes/flags")
USUAL_ROOT, K0S_ROOT = Path("/var/lib/kubelet"), Path("/var/lib/k0s/kubelet")
ALIGNING = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "nodeStatusUpdateFrequency": "3s", "topologyManagerPolicy": "single-numa-node",
    "cpuManagerPolicy": "static", "reservedSystemCPUs": "0",
    # The reserve must equal the default threshold for eviction.
    "memoryManagerPolicy": "Static",
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "100Mi"}}]}
HUGE_PAGES = [Path(f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB")
              for node in (0, 1)]


def restart_kubelet(settings: Optional[Json], huge_pages: int, root: Path = USUAL_ROOT) -> None:
    run("systemctl", "stop", "kubelet")
    FLAGS.write_text(f"FLAGS=--root-dir={root}\n")
    for state in root.glob("*_manager_state"):
        state.unlink()
    # Or an earlier test's slots would be offered for two minutes, for its pods to be admitted.
    (USUAL_ROOT / "device-plugins/kubelet_internal_checkpoint").unlink(missing_ok=True)
    for directory in HUGE_PAGES:
        (directory / "nr_hugepages").write_text(str(huge_pages))
    if settings:
        DROP_IN.write_text(json.dumps(settings))
    else:
        DROP_IN.unlink(missing_ok=True)
    run("systemctl", "start", "kubelet")


def limits(resources: Json) -> Json:
    return {"resources": {"limits": resources}}


def wait_unschedulable(pod: Pod, resource: str) -> None:
    def is_turned_away() -> bool:
        conditions = pod.api.request("GET", pod.path)["status"].get("conditions", [])
        return any(f"Insufficient {resource}." in each.get("message", "") for each in conditions)
    wait_for(is_turned_away, f"{pod.title} to lack {resource}", PATIENCE_SEC, interval=0.5)
    assert pod.phase() == "Pending"
