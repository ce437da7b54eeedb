# SPDX-License-Identifier: Apache-2.0
"""vfplugctl import: what it infers, networks other than sriov, and that no field goes unlisted."""

import copy
import json
import re

import pytest

from harness.cni import delegated
from harness.importing import (CTL, attachment, convert, ctl, kube, node_policy, plugin, resource,
                               stream)
from harness.migration import NETWORKS, Delegation, definition, imported, view
from harness.nri import Pod

BY_VENDOR = plugin(resource("fast", {"vendors": ["15b3"]}))
WHEREABOUTS = {"type": "whereabouts", "range": "192.0.2.0/24"}


def nvidia(kind, name="net", **spec):
    return {"apiVersion": "mellanox.com/v1alpha1", "kind": kind, "metadata": {"name": name},
            "spec": spec}


def shares(**selectors):
    return {"configList": [{"resourceName": "hca", "rdmaHcaMax": 9, "selectors": selectors}]}


def ip_pool(name, kind="IPPool", **spec):
    return {**kube(kind, name, spec=spec), "apiVersion": "nv-ipam.nvidia.com/v1alpha1"}


def in_namespace(namespace, document):
    return {**document, "metadata": {**document["metadata"], "namespace": namespace}}


def only_interface(*documents, options=()):
    _, (policy,), err = convert(*documents, options=options)
    return policy["interfaces"][0], err


RAIL = node_policy("fast", {"pfNames": ["a"]})
DAEMON_SET = kube("DaemonSet", "d", spec={"template": {"spec": {"containers": [
    {"args": ["--log-level=10", "--resource-prefix=example.org"]}]}}})


@pytest.mark.parametrize("documents, prefix, guess", [
    ([in_namespace("nvidia-network-operator", RAIL)], "nvidia.com", True),
    ([RAIL, nvidia("NicClusterPolicy")], "nvidia.com", True),
    ([in_namespace("openshift-sriov-network-operator", RAIL), nvidia("NicClusterPolicy")],
     "openshift.io", False),
    ([RAIL], "openshift.io", True),
    ([RAIL, attachment({"type": "sriov"}, "example.org/fast")], "example.org", False),
    ([BY_VENDOR, DAEMON_SET], "example.org", False),
    ([BY_VENDOR, nvidia("HostDeviceNetwork", resourceName="fast")], "nvidia.com", False),
    ([BY_VENDOR], "intel.com", True),
])
def test_the_prefix_comes_from_the_input_or_is_called_a_guess(documents, prefix, guess):
    pools, _, err = convert(*documents)
    assert pools["fast"]["resourcePrefix"] == prefix
    assert ('the prefix of "fast" is a guess' in err) == guess


@pytest.mark.parametrize("selectors, network, mode, noted", [
    ({"pciAddresses": ["0000:00:06.0"]}, "host-device", "hostDevice", False),
    ({"drivers": ["virtio-pci"]}, None, "hostDevice", False),
    ({"devices": ["158B"]}, None, "hostDevice", False),
    ({"vendors": ["15b3"]}, "host-device", "hostDevice", True),
    ({"vendors": ["15b3"]}, "sriov", None, False),
    ({"vendors": ["15b3"]}, None, None, True),
    ({"pfNames": ["a"]}, "host-device", None, True),
])
def test_a_resource_has_vfs_or_whole_nics(selectors, network, mode, noted):
    networks = [attachment({"type": network})] if network else []
    pools, policies, err = convert(plugin(resource("fast", selectors)), *networks)
    assert (pools["fast"].get("mode"), len(policies)) == (mode, len(networks))
    assert bool(re.search("the mode of .* is a guess|for the PFs themselves", err)) == noted


def test_the_misspelling_in_the_operator_s_manual_is_read_with_a_note():
    pools, _, err = convert(node_policy("p", {"pfName": ["a"]}))
    assert pools["p"]["selectors"] == {"pfNames": ["a"]} and "read as pfNames" in err


def test_a_node_policy_makes_vfs_by_vendor_but_not_in_a_vm():
    pools, _, _ = convert(
        node_policy("metal", {"vendor": "8086"}, deviceType="vfio-pci", mtu=9000),
        node_policy("cloud", {"vendor": "1af4", "rootDevices": ["0000:00:06.0"]}))
    assert [pools["metal"][key] for key in ("numVfs", "pfMtu")] == [8, 9000]
    assert "numVfs" not in pools["cloud"] and pools["cloud"]["mode"] == "hostDevice"
    assert pools["cloud"]["selectors"]["pciAddresses"] == ["0000:00:06.0"]


def test_one_resource_has_a_pool_for_each_kind_of_node():
    term = {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}
    parts = [node_policy("fast", {"pfNames": [pf]}, nodeSelector={"card": pf}, mtu=mtu)
             for pf, mtu in (("a", 9000), ("b", 1500))]
    status, out, err = ctl("import", "--json", "-", stdin=stream(
        *parts, kube("SriovNetwork", "n", spec={"resourceName": "fast"}),
        nvidia("NicClusterPolicy", rdmaSharedDevicePlugin={"config": shares(ifNames=["ib0"])},
               nodeAffinity={"requiredDuringSchedulingIgnoredDuringExecution": {
                   "nodeSelectorTerms": [term]}})))
    config = json.loads(out)
    assert status == 0 and config["sources"]["api"] is True
    assert [(pool["name"], pool["nodeSelector"]) for pool in config["pools"]] == [
        ("fast", {"matchLabels": {"card": "a"}}), ("fast", {"matchLabels": {"card": "b"}}),
        ("hca", term)]
    assert "mtu" not in config["policies"][0]["interfaces"][0] and "differ in mtu" in err


def test_a_pool_for_some_nodes_is_checked_as_they_would():
    status, _, err = ctl("import", "-", stdin=stream(
        node_policy("p", {"pfNames": ["a#0-9"]}, nodeSelector={"rack": "a"})))
    assert status == 1 and "has no VF 9" in err


def test_a_chart_s_values_and_the_first_format_give_pools():
    pools, _, _ = convert(
        {"rdmaSharedDevicePlugin": {"resources": [{"name": "hca", "vendors": ["15b3"]}]},
         "sriovDevicePlugin": {"deploy": False, "resources": [{"name": "off", "vendors": ["1"]}]}},
        plugin({"resourceName": "vfs", "rootDevices": ["02:00.0"], "sriovMode": True,
                "deviceType": "netdevice"},
               {"resourceName": "nics", "rootDevices": ["03:00.0"], "deviceType": "vfio"}))
    assert {name: (pool.get("mode"), pool["selectors"]) for name, pool in pools.items()} == {
        "vfs": (None, {"rootDevices": ["02:00.0"]}), "hca": ("shared", {"vendors": ["15b3"]}),
        "nics": ("hostDevice", {"pciAddresses": ["03:00.0"]})}
    assert (pools["hca"]["rdmaHcaMax"], pools["nics"]["deviceType"]) == (63, "vfio-pci")


def test_networks_of_one_host_device_share_a_pool_that_needs_no_request():
    pools, policies, _ = convert(
        *(attachment({"type": "host-device", key: value}, None, name) for name, key, value in (
            ("a", "device", "eth1"), ("b", "device", "eth1"), ("c", "pciBusID", "0000:00:06.0"))),
        {"cniVersion": "1.0.0", "name": "d", "type": "host-device", "device": "ens1v2"})
    assert pools == {
        "a": {"name": "a", "mode": "hostDevice", "selectors": {"ifNames": ["eth1"]}},
        "c": {"name": "c", "mode": "hostDevice", "selectors": {"pciAddresses": ["0000:00:06.0"]}},
        "d": {"name": "d", "selectors": {"ifNames": ["ens1v2"]}}}
    assert [policy["interfaces"][0]["pool"] for policy in policies] == list("aacd")


def test_an_infiniband_network_has_no_vlan():
    interface, _ = only_interface(RAIL, kube("SriovIBNetwork", "ib", spec={
        "resourceName": "fast", "linkState": "enable", "ipam": '{"type": "dhcp"}',
        "capabilities": '{"infinibandGUID": true}'}))
    assert interface == {"pool": "fast", "linkState": "enable", "ipam": {"type": "dhcp"},
                         "network": "ib", "podRequest": {"allow": ["guid"]}}


def test_each_master_has_a_shared_pool_to_itself():
    pools, policies, err = convert(
        shares(ifNames=["ens1", "ens2", "ib0"]),
        nvidia("MacvlanNetwork", "a", master="ens2", mtu=9000, mode="vepa"),
        attachment({"type": "ipvlan", "master": "ens1"}, None, "b"),
        nvidia("IPoIBNetwork", "c", master="ib0", ipam=json.dumps(WHEREABOUTS)))
    used = [pools[policy["interfaces"][0]["pool"]] for policy in policies]
    assert [(pool["selectors"]["ifNames"], pool.get("shareLink"), "requireRequest" in pool)
            for pool in used] == [(["ens2"], None, True), (["ens1"], "ipvlan", False),
                                  (["ib0"], None, False)]
    assert policies[0]["interfaces"] == [{"pool": "hca", "mtu": 9000}]
    assert "spec.mode: not carried over" in err and "no IPoIB link" in err


def test_a_master_s_pool_comes_before_a_later_resource_that_selects_it():
    later = {"resourceName": "later", "rdmaHcaMax": 3, "selectors": {"vendors": ["15b3"]}}
    pools, policies, _ = convert(shares(ifNames=["a", "b"]), later,
                                 *(nvidia("MacvlanNetwork", link, master=link) for link in "ab"))
    assert list(pools) == [policy["interfaces"][0]["pool"] for policy in policies] + ["later"]


def test_a_share_that_may_be_on_another_link_on_some_nodes_is_noted():
    _, _, err = convert(
        *(nvidia("NicNodePolicy", nodeSelector={"rack": link},
                 rdmaSharedDevicePlugin={"config": shares(ifNames=[link])}) for link in "ab"),
        nvidia("MacvlanNetwork", master="a"))
    assert err.count("a share may be on another link") == 1


def test_whereabouts_ranges_go_to_the_built_in_ipam():
    interface, err = only_interface(BY_VENDOR, attachment({"type": "sriov", "ipam": {
        "type": "whereabouts", "range": "192.0.2.10-192.0.2.20/24", "gateway": "192.0.2.254",
        "exclude": ["192.0.2.13/30", "203.0.113.0/24"], "network_name": "blue",
        "ipRanges": [{"range": "2001:db8::5/64", "range_end": "2001:db8::ff"}],
        "routes": [{"dst": "198.51.100.0/24"}, {"dst": "2001:db8:9::/64"}]}}))
    assert interface["ipam"] == {
        "type": "vfplug", "space": "blue", "probe": True,
        "ranges": [[{"subnet": "192.0.2.0/24", "gateway": "192.0.2.254", "rangeStart": "192.0.2.10",
                     "rangeEnd": "192.0.2.20", "exclude": ["192.0.2.12/30"]}],
                   [{"subnet": "2001:db8::/64", "rangeEnd": "2001:db8::ff"}]],
        "routes": [{"dst": "198.51.100.0/24", "gw": "192.0.2.254"},
                   {"dst": "2001:db8:9::/64", "scope": 253}]}
    assert "exclude[1]: not carried over" in err and "neither knows the other's" in err


POOL = ip_pool("p", subnet="192.0.2.0/24", gateway="192.0.2.1", defaultGateway=True,
               perNodeBlockSize=8, exclusions=[{"startIP": "192.0.2.2", "endIP": "192.0.2.9"}])
NV_IPAM = {"type": "nv-ipam", "poolName": "p"}


def test_an_nv_ipam_pool_goes_to_the_built_in_ipam():
    interface, err = only_interface(BY_VENDOR, POOL, attachment({"type": "sriov", "ipam": NV_IPAM}))
    assert interface["ipam"] == {
        "type": "vfplug", "probe": True, "routes": [{"dst": "0.0.0.0/0", "gw": "192.0.2.1"}],
        "ranges": [[{"subnet": "192.0.2.0/24", "gateway": "192.0.2.1",
                     "exclude": ["192.0.2.2-192.0.2.9"]}]]}
    assert "stays on eth0" in err and "default-route" in err


@pytest.mark.parametrize("ipam, pool", [
    ({**NV_IPAM, "poolType": "cidrpool"}, ip_pool("p", "CIDRPool", cidr="192.0.2.0/24")),
    ({**NV_IPAM, "poolName": "p,absent"}, POOL),
    ({**WHEREABOUTS, "addresses": [{"address": "198.51.100.1/24"}]}, POOL),
])
def test_a_plugin_stays_where_the_built_in_ipam_would_differ(ipam, pool):
    interface, err = only_interface(BY_VENDOR, pool, attachment({"type": "sriov", "ipam": ipam}))
    assert interface["ipam"] == ipam and f"{ipam['type']} must stay" in err


def test_what_the_daemon_cannot_do_as_it_was_is_changed_with_a_note():
    interface, err = only_interface(BY_VENDOR, attachment({"plugins": [
        {"type": "sriov", "ipam": {"type": "host-local", "dataDir": "/run/x"}},
        {"type": "tuning", "txQLen": 0, "sysctl": {"net.ipv4.conf.all.arp_filter": "1"}},
        {"type": "vrf", "vrfname": "blue", "table": 7}]}))
    assert interface == {
        "pool": "fast", "ipam": {"type": "host-local"}, "network": "net", "txQueueLength": 0,
        "sysctls": {"net.ipv4.conf.IFNAME.arp_filter": "1"}, "vrf": {"name": "blue", "table": 7}}
    assert "dataDir: not carried over" in err and "for the interface alone" in err


def bonded(second_vlan):
    return [plugin(resource("a", {"pfNames": ["a"]}), resource("b", {"pfNames": ["b"]})),
            attachment({"type": "sriov", "vlan": 5}, "intel.com/a", "left"),
            attachment({"type": "sriov", "vlan": second_vlan}, "intel.com/b", "right"),
            attachment({"type": "bond", "mode": "active-backup", "failOverMac": 1, "miimon": "50",
                        "linksInContainer": True, "links": [{"name": "net1"}, {"name": "net2"}],
                        "mtu": 1400, "ipam": {"type": "dhcp"}}, None, "both")]


def test_a_bond_takes_its_legs_unless_they_differ():
    interface, err = only_interface(*bonded(5))
    assert interface == {
        "pool": "a", "vlan": 5, "mtu": 1400, "ipam": {"type": "dhcp"}, "network": "both",
        "bond": {"secondPool": "b", "miimon": "50ms", "failOverMac": "active"}}
    assert "its legs are a guess" in err
    left = attachment({"type": "sriov", "vlan": 5, "mac": "02:00:00:00:00:01"}, "intel.com/a",
                      "left")
    assert "its mac is not carried over to the bond" in convert(left, *bonded(5))[2]
    _, policies, err = convert(*bonded(6))
    assert [policy["name"] for policy in policies] == ["ml.left", "ml.right"]
    assert "its legs differ in vlan" in err


def test_behind_multus_the_legs_are_vfplug_s_and_the_bond_stays():
    _, policies, _ = convert(*bonded(6), options=("--match", "multus"))
    assert [(policy["cni"], policy["match"]) for policy in policies] == [
        (True, {"namespaces": ["ml"]})] * 2
    items = imported(CTL, "--attachments", objects=bonded(6))["items"]
    assert [(json.loads(item["spec"]["config"])["policy"],
             *item["metadata"]["annotations"].values())
            for item in items] == [("ml.left", "intel.com/a"), ("ml.right", "intel.com/b")]
    text = ctl("import", "--attachments", "-", stdin=stream(*bonded(6)))[1]
    assert text.count('"type": "vfplug"') == text.count("---\n") == 2
    for options in (["--match", "other"], ["--match", "label", "--attachments"]):
        assert ctl("import", *options, "-")[0] == 2


def plant(value, names):
    """Adds an unknown field to every map, apart from those whose keys are free."""
    if isinstance(value, list):
        for item in value:
            plant(item, names)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in ("metadata", "nodeSelector"):
                plant(item, names)
        names.append(f"odd{len(names)}x")
        value[names[-1]] = "1"


def test_an_unknown_field_is_listed_wherever_it_is():
    chain = {"plugins": [
        {"type": "sriov", "capabilities": {"mac": True},
         "ipam": {**WHEREABOUTS, "routes": [{"dst": "198.51.100.0/24"}],
                  "ipRanges": [{"range": "2001:db8::/64"}]}},
        {"type": "tuning"}, {"type": "sbr"}, {"type": "rdma"}]}
    documents = copy.deepcopy([
        plugin(resource("fast", {"pfNames": ["c"], "isRdma": True})), POOL,
        node_policy("rail", {"pfNames": ["a"]}),
        kube("SriovNetwork", "s", spec={"resourceName": "rail", "ipam": NV_IPAM}),
        nvidia("HostDeviceNetwork", resourceName="other"),
        {"kind": "List", "items": [nvidia("NicClusterPolicy", rdmaSharedDevicePlugin={
            "config": shares(ifNames=["b"])}), nvidia("MacvlanNetwork", "m", master="b")]}])
    names = []
    plant([*documents, chain], names)
    _, _, err = convert(*documents, attachment(chain))
    assert len(names) > 30 and [name for name in names if name + ":" not in err] == []


def test_a_value_that_an_alias_repeats_is_listed_where_it_is_not_read():
    status, _, err = ctl("import", "-", stdin=b"""
        resourceList: [{resourceName: a, selectors: &same {pfNames: [a]}, spare: *same}]""")
    assert status == 0 and "spare: not carried over" in err


OLD = definition(
    "storage",
    {"type": "host-device", "device": "dev0", "ipam": {
        "type": "static", "addresses": [{"address": "192.0.2.7/24", "gateway": "192.0.2.1"}],
        "routes": [{"dst": "198.51.100.0/24"}]}},
    {"type": "tuning", "mtu": 1400, "promisc": True, "allmulti": True,
     "mac": "02:00:00:00:00:07"})


def test_a_pod_gets_what_the_plugins_gave_it(wire, namespaces, daemon):
    wire.plug("dev0")
    multus = Delegation(OLD, namespaces.add("old"))
    multus.add()
    before = view("old")
    multus.delete()
    assert before["flags"] == {"UP", "PROMISC", "ALLMULTI"}

    config = imported(CTL, "--match", "annotation", objects=[OLD])
    daemon.start({**config, "sources": {"nri": False}})
    daemon.ctl("attach", "--netns", "/run/netns/" + namespaces.add("new"), "--name", "app",
               "--namespace", "ml", "--annotation", f"{NETWORKS}=storage")
    assert view("new") == before
    daemon.ctl("detach", "--all")
    daemon.wait_all_free(1)

    config = imported(CTL, "--match", "multus", objects=[OLD])
    daemon.configure({**config, "sources": {"nri": False, "cni": config["sources"]["cni"]}})
    daemon.ctl("reload")
    (new,) = imported(CTL, "--attachments", objects=[OLD])["items"]
    pod = Pod("app", "/run/netns/" + namespaces.add("behind"), {})
    delegated(daemon, pod, "").but(json.loads(new["spec"]["config"])).call("ADD")
    assert view("behind") == before
