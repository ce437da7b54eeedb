# SPDX-License-Identifier: Apache-2.0
"""What belongs to one workload stays its own, whatever another does."""
import fcntl
import json
import os
import signal
import socket
from contextlib import closing

import pytest

from bench.rig import Container
from harness.control import connect, encode, paused, send, wait_paused
from harness.daemon import Daemon
from harness.net import Namespaces, addresses, ip, ip_json, links
from harness.runc import Runc
from harness.shell import run, wait_for
from harness.veth import Wire, config, policy


def quarantine(daemon: Daemon, name: str, fault: str) -> None:
    daemon.set_faults(fault)
    assert "quarantined" in daemon.ctl("detach", name, check=False).stderr


def test_release_gives_the_workload_no_id_for_another_namespace(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    wire.plug()
    daemon.start(config())
    namespaces.add("bystander")
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.ctl("detach", "a")
    assert "bystander" not in ip("netns list-id", "a")


def test_retry_in_quarantine_leaves_the_next_devices_rules(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    wire.plug_many(2)
    daemon.start(config(policy(mtu=1400, addresses=["192.0.2.5/24"], sourceRouting=True)))
    daemon.attach(namespaces.add("a"), "net=fast")
    quarantine(daemon, "a", "skip release/attributes")
    daemon.attach("a", "net=fast")
    daemon.set_faults()
    daemon.ctl("repair")
    assert daemon.devices()["dev0"]["state"] == "free"
    assert "192.0.2.5" in [rule.get("src") for rule in ip_json("rule show", "a")]


def test_mac_that_a_quarantined_device_still_has_is_not_handed_out(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    mac = "02:00:00:00:00:42"
    wire.plug_many(2)
    daemon.start(config(policy(mac=mac)))
    daemon.attach(namespaces.add("a"), "net=fast")
    quarantine(daemon, "a", "skip release/mac")
    assert links()["dev0"]["address"] == mac
    assert "dev0" in daemon.attach(namespaces.add("b"), "net=fast", check=False).stderr
    assert not links("b")
    daemon.set_faults()
    daemon.ctl("repair")
    daemon.attach("b", "net=fast")
    assert links("b")["net1"]["address"] == mac


def test_container_with_the_same_id_in_another_root_takes_nothing(
        wire: Wire, daemon: Daemon) -> None:
    wire.plug_many(2)
    daemon.start(config())
    with closing(Runc(daemon)) as first, closing(Runc(daemon)) as second:
        first.start("web", {"net": "fast"})
        second.run("web", "exit 0")
        assert "net1" in second.run("web", "ip link", {"net": "fast"}).stdout
        assert [device["state"] for device in daemon.devices().values()] == ["attached", "free"]
        assert first.link_names("web") == ["net1"]


def test_leased_link_that_returns_renamed_goes_back_to_its_owner(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    assert daemon.process
    ip(f"link set net1 netns {daemon.process.pid} name dev7", "a")
    assert daemon.attach(namespaces.add("b"), "net=fast", check=False).returncode == 1
    wait_for(lambda: "net1" in links("a"), "the link to be put back")
    assert not links("b")


def test_poststop_of_a_namesake_that_is_long_released_takes_nothing(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    wire.plug_many(2)
    daemon.start(config())
    with closing(Container(daemon, namespaces.add("a"), {"net": "fast"})) as first:
        with closing(Container(daemon, namespaces.add("b"), {"net": "fast"})) as twin:
            twin.state["id"] = first.state["id"]
            first.hook("createRuntime")
            twin.hook("createRuntime")
        daemon.wait_device("dev1", "free")
        twin.hook("poststop")
        assert list(links("a")) == ["net1"]
    daemon.wait_all_free(2)


def kill_at_next_line(daemon: Daemon, connection: socket.socket) -> None:
    """The kernel sends the signal from within the daemon's write."""
    assert daemon.process
    fcntl.fcntl(connection, fcntl.F_SETOWN, daemon.process.pid)
    fcntl.fcntl(connection, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(connection, fcntl.F_SETFL, fcntl.fcntl(connection, fcntl.F_GETFL) | os.O_ASYNC)


@pytest.mark.parametrize("attaching", [False, True], ids=["ready", "attaching"])
def test_container_that_joins_is_in_the_lease_before_it_is_let_in(
        wire: Wire, namespaces: Namespaces, daemon: Daemon, attaching: bool) -> None:
    def start_of(container: Container) -> bytes:
        return encode("hook", engine="runc", stage="createRuntime", state=container.state)

    wire.plug()
    daemon.start(config())
    with closing(Container(daemon, namespaces.add("a"), {"net": "fast"})) as first, \
            closing(Container(daemon, "a", {})) as joiner, \
            connect(daemon.runtime_dir / "control.sock") as connection:
        if attaching:
            with paused(daemon, "attach/up"):
                send(daemon, start_of(first)).stream.close()
                wait_paused(daemon)
                connection.sendall(start_of(joiner))
                assert json.loads(connection.recv(4096))["pending"]
                kill_at_next_line(daemon, connection)
        else:
            first.hook("createRuntime")
            kill_at_next_line(daemon, connection)
            connection.sendall(start_of(joiner))
        assert daemon.wait_exit() == -signal.SIGKILL
        assert json.loads(connection.recv(4096))["ok"]

        first.close()
        daemon.start()
        assert [workload["state"] for workload in daemon.workloads().values()] == ["ready"]
        assert list(links("a")) == ["net1"]
    daemon.wait_all_free(1)


def test_container_from_the_same_bundle_in_another_root_takes_nothing(
        wire: Wire, daemon: Daemon) -> None:
    wire.plug_many(2)
    daemon.start(config())
    with closing(Runc(daemon)) as runc:
        runc.start("web", {"net": "fast"})
        bundle = runc.home / "bundles" / "web" / "userdata"
        spec = json.loads((bundle / "config.json").read_text())
        spec["process"]["args"] = ["sh", "-c", "exit 0"]
        spec["linux"]["cgroupsPath"] += "-twin"
        (bundle / "config.json").write_text(json.dumps(spec))
        run("runc", "--root", runc.home / "twin", "run", "--bundle", bundle, "web")
        assert runc.link_names("web") == ["net1"]


def test_name_that_two_containers_share_detaches_neither(wire: Wire, daemon: Daemon) -> None:
    wire.plug_many(2)
    daemon.start(config())
    with closing(Runc(daemon)) as runc:
        for name in ("web-frontend-1", "web-frontend-2"):
            runc.start(name, {"net": "fast"})
        assert "web-frontend-2" in daemon.ctl("detach", "web-frontend", check=False).stderr
        daemon.ctl("detach", "web-frontend-2")
        assert runc.link_names("web-frontend-1") == ["net1"]
        assert runc.link_names("web-frontend-2") == []


def test_ipam_and_static_addresses_never_meet(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    ipam = {"type": "host-local", "dataDir": str(daemon.home / "store"),
            "ranges": [[{"subnet": "192.0.2.0/24"}]]}
    wire.plug_many(3)
    daemon.start(config(policy(ipam=ipam), policy("two", addresses=["192.0.2.2/24"]),
                        policy("three", addresses=["192.0.2.3/24"])))
    daemon.attach(namespaces.add("a"), "net=two")
    daemon.attach(namespaces.add("b"), "net=fast")
    assert addresses(links("b")["net1"]) == ["192.0.2.3/24"]
    assert "_local/b" in daemon.attach(namespaces.add("c"), "net=three", check=False).stderr
    assert not links("c")


def test_ipam_config_that_the_plugin_rejects_leaves_no_record(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    wire.plug()
    daemon.start(config(policy(ipam={"type": "host-local", "ranges": "wrong"})))
    assert "host-local" in daemon.attach(namespaces.add("a"), "net=fast", check=False).stderr
    assert not list((daemon.state_dir / "ipam").iterdir())


def test_detach_all_tells_of_a_device_whose_lease_is_damaged(
        wire: Wire, namespaces: Namespaces, daemon: Daemon) -> None:
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.stop()
    daemon.leases()[0].write_text("")
    daemon.start()
    assert "dev0" in daemon.ctl("detach", "--all", check=False).stderr
    assert daemon.devices()["dev0"]["pool"] == "fast"
    assert str(os.stat("/run/netns/a").st_ino) in daemon.ctl("repair", check=False).stderr
