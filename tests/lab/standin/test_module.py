# SPDX-License-Identifier: Apache-2.0
"""The stand-in does what docs/standins.md says. No daemon runs here."""
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from harness.net import Namespaces, ip, ip_json
from harness.shell import run, wait_for
from harness.standin import Cards, Vf, can_send

Load = Callable[..., Cards]
ZERO = "00:00:00:00:00:00"
MAC = "02:00:00:00:00:10"


def set_vf(vf: Vf, words: str) -> str:
    """Returns the refusal, if there is one."""
    return run("ip", "link", "set", vf.pf.name, "vf", vf.index, *words.split(), check=False).stderr


def lend(name: str, namespaces: Namespaces) -> None:
    ip(f"link set {name} netns {namespaces.add('a')} name net1 up")


def link(name: str, netns: str | None = None) -> dict:
    return ip_json(f"link show dev {name}", netns)[0]


def test_mlx5_passes_only_the_admin_mac_and_has_an_hca_that_opens(
        load: Load, namespaces: Namespaces) -> None:
    vf = load("mlx5", vfs=(1, 0)).vfs[0]
    assert vf.driver() == "mlx5_core"
    assert "PORT_DOWN" in run("ibv_devinfo", "-d", vf.rdma_name()).stdout
    assert "not supported" in set_vf(vf, "vlan 5 proto 802.1ad")
    lend(vf.name, namespaces)
    assert can_send("a")
    assert not set_vf(vf, "spoofchk on vlan 5")
    assert not can_send("a", vlan=5) and vf.knob("dropped")
    assert not set_vf(vf, f"mac {link('net1', 'a')['address']}")
    assert can_send("a", vlan=5) and not can_send("a")
    assert ip_json(f"-s link show {vf.pf.name}")[0]["vfinfo_list"][0]["stats"]["tx"]["tx_packets"]
    assert int((vf.sysfs / f"infiniband/{vf.rdma_name()}/ports/1/counters/port_xmit_data")
               .read_text())


def test_hcas_swap_names_when_the_second_is_bound_first(load: Load) -> None:
    first, second = load("mlx5", vfs=(2, 0)).vfs
    names = [first.rdma_name(), second.rdma_name()]
    first.set_knob("hold_probe", 1)
    with ThreadPoolExecutor(1) as pool:
        rebind = pool.submit(first.rebind)
        wait_for(lambda: first.knob("probing"), "the bind")
        for action in ("unbind", "bind"):
            Path("/sys/bus/pci/drivers/mlx5_core", action).write_text(second.address)
        first.set_knob("hold_probe", 0)
        rebind.result()
    assert [second.rdma_name(), first.rdma_name()] == names


def test_bonded_pfs_have_one_hca_until_there_are_vfs(load: Load) -> None:
    first, second = load("mlx5", vfs=0).pfs
    ip("link add bond7 type bond mode active-backup")
    try:
        for pf in (first, second):
            ip(f"link set {pf.name} down")
            ip(f"link set {pf.name} master bond7")
        wait_for(lambda: first.rdma_name() == "mlx5_bond_0", "the bond's HCA")
        assert f"netdev {first.name}" in run("rdma", "link").stdout and not second.rdma_name()
        first.set_num_vfs(1)
        assert [first.rdma_name(), second.rdma_name()] == ["mlx5_0", "mlx5_1"]
    finally:
        ip("link delete bond7")


def test_ice_reports_what_the_vf_announces_after_a_reset(load: Load) -> None:
    vf = load("ice", vfs=(1, 0)).vfs[0]
    own = link(vf.name)["address"]
    assert (vf.driver(), vf.settings()["address"]) == ("iavf", ZERO)
    vf.set_knob("hold_reset", 1)
    assert not set_vf(vf, "vlan 5")
    assert "busy" in run("ip", "link", "set", vf.name, "up", check=False).stderr
    assert vf.knob("refusals") == 1
    vf.set_knob("hold_reset", 0)
    assert vf.settings()["address"] == own
    assert not set_vf(vf, f"mac {own}") and not vf.knob("mac_bound")
    assert not set_vf(vf, f"mac {MAC}") and vf.knob("mac_bound")
    wait_for(lambda: link(vf.name)["address"] == MAC, "the reset")
    assert list(vf.pf.sysfs.glob("infiniband/irdma?/ports/1/hw_counters/ip4InOctets"))


def test_bnxt_hides_the_protocol_and_may_make_no_vfs(load: Load) -> None:
    vf = load("bnxt", vfs=(1, 0)).vfs[0]
    assert not set_vf(vf, "vlan 5 proto 802.1ad")
    assert vf.settings()["vlan_list"] == [{"vlan": 5}]
    vf.pf.set_num_vfs(0)
    vf.pf.set_knob("makes_no_vfs", 1)
    vf.pf.set_num_vfs(2)
    assert vf.pf.num_vfs() == 0


def test_ipoib_needs_a_guid_and_follows_its_group(load: Load, namespaces: Namespaces) -> None:
    vf = load("ib", vfs=(1, 0)).vfs[0]
    assert "not supported" in set_vf(vf, "spoofchk on")
    assert not set_vf(vf, "port_guid 02:00:00:00:00:00:00:10 state auto")
    vf.rebind()
    assert link(vf.name)["mtu"] == 4092 and link(vf.name)["address"].endswith("00:00:10")
    assert "PORT_ACTIVE" in run("ibv_devinfo", "-d", vf.rdma_name()).stdout
    lend(vf.name, namespaces)
    assert can_send("a")
    ip("link set net1 mtu 4092", "a")
    assert link("net1", "a")["mtu"] == 2044
    vf.pf.set_knob("pkey", 0x8005)
    assert ":80:05:" in link("net1", "a")["broadcast"] and not can_send("a")


def test_netvsc_takes_its_vf_along(load: Load, namespaces: Namespaces) -> None:
    vf = load("netvsc", vfs=1).vfs[0]
    assert not (vf.sysfs / "physfn").exists()
    assert link(vf.name)["master"] == vf.master_name()
    assert "driver: hv_netvsc" in run("ethtool", "-i", vf.master_name()).stdout
    lend(vf.master_name(), namespaces)
    wait_for(lambda: ip_json("link show master net1", "a"), "the VF to follow")
    assert can_send("a")
    namespaces.delete("a")
    wait_for(lambda: vf.host_name() and "master" in link(vf.host_name()), "both to return")


def test_efa_has_an_hca_and_no_link(load: Load) -> None:
    vf = load("efa", vfs=(1, 0)).vfs[0]
    assert (vf.driver(), vf.host_name(), vf.rdma_name()) == ("efa", None, "efa_0")
    assert "PORT_ACTIVE" in run("ibv_devinfo", "-d", "efa_0").stdout
