# SPDX-License-Identifier: Apache-2.0
"""Fixtures for the tests that run in the lab's guest, after `tests/kubernetes/cluster up`."""
from contextlib import closing
from typing import Iterator

import pytest

pytest.register_assert_rewrite("harness.kubernetes_node")

from harness.kubernetes import API_FILE, Api, Pods  # noqa: E402
from harness.kubernetes_node import Node  # noqa: E402


@pytest.fixture(scope="session")
def api() -> Api:
    if not API_FILE.exists():
        pytest.fail("run this through tests/lab/run, after tests/kubernetes/cluster up")
    return Api()


@pytest.fixture(scope="session")
def node(api: Api) -> Iterator[Node]:
    """The installed service, running and connected. All tests share it."""
    with closing(Node()) as own:
        own.start()
        yield own


@pytest.fixture
def pods(api: Api, node: Node) -> Iterator[Pods]:
    """When a test's pods have been deleted, every VF and address must be as it was before."""
    node.gate.unlink(missing_ok=True)
    node.service.mark_journal()
    try:
        with closing(Pods(api)) as own:
            yield own
            node.gate.touch()
            node.service.start()
        node.wait_clean()
    finally:
        print(node.service.journal())
