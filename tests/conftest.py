# SPDX-License-Identifier: Apache-2.0
"""Fixtures for every test that drives the daemon."""
import os
from pathlib import Path
from typing import Iterator

import pytest

from harness.daemon import Daemon
from harness.net import Namespaces


@pytest.fixture
def isolated() -> None:
    """Refuses to go on among the links of a real machine."""
    if not os.environ.get("VFPLUG_SANDBOX") and not Path("/run/lab").is_dir():
        pytest.fail("run this through tests/system/sandbox or tests/lab/run")


@pytest.fixture
def namespaces(isolated: None) -> Iterator[Namespaces]:
    made = Namespaces()
    yield made
    made.close()


@pytest.fixture
def daemon(isolated: None) -> Iterator[Daemon]:
    """Not started yet. Its log is shown if the test fails."""
    own = Daemon()
    yield own
    own.close()
