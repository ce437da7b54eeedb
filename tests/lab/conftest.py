# SPDX-License-Identifier: Apache-2.0
"""Fixtures for the tests that run in the lab's guest."""
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness import lab
from harness.service import Service

# Only a guest with an old kernel can run these, so they run only when they are named.
collect_ignore = ["no_tcx"]


@pytest.fixture(scope="session", autouse=True)
def in_guest() -> None:
    if not Path("/run/lab").is_dir():
        pytest.fail("run this through tests/lab/run")


@pytest.fixture
def pull_cable() -> Iterator[Callable[[lab.Pf], None]]:
    """Pulls a PF's cable, which is plugged in again after the test."""
    pulled: list[lab.Pf] = []

    def pull(pf: lab.Pf) -> None:
        pulled.append(pf)
        pf.set_cable(False)
    yield pull
    for pf in pulled:
        pf.set_cable(True)


@pytest.fixture(scope="module")
def installed() -> Iterator[Service]:
    """The release build after `make install`, not started. A module's tests share it."""
    own = Service()
    try:
        own.install()
        yield own
    finally:
        own.close()


@pytest.fixture
def service(installed: Service) -> Iterator[Service]:
    """The installed service for one test: not started, and reset afterwards."""
    yield installed
    installed.reset()
