# SPDX-License-Identifier: Apache-2.0
"""Short runs of the soak, and proof that its checker notices each kind of leak.

tests/api/test_cluster_soak.py has the parts that need containerd and the API server.
"""
import subprocess
from typing import Iterator

import pytest

from harness.daemon import BUILD, ROOT
from harness.shell import run, wait_for
from soak import Finding
from soak.benches import VethBench
from soak.mix import Mix, Round
from soak.scene import scene


def soak(build: str, *options: str) -> "subprocess.CompletedProcess[str]":
    return run(ROOT / "tests/soak/run", "--kind=veth", "--no-cluster", "--seed=1",
               "--build", BUILD.parent / build, *options, check=False, timeout=400)


def test_nothing_leaks_in_a_short_soak() -> None:
    result = soak("checked", "--count=200", "--veths=8")
    assert result.returncode == 0, result.stdout + result.stderr
    summary = result.stdout.splitlines()[-1]
    assert summary.startswith("PASSED")
    for kind in ("by attach", "by CNI", "by hook", "deletes", "drifts", "kills", "lost events",
                 "reloads", "vandalisms"):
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


@pytest.fixture
def mix(isolated: None) -> Iterator[Mix]:
    """With one pod, which has an address from the built-in IPAM, and one free device."""
    with scene(BUILD, lambda home: VethBench(home, 2), seed=1) as own:
        own.start()
        own.play(Round([own.new_pod(1)], editions={0}), "create")
        yield own


def test_the_checker_catches_an_address_that_the_builtin_ipam_keeps(mix: Mix) -> None:
    mix.daemon.inject("skip release/ipam")
    with pytest.raises(Finding, match="leaked address: the built-in IPAM"):
        mix.drain()

    # One that is lost without a record shows when the pool is filled.
    record, = mix.daemon.state_dir.glob("addresses/*")
    record.unlink()
    config = mix.daemon.config_file
    config.write_text(config.read_text().replace('"spare"', '"exclude": ["198.18.0.2"], "spare"'))
    assert mix.daemon.call("reload").answer()["ok"]
    with pytest.raises(Finding, match="refusal: .*address"):
        mix.fill_and_drain()


def test_the_checker_catches_a_link_that_is_put_back_in_part(mix: Mix) -> None:
    mix.daemon.inject("skip attach/addresses")
    checker = mix.checker
    pod, = checker.pods
    checker.bench.drift(pod.holdings[0].identity, pod.netns, "net1")
    wait_for(lambda: "is back" in mix.daemon.log(), "the link to be put back", 120)
    checker.patience = 0
    with pytest.raises(Finding, match="robbed pod: .* now has"):
        checker.wait_put_back(pod, {})


def test_the_checker_catches_what_is_planted(mix: Mix) -> None:
    mix.drain()
    checker = mix.checker
    checker.patience = 0
    for name in ("workloads/1.json", "pods/1", "readings/0123456789abcdef.json"):
        path = mix.daemon.runtime_dir / name
        path.parent.mkdir(exist_ok=True)
        with mix.daemon.frozen():
            path.touch()
            with pytest.raises(Finding, match=f"leaked file: .*{path.name}"):
                checker.check_host()
                checker.check_drained()
            path.unlink()

    run("ip", "route", "delete", "10.0.0.16/28")
    with pytest.raises(Finding, match="robbed host: .*10.0.0.16/28"):
        checker.check_drained()

    mix.daemon.inject("skip attach/tuning")
    with pytest.raises(Finding, match="dirty device: .*channels.rx is"):
        mix.play(Round([mix.new_pod(2)], editions={0}), "untuned")
