# SPDX-License-Identifier: Apache-2.0
"""From an earlier release's Debian package to today's, under systemd and with traffic."""
from contextlib import closing
from pathlib import Path

import pytest

from harness import veth
from harness.counting import meanwhile, netns_path, run_in
from harness.daemon import RELEASES, ROOT, sample
from harness.datagrams import NO_IPV6, Flow, counts, wait_announced
from harness.net import fingerprint, links
from harness.service import SOCKET_UNIT, Service
from harness.shell import run

PAIR = ("sender", "receiver")
CONFIG = veth.config(*(veth.policy(name, addresses=[f"192.0.2.{host}/24"], sysctls=NO_IPV6)
                       for host, name in enumerate(PAIR, 1)))


@pytest.fixture
def service(isolated):
    own = Service()
    own.build = Path("/usr/bin")
    yield own
    print(own.journal())
    run("dpkg", "--purge", "vfplug")


@pytest.fixture
def wire(isolated):
    with closing(veth.Wire()) as own:
        # The counts are exact only on a wire where nothing speaks unasked.
        run_in(own.NETNS, "sysctl", "-q", "net.ipv6.conf.all.disable_ipv6=1")
        yield own


@pytest.mark.parametrize("commit", RELEASES, ids=[commit[:7] for commit in RELEASES])
def test_it_asks_nothing_and_loses_no_packet_or_count(wire, namespaces, service, commit):
    package, = ROOT.glob("build/vfplug_*.deb")
    version = run("dpkg-deb", "--field", package, "Version").stdout.strip()
    devices = wire.plug_many(2)
    run("dpkg", "--install", ROOT / f"build/releases/{commit}.deb")
    service.reload(CONFIG)
    service.wait_all_free(2)
    baselines = [fingerprint(name) for name in devices]
    for name in PAIR:
        service.attach(namespaces.add(name), f"net={name}")
    wait_announced(service)
    config, held = service.config_file.read_text(), [links(name) for name in PAIR]
    assert sample(service.metrics(), "vfplug_build_info", version=version) is None

    with Flow(*map(netns_path, PAIR)) as flow:
        flow.wait_open()
        sender, receiver = (counts(service.metrics(), name) for name in PAIR)
        with meanwhile(flow):
            # With no answer to read, dpkg fails if it asks which vfplug.yaml to keep.
            run("dpkg", "--install", package)
            for name in PAIR:
                service.wait_workload(f"_local/{name}", "ready")

    metrics = service.metrics()
    assert sample(metrics, "vfplug_build_info", version=version) == 1 and flow.sent > 0
    assert [counts(metrics, name) for name in PAIR] \
        == [sender.plus(sent=flow.sent), receiver.plus(received=flow.sent)]
    assert (service.config_file.read_text(), [links(name) for name in PAIR]) == (config, held)
    assert run("systemctl", "is-active", SOCKET_UNIT).stdout == "active\n"
    assert Path("/usr/lib/cni/vfplug").is_file()

    run("dpkg", "--remove", "vfplug")
    assert [fingerprint(name) for name in devices] == baselines
