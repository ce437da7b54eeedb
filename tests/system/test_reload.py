# SPDX-License-Identifier: Apache-2.0
"""Loading the configuration, and loading it again."""
import json
import signal
import socket

import pytest

from harness.control import begin_attach, encode, paused, refusal, send, wait_paused
from harness.daemon import sample
from harness.held_file import held_file
from harness.net import fingerprint, links
from harness.shell import run, wait_for
from harness.veth import POOL, config, policy

RELOADED = "vfplug_config_last_reload_successful"


def mtu_given(daemon, namespaces):
    """What a new workload gets now."""
    name = namespaces.add(f"probe{len(namespaces.names)}")
    daemon.attach(name, "net=fast")
    mtu = links(name)["net1"]["mtu"]
    daemon.ctl("detach", name)
    return mtu


def listening():
    return sorted(line.split()[3] for line in run("ss", "-Hltn").stdout.splitlines())


def write_drop_in(daemon, name, content):
    (daemon.home / "conf.d").mkdir(exist_ok=True)
    (daemon.home / "conf.d" / name).write_text(json.dumps(content))


@pytest.mark.parametrize("by_signal", [True, False], ids=["SIGHUP", "vfplugctl"])
def test_a_reload_applies_to_new_workloads_only(daemon, wire, namespaces, by_signal):
    wire.plug()
    wire.plug("extra0")
    daemon.start(config(policy(mtu=1400)))
    daemon.attach(namespaces.add("old"), "net=fast")
    wider = {**POOL, "selectors": {"ifNames": ["dev*", "extra*"]}}
    daemon.configure(config(policy(mtu=1300), pools=[wider]))

    if by_signal:
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_device("extra0", "free")
    else:
        daemon.ctl("reload")

    assert mtu_given(daemon, namespaces) == 1300
    assert links("old")["net1"]["mtu"] == 1400


@pytest.mark.parametrize("by_signal", [True, False], ids=["SIGHUP", "vfplugctl"])
def test_a_bad_file_keeps_the_whole_old_configuration_and_says_why(daemon, wire, namespaces,
                                                                   by_signal):
    wire.plug()
    daemon.start(config(policy(mtu=1400)))
    assert sample(daemon.metrics(), RELOADED) == 1
    daemon.configure(config(policy(mtu=1300), metrics={"listen": "127.0.0.1:19809"}))
    write_drop_in(daemon, "bad.yaml", {"policies": [policy("bad", mtu=5)]})

    if by_signal:
        daemon.process.send_signal(signal.SIGHUP)
    else:
        assert "bad.yaml:1:" in refusal(daemon, "reload")

    reason = wait_for(lambda: daemon.status()["config"].get("reason"), "the reload to fail")
    assert "bad.yaml:1:" in reason and "mtu" in reason
    assert reason in daemon.ctl("status").stdout and reason in daemon.log()
    assert sample(daemon.metrics(), RELOADED) == 0
    assert (mtu_given(daemon, namespaces), listening()) == (1400, [])

    (daemon.home / "conf.d/bad.yaml").unlink()
    daemon.ctl("reload")
    assert daemon.status()["config"] == {"ok": True}
    assert sample(daemon.metrics(), RELOADED) == 1
    assert (mtu_given(daemon, namespaces), listening()) == (1300, ["127.0.0.1:19809"])


def test_a_file_that_is_gone_keeps_the_old_configuration(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(mtu=1400)))
    daemon.config_file.unlink()
    assert str(daemon.config_file) in refusal(daemon, "reload")
    assert mtu_given(daemon, namespaces) == 1400


def test_a_listener_that_cannot_be_bound_fails_the_whole_reload(daemon, wire, namespaces):
    wire.plug()
    old, new, taken = (f"127.0.0.1:{port}" for port in (19801, 19802, 19803))
    daemon.start(config(policy(mtu=1400), metrics={"listen": old}))
    daemon.configure(config(policy(mtu=1300), metrics={"listen": [new, taken]}))

    with socket.create_server(("127.0.0.1", 19803)):
        assert taken in refusal(daemon, "reload")

    assert taken in daemon.status()["config"]["reason"]
    assert (mtu_given(daemon, namespaces), listening()) == (1400, [old])
    daemon.ctl("reload")
    assert (mtu_given(daemon, namespaces), listening()) == (1300, [new, taken])


def test_a_listener_can_stay_or_widen_on_its_port(daemon):
    daemon.start(config(metrics={"listen": "127.0.0.1:19809"}))
    daemon.ctl("reload")
    assert listening() == ["127.0.0.1:19809"]
    daemon.configure(config(metrics={"listen": ":19809"}))
    daemon.ctl("reload")
    assert listening() == ["0.0.0.0:19809"]


@pytest.mark.parametrize("pools", [[POOL], []], ids=["policy gone", "pool gone"])
def test_a_running_workload_outlives_its_configuration(daemon, wire, namespaces, pools):
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(mtu=1400)))
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.configure({"pools": pools})

    def restart():
        daemon.stop()
        daemon.start()
    for change in (lambda: daemon.ctl("reload"), restart):
        change()
        assert daemon.workloads()["_local/a"]["state"] == "ready"
        assert links("a")["net1"]["mtu"] == 1400
        assert sample(daemon.metrics(), "vfplug_receive_bytes_total", pod="a") is not None

    daemon.ctl("detach", "a")
    assert fingerprint("dev0") == baseline
    daemon.wait_all_free(len(pools))


def test_an_attach_under_way_keeps_the_settings_it_began_with(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(mtu=1400)))
    with paused(daemon, "attach/record"):
        attach = begin_attach(daemon, namespaces.add("a"))
        wait_paused(daemon)
        daemon.configure({})
        daemon.ctl("reload")
    assert attach.answer()["ok"]
    assert links("a")["net1"]["mtu"] == 1400


def test_workloads_are_served_during_a_reload_and_later_reloads_follow_it(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(mtu=1400)))
    daemon.configure(config(policy(mtu=5)))
    with held_file(daemon.home / "conf.d/held.yaml") as wait_opened:
        assert "mtu" in refusal(daemon, "reload")
        daemon.configure(config(policy(mtu=1300)))
        first = send(daemon, encode("reload"))
        wait_opened()
        daemon.configure(config(policy(mtu=1280)))
        later = [send(daemon, encode(command)) for command in ("reload", "reload", "status")]
        send(daemon, encode("reload")).stream.close()
        daemon.process.send_signal(signal.SIGHUP)
        assert mtu_given(daemon, namespaces) == 1400

    for request in first, *later[:2]:
        assert request.next_line() == {"version": 1, "ok": True, "result": {"warnings": []}}
        request.stream.close()
    assert later[2].answer()["result"]["config"] == {"ok": True}
    assert mtu_given(daemon, namespaces) == 1280
    assert daemon.log().count("reloaded") == 2


def test_a_stop_answers_a_reload_that_is_under_way(daemon):
    daemon.start(config())
    with held_file(daemon.home / "conf.d/held.yaml") as wait_opened:
        reload = send(daemon, encode("reload"))
        wait_opened()
        daemon.process.send_signal(signal.SIGTERM)
        wait_for(lambda: not (daemon.runtime_dir / "control.sock").exists(), "the stop to begin")
    assert reload.answer()["ok"]
    assert daemon.wait_exit() == 0


def test_the_hook_is_told_the_label_keys_of_the_new_configuration(daemon):
    daemon.start(config())
    daemon.configure(config({**policy(), "match": {"namespaces": "*", "matchLabels": {"x": "y"}}}))
    daemon.ctl("reload")
    for directory in (daemon.runtime_dir, daemon.state_dir):
        assert (directory / "label-keys").read_text() == "x\n"


def test_a_drop_in_with_nodes_applies_on_those_alone(daemon, wire, namespaces):
    wire.plug_many(2)
    write_drop_in(daemon, "10-there.yaml", {"nodes": "no-such-node-*",
                                            "policies": [policy(mtu=1400)]})
    write_drop_in(daemon, "20-here.yaml", {"nodes": ["no-such-node", socket.gethostname()],
                                           "policies": [policy(mtu=1300)]})
    daemon.start({"pools": [POOL]})
    daemon.attach(namespaces.add("a"), "net=fast")
    assert [link["mtu"] for link in links("a").values()] == [1300]
