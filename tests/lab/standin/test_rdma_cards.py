# SPDX-License-Identifier: Apache-2.0
"""InfiniBand VFs, RDMA devices that are renamed, a RoCE bond, EFA and irdma, on the stand-in."""
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from harness.containers import local_policy
from harness.daemon import Daemon, sample
from harness.net import Json, Namespaces, ip, ip_json, links
from harness.rdma import rdma, set_mode
from harness.shell import run, wait_for
from harness.standin import Cards, Vf, can_send

Load = Callable[..., Cards]
GUID = "02:00:00:00:00:00:10:01"
NO_GUID = "00:00:00:00:00:00:00:00"


def start(daemon: Daemon, pool: Json, **policies: Json) -> None:
    daemon.start({"pools": [{"name": "cards", **pool}], "policies": [
        local_policy(name, pool="cards", **interface)
        for name, interface in {"plain": {}, **policies}.items()]})


def of_pf(vf: Vf, **more: object) -> Json:
    return {"selectors": {"pfNames": [vf.pf.name]}, **more}


def attach(daemon: Daemon, namespaces: Namespaces, name: str, policy: str = "plain") -> Json:
    daemon.attach(namespaces.add(name), f"net={policy}")
    return interface(daemon, name)


def interface(daemon: Daemon, name: str) -> Json:
    found: Json = daemon.workloads()[f"_local/{name}"]["interfaces"][0]
    return found


def link(name: str, netns: str | None = None) -> Json:
    return ip_json(f"link show dev {name}", netns)[0]


def port_guid(name: str, netns: str | None = None) -> str:
    return str(link(name, netns)["address"][-len(GUID):])


def guids(vf: Vf) -> tuple[str, str]:
    return next(vf.sysfs.glob("infiniband/*/node_guid")).read_text(), port_guid(vf.name)


def doctor(daemon: Daemon) -> str:
    return daemon.ctl("doctor", "--config", daemon.config_file, check=False).stdout


def test_new_infiniband_vf_gets_a_guid_and_a_link_in_any_pool(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf = load("ib", vfs=(1, 0)).vfs[0]
    name = vf.rdma_name()
    assert (port_guid(vf.name), vf.settings()["link_state"]) == (NO_GUID, "disable")
    start(daemon, of_pf(vf), cut={"linkState": "disable"})
    daemon.wait_all_free(1)
    assert port_guid(vf.name) != NO_GUID and vf.rdma_name() == name

    attach(daemon, namespaces, "a")
    assert can_send("a")
    daemon.ctl("repair")
    assert vf.settings()["link_state"] == "auto" and not interface(daemon, "a").get("drift_repairs")
    daemon.ctl("detach", "a")
    assert vf.settings()["link_state"] == "disable"
    attach(daemon, namespaces, "b", "cut")
    assert vf.settings()["link_state"] == "disable"
    daemon.ctl("detach", "b")


def test_mtu_of_the_broadcast_group_costs_no_rebind(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf = load("ib", vfs=(1, 0), preset_guids=1).vfs[0]
    probes = vf.knob("probes")
    assert link(vf.name)["mtu"] == 4092
    start(daemon, of_pf(vf))
    attach(daemon, namespaces, "a")
    wait_for(lambda: interface(daemon, "a")["mtu"] == 2044, "status to have the group's MTU", 10)
    assert "modified" not in interface(daemon, "a")
    ip("link set net1 mtu 1500", "a")
    daemon.ctl("detach", "a")
    assert (link(vf.name)["mtu"], vf.knob("probes")) == (2044, probes)


def test_next_workload_is_in_the_partition_that_the_port_has_now(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    cards = load("ib", vfs=(1, 0), preset_guids=1, group_mtu=4092)
    vf = cards.vfs[0]
    start(daemon, of_pf(vf))
    attach(daemon, namespaces, "a")
    for pf in cards.pfs:
        pf.set_knob("pkey", 0x8005)
    daemon.ctl("detach", "a")
    attach(daemon, namespaces, "b")
    assert ":80:05:" in link("net1", "b")["broadcast"] and can_send("b")
    daemon.ctl("detach", "b")


def test_guids_from_firmware_come_back_and_a_lost_lease_leaves_none_behind(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf = load("ib", vfs=(1, 0), preset_guids=1, group_mtu=4092).vfs[0]
    before = guids(vf), vf.rdma_name()
    start(daemon, of_pf(vf, isRdma=True), member={"guid": GUID})
    attach(daemon, namespaces, "a", "member")
    assert port_guid("net1", "a") == GUID
    daemon.ctl("detach", "a")
    assert (guids(vf), vf.rdma_name()) == before

    attach(daemon, namespaces, "b", "member")
    daemon.kill()
    daemon.leases()[0].write_text("")
    namespaces.delete("b")
    wait_for(vf.host_name, "the VF to return to the host")
    daemon.start()
    daemon.ctl("repair")
    daemon.wait_all_free(1)
    assert port_guid(vf.name) not in (GUID, NO_GUID)


def two_leased_hcas(load: Load, daemon: Daemon, namespaces: Namespaces,
                    **pool: object) -> dict[str, Vf]:
    vfs = {vf.address: vf for vf in load("mlx5", vfs=1, preset_guids=1).vfs}
    start(daemon, {"selectors": {"drivers": ["mlx5_core"]}, "isRdma": True, **pool})
    daemon.wait_all_free(2)
    return {name: vfs[attach(daemon, namespaces, name)["device"]] for name in "ab"}


def test_rebinds_go_one_at_a_time_so_that_hcas_keep_their_names(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    def lock_has_a_waiter() -> bool:
        inode = (daemon.runtime_dir / "pf-rdma.lock").stat().st_ino
        return any("->" in line and f":{inode} " in line
                   for line in Path("/proc/locks").read_text().splitlines())

    vfs = two_leased_hcas(load, daemon, namespaces, reset=True)
    before = rdma("dev")
    with ThreadPoolExecutor(2) as pool:
        try:
            for vf in vfs.values():
                vf.set_knob("hold_probe", 1)
            detaches = [pool.submit(daemon.ctl, "detach", "a")]
            wait_for(lambda: vfs["a"].knob("probing"), "the first bind")
            detaches.append(pool.submit(daemon.ctl, "detach", "b"))
            wait_for(lambda: vfs["b"].knob("probing") or lock_has_a_waiter(), "the second release")
            assert not vfs["b"].knob("probing")
        finally:
            for name in "ba":
                vfs[name].set_knob("hold_probe", 0)
        for detach in detaches:
            detach.result()
    assert {(device["ifname"], device["node_guid"]) for device in rdma("dev")} \
        == {(device["ifname"], device["node_guid"]) for device in before}


def test_swapped_names_are_undone_and_a_name_that_is_gone_quarantines_nothing(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    def rename(old: object, new: object) -> None:
        run("rdma", "dev", "set", old, "name", new)

    vfs = two_leased_hcas(load, daemon, namespaces)
    first, second = (vf.rdma_name() for vf in vfs.values())
    probes = vfs["a"].knob("probes")
    for old, new in ((first, "aside"), (second, first), ("aside", second)):
        rename(old, new)
    daemon.ctl("detach", "a")
    assert [vf.rdma_name() for vf in vfs.values()] == [first, second]
    assert vfs["a"].knob("probes") == probes

    pf = vfs["b"].pf
    rename(second, "chosen")
    rename(pf.rdma_name(), second)
    daemon.ctl("detach", "b")
    daemon.wait_all_free(2)
    assert pf.rdma_name() == second and str(vfs["b"].rdma_name()).startswith("mlx5_")


def test_shares_of_a_roce_bond_have_macvlans_on_the_bond(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    pfs = load("mlx5", vfs=0).pfs
    ip("link add bond7 type bond mode active-backup")
    try:
        for pf in pfs:
            ip(f"link set {pf.name} down")
            ip(f"link set {pf.name} master bond7")
        ip("link set bond7 up")
        wait_for(lambda: pfs[0].rdma_name() == "mlx5_bond_0", "the bond's HCA")
        start(daemon, {"mode": "shared", "selectors": {"ifNames": ["bond7"]}, "rdmaHcaMax": 2},
              roce={"addresses": ["192.0.2.1/24"]})
        share = attach(daemon, namespaces, "a", "roce")
        assert (share["kind"], share["rdma"]["device"]) == ("macvlan", "mlx5_bond_0")
        assert "::ffff:192.0.2.1" in share["rdma"]["gids"]
        assert link("net1", "a")["link_index"] == link("bond7")["ifindex"]

        daemon.kill()
        ip(f"link set bond7 type bond active_slave {pfs[1].name}")
        daemon.start()
        daemon.wait_workload("_local/a", "ready")
        assert daemon.wait_device("bond7", "free")["free_shares"] == 1
        daemon.ctl("detach", "a")
        assert not links("a")

        pfs[0].set_num_vfs(1)
        wait_for(lambda: "an RDMA device each" in str(daemon.devices()["bond7"].get("reason")),
                 "the end of the hardware bond to show")
        assert "an RDMA device each" in doctor(daemon)
    finally:
        ip("link delete bond7")


def test_efa_is_lent_whole_without_a_link(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf = load("efa", vfs=(1, 0)).vfs[0]
    name = vf.rdma_name()
    pool = {"mode": "hostDevice", "selectors": {"drivers": ["efa"], "pciAddresses": [vf.address]}}
    start(daemon, {**pool, "isRdma": True})
    lent = attach(daemon, namespaces, "a")
    assert (lent["kind"], lent["rdma"]["device"]) == ("rdma", name) and not links("a")
    assert json.loads(daemon.leases()[0].read_text())["rdma"]["uverbs"]["path"] in lent["nodes"]
    assert daemon.attach(namespaces.add("b"), "net=plain", check=False).returncode == 1
    wait_for(lambda: sample(daemon.metrics(), "vfplug_rdma_receive_bytes_total", pod="a") == 0,
             "its counters")

    daemon.kill()
    daemon.start()
    daemon.wait_workload("_local/a", "ready")
    run("rdma", "dev", "set", name, "name", "chosen")
    daemon.set_faults("kill release/rdma-home")
    daemon.ctl("detach", "a", check=False)
    assert daemon.wait_exit() == -signal.SIGKILL
    daemon.set_faults()
    daemon.start()
    daemon.wait_device(vf.address, "free")
    assert vf.rdma_name() == name and vf.knob("probes") == 1

    daemon.configure({"pools": [{"name": "cards", **pool}]})
    daemon.ctl("reload")
    assert "needs isRdma" in daemon.wait_device(vf.address, "unavailable")["reason"]
    assert "needs isRdma" in doctor(daemon)


def test_efa_is_shared_and_repaired_and_stays_home_in_exclusive_mode(
        load: Load, daemon: Daemon, namespaces: Namespaces) -> None:
    vf = load("efa", vfs=(1, 0)).vfs[0]
    selectors = {"pciAddresses": [vf.address]}
    start(daemon, {"mode": "shared", "selectors": selectors, "rdmaHcaMax": 2})
    assert [attach(daemon, namespaces, name)["kind"] for name in "ab"] == ["hca", "hca"]
    daemon.ctl("detach", "--all")
    daemon.stop()

    start(daemon, {"mode": "hostDevice", "selectors": selectors, "isRdma": True})
    attach(daemon, namespaces, "c")
    daemon.kill()
    daemon.leases()[0].write_text("")
    daemon.start()
    assert "still runs" in daemon.ctl("repair", check=False).stderr
    namespaces.close()
    wait_for(lambda: daemon.ctl("repair", check=False).returncode == 0, "the repair")
    daemon.wait_device(vf.address, "free")
    daemon.stop()

    set_mode("exclusive")
    try:
        daemon.start()
        assert "cannot change namespace" in daemon.wait_device(vf.address, "unavailable")["reason"]
        daemon.stop()
    finally:
        set_mode("shared")


def test_irdma_counts_a_pf_and_has_no_device_for_a_vf(load: Load, daemon: Daemon) -> None:
    vf = load("ice", vfs=(1, 0)).vfs[0]
    daemon.start({"pools": [
        {"name": "vfs", **of_pf(vf, isRdma=True)},
        {"name": "pf", "mode": "shared", "selectors": {"ifNames": [vf.pf.name]}, "rdmaHcaMax": 1}]})
    for total in ("receive_bytes", "transmit_bytes", "receive_packets", "transmit_packets"):
        wait_for(lambda: sample(daemon.metrics(), f"vfplug_rdma_hca_{total}_total") is not None,
                 f"the HCA's {total}", 10)
    assert "only to PFs" in daemon.wait_device(vf.address, "unavailable")["reason"]
    assert "only to PFs" in doctor(daemon)
