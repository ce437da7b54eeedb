# SPDX-License-Identifier: Apache-2.0
"""The host's lists change all the while that the daemon reads them."""
from harness.busy_host import ADDRESS_CHANGES, changing, crowded
from harness.control import begin_attach
from harness.net import ip, links
from harness.shell import run
from harness.veth import config


def attach_and_release(daemon, namespaces, devices: list[str]) -> None:
    daemon.start(config())
    assert sorted(daemon.devices()) == sorted(devices)
    pods = [namespaces.add(f"pod{index}") for index in range(len(devices))]

    attaches = [begin_attach(daemon, pod) for pod in pods]
    assert [attach.answer().get("error") for attach in attaches] == [None] * len(pods)
    assert not set(devices) & set(links())
    for pod in pods:
        daemon.ctl("detach", pod)
        assert sorted(daemon.devices()) == sorted(devices)
    daemon.wait_all_free(len(devices))
    assert "cannot" not in daemon.log()


def test_ten_thousand_addresses_with_one_changing_fail_nothing(daemon, wire, namespaces):
    devices = wire.plug_many(32)
    ip("link set dev0 up")
    ip("address add 192.0.2.2/24 dev dev0")
    ip("route add 198.51.100.0/24 via 192.0.2.1")
    with crowded(10_000, 2_000), changing(ADDRESS_CHANGES, 100):
        attach_and_release(daemon, namespaces, devices)
    assert "dev dev0" in ip("route show 198.51.100.0/24")


def test_links_that_come_without_pause_fail_nothing(daemon, wire, namespaces):
    devices = wire.plug_many(4)
    run("ip", "-batch", "-", stdin="link add other type veth peer name other-peer\n"
        + "link add link other type macvlan\n" * 1000)
    # Only a new link is quick enough to interrupt every dump: deleting one takes a timer tick.
    try:
        with changing(["link add link other type macvlan"], 200):
            attach_and_release(daemon, namespaces, devices)
    finally:
        ip("link delete other")
