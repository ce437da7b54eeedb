# SPDX-License-Identifier: Apache-2.0
"""The DaemonSet from an earlier release's image, through the upgrade, to its uninstall."""
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from harness import lab
from harness.daemon import RELEASES, ROOT, sample
from harness.daemonset import in_place_of_service, manifest
from harness.datagrams import NO_IPV6, Flow, wait_announced
from harness.image import NAME, load_image
from harness.kubernetes import PATIENCE_SEC, Pods
from harness.kubernetes_node import POOLS, policy
from harness.service import SOCKET_UNIT
from harness.shell import run

# system/test_upgrade.py and system/test_entry_point.py have the two halves without a kubelet.
pytestmark = pytest.mark.matrix

OLD_NAME = "localhost/vfplug:old"
HOOK = Path("/opt/vfplug/bin/vfplug-hook")
COMMON = {
    "attachTimeout": PATIENCE_SEC,
    "pools": [{"name": name, "selectors": {"pfNames": pfs}} for name, pfs in POOLS.items()],
    "policies": [policy("rails", pool="rails", sysctls=NO_IPV6, ipam={
        "type": "host-local", "ranges": [[{"subnet": "192.0.2.0/24"}]]})]}


@pytest.fixture(params=RELEASES, ids=[commit[:7] for commit in RELEASES])
def daemonset(request, api, node):
    """Today's manifest with the release's programs, on a node that today's daemon has left."""
    with in_place_of_service(api, node) as own:
        load_image(OLD_NAME, ROOT / "build/releases" / request.param)
        run("systemctl", "stop", SOCKET_UNIT)
        node.service.stop()
        run(node.service.build / "vfplugd", "--release-all")

        own.create(COMMON, OLD_NAME)
        own.wait_ready()
        node.wait_connected()
        yield own


def test_pods_outlast_the_upgrade_and_the_uninstall_leaves_nothing(api, node, daemonset):
    service = node.service
    today = service.ctl("--version").stdout.split()[-1]

    def is_today():
        return sample(service.metrics(), "vfplug_build_info", version=today) == 1

    def counts():
        text = service.metrics()
        return [sample(text, f"vfplug_{direction}_packets_total", namespace="ml", pod=pod.name)
                for pod, direction in zip(pair, ("transmit", "receive"))]

    def held():
        return [(pod.pid(), pod.interfaces(), node.vfs_of(pod)) for pod in pair]

    def keep_sending():
        while not rolled.wait(0.5):
            flow.send(5)

    rolled = threading.Event()
    with closing(Pods(api)) as pods:
        pair = [pods.create(f"ml/{name}", "rails") for name in ("sender", "receiver")]
        for pod in pair:
            pod.wait_report()
        wait_announced(service)
        assert not is_today()
        with Flow(*(Path("/run/netns", pod.netns()) for pod in pair)) as flow, \
                ThreadPoolExecutor(1) as thread:
            flow.wait_open()
            had, counted = held(), counts()
            sending = thread.submit(keep_sending)
            try:
                daemonset.change({"spec": {"template": {"spec": {
                    "containers": [{"name": "vfplugd", "image": NAME}]}}}})
                daemonset.wait_ready()
            finally:
                rolled.set()
            sending.result()
        node.wait_connected()
        assert is_today() and flow.sent > 0
        assert [now - then for now, then in zip(counts(), counted)] == [flow.sent] * 2
        assert held() == had
        assert [each["state"] for each in service.workloads().values()] == ["ready"] * 2

        daemonset.change(manifest("uninstall.yaml"))
        daemonset.wait_ready()
        daemonset.remove()
        assert lab.fingerprints() == node.baselines
        assert node.leased() == {} and service.leases() == []
        assert not HOOK.exists() and not service.bpf_dir.exists()
        assert [pod.pid() for pod in pair] == [pid for pid, _, _ in had]
