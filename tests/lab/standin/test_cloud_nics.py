# SPDX-License-Identifier: Apache-2.0
"""A VM's NICs, which are VFs with no PF in sight: under netvsc, shared, and on vfio-pci."""
import signal
from typing import Callable

from harness import standin, vfio
from harness.containers import local_policy
from harness.control import refused_attach
from harness.daemon import Daemon
from harness.net import Json, Namespaces, addresses, fingerprint, ip, ip_json, links
from harness.shell import run, wait_for
from harness.standin import Cards

Load = Callable[..., Cards]
FAR = "192.0.2.254"


def by_mac(link: str, **pool: object) -> Json:
    return {"name": "nic", "mode": "hostDevice", **pool,
            "selectors": {"macAddresses": [ip_json(f"link show {link}")[0]["address"]]}}


def add_far_end(namespaces: Namespaces, link: str) -> None:
    ip(f"link set {link} netns {namespaces.add('far')} up")
    ip(f"address add {FAR}/24 dev {link}", "far")


def answers(netns: str, seconds: int = 20) -> bool:
    return run("ip", "netns", "exec", netns, "ping", "-c1", f"-w{seconds}", FAR,
               check=False).returncode == 0


def restart_at(daemon: Daemon, point: str, *words: str) -> None:
    daemon.set_faults(f"kill {point}")
    daemon.ctl(*words, check=False)
    assert daemon.wait_exit() == -signal.SIGKILL
    daemon.set_faults()
    daemon.start()


def test_netvsc_is_lent_with_its_vf_whether_or_not_the_kernel_moves_that(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf, far = load("netvsc", vfs=1).vfs
    name = vf.master_name() or ""
    add_far_end(namespaces, far.master_name() or "")
    ip(f"link set {name} up")
    ip(f"address add 192.0.2.2/24 dev {name}")
    before = fingerprint(name)

    def assert_lent() -> None:
        assert [link["parentdev"] for link in links("a").values()
                if link.get("master") == "net1"] == [vf.address]
        assert addresses(links("a")["net1"]) == ["192.0.2.2/24"] and answers("a")

    def assert_back() -> None:
        daemon.wait_device(name, "free")
        assert fingerprint(name) == before
        assert (vf.host_name(), links()[vf.name].get("master")) == (vf.name, name)
        assert "mine" not in links()[vf.name].get("altnames", [])

    pool = by_mac(name)
    pool["selectors"]["drivers"] = ["hv_netvsc", "mlx5_core"]
    daemon.start({"pools": [pool],
                  "policies": [local_policy("nic", pool="nic", inheritAddresses=True)]})
    assert list(daemon.devices()) == [name]
    daemon.attach(namespaces.add("a"), "net=nic")
    assert_lent()
    run("ip", "-n", "a", "-batch", "-", stdin=f"link set {vf.name} down\n"
        f"link set {vf.name} name mgmt0\nlink property add dev mgmt0 altname mine\n"
        "link add link mgmt0 name above type vlan id 7\n")
    daemon.ctl("detach", "a")
    assert_back()
    assert not links("a")

    vf.set_knob("hold_follow", 1)
    daemon.attach("a", "net=nic")
    assert_lent()
    restart_at(daemon, "release/names", "detach", "a")
    assert_back()
    vf.set_knob("hold_follow", 0)

    # As when the cloud services its host.
    daemon.attach("a", "net=nic")
    (vf.sysfs / "driver/unbind").write_text(vf.address)
    assert list(links("a")) == ["net1"]
    (vf.sysfs / "subsystem/drivers_probe").write_text(vf.address)
    wait_for(lambda: len(links("a")) == 2, "the VF to join its link again")
    daemon.kill()
    namespaces.delete("a")
    daemon.start()
    assert_back()


def test_a_share_has_an_ipvlan_where_a_macvlan_is_not_heard(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf, far = load("vm", vfs=1, one_mac=1).vfs
    add_far_end(namespaces, far.name)
    ip(f"link set {vf.name} up")

    def shared(kind: str) -> Json:
        return {"pools": [by_mac(vf.name, mode="shared", rdmaHcaMax=2, shareLink=kind)],
                "policies": [local_policy(name, pool="nic", addresses=[f"192.0.2.{host}/24"])
                             for name, host in (("a", 2), ("b", 3))]}
    daemon.start(shared("macvlan"))
    daemon.attach(namespaces.add("a"), "net=a")
    assert not answers("a", 1)
    daemon.configure(shared("ipvlan"))
    daemon.ctl("reload")
    assert "has a macvlan above it" in refused_attach(daemon, namespaces.add("b"), "net=b")
    daemon.ctl("detach", "a")

    for name in "ab":
        daemon.attach(name, f"net={name}")
        assert links(name)["net1"]["address"] == links()[vf.name]["address"] and answers(name)
    assert daemon.workloads()["_local/a"]["interfaces"][0]["kind"] == "ipvlan"
    assert "ipvlan" not in daemon.ctl("doctor", "--config", daemon.config_file, check=False).stdout
    restart_at(daemon, "release/macvlan", "detach", "a")
    wait_for(lambda: not links("a"), "the ipvlan to go")
    daemon.wait_workload("_local/b", "ready")
    assert answers("b")
    daemon.ctl("detach", "b")
    assert not links("b")


def test_a_nic_without_an_address_is_on_vfio_while_it_is_in_the_pool(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf = load("vm", vfs=(1, 0)).vfs[0]
    vfio.load_module()
    ip(f"address add 192.0.2.2/24 dev {vf.name}")
    pool = by_mac(vf.name, deviceType=vfio.VFIO)
    pool["selectors"]["linkTypes"] = ["ether"]
    daemon.start({"pools": [pool], "policies": [local_policy("nic", pool="nic")]})
    assert "in use" in daemon.wait_device(vf.address, "unavailable")["reason"]
    assert "it has an address" in daemon.ctl("doctor", "--config", daemon.config_file,
                                             check=False).stdout
    ip(f"address flush dev {vf.name}")
    daemon.wait_device(vf.address, "free")
    assert vf.driver() == vfio.VFIO

    daemon.attach(namespaces.add("a"), "net=nic")
    assert str(vfio.group_node(vf)) in daemon.workloads()["_local/a"]["interfaces"][0]["nodes"]
    restart_at(daemon, "release/vfio", "detach", "a")
    assert daemon.wait_device(vf.address, "free")["pool"] == "nic"
    daemon.configure({})
    daemon.ctl("reload")
    wait_for(lambda: vf.host_name() == vf.name, "its link")
    assert standin.first_name(daemon.runtime_dir / "vfio") is None
