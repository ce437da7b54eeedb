# SPDX-License-Identifier: Apache-2.0
"""The traffic counters, and /metrics."""
import grp
import http.client
import re
import stat

import pytest

from harness.daemon import ROOT, SAMPLE, sample
from harness.net import links
from harness.netns_socket import frames_of
from harness.shell import run, wait_for
from harness.veth import config, policy

# Set aside for experiments, so nothing else sends or answers it.
ETHERTYPE = 0x88b5
FAMILIES = [f"vfplug_{way}_{unit}_total" for way in ("transmit", "receive")
            for unit in ("packets", "bytes")]
# With IPv6 off and no address, a link sends nothing by itself.
SILENT = policy(sysctls={"ipv6.disable_ipv6": 1})


@pytest.fixture
def quiet_wire(wire):
    """One device, whose peer is off the bridge and sends nothing by itself."""
    run("ip", "netns", "exec", wire.NETNS, "sh", "-c",
        "echo 1 | tee /proc/sys/net/ipv6/conf/*/disable_ipv6")
    wire.plug()
    run("ip", "-n", wire.NETNS, "link", "set", "port0", "nomaster")
    return wire


def carry(source, target, count, size):
    """Sends frames from one (namespace, link) to another, and sees each arrive."""
    frame = (b"\xff" * 6 + b"\x02\0\0\0\0\x01" + ETHERTYPE.to_bytes(2, "big")).ljust(size, b"x")
    with frames_of(*source, ETHERTYPE) as sender, frames_of(*target, ETHERTYPE) as receiver:
        for _ in range(count):
            sender.send(frame)
            assert receiver.recv(2000) == frame


def transmit(netns, count, size):
    carry((netns, "net1"), ("wire", "port0"), count, size)


def receive(netns, count, size):
    carry(("wire", "port0"), (netns, "net1"), count, size)


def attach_running(daemon, netns):
    daemon.attach(netns, "net=fast")
    # Until the kernel has seen the carrier, both ends drop what they are to send.
    wait_for(lambda: links(netns)["net1"]["operstate"] == links("wire")["port0"]["operstate"]
             == "UP", "both ends to be running")


def counts(daemon, pod):
    text = daemon.metrics()
    return [sample(text, family, namespace="_local", pod=pod, interface="net1", pool="fast",
                   device="dev0") for family in FAMILIES]


def test_counts_are_exact_and_each_tenants_own(daemon, quiet_wire, namespaces):
    daemon.start(config(SILENT))
    attach_running(daemon, namespaces.add("a"))
    assert counts(daemon, "a") == [0, 0, 0, 0]
    transmit("a", 100, 142)
    receive("a", 7, 1514)
    assert counts(daemon, "a") == [100, 100 * 142, 7, 7 * 1514]

    daemon.ctl("detach", "a")
    assert not {family for family, _, _ in SAMPLE.findall(daemon.metrics())} & set(FAMILIES)
    attach_running(daemon, namespaces.add("b"))

    assert counts(daemon, "b") == [0, 0, 0, 0]
    receive("b", 3, 60)
    assert counts(daemon, "b") == [0, 0, 3, 180]
    assert counts(daemon, "a") == [None] * 4


def test_counting_goes_on_while_the_daemon_is_down(daemon, quiet_wire, namespaces):
    daemon.start(config(SILENT))
    # An earlier tenant, so that the device's own count differs from the workload's.
    attach_running(daemon, namespaces.add("earlier"))
    transmit("earlier", 5, 100)
    daemon.ctl("detach", "earlier")
    attach_running(daemon, namespaces.add("a"))
    transmit("a", 10, 100)

    daemon.stop()
    transmit("a", 20, 100)
    receive("a", 1, 100)
    daemon.start()

    assert counts(daemon, "a") == [30, 3000, 1, 100]
    transmit("a", 1, 100)
    assert counts(daemon, "a") == [31, 3100, 1, 100]


def test_the_gauges_follow_devices_and_workloads(daemon, wire, namespaces):
    wire.plug_many(4)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.ctl("cordon", "dev3")

    text = daemon.metrics()

    expected = {"free": 2, "attached": 1, "unavailable": 1, "attaching": 0, "releasing": 0,
                "quarantined": 0}
    assert {state: sample(text, "vfplug_pool_devices", pool="fast", state=state)
            for state in expected} == expected
    assert sample(text, "vfplug_workloads", state="ready") == 1
    assert sample(text, "vfplug_workloads", state="failed") == 0
    version = daemon.ctl("--version").stdout.split()[-1]
    assert sample(text, "vfplug_build_info", version=version) == 1


def test_odd_characters_in_a_name_stay_text(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    name = 'a"} 1\nforged 2\\ %s%n \x1b[2J é'
    daemon.ctl("attach", "--netns", f"/run/netns/{namespaces.add('a')}", "--name", name,
               "--label=net=fast")

    text = daemon.metrics()
    escaped = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    assert sample(text, FAMILIES[0], pod=escaped) is not None
    assert all(line.startswith(("# ", "vfplug_")) for line in text.split("\n") if line)
    printable = name.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
    for shown in (daemon.ctl("status").stdout, daemon.log()):
        assert printable in shown
        assert "\x1b" not in shown and "\nforged" not in shown

    daemon.stop()
    daemon.start()
    assert list(daemon.workloads()) == [f"_local/{name}"]
    daemon.ctl("detach", name)
    assert links("a") == {}


def fetch(host, port, method="GET", path="/metrics"):
    connection = http.client.HTTPConnection(host, port, timeout=30)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.getheader("Content-Type"), response.read().decode()
    finally:
        connection.close()


def test_tcp_serves_the_same_metrics_and_nothing_else(daemon):
    daemon.start(config(metrics={"listen": ["127.0.0.1:19809", "[::1]:19809"]}))
    for host in ("127.0.0.1", "::1"):
        assert fetch(host, 19809) == (200, "text/plain; version=0.0.4; charset=utf-8",
                                      daemon.metrics())
    assert fetch("127.0.0.1", 19809, path="/status")[0] == 404
    assert fetch("127.0.0.1", 19809, method="POST")[0] == 405


def test_tcp_is_on_loopback_unless_it_is_configured(daemon):
    daemon.configure(config(metrics={}))
    daemon.start()
    assert [line.split()[3] for line in run("ss", "-Hltn").stdout.splitlines()] == [
        "127.0.0.1:9809"]


def test_the_sockets_have_their_modes(daemon):
    daemon.start(config())
    group = next((group.gr_gid for group in grp.getgrall() if group.gr_name == "vfplug"), 0)
    metrics = (daemon.runtime_dir / "metrics.sock").stat()
    control = (daemon.runtime_dir / "control.sock").stat()
    assert (stat.S_IMODE(metrics.st_mode), metrics.st_uid, metrics.st_gid) == (0o660, 0, group)
    assert (stat.S_IMODE(control.st_mode), control.st_uid) == (0o600, 0)


def test_every_family_that_is_served_is_described_and_documented(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config(sources={"nri": {"socket": str(daemon.home / "nri.sock")}}))
    for name in "ab":
        daemon.attach(namespaces.add(name), "net=fast")
    daemon.set_faults("fail release/close")
    daemon.ctl("detach", "b", check=False)
    daemon.wait_device("dev1", "quarantined")

    text = daemon.metrics()
    daemon.set_faults()

    served = {family for family, _, _ in SAMPLE.findall(text)}
    assert served >= {*FAMILIES, "vfplug_device_quarantined", "vfplug_source_connected"}
    for kind in ("HELP", "TYPE"):
        assert sorted(re.findall(rf"^# {kind} (\w+) \S", text, re.M)) == sorted(served)
    documented = set(re.findall(r"vfplug_\w+", (ROOT / "docs/metrics.md").read_text()))
    assert served - documented == set()
