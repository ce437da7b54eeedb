# SPDX-License-Identifier: Apache-2.0
"""A full node with the API client on, against a real API server."""
from contextlib import closing
from pathlib import Path

from bench import crowd, rig
from bench.result import Result
from harness import veth
from harness.apiserver import NAMESPACES, ApiServer
from harness.nri import Pod, Runtime
from harness.shell import wait_for

NETWORK_STATUS = "k8s.v1.cni.cncf.io/network-status"


def measure(build: Path, count: int) -> list[Result]:
    """Built-in IPAM, a namespaceSelector and a live policy, so that every watch runs."""
    def all_are_annotated() -> bool:
        return all(NETWORK_STATUS in pod["metadata"].get("annotations", {})
                   for pod in server.items(f"{NAMESPACES}/ml/pods"))

    names = [f"pod{index}" for index in range(count)]
    policy = veth.policy(ipam={"type": "vfplug", "subnet": "198.18.0.0/16"})
    policy["live"] = True
    policy["match"] = {"namespaceSelector": {"matchLabels": {"team": "ml"}},
                       "matchLabels": crowd.MATCHING}
    with closing(ApiServer()) as server, rig.namespaces(names), rig.veths("dev", count + 1), \
            rig.running(build) as daemon:
        server.start()
        server.install()
        server.add_namespace("ml", {"team": "ml"})
        uids = [server.add_pod("ml", name, "node", crowd.MATCHING)["metadata"]["uid"]
                for name in names]
        runtime = Runtime(daemon.home / "nri" / "nri.sock")
        daemon.arguments = ["--node-name=node"]
        daemon.start(veth.config(policy, attachTimeout="30m", sources={
            "nri": {"socket": str(runtime.path)}, "api": server.access("node").source}))
        runtime.start()
        for name, uid in zip(names, uids):
            runtime.run_pod(Pod(name, f"/run/netns/{name}", crowd.MATCHING, uid=uid))
        wait_for(all_are_annotated, "every pod's annotation", timeout=120 + count, interval=0.5)
        daemon.metrics()
        rig.wait_quiet(daemon)
        resident = rig.resident_mib(daemon)
        runtime.stop()
    return [Result(f"Resident memory with {count} and the API client", "MiB", 24, ours=[resident])]
