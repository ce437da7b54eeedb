# SPDX-License-Identifier: Apache-2.0
"""Containers under runc, with the hook and the daemon."""
import signal

import pytest

from harness.net import fingerprint, links
from harness.runc import HOST, Runc
from harness.veth import config, policy

FAST = {"net": "fast"}
MAC = "02:00:00:00:00:10"


@pytest.fixture
def runc(daemon, wire):
    own = Runc(daemon)
    yield own
    own.close()


def test_the_interface_is_there_at_the_first_instruction(daemon, wire, runc):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC, mtu=1400, addresses="192.0.2.1/24")))

    shown = runc.run("a", "ip address show net1 && ping -c 1 -w 20 192.0.2.254", FAST).stdout

    for part in (MAC, "mtu 1400", "192.0.2.1/24"):
        assert part in shown
    assert fingerprint("dev0") == baseline


def test_a_container_without_the_label_gets_nothing(daemon, wire, runc):
    wire.plug()
    daemon.start(config())
    runc.start("bare")
    runc.start("other", {"net": "slow"})
    assert runc.link_names("bare") == runc.link_names("other") == []
    assert daemon.workloads() == {}


def test_a_failed_attach_stops_the_container_with_the_cause(daemon, wire, runc):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC, addresses="2001:db8::1/64",
                               routes=[{"to": "2001:db8:9::/64", "via": "2001:db8::1"}])))

    result = runc.run("a", "echo started", FAST, check=False)

    assert result.returncode != 0 and result.stdout == ""
    for text in (result.stderr, daemon.log()):
        assert "cannot attach dev0 from pool fast" in text and "2001:db8:9::/64" in text
    assert fingerprint("dev0") == baseline
    assert runc.names() == []


def test_poststop_returns_when_the_device_is_back(daemon, wire, runc):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC)))
    runc.start("0123456789abcdef", FAST)
    workload = daemon.workloads()["_local/0123456789ab"]
    assert (workload["source"], workload["state"]) == ("hook", "ready")

    runc.delete("0123456789abcdef")

    assert fingerprint("dev0") == baseline
    assert daemon.leases() == []


def test_the_device_comes_back_without_poststop(daemon, wire, runc):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC)))
    runc.start("a", FAST)

    runc.kill("a")

    daemon.wait_all_free(1)
    assert fingerprint("dev0") == baseline
    # A poststop that comes after all does nothing to the next workload.
    runc.start("b", FAST)
    runc.delete("a")
    assert runc.link_names("b") == ["net1"]


@pytest.mark.parametrize("labels", [FAST, {}], ids=["labelled", "unlabelled"])
def test_containers_in_one_namespace_share_its_device_to_the_last(daemon, wire, runc, labels):
    wire.plug_many(2)
    daemon.start(config())
    runc.start("first", FAST)
    runc.start("second", labels, runc.netns("first"))
    assert runc.link_names("second") == ["net1"]

    runc.delete("first")
    assert runc.link_names("second") == ["net1"]
    assert [workload["state"] for workload in daemon.workloads().values()] == ["ready"]
    runc.delete("second")

    assert sorted(links()) == ["dev0", "dev1"]


def test_a_container_that_wants_more_than_its_namespace_has_is_refused(daemon, wire, runc):
    wire.plug_many(2)
    daemon.start(config(policy(), policy("other")))
    runc.start("first", FAST)

    result = runc.run("second", "echo started", {"net": "other"}, runc.netns("first"), check=False)

    assert result.stdout == "" and "_local/first" in result.stderr
    assert runc.link_names("first") == ["net1"]


def test_a_container_on_the_hosts_network_gets_no_device(daemon, wire, runc):
    baseline = fingerprint(wire.plug())
    daemon.start(config())

    labelled = runc.run("a", "echo started", FAST, HOST, check=False)

    assert labelled.stdout == "" and "host's network namespace" in labelled.stderr
    assert runc.run("b", "echo started", {}, HOST).stdout == "started\n"
    assert fingerprint("dev0") == baseline


def test_with_the_daemon_down_only_a_labelled_container_is_stopped(daemon, wire, runc):
    wire.plug()
    daemon.start(config())
    daemon.stop()

    labelled = runc.run("a", "echo started", FAST, check=False)

    assert labelled.stdout == "" and "no answer from vfplugd" in labelled.stderr
    assert runc.run("b", "echo started", {"app": "web"}).stdout == "started\n"


def test_a_frozen_daemon_stops_only_a_labelled_container_and_leaks_nothing(daemon, wire, runc):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC)))
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        labelled = runc.run("a", "echo started", FAST, check=False)
        runc.start("b")
    finally:
        daemon.process.send_signal(signal.SIGCONT)

    assert labelled.stdout == "" and "no answer from vfplugd" in labelled.stderr
    # The requests that were given up are still in the socket, ahead of this one.
    daemon.wait_all_free(1)
    assert daemon.workloads() == {}
    assert fingerprint("dev0") == baseline


@pytest.mark.parametrize("mark", [{"io.container.manager": "cri-o"},
                                  {"io.kubernetes.cri.container-type": "container"}],
                         ids=["CRI-O", "containerd"])
def test_a_pods_annotations_are_no_labels(daemon, wire, runc, mark):
    wire.plug()
    everyone = {**policy("everyone"), "match": {"namespaces": ["_local"]}}
    daemon.start(config(policy(), everyone))
    runc.start("a", {**FAST, **mark})
    assert runc.link_names("a") == []
    assert daemon.workloads() == {}


def test_only_a_named_namespace_has_the_netns_label(daemon, wire, runc, namespaces):
    wire.plug()
    label = {"vfplug.io/netns": "lab-1"}
    daemon.start(config({**policy(), "match": {"namespaces": ["*"], "matchLabels": label}}))

    runc.start("a", label)
    daemon.attach(namespaces.add("lab-1"), "vfplug.io/netns=lab-1", check=False)

    assert runc.link_names("a") == []
    assert list(links()) == ["dev0"]
