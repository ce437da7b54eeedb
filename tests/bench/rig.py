# SPDX-License-Identifier: Apache-2.0
"""Many namespaces and links, made quickly, and programs timed from start to exit."""
import json
import os
import random
import resource
import secrets
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterable, Iterator, Optional, Sequence

from harness.bpf import CLONE_NEWNET, LIBC, checked
from harness.daemon import Daemon
from harness.net import Json
from harness.shell import run, wait_for

MS_BIND, MNT_DETACH = 4096, 2
QUIET_SECONDS = 0.06
# Whole ticks at 100, 250, 300 and 1,000 Hz.
TICKS_SECONDS = 0.02


def batch(commands: Iterable[str], netns: Optional[str] = None) -> None:
    run("ip", *(["-n", netns] if netns else []), "-batch", "-", stdin="\n".join(commands),
        timeout=900)


@contextmanager
def namespaces(names: Sequence[str]) -> Iterator[Sequence[str]]:
    """Named ones. `ip netns add` would take a process for each."""
    paths = [Path("/run/netns", name) for name in names]
    Path("/run/netns").mkdir(exist_ok=True)
    try:
        with open("/proc/thread-self/ns/net") as home:
            for path in paths:
                path.touch(exist_ok=False)
                checked(LIBC.unshare(CLONE_NEWNET))
                try:
                    checked(LIBC.mount(b"/proc/thread-self/ns/net", bytes(path), None, MS_BIND,
                                       None))
                finally:
                    checked(LIBC.setns(home.fileno(), CLONE_NEWNET))
        yield names
    finally:
        for path in paths:
            LIBC.umount2(bytes(path), MNT_DETACH)
            path.unlink(missing_ok=True)


@contextmanager
def veths(prefix: str, count: int, netns: Optional[str] = None) -> Iterator[list[str]]:
    """Their peers are up, in a namespace of their own, and they go with it."""
    names = [f"{prefix}{index}" for index in range(count)]
    with namespaces([f"{prefix}-peers"]) as (peers,):
        batch((f"link add {name} type veth peer name {name} netns {peers}" for name in names),
              netns)
        batch((f"link set {name} addrgenmode none group 7 up" for name in names), peers)
        try:
            yield names
        finally:
            batch(["link delete group 7"], peers)


def timed(words: Sequence[str], stdin: Json, environment: Optional[dict[str, str]] = None) -> float:
    """Milliseconds from the start of a program to its exit, which must be a success."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
        json.dump(stdin, given)
        given.seek(0)
        files = [(os.POSIX_SPAWN_DUP2, file.fileno(), number)
                 for number, file in enumerate((given, printed, printed))]
        start = time.perf_counter()
        pid = os.posix_spawn(words[0], list(words), environment or {}, file_actions=files)
        status = os.waitpid(pid, 0)[1]
        taken = time.perf_counter() - start
        printed.seek(0)
        assert status == 0, f"{words} failed: {printed.read()}"
    return taken * 1000


class Container:
    """A process in a named namespace, as a runtime would describe it to a hook."""

    def __init__(self, daemon: Daemon, netns: str, annotations: dict[str, str]) -> None:
        self.daemon = daemon
        self.process = subprocess.Popen(["nsenter", f"--net=/run/netns/{netns}", "sh", "-c",
                                         "echo; exec cat"],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout and self.process.stdout.readline()
        self.state: Json = {"ociVersion": "1.0.2", "id": secrets.token_hex(32), "bundle": "/bundle",
                            "status": "creating", "pid": self.process.pid,
                            "annotations": annotations}

    def hook(self, stage: str) -> float:
        return timed([str(self.daemon.build / "vfplug-hook"), "--engine", "runc", "--runtime-dir",
                      str(self.daemon.runtime_dir), stage], self.state)

    def close(self) -> None:
        with self.process:
            self.process.kill()


def cpu_seconds(daemon: Daemon) -> float:
    """Of all its threads, also those that have ended."""
    assert daemon.process
    return time.clock_gettime((~daemon.process.pid << 3) | 2)


def wait_quiet(daemon: Daemon) -> None:
    """So that what the daemon does after one sample is not charged to the next."""
    def is_quiet() -> bool:
        before = cpu_seconds(daemon)
        time.sleep(QUIET_SECONDS)
        return cpu_seconds(daemon) - before < QUIET_SECONDS / 200
    wait_for(is_quiet, "the daemon to be idle", timeout=600, interval=0)
    # A move ends on a timer tick, and how long the next one takes depends on its place in the tick.
    time.sleep(random.uniform(0, TICKS_SECONDS))


def resident_mib(daemon: Daemon) -> float:
    assert daemon.process
    pages = int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20


class DaemonInside(Daemon):
    """Its host is a named namespace, with a sysfs and a bpffs of its own."""

    def __init__(self, build: Path, netns: str) -> None:
        super().__init__(build)
        self.netns = netns

    def words(self) -> list[str]:
        return ["ip", "netns", "exec", self.netns, "sh", "-c",
                'mount -t bpf bpf /sys/fs/bpf && exec "$@"', "sh", *super().words()]


@contextmanager
def running(build: Path, netns: Optional[str] = None) -> Iterator[Daemon]:
    """Not started yet. Its log, with a line for each attach, is shown only after a failure."""
    programs = tempfile.TemporaryDirectory()
    daemon = DaemonInside(build, netns) if netns else Daemon(build)
    try:
        # As if installed: the guest would start them over 9p, and the other tools from its disk.
        for program in ("vfplugd", "vfplugctl", "vfplug-hook"):
            shutil.copy(build / program, programs.name)
        daemon.build = Path(programs.name)
        yield daemon
        daemon.log_file.write_text("")
    finally:
        daemon.close()
        programs.cleanup()
