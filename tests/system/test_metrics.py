# SPDX-License-Identifier: Apache-2.0
"""The traffic counters, and /metrics."""
import grp
import http.client
import re
import stat

import pytest

from harness import series
from harness.daemon import ROOT, SAMPLE, sample
from harness.net import ip, links
from harness.netns_socket import frames_of
from harness.shell import run, wait_for
from harness.veth import config, policy

# Set aside for experiments, so nothing else sends or answers it.
ETHERTYPE = 0x88b5
FAMILIES = [f"vfplug_{way}_{unit}_total" for way in ("transmit", "receive")
            for unit in ("packets", "bytes")]
# With IPv6 off and no address, a link sends nothing by itself.
SILENT = policy(sysctls={"ipv6.disable_ipv6": 1})
NO_NET_LABEL = {"key": "net", "operator": "DoesNotExist"}


@pytest.fixture
def quiet_wire(wire):
    """One device, whose peer is off the bridge and sends nothing by itself."""
    run("ip", "netns", "exec", wire.NETNS, "sh", "-c",
        "echo 1 | tee /proc/sys/net/ipv6/conf/*/disable_ipv6")
    wire.plug()
    run("ip", "-n", wire.NETNS, "link", "set", "port0", "nomaster")
    return wire


def frame_of(size):
    return (b"\xff" * 6 + b"\x02\0\0\0\0\x01" + ETHERTYPE.to_bytes(2, "big")).ljust(size, b"x")


def carry(source, target, count, size):
    """Sends frames from one (namespace, link) to another, and sees each arrive."""
    frame = frame_of(size)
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


def test_counts_are_exact_and_each_workloads_own(daemon, quiet_wire, namespaces):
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
    # An earlier workload, so that the device's own count differs from the workload's.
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


def test_chosen_pod_labels_are_on_an_interfaces_series(daemon, wire, namespaces):
    wire.plug_many(2)
    keys = ["app", "app.kubernetes.io/name", "absent"]
    daemon.start(config(policy(), policy("fixed", mac="02:00:00:00:00:07"),
                        metrics={"listen": [], "podLabels": keys}))
    daemon.attach(namespaces.add("a"), "net=fixed", 'app=x"y\\', "app.kubernetes.io/name=é",
                  "other=1")
    daemon.attach(namespaces.add("b"), "net=fast")
    daemon.stop()
    daemon.start()

    text = daemon.metrics()
    own = 'namespace="_local",pod="a",interface="net1",pool="fast",device="dev0"'
    copied = r',label_app="x\"y\\",label_app_kubernetes_io_name="é"'
    assert f"vfplug_receive_bytes_total{{{own}{copied}}} " in text
    assert (f'vfplug_attachment_info{{{own}{copied},policy="fixed",kind="link",'
            'mac="02:00:00:00:00:07",driver="veth"} 1\n') in text
    assert sample(text, "vfplug_attachment_info", pod="b", mac=links("b")["net1"]["address"]) == 1
    assert not re.search('pod="b".*label_', text)

    daemon.configure(config(metrics={"listen": [], "podLabels": ["other"]}))
    daemon.ctl("reload")
    assert f'vfplug_receive_bytes_total{{{own},label_other="1"}} ' in daemon.metrics()


def test_attaches_releases_and_failures_are_counted(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.set_faults("fail attach/up")
    assert daemon.attach(namespaces.add("a"), "net=fast", check=False).returncode == 1
    daemon.set_faults()
    daemon.wait_all_free(1)
    before = daemon.metrics()
    daemon.attach("a", "net=fast")
    assert daemon.attach(namespaces.add("b"), "net=fast", check=False).returncode == 1
    daemon.ctl("detach", "a")

    text = daemon.metrics()

    assert {reason: sample(text, "vfplug_attach_failures_total", reason=reason)
            for reason in ("device", "exhausted", "ipam")} == {"device": 1, "exhausted": 1,
                                                               "ipam": 0}
    for name in ("vfplug_attach_duration_seconds", "vfplug_release_duration_seconds"):
        count = sample(text, f"{name}_count")
        assert count == sample(before, f"{name}_count") + 1
        assert sample(text, f"{name}_bucket", le="+Inf") == count
        assert sample(text, f"{name}_bucket", le="60") == count
        assert 0 < sample(text, f"{name}_sum") < 60 * count


def test_the_page_lists_just_what_is_served(daemon, wire, namespaces):
    """tests/unit/test_metrics_hardware.c does the same for the section "Hardware"."""
    wire.plug_many(3)
    starved = {**policy("starved", count=9), "match": {"namespaces": ["_local"],
                                                       "matchExpressions": [NO_NET_LABEL]}}
    settings = {"metrics": {"listen": [], "packetSizes": True},
                "sources": {"nri": False, "namedNetns": {"names": ["hungry"]}}}
    daemon.start(config(policy(), starved, **settings))
    for name in ("a", "lost", "b"):
        daemon.attach(namespaces.add(name), "net=fast")
    namespaces.add("hungry")
    daemon.wait_workload("_local/hungry", "failed")
    # Nothing takes this protocol, so the kernel drops the frame.
    with frames_of("wire", "br0", ETHERTYPE) as sender:
        wait_for(lambda: sender.send(frame_of(60)) and "vfplug_drops_total" in daemon.metrics(),
                 "a drop")
    daemon.set_faults("fail release/close")
    daemon.ctl("detach", "b", check=False)
    daemon.wait_device("dev2", "quarantined")
    daemon.stop()
    ip("link delete net1", "lost")
    daemon.start(config(policy(mtu=1300), starved, **settings))
    daemon.wait_workload("_local/lost", "degraded")
    daemon.wait_workload("_local/hungry", "failed")
    daemon.wait_device("dev2", "quarantined")
    daemon.ctl("cordon", "dev0")

    text = daemon.metrics()
    daemon.set_faults()

    # A veth takes no minTxRate; tests/lab/test_placement.py has that series. Slots are in
    # test_kubelet.py, bonds in tests/lab/test_bonds.py, and RDMA's faults in
    # tests/lab/every_kernel/test_rdma_faults.py.
    elsewhere = {name for name in series.documented(hardware=False)
                 if "_ipam_" in name or "_rdma_" in name or "_bond_" in name}
    assert series.served(text) == series.documented(hardware=False) - elsewhere - {
        "vfplug_pool_reserved_bits_per_second", "vfplug_pool_unused_slots",
        "vfplug_pod_unused_slots", "vfplug_attachment_drifted", "vfplug_attachment_modified"}
    assert sample(text, "vfplug_workload_degraded", namespace="_local", pod="lost") == 1
    assert sample(text, "vfplug_workload_degraded", pod="a") is None
    assert sample(text, "vfplug_workload_failed", namespace="_local", pod="hungry") == 1


@pytest.mark.parametrize("path", ["docs/metrics.md", "packaging/prometheus/alerts.yml",
                                  "packaging/prometheus/alerts_test.yml",
                                  "packaging/grafana/vfplug.json"])
def test_queries_name_only_listed_series(path):
    used = set(re.findall(r"vfplug_\w+", (ROOT / path).read_text()))
    assert used
    assert {name.removesuffix("_bucket") for name in used} <= (
        series.documented(hardware=False) | series.documented(hardware=True))
