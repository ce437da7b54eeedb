# SPDX-License-Identifier: Apache-2.0
"""What the CNI plugin does only with VFs, on calls as Multus makes them."""
import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import lab, vfio
from harness.cni import Failed, delegated
from harness.daemon import Daemon
from harness.net import Namespaces, ip, links
from harness.nri import Pod, Runtime

MAC = "02:00:00:00:00:31"
INFO_DIR = Path("/var/run/k8s.cni.cncf.io")


def test_vf_is_told_to_multus_and_a_bond_is_one_interface(namespaces: Namespaces,
                                                          daemon: Daemon) -> None:
    vfs = {vf.address: vf for vf in lab.ensure_vfs(2)}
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
        "deviceID": "any-0", "pciBusID": "any-0",
        "runtimeConfig": {"mac": MAC, "CNIDeviceInfoFile": str(file)}})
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
    interface, = result["interfaces"]
    assert interface["name"] == "up"
    # While the legs get their carrier, the active one can change, and the bond's MAC with it.
    assert interface["mac"] in (links("a")["upa"]["address"], links("a")["upb"]["address"])
    assert [each["address"] for each in result["ips"]] == ["192.0.2.31/24"]
    assert one.call("CHECK") == bond.call("CHECK") == {}
    ip("address flush dev up", "a")
    with pytest.raises(Failed, match="lacks its address 192.0.2.31/24"):
        bond.call("CHECK")

    bond.call("DEL")
    assert list(links("a")) == ["net1"]
    one.but({"cni.dev/valid-attachments": []}).call("GC")
    assert {address: vf.fingerprint() for address, vf in vfs.items()} == before


def test_vfio_nodes_of_a_call_come_through_nri(namespaces: Namespaces, daemon: Daemon) -> None:
    vf = lab.ensure_vfs(2)[0]
    runtime = Runtime(daemon.home / "nri/nri.sock")
    pod = Pod("vm", f"/run/netns/{namespaces.add('vm')}", {})
    call = delegated(daemon, pod, "vm", "pod16477688c0e", "1.1.0").but(
        {"runtimeConfig": {"mac": MAC}})
    vfio.load_module()
    with ExitStack() as stack:
        stack.callback(vfio.give_back, vf)
        daemon.start({
            "sources": {"nri": {"socket": str(runtime.path)}, "cni": True},
            "pools": [vfio.vfio_pool("vfio", vf)],
            "policies": [{"name": "vm", "cni": True, "match": {"namespaces": ["ml"]},
                          "interfaces": [{"pool": "vfio", "podRequest": {"allow": ["mac"]}}]}]})
        stack.callback(daemon.stop)
        stack.callback(runtime.stop)
        runtime.start()
        daemon.wait_device(vf.address, "free")
        assert call.call("ADD")["interfaces"] == [
            {"name": "pod16477688c0e", "mac": MAC, "sandbox": pod.netns_path, "pciID": vf.address}]
        runtime.run_pod(pod)
        assert str(vfio.group_node(vf)) in runtime.create_container(pod).nodes
        assert call.call("CHECK") == {}
        call.call("DEL")
        assert daemon.devices()[vf.address]["state"] == "free"
