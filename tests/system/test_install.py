# SPDX-License-Identifier: Apache-2.0
"""`make install` and `make uninstall`, and what the programs that they install are made of."""
import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from harness.daemon import RELEASE, ROOT
from harness.shell import run

PROGRAMS = ("vfplugd", "vfplugctl", "vfplug-hook")
CONFIG = "etc/vfplug/vfplug.yaml"


def make(*words: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
    """As on a machine with no build tools, so that no test can rebuild what the others run."""
    return run("make", "--no-print-directory", "-C", ROOT, f"BUILD={RELEASE}", "CC=no-such-cc",
               "PKG_CONFIG=no-such-pkg-config", *words, check=check)


def files(folder: Path) -> dict[str, int]:
    return {str(path.relative_to(folder)): path.stat().st_mode & 0o7777
            for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("options, prefix, lib", [
    ([], "usr/local", "usr/local/lib"),
    (["PREFIX=/usr"], "usr", "usr/lib"),
    (["PREFIX=/opt/vfplug"], "opt/vfplug", "usr/local/lib"),
])
def test_files_go_where_their_readers_look(tmp_path: Path, options: list[str], prefix: str,
                                           lib: str) -> None:
    unit = f"{lib}/systemd/system/vfplug.service"
    oci_hook = "usr/share/containers/oci/hooks.d/vfplug.json"
    cdi = "etc/cdi/vfplug.json"
    precreate = f"{prefix}/share/vfplug/hooks.d/vfplug-precreate.json"
    drop_in = f"{prefix}/share/vfplug/containers.conf"
    pages = [page.name for page in (RELEASE / "man").iterdir()]

    assert make("install", f"DESTDIR={tmp_path}", *options).stderr == ""

    assert "vfplugctl.1" in pages
    assert files(tmp_path) == {
        **{f"{prefix}/bin/{program}": 0o755 for program in PROGRAMS},
        "opt/cni/bin/vfplug": 0o755,
        **{f"{prefix}/share/man/man{page[-1]}/{page}": 0o644 for page in pages},
        **{f"{prefix}/share/vfplug/{file}": 0o644
           for file in ("prometheus/scrape.yml", "prometheus/alerts.yml", "grafana/vfplug.json")},
        **dict.fromkeys([unit, oci_hook, precreate, drop_in, cdi, CONFIG,
                         f"{lib}/systemd/system/vfplug-metrics.socket",
                         f"{lib}/sysusers.d/vfplug.conf",
                         f"{prefix}/share/bash-completion/completions/vfplugctl",
                         f"{prefix}/share/zsh/site-functions/_vfplugctl",
                         f"{lib}/udev/rules.d/70-vfplug.rules"], 0o644)}
    assert f"\nExecStart=/{prefix}/bin/vfplugd" in (tmp_path / unit).read_text()
    device, = json.loads((tmp_path / cdi).read_text())["devices"]
    hooks_dirs = tomllib.loads((tmp_path / drop_in).read_text())["engine"]["hooks_dir"]
    assert {str(Path("/", file).parent) for file in (oci_hook, precreate)} <= set(hooks_dirs)
    hooks = [*(json.loads((tmp_path / file).read_text())["hook"] for file in (oci_hook, precreate)),
             *device["containerEdits"]["hooks"]]
    assert {hook["path"] for hook in hooks} == {f"/{prefix}/bin/vfplug-hook"}


def test_installed_config_passes_the_installed_check(tmp_path: Path) -> None:
    make("install", f"DESTDIR={tmp_path}")

    checked = run(tmp_path / "usr/local/bin/vfplugctl", "--json", "check", tmp_path / CONFIG)

    assert json.loads(checked.stdout)["warnings"] == []


def test_config_alone_outlives_a_second_install_and_an_uninstall(tmp_path: Path) -> None:
    root = tmp_path / "with space"
    make("install", f"DESTDIR={root}")
    (root / CONFIG).write_text("attachTimeout: 5s\n")

    make("install", f"DESTDIR={root}")
    make("uninstall", f"DESTDIR={root}")

    assert list(files(root)) == [CONFIG]
    assert not (root / "usr/local/share/vfplug").exists()
    assert (root / CONFIG).read_text() == "attachTimeout: 5s\n"


def test_running_program_is_replaced(tmp_path: Path) -> None:
    program = tmp_path / "usr/local/bin/vfplugd"
    program.parent.mkdir(parents=True)
    shutil.copy("/bin/cat", program)

    with subprocess.Popen([program], stdin=subprocess.PIPE) as old:
        make("install", f"DESTDIR={tmp_path}")
        assert old.poll() is None

    assert program.read_bytes() == (RELEASE / "vfplugd").read_bytes()


def test_install_with_no_build_and_no_compiler_changes_nothing(tmp_path: Path) -> None:
    result = make("install", f"BUILD={tmp_path}/build", f"DESTDIR={tmp_path}", check=False)

    assert result.returncode != 0
    assert "run make first" in result.stderr
    assert files(tmp_path) == {}


def test_plain_make_names_the_tools_that_it_lacks(tmp_path: Path) -> None:
    result = make(f"BUILD={tmp_path}", check=False)

    assert result.returncode != 0
    assert "no-such-cc" in result.stderr
    assert "make deps" in result.stderr


def test_release_programs_have_no_fault_hooks() -> None:
    marker = b"VFPLUG_LIST_FAULT_POINTS"

    assert marker in (RELEASE / "checked/vfplugd").read_bytes()
    for program in PROGRAMS:
        assert marker not in (RELEASE / program).read_bytes(), program


@pytest.mark.parametrize("client", ["vfplug-hook", "vfplug-cni"])
def test_runtimes_clients_link_only_libc(client: str) -> None:
    dynamic = run("readelf", "--dynamic", RELEASE / client).stdout

    assert re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) == ["libc.so.6"]


@pytest.mark.parametrize("option", ["PREFIX=opt/vfplug", "PREFIX=/opt/my vfplug", "PREFIX=/opt/a&b",
                                    "PREFIX=/opt/a:b", "BINDIR=bin"])
@pytest.mark.parametrize("target", ["install", "uninstall"])
def test_a_place_that_units_and_hooks_cannot_name_changes_nothing(tmp_path: Path, target: str,
                                                                  option: str) -> None:
    unit = tmp_path / "usr/local/lib/systemd/system/vfplug.service"
    unit.parent.mkdir(parents=True)
    unit.write_text("working")

    result = make(target, f"DESTDIR={tmp_path}/", option, check=False)

    assert result.returncode != 0 and "expected an absolute path" in result.stderr
    assert len(files(tmp_path)) == 1 and unit.read_text() == "working"
