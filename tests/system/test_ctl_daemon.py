# SPDX-License-Identifier: Apache-2.0
"""What vfplugctl says of a real daemon's answers, and to users other than root."""
import glob
import json
import os
import subprocess

import pytest

from harness.veth import config, policy

ONE_NODE = len(glob.glob("/sys/devices/system/node/node*")) <= 1
REQUEST = "example.com/net"


def test_an_empty_request_is_not_called_a_mismatch(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(podRequest={"annotation": REQUEST})))
    attach = ["attach", "--netns", f"/run/netns/{namespaces.add('a')}", "--name", "a"]
    for words in (attach, ["explain"]):
        words = [*words, f"--annotation={REQUEST}=[]"]
        assert "No policy matches" in daemon.ctl(*words).stdout
        output = daemon.ctl(*words, "--label=net=fast").stdout
        assert "request asks for no interfaces" in output and "No policy" not in output


def test_cpus_settle_a_policy_that_requires_a_numa_node(daemon, wire):
    def satisfiable(*words):
        done = daemon.ctl("explain", "--json", "--label=net=fast", *words)
        return json.loads(done.stdout)["satisfiable"]
    wire.plug()
    daemon.start(config(policy(numa="require")))
    daemon.wait_all_free(1)
    assert satisfiable() == ONE_NODE
    assert satisfiable(f"--cpus={min(os.sched_getaffinity(0))}")


def test_an_unpinned_process_gets_the_answer_that_explain_gives(daemon, wire):
    def attach(cpus):
        words = ["taskset", "-c", cpus, "unshare", "--net", "sh", "-c", "echo; exec cat"]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            done = daemon.ctl("attach", f"--netns=/proc/{process.pid}/ns/net", "--name=a",
                              "--label=net=fast", check=False)
            daemon.ctl("detach", "--all")
        return done.returncode == 0

    def explain(*words):
        done = daemon.ctl("explain", "--json", "--label=net=fast", *words)
        return json.loads(done.stdout)["satisfiable"]
    allowed = sorted(os.sched_getaffinity(0))
    if not 1 < len(allowed) == os.cpu_count():
        pytest.skip("the test must be free to run on all of several CPUs")
    wire.plug()
    daemon.start(config(policy(numa="require")))
    offline = f"--config={daemon.config_file}"
    for cpus, pinned in ((",".join(map(str, allowed)), ONE_NODE), (str(allowed[0]), True)):
        assert attach(cpus) == explain("--cpus", cpus) == explain("--cpus", cpus, offline) == pinned
    assert explain() == ONE_NODE


def test_top_and_doctor_work_without_root(daemon, wire, namespaces):
    def as_user(group, *words):
        # By descriptor, since the checkout may be closed to that user.
        program, *rest = daemon.ctl_words(*words)
        with open(program, "rb") as file:
            return subprocess.run([f"/proc/self/fd/{file.fileno()}", *rest], user=65534,
                                  group=group, extra_groups=[], pass_fds=[file.fileno()],
                                  capture_output=True, text=True, timeout=60)
    wire.plug_many(2)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.home.chmod(0o755)
    daemon.config_file.chmod(0o644)
    group = (daemon.runtime_dir / "metrics.sock").stat().st_gid
    assert "_local/a" in as_user(group, "top", "--interval=0.1", "--count=1").stdout
    assert "only root and the group vfplug" in as_user(65534, "top").stderr
    assert "warning  daemon: only root can see" in \
        as_user(65534, "doctor", "--config", daemon.config_file).stdout
