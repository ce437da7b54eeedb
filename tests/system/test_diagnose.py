# SPDX-License-Identifier: Apache-2.0
"""vfplugctl diagnose: on veth, and on made-up answers for what only a card can give."""
import json
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.daemon import BUILD, Client, sample
from harness.datagrams import NO_IPV6
from harness.diagnosis import diagnose, found
from harness.net import ip
from harness.netns_socket import socket_in
from harness.shell import wait_for
from harness.veth import config, policy


def test_each_pod_is_told_its_own_trouble(daemon, wire, namespaces):
    names = ["well", "unplugged", "flushed", "deaf", "downed"]
    wire.plug_many(len(names) + 4)
    twins = policy("twins", addresses=["203.0.113.1/24"])
    twins["interfaces"].append({"pool": "fast", "addresses": ["203.0.113.2/24"]})
    apart = policy("apart", addresses=["203.0.113.3/24"], sourceRouting=True)
    apart["interfaces"].append({"pool": "fast", "addresses": ["203.0.113.4/24"]})
    daemon.start(config(twins, apart, *(
        policy(name, addresses=[f"192.0.2.{index}/24"], routes=["198.51.100.0/24"], sysctls=NO_IPV6)
        for index, name in enumerate(names, 1))))
    names += ["twins", "apart"]
    for name in names:
        daemon.attach(namespaces.add(name), f"net={name}")
    device = daemon.workloads()["_local/unplugged"]["interfaces"][0]["device"]
    ip(f"link set port{device.removeprefix('dev')} down", wire.NETNS)
    ip("address flush net1", "flushed")
    ip("link set net1 mtu 1300", "flushed")
    ip("link set net1 down", "downed")

    with socket_in(Path("/run/netns/well"), socket.AF_INET, socket.SOCK_DGRAM) as sender:
        def dropped():
            sender.sendto(b"x", ("192.0.2.4", 9))
            return sample(daemon.metrics(), "vfplug_drops_total", pod="deaf", reason="NO_SOCKET")
        wait_for(dropped, "a drop")
        with ThreadPoolExecutor(8) as pool:
            asked = {name: pool.submit(diagnose, daemon, name) for name in names}
            text = pool.submit(daemon.ctl, "diagnose", "flushed", check=False)
            wait_for(lambda: dropped() and asked["deaf"].done(), "the answer", interval=0.1)
    results = {name: answer.result() for name, answer in asked.items()}

    assert {name: found(result, "warning", "drops" if name != "deaf" else "")
            for name, result in results.items()} == {
        "well": [], "unplugged": ["error carrier"], "downed": ["error link"],
        "flushed": ["error addresses", "warning link"], "deaf": ["warning drops"],
        "twins": ["warning routes"], "apart": []}
    assert results["well"]["unchecked"] == []
    assert "NO_SOCKET" in results["deaf"]["findings"][0]["message"]
    assert device in results["unplugged"]["findings"][0]["fix"]
    assert text.result().stdout.splitlines()[:5] == [
        "_local/flushed is ready.", "", "error    net1: it has lost its address 192.0.2.3/24",
        "         fix: 'vfplugctl status _local/flushed' marks what is missing; undo that in the "
        "workload, or make the workload anew",
        "warning  net1: its mtu has changed from 1500 to 1300"]

    (daemon.runtime_dir / "metrics.sock").unlink()
    blind = diagnose(daemon, "unplugged")
    assert found(blind) == ["error carrier"]
    assert [entry["why"] for entry in blind["unchecked"]] == ["nothing listens on metrics.sock"]
    assert "\nNot checked:\n  drops, " in daemon.ctl("diagnose", "well").stdout
    assert "there is no workload nobody" in daemon.ctl("diagnose", "nobody", check=False).stderr
    assert daemon.ctl("diagnose", check=False).returncode == 2


def test_a_failed_attach_is_the_finding(daemon, wire, namespaces):
    wire.plug()
    hungry = {**policy(count=2), "match": {"namespaces": ["*"]}}
    daemon.start(config(hungry, sources={"nri": False, "namedNetns": {"names": ["hungry"]}}))
    namespaces.add("hungry")
    reason = daemon.wait_workload("_local/hungry", "failed")["reason"]
    finding, = diagnose(daemon, "hungry")["findings"]
    assert (finding["severity"], finding["check"]) == ("error", "state")
    assert reason in finding["message"]


@contextmanager
def played_daemon(directory, result, *scrapes):
    """Answers on both sockets. The last scrape is repeated."""
    bodies = list(scrapes)

    class Control(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.readline()
            self.wfile.write(json.dumps({"ok": True, "result": result, "version": 1}).encode()
                             + b"\n")

    class Metrics(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.readline()
            self.rfile.readline()
            body = bodies.pop(0) if len(bodies) > 1 else bodies[0]
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body.encode())

    with ExitStack() as stack:
        for name, handler in (("control.sock", Control), ("metrics.sock", Metrics)):
            server = stack.enter_context(
                socketserver.UnixStreamServer(str(directory / name), handler))
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
        yield Client(directory, BUILD)


def series(name, value, device, pod="a", **labels):
    labels = {"device": device, **({"namespace": "ml", "pod": pod} if pod else {}), **labels}
    return "vfplug_%s{%s} %d\n" % (
        name, ",".join(f'{key}="{text}"' for key, text in labels.items()), value)


def hca(device, used, resource="queue_pairs"):
    return "".join(series(f"rdma_hca_{name}", value, device, "", rdma_device=f"mlx_{device}")
                   for name, value in ((resource, used), (f"max_{resource}", 1000)))


FULL = hca("h1", 800) + hca("h1", 799, "memory_regions") + hca("h10", 700) + "".join(
    series("rdma_queue_pairs", count, device, pod) for device, pod, count in (
        ("h1:0", "a", 40), ("h1:1", "hog\x1b", 600), ("h1:3", "c", 90),
        ("h1:4", "least", 1), ("h10:0", "elsewhere", 700)))


def test_status_names_who_holds_most_of_a_short_hca(tmp_path):
    status = {"devices": [{"id": "h1:0", "share_of": "h1", "state": "attached"}]}
    with played_daemon(tmp_path, status, "", FULL) as client:
        assert client.status()["short_hcas"] == [{
            "device": "h1", "rdma_device": "mlx_h1", "resource": "queue_pairs", "used": 800,
            "limit": 1000, "holders": [{"workload": f"ml/{pod}", "count": count} for pod, count
                                       in (("hog\x1b", 600), ("c", 90), ("a", 40))]}]
        assert ("\nmlx_h1 has 800 of its 1000 queue pairs in use, most by ml/hog\\x1b (600), "
                "ml/c (90), ml/a (40).\n") in client.ctl("status").stdout
        (tmp_path / "metrics.sock").unlink()
        assert "cannot tell how full the shared HCAs are" in client.ctl("status").stderr


def interface(name, device, **live):
    return {"name": name, "device": device, "pool": "p", "policy": "q",
            "live": {"name": name, "up": True, "carrier": True, "mtu": 1500, **live}}


def with_rdma(own, **port):
    own["rdma"] = {"device": "mlx", "hca_objects": 10}
    own["live"]["rdma"] = {"state": "active", "roce": True, "gids": ["::ffff:192.0.2.1"], **port}
    return own


def test_a_second_share_and_a_bond_that_is_down_are_not_misread(tmp_path):
    shares = [with_rdma(interface(f"net{index + 1}", f"h1:{index}"), roce=False)
              for index in (0, 1)]
    leg = {**interface("net3a", "v3", up=False), "bond": {"name": "net3"}}
    workload = {"name": "ml/a", "state": "ready", "interfaces": [*shares, leg]}
    scrape = FULL + "".join(series(f"rdma_{name}_total", 0, "h1:0") for name in (
        "registration_failures", "limit_refusals", "async_events"))
    with played_daemon(tmp_path, {"workload": workload}, scrape) as client:
        result = diagnose(client, "ml/a")
    assert found(result) == ["error link", "warning capacity"]
    assert "'ip link set net3 up'" in result["findings"][0]["fix"]
    assert {entry["what"] for entry in result["unchecked"]} == {"the kernel's drops"}


def test_a_link_that_keeps_its_carrier_shows_that_the_one_below_has_none(tmp_path):
    unplugged = {"name": "ens1", "carrier": False}
    workload = {"name": "ml/a", "state": "degraded", "reason": "net1 has no carrier",
                "interfaces": [{**interface("net1", "h1:0"), "no_carrier": True},
                               {**interface("net2a", "v1", pf=unplugged), "no_carrier": True},
                               interface("net2b", "v2", pf={"name": "ens2", "carrier": True}),
                               interface("net3", "v3", pf=unplugged)]}
    scrape = (series("bond_active", 0, "v1", bond="net2")
              + series("bond_active", 1, "v2", bond="net2"))
    with played_daemon(tmp_path, {"workload": workload}, scrape) as client:
        result = diagnose(client, "ml/a")
    assert [f"{one['severity']} {one['interface']}: {one['message']}"
            for one in result["findings"]] == [
        "error net1: it has no carrier",
        "warning net2a: it has no carrier, so the bond net2 has no spare",
        "warning net3: its PF has no carrier, so it reaches nothing beyond the card"]
    assert all("switch port of ens1" in one["fix"] for one in result["findings"][1:])


def test_what_only_a_card_shows_is_put_worst_first(tmp_path):
    addresses = [{"value": f"192.0.2.{index}/24", "origin": "lease"} for index in (1, 2)]
    workload = {
        "name": "ml/a", "state": "degraded", "reason": "net3a has no carrier",
        "unsure_of_gid": ["NCCL"], "outdated": [{"policy": "q", "reason": "changed"}],
        "interfaces": [
            with_rdma(interface("net1", "h1:0", addresses=addresses)),
            with_rdma(interface("net2", "v2", mtu=9000, pf={
                "name": "ens1", "mtu": 1500, "settings": {"vlan": 3}, "expected": {"vlan": 2}}),
                state="init", roce=False),
            interface("net3a", "v3", carrier=False), interface("net3b", "v4"),
            {"name": "net4", "device": "v5"}]}

    def scrape(turn):
        return FULL + "".join((
            series("attachment_info", 1, "h1:0"),
            series("bond_active", 0, "v3", bond="net3"),
            series("bond_active", 1, "v4", bond="net3"),
            series("bond_link_failures_total", 2, "v4", bond="net3"),
            series("rdma_events_total", 5, "v2", counter="packet_seq_err"),
            series("rdma_events_total", 5 + turn, "v2", counter="rp_cnp_handled"),
            series("rdma_async_events_total", 4, "v2", event="COMM_EST"),
            series("rdma_async_events_total", 4, "v9", "other", event="CQ_ERR"),
            series("rdma_connection_failures_total", 4, "", "other", event="REJECTED"),
            series("transmit_limit_bytes_per_second", 125000, "v4"),
            series("transmit_bytes_total", turn * 10**9, "v4"),
            series("hw_transmit_dropped_total", 1, "v4"),
            *(series("drops_total", count, "v4", reason=reason) for reason, count in (
                ("OTHERHOST", 99), ("A", 1), ("B", 7), ("NOT_SPECIFIED", 4 + 3 * turn),
                ("NO_SOCKET", 2 + turn)))))

    with played_daemon(tmp_path, {"workload": workload}, scrape(0), scrape(1)) as client:
        result = diagnose(client, "ml/a")
    assert [f"{one['severity']} {one.get('interface', '-')}: {one['message']}"
            for one in result["findings"]] == [
        "error net1: its address 192.0.2.2 has no GID, so RDMA cannot use it",
        "error net2: it was changed on its PF: vlan is 3, not 2",
        "error net2: its MTU is 9000 and that of its PF ens1 only 1500, so large packets can be "
        "lost",
        "error net2: the port of mlx is init, not active",
        "warning net1: mlx_h1 has 800 of its 1000 queue pairs in use, most by ml/hog\x1b (600), "
        "ml/c (90), ml/a (40)",
        "warning net2: it was told to slow down 6 times since the attach, 1 just now",
        "warning net3a: it has no carrier, so the bond net3 has no spare",
        "warning net3b: the kernel dropped a packet as NO_SOCKET 3 times since the attach, 1 just "
        "now",
        "warning net3b: it sends at its limit of 1 Mbit/s",
        "warning -: NCCL cannot be told its GIDs, and may take another's on a shared port",
        "note net2: a peer missed a packet 5 times since the attach",
        "note net3b: the bond net3 has seen it fail 2 times since the attach",
        "note net3b: the kernel dropped a packet as B 7 times since the attach",
        "note net3b: the kernel dropped a packet as NOT_SPECIFIED 7 times since the attach, 3 just "
        "now",
        "note net3b: the card dropped a packet from it once since the attach",
        "note -: it started under another configuration of the policy q (changed)"]
    assert {(entry.get("interface"), entry["what"]) for entry in result["unchecked"]} >= {
        ("net1", "RDMA's memory registrations, limits, asynchronous events"),
        ("net2", "its queue pairs"), ("net3a", "the kernel's drops"), ("net4", "anything"),
        (None, "rdma_cm's connections")}
