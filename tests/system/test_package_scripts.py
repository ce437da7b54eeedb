# SPDX-License-Identifier: Apache-2.0
"""What the packages' scripts decide, with stand-ins for the programs that they call."""
import fcntl
import os
import re
import shutil
from pathlib import Path
from typing import Iterator

import pytest

from harness.daemon import ROOT
from harness.shell import run

PACKAGING = ROOT / "packaging"
SPEC = (PACKAGING / "rpm/vfplug.spec").read_text()
REMOVALS = {"deb": [(PACKAGING / "debian/prerm").read_text(), "prerm", "remove"],
            "rpm": [SPEC.split("%preun\n")[1].split("%postun")[0], "preun", "0"]}


@pytest.fixture
def runtime_dir(isolated: None) -> Iterator[Path]:
    """In the sandbox's own /run, with a lease."""
    path = Path("/run/vfplug")
    path.mkdir()
    (path / "leases").mkdir()
    (path / "leases/dev0@1.json").touch()
    (path / "runtime.lock").touch()
    yield path
    shutil.rmtree(path)


def remove(package: str, folder: Path, release_status: int = 0) -> tuple[int, str]:
    for name, status in (("vfplugd", release_status), ("systemctl", 0)):
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$@"\nexit {status}\n')
        (folder / name).chmod(0o755)
    done = run("env", f"PATH={folder}:/usr/bin:/bin", "sh", "-c", *REMOVALS[package], check=False)
    return done.returncode, done.stdout


@pytest.mark.parametrize("package", REMOVALS)
def test_removal_releases_unless_another_daemon_runs(package: str, runtime_dir: Path,
                                                     tmp_path: Path) -> None:
    status, calls = remove(package, tmp_path)
    assert status == 0 and "vfplugd --release-all" in calls
    with (runtime_dir / "runtime.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        status, calls = remove(package, tmp_path, release_status=1)
    assert status == 0 and "vfplugd" not in calls


@pytest.mark.parametrize("package", REMOVALS)
def test_failed_removal_leaves_the_service_enabled(package: str, runtime_dir: Path,
                                                   tmp_path: Path) -> None:
    status, calls = remove(package, tmp_path, release_status=1)
    assert status == 1 and "disable" not in calls


def test_an_rpm_upgrade_restarts_the_service_without_its_socket(tmp_path: Path) -> None:
    (tmp_path / "systemctl").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "systemctl").chmod(0o755)
    calls = [run("env", f"PATH={tmp_path}", "/bin/sh", "-c",
                 SPEC.split(f"%{name}\n")[1].split("\n%")[0], name, "1").stdout
             for name in ("preun", "postun")]
    assert calls == ["", "daemon-reload\ntry-restart vfplug.service\n"]


def test_purge_spares_the_files_of_another_daemon(tmp_path: Path) -> None:
    folders = [tmp_path / "run/vfplug", tmp_path / "var/lib/vfplug"]
    purge = ["env", f"DPKG_ROOT={tmp_path}", "sh", PACKAGING / "debian/postrm", "purge"]
    for folder in folders:
        folder.mkdir(parents=True)
    with (folders[0] / "runtime.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run(*purge)
    assert all(folder.exists() for folder in folders)
    run(*purge)
    assert not any(folder.exists() for folder in folders)


@pytest.mark.parametrize("variables, maintainer", [
    ([], f"root <root@{os.uname().nodename}>"),
    (["DEBFULLNAME=a/b & $c", "DEBEMAIL=d@localhost", "EMAIL=e"], "a/b & $c <d@localhost>"),
    (["DEBEMAIL=a <d@localhost>"], "a <d@localhost>")])
def test_whoever_builds_the_debian_package_maintains_it(
        isolated: None, tmp_path: Path, variables: list[str], maintainer: str) -> None:
    (tmp_path / "packaging").symlink_to(PACKAGING)
    run("env", "-i", "-C", tmp_path, "PATH=/usr/bin:/bin", "SOURCE_DATE_EPOCH=86400", "TZ=UTC",
        *variables, "packaging/debian/prepare", "1.2.3")
    changelog = (tmp_path / "debian/changelog").read_text()
    assert changelog.startswith("vfplug (1.2.3) ")
    assert changelog.endswith(f"\n -- {maintainer}  Fri, 02 Jan 1970 00:00:00 +0000\n")
    assert (tmp_path / "debian/control").read_text().startswith(
        f"Source: vfplug\nMaintainer: {maintainer}\nSection: ")


def test_the_packaging_and_the_changelog_have_the_programs_version() -> None:
    version, = re.findall(r'VFPLUG_VERSION "(.*)"', (ROOT / "include/vfplug.h").read_text())
    assert re.findall(r"^Version: +(.*)", SPEC, re.M) == [version]
    assert re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[0] == version
    for name in "helm/values.yaml", "kubernetes/daemonset.yaml":
        assert f"image: localhost/vfplug:{version}\n" in (PACKAGING / name).read_text()
