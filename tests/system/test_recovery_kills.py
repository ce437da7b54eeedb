# SPDX-License-Identifier: Apache-2.0
"""The daemon is killed, or a step fails, at each boundary in the daemon's own list of steps."""
import pytest

from harness.bench import VethBench
from harness.daemon import RELEASE, Daemon, fault_points
from harness.net import Namespaces, addresses, ip, links
from harness.shell import wait_for
from harness.veth import Wire

# Where the lease, the link or its address changes hands.
KEY_STEPS = ("record", "move", "ipam", "addresses", "commit", "close", "end")


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    own = VethBench(daemon, namespaces, wire)
    own.config["policies"][0]["interfaces"][0].update(
        ethtool={"channels": {"rx": 2}, "features": {"tso": False}}, gsoMaxSegs=100)
    return own


def points(direction: str, which: str = "all") -> list[str]:
    """All of them, those at a "key" step, or the "other" ones."""
    found = [point for point in fault_points() if point.startswith(f"{direction}/")]
    assert f"{direction}/move" in found
    return [point for point in found
            if which in ("all", "key" if point.partition("/")[2] in KEY_STEPS else "other")]


by_policy = pytest.mark.parametrize("policy, count, which", [
    ("full", 1, "all"), ("pair", 2, "key"),
    pytest.param("pair", 2, "other", marks=pytest.mark.matrix)])


@by_policy
def test_kill_at_every_point_of_an_attach(bench: VethBench, policy: str, count: int,
                                          which: str) -> None:
    bench.start()
    for point in points("attach", which):
        with bench.killed_at(point):
            assert bench.try_attach("a", policy).returncode == 1
        finished = [lease["phase"] for lease in bench.leases()] == ["attached"] * count
        bench.daemon.start()
        if not finished:
            bench.assert_clean("a")
            bench.attach("a", policy)
        bench.assert_owned("a", count)
        bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")


@by_policy
def test_kill_at_every_point_of_a_release(bench: VethBench, policy: str, count: int,
                                          which: str) -> None:
    bench.start()
    for point in points("release", which):
        bench.attach("a", policy)
        with bench.killed_at(point):
            assert bench.daemon.ctl("detach", "a", check=False).returncode == 1
        bench.daemon.start()
        bench.assert_clean("a")
    bench.attach("a", policy)
    bench.assert_owned("a", count)


def test_failure_at_every_point_of_an_attach_is_rolled_back(bench: VethBench) -> None:
    bench.start()
    for point in points("attach"):
        bench.daemon.set_faults(f"fail {point}")
        assert f"injected fault at {point}" in bench.refusal("a", "pair")
        bench.assert_clean("a")
    bench.daemon.set_faults()
    bench.attach("a", "pair")
    bench.assert_owned("a", 2)


def test_kill_during_a_rollback_and_again_during_the_recovery(bench: VethBench) -> None:
    bench.start()
    bench.daemon.set_faults("fail attach/commit", "kill release/ipam")
    bench.try_attach("a")
    bench.daemon.wait_exit()
    for point in ("release/move", "release/attributes", "release/close"):
        with bench.killed_at(point):
            bench.launch()
    bench.daemon.start()
    bench.assert_clean("a")


@pytest.mark.parametrize("which", ["key", pytest.param("other", marks=pytest.mark.matrix)])
def test_kill_at_every_point_while_a_link_is_put_back(bench: VethBench, which: str) -> None:
    bench.start()
    device = bench.attach("a")
    held = addresses(links("a")["net1"])
    # The lease goes on, so the two points after the last undo are never reached.
    unreached = points("release")[-2:]
    for point in points("release", which) + points("attach", which):
        if point in unreached:
            continue
        with bench.killed_at(point), bench.frozen():
            ip("link delete net1", "a")
            bench.replug(device)
        bench.daemon.start()
        wait_for(lambda: "net1" in links("a") and bench.leases()[0]["phase"] == "attached",
                 "net1 to be back")
        bench.assert_owned("a")
        assert addresses(links("a")["net1"]) == held
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_release_build_has_no_fault_hooks(bench: VethBench) -> None:
    bench.daemon.build = RELEASE
    assert b"VFPLUG_LIST_FAULT_POINTS" not in (bench.daemon.build / "vfplugd").read_bytes()
    bench.start()
    bench.daemon.set_faults(*(f"kill {point}" for point in fault_points()))
    bench.attach("a")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")
