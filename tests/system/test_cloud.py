# SPDX-License-Identifier: Apache-2.0
"""A VM whose cloud has set up both NICs: up0 is its first, and dev0 is for workloads."""
import json
import re
from typing import Iterator

import pytest

from harness.control import begin_attach, paused, refused_attach, wait_paused
from harness.daemon import ROOT, Daemon
from harness.net import Json, Namespaces, addresses, fingerprint, ip, ip_json, links
from harness.routing import add_primary, routing, way
from harness.shell import run, wait_for
from harness.veth import POOL, Wire, config, policy

MAC = "02:00:00:00:00:05"
V4, V6, GATEWAY, GATEWAY6 = "192.0.2.2", "2001:db8::2", "192.0.2.254", "2001:db8::fe"
OUTSIDE, OUTSIDE6 = "203.0.113.9", "2001:db8:f::9"
FIRST = "route add default via 198.18.0.1 dev up0"
FIRST6 = "route add default via 2001:db8:2::1 dev up0"
OWN = f"route add default via {GATEWAY} dev dev0"
OWN6 = f"route add default via {GATEWAY6} dev dev0"
# The two ways in which clouds route a further NIC.
BY_METRIC = [f"{FIRST} metric 100", f"{OWN} metric 200", f"{FIRST6} metric 100",
             f"{OWN6} metric 200", "route add 198.51.100.0/24 via 192.0.2.1 mtu 1300"]
BY_RULE = [FIRST, f"{OWN} table 101", "route add 192.0.2.0/24 dev dev0 table 101",
           f"rule add from {V4} lookup 101 pref 101", f"rule add to {V4} lookup 101 pref 102",
           FIRST6, f"{OWN6} table 101", f"-6 rule add from {V6} lookup 101 pref 101",
           "route add 198.51.100.0/24 via 192.0.2.1 mtu 1300 table 101"]


def lending(**interface: object) -> Json:
    return config(policy(inheritAddresses=True, **interface),
                  pools=[{**POOL, "allowDefaultRoute": True}])


def batch(commands: list[str]) -> None:
    for command in commands:
        ip(command)


def host_state() -> Json:
    shown = "".join(ip(command) for command in (
        "route show table all", "rule", "-6 rule", "neighbour show nud permanent"))
    return {"link": fingerprint("dev0"),
            "routing": sorted(line.replace("linkdown", "").strip() for line in shown.splitlines())}


def remove_rules() -> None:
    for version in "46":
        for rule in ip_json(f"-{version} rule"):
            if 0 < rule["priority"] < 32766:
                ip(f"-{version} rule delete pref {rule['priority']}")


@pytest.fixture
def vm(wire: Wire, namespaces: Namespaces) -> Iterator[None]:
    ip(f"link set {wire.plug()} address {MAC}")
    for name, own in (("dev0", (f"{V4}/24", f"{V6}/64 nodad")),
                      (wire.plug("up0"), ("198.18.0.2/24", "2001:db8:2::2/64 nodad"))):
        ip(f"link set {name} addrgenmode none up")
        batch([f"address add {address} dev {name}" for address in own])
    wait_for(lambda: ip("-6 route show table local").count("local 2001") == 2, "the addresses")
    namespaces.add("a")
    yield
    remove_rules()


def assert_inherited() -> None:
    assert addresses(links("a")["net1"]) == [f"{V4}/24", f"{V6}/64"]
    assert way(f"{OUTSIDE} from {V4}") == ("net1", GATEWAY)
    assert way(f"{OUTSIDE6} from {V6}") == ("net1", GATEWAY6)
    assert "mtu 1300" in ip("route get 198.51.100.9", "a")


def findings(daemon: Daemon, check: str = "pools") -> list[str]:
    result = daemon.ctl("doctor", "--config", daemon.config_file, "--json", check=False)
    return [finding["message"] for finding in json.loads(result.stdout)["findings"]
            if finding["check"] == check and finding["severity"] != "ok"]


@pytest.mark.usefixtures("vm")
@pytest.mark.parametrize("cloud", [BY_METRIC, BY_RULE], ids=["metric", "rule"])
def test_the_manuals_nic_takes_what_it_has_into_the_pod_and_back(
        daemon: Daemon, namespaces: Namespaces, cloud: list[str]) -> None:
    example = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/cloud.md").read_text(), re.S)[0] \
        + "metrics: {listen: []}\nsources: {nri: false}\n"
    batch([*cloud, "neighbour add 192.0.2.1 lladdr 02:00:00:00:00:01 dev dev0",
           "route add 169.254.7.0/24 via 192.0.2.1", "route add 198.19.0.0/24 dev dev0 table 7"])
    before = host_state()
    add_primary("a", namespaces.add("node"))
    alone = routing()

    daemon.config_file.write_text(example.replace("Route: true", "Route: false"))
    daemon.start()
    assert "allowDefaultRoute" in refused_attach(daemon, "a", "network=data")
    assert "allowDefaultRoute" in "".join(findings(daemon))
    daemon.config_file.write_text(example)
    assert json.loads(daemon.ctl("reload", "--json").stdout)["warnings"] == []
    assert findings(daemon) == []
    assert "dev0" in daemon.ctl("explain", "--label", "network=data").stdout

    daemon.attach("a", "network=data")
    assert_inherited()
    run("ip", "netns", "exec", "a", "ping", "-c1", "-w20", GATEWAY)
    assert [way(to)[0] for to in (OUTSIDE, OUTSIDE6, "169.254.7.1")] == ["eth0"] * 3
    assert "198.19.0.0/24 dev net1" in ip("route show table 7", "a")
    assert f"{V4}/24" in daemon.ctl("status").stdout
    assert ip_json(f"route get {OUTSIDE}")[0]["dev"] == "up0"

    daemon.kill()
    daemon.start()
    assert daemon.wait_device("dev0", "attached")["pool"] == "data"
    batch([f"-n a link set net1 {state}" for state in ("down", "up")])
    wait_for(lambda: "02:00:00:00:00:01" in ip("neighbour show nud permanent", "a"),
             "the neighbour to be back")
    assert_inherited()

    daemon.ctl("detach", "a")
    daemon.wait_device("dev0", "free")
    assert (host_state(), routing()) == (before, alone)


@pytest.mark.usefixtures("vm")
def test_a_lone_address_with_its_gateway_can_be_the_pods_default(
        daemon: Daemon, namespaces: Namespaces) -> None:
    batch([f"address delete {V4}/24 dev dev0", f"address add {V4}/32 dev dev0 valid_lft 600 "
           "preferred_lft 600", f"route add {GATEWAY} dev dev0", FIRST, f"{OWN} metric 200"])
    before = host_state()
    add_primary("a", namespaces.add("node"))
    daemon.start(lending(routes=[{"to": "default", "preferred": True}]))
    daemon.attach("a", "net=fast")
    assert way(OUTSIDE) == ("net1", GATEWAY)
    assert "dynamic" not in ip("address show net1", "a")
    daemon.ctl("detach", "a")
    assert host_state() == before
    assert "dynamic" in ip("address show dev0")


BEST4, BEST6 = "no better one for IPv4", "no better one for IPv6"
NEEDED = {
    "the only one": ([OWN], BEST4),
    "the lowest metric": ([f"{FIRST} metric 200", f"{OWN} metric 100"], BEST4),
    "a tie": ([FIRST, OWN.replace("add", "append")], BEST4),
    "multipath": ([f"route add default nexthop via 198.18.0.1 nexthop via {GATEWAY}"], BEST4),
    "IPv6 multipath": ([FIRST6, OWN6.replace("add", "append")], BEST6),
    "the best of IPv6 alone": ([FIRST, f"{OWN} metric 200", f"{OWN6} metric 2000"], BEST6),
    "better in another table": ([f"{FIRST} table 7", f"{OWN} metric 200"], BEST4),
    "better for one TOS": ([f"{FIRST} tos 0x10", f"{OWN} metric 200"], BEST4),
    "better without carrier": ([FIRST, f"{OWN} metric 200", "-n wire link set port1 down"], BEST4),
    "better in a tunnel": (["link add tunnel up type vxlan id 7 dstport 4789",
                            "route add default dev tunnel", f"{OWN} metric 200"], BEST4),
    "half of all addresses": ([FIRST, f"route add 128.0.0.0/1 via {GATEWAY} metric 200"], BEST4),
    "all of global IPv6": ([FIRST6, f"route add 2000::/3 via {GATEWAY6} metric 2000"], BEST6),
    "a better one for half": (["route add 0.0.0.0/1 via 198.18.0.1", f"{OWN} metric 200"], BEST4),
    "the only one, by a rule": ([f"{OWN} table 101", f"rule add from {V4} lookup 101"],
                                "none in the main table"),
    "a rule for all": ([*BY_RULE, "rule add lookup 101 pref 50"], "IPv4 rule 50"),
    "a rule for a mark": ([*BY_RULE, "-6 rule add fwmark 1 lookup 101 pref 50"], "IPv6 rule 50"),
    "an inverted rule": ([*BY_RULE, f"rule add not from {V4} lookup 101 pref 50"], "rule 50"),
    "a rule for a pod": ([*BY_RULE, "rule add from 192.0.2.77 lookup 101 pref 50"], "rule 50"),
    "a rule for both NICs": ([*BY_RULE, "rule add from 192.0.0.0/4 lookup 101 pref 50"], "rule 50"),
}
SPARE = {
    "a rule for its subnet": [FIRST, f"{OWN} table 101", "rule add from 192.0.2.0/24 lookup 101"],
    "a rule for its sockets": [FIRST6, f"{OWN} table 101", "rule add oif dev0 lookup 101"],
    "better beside a half": ["route add 0.0.0.0/1 via 198.18.0.1", FIRST, f"{OWN} metric 200"],
    "better by a nexthop object": ["nexthop add id 1 via 198.18.0.1 dev up0",
                                   "route add default nhid 1", f"{OWN} metric 200"],
}


def undo_routing() -> None:
    remove_rules()
    for command in ("link delete tunnel", "nexthop flush", "-n wire link set port1 up",
                    *(f"-{version} route flush table all proto boot" for version in "46")):
        ip(command, check=False)
    wait_for(lambda: "LOWER_UP" in links()["up0"]["flags"], "carrier on up0")


@pytest.mark.usefixtures("vm")
def test_consent_lends_only_a_default_route_that_the_host_can_spare(daemon: Daemon) -> None:
    daemon.start(lending())
    for name, (commands, reason) in NEEDED.items():
        batch(commands)
        refused_attach(daemon, "a", "net=fast")
        assert reason in daemon.wait_device("dev0", "unavailable")["reason"], name
        assert addresses(links()["dev0"]) and not links("a"), name
        undo_routing()
    for name, commands in SPARE.items():
        print(name)
        batch(commands)
        daemon.attach("a", "net=fast")
        daemon.ctl("detach", "a")
        undo_routing()


@pytest.mark.usefixtures("vm")
@pytest.mark.parametrize("point, change", [
    ("record", ["route delete default metric 100"]),
    ("move", ["route delete default metric 100"]),
    # The kernel says nothing of the routes that go with an address.
    ("move", ["address delete 198.18.0.2/32 dev up0"])])
def test_a_route_that_becomes_the_best_during_the_attach_stays(
        daemon: Daemon, point: str, change: list[str]) -> None:
    batch(["address delete 198.18.0.2/24 dev up0", "address add 198.18.0.2/32 dev up0",
           f"{FIRST} onlink metric 100", f"{OWN} metric 200"])
    daemon.start(lending())
    with paused(daemon, f"attach/{point}"):
        attach = begin_attach(daemon, "a")
        wait_paused(daemon)
        batch(change)
    assert "error" in attach.answer()
    assert BEST4 in daemon.wait_device("dev0", "unavailable")["reason"]
    assert ip_json(f"route get {OUTSIDE}")[0]["dev"] == "dev0" and not links("a")


@pytest.mark.usefixtures("vm")
def test_a_kill_loses_neither_side_its_addresses(daemon: Daemon) -> None:
    batch(BY_RULE)
    before, empty = host_state(), routing()
    daemon.start(lending())
    for point in ("attach/move", "attach/routes", "attach/commit", "release/move",
                  "release/host-addresses"):
        daemon.set_faults(f"kill {point}")
        if daemon.attach("a", "net=fast", check=False).returncode == 0:
            assert_inherited()
            daemon.ctl("detach", "a", check=False)
        daemon.wait_exit()
        daemon.set_faults()
        daemon.start()
        daemon.wait_device("dev0", "free")
        assert (host_state(), routing()) == (before, empty), point


def test_a_nic_is_passed_over_until_it_has_an_address(
        daemon: Daemon, wire: Wire, namespaces: Namespaces) -> None:
    batch([f"link set {name} up" for name in wire.plug_many(2)])
    ip("address add 192.0.2.3/24 dev dev1")
    daemon.start(lending())
    daemon.attach(namespaces.add("a"), "net=fast")
    assert addresses(links("a")["net1"]) == ["192.0.2.3/24"]
    assert "no address" in refused_attach(daemon, namespaces.add("b"), "net=fast")
    assert "no address" in "".join(findings(daemon))
    ip(f"address add {V4}/24 dev dev0")
    daemon.wait_device("dev0", "free")


def test_macs_select_and_order_nics_whatever_their_names(
        daemon: Daemon, wire: Wire, namespaces: Namespaces) -> None:
    macs = ["02:00:00:00:00:0A", "02-00-00-00-00-0b"]
    wire.plug_many(3)
    daemon.start(config(policy(count=2, placement="onePerPf", mtu=1400),
                        pools=[{**POOL, "selectors": {"macAddresses": macs}}]))
    assert daemon.devices() == {}
    batch(["link set dev2 address 02:00:00:00:00:0a", "link set dev0 address 02:00:00:00:00:0b"])
    daemon.wait_all_free(2)
    daemon.attach(namespaces.add("a"), "net=fast")
    assert [each["device"] for each in daemon.workloads()["_local/a"]["interfaces"]] \
        == ["dev2", "dev0"]
    ip("link set net1 address 02:00:00:00:00:66", "a")
    daemon.ctl("detach", "a")
    daemon.wait_all_free(2)


def test_doctor_refuses_an_mtu_that_the_nic_cannot_take(daemon: Daemon) -> None:
    # The one kind of virtual link whose limit is below the configuration's.
    ip("tuntap add dev0 mode tap")
    try:
        for mtu, expected in ((65521, []), (65522, [
                "policy fast asks pool fast for mtu: 65522, and driver tun takes at most 65521 on "
                "dev0"])):
            daemon.config_file.write_text(json.dumps(config(policy(mtu=mtu))))
            assert findings(daemon, "cards") == expected
    finally:
        ip("link delete dev0")
