# SPDX-License-Identifier: Apache-2.0
"""What is put right when the daemon and the runtime find each other, for the first time or not."""
from contextlib import closing
from typing import Iterator

import pytest

from harness.daemon import Daemon, sample
from harness.net import Namespaces, links
from harness.nri import Pod
from harness.nri_node import FAST, Node, interfaces
from harness.nri_wire import field
from harness.shell import wait_for
from harness.veth import Wire


@pytest.fixture
def node(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> Iterator[Node]:
    with closing(Node(daemon, wire, namespaces)) as own:
        yield own


def is_connected(daemon: Daemon) -> bool:
    return sample(daemon.metrics(), "vfplug_source_connected", source="nri") == 1


def test_runtime_may_appear_late_and_restart(node: Node) -> None:
    node.plug(2)
    node.daemon.start(node.config())
    assert not is_connected(node.daemon)
    node.runtime.start()
    assert is_connected(node.daemon)
    first = node.ready_pod("first")
    node.runtime.create_container(first)
    before = interfaces(first)

    node.runtime.stop()
    wait_for(lambda: not is_connected(node.daemon), "the daemon to miss the runtime")
    node.runtime.start(running=[first])
    assert is_connected(node.daemon)
    node.assert_served(first, node.ready_pod("second"))
    assert interfaces(first) == before
    assert node.daemon.workloads()[first.title]["state"] == "ready"


def test_listed_pod_is_attached_late_and_degraded_if_it_ran_without_edits(node: Node) -> None:
    running, empty = node.pod("running"), node.pod("empty")
    node.start(devices=3, running=[node.pod("plain", {}), running], empty=[empty])
    assert "late" in node.daemon.wait_workload(running.title, "degraded")["reason"]
    node.daemon.wait_workload(empty.title, "ready")
    node.assert_served(running, empty)
    assert node.runtime.create_container(running).network_status()[0]["ips"]


def test_container_that_restarted_without_its_nodes_degrades_the_pod(node: Node) -> None:
    node.plug(1)
    settings = node.config()
    node.daemon.start({**settings, "pools": [{**settings["pools"][0], "needVhostNet": True}]})
    node.runtime.start()
    pod = node.ready_pod("pod")

    node.runtime.start(running=[pod])
    assert "container main started without the device nodes" in node.daemon.wait_workload(
        pod.title, "degraded")["reason"]
    assert node.runtime.create_container(pod).nodes == ["/dev/vhost-net", "/dev/net/tun"]
    assert node.daemon.workloads()[pod.title]["state"] == "ready"


def test_listed_pod_that_finds_no_device_gets_the_next_free_one(node: Node) -> None:
    first, second = node.pod("first"), node.pod("second")
    node.start(devices=1, running=[first, second])
    node.daemon.wait_workload(first.title, "degraded")
    assert "exhausted" in node.daemon.wait_workload(second.title, "failed")["reason"]
    node.runtime.stop_pod(first)
    node.daemon.wait_workload(second.title, "degraded")
    node.assert_served(second)


def test_list_may_be_one_message_of_more_than_4_mib(node: Node) -> None:
    node.start()
    pod = node.pod("last")
    others = [Pod(f"host{number}", None, {}, {"note": "x" * 250_000}) for number in range(40)]
    node.runtime.call("Synchronize", field(1, *(each.encode() for each in (*others, pod))))
    node.daemon.wait_workload(pod.title, "ready")
    node.assert_served(pod)


def test_stopped_sandboxes_in_the_list_get_nothing(node: Node) -> None:
    unmounted = node.daemon.home / "unmounted"
    unmounted.touch()
    live = node.pod("live")
    node.start(running=[Pod("removed", "/run/netns/removed", FAST), Pod("pathless", "", FAST),
                        Pod("unmounted", str(unmounted), FAST), live])
    node.daemon.wait_workload(live.title, "degraded")
    assert list(node.daemon.workloads()) == [live.title]
    node.assert_served(live)


def test_pod_that_the_list_lacks_is_released(node: Node) -> None:
    node.start()
    kept, missing = node.ready_pod("kept"), node.ready_pod("missing")
    node.runtime.start(running=[kept])
    wait_for(lambda: missing.title not in node.daemon.workloads(), "the missing pod's release")
    assert interfaces(missing) == {}
    node.assert_served(kept)


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_restarted_daemon_attaches_nothing_twice(node: Node, how: str) -> None:
    node.start(devices=3)
    pod = node.ready_pod("a")
    told = node.runtime.create_container(pod)
    networks, link = told.network_status(), links(pod.netns)["net1"]

    getattr(node.daemon, how)()
    node.daemon.start()
    # The list is taken in order, so this one shows when the daemon is past the other.
    marker = node.pod("marker")
    node.runtime.start(running=[pod, marker])
    node.daemon.wait_workload(marker.title, "degraded")
    node.assert_served(pod, marker)
    assert links(pod.netns)["net1"]["ifindex"] == link["ifindex"]
    assert node.daemon.workloads()[pod.title]["state"] == "ready"
    again = node.runtime.create_container(pod)
    assert (again.mounts, again.hooks, again.network_status()) == (told.mounts, [], networks)

    node.runtime.stop_pod(pod)
    node.runtime.stop_pod(marker)
    node.wait_clean()
