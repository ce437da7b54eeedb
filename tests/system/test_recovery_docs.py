# SPDX-License-Identifier: Apache-2.0
"""tests/faults.md names only tests that exist."""
import re

from harness.daemon import ROOT

NAMED = re.compile(r"`((?:system|api|lab|kubernetes|unit|kernel)/[^`:]+)(?:::(\w+))?`")


def exists(file: str, test: str) -> bool:
    path = ROOT / "tests" / file
    return path.is_file() and (not test or bool(
        re.search(rf"^(def|static void) {test}\(", path.read_text(), re.M)))


def test_every_test_that_the_page_names_exists() -> None:
    page = (ROOT / "tests/faults.md").read_text()
    named = NAMED.findall(page)
    assert len([test for _, test in named if test]) == page.count("::") > 0
    assert [f"{file}::{test}" for file, test in named if not exists(file, test)] == []
