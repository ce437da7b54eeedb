# SPDX-License-Identifier: Apache-2.0
"""Static neighbours and receive modes. Bonds and VRFs need the lab's modules."""
from harness import veth
from harness.net import fingerprint, ip, ip_json, links
from harness.shell import wait_for

NEIGHBOURS = {"192.0.2.9": "02:00:00:00:00:09", "2001:db8::9": "03:00:00:00:00:09"}


def neighbours(netns=None):
    return {entry["dst"]: entry["lladdr"]
            for entry in ip_json("neighbour show nud permanent", netns)}


def test_they_are_set_kept_and_put_back(daemon, wire, namespaces):
    before = fingerprint(wire.plug())
    daemon.start(veth.config(
        veth.policy(addresses=["192.0.2.1/24", "2001:db8::1/64"], promiscuous=True,
                    allMulticast=True,
                    neighbours=[{"address": key, "mac": mac} for key, mac in NEIGHBOURS.items()]),
        veth.policy("long", promiscuous=True,
                    neighbours=[{"address": "192.0.2.9", "mac": "02:00:00:00:00:00:09"}])))
    daemon.attach(namespaces.add("a"), "net=fast")
    assert {"PROMISC", "ALLMULTI"} <= set(links("a")["net1"]["flags"])
    assert neighbours("a") == NEIGHBOURS

    with daemon.frozen():
        ip("link set net1 down", "a")
        ip("link set net1 up", "a")
        assert not neighbours("a")
    wait_for(lambda: neighbours("a") == NEIGHBOURS, "the neighbours to be added again")

    daemon.kill()
    daemon.start()
    daemon.ctl("detach", "a")
    assert fingerprint("dev0") == before and not neighbours()

    assert "has 7 bytes, and the link's has 6" in daemon.attach("a", "net=long", check=False).stderr
    daemon.wait_all_free(1)
    assert fingerprint("dev0") == before
