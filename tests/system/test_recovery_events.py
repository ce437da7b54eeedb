# SPDX-License-Identifier: Apache-2.0
"""Events that the daemon misses, or gets late."""
import os
import socket
from contextlib import closing
from pathlib import Path

import pytest

from harness.bench import MAC, Container, VethBench, leased_addresses
from harness.daemon import Daemon
from harness.net import Namespaces, addresses, ip, links
from harness.shell import run, wait_for
from harness.uevents import NETLINK_KOBJECT_UEVENT
from harness.veth import Wire


@pytest.fixture
def bench(wire: Wire, namespaces: Namespaces, daemon: Daemon) -> VethBench:
    return VethBench(daemon, namespaces, wire)


def dropped(daemon: Daemon, protocol: int) -> int:
    """How many messages the kernel could not queue on the daemon's sockets of that protocol."""
    assert daemon.process
    own = {os.readlink(fd) for fd in Path(f"/proc/{daemon.process.pid}/fd").iterdir()}
    head, *rows = map(str.split, Path("/proc/net/netlink").read_text().splitlines())
    sockets = [dict(zip(head, row)) for row in rows]
    return sum(int(entry["Drops"]) for entry in sockets
               if int(entry["Eth"]) == protocol and f"socket:[{entry['Inode']}]" in own)


def overflow(daemon: Daemon) -> None:
    def flood_rtnetlink() -> int:
        run("ip", "-batch", "-", stdin="link set lo mtu 65000\nlink set lo mtu 65536\n" * 1000)
        return dropped(daemon, socket.NETLINK_ROUTE)

    def flood_udev() -> int:
        with open("/sys/class/net/lo/uevent", "wb", buffering=0) as uevent:
            for _ in range(5000):
                uevent.write(b"change")
        return dropped(daemon, NETLINK_KOBJECT_UEVENT)
    wait_for(flood_rtnetlink, "rtnetlink to overflow", interval=0)
    wait_for(flood_udev, "the udev socket to overflow", interval=0)


def test_changes_lost_in_netlink_and_udev_overflows_are_found(bench: VethBench) -> None:
    protocols = (socket.NETLINK_ROUTE, NETLINK_KOBJECT_UEVENT)
    bench.start()
    assert bench.attach("a") == "dev0"
    with bench.frozen():
        overflow(bench.daemon)
        before = [dropped(bench.daemon, protocol) for protocol in protocols]
        ip("link delete net1", "a")
        bench.replug("dev0")
        ip("link delete dev1")
        bench.wire.plug("dev7")
        assert all(dropped(bench.daemon, protocol) > count
                   for protocol, count in zip(protocols, before))
    wait_for(lambda: sorted(bench.daemon.devices()) == ["dev0", "dev7"], "the new inventory")
    wait_for(lambda: links("a").get("net1", {}).get("address") == MAC, "net1 to be back")
    bench.wire.plug("dev8")
    bench.daemon.wait_device("dev8", "free")


def test_namespace_that_died_while_the_daemon_was_down(bench: VethBench) -> None:
    bench.start()
    device = bench.attach("a")
    bench.daemon.kill()
    bench.namespaces.delete("a")
    wait_for(lambda: "port0" not in links(Wire.NETNS), "the veth to die with its namespace")
    bench.replug(device)
    # A new namespace under the old path, and perhaps with the old inode, is not the old workload.
    bench.namespaces.add("a")
    bench.daemon.start()
    bench.assert_clean("a")


def test_namespace_that_outlives_its_workload_loses_link_and_address(bench: VethBench) -> None:
    bench.start()
    bench.attach("a")
    with open("/run/netns/a") as held:
        bench.namespaces.delete("a")
        bench.daemon.wait_all_free(2)
        bench.assert_clean()
        shown = run("nsenter", f"--net=/proc/{os.getpid()}/fd/{held.fileno()}", "ip", "address")
    assert "net1" not in shown.stdout


def test_teardown_missed_while_down_does_not_put_one_mac_on_two_devices(bench: VethBench) -> None:
    bench.start()
    with closing(Container(bench.daemon, "former")) as former:
        former.hook("createRuntime")
        ip(f"netns attach leftover {former.process.pid}")
        bench.namespaces.names.append("leftover")
        bench.daemon.kill()
    assert links("leftover")["net1"]["address"] == MAC
    bench.daemon.start()
    bench.attach("a")
    bench.assert_owned("a")
    assert not links("leftover")


def test_late_teardown_of_the_former_owner_leaves_the_next_alone(bench: VethBench) -> None:
    bench.start()
    with closing(Container(bench.daemon, "former")) as former:
        former.hook("createRuntime")
        device = bench.leases()[0]["device"]["id"]
    bench.daemon.wait_all_free(2)
    assert bench.attach("a") == device
    bench.daemon.ctl("detach", "a")
    assert bench.attach("b") == device
    before = links("b")["net1"]

    former.hook("poststop")
    bench.daemon.ctl("detach", "a", check=False)
    bench.namespaces.delete("a")
    bench.assert_owned("b")
    assert leased_addresses(bench.store) == addresses(before)
