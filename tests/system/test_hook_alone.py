# SPDX-License-Identifier: Apache-2.0
"""vfplug-hook against mocks of the daemon, Docker and podman."""

import contextlib
import json
import os
import socket
import subprocess
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
HOOK = ROOT / os.environ.get("VFPLUG_BUILD", "build") / "vfplug-hook"
DEADLINE = 60
ID = "c0ffee" * 10 + "abcd"
POD_ID = "0123456789ab" + "f" * 52
PODMAN = {"io.container.manager": "libpod"}
OK = b'{"version":1,"ok":true}\n'
REFUSAL = b'{"version":1,"ok":false,"error":"pool fast is empty\\u001b[2J"}\n'
PENDING = b'{"version":1,"pending":true,"timeout_ms":%d}\n'
# In a mock's script, a number keeps the client waiting that long, or until it hangs up.
SILENCE = DEADLINE

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or os.stat("/proc/self/ns/user").st_ino != 0xEFFFFFFD,
    reason="the hook does nothing unless it is real root",
)


class Mock:
    """A Unix socket that records the first line of each client and plays a script to it."""

    def __init__(self, path, script):
        self.lines = []
        self.script = script
        self.listener = socket.socket(socket.AF_UNIX)
        with contextlib.chdir(path.parent):
            self.listener.bind(path.name)
        self.listener.listen()
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                self.play(self.listener.accept()[0])

    def play(self, client):
        with client, client.makefile("rb") as reader, contextlib.suppress(OSError):
            self.lines.append(reader.readline())
            for step in self.script:
                if isinstance(step, bytes):
                    client.sendall(step)
                else:
                    client.settimeout(step)
                    with contextlib.suppress(TimeoutError):
                        client.recv(1)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join(DEADLINE)
        self.listener.close()

    @property
    def request(self):
        (line,) = self.lines
        return json.loads(line)


class Node:
    """A runtime directory, with the only Docker socket and podman that the hook is told of."""

    def __init__(self, folder):
        self.folder = folder
        self.mocks = []
        (folder / "label-keys").write_text("net\nexample.com/tier\n")
        (folder / "local-policies").touch()

    def mock(self, name, script):
        self.mocks.append(Mock(self.folder / name, script))
        return self.mocks[-1]

    def daemon(self, *script):
        return self.mock("control.sock", script)

    def docker(self, *script):
        return self.mock("docker.sock", script)

    def podman(self, spec="exit 125", event="true", pod_event="true"):
        """Each answer is a JSON object to print, or a shell command."""
        spec, event, pod_event = (
            answer if isinstance(answer, str) else f"echo '{json.dumps(answer)}'"
            for answer in (spec, event, pod_event)
        )
        program = self.folder / "podman"
        program.write_text(f"""#!/bin/sh
            env >"$0.environment"
            case "$*" in
            "generate spec --compact --name=false {ID}") {spec} ;;
            "events --stream=false "*" --filter=container={ID}") {event} ;;
            "events --stream=false "*" --filter=pod={POD_ID}") {pod_event} ;;
            *) exit 99 ;;
            esac""")
        program.chmod(0o755)

    def command(self, stage="createRuntime", engine="runc"):
        return [
            HOOK,
            f"--engine={engine}",
            f"--runtime-dir={self.folder}",
            f"--docker-socket={self.folder}/docker.sock",
            f"--podman={self.folder}/podman",
            stage,
        ]

    def bundle(self):
        path = self.folder / ID / "userdata"
        path.mkdir(parents=True, exist_ok=True)
        return path

    def precreate(self, text, cwd=None):
        command = self.command("precreate", "podman")
        return run(command, input=text, env={}, cwd=cwd or self.bundle())

    def hook(self, text=None, *options, stage="createRuntime", engine="runc", under=(), env=None):
        command = [*under, *self.command(stage, engine), *options]
        return run(command, input=state() if text is None else text, env=env or {})


def run(command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=DEADLINE, check=False, **options
    )


def state(annotations=None, status="creating"):
    fields = {"id": ID, "status": status, "pid": 4242, "annotations": annotations or {}}
    return json.dumps(fields, indent=2) + "\n"


def spec(annotations=None, **members):
    fields = {"annotations": {**PODMAN, **(annotations or {})}, "big": 2**64 - 1, "é": "😀"}
    return json.dumps({**fields, **members}, indent=2, ensure_ascii=False)


def docker_list(labels):
    body = json.dumps([{"Id": ID, "Names": ["/web"], "Labels": labels}])
    return b"HTTP/1.0 200 OK\r\n\r\n" + body.encode()


@pytest.fixture
def node(tmp_path):
    made = Node(tmp_path)
    yield made
    for mock in made.mocks:
        mock.close()


def test_the_state_is_passed_on_unchanged_on_one_line(node):
    daemon = node.daemon(OK)
    text = '{\r\n"id": "a",\n"big": 18446744073709551615, "text": "\\n\\ud83d\\ude00"}\n'
    done = node.hook(text)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert daemon.request == {
        "version": 1,
        "command": "hook",
        "engine": "runc",
        "stage": "createRuntime",
        "state": json.loads(text),
    }


def test_a_state_near_the_limit_arrives_whole(node):
    daemon = node.daemon(OK)
    text = state({"large": "x" * (4 * 2**20 - 1000)})
    assert node.hook(text).returncode == 0
    assert daemon.request["state"] == json.loads(text)


@pytest.mark.parametrize(
    ("status", "stage"),
    [("creating", "createRuntime"), ("created", "createRuntime"), ("stopped", "poststop")],
)
def test_auto_goes_by_the_status(node, status, stage):
    daemon = node.daemon(OK)
    assert node.hook(state(status=status), stage="auto").returncode == 0
    assert daemon.request["stage"] == stage


@pytest.mark.parametrize(("stage", "status"), [("createRuntime", 1), ("poststop", 0)])
def test_a_refusal_is_printed_and_fails_only_create_runtime(node, stage, status):
    node.daemon(REFUSAL)
    done = node.hook(stage=stage)
    assert done.returncode == status
    assert "pool fast is empty\\x1b[2J" in done.stderr


def test_pending_extends_the_wait(node):
    node.daemon(PENDING % 30000, 2.5, OK[:9], 0.05, OK[9:])
    assert node.hook().returncode == 0


@pytest.mark.parametrize("ending", [(), (SILENCE,), (b"garbage\n",)], ids=str)
def test_no_answer_after_pending_fails_any_container(node, ending):
    node.daemon(PENDING % 1, *ending)
    done = node.hook()
    assert done.returncode == 1
    assert "may not be ready" in done.stderr


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "not running"),
        ((), "hung up"),
        ((OK[:12],), "hung up"),
        ((SILENCE,), "in time"),
        ((b"garbage\n",), "not an answer"),
        ((b'{"ok":"yes"}\n',), "not an answer"),
        ((b"x" * (5 * 2**20),), "not an answer"),
    ],
)
def test_no_answer_stops_only_labelled_containers(node, script, cause):
    if script is not None:
        node.daemon(*script)
    labelled = node.hook(state({"example.com/tier": "a"}))
    assert labelled.returncode == 1
    assert cause in labelled.stderr
    assert "'example.com/tier'" in labelled.stderr
    ordinary = node.hook(state({"network": "net"}))
    assert (ordinary.returncode, ordinary.stderr) == (0, "")


def test_a_stale_socket_is_no_answer(node):
    with socket.socket(socket.AF_UNIX) as stale, contextlib.chdir(node.folder):
        stale.bind("control.sock")
    assert "not running" in node.hook(state({"net": "a"})).stderr
    assert node.hook(state({"net": "a"}), stage="poststop").returncode == 0


def test_a_full_backlog_is_no_answer(node):
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as first:
        with contextlib.chdir(node.folder):
            listener.bind("control.sock")
            listener.listen(0)
            first.connect("control.sock")
        assert "in time" in node.hook(state({"net": "a"})).stderr


def test_no_answer_fails_a_container_that_nri_holds(node):
    assert node.hook(engine="nri").returncode == 1


def test_without_label_keys_every_container_starts(node):
    (node.folder / "label-keys").unlink()
    assert node.hook(state({"net": "a"})).returncode == 0


@pytest.mark.parametrize(
    "mark", [{"io.container.manager": "cri-o"}, {"io.kubernetes.cri.container-type": ""}]
)
def test_annotations_in_kubernetes_are_not_labels(node, mark):
    assert node.hook(state({"net": "a", **mark})).returncode == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not one JSON object"),
        ("[]", "not one JSON object"),
        ('{}\n{"command":"detach"}', "not one JSON object"),
        ('{"a":' * 100000, "32 levels"),
        ('{"a":"' + "x" * (4 * 2**20) + '"}', "4 MiB"),
        ('{"a":"' + "x" * (4 * 2**20 - 10) + '"}', "4 MiB"),
    ],
    ids=["empty", "array", "two", "deep", "long", "long-as-request"],
)
def test_a_bad_state_is_never_sent(node, text, cause):
    daemon = node.daemon(OK)
    done = node.hook(text)
    assert done.returncode == 1
    assert cause in done.stderr
    assert node.hook(text, stage="poststop").returncode == 0
    assert daemon.lines == []


def test_stdin_that_never_ends_is_given_up(node):
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "w"):
        done = run(node.command(), stdin=stdin)
    assert done.returncode == 1
    assert "did not end" in done.stderr


@pytest.mark.parametrize("mapping", ["--map-root-user", "--map-user=1000"])
def test_under_a_rootless_engine_it_does_nothing(node, mapping):
    under = ["/usr/bin/unshare", mapping]
    if run([*under, "true"]).returncode != 0:
        pytest.skip("user namespaces are switched off")
    daemon = node.daemon(REFUSAL)
    done = node.hook(state({"net": "a"}), under=under)
    assert (done.returncode, done.stderr, daemon.lines) == (0, "", [])
    done = node.hook(spec({"net": "a"}), stage="precreate", under=under)
    assert (done.returncode, done.stdout, daemon.lines) == (0, spec({"net": "a"}), [])


def test_a_runtime_directory_may_be_longer_than_a_socket_address(node):
    node.folder /= "d" * 120
    node.folder.mkdir()
    node.daemon(REFUSAL)
    assert "pool fast is empty" in node.hook().stderr


def test_docker_tells_labels_and_name(node):
    daemon, docker = node.daemon(OK), node.docker(docker_list({"net": "fast"}))
    assert node.hook(engine="docker").returncode == 0
    assert (daemon.request["name"], daemon.request["labels"]) == ("web", {"net": "fast"})
    url = urlsplit(docker.lines[0].split()[1].decode())
    assert url.path == "/containers/json"
    assert parse_qs(url.query) == {"all": ["1"], "filters": [f'{{"id":["{ID}"]}}']}


def test_real_labels_count_when_there_is_no_answer(node):
    node.docker(docker_list({"net": "fast"}))
    assert node.hook(engine="docker").returncode == 1


@pytest.mark.parametrize("script", [None, (SILENCE,), (b"garbage",)], ids=str)
def test_a_failed_look_up_is_reported_and_blocks_nothing(node, script):
    daemon = node.daemon(OK)
    if script is not None:
        node.docker(*script)
    done = node.hook(state(), "--lookup-timeout=1", engine="docker")
    assert done.returncode == 0
    assert "labels" not in daemon.request
    assert daemon.request["labels_error"].startswith("Docker at ")
    assert daemon.request["labels_error"] in done.stderr


@pytest.mark.parametrize("missing", ["label-keys", "local-policies"])
def test_no_engine_is_asked_without_a_local_policy(node, missing):
    (node.folder / missing).unlink()
    daemon, docker = node.daemon(OK), node.docker(docker_list({}))
    assert node.hook(engine="docker").returncode == 0
    assert docker.lines == []
    assert not {"labels", "labels_error"} & daemon.request.keys()


def test_podman_tells_labels_and_name_and_gets_a_clean_environment(node):
    daemon = node.daemon(OK)
    node.podman(spec={"name": "web", "labels": {"net": "fast"}})
    env = {"CONTAINERS_CONF": "/some.conf", "_OCI_SYNCPIPE": "3"}
    assert node.hook(state(PODMAN), env=env).returncode == 0
    assert (daemon.request["name"], daemon.request["labels"]) == ("web", {"net": "fast"})
    seen = (node.folder / "podman.environment").read_text()
    assert "CONTAINERS_CONF=/some.conf" in seen
    assert "_OCI_SYNCPIPE" not in seen


@pytest.mark.parametrize("spec", ["exit 125", "echo garbage", "exec sleep 600"])
def test_podman_events_are_the_second_source(node, spec):
    daemon = node.daemon(OK)
    node.podman(spec, event={"ID": ID, "Name": "web", "Attributes": {"net": "fast"}})
    assert node.hook(state(PODMAN), "--lookup-timeout=3").stderr == ""
    assert (daemon.request["name"], daemon.request["labels"]) == ("web", {"net": "fast"})


def test_both_of_podmans_failures_are_told(node):
    daemon = node.daemon(OK)
    node.podman("echo 'Error: no such container' >&2; exit 125")
    assert node.hook(state(PODMAN)).returncode == 0
    assert "no such container" in daemon.request["labels_error"]
    assert "no create event" in daemon.request["labels_error"]


def test_a_missing_podman_is_told(node):
    daemon = node.daemon(OK)
    assert node.hook(state(PODMAN)).returncode == 0
    assert "cannot run" in daemon.request["labels_error"]


@pytest.mark.parametrize(
    ("container", "pod_event", "name"),
    [
        ("0123456789ab-infra", {"ID": POD_ID, "Name": "shop"}, "shop"),
        ("0123456789ab-infra", "exit 1", "0123456789ab-infra"),
        ("member", {"ID": POD_ID, "Name": "shop"}, "member"),
    ],
)
def test_only_an_infra_container_is_named_after_its_pod(node, container, pod_event, name):
    daemon = node.daemon(OK)
    node.podman({"name": container, "pod": POD_ID, "labels": {"net": "a"}}, pod_event=pod_event)
    assert node.hook(state(PODMAN)).returncode == 0
    assert (daemon.request["name"], daemon.request["labels"]) == (name, {"net": "a"})


@pytest.mark.parametrize(
    "words",
    [
        "",
        "createRuntime",
        "--engine runc",
        "--engine runc prestart",
        "--engine runc poststop more",
        "--engine runc --what poststop",
        "--engine runc --lookup-timeout 0 poststop",
        "poststop --engine",
    ],
)
def test_wrong_usage_exits_with_2(node, words):
    done = run([HOOK, f"--runtime-dir={node.folder}", *words.split()], input=state())
    assert done.returncode == 2
    assert "--help" in done.stderr


@pytest.mark.parametrize(("option", "start"), [("--help", "Usage"), ("--version", "vfplug-hook ")])
def test_help_and_version(option, start):
    done = run([HOOK, option])
    assert done.returncode == 0
    assert done.stdout.startswith(start)


def test_the_shipped_entries_reach_both_stages(node):
    entry = json.loads((ROOT / "hooks/vfplug.json.in").read_text())
    (device,) = json.loads((ROOT / "hooks/vfplug-cdi.json.in").read_text())["devices"]
    hooks = [(stage, entry["hook"]) for stage in entry["stages"]]
    hooks += [(hook["hookName"], hook) for hook in device["containerEdits"]["hooks"]]
    daemon = node.daemon(OK)
    for stage, hook in hooks:
        assert hook["path"] == "@BINDIR@/vfplug-hook"
        text = state(status="stopped" if stage == "poststop" else "created")
        assert run([*node.command()[:-1], *hook["args"][1:]], input=text).returncode == 0
    stages = [json.loads(line)["stage"] for line in daemon.lines]
    assert stages == ["createRuntime", "poststop"] * 2


def test_precreate_sends_the_spec_with_id_and_labels_and_prints_the_edited_one(node):
    edited = {"edited": 2**64 - 1}
    answer = json.dumps({"ok": True, "result": {"spec": edited}}).encode() + b"\n"
    daemon = node.daemon(PENDING % 30000, answer)
    node.podman(spec={"name": "web", "labels": {"net": "a"}})
    done = node.precreate(spec())
    assert (done.returncode, json.loads(done.stdout), done.stderr) == (0, edited, "")
    assert daemon.request == {
        "version": 1, "command": "hook", "engine": "podman", "stage": "precreate", "id": ID,
        "name": "web", "labels": {"net": "a"}, "spec": json.loads(spec()),
    }


@pytest.mark.parametrize(
    ("cgroup", "found"),
    [(f"machine.slice:libpod:{ID}", ID), (f"/libpod_parent/libpod-{ID}", ID), (ID, None),
     (f"/libpod-{ID[:-1]};", None)],
)
def test_outside_the_bundle_the_id_comes_from_the_cgroup(node, cgroup, found):
    daemon = node.daemon(OK)
    node.podman(spec={})
    assert node.precreate(spec(linux={"cgroupsPath": cgroup}), cwd=node.folder).returncode == 0
    assert daemon.request.get("id") == found
    assert ("labels_error" in daemon.request) == (found is None)
    assert not list(node.folder.rglob("vfplug-labels.json"))


@pytest.mark.parametrize(
    "script", [(OK,), None, (), (b'{"ok":true,"result":{"spec":[]}}\n',)], ids=str
)
def test_precreate_prints_the_same_bytes_unless_it_is_given_a_spec(node, script):
    if script is not None:
        node.daemon(*script)
    node.podman(spec={"labels": {"other": "key"}})
    done = node.precreate(spec())
    assert (done.returncode, done.stdout) == (0, spec())


@pytest.mark.parametrize(
    ("script", "labels", "cause"),
    [(None, {"net": "a"}, "not running"), ((REFUSAL,), {}, "pool fast is empty"),
     ((PENDING % 1,), {}, "hung up")],
)
def test_a_failed_precreate_prints_no_spec(node, script, labels, cause):
    if script is not None:
        node.daemon(*script)
    node.podman(spec={"labels": labels})
    done = node.precreate(spec())
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_a_spec_that_the_daemon_cannot_take_stops_only_labelled_containers(node):
    daemon = node.daemon(OK)
    node.podman(spec={})
    large = "x" * 5 * 2**20
    assert node.precreate(spec(large=large)).stdout == spec(large=large)
    labelled = node.precreate(spec({"net": "a"}, large=large))
    assert (labelled.returncode, labelled.stdout, daemon.lines) == (1, "", [])
    assert "over the limit of 4 MiB" in labelled.stderr


def test_precreate_leaves_a_pods_container_to_nri(node):
    daemon = node.daemon(REFUSAL)
    text = spec({"io.container.manager": "cri-o", "net": "a"})
    done = node.precreate(text)
    assert (done.returncode, done.stdout, daemon.lines) == (0, text, [])


@pytest.mark.parametrize("text", ["", "[]", '{"a":'])
def test_precreate_refuses_what_is_no_spec(node, text):
    done = node.precreate(text)
    assert (done.returncode, done.stdout) == (1, "")
    assert "the spec on stdin is not one JSON object" in done.stderr


@pytest.mark.parametrize(
    ("spoil", "name"),
    [(lambda memo: None, "first"), (lambda memo: os.chown(memo, 1000, 1000), "second"),
     (lambda memo: memo.write_text('{"name":"x"'), "second")],
    ids=["intact", "not-roots", "cut"],
)
def test_podman_is_asked_once_for_both_stages(node, spoil, name):
    daemon = node.daemon(OK)
    node.podman(spec={"name": "first", "labels": {"net": "first"}})
    node.precreate(spec())
    (memo,) = node.bundle().iterdir()
    spoil(memo)
    node.podman(spec={"name": "second", "labels": {"net": "second"}})
    node.hook(json.dumps({**json.loads(state(PODMAN)), "bundle": str(node.bundle())}))
    request = json.loads(daemon.lines[1])
    assert (request["name"], request["labels"]) == (name, {"net": name})
    assert not memo.exists()
