# SPDX-License-Identifier: Apache-2.0
"""doctor tells, without a cgroup to look at, which kernels keep a limit after its cgroup."""
import json
from pathlib import Path

from harness.daemon import BUILD
from harness.shell import run

CGROUPS = Path("/sys/fs/cgroup")


def test_doctor_warns_of_limits_where_cgroups_lack_rdma_peak(tmp_path: Path) -> None:
    config = tmp_path / "vfplug.yaml"
    config.write_text(json.dumps({"pools": [{
        "name": "hca", "mode": "shared", "selectors": {"ifNames": ["ens1"]}, "rdmaHcaMax": 4,
        "rdmaLimits": {"hcaObjects": 100}}]}))

    report = run(BUILD / "vfplugctl", "doctor", "--json", "--config", config, check=False)

    (CGROUPS / "cgroup.subtree_control").write_text("+rdma")
    assert (CGROUPS / "system.slice/rdma.max").exists()
    assert [found["severity"] for found in json.loads(report.stdout)["findings"]
            if found["check"] == "rdma-cgroup"] == [
        "ok" if (CGROUPS / "system.slice/rdma.peak").exists() else "warning"]
