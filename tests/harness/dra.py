# SPDX-License-Identifier: Apache-2.0
"""A node in small with sources.dra: the real scheduler allocates, and the kubelet is played."""
import json
from contextlib import closing, suppress
from pathlib import Path
from typing import Iterator, Optional, Sequence

from harness import veth
from harness.api_node import NAME, ApiNode
from harness.apiserver import NAMESPACES, RESOURCES, SLICES
from harness.kubelet_wire import Client
from harness.net import Json
from harness.nri import Pod
from harness.nri_node import Hook
from harness.nri_wire import Message, field
from harness.shell import wait_for

CLAIMS = f"{RESOURCES}/namespaces/ml/resourceclaims"
PODS = f"{NAMESPACES}/ml/pods"
PLUGIN = "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
CDI_DEVICE = "vfplug.io/claim=ready"


def request(name: str = "nic", selector: str = "true", **more: object) -> Json:
    return {"name": name, "exactly": {"deviceClassName": "any", **more,
                                      "selectors": [{"cel": {"expression": selector}}]}}


def results(claim: Json) -> list[Json]:
    found: list[Json] = claim["status"]["allocation"]["devices"]["results"]
    return found


class Kubelet:
    """Its part in DRA."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        (directory / "plugins_registry").mkdir(parents=True, exist_ok=True)
        self.client: Optional[Client] = None

    def introduce(self) -> Optional[Path]:
        with suppress(OSError), closing(Client(
                self.directory / "plugins_registry/vfplug.io-reg.sock")) as client:
            info = client.call("/pluginregistration.Registration/GetInfo")
            assert (info.text(1), info.text(2)) == ("DRAPlugin", "vfplug.io")
            assert "v1.DRAPlugin" in info.texts(4)
            client.call("/pluginregistration.Registration/NotifyRegistrationStatus", field(1, True))
            return Path(info.text(3))
        return None

    def start(self) -> None:
        self.stop()
        self.endpoint = wait_for(self.introduce, "the driver's registration socket")
        self.client = self.connect()

    def connect(self) -> Client:
        client = Client(self.endpoint)
        client.peer.settimeout(45)
        return client

    def stop(self) -> None:
        if self.client:
            self.client.close()
            self.client = None

    def call(self, method: str, claim: Json) -> Message:
        assert self.client
        named = claim["metadata"]
        entry, = self.client.call(PLUGIN + method, field(1, field(1, named["namespace"]) + field(
            2, named["uid"]) + field(3, named["name"]))).messages(1)
        assert entry.text(1) == named["uid"]
        return entry.message(2)

    def prepare(self, claim: Json) -> str:
        """Gives the error, if any."""
        answer = self.call("NodePrepareResources", claim)
        if not answer.text(2):
            devices = answer.messages(1)
            assert [(each.text(2), each.text(3), each.text(5)) for each in devices] == [
                (each["pool"], each["device"], each.get("shareID", ""))
                for each in results(claim) if each["driver"] == "vfplug.io"]
            assert [name for each in devices for name in each.texts(4)] == [CDI_DEVICE]
        return answer.text(2)

    def unprepare(self, claim: Json) -> str:
        return self.call("NodeUnprepareResources", claim).text(1)

    def health(self) -> Iterator[dict[str, bool]]:
        with closing(self.connect()) as client:
            for message in client.stream("/v1alpha1.DRAResourceHealth/NodeWatchResources"):
                yield {each.message(1).text(2): each.number(2) == 1 for each in message.messages(1)}


class Dra:
    def __init__(self, node: ApiNode) -> None:
        self.node, self.api, self.daemon = node, node.api, node.daemon
        self.kubelet = Kubelet(node.daemon.home / "kubelet")
        self.cdi_dir = node.daemon.home / "cdi"
        self.source: Json = {"dir": str(self.kubelet.directory), "cdiDir": str(self.cdi_dir)}
        node.sources["dra"] = self.source
        node.processes.callback(self.kubelet.stop)
        self.api.add_schedulable_node(NAME)
        self.api.request("POST", f"{RESOURCES}/deviceclasses", {"metadata": {"name": "any"},
                                                                "spec": {}})

    def begin(self, devices: int, shape: str, *policies: Json,
              pools: Sequence[Json] = (veth.POOL,)) -> None:
        self.source["shape"] = shape
        self.node.begin(devices, *policies or [self.node.policy("fast")], pools=pools)
        self.kubelet.start()

    def resume(self, *running: Pod) -> None:
        self.node.resume(*running)
        self.kubelet.start()

    def offered(self) -> dict[str, Json]:
        return {device["name"]: device for each in self.api.items(SLICES)
                if each["spec"]["driver"] == "vfplug.io" for device in each["spec"]["devices"]}

    def wait_offered(self, *names: str) -> dict[str, Json]:
        wait_for(lambda: sorted(self.offered()) == list(names), f"the slices to have {names}")
        return self.offered()

    def submit(self, name: str, *requests: Json, labels: Sequence[str] = ("fast",),
               constraints: Sequence[Json] = (), **spec: object) -> Json:
        """A pod and its claim, of one name. Gives the claim."""
        claim = self.api.create(CLAIMS, {"metadata": {"name": name}, "spec": {"devices": {
            "requests": list(requests or [request()]), "constraints": list(constraints)}}})
        self.api.create(PODS, {
            "metadata": {"name": name, "labels": dict.fromkeys(labels, "yes")},
            "spec": {"resourceClaims": [{"name": "own", "resourceClaimName": name}],
                     "containers": [{"name": "main", "image": "none",
                                     "resources": {"claims": [{"name": "own"}]}}], **spec}})
        return claim

    def claim(self, name: str) -> Json:
        return self.api.get(f"{CLAIMS}/{name}")

    def wait_scheduled(self, name: str) -> Json:
        """Gives its claim."""
        wait_for(lambda: "nodeName" in self.api.get(f"{PODS}/{name}")["spec"],
                 f"{name} to be scheduled", 90)
        return self.claim(name)

    def allocate(self, name: str, *devices: str, labels: Sequence[str] = ("fast",),
                 **spec: object) -> Json:
        """Plays the scheduler too, with plain devices such as nic-dev0."""
        claim = self.submit(name, *(request(f"r{i}") for i in range(len(devices))), labels=labels,
                            constraints=(), nodeName=NAME, **spec)
        uid = self.api.get(f"{PODS}/{name}")["metadata"]["uid"]
        claim["status"] = {
            "reservedFor": [{"resource": "pods", "name": name, "uid": uid}],
            "allocation": {
                "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [
                    {"key": "metadata.name", "operator": "In", "values": [NAME]}]}]},
                "devices": {"results": [
                    {"request": f"r{i}", "driver": "vfplug.io", "device": device,
                     "pool": f"{NAME}/fast/{device.removeprefix('nic-')}"}
                    for i, device in enumerate(devices)]}}}
        return self.api.must("PUT", f"{CLAIMS}/{name}/status", claim)

    def sandbox(self, name: str) -> Pod:
        """Makes the namespace, and tells nobody."""
        metadata = self.api.get(f"{PODS}/{name}")["metadata"]
        return Pod(name, f"/run/netns/{self.node.namespaces.add(name)}",
                   metadata.get("labels", {}), uid=metadata["uid"])

    def run(self, claim: Json, state: str = "ready") -> Pod:
        assert self.kubelet.prepare(claim) == ""
        pod = self.sandbox(claim["metadata"]["name"])
        self.node.runtime.run_pod(pod)
        self.daemon.wait_workload(pod.title, state)
        return pod

    def end(self, pod: Pod, claim: Json) -> None:
        self.node.runtime.stop_pod(pod)
        assert self.kubelet.unprepare(claim) == ""
        self.node.namespaces.delete(pod.name)
        self.api.delete(f"{PODS}/{pod.name}")

    def held(self, pod: Pod) -> dict[str, str]:
        return {each["name"]: each["device"]
                for each in self.daemon.workloads()[pod.title]["interfaces"]}

    def stored(self) -> list[str]:
        return sorted(path.name for path in self.daemon.runtime_dir.glob("claims/*"))

    def hook(self, pod: Pod, annotations: Optional[dict[str, str]] = None) -> Hook:
        """Runs the CDI device's, for a container with those annotations."""
        device, = json.loads((self.cdi_dir / "vfplug.io-claim.json").read_text())["devices"]
        entry, = device["containerEdits"]["hooks"]
        return self.node.hook(entry["path"], entry["args"], self.node.container(pod, annotations))
