# SPDX-License-Identifier: Apache-2.0
"""A node in small whose daemon also talks to a real API server."""
import json
from operator import itemgetter
from typing import Optional, Sequence

from harness import veth
from harness.apiserver import EVENTS, NAMESPACES, NODES, ApiServer
from harness.daemon import Daemon
from harness.kubelet import Kubelet
from harness.net import Json, Namespaces
from harness.nri import Pod
from harness.nri_node import Node, interfaces
from harness.shell import wait_for

NAME = "worker"
STATUS = "k8s.v1.cni.cncf.io/network-status"


class ApiNode(Node):
    def __init__(self, api: ApiServer, daemon: Daemon, wire: veth.Wire,
                 namespaces: Namespaces) -> None:
        super().__init__(daemon, wire, namespaces)
        self.api = api
        self.access = api.access(NAME)
        self.sources: Json = {"nri": {"socket": str(self.runtime.path)}, "api": self.access.source}
        api.add_namespace("ml")
        daemon.arguments = [f"--node-name={NAME}"]

    def add_kubelet(self) -> Kubelet:
        kubelet = Kubelet(self.daemon.home / "kubelet")
        kubelet.start()
        self.processes.callback(kubelet.stop)
        self.sources["kubelet"] = {"dir": str(kubelet.directory)}
        return kubelet

    def policy(self, name: str, live: bool = False, /, **interface: object) -> Json:
        """For pods that have the label NAME, with an address from host-local."""
        ipam = {"type": "host-local", "dataDir": str(self.daemon.home / "ipam"),
                "ranges": [[{"subnet": "192.0.2.0/24"}]]}
        return {"name": name, "live": live,
                "match": {"namespaces": ["ml"],
                          "matchExpressions": [{"key": name, "operator": "Exists"}]},
                "interfaces": [{"pool": "fast", "ipam": ipam, **interface}]}

    def configure(self, *policies: Json, pools: Sequence[Json] = (veth.POOL,)) -> None:
        self.daemon.configure({"sources": self.sources, "pools": list(pools),
                               "policies": list(policies)})

    def begin(self, devices: int, *policies: Json, pools: Sequence[Json] = (veth.POOL,)) -> None:
        self.plug(devices)
        self.configure(*policies, pools=pools)
        self.resume()

    def resume(self, *running: Pod) -> None:
        """The runtime lists the pods with the labels that they started with."""
        self.daemon.start()
        self.runtime.start(running)

    def create(self, name: str, *labels: str, annotations: Optional[Json] = None) -> Pod:
        """In the API, and not yet in the runtime."""
        given = dict.fromkeys(labels, "yes")
        made = self.api.add_pod("ml", name, NAME, given, annotations)
        return Pod(name, f"/run/netns/{self.namespaces.add(name)}", given, annotations or {},
                   uid=made["metadata"]["uid"])

    def run(self, name: str, *labels: str, state: Optional[str] = "ready") -> Pod:
        pod = self.create(name, *labels)
        self.runtime.run_pod(pod)
        if state:
            self.daemon.wait_workload(pod.title, state)
        return pod

    def edit(self, name: str, **metadata: Json) -> None:
        self.api.patch(f"{NAMESPACES}/ml/pods/{name}", {"metadata": metadata})

    def label(self, pod: Pod, **labels: bool) -> None:
        self.edit(pod.name, labels={key: "yes" if on else None for key, on in labels.items()})

    def label_node(self, **labels: Optional[str]) -> None:
        self.api.patch(f"{NODES}/{NAME}", {"metadata": {"labels": labels}})

    def annotation_text(self, name: str) -> str:
        metadata = self.api.get(f"{NAMESPACES}/ml/pods/{name}")["metadata"]
        return str(metadata.get("annotations", {}).get(STATUS, "[]"))

    def annotation(self, name: str) -> list[Json]:
        entries: list[Json] = json.loads(self.annotation_text(name))
        return entries

    def wait_annotation(self, name: str, *names: str) -> list[Json]:
        wait_for(lambda: [entry["interface"] for entry in self.annotation(name)] == list(names),
                 f"the annotation of {name} to list {names}")
        return self.annotation(name)

    def wait_interfaces(self, pod: Pod, *names: str) -> None:
        """By the daemon's word, once it is at rest, and then by the kernel's."""
        def settled() -> bool:
            found = self.daemon.workloads().get(pod.title, {"state": "ready", "interfaces": []})
            busy = {device["state"] for device in self.daemon.devices().values()} & {
                "attaching", "releasing"}
            return not busy and sorted(each["name"] for each in found["interfaces"]) == list(names)
        wait_for(settled, f"{pod.title} to have {names}")
        assert sorted(interfaces(pod)) == list(names)

    def events(self, name: str) -> list[Json]:
        return sorted((event for event in self.api.items(f"{EVENTS}/namespaces/ml/events")
                       if event["regarding"]["name"] == name), key=itemgetter("eventTime"))

    def wait_event(self, name: str, reason: str, count: int = 1) -> Json:
        return wait_for(lambda: next((
            event for event in self.events(name) if event["reason"] == reason
            and event.get("series", {"count": 1})["count"] == count), None),
            f"the Event {reason} of {name}")
