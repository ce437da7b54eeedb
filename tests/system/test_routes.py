# SPDX-License-Identifier: Apache-2.0
"""Where the packets of a pod go that has a primary interface too."""
import contextlib
import json
import signal
import socket
import struct

import pytest

from harness.control import refused_attach
from harness.net import addresses, ip, ip_json, links
from harness.netns_socket import frames_of, socket_in
from harness.nri_node import Node
from harness.routing import V4, V6, add_address, add_primary, routing, way
from harness.shell import wait_for
from harness.veth import config, policy

ARP, ARP_REPLY = 0x0806, 2
BOTH = (V4, V6)
STATIC = [family.net(family.link, 10) for family in BOTH]
DEFAULTS = [{"to": "default", "via": family.router} for family in BOTH]
KEPT = [family.net(family.cluster) for family in BOTH]
each_family = pytest.mark.parametrize("family", BOTH, ids=["IPv4", "IPv6"])


@pytest.fixture
def pod(wire, namespaces):
    """The namespace `a` with eth0, and two devices to lease."""
    wire.plug_many(2)
    add_primary(namespaces.add("a"), namespaces.add("node"))


def attach(daemon, *interfaces, asks=None, **settings):
    own = policy()
    own["interfaces"] = [{"pool": "fast", **interface} for interface in interfaces]
    daemon.start(config(own, **settings))
    daemon.ctl("attach", "--netns", "/run/netns/a", "--name", "a", "--label=net=fast",
               *([f"--annotation=vfplug.io/request={json.dumps([{'addresses': asks}])}"]
                 if asks else []))


def host_local(daemon, *subnets, **others):
    return {"type": "host-local", "dataDir": str(daemon.home / "store"),
            "ranges": [[{"subnet": subnet}] for subnet in subnets], **others}


def held(link, start):
    return next(address.split("/")[0] for address in addresses(links("a")[link])
                if address.startswith(start))


def ping(words, netns="a"):
    ip(f"netns exec {netns} ping -c 1 -w 10 {words}")


def sysctl(key):
    return ip(f"netns exec a cat /proc/sys/net/{key}").strip()


def filter_strictly():
    ip("netns exec a sysctl -w net.ipv4.conf.all.rp_filter=1")


def connect(client, server, target, source=None):
    """Makes a TCP connection between two namespaces, and returns the client's address."""
    kind = socket.AF_INET6 if ":" in target else socket.AF_INET
    with socket_in(server, kind, socket.SOCK_STREAM) as listener, \
            socket_in(client, kind, socket.SOCK_STREAM) as caller:
        listener.bind(("", 0))
        listener.listen()
        if source:
            caller.bind((source, 0))
        caller.settimeout(10)
        caller.connect((target, listener.getsockname()[1]))
        return caller.getsockname()[0]


@pytest.mark.parametrize("late", [False, True], ids=["eth0 first", "eth0 later"])
def test_a_policys_default_route_wins_and_the_cluster_stays_on_eth0(daemon, wire, namespaces, late):
    wire.plug()
    namespaces.add("a")
    namespaces.add("node")
    if not late:
        add_primary("a", "node")
    attach(daemon, {"addresses": STATIC, "routes": DEFAULTS, "keepOnPrimary": KEPT})
    if late:
        add_primary("a", "node")
    filter_strictly()

    for family in BOTH:
        outside, service, prober = f"{family.outside}9", f"{family.cluster}9", f"{family.remote}9"
        add_address(outside, "br0", wire.NETNS)
        add_address(service, "pod0", "node")
        add_address(prober, "pod0", "node")
        assert way(outside) == ("net1", family.router)
        assert connect("a", wire.NETNS, outside) == f"{family.link}10"
        assert connect("a", "node", service) == f"{family.primary}5"
        # In no kept range, and yet answered on the link that it came in on.
        connect("node", "a", f"{family.primary}5", source=prober)
        connect(wire.NETNS, "a", f"{family.link}10", source=outside)
        ping(f"-I eth0 {prober}")
        assert way(f"{family.primary}77") == ("eth0", None)


@pytest.mark.parametrize("end", ["detach", "restart", "fail attach/commit", "kill attach/announce",
                                 "kill release/routes"])
def test_the_pod_routes_as_before_however_the_loan_ends(daemon, pod, end):
    before = routing()
    subnets = [family.net(start) for family in BOTH for start in (family.link, family.second)]
    daemon.start(config(policy(
        count=2, ipam=host_local(daemon, *subnets), sourceRouting=True, keepOnPrimary=KEPT,
        routes=[{**route, "preferred": True} for route in DEFAULTS])))
    if " " in end:
        daemon.set_faults(end)

    attached = daemon.attach("a", "net=fast", check=False).returncode == 0

    assert attached == ("attach/" not in end)
    if attached:
        assert [way(f"{family.outside}9")[0] for family in BOTH] == ["net1", "net1"]
        if end == "restart":
            daemon.stop()
            daemon.start()
        daemon.ctl("detach", "a", check=False)
    if "kill" in end:
        assert daemon.wait_exit() == -signal.SIGKILL
        assert routing() != before
        daemon.set_faults()
        daemon.start()
    daemon.wait_all_free(2)
    assert routing() == before


def test_of_two_default_routes_the_metric_decides_and_then_the_order(daemon, pod):
    def interface(host, v4_metric):
        return {"addresses": [family.net(family.link, host) for family in BOTH],
                "routes": [{**DEFAULTS[0], "metric": v4_metric, "preferred": True}, DEFAULTS[1]]}

    attach(daemon, interface(10, 2), interface(11, 1))

    assert way(f"{V4.outside}9")[0] == "net2"
    assert {way(f"{V6.outside}{host}")[0] for host in range(1, 20)} == {"net1"}
    for down, left in (("net2", "net1"), ("net1", "eth0")):
        ip(f"link set {down} down", "a")
        assert [way(f"{family.outside}9")[0] for family in BOTH] == [left, left]


@pytest.mark.parametrize("origin", ["ipam", "metric", "preferred"])
def test_other_defaults_stay_behind_an_eth0_that_comes_later(daemon, wire, namespaces, origin):
    wire.plug()
    namespaces.add("a")
    static = {"type": "static", "addresses": [{"address": address} for address in STATIC],
              "routes": [{"dst": family.default, "gw": family.router} for family in BOTH]}
    written = {"metric": 2000} if origin == "metric" else {"preferred": False}
    attach(daemon, {"ipam": static} if origin == "ipam" else
           {"addresses": STATIC, "routes": [{**route, **written} for route in DEFAULTS]})
    assert [way(f"{family.outside}9") for family in BOTH] \
        == [("net1", family.router) for family in BOTH]

    add_primary("a", namespaces.add("node"))

    assert {way(f"{family.outside}{host}")[0] for family in BOTH for host in range(1, 9)} \
        == {"eth0"}


def test_network_status_marks_the_interface_with_the_default_route(daemon, wire, namespaces):
    node = Node(daemon, wire, namespaces)
    own = policy()
    own["interfaces"] = [
        {"pool": "fast", "addresses": V4.net(V4.link, 10 + index),
         "routes": {**DEFAULTS[0], **extra}}
        for index, extra in enumerate(({"preferred": False}, {}, {}))]
    with contextlib.closing(node):
        node.start(3, policies=[own])
        node.ready_pod("a")

        file = wait_for(lambda: list(daemon.runtime_dir.glob("pods/*/network-status.json")),
                        "the file")[0]

        assert way(f"{V4.outside}9")[0] == "net2"
        assert {entry["interface"]: entry["default"] for entry in json.loads(file.read_text())} \
            == {"net1": False, "net2": True, "net3": False}


def test_each_subnet_of_a_link_uses_its_own_gateway(daemon, pod):
    starts = [start for family in BOTH for start in (family.link, family.second)]
    subnets = [family.net(start) for family in BOTH for start in (family.link, family.second)]
    routes = [{"dst": family.net(family.remote)} for family in BOTH]

    attach(daemon, {"sourceRouting": True, "ipam": host_local(daemon, *subnets, routes=routes)})

    for start, family in zip(starts, (V4, V4, V6, V6)):
        for target in (family.outside, family.remote):
            assert way(f"{target}9 from {start}2") == ("net1", f"{start}1")
    for family in BOTH:
        assert way(f"{family.link}9 from {family.second}2") == ("net1", None)


@each_family
def test_each_static_address_uses_the_gateway_in_its_subnet(daemon, pod, family):
    starts = (family.link, family.second)

    attach(daemon, {"sourceRouting": True, "addresses": [family.net(start, 10) for start in starts],
                    "routes": [{"to": "default", "via": f"{start}1"} for start in starts]})

    for start in starts:
        assert {way(f"{family.outside}{host} from {start}10") for host in range(1, 12)} \
            == {("net1", f"{start}1")}


def test_rails_on_one_subnet_answer_and_ask_only_for_themselves(daemon, wire, pod):
    subnets = [family.net(family.link) for family in BOTH]
    attach(daemon, {"count": 2, "sourceRouting": True, "ipam": host_local(daemon, *subnets)})
    rails = {name: link["address"] for name, link in links("a").items() if name != "eth0"}

    def learned(address):
        return [entry["lladdr"] for entry in ip_json(f"neigh show {address}", wire.NETNS)]

    owners = {socket.inet_aton(held(name, V4.link)): mac for name, mac in rails.items()}
    asker = bytes.fromhex(links(wire.NETNS)["br0"]["address"].replace(":", ""))
    with frames_of(wire.NETNS, "br0", ARP) as arp:
        for address in owners:
            arp.send(b"\xff" * 6 + asker + bytes.fromhex("0806 0001 0800 0604 0001") + asker
                     + socket.inet_aton(V4.router) + bytes(6) + address)
        replies = set()
        while not replies >= set(owners.items()):
            if (frame := arp.recv(2000))[21] == ARP_REPLY:
                replies.add((frame[28:32], frame[22:28].hex(":")))
    assert replies == set(owners.items())
    assert sysctl("ipv4/conf/net2/arp_announce") == "2"

    filter_strictly()
    for family in BOTH:
        for name, mac in rails.items():
            ping(held(name, family.link), wire.NETNS)
            assert learned(held(name, family.link)) == [mac]


def test_a_link_that_bounces_keeps_its_addresses(daemon, pod):
    attach(daemon, {"addresses": STATIC}, {})

    ip("link set net1 down", "a")
    ip("link set net1 up", "a")

    assert addresses(links("a")["net1"]) == STATIC
    for key in ("ipv4/conf/{}/arp_notify", "ipv6/conf/{}/ndisc_notify",
                "ipv6/conf/{}/keep_addr_on_down"):
        assert (sysctl(key.format("net1")), sysctl(key.format("net2"))) == ("1", "0")


def test_a_link_that_bounces_gets_its_routes_back(daemon, pod):
    listed = [{"to": family.net(family.remote), "via": family.router} for family in BOTH]
    attach(daemon, {"addresses": STATIC, "sourceRouting": True,
                    "routes": listed + [{**route, "preferred": True} for route in DEFAULTS]})
    before = sorted(routing())

    for _ in range(2):
        ip("link set net1 down", "a")
        ip("link set net1 up", "a")

        wait_for(lambda: sorted(routing()) == before, "the routes to be back", 15)
    assert [way(f"{family.outside}9")[0] for family in BOTH] == ["net1", "net1"]


def test_a_bounced_link_that_cannot_have_its_routes_stays_attached(daemon, pod):
    attach(daemon, {"addresses": STATIC, "sourceRouting": True})

    ip("address flush dev net1", "a")
    ip("link set net1 down", "a")
    ip("link set net1 up", "a")

    wait_for(lambda: "net1 was down, and lacks routes: " in daemon.log(), "the warning", 15)
    assert daemon.workloads()["_local/a"]["state"] == "ready"


def test_the_policys_sysctls_have_the_last_word(daemon, pod):
    attach(daemon, {"addresses": STATIC[0], "sourceRouting": True, "mtu": 1000,
                    "sysctls": {"ipv4.arp_ignore": 0, "ipv4.arp_notify": 0}})

    assert [sysctl(f"ipv4/conf/net1/arp_{key}") for key in ("ignore", "notify", "announce")] \
        == ["0", "0", "2"]


@each_family
def test_a_requested_address_gets_the_networks_routes_and_gateway(daemon, pod, family):
    ipam = host_local(daemon, *(each.net(each.link) for each in BOTH),
                      routes=[{"dst": each.net(each.remote)} for each in BOTH])

    attach(daemon, {"ipam": ipam, "sourceRouting": True, "podRequest": {"allow": "addresses"}},
           asks=family.net(family.link, 77))

    assert addresses(links("a")["net1"]) == [family.net(family.link, 77)]
    assert way(f"{family.remote}9") == ("net1", f"{family.link}1")
    assert way(f"{family.outside}9 from {family.link}77") == ("net1", f"{family.link}1")
    assert way(f"{(V6 if family == V4 else V4).remote}9")[0] == "eth0"


def test_a_gateway_outside_the_subnet_is_on_the_link(daemon, wire, pod):
    attach(daemon, {"addresses": ["192.0.2.10/32", "2001:db8::10/128"], "routes": [
        {"to": to, "via": family.router} for family in BOTH
        for to in (family.net(family.remote), "default")]})

    for family in BOTH:
        for target in (f"{family.remote}9", f"{family.outside}9"):
            add_address(target, "br0", wire.NETNS)
            assert connect("a", wire.NETNS, target) == f"{family.link}10"


@pytest.mark.parametrize("origin", ["ipam", "policy"])
def test_a_routes_fields_are_applied_and_stored(daemon, pod, origin):
    routes = [route for family in BOTH for route in (
        {"dst": family.net(family.remote), "gw": family.router, "table": 100, "mtu": 1300,
         "advmss": 1200, "priority": 7},
        {"dst": family.net(family.second), "scope": 253})]
    plugin = daemon.home / "script"
    plugin.write_text("#!/bin/sh\necho '%s'\n" % json.dumps({"routes": routes, "ips": [
        {"address": address, "gateway": family.router} for address, family in zip(STATIC, BOTH)]}))
    plugin.chmod(0o755)

    attach(daemon, {"ipam": {"type": "script"}} if origin == "ipam" else
           {"addresses": STATIC, "routes": routes}, cniPath=str(daemon.home))

    for family in BOTH:
        (route,) = ip_json(f"-{family.version} route show table 100", "a")
        assert (route["dst"], route["gateway"], route["metric"], route["metrics"]) \
            == (family.net(family.remote), family.router, 7, [{"mtu": 1300, "advmss": 1200}])
        assert way(f"{family.remote}9")[0] == "eth0"
        assert way(f"{family.second}9") == ("net1", None)
    assert json.loads(daemon.leases()[0].read_text())["delivery"]["routes"][:2] == [
        {"to": V4.net(V4.remote), "via": V4.router, "metric": 7, "table": 100, "mtu": 1300,
         "advmss": 1200}, {"to": V4.net(V4.second), "metric": 0, "scope": 253}]


def test_source_routing_serves_bound_and_unbound_sockets(daemon, wire, pod):
    listed = [{"to": family.net(family.remote), "via": family.router} for family in BOTH]
    ip("netns exec wire sysctl -w net.ipv4.conf.br0.arp_ignore=2")

    attach(daemon, {"addresses": STATIC, "sourceRouting": True, "routes": DEFAULTS + listed})

    for family in BOTH:
        outside, remote = f"{family.outside}9", f"{family.remote}9"
        add_address(outside, "br0", wire.NETNS)
        add_address(remote, "br0", wire.NETNS)
        assert way(f"{outside} oif net1") == ("net1", family.router)
        ping(f"-I net1 {outside}")
        assert connect("a", wire.NETNS, remote) == f"{family.link}10"
        assert way(outside)[0] == "eth0"


def test_unbound_sockets_use_the_first_rail_even_if_it_attaches_last(daemon, pod):
    plugin = daemon.home / "script"
    plugin.write_text("""#!/bin/sh
[ "$CNI_COMMAND" = ADD ] || exit 0
while [ "$CNI_IFNAME" = net1 ] && ! ip -n a -6 rule | grep -q "oif net2"; do sleep 0.01; done
n=${CNI_IFNAME#net}
echo '{"ips": [{"address": "192.0.2.'$n'/24"}, {"address": "2001:db8::'$n'/64"}]}'
""")
    plugin.chmod(0o755)
    listed = [{"to": family.net(family.remote), "via": family.router} for family in BOTH]

    attach(daemon, {"count": 2, "ipam": {"type": "script"}, "sourceRouting": True,
                    "routes": listed}, cniPath=str(daemon.home))

    for family in BOTH:
        assert {way(f"{family.remote}{host}")[0] for host in range(1, 12)} == {"net1"}
        assert way(f"{family.remote}9 from {family.link}2")[0] == "net2"


@each_family
@pytest.mark.parametrize("origin", ["ipam", "policy", "default"])
def test_gateways_of_one_metric_share_the_flows(daemon, pod, family, origin):
    to = family.default if origin == "default" else family.net(family.remote)
    routes = [{"dst": to, "gw": f"{family.link}{host}"} for host in (1, 2, 2)]
    standby = {"to": to, "via": f"{family.link}3", "metric": 5000}
    address = family.net(family.link, 10)

    attach(daemon, {"ipam": {"type": "static", "addresses": [{"address": address}],
                             "routes": routes}, "routes": [standby]} if origin == "ipam" else
           {"addresses": address, "routes": [standby, *routes]})

    assert {way(f"{family.remote}{host}")[1] for host in range(1, 41)} \
        == {f"{family.link}1", f"{family.link}2"}
    assert any(f"via {family.link}3" in line for line in routing())


def test_the_manuals_sysctls_turn_router_advertisements_off(daemon, wire, pod):
    attach(daemon, {"addresses": "2001:db8::10/64", "sysctls": {"ipv6.accept_ra": 0}},
           {"addresses": "2001:db8::11/64"})
    prefix = socket.inet_pton(socket.AF_INET6, "2001:db8:a::")
    body = struct.pack("!BBHBBHII BBBBIII16s", 134, 0, 0, 64, 0, 1800, 0, 0,
                       3, 4, 64, 0xc0, 3600, 3600, 0, prefix)
    ends = b"".join(socket.inet_pton(socket.AF_INET6, end) for end in ("fe80::1", "ff02::1"))
    total = sum(word for (word,) in struct.iter_unpack("!H", ends + body)) + len(body) + 58
    frame = (bytes.fromhex("333300000001 020000000001 86dd")
             + struct.pack("!IHBB", 6 << 28, len(body), 58, 255) + ends
             + body[:2] + struct.pack("!H", -total % 0xffff) + body[4:])

    def heard(link):
        counters = ip(f"netns exec a cat /proc/net/dev_snmp6/{link}").split()
        return counters[counters.index("Icmp6InRouterAdvertisements") + 1] != "0"

    with frames_of(wire.NETNS, "br0", 0x86dd) as router:
        wait_for(lambda: router.send(frame) and heard("net1")
                 and len(addresses(links("a")["net2"])) == 2, "the advertisement to arrive")

    assert addresses(links("a")["net1"]) == ["2001:db8::10/64"]
    assert [route["dev"] for route in ip_json("-6 route show default proto ra", "a")] == ["net2"]


@each_family
@pytest.mark.parametrize("origin", ["request", "ipam", "policy"])
def test_a_route_of_a_family_that_the_link_lacks_is_left_out(daemon, pod, family, origin):
    address, other = family.net(family.link, 77), V6 if family == V4 else V4
    routes = [{"dst": each.net(each.remote), "gw": each.router} for each in BOTH]
    interface = {
        "request": {"podRequest": {"allow": "addresses"}, "routes": routes + DEFAULTS},
        "ipam": {"ipam": {"type": "static", "addresses": [{"address": address}], "routes": routes}},
        "policy": {"addresses": address, "routes": routes + DEFAULTS}}[origin]

    attach(daemon, interface, asks=address if origin == "request" else None)

    assert way(f"{family.remote}9") == ("net1", family.router)
    assert way(f"{other.remote}9")[0] == "eth0"


def test_a_route_that_the_kernel_refuses_fails_the_attach_and_leaves_nothing(daemon, pod):
    before = routing()
    daemon.start(config(policy(addresses=STATIC, routes=[
        *DEFAULTS, {"to": V6.net(V6.remote), "via": "2001:db8::10"}])))

    assert "2001:db8:9::/64 via 2001:db8::10" in refused_attach(daemon, "a", "net=fast")

    assert routing() == before


@pytest.mark.parametrize("interface, status, told", [
    ({"addresses": STATIC, "routes": DEFAULTS, "keepOnPrimary": KEPT}, 0, " 0 warnings"),
    ({"addresses": STATIC, "routes": [{**DEFAULTS[0], "metric": 9, "preferred": False}]}, 0,
     " 0 warnings"),
    ({"ipam": {"type": "x", "routes": [{"dst": "0.0.0.0/0"}]}}, 0,
     "write routes: [{to: default}] beside ipam"),
    ({"ipam": {"type": "x", "routes": [{"dst": "::/0", "gw": "fe80::1"}]}}, 0,
     'write routes: [{to: "::/0", via: "fe80::1"}] beside ipam'),
    ({"addresses": STATIC, "routes": [{**DEFAULTS[0], "metric": 9}]}, 0,
     "0.0.0.0/0 stays behind the primary interface's; add preferred: true"),
    ({"addresses": STATIC, "routes": DEFAULTS, "sourceRouting": True}, 0,
     "::/0 serves only this interface's own traffic; add preferred: true"),
    ({"ipam": {"type": "dhcp"}, "podRequest": {"allow": "addresses"}}, 0,
     "gets none of the DHCP server's routes"),
    ({"ipam": {"type": "dhcp"}, "podRequest": {"allow": "addresses"}, "routes": "default"}, 0,
     "nor its gateway; write them in routes, each with via"),
    ({"ipam": {"type": "dhcp"}, "podRequest": {"allow": "addresses"}, "routes": []}, 0,
     " 0 warnings"),
    ({"addresses": STATIC[0], "routes": DEFAULTS}, 0, "no IPv6 address for the route to ::/0"),
    ({"addresses": STATIC, "keepOnPrimary": KEPT}, 0, "no effect on 10.96.0.0/24"),
    ({"keepOnPrimary": "10.96.0.1/12"}, 1, "expected the network 10.96.0.0/12"),
    ({"routes": {"to": KEPT[0], "preferred": True}}, 1, "preferred is for a default route"),
    ({"routes": {"to": KEPT[0], "metric": 1, "priority": 1}}, 1, "priority means the same as"),
    ({"routes": {"to": KEPT[0], "table": 999}}, 1, "outside 999 to 1063"),
    ({"routes": {"to": KEPT[1], "mtu": 576}}, 1, "too small for IPv6"),
    ({"routes": {**DEFAULTS[0], "scope": "link"}}, 1, "has a gateway")])
def test_check_tells_of_a_route_that_will_not_do_what_it_seems_to(daemon, interface, status, told):
    daemon.configure(config(policy(**interface)))

    result = daemon.ctl("check", daemon.config_file, check=False)

    assert result.returncode == status
    assert told in result.stdout + result.stderr
