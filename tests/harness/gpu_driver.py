# SPDX-License-Identifier: Apache-2.0
"""A DRA driver with one GPU that is only a slice, for a node of tests/cluster.

The kubelet starts no pod unless every driver of its claims answers. The guest has no HTTP/2
library, so this one runs on the host, and ssh carries its socket.
"""
import socketserver
import subprocess
import threading
from contextlib import suppress

from h2 import events

from harness.apiserver import RESOURCES, SLICES
from harness.cluster import Cluster
from harness.kubelet_wire import CONTENT_TYPE, PREFIX, End
from harness.nri_wire import Message, field

DRIVER = "gpu.example.com"
SOCKET = f"/var/lib/kubelet/plugins_registry/{DRIVER}.sock"


def answer(method: str, request: Message) -> bytes:
    if method == "GetInfo":
        return field(1, "DRAPlugin") + field(2, DRIVER) + field(4, "v1.DRAPlugin")
    if method in ("NodePrepareResources", "NodeUnprepareResources"):
        return field(1, *(field(1, claim.text(2)) + field(2, b"") for claim in request.messages(1)))
    return b""


class Handler(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        end = End(self.request, client=False)
        methods: dict[int, str] = {}
        bodies: dict[int, bytes] = {}
        with suppress(ConnectionError):
            while True:
                event = end.next_event()
                if isinstance(event, events.RequestReceived):
                    methods[event.stream_id] = str(dict(event.headers)[":path"]).split("/")[-1]
                    bodies[event.stream_id] = b""
                elif isinstance(event, events.DataReceived):
                    bodies[event.stream_id] += event.data
                elif isinstance(event, events.StreamEnded):
                    stream = event.stream_id
                    # An open stream that says nothing, or the kubelet would ask again and again.
                    if methods[stream] == "NodeWatchResources":
                        continue
                    end.h2.send_headers(stream, [(":status", "200"), CONTENT_TYPE])
                    end.send_message(stream, answer(methods[stream],
                                                    Message(bodies[stream][PREFIX.size:])))
                    end.h2.send_headers(stream, [("grpc-status", "0")], end_stream=True)


class GpuDriver:
    def __init__(self, cluster: Cluster, node: str) -> None:
        self.api, self.machine = cluster.api, cluster.machines[node]
        self.path = cluster.folder / "gpu.sock"
        self.server = socketserver.ThreadingUnixStreamServer(str(self.path), Handler)
        self.server.daemon_threads = True
        threading.Thread(target=self.server.serve_forever, args=(0.05,)).start()
        self.tunnel = subprocess.Popen(
            ["ssh", "-F", f"{cluster.folder}.{node}/ssh_config", "-S", "none", "-N", "-R",
             f"{SOCKET}:{self.path}", "guest"], stdin=subprocess.DEVNULL)
        self.api.request("POST", f"{RESOURCES}/deviceclasses", {
            "metadata": {"name": DRIVER},
            "spec": {"selectors": [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]}})

    def plug(self, pcie_root: str) -> None:
        """Moves the GPU there."""
        self.api.request("DELETE", f"{SLICES}/gpu", tolerated=404)
        self.api.request("POST", SLICES, {"metadata": {"name": "gpu"}, "spec": {
            "driver": DRIVER, "nodeName": self.machine.name,
            "pool": {"name": self.machine.name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": pcie_root.replace(":", "-"), "attributes": {
                "resource.kubernetes.io/pcieRoot": {"string": pcie_root}}}]}})

    def close(self) -> None:
        self.tunnel.kill()
        self.tunnel.wait()
        self.server.shutdown()
        self.server.server_close()
        self.path.unlink()
        self.machine.run("rm", "-f", SOCKET)
        for path in f"{SLICES}/gpu", f"{RESOURCES}/deviceclasses/{DRIVER}":
            self.api.request("DELETE", path, tolerated=404)
