# SPDX-License-Identifier: Apache-2.0
"""nodeSelector and namespaceSelector, against the labels in a real API server."""
import json

import pytest

from harness import veth
from harness.api_node import NAME, STATUS
from harness.apiserver import NAMESPACES, NODES
from harness.control import encode, send
from harness.held_file import held_file
from harness.nri_node import interfaces
from harness.nri_wire import Refused
from harness.shell import wait_for


def pool_for(card, device):
    return {**veth.POOL, "selectors": {"ifNames": [device]},
            "nodeSelector": {"matchLabels": {"card": card}}}


def for_teams(policy):
    del policy["match"]["namespaces"]
    policy["match"]["namespaceSelector"] = {"matchLabels": {"team": "radio"}}
    return policy


def pools_of(node):
    return {name: device["pool"] for name, device in node.daemon.devices().items()}


def wait_pools(node, **expected):
    wait_for(lambda: pools_of(node) == expected, f"the pools to be {expected}")


def refusal(node, pod):
    node.daemon.wait_workload(pod.title, "failed")
    with pytest.raises(Refused) as refused:
        node.runtime.create_container(pod)
    return str(refused.value)


def write_file(node, name, content):
    (node.daemon.home / "conf.d").mkdir(exist_ok=True)
    (node.daemon.home / "conf.d" / name).write_text(json.dumps(content))


def test_pools_follow_the_nodes_labels_and_running_pods_keep_their_devices(node):
    kubelet = node.add_kubelet()
    node.label_node(card="a")
    node.begin(3, node.policy("fast"), pools=[pool_for("a", "dev0"), pool_for("b", "dev[12]")])
    wait_pools(node, dev0="fast")
    kubelet.wait_allocatable("vfplug.io/fast", 1)
    for name in "first", "second":
        kubelet.admit(f"ml/{name}", "vfplug.io/fast", 0)
    first = node.run("first", "fast")

    # An edit that nobody has asked to load stays out.
    loaded = node.daemon.config_file.read_text()
    node.daemon.config_file.write_text("broken: [")
    node.label_node(card=None)
    wait_for(lambda: "does not match" in node.daemon.status()["pools"][0].get("reason", ""),
             "the pool to close")
    node.daemon.config_file.write_text(loaded)
    second = node.run("second", "fast", state=None)
    assert 'needs pool "fast", but its nodeSelector does not match' in refusal(node, second)
    assert "its nodeSelector does not match" in node.daemon.ctl(
        "doctor", "--config", node.daemon.config_file, check=False).stdout
    assert "hold the configuration that is loaded" in node.daemon.ctl(
        "reload", "--dry-run").stdout

    node.label_node(card="b")
    node.daemon.wait_workload(second.title, "ready")
    kubelet.wait_allocatable("vfplug.io/fast", 1)
    assert list(interfaces(first)) == ["net1"]
    node.runtime.stop_pod(first)
    wait_pools(node, dev1="fast", dev2="fast")


def test_labels_that_change_during_a_reload_apply_to_the_new_files(node):
    node.label_node(card="a")
    node.begin(3, node.policy("fast"), pools=[pool_for("a", "dev0"), pool_for("b", "dev1")])
    wait_pools(node, dev0="fast")
    node.configure(node.policy("fast"), pools=[pool_for("a", "dev0"), pool_for("b", "dev2")])
    with held_file(node.daemon.home / "conf.d/held.yaml") as wait_opened:
        reload = send(node.daemon, encode("reload"))
        wait_opened()
        node.label_node(card="b")
        wait_for(lambda: '"b"' in (node.daemon.state_dir / "node.json").read_text(),
                 "the daemon to hear of the label")
    assert reload.answer()["ok"]
    wait_pools(node, dev2="fast")


def test_unknown_labels_decide_nothing_and_stored_ones_outlast_an_outage(node):
    rest = {**veth.POOL, "name": "rest"}
    write_file(node, "a.yaml", {
        "nodeSelector": {"matchExpressions": [{"key": "card", "operator": "NotIn", "values": "b"}]},
        "pools": [{**veth.POOL, "selectors": {"ifNames": ["dev0"]}}],
        "policies": [node.policy("fast")]})
    write_file(node, "b.yaml", {"pools": [rest]})
    node.access.cut()
    node.begin(2, pools=[])
    assert pools_of(node) == {"dev1": "rest"}
    pod = node.run("a", "fast", state=None)
    assert "the node's labels are not known" in refusal(node, pod)
    assert node.runtime.create_container(node.run("other", state=None)).is_empty()
    node.access.restore()
    node.daemon.wait_workload(pod.title, "ready")

    node.daemon.kill()
    node.access.cut()
    node.resume()
    wait_pools(node, dev0="fast", dev1="rest")
    node.run("b", "fast")
    node.label_node(card="b")
    node.access.restore()
    wait_for(lambda: [pool["name"] for pool in node.daemon.status()["pools"]] == ["rest"],
             "the file to be left out")
    assert [row["reason"] for row in node.daemon.status()["outdated"]] == ["removed"]


def test_labels_that_the_files_fail_with_are_reported_and_never_keep_the_daemon_down(node):
    for name in "a", "b":
        write_file(node, f"{name}.yaml", {"nodeSelector": {"matchLabels": {name: "yes"}},
                                          "policies": [node.policy("fast")]})
    node.begin(1)
    node.label_node(a="yes", b="yes")
    for _ in range(2):
        reason = wait_for(lambda: node.daemon.status()["config"].get("reason"), "the error")
        assert reason.startswith("with the node's labels") and "already defined" in reason
        node.daemon.stop()
        node.resume()
    node.label_node(b=None)
    wait_for(lambda: node.daemon.status()["config"]["ok"], "the error to end")
    node.run("a", "fast")


def test_a_deleted_node_has_no_labels(node):
    node.sources["api"] = node.api.access(NAME, certificate=True).source
    node.label_node(card="a")
    node.begin(1, node.policy("fast"), pools=[pool_for("a", "dev0")])
    wait_pools(node, dev0="fast")
    node.api.delete(f"{NODES}/{NAME}")
    wait_pools(node)
    assert not (node.daemon.state_dir / "node.json").exists()


def test_live_policies_rest_while_the_nodes_labels_are_unknown(node):
    node.sources["api"] = node.api.access(NAME, certificate=True).source
    for name in "a", "b":
        write_file(node, f"{name}.yaml", {
            "nodeSelector": {"matchLabels": {"card": name}},
            "policies": [{**node.policy(name, True), "name": "namesake"}]})
    node.label_node(card="b")
    node.begin(2)
    served, bare = node.run("served", "b"), node.run("bare", state=None)
    node.wait_annotation("served", "net1")
    node.api.delete(f"{NODES}/{NAME}")
    wait_for(lambda: node.daemon.log().count("applied the node's labels") == 2, "the deletion")
    node.label(bare, b=True)
    # The daemon has seen the label once it has undone a later edit.
    node.edit("served", annotations={STATUS: None})
    node.wait_annotation("served", "net1")
    node.api.add_node(NAME, {"card": "b"})
    node.wait_interfaces(bare, "net1")
    assert list(interfaces(served)) == ["net1"] and "released" not in node.daemon.log()


def test_a_running_pod_restarts_containers_while_its_namespace_cannot_be_checked(node):
    node.begin(1, for_teams(node.policy("fast")))
    pod = node.run("a", "fast", state=None)
    assert node.runtime.create_container(pod).is_empty()
    node.daemon.kill()
    node.access.cut()
    node.resume(pod)
    assert "cannot check" in node.daemon.wait_workload(pod.title, "failed")["reason"]
    assert node.runtime.create_container(pod).is_empty() and not interfaces(pod)
    assert "cannot check" in refusal(node, node.run("new", "fast", state=None))


def test_a_namespaces_labels_are_checked_or_the_pod_is_refused(node):
    node.begin(3, for_teams(node.policy("fast")), for_teams(node.policy("live", True, name="l0")))

    def explain():
        return node.daemon.ctl("explain", "--namespace=ml", "--label=fast=yes").stdout

    outside = node.run("outside", "fast", "live", state=None)
    assert node.runtime.create_container(outside).is_empty()
    assert 'the namespace\'s label "team" is absent' in explain()
    node.api.add_namespace("ml", {"team": "radio"})
    node.wait_interfaces(outside, "l0")
    assert "The workload would get" in explain()
    inside = node.run("inside", "fast")

    node.daemon.kill()
    node.access.cut()
    node.resume(outside, inside)
    pod = node.run("unchecked", "fast", state=None)
    assert 'cannot check the namespaceSelector of policy "fast"' in refusal(node, pod)
    assert node.runtime.create_container(node.run("plain", state=None)).is_empty()
    node.wait_interfaces(outside, "l0")
    # A restart spares the test the client's backoff.
    node.daemon.kill()
    node.access.restore()
    node.resume(outside, inside, pod)
    node.wait_interfaces(pod, "net1")
    node.runtime.stop_pod(pod)

    # What an outage has hidden counts before any pod that waits for its end.
    node.access.cut()
    wait_for(lambda: "cannot check the namespaceSelector" in explain(), "the outage to show")
    waiting = node.run("waiting", "fast", state="failed")
    assert list(interfaces(outside)) == ["l0"]
    node.api.add_namespace("ml")
    node.access.restore()
    node.wait_interfaces(outside)
    assert not interfaces(waiting) and node.runtime.create_container(waiting).is_empty()
    assert list(interfaces(inside)) == ["net1"]
    assert node.daemon.status()["outdated"] == [
        {"workload": "ml/inside", "policy": "fast", "reason": "unmatched"}]


def test_the_admission_policies_go_by_namespace_labels_and_all_nodes_pools(node):
    node.sources["kubelet"] = True
    node.configure(for_teams(node.policy("fast", True)),
                   pools=[pool_for("a", "dev0"), pool_for("b", "dev1")])
    printed = node.daemon.ctl("admission-policy", "--config", node.daemon.config_file)
    assert "past any quota" in printed.stderr
    node.api.add_namespace("radio", {"team": "radio"})
    slot = {"vfplug.io/fast": "1"}

    def admit(namespace, **resources):
        status, pod = node.api.request("POST", f"{NAMESPACES}/{namespace}/pods?dryRun=All", {
            "metadata": {"name": "a", "labels": {"fast": "yes"}},
            "spec": {"containers": [{"name": "main", "image": "none", "resources": resources}]}})
        return pod["spec"]["containers"][0]["resources"].get("limits") if status == 201 else status

    node.api.kubectl("create", "--validate=false", "--filename=-", stdin=printed.stdout)
    try:
        wait_for(lambda: admit("radio") == slot, "the mutating policy")
        wait_for(lambda: admit("ml", limits=slot) == 403, "the validating policy")
        assert admit("ml") is None
        assert admit("radio", limits=slot) == slot
    finally:
        node.api.kubectl("delete", "--wait=false", "--filename=-", stdin=printed.stdout)
