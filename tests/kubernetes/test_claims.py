# SPDX-License-Identifier: Apache-2.0
"""From a label to a claim to VFs, on a cluster with the default gates. tests/cluster has more."""
import json
from contextlib import ExitStack
from typing import Iterator

import pytest

from harness.apiserver import RESOURCES, SLICES
from harness.kubernetes import PATIENCE_SEC, Api, Pods, container
from harness.kubernetes_node import DEVICE_COUNT, Node, config
from harness.net import Json
from harness.shell import wait_for

SOURCES = {"api": {"kubeconfig": "/run/lab/kubernetes/kubeconfig"}, "dra": True}


def collection_of(item: Json) -> str:
    kind, namespace = item["kind"].lower(), item["metadata"].get("namespace")
    plural = kind[:-1] + "ies" if kind[-1] == "y" else kind + ("es" if kind[-1] == "s" else "s")
    return f"/apis/{item['apiVersion']}/{f'namespaces/{namespace}/' if namespace else ''}{plural}"


@pytest.fixture(scope="module", autouse=True)
def driver(api: Api, node: Node) -> Iterator[None]:
    usual = config(node.plugins)
    pod = {"metadata": {"name": "dry", "labels": {"net": "rails"}},
           "spec": {"containers": [container("main", "")]}}

    def gets_claim() -> bool:
        return "resourceClaims" in api.request("POST", "namespaces/ml/pods?dryRun=All", pod)["spec"]

    with ExitStack() as undo:
        undo.callback(wait_for, lambda: not gets_claim(), "the admission policy to go")
        undo.callback(node.service.reload, usual)
        node.service.reload({**usual, "sources": SOURCES})
        api.request("POST", "namespaces", {"metadata": {"name": "ml"}}, tolerated=409)
        printed = node.service.ctl("admission-policy", "--dra", "--json").stdout
        for item in json.loads(printed)["items"]:
            api.request("POST", collection_of(item), item)
            undo.callback(api.request, "DELETE",
                          f"{collection_of(item)}/{item['metadata']['name']}")
        wait_for(gets_claim, "the admission policy")
        yield


def test_a_labelled_pod_starts_with_the_vfs_of_its_claim(api: Api, node: Node, pods: Pods) -> None:
    wait_for(lambda: DEVICE_COUNT == sum(len(each["spec"]["devices"])
                                         for each in api.request("GET", SLICES)["items"]),
             "a device for each VF", PATIENCE_SEC, interval=0.5)
    pod = pods.create("ml/claimant", "rails")
    report = pod.wait_report()
    node.assert_told(pod, report)

    made, = api.request("GET", pod.path)["status"]["resourceClaimStatuses"]
    path = f"{RESOURCES}/namespaces/ml/resourceclaims/{made['resourceClaimName']}"
    devices = wait_for(lambda: api.request("GET", path)["status"].get("devices"),
                       "the claim's status", PATIENCE_SEC, interval=0.5)
    links, interfaces = pod.links(), pod.interfaces()
    assert {each["device"]: {**each["networkData"], "ips": sorted(each["networkData"]["ips"])}
            for each in devices} == {
        "vf-" + vf.address.replace(":", "-").replace(".", "-"):
        {"interfaceName": name, "hardwareAddress": links[name]["address"], "ips": interfaces[name]}
        for name, vf in node.vfs_of(pod).items()}

    pod.delete()
    wait_for(lambda: not node.service.status()["dra"]["claims"], "the claim to be unprepared",
             PATIENCE_SEC, interval=0.5)
