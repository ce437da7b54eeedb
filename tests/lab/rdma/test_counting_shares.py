# SPDX-License-Identifier: Apache-2.0
"""The counters of shares, whose macvlans have one lower link."""
from contextlib import closing

from harness import counting, lab
from harness.containers import local_policy
from harness.counting import drops, grown, netns_path, wait_drops
from harness.datagrams import FRAME, NO_IPV6, Flow, counts, wait_announced
from harness.rdma import SoftRoce

ADDRESSES = {"one": "192.0.2.1/24", "two": "192.0.2.2/24"}


def test_each_share_is_counted_alone_and_leaves_no_pins(daemon, namespaces):
    for pf in lab.PFS:
        pf.bring_up()
    lab.ENS1.settle()
    with closing(SoftRoce()) as roce:
        roce.add("rxe0", lab.ENS1.address)
        daemon.start({
            "pools": [{"name": "hca", "mode": "shared", "selectors": {"ifNames": ["ens1"]},
                       "rdmaHcaMax": 4}],
            "policies": [local_policy(name, pool="hca", addresses=[address], sysctls=NO_IPV6)
                         for name, address in ADDRESSES.items()]})
        try:
            for name in ADDRESSES:
                daemon.attach(namespaces.add(name), f"net={name}")
            wait_announced(daemon)
            assert len(list(daemon.bpf_dir.glob("counters/*"))) == 2
            with Flow(netns_path("one"), netns_path("two")) as flow:
                flow.wait_open()
                before = daemon.metrics()
                flow.send(20)
            after = daemon.metrics()
            # What they receive has the host's own multicast in it.
            assert grown(before, after, "one")[:2] == (20, 20 * FRAME)
            assert counts(after, "two")[:2] == counts(before, "two")[:2]
            assert grown(before, after, "two").receive_packets >= 20

            counting.knock("one", "two", 6)
            wait_drops(daemon, "two", "NO_SOCKET", 6)
            assert "NO_SOCKET" not in drops(daemon, "one")
        finally:
            daemon.ctl("detach", "--all")
        assert [*daemon.bpf_dir.glob("counters/*"), *daemon.bpf_dir.glob("drops")] == []
