# SPDX-License-Identifier: Apache-2.0
"""vfplugctl import."""

import json
import re

import pytest
import yaml

from harness.daemon import ROOT
from harness.importing import attachment, convert, ctl, kube, node_policy, plugin, resource, stream

FAST = plugin(resource("fast", {"pfNames": ["ens1"]}))
TEXT = json.dumps(FAST, indent="\t")


@pytest.mark.parametrize("data", [
    TEXT.encode(),
    b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    TEXT.encode("utf-16"),
    b"ResourceList:\n- resourcename: fast\n  selectors: [{pfNames: ens1}]\n",
    stream(kube("ConfigMap", "c", data={"config.json": "\t" + TEXT})),
    stream(kube("NicClusterPolicy", "c", spec={"sriovDevicePlugin": {"config": TEXT}})),
    stream({"sriovDevicePlugin": {"config": TEXT}}),
    stream({"data": {"config.json": TEXT}}),
    stream({"config": TEXT}),
    stream(FAST["resourceList"]),
    stream(kube("DaemonSet", "d"),
           {"kind": "List", "items": [kube("ConfigMap", "c", data={"x": TEXT})]}),
], ids=["tabs", "bom-crlf", "utf-16", "yaml", "config-map", "cluster-policy",
        "section", "data", "config", "entries", "list"])
def test_each_wrapping_gives_the_same_pool(data):
    status, out, err = ctl("import", "--json", "-", stdin=data)
    assert status == 0, err
    assert json.loads(out)["pools"] == [
        {"name": "fast", "resourcePrefix": "intel.com", "selectors": {"pfNames": ["ens1"]},
         "requireRequest": True}]


@pytest.mark.parametrize("options, assumed", [
    ((), ["intel.com", "openshift.io", "openshift.io"]),
    (("--resource-prefix", "nvidia.com"), ["nvidia.com"] * 3),
])
def test_each_tool_has_its_own_default_prefix(options, assumed):
    generated = json.dumps(plugin(resource("generated", {"pfNames": ["ens5"]})))
    pools, _, _ = convert(
        FAST, node_policy("operator", {"pfNames": ["ens2"]}),
        kube("ConfigMap", "device-plugin-config", data={"node-a": generated}),
        plugin(resource("own", {"pfNames": ["ens3"]}, resourcePrefix="example.com")),
        {"configList": [{"resourceName": "hca", "rdmaHcaMax": 3, "devices": ["ib0"]}]},
        options=options)
    assert [pools[name]["resourcePrefix"] for name in "fast operator generated own hca".split()
            ] == assumed + ["example.com", "rdma"]


def test_shared_pools_come_last_and_take_both_forms_of_selectors():
    pools, _, err = convert({"periodicUpdateInterval": 5, "configList": [
        {"resourceName": "old", "rdmaHcaMax": 3, "devices": ["ib0"]},
        {"resourceName": "new", "rdmaHcaMax": 9, "selectors": {"deviceIDs": ["1017"]}},
        {"resourceName": "glob", "rdmaHcaMax": 9, "devices": ["ib*"]},
    ]}, FAST)
    assert list(pools) == ["fast", "old", "new"]
    assert pools["old"]["selectors"] == {"ifNames": ["ib0"]}
    assert [pools["new"][key] for key in ("mode", "rdmaHcaMax", "selectors")] == [
        "shared", 9, {"devices": ["1017"]}]
    assert "periodicUpdateInterval: not carried over" in err
    assert "a link is in one pool only" in err


@pytest.mark.parametrize("key", ["ddpProfiles", "pKeys", "acpiIndexes", "vdpaType", "pfName"])
def test_a_lost_selector_widens_neither_its_pool_nor_a_later_one(key):
    pools, policies, err = convert(plugin(
        resource("fast", {"pfNames": ["ens1#0-3"], key: ["x"]}),
        resource("rest", {"pfNames": ["ens1"]}),
        resource("apart", {"pfNames": ["ens2"], key: []}),
    ), attachment({"type": "sriov"}))
    assert (list(pools), policies) == (["apart"], [])
    assert f'stdin:1: resourceList[0].selectors.{key}: "fast" is commented out' in err
    assert '"rest" is commented out: it could take over the devices of "fast"' in err
    assert "so is its pool" in err


@pytest.mark.parametrize("second, selected, note", [
    ({"vendors": ["8086"], "pfNames": ["b"]}, {"vendors": ["8086"], "pfNames": ["a", "b"]}, None),
    ({"vendors": ["8086"]}, {"vendors": ["8086"]}, None),
    ({"vendors": ["15b3"], "pfNames": ["b"]}, {"vendors": ["8086"], "pfNames": ["a"]}, "[1]"),
    ({"vendors": ["8086"], "pfNames": ["b"], "isRdma": True},
     {"vendors": ["8086"], "pfNames": ["a"]}, "[1]"),
])
def test_selector_objects_are_joined_only_where_that_is_exact(second, selected, note):
    first = {"vendors": ["8086"], "pfNames": ["a"]}
    pools, _, err = convert(plugin(resource("p", [first, second])))
    assert pools["p"]["selectors"] == selected
    assert re.findall(r'selectors(\S+): "p" is commented out', err) == ([note] if note else [])


def test_only_the_first_entry_for_a_pf_counts():
    pools, _, err = convert(plugin(resource("p", {"pfNames": ["a#0-1", "a#2-3", "ab"]})))
    assert pools["p"]["selectors"] == {"pfNames": ["a#0-1", "ab"]}
    assert "pfNames[1]: not carried over" in err


def test_drivers_decide_the_device_type_and_stay_a_selector():
    pools, _, err = convert(plugin(
        resource("dpdk", {"vendors": ["8086"], "drivers": ["vfio-pci"]}),
        resource("mixed", {"vendors": ["14e4"], "drivers": ["bnxt_en", "vfio-pci"]}),
        resource("uio", {"drivers": ["igb_uio"]}),
        resource("fpga", {"vendors": ["8086"]}, deviceType="accelerator"),
        resource("all", {})))
    assert {name: pool.get("deviceType") for name, pool in pools.items()} == {
        "dpdk": "vfio-pci", "mixed": None}
    assert pools["dpdk"]["selectors"]["drivers"] == ["vfio-pci"]
    for text in ("no UIO", '"fpga" has the deviceType', "at least one selector"):
        assert text in err


def test_the_operators_objects_become_a_pool_and_a_policy():
    network = kube("SriovNetwork", "rail-a", "operator", spec={
        "resourceName": "rail", "networkNamespace": "ml", "vlan": 7, "vlanProto": "802.1AD",
        "spoofChk": "off", "maxTxRate": 500, "logLevel": "info", "capabilities": '{"mac": true}',
        "ipam": '{"type": "dhcp"}', "metaPlugins": '{"type": "rdma"},\n{"type": "sbr"}'})
    pools, policies, err = convert(
        node_policy("rail", {"vendor": "15b3", "deviceID": "101d", "pfNames": ["ens1"]},
                    isRdma=True, mtu=9000, nodeSelector={"rack": "a"}, excludeTopology=True),
        network, attachment({"type": "sriov"}, "openshift.io/rail", "rail-a"))
    assert pools["rail"] == {
        "name": "rail", "resourcePrefix": "openshift.io", "numVfs": 8, "isRdma": True,
        "selectors": {"pfNames": ["ens1"], "vendors": ["15b3"], "pfDevices": ["101d"]},
        "pfMtu": 9000, "nodeSelector": {"matchLabels": {"rack": "a"}},
        "requireRequest": True}
    assert policies == [{
        "name": "ml.rail-a",
        "match": {"namespaces": ["ml"], "matchLabels": {"network.vfplug.io/rail-a": "true"}},
        "interfaces": [{
            "pool": "rail", "vlan": 7, "vlanProto": "802.1AD", "spoofChk": False, "maxTxRate": 500,
            "ipam": {"type": "dhcp"}, "network": "rail-a", "mtu": 9000, "numa": "ignore",
            "sourceRouting": True, "podRequest": {"allow": ["mac"]}}]}]
    assert "is a guess" not in err
    assert "network.vfplug.io/rail-a=true" in err and "defines this network too" in err
    assert "unlike sbr" in err
    assert "logLevel" not in err


@pytest.mark.parametrize("nic, spec", [
    ({"pfNames": ["a"], "netFilter": "aws/NetworkID:1"}, {}),
    ({}, {"linkType": "eth"}),
    ({"pfNames": ["a"]}, {"numVfs": 0}),
    ({"pfNames": ["a"]}, {"eSwitchMode": "switchdev"}),
])
def test_a_node_policy_that_would_mean_something_else_is_commented_out(nic, spec):
    pools, _, err = convert(node_policy("p", nic, **spec))
    assert not pools and '"p" is commented out' in err


def test_node_policies_on_one_pf_go_by_priority_and_nodes():
    here = {"nodeSelector": {"rack": "a"}}
    pools, _, err = convert(
        node_policy("low", {"pfNames": ["a#0-3"]}, priority=99, **here),
        node_policy("high", {"pfNames": ["a#8-15"]}, priority=1, numVfs=16, **here),
        node_policy("away", {"pfNames": ["a"]}, priority=99, nodeSelector={"rack": "b"}),
        node_policy("kept", {"pfNames": ["b"]}, priority=99, externallyManaged=True, **here))
    assert [(name, pool.get("numVfs")) for name, pool in pools.items()] == [
        ("high", 16), ("low", None), ("away", 8), ("kept", None)]
    assert '"high" asks for more on the same PF' in err and '"away" is commented' not in err


def test_a_node_policy_gets_what_the_webhook_fills_in():
    pools, _, _ = convert(node_policy("rest", {"vendor": "15b3"}),
                          node_policy("ib", {"pfNames": ["ib0"]}, priority=10, linkType="IB"))
    assert [(name, pool.get("isRdma")) for name, pool in pools.items()] == [
        ("ib", True), ("rest", None)]


def test_an_object_that_is_defined_twice_is_noted():
    one, other = node_policy("p", {"pfNames": ["a"]}), node_policy("p", {"pfNames": ["b"]})
    assert "a cluster keeps only the last" in convert(one, other)[2]
    other["metadata"]["name"] = "q"
    assert "a cluster keeps only the last" not in convert(one, other)[2]


def filled_in(*documents):
    """The output with its suggested policies in use."""
    status, out, err = ctl("import", "-", stdin=stream(*documents))
    assert status == 0, err
    return yaml.safe_load(re.sub(r"(?m)^  # (?=[- ] )", "  ", out).replace("NAMESPACE", "ml"))


def test_a_suggested_policy_has_the_resource_s_settings():
    config = filled_in(node_policy("p", {"pfNames": ["a"]}, mtu=9000, excludeTopology=True))
    assert config["policies"][0]["interfaces"] == [{"pool": "p", "mtu": 9000, "numa": "ignore"}]


def test_one_request_brings_each_listed_hca(tmp_path):
    config = filled_in({"configList": [
        {"resourceName": "all", "rdmaHcaMax": 5,
         "selectors": {"vendors": ["15b3"], "ifNames": ["ib0", "ib1", "ib2"]}},
        {"resourceName": "rest", "rdmaHcaMax": 5, "devices": ["ib2", "ib3"]}]})
    assert [(pool["selectors"], pool["rdmaHcaMax"], "requireRequest" in pool)
            for pool in config["pools"]] == [
        *(({"vendors": ["15b3"], "ifNames": [f"ib{i}"]}, 5, i == 0) for i in range(3)),
        ({"ifNames": ["ib2", "ib3"]}, 5, True)]
    assert config["policies"][0]["interfaces"] == [
        {"pool": pool["name"]} for pool in config["pools"][:3]]
    (tmp_path / "new.yaml").write_text(json.dumps(config))
    assert ctl("check", tmp_path / "new.yaml")[0] == 0


def test_a_shared_link_that_a_pool_of_whole_nics_may_take_is_noted():
    _, _, err = convert(
        plugin(resource("whole", {"devices": ["1017"]})),
        {"configList": [{"resourceName": "hca", "rdmaHcaMax": 3, "devices": ["ib0"]}]})
    assert '"hca" gets none that an earlier pool selects, such as "whole"' in err


def test_only_devices_that_were_on_vfio_are_taken_on_a_guess_or_without_an_iommu():
    pools, _, err = convert(
        plugin(resource("n3_vfio", {"pciAddresses": ["00:06.0"]}),
               resource("n6", {"pciAddresses": ["00:07.0"]}),
               resource("vfs", {"pfNames": ["a"], "drivers": ["vfio-pci"]})),
        node_policy("vm", {"vendor": "1d0f", "rootDevices": ["00:08.0"]}, deviceType="vfio-pci"))
    assert {name: (pool.get("deviceType"), pool["selectors"].get("drivers"),
                   pool.get("allowNoIommu")) for name, pool in pools.items()} == {
        "n3_vfio": ("vfio-pci", ["vfio-pci"], True), "n6": (None, None, None),
        "vfs": ("vfio-pci", ["vfio-pci"], None), "vm": ("vfio-pci", None, None)}
    assert "a guess from its name" in err and '"vm" needs allowNoIommu' in err


CHAIN = {"cniVersion": "1.0.0", "name": "leases", "plugins": [
    {"type": "sriov", "vlan": 5, "spoofchk": "on", "link_state": "enable", "min_tx_rate": 10,
     "mtu": 1400, "logFile": "/x", "capabilities": {"ips": True, "infinibandGUID": True},
     "ipam": {"type": "x", "text": "5", "n": [5, -5, 0.5, True]}},
    {"type": "tuning", "mtu": 9000, "promisc": True,
     "sysctl": {"net.ipv4.conf.IFNAME.arp_ignore": "1", "net.core.somaxconn": "9"}},
    {"type": "sbr", "table": 5}, {"type": "rdma"}, {"type": "firewall"}]}


def lost(err):
    return set(re.findall(r"spec\.config\.plugins(\S+): not carried over", err))


def test_a_plugin_list_is_carried_over_and_the_rest_is_listed():
    _, policies, err = convert(attachment(CHAIN), FAST)
    assert policies[0]["interfaces"] == [{
        "pool": "fast", "vlan": 5, "spoofChk": True, "linkState": "enable", "minTxRate": 10,
        "ipam": CHAIN["plugins"][0]["ipam"], "network": "leases", "mtu": 9000,
        "sysctls": {"net.ipv4.conf.IFNAME.arp_ignore": "1"}, "sourceRouting": True,
        "promiscuous": True,
        "podRequest": {"allow": ["addresses"]}}]
    assert lost(err) == {"[0].mtu", "[0].logFile", "[0].capabilities.infinibandGUID",
                         "[1].sysctl.net.core.somaxconn", "[2].table", "[3]", "[4]"}


def test_a_vfio_pool_loses_what_needs_a_kernel_interface():
    _, _, err = convert(attachment(CHAIN), plugin(resource("fast", {"drivers": ["vfio-pci"]})))
    assert {"[1].mtu", "[1].promisc", "[1].sysctl", "[2]"} <= lost(err)


@pytest.mark.parametrize("network, cause", [
    (attachment({"type": "sriov"}, "nvidia.com/fast"), "but that pool's is"),
    (attachment({"type": "sriov"}, "intel.com/other"), "no file defines"),
    (attachment({"type": "sriov"}, None), "without the annotation"),
    (attachment({"type": "sriov", "deviceID": "0000:41:10.0"}), "names one VF"),
    (attachment({"type": "host-device"}, None), "neither a resource nor a device"),
    (attachment({"type": "host-device", "kernelpath": "/sys/x"}, None), "a path in sysfs"),
    (attachment({"type": "macvlan", "master": "ens1"}), "no shared RDMA resource has"),
    (attachment({"type": "bond", "mode": "802.3ad"}), "a bond is active-backup"),
    (attachment({"type": "bridge"}), 'type is "bridge"'),
])
def test_a_network_without_its_own_pool_grants_nothing(network, cause):
    _, policies, err = convert(FAST, network, options=("--resource-prefix", "intel.com"))
    assert not policies and cause in err


def test_a_long_name_gives_a_valid_label():
    _, policies, _ = convert(FAST, *(attachment({"type": "sriov"}, name="n" * 70 + end)
                                     for end in "ab"))
    keys = {key for policy in policies for key in policy["match"]["matchLabels"]}
    assert [len(key.split("/")[1]) for key in keys] == [63, 63]


def test_text_stays_text_and_both_forms_pass_check(tmp_path):
    evil = "x\u2028\x85\x1b[2J\"\\ \u00e9%TAG\npolicies: 1 #"
    name = "in\nput.yaml"
    (tmp_path / name).write_bytes(stream(
        plugin(resource("fast", {"pfNames": ["no"]}, **{evil: 1}), resource(evil, {evil: 1})),
        attachment({"type": "sriov", "ipam": {"type": "whereabouts", "on": "\u00e9\n\"#: "}})))
    for options in (["--json"], []):
        status, out, err = ctl("import", *options, name, cwd=tmp_path)
        assert status == 0 and "\x1b" not in out + err
        (tmp_path / "out.yaml").write_text(out)
        assert "1 pool, 1 policy" in ctl("check", tmp_path / "out.yaml")[1]
    assert out.isascii() and '"on": "\\u00e9\\u000a\\"#: "' in out
    assert "reconciler" in err
    notes = re.findall(r"^# in\\u000aput.yaml:\d", out, re.M)
    assert len(notes) == len(re.findall(r"^vfplugctl: warning: in\\x0aput", err, re.M)) > 3


def test_joined_files_may_each_have_a_byte_order_mark():
    parts = ["\n".join(f"{key}: {json.dumps(value)}" for key, value in part.items())
             for part in (FAST, attachment({"type": "sriov"}))]
    plain = "\n---\n".join(parts).encode()
    marked = "\n---\n".join("\ufeff" + part for part in parts).encode()
    assert ctl("import", "-", stdin=marked) == (0, *ctl("import", "-", stdin=plain)[1:])


def test_check_warns_of_a_suggested_policy_that_is_not_filled_in(tmp_path):
    suggestion = ctl("import", "-", stdin=stream(FAST))[1]
    (tmp_path / "out.yaml").write_text(re.sub(r"^  # (?=- |  )", "  ", suggestion, flags=re.M))
    status, out, _ = ctl("check", tmp_path / "out.yaml")
    assert status == 0 and '"NAMESPACE" matches no pod' in out


BOMB = "type: x\na: &a [{}]\nb: [{}]".format(",".join(["0"] * 900), ",".join(["*a"] * 900))


@pytest.mark.parametrize("data, message", [
    (b"", "stdin:1: the file is empty"),
    (b"\x7fELF\0", "is not text"),
    (b"words", 'stdin:1: this is "words"; expected a map'),
    (b"kind: Pod\nkind: Pod", "put a line with --- between"),
    (b"pools: []", "expected a resourceList"),
    (stream({"type": "sriov"}), "give its NetworkAttachmentDefinition"),
    (b" " * (5 << 20), "the limit is 4 MiB"),
    (stream(kube("Pod", "p")), "no SR-IOV or RDMA resource or network"),
    (stream(plugin({"selectors": {}})), "resourceList[0]: resourceName is missing"),
    (stream(plugin(resource("a", {"isRdma": "maybe"}))), "selectors.isRdma: this is \"maybe\""),
    (stream(plugin(resource("a", {"vendors": [""]}))), "vendors[0]: expected a value"),
    (stream(FAST, plugin(resource("a", {"vendors": ["intel"]}))),
     "stdin:3: resourceList[0]: vfplug would refuse the result: vendors cannot be"),
    (stream(FAST, attachment({"type": "sriov", "vlan": 5000})), "stdin:3: spec: vfplug would"),
    (stream(FAST, attachment({"type": "sriov"}, namespace="*")), '"*" is no valid namespace'),
    (stream(kube("ConfigMap", "c", data={"k": '{"resourceList": ['})), "stdin:1: data.k:"),
    (stream(kube("SriovNetwork", "n", spec={"resourceName": "a", "ipam": BOMB})), "too much input"),
], ids=lambda value: "" if isinstance(value, bytes) else value)
def test_bad_input_is_refused_with_its_place(data, message):
    status, out, err = ctl("import", "-", stdin=data)
    assert (status, out) == (1, "")
    assert err.startswith("stdin:") and message in err


def test_files_must_be_given_and_be_there(tmp_path):
    assert ctl("import")[0] == 2
    assert ctl("import", "-", "gone", stdin=stream(FAST), cwd=tmp_path) == (
        1, "", "gone: cannot read the file: No such file or directory\n")


def test_the_example_in_the_docs_prints_what_they_show(tmp_path):
    page = (ROOT / "docs/migrating.md").read_text()
    (tmp_path / "old.yaml").write_text(re.search(r"```yml\n(.*?)```", page, re.S)[1])
    shown = re.search(r"```yaml\n(.*?)```", page, re.S)[1]
    assert ctl("import", "old.yaml", cwd=tmp_path)[1] == shown
