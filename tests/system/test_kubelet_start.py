# SPDX-License-Identifier: Apache-2.0
"""Finding a kubelet wherever it listens, and what it is offered when it starts."""
import json
import os
import time
from contextlib import closing

import pytest

from harness import veth
from harness.daemon import sample
from harness.kubelet import Kubelet
from harness.net import ip, links
from harness.nri_node import Node
from harness.shell import run, wait_for

FAST = "vfplug.io/fast"
USUAL = "lib/kubelet"
MICROK8S = "snap/microk8s/common/var/lib/kubelet"
# The program is opened first, since the checkout may be under the mount.
WITH_OWN_VAR = 'exec 3<"$2"; mount -n --bind -o "$0" "$1" /var; shift 2; exec /proc/self/fd/3 "$@"'


class Scene(Node):
    """The daemon has a /var of its own, with the played kubelet in it."""

    def __init__(self, daemon, wire, namespaces):
        super().__init__(daemon, wire, namespaces)
        self.var = daemon.home / "var"
        self.var.mkdir()
        self.mode = "rw"
        self.source = True
        self.kubelet = Kubelet(self.var / USUAL)
        words = daemon.words()
        daemon.words = lambda: ["unshare", "--mount", "--propagation", "slave", "sh", "-ec",
                                WITH_OWN_VAR, self.mode, str(self.var), *words]

    def config(self, policy="fast", **settings):
        return veth.config(sources={"nri": {"socket": str(self.runtime.path)},
                                    "kubelet": self.source}, **settings)

    def checkpoint(self, held=(), healthy=(), text=None):
        file = self.kubelet.directory / "device-plugins/kubelet_internal_checkpoint"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text or json.dumps({"Checksum": 1, "Data": {
            "PodDeviceEntries": [
                {"PodUID": "a", "ResourceName": FAST, "DeviceIDs": {"-1": list(held)}},
                {"PodUID": "b", "ResourceName": "example.org/gpu", "DeviceIDs": {"0": ["any-9"]}}],
            "RegisteredDevices": {FAST: list(healthy), "vfplug.io/gone": ["any-0"]}}}))

    def first_list(self):
        wait_for(lambda: self.kubelet.healthy(FAST) is not None, "a first list")
        return self.kubelet.plugins[FAST].lists[0]

    def wait_connected(self):
        wait_for(lambda: sample(self.daemon.metrics(), "vfplug_source_connected",
                                source="kubelet") == 1, "both sockets to be in use")

    def close(self):
        super().close()
        self.kubelet.stop()


@pytest.fixture
def scene(daemon, wire, namespaces):
    with closing(Scene(daemon, wire, namespaces)) as own:
        yield own


@pytest.mark.parametrize("root_dir, source", [
    ("lib/k0s/kubelet", True), (MICROK8S, True), ("data/k", {"dir": "/var/data/k"})])
def test_a_root_dir_moves_only_pod_resources(scene, root_dir, source):
    # An earlier kubelet has left its sockets behind.
    scene.kubelet.start()
    scene.kubelet.stop()
    scene.kubelet.root_dir, scene.source = scene.var / root_dir, source
    scene.start(2)
    scene.kubelet.start()
    scene.kubelet.wait_allocatable(FAST, 2)
    scene.wait_connected()


def test_the_service_ends_once_for_a_directory_that_came_after_its_sandbox(scene, monkeypatch):
    monkeypatch.setenv("INVOCATION_ID", "1")
    scene.mode = "ro"
    scene.start(1)
    scene.kubelet.start()
    assert scene.daemon.wait_exit() == 0
    assert "/var/lib/kubelet is new" in scene.daemon.log()

    before = len(scene.daemon.log())
    scene.daemon.start()
    wait_for(lambda: "Read-only file system; retrying" in scene.daemon.log()[before:], "the cause")
    assert "is new" not in scene.daemon.log()[before:]


def test_the_service_ends_for_a_new_directory_with_the_old_ones_inode(scene, monkeypatch):
    monkeypatch.setenv("INVOCATION_ID", "1")
    (scene.var / USUAL).mkdir(parents=True, exist_ok=True)
    scene.start(1)
    # The sandbox loses its writable mount when the host removes the directory.
    run("nsenter", f"--target={scene.daemon.process.pid}", "--mount",
        "mount", "-n", "-o", "remount,bind,ro", "/var")
    scene.kubelet.start()
    wait_for(lambda: "/var/lib/kubelet is new" in scene.daemon.log(), "the daemon to notice", 10)
    assert scene.daemon.wait_exit() == 0


@pytest.mark.parametrize("pod_resources", ["absent", "silent"])
def test_it_registers_without_pod_resources(scene, pod_resources):
    scene.kubelet.start(pod_resources=pod_resources == "silent")
    scene.kubelet.answering.clear()
    scene.start(2)
    assert scene.first_list() == {"any-0": True, "any-1": True}
    assert scene.kubelet.lists_served == 0
    scene.kubelet.admit("ml/new", FAST, 1)


def test_after_a_reboot_pods_are_admitted_before_their_devices_are_there(scene):
    scene.checkpoint(held=["any-2"], healthy=["any-0", "any-1", "any-2"])
    scene.start(0)
    scene.kubelet.start(pod_resources=False)
    assert scene.first_list() == {"any-0": True, "any-1": True, "any-2": True}
    assert list(scene.kubelet.plugins) == [FAST]
    scene.kubelet.pods["ml/old"] = {FAST: ["any-2"]}
    scene.kubelet.admit("ml/new", FAST, 1)

    scene.kubelet.start_pod_resources()
    pod = scene.pod("old")
    scene.runtime.run_pod(pod)
    scene.daemon.wait_workload(pod.title, "failed")
    scene.wire.plug_many(3)
    scene.daemon.wait_workload(pod.title, "ready")
    assert "net1" in links(pod.netns)


def test_the_last_known_devices_are_offered_for_a_limited_time(scene):
    scene.checkpoint(held=["any-1"], healthy=["any-0", "any-1"])
    for index, name in enumerate(scene.wire.plug_many(2)):
        ip(f"link set port{index} down", scene.wire.NETNS)
        ip(f"link set {name} up")
    scene.start(0)
    scene.kubelet.start()
    assert scene.first_list() == {"any-0": True, "any-1": True}

    scene.daemon.stop()
    scene.kubelet.stop()
    scene.kubelet.start()
    nearly_over = time.time() - 118
    os.utime(scene.kubelet.directory / "device-plugins/kubelet.sock", (nearly_over, nearly_over))
    scene.daemon.start()
    scene.kubelet.wait_allocatable(FAST, 0)


def test_a_device_that_has_been_ready_is_not_covered_for(scene):
    scene.checkpoint(healthy=["any-0", "any-1"])
    scene.start(2)
    scene.kubelet.start()
    scene.kubelet.wait_allocatable(FAST, 2)
    scene.daemon.ctl("cordon", "dev0")
    scene.kubelet.wait_allocatable(FAST, 1)


@pytest.mark.parametrize("target, free", [("fast", False), ("dev1", True)])
def test_a_cordon_from_while_the_kubelet_was_down_is_not_covered_for(scene, target, free):
    scene.checkpoint(held=["any-2"], healthy=["any-0", "any-1", "any-2"])
    scene.start(2)
    scene.daemon.ctl("cordon", target)
    scene.kubelet.start()
    assert scene.first_list() == {"any-0": free, "any-1": False, "any-2": True}


@pytest.mark.parametrize("text, warns", [
    ('{"Data": {"PodDev', True),
    ('{"Data": {"PodDeviceEntries": [1, {"DeviceIDs": [2]}], "RegisteredDevices": 3}}', False)])
def test_a_checkpoint_that_makes_no_sense_is_passed_over(scene, text, warns):
    scene.checkpoint(text=text)
    scene.start(1)
    scene.kubelet.start()
    assert scene.first_list() == {"any-0": True}
    assert ("kubelet_internal_checkpoint" in scene.daemon.log()) == warns
