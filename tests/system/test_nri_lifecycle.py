# SPDX-License-Identifier: Apache-2.0
"""A pod's life as NRI tells it, from RunPodSandbox to its end."""
import os
import subprocess
from contextlib import closing
from dataclasses import replace
from typing import Iterator, Optional

import pytest

from harness.daemon import Daemon
from harness.net import Namespaces, ip, links
from harness.nri import Adjustment, Pod
from harness.nri_node import FAST, Node, end, interfaces
from harness.nri_wire import Refused
from harness.shell import run, wait_for
from harness.veth import Wire


@pytest.fixture
def node(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> Iterator[Node]:
    with closing(Node(daemon, wire, namespaces)) as own:
        yield own


@pytest.mark.parametrize("has_pod_methods", [False, True], ids=["StateChange", "NRI-0.12"])
def test_pod_has_a_device_from_run_to_stop(node: Node, has_pod_methods: bool) -> None:
    node.runtime.has_pod_methods = has_pod_methods
    node.start()
    pod = node.ready_pod("a")
    node.assert_served(pod)
    run("ip", "netns", "exec", pod.netns, "ping", "-c1", "-w10", "192.0.2.254")

    adjustment = node.runtime.create_container(pod)
    assert adjustment.hooks == []
    network, = adjustment.network_status()
    assert [f"{address}/24" for address in network["ips"]] == node.leased()
    assert (network["interface"], network["mac"]) == ("net1", links(pod.netns)["net1"]["address"])

    # containerd 1.7 leaves the path out of its Stop.
    node.runtime.stop_pod(replace(pod, netns_path=""))
    node.wait_clean()
    wait_for(lambda: not adjustment.mounts["/run/vfplug"].exists(), "the pod's files to go")


def test_only_the_container_waits_for_a_slow_attach(node: Node) -> None:
    node.start()
    node.daemon.set_faults("pause attach/ipam")
    pod, plain = node.pod("a"), node.pod("plain", {})
    node.runtime.run_pod(pod)
    node.wait_paused()
    adjustment = node.runtime.create_container(pod)
    hook = node.injected_hook(pod, adjustment)
    node.assert_held(hook)

    node.runtime.run_pod(plain)
    assert node.runtime.create_container(plain).is_empty()
    node.assert_held(hook)

    node.daemon.set_faults()
    assert hook.result() == (0, "")
    node.assert_served(pod)
    assert [f"{address}/24" for address in adjustment.network_status()[0]["ips"]] == node.leased()


def test_held_container_fails_with_the_cause_when_the_attach_does(node: Node) -> None:
    node.start()
    node.daemon.set_faults("pause attach/routes", "fail attach/routes")
    pod = node.pod("a")
    node.runtime.run_pod(pod)
    hook = node.injected_hook(pod, node.runtime.create_container(pod))
    node.assert_held(hook)

    node.daemon.set_faults("fail attach/routes")
    code, message = hook.result()
    assert code == 1
    assert "from pool fast as net1" in message and "injected fault at attach/routes" in message
    node.runtime.stop_pod(pod)
    node.wait_clean()


def test_held_container_fails_after_attach_timeout(node: Node) -> None:
    node.start(attachTimeout="2900ms")
    node.daemon.set_faults("pause attach/routes")
    pod = node.pod("a")
    node.runtime.run_pod(pod)
    adjustment = node.runtime.create_container(pod)
    # The runtime kills the hook after the timeout in its entry, and the cause is lost with it.
    killed_after_sec = adjustment.hooks[0].message(4).number(1)

    code, message = node.injected_hook(pod, adjustment).result(killed_after_sec)
    assert code == 1
    assert "within attachTimeout (2.9 s)" in message
    node.runtime.stop_pod(pod)
    node.daemon.set_faults()
    node.wait_clean()


def test_held_container_fails_when_the_daemon_dies(node: Node) -> None:
    node.start()
    node.daemon.set_faults("pause attach/routes")
    pod = node.pod("a")
    node.runtime.run_pod(pod)
    node.wait_paused()
    hook = node.injected_hook(pod, node.runtime.create_container(pod))
    node.assert_held(hook)

    node.daemon.kill()
    code, message = hook.result()
    assert code == 1 and "no answer from vfplugd" in message

    node.daemon.set_faults()
    node.daemon.start()
    node.runtime.start(empty=[pod])
    node.daemon.wait_workload(pod.title, "ready")
    node.assert_served(pod)


def test_failed_attach_refuses_containers_until_a_retry_succeeds(node: Node) -> None:
    node.start()
    node.daemon.set_faults("fail attach/routes")
    pod = node.pod("a")
    node.runtime.run_pod(pod)
    node.daemon.wait_workload(pod.title, "failed")
    with pytest.raises(Refused, match="from pool fast as net1.*injected fault at attach/routes"):
        node.runtime.create_container(pod)

    def create() -> Optional[Adjustment]:
        try:
            return node.runtime.create_container(pod)
        except Refused:
            return None
    node.daemon.set_faults()
    adjustment = wait_for(create, "the container to be accepted")
    assert adjustment.hooks == []
    node.assert_served(pod)
    assert [f"{address}/24" for address in adjustment.network_status()[0]["ips"]] == node.leased()
    assert node.daemon.workloads()[pod.title]["state"] == "ready"


def test_exhausted_pool_refuses_but_a_device_being_released_is_waited_for(node: Node) -> None:
    node.start(devices=1)
    first = node.ready_pod("first")
    refused = node.pod("refused")
    node.runtime.run_pod(refused)
    with pytest.raises(Refused, match='pool "fast" is exhausted: 1 needed, 0 of 1 free'):
        node.runtime.create_container(refused)
    node.runtime.stop_pod(refused)

    node.daemon.set_faults("pause release/move")
    node.runtime.stop_pod(first)
    node.wait_paused()
    second = node.pod("second")
    node.runtime.run_pod(second)
    hook = node.injected_hook(second, node.runtime.create_container(second))
    node.assert_held(hook)

    node.daemon.set_faults()
    assert hook.result() == (0, "")
    node.assert_served(second)
    assert list(node.daemon.workloads()) == [second.title]


def test_pod_that_stops_during_its_attach_leaves_nothing(node: Node) -> None:
    node.start()
    node.daemon.set_faults("pause attach/routes")
    pod = node.pod("a")
    node.runtime.run_pod(pod)
    node.wait_paused()
    node.runtime.stop_pod(pod)
    node.namespaces.delete(pod.netns)
    node.daemon.set_faults()
    node.wait_clean()


def test_create_container_attaches_a_pod_that_was_missed(node: Node) -> None:
    node.start()
    node.daemon.set_faults("pause attach/move")
    pod = node.pod("a")
    hook = node.injected_hook(pod, node.runtime.create_container(pod))
    node.assert_held(hook)

    node.daemon.set_faults()
    assert hook.result() == (0, "")
    node.assert_served(pod)
    assert node.daemon.workloads()[pod.title]["state"] == "ready"


def test_pod_is_released_with_its_namespace_when_no_stop_comes(node: Node) -> None:
    node.start()
    node.namespaces.delete(node.ready_pod("a").netns)
    node.wait_clean()


def test_cri_o_stops_a_pod_after_removing_its_namespace(node: Node) -> None:
    node.start(devices=1)
    old = node.ready_pod("a")
    node.namespaces.delete(old.netns)
    node.runtime.stop_pod(old)

    # The kubelet makes the next sandbox before it removes the last one.
    new = node.ready_pod("a")
    node.runtime.stop_pod(old)
    node.runtime.remove_pod(old)
    assert node.runtime.create_container(new).hooks == []
    node.assert_served(new)


@pytest.mark.parametrize("runtime", ["containerd", "CRI-O"])
def test_host_network_pod_runs_without_a_device(node: Node, runtime: str) -> None:
    node.start()
    pod = Pod("host", None, FAST)
    if runtime == "CRI-O":
        ip(f"netns attach host {os.getpid()}")
        node.namespaces.names.append("host")
        pod = replace(pod, netns_path="/run/netns/host")
    node.runtime.run_pod(pod)
    assert node.runtime.create_container(pod).is_empty()
    if runtime == "CRI-O":
        state = node.container(pod, {"io.container.manager": "cri-o", **FAST})
        assert node.installed_hook(state).result() == (0, "")
    assert node.daemon.workloads() == {}
    node.wait_clean()


@pytest.mark.parametrize("told_by", ["handler", "program"])
@pytest.mark.parametrize("place", ["its namespace", "the host's", "nowhere"])
def test_kata_pod_is_refused_only_if_it_matches(node: Node, told_by: str, place: str) -> None:
    node.start()
    hypervisor = subprocess.Popen(["/opt/kata/bin/cloud-hypervisor", "600"], executable="sleep",
                                  text=True)
    node.processes.callback(end, hypervisor)
    matched, plain = node.pod("matched"), node.pod("plain", {})
    changes = {"handler": "kata-qemu"} if told_by == "handler" else {"pid": hypervisor.pid}
    if place != "its namespace":
        changes["netns_path"] = "" if place == "nowhere" else f"/proc/{hypervisor.pid}/ns/net"
    matched, plain = replace(matched, **changes), replace(plain, **changes)

    node.runtime.run_pod(matched)
    with pytest.raises(Refused, match='"(kata-qemu|cloud-hypervisor)" runs the pod on a kernel'):
        node.runtime.create_container(matched)
    node.runtime.run_pod(plain)
    assert node.runtime.create_container(plain).is_empty()
    node.wait_clean()


def test_pod_whose_namespace_cannot_be_found_is_refused_only_if_it_matches(node: Node) -> None:
    node.start()
    matched, plain = Pod("matched", "/run/unseen/a", FAST), Pod("plain", "/run/unseen/b", {})
    node.runtime.run_pod(matched)
    with pytest.raises(Refused, match="cannot open /run/unseen/a"):
        node.runtime.create_container(matched)
    node.runtime.run_pod(plain)
    assert node.runtime.create_container(plain).is_empty()


def test_every_one_of_very_many_labels_counts(node: Node) -> None:
    node.start()
    many = {f"key{number}": "" for number in range(10_000)}
    matched, plain = node.pod("matched", {**many, **FAST}), node.pod("plain", many)
    node.runtime.run_pod(matched)
    node.runtime.run_pod(plain)
    node.daemon.wait_workload(matched.title, "ready")
    assert node.runtime.create_container(plain).is_empty()
    node.assert_served(matched)


def test_installed_hook_only_waits_for_the_pod(node: Node) -> None:
    node.start()
    node.daemon.set_faults("pause attach/ipam")
    pod = node.pod("a")
    node.runtime.run_pod(pod)
    state = node.container(pod, {"io.container.manager": "cri-o", **FAST})
    hook = node.installed_hook(state)
    node.assert_held(hook)
    node.daemon.set_faults()
    assert hook.result() == (0, "")
    node.assert_served(pod)

    stopped = {key: value for key, value in state.items() if key != "pid"} | {"status": "stopped"}
    assert node.installed_hook(stopped).result() == (0, "")
    assert {name: workload["state"] for name, workload in node.daemon.workloads().items()} \
        == {pod.title: "ready"}
    node.assert_served(pod)


def test_annotations_of_a_pods_container_are_no_labels(node: Node) -> None:
    node.start()
    told = node.pod("told", {})
    node.runtime.run_pod(told)
    for pod, marks in ((told, {}),
                       (node.pod("cri-o", {}), {"io.container.manager": "cri-o"}),
                       (node.pod("cri", {}), {"io.kubernetes.cri.container-type": "container"})):
        assert node.installed_hook(node.container(pod, {**marks, **FAST})).result() == (0, "")
        assert interfaces(pod) == {}

    # Outside a pod, the same annotation does ask for a device.
    local = node.pod("local", {})
    assert node.installed_hook(node.container(local, FAST)).result() == (0, "")
    node.assert_served(local)


def test_labels_are_read_once(node: Node) -> None:
    node.start(devices=3)
    served, bare = node.ready_pod("served"), node.pod("bare", {"net": "later"})
    node.runtime.run_pod(bare)
    before = interfaces(served)
    assert node.runtime.create_container(replace(bare, labels=FAST)).is_empty()

    node.daemon.configure(node.config("later"))
    node.daemon.ctl("reload")
    assert node.runtime.create_container(bare).is_empty()
    assert node.runtime.create_container(replace(served, labels={})).network_status()
    node.runtime.start(running=[served, bare])
    fresh = node.pod("fresh", {"net": "later"})
    node.runtime.run_pod(fresh)
    node.daemon.wait_workload(fresh.title, "ready")
    node.assert_served(served, fresh)
    assert interfaces(served) == before


def test_detached_pod_stays_detached(node: Node) -> None:
    node.start()
    pod = node.ready_pod("a")
    mounted = node.runtime.create_container(pod).mounts["/run/vfplug"]
    node.daemon.ctl("detach", pod.title)
    node.wait_clean()

    node.daemon.ctl("reload")
    marker = node.pod("marker")
    node.runtime.start(running=[pod, marker])
    node.daemon.wait_workload(marker.title, "degraded")
    assert node.runtime.create_container(pod).is_empty()
    assert interfaces(pod) == {}
    node.assert_served(marker)
    # Its address may be another pod's by now.
    assert "192.0.2." not in "".join(file.read_text() for file in mounted.glob("*"))
