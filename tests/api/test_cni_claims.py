# SPDX-License-Identifier: Apache-2.0
"""CNI calls for a pool that is offered through DRA."""
import pytest

from harness.api_node import ApiNode
from harness.cni import Failed, delegated
from harness.dra import Dra


def test_a_call_takes_its_pods_claim_and_no_other(node: ApiNode) -> None:
    dra, daemon = Dra(node), node.daemon
    node.sources["cni"] = True
    dra.begin(2, "perVf", {**node.policy("storage"), "cni": True,
                           "match": {"namespaces": ["ml", "_local"]}})
    claims = {name: dra.allocate(name, device, labels=[])
              for name, device in (("a", "nic-dev1"), ("b", "nic-dev0"))}
    assert [dra.kubelet.prepare(claim) for claim in claims.values()] == ["", ""]

    unclaimed = delegated(daemon, node.create("c"), "storage")
    for call, words in ((unclaimed, "needs a claim"),
                        (unclaimed.but(CNI_ARGS="K8S_POD_NAMESPACE=ml;K8S_POD_NAME=a"),
                         "needs a claim"),
                        (unclaimed.but(CNI_ARGS=""), "kept for the claim of ml/")):
        with pytest.raises(Failed, match=words):
            call.call("ADD")

    pod = dra.sandbox("a")
    call = delegated(daemon, pod, "storage")
    call.call("ADD")
    with pytest.raises(Failed, match="needs a claim"):
        call.but(CNI_IFNAME="net2").call("ADD")
    node.runtime.run_pod(pod)
    assert dra.held(pod) == {"net1": "dev1"}
    edits = node.runtime.create_container(pod)
    assert dra.hook(pod, edits.annotations).result() == (0, "")

    # The claim outlasts the call, and a restart.
    call.call("DEL")
    daemon.kill()
    dra.resume(pod)
    with pytest.raises(Failed, match="kept for the claim of ml/"):
        unclaimed.but(CNI_ARGS="").call("ADD")
    call.call("ADD")
    assert dra.held(pod) == {"net1": "dev1"}
    node.runtime.stop_pod(pod)
    call.call("DEL")
    assert dra.kubelet.unprepare(claims["a"]) == ""
    unclaimed.but(CNI_ARGS="").call("ADD")
    assert daemon.devices()["dev0"]["state"] == "free"
