# SPDX-License-Identifier: Apache-2.0
"""These tests have the stand-in module in place of igb, which comes back after the last of them."""
from typing import Callable, Generator, Iterator, Optional

import pytest

from harness import standin
from harness.shell import run


@pytest.fixture(scope="session")
def igb_at_the_end() -> Iterator[None]:
    """For a run that is cut short."""
    yield
    standin.restore_igb()


@pytest.fixture
def load(igb_at_the_end: None) -> Iterator[Callable[..., standin.Cards]]:
    """standin.load(). A warning from the kernel fails the test."""
    complained = standin.kernel_has_complained()
    yield standin.load
    assert complained or not standin.kernel_has_complained(), run("dmesg").stdout[-6000:]


def pytest_runtest_teardown(nextitem: Optional[pytest.Item]) -> Generator[None, None, None]:
    """After every fixture has gone, so that the daemon has given its devices back."""
    yield
    if "load" not in getattr(nextitem, "fixturenames", ()):
        standin.restore_igb()


# Not as a decorator, which has no types in Debian 12.
pytest.hookimpl(hookwrapper=True)(pytest_runtest_teardown)
