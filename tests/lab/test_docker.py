# SPDX-License-Identifier: Apache-2.0
"""Docker reaches the hook through the installed CDI device."""
import re
from pathlib import Path
from typing import Iterator

import pytest

from harness import lab
from harness.containers import SHOW_AND_STAY, Engine, local_policy
from harness.net import ip
from harness.service import Service
from harness.shell import run


@pytest.fixture(scope="module")
def dockerd(installed: Service) -> Iterator[Engine]:
    had_containerd = run("systemctl", "is-active", "containerd", check=False).returncode == 0
    try:
        yield Engine("docker")
    finally:
        run("systemctl", "stop", "docker.socket", "docker",
            *([] if had_containerd else ["containerd"]))
        # Docker leaves these behind, and the second would cut off the pods of later tests.
        ip("link delete docker0", check=False)
        run("iptables", "--policy", "FORWARD", "ACCEPT")


@pytest.fixture
def docker(dockerd: Engine, service: Service) -> Iterator[Engine]:
    yield dockerd
    dockerd.close()


def test_docker_is_28_or_later_with_its_default_settings(dockerd: Engine) -> None:
    assert dockerd.version() >= (28, 2)
    assert not Path("/etc/docker/daemon.json").exists()


def test_a_labelled_container_with_the_device_gets_a_vf_but_no_nodes(service: Service,
                                                                     docker: Engine) -> None:
    run("modprobe", "vfio-pci")
    lab.ensure_vfs(2)
    baseline = [vf.fingerprint() for vf in lab.ENS1.vfs()]
    service.start({
        "pools": [{"name": "fast", "selectors": {"pfNames": ["ens1"]}},
                  {"name": "dpdk", "deviceType": "vfio-pci", "selectors": {"pfNames": ["ens2#0"]}}],
        "policies": [local_policy("fast", pool="fast", vlan=100, addresses=["192.0.2.1/24"]),
                     local_policy("dpdk", pool="dpdk")]})

    service.wait_all_free(3, 60)
    docker.make("run", "web", "--detach", "--device", "vfplug.io/hook=attach",
                "--label", "net=fast", command=SHOW_AND_STAY)
    output = docker.shown("web")
    assert re.search(r"net1 +inet 192\.0\.2\.1/24 ", output), output
    assert re.search(r"eth0 +inet ", output), output
    vf = lab.all_vfs()[service.workloads()["_local/web"]["interfaces"][0]["device"]]
    assert vf.host_name() is None
    assert vf.settings()["vlan_list"] == [{"vlan": 100}]

    refused = docker.make("run", "dpdk", "--network=none", "--device", "vfplug.io/hook=attach",
                          "--label", "net=dpdk", check=False)
    assert (refused.returncode != 0, refused.stdout) == (True, "")
    assert "pool dpdk needs device nodes" in refused.stderr

    docker("stop", "web")
    service.reload({"pools": [{"name": "fast", "selectors": {"pfNames": ["ens1"]}}]})
    service.wait_all_free(2)
    lab.ENS2.settle()
    assert [vf.fingerprint() for vf in lab.ENS1.vfs()] == baseline


def test_a_default_route_on_net1_wins_over_that_of_the_bridge(service: Service,
                                                              docker: Engine) -> None:
    lab.ensure_vfs(2)
    service.start({
        "pools": [{"name": "fast", "selectors": {"pfNames": ["ens1"]}}],
        "policies": [local_policy("fast", pool="fast", addresses=["192.0.2.2/24"],
                                  routes=[{"to": "default", "via": "192.0.2.1"}])]})
    service.wait_all_free(2, 60)

    output = docker.make("run", "routed", "--device", "vfplug.io/hook=attach", "--label",
                         "net=fast", command=("sh", "-c", "ip -o address; ip route; "
                                              "ip route get 203.0.113.9")).stdout
    assert re.search(r"eth0 +inet ", output), output
    assert "203.0.113.9 via 192.0.2.1 dev net1" in output, output
    service.wait_all_free(2)
