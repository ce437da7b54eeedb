# SPDX-License-Identifier: Apache-2.0
"""Tuning on igb: rings, coalescing and interrupts of VFs, and the MTU and VFs of their PFs."""
import os
from contextlib import closing
from typing import Iterator

import pytest

from harness import lab, tuning, veth
from harness.bench import Container, VfBench
from harness.daemon import Daemon
from harness.net import Json, Namespaces, ip, ip_json, links
from harness.shell import run, wait_for
from harness.workload import Workload


@pytest.fixture
def bench(namespaces: Namespaces, daemon: Daemon) -> Iterator[VfBench]:
    with closing(VfBench(daemon, namespaces)) as own:
        own.watch_interrupts()
        yield own


@pytest.fixture
def pfs() -> Iterator[None]:
    yield
    for pf in lab.PFS:
        ip(f"link set {pf.name} nomaster mtu 1500")
    ip("link delete br-tuning", check=False)


def mtus() -> list[int]:
    return [int((pf.sysfs / "net" / pf.name / "mtu").read_text()) for pf in lab.PFS]


def test_rings_coalescing_and_interrupts_are_set_and_put_back(bench: VfBench) -> None:
    """ens1 is on the node of CPU 0, where its VFs' interrupts start."""
    rings = {"rx": 1001, "tx": 512}
    bench.config["policies"] += [
        veth.policy("tuned", ethtool={"rings": rings, "coalesce": {"rxUsecs": 100}},
                    irqAffinity="workload"),
        veth.policy("refused", ethtool={"rings": rings, "coalesce": {"rxUsecs": 5}})]
    assert "1" not in tuning.irq_cpus(bench.vf.address)
    bench.start()
    with closing(Container(bench.daemon, "pinned")) as container:
        os.sched_setaffinity(container.process.pid, {1})
        container.hook("createRuntime", "tuned")
        shown = run("nsenter", f"--net=/proc/{container.process.pid}/ns/net", "sh", "-c",
                    "ethtool -g net1 | tail -n +7; ethtool -c net1").stdout.split()
        assert [shown[shown.index(key) + 1] for key in ("RX:", "TX:", "rx-usecs:")] \
            == ["1008", "512", "100"]
        assert tuning.irq_cpus(bench.vf.address) == ["1"] * 3
        assert "made ethtool.rings.rx 1008, not 1001" in bench.daemon.log()
        bench.daemon.kill()
    # The namespace has died, and the kernel has set the link down.
    wait_for(bench.vf.host_name, "the VF to return to the host")
    bench.daemon.start()
    bench.assert_clean()

    assert "driver igbvf: cannot write ethtool.coalesce" in bench.refusal("a", "refused")
    bench.assert_clean("a")

    bench.attach("a", "bare")
    Workload("a").execute("sh", "-ec", "ethtool -G net1 rx 128; ethtool -C net1 rx-usecs 200")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")
    assert bench.binds.count() == 0


@pytest.mark.usefixtures("pfs")
def test_pfs_that_are_matched_by_their_ids_get_vfs_and_the_mtu(daemon: Daemon,
                                                               namespaces: Namespaces) -> None:
    def configure(**pool: object) -> Json:
        return {"pools": [{"name": "fast", "numVfs": 2, **pool, "selectors": {
            "vendors": ["8086"], "devices": ["10ca"], "pfDevices": ["10c9"]}}],
                "policies": [veth.policy(mtu=4000)]}

    def reload(**pool: object) -> None:
        daemon.configure(configure(**pool))
        daemon.ctl("reload")

    lab.ENS1.ensure_vfs(2)
    lab.ENS2.set_num_vfs(0)
    ip("link add br-tuning type bridge")
    ip("link set ens2 up master br-tuning")
    daemon.start(configure(pfMtu=4000))
    daemon.attach(namespaces.add("a"), "net=fast")
    assert links("a")["net1"]["mtu"] == 4000
    assert "ens2 has 0 VFs, not 2: it is enslaved" in daemon.status()["pools"][0]["reason"]
    assert (mtus(), lab.ENS2.num_vfs()) == ([4000, 1500], 0)

    ip("link set ens2 nomaster")
    wait_for(lambda: (mtus(), lab.ENS2.num_vfs()) == ([4000, 4000], 2), "ens2 to be changed")

    # A restart knows the originals. ens1 keeps its MTU for as long as a pod has one of its VFs.
    wait_for(lambda: "ens2 now has 2 VFs" in daemon.log(), "the change to end")
    daemon.kill()
    daemon.start(configure())
    wait_for(lambda: mtus()[1] == 1500, "ens2 to be put back")
    assert mtus()[0] == 4000
    daemon.ctl("detach", "a")
    wait_for(lambda: mtus() == [1500, 1500], "ens1 to be put back")

    reload(pfMtu=20000)
    wait_for(lambda: "driver igb takes at most" in daemon.devices()[lab.ENS1.vfs()[0].address]
             .get("reason", ""), "the VFs to say why they are unavailable")

    # What the operator has set since is theirs.
    reload(pfMtu=2000)
    wait_for(lambda: mtus() == [2000, 2000], "both to be raised")
    daemon.stop()
    ip("link set ens2 mtu 3000")
    run(*daemon.words(), "--release-all")
    assert [link["mtu"] for pf in lab.PFS for link in ip_json(f"link show {pf.name}")] \
        == [1500, 3000]
    assert not list(daemon.runtime_dir.glob("pfs/*"))
