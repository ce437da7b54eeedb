# SPDX-License-Identifier: Apache-2.0
"""An RDMA device stays with its link, whenever the daemon dies and whatever a workload does."""
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Iterator

import pytest

from harness import lab
from harness.containers import local_policy
from harness.daemon import Daemon, fault_points
from harness.net import Json, Namespaces, links
from harness.rdma import SoftRoce, rdma, rdma_names
from harness.shell import run, wait_for

POD = "pod"
NETNS = Path("/run/netns", POD)
GID = "::ffff:192.0.2.1"


class Rig:
    """One device with rxe0 on it, a spare VF with rxe1, and one namespace."""

    def __init__(self, stack: ExitStack, mode: str, pool: Json) -> None:
        self.vf, spare = lab.ensure_vfs(1)
        self.exclusive = mode == "exclusive"
        self.address = lab.ENS1.address if pool.get("mode") == "shared" else self.vf.address
        self.roce = stack.enter_context(closing(SoftRoce(mode)))
        self.roce.add("rxe0", self.address)
        self.roce.add("rxe1", spare.address)
        self.baseline = self.host()
        self.namespaces = stack.enter_context(closing(Namespaces()))
        self.namespaces.add(POD)
        self.daemon = stack.enter_context(closing(Daemon()))
        self.daemon.start({"pools": [{"name": "rdma", **pool}], "policies": [
            local_policy("rdma", pool="rdma", addresses=["192.0.2.1/24"])]})
        self.daemon.wait_device(self.address, "free")

    def host(self) -> object:
        return self.vf.fingerprint(), {link["ifname"]: link.get("netdev") for link in rdma("link")}

    def attach(self) -> None:
        self.daemon.attach(POD, "net=rdma")
        self.assert_attached()

    def assert_attached(self) -> None:
        interface, = self.daemon.wait_workload(f"_local/{POD}", "ready")["interfaces"]
        assert GID in interface["rdma"]["gids"]
        assert rdma_names(NETNS) == (["rxe0"] if self.exclusive else ["rxe0", "rxe1"])

    def assert_clean(self) -> None:
        wait_for(lambda: not self.daemon.leases(), "the lease to end")
        self.daemon.wait_device(self.address, "free")
        assert self.host() == self.baseline
        assert not NETNS.exists() or not links(POD)

    def kill_at(self, point: str, *command: object) -> None:
        print(f"kill at {point}")
        self.daemon.set_faults(f"kill {point}")
        assert self.daemon.ctl(*command, check=False).returncode == 1
        assert self.daemon.wait_exit() == -signal.SIGKILL
        self.daemon.set_faults()
        self.daemon.start()
        self.assert_clean()

    def kill_around(self, *steps: str) -> None:
        """A point comes before its step, so the next step's point is the moment after it."""
        points = fault_points()
        around = {points[points.index(f"{direction}/{step}") + offset] for step in steps
                  for direction in ("attach", "release") for offset in (0, 1)}
        for point in sorted(around, key=points.index):
            if point.startswith("attach/"):
                self.kill_at(point, "attach", "--netns", NETNS, "--name", POD, "--label=net=rdma")
            else:
                self.attach()
                self.kill_at(point, "detach", POD)


VF_POOL = {"selectors": {"pfNames": ["ens1"]}, "isRdma": True}
SHARED_POOL = {"mode": "shared", "selectors": {"ifNames": ["ens1"]}, "rdmaHcaMax": 1}


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    with ExitStack() as own:
        yield own


def test_rdma_device_returns_with_its_link_whatever_happened(stack: ExitStack) -> None:
    rig = Rig(stack, "exclusive", VF_POOL)

    print("a step after the move fails")
    rig.daemon.set_faults("fail attach/verbs")
    assert rig.daemon.attach(POD, "net=rdma", check=False).returncode == 1
    rig.daemon.set_faults()
    rig.assert_clean()

    print("the workload takes the name of another device of the host")
    rig.attach()
    run("ip", "netns", "exec", POD, "rdma", "dev", "set", "rxe0", "name", "rxe1")
    rig.daemon.ctl("detach", POD)
    rig.assert_clean()

    print("the daemon restarts, and then the namespace ends while it is down")
    rig.attach()
    rig.daemon.kill()
    rig.daemon.start()
    rig.assert_attached()
    rig.daemon.kill()
    rig.namespaces.delete(POD)
    wait_for(rig.vf.host_name, "the VF to return to the host")
    rig.daemon.start()
    rig.assert_clean()


def test_link_without_an_rdma_device_is_not_leased(stack: ExitStack) -> None:
    rig = Rig(stack, "shared", VF_POOL)
    rig.roce.remove("rxe1")
    rig.roce.remove("rxe0")
    assert "RDMA" in rig.daemon.wait_device(rig.address, "unavailable")["reason"]
    assert rig.daemon.attach(POD, "net=rdma", check=False).returncode == 1
    rig.roce.add("rxe0", rig.address)
    rig.daemon.wait_device(rig.address, "free")


def test_kill_around_each_rdma_step_leaks_nothing(stack: ExitStack) -> None:
    Rig(stack, "exclusive", VF_POOL).kill_around("rdma-home", "rdma", "verbs")


def test_kill_around_the_macvlan_step_leaks_no_share(stack: ExitStack) -> None:
    rig = Rig(stack, "shared", SHARED_POOL)
    rig.kill_around("macvlan")
    rig.attach()
