# SPDX-License-Identifier: Apache-2.0
"""vfplugctl doctor, on constructed trees that are mounted over the node's own."""
import json
import os
import shutil
import socket
import struct
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import veth
from harness.daemon import BUILD, ROOT
from harness.net import ip
from harness.shell import run

PF = "0000:41:00.0"
VFS = ["0000:41:10.0", "0000:41:10.2"]
KUBELET = "var/lib/kubelet"
HOOKS = "usr/share/containers/oci/hooks.d"
OWN_HOOKS = "usr/share/vfplug/hooks.d"
VFIO = {"deviceType": "vfio-pci"}
# The program is opened first, since the checkout may be under one of the mounts.
MOUNT_AND_RUN = """
set -e
exec 3<"$1"; tree=$2; shift 2
for folder in sys etc var/lib usr/share dev run; do mount -n --bind "$tree/$folder" "/$folder"; done
if [ -d /sys/fs/bpf ]; then mount -n -t bpf bpf /sys/fs/bpf; fi
PATH=$tree/bin exec /proc/self/fd/3 "$@"
"""


class Node:
    """A PF with two VFs, which have no links, and all that a plain pool needs."""

    def __init__(self, stack):
        self.stack = stack
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        for folder in ("sys/fs/bpf", "etc", "var/lib", "usr/share", "dev", "run", "bin"):
            (self.root / folder).mkdir(parents=True)
        self.write("sys/kernel/btf/vmlinux")
        self.add_function(PF, sriov_totalvfs=7)
        for index, address in enumerate(VFS):
            self.add_function(address)
            (self.pci(address) / "physfn").symlink_to(f"../{PF}")
            (self.pci(PF) / f"virtfn{index}").symlink_to(f"../{address}")
        self.configure()
        self.program = BUILD / "vfplugctl"

    def pci(self, address):
        return self.root / "sys/bus/pci/devices" / address

    def write(self, path, content="", mode=0o644):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        file.chmod(mode)
        return file

    def add_function(self, address, **files):
        usual = {"class": "0x020000", "vendor": "0x8086", "device": "0x10c9", "numa_node": 0}
        for name, value in {**usual, **files}.items():
            self.write(self.pci(address) / name, f"{value}\n")

    def bind(self, address, driver):
        (self.pci(address) / "driver").unlink(missing_ok=True)
        (self.pci(address) / "driver").symlink_to(f"../../drivers/{driver}")

    def remove_vfs(self):
        for index, address in enumerate(VFS):
            shutil.rmtree(self.pci(address))
            (self.pci(PF) / f"virtfn{index}").unlink()

    def group(self, number, *addresses):
        devices = self.root / f"sys/kernel/iommu_groups/{number}/devices"
        devices.mkdir(parents=True)
        for address in addresses:
            (devices / address).symlink_to(f"../../../../bus/pci/devices/{address}")
            (self.pci(address) / "iommu_group").unlink(missing_ok=True)
            (self.pci(address) / "iommu_group").symlink_to(
                f"../../../../kernel/iommu_groups/{number}")

    def listen(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        listener = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(self.root / path))
        listener.listen()
        return listener

    def install(self, program):
        return self.write(f"bin/{program}", mode=0o755)

    def ship(self, template, path):
        """One of the hook's files, as `make install` writes it."""
        text = (ROOT / "hooks" / template).read_text()
        for name, value in (("BINDIR", self.root / "bin"), ("OCIHOOKSDIR", f"/{HOOKS}"),
                            ("PKGDATADIR", "/usr/share/vfplug")):
            text = text.replace(f"@{name}@", str(value))
        return self.write(path, text)

    def configure(self, pool=None, interface=None, namespace="_local", **rest):
        self.write("etc/vfplug/vfplug.yaml", {
            "pools": [{"name": "fast", "selectors": {"rootDevices": [PF]}, **(pool or {})}],
            "policies": [{"name": "web", "match": {"namespaces": [namespace]},
                          "interfaces": [{"pool": "fast", **(interface or {})}]}], **rest})

    def doctor(self, *words):
        return run("unshare", "--mount", "--propagation", "private", "sh", "-c", MOUNT_AND_RUN,
                   "sh", self.program, self.root, "doctor", *words, check=False)

    def expect(self, check, *wanted):
        expect(self.doctor("--json"), check, *wanted)


def expect(done, check, *wanted):
    """Each of `wanted` is "SEVERITY: part of the message or the fix", or "ok"."""
    assert done.stderr == ""
    result = json.loads(done.stdout)
    errors = [found for found in result["findings"] if found["severity"] == "error"]
    assert (done.returncode, result["ok"], result["errors"]) == \
        (int(bool(errors)), not errors, len(errors))
    findings = [found for found in result["findings"] if found["check"] == check]
    assert len(findings) == len(wanted), findings
    for found, text in zip(findings, wanted):
        severity, _, part = text.partition(": ")
        assert found["severity"] == severity, found
        assert severity == "ok" or part in f"{found['message']} {found['fix']}"


@pytest.fixture
def node(isolated):
    with ExitStack() as stack:
        yield Node(stack)


@pytest.fixture
def veth_node(node, wire):
    wire.plug()
    node.configure(veth.POOL)
    return node


def test_a_healthy_node_passes_only_the_checks_that_it_needs(veth_node):
    done = veth_node.doctor()
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == """\
ok       config: the configuration is valid
ok       pools: every pool selects devices, or will make its VFs
ok       bpf: the BPF file system and BTF are there
warning  daemon: vfplugd is not running: there is no /run/vfplug/control.sock
         fix: once the rest is well, run `systemctl enable --now vfplug`

0 errors, 1 warning.
"""


def test_the_config_is_checked_first(node):
    node.configure(interface={"ipam": {"type": "whereabouts"}})
    node.expect("config", "warning: whereabouts")
    node.configure(interface={"vlan": 5000})
    done = node.doctor("--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("/etc/vfplug/vfplug.yaml:1:")


def test_the_kernel_must_have_the_policies_modules(node):
    node.configure(interface={"ethtool": {"features": {"gro": False}}})
    node.expect("kernel", "ok")
    node.configure(interface={"bond": {}, "vrf": {"name": "blue"}})
    node.expect("kernel", "warning: module bonding is not loaded", "warning: module vrf is not")
    node.write("bin/modprobe", '#!/bin/sh\n[ "$1 $3" = "--dry-run vrf" ]\n', 0o755)
    node.expect("kernel", "error: has a bond, and the kernel lacks the module bonding")
    node.write("sys/module/bonding/refcnt")
    node.expect("kernel", "ok")


def test_the_pfs_must_be_able_to_make_their_vfs(node):
    node.configure({"numVfs": 7})
    node.expect("sriov", "ok")
    node.configure({"numVfs": 8})
    node.expect("sriov", "error: write `numVfs: 7`")
    node.configure({"selectors": {"rootDevices": [f"{PF}#0,1", "0000:99:00.0#0,3"]}})
    node.expect("sriov", "warning: 0000:99:00.0, which is not here")
    node.configure()
    node.remove_vfs()
    node.expect("sriov", "warning: has no VFs")
    (node.pci(PF) / "sriov_totalvfs").unlink()
    node.expect("sriov", "error: cannot make VFs")


def test_so_must_the_pfs_that_a_pool_takes_by_their_ids(node):
    node.write(node.pci(PF) / "sriov_vf_device", "10ca\n")
    for device, count, *wanted in (("10c9", 7, "ok"), ("10c9", 8, "error: write `numVfs: 7`"),
                                   ("159b", 8)):
        node.configure({"selectors": {"pfDevices": [device]}, "numVfs": count})
        node.expect("sriov", *wanted)


def test_a_setting_that_the_card_cannot_do_is_named_with_its_driver(node):
    qinq = {"vlan": 100, "vlanProto": "802.1ad"}
    for driver, pool, interface, *wanted in (
            ("igb", {}, {"vlan": 100, "maxTxRate": 10, "linkState": "auto"}, "ok"),
            ("igb", {}, {**qinq, "linkState": "disable"},
             "error: policy web asks pool fast for vlanProto: 802.1ad, which driver igb cannot do",
             "error: linkState, which driver igb"),
            ("i40e", {}, {"minTxRate": 10}, "error: `rateGuarantee: admission`"),
            ("i40e", {"rateGuarantee": "admission"}, {"minTxRate": 10}, "ok"),
            ("i40e", {}, {"podRequest": {"allow": ["minTxRate"]}}, "warning: lets pods ask"),
            ("ixgbe", {}, {"linkState": "enable"}, "error: linkState: enable, which driver ixgbe"),
            ("mlx5_core", {}, qinq, "warning: only with some kernels or firmware"),
            ("mlx5_core", VFIO, {"spoofChk": True}, "warning: only for a VF with a MAC"),
            ("idpf", {}, {"mac": "02:00:00:00:00:01"}, "ok"),
            ("idpf", VFIO, {"mac": "02:00:00:00:00:01"}, "error: mac, which driver idpf"),
            ("acme", {}, {**qinq, "minTxRate": 10}, "ok")):
        node.bind(PF, driver)
        node.configure(pool, interface)
        node.expect("cards", *wanted)


def test_the_card_is_checked_before_it_has_vfs_and_beside_another(node):
    node.bind(PF, "idpf")
    node.remove_vfs()
    node.configure({"numVfs": 2}, {"vlan": 100})
    node.expect("cards", "error: vlan, which driver idpf cannot do")
    node.add_function("0000:42:00.0", sriov_totalvfs=7)
    node.bind("0000:42:00.0", "ice")
    node.configure({"numVfs": 2, "selectors": {"rootDevices": [PF, "0000:42:00.0"]}}, {"vlan": 100})
    node.expect("cards", "warning: vlan, which driver idpf cannot do")


def test_vfs_that_get_no_driver_are_told_why(node):
    node.write(node.pci(PF) / "sriov_drivers_autoprobe", "0\n")
    node.expect("cards", f"error: echo 1 > /sys/bus/pci/devices/{PF}/sriov_drivers_autoprobe")
    node.configure(VFIO)
    node.expect("cards", "ok")
    node.configure()
    for address in VFS:
        node.bind(address, "igbvf")
    node.expect("cards", "ok")
    node.configure({"numVfs": 4})
    node.expect("cards", "error: sriov_drivers_autoprobe off")


def test_an_empty_pool_is_told_why(node):
    first = {"name": "first", "selectors": {"vendors": ["8086"]}}
    node.configure(pools=[first, {**first, "name": "fast"}])
    node.expect("pools", "error: has no link on the host", "error: pool first comes first")
    node.configure({"selectors": {"vendors": ["15b3"]}})
    node.expect("pools", "error: compare its selectors")
    node.remove_vfs()
    node.expect("pools", "error: no PF has VFs")
    node.configure({"numVfs": 2})
    node.expect("pools", "ok")
    (node.pci(PF) / "sriov_totalvfs").unlink()
    node.expect("pools", "error: no card here can make VFs")
    node.configure(pools=[], policies=[])
    node.expect("pools", "warning: no pool")


def test_devices_that_cannot_be_given_away_are_named(veth_node, wire):
    ip("link add above link dev0 type macvlan")
    veth_node.expect("pools", "error: dev0: it has the macvlan above")
    wire.plug()
    veth_node.expect("pools", "warning: dev0")
    ip("link delete above")
    ip("link set port1 down", wire.NETNS)
    ip("link set dev1 up")
    veth_node.expect("pools", "warning: no carrier for dev1")


def test_vfio_needs_groups_of_their_own_and_the_module(node):
    node.expect("iommu")
    node.configure(VFIO)
    node.expect("iommu", f"error: no IOMMU group for {VFS[0]} and 1 more", "error: modprobe vfio")
    node.write("sys/bus/pci/drivers/vfio-pci/bind")
    node.group(5, *VFS)
    node.expect("iommu", f"error: group 5 also holds {VFS[1]}")
    node.group(6, VFS[0])
    node.group(7, VFS[1])
    node.expect("iommu", "ok")


def test_vfio_pci_may_be_left_for_the_service_to_load(node):
    node.configure(VFIO)
    node.group(6, VFS[0])
    node.group(7, VFS[1])
    node.write("bin/modprobe", '#!/bin/sh\n[ "$1" = --dry-run ] && echo insmod vfio-pci.ko', 0o755)
    unit = node.write("etc/systemd/system/vfplug.service",
                      (ROOT / "packaging/systemd/vfplug.service.in").read_text())
    node.expect("iommu", "ok")
    # As for a module that is blacklisted.
    node.write("bin/modprobe", "#!/bin/sh\n", 0o755)
    node.expect("iommu", "error: modprobe vfio-pci")
    node.write("bin/modprobe", "#!/bin/sh\necho insmod vfio-pci.ko", 0o755)
    unit.write_text("")
    node.expect("iommu", "error: modprobe vfio-pci")


def test_a_pf_stands_for_the_vfs_that_it_is_yet_to_make(node):
    node.remove_vfs()
    node.write("sys/bus/pci/drivers/vfio-pci/bind")
    node.configure({**VFIO, "numVfs": 2})
    node.expect("iommu", f"error: no IOMMU group for {PF}")
    node.add_function("0000:41:00.1")
    node.group(1, PF, "0000:41:00.1")
    node.expect("iommu", "ok")


def test_a_vf_under_vfio_stays_in_the_pool_of_its_default_driver(node):
    node.configure({**VFIO, "selectors": {"drivers": ["igbvf"]}})
    node.write("sys/bus/pci/drivers/vfio-pci/bind")
    (node.pci(VFS[1]) / "driver").symlink_to("../../drivers/vfio-pci")
    node.expect("pools", "error: selects no device")
    node.write(f"run/vfplug/vfio/{VFS[1]}.json", {"version": 1, "driver": "igbvf", "name": "v1"})
    node.expect("iommu", f"error: no IOMMU group for {VFS[1]} turn")
    node.expect("other-managers", "ok")
    node.configure()
    node.expect("other-managers", f"warning: the host has no link for {VFS[1]},")


def test_each_numa_node_with_vfio_needs_huge_pages(node):
    pages = "sys/devices/system/node/node{}/hugepages/hugepages-{}kB/nr_hugepages".format
    node.expect("hugepages")
    node.configure(VFIO)
    node.write(node.pci(VFS[1]) / "numa_node", "1\n")
    node.write(pages(0, 2048), "64\n")
    node.write(pages(1, 2048), "0\n")
    node.expect("hugepages", "warning: node1/hugepages")
    node.write(pages(1, 1048576), "1\n")
    node.expect("hugepages", "ok")
    node.write(node.pci(VFS[1]) / "numa_node", "-1\n")
    node.expect("hugepages", "warning: /sys/kernel/mm/hugepages")


def test_vhost_net_must_be_there_if_a_pool_wants_it(node):
    node.configure({**VFIO, "needVhostNet": True})
    node.expect("vhost-net", "error: modprobe vhost-net")
    node.write("dev/vhost-net")
    node.expect("vhost-net", "ok")


def types_with_function(name):
    """BTF with a prototype and a function."""
    types = struct.pack("=6I", 0, 13 << 24, 0, 1, 12 << 24, 1)
    names = f"\0{name}\0".encode()
    return struct.pack("=HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(names)) + (
        types + names)


def test_rdma_limits_need_the_controller_and_a_kernel_that_frees_them(node):
    node.configure({"isRdma": True})
    node.expect("rdma-cgroup")
    node.configure({"mode": "shared", "selectors": {"ifNames": ["dev0"]}, "rdmaHcaMax": 4,
                    "rdmaLimits": {"hcaObjects": 100}})
    node.expect("rdma-cgroup", "error: not cgroup v2")
    node.write("sys/fs/cgroup/cgroup.controllers", "cpu memory\n")
    node.expect("rdma-cgroup", "error: no rdma controller")
    node.write("sys/fs/cgroup/cgroup.controllers", "cpu memory rdma\n")
    (node.root / "sys/kernel/btf/vmlinux").write_bytes(types_with_function("rdmacg_css_offline"))
    node.expect("rdma-cgroup", "warning: this kernel may crash")
    (node.root / "sys/kernel/btf/vmlinux").write_bytes(types_with_function("rdmacg_events_show"))
    node.expect("rdma-cgroup", "ok")


def test_counting_needs_bpffs_and_btf(node):
    (node.root / "sys/kernel/btf/vmlinux").unlink()
    node.expect("bpf", "warning: CONFIG_DEBUG_INFO_BTF")
    (node.root / "sys/fs/bpf").rmdir()
    node.expect("bpf", "error: mount -t bpf", "warning: BTF")


def test_nri_matters_where_pods_are_meant(node):
    node.expect("nri")
    node.configure(namespace="*")
    node.expect("nri", "warning: nri: false")
    node.configure(namespace="*", sources={"nri": False})
    node.expect("nri")
    node.configure(namespace="*", sources={"nri": False, "kubelet": {}})
    node.expect("nri", "error: sources.nri is off")
    node.configure(namespace="*", sources={"nri": False, "kubelet": {}, "cni": True})
    node.expect("nri")
    node.configure(namespace="ml")
    node.expect("nri", "error: disable = false")
    runtime = node.listen("run/nri/nri.sock")
    node.expect("nri", "ok")
    runtime.close()
    node.expect("nri", "error: nothing listens")


def test_the_kubelet_needs_both_sockets(node):
    node.configure(sources={"kubelet": {}})
    node.expect("kubelet", "error: device-plugins", "error: pod-resources")
    node.listen(f"{KUBELET}/device-plugins/kubelet.sock")
    node.listen(f"{KUBELET}/pod-resources/kubelet.sock")
    node.expect("kubelet", "ok")


@pytest.mark.parametrize("root_dir, source", [("var/lib/k0s/kubelet", True),
                                              ("var/lib/own", {"dir": "/var/lib/own"})])
def test_a_kubelets_root_dir_moves_only_pod_resources(node, root_dir, source):
    node.configure(sources={"kubelet": source})
    node.listen(f"{root_dir}/pod-resources/kubelet.sock")
    node.expect("kubelet", f"error: /{KUBELET}/device-plugins")
    node.listen(f"{KUBELET}/device-plugins/kubelet.sock")
    node.expect("kubelet", "ok")
    leave_traces(node, VFS[1], "0000:81:00.0")
    node.listen(f"{root_dir}/plugins_registry/intel.com_net.sock")
    node.expect("other-managers", "error: intel.com/net", "warning: has allocated",
                "warning: devinfo", "warning: sriov-cni")


def test_podman_needs_the_hook_in_a_folder_that_it_reads(node):
    node.expect("hooks")
    node.install("podman")
    node.expect("hooks", "error: install vfplug")
    node.ship("vfplug.json.in", f"{HOOKS}/vfplug.json")
    node.expect("hooks", "error: not executable")
    node.install("vfplug-hook")
    node.expect("hooks", "ok")
    node.write("etc/containers/containers.conf", '[engine]\nhooks_dir = ["/etc/own"]\n')
    node.expect("hooks", f"error: add /{HOOKS} to hooks_dir")
    node.configure(namespace="ml")
    node.expect("hooks")


def test_device_nodes_need_podmans_precreate_which_crio_must_not_see(node):
    for program in ("podman", "crio", "vfplug-hook"):
        node.install(program)
    node.ship("vfplug.json.in", f"{HOOKS}/vfplug.json")
    precreate = node.ship("vfplug-precreate.json.in", f"{OWN_HOOKS}/vfplug-precreate.json")
    node.ship("containers.conf.in", "usr/share/vfplug/containers.conf")
    node.configure(VFIO)
    node.expect("hooks", "error: ln -s /usr/share/vfplug/containers.conf /etc/containers/")
    node.ship("containers.conf.in", "etc/containers/containers.conf.d/50-vfplug.conf")
    node.expect("hooks", "ok")
    shutil.copy(precreate, node.root / HOOKS)
    node.expect("hooks", "error: CRI-O does not start")


def test_the_advice_names_the_prefix_of_the_program(node):
    node.install("podman")
    node.install("vfplug-hook")
    node.ship("vfplug.json.in", f"{HOOKS}/vfplug.json")
    drop_in = node.ship("containers.conf.in", "opt/share/vfplug/containers.conf")
    node.program = shutil.copy(node.program, node.write("opt/bin/vfplugctl"))
    node.configure(VFIO)
    node.expect("hooks", f"error: ln -s {drop_in} /etc/containers/")


def test_docker_needs_the_cdi_file(node):
    node.install("dockerd")
    node.install("vfplug-hook")
    node.expect("hooks", "warning: /etc/cdi/vfplug.json")
    node.ship("vfplug-cdi.json.in", "etc/cdi/vfplug.json")
    node.expect("hooks", "ok")


def test_ipam_plugins_must_be_installed_and_dhcp_must_run(node):
    node.configure(interface={"ipam": {"type": "dhcp"}}, cniPath=["/etc/none", "/etc/cni"])
    node.write("etc/cni/dhcp")
    node.expect("ipam", "error: not in cniPath")
    node.write("etc/cni/dhcp", mode=0o755)
    node.expect("ipam", "error: /etc/cni/dhcp daemon")
    node.listen("run/cni/dhcp.sock")
    node.expect("ipam", "ok")


def test_whereabouts_needs_its_files_and_spiderpool_its_agent(node):
    folder = "etc/cni/net.d/whereabouts.d"
    for name in ("whereabouts", "spiderpool"):
        node.write(f"etc/bin/{name}", mode=0o755)
    node.configure(interface={"ipam": {"type": "whereabouts"}}, cniPath=["/etc/bin"])
    node.expect("ipam", f"error: there is no /{folder}/whereabouts.conf")
    node.write(f"{folder}/whereabouts.conf", {"kubernetes": {"kubeconfig": "/etc/access"}})
    node.expect("ipam", "error: there is no /etc/access")
    node.write("etc/access")
    node.expect("ipam", "ok")
    node.configure(interface={"ipam": {"type": "spiderpool"}}, cniPath=["/etc/bin"])
    node.expect("ipam", "error: nothing listens on /var/run/spidernet/spiderpool.sock")
    node.listen("run/spidernet/spiderpool.sock")
    node.expect("ipam", "ok")


def test_network_manager_counts_while_it_runs(veth_node):
    def report(state):
        node.write("bin/nmcli", f"#!/bin/sh\necho dev00:connected; echo dev0:{state}", 0o755)
    node = veth_node
    node.expect("network-manager")
    (node.root / "NetworkManager").symlink_to(shutil.which("sh"))
    with subprocess.Popen([node.root / "NetworkManager", "-c", "read line"],
                          stdin=subprocess.PIPE):
        node.expect("network-manager", "warning: nmcli does not say")
        report("disconnected")
        node.expect("network-manager", "warning: nmcli device set dev0 managed no")
        report("unmanaged")
        node.expect("network-manager", "ok")
        node.configure()
        rules = node.write("etc/udev/rules.d/70-vfplug.rules")
        node.expect("network-manager", "warning: udev has no 70-vfplug.rules")
        shutil.copy(ROOT / "packaging/udev/70-vfplug.rules", rules)
        node.expect("network-manager", "ok")


def leave_traces(node, address, pf):
    """What the SR-IOV device plugin, sriov-cni and the operator write of a VF."""
    node.write(f"{KUBELET}/device-plugins/kubelet_internal_checkpoint", {"Data": {
        "RegisteredDevices": {"intel.com/net": [address], "vfplug.io/fast": ["slot-0"]},
        "PodDeviceEntries": [{"ResourceName": "intel.com/net", "DeviceIDs": {"0": [address]}}]}})
    node.write(f"run/k8s.cni.cncf.io/devinfo/dp/intel.com-net-{address}-device.json",
               {"type": "pci", "pci": {"pci-address": address}})
    node.write("var/lib/cni/sriov/abc-net1", {"deviceID": address})
    node.write(f"var/lib/cni/sriov/pci/{address}", "/run/netns/pod")
    node.write(f"etc/sriov-operator/pci/{pf}", {"pciAddress": pf, "numVfs": 2})


def test_other_managers_count_only_for_our_devices(node):
    leave_traces(node, "0000:81:10.0", "0000:81:00.0")
    node.expect("other-managers", "ok")
    leave_traces(node, VFS[1], PF)
    rest = ["warning: has allocated", "warning: devinfo"]
    node.expect("other-managers", f"warning: {VFS[1]} with the kubelet, as intel.com/net", *rest,
                "warning: sriov-cni has a record", f"error: operator configures the PF {PF}")
    node.listen(f"{KUBELET}/plugins_registry/intel.com_net.sock")
    node.write("run/netns/pod")
    node.expect("other-managers", "error: intel.com/net", *rest, "error: sriov-cni has given",
                "error: operator")


def test_odd_files_neither_stop_it_nor_reach_the_terminal(node):
    node.write("var/lib/cni/sriov/cut", '{"deviceID": "0000')
    os.mkfifo(node.root / "var/lib/cni/sriov/pipe")
    node.write(f"{KUBELET}/device-plugins/kubelet_internal_checkpoint", {"Data": {
        "RegisteredDevices": {"a/\x1b[2J": [VFS[0], 7, None], "b": 1}, "PodDeviceEntries": [1]}})
    output = node.doctor().stdout
    assert "as a/\\x1b[2J\n" in output and "\x1b" not in output


def test_it_changes_nothing_and_connects_to_no_one(veth_node, namespaces):
    node = veth_node
    node.configure(veth.POOL, namespace="*", sources={"kubelet": {}})
    listeners = [node.listen(path) for path in (
        "run/nri/nri.sock", "run/vfplug/metrics.sock", f"{KUBELET}/device-plugins/kubelet.sock")]
    namespaces.add("bystander")

    def state():
        return ({path: path.lstat().st_ctime_ns for path in node.root.rglob("*")},
                ip("netns list-id"), ip("-d link show dev0"))
    before = state()
    node.expect("nri", "ok")
    assert state() == before
    for listener in listeners:
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_leased_devices_count_with_the_daemon_and_without(daemon, wire, namespaces):
    def doctor():
        return daemon.ctl("doctor", "--json", "--config", daemon.config_file, check=False)
    wire.plug()
    daemon.start(veth.config())
    daemon.attach(namespaces.add("a"), "net=fast")
    expect(doctor(), "pools", "ok")
    expect(doctor(), "daemon", "ok")
    daemon.config_file.write_text("pools: 1")
    daemon.ctl("reload", check=False)
    daemon.configure(veth.config())
    expect(doctor(), "daemon", "warning: runs on an old configuration")
    daemon.stop()
    expect(doctor(), "pools", "ok")


def test_the_manual_lists_every_check():
    source = (ROOT / "daemon/ctl/doctor/doctor.c").read_text()
    names = [line.split('"')[1] for line in source.splitlines() if '", check_' in line]
    manual = (ROOT / "docs/operations.md").read_text()
    assert len(names) > 10 and [name for name in names if f"| `{name}` |" not in manual] == []
