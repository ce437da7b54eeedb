# SPDX-License-Identifier: Apache-2.0
"""The manual's links lead somewhere, and its lists keep up with the tree."""
import re
from pathlib import Path

import pytest

from harness.daemon import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?```", "", page.read_text(), flags=re.M | re.S)


def links(page: Path) -> list[str]:
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them of the headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def leads_somewhere(page: Path, link: str) -> bool:
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_exist(page: Path) -> None:
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_readme_links_every_page() -> None:
    linked = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert set(PAGES[1:]) - linked == set()


def test_architecture_has_the_daemons_folders() -> None:
    named = re.findall(r"`(daemon/[\w/]+)/`", (ROOT / "docs/architecture.md").read_text())
    assert {ROOT / name for name in named} \
        == {source.parent for source in ROOT.glob("daemon/*/**/*.c")}


def test_testing_has_the_fuzzers() -> None:
    section = (ROOT / "docs/testing.md").read_text().split("## The fuzzers")[1]
    assert {f"fuzz_{name}" for name in re.findall(r"^\| `(\w+)` \|", section, re.M)} \
        == {source.stem for source in ROOT.glob("tests/fuzz/fuzz_*.c")}
