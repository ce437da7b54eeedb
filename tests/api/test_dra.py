# SPDX-License-Identifier: Apache-2.0
"""sources.dra, with the real API server and scheduler, a played kubelet and veth links."""
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from harness import apiserver, veth
from harness.api_node import NAME
from harness.apiserver import NODES, SLICES
from harness.containerd import NRI_SOCKET, Containerd
from harness.disk import NO_SPACE, full, small
from harness.dra import CDI_DEVICE, CLAIMS, PODS, Dra, request, results
from harness.net import ip, links
from harness.nri_node import interfaces
from harness.nri_wire import Refused, field
from harness.shell import wait_for


@pytest.fixture
def dra(node):
    return Dra(node)


def on(link):
    return f'device.attributes["vfplug.io"].pf == "{link}"'


def wait_status(dra, name, reason):
    return wait_for(lambda: (devices := dra.claim(name)["status"].get("devices")) and all(
        re.fullmatch(reason, each["conditions"][0]["reason"]) for each in devices) and devices,
        f"the status of {name} to say {reason}")


def test_the_scheduler_places_claims_in_both_shapes_and_across_a_change(dra):
    dra.api.start_controllers()
    dra.begin(3, "auto", dra.node.policy("fast"), dra.node.policy("two", count=2))
    offered = dra.wait_offered("nic-dev0", "nic-dev1", "nic-dev2")
    assert offered["nic-dev1"]["attributes"]["pool"] == {"string": "fast"}
    assert "the API server is v1.34" in dra.daemon.status()["dra"]["reason"]
    assert "the shape perVf" in dra.daemon.ctl("status").stdout
    assert "does not add up bandwidth: the API server is v1.34" in dra.daemon.ctl(
        "doctor", "--config", dra.daemon.config_file, check=False).stdout

    dra.submit("first", request(selector=on("dev1")))
    first_claim = dra.wait_scheduled("first")
    first = dra.run(first_claim)
    assert dra.held(first) == {"net1": "dev1"}
    entry, = wait_status(dra, "first", "Attached")
    assert entry["networkData"] == {
        "interfaceName": "net1", "ips": interfaces(first)["net1"],
        "hardwareAddress": links(first.netns)["net1"]["address"]}
    assert dra.offered() == offered

    # The scheduler does not count the old shape's claim in the new one.
    dra.source["shape"] = "shared"
    dra.node.configure(dra.node.policy("fast"), dra.node.policy("two", count=2))
    dra.daemon.ctl("reload")
    assert dra.wait_offered("pf-dev0", "pf-dev2")["pf-dev0"]["allowMultipleAllocations"]
    dra.submit("pair", request("net2", on("dev0")), request("other"), labels=["two"])
    pair_claim = dra.wait_scheduled("pair")
    pair = dra.run(pair_claim)
    assert dra.held(pair) == {"net1": "dev2", "net2": "dev0"}
    assert {each["shareID"]: each["networkData"]["interfaceName"]
            for each in wait_status(dra, "pair", "Attached")} == {
        each["shareID"]: "net2" if each["request"] == "net2" else "net1"
        for each in results(pair_claim)}

    dra.submit("late")
    wait_for(lambda: "cannot allocate all claims" in json.dumps(
        dra.api.get(f"{PODS}/late")["status"]), "the scheduler to give its reason")
    dra.end(first, first_claim)
    assert "pf-dev1" in dra.offered()
    late_claim = dra.wait_scheduled("late")
    late = dra.run(late_claim)
    assert dra.held(late) == {"net1": "dev1"}
    dra.end(late, late_claim)
    dra.end(pair, pair_claim)
    assert dra.stored() == []
    dra.node.wait_clean()


def test_what_cannot_be_had_leaves_the_slices_and_running_pods_stay(dra):
    local = {**veth.policy("local"), "match": {"namespaces": ["_local"]}}
    dra.begin(3, "perVf", dra.node.policy("fast"), local)
    everything = ("nic-dev0", "nic-dev1", "nic-dev2")
    dra.wait_offered(*everything)
    claim = dra.allocate("a", "nic-dev1")
    pod = dra.run(claim)
    with closing(dra.kubelet.health()) as health:
        assert next(health) == {"nic-dev1": True}
        dra.daemon.ctl("cordon", "fast")
        dra.wait_offered()
        assert list(interfaces(pod)) == ["net1"]
        dra.daemon.ctl("uncordon", "fast")
        dra.wait_offered(*everything)
        ip("link set port1 down", veth.Wire.NETNS)
        assert {"nic-dev1": False} in health
        ip("link set port1 up", veth.Wire.NETNS)
        assert {"nic-dev1": True} in health

    # A kubelet that starts deletes them, and anybody may edit one.
    dra.api.delete(SLICES)
    dra.wait_offered(*everything)
    dra.api.patch(f"{SLICES}/vfplug.{NAME}.fast.dev0", {"spec": {"devices": [{"name": "other"}]}})
    dra.wait_offered(*everything)
    owner, = dra.api.items(SLICES)[0]["metadata"]["ownerReferences"]
    assert owner["uid"] == dra.api.get(f"{NODES}/{NAME}")["metadata"]["uid"]

    # A workload that cannot have a claim leaves alone what one has.
    assert dra.kubelet.prepare(dra.allocate("b", "nic-dev0")) == ""
    assert dra.daemon.status()["unused_slots"] == [{"pod": "ml/b", "pool": "fast", "slots": 1}]
    dra.daemon.attach(dra.node.namespaces.add("one"))
    dra.wait_offered("nic-dev0", "nic-dev1")
    refusal = dra.daemon.attach(dra.node.namespaces.add("two"), check=False).stderr
    assert "kept for the claim of ml/b" in refusal

    # The scheduler learns of a quarantine before it learns that the claim has ended.
    dra.daemon.set_faults("fail release/move")
    dra.node.runtime.stop_pod(pod)
    assert dra.kubelet.unprepare(claim) == ""
    assert dra.daemon.devices()["dev1"]["state"] == "quarantined"
    assert sorted(dra.offered()) == ["nic-dev0"]
    dra.daemon.set_faults()
    dra.daemon.ctl("repair")
    dra.wait_offered("nic-dev0", "nic-dev1")


def test_a_pool_is_offered_one_way_only(dra):
    plugin = dra.node.add_kubelet()
    pools = [{**veth.POOL, "name": "old", "dra": False, "selectors": {"ifNames": ["dev0"]}},
             veth.POOL]
    policies = dra.node.policy("fast"), dra.node.policy("old", pool="old")
    del dra.source["dir"]
    plugin.pods = {"ml/plain": {}, "ml/bare": {}}
    dra.begin(2, "perVf", *policies, pools=pools)
    dra.wait_offered("nic-dev1")
    wait_for(lambda: list(plugin.plugins) == ["vfplug.io/old"], "the device plugin")
    dra.node.run("plain", "old")
    with pytest.raises(Refused, match="needs a claim on a device of pool fast, and the pod has no"):
        dra.node.runtime.create_container(dra.node.run("bare", "fast", state="failed"))

    dra.node.sources["dra"] = False
    dra.node.configure(*policies, pools=pools)
    dra.daemon.ctl("reload")
    dra.wait_offered()
    wait_for(lambda: "vfplug.io/fast" in plugin.plugins, "the device plugin to take over")
    dra.daemon.wait_workload("ml/bare", "ready")


def test_a_reload_that_moves_a_pool_keeps_no_device_idle(dra):
    def move(**pool):
        dra.node.configure(dra.node.policy("fast"), pools=[{**veth.POOL, **pool}])
        dra.daemon.ctl("reload")

    plugin = dra.node.add_kubelet()
    del dra.source["dir"]
    plugin.pods = {"ml/a": {}, "ml/b": {}}
    dra.begin(2, "perVf")
    claim = dra.allocate("a", "nic-dev1")
    assert dra.kubelet.prepare(claim) == ""
    move(dra=False)
    dra.wait_offered()
    assert dra.held(dra.run(claim)) == {"net1": "dev1"}

    # This pod can no longer use its slot, and the scheduler sees the device as free.
    plugin.wait_allocatable("vfplug.io/fast", 1)
    plugin.admit("ml/slot", "vfplug.io/fast", 1)
    move()
    dra.wait_offered("nic-dev0", "nic-dev1")
    assert dra.held(dra.run(dra.allocate("b", "nic-dev0"))) == {"net1": "dev0"}


def test_a_claim_is_no_permission(dra):
    elsewhere = dra.node.policy("theirs")
    elsewhere["match"]["namespaces"] = ["other"]
    selective = dra.node.policy("selective")
    selective["match"]["namespaceSelector"] = {"matchLabels": {"team": "x"}}
    dra.begin(1, "perVf", dra.node.policy("fast"), dra.node.policy("two", count=2), elsewhere,
              selective)
    prepare = dra.kubelet.prepare
    assert "no policy gives pool fast" in prepare(dra.allocate("a", "nic-dev0", labels=["theirs"]))
    assert "no policy gives pool fast" in prepare(dra.allocate("b", "nic-dev0", labels=[]))
    assert "host's network" in prepare(dra.allocate("c", "nic-dev0", hostNetwork=True))
    assert "container setup does not name it" in prepare(dra.allocate(
        "d", "nic-dev0", initContainers=[{"name": "setup", "image": "none"}]))
    claim = dra.allocate("e", "nic-dev0")
    assert "another claim" in prepare({**claim, "metadata": {**claim["metadata"], "uid": "../x"}})
    assert "not found" in prepare({**claim, "metadata": {**claim["metadata"], "name": "none"}})
    claim["status"]["reservedFor"].append({"resource": "pods", "name": "f", "uid": "f"})
    assert "reserved for 2 pods" in prepare(dra.api.must("PUT", f"{CLAIMS}/e/status", claim))
    assert dra.kubelet.unprepare(claim) == ""
    assert dra.stored() == []

    short = dra.run(dra.allocate("short", "nic-dev0", labels=["two"]), "failed")
    assert "net2 of policy \"two\" needs a claim" in wait_status(
        dra, "short", "AttachFailed")[0]["conditions"][0]["message"]
    assert interfaces(short) == {}

    assert prepare(dra.allocate("g", "nic-dev0", labels=["selective"])) == ""
    pod = dra.sandbox("g")
    dra.node.runtime.run_pod(pod)
    wait_for(lambda: pod.title not in dra.daemon.workloads(), "the namespace's labels")
    code, message = dra.hook(pod).result()
    assert code == 1 and "has a claim and no interfaces" in message


def test_claims_survive_a_kill_at_each_step_a_full_disk_and_a_reboot(dra):
    dra.begin(2, "perVf")
    claim = dra.allocate("a", "nic-dev1")

    def kill_at(point, call):
        dra.daemon.set_faults(f"kill {point}")
        with pytest.raises(OSError):
            call(claim)
        dra.daemon.wait_exit()
        dra.daemon.set_faults()
        dra.resume()

    folder = dra.daemon.runtime_dir / "claims"
    with small(folder), full(folder):
        assert NO_SPACE in dra.kubelet.prepare(claim)
        assert dra.stored() == ["ballast"] and dra.daemon.status()["dra"]["claims"] == []
    for step in "read", "store", "answer":
        kill_at(f"prepare/{step}", dra.kubelet.prepare)
    assert dra.daemon.status()["dra"]["claims"] == [
        {"name": "a", "pod": "ml/a", "devices": ["nic-dev1"]}]

    # The kubelet does not prepare again for a daemon that comes back.
    assert dra.kubelet.prepare(claim) == ""
    dra.daemon.kill()
    pod = dra.sandbox("a")
    code, message = dra.hook(pod).result()
    assert code == 1 and "no answer from vfplugd" in message
    dra.resume(pod)
    wait_for(lambda: interfaces(pod).get("net1"), "the interface")
    assert dra.held(pod) == {"net1": "dev1"}
    code, message = dra.hook(pod).result()
    assert code == 1 and "lacks its variables" in message
    assert dra.hook(pod, dra.node.runtime.create_container(pod).annotations).result() == (0, "")

    # A kubelet that comes back does, and needs no API for it.
    dra.kubelet.start()
    dra.node.access.cut()
    assert dra.kubelet.prepare(claim) == ""
    dra.node.access.restore()

    # A reboot empties /run. The claim waits for the runtime.
    dra.node.runtime.stop_pod(pod)
    dra.node.wait_clean()
    dra.daemon.kill()
    dra.node.runtime.stop()
    for path in dra.daemon.runtime_dir, dra.cdi_dir:
        shutil.rmtree(path)
    dra.daemon.start()
    dra.kubelet.start()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(dra.kubelet.prepare, claim)
        dra.wait_offered("nic-dev0", "nic-dev1")
        wait_for(lambda: dra.daemon.status()["dra"]["published"], "the slices to be written")
        assert not answer.done()
        dra.node.runtime.start()
        assert answer.result() == ""
    dra.node.runtime.run_pod(pod)
    dra.daemon.wait_workload(pod.title, "ready")
    assert dra.held(pod) == {"net1": "dev1"}

    dra.node.runtime.stop_pod(pod)
    for step in "remove", "answer":
        kill_at(f"unprepare/{step}", dra.kubelet.unprepare)
    assert dra.kubelet.unprepare(claim) == ""
    assert dra.stored() == []
    dra.node.wait_clean()


def test_containerd_starts_no_container_that_the_daemon_has_not_vouched_for(dra):
    with closing(Containerd()) as containerd:
        dra.source.update(shape="perVf", cdiDir=str(containerd.home / "cdi"))
        dra.node.sources["nri"] = {"socket": str(NRI_SOCKET)}
        dra.node.plug(1)
        dra.node.configure(dra.node.policy("fast"))
        dra.daemon.start()
        dra.kubelet.start()
        containerd.start()
        claim = dra.allocate("a", "nic-dev0")
        assert dra.kubelet.prepare(claim) == ""

        dra.daemon.kill()
        pod = containerd.run_pod("a", {"fast": "yes"}, uid=claim["status"]["reservedFor"][0]["uid"])
        with pytest.raises(Refused, match="no answer from vfplugd"):
            containerd.start_container(pod, CDI_DEVICE)
        made_meanwhile = containerd.create_container(pod, CDI_DEVICE)
        dra.daemon.start()
        dra.kubelet.start()
        wait_status(dra, "a", "Attached|Degraded")
        with pytest.raises(Refused, match="lacks its variables"):
            containerd.call("RuntimeService/StartContainer", field(1, made_meanwhile))

        container = containerd.start_container(pod, CDI_DEVICE)
        network, = containerd.network_status(container)
        assert network["ips"][0] in containerd.exec(container, "ip address show net1")
        containerd.exec(container, "ping -c1 -w10 192.0.2.254")
        wait_status(dra, "a", "Attached")
        containerd.remove_pod(pod.id)
        assert dra.kubelet.unprepare(claim) == ""
        dra.node.wait_clean()


def test_claims_follow_the_cluster_where_the_kubelet_says_nothing(dra):
    dra.begin(3, "perVf")
    _, reused, moved = claims = [dra.allocate(name, f"nic-dev{i}") for i, name in enumerate("abm")]
    assert [dra.kubelet.prepare(claim) for claim in claims] == ["", "", ""]
    dra.api.delete(f"{CLAIMS}/a")
    results(moved)[0]["pool"] = "elsewhere/fast/dev2"
    emptied = dra.api.must("PUT", f"{CLAIMS}/m/status", {**moved, "status": {}})
    dra.api.must("PUT", f"{CLAIMS}/m/status", {**emptied, "status": moved["status"]})
    successor = dra.node.run("c", "fast", state="failed")
    reused["status"]["reservedFor"] = [{"resource": "pods", "name": "c", "uid": successor.uid}]
    dra.api.must("PUT", f"{CLAIMS}/b/status", reused)
    wait_for(lambda: [each["pod"] for each in dra.daemon.status()["dra"]["claims"]] == ["ml/c"],
             "the claims to be read again")
    with suppress(Refused):
        dra.node.runtime.create_container(successor)
    dra.daemon.wait_workload(successor.title, "ready")
    assert dra.held(successor) == {"net1": "dev1"}
    assert dra.stored() == [f"{reused['metadata']['uid']}.json"]


def test_a_certificate_may_write_a_claims_status_from_1_36(dra):
    """Only a service account counts as associated with a node there."""
    review = dra.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
        "user": f"vfplug:node:{NAME}", "groups": ["vfplug:nodes"],
        "resourceAttributes": {"group": "resource.k8s.io", "resource": "resourceclaims",
                               "subresource": "driver", "name": "vfplug.io", "namespace": "ml",
                               "verb": "arbitrary-node:patch"}}})
    assert review["status"]["allowed"]


def test_without_the_feature_gate_even_a_forced_shape_falls_back(dra, monkeypatch):
    dra.api.stop()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(apiserver, "DRA_GATES", "DRAConsumableCapacity=false")
            dra.api.start()
        dra.begin(1, "shared")
        dra.wait_offered("nic-dev0")
        assert "DRAConsumableCapacity off" in dra.daemon.status()["dra"]["reason"]
        dra.run(dra.allocate("a", "nic-dev0"))
        wait_status(dra, "a", "Attached")
    finally:
        dra.api.stop()
