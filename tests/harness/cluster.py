# SPDX-License-Identifier: Apache-2.0
"""The two nodes of tests/cluster/nodes and their pods, as seen from the host."""
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Optional

from harness.apiserver import RESOURCES
from harness.daemon import ROOT
from harness.kubernetes import END, PATIENCE_SEC, Api, Pod, Pods, Report, container
from harness.net import Json
from harness.shell import T, run, wait_for

SCRIPT = ROOT / "tests/cluster/nodes"
CLAIMS = f"{RESOURCES}/namespaces/ml/resourceclaims"


def on(node: str) -> Json:
    """For a pod's spec."""
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


def stdout_of(log: str) -> str:
    return "".join(re.findall(r"^\S+ stdout F (.*\n)", log, re.M))


class Machine:
    def __init__(self, api: Api, name: str) -> None:
        self.api = api
        self.name = name

    def run(self, *words: object, check: bool = True, stdin: Optional[str] = None) -> str:
        return run(SCRIPT, "run", self.name, *words, check=check, stdin=stdin, timeout=300).stdout

    def sh(self, script: str, stdin: Optional[str] = None) -> str:
        return self.run("sh", "-ec", script, stdin=stdin)

    def python(self, code: str) -> str:
        """For the parts of the harness that work only inside a guest."""
        return self.run("env", "PYTHONPATH=tests", "python3", "-Bc",
                        f"from harness import lab, scheduling\n{code}")

    def prepare(self) -> None:
        # The guests are of one disk, and udev makes a VF's MAC from the machine's id.
        self.sh("systemd-id128 new >/etc/machine-id; systemctl restart systemd-udevd\n"
                "ip link set ens1 up; ip link set ens2 up")

    def daemon_pid(self) -> int:
        return int(self.run("pgrep", "--exact", "--oldest", "vfplugd"))

    def ctl(self, *words: object) -> str:
        """In the daemon's container. The lab has no `kubectl exec`."""
        return self.run("nsenter", "--mount", "--target", self.daemon_pid(), "vfplugctl", *words)

    def workloads(self) -> dict[str, Json]:
        return {each["name"]: each
                for each in json.loads(self.ctl("status", "--json"))["workloads"]}

    def status(self) -> Json:
        status: Json = self.api.request("GET", f"nodes/{self.name}")["status"]
        return status

    def wait_allocatable(self, counts: dict[str, int]) -> None:
        wanted = {name: str(count) for name, count in counts.items()}
        wait_for(lambda: bool(wanted.items() <= self.status()["allocatable"].items()),
                 f"{self.name} to have {counts}", PATIENCE_SEC, interval=0.5)


class Cluster(Pods):
    def __init__(self) -> None:
        self.folder = Path(run(SCRIPT, "path").stdout.strip())
        assert self.folder.is_dir(), "run this through tests/cluster/run"
        super().__init__(Api(self.folder / "api.json"))
        self.machines = {name: Machine(self.api, name) for name in ("node-1", "node-2")}

    def kubectl(self, *words: object, stdin: Optional[str] = None) -> str:
        return run(self.folder / "kubectl", "--kubeconfig", self.folder / "kubeconfig",
                   "--cache-dir", self.folder / "kubectl.cache", *words, stdin=stdin).stdout

    def on_each(self, action: Callable[[Machine], T]) -> list[T]:
        with ThreadPoolExecutor() as threads:
            return list(threads.map(action, self.machines.values()))

    def add_namespace(self, name: str) -> None:
        self.api.request("POST", "namespaces", {"metadata": {"name": name}}, tolerated=409)
        self.api.request("POST", f"namespaces/{name}/serviceaccounts", {
            "metadata": {"name": "default"}, "automountServiceAccountToken": False}, tolerated=409)

    def apply_claims(self, net: str) -> str:
        """Gives what `admission-policy --dra` has printed, once that label brings a claim."""
        text = self.machines["node-1"].ctl("admission-policy", "--dra")
        self.kubectl("apply", "--filename=-", stdin=text)
        pod = {"metadata": {"name": "dry", "labels": {"net": net}},
               "spec": {"containers": [container("main", "")]}}
        wait_for(lambda: "resourceClaims" in self.api.request(
            "POST", "namespaces/ml/pods?dryRun=All", pod)["spec"], "the admission policy")
        return text

    def helm(self, *words: object) -> str:
        return run(self.folder / "helm", "--kubeconfig", self.folder / "kubeconfig", *words).stdout

    def machine_of(self, pod: Pod) -> Machine:
        def find() -> Optional[Machine]:
            return self.machines.get(self.api.request("GET", pod.path)["spec"].get("nodeName"))
        return wait_for(find, f"{pod.title} to be scheduled", PATIENCE_SEC)

    def output(self, pod: Pod) -> str:
        """Waits until the main container has run its script."""
        log = f"/var/log/pods/{pod.namespace}_{pod.name}_{pod.uid}/main/0.log"
        machine = self.machine_of(pod)
        pod.wait_running()
        wait_for(lambda: END in machine.run("cat", log), f"{pod.title} to report", PATIENCE_SEC)
        return stdout_of(machine.run("cat", log))

    def runs(self, pod: Pod) -> list[Report]:
        """One for each time that the main container has run its script so far."""
        logs = f"/var/log/pods/{pod.namespace}_{pod.name}_{pod.uid}/main/*.log"
        text = "".join(self.on_each(lambda machine: machine.sh(f"cat {logs} || true")))
        return [Report(each) for each in stdout_of(text).split(END)[:-1]]

    def claim_of(self, pod: Pod) -> Json:
        made, = self.api.request("GET", pod.path)["status"]["resourceClaimStatuses"]
        return self.api.request("GET", f"{CLAIMS}/{made['resourceClaimName']}")

    def vf_of(self, pod: Pod) -> tuple[str, str]:
        """The node, and the PCI address that the pod was told."""
        return self.machine_of(pod).name, Report(self.output(pod)).variables["VFPLUG_NET1_PCI"]

    def close(self) -> None:
        """Deletes the pods, and returns when the nodes have let go of them."""
        while self.made:
            pod = self.made.pop()
            print(pod.title, *pod.warnings(), sep="\n  ")
            pod.delete()
        for machine in self.machines.values():
            wait_for(lambda: not machine.workloads(), f"{machine.name} to have no workload",
                     PATIENCE_SEC, interval=0.5)
