# SPDX-License-Identifier: Apache-2.0
"""On a real node, running the command that vfplugctl doctor advises clears the finding."""
import json
import re
from pathlib import Path

from harness import lab
from harness.containers import local_policy
from harness.net import ip
from harness.shell import run, wait_for

PAGES = Path("/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages")


def findings(daemon, check):
    done = daemon.ctl("doctor", "--json", "--config", daemon.config_file, check=False)
    return [found for found in json.loads(done.stdout)["findings"] if found["check"] == check]


def follow_advice(daemon, check, part):
    found, = wait_for(lambda: [found for found in findings(daemon, check)
                               if part in found["message"]], f"the finding '{part}'")
    run("sh", "-c", re.findall(r"run `(.*?)`", found["fix"])[0])
    wait_for(lambda: all(part not in found["message"] for found in findings(daemon, check)),
             f"'{part}' to go")


def test_the_advice_readies_a_node_for_dpdk(daemon):
    lab.ensure_vfs(2)
    daemon.configure({"pools": [{"name": "dpdk", "deviceType": "vfio-pci",
                                 "selectors": {"pfNames": ["ens2"]}}]})
    pages = PAGES.read_text()
    try:
        PAGES.write_text("0")
        run("modprobe", "-r", "vfio-pci")
        ip("link set ens2 down")
        assert daemon.ctl("doctor", "--config", daemon.config_file, check=False).returncode == 1
        follow_advice(daemon, "iommu", "vfio-pci is not loaded")
        follow_advice(daemon, "pools", "no carrier")
        follow_advice(daemon, "hugepages", "NUMA node 1")
        assert "0 errors, 1 warning." in daemon.ctl("doctor", "--config", daemon.config_file).stdout
    finally:
        PAGES.write_text(pages)
        run("modprobe", "vfio-pci")
        lab.ENS2.bring_up()


def test_an_mtu_above_the_pfs_is_a_warning_unless_pf_mtu_raises_them(daemon):
    def warnings(mtu, **pool):
        daemon.configure({
            "pools": [{"name": "fast", "selectors": {"pfNames": ["ens1", "ens2"]}, **pool}],
            "policies": [local_policy("big", pool="fast", mtu=mtu)]})
        return [found["message"] for found in findings(daemon, "cards")
                if found["severity"] == "warning"]

    lab.ensure_vfs(2)
    expected = ["policy big asks pool fast for mtu: 4200, which is above that of the PF ens1 "
                "and 1 more"]
    assert warnings(4200) == warnings(4200, pfMtu=4000) == expected
    assert warnings(1500) == warnings(4200, pfMtu=4200) == []


def test_the_advice_takes_a_vf_from_network_manager(daemon):
    vf = lab.ensure_vfs(2)[0]
    daemon.configure({"pools": [{"name": "fast", "selectors": {"pciAddresses": [vf.address]}}]})
    assert findings(daemon, "network-manager") == []
    try:
        run("systemctl", "start", "NetworkManager")
        run("nmcli", "device", "set", vf.name, "managed", "yes")
        follow_advice(daemon, "network-manager", f"manages {vf.name}")
    finally:
        run("systemctl", "stop", "NetworkManager")
        run("rm", "-rf", "/run/NetworkManager/devices")
        lab.ensure_vfs(2, fresh=True)
