# SPDX-License-Identifier: Apache-2.0
"""What differs from node to node: its name, the daemon's mounts, SELinux and the OCI runtime."""
import json
import os
import socket
import subprocess

import pytest

from harness import veth
from harness.daemon import BUILD
from harness.shell import run

LABEL = "security.selinux"


def findings(daemon, check, *words):
    done = daemon.ctl("doctor", "--json", "--config", daemon.config_file, *words, check=False)
    return [" ".join(found.get(key, "") for key in ("severity", "message", "fix"))
            for found in json.loads(done.stdout)["findings"] if found["check"] == check]


def for_worker(daemon, content):
    daemon.configure({})
    (daemon.home / "conf.d").mkdir()
    (daemon.home / "conf.d/own.yaml").write_text(json.dumps({"nodes": ["worker-7"], **content}))


def test_doctor_takes_the_nodes_name_from_its_option_or_the_daemon(daemon, wire):
    wire.plug()
    for_worker(daemon, veth.config())
    assert "no pool for this node" in findings(daemon, "pools")[0]
    for option in ("--node", "--node-name"):
        assert findings(daemon, "pools", option, "worker-7")[0].startswith("ok")
        assert "1 pool" in daemon.ctl("check", daemon.config_file, f"{option}=worker-7").stdout

    words = daemon.words()
    daemon.words = lambda: [*words, "--node-name=worker-7"]
    daemon.start()
    assert findings(daemon, "pools")[0].startswith("ok")
    assert "no pool for this node" in findings(daemon, "pools", "--node=other")[0]


def test_release_all_finds_the_plugins_of_the_named_node(daemon, wire, namespaces):
    plugin = daemon.home / "own-ipam"
    plugin.write_text(f"""#!/bin/sh
        echo "$CNI_COMMAND" >>{daemon.home}/calls
        echo '{{"cniVersion": "1.0.0", "ips": [{{"address": "192.0.2.9/24"}}]}}'""")
    plugin.chmod(0o755)
    wire.plug()
    for_worker(daemon, veth.config(veth.policy(ipam={"type": "own-ipam"}),
                                   cniPath=[str(daemon.home)]))
    words = daemon.words()
    daemon.words = lambda: [*words, "--node-name=worker-7"]
    daemon.start()
    daemon.attach(namespaces.add("pod"), "net=fast")
    daemon.stop()
    run(*daemon.words(), "--release-all")
    assert (daemon.home / "calls").read_text().split()[-1] == "DEL"


def test_doctor_says_what_the_daemon_lacks_for_its_ipam_plugins(daemon):
    hidden, plugins = daemon.home / "hidden", daemon.home / "bin"
    for folder in (hidden, plugins):
        folder.mkdir()
    for program in (hidden / "static", *(plugins / name for name in (
            "whereabouts", "spiderpool", "dhcp", "host-local"))):
        program.touch(0o755)
    (plugins / "whereabouts.conf").write_text(
        json.dumps({"kubernetes": {"kubeconfig": f"{hidden}/kubeconfig"}}))
    (hidden / "kubeconfig").touch()
    (daemon.home / "link").symlink_to(hidden)
    daemon.configure(veth.config(*(veth.policy(ipam["type"], ipam=ipam) for ipam in (
        {"type": "whereabouts", "configuration_path": f"{plugins}/whereabouts.conf"},
        {"type": "spiderpool", "ipam_unix_socket_path": f"{daemon.home}/link/agent.sock",
         "log_file_path": f"{hidden}/log/file"},
        {"type": "dhcp", "daemonSocketPath": f"{hidden}/agent.sock"},
        {"type": "host-local", "dataDir": f"{hidden}/data", "subnet": "192.0.2.0/24"},
        {"type": "static"})), cniPath=[str(plugins), str(hidden)]))
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(hidden / "agent.sock"))
        agent.listen()
        daemon.start()
        assert [found[:2] for found in findings(daemon, "ipam")] == ["ok"]
        daemon.stop()

        words = daemon.words()
        daemon.words = lambda: ["unshare", "--mount", "sh", "-ec",
                                'mount -n -t tmpfs -o ro none "$0"; exec "$@"', str(hidden), *words]
        daemon.start()
        found = findings(daemon, "ipam")
    wanted = [f"see {hidden}/kubeconfig in the DaemonSet, mount the node's {hidden} ",
              f"see {daemon.home}/link/agent.sock", f"write to {hidden}/log ",
              f"see {hidden}/agent.sock", f"write to {hidden}/data", f"see {hidden}/static"]
    assert len(found) == len(wanted), found
    for text, part in zip(found, wanted):
        assert text.startswith("error") and f"vfplugd cannot {part}" in text


def test_the_pods_folder_gets_a_container_label_where_files_have_labels(daemon):
    def label(path):
        return os.getxattr(path, LABEL).rstrip(b"\0") if LABEL in os.listxattr(path) else None
    pods = daemon.runtime_dir / "pods"
    (pods / "old").mkdir(parents=True)
    (pods / "old/network-status.json").touch()
    if not label(daemon.runtime_dir):
        daemon.start({})
        daemon.stop()
        assert label(pods) is None
        os.setxattr(daemon.runtime_dir, LABEL, b"system_u:object_r:var_run_t:s0\0")

    daemon.start({})
    assert [label(path) for path in (pods, *pods.rglob("*"))] \
        == [b"system_u:object_r:container_file_t:s0"] * 3
    assert b"container" not in label(daemon.runtime_dir)


@pytest.mark.parametrize("parent, stage, tells", [
    ("/usr/bin/crun", "createRuntime", True), ("podman", "precreate", True),
    ("other", "createRuntime", False)])
def test_a_refusal_reaches_the_stderr_of_a_parent_that_discards_the_hooks(
        daemon, parent, stage, tells):
    daemon.start(veth.config())
    daemon.stop()
    log = daemon.home / "oci-log"
    log.touch()

    def create(label):
        """A shell plays the parent, under its name and with crun's options."""
        state = {"ociVersion": "1.0.2", "id": "abc", "status": "created", "pid": os.getpid(),
                 "bundle": str(daemon.home), "annotations": {label: "fast"}}
        script = (f"({BUILD}/vfplug-hook --engine oci --runtime-dir {daemon.runtime_dir} {stage}"
                  " 2>/dev/null); exit $?")
        return subprocess.run([parent, "-c", script, "--log-format=json", "--log", log],
                              executable="/bin/sh", input=json.dumps(state), text=True,
                              capture_output=True, timeout=30)
    done = create("unrelated")
    assert (done.returncode, done.stderr, log.read_text()) == (0, "", "")
    done = create("net")
    assert done.returncode == 1
    assert ("vfplug-hook: no answer from vfplugd" in done.stderr) == tells
    assert [json.loads(line)["level"] for line in log.read_text().splitlines()] \
        == ["error"] * parent.endswith("crun")
