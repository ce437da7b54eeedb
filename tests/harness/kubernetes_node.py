# SPDX-License-Identifier: Apache-2.0
"""vfplug on the lab cluster's node: its configuration, and what the kernel and host-local hold."""
import json
import shutil
import tempfile
from pathlib import Path

from harness import lab
from harness.daemon import sample
from harness.kubernetes import PATIENCE_SEC, Pod, Report
from harness.net import Json
from harness.service import Service
from harness.shell import run, wait_for

STORE = Path("/var/lib/cni/networks")
POOLS = {"rails": ["ens1#0-2", "ens2#0-2"], "scarce": ["ens1#3"]}
DEVICE_COUNT = 7
SLOW_PLUGIN = """#!/bin/sh
if [ "$CNI_COMMAND" = ADD ]; then
    sleep 5
    until [ -e "${0%/*}/gate-open" ]; do sleep 0.2; done
fi
exec /usr/lib/cni/host-local
"""


def policy(name: str, **interface: object) -> Json:
    return {"name": name, "match": {"namespaces": ["ml"], "matchLabels": {"net": name}},
            "interfaces": [interface]}


def config(plugins: Path) -> Json:
    ipam: Json = {"type": "host-local",
                  "ranges": [[{"subnet": "192.0.2.0/24"}], [{"subnet": "2001:db8::/64"}]]}
    return {
        "attachTimeout": PATIENCE_SEC,
        "cniPath": [str(plugins), "/usr/lib/cni"],
        "pools": [{"name": name, "selectors": {"pfNames": pfs}} for name, pfs in POOLS.items()],
        "policies": [
            policy("rails", pool="rails", count=2, placement="onePerPf", ipam=ipam,
                   sourceRouting=True, sysctls={"ipv4.arp_ignore": 1, "ipv4.arp_announce": 2}),
            policy("slow", pool="rails", ipam={**ipam, "type": "slow"}),
            policy("scarce", pool="scarce", ipam=ipam, network="rails"),
            # That is above the link's speed.
            policy("impossible", pool="rails", maxTxRate="5G"),
            policy("asking", pool="rails", ipam=ipam, maxTxRate=500,
                   podRequest={"allow": ["mac", "addresses", "maxTxRate"], "maxCount": 2})]}


class Node:
    def __init__(self) -> None:
        self.service = Service()
        self.vfs = {vf.address: vf for vf in lab.ensure_vfs(4)}
        self.baselines = lab.fingerprints()
        # The service has a /tmp of its own, and /run is not for programs.
        self.plugins = Path(tempfile.mkdtemp(prefix="vfplug-test-", dir="/opt"))
        self.gate = self.plugins / "gate-open"

    def start(self) -> None:
        (self.plugins / "slow").write_text(SLOW_PLUGIN)
        (self.plugins / "slow").chmod(0o755)
        self.service.install()
        self.service.start(config(self.plugins))
        self.wait_connected()

    def is_connected(self) -> bool:
        return sample(self.service.metrics(), "vfplug_source_connected", source="nri") == 1

    def wait_connected(self) -> None:
        wait_for(self.is_connected, "the daemon to connect to containerd", PATIENCE_SEC)

    def restart_containerd(self) -> None:
        run("systemctl", "restart", "containerd")
        self.wait_connected()

    def leased(self) -> dict[str, str]:
        """host-local's store: each address and its holder."""
        return {file.name: file.read_text() for file in STORE.glob("rails/[12]*")}

    def vfs_of(self, pod: Pod) -> dict[str, lab.Vf]:
        return {name: self.vfs[link["parentdev"]] for name, link in pod.links().items()}

    def assert_leased_to(self, *pods: Pod) -> None:
        assert sorted(self.leased()) == sorted(
            address.split("/")[0]
            for pod in pods for held in pod.interfaces().values() for address in held)

    def assert_told(self, pod: Pod, report: Report) -> None:
        """The container started with the pod's interfaces, and was told the truth about them."""
        links, interfaces, vfs = pod.links(), pod.interfaces(), self.vfs_of(pod)
        names = sorted(links)
        assert names and report.interfaces == interfaces and not report.tentative

        variables = dict(report.variables)
        assert json.loads(variables.pop("PCIDEVICE_VFPLUG_IO_RAILS_INFO")) == {
            vf.address: {"generic": {"deviceID": vf.address}} for vf in vfs.values()}
        assert variables == {
            "PCIDEVICE_VFPLUG_IO_RAILS": ",".join(vfs[name].address for name in names),
            **{f"VFPLUG_{name.upper()}_PCI": vfs[name].address for name in names}}

        assert report.networks
        assert [(network["interface"], sorted(network["ips"]), network.get("mac"),
                 network["device-info"]["pci"]) for network in report.networks] == [
            (name, [address.split("/")[0] for address in interfaces[name]], links[name]["address"],
             {"pci-address": vfs[name].address, "pf-pci-address": vfs[name].pf.address})
            for name in names]
        assert report.write_errors.count("Read-only file system") == 2

    def wait_clean(self) -> None:
        self.service.wait_all_free(DEVICE_COUNT, PATIENCE_SEC)
        assert lab.fingerprints() == self.baselines
        assert self.leased() == {}
        assert self.service.leases() == []

    def close(self) -> None:
        try:
            self.service.close()
        finally:
            shutil.rmtree(self.plugins)
            shutil.rmtree(STORE / "rails", ignore_errors=True)
