# SPDX-License-Identifier: Apache-2.0
"""`ip netns add` as a workload."""
from harness.net import fingerprint, links
from harness.shell import wait_for
from harness.veth import config, policy

SOURCES = {"nri": False, "namedNetns": {"names": ["lab-*"]}}
ANY_NAMED = {**policy(mtu=1400), "match": {
    "namespaces": ["_local"],
    "matchExpressions": [{"key": "vfplug.io/netns", "operator": "Exists"}]}}


def wait_attached(daemon, name):
    wait_for(lambda: daemon.workloads().get(f"_local/{name}", {}).get("state")
             in ("ready", "degraded"), f"{name} to have its interfaces")
    assert list(links(name)) == ["net1"]


def test_a_matching_namespace_has_a_device_for_as_long_as_it_exists(daemon, wire, namespaces):
    baselines = {name: fingerprint(name) for name in wire.plug_many(2)}
    daemon.start(config(ANY_NAMED, sources=SOURCES))

    namespaces.add("other")
    wait_attached(daemon, namespaces.add("lab-1"))

    assert [(workload["source"], workload["state"])
            for workload in daemon.workloads().values()] == [("namedNetns", "ready")]
    assert links("other") == {}
    assert daemon.status()["sources"] == [{"name": "namedNetns", "connected": True}]
    namespaces.delete("lab-1")
    daemon.wait_all_free(2)
    assert {name: fingerprint(name) for name in links()} == baselines


def test_the_label_holds_the_name(daemon, wire, namespaces):
    wire.plug_many(2)
    match = {"namespaces": ["_local"], "matchLabels": {"vfplug.io/netns": "lab-2"}}
    daemon.start(config({**policy(), "match": match}, sources=SOURCES))
    namespaces.add("lab-1")
    wait_attached(daemon, namespaces.add("lab-2"))
    assert links("lab-1") == {}


def test_namespaces_made_while_the_daemon_was_down_are_found(daemon, wire, namespaces):
    wire.plug_many(3)
    daemon.start(config(ANY_NAMED, sources=SOURCES))
    wait_attached(daemon, namespaces.add("lab-1"))
    daemon.stop()
    namespaces.add("lab-2")

    daemon.start()

    wait_attached(daemon, "lab-2")
    wait_attached(daemon, "lab-1")


def test_a_namespace_that_found_no_device_gets_the_next_free_one(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(ANY_NAMED, sources=SOURCES))
    wait_attached(daemon, namespaces.add("lab-1"))
    namespaces.add("lab-2")
    assert "exhausted" in daemon.wait_workload("_local/lab-2", "failed")["reason"]

    namespaces.delete("lab-1")

    wait_attached(daemon, "lab-2")


def test_a_reload_turns_the_source_on_and_off_and_takes_nothing_away(daemon, wire, namespaces):
    wire.plug()
    namespaces.add("lab-1")
    daemon.start(config(ANY_NAMED))
    assert daemon.workloads() == {}

    daemon.configure(config(ANY_NAMED, sources=SOURCES))
    daemon.ctl("reload")
    wait_attached(daemon, "lab-1")
    daemon.configure(config(ANY_NAMED))
    daemon.ctl("reload")

    assert daemon.status()["sources"] == []
    assert daemon.devices()["dev0"]["state"] == "attached"
    namespaces.delete("lab-1")
    daemon.wait_all_free(1)
