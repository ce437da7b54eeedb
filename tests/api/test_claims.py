# SPDX-License-Identifier: Apache-2.0
"""What the API server, the claim controller and the scheduler make of `admission-policy --dra`.

The slices are written here, for nodes that do not exist. tests/cluster has the daemon's own.
"""
import json

import pytest

from harness.apiserver import NAMESPACES, RESOURCES, SLICES
from harness.daemon import BUILD
from harness.shell import run, wait_for

OWN = "vfplug.io/own-claim"
TEAM = {"team": "a"}


def policy(name, *interfaces, **match):
    return {"name": name, "interfaces": list(interfaces),
            "match": {"namespaces": ["dra"], "matchLabels": {name: "yes"}, **match}}


def paid(rate, **more):
    return {"pool": "Fast_1", "minTxRate": rate, **more}


CONFIG = {
    "sources": {"api": True, "dra": True, "kubelet": True},
    "pools": [{"name": "Fast_1", "selectors": {"pfNames": ["ens1", "ens2"]}},
              {"name": "old", "selectors": {"pfNames": ["ens3"]}, "dra": False},
              {"name": "hcas", "mode": "shared", "rdmaHcaMax": 4,
               "selectors": {"pfNames": ["ens4", "ens5"]}}],
    "policies": [
        policy("big", paid(600)),
        policy("Three.of_them", paid(300, count=2), paid(800)),
        policy("rails", {"pool": "Fast_1", "rails": [{"minTxRate": 400}, {"minTxRate": 100}]}),
        policy("shares", {"pool": "hcas", "count": 2}),
        policy("mixed", {"pool": "old"}, {"pool": "Fast_1"}),
        policy("teams", paid(1), namespaces=["dra-*"], namespaceSelector={"matchLabels": TEAM}),
        policy("named", paid(1), matchLabels={}, networks=["fast"])]}


def container(name, *claims):
    return {"name": name, "image": "none", "resources": {"claims": list(claims)}}


def pod(*labels, annotations=None, **spec):
    return {"metadata": {"generateName": "pod-", "labels": dict.fromkeys(labels, "yes"),
                         "annotations": annotations},
            "spec": {"containers": [container("main")], **spec}}


def admit(api, *labels, namespace="dra", **more):
    return api.create(f"{NAMESPACES}/{namespace}/pods?dryRun=All", pod(*labels, **more))["spec"]


def claimed(spec):
    return [each["name"] for each in spec.get("resourceClaims", [])]


def references(spec):
    return [each["resources"].get("claims")
            for each in spec.get("initContainers", []) + spec["containers"]]


def refusal(api, namespace, *requests):
    status, result = api.request(
        "POST", f"{RESOURCES}/namespaces/{namespace}/resourceclaims?dryRun=All",
        {"metadata": {"name": "dry"}, "spec": {"devices": {"requests": [
            {"name": f"r{index}", **request} for index, request in enumerate(requests)]}}})
    assert status in (201, 403), result
    return result.get("message", "")


@pytest.fixture(scope="module")
def printed(apiserver, tmp_path_factory):
    """The objects, once they are in force."""
    file = tmp_path_factory.mktemp("claims") / "vfplug.yaml"
    file.write_text(json.dumps(CONFIG))
    words = (BUILD / "vfplugctl", "admission-policy", "--dra", "--namespaces=dra-a, dra-b,other",
             "--config", file)
    for name in "dra", "dra-a", "dra-b", "other":
        apiserver.add_namespace(name)
    text = run(*words).stdout
    apiserver.kubectl("create", "--filename=-", stdin=text)
    try:
        wait_for(lambda: claimed(admit(apiserver, "big")) and refusal(
            apiserver, "other", {"exactly": {"deviceClassName": "hcas.vfplug.io"}}), "the policies")
        yield json.loads(run(*words, "--json").stdout)["items"]
    finally:
        apiserver.kubectl("delete", "--wait=false", "--filename=-", stdin=text)


def test_a_label_becomes_a_claim_that_every_container_names(api, printed):
    big, gpu = {"name": "vfplug-big"}, {"name": "gpu"}
    spec = admit(api, "big", "mixed", initContainers=[container("init")],
                 containers=[container("main", gpu), {"name": "bare", "image": "none"}],
                 resourceClaims=[{**gpu, "resourceClaimName": "gpu"}])
    assert claimed(spec) == ["gpu", "vfplug-big", "vfplug-mixed"]
    assert references(spec) == [[big], [gpu, big], [big]]

    assert admit(api, "big", "mixed", **spec) == spec
    again = admit(api, "big", "mixed", **{**spec, "containers": [container("injected")]})
    assert (claimed(again), references(again)) == (claimed(spec), [[big], [big]])


def test_other_pods_are_left_alone(api, printed):
    for spec in (admit(api), admit(api, "big", namespace="other"),
                 admit(api, "big", hostNetwork=True), admit(api, "teams", namespace="dra-a"),
                 admit(api, "big", annotations={OWN: "absent"})):
        assert (claimed(spec), references(spec)) == ([], [None])


@pytest.mark.parametrize("value, reference", [
    ("both", {"name": "both"}), ("both/nic", {"name": "both", "request": "nic"})])
def test_a_pods_own_claim_replaces_the_policys(api, printed, value, reference):
    spec = admit(api, "big", annotations={OWN: value},
                 resourceClaims=[{"name": "both", "resourceClaimName": "both"}],
                 containers=[container("main", {"name": "both"}), container("sidecar")])
    assert (claimed(spec), references(spec)) == (["both"], [[{"name": "both"}], [reference]])


def test_a_claim_is_refused_outside_the_policies_namespaces(api, printed):
    name = next(each["metadata"]["name"] for each in printed if each["kind"] == "DeviceClass")
    ours, other = {"deviceClassName": name}, {"deviceClassName": "gpu.example.com"}
    api.add_namespace("dra-a", TEAM)
    wait_for(lambda: not refusal(api, "dra-a", {"exactly": ours}), "the namespace's label")
    assert claimed(admit(api, "teams", namespace="dra-a")) == ["vfplug-teams"]
    assert refusal(api, "dra", {"exactly": ours}) == ""
    for namespace in "other", "dra-b":
        assert refusal(api, namespace) == refusal(api, namespace, {"exactly": other}) == ""
        for request in {"exactly": ours}, {"firstAvailable": [{"name": "a", **other},
                                                              {"name": "b", **ours}]}:
            assert "no vfplug policy admits its namespace to pool Fast_1" in refusal(
                api, namespace, {"exactly": other}, request)


def publish(api, node, pool, rail, **capacity):
    api.create(SLICES, {"metadata": {"generateName": "slice-"}, "spec": {
        "driver": "vfplug.io", "nodeName": node,
        "pool": {"name": f"{node}/{pool.lower()[:4]}/{rail}", "generation": 1,
                 "resourceSliceCount": 1},
        "devices": [{
            "name": f"rail-{rail}", "allowMultipleAllocations": True,
            "attributes": {"pool": {"string": pool}, "pf": {"string": f"{pool}{rail}"},
                           "rail": {"int": rail}},
            "capacity": {name: {"value": value, "requestPolicy": {
                "default": "0", "validRange": {"min": "0"}}}
                for name, value in capacity.items()}}]}})


def test_the_scheduler_places_each_interface_on_a_pf_that_has_room(api, printed):
    def create(label):
        made = api.create(f"{NAMESPACES}/dra/pods", pod(label))
        return f"{NAMESPACES}/dra/pods/{made['metadata']['name']}"

    def placed(path):
        node = wait_for(lambda: api.get(path)["spec"].get("nodeName"), f"{path} to be placed", 120)
        name = api.get(path)["status"]["resourceClaimStatuses"][0]["resourceClaimName"]
        claim = api.get(f"{RESOURCES}/namespaces/dra/resourceclaims/{name}")
        return node, [int(each["device"][-1])
                      for each in claim["status"]["allocation"]["devices"]["results"]]

    api.add_schedulable_node("a")
    for rail in 1, 2:
        publish(api, "a", "Fast_1", rail, bandwidth="1G")
        publish(api, "a", "hcas", rail, shares="4")
    api.start_controllers()
    assert placed(create("rails")) == ("a", [1, 2])
    assert sorted(placed(create("shares"))[1]) == [1, 2]
    three = create("Three.of_them")
    assert placed(three) == ("a", [1, 1, 2])

    late = create("big")
    wait_for(lambda: "cannot allocate all claims" in json.dumps(api.get(late)["status"]),
             "the pod to be turned away")
    api.delete(three)
    assert placed(late)[0] == "a"
