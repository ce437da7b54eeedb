# SPDX-License-Identifier: Apache-2.0
"""A leased link that loses its carrier shows in the status, the log and the metrics."""
from contextlib import closing

from harness.bench import VethBench
from harness.daemon import sample
from harness.net import ip, links
from harness.nri_node import Node
from harness.shell import run, wait_for
from harness.veth import POOL, config, policy

# Well before the slow check, which comes 30 s after the start.
PROMPTLY = 15


def carrier(daemon, pod="a", interface="net1"):
    return sample(daemon.metrics(), "vfplug_attachment_carrier", pod=pod, interface=interface)


def set_cable(wire, number, plugged):
    ip(f"link set port{number} {'up' if plugged else 'down'}", wire.NETNS)


def carrier_lines(daemon):
    return [line for line in daemon.log().splitlines() if "carrier" in line]


def test_a_lost_carrier_shows_until_it_is_back_and_over_a_restart(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config(policy(count=2)))
    daemon.attach(namespaces.add("a"), "net=fast")
    lost = "warning: _local/a: dev1: net2 has no carrier"

    set_cable(wire, 1, False)

    workload = daemon.wait_workload("_local/a", "degraded", PROMPTLY)
    assert workload["reason"] == "net2 has no carrier"
    assert [interface.get("no_carrier") for interface in workload["interfaces"]] == [None, True]
    assert (carrier(daemon), carrier(daemon, interface="net2")) == (1, 0)
    assert sample(daemon.metrics(), "vfplug_workload_degraded", pod="a") == 1
    assert "net2 has no carrier" in daemon.ctl("status").stdout
    assert carrier_lines(daemon) == [lost]

    daemon.kill()
    daemon.start()
    assert daemon.workloads()["_local/a"]["state"] == "degraded"
    wait_for(lambda: daemon.workloads()["_local/a"] == workload, "its first check", PROMPTLY)
    set_cable(wire, 1, True)

    assert "no_carrier" not in daemon.wait_workload("_local/a", "ready", PROMPTLY)["interfaces"][1]
    assert carrier(daemon, interface="net2") == 1
    assert carrier_lines(daemon) == [lost, lost, "_local/a: dev1: net2 has carrier again"]


def test_a_new_link_has_time_to_get_carrier(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config(pools=[{**POOL, "requireCarrier": False}]))
    for number, name in enumerate(("slow", "dead")):
        set_cable(wire, number, False)
        daemon.attach(namespaces.add(name), "net=fast")
    assert [workload["state"] for workload in daemon.workloads().values()] == ["ready"] * 2
    assert carrier(daemon, "slow") is None

    set_cable(wire, 0, True)

    daemon.wait_workload("_local/dead", "degraded")
    assert (carrier(daemon, "slow"), carrier(daemon, "dead")) == (1, 0)
    assert carrier_lines(daemon) == ["warning: _local/dead: dev1: net1 has no carrier"]


def test_a_link_that_its_workload_set_down_is_left_alone(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    assert carrier(daemon) == 1

    ip("link set net1 down", "a")

    wait_for(lambda: carrier(daemon) is None, "the series to go", PROMPTLY)
    assert daemon.workloads()["_local/a"]["state"] == "ready"
    assert "UP" not in links("a")["net1"]["flags"]
    ip("link set net1 up", "a")
    wait_for(lambda: carrier(daemon) == 1, "the series to be back", PROMPTLY)
    assert carrier_lines(daemon) == []


def test_a_link_that_is_set_down_and_up_at_once_has_time_again(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    set_cable(wire, 0, False)
    daemon.wait_workload("_local/a", "degraded", PROMPTLY)

    run("ip", "-n", "a", "-batch", "-", stdin="link set net1 down\nlink set net1 up\n")

    daemon.wait_workload("_local/a", "ready", PROMPTLY)


def test_a_link_that_has_lost_its_marker_is_still_followed(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    marker, = links("a")["net1"]["altnames"]
    ip(f"link property del dev net1 altname {marker}", "a")
    set_cable(wire, 0, False)
    assert daemon.wait_workload("_local/a", "degraded", PROMPTLY)["reason"] == "net1 has no carrier"
    set_cable(wire, 0, True)
    daemon.wait_workload("_local/a", "ready", PROMPTLY)


def test_a_container_starts_in_a_pod_without_carrier(daemon, wire, namespaces):
    with closing(Node(daemon, wire, namespaces)) as node:
        node.start(devices=1)
        pod = node.ready_pod("a")
        set_cable(wire, 0, False)
        daemon.wait_workload(pod.title, "degraded", PROMPTLY)

        network, = node.runtime.create_container(pod).network_status()

        assert network["interface"] == "net1"
        assert node.installed_hook(node.container(pod)).result() == (0, "")


def test_a_loss_shows_although_its_event_was_lost(daemon, wire, namespaces):
    bench = VethBench(daemon, namespaces, wire)
    bench.start()
    for name in "ab":
        bench.attach(name, "bare")
    set_cable(wire, 1, False)
    daemon.wait_workload("_local/b", "degraded", PROMPTLY)

    with bench.frozen():
        run("ip", "-n", "a", "-batch", "-", stdin="link set lo up\n" + "".join(
            f"link set lo mtu {2000 + number}\n" for number in range(10000)))
        set_cable(wire, 0, False)
        wait_for(lambda: links("a")["net1"]["operstate"] != "UP", "the kernel's event")

    daemon.wait_workload("_local/a", "degraded", PROMPTLY)
