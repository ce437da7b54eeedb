# SPDX-License-Identifier: Apache-2.0
"""A full node with the API client, DRA, CNI calls and the built-in IPAM, and a real API server."""
import json
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence
from unittest import mock

from bench import crowd, rig
from bench.result import Result
from harness import cni, dra, veth
from harness.apiserver import ApiServer
from harness.daemon import Daemon
from harness.net import Json, links
from harness.nri import Pod, Runtime
from harness.nri_wire import Refused, field
from harness.shell import wait_for

NODE = "node"
NETWORK_STATUS = "k8s.v1.cni.cncf.io/network-status"
# About what `kubectl apply` and the kubelet add to a pod's metadata.
ANNOTATIONS = {"example.com/applied": json.dumps({f"key{n}": "value" for n in range(150)})}
HEALTH = "/v1alpha1.DRAResourceHealth/NodeWatchResources"
BURST = 250
CALLS_AT_ONCE = 32
POLL_SECONDS = 0.5


def policies() -> list[Json]:
    """A namespaceSelector and a live policy, so that every watch runs."""
    interfaces = [{"pool": "fast", "ipam": {"type": "vfplug", "subnet": "198.18.0.0/16"}}]
    namespaces = {"namespaceSelector": {"matchLabels": {"team": "ml"}}}
    return [{"name": "fast", "live": True, "interfaces": interfaces,
             "match": {**namespaces, "matchLabels": crowd.MATCHING}},
            {"name": "called", "cni": True, "interfaces": interfaces, "match": namespaces}]


class Node:
    """Pod N claims the device devN. Even ones have the label, and odd ones make a CNI call."""

    def __init__(self, server: ApiServer, daemon: Daemon, cleanup: ExitStack) -> None:
        self.server, self.daemon, self.cleanup = server, daemon, cleanup
        self.runtime = Runtime(daemon.home / "nri" / "nri.sock")
        self.kubelet = dra.Kubelet(daemon.home / "kubelet")
        self.sources: Json = {
            "nri": {"socket": str(self.runtime.path)}, "api": server.access(NODE).source,
            "dra": {"dir": str(self.kubelet.directory), "cdiDir": str(daemon.home / "cdi"),
                    "shape": "perVf"}, "cni": True}
        self.claims: dict[str, Json] = {}

    def configure(self) -> None:
        self.daemon.configure(veth.config(*policies(), attachTimeout="30m", sources=self.sources))

    def submit(self, index: int) -> Pod:
        """Plays the scheduler."""
        name, device = f"pod{index}", f"dev{index}"
        labels = {} if index % 2 else crowd.MATCHING
        claim = self.server.create(dra.CLAIMS, {
            "metadata": {"name": name}, "spec": {"devices": {"requests": [dra.request()]}}})
        uid = self.server.create(dra.PODS, {
            "metadata": {"name": name, "labels": labels, "annotations": ANNOTATIONS},
            "spec": {"nodeName": NODE,
                     "resourceClaims": [{"name": "own", "resourceClaimName": name}],
                     "containers": [{"name": "main", "image": "none", "resources": {
                         "claims": [{"name": "own"}]}}]}})["metadata"]["uid"]
        claim["status"] = {
            "reservedFor": [{"resource": "pods", "name": name, "uid": uid}],
            "allocation": {
                "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [
                    {"key": "metadata.name", "operator": "In", "values": [NODE]}]}]},
                "devices": {"results": [{"request": "nic", "driver": "vfplug.io",
                                         "device": f"nic-{device}",
                                         "pool": f"{NODE}/fast/{device}"}]}}}
        self.claims[name] = self.server.must("PUT", f"{dra.CLAIMS}/{name}/status", claim)
        return Pod(name, f"/run/netns/{name}", labels, uid=uid)

    def add(self, count: int) -> list[Pod]:
        """That many more pods, each with a claim and a namespace. Nobody tells the daemon."""
        first = len(self.claims)
        with ThreadPoolExecutor(4) as threads:
            pods = list(threads.map(self.submit, range(first, first + count)))
        self.cleanup.enter_context(rig.namespaces([pod.name for pod in pods]))
        return pods

    def prepare(self, pods: Sequence[Pod]) -> None:
        assert self.kubelet.client
        answer = self.kubelet.client.call(dra.PLUGIN + "NodePrepareResources", b"".join(
            field(1, field(1, "ml") + field(2, self.claims[pod.name]["metadata"]["uid"])
                  + field(3, pod.name)) for pod in pods))
        errors = {entry.message(2).text(2) for entry in answer.messages(1)}
        assert errors == {""}, errors

    def follow_health(self) -> None:
        """As the kubelet does, until the daemon ends."""
        with suppress(OSError, Refused):
            for _ in self.kubelet.connect().stream(HEALTH):
                pass

    def call(self, pod: Pod, verb: str = "ADD") -> None:
        cni.delegated(self.daemon, pod, "called").call(verb)

    def burst(self, pods: Sequence[Pod]) -> None:
        self.prepare(pods)
        with ThreadPoolExecutor(CALLS_AT_ONCE) as threads:
            called = [(pod, threads.submit(self.call, pod)) for pod in pods if not pod.labels]
            for pod in pods:
                if pod.labels:
                    self.runtime.run_pod(pod)
            for pod, call in called:
                call.result()
                self.runtime.run_pod(pod)

    def start(self, pods: Sequence[Pod]) -> None:
        for first in range(0, len(pods), BURST):
            self.burst(pods[first:first + BURST])

    def wait_told(self, pods: Sequence[Pod]) -> None:
        """Until the API server has been told of all their interfaces."""
        def are_told() -> bool:
            return len(pods) == sum(NETWORK_STATUS in pod["metadata"]["annotations"]
                                    for pod in self.server.items(dra.PODS)) == sum(
                "devices" in claim["status"] for claim in self.server.items(dra.CLAIMS))

        wait_for(are_told, "the status of every pod and claim", timeout=120 + len(pods),
                 interval=4 * POLL_SECONDS)
        assert int(crowd.READY.findall(self.daemon.metrics().encode())[0]) == len(pods)
        assert all("net1" in links(pod.netns) for pod in pods[-2:])

    def wait_quiet(self) -> None:
        """Its writes to the API come in groups, with pauses between them."""
        def is_quiet() -> bool:
            before = rig.cpu_seconds(self.daemon)
            time.sleep(POLL_SECONDS)
            return rig.cpu_seconds(self.daemon) - before < POLL_SECONDS / 200
        wait_for(is_quiet, "the daemon to be idle", timeout=600, interval=0)


@contextmanager
def empty_node(build: Path, devices: int,
               environment: Optional[dict[str, str]] = None) -> Iterator[Node]:
    with ExitStack() as cleanup:
        server = cleanup.enter_context(closing(ApiServer()))
        server.start()
        server.install()
        server.add_namespace("ml", {"team": "ml"})
        cleanup.enter_context(rig.veths("dev", devices))
        later = cleanup.enter_context(ExitStack())
        daemon = cleanup.enter_context(rig.running(build))
        shutil.copy(build / "vfplug-cni", daemon.build)
        node = Node(server, daemon, later)
        daemon.arguments = [f"--node-name={NODE}"]
        node.configure()
        with mock.patch.dict(os.environ, environment or {}):
            daemon.start()
        cleanup.callback(node.runtime.stop)
        cleanup.callback(node.kubelet.stop)
        node.runtime.start()
        node.kubelet.start()
        threading.Thread(target=node.follow_health, daemon=True).start()
        wait_for(lambda: bool(daemon.status()["dra"]["published"]), "the slices",
                 timeout=120 + devices, interval=2 * POLL_SECONDS)
        yield node


def costs(build: Path, rounds: int, count: int) -> list[list[float]]:
    """For one attachment: CPU time in the burst, a prepare, an ADD, a scrape and memory."""
    prepares, adds, scrapes = [], [], []
    with empty_node(build, count + 2) as node:
        daemon = node.daemon
        pods = node.add(count + 2)
        before = rig.cpu_seconds(daemon)
        node.start(pods[:count])
        node.wait_quiet()
        node.wait_told(pods[:count])
        cpu = (rig.cpu_seconds(daemon) - before) * 1000 / count
        node.wait_quiet()
        memory = rig.resident_mib(daemon) * 1024 / count
        pod, = (pod for pod in pods[count:] if not pod.labels)
        for _ in range(rounds):
            scrapes.append(timed(node, daemon.metrics) * 1000 / count)
            prepares.append(timed(node, partial(node.prepare, [pod])))
            adds.append(timed(node, partial(node.call, pod)))
            node.call(pod, "DEL")
            assert node.kubelet.unprepare(node.claims[pod.name]) == ""
    return [[cpu], prepares, adds, scrapes, [memory]]


def timed(node: Node, action: Callable[[], object]) -> float:
    rig.wait_quiet(node.daemon)
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def measure(build: Path, rounds: int, count: int) -> list[Result]:
    rounds = max(2, rounds // 8)
    few, many = costs(build, rounds, count), costs(build, rounds, 10 * count)
    kinds = [("CPU per pod of a burst", "ms"), ("a claim's prepare", "ms"), ("a CNI ADD", "ms"),
             ("scrape per attachment", "µs"), ("memory per attachment", "KiB")]
    memory = Result(f"Resident memory with {count} and the API client", "MiB", 24,
                    ours=[few[-1][0] * count / 1024])
    return [memory] + [Result(f"All sources: {name} at {10 * count:,}", unit, 1.5, f"at {count}",
                              ours, theirs)
                       for (name, unit), ours, theirs in zip(kinds, many, few)]
