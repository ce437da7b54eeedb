# SPDX-License-Identifier: Apache-2.0
"""A plugin that hangs holds up the pods on its own network, and no others."""
import pytest

from harness.control import begin_attach, encode, send
from harness.hanging_ipam import HangingIpam
from harness.net import addresses, links
from harness.shell import wait_for

HANGING = 100
# How many ADDs, and how many DELs, run at once for one network.
LIMIT = 16


def states(daemon, pods):
    workloads = daemon.workloads()
    return {workloads.get(f"_local/{pod}", {}).get("state") for pod in pods}


def begin_attaches(daemon, namespaces, numbers):
    pods = [namespaces.add(f"pod-{number}") for number in numbers]
    return pods, [begin_attach(daemon, pod, "stuck") for pod in pods]


def all_succeed(requests):
    return all([request.answer()["ok"] for request in requests])


@pytest.mark.parametrize("command, state", [("ADD", "attaching"), ("DEL", "releasing")])
def test_others_attach_and_release_beside_100_hanging_calls(daemon, wire, namespaces, command,
                                                            state):
    wire.plug_many(HANGING + 1)
    plugin = HangingIpam(daemon)
    daemon.start(plugin.config(attachTimeout="100s"))
    namespaces.add("free")
    if command == "DEL":
        pods, requests = begin_attaches(daemon, namespaces, range(HANGING))
        assert all_succeed(requests)

    with plugin.hanging():
        if command == "ADD":
            pods, requests = begin_attaches(daemon, namespaces, range(HANGING))
        else:
            requests = [send(daemon, encode("detach", name=pod)) for pod in pods]
        wait_for(lambda: states(daemon, pods) == {state} and len(plugin.called(command)) >= LIMIT,
                 "the calls to hang")

        for policy, address in (("fast", "192.0.2.1/24"), ("other", "198.51.100.1/24")):
            assert begin_attach(daemon, "free", policy).answer()["ok"]
            assert addresses(links("free")["net1"]) == [address]
            daemon.ctl("detach", "free")
            assert not links("free")

        assert states(daemon, pods) == {state}
        assert len(plugin.called(command)) == LIMIT
    assert all_succeed(requests)
    assert sorted(plugin.called(command)) == sorted(pods)


def fill_lane(daemon, namespaces, plugin):
    _, requests = begin_attaches(daemon, namespaces, range(LIMIT))
    wait_for(lambda: len(plugin.called("ADD")) == LIMIT, "the calls to hang")
    return requests


def test_an_attach_that_waits_for_its_call_can_be_cancelled(daemon, wire, namespaces):
    wire.plug_many(LIMIT + 1)
    plugin = HangingIpam(daemon)
    daemon.start(plugin.config(attachTimeout="100s"))
    with plugin.hanging():
        ahead = fill_lane(daemon, namespaces, plugin)
        (pod,), (request,) = begin_attaches(daemon, namespaces, [LIMIT])
        wait_for(lambda: "UP" in links(pod).get("net1", {}).get("flags", []), "the step before")

        daemon.ctl("detach", pod)

        assert not request.answer()["ok"]
        assert not links(pod)
    assert all_succeed(ahead)
    assert pod not in plugin.called("ADD") + plugin.called("DEL")


def test_an_attach_that_waits_for_its_call_ends_at_its_timeout(daemon, wire, namespaces):
    wire.plug_many(LIMIT + 1)
    plugin = HangingIpam(daemon)
    daemon.start(plugin.config(attachTimeout="100s"))
    with plugin.hanging():
        ahead = fill_lane(daemon, namespaces, plugin)
        daemon.configure(plugin.config(attachTimeout="3s"))
        daemon.ctl("reload")
        (pod,), (request,) = begin_attaches(daemon, namespaces, [LIMIT])

        assert "earlier calls for the network stuck" in str(request.answer())

        wait_for(lambda: not links(pod), "the link to go back")
    assert all_succeed(ahead)
    assert pod not in plugin.called("ADD") + plugin.called("DEL")


def test_a_del_that_never_gets_its_turn_is_logged_and_made_later(daemon, wire, namespaces):
    wire.plug_many(2 * LIMIT + 1)
    plugin = HangingIpam(daemon)
    daemon.start(plugin.config(attachTimeout="100s"))
    pods, requests = begin_attaches(daemon, namespaces, range(2 * LIMIT + 1))
    assert all_succeed(requests)
    daemon.configure(plugin.config(attachTimeout="1s"))
    daemon.ctl("reload")

    with plugin.hanging():
        daemon.ctl("detach", "--all")
        assert daemon.log().count("its address is not free yet") >= len(pods)
        assert "has not finished earlier calls" in daemon.log()

    wait_for(lambda: not list((daemon.state_dir / "ipam").iterdir()), "every DEL", 60)
