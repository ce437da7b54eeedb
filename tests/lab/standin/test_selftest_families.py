# SPDX-License-Identifier: Apache-2.0
"""`vfplugctl selftest` on cards that count for their VFs, enforce settings and have RDMA."""
import socket

import pytest

from harness import vfio
from harness.containers import local_policy
from harness.selftest import host_identities, selftest, survivors

GUID = "02:11:22:33:44:55:66:77"
INTERFACES = {
    "mlx5": ({"spoofChk": True}, "spoofChk=on"),
    "ice": ({"vlan": 100, "mac": "02:11:22:33:44:55"}, "vlan=100 mac"),
    "ib": ({"guid": GUID}, "guid"),
}


@pytest.mark.parametrize("family", ["mlx5", *(pytest.param(name, marks=pytest.mark.matrix)
                                              for name in ("ice", "ib"))])
def test_family_passes(load, daemon, tmp_path, family):
    cards = load(family, vfs=2)
    interface, case = INTERFACES[family]
    daemon.start({"pools": [{"name": "fast", "isRdma": family != "ice",
                             "selectors": {"pfNames": [cards.pfs[0].name]}}],
                  "policies": [local_policy("fast", pool="fast", **interface)]})
    daemon.wait_all_free(2)
    secrets = host_identities() | {socket.gethostname(), GUID}

    outcome = selftest(daemon, "--report", tmp_path / "report.json", rounds=1)
    assert outcome.ok
    assert {"traffic", "counters", "VF counters"} <= set(outcome.passed("no settings"))
    assert {"traffic", "baseline"} <= set(outcome.passed(case))
    # The stand-in has no queue pairs.
    assert {check for _, check, _ in outcome.reasons("skipped")} \
        == (set() if family == "ice" else {"verbs"})
    assert survivors(tmp_path / "report.json", secrets) == []


@pytest.mark.matrix
@pytest.mark.parametrize("family, pool, skipped", [
    ("mlx5", {"deviceType": "vfio-pci"}, {"traffic"}),
    ("efa", {"mode": "hostDevice", "isRdma": True}, {"traffic", "verbs"})], ids=["vfio", "efa"])
def test_kinds_without_a_link_pass(load, daemon, family, pool, skipped):
    vfio.load_module()
    addresses = [vf.address for vf in load(family, vfs=(2, 0)).vfs]
    daemon.start({"pools": [{"name": "fast", "selectors": {"pciAddresses": addresses}, **pool}],
                  "policies": [local_policy("fast", pool="fast")]})
    daemon.wait_all_free(2)
    outcome = selftest(daemon)
    assert outcome.ok
    assert outcome.passed("no settings") == ["attach", "settings", "release", "baseline"]
    assert {check for _, check, _ in outcome.reasons("skipped")} == skipped
