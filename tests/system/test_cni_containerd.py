# SPDX-License-Identifier: Apache-2.0
"""The CNI plugin, chained after ptp and called by a real containerd 2."""
from contextlib import closing

import pytest

from harness import veth
from harness.containerd import NRI_SOCKET, Containerd
from harness.daemon import Daemon, sample
from harness.net import Json
from harness.nri_wire import Refused, field
from harness.shell import wait_for

STORAGE = {"vfplug.io/policies": "storage"}


def config(daemon: Daemon, nri: bool) -> Json:
    ipam = {"type": "host-local", "dataDir": str(daemon.home / "ipam"),
            "ranges": [[{"subnet": "192.0.2.0/24"}]]}
    return veth.config({**veth.policy("storage", ipam=ipam), "cni": True}, veth.policy(ipam=ipam),
                       sources={"cni": True, "nri": nri and {"socket": str(NRI_SOCKET)}})


def link_names(containerd: Containerd, container: str) -> list[str]:
    return containerd.exec(container, "ls /sys/class/net").split()


def test_pods_get_their_policies_with_nri_off_and_once_with_it_on(wire: veth.Wire,
                                                                  daemon: Daemon) -> None:
    wire.plug()
    with closing(Containerd()) as containerd:
        containerd.chain_plugin(daemon)
        containerd.start()
        containerd.run_pod("plain", {})
        with pytest.raises(Refused, match="no answer from vfplugd"):
            containerd.run_pod("early", {}, STORAGE)

        daemon.start(config(daemon, nri=False))
        pod = containerd.run_pod("a", {}, STORAGE)
        containerd.exec(containerd.start_container(pod), "ping -c1 -w10 -I net1 192.0.2.254")
        status = containerd.call("RuntimeService/PodSandboxStatus", field(1, pod.id))
        network = status.message(1).message(5)
        assert network.text(1).startswith("10.244.0.") and network.messages(2) == []
        assert '"uid-a"' in daemon.leases()[0].read_text()
        with pytest.raises(Refused, match='pool "fast" is exhausted.*held by ml/a'):
            containerd.run_pod("b", {}, STORAGE)
        containerd.remove_pod(pod.id)
        assert daemon.devices()["dev0"]["state"] == "free"

        wire.plug_many(2)
        daemon.configure(config(daemon, nri=True))
        daemon.ctl("reload")
        wait_for(lambda: sample(daemon.metrics(), "vfplug_source_connected", source="nri"), "NRI")
        for label, names in ("storage", ["net1"]), ("fast", ["net1", "net2"]):
            pod = containerd.run_pod(label, {"net": label}, STORAGE)
            container = containerd.start_container(pod)
            assert link_names(containerd, container) == ["eth0", "lo", *names]
            assert [each["interface"] for each in containerd.network_status(container)] == names
            assert daemon.workloads()[pod.title]["state"] == "ready"
            containerd.remove_pod(pod.id)
        daemon.wait_all_free(3)
        assert list(daemon.home.glob("ipam/*/192.*")) == []
