# SPDX-License-Identifier: Apache-2.0
"""A vfplugd of the test's own, with its directories."""
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

from harness.net import Json
from harness.shell import run, wait_for

ROOT = Path(__file__).resolve().parents[2]
# A build with the fault hooks; `make check` names the one with the sanitizers too.
BUILD = ROOT / os.environ.get("VFPLUG_BUILD", "build/faults")
# The build that is shipped, with neither.
RELEASE = BUILD.parent if BUILD.name in ("faults", "checked", "tsan") else BUILD
# The commits of the earlier releases.
RELEASES = re.findall(r"^[0-9a-f]{40}$", (ROOT / "tests/releases").read_text(), re.M)
SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.M)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def scrape(path: Path) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(path))
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        with connection.makefile("rb") as stream:
            head, _, body = stream.read().partition(b"\r\n\r\n")
    assert b" 200 " in head.splitlines()[0], head
    return body.decode()


def sample(text: str, name: str, **labels: str) -> Optional[float]:
    """The value of the one series that has these labels, or None."""
    found = [float(value) for family, pairs, value in SAMPLE.findall(text)
             if family == name and labels.items() <= dict(LABEL.findall(pairs)).items()]
    assert len(found) <= 1, f"{name} {labels} is not one series"
    return found[0] if found else None


class Client:
    """Talks to the daemon behind a runtime directory."""

    def __init__(self, runtime_dir: Path, build: Path = BUILD) -> None:
        self.runtime_dir = runtime_dir
        self.build = build

    def ctl_words(self, *words: object) -> list[str]:
        return [str(word) for word in
                (self.build / "vfplugctl", "--runtime-dir", self.runtime_dir, *words)]

    def ctl(self, *words: object, check: bool = True) -> "subprocess.CompletedProcess[str]":
        return run(*self.ctl_words(*words), check=check)

    def attach(self, netns: str, *labels: str,
               check: bool = True) -> "subprocess.CompletedProcess[str]":
        """Attaches a named namespace as _local/NETNS. Labels are KEY=VALUE."""
        return self.ctl("attach", "--netns", f"/run/netns/{netns}", "--name", netns,
                        *(f"--label={label}" for label in labels), check=check)

    def status(self) -> Json:
        result: Json = json.loads(self.ctl("status", "--json").stdout)
        return result

    def devices(self) -> dict[str, Json]:
        return {device["id"]: device for device in self.status()["devices"]}

    def workloads(self) -> dict[str, Json]:
        return {workload["name"]: workload for workload in self.status()["workloads"]}

    def wait_device(self, device: str, state: str, timeout: float = 30) -> Json:
        def reached() -> Optional[Json]:
            found = self.devices().get(device, {})
            return found if found.get("state") == state else None
        return wait_for(reached, f"{device} to be {state}", timeout)

    def wait_workload(self, name: str, state: str, timeout: float = 30) -> Json:
        def reached() -> Optional[Json]:
            found = self.workloads().get(name, {})
            return found if found.get("state") == state else None
        return wait_for(reached, f"{name} to be {state}", timeout)

    def wait_all_free(self, count: int, timeout: float = 30) -> None:
        wait_for(lambda: [device["state"] for device in self.devices().values()]
                 == ["free"] * count, f"{count} free devices", timeout)

    def metrics(self) -> str:
        return scrape(self.runtime_dir / "metrics.sock")

    def set_faults(self, *lines: str) -> None:
        """daemon/attach/faults.h has the lines. None clears them."""
        fresh = self.runtime_dir / "faults.new"
        fresh.write_text("\n".join(lines))
        fresh.rename(self.runtime_dir / "faults")


class Daemon(Client):
    def __init__(self, build: Path = BUILD) -> None:
        # Under /run for a tmpfs, and for socket paths that are short enough.
        self.home = Path(tempfile.mkdtemp(prefix="vfplug-test-", dir="/run"))
        super().__init__(self.home / "run", build)
        self.config_file = self.home / "vfplug.yaml"
        self.state_dir = self.home / "state"
        self.bpf_dir = Path("/sys/fs/bpf") / self.home.name
        self.log_file = self.home / "log"
        self.log_file.touch()
        self.arguments: list[str] = []
        self.process: Optional[subprocess.Popen[bytes]] = None

    def configure(self, config: Json) -> None:
        """Writes the config. TCP metrics and NRI are off unless it has those sections, and so are
        the RDMA probes in the lab, which takes seconds to load them."""
        quiet: Json = {"metrics": {"listen": []}, "sources": {"nri": False}}
        if Path("/run/lab").is_dir():
            quiet["metrics"]["rdmaTracing"] = False
        self.config_file.write_text(json.dumps({**quiet, **config}, indent=1))

    def words(self) -> list[str]:
        return [str(word) for word in (
            self.build / "vfplugd", "--config", self.config_file, "--runtime-dir",
            self.runtime_dir, "--state-dir", self.state_dir, "--bpf-dir", self.bpf_dir,
            *self.arguments)]

    def start(self, config: Optional[Json] = None) -> None:
        """Returns when the daemon has told the service manager, played here, that it is ready."""
        if config is not None:
            self.configure(config)
        notify = self.home / "notify"
        notify.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, \
                self.log_file.open("ab") as log:
            manager.bind(str(notify))
            manager.settimeout(0.2)
            process = self.process = subprocess.Popen(
                self.words(), stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={**os.environ, "NOTIFY_SOCKET": str(notify)})

            def ready() -> bool:
                try:
                    return b"READY=1" in manager.recv(4096)
                except TimeoutError:
                    assert process.poll() is None, f"vfplugd ended:\n{self.log()}"
                    return False
            wait_for(ready, "vfplugd to be ready", timeout=90, interval=0)

    def start_release(self, programs: Path, config: Json) -> None:
        """Starts an earlier release's daemon, whose programs are then the build."""
        def started() -> bool:
            try:
                self.start(config)
            except AssertionError:
                # 6adf39c gives up if an earlier test's namespace goes away during its first scan.
                if "the list changed" not in self.log().splitlines()[-1]:
                    raise
                return False
            return True
        self.build = programs
        wait_for(started, "the release to start")

    def wait_exit(self) -> int:
        assert self.process
        code = self.process.wait(timeout=60)
        self.process = None
        return code

    def stop(self) -> None:
        """A leak or a race that a sanitizer saw shows here, in the exit status."""
        assert self.process
        self.process.send_signal(signal.SIGTERM)
        assert self.wait_exit() == 0, self.log()

    def kill(self) -> None:
        assert self.process
        self.process.kill()
        self.wait_exit()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """The daemon sees nothing of the block until that has ended."""
        process = self.process
        assert process
        threads = Path(f"/proc/{process.pid}/task")
        process.send_signal(signal.SIGSTOP)
        try:
            wait_for(lambda: all("T (stopped)" in status.read_text()
                                 for status in threads.glob("*/status")), "the stop")
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def leases(self) -> list[Path]:
        return sorted((self.runtime_dir / "leases").glob("*.json"))

    def close(self) -> None:
        try:
            if self.process:
                self.process.send_signal(signal.SIGCONT)
                self.stop()
        finally:
            if self.process:
                self.kill()
            print(self.log())
            shutil.rmtree(self.bpf_dir, ignore_errors=True)
            shutil.rmtree(self.home, ignore_errors=True)


def fault_points(build: Path = BUILD) -> list[str]:
    """Every step boundary of an attach and a release, from the daemon's own list of steps."""
    return run("env", "VFPLUG_LIST_FAULT_POINTS=1", build / "vfplugd").stdout.split()
