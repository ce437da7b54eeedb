# SPDX-License-Identifier: Apache-2.0
"""vfplug as an operator has it: `make install`, and the systemd unit. For the lab's guest only."""
import json
import shutil
import time
from pathlib import Path
from typing import Optional

from harness.daemon import ROOT, Client
from harness.net import Json
from harness.shell import run

UNIT = "vfplug.service"
SOCKET_UNIT = "vfplug-metrics.socket"
GROUP = "vfplug"


class Service(Client):
    def __init__(self) -> None:
        super().__init__(Path("/run/vfplug"), Path("/usr/local/bin"))
        self.config_file = Path("/etc/vfplug/vfplug.yaml")
        self.state_dir = Path("/var/lib/vfplug")
        self.bpf_dir = Path("/sys/fs/bpf/vfplug")
        self.journal_start = time.time()

    def install(self) -> None:
        """Installs build/, which the host has built: the guest has no compiler."""
        assert Path("/run/lab").is_dir(), "run this through tests/lab/run"
        run("make", "-C", ROOT, "install")
        run("systemd-sysusers", "vfplug.conf")
        run("systemctl", "daemon-reload")

    def configure(self, config: Json) -> None:
        """Writes the config. What it leaves out has its default, so TCP metrics and NRI are on."""
        self.config_file.write_text(json.dumps(config, indent=1))

    def start(self, config: Optional[Json] = None) -> None:
        """Returns when the daemon is ready."""
        if config is not None:
            self.configure(config)
        run("systemctl", "start", UNIT)

    def stop(self) -> None:
        """The socket unit stays, so metrics() would start the service again."""
        run("systemctl", "stop", UNIT)
        assert self.show("Result") == "success", self.journal()

    def restart(self) -> None:
        run("systemctl", "restart", UNIT)

    def reload(self, config: Optional[Json] = None) -> None:
        if config is not None:
            self.configure(config)
        run("systemctl", "reload", UNIT)

    def show(self, name: str) -> str:
        """A property of the unit, such as MainPID."""
        return run("systemctl", "show", "--value", "--property", name, UNIT).stdout.strip()

    def leases(self) -> list[Path]:
        return sorted((self.runtime_dir / "leases").glob("*.json"))

    def mark_journal(self) -> None:
        """Makes journal() start here."""
        self.journal_start = time.time()

    def journal(self) -> str:
        """What the daemon has logged, and systemd about it, since the last mark or reset."""
        run("journalctl", "--sync")
        return run("journalctl", "--quiet", "--output=short-precise", "--no-hostname", "--unit",
                   UNIT, "--unit", SOCKET_UNIT, f"--since=@{self.journal_start:.6f}").stdout

    def reset(self) -> None:
        """Back to just installed, with every device given back. Prints the journal."""
        if self.leases():
            run("systemctl", "start", UNIT, check=False)
            self.ctl("detach", "--all", check=False)
        run("systemctl", "stop", SOCKET_UNIT, UNIT, check=False)
        for directory in (self.runtime_dir, self.state_dir, self.bpf_dir):
            shutil.rmtree(directory, ignore_errors=True)
        print(self.journal())
        self.mark_journal()

    def close(self) -> None:
        """Leaves nothing of vfplug in the guest."""
        try:
            self.reset()
        finally:
            run("make", "-C", ROOT, "uninstall")
            shutil.rmtree(self.config_file.parent, ignore_errors=True)
            run("groupdel", GROUP, check=False)
            run("systemctl", "daemon-reload")
            run("systemctl", "reset-failed", "vfplug*", check=False)
