# SPDX-License-Identifier: Apache-2.0
"""Pods of the cluster that tests/kubernetes/cluster starts, as seen from its node."""
import http.client
import json
import os
import re
import ssl
from contextlib import closing, suppress
from pathlib import Path
from typing import Optional
from urllib.parse import urlsplit

from harness.net import Json, addresses, links
from harness.shell import run, wait_for

API_FILE = Path("/run/lab/api.json")
BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
PATIENCE_SEC = 120
END = "== end"
# What a container sees, with the addresses first of all.
REPORT = """ip -o address; echo ==; env; echo ==; cat /run/vfplug/network-status.json; echo ==
touch /run/vfplug/network-status.json /run/vfplug/new 2>&1; echo ==
"""


class Api:
    def __init__(self, file: Path = API_FILE) -> None:
        self.access = json.loads(file.read_text())
        self.tls = ssl.create_default_context(cafile=self.access["ca"])

    def request(self, method: str, path: str, body: Optional[Json] = None,
                tolerated: int = 0, kind: str = "json") -> Json:
        """A path that does not start with a slash is below /api/v1."""
        url = path if path.startswith("/") else f"/api/v1/{path}"
        server = urlsplit(self.access["url"]).netloc
        with closing(http.client.HTTPSConnection(server, context=self.tls, timeout=60)) as peer:
            peer.request(method, url, json.dumps(body) if body else None,
                         {"Authorization": f"Bearer {self.access['token']}",
                          "Content-Type": f"application/{kind}"})
            response = peer.getresponse()
            result: Json = json.load(response)
        assert response.status < 300 or response.status == tolerated, result
        return result

    def runtimes(self) -> list[str]:
        """What each node's kubelet reports, such as containerd://2.1.9."""
        return [node["status"]["nodeInfo"]["containerRuntimeVersion"]
                for node in self.request("GET", "nodes")["items"]]

    def wait_runtime(self, prefix: str) -> None:
        wait_for(lambda: all(each.startswith(prefix) for each in self.runtimes()),
                 f"the nodes to run {prefix}", PATIENCE_SEC, interval=0.5)


class Report:
    """The output of REPORT."""

    def __init__(self, output: str) -> None:
        listing, variables, status, self.write_errors = output.split("==\n")[:4]
        self.interfaces: dict[str, list[str]] = {}
        for name, address in sorted(re.findall(r"^\d+: (net\d+) +inet6? (\S+) .*scope global",
                                               listing, re.M)):
            self.interfaces.setdefault(name, []).append(address)
        self.tentative = re.findall(r"net\d+ .*scope global.*tentative", listing)
        self.variables = dict(re.findall(r"^((?:PCIDEVICE|VFPLUG)_\w+)=(.*)$", variables, re.M))
        self.networks: Optional[list[Json]] = json.loads(status or "null")

    def is_bare(self) -> bool:
        return not self.interfaces and not self.variables and self.networks is None


def container(name: str, then: str) -> Json:
    return {"name": name, "image": "localhost/busybox:lab", "imagePullPolicy": "Never",
            "command": ["sh", "-c", f"{REPORT}{then}"]}


class Pod:
    def __init__(self, api: Api, metadata: Json) -> None:
        self.api = api
        self.uid: str = metadata["uid"]
        self.name: str = metadata["name"]
        self.namespace: str = metadata["namespace"]
        self.title = f"{self.namespace}/{self.name}"
        self.path = f"namespaces/{self.namespace}/pods/{self.name}"

    def output(self, name: str = "main", attempt: int = 0) -> str:
        """What one run of a container has written to stdout so far."""
        log = Path(f"/var/log/pods/{self.namespace}_{self.name}_{self.uid}/{name}/{attempt}.log")
        text = log.read_text() if log.exists() else ""
        return "".join(re.findall(r"^\S+ stdout F (.*\n)", text, re.M))

    def wait_report(self, name: str = "main", attempt: int = 0) -> Report:
        wait_for(lambda: END in self.output(name, attempt), f"{self.title} to run {name}",
                 PATIENCE_SEC)
        return Report(self.output(name, attempt))

    def phase(self) -> str:
        return str(self.api.request("GET", self.path)["status"]["phase"])

    def wait_running(self) -> None:
        wait_for(lambda: self.phase() == "Running", f"{self.title} to be Running", PATIENCE_SEC,
                 interval=0.5)

    def warnings(self) -> list[str]:
        """From the events that `kubectl describe pod` shows."""
        query = f"fieldSelector=involvedObject.uid={self.uid},type=Warning"
        events = self.api.request("GET", f"namespaces/{self.namespace}/events?{query}")["items"]
        return [f"{event['reason']}: {event['message']}" for event in events]

    def wait_warning(self, text: str) -> str:
        return wait_for(lambda: [line for line in self.warnings() if text in line],
                        f"an event of {self.title} with {text!r}", PATIENCE_SEC, interval=0.5)[0]

    def wait_refused(self, cause: str) -> None:
        """Until the pod's event and its status say that vfplug refuses its container."""
        def reason() -> object:
            statuses = self.api.request("GET", self.path)["status"].get("containerStatuses", [])
            return statuses and statuses[0]["state"].get("waiting", {}).get("reason")

        warning = self.wait_warning(cause)
        assert warning.startswith("Failed: ") and "vfplug: " in warning, warning
        wait_for(lambda: reason() == "CreateContainerError", f"the status of {self.title}",
                 PATIENCE_SEC, interval=0.5)
        assert self.output() == ""

    def bundle(self, name: Optional[str] = None) -> Optional[tuple[Path, Json]]:
        """containerd's directory and OCI spec for a container, or else for the sandbox."""
        for file in BUNDLES.glob("*/config.json"):
            with suppress(FileNotFoundError, json.JSONDecodeError):
                spec = json.loads(file.read_text())
                marks = spec["annotations"]
                if (marks.get("io.kubernetes.cri.sandbox-uid") == self.uid
                        and marks.get("io.kubernetes.cri.container-name") == name):
                    return file.parent, spec
        return None

    def sandboxes(self) -> list[str]:
        """The ids of all that containerd has for the pod, even one that it has leaked."""
        return run("ctr", "-n", "k8s.io", "containers", "list", "--quiet",
                   'labels."io.cri-containerd.kind"==sandbox,'
                   f'labels."io.kubernetes.pod.uid"=={self.uid}').stdout.split()

    def wait_bundle(self, name: Optional[str] = None) -> tuple[Path, Json]:
        return wait_for(lambda: self.bundle(name), f"the {name or 'sandbox'} of {self.title}",
                        PATIENCE_SEC)

    def netns(self) -> str:
        namespaces = self.wait_bundle()[1]["linux"]["namespaces"]
        return next(Path(each["path"]).name for each in namespaces if each["type"] == "network")

    def links(self) -> dict[str, Json]:
        """Those beside the cluster's own network, from the kernel."""
        return {name: link for name, link in links(self.netns()).items() if name != "eth0"}

    def interfaces(self) -> dict[str, list[str]]:
        return {name: addresses(link) for name, link in self.links().items()}

    def pid(self) -> int:
        return int((self.wait_bundle("main")[0] / "init.pid").read_text())

    def signal(self, number: int) -> None:
        os.kill(self.pid(), number)

    def delete(self) -> None:
        self.api.request("DELETE", f"{self.path}?gracePeriodSeconds=0", tolerated=404)


class Pods:
    """Creates pods, and deletes those that are left."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.made: list[Pod] = []

    def create(self, title: str, net: Optional[str] = None, request: Optional[list[Json]] = None,
               init: Optional[str] = None, main: str = "", fields: Optional[Json] = None,
               annotations: Optional[Json] = None, **spec: object) -> Pod:
        """Does not wait. `net` is the value of that label; `init` and `main` are scripts to run
        after REPORT; `fields` go into the main container."""
        namespace, name = title.split("/")
        self.api.request("POST", "namespaces", {"metadata": {"name": namespace}}, tolerated=409)
        if init is not None:
            spec["initContainers"] = [container("init", f"{init}\necho {END}")]
        created = self.api.request("POST", f"namespaces/{namespace}/pods", {
            "metadata": {
                "name": name, "labels": {"net": net} if net else {},
                "annotations": {"vfplug.io/request": json.dumps(request)} if request
                else annotations},
            "spec": {
                "terminationGracePeriodSeconds": 0, "dnsPolicy": "Default", **spec,
                "containers": [{
                    **container("main", f"{main}\ntrap exit TERM; echo {END}; sleep 1d & wait"),
                    **(fields or {})}]},
        })
        self.made.append(Pod(self.api, created["metadata"]))
        return self.made[-1]

    def close(self) -> None:
        """Returns when the node has no pod's namespace left."""
        for pod in self.made:
            pod.delete()
        wait_for(lambda: not any(Path("/run/netns").glob("cni-*")), "the pods to end", PATIENCE_SEC)
        for pod in self.made:
            print(pod.title, *pod.warnings(), sep="\n  ")
