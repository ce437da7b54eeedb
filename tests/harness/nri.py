# SPDX-License-Identifier: Apache-2.0
"""A container runtime that speaks NRI, played by the test."""
import dataclasses
import json
import secrets
import socket
from pathlib import Path
from typing import Optional, Sequence

from harness.net import Json
from harness.nri_wire import Connection, Message, field, pairs

POD_EVENTS = {"RunPodSandbox": 1, "StopPodSandbox": 2, "RemovePodSandbox": 3}
# The plugin is told of far more time than it gets, so an answer that waits for something which
# the test holds is a failure, and one that is merely slow is not.
TOLD_TIMEOUT_MSEC = 600_000
PATIENCE_SEC = 20


@dataclasses.dataclass(frozen=True)
class Pod:
    name: str
    netns_path: Optional[str]  # None: containerd's form of the host's network
    labels: dict[str, str]
    annotations: dict[str, str] = dataclasses.field(default_factory=dict)
    handler: str = ""
    pid: int = 0
    uid: str = ""
    id: str = dataclasses.field(default_factory=lambda: secrets.token_hex(32))

    @property
    def title(self) -> str:
        return f"ml/{self.name}"

    @property
    def netns(self) -> str:
        assert self.netns_path
        return Path(self.netns_path).name

    def encode(self) -> bytes:
        namespaces = field(5, field(1, "ipc"))
        if self.netns_path is not None:
            namespaces += field(5, field(1, "network") + field(2, self.netns_path))
        return (field(1, self.id) + field(2, self.name) + field(4, "ml")
                + field(3, self.uid or f"uid-{self.name}")
                + pairs(5, self.labels) + pairs(6, self.annotations)
                + field(7, self.handler) + field(8, namespaces) + field(9, self.pid))

    def encode_container(self, annotations: Optional[dict[str, str]] = None) -> bytes:
        return (field(1, secrets.token_hex(32)) + field(2, self.id) + field(3, "main")
                + pairs(6, annotations or {}))


class Adjustment:
    """What the plugin adds to a container."""

    def __init__(self, message: Message) -> None:
        self.annotations = {pair.text(1): pair.text(2) for pair in message.messages(2)}
        self.mounts = {mount.text(1): Path(mount.text(3)) for mount in message.messages(3)}
        self.environment = {pair.text(1): pair.text(2) for pair in message.messages(4)}
        self.hooks = message.message(5).messages(2)
        self.nodes = [device.text(1) for device in message.message(6).messages(1)]

    def is_empty(self) -> bool:
        return not (self.mounts or self.environment or self.hooks or self.nodes)

    def network_status(self) -> list[Json]:
        file = self.mounts["/run/vfplug"] / "network-status.json"
        networks: list[Json] = json.loads(file.read_text())
        return networks


class Runtime:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection: Optional[Connection] = None
        # NRI 0.12 has a method for each pod event, where earlier ones have StateChange.
        self.has_pod_methods = False
        # By pod id: what the plugin gave its last container, which is listed with that.
        self.annotations: dict[str, dict[str, str]] = {}

    def start(self, running: Sequence[Pod] = (), empty: Sequence[Pod] = ()) -> None:
        """Takes the plugin's connection, and lists pods with and without containers, one a part."""
        self.stop()
        self.path.parent.mkdir(exist_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.path))
            listener.listen()
            listener.settimeout(PATIENCE_SEC)
            peer = listener.accept()[0]
        peer.settimeout(PATIENCE_SEC)
        self.connection = Connection(peer)
        assert self.connection.serve("RegisterPlugin").text(1) == "vfplug"
        self.call("Configure", field(2, "played") + field(3, "1") + field(5, TOLD_TIMEOUT_MSEC))
        for pod in (*empty, *running):
            assert self.call("Synchronize", field(1, pod.encode()) + field(3, True)).number(2)
        self.call("Synchronize", field(2, *(pod.encode_container(self.annotations.get(pod.id))
                                            for pod in running)))

    def stop(self) -> None:
        self.path.unlink(missing_ok=True)
        if self.connection:
            self.connection.close()
            self.connection = None

    def call(self, method: str, payload: bytes) -> Message:
        assert self.connection
        return self.connection.call(method, payload)

    def tell(self, event: str, pod: Pod) -> None:
        if self.has_pod_methods:
            self.call(event, field(1, pod.encode()))
        else:
            self.call("StateChange", field(1, POD_EVENTS[event]) + field(2, pod.encode()))

    def run_pod(self, pod: Pod) -> None:
        self.tell("RunPodSandbox", pod)

    def stop_pod(self, pod: Pod) -> None:
        self.tell("StopPodSandbox", pod)

    def remove_pod(self, pod: Pod) -> None:
        self.tell("RemovePodSandbox", pod)

    def create_container(self, pod: Pod) -> Adjustment:
        request = field(1, pod.encode()) + field(2, pod.encode_container())
        adjustment = Adjustment(self.call("CreateContainer", request).message(1))
        self.annotations[pod.id] = adjustment.annotations
        return adjustment
