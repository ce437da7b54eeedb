# SPDX-License-Identifier: Apache-2.0
"""Completion of vfplugctl, in the real shells."""
import os
import pty
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import veth
from harness.daemon import ROOT, Daemon
from harness.net import Namespaces
from harness.shell import wait_for

FILES = ROOT / "packaging/completion"
SHELLS = {"bash": (["bash", "--norc", "-i"], f"source {FILES}/vfplugctl.bash"),
          "zsh": (["zsh", "-f", "-i"], "fpath+=(~); autoload compinit; compinit -u -D")}


def completed(shell: str, daemon: Daemon, home: Path, lines: list[str]) -> list[str]:
    """Types each line, which has a tab in it, and then has the shell write down its words."""
    words, set_up = SHELLS[shell]
    shutil.copy(FILES / "vfplugctl.zsh", home / "_vfplugctl")
    keys = [set_up, *(f"vfplugctl --runtime-dir {daemon.runtime_dir} {line} >>typed\x01echo "
                      for line in lines), "exit", ""]
    ours, theirs = pty.openpty()
    # LeakSanitizer's tracer can hang in a program that zsh has started.
    environment = {"PATH": f"{home}:{daemon.build}:{os.environ['PATH']}", "HOME": str(home),
                   "TERM": "xterm", "COLUMNS": "200", "LINES": "50",
                   "ASAN_OPTIONS": "detect_leaks=0"}
    with subprocess.Popen(["setsid", "--ctty", *words], stdin=theirs, stdout=theirs, stderr=theirs,
                          cwd=home, env=environment) as process:
        def has_ended() -> bool:
            while select.select([ours], [], [], 0)[0]:
                print(os.read(ours, 65536))
            return process.poll() is not None

        os.write(ours, "\n".join(keys).encode())
        try:
            wait_for(has_ended, f"{shell} to exit")
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)
    return [line.split(maxsplit=3)[3] for line in (home / "typed").read_text().splitlines()]


@pytest.mark.parametrize("shell", SHELLS)
def test_commands_options_and_names_are_completed(shell: str, daemon: Daemon, wire: veth.Wire,
                                                  namespaces: Namespaces, tmp_path: Path) -> None:
    wire.plug()
    daemon.start(veth.config())
    daemon.attach(namespaces.add("trainer"), "net=fast")
    (tmp_path / "mine.yaml").touch()

    assert completed(shell, daemon, tmp_path, [
        "adm\t", "explain --cp\t", "cordon fa\t", "repair de\t", "detach _\t", "check mi\t",
        "log-l\tde\t", "reload --d\t", "self\t--po\t\t", "dia\t_\t",
    ]) == ["admission-policy", "explain --cpus", "cordon fast", "repair dev0",
           "detach _local/trainer", "check mine.yaml", "log-level debug", "reload --dry-run",
           "selftest --pool fast", "diagnose _local/trainer"]


@pytest.mark.parametrize("shell", SHELLS)
def test_pci_address_is_completed_and_only_names_that_fit(shell: str, daemon: Daemon,
                                                          wire: veth.Wire, tmp_path: Path) -> None:
    wire.plug()
    daemon.start(veth.config(sources={"nri": {"socket": str(daemon.home / "nri.sock")}}))
    # A veth has no PCI address, so it is given one on the way.
    wrapper = tmp_path / "vfplugctl"
    wrapper.write_text(f'#!/bin/sh\n{daemon.build}/vfplugctl "$@" | sed s/dev0/0000:41:10.2/\n')
    wrapper.chmod(0o755)

    assert completed(shell, daemon, tmp_path, [
        "repair 00\t", "repair 0000:\t", "cordon 0000:41:1\t", "repair fa\t", "cordon nr\t",
    ]) == ["repair 0000:41:10.2", "repair 0000:41:10.2", "cordon 0000:41:10.2", "repair fa",
           "cordon nr"]
