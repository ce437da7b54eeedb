# SPDX-License-Identifier: Apache-2.0
"""Both sides of a migration: Multus's calls to real CNI plugins, and `vfplugctl import`."""
import json
from pathlib import Path

from harness.net import Json, addresses, ip_json, links
from harness.shell import run

CNI_PATH = Path("/usr/lib/cni")
NETWORKS = "k8s.v1.cni.cncf.io/networks"


def definition(name: str, *plugins: Json) -> Json:
    config = {"cniVersion": "1.0.0", "name": name, "plugins": plugins}
    return {"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition",
            "metadata": {"name": name, "namespace": "ml"}, "spec": {"config": json.dumps(config)}}


def imported(ctl: Path, *options: str, objects: list[Json]) -> Json:
    result: Json = json.loads(
        run(ctl, "import", "--json", *options, "-", stdin=json.dumps(objects)).stdout)
    return result


class Delegation:
    """Runs an attachment's plugins for net1 of one pod, as Multus does."""

    def __init__(self, attachment: Json, netns: str, path: Path = CNI_PATH) -> None:
        config = json.loads(attachment["spec"]["config"])
        self.plugins = config.get("plugins", [config])
        self.common = {key: config[key] for key in ("cniVersion", "name")}
        self.netns = netns
        self.path = path

    def call(self, command: str, plugin: Json) -> str:
        return run("env", f"CNI_COMMAND={command}", f"CNI_CONTAINERID={self.netns}",
                   f"CNI_NETNS=/run/netns/{self.netns}", "CNI_IFNAME=net1", f"CNI_PATH={self.path}",
                   "CNI_ARGS=IgnoreUnknown=true;K8S_POD_NAMESPACE=ml;K8S_POD_NAME=app",
                   self.path / plugin["type"], stdin=json.dumps({**plugin, **self.common})).stdout

    def add(self) -> None:
        for plugin in self.plugins:
            self.common["prevResult"] = json.loads(self.call("ADD", plugin))

    def delete(self) -> None:
        for plugin in reversed(self.plugins):
            self.call("DEL", plugin)


def view(netns: str) -> Json:
    """What a pod has of net1, whoever gave it."""
    link = links(netns)["net1"]
    return {"mac": link["address"], "mtu": link["mtu"], "addresses": addresses(link),
            "flags": {"UP", "PROMISC", "ALLMULTI"} & set(link["flags"]),
            "routes": {route["dst"]: route.get("gateway")
                       for route in ip_json("route show dev net1", netns)}}
