# SPDX-License-Identifier: Apache-2.0
"""VFs survive the daemon's death at each boundary in its own list of steps."""
from contextlib import closing
from typing import Iterator

import pytest

from harness.bench import MAC, VfBench, kill_at_each
from harness.daemon import Daemon, fault_points
from harness.net import Namespaces, ip_json
from harness.shell import wait_for

# Those in which the driver has a part. The system tests kill after every step, on veth.
DRIVER_STEPS = ("attributes", "vf", "mac", "move", "up", "interrupts")


@pytest.fixture
def bench(namespaces: Namespaces, daemon: Daemon) -> Iterator[VfBench]:
    with closing(VfBench(daemon, namespaces)) as own:
        yield own


@pytest.mark.parametrize("after_driver", [True, pytest.param(False, marks=pytest.mark.matrix)])
def test_kill_at_every_point_of_an_attach_and_a_release(bench: VfBench, after_driver: bool) -> None:
    points = fault_points()
    bench.config["policies"][0]["interfaces"][0].update(
        ethtool={"rings": {"rx": 128}, "coalesce": {"rxUsecs": 100}}, irqAffinity="1")
    bench.watch_interrupts()
    bench.start()
    kill_at_each(bench, [point for before, point in zip(["/", *points], points)
                         if (before.split("/")[1] in DRIVER_STEPS) == after_driver])
    bench.attach("a")
    bench.assert_owned("a")
    assert bench.binds.count() == 0, "a recovery needed a rebind"


def test_vf_whose_namespace_died_while_the_daemon_was_down_is_restored(bench: VfBench) -> None:
    vf = bench.vf
    bench.start()
    bench.attach("a")
    bench.daemon.kill()
    bench.namespaces.delete("a")
    wait_for(lambda: vf.host_name() == "net1" and vf.name in
             ip_json("link show dev net1")[0].get("altnames", []), "udev to add the altname")
    bench.assert_settings(vf.address)
    bench.daemon.start()
    bench.assert_clean()
    assert bench.binds.count() == 0


def test_setting_that_the_driver_refuses_leaves_no_vlan_behind(bench: VfBench) -> None:
    bench.config["policies"][0]["interfaces"][0]["maxTxRate"] = "5G"  # above the link's speed
    bench.start()
    for _ in range(2):
        assert "igb" in bench.refusal("a")
        bench.assert_clean("a")


def test_vf_with_a_damaged_lease_is_reset_by_repair(bench: VfBench) -> None:
    vf = bench.vf
    bench.start()
    bench.attach("a")
    bench.daemon.kill()
    bench.daemon.leases()[0].write_text("")
    bench.daemon.start()
    assert "still runs" in bench.daemon.ctl("repair", check=False).stderr
    bench.assert_settings(vf.address)
    bench.namespaces.delete("a")
    wait_for(vf.host_name, "the VF to return to the host")
    bench.daemon.ctl("repair")
    # Its former MAC was lost with the lease, and the driver has made up a new one, from which
    # udev may make an altname.
    baseline, now = bench.baselines[vf.address], vf.fingerprint()
    assert MAC not in (now["link"]["address"], now["settings"]["address"])
    for part in ("link", "settings"):
        baseline[part]["address"] = now[part]["address"]
    baseline["link"]["altnames"] = now["link"]["altnames"]
    bench.assert_clean()
