# SPDX-License-Identifier: Apache-2.0
"""podman containers that can run the guest's RDMA programs, as a user with no capabilities."""
import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.containers import Engine
from harness.net import Json
from harness.shell import wait_for

UNPRIVILEGED = ("--network=none", "--user=1000:1000", "--cap-drop=all",
                "--security-opt=no-new-privileges")
GUEST_PROGRAMS = ("--volume=/usr:/usr:ro", "--volume=/usr/lib:/lib:ro",
                  "--volume=/usr/lib64:/lib64:ro", "--env=PATH=/bin:/usr/bin",
                  "--volume=/etc/libibverbs.d:/etc/libibverbs.d:ro")
OPTIONS = (*UNPRIVILEGED, *GUEST_PROGRAMS)
PINGPONG_PORT = 18515


class Container:
    """A running container with the label net=LABEL."""

    def __init__(self, podman: Engine, name: str, label: str, *options: str) -> None:
        self.podman = podman
        self.name = name
        made = podman.make("run", name, "--detach", f"--label=net={label}", *OPTIONS, *options,
                           command=("sleep", "3600"))
        state = json.loads(Path("/run/crun", made.stdout.strip(), "status").read_text())
        self.proc = Path("/proc", str(state["pid"]))
        self.netns = self.proc / "ns/net"

    def environment(self) -> dict[str, str]:
        """That of its first process."""
        entries = (self.proc / "environ").read_text().rstrip("\0").split("\0")
        return dict(entry.split("=", 1) for entry in entries)

    def read(self, path: str) -> str:
        return (self.proc / "root" / path.lstrip("/")).read_text()

    def nodes(self) -> list[str]:
        return sorted(node.name for node in self.proc.glob("root/dev/infiniband/*"))

    def memlock(self) -> list[str]:
        """The soft and the hard limit."""
        return list(re.findall(r"Max locked memory +(\S+) +(\S+)",
                               (self.proc / "limits").read_text())[0])

    def shell(self, script: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
        return self.podman("exec", self.name, "sh", "-c", script, check=check)

    def cgroup_file(self, name: str) -> str:
        path = (self.proc / "cgroup").read_text().strip().removeprefix("0::/")
        return Path("/sys/fs/cgroup", path, name).read_text()

    def is_listening(self) -> bool:
        return any(f":{PINGPONG_PORT:04X} " in line and line.split()[3] == "0A"
                   for table in ("tcp", "tcp6")
                   for line in (self.proc / "net" / table).read_text().splitlines())

    def pingpong_script(self, gid: str, server: str = "") -> str:
        """`podman exec` lacks the variables of the precreate hook, so the device is written in."""
        device = self.environment()["NCCL_IB_HCA"].lstrip("=").split(":")[0]
        return rf"""
            index=$(ibv_devinfo -v -d {device} | sed -n 's/.*GID\[ *\([0-9]*\)\]:.*{gid},.*/\1/p')
            exec timeout 90 ibv_rc_pingpong -d {device} -g $index -n 20 {server}"""

    @contextmanager
    def serving(self, gid: str) -> Iterator["subprocess.Popen[str]"]:
        """Runs ibv_rc_pingpong's server, which has made its queue pair when the block starts."""
        with subprocess.Popen(["podman", "exec", self.name, "sh", "-c", self.pingpong_script(gid)],
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              text=True) as server:
            try:
                wait_for(lambda: server.poll() is not None or self.is_listening(),
                         f"{self.name} to listen", 60)
                assert server.poll() is None, server.communicate()[0]
                yield server
            finally:
                server.kill()


def pingpong(server: Container, server_ip: str, client: Container, client_ip: str) -> None:
    with server.serving(f"::ffff:{server_ip}") as serving:
        said = client.shell(client.pingpong_script(f"::ffff:{client_ip}", server_ip)).stdout
        assert re.search(rf"remote address: .* GID ::ffff:{server_ip}\n", said), said
        assert "20 iters" in said
        assert "20 iters" in serving.communicate(timeout=60)[0]


def interface_at(status: Json, address: str) -> Json:
    """The one interface in the daemon's status that has this address."""
    found: Json
    found, = [interface for workload in status["workloads"] for interface in workload["interfaces"]
              if f"{address}/24" in interface["addresses"]]
    return found


def workload_at(status: Json, address: str) -> str:
    """The name of the workload that has this address."""
    own = interface_at(status, address)
    return next(str(one["name"]) for one in status["workloads"] if own in one["interfaces"])
