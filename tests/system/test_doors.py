# SPDX-License-Identifier: Apache-2.0
"""Clients that are not allowed, wrong, slow or many, on the test's own daemon."""
import contextlib
import os

import pytest

from harness.control import (Request, begin_attach, connect, encode, paused, refused_attach, send,
                             wait_paused)
from harness.net import ip, ip_json, links
from harness.shell import repeating, run
from harness.veth import config, policy

NOBODY = 65534
MESSAGE_MAX = 4 * 1024 * 1024
CROWD = 300
REQUESTS = {"control.sock": encode("status"), "metrics.sock": b"GET /metrics HTTP/1.1\r\n"
                                                              b"Host: localhost\r\n\r\n"}


def test_only_root_is_served_even_if_the_socket_is_open_to_all(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    path = daemon.runtime_dir / "control.sock"

    def connect_as_nobody():
        os.seteuid(NOBODY)
        try:
            return connect(path)
        finally:
            os.seteuid(0)
    daemon.home.chmod(0o755)
    with pytest.raises(PermissionError):
        connect_as_nobody()
    path.chmod(0o666)

    for request in (encode("status"), encode("detach", all=True)):
        answer = Request(connect_as_nobody(), request).answer()
        assert not answer["ok"] and "root" in answer["error"] and "result" not in answer

    assert list(links("a")) == ["net1"]


def test_a_wrong_request_is_refused_and_changes_nothing(daemon, wire, namespaces):
    wire.plug_many(2)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    before = daemon.status()
    good = {"netns": f"/run/netns/{namespaces.add('b')}", "name": "b", "labels": {"net": "fast"}}
    wrong = [b"\n", b"nonsense\n", b"[]\n", b"null\n", b'{"version":1}\n', b'{"version":1,\n',
             b'{"command":"status"}\n', b"\0\xff\xfe\n", b"[" * 100000 + b"\n",
             encode("status").rstrip() + b" trailing\n", encode("frobnicate"),
             encode("status", version="1"), encode("attach"), encode("detach"),
             encode("detach", all="no"), encode("detach", name=["a"]), encode("cordon"),
             encode("detach", name="a\0b"), encode("hook"),
             encode("hook", engine="runc", stage="createRuntime", state=[]),
             encode("hook", engine="runc", stage="never", state={"id": "x", "pid": os.getpid()})]
    wrong += [encode("attach", **{**good, **change}) for change in (
        {"netns": "run/netns/b"}, {"netns": 7}, {"netns": "/" + "x" * 10000}, {"name": ""},
        {"name": None}, {"name": "x" * 10000}, {"namespace": 7}, {"labels": ["net=fast"]},
        {"labels": {"net": 7}}, {"annotations": "x"})]

    answers = {request[:100]: send(daemon, request).answer() for request in wrong}

    assert {request: answer for request, answer in answers.items()
            if answer["ok"] or not answer["error"]} == {}
    assert daemon.status() == before


def test_another_version_is_refused_and_unknown_fields_are_not(daemon):
    daemon.start(config())
    assert "version" in send(daemon, encode("status", version=2)).answer()["error"]
    assert send(daemon, encode("status", later={"x": [1]})).answer()["ok"]


def test_a_request_may_be_as_long_as_the_limit_and_no_longer(daemon):
    daemon.start(config())
    room = MESSAGE_MAX - len(encode("status", padding=""))
    assert send(daemon, encode("status", padding="x" * room)).answer()["ok"]
    for request in (encode("status", padding="x" * (room + 2)), b"x" * (2 * MESSAGE_MAX)):
        assert "4 MiB" in send(daemon, request).answer()["error"]


def test_a_request_may_come_a_byte_at_a_time(daemon):
    daemon.start(config())
    connection = connect(daemon.runtime_dir / "control.sock")
    for byte in encode("status").rstrip():
        connection.sendall(bytes([byte]))
        # Another client's round trip lets the daemon read this byte by itself.
        assert send(daemon, encode("status")).answer()["ok"]
    assert Request(connection, b"\n").answer()["ok"]


def test_a_client_that_hangs_up_leaves_its_attach_whole(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config())
    with paused(daemon, "attach/up"):
        request = begin_attach(daemon, namespaces.add("a"))
        wait_paused(daemon)
        request.stream.close()
        daemon.status()
    daemon.wait_workload("_local/a", "ready")
    assert "UP" in links("a")["net1"]["flags"]


def stay_idle(path, connections):
    pass


def trickle(path, connections):
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.send(b" " if path.name == "control.sock" else b"G")


def flood(path, connections):
    """Asks again and again, and never reads an answer."""
    for index, connection in enumerate(connections):
        connection.close()
        connections[index] = connect(path)
        with contextlib.suppress(OSError):
            connections[index].send(REQUESTS[path.name])


@contextlib.contextmanager
def crowd(path, behave):
    """More clients than a socket takes, which keep at it until the block ends."""
    connections = []
    try:
        connections.extend(connect(path) for _ in range(CROWD))
        behave(path, connections)
        with repeating(lambda: behave(path, connections), 0.01):
            yield
    finally:
        for connection in connections:
            connection.close()


@pytest.mark.parametrize("behave", [stay_idle, trickle, flood])
@pytest.mark.parametrize("door", REQUESTS)
def test_a_crowd_of_clients_does_not_stop_an_attach(daemon, wire, namespaces, door, behave):
    wire.plug_many(2)
    daemon.start(config())
    with contextlib.ExitStack() as stack:
        # One attach is waiting, and so silent, when the crowd comes.
        with paused(daemon, "attach/up"):
            early = begin_attach(daemon, namespaces.add("a"))
            wait_paused(daemon)
            stack.enter_context(crowd(daemon.runtime_dir / door, behave))

        daemon.attach(namespaces.add("b"), "net=fast")

        assert early.answer()["ok"]
        assert list(links("a")) == list(links("b")) == ["net1"]
        assert "vfplug_build_info" in daemon.metrics()
        assert len(os.listdir(f"/proc/{daemon.process.pid}/fd")) < CROWD


@pytest.fixture
def hundred_devices(isolated):
    """Made and removed in one go, which is much quicker than plugging each into the wire."""
    try:
        run("ip", "-batch", "-", stdin="".join(
            f"link add dev{number} type veth peer name far{number} group 8\n"
            for number in range(100)))
        yield
    finally:
        ip("link delete group 8", check=False)


def macs_on_host():
    return sorted(link["address"] for name, link in links().items() if name.startswith("dev"))


def test_a_workload_may_have_64_interfaces_and_no_more(daemon, hundred_devices, namespaces):
    one_more = {**policy("more"), "match": {"namespaces": "*", "matchLabels": {"more": "yes"}}}
    daemon.start(config(policy(count=64), one_more))

    assert "the limit is 64" in refused_attach(daemon, namespaces.add("a"), "net=fast", "more=yes")
    assert links("a") == {}
    daemon.attach("a", "net=fast")

    assert set(links("a")) == {f"net{number}" for number in range(1, 65)}


def test_a_burst_of_attaches_gives_each_device_to_one_workload(daemon, hundred_devices, namespaces):
    macs = macs_on_host()
    names = [namespaces.add(f"pod{number}") for number in range(101)]
    daemon.start(config())

    requests = {name: begin_attach(daemon, name) for name in names}
    answers = {name: request.answer() for name, request in requests.items()}

    errors = [answer["error"] for answer in answers.values() if not answer["ok"]]
    assert len(errors) == 1 and "exhausted" in errors[0]
    assert sorted(ip_json("link show net1", name)[0]["address"]
                  for name in names if answers[name]["ok"]) == macs
    daemon.ctl("detach", "--all")
    assert macs_on_host() == macs
    assert daemon.leases() == []
