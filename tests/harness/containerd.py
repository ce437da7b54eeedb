# SPDX-License-Identifier: Apache-2.0
"""A real containerd 2 in the sandbox, driven over CRI as a kubelet drives it."""
import dataclasses
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Optional

from harness.cni import ANNOTATIONS
from harness.daemon import ROOT, Daemon
from harness.image import write_archive
from harness.kubelet_wire import Client
from harness.net import Json
from harness.nri_wire import Message, Refused, field, pairs
from harness.runc import write_busybox_root
from harness.shell import run, wait_for

IMAGE = "localhost/busybox:test"
CONTAINER_NAMESPACE, NODE_NAMESPACE = 1, 2
OWN_PROCESSES = field(2, CONTAINER_NAMESPACE)
# containerd's defaults: the sandbox has a /run of its own.
SOCKET = Path("/run/containerd/containerd.sock")
NRI_SOCKET = Path("/run/nri/nri.sock")
CONFIG = """\
version = 3
root = "{home}/root"
disabled_plugins = {disabled}
[plugins."io.containerd.cri.v1.images"]
snapshotter = "native"
pinned_images = {{ sandbox = "{image}" }}
[plugins."io.containerd.cri.v1.runtime"]
disable_apparmor = true
restrict_oom_score_adj = true
cdi_spec_dirs = ["{home}/cdi"]
[plugins."io.containerd.cri.v1.runtime".cni]
bin_dirs = ["/usr/lib/cni", "{home}/bin"]
conf_dir = "{home}/cni"
setup_serially = true
[plugins."io.containerd.image-verifier.v1.bindir"]
bin_dir = "{home}/none"
[plugins."io.containerd.nri.v1.nri"]
plugin_path = "{home}/none"
plugin_config_path = "{home}/none"
plugin_request_timeout = "{timeout}"
"""
HANDLER = """\
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.{name}]
runtime_type = "io.containerd.runc.v2"
cni_conf_dir = "{folder}"
cni_max_conf_num = {count}
"""


@dataclasses.dataclass(frozen=True)
class Sandbox:
    name: str
    id: str
    config: bytes

    @property
    def title(self) -> str:
        return f"ml/{self.name}"


class Containerd:
    def __init__(self) -> None:
        self.bin = Path(run(ROOT / "tests/runtimes/containerd-path").stdout.strip(), "bin")
        self.home = Path(tempfile.mkdtemp(prefix="vfplug-containerd-", dir="/run"))
        self.environment = {**os.environ, "PATH": f"{self.bin}:{os.environ['PATH']}"}
        self.process: Optional[subprocess.Popen[bytes]] = None
        self.attempts = itertools.count()
        self.handlers = ""
        self.shows_log = True
        # The CNI library keeps its results here, whatever the config says.
        Path("/var/lib/cni").mkdir(exist_ok=True)
        run("mount", "-t", "tmpfs", "tmpfs", "/var/lib/cni")
        (self.home / "cni").mkdir()
        (self.home / "cni/10-pods.conflist").write_text(json.dumps({
            "cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
                "type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24"}]],
                "routes": [{"dst": "0.0.0.0/0"}]}}]}))
        write_busybox_root(self.home / "image/root")
        run("tar", "-C", self.home / "image/root", "-cf", self.home / "image/layer.tar", ".")
        self.archive = write_archive(self.home / "image/layer.tar", IMAGE,
                                     {"Env": ["PATH=/bin"], "Cmd": ["sleep", "600"]})

    def chain_plugin(self, daemon: Daemon) -> None:
        """Before the start. Has vfplug's CNI plugin follow the primary network's."""
        (self.home / "bin").mkdir()
        (self.home / "bin/vfplug").symlink_to(daemon.build / "vfplug-cni")
        file = self.home / "cni/10-pods.conflist"
        network = json.loads(file.read_text())
        network["plugins"].append({"type": "vfplug", "runtimeDir": str(daemon.runtime_dir),
                                   "capabilities": {ANNOTATIONS: True}})
        file.write_text(json.dumps(network))

    def add_handler(self, name: str, plugins: list[Json]) -> None:
        """Before the start. Its pods get eth1, eth2 and so on from these plugins, in turn."""
        folder = self.home / f"cni-{name}"
        shutil.copytree(self.home / "cni", folder)
        for index, plugin in enumerate(plugins):
            (folder / f"20-{index:03}.conflist").write_text(json.dumps(
                {"cniVersion": "1.0.0", "name": f"{name}-{index}", "plugins": [plugin]}))
        self.handlers += HANDLER.format(name=name, folder=folder, count=1 + len(plugins))

    def launch(self, cri: bool = True, nri_timeout: str = "60s") -> None:
        """By default a loaded machine does not get the plugin dropped."""
        disabled = ["io.containerd.internal.v1.opt"]
        (self.home / "config.toml").write_text(CONFIG.format(
            home=self.home, image=IMAGE, timeout=nri_timeout,
            disabled=json.dumps(disabled + ([] if cri else ["io.containerd.grpc.v1.cri"])))
            + self.handlers)
        with (self.home / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.bin / "containerd", "--config", self.home / "config.toml"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.environment)

    def start(self, nri_timeout: str = "60s") -> None:
        self.launch(True, nri_timeout)
        self.wait_answer("RuntimeService/ListPodSandbox")
        self.ctr("images", "import", "--local", "--snapshotter", "native", self.archive)
        self.wait_answer("ImageService/ImageStatus", field(1, field(1, IMAGE)), has=1)

    def start_without_cri(self) -> None:
        self.launch(cri=False)
        wait_for(lambda: "Server" in self.ctr("version", check=False), "containerd", 90)

    def wait_answer(self, method: str, request: bytes = b"", has: Optional[int] = None) -> None:
        def answers() -> bool:
            assert self.process and self.process.poll() is None, f"containerd ended:\n{self.log()}"
            with suppress(OSError, Refused):
                response = self.call(method, request)
                return has is None or has in response.chunks
            return False
        wait_for(answers, f"containerd to answer {method}", 90)

    def stop(self) -> None:
        """The pods run on."""
        if self.process:
            self.process.terminate()
            self.process.wait(60)
            self.process = None

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    def ctr(self, *words: object, check: bool = True) -> str:
        return run(self.bin / "ctr", "-n", "k8s.io", *words, check=check).stdout

    def tasks(self) -> list[str]:
        return sorted(self.ctr("tasks", "ls", "-q").split())

    def call(self, method: str, request: bytes = b"") -> Message:
        with closing(Client(SOCKET)) as client:
            client.peer.settimeout(120)
            return client.call(f"/runtime.v1.{method}", request)

    def run_pod(self, name: str, labels: dict[str, str],
                annotations: Optional[dict[str, str]] = None,
                host_network: bool = False, uid: str = "", handler: str = "") -> Sandbox:
        # Control groups are shared with every other sandbox on the machine.
        linux = field(1, f"/{self.home.name}") + field(
            2, field(1, field(1, NODE_NAMESPACE if host_network else 0) + OWN_PROCESSES))
        config = (field(1, field(1, name) + field(2, uid or f"uid-{name}") + field(3, "ml"))
                  + pairs(6, labels) + pairs(7, annotations or {}) + field(8, linux))
        request = field(1, config) + field(2, handler)
        return Sandbox(name, self.call("RuntimeService/RunPodSandbox", request).text(1), config)

    def create_container(self, pod: Sandbox, *cdi_devices: str) -> str:
        config = (field(1, field(1, "main") + field(2, next(self.attempts)))
                  + field(2, field(1, IMAGE))
                  + field(15, field(2, field(3, OWN_PROCESSES)))
                  + field(17, *(field(1, name) for name in cdi_devices)))
        return self.call("RuntimeService/CreateContainer",
                         field(1, pod.id) + field(2, config) + field(3, pod.config)).text(1)

    def start_container(self, pod: Sandbox, *cdi_devices: str) -> str:
        container = self.create_container(pod, *cdi_devices)
        self.call("RuntimeService/StartContainer", field(1, container))
        return container

    def remove_container(self, container: str) -> None:
        self.call("RuntimeService/RemoveContainer", field(1, container))

    def exec(self, container: str, script: str) -> str:
        result = self.call("RuntimeService/ExecSync",
                           field(1, container) + field(2, "sh", "-c", script) + field(3, 60))
        assert result.number(3) == 0, result.text(2)
        return result.text(1)

    def network_status(self, container: str) -> list[Json]:
        networks: list[Json] = json.loads(
            self.exec(container, "cat /run/vfplug/network-status.json"))
        return networks

    def pod_ids(self) -> list[str]:
        return sorted(pod.text(1) for pod in self.call("RuntimeService/ListPodSandbox").messages(1))

    def remove_pod(self, pod_id: str) -> None:
        self.call("RuntimeService/StopPodSandbox", field(1, pod_id))
        self.call("RuntimeService/RemovePodSandbox", field(1, pod_id))

    def remove_everything(self) -> None:
        """Also what CRI has lost track of, or cannot start with."""
        with suppress(OSError, Refused):
            for pod_id in self.pod_ids():
                self.remove_pod(pod_id)
        if not self.process or self.process.poll() is not None:
            self.start_without_cri()
        for task in self.tasks():
            self.ctr("tasks", "delete", "--force", task, check=False)

    def close(self) -> None:
        try:
            self.remove_everything()
        finally:
            self.stop()
            if self.shows_log:
                print(self.log()[-6000:])
            run("umount", "/var/lib/cni")
            for group in (*Path("/sys/fs/cgroup").glob(f"*/{self.home.name}"),
                          Path("/sys/fs/cgroup", self.home.name)):
                run("find", group, "-depth", "-type", "d", "-delete", check=False)
            for folder in (self.home, SOCKET.parent):
                shutil.rmtree(folder, ignore_errors=True)
