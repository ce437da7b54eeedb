# SPDX-License-Identifier: Apache-2.0
"""A link's sysctls and permanent neighbours on the host are as they were after a lease."""
import contextlib
import json
from pathlib import Path

import pytest

from harness.control import refused_attach
from harness.net import ip
from harness.veth import config

NET = Path("/proc/sys/net")
SECRET = "2001:0db8:0000:0000:0000:0000:0000:0007"
ADVERTISED = "default via fe80::1 dev up0 proto ra"


def sysctls() -> dict[Path, str]:
    found = {}
    for path in NET.glob("ipv[46]/*/dev0/*"):
        # stable_secret cannot be read until it is set.
        with contextlib.suppress(OSError):
            found[path] = path.read_text().strip()
    return found


def neighbours() -> list[str]:
    return sorted((ip("neigh show dev dev0 nud permanent") + ip("neigh show proxy")).splitlines())


def change(path: Path, value: int) -> None:
    for other in (value * 2, value + 1, value + 2, value - 1):
        with contextlib.suppress(OSError):
            path.write_text(str(other))
        if int(path.read_text()) != value:
            return
    pytest.fail(f"{path} stays {value}")


@pytest.fixture
def link(wire, namespaces):
    ip(f"link set {wire.plug()} up")
    namespaces.add("a")


# Half at a time, so that a value that is taken for its neighbour's shows.
@pytest.mark.parametrize("half", [0, 1])
def test_every_sysctl_that_the_kernel_has_comes_back(link, daemon, half):
    for path in sorted(sysctls())[half::2]:
        if path.name != "mc_forwarding":
            change(path, int(path.read_text()))
    before = sysctls()
    daemon.start(config())
    daemon.attach("a", "net=fast")
    daemon.ctl("detach", "a")

    assert daemon.devices()["dev0"]["state"] == "free"
    assert sysctls() == before


@pytest.mark.parametrize("point", ["release/host-addresses", "release/record"])
def test_neighbours_and_sysctls_come_back_through_a_kill(link, daemon, point):
    (NET / "ipv4/conf/dev0/rp_filter").write_text("2")
    (NET / "ipv6/conf/dev0/stable_secret").write_text(SECRET)
    for entry in ("192.0.2.1 lladdr 02:00:00:00:00:01 protocol static", "proxy 192.0.2.7",
                  "2001:db8::1 lladdr 02:00:00:00:00:02 router", "proxy 2001:db8::7"):
        ip(f"neigh add {entry} dev dev0")
    before = sysctls(), neighbours()
    assert len(before[1]) == 4
    daemon.start(config())
    daemon.attach("a", "net=fast")
    daemon.set_faults(f"kill {point}")
    daemon.ctl("detach", "a", check=False)
    daemon.wait_exit()
    daemon.set_faults()
    daemon.start()

    daemon.wait_device("dev0", "free")
    assert (sysctls(), neighbours()) == before


@pytest.mark.parametrize("command, reason", [
    ("link set dev0 addrgenmode none", "its sysctl ipv6/conf/addr_gen_mode is 0, not 1"),
    ("neigh add 192.0.2.1 lladdr 02:00:00:00:00:01 dev dev0", "neighbour 192.0.2.1 is missing"),
], ids=["sysctl", "neighbour"])
def test_link_is_not_free_until_they_read_back(wire, namespaces, daemon, command, reason):
    wire.plug()
    ip(command)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.set_faults("skip release/host-addresses")
    daemon.ctl("detach", "a", check=False)
    assert reason in daemon.wait_device("dev0", "quarantined")["reason"]

    daemon.set_faults()
    daemon.ctl("repair")
    daemon.wait_device("dev0", "free")


def test_lease_without_them_is_released(link, daemon):
    daemon.start(config())
    daemon.attach("a", "net=fast")
    daemon.stop()
    path, = daemon.leases()
    lease = json.loads(path.read_text())
    del lease["baseline"]["sysctls"]
    path.write_text(json.dumps(lease))
    daemon.start()
    daemon.ctl("detach", "a")
    assert daemon.devices()["dev0"]["state"] == "free"


def test_ipv6_forwarding_is_not_turned_on_under_an_advertised_route(link, daemon, wire):
    forwarding = NET / "ipv6/conf/dev0/forwarding"
    forwarding.write_text("1")
    ip(f"link set {wire.plug('up0')} up")
    ip(f"route add {ADVERTISED}")
    daemon.start(config())
    assert "advertised route ::/0" in refused_attach(daemon, "a", "net=fast")

    ip(f"route del {ADVERTISED}")
    daemon.attach("a", "net=fast")
    ip(f"route add {ADVERTISED}")
    daemon.ctl("detach", "a", check=False)
    assert "IPv6 forwarding" in daemon.wait_device("dev0", "quarantined")["reason"]
    assert forwarding.read_text() == "0\n"

    forwarding.write_text("1")
    daemon.ctl("repair")
    assert not daemon.leases()
