# SPDX-License-Identifier: Apache-2.0
"""libbpf holds the kernel's BTF while the daemon loads its programs, which is the daemon's peak."""
import re
from pathlib import Path

import pytest
import yaml

from harness.daemon import RELEASE, ROOT
from harness.shell import wait_for
from harness.veth import config

BINARY_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def allowances() -> dict[str, int]:
    """In bytes. A pod that uses more than its request is among the first to be evicted."""
    daemon_set = yaml.safe_load((ROOT / "packaging/kubernetes/daemonset.yaml").read_text())
    resources = daemon_set["spec"]["template"]["spec"]["containers"][0]["resources"]
    unit = (ROOT / "packaging/systemd/vfplug.service.in").read_text()
    found = {kind: amounts["memory"] for kind, amounts in resources.items() if "memory" in amounts}
    found.update(re.findall(r"^(MemoryMax|MemoryHigh)=(.*)", unit, re.MULTILINE))
    return {name: int(text.rstrip("KMGi")) * BINARY_UNITS[text.rstrip("i")[-1]]
            for name, text in found.items()}


def memory(daemon, field: str) -> int:
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) << 10


@pytest.fixture
def loaded(daemon, wire, namespaces):
    # A sanitizer would keep what is freed.
    daemon.build = RELEASE
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    wait_for(lambda: all(any(daemon.bpf_dir.glob(pin)) for pin in ("drops/program-*", "uppers-*")),
             "both programs that need BTF to be loaded")


def test_the_peak_at_start_fits_the_daemon_set_and_the_unit(loaded, daemon):
    assert "requests" in allowances()
    for name, allowed in allowances().items():
        assert memory(daemon, "VmHWM") < allowed, name


def test_the_btf_does_not_stay_in_memory(loaded, daemon):
    size = Path("/sys/kernel/btf/vmlinux").stat().st_size
    wait_for(lambda: memory(daemon, "RssAnon") < size, "the heap to be smaller than the BTF")
