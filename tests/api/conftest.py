# SPDX-License-Identifier: Apache-2.0
"""One API server for all the tests of this folder, since it is slow to start."""
import os
from contextlib import closing
from typing import Iterator

import pytest

from harness.api_node import ApiNode
from harness.apiserver import ApiServer
from harness.daemon import Daemon
from harness.net import Namespaces
from harness.veth import Wire


@pytest.fixture(scope="session")
def apiserver() -> Iterator[ApiServer]:
    if not os.environ.get("VFPLUG_SANDBOX"):
        pytest.fail("run this through tests/system/sandbox")
    with closing(ApiServer()) as server:
        server.start()
        server.install()
        yield server


@pytest.fixture
def api(apiserver: ApiServer) -> Iterator[ApiServer]:
    """The server, without the nodes, pods, Leases and Events of other tests."""
    yield apiserver
    apiserver.clear()


@pytest.fixture
def node(api: ApiServer, namespaces: Namespaces, daemon: Daemon) -> Iterator[ApiNode]:
    with closing(Wire()) as wire, closing(ApiNode(api, daemon, wire, namespaces)) as own:
        yield own
