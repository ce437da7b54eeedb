# SPDX-License-Identifier: Apache-2.0
"""Today's daemon, started on the files that an earlier release left."""
import json
import shutil
from pathlib import Path

from harness import veth
from harness.daemon import ROOT, Daemon
from harness.net import addresses, ip, ip_json, links
from harness.shell import run, wait_for
from harness.veth import Wire

SAMPLES = ROOT / "tests/formats/1"
TOKEN = "fa4096c41fc4e3aa"


def test_old_cordons_hold(daemon: Daemon, wire: Wire) -> None:
    wire.plug_many(2)
    daemon.state_dir.mkdir()
    shutil.copy(SAMPLES / "state/cordons.json", daemon.state_dir)
    daemon.start(veth.config())
    daemon.wait_device("dev0", "free")
    assert "cordoned" in daemon.wait_device("dev1", "unavailable")["reason"]


def test_an_old_ipam_record_is_collected(daemon: Daemon, wire: Wire) -> None:
    wire.plug()
    shutil.copytree(SAMPLES / "state/ipam", daemon.state_dir / "ipam")
    record = json.loads((SAMPLES / f"state/ipam/{TOKEN}.json").read_text())
    ipam = json.loads(record["ipam"])
    store = Path(ipam["dataDir"])
    try:
        run("env", "CNI_COMMAND=ADD", f"CNI_CONTAINERID={record['container_id']}",
            "CNI_IFNAME=net1",
            "CNI_NETNS=/run/netns/wire", "CNI_PATH=/usr/lib/cni", "/usr/lib/cni/host-local",
            stdin=json.dumps({"cniVersion": "1.0.0", "name": "fast", "ipam": ipam}))
        assert (store / "fast/192.0.2.2").exists()
        daemon.start(veth.config())
        wait_for(lambda: not list((daemon.state_dir / "ipam").iterdir()), "the record to go")
        assert not (store / "fast/192.0.2.2").exists()
    finally:
        shutil.rmtree(store, ignore_errors=True)


def test_a_device_is_restored_from_an_old_lease(daemon: Daemon, wire: Wire) -> None:
    wire.plug("net1")
    ip(f"link property add dev net1 altname vfplug-lease-{TOKEN}")
    lease = json.loads((SAMPLES / "veth/leases/dev0@2766.json").read_text())
    # It is this boot's, its process has ended, and kernels before 6.3 lack two limits.
    lease["boot_id"] = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    lease["owner"]["members"][0]["start_ticks"] = 1
    attributes = lease["baseline"]["attributes"]
    for key in ("gso_ipv4_max_size", "gro_ipv4_max_size"):
        del attributes[key]
    (daemon.runtime_dir / "leases").mkdir(parents=True)
    (daemon.runtime_dir / "leases/dev0@2766.json").write_text(json.dumps(lease))
    try:
        daemon.start(veth.config())
        daemon.wait_device("dev0", "free")
    finally:
        shutil.rmtree("/run/ipam-sample", ignore_errors=True)

    link = links()["dev0"]
    assert (link["address"], link["mtu"], link["txqlen"]) == ("22:8d:32:c8:49:47", 9000, 500)
    assert (link["ifalias"], link["altnames"]) == ("uplink", ["spare0"])
    assert addresses(link) == ["198.51.100.7/24", "2001:db8:1::7/64"]
    assert ip_json("route show 203.0.113.0/24")[0]["gateway"] == "198.51.100.1"
    assert not daemon.leases()
