# SPDX-License-Identifier: Apache-2.0
"""A workload with CAP_NET_ADMIN changes or hides its VF, and the next one sees none of it."""
from contextlib import closing
from typing import Iterator

import pytest

from harness.bench import VfBench
from harness.daemon import Daemon
from harness.net import Namespaces
from harness.shell import run
from harness.workload import EVERYTHING, Workload, traces


@pytest.fixture
def bench(namespaces: Namespaces, daemon: Daemon) -> Iterator[VfBench]:
    with closing(VfBench(daemon, namespaces)) as own:
        yield own


def test_everything_that_a_workload_changed_is_restored_without_a_rebind(bench: VfBench) -> None:
    bench.start()
    bench.attach("a")
    with closing(Workload("a", host_link="mgmt0")) as workload:
        workload.move(bench.namespaces.add("nested"))
        workload.do(*EVERYTHING)
        bench.daemon.ctl("detach", "a")
        bench.assert_clean("a", "nested")
        bench.attach("next", "bare")
        assert not traces("net1", "next")
    assert bench.binds.count() == 0


def test_vf_in_a_namespace_that_only_a_descriptor_holds_is_rebound(bench: VfBench) -> None:
    bench.start()
    bench.attach("a")
    Workload("a").move(bench.namespaces.add("hidden"))
    with open("/run/netns/hidden"):
        bench.namespaces.delete("hidden")
        bench.daemon.ctl("detach", "a")
        bench.assert_clean("a")
    assert bench.binds.count() == 1


def test_reset_restores_the_rings(bench: VfBench) -> None:
    rings = run("ethtool", "-g", bench.vf.name).stdout
    bench.config["pools"][0]["reset"] = True
    bench.start()
    bench.attach("a", "bare")
    workload = Workload("a")
    workload.execute("ethtool", "-G", "net1", "rx", "128", "tx", "128")
    assert "128" in workload.execute("ethtool", "-g", "net1") and "128" not in rings
    bench.daemon.ctl("detach", "a")
    assert run("ethtool", "-g", bench.vf.name).stdout == rings
    bench.assert_clean("a")
    assert bench.binds.count() == 1
