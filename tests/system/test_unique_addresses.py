# SPDX-License-Identifier: Apache-2.0
"""No address is given twice within one workload, one pool or one network."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import veth
from harness.net import addresses, links

SUBNETS = ["192.0.2.0/24", "2001:db8::/64"]
STATIC = ["192.0.2.10/24", "2001:db8::10/64"]


@pytest.fixture(autouse=True)
def rails(wire):
    for number in range(6):
        wire.plug(f"left{number}")
        wire.plug(f"right{number}")


def config(**policies):
    return {"pools": [{**veth.POOL, "name": name, "selectors": {"ifNames": [f"{name}*"]}}
                      for name in ("left", "right")],
            "policies": [{**veth.policy(name), "interfaces": interfaces}
                         for name, interfaces in policies.items()]}


def host_local(daemon, pool, subnet=SUBNETS[0], limits=None, **settings):
    return {"pool": pool, **settings,
            "ipam": {"type": "host-local", "dataDir": str(daemon.home / "ipam"),
                     "ranges": [[{"subnet": subnet, **(limits or {})}]]}}


def held(*names):
    return sorted(address.split("/")[0] for name in names for link in links(name).values()
                  for address in addresses(link))


def stored(daemon):
    return sorted(file.name for file in daemon.home.glob("ipam/*/[12]*"))


@pytest.mark.parametrize("address", STATIC)
def test_static_address_has_one_holder_on_a_network(daemon, namespaces, address):
    daemon.start(config(left=[{"pool": "left", "network": "lan", "addresses": [address]}],
                        right=[{"pool": "right", "network": "lan", "addresses": [address]}],
                        apart=[{"pool": "right", "addresses": [address]}]))
    daemon.attach(namespaces.add("a"), "net=left")
    refusal = daemon.attach(namespaces.add("b"), "net=right", check=False)
    assert 'is already held on network "lan" by _local/a' in refusal.stderr
    assert links("b") == {}

    daemon.attach(namespaces.add("c"), "net=apart")
    assert held("c") == held("a")
    daemon.ctl("detach", "c")
    daemon.ctl("detach", "a")
    daemon.attach("b", "net=right")


def test_only_a_link_local_address_may_be_on_two_links_of_a_workload(daemon, namespaces):
    def on_both(address):
        return [{"pool": pool, "addresses": [address]} for pool in ("left", "right")]
    daemon.start(config(twice=on_both(STATIC[0]), local=on_both("fe80::1/64")))
    assert "192.0.2.10 is asked for twice" in daemon.attach(namespaces.add("a"), "net=twice",
                                                            check=False).stderr
    daemon.attach("a", "net=local")


@pytest.mark.parametrize("subnet", SUBNETS)
def test_two_pools_on_one_subnet_give_no_address_twice(daemon, namespaces, subnet):
    left, right = host_local(daemon, "left", subnet), host_local(daemon, "right", subnet)
    daemon.start(config(both=[left, right], left=[left], right=[right]))
    names = [namespaces.add(f"p{number}") for number in range(9)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(daemon.attach, names, 3 * ["net=both", "net=left", "net=right"]))
    assert len(set(held(*names))) == 12 and held(*names) == stored(daemon)
    for name in names:
        daemon.ctl("detach", name)
    assert stored(daemon) == []


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_new_network_name_passes_over_the_addresses_of_running_pods(daemon, namespaces, how):
    daemon.start(config(a=[host_local(daemon, "left", count=5)]))
    daemon.attach(namespaces.add("old"), "net=a")
    daemon.configure(config(a=[host_local(daemon, "left", network="lan")]))
    if how == "reload":
        daemon.ctl("reload")
    else:
        daemon.kill()
        daemon.start()
    daemon.attach(namespaces.add("new"), "net=a")
    assert held("new") == ["192.0.2.7"]
    assert held("old", "new") == stored(daemon)


def test_last_address_is_shared_only_by_workloads_that_may_be_apart(daemon, namespaces):
    one = {"rangeStart": "192.0.2.9", "rangeEnd": "192.0.2.9"}
    daemon.start(config(left=[host_local(daemon, "left", limits=one)],
                        right=[host_local(daemon, "right", limits=one)],
                        same=[host_local(daemon, "left", limits=one, network="lan")]))
    daemon.attach(namespaces.add("a"), "net=left")
    assert "the address 192.0.2.9 is held by _local/a" in daemon.attach(
        namespaces.add("b"), "net=same", check=False).stderr
    assert stored(daemon) == ["192.0.2.9"]
    daemon.attach("b", "net=right")
    assert held("b") == held("a")


def test_ipam_and_a_static_address_keep_clear_of_each_other(daemon, namespaces):
    daemon.start(config(
        plugin=[host_local(daemon, "left", network="lan")],
        second=[{"pool": "right", "network": "lan", "addresses": ["192.0.2.2/24"]}],
        third=[{"pool": "right", "network": "lan", "addresses": ["192.0.2.3/24"]}]))
    daemon.attach(namespaces.add("a"), "net=second")
    daemon.attach(namespaces.add("b"), "net=plugin")
    assert held("b") == stored(daemon) == ["192.0.2.3"]
    assert "192.0.2.3 is held by _local/b" in daemon.attach(namespaces.add("c"), "net=third",
                                                            check=False).stderr


@pytest.mark.parametrize("right, warns", [
    ({}, True),
    ({"subnet": "192.0.0.0/16"}, True),
    ({"limits": {"rangeStart": "192.0.2.99"}}, True),
    ({"limits": {"rangeStart": "192.0.2.100"}}, False),
    ({"subnet": "198.51.100.0/24"}, False),
    ({"subnet": "::/0"}, False),
    ({"network": "left"}, False)])
def test_check_warns_of_ranges_that_overlap_under_two_networks(daemon, right, warns):
    daemon.configure(config(a=[host_local(daemon, "left", limits={"rangeEnd": "192.0.2.99"}),
                               host_local(daemon, "right", **right)]))
    result = daemon.ctl("check", daemon.config_file)
    assert ("overlaps one of network" in result.stdout + result.stderr) == warns
