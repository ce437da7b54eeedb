# SPDX-License-Identifier: Apache-2.0
"""An interface's sysctls, its announcements, and what a pod may ask for."""
import json
import socket
from pathlib import Path

import pytest

from harness.control import refusal, refused_attach
from harness.net import addresses, fingerprint, ip, links
from harness.netns_socket import frames_of
from harness.veth import config, policy

MAC = "02:00:00:00:00:10"
ARP, IPV6 = 0x0806, 0x86dd
ICMPV6, NEIGHBOUR_ADVERTISEMENT, OVERRIDE = 58, 136, 0x20


def test_sysctls_are_set_on_the_interface_alone_and_do_not_reach_the_host(daemon, wire, namespaces):
    wire.plug()
    on_host = Path("/proc/sys/net/ipv4/conf/dev0/arp_ignore")
    before = on_host.read_text()
    daemon.start(config(policy(sysctls={"net.ipv4.conf.IFNAME.arp_ignore": 2,
                                        "ipv6.accept_ra": False, "ipv4.neigh.ucast_solicit": 7})))

    def read(*keys):
        return ip("netns exec a cat " + " ".join(f"/proc/sys/net/{key}" for key in keys)).split()
    others = [f"ipv4/conf/{name}/arp_ignore" for name in ("all", "default", "lo")]
    namespaces.add("a")
    others_before = read(*others)

    daemon.attach("a", "net=fast")

    assert read("ipv4/conf/net1/arp_ignore", "ipv6/conf/net1/accept_ra",
                "ipv4/neigh/net1/ucast_solicit") == ["2", "0", "7"]
    assert read(*others) == others_before
    daemon.ctl("detach", "a")
    assert on_host.read_text() == before


def test_a_sysctl_that_the_kernel_lacks_fails_the_attach(daemon, wire, namespaces):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(sysctls={"ipv4.no_such_key": 1})))
    assert "no_such_key" in refused_attach(daemon, namespaces.add("a"), "net=fast")
    assert fingerprint("dev0") == baseline


@pytest.mark.parametrize("late", [False, True], ids=["with carrier", "carrier comes late"])
def test_addresses_are_announced_on_the_wire(daemon, wire, namespaces, late):
    wire.plug()
    if late:
        ip("link set port0 down", wire.NETNS)
    daemon.start(config(policy(mac=MAC, addresses=["192.0.2.1/24", "2001:db8::1/64"])))
    mac = bytes.fromhex(MAC.replace(":", ""))
    v4, v6 = socket.inet_aton("192.0.2.1"), socket.inet_pton(socket.AF_INET6, "2001:db8::1")
    # A bridge drops frames for a moment after a port gains carrier, so listen on the port.
    ip("link set port0 nomaster", wire.NETNS)

    with frames_of(wire.NETNS, "port0", ARP) as arp, frames_of(wire.NETNS, "port0", IPV6) as ipv6:
        for listener in (arp, ipv6):
            # Binding to a link that is down leaves an error to be read.
            listener.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        daemon.attach(namespaces.add("a"), "net=fast")
        if late:
            assert "NO-CARRIER" in links("a")["net1"]["flags"]
            ip("link set port0 up", wire.NETNS)

        frame = arp.recv(2000)
        assert (frame[:6], frame[22:32], frame[38:42]) == (b"\xff" * 6, mac + v4, v4)
        while (frame := ipv6.recv(2000))[20] != ICMPV6 or frame[54] != NEIGHBOUR_ADVERTISEMENT:
            pass
        assert (frame[21], frame[58], frame[62:78], frame[80:86]) == (255, OVERRIDE, v6, mac)


def asking(netns, request, annotation="vfplug.io/request"):
    return ("attach", "--netns", f"/run/netns/{netns}", "--name", netns, "--label=net=fast",
            f"--annotation={annotation}={request}")


def test_a_pod_chooses_its_interfaces_within_the_policy(daemon, wire, namespaces):
    wire.plug_many(3)
    daemon.start(config(policy(podRequest={"annotation": "example.org/nics", "maxCount": 2,
                                           "allow": ["mac", "addresses"]})))
    request = json.dumps([{"mac": MAC}, {"addresses": ["192.0.2.7/24"]}])

    daemon.ctl(*asking(namespaces.add("a"), request, "example.org/nics"))
    daemon.ctl(*asking(namespaces.add("b"), request))

    assert links("a")["net1"]["address"] == MAC
    assert {name: addresses(link) for name, link in links("a").items()} == {
        "net1": [], "net2": ["192.0.2.7/24"]}
    assert [link["address"] == MAC for link in links("b").values()] == [False]


def test_a_request_beyond_the_policy_is_refused_with_the_reason(daemon, wire, namespaces):
    wire.plug_many(3)
    daemon.start(config(policy(podRequest={"allow": ["mac"], "maxCount": 2})))
    daemon.ctl(*asking(namespaces.add("holder"), json.dumps([{"mac": MAC}])))
    namespaces.add("a")

    for request, reason in (('[{"addresses": "192.0.2.7/24"}]', '"addresses" is not allowed'),
                            ("[{}, {}, {}]", "at most 2"),
                            ('[{"mac": "ff:ff:ff:ff:ff:ff"}]', "not a unicast"),
                            (json.dumps([{"mac": MAC}]), "by _local/holder"),
                            ("[{", "write a JSON array")):
        assert reason in refusal(daemon, *asking("a", request))

    assert links("a") == {}
