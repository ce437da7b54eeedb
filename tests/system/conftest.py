# SPDX-License-Identifier: Apache-2.0
from pathlib import Path
from typing import Iterator

import pytest

from harness.daemon import BUILD, RELEASES, ROOT
from harness.shell import run
from harness.veth import Wire


@pytest.fixture
def wire(isolated: None) -> Iterator[Wire]:
    own = Wire()
    yield own
    own.close()


@pytest.fixture(params=RELEASES, ids=[commit[:7] for commit in RELEASES])
def release(request: pytest.FixtureRequest) -> Path:
    programs: Path = BUILD.parent / "releases" / request.param
    if not programs.is_dir():
        if run("git", "-C", ROOT, "cat-file", "-e", request.param, check=False).returncode:
            pytest.skip(f"this checkout's history lacks the release {request.param}")
        pytest.fail(f"{programs} is missing: run make releases")
    return programs
