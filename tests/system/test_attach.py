# SPDX-License-Identifier: Apache-2.0
"""vfplugctl attach and detach: what a workload gets, what is refused, and what comes back."""
import os
import subprocess

import pytest

from harness.control import (begin_attach, encode, paused, refusal, refused_attach, send,
                             wait_paused)
from harness.net import addresses, fingerprint, ip, ip_json, links
from harness.shell import run, wait_for
from harness.veth import config, policy

MAC = "02:00:00:00:00:10"


def test_a_workload_gets_its_settings_and_the_device_comes_back(daemon, wire, namespaces):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(
        mtu=1400, mac=MAC, addresses=["192.0.2.1/24", "2001:db8::1/64"],
        routes=[{"to": "203.0.113.0/24", "via": "192.0.2.254", "metric": 50}, "198.51.100.0/24",
                {"to": "default", "via": "2001:db8::fe"}])))

    daemon.attach(namespaces.add("a"), "net=fast")

    link = links("a")["net1"]
    assert (link["mtu"], link["address"]) == (1400, MAC)
    assert addresses(link) == ["192.0.2.1/24", "2001:db8::1/64"]
    assert not any(address.get("tentative") for address in link["addr_info"]
                   if address["scope"] == "global")
    assert {(route["dst"], route.get("gateway"), route.get("metric"))
            for route in ip_json("route show dev net1", "a")} == {
        ("192.0.2.0/24", None, None), ("198.51.100.0/24", None, None),
        ("203.0.113.0/24", "192.0.2.254", 50)}
    assert ip_json("route get 2001:db8:9::1", "a")[0]["gateway"] == "2001:db8::fe"
    ip("netns exec a ping -c 1 -w 20 192.0.2.254")
    assert links() == {}

    daemon.ctl("detach", "a")

    assert links("a") == {}
    assert fingerprint("dev0") == baseline
    assert daemon.leases() == []
    assert daemon.workloads() == {}


def test_settings_that_are_not_written_are_not_touched(daemon, wire, namespaces):
    ip(f"link set {wire.plug()} mtu 1300 address {MAC} txqueuelen 77")
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    link = links("a")["net1"]
    assert (link["mtu"], link["address"], link["txqlen"]) == (1300, MAC, 77)
    assert addresses(link) == []
    assert "UP" in link["flags"]


def test_each_interface_takes_its_name_or_the_lowest_free_number(daemon, wire, namespaces):
    wire.plug_many(4)
    several = policy()
    several["interfaces"] = [{"pool": "fast", "count": 2}, {"pool": "fast", "name": "wan0"},
                             {"pool": "fast", "name": "net3"}]
    daemon.start(config(several))
    ip("link add net2 type bridge", namespaces.add("a"))

    daemon.attach("a", "net=fast")

    assert {name: link["linkinfo"]["info_kind"] for name, link in links("a").items()} == {
        "net1": "veth", "net2": "bridge", "net3": "veth", "net4": "veth", "wan0": "veth"}
    daemon.ctl("detach", "a")
    assert list(links("a")) == ["net2"]


def test_an_interface_name_that_the_workload_has_is_refused(daemon, wire, namespaces):
    wire.plug()
    named = policy()
    named["interfaces"][0]["name"] = "wan0"
    daemon.start(config(named))
    ip("link add wan0 type bridge", namespaces.add("a"))
    assert "wan0, which the workload already has" in refused_attach(daemon, "a", "net=fast")
    assert list(links()) == ["dev0"]


def also(**interface):
    """A second policy for net=fast."""
    return {**policy(**interface), "name": "also"}


def test_every_matching_policy_applies_in_order(daemon, wire, namespaces):
    wire.plug_many(3)
    daemon.start(config(policy(mtu=1400), policy("other", mtu=1350), also(mtu=1300)))
    daemon.attach(namespaces.add("a"), "net=fast")
    assert {name: link["mtu"] for name, link in links("a").items()} == {"net1": 1400, "net2": 1300}


@pytest.mark.parametrize("second, cause", [
    ({"count": 2}, "exhausted"),
    ({"mtu": 1400, "addresses": "2001:db8::2/64",
      "routes": [{"to": "2001:db8:9::/64", "via": "2001:db8::2"}]}, "2001:db8:9::/64"),
], ids=["too few devices", "the kernel refuses a route"])
def test_one_failing_policy_leaves_every_device_as_it_was(daemon, wire, namespaces, second, cause):
    baselines = {name: fingerprint(name) for name in wire.plug_many(2)}
    daemon.start(config(policy(mac=MAC, mtu=1300, addresses="192.0.2.1/24"), also(**second)))

    assert cause in refused_attach(daemon, namespaces.add("a"), "net=fast")

    assert links("a") == {}
    assert {name: fingerprint(name) for name in links()} == baselines
    assert daemon.leases() == []
    daemon.wait_all_free(2)
    assert daemon.workloads() == {}


def test_a_label_counts_only_in_the_namespaces_of_its_policy(daemon, wire, namespaces):
    wire.plug()
    teams = policy()
    teams["match"]["namespaces"] = ["team-*"]
    daemon.start(config(teams))
    words = ("attach", "--netns", f"/run/netns/{namespaces.add('a')}", "--name", "a")

    for others in (["--label=net=fast"], ["--namespace=team-1", "--label=net=slow"]):
        assert "No policy matches" in daemon.ctl(*words, *others).stdout
        assert links("a") == {}
    daemon.ctl(*words, "--namespace=team-1", "--label=net=fast")

    assert list(links("a")) == ["net1"]
    assert list(daemon.workloads()) == ["team-1/a"]
    daemon.ctl("detach", "team-1/a")
    assert links("a") == {}


def test_an_exhausted_pool_is_named_with_its_holders(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config())
    for name in "ab":
        daemon.attach(namespaces.add(name), "net=fast")

    message = refused_attach(daemon, namespaces.add("c"), "net=fast")

    for part in ('pool "fast" is exhausted', "_local/a", "_local/b"):
        assert part in message
    daemon.ctl("detach", "a")
    daemon.attach("c", "net=fast")
    assert list(links("c")) == ["net1"]


@pytest.mark.parametrize("key, value, named", [("mac", MAC, f"MAC {MAC}"),
                                               ("addresses", "192.0.2.1/24", "address 192.0.2.1")])
def test_a_second_holder_is_refused_until_the_first_is_gone(daemon, wire, namespaces, key, value,
                                                            named):
    wire.plug_many(2)
    daemon.start(config(policy(**{key: value})))
    daemon.attach(namespaces.add("a"), "net=fast")

    message = refused_attach(daemon, namespaces.add("b"), "net=fast")

    assert named in message and "_local/a" in message
    assert links("b") == {}
    daemon.ctl("detach", "a")
    daemon.attach("b", "net=fast")
    assert list(links("b")) == ["net1"]


def test_a_repeated_attach_changes_nothing(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config())
    with paused(daemon, "attach/up"):
        first = begin_attach(daemon, namespaces.add("a"))
        wait_paused(daemon)
        second = begin_attach(daemon, "a")
        assert second.next_line()["pending"]
    answer = first.answer()

    assert answer["ok"]
    assert second.answer() == answer
    assert begin_attach(daemon, "a").answer() == answer
    assert list(links("a")) == ["net1"]
    assert len(daemon.leases()) == 1


def test_a_name_and_a_namespace_belong_to_one_workload(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    namespaces.add("b")

    assert "_local/a exists already" in refusal(
        daemon, "attach", "--netns=/run/netns/b", "--name=a", "--label=net=fast")
    assert "belongs to _local/a" in refusal(
        daemon, "attach", "--netns=/run/netns/a", "--name=b", "--label=net=fast")

    assert (list(links("a")), links("b")) == (["net1"], {})


def test_what_is_not_a_workloads_namespace_is_refused(daemon, wire):
    baseline = fingerprint(wire.plug())
    daemon.start(config())
    os.mkfifo(daemon.home / "fifo")

    for path, cause in (("/proc/self/ns/net", "the daemon's own"),
                        (f"/proc/{os.getpid()}/ns/mnt", "not a network namespace"),
                        (daemon.config_file, "not a network namespace"),
                        (daemon.home, "not a network namespace"),
                        (daemon.home / "fifo", "not a network namespace"),
                        (daemon.home / "missing", "No such file")):
        assert cause in refusal(daemon, "attach", "--netns", path, "--name=a", "--label=net=fast")

    assert fingerprint("dev0") == baseline
    assert daemon.workloads() == {}


def test_a_namespace_that_would_end_with_the_command_is_refused(daemon, wire):
    wire.plug()
    daemon.start(config())
    result = run("unshare", "--net", *daemon.ctl_words(
        "attach", "--netns=/proc/self/ns/net", "--name=a", "--label=net=fast"), check=False)
    assert result.returncode == 1 and "only as long as this command" in result.stderr
    assert list(links()) == ["dev0"]


def test_an_unqualified_name_detaches_no_workload_of_another_namespace(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.ctl("attach", "--netns", f"/run/netns/{namespaces.add('a')}", "--name=a",
               "--namespace=ml", "--label=net=fast")
    assert "did you mean ml/a?" in refusal(daemon, "detach", "a")
    assert "no workload nobody" in refusal(daemon, "detach", "nobody")
    assert list(links("a")) == ["net1"]


def test_the_device_comes_back_when_the_mount_goes(daemon, wire, namespaces):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC, mtu=1400)))
    daemon.attach(namespaces.add("a"), "net=fast")

    namespaces.delete("a")

    daemon.wait_all_free(1)
    assert fingerprint("dev0") == baseline
    assert daemon.workloads() == {}


def test_the_device_comes_back_when_the_process_goes(daemon, wire):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC, mtu=1400)))
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as process:
        path = f"/proc/{process.pid}/ns/net"
        wait_for(lambda: os.readlink(path) != os.readlink("/proc/self/ns/net"), "unshare")
        daemon.ctl("attach", "--netns", path, "--name=a", "--label=net=fast")
        assert MAC in run("nsenter", f"--net={path}", "ip", "link", "show", "net1").stdout

    daemon.wait_all_free(1)
    assert fingerprint("dev0") == baseline


def host_routes():
    routes = ip_json("-4 route show table all dev dev0") + ip_json("-6 route show dev dev0")
    return sorted(str({**route, "flags": None}) for route in routes)


def test_a_host_devices_addresses_and_routes_come_back(daemon, wire, namespaces):
    wire.plug()
    for command in ("link set dev0 up", "address add 192.0.2.9/24 dev dev0",
                    "address add 192.0.2.10/24 dev dev0 label dev0:old",
                    "address add 2001:db8::9/64 dev dev0 nodad",
                    "route add 203.0.113.0/24 via 192.0.2.254 metric 7 mtu 1300",
                    "route add 198.51.100.0/24 dev dev0 table 55",
                    "route add 2001:db8:1::/48 via 2001:db8::fe"):
        ip(command)
    wait_for(lambda: ip("-6 route show fe80::/64"), "the link to be running")
    baseline, routes = fingerprint("dev0"), host_routes()
    daemon.start(config(policy(addresses="192.0.2.1/24")))

    daemon.attach(namespaces.add("a"), "net=fast")
    assert addresses(links("a")["net1"]) == ["192.0.2.1/24"]
    daemon.ctl("detach", "a")

    assert fingerprint("dev0") == baseline
    wait_for(lambda: ip("-6 route show fe80::/64"), "the link to be running")
    assert host_routes() == routes


def test_a_device_that_is_being_released_is_waited_for(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(mac=MAC)))
    daemon.attach(namespaces.add("a"), "net=fast")

    with paused(daemon, "release/move"):
        detach = send(daemon, encode("detach", name="a"))
        wait_paused(daemon)
        attach = begin_attach(daemon, namespaces.add("b"))
        daemon.wait_workload("_local/b", "attaching")
        assert daemon.devices()["dev0"]["state"] == "releasing"
        assert links("b") == {}

    assert detach.answer()["ok"]
    assert attach.answer()["ok"]
    assert (links("a"), links("b")["net1"]["address"]) == ({}, MAC)


def test_a_slow_attach_holds_up_no_other_work(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    with paused(daemon, "attach/move"):
        slow = begin_attach(daemon, namespaces.add("b"))
        wait_paused(daemon)
        daemon.ctl("detach", "a")
        assert links("a") == {}
        assert daemon.workloads()["_local/b"]["state"] == "attaching"
    assert slow.answer()["ok"]


def test_a_detach_cancels_an_attach(daemon, wire, namespaces):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC)))
    with paused(daemon, "attach/up"):
        attach = begin_attach(daemon, namespaces.add("a"))
        wait_paused(daemon)
        detach = send(daemon, encode("detach", name="a"))
        assert "detached meanwhile" in attach.answer()["error"]
    assert detach.answer()["ok"]
    assert fingerprint("dev0") == baseline


def test_an_attach_past_the_timeout_fails_and_is_undone(daemon, wire, namespaces):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mac=MAC), attachTimeout="200ms"))

    with paused(daemon, "attach/up"):
        message = refused_attach(daemon, namespaces.add("a"), "net=fast")

    assert "attachTimeout (0.2 s)" in message and "dev0" in message
    daemon.wait_all_free(1)
    assert links("a") == {}
    assert fingerprint("dev0") == baseline
