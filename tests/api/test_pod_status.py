# SPDX-License-Identifier: Apache-2.0
"""The network-status annotation and the Events of pods."""
import json

from harness.api_node import NAME, STATUS
from harness.apiserver import NAMESPACES
from harness.net import ip
from harness.nri_node import interfaces
from harness.shell import wait_for

MULTUS = [{"name": "cbr0", "interface": "eth0", "ips": ["10.244.0.5"], "default": True, "dns": {}}]


def test_the_annotation_has_the_files_entries_beside_those_of_multus(node):
    node.begin(1, node.policy("fast"))
    pod = node.create("a", "fast", annotations={STATUS: json.dumps(MULTUS)})
    node.runtime.run_pod(pod)
    merged = node.wait_annotation("a", "eth0", "net1")
    own, = node.runtime.create_container(pod).network_status()
    assert merged == [*MULTUS, {**own, "vfplug": True}]
    assert [f"{own['ips'][0]}/24"] == interfaces(pod)["net1"]

    event = node.wait_event("a", "Attached")
    assert event["note"] == f"attached net1 on network fast with {own['ips'][0]}"
    assert (event["regarding"]["uid"], event["reportingInstance"]) == (pod.uid, NAME)
    assert event["note"] in node.api.kubectl("--namespace=ml", "describe", "pod", "a")

    # Multus writes the annotation whole.
    node.edit("a", annotations={STATUS: json.dumps(MULTUS)})
    assert node.wait_annotation("a", "eth0", "net1") == merged
    node.edit("a", annotations={STATUS: "[{broken"})
    wait_for(lambda: node.annotation_text("a") != "[{broken", "the annotation to be mended")
    node.wait_annotation("a", "net1")
    # A parser would need 60 MB for this one.
    node.edit("a", annotations={STATUS: json.dumps([{}] * 60000)})
    wait_for(lambda: len(node.annotation("a")) == 1, "the huge annotation to be replaced")
    node.edit("a", annotations={STATUS: json.dumps(MULTUS)})
    node.wait_annotation("a", "eth0", "net1")

    # What was taken back while the daemon was down goes too.
    node.daemon.kill()
    node.namespaces.delete("a")
    node.resume()
    assert node.wait_annotation("a", "eth0") == MULTUS


def test_events_tell_of_refusal_degradation_and_recovery_and_fold_repeats(node):
    node.begin(1, node.policy("fast"))
    first = node.run("first", "fast")
    second = node.run("second", "fast", state="failed")
    refusal = node.wait_event("second", "AttachFailed")
    assert refusal["type"] == "Warning" and "held by ml/first" in refusal["note"]
    node.wait_annotation("first", "net1")
    node.runtime.stop_pod(first)
    node.wait_event("second", "Recovered")
    node.wait_annotation("first")

    node.runtime.create_container(second)
    ip("link set port0 down", "wire")
    assert "net1 has no carrier" in node.wait_event("second", "Degraded")["note"]
    ip("link set port0 up", "wire")
    node.wait_event("second", "Recovered", 2)

    # A restart is no news, but the end of what was wrong before it is.
    ip("link set port0 down", "wire")
    node.wait_event("second", "Degraded", 2)
    node.daemon.stop()
    node.resume(second)
    ip("link set port0 up", "wire")
    node.wait_event("second", "Recovered")
    node.daemon.ctl("detach", second.title)
    node.wait_event("second", "Detached")
    reasons = [event["reason"] for event in node.events("second")]
    assert reasons == ["AttachFailed", "Attached", "Recovered", "Degraded", "Recovered", "Detached"]
    assert [event["reason"] for event in node.events("first")] == ["Attached"]


def test_no_pod_waits_for_the_api_and_a_namesake_gets_nothing_of_its_predecessor(node):
    node.begin(3, node.policy("fast"))
    node.run("probe", "fast")
    node.wait_annotation("probe", "net1")
    kept, replaced = node.create("kept", "fast"), node.create("replaced", "fast")
    node.access.freeze()
    for pod in kept, replaced:
        node.runtime.run_pod(pod)
        node.daemon.wait_workload(pod.title, "ready")
        assert node.runtime.create_container(pod).network_status()
    node.api.delete(f"{NAMESPACES}/ml/pods/replaced")
    node.api.add_pod("ml", "replaced", NAME)
    assert not node.annotation("kept") and not node.events("kept")
    node.access.restore()
    node.wait_annotation("kept", "net1")
    node.wait_event("kept", "Attached")
    assert node.wait_event("replaced", "Attached")["regarding"]["uid"] == replaced.uid
    assert not node.annotation("replaced")


def test_a_note_is_cut_to_what_the_server_takes(node):
    node.begin(1, node.policy("fast", podRequest={"allow": ["mac"]}))
    pod = node.create("a", "fast", annotations={
        "vfplug.io/request": json.dumps([{"\u20ac\u202e" * 300: 1}])})
    node.runtime.run_pod(pod)
    note = node.wait_event("a", "AttachFailed")["note"]
    assert "refuses annotation" in note and "\u202e" not in note and len(note.encode()) <= 1024
