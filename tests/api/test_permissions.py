# SPDX-License-Identifier: Apache-2.0
"""What the shipped RBAC and admission policies let a node's daemon do, and what they do not."""
import pytest

from harness.api_probe import Probe
from harness.apiserver import EVENTS, LEASES, NAMESPACES, NODES, RESOURCES, SLICES
from harness.shell import wait_for

STATUS = "k8s.v1.cni.cncf.io/network-status"
PODS = f"{NAMESPACES}/ml/pods"
SPACE = {"vfplug.io/space": "default"}
TAKEOVER = {**SPACE, "vfplug.io/takeover": "true"}


@pytest.fixture
def attempt(api):
    """As the node n1. Gives "ok", or the message of a 403."""
    for name in "n1", "n2":
        api.add_node(name)
    own = api.token("n1")

    def request(method, path, body=None, token=own):
        status, result = api.request(method, path, body, token)
        assert status < 300 or status == 403, result
        return "ok" if status < 300 else result["message"]
    return request


def lease(name, holder, labels=SPACE):
    return {"metadata": {"name": name, "labels": labels}, "spec": {"holderIdentity": holder}}


def event(name, **fields):
    return {"metadata": {"name": name}, "eventTime": "2026-01-01T00:00:00.000000Z",
            "reportingController": "vfplug.io/vfplugd", "reportingInstance": "n1",
            "action": "Attach", "reason": "Attached", "type": "Normal",
            "regarding": {"kind": "Pod", "namespace": "default", "name": "pod"}, **fields}


def test_rbac_grants_nothing_but_these(api, attempt):
    def granted(namespace):
        rules = api.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
                            {"spec": {"namespace": namespace}},
                            api.token("n1"))[1]["status"]["resourceRules"]
        return {resource: " ".join(sorted(verb for each in rules for verb in each["verbs"]
                                          if resource in each["resources"]))
                for rule in rules for resource in rule["resources"]
                if not resource.startswith("selfsubject")}
    everywhere = {"nodes": "get list watch", "namespaces": "list watch", "pods": "get list watch",
                  "pods/status": "patch", "events": "create patch",
                  "resourceslices": "create delete list update watch", "resourceclaims": "get",
                  "resourceclaims/status": "patch",
                  "resourceclaims/driver": "arbitrary-node:patch"}
    assert granted("kube-node-lease") == everywhere
    assert granted("vfplug") == {**everywhere, "leases": "create delete list update watch"}


def test_a_node_changes_one_annotation_of_its_own_pods(api, attempt):
    api.add_pod("ml", "own", "n1", {"a": "b"}, {"kept": "1"})
    api.add_pod("ml", "bare", "n1")
    api.add_pod("ml", "other", "n2")
    api.add_pod("ml", "unscheduled", "")
    note = {"metadata": {"annotations": {STATUS: "[]"}}}
    for name in "own", "bare":
        for value in "[]", "[{}]", None:
            assert attempt("PATCH", f"{PODS}/{name}/status",
                           {"metadata": {"annotations": {STATUS: value}}}) == "ok"
        for change in ({"metadata": {"labels": {"a": "c"}}},
                       {"metadata": {"annotations": {STATUS: "[]", "new": ""}}},
                       {"metadata": {"finalizers": ["example.com/stay"]}},
                       {"status": {"phase": "Failed"}}):
            assert "nothing of a pod but" in attempt("PATCH", f"{PODS}/{name}/status", change)
    for change in {"labels": None}, {"annotations": None}, {"annotations": {"kept": "2"}}:
        assert "nothing of a pod but" in attempt("PATCH", f"{PODS}/own/status",
                                                 {"metadata": change})
    for name in "other", "unscheduled":
        assert "pods of its own node" in attempt("PATCH", f"{PODS}/{name}/status", note)
        assert "must name a node" in attempt("PATCH", f"{PODS}/{name}/status", note,
                                             api.token(None))
    api.patch(f"{PODS}/other/status", {"status": {"phase": "Running"}})


def test_a_node_writes_events_only_in_its_own_name(api, attempt):
    path = f"{EVENTS}/namespaces/default/events"
    series = {"series": {"count": 2, "lastObservedTime": "2026-01-01T00:00:01.000000Z"}}
    assert attempt("POST", path, event("own")) == "ok"
    assert attempt("PATCH", f"{path}/own", series) == "ok"
    assert attempt("POST", path, event("node", regarding={"kind": "Node", "name": "n1"})) == "ok"
    for index, fields in enumerate([{"reportingInstance": "n2"}, {"reportingController": "kubelet"},
                                    {"regarding": {"kind": "Node", "name": "n2"}}]):
        assert "in its own name" in attempt("POST", path, event("new", **fields))
        api.create(path, event(f"foreign-{index}", **fields))
        assert "in its own name" in attempt("PATCH", f"{path}/foreign-{index}", series)


def test_a_node_writes_only_its_own_leases(api, attempt):
    api.create(LEASES, lease("other", "n2"))
    api.create(LEASES, lease("unrelated", "n1", {}))

    def update(name, holder, labels=SPACE):
        found = api.get(f"{LEASES}/{name}")
        found["metadata"]["labels"], found["spec"]["holderIdentity"] = labels, holder
        return attempt("PUT", f"{LEASES}/{name}", found)

    assert attempt("POST", LEASES, lease("own", "n1")) == "ok"
    assert update("own", "n1", {**SPACE, "a": "b"}) == "ok"
    for refusal in (attempt("POST", LEASES, lease("new", "n2")),
                    attempt("PUT", f"{LEASES}/new", lease("new", "n2")),
                    attempt("POST", LEASES, lease("new", "n1", {})),
                    attempt("DELETE", f"{LEASES}/other"), attempt("DELETE", f"{LEASES}/unrelated"),
                    update("own", "n2"), update("other", "n2", {**SPACE, "a": "b"}),
                    update("unrelated", "n1")):
        assert "that its own node holds" in refusal
    assert attempt("DELETE", f"{LEASES}/own") == "ok"

    assert "only by a takeover" in update("other", "n1")
    wait_for(lambda: "once its holder's Node is deleted" in attempt(
        "PUT", f"{LEASES}/other?dryRun=All",
        {"metadata": {**api.get(f"{LEASES}/other")["metadata"], "labels": TAKEOVER},
         "spec": {"holderIdentity": "n1"}}), "the policy to know n2")
    assert "once its holder's Node is deleted" in update("other", "n1", TAKEOVER)
    api.delete(f"{NODES}/n2")
    assert "only by a takeover" in update("other", "n1")
    assert "that its own node holds" in attempt("DELETE", f"{LEASES}/other")
    wait_for(lambda: update("other", "n1", TAKEOVER) == "ok", "the takeover")
    assert update("other", "n1") == "ok"


def test_a_node_writes_only_its_own_slices(api, attempt):
    def slice_(name, node, pool=None, driver="vfplug.io"):
        return {"metadata": {"name": name}, "spec": {
            "driver": driver, **({"nodeName": node} if node else {"allNodes": True}),
            "pool": {"name": f"{pool or node}/fast", "generation": 1, "resourceSliceCount": 1}}}

    assert attempt("POST", SLICES, slice_("own", "n1")) == "ok"
    assert attempt("PUT", f"{SLICES}/own", api.get(f"{SLICES}/own")) == "ok"
    assert attempt("DELETE", f"{SLICES}/own") == "ok"
    for foreign in (slice_("a", "n2"), slice_("b", "n1", "n2"), slice_("c", None, "n1"),
                    slice_("d", "n1", driver="gpu.example.com")):
        path = f"{SLICES}/{foreign['metadata']['name']}"
        assert "slices of its own node" in attempt("POST", SLICES, foreign)
        made = api.create(SLICES, foreign)
        made["metadata"]["labels"] = {"a": "b"}
        assert "slices of its own node" in attempt("PUT", path, made)
        assert "slices of its own node" in attempt("DELETE", path)


def test_a_node_changes_only_the_status_of_its_own_devices_in_a_claim(api, attempt):
    claims = f"{RESOURCES}/namespaces/default/resourceclaims"
    nic, gpu = ({"driver": driver, "pool": "p", "device": "d"}
                for driver in ("vfplug.io", "gpu.example.com"))
    for name in "n1", "n2", "waiting":
        api.create(claims, {"metadata": {"name": name}, "spec": {"devices": {"requests": [
            {"name": "r", "exactly": {"deviceClassName": "any", "count": 2}}]}}})
    for name in "n1", "n2":
        api.patch(f"{claims}/{name}/status", {"status": {"devices": [gpu], "allocation": {
            "devices": {"results": [{"request": "r", **each} for each in (nic, gpu)]},
            "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [
                {"key": "metadata.name", "operator": "In", "values": [name]}]}]}}}})

    def change(name, **status):
        return attempt("PATCH", f"{claims}/{name}/status", {"status": status})

    data = {"networkData": {"interfaceName": "net1"}}
    for devices in [gpu, {**nic, **data}], [gpu]:
        assert change("n1", devices=devices) == "ok"
    for refusal in (change("n1", devices=[nic]), change("n1", devices=[{**gpu, **data}]),
                    change("n1", allocation=None, devices=None),
                    change("n1", reservedFor=[{"resource": "pods", "name": "a", "uid": "1"}])):
        assert "nothing of a claim but" in refusal
    allocation = api.get(f"{claims}/n1")["status"]["allocation"]
    for refusal in change("n2", devices=[gpu, nic]), change("waiting", allocation=allocation):
        assert "allocated on its own node" in refusal


def test_a_certificate_is_held_to_the_node_in_its_name(api):
    probe = Probe(api.access("n1", certificate=True).kubeconfig, "n1")
    try:
        own, other = (probe.ask("create", body=lease(name, name)) for name in ("n1", "n2"))
        assert (own["result"], other["result"]) == ("OK", "EACCES")
        assert other["message"].startswith("cannot create leases.coordination.k8s.io: HTTP 403: ")
    finally:
        probe.close()
