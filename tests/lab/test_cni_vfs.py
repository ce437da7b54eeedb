# SPDX-License-Identifier: Apache-2.0
"""What the CNI plugin does only with VFs, on calls as Multus makes them."""
import json
import shutil
from pathlib import Path

import pytest

from harness import lab
from harness.cni import Failed, delegated
from harness.daemon import Daemon
from harness.net import Namespaces, ip, links
from harness.nri import Pod

MAC = "02:00:00:00:00:31"
INFO_DIR = Path("/var/run/k8s.cni.cncf.io")


def test_vf_is_told_to_multus_and_a_bond_is_one_interface(namespaces: Namespaces,
                                                          daemon: Daemon) -> None:
    vfs = {vf.address: vf for pf in (lab.ENS1, lab.ENS2) for vf in pf.ensure_vfs(2)}
    before = {address: vf.fingerprint() for address, vf in vfs.items()}
    daemon.start({
        "sources": {"nri": False, "cni": True},
        "pools": [{"name": "vfs", "selectors": {"pfNames": [lab.ENS1.name, lab.ENS2.name]}}],
        "policies": [{"name": name, "cni": True, "match": {"namespaces": ["ml"]},
                      "interfaces": [{"pool": "vfs", **interface}]} for name, interface in (
            ("one", {"vlan": 31, "podRequest": {"allow": ["mac"]}}),
            ("bond", {"bond": {}, "addresses": ["192.0.2.31/24"]}))]})
    pod = Pod("a", f"/run/netns/{namespaces.add('a')}", {})
    file = INFO_DIR / f"devinfo/cni/ml-one-{pod.id}_net1-device.json"
    one = delegated(daemon, pod, "one", version="1.1.0").but({
        "deviceID": "any-0", "runtimeConfig": {"mac": MAC, "CNIDeviceInfoFile": str(file)}})
    bond = delegated(daemon, pod, "bond", "up", "1.1.0")
    try:
        interface, = one.call("ADD")["interfaces"]
        vf = vfs[interface["pciID"]]
        assert json.loads(file.read_text()) == {
            "type": "pci", "version": "1.1.0",
            "pci": {"pci-address": vf.address, "pf-pci-address": vf.pf.address}}
    finally:
        shutil.rmtree(INFO_DIR, ignore_errors=True)
    assert interface["mac"] == links("a")["net1"]["address"] == MAC
    assert vf.settings()["vlan_list"][0]["vlan"] == 31

    result = bond.call("ADD")
    assert [(each["name"], each["mac"]) for each in result["interfaces"]] \
        == [("up", links("a")["up"]["address"])]
    assert [each["address"] for each in result["ips"]] == ["192.0.2.31/24"]
    assert one.call("CHECK") == bond.call("CHECK") == {}
    ip("address flush dev up", "a")
    with pytest.raises(Failed, match="lacks its address 192.0.2.31/24"):
        bond.call("CHECK")

    bond.call("DEL")
    assert list(links("a")) == ["net1"]
    one.but({"cni.dev/valid-attachments": []}).call("GC")
    assert {address: vf.fingerprint() for address, vf in vfs.items()} == before
