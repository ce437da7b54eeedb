# SPDX-License-Identifier: Apache-2.0
"""The systemd service as a DRA driver on the two nodes, with the shipped permissions."""
import json

from harness.apiserver import MANIFESTS, RESOURCES, SLICES, kubeconfig
from harness.cluster import Cluster, Machine
from harness.daemon import RELEASE, ROOT
from harness.kubernetes import PATIENCE_SEC, Pod
from harness.net import Json
from harness.shell import wait_for

PERMISSIONS = [f"--filename={MANIFESTS / name}.yaml"
               for name in ("api/rbac", "api/policy", "dra/rbac", "dra/policy")]
CLAIMS = f"{RESOURCES}/namespaces/ml/resourceclaims"
STORE = "/var/lib/cni/networks/fast"
# After a failed prepare, the kubelet tries again only at its next round.
KUBELET_SETTINGS = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
                    "syncFrequency": "15s"}


class DraCluster(Cluster):
    def __init__(self, config: Json) -> None:
        super().__init__()
        self.config = config
        self.baselines: dict[str, str] = {}
        self.printed = ""

    def install(self) -> None:
        self.kubectl("apply", f"--filename={MANIFESTS}/namespace.yaml", *PERMISSIONS)
        self.add_namespace("ml")
        self.on_each(self.install_on)

    def install_on(self, machine: Machine) -> None:
        machine.prepare()
        token = self.api.request("POST", "namespaces/vfplug/serviceaccounts/vfplug/token", {
            "spec": {"expirationSeconds": 86400, "boundObjectRef": {
                "apiVersion": "v1", "kind": "Node", "name": machine.name}}})["status"]["token"]
        machine.sh(f"make install BUILD={RELEASE.relative_to(ROOT)}\n"
                   "systemd-sysusers vfplug.conf\n"
                   "cp /run/lab/kubernetes/ca.crt /etc/vfplug\n"
                   "cat >/etc/vfplug/kubeconfig",
                   kubeconfig({"server": "https://127.0.0.1:6443",
                               "certificate-authority": "/etc/vfplug/ca.crt"}, {"token": token}))
        machine.sh(f"hostname {machine.name}; hostname >/etc/hostname\n"
                   "cat >/etc/vfplug/vfplug.yaml\n"
                   "systemctl enable --now vfplug", json.dumps(self.config))
        self.start_kubelet(machine)
        self.baselines[machine.name] = self.fingerprints(machine)

    def start_kubelet(self, machine: Machine) -> None:
        machine.sh("cat >/run/lab/kubernetes/kubelet.conf.d/dra.conf; systemctl restart kubelet",
                   json.dumps(KUBELET_SETTINGS))

    def fingerprints(self, machine: Machine) -> str:
        return machine.python("lab.ENS1.settle(); lab.ENS2.settle(); print(lab.fingerprints())")
