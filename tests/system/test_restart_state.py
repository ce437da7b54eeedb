# SPDX-License-Identifier: Apache-2.0
"""What a restart must not forget: a detach, and that a workload is degraded."""
import json
import shutil
from contextlib import closing
from pathlib import Path
from typing import Iterator

import pytest

from harness.daemon import ROOT, Daemon
from harness.net import Namespaces, ip, links
from harness.nri_node import Node, interfaces
from harness.shell import wait_for
from harness.veth import Wire, config, policy

NAMED = config({**policy(), "match": {"namespaces": ["_local"], "matchExpressions": [
    {"key": "vfplug.io/netns", "operator": "Exists"}]}},
    sources={"nri": False, "namedNetns": {"names": ["lab-*"]}})


@pytest.fixture
def node(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> Iterator[Node]:
    with closing(Node(daemon, wire, namespaces)) as made:
        yield made


def files(daemon: Daemon) -> list[Path]:
    return sorted(daemon.runtime_dir.glob("workloads/*"))


def test_a_detached_pod_stays_so_until_it_ends(node):
    node.start(devices=3)
    detached = node.ready_pod("a")
    node.daemon.ctl("detach", detached.title)
    node.daemon.kill()
    node.runtime.stop()
    later = node.pod("b")

    node.daemon.start()
    node.runtime.start([], [detached, later])

    node.daemon.wait_workload(later.title, "ready")
    assert list(node.daemon.workloads()) == [later.title]
    assert interfaces(detached) == {}
    assert node.runtime.create_container(detached).is_empty()
    for pod in detached, later:
        node.runtime.stop_pod(pod)
    node.wait_clean()
    assert files(node.daemon) == []


@pytest.mark.parametrize("point", [None, "release/move"])
def test_a_detached_namespace_stays_so_until_it_is_made_anew(daemon, wire, namespaces, point):
    wire.plug_many(2)
    daemon.start(NAMED)
    namespaces.add("lab-1")
    daemon.wait_workload("_local/lab-1", "ready")
    if point:
        daemon.set_faults(f"kill {point}")
    daemon.ctl("detach", "lab-1", check=not point)
    daemon.kill()
    daemon.set_faults()
    namespaces.add("lab-2")

    daemon.start()

    daemon.wait_workload("_local/lab-2", "ready")
    wait_for(lambda: links("lab-1") == {}, "the device to leave")
    assert list(daemon.workloads()) == ["_local/lab-2"]
    daemon.stop()
    namespaces.delete("lab-1")
    namespaces.add("lab-1")
    daemon.start()
    daemon.wait_workload("_local/lab-1", "ready")
    wait_for(lambda: len(files(daemon)) == 2, "a file for each workload")


def test_a_pod_whose_container_lacks_its_edits_is_degraded_before_the_runtime_is_back(node):
    node.start()
    pod = node.ready_pod("a")
    node.runtime.stop()
    node.runtime.start([pod], [])
    before = node.daemon.wait_workload(pod.title, "degraded")
    node.runtime.stop()

    node.daemon.kill()
    node.daemon.start()

    assert node.daemon.workloads()[pod.title] == before


def test_a_workload_is_degraded_while_its_lost_link_is_looked_for(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    ip("link del net1", "a")
    reason = daemon.wait_workload("_local/a", "degraded", 60)["reason"]
    wait_for(lambda: "is lost" in files(daemon)[0].read_text(), "the reason to be stored")
    daemon.kill()
    # It comes back under the daemon's hands, which are slow.
    wire.plug("dev0")
    daemon.set_faults("pause attach/move")

    daemon.start()

    wait_for((daemon.runtime_dir / "paused").exists, "the daemon to pause")
    workload = daemon.workloads()["_local/a"]
    assert (workload["state"], workload["reason"]) == ("degraded", reason)
    daemon.set_faults()
    daemon.wait_workload("_local/a", "ready")


@pytest.mark.parametrize("change", [
    lambda file: "{",
    lambda file: json.dumps({**file, "version": 99}),
    lambda file: json.dumps({**file, "policies": 3}),
    lambda file: json.dumps({**file, "detached": True, "boot_id": "another"}),
    lambda file: json.dumps({**file, "detached": True, "tokens": ["older"]}),
    lambda file: json.dumps({**file, "policies": ["other", "other"]}),
    lambda file: json.dumps({**file, "policies": file["policies"][:1]}),
    lambda file: json.dumps({**file, "policies": file["policies"] * 2}),
], ids=["cut", "newer", "type", "boot", "older than the lease", "other policies", "fewer policies",
        "more policies"])
def test_a_file_that_does_not_fit_costs_no_device(daemon, wire, namespaces, change):
    wire.plug_many(2)
    daemon.start(config(policy(count=2)))
    daemon.attach(namespaces.add("a"), "net=fast")
    before = daemon.workloads()
    daemon.stop()
    file, = files(daemon)
    stored = json.loads(file.read_text())
    file.write_text(change(stored))

    daemon.start()

    wait_for(lambda: file.exists() and json.loads(file.read_text()) == stored, "a new file")
    assert daemon.workloads() == before
    assert list(links("a")) == ["net1", "net2"]


@pytest.mark.parametrize("what", ["directory", "path"])
def test_files_that_cannot_be_used_do_not_stop_the_daemon(daemon, wire, namespaces, what):
    wire.plug_many(2)
    daemon.start(NAMED)
    for name in "lab-1", "lab-2":
        namespaces.add(name)
        daemon.wait_workload(f"_local/{name}", "ready")
    daemon.ctl("detach", "lab-1")
    daemon.stop()
    directory = daemon.runtime_dir / "workloads"
    if what == "directory":
        shutil.rmtree(directory)
        directory.touch()
    for file in files(daemon):
        stored = json.loads(file.read_text())
        stored["owner"]["anchor_path"] = "/" + "x" * 300
        file.write_text(json.dumps(stored))

    daemon.start()

    assert daemon.workloads()["_local/lab-2"]["state"] == "ready"
    assert list(links("lab-2")) == ["net1"]


def test_a_half_written_file_is_removed(daemon):
    (daemon.runtime_dir / "workloads").mkdir(parents=True)
    (daemon.runtime_dir / "workloads/7.json.tmp").write_text("{")

    daemon.start(config())

    assert files(daemon) == []


def test_the_released_format_keeps_a_namespace_detached(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(NAMED)
    namespaces.add("lab-1")
    daemon.wait_workload("_local/lab-1", "ready")
    daemon.ctl("detach", "lab-1")
    daemon.stop()
    file, = files(daemon)
    now = json.loads(file.read_text())
    sample, = ROOT.glob("tests/formats/1/detached/workloads/*.json")
    old = json.loads(sample.read_text())
    old["boot_id"] = now["boot_id"]
    old["owner"]["netns_cookie"] = now["owner"]["netns_cookie"]
    file.write_text(json.dumps(old))
    namespaces.add("lab-2")

    daemon.start()

    daemon.wait_workload("_local/lab-2", "ready")
    assert list(daemon.workloads()) == ["_local/lab-2"]
