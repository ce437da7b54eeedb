# SPDX-License-Identifier: Apache-2.0
"""What the log says of each lease, and how names are shown."""
import json
import re
from contextlib import closing

import pytest

from harness.bench import ipam
from harness.control import refusal, refused_attach
from harness.net import addresses, ip, links
from harness.nri_node import Node
from harness.shell import wait_for
from harness.veth import config, policy

MAC = "02:00:00:00:00:07"
STATIC = {"mac": MAC, "addresses": ["192.0.2.7/24", "2001:db8::7/64"]}
FACTS = ["interface=net1", "address=192.0.2.7/24", "address=2001:db8::7/64", f"mac={MAC}",
         "pool=fast", "policy=fast"]


def facts(daemon, event):
    return wait_for(lambda: re.search(f"; event={event} (.*)", daemon.log()), event)[1].split()


def test_a_pod_is_logged_with_the_address_that_ipam_gave_and_took_back(daemon, wire, namespaces):
    with closing(Node(daemon, wire, namespaces)) as node:
        node.start()
        pod = node.ready_pod("a")
        link = links(pod.netns)["net1"]
        expected = {f"address={addresses(link)[0]}", f"mac={link['address']}", "policy=fast",
                    "pod_uid=uid-a"}
        daemon.ctl("detach", "--all")
        assert expected < set(facts(daemon, "attached"))
        assert facts(daemon, "released") == facts(daemon, "attached")


def test_a_release_after_a_restart_has_the_facts(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(ipam=ipam(daemon.home / "ipam"))))
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.stop()
    ip("netns delete a")
    daemon.start()
    assert facts(daemon, "released") == facts(daemon, "attached")
    assert "ended before the daemon started" in daemon.log()


def test_a_rollback_has_the_facts(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(**STATIC)))
    daemon.set_faults("fail attach/commit")
    refused_attach(daemon, namespaces.add("a"), "net=fast")
    assert facts(daemon, "rolled_back") == FACTS
    assert "event=attached" not in daemon.log()


def test_a_quarantine_has_the_facts(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(**STATIC)))
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.set_faults("fail release/close")
    refusal(daemon, "detach", "a")
    assert facts(daemon, "attached") == facts(daemon, "quarantined") == FACTS


def test_a_device_that_is_put_back_has_the_facts(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(**STATIC)))
    daemon.attach(namespaces.add("a"), "net=fast")
    ip(f"link set net1 netns {daemon.process.pid}", "a")
    assert facts(daemon, "put_back") == FACTS


@pytest.mark.parametrize("hidden", ["\u202e\u2066\u200f\u061c", "\u2028\u2029\x85\U000e0041"],
                         ids=["direction", "breaks and tags"])
def test_hidden_characters_are_escaped_for_people_alone(daemon, wire, namespaces, hidden):
    wire.plug()
    daemon.start(config())
    name = f"\u00e9{hidden}z"
    escaped = "\u00e9" + "".join(f"\\x{byte:02x}" for byte in hidden.encode()) + "z"
    daemon.ctl("attach", "--netns", f"/run/netns/{namespaces.add('a')}", "--name", name,
               "--label=net=fast")
    as_json = daemon.ctl("status", "--json").stdout

    for text in (daemon.ctl("status").stdout, daemon.log(), refusal(daemon, "detach", name + "y"),
                 daemon.ctl("top", "--count=1", "--interval=0.1").stdout):
        assert escaped in text and not set(hidden) & set(text)
    assert not set(hidden) & set(as_json)
    assert json.loads(as_json)["workloads"][0]["name"] == f"_local/{name}"
    assert f'pod="{name}"' in daemon.metrics()
