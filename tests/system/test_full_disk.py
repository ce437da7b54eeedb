# SPDX-License-Identifier: Apache-2.0
"""A full disk under the files beside the leases. test_recovery_files.py has the leases'."""
import json
from contextlib import closing

import pytest

from harness import veth
from harness.cni import Failed, delegated
from harness.disk import NO_SPACE, full, small
from harness.nri_node import Node, interfaces
from harness.shell import wait_for

ADDRESS = "192.0.2.9"
ONLY_ADDRESS = {"type": "vfplug", "subnet": "192.0.2.0/24", "rangeStart": ADDRESS,
                "rangeEnd": ADDRESS, "probe": False}


@pytest.fixture
def node(daemon, wire, namespaces):
    """Its policy `called` is for CNI calls, and has one address to give."""
    with small(daemon.runtime_dir), small(daemon.state_dir), \
            closing(Node(daemon, wire, namespaces)) as own:
        config = own.config()
        config["sources"]["cni"] = True
        config["policies"].append({**veth.policy("called", ipam=ONLY_ADDRESS), "cni": True,
                                   "match": {"namespaces": ["ml"]}})
        own.plug(2)
        daemon.start(config)
        own.runtime.start()
        yield own
        daemon.stop()


def restart(node, *running):
    node.daemon.kill()
    node.daemon.start()
    node.runtime.start(running)


def stored(node):
    file, = node.daemon.runtime_dir.glob("workloads/*.json")
    return json.loads(file.read_text())


def listed(container):
    return [entry["interface"] for entry in container.network_status()]


@pytest.mark.parametrize("name", ["workloads", "cni-versions"])
def test_a_pod_is_served_and_recovered_without_a_file_that_only_helps(node, name):
    folder = node.daemon.runtime_dir / name
    with small(folder), full(folder):
        pod = node.ready_pod("a")
        node.runtime.create_container(pod)
        restart(node, pod)
        node.daemon.wait_workload(pod.title, "ready")
        node.assert_served(pod)
        assert [path.name for path in folder.iterdir()] == ["ballast"]
        node.runtime.stop_pod(pod)
        node.wait_clean()


def test_a_pod_waits_for_room_for_its_status_file(node):
    folder = node.daemon.runtime_dir / "pods"
    pod = node.pod("a")
    with small(folder):
        with full(folder):
            node.runtime.run_pod(pod)
            assert NO_SPACE in node.daemon.wait_workload(pod.title, "failed")["reason"]
        node.daemon.wait_workload(pod.title, "ready")
        node.assert_served(pod)
        assert listed(node.runtime.create_container(pod)) == ["net1"]


@pytest.mark.parametrize("name", ["workloads", "leases"])
def test_a_call_that_cannot_be_stored_is_refused_and_keeps_no_address(node, name):
    pod = node.ready_pod("a")
    call = delegated(node.daemon, pod, "called", "net2")
    folder = node.daemon.runtime_dir / name
    with small(folder), full(folder):
        with pytest.raises(Failed, match=NO_SPACE):
            call.call("ADD")
        node.daemon.wait_device("dev1", "free")
        node.assert_served(pod)
        assert not list(node.daemon.state_dir.glob("addresses/*"))
    call.call("ADD")
    assert interfaces(pod)["net2"] == [f"{ADDRESS}/24"]


@pytest.mark.parametrize("restarted", [False, True])
def test_a_del_needs_no_room_and_the_files_follow(node, restarted):
    pod = node.ready_pod("a")
    call = delegated(node.daemon, pod, "called", "net2")
    call.call("ADD")
    container = node.runtime.create_container(pod)
    wait_for(lambda: listed(container) == ["net1", "net2"], "the status file")
    with full(node.daemon.runtime_dir), full(node.daemon.state_dir):
        call.call("DEL")
        if restarted:
            restart(node, pod)
        node.daemon.wait_device("dev1", "free")
        node.daemon.wait_workload(pod.title, "ready")
        node.assert_served(pod)
    wait_for(lambda: listed(container) == ["net1"], "the status file to follow")
    call.call("ADD")
    assert interfaces(pod)["net2"] == [f"{ADDRESS}/24"]


def test_a_detach_needs_no_room_and_the_files_follow(node):
    pod = node.ready_pod("a")
    container = node.runtime.create_container(pod)
    with full(node.daemon.runtime_dir):
        node.daemon.ctl("detach", pod.title)
        node.wait_clean()
        assert "a restart would forget its state" in node.daemon.log()
    wait_for(lambda: stored(node).get("detached") and not listed(container), "the files to follow")
    restart(node, pod)
    node.assert_served(node.ready_pod("b"))
    assert interfaces(pod) == {}


def test_a_cordon_holds_a_new_member_that_cannot_be_stored_yet(node):
    node.daemon.ctl("cordon", "fast")
    file = node.daemon.state_dir / "cordons.json"
    with full(node.daemon.state_dir):
        node.wire.plug()
        assert "cordoned" in node.daemon.wait_device("dev2", "unavailable")["reason"]
        wait_for(lambda: "not stored yet" in node.daemon.log(), "the warning")
        assert "dev1" in file.read_text() and "dev2" not in file.read_text()
    wait_for(lambda: "dev2" in file.read_text(), "the file to follow")


def test_a_reload_needs_no_room_and_the_hooks_label_keys_follow(node):
    config = node.config()
    for policy in config["policies"]:
        policy["match"] = {"namespaces": ["ml"], "matchLabels": {"x": "y"}}
    node.daemon.configure(config)
    files = [folder / "label-keys" for folder in (node.daemon.runtime_dir, node.daemon.state_dir)]
    before = [file.read_text() for file in files]
    with full(node.daemon.runtime_dir), full(node.daemon.state_dir):
        node.daemon.ctl("reload")
        wait_for(lambda: f"label-keys: {NO_SPACE}" in node.daemon.log(), "the warning")
        assert [file.read_text() for file in files] == before != ["x\n", "x\n"]
    wait_for(lambda: [file.read_text() for file in files] == ["x\n", "x\n"], "the files to follow")
