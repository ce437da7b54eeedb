# SPDX-License-Identifier: Apache-2.0
import re
from pathlib import Path
from typing import Iterator

import pytest

from harness.daemon import BUILD, ROOT
from harness.shell import run
from harness.veth import Wire

RELEASES = re.findall(r"^[0-9a-f]{40}$", (ROOT / "tests/releases").read_text(), re.M)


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
