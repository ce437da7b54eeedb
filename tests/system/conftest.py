# SPDX-License-Identifier: Apache-2.0
from typing import Iterator

import pytest

from harness.veth import Wire


@pytest.fixture
def wire(isolated: None) -> Iterator[Wire]:
    own = Wire()
    yield own
    own.close()
