# SPDX-License-Identifier: Apache-2.0
"""What the real API server makes of `vfplugctl admission-policy`, in dry runs."""
import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from harness.daemon import BUILD
from harness.shell import run, wait_for

GROUP = "/apis/admissionregistration.k8s.io/v1beta1"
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
RAILS, BANDWIDTH = "vfplug.io/rails", "vfplug.io/rails-bandwidth"


def policy(name, match, *interfaces):
    return {"name": name, "match": {"namespaces": ["*"], **match}, "interfaces": list(interfaces)}


CONFIG = {
    "sources": {"kubelet": {}},
    "pools": [{"name": name, "selectors": {"pfNames": [f"pf{index}"]}}
              for index, name in enumerate([*SELECTORS, "rails"])],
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
    documents = dict(zip(("mutatingadmissionpolicies", "mutatingadmissionpolicybindings"),
                         text.split("---\n")[1:]))
    documents["mutatingadmissionpolicybindings"] += \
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
