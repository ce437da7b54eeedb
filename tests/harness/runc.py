# SPDX-License-Identifier: Apache-2.0
"""Containers under runc, from a busybox root, with vfplug-hook in their config.json."""
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Optional

from harness.daemon import Client
from harness.net import Json
from harness.shell import run, wait_for

# As a container's `network`: the namespace that runc runs in.
HOST = "host"
IDLE = "exec sleep 600"


def write_busybox_root(root: Path) -> None:
    busybox = shutil.which("busybox")
    assert busybox, "busybox-static is not installed"
    (root / "bin").mkdir(parents=True)
    shutil.copy(busybox, root / "bin")
    for applet in ("sh", "ip", "ping", "sleep", "cat"):
        (root / "bin" / applet).symlink_to("busybox")


class Runc:
    """Runs containers whose hook talks to one daemon, and deletes those that are left."""

    def __init__(self, daemon: Client) -> None:
        self.daemon = daemon
        self.home = Path(tempfile.mkdtemp(prefix="vfplug-runc-", dir="/run"))
        self.rootfs = self.home / "rootfs"
        write_busybox_root(self.rootfs)

    def words(self, *words: object) -> list[str]:
        return [str(word) for word in ("runc", "--root", self.home / "state", *words)]

    def _hook(self, stage: str) -> list[Json]:
        return [{"path": str(self.daemon.build / "vfplug-hook"), "timeout": 100,
                 "args": ["vfplug-hook", "--engine", "runc", "--runtime-dir",
                          str(self.daemon.runtime_dir), stage]}]

    def bundle(self, name: str, script: str = IDLE, annotations: Optional[dict[str, str]] = None,
               network: Optional[str] = None) -> Path:
        """Its path is like podman's, so precreate finds the id if the name has 64 hex digits."""
        namespaces = [{"type": "pid"}, {"type": "mount"}]
        if network != HOST:
            namespaces.append({"type": "network", **({"path": network} if network else {})})
        capabilities = {kind: ["CAP_NET_RAW"] for kind in ("bounding", "effective", "permitted")}
        bundle = self.home / "bundles" / name / "userdata"
        bundle.mkdir(parents=True, exist_ok=True)
        (bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": str(self.rootfs)},
            "process": {"args": ["sh", "-c", script], "cwd": "/", "env": ["PATH=/bin"],
                        "user": {"uid": 0, "gid": 0}, "capabilities": capabilities},
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                       {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
            "annotations": annotations or {},
            "hooks": {stage: self._hook(stage) for stage in ("createRuntime", "poststop")},
            # Control groups are shared with every other sandbox on the machine.
            "linux": {"namespaces": namespaces, "cgroupsPath": f"{self.home.name}-{name}"},
        }))
        return bundle

    def precreate(self, bundle: Path) -> Json:
        """Passes config.json through the hook, as podman does, and gives the new one."""
        file = bundle / "config.json"
        file.write_text(run("env", "-C", bundle, self.daemon.build / "vfplug-hook", "--engine",
                            "podman", "--runtime-dir", self.daemon.runtime_dir, "precreate",
                            stdin=file.read_text()).stdout)
        spec: Json = json.loads(file.read_text())
        return spec

    def run_bundle(self, bundle: Path, check: bool = True) -> "subprocess.CompletedProcess[str]":
        return run(*self.words("run", "--bundle", bundle, bundle.parent.name), check=check)

    def start_bundle(self, bundle: Path) -> None:
        words = self.words("run", "--detach", "--bundle", bundle, bundle.parent.name)
        # The container inherits this, so a pipe would never end.
        with (bundle / "output").open("w") as output:
            result = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                    timeout=120)
        assert result.returncode == 0, (bundle / "output").read_text()

    def run(self, name: str, script: str, annotations: Optional[dict[str, str]] = None,
            network: Optional[str] = None,
            check: bool = True) -> "subprocess.CompletedProcess[str]":
        """Runs a script to its end, and then poststop. `network` is HOST, or a path to join."""
        return self.run_bundle(self.bundle(name, script, annotations, network), check)

    def start(self, name: str, annotations: Optional[dict[str, str]] = None,
              network: Optional[str] = None) -> None:
        """Starts a container that idles."""
        self.start_bundle(self.bundle(name, IDLE, annotations, network))

    def state(self, name: str) -> Json:
        state: Json = json.loads(run(*self.words("state", name)).stdout)
        return state

    def netns(self, name: str) -> str:
        return f"/proc/{self.state(name)['pid']}/ns/net"

    def link_names(self, name: str) -> list[str]:
        """Those in a running container, but loopback."""
        shown = run("nsenter", f"--net={self.netns(name)}", "ip", "-j", "link").stdout
        return sorted(link["ifname"] for link in json.loads(shown) if link["ifname"] != "lo")

    def kill(self, name: str) -> None:
        """Ends its process. runc runs no hook for that."""
        run(*self.words("kill", name, "KILL"))
        wait_for(lambda: str(self.state(name)["status"]) == "stopped", f"{name} to stop")

    def delete(self, name: str) -> None:
        """Ends it if need be, and runs poststop."""
        run(*self.words("delete", "--force", name))

    def names(self) -> list[str]:
        return run(*self.words("list", "--quiet")).stdout.split()

    def close(self) -> None:
        try:
            for name in self.names():
                self.delete(name)
        finally:
            shutil.rmtree(self.home)
