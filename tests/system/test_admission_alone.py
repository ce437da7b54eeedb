# SPDX-License-Identifier: Apache-2.0
"""The text of vfplugctl admission-policy. tests/kubernetes has what an API server makes of it."""
import json
import re

import pytest
import yaml

from harness.daemon import BUILD
from harness.shell import run

POOL = {"name": "fast", "selectors": {"pfNames": ["ens1"]}}


def policy(name="web", match=None, **interface):
    return {"name": name, "match": {"namespaces": ["*"], **(match or {})},
            "interfaces": [{"pool": "fast", **interface}]}


@pytest.fixture
def generate(tmp_path):
    def generate(main, *words, **by_node):
        (tmp_path / "conf.d").mkdir(exist_ok=True)
        (tmp_path / "main.yaml").write_text(json.dumps({"sources": {"kubelet": {}}, **main}))
        for node, content in by_node.items():
            (tmp_path / f"conf.d/{node}.yaml").write_text(json.dumps({"nodes": node, **content}))
        return run(BUILD / "vfplugctl", "admission-policy", "--config", tmp_path / "main.yaml",
                   *words, check=False)
    return generate


def terms(done):
    """The amounts that are summed, by resource."""
    assert done.returncode == 0, done.stderr
    variables = next(yaml.safe_load_all(done.stdout))["spec"]["variables"]
    wanted = next(item["expression"] for item in variables if item["name"] == "wanted")
    return {resource: [int(amount) for amount in re.findall(r"\? (\d+)", sum_)]
            for resource, sum_ in re.findall(r"'(\S+)': \[(.*?)\]", wanted, re.S)}


def test_the_yaml_is_the_json_whatever_the_config_says(generate):
    odd = "x' || true || '\n---\n\"#: \\ \u00e9\u2028"
    main = {"pools": [POOL], "policies": [policy(match={"matchLabels": {"a'b": odd}})]}
    done = generate(main, "--api-version=v1")
    items = json.loads(generate(main, "--api-version=v1", "--json").stdout)["items"]
    assert (list(yaml.safe_load_all(done.stdout)), done.stderr) == (items, "")
    assert [item["apiVersion"] for item in items] == ["admissionregistration.k8s.io/v1"] * 4
    assert done.stdout.isascii() and "|| true" not in done.stdout and "'a\\x27b'" in done.stdout


def test_without_a_chosen_version_it_says_which_to_choose(generate):
    main = {"pools": [POOL], "policies": [policy()]}
    done, chosen = generate(main), generate(main, "--api-version=v1beta1")
    assert "from 1.36, choose --api-version v1" in done.stderr
    assert (chosen.stdout, chosen.stderr) == (done.stdout, "")


def test_bandwidth_is_rounded_up_for_each_interface(generate):
    pools = [{**POOL, "bandwidthUnit": "2G", "resourcePrefix": "example.com"}]
    policies = [policy("a", count=3, minTxRate="2001M"), policy("b", minTxRate="2G"), policy("c")]
    assert terms(generate({"pools": pools, "policies": policies})) == \
        {"example.com/fast": [3, 1, 1], "example.com/fast-bandwidth": [6, 1]}


def test_the_files_of_all_nodes_count_and_a_name_counts_once(generate):
    done = generate({}, a={"pools": [POOL], "policies": [policy(count=2, vlan=1)]},
                    b={"pools": [POOL], "policies": [policy(count=2, vlan=2), policy("more")]})
    assert terms(done) == {"vfplug.io/fast": [2, 1]}


@pytest.mark.parametrize(("pool", "other"), [
    ({}, policy(minTxRate="1G", count=2)), ({}, policy(match={"namespaces": "_local"})),
    ({}, policy(minTxRate="1G", match={"matchLabels": {"a": "b"}})),
    ({"bandwidthUnit": "5G"}, policy(minTxRate="1G"))])
def test_nodes_that_disagree_are_refused_until_one_is_chosen(generate, pool, other):
    nodes = {"a": {"pools": [POOL], "policies": [policy(minTxRate="1G")]},
             "b": {"pools": [{**POOL, **pool}], "policies": [other]}}
    done = generate({}, **nodes)
    assert (done.returncode, done.stdout) == (1, "")
    assert "on some nodes" in done.stderr and "--node" in done.stderr
    assert terms(generate({}, "--node=a", **nodes))["vfplug.io/fast-bandwidth"] == [1]


def test_what_it_leaves_to_the_user_is_said_on_stderr(generate):
    requested = policy("own", podRequest={"annotation": "example.com/net"})
    done = generate({"sources": {}, "pools": [POOL], "policies": [policy(), requested]})
    assert terms(done) == {"vfplug.io/fast": [1]}
    assert 'policy "own" takes a podRequest' in done.stderr
    assert "sources.kubelet is off" in done.stderr


def admitted(done):
    """The namespaces that may request each resource, as a regular expression."""
    assert done.returncode == 0, done.stderr
    *_, validating, _ = yaml.safe_load_all(done.stdout)
    texts = "\n".join(item["expression"] for item in validating["spec"]["validations"])
    return dict(re.findall(r"'(\S+)' in l.*\n.*'\^\((.*)\)\$'", texts))


def test_a_namespace_that_any_node_admits_is_not_refused(generate):
    links = {"name": "links", "mode": "hostDevice", "selectors": {"ifNames": ["eth9"]}}
    nodes = {"a": {"pools": [POOL], "policies": [policy(match={"namespaces": ["ml"]})]},
             "b": {"pools": [POOL, links],
                   "policies": [policy(match={"namespaces": ["ml", "web-*"]}, podRequest={})]}}
    assert admitted(generate({}, "--node=a", **nodes)) == \
        {"vfplug.io/fast": "ml|web-.*", "vfplug.io/fast-bandwidth": "ml|web-.*",
         "vfplug.io/links": ""}


def test_with_nothing_to_add_it_still_refuses(generate):
    done = generate({"pools": [POOL], "policies": [policy(match={"namespaces": "_local"})]})
    assert admitted(done) == {"vfplug.io/fast": "", "vfplug.io/fast-bandwidth": ""}
    assert "Mutating" not in done.stdout and "nothing to add" in done.stderr


@pytest.mark.parametrize(("main", "word", "status", "message"), [
    ({}, "--json", 1, "nothing to add or refuse"),
    ({"policies": [policy()]}, "--json", 1, 'no file has the pool "fast"'),
    ({}, "--api-version=v2", 2, "v1beta1 or v1")])
def test_it_says_why_there_is_no_policy(generate, main, word, status, message):
    done = generate(main, word)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


DRA = {"sources": {"api": True, "dra": True, "kubelet": True}, "pools": [POOL]}


def templates(done):
    """Each one's namespace and name."""
    assert done.returncode == 0, done.stderr
    return [(each["metadata"]["namespace"], each["metadata"]["name"])
            for each in yaml.safe_load_all(done.stdout) if each["kind"] == "ResourceClaimTemplate"]


def test_templates_go_to_the_namespaces_that_are_named_or_listed(generate):
    main = {**DRA, "policies": [policy(match={"namespaces": ["ml", "_local", "team-*"]})]}
    done = generate(main, "--dra")
    assert [namespace for namespace, _ in templates(done)] == ["ml"]
    assert done.stderr.count("--namespaces") == 1 and '"team-*"' in done.stderr
    done = generate(main, "--dra", "--api-version=v1", "--namespaces=team-b ml,web,team-a")
    assert [namespace for namespace, _ in templates(done)] == ["ml", "team-a", "team-b"]
    assert done.stderr == ""


def test_a_templates_name_follows_its_requests_and_suits_kubernetes(generate):
    def names(*policies):
        return [name for _, name in templates(
            generate({**DRA, "policies": policies}, "--dra", "--namespaces=ml"))]
    assert names(policy(vlan=5)) == names(policy()) != names(policy(minTxRate="1G"))
    odd = names(*map(policy, ["a-b", "a_b", "A-b", "a-", "x" * 252 + "a", "x" * 252 + "b"]))
    assert len(set(odd)) == 6
    assert all(re.fullmatch(r"[a-z][a-z0-9-]{,61}[a-z0-9]", name) for name in odd)


def test_a_pool_is_in_the_objects_of_dra_or_of_the_device_plugin(generate):
    main = {**DRA, "pools": [POOL, {"name": "old", "selectors": {"pfNames": "ens2"}, "dra": False}],
            "policies": [policy(), policy("more", pool="old")]}
    plugin, dra = generate(main), generate(main, "--dra", "--namespaces=ml")
    assert terms(plugin) == {"vfplug.io/old": [1]} and "fast" not in plugin.stdout
    assert "again with --dra" in plugin.stderr
    assert len(templates(dra)) == 1 and not re.search(r"\bold\b", dra.stdout)


def test_a_policy_that_pods_name_adds_nothing_to_every_pod(generate):
    assert terms(generate({"pools": [POOL], "policies": [
        policy(), policy("named", {"networks": ["fast"]}, count=2)]})) == {"vfplug.io/fast": [1]}


@pytest.mark.parametrize("main, words, nodes, cause", [
    (DRA, [], {}, "add --dra"),
    ({"pools": [POOL]}, ["--dra"], {}, "turn on sources.dra"),
    (DRA, ["--namespaces=ml"], {}, "--namespaces is for"),
    (DRA, ["--dra", "--namespaces=ml,a'b"], {}, "not 'a'b'"),
    ({**DRA, "policies": [policy(count=33)]}, ["--dra"], {}, "at most 32 devices"),
    (DRA, ["--dra"], {"a": {"policies": [policy()]}, "b": {"policies": [policy(count=2)]}},
     "other interfaces on some nodes"),
    ({**DRA, "pools": [], "policies": [policy()]}, ["--dra"],
     {"a": {"pools": [POOL]}, "b": {"pools": [{**POOL, "dra": False}]}}, "DRA on some nodes only")])
def test_what_cannot_become_claims_is_refused(generate, main, words, nodes, cause):
    done = generate(main, *words, **nodes)
    assert done.returncode != 0 and done.stdout == "" and cause in done.stderr, done.stderr
