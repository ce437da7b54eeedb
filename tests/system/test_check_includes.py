# SPDX-License-Identifier: Apache-2.0
"""scripts/check-includes, on a small tree."""
from pathlib import Path

import pytest

from harness.daemon import ROOT
from harness.shell import run

LAYERS = """\
# A comment.
base
model
core		base  # and another
sources/a	base core/core.h
"""
# Each file, and what it includes.
TREE = {"main.c": ["core/state.h", "sources/a/a.h"],
        "base/text.h": ["stdio.h"], "base/text.c": ["text.h"],
        "core/core.h": [], "core/state.h": ["base/text.h"], "core/core.c": ["core.h", "state.h"],
        "sources/a/a.h": ["core/core.h"], "sources/a/wire/wire.c": ["sources/a/a.h"]}


def complaints(folder: Path, changes: dict[str, list[str]]) -> list[str]:
    (folder / "layers").write_text(LAYERS)
    (folder / "model").mkdir()
    (folder / "model/kinds.h").write_text("ROW(KIND_TOY, toy, DEVICE_TOY, 0)\n")
    for name, headers in {**TREE, **changes}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    result = run(ROOT / "scripts/check-includes", folder, check=False)
    assert result.returncode == (1 if result.stderr else 0)
    return [line.removeprefix(f"{folder.name}/layers: ") for line in result.stderr.splitlines()]


def test_a_tree_that_keeps_to_its_table_passes(tmp_path: Path) -> None:
    assert complaints(tmp_path, {}) == []


@pytest.mark.parametrize("file, spelling, header, row", [
    ("base/log.c", "core/core.h", "core/core.h", "base"),
    ("base/log.c", "../core/core.h", "core/core.h", "base"),
    ("sources/a/wire/wire.c", "core/state.h", "core/state.h", "sources/a")])
def test_a_forbidden_include_is_named(tmp_path: Path, file: str, spelling: str, header: str,
                                      row: str) -> None:
    assert complaints(tmp_path, {file: [spelling]}) \
        == [f"{file} includes {header}, which the row of {row} does not allow"]


def test_modules_that_include_each_other_are_named(tmp_path: Path) -> None:
    complaint, = complaints(tmp_path, {"core/state.c": ["job.h"], "core/job.h": [],
                                       "core/job.c": ["core.h"]})
    assert complaint.startswith("a cycle: ")
    for step in ("core includes core/state", "state includes core/job", "job includes core/core"):
        assert step in complaint


def test_one_run_names_every_cycle(tmp_path: Path) -> None:
    includes = {"a": ["b"], "b": ["a", "c"], "c": ["b", "x"], "x": ["y"], "y": ["x", "z"], "z": []}
    files = {f"core/{name}.h": [f"{other}.h" for other in others]
             for name, others in includes.items()}
    assert complaints(tmp_path, files) == [
        "a cycle: core/a includes core/b, core/b includes core/a, core/b includes core/c, "
        "core/c includes core/b",
        "a cycle: core/x includes core/y, core/y includes core/x"]


def test_a_folder_needs_a_row(tmp_path: Path) -> None:
    assert complaints(tmp_path, {"sources/b/b.c": []}) \
        == ["sources/b/b.c is in a folder that has no row"]


def test_the_core_may_not_name_a_kind(tmp_path: Path) -> None:
    (tmp_path / "core").mkdir()
    (tmp_path / "core/toys.c").write_text("int kind = KIND_TOY, other = KIND_TOYS;\n")
    assert complaints(tmp_path, {}) \
        == ["core/toys.c names a kind by KIND_TOY; use the kind's flags"]
