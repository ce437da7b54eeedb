# SPDX-License-Identifier: Apache-2.0
"""The manual's way to remove the sandboxes that containerd leaks when a plugin refuses them."""
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Iterator

import pytest

from harness.containerd import NRI_SOCKET, Containerd
from harness.daemon import ROOT
from harness.nri_wire import (PLUGIN_CHANNEL, REQUEST, RESPONSE, RUNTIME_CHANNEL, Connection,
                              Refused, field)
from harness.shell import run, wait_for


def answer(plugin: Connection, response: bytes) -> None:
    plugin.send(PLUGIN_CHANNEL, plugin.receive(PLUGIN_CHANNEL, REQUEST)[0], RESPONSE, response)


def leak_sandboxes(containerd: Containerd, count: int) -> None:
    peer = socket.socket(socket.AF_UNIX)
    peer.settimeout(60)
    peer.connect(str(NRI_SOCKET))
    with closing(Connection(peer)) as plugin, ThreadPoolExecutor(1) as kubelet:
        plugin.send(RUNTIME_CHANNEL, 1, REQUEST,
                    field(1, "nri.pkg.api.v1alpha1.Runtime") + field(2, "RegisterPlugin")
                    + field(3, field(1, "refuser") + field(2, "10")))
        answer(plugin, field(2, field(2, 1)))  # Configure: RunPodSandbox only
        answer(plugin, b"")  # Synchronize
        wait_for(lambda: "connected and synchronized" in containerd.log(), "the plugin to count")
        for _ in range(count):
            call = kubelet.submit(containerd.run_pod, "refused", {})
            answer(plugin, field(1, field(1, 2) + field(2, "no")))
            with pytest.raises(Refused):
                call.result()


@pytest.fixture
def containerd(isolated: None) -> Iterator[Containerd]:
    with closing(Containerd()) as own:
        yield own


@pytest.mark.parametrize("restarted", [False, True], ids=["running", "restarted"])
def test_manual_removes_leaked_sandboxes_and_no_others(containerd: Containerd,
                                                       restarted: bool) -> None:
    script, = re.findall(r"## Sandboxes that containerd has leaked\n.*?```sh\n(.*?)```",
                         (ROOT / "docs/kubernetes.md").read_text(), re.S)
    containerd.start()
    kept = [containerd.run_pod("running", {}).id, containerd.run_pod("host", {}, None, True).id,
            containerd.run_pod("stopped", {}).id]
    containerd.call("RuntimeService/StopPodSandbox", field(1, kept[-1]))
    leak_sandboxes(containerd, 3)
    leaked = set(containerd.tasks()) - set(kept)
    # A containerd that has been fixed leaks nothing, and must lose nothing either.
    if restarted:
        containerd.stop()
        if leaked:
            containerd.launch()
            assert containerd.process.wait(60) != 0 and "is reserved for" in containerd.log()
        containerd.start_without_cri()

    said = run("env", f"PATH={containerd.environment['PATH']}", "sh", "-c", script).stdout
    assert set(re.findall(r"removed (\w+)", said)) == leaked
    assert set(containerd.tasks()) <= set(kept)
    containerd.stop()
    containerd.start()
    assert containerd.pod_ids() == sorted(kept)
    containerd.start_container(containerd.run_pod("refused", {}))
