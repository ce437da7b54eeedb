# SPDX-License-Identifier: Apache-2.0
"""Run with: tests/lab/run --kernel 6.1 python3 -m pytest tests/lab/no_tcx"""
from pathlib import Path
from typing import Optional

from harness import lab
from harness.containers import local_policy
from harness.daemon import Daemon
from harness.datagrams import NO_IPV6, Flow, counts, wait_announced
from harness.net import Namespaces
from harness.shell import run

ENDS = {"left": ("ens1", "192.0.2.1/24"), "right": ("ens2", "192.0.2.2/24")}
CONFIG = {"pools": [{"name": pf.name, "selectors": {"pfNames": [pf.name]}} for pf in lab.PFS],
          "policies": [local_policy(name, pool=pool, vlan=100, addresses=[address], sysctls=NO_IPV6)
                       for name, (pool, address) in ENDS.items()]}


def qdiscs(link: str, netns: Optional[str] = None) -> str:
    return run("tc", *(["-n", netns] if netns else []), "qdisc", "show", "dev", link).stdout


def test_vf_carries_unicast_for_its_second_workload_too(daemon: Daemon,
                                                        namespaces: Namespaces) -> None:
    lab.ensure_vfs(1, fresh=True)
    daemon.start(CONFIG)
    for name in ENDS:
        namespaces.add(name)
    for _ in range(2):
        for name in ENDS:
            daemon.attach(name, f"net={name}")
        wait_announced(daemon)
        with Flow(Path("/run/netns/left"), Path("/run/netns/right")) as flow:
            flow.wait_open()
            flow.send(3)
        daemon.ctl("detach", "--all")


def test_clsact_counts_exactly_and_leaves_nothing(daemon: Daemon, namespaces: Namespaces) -> None:
    vfs = lab.ensure_vfs(1)
    baseline = lab.fingerprints()
    daemon.start(CONFIG)
    for name in ENDS:
        daemon.attach(namespaces.add(name), f"net={name}")
        assert "clsact" in qdiscs("net1", name), "this test needs a kernel without tcx"
    wait_announced(daemon)

    with Flow(Path("/run/netns/left"), Path("/run/netns/right")) as flow:
        flow.wait_open()
        before = daemon.metrics()
        flow.send(137)
    after = daemon.metrics()
    assert counts(after, "left") == counts(before, "left").plus(sent=137)
    assert counts(after, "right") == counts(before, "right").plus(received=137)

    daemon.ctl("detach", "--all")
    assert lab.fingerprints() == baseline
    assert daemon.leases() == []
    for vf in vfs:
        assert "clsact" not in qdiscs(vf.name)
