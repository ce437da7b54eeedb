# SPDX-License-Identifier: Apache-2.0
"""Runs the CNI plugin as a runtime does, chained, or as Multus does for an attachment."""
import dataclasses
import json
import subprocess
from typing import Optional

from harness.daemon import Client
from harness.net import Json
from harness.nri import Pod

ANNOTATIONS = "io.kubernetes.cri.pod-annotations"


class Failed(Exception):
    """The plugin's error object."""

    def __init__(self, error: Json) -> None:
        super().__init__(error["msg"])
        self.code: int = error["code"]


def pod_args(pod: Pod, namespace: str = "ml") -> str:
    return (f"IgnoreUnknown=true;K8S_POD_NAMESPACE={namespace};K8S_POD_NAME={pod.name};"
            f"K8S_POD_INFRA_CONTAINER_ID={pod.id};K8S_POD_UID={pod.uid or 'uid-' + pod.name}")


@dataclasses.dataclass(frozen=True)
class Attachment:
    daemon: Client
    config: Json
    variables: dict[str, str]

    def but(self, config: Optional[Json] = None, **variables: str) -> "Attachment":
        return Attachment(self.daemon, {**self.config, **(config or {})},
                          {**self.variables, **variables})

    def with_device(self, device: str) -> "Attachment":
        """What Multus adds from the kubelet, for an attachment with a resourceName."""
        return self.but({"deviceID": device, "pciBusID": device})

    def call(self, verb: str, stdin: Optional[str] = None) -> Json:
        config = {"runtimeDir": str(self.daemon.runtime_dir), **self.config}
        done = subprocess.run([self.daemon.build / "vfplug-cni"], text=True, timeout=150,
                              input=json.dumps(config) if stdin is None else stdin,
                              env={"CNI_COMMAND": verb, **self.variables}, capture_output=True)
        answer: Json = json.loads(done.stdout or "{}")
        assert done.returncode == ("code" in answer), done
        assert not done.stderr or (verb == "DEL" and done.stderr.startswith("vfplug: ")), done
        if done.returncode:
            raise Failed(answer)
        return answer


def variables(pod: Pod, ifname: str, args: str) -> dict[str, str]:
    return {"CNI_CONTAINERID": pod.id, "CNI_NETNS": pod.netns_path or "", "CNI_IFNAME": ifname,
            "CNI_ARGS": args, "CNI_PATH": "/opt/cni/bin"}


def delegated(daemon: Client, pod: Pod, policy: str, ifname: str = "net1",
              version: str = "1.0.0", namespace: str = "ml") -> Attachment:
    """Multus adds the runtime's own CNI_ARGS after the ones that it makes."""
    args = pod_args(pod, namespace)
    config = {"cniVersion": version, "name": f"{policy}-net", "type": "vfplug", "policy": policy}
    return Attachment(daemon, config, variables(pod, ifname, f"{args};{args}"))


def primary_result(pod: Pod, version: str = "1.0.0") -> Json:
    return {"cniVersion": version, "dns": {"nameservers": ["10.96.0.10"]},
            "interfaces": [{"name": "veth1"}, {"name": "eth0", "sandbox": pod.netns_path}],
            "ips": [{"address": "10.244.0.2/24", "interface": 1}],
            "routes": [{"dst": "0.0.0.0/0"}]}


def chained(daemon: Client, pod: Pod, version: str = "1.0.0") -> Attachment:
    config = {"cniVersion": version, "name": "pods", "type": "vfplug",
              "runtimeConfig": {ANNOTATIONS: pod.annotations},
              "prevResult": primary_result(pod, version)}
    return Attachment(daemon, config, variables(pod, "eth0", pod_args(pod)))
