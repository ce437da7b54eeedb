# SPDX-License-Identifier: Apache-2.0
"""`vfplugctl selftest` connects queue pairs, here on Soft-RoCE."""
from contextlib import closing

import pytest

from harness import lab
from harness.containers import local_policy
from harness.rdma import SoftRoce, rdma_names
from harness.selftest import selftest


@pytest.mark.parametrize("mode", ["exclusive", pytest.param("shared", marks=pytest.mark.matrix)])
def test_verbs_traffic_between_two_vfs(daemon, mode):
    vfs = lab.ensure_vfs(1)
    with closing(SoftRoce(mode)) as roce:
        for index, vf in enumerate(vfs):
            roce.add(f"rxe{index}", vf.address)
        daemon.start({"pools": [{"name": "rdma", "isRdma": True,
                                 "selectors": {"pfNames": ["ens1", "ens2"]}}],
                      "policies": [local_policy("rdma", pool="rdma")]})
        daemon.wait_all_free(2)
        outcome = selftest(daemon)
        assert outcome.ok
        assert outcome.passed("no settings") == [
            "attach", "settings", "traffic", "counters", "verbs", "RDMA counters", "release",
            "baseline"]
        assert rdma_names() == ["rxe0", "rxe1"]
        daemon.stop()


def test_shares_of_an_hca_are_attached_and_released(daemon):
    for pf in lab.PFS:
        pf.bring_up()
    lab.ENS1.settle()
    with closing(SoftRoce()) as roce:
        roce.add("rxe0", lab.ENS1.address)
        daemon.start({"pools": [{"name": "hca", "mode": "shared", "rdmaHcaMax": 2,
                                 "selectors": {"ifNames": ["ens1"]}}],
                      "policies": [local_policy("hca", pool="hca")]})
        outcome = selftest(daemon)
        assert {"attach", "traffic", "release", "baseline"} <= set(outcome.passed("no settings"))
        # Soft-RoCE carries no verbs over a macvlan.
        assert {check["check"] for check in outcome.of("fail")} <= {"verbs"}
        assert not daemon.leases()
        daemon.stop()
