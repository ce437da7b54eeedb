# SPDX-License-Identifier: Apache-2.0
"""The CNI plugin and the networks annotation, with the calls of a runtime and of Multus played."""
import dataclasses
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Iterator

import pytest

from harness import veth
from harness.cni import Attachment, Failed, chained, delegated, primary_result
from harness.daemon import Daemon, sample
from harness.kubelet import Kubelet
from harness.net import Json, Namespaces, ip, ip_json, links
from harness.nri import Pod
from harness.nri_node import FAST, Node, interfaces
from harness.nri_wire import Refused
from harness.shell import run, wait_for

NETWORKS = "k8s.v1.cni.cncf.io/networks"
POLICIES = "vfplug.io/policies"
PLUGINS = Path("/usr/lib/cni")


def configured(node: Node, nri: bool = False, **sources: object) -> Json:
    ipam = {"type": "host-local", "dataDir": str(node.daemon.home / "ipam"),
            "ranges": [[{"subnet": "192.0.2.0/24"}]], "routes": [{"dst": "198.51.100.0/24"}]}

    def named(name: str, match: Json, **interface: object) -> Json:
        return {"name": name, "cni": True, "match": {"namespaces": ["ml"], **match},
                "interfaces": [{"pool": "fast", "ipam": ipam, **interface}]}

    config = veth.config(
        veth.policy("fast", ipam=ipam), named("storage", {}), named("pair", {}, count=2),
        named("both", {"matchLabels": {"net": "both"}}),
        named("open", {"networks": ["open-net", "shared/open-*"]},
              podRequest={"allow": ["mac", "addresses", "defaultRoute"]}),
        {**named("nodes", {}), "interfaces": [{"pool": "vhost"}]},
        metrics={"listen": [], "podLabels": ["app"]},
        sources={"cni": True, "nri": nri and {"socket": str(node.runtime.path)}, **sources})
    config["pools"].append({"name": "vhost", "mode": "hostDevice", "needVhostNet": True,
                            "selectors": {"ifNames": ["none"]}})
    return config


@pytest.fixture
def node(daemon: Daemon, wire: veth.Wire, namespaces: Namespaces) -> Iterator[Node]:
    with closing(Node(daemon, wire, namespaces)) as own:
        yield own


def start(node: Node, devices: int = 3, nri: bool = False) -> None:
    node.plug(devices)
    node.daemon.start(configured(node, nri))
    if nri:
        node.runtime.start()


def annotated(node: Node, name: str, key: str, value: object) -> Pod:
    text = value if isinstance(value, str) else json.dumps(value)
    return dataclasses.replace(node.pod(name, {}), annotations={key: text})


def refusal(attachment: Attachment, verb: str = "ADD") -> tuple[int, str]:
    with pytest.raises(Failed) as failure:
        attachment.call(verb)
    return failure.value.code, str(failure.value)


def indexes(pod: Pod) -> dict[str, int]:
    return {name: link["ifindex"] for name, link in links(pod.netns).items()}


def test_plugin_alone_knows_its_versions_and_refuses_bad_calls(daemon: Daemon) -> None:
    pod = Pod("a", "/run/netns/a", {})
    good = delegated(daemon, pod, "storage", version="1.1.0")
    assert good.but({"cniVersion": "0.4.0"}).call("VERSION") == {
        "cniVersion": "0.4.0", "supportedVersions": ["0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"]}
    assert good.call("VERSION", stdin="")["cniVersion"] == "1.1.0"
    for verb, bad, code, words in (
            ("ADD", good.but({"cniVersion": "0.2.0"}), 1, '"0.2.0"; ADD takes 0.3.0 to 1.1.0'),
            ("CHECK", good.but({"cniVersion": "0.3.1"}), 1, "CHECK takes 0.4.0"),
            ("GC", good.but({"cniVersion": "1.0.0"}), 1, "GC takes 1.1.0"),
            ("MOVE", good, 4, "CNI_COMMAND"),
            ("ADD", good.but(CNI_NETNS=""), 4, "CNI_NETNS is not set"),
            ("DEL", good.but(CNI_CONTAINERID=""), 4, "CNI_CONTAINERID is not set"),
            ("ADD", good.but({"policy": None}), 7, 'needs a "policy"'),
            ("ADD", good.but({"policy": 7}), 7, '"policy" must be'),
            ("ADD", good.but({"ipam": {"type": "dhcp"}}), 7, 'has "ipam"'),
            ("ADD", good.but({"vlan": 100}), 7, 'has "vlan"'),
            ("ADD", good.but({"runtimeDir": "run"}), 7, "absolute"),
            ("ADD", good.but({"prevResult": []}), 6, "prevResult"),
            ("ADD", good.but({"runtimeConfig": {"CNIDeviceInfoFile": f"{daemon.home}/x"}}), 7,
             "must be a file in /var/run/k8s.cni.cncf.io/devinfo/cni/"),
            ("ADD", good.but({"ipam": {}}), 11, "it is not running"),
            ("STATUS", good, 50, "it is not running")):
        found = refusal(bad, verb)
        assert found[0] == code and words in found[1], (verb, bad, found)
    with pytest.raises(Failed, match="not a JSON object"):
        good.call("ADD", stdin="{")

    # With the daemon down, a pod that asks for nothing starts, and every pod ends.
    plain = chained(daemon, pod, "1.1.0")
    assert plain.call("ADD") == primary_result(pod, "1.1.0")
    assert [plain.call(verb) for verb in ("STATUS", "CHECK", "DEL")] == [{}] * 3
    assert good.call("DEL") == good.but({"cniVersion": "9"}).call("DEL") == {}


def test_each_attachment_under_multus_comes_and_goes_alone(node: Node, daemon: Daemon) -> None:
    start(node)
    pod = node.pod("a", {})
    calls = [delegated(daemon, pod, "storage", name, version)
             for name, version in (("net1", "0.3.1"), ("net2", "1.0.0"), ("data", "1.1.0"))]
    results = [call.call("ADD") for call in calls]
    for number, (call, result) in enumerate(zip(calls, results), 2):
        name, version = call.variables["CNI_IFNAME"], call.config["cniVersion"]
        assert result == {
            "cniVersion": version, "routes": [{"dst": "198.51.100.0/24"}],
            "interfaces": [{"name": name, "mac": links("a")[name]["address"],
                            "sandbox": "/run/netns/a",
                            **({"mtu": 1500} if name == "data" else {})}],
            "ips": [{"address": f"192.0.2.{number}/24", "gateway": "192.0.2.1", "interface": 0,
                     **({"version": "4"} if name == "net1" else {})}]}
        assert interfaces(pod)[name] == [f"192.0.2.{number}/24"]
    run("ip", "netns", "exec", "a", "ping", "-c1", "-w10", "-I", "net1", "192.0.2.254")
    assert calls[1].call("ADD") == results[1]
    workload = daemon.workloads()["ml/a"]
    assert (workload["source"], workload["state"]) == ("cni", "ready")
    assert "outdated" not in daemon.status()
    assert sample(daemon.metrics(), "vfplug_attachment_info", pod="a", interface="data") == 1

    before = indexes(pod)
    calls[1].call("DEL")
    assert indexes(pod) == {name: before[name] for name in ("net1", "data")}
    assert node.leased() == ["192.0.2.2/24", "192.0.2.4/24"]
    assert "has no interface of network storage-net" in refusal(calls[1], "CHECK")[1]

    check = calls[2].but({"prevResult": results[2]})
    ip("link set data mtu 1400", "a")
    assert check.call("CHECK") == {}
    ip("address flush dev data", "a")
    assert refusal(check, "CHECK") == (999, "data lacks its address 192.0.2.4/24")
    ip("link set data down", "a")
    assert refusal(check, "CHECK") == (999, "data is down")

    for call in 2 * calls:
        call.call("DEL")
    assert links("a") == {}
    node.wait_clean()
    assert daemon.workloads() == {}


def test_call_gets_only_what_its_policy_allows(node: Node, daemon: Daemon) -> None:
    start(node, 2)
    pod = node.pod("a", {})
    storage, open_ = (delegated(daemon, pod, name, version="1.1.0") for name in ("storage", "open"))
    assert storage.call("STATUS") == {}
    assert refusal(storage.but({"policy": "fast"}), "STATUS")[0] == 50
    mac = "02:00:00:00:00:07"
    for bad, words in (
            (storage.but({"policy": "absent"}), 'no policy "absent"'),
            (storage.but({"policy": "fast"}), "that takes cni: true"),
            (storage.but({"policy": "nodes"}), "pool vhost needs device nodes"),
            (delegated(daemon, pod, "storage", namespace="web"), 'is not for namespace "web"'),
            (storage.but(CNI_ARGS=""), 'is not for namespace "_local"'),
            (storage.but({"runtimeConfig": {"mac": mac}}), '"mac" is not allowed'),
            (storage.but({"args": {"cni": {"ips": ["192.0.2.9/24"]}}}), '"addresses" is not'),
            (open_.but({"runtimeConfig": {"infinibandGUID": f"{mac}:00:01"}}), "to allow guid"),
            (open_.but({"runtimeConfig": {"ips": ["203.0.113.9"]}}), "with a prefix length"),
            (storage.with_device("0000:41:10.0"), "another device plugin"),
            (storage.but({"pciBusID": "0000:41:10.0"}), 'has "pciBusID"'),
            (storage.but({"name": "a/b"}), "name must be"),
            (storage.but(CNI_IFNAME="a/b"), "CNI_IFNAME must be"),
            (storage.but(CNI_IFNAME="lo"), "already has"),
            (storage.but(CNI_NETNS="/run/netns/absent"), "cannot open /run/netns/absent"),
            (storage.but(CNI_NETNS="/proc/self/ns/net"), "host's network namespace")):
        assert words in refusal(bad)[1]
    assert links("a") == {}

    open_.but({"runtimeConfig": {"mac": mac, "ips": ["192.0.2.9"]}}).call("ADD")
    assert (links("a")["net1"]["address"], interfaces(pod)) == (mac, {"net1": ["192.0.2.9/24"]})
    assert "is exhausted" in refusal(delegated(daemon, pod, "pair", "net2"))[1]
    assert "belongs to ml/a" in refusal(storage.but(CNI_CONTAINERID="other"))[1]
    assert daemon.workloads()["ml/a"]["state"] == "ready"
    # Without the capabilities, Multus still passes them on.
    args = open_.variables["CNI_ARGS"] + ";MAC=02:00:00:00:00:08;IP=192.0.2.10/24,2001:db8::a/64"
    open_.but(CNI_IFNAME="net2", CNI_ARGS=args).call("ADD")
    assert links("a")["net2"]["address"] == "02:00:00:00:00:08"
    assert interfaces(pod)["net2"] == ["192.0.2.10/24", "2001:db8::a/64"]

    daemon.configure(configured(node, cni=False))
    daemon.ctl("reload")
    assert "set sources.cni" in refusal(storage.but(CNI_IFNAME="net3"))[1]
    open_.call("DEL")
    assert list(links("a")) == ["net2"]


def test_chained_call_adds_to_the_result_before_it(node: Node, daemon: Daemon) -> None:
    start(node, 4)
    pod = annotated(node, "a", POLICIES, "pair, storage")
    call = chained(daemon, pod).but(CNI_ARGS=chained(daemon, pod).variables["CNI_ARGS"] + ";MAC=x")
    result, before = call.call("ADD"), primary_result(pod)
    assert result == {**before, "interfaces": before["interfaces"] + [
        {"name": name, "mac": link["address"], "sandbox": "/run/netns/a"}
        for name, link in sorted(links("a").items())]}
    assert sorted(links("a")) == ["net1", "net2", "net3"]
    assert call.but({"prevResult": result}).call("CHECK") == {}

    # Every pod calls the chain, so its own policy is no error for the others.
    other = node.pod("b", {})
    fixed = chained(daemon, other).but({"policy": "storage"})
    foreign = fixed.but(CNI_ARGS="K8S_POD_NAMESPACE=web;K8S_POD_NAME=b")
    assert foreign.call("ADD") == primary_result(other) and foreign.call("CHECK") == {}
    assert 'not for namespace "web"' in refusal(
        foreign.but({"runtimeConfig": call.config["runtimeConfig"]}))[1]
    assert len(fixed.call("ADD")["interfaces"]) == 3
    for each in call, fixed:
        each.call("DEL")
    node.wait_clean()

    chained(daemon, annotated(node, "c", NETWORKS, "other,open-net")).call("ADD")
    assert list(links("c")) == ["net2"]
    wait_for(lambda: "ml/c: no policy gives ml/other," in daemon.log(), "a word on the other")


def test_primary_plugin_passes_its_check_with_the_whole_result(node: Node, daemon: Daemon) -> None:
    start(node, 1)
    call = chained(daemon, annotated(node, "a", POLICIES, "storage"))

    def ptp(verb: str, **more: object) -> Json:
        config = {"cniVersion": "1.0.0", "name": "pods", "type": "ptp", **more, "ipam": {
            "type": "host-local", "dataDir": str(daemon.home / "pods"), "subnet": "10.244.0.0/24"}}
        done = subprocess.run(
            [PLUGINS / "ptp"], input=json.dumps(config), text=True, capture_output=True, timeout=60,
            env={**call.variables, "CNI_COMMAND": verb, "CNI_PATH": str(PLUGINS)})
        assert done.returncode == 0, done.stdout
        return dict(json.loads(done.stdout or "{}"))

    result = call.but({"prevResult": ptp("ADD")}).call("ADD")
    assert sorted(links("a")) == ["eth0", "net1"]
    ptp("CHECK", prevResult=result)
    ptp("DEL")


def test_del_and_gc_harm_no_other_pod(node: Node, daemon: Daemon) -> None:
    start(node)
    old = node.pod("old", {})
    first = delegated(daemon, old, "storage", version="1.1.0")
    first.call("ADD")
    node.namespaces.delete("old")
    node.wait_clean()

    # The next sandbox of that pod, even at the same path; and a container that kept its id.
    new = dataclasses.replace(node.pod("old", {}), id="new")
    again = dataclasses.replace(node.pod("again", {}), id=old.id)
    third = node.pod("third", {})
    for pod, policy in (new, "storage"), (again, "storage"), (third, "open"):
        delegated(daemon, pod, policy).call("ADD")
    first.call("DEL")
    first.but(CNI_CONTAINERID="unknown", CNI_NETNS="").call("DEL")
    first.but({"name": "another"}, CNI_NETNS="").call("DEL")
    first.call("GC")
    valid = [{"containerID": "new", "ifname": "net1"}, {"containerID": old.id, "ifname": "net1"}]
    first.but({"cni.dev/valid-attachments": valid}).call("GC")
    assert "must be an array" in refusal(
        first.but({"cni.dev/valid-attachments": [{"id": "new"}]}), "GC")[1]
    node.assert_served(new, again, third)

    first.but(CNI_NETNS="").call("DEL")
    node.assert_served(new, third)
    first.but({"cni.dev/valid-attachments": None}).call("GC")
    node.assert_served(third)

    daemon.kill()
    delegated(daemon, third, "open").call("DEL")
    node.namespaces.delete("third")
    # The kernel destroys a veth with its namespace.
    daemon.start()
    wait_for(lambda: node.leased() == [] and daemon.leases() == [], "the release")


def test_del_overtakes_an_add_that_hangs(node: Node, daemon: Daemon) -> None:
    start(node)
    call = delegated(daemon, node.pod("a", {}), "pair")
    daemon.set_faults("pause attach/ipam")
    with ThreadPoolExecutor() as pool:
        add = pool.submit(refusal, call)
        node.wait_paused()
        delete = pool.submit(call.call, "DEL")
        assert add.result() == (999, "it was taken back meanwhile")
        daemon.set_faults()
        delete.result()
    assert links("a") == {}
    node.wait_clean()


def test_pod_is_attached_once_with_nri_on(node: Node, daemon: Daemon) -> None:
    start(node, 4, nri=True)
    pod = node.pod("a", {"net": "both", "app": "db"})
    call = delegated(daemon, pod, "both")
    call.call("ADD")
    node.runtime.run_pod(pod)
    assert [each["interface"] for each in node.runtime.create_container(pod).network_status()] \
        == ["net1"]
    assert daemon.workloads()["ml/a"]["source"] == "nri"
    wait_for(lambda: sample(daemon.metrics(), "vfplug_attachment_info", label_app="db"), "labels")

    # The other order; and a policy that is only for calls matches no pod by itself.
    late, plain = node.pod("b", {"net": "both"}), node.pod("plain", {})
    for each in late, plain:
        node.runtime.run_pod(each)
    daemon.wait_workload("ml/b", "ready")
    assert delegated(daemon, late, "both").call("ADD")["interfaces"][0]["name"] == "net1"
    assert node.runtime.create_container(plain).is_empty()
    node.runtime.create_container(late)
    node.assert_served(pod, late)

    daemon.kill()
    daemon.start()
    node.runtime.start([pod, late, plain])
    hotplug = delegated(daemon, plain, "storage")
    hotplug.call("ADD")
    node.assert_served(pod, late, plain)
    assert [each["state"] for each in daemon.workloads().values()] == ["ready"] * 3
    assert "outdated" not in daemon.status()
    hotplug.call("DEL")
    for each in pod, late:
        node.runtime.stop_pod(each)
    call.call("DEL")
    assert links("a") == {}
    node.wait_clean()


def test_labels_that_fail_leave_a_calls_interface_alone(node: Node, daemon: Daemon) -> None:
    start(node, 1, nri=True)
    pod = node.pod("a", FAST)
    call = delegated(daemon, pod, "storage")
    call.call("ADD")
    before = indexes(pod)
    node.runtime.run_pod(pod)
    daemon.wait_workload("ml/a", "failed")
    with pytest.raises(Refused, match="is exhausted"):
        node.runtime.create_container(pod)
    daemon.kill()
    daemon.start()
    node.runtime.start(empty=[pod])
    daemon.wait_workload("ml/a", "failed")

    node.plug(1)
    daemon.wait_workload("ml/a", "ready")
    assert len(node.runtime.create_container(pod).network_status()) == 2
    for lose_file in False, True:
        daemon.kill()
        for file in daemon.runtime_dir.glob("workloads/*" if lose_file else "none"):
            file.unlink()
        daemon.start()
        node.runtime.start([pod])
        assert daemon.wait_workload("ml/a", "ready")["source"] == "nri"
        assert indexes(pod).items() > before.items()
    call.call("DEL")
    assert list(links("a")) == ["net2"] and daemon.workloads()["ml/a"]["state"] == "ready"

    # The runtime stops a pod before its DELs, and plugins after ours still need the link for those.
    call.call("ADD")
    node.runtime.stop_pod(pod)
    wait_for(lambda: len(daemon.leases()) == 1, "the labels' interface to go")
    assert call.call("CHECK") == {}
    call.call("DEL")
    node.wait_clean()


@pytest.mark.parametrize("point", [
    "attach/end", "release/ipam", pytest.param("attach/ipam", marks=pytest.mark.matrix)])
def test_kill_during_a_call_keeps_the_others(node: Node, daemon: Daemon, point: str) -> None:
    start(node)
    pod = node.pod("a", {})
    kept, pair = delegated(daemon, pod, "storage"), delegated(daemon, pod, "pair", "net2")
    kept.call("ADD")
    before = indexes(pod)
    if point.startswith("release"):
        pair.call("ADD")
    daemon.set_faults(f"kill {point}")
    if point.startswith("release"):
        pair.call("DEL")
    else:
        assert refusal(pair)[0] == 11
    daemon.wait_exit()
    daemon.set_faults()
    daemon.start()
    wait_for(lambda: len(daemon.leases()) == 1, "the half of a call to be undone")
    node.assert_served(pod)
    assert indexes(pod) == before and kept.call("CHECK") == {}
    assert len(pair.call("ADD")["interfaces"]) == 2
    for call in pair, kept:
        call.call("DEL")
    node.wait_clean()


def test_kill_while_labels_add_keeps_a_calls_interface(node: Node, daemon: Daemon) -> None:
    start(node, 2, nri=True)
    pod = node.pod("a", FAST)
    delegated(daemon, pod, "storage").call("ADD")
    before = indexes(pod)
    daemon.set_faults("pause attach/commit")
    node.runtime.run_pod(pod)
    node.wait_paused()
    daemon.kill()
    daemon.set_faults()
    daemon.start()
    node.runtime.start(empty=[pod])
    wait_for(lambda: len(daemon.wait_workload("ml/a", "ready")["interfaces"]) == 2
             and len(node.leased()) == 2 and "net2" in links("a"), "both interfaces")
    assert indexes(pod).items() > before.items()


def test_calls_use_the_pods_slots(node: Node, daemon: Daemon) -> None:
    kubelet = Kubelet(daemon.home / "kubelet")
    kubelet.start()
    node.processes.callback(kubelet.stop)
    node.plug(3)
    config = configured(node, kubelet={"dir": str(kubelet.directory)})
    config["pools"][0] = {**veth.POOL, "requireRequest": True}
    daemon.start(config)
    kubelet.wait_allocatable("vfplug.io/fast", 3)
    pod = node.pod("a", {})
    for number, slot in enumerate(kubelet.admit(pod.title, "vfplug.io/fast", 2), 1):
        delegated(daemon, pod, "storage", f"net{number}").with_device(slot).call("ADD")
    assert "vfplug.io/fast" in refusal(delegated(daemon, pod, "storage", "net3"))[1]
    assert sorted(links("a")) == ["net1", "net2"]


def test_networks_annotation_needs_no_multus(node: Node, daemon: Daemon) -> None:
    start(node, 4, nri=True)
    listed = annotated(node, "a", NETWORKS, "theirs, open-net, web/open-net, shared/open-b@data")
    detailed = annotated(node, "b", NETWORKS, [
        {"name": "open-net", "mac": "02:00:00:00:00:07", "ips": ["192.0.2.77/24"],
         "default-route": ["192.0.2.254"]}, {"name": "open-net", "namespace": "ml"}])
    for pod, networks in ((listed, {"net2": "ml/open-net", "data": "shared/open-b"}),
                          (detailed, {"net1": "ml/open-net", "net2": "ml/open-net"})):
        node.runtime.run_pod(pod)
        daemon.wait_workload(pod.title, "ready")
        assert {each["interface"]: each["name"]
                for each in node.runtime.create_container(pod).network_status()} == networks
        assert links(pod.netns).keys() == networks.keys()
    assert interfaces(detailed)["net1"] == ["192.0.2.77/24"]
    assert ip_json("route get 203.0.113.1", "b")[0]["gateway"] == "192.0.2.254"

    broken, foreign = (annotated(node, name, NETWORKS, value)
                       for name, value in (("c", '[{"name"'), ("d", "theirs")))
    with pytest.raises(Refused, match=f"cannot read annotation {NETWORKS}"):
        node.runtime.create_container(broken)
    assert node.runtime.create_container(foreign).is_empty()
    wait_for(lambda: "ml/d: no policy gives" in daemon.log(), "the last warning")
    assert re.findall(r"(\S+): no policy gives (.*), which", daemon.log()) == [
        ("ml/a", "ml/theirs, web/open-net"), ("ml/d", "ml/theirs")]
    assert "no policy gives ml/open-nte," in daemon.ctl(
        "explain", "--namespace=ml", f"--annotation={NETWORKS}=open-net,open-nte").stdout
    daemon.kill()
    daemon.start()
    assert "outdated" not in daemon.status()
