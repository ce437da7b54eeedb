# SPDX-License-Identifier: Apache-2.0
"""What each Ethernet driver does in a way of its own, with the real daemon."""
import json
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness import veth
from harness.control import paused, refused_attach, wait_paused
from harness.daemon import Daemon
from harness.net import Json, Namespaces, ip, links
from harness.shell import run, wait_for
from harness.standin import Cards, Vf, can_send
from harness.uevents import Binds

MAC = "02:00:00:00:00:10"
ZERO_MAC = "00:00:00:00:00:00"
PROMPTLY_S = 10


class Node:
    """A daemon whose pool has the first VF, and the namespace `a`."""

    def __init__(self, load: Callable[..., Cards], daemon: Daemon, stack: ExitStack) -> None:
        self.load_cards = load
        self.daemon = daemon
        self.stack = stack

    def load(self, family: str, vfs: int = 1, **knobs: int) -> Vf:
        self.cards = self.load_cards(family, vfs=(vfs, 0), **knobs)
        self.vf = self.cards.vfs[0]
        self.binds = self.stack.enter_context(closing(Binds(self.vf.address)))
        return self.vf

    def start(self, *others: Json, **interface: object) -> None:
        self.daemon.start({
            "pools": [{"name": "fast", "selectors": {"pciAddresses": [self.vf.address]}}],
            "policies": [veth.policy(**interface), *others]})

    def attach(self, policy: str = "fast") -> None:
        self.daemon.attach("a", f"net={policy}")

    def begin(self, *words: str) -> "subprocess.Popen[str]":
        return self.stack.enter_context(
            subprocess.Popen(self.daemon.ctl_words(*words), stderr=subprocess.PIPE, text=True))

    def assert_free_without_a_rebind(self) -> None:
        assert self.daemon.devices()[self.vf.address]["state"] == "free"
        assert self.binds.count() == 0

    def detach(self) -> None:
        self.daemon.ctl("detach", "a")
        self.assert_free_without_a_rebind()

    def repair_damaged_lease(self) -> None:
        self.daemon.kill()
        self.daemon.leases()[0].write_text("")
        ip(f"link set net1 netns 1 name {self.vf.name}", "a")
        self.daemon.start()
        self.daemon.ctl("repair")
        self.daemon.wait_device(self.vf.address, "free")


@pytest.fixture
def node(load: Callable[..., Cards], namespaces: Namespaces, daemon: Daemon) -> Iterator[Node]:
    namespaces.add("a")
    with ExitStack() as stack:
        yield Node(load, daemon, stack)


def succeed(command: "subprocess.Popen[str]") -> None:
    errors = command.communicate(timeout=60)[1]
    assert command.returncode == 0, errors


def errors_of(daemon: Daemon, check: str) -> str:
    report = daemon.ctl("doctor", "--json", "--config", daemon.config_file, check=False)
    return "\n".join(found["message"] for found in json.loads(report.stdout)["findings"]
                     if (found["check"], found["severity"]) == (check, "error"))


def is_polling(daemon: Daemon) -> bool:
    assert daemon.process
    waits = run("sh", "-c", f"cat /proc/{daemon.process.pid}/task/*/wchan", check=False)
    return "nanosleep" in waits.stdout


def test_mac_that_iavf_announces_during_the_release_is_no_fault(node: Node) -> None:
    vf = node.load("i40e")
    assert vf.settings()["address"] == ZERO_MAC
    node.start()
    node.attach()
    with paused(node.daemon, "release/record"):
        detach = node.begin("detach", "a")
        wait_paused(node.daemon)
        wait_for(lambda: vf.settings()["address"] != ZERO_MAC, "the VF to announce its MAC")
    succeed(detach)
    node.assert_free_without_a_rebind()
    # One to unbind it, and none for a second try.
    assert vf.knob("resets") == 1 and not vf.knob("mac_bound")


@pytest.mark.parametrize("detached", [1, pytest.param(0, marks=pytest.mark.matrix)])
def test_attach_and_release_wait_for_iavfs_reset(node: Node, detached: int) -> None:
    vf, daemon = node.load("ice", old_iavf=detached), node.daemon
    ip(f"link set {vf.name} up")
    node.start(vlan=100, mtu=1400)

    def finish(command: "subprocess.Popen[str]", moved: Callable[[], object]) -> None:
        wait_for(lambda: command.poll() is not None
                 or (vf.knob("resetting") and moved() and is_polling(daemon)),
                 "the daemon to wait for the reset")
        vf.set_knob("hold_reset", 0)
        succeed(command)

    vf.set_knob("hold_reset", 1)
    finish(node.begin("attach", "--netns=/run/netns/a", "--name=a", "--label=net=fast"),
           lambda: not vf.host_name())
    assert can_send("a", vlan=100)
    vf.set_knob("hold_reset", 1)
    finish(node.begin("detach", "a"), vf.host_name)
    node.assert_free_without_a_rebind()
    assert links()[vf.name]["mtu"] == 1500


def test_mlx5_vf_sends_under_spoof_check_even_after_drift(node: Node) -> None:
    vf = node.load("mlx5")
    node.start(spoofChk=True)
    node.attach()
    assert can_send("a")
    ip(f"link set {vf.pf.name} vf 0 mac {ZERO_MAC}")
    node.daemon.ctl("repair")
    assert can_send("a")
    node.detach()
    assert (vf.settings()["address"], vf.settings()["spoofchk"]) == (ZERO_MAC, False)


@pytest.mark.parametrize("family", ["mlx5", pytest.param("ice", marks=pytest.mark.matrix),
                                    pytest.param("ib", marks=pytest.mark.matrix)])
def test_repair_leaves_a_vf_that_works_and_has_forgotten_its_pod(node: Node, family: str) -> None:
    vf = node.load(family, preset_guids=1)
    spoof_check = vf.settings()["spoofchk"]
    settings: Json = {"linkState": "enable"} if family == "ib" else {"vlan": 100, "mac": MAC}
    node.start(veth.policy("bare"), **settings)
    node.attach()
    node.repair_damaged_lease()
    node.attach("bare")
    assert can_send("a")
    assert vf.settings()["spoofchk"] == spoof_check
    assert links("a")["net1"]["address"] != MAC


def test_pf_without_a_vf_list_lends_what_needs_no_pf(node: Node) -> None:
    node.load("idpf")
    node.start(veth.policy("tagged", vlan=100), mac=MAC)
    node.attach()
    assert links("a")["net1"]["address"] == MAC and can_send("a")
    assert node.daemon.ctl("repair").stdout == "Nothing needed repair.\n"
    assert "cannot" not in node.daemon.ctl("status", "a").stdout
    node.detach()
    assert "vlan, which driver idpf cannot do" in errors_of(node.daemon, "cards")
    assert "can do vlan: driver idpf lacks it" in refused_attach(node.daemon, "a", "net=tagged")


@pytest.mark.matrix
@pytest.mark.parametrize("own", [False, True])
def test_mac_binds_an_ice_vf(node: Node, own: bool) -> None:
    vf = node.load("ice")
    ip(f"link set {vf.name} up")
    mac = links()[vf.name]["address"] if own else MAC
    node.start(mac=mac)
    node.attach()
    ip("link set net1 address 02:00:00:00:00:66", "a", check=False)
    assert links("a")["net1"]["address"] == mac and vf.knob("mac_bound")
    node.detach()


@pytest.mark.matrix
def test_8021ad_on_bnxt_is_no_drift(node: Node) -> None:
    node.load("bnxt")
    node.start(vlan=100, vlanProto="802.1ad")
    node.attach()
    assert can_send("a", vlan=100)
    assert node.daemon.ctl("repair").stdout == "Nothing needed repair.\n"
    assert "802.1Q" not in node.daemon.ctl("status", "a").stdout
    node.detach()


def test_rate_that_needs_carrier_is_restored_when_that_returns(node: Node) -> None:
    vf, daemon = node.load("ice", vfs=2), node.daemon
    ip(f"link set {vf.pf.name} vf 1 min_tx_rate 100")
    node.start(maxTxRate=200)
    node.attach()
    vf.pf.set_cable(False)
    assert "while its PF ens1 has no carrier" in daemon.ctl("detach", "a", check=False).stderr
    assert daemon.devices()[vf.address]["state"] == "quarantined"
    vf.pf.set_cable(True)
    daemon.wait_device(vf.address, "free")
    node.assert_free_without_a_rebind()
    assert vf.settings()["rate"]["max_tx"] == 0


def with_num_vfs(count: int) -> Json:
    return {"pools": [{"name": "fast", "selectors": {"pfNames": ["ens1"]}, "numVfs": count}],
            "policies": [veth.policy()], "attachTimeout": 60}


def wait_pool_reason(daemon: Daemon, part: str) -> None:
    wait_for(lambda: part in daemon.status()["pools"][0].get("reason", ""),
             f"the pool to say that {part}", PROMPTLY_S)


def test_num_vfs_leaves_an_rdma_bond_alone(node: Node) -> None:
    cards = node.load_cards("mlx5", vfs=0)
    ip("link add bond9 type bond mode active-backup")
    node.stack.callback(ip, "link delete bond9")
    for pf in cards.pfs:
        ip(f"link set {pf.name} down")
        ip(f"link set {pf.name} master bond9")
    bond = Path("/sys/class/infiniband/mlx5_bond_0")
    wait_for(bond.exists, "the card to bond its ports")
    node.daemon.start(with_num_vfs(1))
    wait_pool_reason(node.daemon, "would destroy mlx5_bond_0")
    assert "would destroy mlx5_bond_0" in errors_of(node.daemon, "cards")
    assert bond.exists() and cards.pfs[0].num_vfs() == 0


def test_driver_that_makes_no_vfs_is_a_failure(node: Node) -> None:
    node.load_cards("bnxt", vfs=0, makes_no_vfs=1)
    node.daemon.start(with_num_vfs(2))
    wait_pool_reason(node.daemon, "driver bnxt_en accepted the number but made none")
    assert "made none" in refused_attach(node.daemon, "a", "net=fast")
    assert "now has" not in node.daemon.log()


def test_vfs_without_a_driver_name_the_setting(node: Node) -> None:
    pf = node.load_cards("unknown", vfs=0).pfs[0]
    autoprobe = pf.sysfs / "sriov_drivers_autoprobe"
    autoprobe.write_text("0")
    node.stack.callback(autoprobe.write_text, "1")
    node.daemon.start(with_num_vfs(1))
    wait_for(lambda: any("sriov_drivers_autoprobe off" in device.get("reason", "")
                         for device in node.daemon.devices().values()), "the reason", PROMPTLY_S)
    assert "sriov_drivers_autoprobe off" in refused_attach(node.daemon, "a", "net=fast")
    assert "sriov_drivers_autoprobe off" in errors_of(node.daemon, "cards")
