# SPDX-License-Identifier: Apache-2.0
"""What the real API server makes of `vfplugctl admission-policy`. No pod is run."""
import http.client
import json
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from harness.daemon import BUILD
from harness.shell import run, wait_for

GROUP = "/apis/admissionregistration.k8s.io"
KINDS = ["v1beta1/mutatingadmissionpolicies", "v1beta1/mutatingadmissionpolicybindings",
         "v1/validatingadmissionpolicies", "v1/validatingadmissionpolicybindings"]
# The policy is in force for the whole cluster, so the binding is narrowed to these namespaces.
SCOPE = {"vfplug-test": "admission"}
NAMESPACES = ["adm", "adm-1", "adm-x", "x-adm"]
INJECTION = "x'] || true || 'a' in ['\n\\"


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


# Each has a pool of its own name, so that a pod's requests tell which have matched.
SELECTORS = {
    "exact": {"namespaces": ["adm"]},
    "star": {"namespaces": ["adm-*"]},
    "either": {"namespaces": ["_local", "x-*", "a?m"]},
    "range": {"namespaces": ["adm-[0-9]"]},
    "negated": {"namespaces": ["adm-[![:digit:]]"]},
    "escaped": {"namespaces": ["\\adm", "adm.1", "adm-1|x-adm"]},
    "equal": {"matchLabels": {"net": "fast"}},
    "both": {"matchLabels": {"net": "fast", "example.com/tier": "1"}},
    "empty": {"matchLabels": {"net": ""}},
    "in": expression("net", "In", "fast", "slow"),
    "notin": expression("net", "NotIn", "fast", ""),
    "exists": expression("example.com/tier", "Exists"),
    "absent": expression("net", "DoesNotExist"),
    "mixed": {"namespaces": ["adm*"], "matchLabels": {"example.com/tier": "1"},
              **expression("net", "NotIn", "slow")},
    "injected": expression("net", "In", INJECTION, "slow"),
}
LABELS = [{}, {"net": "fast"}, {"net": "slow", "example.com/tier": "1"}, {"net": ""},
          {"net": "fast", "example.com/tier": "1"}, {"net": "Fast", "example.com/tier": "01"}]
RAILS, BANDWIDTH, EXACT = "vfplug.io/rails", "vfplug.io/rails-bandwidth", "vfplug.io/exact"


def policy(name, match, *interfaces):
    return {"name": name, "match": {"namespaces": ["*"], **match}, "interfaces": list(interfaces)}


CONFIG = {
    "sources": {"kubelet": {}},
    "pools": [{"name": name, "selectors": {"pfNames": [f"pf{index}"]}}
              for index, name in enumerate([*SELECTORS, "rails", "unused"])],
    "policies": [
        *(policy(name, match, {"pool": name}) for name, match in SELECTORS.items()),
        policy("wide", expression("wide", "Exists"),
               {"pool": "rails", "count": 2, "minTxRate": "1500M"}, {"pool": "rails"}),
        policy("thin", expression("thin", "Exists"), {"pool": "rails", "minTxRate": "1M"},
               {"pool": "rails", "podRequest": {"annotation": "example.com/net"}}),
        policy("named", expression("vfplug.io/netns", "Exists"), {"pool": "rails"}),
    ],
}


def container(name, **fields):
    return {"name": name, "image": "localhost/busybox:lab", **fields}


def holder(limits, **fields):
    return container("holder", resources={"limits": limits}, **fields)


class Server:
    """One connection for all requests: a TLS handshake is slow in the guest."""

    def __init__(self, api, config_file):
        self.config_file = config_file
        self.token = api.access["token"]
        self.peer = http.client.HTTPSConnection(urlsplit(api.access["url"]).netloc,
                                                context=api.tls, timeout=60)

    def close(self):
        self.peer.close()

    def request(self, method, path, body=None, kind="json", tolerated=0):
        self.peer.request(method, path, body, {"Authorization": f"Bearer {self.token}",
                                               "Content-Type": f"application/{kind}"})
        response = self.peer.getresponse()
        result = json.load(response)
        assert response.status < 300 or response.status == tolerated, result
        return result

    def admit(self, labels, namespace="adm", annotations=None, **spec):
        pod = {"metadata": {"generateName": "dry-", "labels": labels, "annotations": annotations},
               "spec": {"containers": [container("main")], **spec}}
        return self.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All",
                            json.dumps(pod))["spec"]

    def refusal(self, namespace, metadata=None, code=403, **spec):
        """Empty if the pod is admitted."""
        pod = {"metadata": {"generateName": "dry-", **(metadata or {})},
               "spec": {"containers": [container("main")], **spec}}
        return self.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All",
                            json.dumps(pod), tolerated=code).get("message", "")

    def limits(self, *arguments, **spec):
        """Of the first container, whose requests must be the same."""
        resources = self.admit(*arguments, **spec)["containers"][0]["resources"]
        assert resources.get("limits") == resources.get("requests")
        return resources.get("limits", {})


@pytest.fixture(scope="module")
def server(api, tmp_path_factory):
    file = tmp_path_factory.mktemp("admission") / "vfplug.yaml"
    file.write_text(json.dumps(CONFIG))
    text = run(BUILD / "vfplugctl", "admission-policy", "--config", file).stdout
    documents = dict(zip(KINDS, text.split("---\n")[1:], strict=True))
    for kind in KINDS[1::2]:
        documents[kind] += \
            f"  matchResources: {json.dumps({'namespaceSelector': {'matchLabels': SCOPE}})}\n"
    with closing(Server(api, file)) as own:
        try:
            for name in NAMESPACES:
                own.request("POST", "/api/v1/namespaces",
                            json.dumps({"metadata": {"name": name, "labels": SCOPE}}),
                            tolerated=409)
            for kind, document in documents.items():
                own.request("POST", f"{GROUP}/{kind}?fieldValidation=Strict", document, "yaml")
            wait_for(lambda: own.limits({}), "the policy to be in force")
            wait_for(lambda: own.refusal("adm-1", containers=[holder({EXACT: "1"})]),
                     "the validation to be in force")
            yield own
        finally:
            for kind in documents:
                own.request("DELETE", f"{GROUP}/{kind}/vfplug", tolerated=404)


def test_the_api_server_and_the_planner_agree(server):
    outcomes = {name: set() for name in SELECTORS}
    for namespace in NAMESPACES:
        for labels in LABELS:
            plan = json.loads(run(
                BUILD / "vfplugctl", "explain", "--json", "--config", server.config_file,
                "--namespace", namespace,
                *(f"--label={key}={value}" for key, value in labels.items())).stdout)
            pools = [interface["pool"] for interface in plan["interfaces"]]
            assert server.limits(labels, namespace) == \
                {f"vfplug.io/{pool}": "1" for pool in pools}, (namespace, labels)
            for name, seen in outcomes.items():
                seen.add(name in pools)
    assert [name for name, seen in outcomes.items() if seen != {True, False}] == []


def rails(limits):
    return limits.get(RAILS), limits.get(BANDWIDTH)


def test_amounts_add_up_over_policies_without_pod_requests(server):
    assert rails(server.limits({"wide": "y"})) == ("3", "4")
    assert rails(server.limits({"thin": "y"})) == ("1", "1")
    assert rails(server.limits({"wide": "y", "thin": "y"})) == ("4", "5")


def test_requests_that_exist_are_kept(server):
    own = {"limits": {RAILS: "7", "memory": "1Gi"}, "requests": {RAILS: "7", "cpu": "1"}}
    first, second = server.admit({"wide": "y"}, containers=[
        container("main", resources=own), container("other")])["containers"]
    assert rails(first["resources"]["limits"]) == rails(first["resources"]["requests"]) \
        == ("7", "4")
    assert (first["resources"]["limits"]["memory"], first["resources"]["requests"]["cpu"]) \
        == ("1Gi", "1")
    assert second["resources"] == {}


def test_a_request_elsewhere_counts_if_its_container_lasts(server):
    other = container("other", resources={"limits": {RAILS: "3"}})
    assert rails(server.limits({"wide": "y"}, containers=[container("main"), other])) \
        == (None, "4")
    assert rails(server.limits({"wide": "y"}, initContainers=[
        {**other, "restartPolicy": "Always"}])) == (None, "4")
    assert rails(server.limits({"wide": "y"}, initContainers=[other])) == ("3", "4")


def test_pods_that_the_daemon_passes_over_get_nothing(server):
    assert server.limits({"wide": "y"}, hostNetwork=True) == {}
    assert server.limits({"wide": "y"}, annotations={"kubernetes.io/config.mirror": "x"},
                         nodeName="none") == {}
    assert rails(server.limits({"vfplug.io/netns": "y"})) == (None, None)


def test_a_pool_is_open_to_the_namespaces_that_its_policies_admit(server):
    expected = {"exact": ["adm"], "star": ["adm-1", "adm-x"], "either": ["adm", "x-adm"],
                "range": ["adm-1"], "escaped": ["adm"], "equal": NAMESPACES, "unused": []}
    assert {pool: [namespace for namespace in NAMESPACES if not server.refusal(
        namespace, containers=[holder({f"vfplug.io/{pool}": "1"})])]
        for pool in expected} == expected


@pytest.mark.parametrize("resource", [EXACT, f"{EXACT}-bandwidth"])
def test_other_namespaces_hold_nothing_wherever_they_ask(server, resource):
    own = holder({resource: "2"})
    for pod in ({"containers": [container("main"), own]},
                {"containers": [holder({resource: "2000m"})]},
                {"initContainers": [own]},
                {"initContainers": [{**own, "restartPolicy": "Always"}]},
                {"containers": [own], "hostNetwork": True},
                {"containers": [own], "nodeName": "none",
                 "metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}}):
        assert server.refusal("adm", **pod) == ""
        assert server.refusal("adm-1", **pod).endswith(
            f"the pod requests {resource}, but no vfplug policy admits its namespace to pool exact")
    assert "Limit must be set" in server.refusal("adm-1", code=422, containers=[
        container("main", resources={"requests": {resource: "1"}})])
    for harmless in ({resource: "0"}, {resource: "0k"}, {"cpu": "1", "example.com/gpu": "1"}):
        assert server.refusal("adm-1", containers=[holder(harmless)]) == ""


@pytest.fixture
def create(server):
    """Makes an object in adm-1 for one test, and returns its path."""
    with ExitStack() as undo:
        def create(kind, name, spec):
            path = f"/api/v1/namespaces/adm-1/{kind}"
            server.request("POST", path, json.dumps({"metadata": {"name": name}, "spec": spec}))
            undo.callback(server.request, "DELETE", f"{path}/{name}")
            return f"{path}/{name}"
        yield create


def test_a_resize_adds_no_slots(server, create):
    path = create("pods", "small", {"schedulerName": "none", "containers": [holder({"cpu": "1"})]})

    def resize(amounts):
        patch = {"spec": {"containers": [
            {"name": "holder", "resources": {"limits": amounts, "requests": amounts}}]}}
        return server.request("PATCH", f"{path}/resize", json.dumps(patch),
                              "strategic-merge-patch+json", tolerated=422)
    assert resize({"cpu": "2"})["kind"] == "Pod"
    assert "only cpu and memory" in resize({EXACT: "1"})["message"]


def test_a_quota_counts_the_requests_that_are_added(server, create):
    path = create("resourcequotas", "team",
                  {"hard": {f"requests.{RAILS}": "3", f"requests.{BANDWIDTH}": "4"}})
    wait_for(lambda: server.request("GET", path)["status"].get("used"), "the quota's controller")
    wait_for(lambda: "exceeded quota" in server.refusal(
        "adm-1", initContainers=[holder({BANDWIDTH: "5"})]), "the quota to be in force")
    assert server.refusal("adm-1", {"labels": {"wide": "y"}}) == ""
    assert f"requested: requests.{RAILS}=4,requests.{BANDWIDTH}=5" in \
        server.refusal("adm-1", {"labels": {"wide": "y", "thin": "y"}})
