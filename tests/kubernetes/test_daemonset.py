# SPDX-License-Identifier: Apache-2.0
"""The manifests of packaging/kubernetes under the real DaemonSet controller. The DaemonSet takes
the node over from the service, and hands it back at the end."""
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from harness.daemon import sample
from harness.daemonset import in_place_of_service, logged
from harness.datagrams import FRAME, NO_IPV6, Flow, wait_announced
from harness.kubernetes import PATIENCE_SEC, Pods
from harness.kubernetes_node import POOLS, policy
from harness.selftest import Outcome
from harness.service import SOCKET_UNIT
from harness.shell import run, wait_for

HOOK = Path("/opt/vfplug/bin/vfplug-hook")
PLUGIN = Path("/opt/cni/bin/gated")
GATE = PLUGIN.with_name("gate-open")
GATED = f"""#!/bin/sh
until [ -e {GATE} ]; do sleep 0.2; done
exec /usr/lib/cni/host-local
"""
COMMON = {
    "attachTimeout": PATIENCE_SEC, "sources": {"kubelet": True},
    "pools": [{"name": name, "selectors": {"pfNames": pfs}} for name, pfs in POOLS.items()],
    "policies": [policy("rails", pool="rails", sysctls=NO_IPV6, ipam={
        "type": PLUGIN.name, "ranges": [[{"subnet": "192.0.2.0/24"}]]})]}


def daemons():
    return run("pgrep", "--exact", "vfplugd", check=False).stdout.split()


def scrape():
    with urlopen("http://10.0.2.15:9809/metrics", timeout=60) as response:
        return response.read().decode()


@pytest.fixture(scope="module")
def daemonset(api, node):
    with in_place_of_service(api, node) as own:
        PLUGIN.parent.mkdir(parents=True, exist_ok=True)
        PLUGIN.write_text(GATED)
        PLUGIN.chmod(0o755)
        own.create(COMMON)

        pod, = wait_for(own.pods, "the daemon's pod", PATIENCE_SEC)
        wait_for(lambda: "waiting for the other vfplugd" in logged(pod),
                 "the pod to wait for the service", PATIENCE_SEC)
        assert daemons() == [node.service.show("MainPID")]
        run("systemctl", "stop", SOCKET_UNIT)
        node.service.stop()
        wait_for(lambda: "is ready" in logged(pod), "the pod to take over", PATIENCE_SEC)
        node.wait_connected()
        yield own


@pytest.fixture(scope="module")
def pair(api, node, daemonset):
    """Two pods, whose containers the hook has had to hold."""
    with closing(Pods(api)) as pods:
        try:
            made = [pods.create(f"ml/{name}", "rails",
                                fields={"resources": {"limits": {"vfplug.io/rails": 1}}})
                    for name in ("sender", "receiver")]
            wait_for(lambda: len(run("pgrep", "-f", f"^{HOOK} ", check=False).stdout.split()) == 2,
                     "the hook to hold both containers", PATIENCE_SEC, interval=0.5)
        finally:
            GATE.touch()
        for pod in made:
            pod.wait_report()
        yield made
    node.wait_clean()


@pytest.fixture(scope="module")
def ready(daemonset):
    daemonset.wait_ready()


def test_pods_get_their_vfs_from_a_daemon_without_credentials(node, daemonset, pair, ready):
    for pod in pair:
        node.assert_told(pod, pod.wait_report())
    node.assert_leased_to(*pair)
    assert [sample(scrape(), "vfplug_source_connected", source=source)
            for source in ("nri", "kubelet")] == [1, 1]
    own, = daemonset.pods()
    assert own.api.request("GET", own.path)["spec"]["automountServiceAccountToken"] is False
    assert "statically linked" in run("ldd", HOOK).stdout
    assert not Path("/dev/termination-log").exists()


def test_a_selftest_in_the_daemons_pod_passes_beside_other_pods(node, pair, ready):
    pid, = daemons()
    ran = run("nsenter", "--target", pid, "--all", "--root", "--wd", "/usr/local/bin/vfplugctl",
              "selftest", "--json", "--rounds", "0", "--pool", "rails", check=False)
    assert ran.stdout, ran.stderr
    outcome = Outcome(ran.stdout, ran.returncode)
    assert outcome.ok and "baseline" in outcome.passed("no settings")
    node.assert_leased_to(*pair)


def test_a_change_to_the_configmap_reloads(node, daemonset, ready):
    def change(files, condition, what):
        def reached():
            daemonset.hurry()
            with suppress(AssertionError):
                return wait_for(condition, what, timeout=10, interval=0.5)
        daemonset.configure(files)
        wait_for(reached, what, PATIENCE_SEC)

    def pools():
        return {pool["name"] for pool in node.service.status()["pools"]}

    def extra(name, glob):
        return json.dumps({"nodes": [glob],
                           "pools": [{"name": name, "selectors": {"pfNames": ["absent"]}}]})

    before = daemons()
    change({"here.yaml": extra("here", "l?b"), "there.yaml": extra("there", "other-*")},
           lambda: pools() == {*POOLS, "here"}, "the new pool")
    assert daemons() == before


def test_rolling_leaves_traffic_and_counters_alone(node, daemonset, pair, ready):
    def counts():
        text = scrape()
        return [sample(text, f"vfplug_{direction}_{unit}_total", namespace="ml", pod=pod.name)
                for pod, direction in zip(pair, ("transmit", "receive"))
                for unit in ("packets", "bytes")]

    def keep_sending():
        most = 0
        while not rolled.wait(0.5):
            flow.send(5)
            most = max(most, len(daemons()))
        return most

    wait_announced(node.service)
    rolled = threading.Event()
    old_daemons = daemons()
    held = [(pod.pid(), pod.interfaces(), node.vfs_of(pod)) for pod in pair]
    with Flow(*(Path("/run/netns", pod.netns()) for pod in pair)) as flow, \
            ThreadPoolExecutor(1) as thread, HOOK.open("rb") as old_hook:
        before = counts()
        sending = thread.submit(keep_sending)
        try:
            daemonset.roll()
            daemonset.wait_ready()
        finally:
            rolled.set()
        assert sending.result() == 1
        # Replaced by another file, and not written over.
        assert not Path(f"/proc/self/fd/{old_hook.fileno()}").samefile(HOOK)

    assert flow.sent > 0 and daemons() != old_daemons
    assert [now - then for now, then in zip(counts(), before)] == [flow.sent, flow.sent * FRAME] * 2
    assert [(pod.pid(), pod.interfaces(), node.vfs_of(pod)) for pod in pair] == held
    assert [each["state"] for each in node.service.workloads().values()] == ["ready"] * 2
