# SPDX-License-Identifier: Apache-2.0
"""The real daemon against each family of drivers: a lease, a dirty pod, kills, and a short soak."""
from contextlib import closing
from typing import Callable, Iterator

import pytest

from harness.bench import kill_at_each, kill_in_attach, kill_in_release
from harness.daemon import ROOT, Daemon, fault_points
from harness.families import SETTINGS, EfaBench, FamilyBench
from harness.net import Namespaces
from harness.shell import run
from harness.standin import Cards, can_send
from harness.workload import EVERYTHING, Workload, traces

FAMILIES = list(SETTINGS)
# Each has its lease test, and the soaks of ice, mlx5 and netvsc take the same paths.
LIKE_ANOTHER = ("i40e", "bnxt", "idpf", "unknown", "vm")
ONLY_ON_ETHERNET = ("mac", "broadcast", "multicast", "macvlan")
# Where each family's own rules are at work. The matrix has every point.
KILLS = {
    "mlx5": ("attach/rdma", "release/vf"),
    "ice": ("attach/move", "release/vf"),
    "i40e": ("attach/up", "release/attributes"),
    "bnxt": ("attach/move", "release/move"),
    "ib": ("attach/move", "release/guid"),
    "idpf": ("attach/up", "release/move"),
    "unknown": ("attach/vf", "release/record"),
    "vm": ("attach/up", "release/move"),
    "netvsc": ("attach/up", "release/attributes"),
}


@pytest.fixture
def bench(request: pytest.FixtureRequest, load: Callable[..., Cards], namespaces: Namespaces,
          daemon: Daemon) -> Iterator[FamilyBench]:
    kind = EfaBench if request.param == "efa" else FamilyBench
    # In a cloud, only a VF can hear what the workload sends.
    cards = load(request.param, vfs=(1, int(request.param in ("vm", "netvsc"))))
    with closing(kind(daemon, namespaces, cards)) as own:
        own.start()
        yield own


@pytest.mark.parametrize("bench", FAMILIES, indirect=True)
def test_lease_outlasts_two_kills_and_a_dirty_pod(bench: FamilyBench) -> None:
    family = bench.vf.pf.family
    kill_in_attach(bench, KILLS[family][0])
    bench.assert_owned("a")
    with closing(Workload("a", host_link="mgmt0")) as workload:
        # A bound VF refuses another MAC.
        workload.do("mac", check=False)
        workload.do(*(act for act in EVERYTHING if act != "mac"
                      and not (family == "ib" and act in ONLY_ON_ETHERNET)))
        kill_in_release(bench, KILLS[family][1])
        bench.attach("next", "bare")
        assert set(traces("net1", "next")) <= ({"broadcast"} if family == "ib" else set())
    assert can_send("next")
    bench.daemon.ctl("detach", "next")
    bench.assert_clean("next")
    # A GUID takes a bind.
    assert family == "ib" or bench.binds.count() == 0


@pytest.mark.parametrize("bench", ["efa"], indirect=True)
def test_lease_without_a_link_outlasts_two_kills(bench: FamilyBench) -> None:
    kill_in_attach(bench, "attach/verbs")
    bench.assert_owned("a")
    kill_in_release(bench, "release/close")


@pytest.mark.matrix
@pytest.mark.parametrize("bench", [*FAMILIES, "efa"], indirect=True)
def test_kill_at_every_point(bench: FamilyBench) -> None:
    kill_at_each(bench, fault_points())
    assert bench.vf.pf.family == "ib" or bench.binds.count() == 0


@pytest.mark.usefixtures("load")
@pytest.mark.parametrize("family", [
    pytest.param(family, marks=pytest.mark.matrix if family in LIKE_ANOTHER else ())
    for family in FAMILIES])
def test_short_soak(family: str) -> None:
    result = run(ROOT / "tests/soak/run", "--inside", "--kind=vf", f"--family={family}",
                 "--count=6", f"--seed={FAMILIES.index(family)}", check=False, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
