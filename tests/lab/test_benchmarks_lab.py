# SPDX-License-Identifier: Apache-2.0
"""The benchmarks on VFs and RDMA start the same program in the guest as the others do outside."""
from harness.daemon import ROOT
from harness.shell import run


def test_the_guest_has_all_that_the_benchmarks_import() -> None:
    assert "attach and release on the lab's VFs" in run(ROOT / "tests/bench/run", "--help").stdout
