# SPDX-License-Identifier: Apache-2.0
"""Many short pods with claims on two nodes, while their daemons and kubelets are killed."""
import json
import random
import re
import time
from collections import Counter

from harness.cluster import CLAIMS, Machine
from harness.dra_cluster import DraCluster, allocated, pf_of
from harness.kubernetes import PATIENCE_SEC
from harness.net import Json

PODS = "namespaces/ml/pods"
FOLDER = "/run/lab/lifetimes"
# More would only slow the emulated nodes down. So would kills by the clock.
PODS_AT_ONCE = 6
PODS_BETWEEN_KILLS = 8
ENDS = ("exits", "deleted", "forced")
SCRIPT = "echo $(ip -o -4 address show scope global) $VFPLUG_NET1_PCI $VFPLUG_NET2_PCI >>/out/$0"


class Lifetimes:
    """`nets` are the labels to choose from. Each interface's VLAN is its minTxRate."""

    def __init__(self, cluster: DraCluster, nets: list[str], seed: int) -> None:
        self.cluster, self.api = cluster, cluster.api
        self.nets = nets
        self.random = random.Random(seed)
        self.created = 0
        self.ended: set[str] = set()
        self.allocations: dict[str, list[str]] = {}
        self.kills: Counter[str] = Counter()

    def create(self) -> None:
        end = self.random.choice(ENDS)
        name = f"life-{self.created}-{end}"
        then = "sleep 2" if end == "exits" else "trap exit TERM; sleep 1d & wait"
        self.created += 1
        self.api.request("POST", PODS, {
            "metadata": {"name": name, "labels": {"net": self.random.choice(self.nets)}},
            "spec": {"restartPolicy": "OnFailure", "dnsPolicy": "Default",
                     "enableServiceLinks": False,
                     "volumes": [{"name": "out", "hostPath": {"path": f"{FOLDER}/pods"}}],
                     "containers": [{
                         "name": "main", "image": "localhost/busybox:lab",
                         "imagePullPolicy": "Never",
                         "command": ["sh", "-c", f"{SCRIPT}; {then}", name],
                         "volumeMounts": [{"name": "out", "mountPath": "/out"}]}]}})

    def follow(self) -> list[Json]:
        """Ends the pods that have run, and gives all that there are."""
        pods: list[Json] = self.api.request("GET", PODS)["items"]
        for claim in self.api.request("GET", CLAIMS)["items"]:
            for user in claim["status"].get("reservedFor", []):
                self.allocations[user["name"]] = allocated(claim)
        for pod in pods:
            name, phase = pod["metadata"]["name"], pod["status"]["phase"]
            if name in self.ended:
                continue
            assert phase != "Failed", pod["status"]
            # The phase is Running also while a container that was refused waits for its next try.
            runs = any("running" in container["state"]
                       for container in pod["status"].get("containerStatuses", []))
            if phase == "Succeeded" if name.endswith("exits") else runs:
                self.ended.add(name)
                self.api.request("DELETE", f"{PODS}/{name}", {
                    "gracePeriodSeconds": 0 if name.endswith("forced") else 30})
        return pods

    def kill(self) -> None:
        """systemd starts it again."""
        unit = "kubelet" if self.kills.total() % 3 == 1 else "vfplug"
        machine = self.random.choice(list(self.cluster.machines.values()))
        if machine.sh(f"! systemctl kill --signal=KILL --kill-whom=main {unit} || echo killed"):
            self.kills[unit] += 1

    def live(self, count: int) -> None:
        next_kill = 1
        progress, deadline = (0, 0), time.monotonic() + 2 * PATIENCE_SEC
        while (pods := self.follow()) or self.created < count:
            for _ in range(min(PODS_AT_ONCE - len(pods), count - self.created)):
                self.create()
            if progress != (progress := (len(self.ended), len(pods))):
                deadline = time.monotonic() + 2 * PATIENCE_SEC
            assert time.monotonic() < deadline, f"stuck after {len(self.ended)}: {pods}"
            if next_kill <= len(self.ended) < count:
                self.kill()
                next_kill += self.random.randrange(1, 2 * PODS_BETWEEN_KILLS)
                print(f"{time.strftime('%T')} {len(self.ended)} have run; kills {dict(self.kills)}")
            time.sleep(0.5)

    def run(self, count: int) -> None:
        self.cluster.on_each(lambda machine: machine.sh(
            f"rm -rf {FOLDER}; mkdir -p {FOLDER}/pods; systemd-run --unit=lifetimes sh -c '"
            f"while sleep 2; do ip -j link show ens1; ip -j link show ens2; done >{FOLDER}/pfs'"))
        try:
            self.live(count)
        finally:
            self.cluster.on_each(lambda machine: machine.run("systemctl", "stop", "lifetimes"))
            self.api.request("DELETE", PODS, {"gracePeriodSeconds": 0})

    def booked(self, machine: Machine) -> list[int]:
        """The sum of the rates on a PF, each time that the kernel was asked."""
        return [sum(vf["vlan_list"][0].get("vlan", 0) for vf in json.loads(line)[0]["vfinfo_list"])
                for line in machine.run("cat", f"{FOLDER}/pfs").splitlines()
                if line.endswith("}]")]

    def starts(self, machine: Machine) -> list[tuple[str, int, list[str]]]:
        """For each start of a container: its pod, its links that had an address, and their PFs."""
        return [(line.split(":")[0], len(re.findall(r"net\d inet 192", line)),
                 [pf_of(vf) for vf in re.findall(r"0000:\S+", line)])
                for line in machine.sh(f"cd {FOLDER}/pods; grep -r ^").splitlines()]
