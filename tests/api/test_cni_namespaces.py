# SPDX-License-Identifier: Apache-2.0
"""A CNI call carries no labels, but those of its namespace are still the permission."""
import pytest

from harness.api_node import ApiNode
from harness.apiserver import ApiServer
from harness.cni import Failed, delegated


def test_namespace_selector_holds_for_a_call(api: ApiServer, node: ApiNode) -> None:
    api.add_namespace("web", {"sriov": "yes"})
    node.sources.update(cni=True, nri=False)
    node.plug(1)
    node.configure({**node.policy("storage"), "cni": True,
                    "match": {"namespaceSelector": {"matchLabels": {"sriov": "yes"}}}})
    node.daemon.start()
    with pytest.raises(Failed, match='is not for namespace "ml"'):
        delegated(node.daemon, node.create("a"), "storage").call("ADD")
    pod = node.pod("b", {})
    delegated(node.daemon, pod, "storage", namespace="web").call("ADD")
    node.assert_served(pod)
