# SPDX-License-Identifier: Apache-2.0
"""The manual's links lead somewhere, and its lists keep up with the tree."""
import re
from pathlib import Path

import pytest

from harness.daemon import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md",
         *sorted(ROOT.glob("docs/*.md"))]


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


def quoted(page: Path, pattern: str) -> set[str]:
    return set(re.findall(f"`({pattern})`", prose(page)))


def test_the_files_that_the_pages_name_exist() -> None:
    pattern = r"(?:bpf|daemon|hooks|include|packaging|scripts|tests)/[a-z\d_./-]+"
    paths = {path for page in PAGES for path in quoted(page, pattern)}
    assert paths and {path for path in paths if not (ROOT / path).exists()} == set()


@pytest.mark.parametrize("name", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_functions_that_a_page_names_exist(name: str) -> None:
    code = "".join(source.read_text() for source in ROOT.glob("daemon/**/*.c"))
    defined = {f"{function}()" for function in re.findall(r"^\w[^(\n]*?(\w+)\(", code, re.M)}
    named = quoted(ROOT / name, r"\w+\(\)")
    assert named and named - defined == set()


def test_architecture_has_the_states() -> None:
    headers = "".join((ROOT / "daemon/core" / name).read_text()
                      for name in ("workload_phase.h", "attachment.h"))
    states = set(re.findall(r"^\t(?:WORKLOAD|ATTACHMENT)_(?!ON_|\w+_COUNT)(\w+),", headers, re.M))
    assert states and states - quoted(ROOT / "docs/architecture.md", r"\w+") == set()


def test_testing_has_the_fuzzers() -> None:
    section = (ROOT / "docs/testing.md").read_text().split("## The fuzzers")[1]
    targets = " ".join(re.findall(r"^\|([^|]*)\|", section, re.M))
    assert {f"fuzz_{name}" for name in re.findall(r"`(\w+)`", targets)} \
        == {source.stem for source in ROOT.glob("tests/fuzz/fuzz_*.c")}
