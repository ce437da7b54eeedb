# SPDX-License-Identifier: Apache-2.0
"""vfplugctl on files, and against a mock of the daemon."""

import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CTL = ROOT / os.environ.get("VFPLUG_BUILD", "build") / "vfplugctl"
DEADLINE = 60
COMMANDS = ("status check explain attach detach reload repair cordon uncordon doctor top "
            "admission-policy import diagnose").split()
PENDING = b'{"version":1,"pending":true,"timeout_ms":1}\n'

CONFIG = """\
pools:
  - {name: fast, selectors: {pfNames: [ens1]}}
policies:
  - name: web
    match: {namespaces: [_local], matchLabels: {net: fast}}
    interfaces: [{pool: fast, count: 2}]
"""

WORKLOAD = {
    "name": "ml/a",
    "source": "nri",
    "state": "ready",
    "interfaces": [
        {"name": "net1", "device": "v0", "addresses": ["192.0.2.1/24", "2001:db8::1/64"]}
    ],
}

STATUS = {
    "pools": [{"name": "fast", "mode": "sriov", "total": 2, "free": 0}],
    "devices": [
        {"id": "v0", "pool": "fast", "state": "attached", "workload": "ml/a"},
        {"id": "v1", "pool": "fast", "state": "quarantined", "reason": "stuck\x1b[2J"},
    ],
    "workloads": [WORKLOAD],
    "sources": [{"name": "nri", "connected": False}],
    "config": {"ok": False, "reason": "a.yaml:1:1: bad"},
}

STATUS_TEXT = """\
POOL  MODE   TOTAL  FREE
fast  sriov  2      0

DEVICE  POOL  STATE        WORKLOAD  REASON
v0      fast  attached     ml/a      -
v1      fast  quarantined  -         stuck\\x1b[2J

WORKLOAD  SOURCE  STATE
ml/a      nri     ready

WORKLOAD  INTERFACE  DEVICE  ADDRESSES
ml/a      net1       v0      192.0.2.1/24,2001:db8::1/64

SOURCE  CONNECTED
nri     no

The last reload failed, so the old configuration holds: a.yaml:1:1: bad
"""


class Run:
    """One run of vfplugctl in the current directory, which is also its runtime directory."""

    def __init__(self, words, answer=None, hang_up=True, under=(), stdout=subprocess.PIPE):
        command = [*under, CTL, "--runtime-dir", ".", *words.split()]
        with contextlib.ExitStack() as stack:
            if answer is not None:
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind("control.sock")
                stack.callback(os.unlink, "control.sock")
                listener.listen()
                listener.settimeout(DEADLINE)
            process = subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            if answer is not None:
                self.serve(stack.enter_context(listener.accept()[0]), answer, hang_up)
            self.stdout, self.stderr = process.communicate(timeout=DEADLINE)
        self.status, self.pid = process.returncode, process.pid

    def serve(self, client, answer, hang_up):
        client.settimeout(DEADLINE)
        with client.makefile("rb") as reader:
            self.request = json.loads(reader.readline())
        client.sendall(answer)
        if hang_up:
            client.close()


def success(**result):
    return json.dumps({"version": 1, "ok": True, "result": result}).encode() + b"\n"


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("vfplug.yaml").write_text(CONFIG)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_a_version_and_a_manual_entry(command):
    done = Run(f"{command} --help")
    assert done.status == 0
    assert done.stdout.startswith(f"Usage: vfplugctl {command}")
    assert Run(f"{command} --version").stdout == Run("--version").stdout != ""
    assert f"\n  {command} " in Run("--help").stdout
    manual = (ROOT / "docs/man/vfplugctl.1.scd").read_text()
    options = [line.split()[0] for line in done.stdout.splitlines() if line.startswith("  --")]
    assert [word for word in [command, *options] if f"*{word}*" not in manual] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [("", "no command"), ("statsu", 'did you mean "status"'), ("detach", "detach --help")],
)
def test_wrong_usage_exits_with_2(words, message):
    done = Run(words)
    assert (done.status, done.stdout) == (2, "")
    assert message in done.stderr


def test_status_prints_aligned_tables():
    done = Run("status", success(**STATUS))
    assert done.request == {"version": 1, "command": "status"}
    assert (done.status, done.stdout) == (0, STATUS_TEXT)


def test_status_shows_rdma_shares_vfio_and_reservations():
    rdma = {"device": "mlx5_0", "port": 1, "state": "active", "guid": "02:01", "gids": ["fe80::1"]}
    interfaces = [
        {"name": "net1", "kind": "macvlan", "device": "h:0", "rdma": rdma, "nodes": ["u0", "cm"]},
        {"name": "net2", "kind": "vfio", "device": "v0", "nodes": ["/dev/vfio/7"]},
        {"name": "net3", "kind": "link", "device": "v1", "nodes": []},
    ]
    done = Run("status", success(
        pools=[{"name": "fast", "reserved_mbps": 2500}, {"name": "hca", "reason": "exclusive"}],
        devices=[{"id": "h:0", "rdma_device": "mlx5_0"}, {"id": "v0", "driver": "vfio-pci"}],
        workloads=[{"name": "a", "interfaces": interfaces}], rdma_mode="shared"))
    assert done.stdout == """\
POOL  RESERVED MBIT/S  REASON
fast  2500             -
hca   -                exclusive

DEVICE  DRIVER    RDMA
h:0     -         mlx5_0
v0      vfio-pci  -

WORKLOAD
a

WORKLOAD  INTERFACE  KIND     DEVICE
a         net1       macvlan  h:0
a         net2       vfio     v0
a         net3       -        v1

WORKLOAD  INTERFACE  RDMA    PORT  STATE   GUID   NODES
a         net1       mlx5_0  1     active  02:01  u0,cm
a         net2       -       -     -       -      /dev/vfio/7

The kernel's RDMA namespace mode is shared.
"""


def test_status_of_an_empty_node_says_so():
    assert Run("status", success()).stdout == "No pools.\n\nNo devices.\n\nNo workloads.\n"


def test_status_may_be_longer_than_a_request():
    devices = [{"id": f"v{index}", "reason": "x" * 1200} for index in range(4096)]
    assert Run("status", success(devices=devices)).stdout.count("x" * 1200) == 4096


@pytest.mark.parametrize(
    ("words", "fields", "result", "text"),
    [
        ("detach ml/a", {"name": "ml/a"}, {"workloads": ["ml/a"]}, "Detached ml/a.\n"),
        ("detach --all", {"all": True}, {"workloads": []}, "Nothing was attached.\n"),
        ("reload", {}, {"warnings": ["odd"]}, "warning: odd\nReloaded the configuration.\n"),
        ("repair", {}, {"devices": []}, "Nothing needed repair.\n"),
        ("repair v0", {"device": "v0"}, {"devices": ["v0"]}, "Repaired v0.\n"),
        ("cordon fast", {"target": "fast"}, {"kind": "pool"}, "Cordoned pool fast.\n"),
        ("uncordon v0", {"target": "v0"}, {"kind": "device"}, "Uncordoned device v0.\n"),
        (
            "explain --namespace ml --label a=b",
            {"namespace": "ml", "labels": {"a": "b"}, "annotations": {}},
            {"matched": True, "satisfiable": False, "reason": "full", "reasons": ["why"]},
            "why\n\nThe workload would be refused: full\n",
        ),
    ],
)
def test_a_command_sends_its_request_and_prints_its_result(words, fields, result, text):
    done = Run(words, PENDING + success(**result))
    assert done.request == {"version": 1, "command": words.split()[0], **fields}
    assert (done.status, done.stdout, done.stderr) == (0, text, "")
    assert json.loads(Run(f"--json {words}", success(**result)).stdout) == result


def test_attach_sends_an_absolute_path_and_prints_the_interfaces():
    words = "attach --netns ./ns --name a --namespace ml --label k=v --annotation r=[{}]"
    done = Run(words, success(workload=WORKLOAD))
    assert done.request == {
        "version": 1,
        "command": "attach",
        "netns": f"{Path.cwd()}/ns",
        "name": "a",
        "namespace": "ml",
        "labels": {"k": "v"},
        "annotations": {"r": "[{}]"},
    }
    assert done.stdout.startswith("ml/a is ready.\nINTERFACE  DEVICE  ADDRESSES\nnet1 ")


def test_attach_names_its_own_process_and_succeeds_without_a_match():
    done = Run("attach --netns /proc/self/ns/net --name a", success())
    assert done.request["netns"] == f"/proc/{done.pid}/ns/net"
    assert done.status == 0
    assert "No policy matches" in done.stdout


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b'{"version":1,"ok":false,"error":"no\\u001b\\n"}\n', "vfplugctl: no\\x1b\\x0a\n"),
        (b'{"version":2,"ok":true}\n', "version 2"),
        (b"", "hung up"),
        (PENDING + b'{"version":1,', "hung up"),
        (b"garbage\n", "not valid JSON"),
    ],
)
def test_a_refusal_or_a_broken_answer_fails(answer, message):
    done = Run("reload --json", answer)
    assert (done.status, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize("answer", [b"", PENDING], ids=["at-once", "after-pending"])
def test_a_silent_daemon_is_given_up(answer):
    done = Run("detach --all", answer, hang_up=False)
    assert done.status == 1
    assert "did not answer in time" in done.stderr


def test_a_daemon_that_is_down_is_named():
    assert "vfplugd is not running: there is no ./control.sock" in Run("status").stderr
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("control.sock")
    done = Run("status")
    assert done.status == 1
    assert "vfplugd is not running: nothing listens" in done.stderr


def test_an_ordinary_user_is_told_to_be_root():
    under = ["unshare", "--map-user=1000"] if os.geteuid() == 0 else []
    if subprocess.run([*under, "true"], check=False).returncode != 0:
        pytest.skip("user namespaces are switched off")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("control.sock")
        os.chmod("control.sock", 0)
        done = Run("status", under=under)
    assert done.status == 1
    assert "only root" in done.stderr


def test_a_failed_write_to_stdout_is_a_failure():
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as broken:
        for stdout in (full, broken):
            done = Run("check vfplug.yaml", stdout=stdout)
            assert done.status == 1
            assert "cannot write to stdout" in done.stderr


def test_check_sums_up_a_good_file():
    done = Run("check vfplug.yaml")
    assert done.status == 0
    assert done.stdout == "vfplug.yaml is valid: 1 pool, 1 policy, 0 warnings.\n"
    result = json.loads(Run("check vfplug.yaml --json").stdout)
    assert result == {"file": "vfplug.yaml", "pools": 1, "policies": 1, "warnings": []}


def test_check_prints_warnings_and_succeeds():
    Path("vfplug.yaml").write_text(CONFIG.replace("count: 2", "ipam: {type: whereabouts}"))
    done = Run("check vfplug.yaml")
    assert done.status == 0
    assert done.stdout.startswith("warning: vfplug.yaml:6:")
    assert done.stdout.endswith(" 1 warning.\n")


@pytest.mark.parametrize("words", ["check vfplug.yaml", "explain --config vfplug.yaml"])
def test_a_mistake_in_the_file_starts_with_its_place(words):
    Path("vfplug.yaml").write_text(CONFIG.replace("count: 2", "vlan: 5000"))
    done = Run(words)
    assert (done.status, done.stdout) == (1, "")
    assert done.stderr.startswith("vfplug.yaml:6:")


def test_check_loads_the_files_of_the_given_node():
    Path("conf.d").mkdir()
    extra = "nodes: [gpu-*]\npools: [{name: rails, selectors: {pfNames: [ens2]}}]\n"
    Path("conf.d/gpu.yaml").write_text(extra)
    assert "2 pools" in Run("check vfplug.yaml --node gpu-1").stdout
    assert "1 pool," in Run("check vfplug.yaml --node cpu-1").stdout


def test_explain_takes_the_workloads_cpus():
    assert Run("explain --cpus 0-3,8", success()).request["cpus"] == "0-3,8"
    assert Run("explain --cpus all").status == 2
    Path("vfplug.yaml").write_text(CONFIG.replace("count: 2", "numa: require"))
    words = "explain --config vfplug.yaml --label net=fast --cpus"
    assert "would get" in Run(f"{words} {min(os.sched_getaffinity(0))}").stdout
    assert "not a list of this host's CPUs" in Run(f"{words} 3-1").stderr


def test_explain_works_without_the_daemon():
    done = Run("explain --config vfplug.yaml --label net=fast")
    assert done.status == 0
    assert done.stdout.endswith("net1       web     fast\nnet2       web     fast\n")
    done = Run("explain --config vfplug.yaml --label net=fast --namespace ml")
    assert done.status == 0
    assert "No policy matches" in done.stdout
