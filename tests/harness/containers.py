# SPDX-License-Identifier: Apache-2.0
"""Containers of podman or Docker in the lab's guest."""
import contextlib
import subprocess
from pathlib import Path
from typing import Iterator

from harness.shell import run, wait_for

IMAGE = "localhost/busybox:lab"
# A first process that shows the links that it finds, and stays until it is told to stop.
SHOW_AND_STAY = ("sh", "-c", "ip -o address; ip -o link; trap exit TERM; echo shown; "
                             "sleep 3600 & wait")
DROP_IN = Path("/etc/containers/containers.conf.d/50-vfplug.conf")
SHOW = ("sh", "-c", "ip -o address; ip -o link")


class Engine:
    """Removes the containers and pods that it made."""

    def __init__(self, program: str) -> None:
        self.program = program
        self.containers: list[str] = []
        self.pods: list[str] = []
        run("lab-load-image", program)

    def __call__(self, *words: object, check: bool = True) -> "subprocess.CompletedProcess[str]":
        return run(self.program, *words, check=check)

    def version(self) -> tuple[int, ...]:
        """The major and minor version of what runs the containers."""
        side = "Client" if self.program == "podman" else "Server"
        text = self("version", "--format={{." + side + ".Version}}").stdout
        return tuple(int(number) for number in text.split(".")[:2])

    def make(self, verb: str, name: str, *options: str, command: tuple[str, ...] = SHOW,
             check: bool = True) -> "subprocess.CompletedProcess[str]":
        """The verb is `run` or `create`."""
        self.containers.append(name)
        return self(verb, "--name", name, *options, IMAGE, *command, check=check)

    def add_pod(self, name: str, *options: str) -> None:
        self.pods.append(name)
        self("pod", "create", "--name", name, *options)

    def netns(self, name: str) -> Path:
        return Path("/proc", self("inspect", "--format={{.State.Pid}}", name).stdout.strip(),
                    "ns/net")

    def shown(self, name: str) -> str:
        """What SHOW_AND_STAY found."""
        def finished() -> str:
            log = self("logs", name).stdout
            return log if "shown" in log else ""
        return wait_for(finished, f"{name} to show its links")

    def close(self) -> None:
        at_once = ["--force", "--time=0"] if self.program == "podman" else ["--force"]
        if self.pods:
            self("pod", "rm", *at_once, *self.pods, check=False)
        if self.containers:
            self("rm", *at_once, *self.containers, check=False)
        self.pods, self.containers = [], []


@contextlib.contextmanager
def podman_precreate() -> Iterator[None]:
    """Has podman run the installed precreate hook, in the way that docs/containers.md gives."""
    DROP_IN.parent.mkdir(exist_ok=True)
    DROP_IN.symlink_to("/usr/local/share/vfplug/containers.conf")
    try:
        yield
    finally:
        DROP_IN.unlink()


def local_policy(name: str, /, **interface: object) -> dict[str, object]:
    """A policy for the label net=NAME outside Kubernetes, with one interface."""
    return {"name": name, "match": {"namespaces": ["_local"], "matchLabels": {"net": name}},
            "interfaces": [interface]}
