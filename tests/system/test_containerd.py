# SPDX-License-Identifier: Apache-2.0
"""Pods on a real containerd 2, with veth links as devices."""
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Iterator, Optional

import pytest

from harness import veth
from harness.containerd import NRI_SOCKET, Containerd, Sandbox
from harness.daemon import Daemon, sample
from harness.nri_node import FAST
from harness.nri_wire import Refused
from harness.shell import wait_for
from harness.veth import Wire

EXHAUSTED = 'vfplug: pool "fast" is exhausted: 1 needed, 0 of 1 free'


@pytest.fixture
def containerd(wire: Wire, daemon: Daemon) -> Iterator[Containerd]:
    ipam = {"type": "host-local", "dataDir": str(daemon.home / "ipam"),
            "ranges": [[{"subnet": "192.0.2.0/24"}]]}
    daemon.configure(veth.config(veth.policy(ipam=ipam),
                                 sources={"nri": {"socket": str(NRI_SOCKET)}}))
    wire.plug()
    with closing(Containerd()) as own:
        yield own


def wait_connected(daemon: Daemon, connected: bool = True) -> None:
    wait_for(lambda: sample(daemon.metrics(), "vfplug_source_connected", source="nri") == connected,
             "the NRI connection")


def start(containerd: Containerd, daemon: Daemon, **options: str) -> None:
    containerd.start(**options)
    daemon.start()
    wait_connected(daemon)


def start_as_the_kubelet_would(containerd: Containerd, pod: Sandbox) -> str:
    def attempt() -> Optional[str]:
        with suppress(Refused):
            return containerd.start_container(pod)
        return None
    return wait_for(attempt, f"{pod.title} to start")


def assert_served(containerd: Containerd, container: str) -> None:
    network, = containerd.network_status(container)
    assert f"inet {network['ips'][0]}/24" in containerd.exec(container, "ip address show net1")
    containerd.exec(container, "ping -c1 -w10 192.0.2.254")


def test_labelled_pod_gets_a_device_and_gives_it_back(containerd: Containerd,
                                                      daemon: Daemon) -> None:
    start(containerd, daemon)
    assert "Connected to containerd 2." in daemon.log()
    pod = containerd.run_pod("a", FAST)
    assert_served(containerd, containerd.start_container(pod))
    for other in containerd.run_pod("plain", {}), containerd.run_pod("host", FAST, None, True):
        assert "net1" not in containerd.exec(containerd.start_container(other),
                                             "cat /proc/net/dev")
    assert {name: each["state"] for name, each in daemon.workloads().items()} == {"ml/a": "ready"}
    lease, = daemon.leases()
    assert '"uid-a"' in lease.read_text()

    containerd.remove_pod(pod.id)
    daemon.wait_all_free(1)
    assert list(daemon.home.glob("ipam/*/192.*")) == []


def test_full_pool_leaks_no_sandbox_and_serves_in_order_of_arrival(
        containerd: Containerd, daemon: Daemon, wire: Wire) -> None:
    start(containerd, daemon)
    holder, *waiting = (containerd.run_pod(name, FAST) for name in "qwertyu")
    for pod in 3 * waiting:
        with pytest.raises(Refused, match=f"{EXHAUSTED}; held by ml/q"):
            containerd.create_container(pod)
    assert containerd.tasks() == containerd.pod_ids()

    containerd.stop()
    wait_connected(daemon, False)
    containerd.start()
    wait_connected(daemon)
    for turn, pod in enumerate(waiting):
        if turn % 2:
            daemon.kill()
        containerd.remove_pod(holder.id)
        if turn % 2:
            # With nobody to take it out, the veth has died with the pod.
            wire.plug()
            daemon.start()
            wait_connected(daemon)
        daemon.wait_workload(pod.title, "ready")
        assert_served(containerd, containerd.start_container(pod))
        holder = pod


def test_pod_that_starts_while_the_daemon_stalls_is_never_ready(containerd: Containerd,
                                                                daemon: Daemon) -> None:
    start(containerd, daemon, nri_timeout="2s")
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    pod = containerd.run_pod("a", FAST)
    containerd.start_container(pod)
    daemon.process.send_signal(signal.SIGCONT)

    def has_settled() -> bool:
        state = daemon.workloads().get(pod.title, {}).get("state")
        assert state != "ready"
        return state == "degraded"
    wait_for(has_settled, "the pod to be degraded")


def test_container_that_starts_while_the_daemon_is_down_degrades_its_pod(containerd: Containerd,
                                                                         daemon: Daemon) -> None:
    start(containerd, daemon)
    pod = containerd.run_pod("a", FAST)
    daemon.wait_workload(pod.title, "ready")
    daemon.kill()
    bare = containerd.start_container(pod)
    daemon.start()
    assert "container main started without its variables and network-status.json" \
        in daemon.wait_workload(pod.title, "degraded")["reason"]

    containerd.remove_container(bare)
    assert_served(containerd, containerd.start_container(pod))
    assert daemon.workloads()[pod.title]["state"] == "ready"


def test_after_a_kill_in_a_burst_only_pods_that_got_everything_are_ready(
        containerd: Containerd, daemon: Daemon, wire: Wire) -> None:
    wire.plug_many(11)
    start(containerd, daemon)

    def run_pod(number: int) -> tuple[Sandbox, str]:
        pod = containerd.run_pod(f"p{number}", FAST)
        return pod, start_as_the_kubelet_would(containerd, pod)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(run_pod, range(12))
        wait_for(lambda: daemon.log().count("attached as") >= 6, "half of the attaches")
        daemon.kill()
        started = list(results)
    daemon.start()
    expected = {pod.title: containerd.exec(
        container, "test -s /run/vfplug/network-status.json && echo ready || echo degraded").strip()
        for pod, container in started}
    assert set(expected.values()) == {"ready", "degraded"}
    wait_for(lambda: {name: each["state"] for name, each in daemon.workloads().items()} == expected,
             f"the states {expected}")


def test_namespaces_that_the_daemon_cannot_see_are_found_by_process(
        containerd: Containerd, daemon: Daemon, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(daemon, "words", lambda: [
        "unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /run/netns && exec "$@"', "sh",
        *Daemon.words(daemon)])
    start(containerd, daemon)
    containerd.start_container(containerd.run_pod("plain", {}))
    pod = containerd.run_pod("a", FAST)
    container = containerd.start_container(pod)
    daemon.kill()
    daemon.start()
    wait_connected(daemon)
    assert_served(containerd, container)
    assert daemon.workloads()[pod.title]["state"] == "ready"

    daemon.stop()
    containerd.remove_pod(pod.id)
    daemon.start()
    wait_for(lambda: daemon.leases() == [], "the release")


def test_list_of_more_than_4_mib_and_a_pod_with_10000_labels(containerd: Containerd,
                                                             daemon: Daemon) -> None:
    containerd.start()
    for number in range(12):
        containerd.run_pod(f"large{number}", {}, {"note": "x" * 400_000}, host_network=True)
    pod = containerd.run_pod("a", {**{f"key{number}": "x" for number in range(10_000)}, **FAST})
    daemon.start()
    daemon.wait_workload(pod.title, "ready")
    assert_served(containerd, containerd.start_container(pod))
