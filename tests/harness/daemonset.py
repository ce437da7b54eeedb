# SPDX-License-Identifier: Apache-2.0
"""The DaemonSet of packaging/kubernetes, through the API."""
import secrets

from harness.kubernetes import PATIENCE_SEC, Api, Pod
from harness.net import Json
from harness.shell import wait_for

DAEMON_SETS = "/apis/apps/v1/namespaces/vfplug/daemonsets"
CONFIG_MAPS = "namespaces/vfplug/configmaps"


def touched() -> Json:
    return {"metadata": {"annotations": {"vfplug.io/touched": secrets.token_hex(4)}}}


class DaemonSet:
    path = f"{DAEMON_SETS}/vfplug"

    def __init__(self, api: Api) -> None:
        self.api = api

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

    def configure(self, files: Json) -> None:
        """Changes the ConfigMap. A file that is None is removed."""
        self.patch(f"{CONFIG_MAPS}/vfplug", {"data": files})

    def hurry(self) -> None:
        """The kubelet updates a pod's volumes when the pod changes, or else once a minute."""
        for pod in self.pods():
            self.patch(pod.path, touched())
