# SPDX-License-Identifier: Apache-2.0
"""A VF that cannot be restored is rebound once, and then withheld."""
from contextlib import closing
from typing import Iterator

import pytest

from harness.bench import VfBench
from harness.daemon import Daemon, sample
from harness.net import Namespaces, ip
from harness.shell import wait_for


@pytest.fixture
def bench(namespaces: Namespaces, daemon: Daemon) -> Iterator[VfBench]:
    with closing(VfBench(daemon, namespaces)) as own:
        yield own


def wait_reason(bench: VfBench, part: str) -> None:
    wait_for(lambda: part in bench.daemon.wait_device(bench.vf.address, "quarantined")["reason"],
             f"a reason with '{part}'")


def test_rebind_cures_what_an_undo_could_not(bench: VfBench) -> None:
    bench.start()
    bench.attach("a")
    bench.daemon.set_faults("skip release/attributes")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")
    assert bench.binds.count() == 1


def test_vf_is_rebound_once_and_then_withheld_until_it_is_clean(bench: VfBench) -> None:
    daemon, vf = bench.daemon, bench.vf
    bench.start()
    bench.attach("a")
    daemon.set_faults("skip release/vf")
    assert "quarantined" in daemon.ctl("detach", "a", check=False).stderr
    wait_reason(bench, "vlan is 100")
    assert sample(daemon.metrics(), "vfplug_device_quarantined", device=vf.address) == 1
    assert "quarantined" in bench.refusal("b")

    # Each new reason shows that there has been another try.
    daemon.set_faults("fail release/vf")
    wait_reason(bench, "injected fault")
    daemon.kill()
    daemon.set_faults("skip release/vf")
    daemon.start()
    wait_reason(bench, "vlan is 100")
    assert bench.binds.count() == 1

    assert "vlan is 100" in daemon.ctl("repair", vf.address, check=False).stderr
    assert bench.binds.count() == 2
    daemon.set_faults()
    daemon.ctl("repair")
    bench.assert_clean("a")


def test_vf_whose_name_was_taken_gets_it_back_by_itself(bench: VfBench) -> None:
    vf = bench.vf
    bench.start()
    bench.attach("a")
    ip(f"link add {vf.name} type bridge")
    try:
        assert "taken its name" in bench.daemon.ctl("detach", "a", check=False).stderr
        assert vf.settings() == bench.baselines[vf.address]["settings"]
    finally:
        ip(f"link delete {vf.name} type bridge")
    bench.daemon.wait_device(vf.address, "free")
    bench.assert_clean("a")


def test_mac_is_restored_while_the_vf_is_still_trusted(bench: VfBench) -> None:
    """Intel's drivers would refuse it afterwards, and the VF would end in quarantine."""
    bench.start()
    bench.attach("a")
    bench.daemon.set_faults("pause release/vf")
    with bench.in_background("detach", "a"):
        try:
            bench.wait_paused()
            now = bench.vf.fingerprint()
        finally:
            bench.daemon.set_faults()
    assert now["settings"]["trust"]
    assert now["link"]["address"] == bench.baselines[bench.vf.address]["link"]["address"]
