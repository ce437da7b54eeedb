# SPDX-License-Identifier: Apache-2.0
"""The installed service's metrics on VFs and Soft-RoCE, as a real Prometheus sees them."""
import json
import re
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harness import lab, series
from harness.daemon import ROOT, sample
from harness.datagrams import NO_IPV6
from harness.diagnosis import diagnose, found
from harness.net import Namespaces, ip
from harness.netns_socket import socket_in
from harness.prometheus import PACKAGED, Prometheus
from harness.rdma import SoftRoce, rdma, rdma_names
from harness.shell import run, wait_for
from harness.verbs_user import VerbsUser, inside

DASHBOARD = json.loads((ROOT / "packaging/grafana/vfplug.json").read_text())
HARDWARE_ONLY_PANELS = {"VF throughput", "VF drops"}
ADDRESSES = {"a": "192.0.2.1", "b": "192.0.2.2", "idle": "192.0.2.3",
             "tenant": "198.51.100.1", "neighbour": "198.51.100.2", "bonded": "203.0.113.1"}
LEGS = ("leg0", "leg1")
ROUNDS, SIZE = 20, 1024


def own_pool(name, vf):
    return {"name": name, "isRdma": True, "rateGuarantee": "admission",
            "selectors": {"pciAddresses": [vf.address]}}


def policy(name, pool, **interface):
    return {"name": name, "match": {"namespaces": ["*"], "matchLabels": {"app": name}},
            "interfaces": [{"pool": pool, "addresses": [f"{ADDRESSES[name]}/24"],
                            "sysctls": NO_IPV6, **interface}]}


@pytest.fixture(scope="module")
def node(installed):
    """a, b and idle have a VF each, tenant and neighbour share one, bonded has two veths, and
    hungry can have nothing."""
    with ExitStack() as stack:
        prometheus = stack.enter_context(closing(Prometheus()))
        a, shared, b, idle = lab.ensure_vfs(2)
        roce = stack.enter_context(closing(SoftRoce("shared")))
        for number, vf in enumerate((shared, a, b, idle)):
            roce.add(f"rxe{number}", vf.address)
        run("ip", "link", "set", shared.name, "up")
        stack.callback(run, "ip", "link", "set", shared.name, "down")
        for leg in LEGS:
            ip(f"link add {leg} type veth peer name {leg}-peer")
            stack.callback(ip, f"link delete {leg}-peer")
            ip(f"link set {leg}-peer up")
        namespaces = stack.enter_context(closing(Namespaces()))
        stack.callback(installed.reset)
        owned = {"a": a, "b": b, "idle": idle}
        installed.start({
            "metrics": {"podLabels": ["app"], "sriovExporterNames": True},
            "sources": {"nri": False, "namedNetns": {"names": ["hungry"]}},
            "pools": [{"name": "shared", "mode": "shared", "rdmaHcaMax": 2,
                       "selectors": {"ifNames": [shared.name]}},
                      *({"name": leg, "mode": "hostDevice", "selectors": {"ifNames": [leg]}}
                        for leg in LEGS),
                      *(own_pool(name, vf) for name, vf in owned.items())],
            "policies": [*(policy(name, name, minTxRate=100, maxTxRate=500, trafficClass=104,
                                  mtu=2000 if name == "idle" else 1500) for name in owned),
                         policy("tenant", "shared"), policy("neighbour", "shared"),
                         policy("bonded", LEGS[0], bond={"secondPool": LEGS[1]}),
                         {"name": "hungry", "interfaces": [{"pool": "a", "count": 2}],
                          "match": {"namespaces": ["*"], "matchExpressions": [
                              {"key": "app", "operator": "DoesNotExist"}]}}]})
        for name in ADDRESSES:
            installed.attach(namespaces.add(name), f"app={name}")
        namespaces.add("hungry")
        yield SimpleNamespace(service=installed, prometheus=prometheus, a=a, shared=shared)


def value(node, name, **labels):
    return sample(node.service.metrics(), name, **labels)


def wait_value(node, expected, name, **labels):
    wait_for(lambda: value(node, name, **labels) == expected, f"{name} {labels} to be {expected}",
             interval=0.3)


def ping_pong(pod, device, *more):
    return ["ip", "netns", "exec", pod, "ibv_rc_pingpong", "-d", device, "-g", "1",
            "-n", str(ROUNDS), "-s", str(SIZE), *more]


@contextmanager
def ping_pong_server(pod, device):
    """It has one queue pair and one memory region while it waits."""
    with subprocess.Popen(ping_pong(pod, device)) as server:
        try:
            wait_for(lambda: run("ss", "-N", pod, "-Hltn").stdout, "the server to listen")
            yield server
        finally:
            server.kill()


# First, since the kernel's mode cannot change while `node` has its namespaces.
def test_a_device_is_read_inside_its_pod_in_exclusive_mode(service):
    vf = lab.ensure_vfs(2)[0]
    node = SimpleNamespace(service=service)
    # Going back to shared mode fails if the daemon still holds the pod's namespace.
    with closing(SoftRoce("exclusive")) as roce, closing(Namespaces()) as namespaces:
        roce.add("rxe0", vf.address)
        service.start({"pools": [own_pool("a", vf)], "policies": [policy("a", "a")]})
        service.attach(namespaces.add("a"), "app=a")
        assert rdma_names() == []
        wait_value(node, 0, "vfplug_rdma_transmit_packets_total", pod="a")
        with ping_pong_server("a", "rxe0"):
            wait_value(node, 1, "vfplug_rdma_queue_pairs", pod="a")
        service.ctl("detach", "a")
        assert "vfplug_rdma_" not in service.metrics()
        assert list((service.runtime_dir / "readings").iterdir()) == []


def test_a_ping_pong_moves_its_own_pods_counters_for_good(node):
    sent, received = "vfplug_rdma_transmit_bytes_total", "vfplug_rdma_receive_bytes_total"
    wait_value(node, 0, sent, pod="a")
    with ping_pong_server("b", "rxe2") as server:
        wait_value(node, 1, "vfplug_rdma_queue_pairs", pod="b")
        assert value(node, "vfplug_rdma_memory_regions", pod="b") == 1
        assert value(node, "vfplug_rdma_queue_pairs", pod="a") == 0
        run(*ping_pong("a", "rxe1", ADDRESSES["b"]))
        assert server.wait(60) == 0
    wait_value(node, 0, "vfplug_rdma_queue_pairs", pod="b")
    node.service.restart()

    for pod, device in (("a", "rxe1"), ("b", "rxe2")):
        counters = Path(f"/sys/class/infiniband/{device}/ports/1/hw_counters")
        wait_value(node, int((counters / "sent_pkts").read_text()),
                   "vfplug_rdma_transmit_packets_total", pod=pod, label_app=pod)
        assert value(node, sent, pod=pod) >= ROUNDS * SIZE
        assert value(node, received, pod=pod) >= ROUNDS * SIZE
    wait_value(node, 0, sent, pod="idle")
    wait_value(node, 0, received, pod="idle")


def test_rdma_cm_sends_in_the_traffic_class(node):
    rping = ["rping", "-a", ADDRESSES["b"], "-C", "1"]
    # The ninth byte of UDP is RoCE's opcode, and 4 a send on a connected queue pair.
    capture = inside("b", "tcpdump", "-nvl", "-c1", "-i", "net1",
                     f"src {ADDRESSES['a']} and udp dst port 4791 and udp[8] = 4")
    with subprocess.Popen(capture, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as tcpdump, \
            subprocess.Popen(inside("b", *rping, "-s")) as server:
        try:
            assert "listening on" in tcpdump.stderr.readline()
            wait_for(lambda: any(end["state"] == "LISTEN"
                                 for end in rdma("resource", "show", "cm_id")), "the server")
            run(*inside("a", *rping, "-c"))
            assert f"tos {104:#x}," in tcpdump.communicate(timeout=30)[0]
        finally:
            server.kill()
            tcpdump.kill()


def test_a_shared_hca_credits_pods_with_their_objects_only(node):
    with ping_pong_server("tenant", "rxe0"):
        wait_value(node, 1, "vfplug_rdma_queue_pairs", pod="tenant")
        text = node.service.metrics()
    assert sample(text, "vfplug_rdma_memory_regions", pod="tenant") == 1
    assert sample(text, "vfplug_rdma_queue_pairs", pod="neighbour") == 0
    assert sample(text, "vfplug_rdma_hca_queue_pairs", device=node.shared.address) == 1
    card = dict(re.findall(r"(max_\w+):\s+(\d+)", run("ibv_devinfo", "-v", "-d", "rxe0").stdout))
    for name, key in (("queue_pairs", "max_qp"), ("memory_regions", "max_mr")):
        assert sample(text, f"vfplug_rdma_hca_max_{name}", rdma_device="rxe0") == int(card[key])
    assert not re.search(r'^vfplug_rdma_(\w+_bytes|\w+_packets|events)_total\{.*pod="tenant"', text,
                         re.M)


def send_to_closed_port():
    with socket_in(Path("/run/netns/a"), socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"x", (ADDRESSES["b"], 9))


def test_igb_has_no_hardware_counters(node):
    send_to_closed_port()
    wait_for(lambda: value(node, "sriov_vf_tx_packets", pciAddr=node.a.address), "a VF's count")
    text = node.service.metrics()
    assert "vfplug_hw_" not in text
    assert sample(text, "vfplug_attachment_unreadable") is None
    assert sample(text, "vfplug_pf_link_up", pf="ens1") == 1
    assert sample(text, "vfplug_pf_speed_bytes_per_second", pf="ens1") == 125000 * int(
        Path("/sys/class/net/ens1/speed").read_text())


def test_promtool_accepts_the_exposition_and_the_rules(node):
    text = node.service.metrics()
    assert series.served(text) <= series.documented(True) | series.documented(False)
    verdict = run("promtool", "check", "metrics", stdin=text, check=False)
    # 3 is for names that break its conventions: the SR-IOV exporter's, and one in bits.
    assert verdict.returncode in (0, 3)
    assert [line for line in (verdict.stdout + verdict.stderr).splitlines()
            if not line.startswith(("sriov_", "vfplug_pool_reserved_bits_per_second "))] == []
    run("promtool", "test", "rules", PACKAGED / "alerts_test.yml")


def test_the_journal_has_the_pod_and_the_device_as_fields(node):
    run("journalctl", "--sync")
    found = run("journalctl", "--output=json", "--lines=1", "--grep=attached as",
                "VFPLUG_NAMESPACE=_local", "VFPLUG_POD=a", f"VFPLUG_DEVICE={node.a.address}")
    assert json.loads(found.stdout)["VFPLUG_WORKLOAD"] == "_local/a"


def expand(query):
    return re.sub(r"\$(instance|namespace|pod)\b", ".*", query).replace("$__rate_interval", "5m")


@pytest.fixture(scope="module")
def faults(node):
    """a meets its memlock limit and is rejected, and tenant overruns a completion queue."""
    wait_for(lambda: node.prometheus.query("vfplug_rdma_connection_failures_total"),
             "Prometheus to scrape", 120, 0.5)
    with closing(VerbsUser("a", "rxe1")) as user:
        user.do("open")
        user.limit_memlock(0)
        user.ask("register", 4096)
    run(*inside("a", "rping", "-c", "-a", ADDRESSES["b"]), check=False)
    with closing(VerbsUser("tenant", "rxe0")) as user:
        for words in (("open",), ("pair", 1), ("flush", 2)):
            user.do(*words)


def assert_the_holder_can_be_named(query):
    """Soft-RoCE is too large to fill, so the alert's two queries run without its threshold."""
    group, = yaml.safe_load((PACKAGED / "alerts.yml").read_text())["groups"]
    rule, = [rule for rule in group["rules"] if rule["alert"] == "VfplugHcaNearlyFull"]
    hcas = wait_for(lambda: query(rule["expr"].replace(">= 0.8", "> 0")), "the HCA to be in use")
    assert {hca["metric"]["resource"] for hca in hcas} == {"queue_pairs", "memory_regions"}
    holders = re.search("`(.*)`", rule["annotations"]["description"])[1].replace("%q", '"%s"')
    for labels in (hca["metric"] for hca in hcas):
        named = query(holders % (labels["resource"], labels["instance"], labels["rdma_device"]))
        assert [holder["metric"]["pod"] for holder in named] == ["tenant"]


def test_every_panels_queries_get_data(node, faults):
    query = node.prometheus.query
    # The rates of these need something to happen between two scrapes.
    node.service.ctl("detach", "neighbour")
    node.service.attach("neighbour", "app=neighbour")
    waiting = {(panel["title"], expand(target["expr"])) for panel in DASHBOARD["panels"]
               for target in panel.get("targets", [])}
    waiting |= {(variable["name"], expand(match[1])) for variable in DASHBOARD["templating"]["list"]
                if (match := re.fullmatch(r"label_values\((.*), \w+\)", variable["query"]))}

    def answered():
        send_to_closed_port()
        waiting.difference_update([item for item in waiting if query(item[1])])
        print("without data:", sorted(title for title, _ in waiting))
        return {title for title, _ in waiting} == HARDWARE_ONLY_PANELS
    with ping_pong_server("tenant", "rxe0"):
        wait_for(answered, "data in every other panel", 90, 1)
        assert_the_holder_can_be_named(query)
    troubles = next(panel for panel in DASHBOARD["panels"] if panel["title"] == "Pods in trouble")
    assert {(one["metric"]["pod"], one["metric"]["why"])
            for one in query(expand(troubles["targets"][0]["expr"]))} >= {
        ("a", "RDMA limit: memlock"), ("a", "RDMA connection: REJECTED"),
        ("tenant", "RDMA event: CQ_ERR")}

    first = next(panel for panel in DASHBOARD["panels"] if "targets" in panel)
    blamed = wait_for(lambda: [one["metric"]["pod"]
                               for one in query(expand(first["targets"][0]["expr"]))
                               if one["metric"]["why"] == "kernel: NO_SOCKET"], "the cause")
    assert blamed == ["b"]
    matrix = series.PAGE.with_name("support.md").read_text()
    assert all(f'"{title}"' in matrix for title in HARDWARE_ONLY_PANELS)
    block = re.search(r"```promql\n(.*?)```", series.PAGE.read_text(), re.S)[1]
    recipes = re.findall(r"^[^#\n].*", block, re.M)
    # Each must be valid. The rest look for troubles that this node does not have.
    answers = [query(recipe) for recipe in recipes]
    assert answers[0] and answers[2]


def test_top_and_diagnose_have_the_faults(node, faults):
    assert found(diagnose(node.service, "a")) == ["error memlock", "warning connection"]
    assert found(diagnose(node.service, "idle")) == ["error mtu"]
    rows = {row["pod"]: row for row in json.loads(
        node.service.ctl("top", "--json", "--count=1", "--interval=0.1").stdout)["pods"]}
    assert rows["tenant"]["top_rdma_fault"] == "CQ_ERR" and rows["a"]["rdma_faults"] == 2
    assert (rows["idle"]["rdma_faults"], rows["idle"]["rdma_registered_bytes"]) == (0, 0)
    assert rows["bonded"]["bond_active"] in (["net1a"], ["net1b"])
