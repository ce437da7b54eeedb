# SPDX-License-Identifier: Apache-2.0
"""The image's entry point, under the patch that uninstalls the DaemonSet."""
import subprocess
from contextlib import contextmanager

import yaml

from harness.bench import VethBench, leased_addresses
from harness.image import PACKAGING
from harness.net import fingerprint, ip, links
from harness.nri_node import end
from harness.shell import run, wait_for

PATCH, = yaml.safe_load((PACKAGING / "uninstall.yaml").read_text())[
    "spec"]["template"]["spec"]["containers"]


@contextmanager
def container(daemon, variables):
    """The build's programs are where the image has them, for this process alone."""
    with subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /usr/local/bin; exec "$@"',
             daemon.build, "env", *variables, PACKAGING / "vfplug-start", *daemon.words()[1:],
             "--watch-config", "--metrics-addresses=127.0.0.1"],
            stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            end(process)


def test_the_pod_is_ready_only_once_nothing_is_left(daemon, namespaces, wire, tmp_path):
    files = [tmp_path / "vfplug-hook", tmp_path / "vfplug"]
    variables = [f"VFPLUG_HOOK_DIR={tmp_path}", f"VFPLUG_CNI_DIR={tmp_path}",
                 *(f"{each['name']}={each['value']}" for each in PATCH["env"])]

    def is_ready():
        probe = PATCH["readinessProbe"]["exec"]["command"]
        return run("env", *variables, *probe, check=False).returncode == 0

    for file in files:
        file.touch()
    bench = VethBench(daemon, namespaces, wire)
    bench.start()
    device = bench.attach("a")
    daemon.stop()

    ip(f"link add {device} type veth peer name usurper")
    try:
        with container(daemon, variables) as process:
            assert f"{device}: not given back" in process.communicate(timeout=60)[1]
            assert process.returncode == 1
    finally:
        ip("link delete usurper")
    assert not is_ready() and all(file.exists() for file in files)

    with container(daemon, variables) as process:
        wait_for(is_ready, "the probe to pass")
        assert any("has left this node" in line for line in process.stderr)
        assert process.poll() is None
    assert not any(file.exists() for file in files)
    assert fingerprint(device) == bench.baselines[device] and not links("a")
    assert not leased_addresses(bench.store) and not daemon.bpf_dir.exists()
