# SPDX-License-Identifier: Apache-2.0
"""Requests and watches: against the real server, and a scripted one for what that will not do."""
import json
from contextlib import closing

import pytest

from harness.api_probe import Probe, ScriptedServer
from harness.apiserver import LEASES
from harness.shell import wait_for


def lease(name, space="a", **metadata):
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "spec": {"holderIdentity": "n1"},
            "metadata": {"name": name, "labels": {"vfplug.io/space": space}, **metadata}}


def page(*names, version="10", more=None):
    return {"metadata": {"resourceVersion": version, "continue": more},
            "items": [lease(name) for name in names]}


def event(kind, name, version):
    return json.dumps({"type": kind, "object": lease(name, resourceVersion=version)}) + "\n"


@pytest.fixture
def access(api):
    """An administrator's, since the daemon does not need every verb."""
    own = api.access("n1", certificate=True)
    api.certificate(own.folder, "/O=system:masters/CN=probe")
    return own


@pytest.fixture
def probe(access):
    with closing(Probe(access.kubeconfig, "n1")) as own:
        yield own


@pytest.fixture
def script(isolated, tmp_path):
    with closing(ScriptedServer(tmp_path)) as server, \
            closing(Probe(server.kubeconfig, "n1")) as own:
        yield server, own


def test_each_verb_and_each_refusal(api, probe):
    made = probe.ask("create", body=lease("one"))["body"]
    assert probe.ask("create", body=lease("one"))["result"] == "EEXIST"
    assert probe.ask("create", body=lease("Not a name"))["result"] == "EINVAL"
    assert "spec" not in probe.ask("get", name="one", metadata_only=True)["body"]
    made["spec"]["leaseTransitions"] = 1
    assert [probe.ask("update", name="one", body=made)["result"] for _ in range(2)] == [
        "OK", "EEXIST"]
    assert [len(probe.ask("list", labels=f"vfplug.io/space in ({space}, c)")["body"]["items"])
            for space in "ab"] == [1, 0]
    assert probe.ask("delete", name="one",
                     body={"preconditions": {"uid": "another"}})["result"] == "EEXIST"
    assert [probe.ask("delete", name="one")["result"] for _ in range(2)] == ["OK", "ENOENT"]

    api.add_pod("ml", "pod", "n1")
    for verb in "patch", "apply":
        notes = {"k8s.v1.cni.cncf.io/network-status": f'"{verb}" é'}
        reply = probe.ask(verb, "pods", namespace="ml", name="pod", subresource="status", body={
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "annotations": notes}})
        assert reply["body"]["metadata"].get("annotations") == notes, reply


def test_a_name_stays_a_name(api, probe):
    api.create(LEASES, lease("one"))
    for name in "", ".", "..", "../leases/one", None:
        assert probe.ask("delete", name=name)["message"] == "not sent"
    for name in "one?x=1", "one#", "one 1\r\nX: y":
        assert probe.ask("delete", name=name)["body"]["details"]["name"] == name
    assert len(api.items(LEASES)) == 1


def test_a_crowd_of_requests_shares_a_few_connections(api, access, probe):
    for index in range(40):
        probe.send("create", body=lease(f"lease-{index}"))
    assert [probe.next()["result"] for _ in range(40)] == ["OK"] * 40
    assert access.connections <= 8


def test_a_write_whose_answer_is_lost_is_never_said_to_have_failed(api, access, probe):
    access.cut()
    assert probe.ask("create", body=lease("unsent"))["result"] == "ENOTCONN"
    access.restore()
    assert probe.ask("get", name="unsent")["result"] == "ENOENT"

    # libcurl sends it again when the connection that it reused dies, and so meets its own Lease.
    access.drop_replies()
    probe.send("create", body=lease("twice"))
    wait_for(lambda: api.items(LEASES), "the Lease")
    access.restore()
    assert probe.next()["result"] == "EIO"

    assert probe.ask("get", name="twice")["result"] == "OK"
    access.drop_replies()
    assert probe.ask("create", body=lease("late"), timeout_msec=1000)["result"] == "ETIMEDOUT"


def test_a_watch_resumes_after_a_cut_without_listing_again(api, access, probe):
    api.create(LEASES, lease("old"))
    api.create(LEASES, lease("other", space="b"))
    probe.send("watch", labels="vfplug.io/space=a", last="last")
    assert probe.changes_until("end") == ["begin", "put old", "end"]
    api.create(LEASES, lease("seen"))
    assert probe.changes_until("put seen") == ["put seen"]

    access.freeze()
    api.delete(f"{LEASES}/old")
    api.create(LEASES, lease("missed"))
    access.cut()
    access.restore()
    seen = probe.changes_until("put missed")
    assert [each for each in seen if each not in ("stale", "current")] == [
        "deleted old", "put missed"]
    api.create(LEASES, lease("last"))
    probe.changes_until("put last")
    api.create(LEASES, lease("unwatched"))
    assert probe.ask("get", name="unwatched")["result"] == "OK"


@pytest.mark.matrix
def test_a_watch_outlasts_a_restart_of_the_server(api, probe):
    probe.send("watch")
    probe.changes_until("end")
    api.stop()
    probe.changes_until("stale")
    api.start()
    api.create(LEASES, lease("new"))
    probe.changes_until("put new")


def test_410_lists_again_and_pages_are_one_list(script):
    server, probe = script
    probe.send("watch")
    server.next().answer(200, page("a", more="x/y="))
    second = server.next()
    assert second.query["continue"] == "x/y="
    second.answer(410, {"kind": "Status"})
    again = server.next()
    assert "continue" not in again.query
    again.answer(200, page("b", more="z"))
    server.next().answer(200, page("c"))
    assert probe.changes_until("end") == ["begin", "put a", "begin", "put b", "put c", "end"]

    watch = server.next()
    assert watch.query["resourceVersion"] == "10"
    watch.stream()
    watch.write('{"type": "ERROR", "object": {"kind": "Status", "code": 410}}\n')
    relist = server.next()
    assert "resourceVersion" not in relist.query
    relist.answer(200, page("c"))
    assert probe.changes_until("end") == ["stale", "begin", "put c", "end"]


def test_a_stream_that_is_cut_inside_an_event_resumes_from_the_bookmark_before(script):
    server, probe = script
    probe.send("watch")
    server.next().answer(200, page())
    watch = server.next()
    watch.stream()
    whole, half = event("ADDED", "a", "11"), event("ADDED", "b", "16")[:-9]
    for piece in whole[:20], whole[20:], event("BOOKMARK", "", "15"), half:
        watch.write(piece)
    watch.cut()
    watch = server.next()
    assert watch.query["resourceVersion"] == "15"
    watch.stream()
    assert probe.changes_until("current") == ["begin", "end", "put a", "stale", "current"]

    # The server's own timeout is no outage.
    watch.write(event("DELETED", "a", "17"))
    watch.write("")
    watch = server.next()
    assert watch.query["resourceVersion"] == "17"
    watch.stream()
    watch.write(event("ADDED", "c", "18"))
    assert probe.changes_until("put c") == ["deleted a", "put c"]


def test_a_page_that_is_too_large_is_asked_for_in_smaller_ones(script):
    server, probe = script
    probe.send("watch")
    first = server.next()
    first.answer(200, " " * (9 << 20))
    second = server.next()
    assert int(second.query["limit"]) < int(first.query["limit"])
    second.answer(200, page("a"))
    assert probe.changes_until("end") == ["begin", "put a", "end"]


@pytest.mark.matrix
def test_a_long_outage_lists_again_since_the_server_may_have_been_restored(script):
    server, probe = script
    probe.send("watch")
    server.next().answer(200, page())
    for _ in range(3):
        watch = server.next()
        assert watch.query["resourceVersion"] == "10"
        watch.answer(503)
    assert "watch" not in server.next().query


@pytest.mark.parametrize("verb, fields", [("get", {"name": "a"}), ("watch", {})])
def test_429_is_obeyed(script, verb, fields):
    server, probe = script
    probe.send(verb, **fields)
    first = server.next()
    first.answer(429, headers="Retry-After: 1\r\n")
    second = server.next()
    assert second.moment - first.moment >= 1
    second.answer(200, page())
    assert probe.next().get("result", "OK") == "OK"


def test_401_reads_the_token_again_once(script):
    server, probe = script
    probe.send("get", name="a")
    first = server.next()
    server.token_file.write_text("second")
    first.answer(401)
    second = server.next()
    assert (first.token, second.token) == ("first", "second")
    second.answer(401)
    assert probe.next()["result"] == "EACCES"


def test_what_is_not_the_api_servers_word_proves_nothing(script):
    server, probe = script
    for status, body, headers, result in [
            (404, "<html>", "", "EIO"),
            (404, {"kind": "Status", "details": {}}, "", "EIO"),
            (200, "<html>", "", "EBADMSG"),
            (429, {}, "Retry-After: 200\r\n", "EBUSY"),
            (307, {}, f"Location: {server.url}/leases\r\n", "EIO")]:
        probe.send("get", name="a")
        server.next().answer(status, body, headers)
        assert probe.next()["result"] == result
    assert server.requests.empty()
