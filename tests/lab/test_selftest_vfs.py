# SPDX-License-Identifier: Apache-2.0
"""`vfplugctl selftest` on igb's VFs."""
import json
import os
import socket
from pathlib import Path

from harness import lab
from harness.containers import local_policy
from harness.selftest import host_identities, selftest, survivors

POOLS = [{"name": "fast", "selectors": {"pfNames": ["ens1"]}}]
EVERYTHING = "vlan=100 vlanQoS=3 maxTxRate=200 spoofChk=off trust=on mtu=1400 mac"


def start(daemon, *interfaces):
    vfs = lab.ENS1.ensure_vfs(2)
    lab.ENS2.bring_up()
    daemon.start({"pools": POOLS, "policies": [
        local_policy(f"policy{index}", pool="fast", **interface)
        for index, interface in enumerate(interfaces)]})
    daemon.wait_all_free(2)
    return vfs


def test_what_igb_takes_passes_and_what_it_refuses_fails(daemon, tmp_path):
    """With SELFTEST_REPORT=FILE, it keeps the report."""
    start(daemon, {"vlan": 100, "vlanQoS": 3, "maxTxRate": 200, "spoofChk": False, "trust": True,
                   "mtu": 1400, "mac": "02:11:22:33:44:55"}, {"maxTxRate": 5000})
    before, secrets = lab.fingerprints(), host_identities() | {socket.gethostname(), "fast"}
    report = Path(os.environ.get("SELFTEST_REPORT", tmp_path / "report.json"))

    outcome = selftest(daemon, "--report", report, rounds=2)
    for case in ("no settings", "vlan=100 vlanQoS=3", "mac", EVERYTHING):
        assert outcome.passed(case) == ["attach", "settings", "traffic", "counters", "release",
                                        "baseline"]
    assert outcome.passed(f"{EVERYTHING}, repeated") == ["rounds"]
    assert outcome.reasons("skipped") == {
        ("no settings", "VF counters", "the driver has reported none")}
    assert [(check["case"], "driver igb refused maxTxRate=5000" in check["reason"])
            for check in outcome.of("fail")] == [("maxTxRate=5000", True)] * 2
    assert lab.fingerprints() == before and not daemon.leases()

    assert survivors(report, secrets) == []
    device = json.loads(report.read_text())["devices"][lab.ENS1.vfs()[0].address]
    assert (device["driver"], device["model"], device["pf"]["driver"]) \
        == ("igbvf", "8086:10ca", "igb")
    assert device["pf"]["firmware"]


def test_a_rebind_is_a_finding(daemon):
    start(daemon, {})
    daemon.set_faults("skip release/attributes")
    outcome = selftest(daemon)
    assert {(case, check, reason.partition(", since ")[0])
            for case, check, reason in outcome.reasons("fail")} == {
        ("changed from inside", "release", "its driver had to be rebound")}
    assert "baseline" in outcome.passed("changed from inside")
