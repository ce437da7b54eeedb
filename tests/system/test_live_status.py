# SPDX-License-Identifier: Apache-2.0
"""What a workload does to its own link is shown and left alone, and `status NAME` reads it live."""
import json

import pytest

from harness.bench import MAC, MTU, ROUTE, VethBench
from harness.control import connect, encode, refusal
from harness.daemon import sample
from harness.net import addresses, ip, links
from harness.shell import run, wait_for
from harness.veth import config, policy

# Well before the slow check, which comes 30 s after the start.
PROMPTLY = 15


@pytest.fixture
def bench(daemon, namespaces, wire):
    own = VethBench(daemon, namespaces, wire)
    own.start()
    return own


def live(daemon, name="a"):
    return json.loads(daemon.ctl("status", "--json", name).stdout)["workload"]


def by_origin(items, origin):
    return [item["value"] for item in items if item["origin"] == origin]


def wait_modified(daemon, *expected):
    def reached():
        workload = daemon.workloads()["_local/a"]
        found = [interface.get("modified") for interface in workload["interfaces"]]
        return workload if found == list(expected) else None
    return wait_for(reached, f"the changes {expected}", PROMPTLY)


def test_a_link_set_down_and_a_flushed_one_show_and_stay_so(bench, daemon):
    bench.attach("a", "pair")
    given = [interface["addresses"] for interface in live(daemon)["interfaces"]]

    ip("link set net1 down", "a")
    ip("address flush net2", "a")

    workload = wait_modified(daemon, ["down", "routes"], ["addresses", "routes"])
    assert workload["state"] == "ready"
    assert [interface["addresses"] for interface in workload["interfaces"]] == given
    assert [interface["current"] for interface in workload["interfaces"]] \
        == [{"up": False}, {"up": True, "addresses": []}]
    assert sample(daemon.metrics(), "vfplug_attachment_modified", interface="net2") == 1
    assert "down,routes" in daemon.ctl("status").stdout

    daemon.ctl("repair")
    daemon.kill()
    daemon.start()
    wait_modified(daemon, ["down", "routes"], ["addresses", "routes"])
    assert "UP" not in links("a")["net1"]["flags"] and not addresses(links("a")["net2"])

    ip("link set net1 up", "a")
    wait_modified(daemon, None, ["addresses", "routes"])
    assert sample(daemon.metrics(), "vfplug_attachment_modified", interface="net1") is None


def test_each_change_is_marked_against_the_lease(bench, daemon):
    bench.attach("a")
    untouched, = live(daemon)["interfaces"]
    assert (untouched["policy"], untouched["live"]["modified"]) == ("full", [])
    assert by_origin(untouched["live"]["addresses"], "lease") == untouched["addresses"]
    assert "*" not in daemon.ctl("status", "_local/a").stdout

    run("ip", "-n", "a", "-batch", "-", stdin=(
        "link set net1 down\nlink set net1 name own address 02:00:00:00:00:99 mtu 1300 up\n"
        "address add 203.0.113.1/24 dev own\nroute add 203.0.114.0/24 dev own\n"))
    everything = ["name", "mac", "mtu", "addresses", "routes"]
    current = wait_modified(daemon, everything)["interfaces"][0]["current"]
    assert current == {"up": True, "name": "own", "mac": "02:00:00:00:00:99", "mtu": 1300,
                       "addresses": [*untouched["addresses"], "203.0.113.1/24"]}
    ip(f"route flush table main {ROUTE}", "a")

    now = live(daemon)["interfaces"][0]["live"]
    assert now["modified"] == everything
    assert by_origin(now["addresses"], "added") == ["203.0.113.1/24"]
    assert by_origin(now["routes"], "added") == ["203.0.114.0/24"]
    missing, = by_origin(now["routes"], "missing")
    assert missing.startswith(ROUTE)
    assert now["counters"]["transmit_packets"] > 0
    text = daemon.ctl("status", "a").stdout
    assert [" ".join(line.split()) for line in text.splitlines() if line.startswith("*")] == [
        "* Name own (lease: net1)", f"* MAC 02:00:00:00:00:99 (lease: {MAC})",
        f"* MTU 1300 (lease: {MTU})", "* Address 203.0.113.1/24 (added)",
        "* Route 203.0.114.0/24 (added)", f"* Route {missing} (missing)"]


def test_nothing_that_an_attach_sets_up_counts_as_a_change(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(
        addresses=["192.0.2.1/24", "203.0.113.1/24", "2001:db8::1/64"], sourceRouting=True,
        routes=[ROUTE, {"to": "0.0.0.0/0", "via": "192.0.2.254"},
                {"to": "::/0", "via": "2001:db8::fe"},
                {"to": "2001:db8:1::/48", "via": "2001:db8::fe"},
                {"to": "2001:db8:1::/48", "via": "2001:db8::fd"}])))
    daemon.attach(namespaces.add("a"), "net=fast")
    assert live(daemon)["interfaces"][0]["live"]["modified"] == []


def test_very_many_routes_are_counted_and_not_listed(bench, daemon):
    bench.attach("a", "bare")
    run("ip", "-n", "a", "-batch", "-", stdin="".join(
        f"route add 10.{number // 256}.{number % 256}.0/24 dev net1\n" for number in range(1000)))
    now = live(daemon)["interfaces"][0]["live"]
    assert len(now["routes"]) == 64 and now["omitted_routes"] >= 1000 - 64
    wait_modified(daemon, ["routes"])


def test_the_age_outlasts_a_restart(bench, daemon):
    bench.attach("a", "bare")
    wait_for(lambda: live(daemon)["interfaces"][0]["age_seconds"] >= 2, "it to age")
    daemon.kill()
    daemon.start()
    assert 2 <= live(daemon)["interfaces"][0]["age_seconds"] < 120


def test_it_says_when_its_own_policy_is_outdated(bench, daemon):
    bench.attach("a")
    bench.attach("b", "bare")
    bench.config["policies"][0]["interfaces"][0]["mtu"] = 1300
    daemon.configure(bench.config)
    daemon.ctl("reload")
    assert live(daemon)["outdated"] == [{"policy": "full", "reason": "changed"}]
    assert "Outdated policy full (changed)" in daemon.ctl("status", "a").stdout
    assert "outdated" not in live(daemon, "b")


def test_a_link_that_has_left_is_said_to_be_unreadable(bench, daemon, namespaces):
    bench.attach("a", "bare")
    ip(f"link set net1 netns {namespaces.add('nested')}", "a")
    assert live(daemon)["interfaces"][0]["live"] == {"error": "its link is not in the workload"}
    assert "its link is not in the workload" in daemon.ctl("status", "a").stdout


def test_a_name_must_be_of_one_workload(bench, daemon, namespaces):
    def attach(namespace):
        daemon.ctl("attach", "--netns", f"/run/netns/{namespaces.add(namespace)}", "--name", "web",
                   "--namespace", namespace, "--label=net=bare")
    attach("red")
    assert live(daemon, "web")["name"] == "red/web"
    attach("blue")
    assert "such as red/web or blue/web" in refusal(daemon, "status", "web")
    assert live(daemon, "blue/web")["name"] == "blue/web"
    for name in ("green/web", "we", "/"):
        assert f"there is no workload {name} " in refusal(daemon, "status", name)
    assert "is empty" in daemon.ctl("status", "", check=False).stderr


def test_clients_may_hang_up_while_it_is_read(bench, daemon):
    bench.attach("a", "bare")
    with bench.frozen():
        for _ in range(30):
            with connect(daemon.runtime_dir / "control.sock") as client:
                client.sendall(encode("status", workload="a"))
    assert live(daemon)["state"] == "ready"
    daemon.ctl("detach", "a")
    bench.assert_clean("a")
