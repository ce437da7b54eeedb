# SPDX-License-Identifier: Apache-2.0
"""Full directories, and records that are damaged or from another boot."""
import json
import os
from typing import Callable, Iterator

import pytest

from harness.bench import VethBench, leased_addresses
from harness.daemon import Daemon, sample
from harness.disk import NO_SPACE, full, small
from harness.net import Namespaces, addresses, ip, links
from harness.shell import wait_for
from harness.veth import Wire

DAMAGES: dict[str, Callable[[bytes], bytes]] = {
    "garbage": lambda text: bytes(range(256)),
    "truncated": lambda text: text[:len(text) // 2],
    "empty": lambda text: b"",
    "wrong field": lambda text: json.dumps({**json.loads(text), "baseline": 7}).encode(),
    "newer version": lambda text: json.dumps({**json.loads(text), "version": 999}).encode(),
}


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    return VethBench(daemon, namespaces, wire)


@pytest.fixture
def small_directories(daemon: Daemon) -> Iterator[None]:
    with small(daemon.runtime_dir), small(daemon.state_dir):
        yield


@pytest.mark.usefixtures("small_directories")
@pytest.mark.parametrize("which", ["runtime_dir", "state_dir"])
def test_full_directory_refuses_an_attach_and_changes_nothing(bench: VethBench, which: str) -> None:
    bench.start()
    with full(getattr(bench.daemon, which)):
        assert NO_SPACE in bench.refusal("a")
        bench.assert_clean("a")
    bench.attach("a")
    bench.assert_owned("a")


@pytest.mark.usefixtures("small_directories")
def test_directory_that_fills_during_an_attach_rolls_it_back(bench: VethBench) -> None:
    bench.start()
    bench.namespaces.add("a")
    bench.daemon.set_faults("pause attach/commit")
    with bench.in_background("attach", "--netns=/run/netns/a", "--name=a",
                             "--label=net=full") as attach:
        bench.wait_paused()
        with full(bench.daemon.runtime_dir):
            (bench.daemon.runtime_dir / "faults").unlink()
            assert NO_SPACE in attach.communicate()[1]
            bench.assert_clean("a")


@pytest.mark.usefixtures("small_directories")
def test_full_directories_stop_neither_a_restart_nor_a_release(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    with full(bench.daemon.runtime_dir), full(bench.daemon.state_dir):
        bench.daemon.kill()
        bench.daemon.start()
        bench.assert_owned("a")
        assert NO_SPACE in bench.daemon.ctl("cordon", "fast", check=False).stderr
        bench.daemon.ctl("detach", "a")
        bench.assert_clean("a")


@pytest.mark.usefixtures("small_directories")
@pytest.mark.parametrize("point", ["release/move", "release/mac"])
def test_kill_in_a_release_with_a_full_directory_is_finished(bench: VethBench, point: str) -> None:
    """The address has been given back by then, so the workload must not go on with it."""
    bench.start()
    bench.attach("a")
    with bench.killed_at(point), full(bench.daemon.runtime_dir):
        assert bench.daemon.ctl("detach", "a", check=False).returncode == 1
    bench.daemon.start()
    bench.assert_clean("a")


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_lease_quarantines_only_its_device(bench: VethBench, damage: str) -> None:
    daemon = bench.daemon
    bench.start()
    assert [bench.attach("a"), bench.attach("b", "bare")] == ["dev0", "dev1"]
    held = addresses(links("a")["net1"])
    daemon.stop()
    lease = daemon.leases()[0]
    damaged = DAMAGES[damage](lease.read_bytes())
    lease.write_bytes(damaged)
    # A newer release can still use its own.
    kept = lease if damage == "newer version" else lease.with_suffix(".json.damaged")

    for _ in range(2):
        daemon.start()
        assert str(kept) in daemon.wait_device("dev0", "quarantined")["reason"]
        assert kept.read_bytes() == damaged
        assert sample(daemon.metrics(), "vfplug_device_quarantined", device="dev0",
                      reason="damaged_lease") == 1
        assert daemon.workloads()["_local/b"]["state"] == "ready"
        assert "still runs" in daemon.ctl("repair", "dev0", check=False).stderr
        daemon.stop()
    assert addresses(links("a")["net1"]) == held == leased_addresses(bench.store)

    # As a device does whose namespace ends. The baseline was lost with the lease.
    daemon.start()
    ip("link set net1 down name dev0", "a")
    ip(f"link set dev0 netns {os.getpid()}", "a")
    daemon.ctl("detach", "b")
    assert daemon.devices()["dev0"]["state"] == "quarantined"
    daemon.ctl("repair", "dev0")
    assert not links()["dev0"].get("altnames")
    bench.baselines["dev0"] = bench.looks["dev0"]()
    bench.assert_clean("b")


def test_damaged_lease_leaves_the_workloads_other_link_alone(bench: VethBench) -> None:
    bench.start()
    bench.attach("a", "pair")
    held = leased_addresses(bench.store)
    bench.daemon.stop()
    bench.daemon.leases()[0].write_text("{")
    bench.daemon.start()
    assert "damaged" in bench.daemon.wait_workload("_local/a", "degraded")["reason"]
    assert sorted(sum(map(addresses, links("a").values()), [])) == held

    bench.namespaces.delete("a")
    bench.daemon.wait_device("dev1", "free")
    assert bench.looks["dev1"]() == bench.baselines["dev1"]
    wait_for(lambda: "port0" not in links(Wire.NETNS), "the veth to die with its namespace")
    bench.daemon.ctl("repair")
    wait_for(lambda: not leased_addresses(bench.store), "both addresses to be free")
    assert list(bench.daemon.devices()) == ["dev1"]


def test_lease_and_address_from_another_boot_are_dropped(bench: VethBench) -> None:
    """The namespace stays, as one of the new boot that happens to get the old cookie."""
    bench.start()
    device = bench.attach("a")
    bench.daemon.kill()
    ip("link delete net1", "a")
    for path in bench.daemon.leases() + bench.ipam_records():
        record = json.loads(path.read_text())
        path.write_text(json.dumps({**record, "boot_id": "00000000-0000-4000-8000-000000000000"}))
    bench.daemon.start()
    wait_for(lambda: not leased_addresses(bench.store), "the address to be free")
    bench.replug(device)
    bench.daemon.wait_all_free(2)
    bench.assert_clean()
    assert not links("a")


def test_damaged_ipam_record_is_set_aside_and_the_rest_collected(bench: VethBench) -> None:
    bench.start()
    bench.attach("a", "pair")
    bench.daemon.kill()
    for name in ("net1", "net2"):
        ip(f"link delete {name}", "a")
    bench.namespaces.delete("a")
    for lease in bench.daemon.leases():
        lease.unlink()
    damaged = bench.ipam_records()[0]
    damaged.write_text("[]")
    bench.daemon.start()
    wait_for(lambda: not bench.ipam_records(), "both records to be dealt with")
    assert damaged.with_suffix(".json.damaged").read_text() == "[]"
    assert len(leased_addresses(bench.store)) == 1
    assert "must be freed by hand" in bench.daemon.log()


def test_damaged_ipam_record_does_not_matter_while_its_lease_is_whole(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    bench.daemon.kill()
    bench.ipam_records()[0].write_text("")
    bench.daemon.start()
    bench.assert_owned("a")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_damaged_cordons_are_set_aside(bench: VethBench) -> None:
    bench.start()
    bench.daemon.ctl("cordon", "fast")
    bench.daemon.stop()
    cordons = bench.daemon.state_dir / "cordons.json"
    cordons.write_text(cordons.read_text()[:20])
    bench.daemon.start()
    assert cordons.with_suffix(".json.damaged").exists()
    assert "nothing is cordoned" in bench.daemon.log()
    bench.assert_clean()
