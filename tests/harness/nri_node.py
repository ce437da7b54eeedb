# SPDX-License-Identifier: Apache-2.0
"""A Kubernetes node in small: the daemon, veth devices, host-local and a played runtime."""
import json
import os
import secrets
import subprocess
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Optional, Sequence

from harness import veth
from harness.daemon import Daemon
from harness.net import Json, Namespaces, addresses, fingerprint, links
from harness.nri import Adjustment, Pod, Runtime
from harness.shell import wait_for

FAST = {"net": "fast"}


def interfaces(pod: Pod) -> dict[str, list[str]]:
    """The pod's links and their addresses, from the kernel."""
    return {name: addresses(link) for name, link in links(pod.netns).items()}


def end(process: "subprocess.Popen[str]") -> None:
    with process:
        process.kill()


class Hook:
    """A running OCI hook."""

    def __init__(self, path: str, args: Sequence[str], state: Json) -> None:
        self.process = subprocess.Popen(args, executable=path, text=True, stdin=subprocess.PIPE,
                                        stderr=subprocess.PIPE)
        assert self.process.stdin
        with self.process.stdin as stdin:
            json.dump(state, stdin)

    def is_listening(self) -> bool:
        """Whether it sleeps with a socket open. It must not have ended."""
        assert self.process.poll() is None, f"the hook ended: {self.result()}"
        home = Path(f"/proc/{self.process.pid}")
        with suppress(FileNotFoundError):
            return (any(os.readlink(fd).startswith("socket:") for fd in (home / "fd").iterdir())
                    and "State:\tS" in (home / "status").read_text())
        return False

    def result(self, timeout: float = 30) -> tuple[int, str]:
        assert self.process.stderr
        return self.process.wait(timeout), self.process.stderr.read()


class Node:
    def __init__(self, daemon: Daemon, wire: veth.Wire, namespaces: Namespaces) -> None:
        self.daemon = daemon
        self.wire = wire
        self.namespaces = namespaces
        self.runtime = Runtime(daemon.home / "nri" / "nri.sock")
        self.baselines: dict[str, Json] = {}
        self.processes = ExitStack()

    def config(self, policy: str = "fast", **settings: object) -> Json:
        ipam = {"type": "host-local", "dataDir": str(self.daemon.home / "ipam"),
                "ranges": [[{"subnet": "192.0.2.0/24"}]]}
        return veth.config(veth.policy(policy, ipam=ipam),
                           sources={"nri": {"socket": str(self.runtime.path)}}, **settings)

    def plug(self, count: int) -> None:
        # A waiting pod could get a device before its baseline is read.
        with self.daemon.frozen() if self.daemon.process else nullcontext():
            self.baselines.update({name: fingerprint(name) for name in self.wire.plug_many(count)})

    def start(self, devices: int = 2, running: Sequence[Pod] = (), empty: Sequence[Pod] = (),
              **settings: object) -> None:
        self.plug(devices)
        self.daemon.start(self.config("fast", **settings))
        self.runtime.start(running, empty)

    def pod(self, name: str, labels: Optional[dict[str, str]] = None) -> Pod:
        """Makes the namespace, and tells nobody. By default the pod matches the policy."""
        return Pod(name, f"/run/netns/{self.namespaces.add(name)}",
                   FAST if labels is None else labels)

    def ready_pod(self, name: str) -> Pod:
        pod = self.pod(name)
        self.runtime.run_pod(pod)
        self.daemon.wait_workload(pod.title, "ready")
        return pod

    def container(self, pod: Pod, annotations: Optional[dict[str, str]] = None) -> Json:
        """Starts a process in the pod, and gives the OCI state that its hooks would read."""
        process = subprocess.Popen(["nsenter", f"--net={pod.netns_path}", "sh", "-c",
                                    "echo; exec cat"],
                                   text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.processes.callback(end, process)
        assert process.stdout and process.stdout.readline()
        return {"ociVersion": "1.0.2", "id": secrets.token_hex(32), "status": "creating",
                "pid": process.pid, "bundle": "/nonexistent", "annotations": annotations or {}}

    def hook(self, path: str, args: Sequence[str], state: Json) -> Hook:
        hook = Hook(path, args, state)
        self.processes.callback(end, hook.process)
        return hook

    def injected_hook(self, pod: Pod, adjustment: Adjustment) -> Hook:
        entry, = adjustment.hooks
        state = self.container(pod, {"io.kubernetes.cri.container-type": "container"})
        return self.hook(entry.text(1), entry.texts(2), state)

    def installed_hook(self, state: Json) -> Hook:
        """Runs the command line of the hooks.d file."""
        return self.hook(str(self.daemon.build / "vfplug-hook"),
                         ["vfplug-hook", "--engine", "oci", "--runtime-dir",
                          str(self.daemon.runtime_dir), "auto"], state)

    def assert_held(self, hook: Hook) -> None:
        wait_for(hook.is_listening, "the hook to ask the daemon")
        # Once the daemon has answered a later request, it has read the hook's.
        self.daemon.status()
        wait_for(hook.is_listening, "the hook to go on waiting")

    def wait_paused(self) -> None:
        wait_for((self.daemon.runtime_dir / "paused").exists, "the daemon to pause")

    def leased(self) -> list[str]:
        """The addresses in host-local's store."""
        return sorted(f"{file.name}/24" for file in self.daemon.home.glob("ipam/*/192.*"))

    def assert_served(self, *pods: Pod) -> None:
        """Each has one device and one address, and nothing else is taken."""
        found = [interfaces(pod) for pod in pods]
        assert [{name: len(held) for name, held in each.items()} for each in found] \
            == [{"net1": 1}] * len(pods)
        assert self.leased() == sorted(each["net1"][0] for each in found)
        assert len(links()) == len(self.baselines) - len(pods)

    def wait_clean(self) -> None:
        self.daemon.wait_all_free(len(self.baselines))
        assert {name: fingerprint(name) for name in links()} == self.baselines
        assert self.leased() == []
        assert self.daemon.leases() == []

    def close(self) -> None:
        (self.daemon.runtime_dir / "faults").unlink(missing_ok=True)
        self.processes.close()
        self.runtime.stop()
