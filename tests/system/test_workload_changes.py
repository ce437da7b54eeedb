# SPDX-License-Identifier: Apache-2.0
"""A workload with CAP_NET_ADMIN changes its link, and the next one sees none of it."""
import os
from contextlib import closing

import pytest

from harness import bpf
from harness.bench import VethBench
from harness.daemon import Daemon
from harness.net import Namespaces, ip, ip_json, links
from harness.shell import run, wait_for
from harness.workload import EVERYTHING, EVERYTHING_ELSE, PROGRAM_ACTS, Workload, traces
from harness.veth import Wire


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    return VethBench(daemon, namespaces, wire)


def assert_next_workload_sees_nothing(bench: VethBench, device: str) -> None:
    assert not traces(device)
    assert bench.attach("next", "bare") == device
    assert not traces("net1", "next")


@pytest.mark.parametrize("acts", [EVERYTHING, EVERYTHING_ELSE], ids=["macvlan", "bridge"])
def test_everything_that_a_workload_changed_is_restored(bench: VethBench, acts: list[str]) -> None:
    bench.start()
    device = bench.attach("a")
    with closing(Workload("a", host_link="dev1")) as workload:
        workload.do(*acts)
        assert set(traces(workload.link, "a")) >= set(acts) - {
            "name", "features", "down", "macvlan", "xdp-link", "tcx", "tcx-link"}
        bench.daemon.ctl("detach", "a")
        bench.assert_clean()
        assert not [name for name in links("a") if not name.startswith("over-")]
        assert_next_workload_sees_nothing(bench, device)


def test_changes_made_while_the_daemon_was_down_are_restored(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    bench.daemon.kill()
    with closing(Workload("a", host_link="dev1")) as workload:
        workload.do(*EVERYTHING)
        bench.daemon.start()
        bench.daemon.ctl("detach", "a")
        bench.assert_clean("a")


def test_what_the_host_had_set_comes_back(bench: VethBench) -> None:
    for command in ("link set dev0 alias uplink mtu 9000 txqueuelen 50 group 3 allmulticast on up",
                    "link property add dev dev0 altname storage",
                    "address add 203.0.113.1/25 dev dev0",
                    "route add 203.0.113.128/25 via 203.0.113.2 metric 7"):
        ip(command)
    run("ethtool", "-K", "dev0", "tso", "off")
    bpf.attach(bpf.XDP, "dev0")
    routes = [(route["dst"], route.get("gateway")) for route in ip_json("route show dev dev0")]
    bench.take_baselines()
    bench.start()
    assert bench.attach("a") == "dev0"
    workload = Workload("a", host_link="dev1")
    workload.ip("link property del dev net1 altname storage")
    workload.do(*(act for act in EVERYTHING if act not in PROGRAM_ACTS))
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")
    assert [(route["dst"], route.get("gateway"))
            for route in ip_json("route show dev dev0")] == routes


def test_link_that_took_a_host_links_name_and_dropped_its_marker(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    workload = Workload("a")
    workload.ip(*(f"link property del dev net1 altname {altname}"
                for altname in ip_json("link show net1", "a")[0]["altnames"]))
    workload.rename("dev1")
    # Its own name on the host is taken inside, and a look-alike has the name that it was given.
    workload.ip("link add dev0 type veth peer name net1")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean()
    assert sorted(links("a")) == ["dev0", "net1"]


def test_altname_that_clashes_in_the_workload_is_back_afterwards(bench: VethBench) -> None:
    ip("link property add dev dev0 altname net1 altname eth0")
    bench.take_baselines()
    bench.start()
    ip("link add eth0 type bridge", bench.namespaces.add("a"))
    assert bench.attach("a") == "dev0"
    assert sorted(links("a")) == ["eth0", "net1"]
    bench.daemon.ctl("detach", "a")
    bench.assert_clean()


def test_link_is_fetched_from_a_nested_namespace(bench: VethBench) -> None:
    bench.start()
    device = bench.attach("a")
    with closing(Workload("a", host_link="dev1")) as workload:
        workload.move(bench.namespaces.add("nested"))
        workload.do(*EVERYTHING)
        bench.daemon.ctl("detach", "a")
        bench.assert_clean("a", "nested")
        assert_next_workload_sees_nothing(bench, device)


@pytest.mark.parametrize("moves", [["macvlan"], ["macvlan", "macvlan"], ["link"]], ids="-".join)
def test_macvlan_in_another_namespace_than_its_link_is_removed(bench: VethBench,
                                                               moves: list[str]) -> None:
    """It would go on sending and receiving through the next workload's link."""
    bench.start()
    bench.attach("a")
    movers = {"link": Workload("a"), "macvlan": Workload("a", "above-net1")}
    movers["link"].do("macvlan")
    for number, what in enumerate(moves):
        movers[what].move(bench.namespaces.add(f"nested{number}"))
        movers[what].ip("link set dev {link} up")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean(*bench.namespaces.names)


def test_link_that_a_workload_sends_to_the_host_is_put_back(bench: VethBench) -> None:
    bench.start()
    device = bench.attach("a")
    workload = Workload("a")
    workload.do("alias", "flags", "xdp")
    workload.rename(device)
    workload.ip(f"link set dev {device} netns {os.getpid()}")
    wait_for(lambda: "net1" in links("a") and bench.leases()[0]["phase"] == "attached",
             "net1 to be back")
    bench.assert_owned("a")
    assert not traces("net1", "a")
    bench.daemon.ctl("detach", "a")
    bench.assert_clean("a")
