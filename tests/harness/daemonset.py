# SPDX-License-Identifier: Apache-2.0
"""The DaemonSet of packaging/kubernetes, through the API."""
import json
import secrets
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

import yaml

from harness.image import NAME, PACKAGING, load_image
from harness.kubernetes import PATIENCE_SEC, Api, Pod
from harness.kubernetes_node import Node
from harness.net import Json
from harness.shell import wait_for

DAEMON_SETS = "/apis/apps/v1/namespaces/vfplug/daemonsets"
CONFIG_MAPS = "namespaces/vfplug/configmaps"


def manifest(name: str) -> Json:
    found: Json = yaml.safe_load((PACKAGING / name).read_text())
    return found


def logged(pod: Pod) -> str:
    """What the first run of the daemon's container has written. For the node itself."""
    folder = Path(f"/var/log/pods/{pod.namespace}_{pod.name}_{pod.uid}")
    return "".join(log.read_text() for log in folder.glob("vfplugd/0.log"))


def touched() -> Json:
    return {"metadata": {"annotations": {"vfplug.io/touched": secrets.token_hex(4)}}}


class DaemonSet:
    path = f"{DAEMON_SETS}/vfplug"

    def __init__(self, api: Api) -> None:
        self.api = api

    def create(self, config: Json, image: str = NAME) -> None:
        """With its namespace and ConfigMap. Does not wait."""
        wanted = manifest("daemonset.yaml")
        wanted["spec"]["template"]["spec"]["containers"][0]["image"] = image
        self.api.request("POST", "namespaces", manifest("namespace.yaml"), tolerated=409)
        self.api.request("POST", CONFIG_MAPS, {"metadata": {"name": "vfplug"},
                                               "data": {"00-common.yaml": json.dumps(config)}})
        self.api.request("POST", f"{DAEMON_SETS}?fieldValidation=Strict", wanted)

    def patch(self, path: str, change: Json) -> None:
        self.api.request("PATCH", path, change, kind="merge-patch+json")

    def pods(self) -> list[Pod]:
        found = self.api.request("GET", "namespaces/vfplug/pods")["items"]
        return [Pod(self.api, pod["metadata"]) for pod in found]

    def wait_ready(self, nodes: int = 1) -> None:
        """Until each node has a ready pod of the newest template."""
        def is_ready() -> bool:
            found = self.api.request("GET", self.path)
            wanted = {"observedGeneration": found["metadata"]["generation"],
                      "updatedNumberScheduled": nodes, "numberAvailable": nodes}
            return bool(wanted.items() <= found["status"].items())
        wait_for(is_ready, "the DaemonSet to be ready", nodes * PATIENCE_SEC, interval=0.5)

    def roll(self) -> None:
        """As `kubectl rollout restart` does. Does not wait."""
        self.patch(self.path, {"spec": {"template": touched()}})

    def change(self, change: Json) -> None:
        """As `kubectl patch` does. Does not wait."""
        self.api.request("PATCH", self.path, change, kind="strategic-merge-patch+json")

    def remove(self) -> None:
        """Where no garbage collector runs. The controller would replace a pod until it hears."""
        self.api.request("DELETE", self.path, tolerated=404)
        for pod in self.pods():
            print(logged(pod), *pod.warnings(), sep="\n")

        def is_gone() -> bool:
            left = self.pods()
            for pod in left:
                self.api.request("DELETE", pod.path, tolerated=404)
            return not left
        wait_for(is_gone, "the daemon's pod to end", PATIENCE_SEC, interval=0.5)
        self.api.request("DELETE", f"{CONFIG_MAPS}/vfplug", tolerated=404)

    def configure(self, files: Json) -> None:
        """Changes the ConfigMap. A file that is None is removed."""
        self.patch(f"{CONFIG_MAPS}/vfplug", {"data": files})

    def hurry(self) -> None:
        """The kubelet updates a pod's volumes when the pod changes, or else once a minute."""
        for pod in self.pods():
            self.patch(pod.path, touched())


@contextmanager
def in_place_of_service(api: Api, node: Node) -> Iterator[DaemonSet]:
    """One to create, with today's image loaded. The service has the node again afterwards."""
    own = DaemonSet(api)
    with ExitStack() as undo:
        for folder in ("/opt/vfplug", "/opt/cni"):
            undo.callback(shutil.rmtree, folder, ignore_errors=True)
        undo.callback(node.wait_connected)
        undo.callback(node.service.start)
        undo.callback(own.remove)
        load_image()
        yield own
