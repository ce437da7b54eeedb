# SPDX-License-Identifier: Apache-2.0
"""Tuning on veth, which has channels, features and sizes. tests/lab/test_tuning.py has the rest."""
import os
from contextlib import closing

import pytest

from harness import veth
from harness.bench import VethBench
from harness.daemon import Daemon
from harness.net import Json, Namespaces, ip_json
from harness.shell import run, wait_for
from harness.veth import Wire
from harness.workload import Workload

TUNED: Json = {
    "ethtool": {"channels": {"rx": 2, "tx": 2},
                "features": {"tso": False, "tx-tcp6-segmentation": True, "rx-checksumming": False,
                             "generic-receive-offload": True}},
    "txQueueLength": 77, "gsoMaxSize": 131072, "gsoMaxSegs": 100, "groMaxSize": 131072}
SOME = {"ethtool": {"channels": {"rx": 2}, "features": {"gso": False}}, "txQueueLength": 77}
REFUSED: list[tuple[Json, str]] = [
    ({"gsoMaxSize": 600000}, "cannot set gsoMaxSize to 600000: Invalid argument"),
    ({"ethtool": {"features": {"gso": False}, "channels": {"rx": 9999}}},
     f"ethtool.channels.rx is 9999, and the link takes at most {os.cpu_count()}"),
    ({"ethtool": {"channels": {"combined": 2}}}, "the link has no ethtool.channels.combined"),
    ({"ethtool": {"channels": {"rx": 2}, "rings": {"rx": 512}}},
     "driver veth: cannot read ethtool.rings: Operation not supported"),
    ({"ethtool": {"features": {"gso": False, "rx-gor": False}}}, "there is no feature rx-gor"),
    ({"ethtool": {"features": {"lro": True}}}, "the feature lro stays off, as it is fixed"),
    ({"ethtool": {"features": {"sg": False, "gso": True}}}, "gso stays off, as it depends on"),
    ({"irqAffinity": "0"}, "irqAffinity needs a PCI device"),
    ({"irqAffinity": "workload"}, "the workload is not pinned to some of the CPUs"),
]


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    return VethBench(daemon, namespaces, wire, count=1)


def assert_tuned(workload: Workload) -> None:
    link = ip_json("link show dev net1", workload.netns)[0]
    assert [link[key] for key in ("txqlen", "gso_max_size", "gso_max_segs", "gro_max_size")] \
        == [77, 131072, 100, 131072]
    channels = workload.execute("ethtool", "-l", "net1").partition("Current")[2].split()
    assert channels[2:6] == ["RX:", "2", "TX:", "2"]
    features = [line.strip() for line in workload.execute("ethtool", "-k", "net1").splitlines()]
    for line in ("tx-tcp-segmentation: off", "tx-tcp6-segmentation: on", "rx-checksumming: off",
                 "generic-receive-offload: on"):
        assert line in features


def test_tuning_lasts_as_long_as_the_lease(bench: VethBench) -> None:
    """The second link is tuned from the stored lease, since no policy asks for it any more."""
    bench.config["policies"].append(veth.policy("tuned", **TUNED))
    bench.start()
    device = bench.attach("a", "tuned")
    assert_tuned(Workload("a"))
    bench.daemon.kill()
    bench.config["policies"][-1] = veth.policy("tuned")
    Workload("a").ip("link delete net1")
    bench.replug(device)
    bench.start()
    # Until its first check, the daemon reports what the lease says.
    wait_for(lambda: "net1 is back" in bench.daemon.log(), "net1 to be back")
    bench.daemon.wait_workload("_local/a", "ready")
    bench.daemon.wait_device(device, "attached")
    assert_tuned(Workload("a"))
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")


def test_what_a_workload_tunes_goes_back_to_the_hosts_own_values(bench: VethBench) -> None:
    bench.config["policies"].append(veth.policy("tuned", **TUNED))
    bench.start()
    for policy, hosts, workloads in (("bare", 2, "12"), ("tuned", 1, "21")):
        run("ethtool", "-L", "dev0", "rx", hosts, "tx", 1)
        bench.take_baselines()
        bench.attach("a", policy)
        with closing(Workload("a")) as workload:
            workload.execute("ethtool", "-L", "net1", "rx", workloads[0], "tx", workloads[1])
            workload.do("features", "gso", "txqlen")
            bench.daemon.ctl("detach", "a")
        bench.assert_clean("a")


def test_a_refused_setting_is_named_and_those_before_it_are_undone(bench: VethBench) -> None:
    bench.config["policies"] += [veth.policy(f"bad{index}", **{**SOME, **settings})
                                 for index, (settings, _) in enumerate(REFUSED)]
    bench.start()
    for index, (_, message) in enumerate(REFUSED):
        assert message in bench.refusal("a", f"bad{index}")
        bench.assert_clean("a")


def test_channels_that_do_not_read_back_keep_the_device(bench: VethBench) -> None:
    bench.config["policies"].append(veth.policy("tuned", ethtool={"channels": {"rx": 2}}))
    bench.start()
    device = bench.attach("a", "tuned")
    bench.daemon.set_faults("skip release/attributes")
    bench.daemon.ctl("detach", "a", check=False)
    assert "ethtool.channels.rx is 2, and was 1" \
        in bench.daemon.wait_device(device, "quarantined")["reason"]
    bench.daemon.set_faults()
    bench.daemon.ctl("repair")
    bench.assert_clean("a")
