# SPDX-License-Identifier: Apache-2.0
"""The systemd service as a DRA driver on the two nodes, with the shipped permissions."""
import json

from harness.apiserver import MANIFESTS, SLICES, kubeconfig
from harness.cluster import CLAIMS, Cluster, Machine
from harness.daemon import RELEASE, ROOT
from harness.kubernetes import PATIENCE_SEC, Pod, Report
from harness.net import Json
from harness.shell import wait_for

PERMISSIONS = [f"--filename={MANIFESTS / name}.yaml"
               for name in ("api/rbac", "api/policy", "dra/rbac", "dra/policy")]
STORE = "/var/lib/cni/networks/fast"
# After a failed prepare, the kubelet tries again only at its next round.
KUBELET_SETTINGS = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
                    "syncFrequency": "15s"}
VFS_PER_PF = 4
FIRST_PF, SECOND_PF = "pf-0000-41-00-0", "pf-0000-81-00-0"


def pf_of(vf: str) -> str:
    """As the slices name it. A VF is on its PF's bus."""
    return f"pf-0000-{vf.split(':')[1]}-00-0"


def allocated(claim: Json) -> list[str]:
    return [each["device"] for each in claim["status"]["allocation"]["devices"]["results"]
            if each["driver"] == "vfplug.io"]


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

    def admit(self) -> None:
        """Returns when a label is enough."""
        self.printed = self.apply_claims(self.config["policies"][0]["name"])

    def slices(self) -> dict[tuple[str, str], Json]:
        """The capacity of vfplug's devices, by node and name."""
        return {(each["spec"]["nodeName"], device["name"]):
                {name: amount["value"] for name, amount in device["capacity"].items()}
                for each in self.api.request("GET", SLICES)["items"]
                if each["spec"]["driver"] == "vfplug.io" for device in each["spec"]["devices"]}

    def wait_slices(self, *missing: tuple[str, str]) -> None:
        """Until every PF but those is offered whole."""
        whole = {(node, pf): {"vfs": str(VFS_PER_PF), "bandwidth": "1G"}
                 for node in self.machines for pf in (FIRST_PF, SECOND_PF)
                 if (node, pf) not in missing}
        wait_for(lambda: self.slices() == whole, f"slices of all PFs but {missing}", PATIENCE_SEC,
                 interval=0.5)

    def placement(self, pod: Pod) -> tuple[str, list[str]]:
        """Its node and the PFs of the VFs that it started with, which are those of its claim."""
        report = Report(self.output(pod))
        pfs = [pf_of(report.variables[f"VFPLUG_{name.upper()}_PCI"]) for name in report.interfaces]
        assert sorted(pfs) == sorted(allocated(self.claim_of(pod)))
        assert len(report.networks or []) == len(pfs)
        return self.machine_of(pod).name, pfs

    def wait_clean(self) -> None:
        """Until the API, the daemons, the kernels and host-local hold nothing of any pod."""
        def check(machine: Machine) -> None:
            def is_idle() -> bool:
                status = json.loads(machine.ctl("status", "--json"))
                return not status["workloads"] and not status["dra"]["claims"] and all(
                    device["state"] == "free" for device in status["devices"])
            wait_for(is_idle, f"{machine.name} to be idle", PATIENCE_SEC, interval=0.5)
            assert machine.run("find", "/run/vfplug/claims", "/run/vfplug/leases", STORE, "-name",
                               "*.json", "-o", "-name", "192.*", check=False) == ""
            assert self.fingerprints(machine) == self.baselines[machine.name]

        self.on_each(check)
        wait_for(lambda: not self.api.request("GET", CLAIMS)["items"], "the claims to go",
                 PATIENCE_SEC, interval=0.5)
        self.wait_slices()

    def print_logs(self) -> None:
        """What is new since the last time."""
        print(self.slices(), *self.on_each(lambda machine: machine.sh(
            "hostname; vfplugctl status || true\n"
            "journalctl -q -o short -u vfplug --cursor-file=/run/lab/vfplug.cursor | tail -n 400\n"
            "journalctl -q -o cat -u kubelet --cursor-file=/run/lab/kubelet.cursor |\n"
            "    grep -E 'dynamic resources' | tail -n 30")), sep="\n")

    def uninstall(self) -> None:
        """Leaves the nodes and the cluster ready for the DaemonSet."""
        self.on_each(lambda machine: machine.sh(
            "systemctl disable --now vfplug-metrics.socket vfplug\n"
            "vfplugd --release-all\n"
            "make uninstall\n"
            "rm -r /etc/vfplug /var/lib/vfplug /run/lab/kubernetes/kubelet.conf.d/dra.conf\n"
            "echo 0 | tee /sys/class/net/ens[12]/device/sriov_numvfs"))
        self.kubectl("delete", *PERMISSIONS, "--filename=-", stdin=self.printed)
        self.api.request("DELETE", SLICES)
