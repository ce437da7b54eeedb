# SPDX-License-Identifier: Apache-2.0
"""The kubelet's device manager and pod-resources API, played by the test."""
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Callable, Optional, Sequence

from harness.kubelet_wire import Client, Server
from harness.nri_wire import Message, Refused, field
from harness.shell import wait_for

SERVICE = "/v1beta1.DevicePlugin/"


class Plugin:
    """A registered resource, and every list of devices that it has sent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lists: list[dict[str, bool]] = []
        self.client = Client(path)
        self.client.call(SERVICE + "GetDevicePluginOptions")
        self.watcher = threading.Thread(target=self.watch)
        self.watcher.start()

    def watch(self) -> None:
        with suppress(OSError):
            for message in self.client.stream(SERVICE + "ListAndWatch"):
                self.lists.append({device.text(1): device.text(2) == "Healthy"
                                   for device in message.messages(1)})

    def healthy(self) -> Optional[list[str]]:
        """None unless it is connected."""
        if not self.lists or not self.watcher.is_alive():
            return None
        return [name for name, healthy in self.lists[-1].items() if healthy]

    def call(self, method: str, request: bytes) -> Message:
        with closing(Client(self.path)) as client:
            client.peer.settimeout(30)
            return client.call(SERVICE + method, request)

    def allocate(self, ids: Sequence[str]) -> None:
        assert len(self.call("Allocate", field(1, field(1, *ids))).messages(1)) == 1

    def close(self) -> None:
        self.client.close()
        self.watcher.join()


class Kubelet:
    def __init__(self, directory: Path, root_dir: Optional[Path] = None) -> None:
        self.directory = directory
        self.root_dir = root_dir or directory
        self.servers: list[Server] = []
        self.plugins: dict[str, Plugin] = {}
        self.pods: dict[str, dict[str, list[str]]] = {}
        self.refusal = ""  # of registrations
        self.listing: Callable[[], bytes] = self.encode_pods
        self.answering = threading.Event()
        self.answering.set()
        self.lists_served = 0

    def start(self, pod_resources: bool = True) -> None:
        self.stop()
        plugins = self.directory / "device-plugins"
        for stale in plugins.glob("*.sock"):
            stale.unlink()
        self.servers = [
            Server(plugins / "kubelet.sock", "/v1beta1.Registration/Register", self.register)]
        if pod_resources:
            self.start_pod_resources()

    def start_pod_resources(self) -> None:
        self.servers.append(Server(self.root_dir / "pod-resources" / "kubelet.sock",
                                   "/v1.PodResourcesLister/List", self.serve_list))

    def stop(self) -> None:
        self.answering.set()
        while self.servers:
            self.servers.pop().close()
        while self.plugins:
            self.plugins.popitem()[1].close()

    def register(self, request: Message) -> bytes:
        assert request.text(1) == "v1beta1"
        if self.refusal:
            raise Refused(self.refusal)
        if old := self.plugins.get(request.text(3)):
            old.close()
        self.plugins[request.text(3)] = Plugin(self.directory / "device-plugins" / request.text(2))
        return b""

    def encode_pods(self) -> bytes:
        return field(1, *(
            field(1, title.split("/")[1]) + field(2, title.split("/")[0]) + field(3, field(
                2, *(field(1, resource) + field(2, *ids) for resource, ids in held.items())))
            for title, held in list(self.pods.items())))

    def serve_list(self, request: Message) -> bytes:
        self.answering.wait()
        try:
            return self.listing()
        finally:
            self.lists_served += 1

    def healthy(self, resource: str) -> Optional[list[str]]:
        plugin = self.plugins.get(resource)
        return plugin.healthy() if plugin else None

    def wait_allocatable(self, resource: str, count: int) -> list[str]:
        def reached() -> Optional[tuple[list[str]]]:
            found = self.healthy(resource)
            return (found,) if found is not None and len(found) == count else None
        return wait_for(reached, f"{count} healthy of {resource}")[0]

    def admit(self, title: str, resource: str = "", count: int = 0) -> list[str]:
        """Allocates the last of the free devices: the first would be kept healthy anyway."""
        taken = {name for held in self.pods.values() for name in held.get(resource, [])}
        ids = [name for name in reversed(self.healthy(resource) or []) if name not in taken][:count]
        assert len(ids) == count, f"{title} would be rejected"
        if ids:
            self.plugins[resource].allocate(ids)
        self.pods[title] = {**self.pods.get(title, {}), resource: ids}
        return ids
