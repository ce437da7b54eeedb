# SPDX-License-Identifier: Apache-2.0
"""Who gets a device that comes free while pods wait."""
import os
import time
from contextlib import closing
from dataclasses import replace
from typing import Iterator

import pytest

from harness import veth
from harness.daemon import Daemon
from harness.net import Namespaces
from harness.nri import Pod
from harness.nri_node import Node
from harness.nri_wire import Refused
from harness.shell import wait_for
from harness.veth import Wire

CLOCK_REALTIME_COARSE = 5


@pytest.fixture
def node(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> Iterator[Node]:
    with closing(Node(daemon, wire, namespaces)) as own:
        yield own


def waiting_pod(node: Node, name: str, policy: str = "fast") -> Pod:
    pod = node.pod(name, {"net": policy})
    node.runtime.run_pod(pod)
    assert node.daemon.wait_workload(pod.title, "failed")["reason"].startswith('pool "fast"')
    return pod


@pytest.mark.parametrize("rival", ["a later pod", "a new pod", "vfplugctl attach"])
def test_device_that_is_being_released_is_for_the_oldest(node: Node, rival: str) -> None:
    node.start(devices=1)
    holder = node.ready_pod("holder")
    first, second = waiting_pod(node, "first"), waiting_pod(node, "second")
    node.daemon.set_faults("pause release/move")
    node.runtime.stop_pod(holder)
    node.wait_paused()

    if rival == "vfplugctl attach":
        assert "exhausted" in node.daemon.attach(node.namespaces.add("rival"), "net=fast",
                                                 check=False).stderr
    else:
        with pytest.raises(Refused, match="exhausted"):
            node.runtime.create_container(second if rival == "a later pod" else node.pod("new"))
    hook = node.injected_hook(first, node.runtime.create_container(first))
    node.daemon.set_faults()
    assert hook.result() == (0, "")
    node.assert_served(first)

    node.runtime.stop_pod(first)
    node.daemon.wait_workload(second.title, "ready")
    node.assert_served(second)


def test_new_devices_go_to_the_oldest_and_a_pod_that_left_gets_none(node: Node) -> None:
    node.start(devices=0)
    left, *pods = (waiting_pod(node, name) for name in "zyxwv")
    node.runtime.stop_pod(left)
    for count, pod in enumerate(pods, 1):
        node.plug(1)
        node.daemon.wait_workload(pod.title, "ready")
        node.assert_served(*pods[:count])


def test_pod_that_needs_more_than_is_free_holds_up_nobody(node: Node) -> None:
    node.plug(1)
    config = node.config()
    config["policies"].append(veth.policy("two", count=2))
    node.daemon.start(config)
    node.runtime.start()
    holder = node.ready_pod("holder")
    large, small = waiting_pod(node, "large", "two"), waiting_pod(node, "small")
    node.runtime.stop_pod(holder)
    node.daemon.wait_workload(small.title, "ready")

    node.plug(1)
    node.daemon.wait_device("dev1", "free")
    node.runtime.stop_pod(small)
    node.daemon.wait_workload(large.title, "ready")


def test_request_that_is_not_allowed_is_refused_at_the_container(node: Node) -> None:
    node.plug(1)
    node.daemon.start({**node.config(), "policies": [veth.policy(podRequest={"allow": ["mac"]})]})
    node.runtime.start()
    pod = node.pod("a")
    pod.annotations["vfplug.io/request"] = '[{"ips": ["192.0.2.9/24"]}]'
    node.runtime.run_pod(pod)
    with pytest.raises(Refused, match="vfplug.io/request"):
        node.runtime.create_container(pod)
    assert node.daemon.workloads()[pod.title]["state"] == "failed"


def test_order_outlasts_a_restart_where_the_paths_are_not_seen(node: Node) -> None:
    pods = []
    for name in "abc":
        pod = node.pod(name)
        # The kernel's file times move in ticks.
        made = os.stat(pod.netns_path).st_ctime_ns
        wait_for(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > made, "the next tick")
        pods.append(replace(pod, netns_path=f"/run/unseen/{name}", pid=node.container(pod)["pid"]))
    node.start(devices=0, empty=pods[::-1])
    for pod in pods:
        node.daemon.wait_workload(pod.title, "failed")

    node.plug(1)

    assert wait_for(lambda: [title for title, each in node.daemon.workloads().items()
                             if each["state"] == "ready"], "a pod to be ready") == [pods[0].title]


def test_pod_whose_path_is_not_seen_is_not_taken_for_one_on_the_hosts_network(node: Node) -> None:
    node.start()
    matched, plain = (Pod(name, f"/run/unseen/{name}", {"net": name}, pid=os.getpid())
                      for name in ("fast", "plain"))
    node.runtime.run_pod(matched)
    with pytest.raises(Refused, match="does not see /run/unseen/fast.* is in the host's"):
        node.runtime.create_container(matched)
    assert node.runtime.create_container(plain).is_empty()
