# SPDX-License-Identifier: Apache-2.0
"""What a container finds of its vfio device, from inside."""
import json

from harness import lab

USER = 1000
# busybox is enough to run it.
SCRIPT = """echo "seen user=$(id -u)"
echo "seen memlock=$(ulimit -Sl) $(ulimit -Hl)"
echo "seen nodes=$(echo /dev/vfio/*)"
echo "seen opened=$(echo $(for node in /dev/vfio/*; do test -c $node && true <>$node && echo $node
                           done))"
echo "seen status=$(tr -d '\\n' </run/vfplug/network-status.json)"
env | sed 's/^/seen /'
"""


def parse(output: str) -> dict[str, str]:
    pairs = (line.removeprefix("seen ").partition("=")
             for line in output.splitlines() if line.startswith("seen "))
    return {key: value for key, _, value in pairs}


def assert_has_only(output: str, vf: lab.Vf) -> None:
    """USER ran SCRIPT in a container that holds this VF of the pool `dpdk`, and no other."""
    seen = parse(output)
    group = f"/dev/vfio/{(vf.sysfs / 'iommu_group').resolve().name}"
    assert seen["user"] == str(USER), seen
    assert seen["memlock"] == "unlimited unlimited", seen
    assert seen["nodes"] == seen["opened"] == f"{group} /dev/vfio/vfio", seen
    assert seen["PCIDEVICE_VFPLUG_IO_DPDK"] == seen["VFPLUG_NET1_PCI"] == vf.address, seen
    assert json.loads(seen["PCIDEVICE_VFPLUG_IO_DPDK_INFO"]) == {vf.address: {
        "generic": {"deviceID": vf.address},
        "vfio": {"mount": "/dev/vfio/vfio", "dev-mount": group}}}, seen
    assert [network["device-info"]["pci"]["pci-address"]
            for network in json.loads(seen["status"])] == [vf.address], seen
