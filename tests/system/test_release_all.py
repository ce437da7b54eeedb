# SPDX-License-Identifier: Apache-2.0
"""vfplugd --release-all, which an uninstall runs."""
import os

import pytest

from harness.bench import VethBench, leased_addresses
from harness.bpf import tcx_programs
from harness.daemon import Daemon
from harness.net import Namespaces, ip, links
from harness.shell import run
from harness.veth import Wire


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    return VethBench(daemon, namespaces, wire)


@pytest.mark.parametrize("broken_config", [False, True])
def test_it_leaves_nothing_of_the_daemon(bench: VethBench, broken_config: bool) -> None:
    daemon = bench.daemon
    bench.start()
    names = set(links())
    bench.attach("a")
    assert "already running" in run(*daemon.words(), "--release-all", check=False).stderr
    daemon.stop()
    if broken_config:
        daemon.config_file.write_text("pools: [")

    run(*daemon.words(), "--release-all")

    assert set(links()) == names and not links("a")
    assert not any(tcx_programs(name) for name in names) and not daemon.bpf_dir.exists()
    assert not daemon.leases() and not leased_addresses(bench.store)
    assert not (daemon.runtime_dir / "label-keys").read_text().strip()


def test_it_names_what_is_left_and_can_be_run_again(bench: VethBench) -> None:
    daemon = bench.daemon
    bench.start()
    device = bench.attach("a")
    daemon.stop()
    ip(f"link add {device} type veth peer name usurper")

    failed = run(*daemon.words(), "--release-all", check=False)
    ip("link delete usurper")
    run(*daemon.words(), "--release-all")

    assert failed.returncode == 1 and f"{device}: not given back" in failed.stderr
    assert device in links() and not daemon.leases()


def test_its_advice_for_a_damaged_lease_works(bench: VethBench) -> None:
    daemon = bench.daemon
    bench.start()
    bench.attach("a")
    daemon.stop()
    daemon.leases()[0].write_text("{")
    record, = bench.ipam_records()

    failed = run(*daemon.words(), "--release-all", check=False)
    assert failed.returncode == 1 and "start the daemon for vfplugctl repair" in failed.stderr
    assert f"_local/a: the address of net1 is not freed; its record is {record}" in failed.stderr

    ip(f"link set net1 netns {os.getpid()}", "a")
    bench.namespaces.delete("a")
    daemon.start()
    daemon.ctl("repair")
    daemon.stop()
    run(*daemon.words(), "--release-all")
    assert not leased_addresses(bench.store) and not daemon.bpf_dir.exists()
