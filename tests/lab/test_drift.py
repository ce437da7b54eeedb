# SPDX-License-Identifier: Apache-2.0
"""A leased VF's settings are changed on its PF behind the daemon's back."""
import json
from contextlib import closing
from typing import Callable, Iterator, Optional

import pytest

from harness import lab, vfio
from harness.bench import MAC, VfBench
from harness.containers import local_policy
from harness.daemon import Daemon, sample
from harness.net import Json, Namespaces, ip
from harness.shell import wait_for

OTHER_MAC = "02:00:00:00:00:99"
# Well before the slow check, which comes 30 s after the start.
PROMPTLY = 12


@pytest.fixture
def bench(namespaces: Namespaces, daemon: Daemon) -> Iterator[VfBench]:
    with closing(VfBench(daemon, namespaces)) as own:
        own.start()
        yield own


def change(vf: lab.Vf, settings: str) -> None:
    ip(f"link set {vf.pf.name} vf {vf.index} {settings}")


def repairs(daemon: Daemon, setting: str) -> Optional[float]:
    return sample(daemon.metrics(), "vfplug_drift_repairs_total", setting=setting)


def wait_repairs(daemon: Daemon, setting: str, count: int) -> None:
    wait_for(lambda: repairs(daemon, setting) == count, f"{setting} to be put back", PROMPTLY)


def live(daemon: Daemon) -> Json:
    workload = json.loads(daemon.ctl("status", "--json", "a").stdout)["workload"]
    interface: Json = workload["interfaces"][0]
    return interface


def findings(daemon: Daemon) -> list[str]:
    result = daemon.ctl("doctor", "--json", "--config", daemon.config_file, check=False)
    return [finding["severity"] for finding in json.loads(result.stdout)["findings"]
            if "PF's settings" in finding["message"]]


def test_the_policys_settings_are_put_back_also_at_a_start(bench: VfBench) -> None:
    daemon, vf = bench.daemon, bench.vf
    bench.attach("a")
    lent = vf.settings()

    with bench.frozen():
        change(vf, "vlan 300 max_tx_rate 10")

    wait_repairs(daemon, "vlan", 1)
    assert vf.settings() == lent
    assert (repairs(daemon, "maxTxRate"), repairs(daemon, "trust")) == (1, 0)
    assert daemon.log().count("put back: vlan is 300, not 100; maxTxRate is 10, not 200") == 1
    assert findings(daemon) == ["warning"]
    assert live(daemon)["live"]["pf"]["settings"].items() >= {
        "vlan": 100, "maxTxRate": 200, "trust": True, "spoofChk": False, "mac": MAC}.items()

    daemon.kill()
    change(vf, f"vlan 0 trust off spoofchk on mac {OTHER_MAC}")
    daemon.start()
    wait_repairs(daemon, "mac", 1)
    assert vf.settings() == lent
    daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_the_baseline_holds_against_another_manager(bench: VfBench) -> None:
    daemon, vf = bench.daemon, bench.vf
    bench.attach("a", "bare")
    ip(f"link set net1 address {OTHER_MAC}", "a")
    wait_for(lambda: daemon.workloads()["_local/a"]["interfaces"][0].get("modified") == ["mac"],
             "the workload's own MAC to show", PROMPTLY)
    lent = vf.settings()

    def holds_off() -> bool:
        before = repairs(daemon, "vlan")
        change(vf, "vlan 300")
        wait_for(lambda: repairs(daemon, "vlan") != before
                 or daemon.workloads()["_local/a"]["state"] == "degraded", "a reaction", PROMPTLY)
        return repairs(daemon, "vlan") == before
    wait_for(holds_off, "the daemon to slow down", 60)

    assert daemon.ctl("repair").stdout == f"Repaired {vf.address}.\n"
    assert vf.settings() == lent and repairs(daemon, "mac") == 0
    assert daemon.workloads()["_local/a"]["state"] == "ready"
    assert daemon.ctl("repair").stdout == "Nothing needed repair.\n"
    change(vf, "trust on")
    daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_a_refused_setting_degrades_the_workload(
        bench: VfBench, pull_cable: Callable[[lab.Pf], None]) -> None:
    daemon, vf = bench.daemon, bench.vf
    bench.attach("a")
    # igb takes no rate without carrier.
    with bench.frozen():
        change(vf, "max_tx_rate 10")
        pull_cable(vf.pf)

    wait_for(lambda: sample(daemon.metrics(), "vfplug_attachment_drifted", pod="a") == 1,
             "the series", PROMPTLY)
    workload = daemon.workloads()["_local/a"]
    assert workload["state"] == "degraded"
    assert "maxTxRate is 10, not 200, and cannot be put back: driver igb" in workload["reason"]
    assert "* Max TX rate     10 Mbit/s (lease: 200)" in daemon.ctl("status", "a").stdout
    assert findings(daemon) == ["error"]
    assert "cannot be put back" in daemon.ctl("repair", check=False).stderr
    assert daemon.log().count("cannot be put back") == 1
    no_carrier = "the PF ens1 is down or has no carrier, with 1 of its VFs"
    wait_for(lambda: no_carrier in daemon.log(), "the scan to find no carrier")
    assert daemon.log().count(no_carrier) == 1

    vf.pf.set_cable(True)
    daemon.wait_workload("_local/a", "ready")
    bench.assert_settings(vf.address)
    wait_for(lambda: "the PF ens1 has carrier again" in daemon.log(), "the scan to find carrier")


def test_a_vfio_vf_is_guarded_and_shows_its_mac(daemon: Daemon, namespaces: Namespaces) -> None:
    vfio.load_module()
    lab.ENS2.bring_up()
    vf = lab.ENS1.ensure_vfs(2)[0]
    try:
        daemon.start({"pools": [vfio.vfio_pool("fast", vf)],
                      "policies": [local_policy("dpdk", pool="fast", vlan=100)]})
        daemon.wait_device(vf.address, "free")
        change(vf, f"mac {MAC}")
        daemon.attach(namespaces.add("a"), "net=dpdk")
        assert live(daemon)["mac"] == MAC

        # That is also how a MAC shows which the workload's driver has chosen.
        change(vf, f"vlan 300 mac {OTHER_MAC}")

        wait_repairs(daemon, "vlan", 1)
        assert vf.settings()["vlan_list"] == [{"vlan": 100}]
        assert live(daemon)["mac"] == vf.settings()["address"] == OTHER_MAC
        daemon.ctl("detach", "a")
    finally:
        daemon.stop()
        lab.ENS1.set_num_vfs(0)
