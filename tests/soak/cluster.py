# SPDX-License-Identifier: Apache-2.0
"""A real containerd and API server around the daemon, and what they must show.

The lab's guest lacks what this imports, so the other modules import it only for its types.
"""
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Iterator

from harness.api_node import NAME, STATUS
from harness.apiserver import NAMESPACES, ApiServer
from harness.blocks import are_covered, blocks
from harness.containerd import NRI_SOCKET, Containerd, Sandbox
from harness.net import Json
from harness.nri_wire import field
from soak import kernel, quietly, require
from soak.pods import ClusterPod, Pod
from soak.stores import holders
from soak.subject import LIVE_LINKS, Subject

PODS = f"{NAMESPACES}/ml/pods"


class Cluster:
    def __init__(self, api: ApiServer, containerd: Containerd, daemon: Subject) -> None:
        self.api = api
        self.containerd = containerd
        self.daemon = daemon
        self.threads = ThreadPoolExecutor(8)
        # A token would expire in a long run.
        self.access = api.access(NAME, certificate=True)
        api.add_namespace("ml")
        containerd.chain_plugin(daemon)
        containerd.start()
        daemon.arguments = [f"--node-name={NAME}"]
        daemon.sources.update(nri={"socket": str(NRI_SOCKET)}, api=self.access.source)

    def restart_containerd(self) -> None:
        self.containerd.stop()
        self.containerd.launch()
        self.containerd.wait_answer("RuntimeService/ListPodSandbox")

    def netns_of(self, sandbox: Sandbox) -> Path:
        status = self.containerd.call("RuntimeService/PodSandboxStatus",
                                      field(1, sandbox.id) + field(2, True))
        return Path(f"/proc/{json.loads(status.message(2).text(2))['pid']}/ns/net")

    def run(self, pod: ClusterPod) -> None:
        labels = dict.fromkeys(pod.live, "yes")
        annotations = {}
        if pod.chained:
            annotations["vfplug.io/policies"] = pod.policy
        elif pod.fixed_links:
            labels["net"] = pod.policy
        uid = self.api.add_pod("ml", pod.name, NAME, labels, annotations)["metadata"]["uid"]
        sandbox = self.containerd.run_pod(pod.name, labels, annotations, uid=uid)
        pod.id, pod.netns = sandbox.id, self.netns_of(sandbox)
        if pod.has_container:
            self.containerd.start_container(sandbox)
            with kernel.in_netns(pod.netns):
                names = sorted({name for _, name in socket.if_nameindex()} - {"lo", "eth0"})
            require(names == pod.links, "incomplete pod",
                    f"{pod.name} has started with {names}, not {pod.links}")

    def relabel(self, pod: ClusterPod) -> None:
        self.api.patch(f"{PODS}/{pod.name}", {"metadata": {"labels": {
            policy: "yes" if policy in pod.live else None for policy in LIVE_LINKS}}})

    def remove(self, pod: ClusterPod) -> None:
        self.containerd.remove_pod(pod.id)
        self.api.delete(f"{PODS}/{pod.name}")

    def check_statuses(self, pods: list[Pod]) -> None:
        """Each pod's annotation and network-status.json list what it has."""
        annotations = {each["metadata"]["name"]: each["metadata"].get("annotations", {})
                       for each in self.api.items(PODS)}
        for pod in pods:
            if not isinstance(pod, ClusterPod) or pod.vandalised:
                continue
            held = sorted((holding.link, [holding.ip]) for holding in pod.holdings)
            file = self.daemon.runtime_dir / f"pods/{pod.cookie}/network-status.json"
            for where, text in (("annotation", annotations[pod.name].get(STATUS, "[]")),
                                ("file", file.read_text() if file.exists() else "[]")):
                entries: list[Json] = json.loads(text)
                listed = sorted((entry["interface"], entry["ips"]) for entry in entries)
                require(listed == held, "wrong status",
                        f"{pod.name} has {held}, and its {where} says {listed}")

    def check_blocks(self, pods: list[Pod]) -> None:
        held = holders(pods, builtin=True)
        require(are_covered(self.api, ((address, NAME) for address in held)), "unclaimed address",
                f"the pods have {sorted(held)}")

    def check_no_blocks(self) -> None:
        """An address that the daemon still counts as used would keep its block from going back."""
        claimed = blocks(self.api)
        stored = [block for path in self.daemon.state_dir.glob("blocks/*.json")
                  for block in json.loads(path.read_text())["blocks"]]
        require(not claimed and not stored, "leaked block", f"claimed {claimed}, stored {stored}")

    def check_no_sandboxes(self) -> None:
        sandboxes = self.containerd.tasks()
        require(not sandboxes, "leaked sandbox", str(sandboxes))


@contextmanager
def cluster_with(api: ApiServer, daemon: Subject) -> Iterator[Cluster]:
    containerd = Containerd()
    try:
        cluster = Cluster(api, containerd, daemon)
        with cluster.threads:
            yield cluster
    finally:
        quietly(containerd.close)


@contextmanager
def own_cluster(daemon: Subject) -> Iterator[Cluster]:
    with closing(ApiServer()) as api:
        api.start()
        api.install()
        with cluster_with(api, daemon) as cluster:
            yield cluster
