# SPDX-License-Identifier: Apache-2.0
"""Short runs of the soak, and proof that its checker notices a release that is broken."""
import subprocess

import pytest

from harness.daemon import BUILD, ROOT
from harness.shell import run


def soak(build: str, *options: str) -> "subprocess.CompletedProcess[str]":
    return run(ROOT / "tests/soak/run", "--kind=veth", "--seed=1", "--build", BUILD.parent / build,
               *options, check=False, timeout=400)


def test_nothing_leaks_in_a_short_soak() -> None:
    result = soak("checked", "--count=200", "--veths=8")
    assert result.returncode == 0, result.stdout + result.stderr
    summary = result.stdout.splitlines()[-1]
    assert summary.startswith("PASSED")
    for kind in ("creates", "deletes", "kills", "lost events", "reloads", "vandalisms"):
        assert kind in summary


def test_the_workers_do_not_race() -> None:
    result = soak("tsan", "--count=100", "--veths=12", "--no-kills")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASSED" in result.stdout


# Skipping `record` skips the daemon's own reading back, so it believes that all is well.
@pytest.mark.parametrize("skipped, finding", [
    (["attributes", "record"], "dirty device"),
    (["programs", "record"], "dirty device"),
    (["ipam"], "leaked address"),
    (["move", "record"], "leaked device"),
    (["attributes"], "quarantine"),
])
def test_the_checker_catches_a_broken_release(skipped: list[str], finding: str) -> None:
    result = soak("checked", "--count=200", "--veths=3", "--no-kills",
                  *(f"--fault=skip release/{step}" for step in skipped))
    assert result.returncode == 1, result.stdout + result.stderr
    assert f"seed 1: {finding}: " in result.stdout
