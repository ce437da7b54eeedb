# SPDX-License-Identifier: Apache-2.0
"""Live policies: interfaces that follow the labels of running pods."""
import json
from contextlib import closing

import pytest

from harness import veth
from harness.api_node import NAME
from harness.containerd import NRI_SOCKET, Containerd
from harness.daemon import sample
from harness.net import ip, links
from harness.nri_node import interfaces
from harness.shell import run, wait_for


def state_of(pod, name):
    """What would show if the interface had been touched."""
    link = links(pod.netns)[name]
    return (link["ifindex"], link["address"], interfaces(pod)[name],
            ip(f"-4 route show table all dev {name}", pod.netns),
            run("ip", "netns", "exec", pod.netns, "cat",
                f"/sys/class/net/{name}/carrier_changes").stdout)


def test_labels_add_and_take_back_interfaces_and_leave_the_others_alone(node):
    node.begin(4, node.policy("one", True, sourceRouting=True), node.policy("fixed"),
               node.policy("two", True, count=2, sourceRouting=True), node.policy("other"))
    pod = node.run("a", "one", "fixed")
    container = node.runtime.create_container(pod)
    fixed, rules = state_of(pod, "net2"), ip("rule", pod.netns)

    node.label(pod, two=True, fixed=False, other=True)
    node.wait_interfaces(pod, "net1", "net2", "net3", "net4")
    added = state_of(pod, "net3")
    node.label(pod, one=False)
    node.wait_interfaces(pod, "net2", "net3", "net4")
    node.wait_annotation("a", "net2", "net3", "net4")
    assert [entry["interface"] for entry in container.network_status()] == ["net2", "net3", "net4"]
    assert node.wait_event("a", "Detached")["note"] == "took back net1 on network fast"

    # The runtime still reports the label `one`, and knows nothing of `two`.
    node.daemon.kill()
    node.access.cut()
    node.resume(pod)
    assert not node.runtime.create_container(pod).hooks
    node.daemon.wait_workload(pod.title, "ready")
    node.wait_interfaces(pod, "net2", "net3", "net4")
    assert state_of(pod, "net3") == added
    node.label(pod, one=True, two=False)
    node.access.restore()
    node.wait_interfaces(pod, "net1", "net2")
    assert state_of(pod, "net2") == fixed
    assert len(ip("rule", pod.netns).splitlines()) == len(rules.splitlines())
    assert "outdated" not in node.daemon.status()
    node.runtime.stop_pod(pod)
    node.wait_clean()


def test_a_pod_whose_label_is_gone_gets_nothing_from_a_restart(node):
    node.begin(1, node.policy("live", True))
    pod = node.run("a", "live")
    node.label(pod, live=False)
    node.wait_clean()
    node.wait_annotation("a")
    node.access.cut()
    for _ in range(2):
        node.daemon.kill()
        node.resume(pod)
        assert node.runtime.create_container(pod).is_empty()
        assert not node.daemon.workloads()
    node.label(pod, live=True)
    node.access.restore()
    node.wait_interfaces(pod, "net1")

    # Its container has rightly started without the variables.
    node.daemon.stop()
    node.resume(pod)
    wait_for(lambda: node.daemon.status()["sources"][0]["connected"], "the runtime")
    assert node.daemon.workloads()[pod.title]["state"] == "ready"
    node.runtime.stop_pod(pod)
    node.wait_clean()
    assert not list(node.daemon.runtime_dir.glob("workloads/*"))


@pytest.mark.parametrize("point", [
    "attach/move", "release/move",
    *(pytest.param(point, marks=pytest.mark.matrix) for point in (
        "attach/record", "attach/ipam", "attach/commit", "release/ipam", "release/record"))])
def test_a_kill_during_a_change_costs_no_other_interface(node, point):
    node.begin(3, node.policy("fixed"), node.policy("live", True, count=2))
    adding = point.startswith("attach")
    pod = node.run("a", "fixed", *([] if adding else ["live"]))
    node.runtime.create_container(pod)
    fixed = state_of(pod, "net1")
    node.daemon.set_faults(f"kill {point}")
    node.label(pod, live=adding)
    assert node.daemon.wait_exit() == -9
    node.daemon.set_faults()
    node.resume(pod)
    node.wait_interfaces(pod, "net1", *(["net2", "net3"] if adding else []))
    node.daemon.wait_workload(pod.title, "ready")
    assert state_of(pod, "net1") == fixed
    assert node.leased() == sorted(held for held, in interfaces(pod).values())
    node.runtime.stop_pod(pod)
    node.wait_clean()


def test_half_an_addition_is_undone_after_a_kill(node):
    policy = node.policy("live", True)
    policy["interfaces"].insert(0, {"pool": "fast"})
    node.begin(3, node.policy("fixed"), policy)
    pod = node.run("a", "fixed")
    fixed = state_of(pod, "net1")
    node.daemon.set_faults("pause attach/ipam")
    node.label(pod, live=True)
    node.wait_paused()
    node.daemon.kill()
    node.daemon.set_faults()
    node.access.cut()
    node.resume(pod)
    node.wait_interfaces(pod, "net1")
    assert state_of(pod, "net1") == fixed


def test_a_failed_addition_degrades_the_pod_and_is_tried_again(node):
    node.begin(3, node.policy("fixed"), node.policy("big", True, count=2),
               node.policy("small", True, name="small0"))
    holder, pod = node.run("holder", "fixed"), node.run("a", "fixed")
    fixed = state_of(pod, "net1")
    node.label(pod, big=True, small=True)
    node.wait_interfaces(pod, "net1", "small0")
    reason = node.daemon.wait_workload(pod.title, "degraded")["reason"]
    assert reason.startswith('cannot add the interfaces of policy "big": pool "fast" is exhausted')
    assert 'policy "big"' in node.wait_event("a", "Degraded")["note"]
    assert not node.runtime.create_container(pod).hooks

    node.daemon.set_faults("fail attach/commit")
    node.label(pod, small=False)
    node.runtime.stop_pod(holder)
    wait_for(lambda: "cannot attach" in node.daemon.workloads()[pod.title]["reason"], "the fault")
    node.daemon.set_faults()
    node.wait_event("a", "Recovered")
    node.wait_interfaces(pod, "net1", "net2", "net3")
    assert state_of(pod, "net1") == fixed


def test_built_in_addresses_come_and_go_with_the_label(node):
    node.label_node(card="a")
    ipam = {"type": "vfplug", "ranges": [[{"subnet": "192.0.2.0/25"}]]}
    node.begin(1, node.policy("live", True, ipam=ipam),
               pools=[{**veth.POOL, "nodeSelector": {"matchLabels": {"card": "a"}}}])
    pod = node.run("a", state=None)
    node.label(pod, live=True)
    entry, = node.wait_annotation("a", "net1")
    assert interfaces(pod) == {"net1": [f"{entry['ips'][0]}/25"]}
    node.label(pod, live=False)
    node.wait_clean()


def test_a_refused_pod_starts_once_its_label_is_gone(node):
    node.begin(0, node.policy("live", True))
    pod = node.run("a", "live", state="failed")
    node.wait_event("a", "AttachFailed")
    node.label(pod, live=False)
    node.wait_event("a", "Recovered")
    node.daemon.kill()
    node.resume(pod)
    assert node.runtime.create_container(pod).is_empty()


def test_what_needs_device_nodes_says_that_the_pod_must_restart(node):
    node.begin(2, node.policy("live", True), pools=[{**veth.POOL, "needVhostNet": True}])
    bare, served = node.run("bare", state=None), node.run("served", "live")
    node.label(bare, live=True)
    node.label(served, live=False)
    for pod in bare, served:
        assert "the pod must restart" in node.wait_event(pod.name, "Degraded")["note"]
    assert (list(interfaces(bare)), list(interfaces(served))) == ([], ["net1"])
    node.label(bare, live=False)
    node.label(served, live=True)
    for pod in bare, served:
        node.wait_event(pod.name, "Recovered")


def test_an_addition_reads_the_annotation_of_the_moment_and_a_dry_run_foretells_it(node):
    node.begin(1, node.policy("live"))
    pod = node.run("a", state=None)
    node.edit("a", labels={"live": ""},
              annotations={"vfplug.io/request": '[{"mac": "02:00:00:00:00:07"}]'})
    node.configure(node.policy("live", True, podRequest={"allow": ["mac"]}))
    changes = wait_for(lambda: json.loads(node.daemon.ctl(
        "reload", "--dry-run", "--json").stdout).get("live_changes"), "the label to be seen")
    assert changes == [{"workload": "ml/a", "policy": "live", "reason": "newly_matched"}]
    node.daemon.ctl("reload")
    node.wait_interfaces(pod, "net1")
    assert links("a")["net1"]["address"] == "02:00:00:00:00:07"

    node.configure(node.policy("other", True))
    assert "removed" in node.daemon.ctl("reload").stdout
    node.wait_interfaces(pod, "net1")


def test_require_request_counts_what_the_pod_has_already(node):
    kubelet = node.add_kubelet()
    node.begin(4, node.policy("fixed"), node.policy("live", True),
               pools=[{**veth.POOL, "requireRequest": True}])
    kubelet.wait_allocatable("vfplug.io/fast", 4)
    kubelet.admit("ml/tight", "vfplug.io/fast", 1)
    kubelet.admit("ml/roomy", "vfplug.io/fast", 2)
    tight, roomy = node.run("tight", "fixed"), node.run("roomy", "fixed")
    node.label(tight, live=True)
    node.label(roomy, live=True)
    node.wait_interfaces(roomy, "net1", "net2")
    assert 'holds 1, and needs "vfplug.io/fast: 2"' in node.daemon.wait_workload(
        tight.title, "degraded")["reason"]


def test_a_running_container_of_a_real_containerd_gets_and_loses_its_interface(node):
    node.sources["nri"] = {"socket": str(NRI_SOCKET)}
    node.plug(1)
    node.configure(node.policy("live", True))
    with closing(Containerd()) as containerd:
        containerd.start()
        node.daemon.start()
        wait_for(lambda: sample(node.daemon.metrics(), "vfplug_source_connected", source="nri"),
                 "the NRI connection")
        uid = node.api.add_pod("ml", "a", NAME)["metadata"]["uid"]
        pod = containerd.run_pod("a", {}, uid=uid)
        container = containerd.start_container(pod)
        node.edit("a", labels={"live": "yes"})
        entry, = node.wait_annotation("a", "net1")
        assert f"inet {entry['ips'][0]}/24" in containerd.exec(container, "ip address show net1")
        containerd.exec(container, "ping -c1 -w10 192.0.2.254")
        assert containerd.network_status(containerd.start_container(pod))[0]["ips"] == entry["ips"]

        node.daemon.kill()
        node.edit("a", labels={"live": None})
        node.daemon.start()
        node.wait_annotation("a")
        node.daemon.wait_all_free(1)
        assert "eth0" in containerd.exec(container, "ip link; ! ip link show net1")
