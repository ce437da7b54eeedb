# SPDX-License-Identifier: Apache-2.0
"""Addresses from the real CNI plugins, and from plugins that misbehave."""
import contextlib
import fcntl
import json
import subprocess
from pathlib import Path

import pytest

from harness.control import begin_attach, refused_attach
from harness.net import addresses, fingerprint, ip, ip_json, links
from harness.nri_node import Node
from harness.shell import wait_for
from harness.veth import config, policy

CNI = Path("/usr/lib/cni")
V4 = [{"subnet": "192.0.2.0/24", "gateway": "192.0.2.254"}]
V6 = [{"subnet": "2001:db8::/64", "gateway": "2001:db8::fe"}]


def host_local(daemon, *ranges, **others):
    return {"type": "host-local", "dataDir": str(daemon.home / "store"),
            "ranges": list(ranges) or [V4], **others}


def stored(daemon, network="fast"):
    """The addresses that host-local holds to be in use."""
    return sorted(path.name for path in (daemon.home / "store" / network).glob("[0-9]*"))


def ipam_records(daemon):
    return list((daemon.state_dir / "ipam").glob("*.json"))


def start_wrapped(daemon, script, *policies, **settings):
    """Starts the daemon with a plugin that runs a script in daemon.home, and then host-local."""
    plugin = daemon.home / "wrapped"
    plugin.write_text(f"#!/bin/sh\ncd {daemon.home}\n{script}\nexec {CNI}/host-local\n")
    plugin.chmod(0o755)
    daemon.start(config(policy(ipam=host_local(daemon, type="wrapped")), *policies,
                        cniPath=str(daemon.home), **settings))


@pytest.mark.parametrize("ranges, expected", [
    ([V4], ["192.0.2.1/24"]), ([V6], ["2001:db8::1/64"]),
    ([V4, V6], ["192.0.2.1/24", "2001:db8::1/64"])], ids=["IPv4", "IPv6", "both"])
def test_host_local_gives_addresses_and_gets_them_back(daemon, wire, namespaces, ranges, expected):
    wire.plug()
    daemon.start(config(policy(ipam=host_local(daemon, *ranges))))

    daemon.attach(namespaces.add("a"), "net=fast")

    assert addresses(links("a")["net1"]) == expected
    assert daemon.workloads()["_local/a"]["interfaces"][0]["addresses"] == expected
    assert stored(daemon) == [address.split("/")[0] for address in expected]
    for (subnet,) in ranges:
        ip(f"netns exec a ping -c 1 -w 20 {subnet['gateway']}")
    daemon.ctl("detach", "a")
    assert stored(daemon) == ipam_records(daemon) == []


def test_leases_are_keyed_by_the_network_and_a_full_range_says_so(daemon, wire, namespaces):
    wire.plug_many(2)
    one = [{**V4[0], "rangeStart": "192.0.2.7", "rangeEnd": "192.0.2.7"}]
    daemon.start(config(policy(ipam=host_local(daemon, one), network="blue")))
    daemon.attach(namespaces.add("a"), "net=fast")

    assert "no IP addresses available" in refused_attach(daemon, namespaces.add("b"), "net=fast")

    assert stored(daemon, "blue") == ["192.0.2.7"]
    namespaces.delete("a")
    daemon.wait_all_free(2)
    daemon.attach("b", "net=fast")
    assert addresses(links("b")["net1"]) == ["192.0.2.7/24"]


def test_static_gives_addresses_and_routes_through_its_gateways(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(routes=["198.51.100.0/24"], ipam={
        "type": "static",
        "addresses": [{"address": "192.0.2.5/24", "gateway": "192.0.2.254"},
                      {"address": "2001:db8::5/64", "gateway": "2001:db8::fe"}],
        "routes": [{"dst": "0.0.0.0/0"}, {"dst": "203.0.113.0/24", "gw": "192.0.2.253"},
                   {"dst": "2001:db8:1::/48"}]})))

    daemon.attach(namespaces.add("a"), "net=fast")

    assert addresses(links("a")["net1"]) == ["192.0.2.5/24", "2001:db8::5/64"]
    assert {route["dst"]: route["gateway"] for family in "46"
            for route in ip_json(f"-{family} route", "a") if "gateway" in route} == {
        "default": "192.0.2.254", "198.51.100.0/24": "192.0.2.254",
        "203.0.113.0/24": "192.0.2.253", "2001:db8:1::/48": "2001:db8::fe"}


@contextlib.contextmanager
def serving(*words):
    with subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_dhcp_leases_an_address_and_releases_it(daemon, wire, namespaces):
    wire.plug()
    plugin_socket, leases = daemon.home / "dhcp.sock", daemon.home / "dnsmasq.leases"
    daemon.start(config(policy(ipam={"type": "dhcp", "daemonSocketPath": str(plugin_socket)})))
    with serving(CNI / "dhcp", "daemon", "-socketpath", plugin_socket), serving(
            "ip", "netns", "exec", wire.NETNS, "dnsmasq", "--no-daemon", "--conf-file=/dev/null",
            "--port=0", "--no-resolv", "--no-hosts", "--no-ping", "--interface=br0",
            "--dhcp-range=192.0.2.77,192.0.2.77,1h", f"--dhcp-leasefile={leases}"):
        wait_for(plugin_socket.exists, "the plugin's daemon")
        wait_for(lambda: ":67 " in ip(f"netns exec {wire.NETNS} ss -lun"), "dnsmasq")

        daemon.attach(namespaces.add("a"), "net=fast")

        link = links("a")["net1"]
        assert addresses(link) == ["192.0.2.77/24"]
        wait_for(lambda: f"{link['address']} 192.0.2.77" in leases.read_text(), "the lease")
        daemon.ctl("detach", "a")
        wait_for(lambda: leases.read_text() == "", "the server to hear of the release")
    assert ipam_records(daemon) == []


def test_a_missing_plugin_is_named(daemon, wire, namespaces):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(ipam={"type": "nowhere"})))
    message = refused_attach(daemon, namespaces.add("a"), "net=fast")
    assert "nowhere is not in cniPath" in message and str(CNI) in message
    assert fingerprint("dev0") == baseline
    assert ipam_records(daemon) == []


@pytest.mark.parametrize("failure, cause", [
    (f"echo '{json.dumps({'code': 11, 'msg': 'the store is away'})}'; exit 1", "the store is away"),
    ("kill -KILL $$", "killed by signal 9"),
    ("echo nonsense; exit 0", "cannot use the result")], ids=["error", "killed", "nonsense"])
def test_a_plugin_that_fails_after_taking_an_address_gets_it_back(daemon, wire, namespaces, failure,
                                                                  cause):
    baseline = fingerprint(wire.plug())
    start_wrapped(daemon, f"if [ $CNI_COMMAND = ADD ]; then {CNI}/host-local >got; {failure}; fi")

    assert cause in refused_attach(daemon, namespaces.add("a"), "net=fast")

    assert "192.0.2.1/24" in (daemon.home / "got").read_text()
    assert stored(daemon) == ipam_records(daemon) == []
    assert fingerprint("dev0") == baseline


def test_a_hanging_plugin_is_killed_at_the_timeout(daemon, wire, namespaces):
    baseline = fingerprint(wire.plug())
    start_wrapped(daemon, "if [ $CNI_COMMAND = ADD ]; then echo $$ >pid; exec sleep 100; fi",
                  attachTimeout="5s")

    message = refused_attach(daemon, namespaces.add("a"), "net=fast")

    # On a busy machine, the daemon's own deadline can come before the worker's report.
    assert "wrapped did not finish" in message or "timed out in the step ipam" in message
    daemon.wait_all_free(1)
    assert not Path("/proc", (daemon.home / "pid").read_text().strip()).exists()
    assert fingerprint("dev0") == baseline
    assert ipam_records(daemon) == []


def test_a_wrappers_child_dies_with_the_daemon_and_leaks_no_address(daemon, wire, namespaces):
    def has_ended(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return "Z (zombie)" in Path("/proc", pid, "status").read_text()
        return True

    wire.plug()
    with (daemon.home / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        start_wrapped(daemon, f"""if [ $CNI_COMMAND = ADD ]; then
            sh -c 'echo $$ >new; mv new pid; exec flock -F gate {CNI}/host-local >/dev/null'; exit
        fi""")
        with contextlib.closing(begin_attach(daemon, namespaces.add("a")).stream):
            wait_for((daemon.home / "pid").exists, "the child")
            daemon.kill()
        daemon.start()
        daemon.wait_all_free(1)
        wait_for(lambda: ipam_records(daemon) == [], "the DEL")
    wait_for(lambda: has_ended((daemon.home / "pid").read_text().strip()), "the child to end")
    assert stored(daemon) == []


def test_a_hanging_del_delays_no_other_networks_retry(daemon, wire, namespaces):
    def calls(network):
        return (daemon.home / "calls").read_text().split().count(network)

    wire.plug_many(2)
    (daemon.home / "calls").touch()
    start_wrapped(daemon, """if [ $CNI_COMMAND = DEL ] && [ ! -e mended ]; then
            [ -e retrying ] || exit 1
            if grep -q stuck; then echo stuck >>calls; flock gate true; else echo fast >>calls; fi
            exit 1
        fi""", policy("stuck", network="stuck", ipam=host_local(daemon, V6, type="wrapped")),
                  attachTimeout="100s")
    with (daemon.home / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        for network in ("stuck", "fast"):
            daemon.attach(namespaces.add(network), f"net={network}")
            daemon.ctl("detach", network)
        (daemon.home / "retrying").touch()
        wait_for(lambda: calls("stuck"), "the retry to hang")
        before = calls("fast")
        wait_for(lambda: calls("fast") > before, "another retry on the other network")
        assert calls("stuck") == 1 and "did not finish" not in daemon.log()
        (daemon.home / "mended").touch()


def test_a_slow_plugin_holds_up_only_its_own_workload(daemon, wire, namespaces):
    wire.plug_many(2)
    with (daemon.home / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        start_wrapped(daemon, "touch called; flock gate true", policy("plain"))
        slow = begin_attach(daemon, namespaces.add("a"))
        wait_for((daemon.home / "called").exists, "the plugin to be called")

        daemon.attach(namespaces.add("b"), "net=plain")

        assert daemon.workloads()["_local/a"]["state"] == "attaching"
    assert slow.answer()["ok"]
    assert addresses(links("a")["net1"]) == ["192.0.2.1/24"]


@pytest.mark.parametrize("restart", [False, True], ids=["by itself", "after a restart"])
def test_a_failed_del_keeps_no_device_back_and_is_tried_again(daemon, wire, namespaces, restart):
    baseline = fingerprint(wire.plug())
    start_wrapped(daemon, "if [ -e broken ]; then echo >>broken; exit 1; fi")
    daemon.attach(namespaces.add("a"), "net=fast")
    broken = daemon.home / "broken"
    broken.touch()

    daemon.ctl("detach", "a")

    assert fingerprint("dev0") == baseline
    wait_for(lambda: len(broken.read_text()) >= 2, "a second DEL")
    assert stored(daemon) == ["192.0.2.1"]
    if restart:
        daemon.stop()
    broken.unlink()
    if restart:
        daemon.start()
    wait_for(lambda: stored(daemon) == ipam_records(daemon) == [], "the address to be free")


def test_two_rails_on_one_subnet_each_send_from_their_own_address(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config(policy(count=2, sourceRouting=True, ipam=host_local(daemon, V4, V6))))

    def rules():
        return ip("-4 rule", "a") + ip("-6 rule", "a")
    namespaces.add("a")
    before = rules()

    daemon.attach("a", "net=fast")

    assert sorted(links("a")) == ["net1", "net2"]
    for name, link in links("a").items():
        v4, v6 = (address.split("/")[0] for address in addresses(link))
        for source, target in ((v4, "192.0.2.254"), (v4, "203.0.113.1"), (v6, "2001:db8::fe"),
                               (v6, "2001:db8:1::1")):
            assert ip_json(f"route get {target} from {source}", "a")[0]["dev"] == name
    daemon.ctl("detach", "a")
    assert rules() == before
    assert stored(daemon) == []


def test_a_plugin_gets_the_pods_uid_and_is_asked_its_version_once(daemon, wire, namespaces):
    wire.plug()
    calls = daemon.home / "calls"
    with contextlib.closing(Node(daemon, wire, namespaces)) as node:
        start_wrapped(daemon, 'echo "$CNI_COMMAND ${CNI_ARGS##*;}" >>calls',
                      sources={"nri": {"socket": str(node.runtime.path)}})
        node.runtime.start()
        for name in "ab":
            node.runtime.stop_pod(node.ready_pod(name))
            daemon.wait_all_free(1)

    assert calls.read_text().splitlines() == [
        f"{verb} K8S_POD_UID=uid-{name}" for verb, name in (
            ("VERSION", "a"), ("ADD", "a"), ("DEL", "a"), ("ADD", "b"), ("DEL", "b"))]


def test_check_warns_of_whereabouts(daemon):
    daemon.configure(config(policy(ipam={"type": "whereabouts", "range": "192.0.2.0/24"})))
    assert "turn the reconciler off" in daemon.ctl("check", daemon.config_file).stdout
