# SPDX-License-Identifier: Apache-2.0
"""Starting vfplugd, and the commands of vfplugctl that look at it and maintain it."""
import json

import pytest

from harness.control import refusal, refused_attach
from harness.net import fingerprint, links
from harness.shell import run
from harness.veth import config, policy

MAC = "02:00:00:00:00:10"


def test_vfplugd_has_help_and_a_version(daemon):
    usage = run(*daemon.words(), "--help").stdout
    for option in ("--config", "--runtime-dir", "--state-dir", "--bpf-dir", "--version"):
        assert option in usage
    version = daemon.ctl("--version").stdout.split()[-1]
    assert run(*daemon.words(), "--version").stdout.split() == ["vfplugd", version]
    assert not daemon.runtime_dir.exists()


@pytest.mark.parametrize("word", ["--frobnicate", "--config", "stray"])
def test_wrong_usage_of_vfplugd_exits_with_2(daemon, word):
    result = run(*daemon.words(), word, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert word in result.stderr


@pytest.mark.parametrize("content, message", [
    ("pools: []\npolices: []\n", "vfplug.yaml:2:1: "), (None, "No such file")],
    ids=["a mistake", "no file"])
def test_a_bad_configuration_stops_the_start_as_it_fails_the_check(daemon, content, message):
    if content:
        daemon.config_file.write_text(content)
    result = run(*daemon.words(), check=False)
    assert result.returncode == 1 and message in result.stderr
    assert message in refusal(daemon, "check", daemon.config_file)
    assert not (daemon.runtime_dir / "control.sock").exists()


def test_a_second_daemon_refuses_and_leaves_the_first_alone(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    before = daemon.status()

    result = run(*daemon.words(), check=False, timeout=30)

    assert result.returncode == 1 and "another vfplugd" in result.stderr
    assert daemon.status() == before
    assert "vfplug_receive_bytes_total{" in daemon.metrics()
    assert list(links("a")) == ["net1"]


def test_status_shows_pools_devices_and_workloads(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config(policy(mac=MAC, addresses="192.0.2.1/24")))
    daemon.attach(namespaces.add("a"), "net=fast")

    assert daemon.status() == {
        "pools": [{"name": "fast", "mode": "hostDevice", "total": 2, "free": 1, "cordoned": False,
                   "reserved_mbps": 0}],
        "devices": [
            {"id": "dev0", "pool": "fast", "state": "attached", "workload": "_local/a",
             "interface": "net1", "host_name": "dev0", "driver": "veth"},
            {"id": "dev1", "pool": "fast", "state": "free", "host_name": "dev1", "driver": "veth"}],
        "workloads": [{"name": "_local/a", "source": "control", "state": "ready", "interfaces": [
            {"name": "net1", "device": "dev0", "pool": "fast", "policy": "fast", "mac": MAC,
             "kind": "link", "mtu": 1500, "addresses": ["192.0.2.1/24"]}]}],
        "sources": [],
        "config": {"ok": True}}
    rows = [line.split() for line in daemon.ctl("status").stdout.splitlines()]
    assert ["_local/a", "net1", "dev0", "fast", MAC, "1500", "192.0.2.1/24"] in rows


def test_explain_foretells_an_attach_and_changes_nothing(daemon, wire, namespaces):
    wire.plug_many(3)
    daemon.start(config(policy(count=2)))

    def explain(label):
        return json.loads(daemon.ctl("explain", "--json", "--label", label).stdout)

    def chosen(interfaces):
        return [(interface["name"], interface["device"]) for interface in interfaces]
    foretold, unmatched = explain("net=fast"), explain("net=slow")

    assert foretold["matched"] and foretold["satisfiable"]
    assert not unmatched["matched"] and 'label "net"' in unmatched["reasons"][0]
    assert daemon.status()["pools"][0]["free"] == len(links()) == 3
    daemon.attach(namespaces.add("a"), "net=fast")
    assert chosen(daemon.workloads()["_local/a"]["interfaces"]) == chosen(foretold["interfaces"])
    exhausted = explain("net=fast")
    assert exhausted["matched"] and not exhausted["satisfiable"]
    assert exhausted["reason"] in refused_attach(daemon, namespaces.add("b"), "net=fast")


def test_check_reads_the_file_and_explain_asks_the_daemon(daemon, wire):
    wire.plug()
    daemon.start(config())
    daemon.configure(config(policy(), policy("new")))
    assert "1 pool, 2 policies" in daemon.ctl("check", daemon.config_file).stdout
    assert "No policy matches" in daemon.ctl("explain", "--label=net=new").stdout


@pytest.mark.parametrize("target, kind", [("fast", "pool"), ("dev1", "device")])
def test_a_cordon_keeps_new_workloads_out_over_a_restart(daemon, wire, namespaces, target, kind):
    wire.plug_many(2)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")

    assert daemon.ctl("cordon", target).stdout == f"Cordoned {kind} {target}.\n"

    assert "cordoned" in refused_attach(daemon, namespaces.add("b"), "net=fast")
    daemon.stop()
    daemon.start()
    assert "cordoned" in refused_attach(daemon, "b", "net=fast")
    assert daemon.devices()["dev1"]["state"] == "unavailable"
    assert daemon.status()["pools"][0]["cordoned"] == (kind == "pool")
    assert list(links("a")) == ["net1"]

    daemon.ctl("uncordon", target)
    assert daemon.devices()["dev1"]["state"] == "free"
    daemon.stop()
    daemon.start()
    daemon.attach("b", "net=fast")
    assert list(links("b")) == ["net1"]


def test_a_device_cordoned_in_use_is_withheld_once_it_is_back(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.ctl("cordon", "dev0")
    assert list(links("a")) == ["net1"]

    daemon.ctl("detach", "a")
    daemon.attach("a", "net=fast")

    assert list(links()) == ["dev0"]


def test_only_a_pool_or_one_of_its_devices_can_be_cordoned(daemon, wire):
    wire.plug("other0")
    daemon.start(config())
    for command in ("cordon", "uncordon"):
        assert "other0 is neither" in refusal(daemon, command, "other0")


def test_detach_all_returns_when_every_device_is_back(daemon, wire, namespaces):
    baselines = {name: fingerprint(name) for name in wire.plug_many(4)}
    daemon.start(config(policy(count=2, mtu=1400)))
    for name in "ab":
        daemon.attach(namespaces.add(name), "net=fast")

    detached = json.loads(daemon.ctl("detach", "--all", "--json").stdout)

    assert sorted(detached["workloads"]) == ["_local/a", "_local/b"]
    assert {name: fingerprint(name) for name in links()} == baselines
    assert daemon.leases() == []
    assert daemon.ctl("detach", "--all").stdout == "Nothing was attached.\n"
