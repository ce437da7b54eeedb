# SPDX-License-Identifier: Apache-2.0
"""Rails on a fabric with a switch each, whose order is not that of the devices' names."""
import json
import re
from contextlib import ExitStack

import pytest

from harness.control import refused_attach
from harness.daemon import ROOT
from harness.kubelet import Kubelet
from harness.net import addresses, ip, links
from harness.shell import run
from harness.veth import POOL, config, policy

EXAMPLE = re.search(r"## A VF each.*?```yaml\n(.*?)```",
                    (ROOT / "docs/rdma.md").read_text(), re.S)[1]
FAST = "vfplug.io/fast"


def listed(*names):
    return [{**POOL, "selectors": {"ifNames": list(names)}}]


def devices_of(daemon, name):
    return [each["device"] for each in daemon.workloads()[f"_local/{name}"]["interfaces"]]


def test_the_manuals_example_talks_on_each_rail_and_not_across(daemon, wire, namespaces):
    """Each pod is on a node of its own, played by one daemon after the other."""
    ip("link add br1 up type bridge", wire.NETNS)
    for pod, rails in (("a", ["a-z", "a-y"]), ("b", ["b-y", "b-z"])):
        for name in rails:
            wire.plug(name)
        ip(f"link set port{wire.count - 1} master br1", wire.NETNS)
        text = re.sub(r"selectors: .*", f"mode: hostDevice, selectors: {{ifNames: {rails}}}}}",
                      EXAMPLE)
        daemon.config_file.write_text(text + "metrics: {listen: []}\nsources: {nri: false}\n")
        daemon.start()
        assert json.loads(daemon.ctl("reload", "--json").stdout)["warnings"] == []
        daemon.attach(namespaces.add(pod), "network=rdma")
        assert devices_of(daemon, pod) == rails
        daemon.stop()

    def answers(link, address, seconds):
        return run("ip", "netns", "exec", "a", "ping", "-c1", f"-w{seconds}", "-I", link, address,
                   check=False).returncode == 0
    assert [addresses(links("b")[name]) for name in ("net1", "net2")] \
        == [["192.0.2.3/24"], ["198.51.100.3/24"]]
    assert answers("net1", "192.0.2.3", 20) and answers("net2", "198.51.100.3", 20)
    # Routing would keep the subnets apart even on one switch, but not link-local addresses.
    for pod, link, address in (("a", "net1", 1), ("a", "net2", 2), ("b", "net1", 3)):
        ip(f"address add fe80::{address}/64 dev {link} nodad", pod)
    assert answers("net1", "fe80::3", 20) and not answers("net2", "fe80::3", 1)


def test_a_rail_that_is_absent_or_out_shifts_no_other(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config(policy(count=2, placement="onePerPf"),
                        pools=listed("dev2", "dev1", "dev0")))
    assert 'rail 1 (dev2) of pool "fast", which has no devices' \
        in refused_attach(daemon, namespaces.add("a"), "net=fast")
    daemon.wait_device(wire.plug(), "free")
    daemon.ctl("cordon", "dev1")
    assert "rail 2 (dev1)" in refused_attach(daemon, "a", "net=fast")
    daemon.ctl("uncordon", "dev1")

    explained = json.loads(daemon.ctl("explain", "--json", "--label=net=fast").stdout)
    daemon.attach("a", "net=fast")

    assert devices_of(daemon, "a") == ["dev2", "dev1"]
    assert [(each["rail"], each["device"]) for each in explained["interfaces"]] \
        == [(1, "dev2"), (2, "dev1")]


@pytest.mark.parametrize("others, left", [([], 0), ([policy("one")], 1)])
def test_a_node_with_a_rail_out_offers_too_few_slots(daemon, wire, others, left):
    kubelet = Kubelet(daemon.home / "kubelet")
    with ExitStack() as stack:
        stack.callback(kubelet.stop)
        kubelet.start()
        daemon.start(config(policy(count=3, placement="onePerPf"), *others,
                            pools=listed(*wire.plug_many(3)),
                            sources={"nri": False, "kubelet": {"dir": str(kubelet.directory)}}))
        kubelet.wait_allocatable(FAST, 3)
        ip("link set dev2 up")
        ip("link set port2 down", wire.NETNS)
        kubelet.wait_allocatable(FAST, 2 * left)
        daemon.ctl("cordon", "dev1")
        kubelet.wait_allocatable(FAST, left)
        daemon.ctl("uncordon", "dev1")
        ip("link set port2 up", wire.NETNS)
        kubelet.wait_allocatable(FAST, 3)


def test_the_admission_policy_asks_for_what_all_rails_take(daemon):
    def printed(**interface):
        daemon.configure(config(policy(**interface),
                                pools=[{"name": "fast", "selectors": {"pfNames": ["a", "b"]}}]))
        return daemon.ctl("admission-policy", "--config", daemon.config_file).stdout
    assert printed(rails=[{"minTxRate": "1G"}, {"minTxRate": "5G"}]) \
        == printed(count=2, minTxRate="3G") != printed(count=2, minTxRate="1G")


@pytest.mark.parametrize("policies", [
    [policy(rails=[{}, {}, {}], podRequest={})],
    [policy(count=3, placement="onePerPf"), policy("one", placement="onePerPf")]])
def test_a_policy_of_fewer_rails_leaves_room_for_a_pod_of_all(daemon, wire, policies):
    kubelet = Kubelet(daemon.home / "kubelet")
    with ExitStack() as stack:
        stack.callback(kubelet.stop)
        kubelet.start()
        daemon.start(config(*policies, pools=listed(*wire.plug_many(3)),
                            sources={"nri": False, "kubelet": {"dir": str(kubelet.directory)}}))
        kubelet.wait_allocatable(FAST, 3)
        daemon.ctl("cordon", "dev0")
        kubelet.wait_allocatable(FAST, 0)


@pytest.mark.parametrize("interface", [
    {"count": 2, "placement": "onePerPf"}, {"rails": [{}, {}], "podRequest": {}}])
def test_a_new_order_of_rails_names_the_workloads_that_it_crosses(daemon, wire, namespaces,
                                                                  interface):
    def outdated(*command):
        return json.loads(daemon.ctl(*command, "--json").stdout).get("outdated", [])

    def configure(*rails):
        daemon.configure(config(policy(**interface), pools=listed(*rails)))
    wire.plug_many(3)
    configure("dev1", "dev0")
    daemon.start()
    daemon.attach(namespaces.add("a"), "net=fast")
    configure("dev1", "dev0", "dev2")
    assert outdated("reload") == []

    configure("dev0", "dev1")

    crossed = [{"workload": "_local/a", "policy": "fast", "reason": "off_rail"}]
    assert outdated("reload", "--dry-run") == crossed
    daemon.stop()
    daemon.start()
    assert outdated("status") == crossed
    configure("dev1", "dev0")
    assert outdated("reload") == []
