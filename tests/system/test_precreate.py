# SPDX-License-Identifier: Apache-2.0
"""Devices are reserved at precreate and claimed at createRuntime. The test plays podman's part."""
import json
from contextlib import closing
from pathlib import Path
from typing import Iterator

import pytest

from harness.control import refused_attach
from harness.daemon import Daemon
from harness.net import Json, Namespaces, fingerprint, ip, links
from harness.runc import HOST, Runc
from harness.shell import wait_for
from harness.veth import Wire, config, policy

A, B = "a" * 64, "b" * 64
FAST = {"net": "fast"}
RECEIPT = "vfplug.io/receipt"
STATUS = "cat /run/vfplug/network-status.json"


@pytest.fixture
def runc(daemon: Daemon, wire: Wire) -> Iterator[Runc]:
    """With one device. Nothing may be left of any container afterwards."""
    baseline = fingerprint(wire.plug())
    daemon.start(config(policy(addresses="192.0.2.1/24")))
    with closing(Runc(daemon)) as own:
        yield own
    daemon.wait_all_free(1)
    wait_for(lambda: not list(daemon.runtime_dir.glob("pods/*")), "the directories to go")
    assert (fingerprint("dev0"), daemon.leases(), daemon.workloads()) == (baseline, [], {})


def reload(daemon: Daemon, settings: Json) -> None:
    daemon.configure(settings)
    daemon.ctl("reload")


def reserve(runc: Runc, name: str, script: str = "echo started") -> Path:
    bundle = runc.bundle(name, script, FAST)
    assert runc.precreate(bundle)["annotations"][RECEIPT]
    return bundle


def spec_of(bundle: Path) -> Json:
    spec: Json = json.loads((bundle / "config.json").read_text())
    return spec


def refusal(runc: Runc, bundle: Path) -> str:
    result = runc.run_bundle(bundle, check=False)
    assert (result.returncode != 0, result.stdout) == (True, "")
    return result.stderr


def without_mount(bundle: Path) -> Path:
    """The directory goes with the reservation, and runc would stumble over that first."""
    spec = spec_of(bundle)
    spec["mounts"] = [each for each in spec["mounts"] if each["destination"] != "/run/vfplug"]
    (bundle / "config.json").write_text(json.dumps(spec))
    return bundle


@pytest.mark.parametrize("name", [A, "id-unknown"])
def test_the_container_reads_its_networks_and_cannot_write_them(runc: Runc, name: str) -> None:
    result = runc.run_bundle(reserve(runc, name, f"{STATUS}; echo >/run/vfplug/new; true"))
    network, = json.loads(result.stdout)
    assert (network["interface"], network["ips"], network["mac"]) == (
        "net1", ["192.0.2.1"], links()["dev0"]["address"])
    assert "Read-only" in result.stderr


def test_all_else_in_the_spec_survives(runc: Runc) -> None:
    bundle = runc.bundle(A, "true", {**FAST, "é": "😀\u2028\"\\"})
    before = {**spec_of(bundle), "unknown": [2**64 - 1, -2**63, 0.1, None, {"": "\0"}]}
    (bundle / "config.json").write_text(json.dumps(before, ensure_ascii=False))
    after = runc.precreate(bundle)
    del after["annotations"][RECEIPT], after["mounts"][-1]
    assert after == before
    runc.run_bundle(bundle)


def test_what_gets_no_device_keeps_its_spec(runc: Runc, daemon: Daemon) -> None:
    in_pod = {**FAST, "io.container.manager": "cri-o"}
    for annotations, network in (({}, None), (FAST, HOST), (in_pod, None)):
        bundle = runc.bundle(A, "true", annotations, network)
        before = (bundle / "config.json").read_bytes()
        runc.precreate(bundle)
        assert (bundle / "config.json").read_bytes() == before
        assert daemon.workloads() == {}


def test_a_reserved_device_is_nobody_elses(runc: Runc, daemon: Daemon,
                                           namespaces: Namespaces) -> None:
    reload(daemon, config())
    first = reserve(runc, A)
    assert "dev0" in links() and daemon.leases() == []
    assert f"held by _local/{A[:12]}" in refused_attach(daemon, namespaces.add("x"), "net=fast")
    second = reserve(runc, B)
    runc.run_bundle(first)
    # The device is free by now, but this spec was made without it.
    assert "exhausted" in refusal(runc, second)


def test_a_name_that_the_engine_has_taken_is_avoided(runc: Runc, namespaces: Namespaces) -> None:
    ip("link add net1 type veth peer name other", namespaces.add("made"))
    bundle = runc.bundle(A, STATUS, FAST, "/run/netns/made")
    runc.precreate(bundle)
    assert json.loads(runc.run_bundle(bundle).stdout)[0]["interface"] == "net2"


def test_an_unclaimed_reservation_expires(runc: Runc, daemon: Daemon) -> None:
    reload(daemon, config(attachTimeout="1s"))
    bundle = reserve(runc, A)
    daemon.wait_all_free(1)
    assert "has not started within attachTimeout" in daemon.log()
    assert "no devices are reserved" in refusal(runc, without_mount(bundle))


def test_a_second_precreate_replaces_the_first(runc: Runc, daemon: Daemon) -> None:
    first = spec_of(reserve(runc, A))["annotations"][RECEIPT]
    bundle = reserve(runc, A)
    assert spec_of(bundle)["annotations"][RECEIPT] != first
    assert runc.run_bundle(bundle).stdout == "started\n"


def test_a_restart_loses_the_reservation_but_not_what_was_claimed(runc: Runc,
                                                                  daemon: Daemon) -> None:
    bundle = reserve(runc, A)
    daemon.kill()
    daemon.start()
    assert list(daemon.runtime_dir.glob("pods/*")) == []
    assert "no devices are reserved" in refusal(runc, without_mount(bundle))

    runc.start_bundle(reserve(runc, A, "exec sleep 600"))
    daemon.kill()
    daemon.start()
    member = runc.bundle(B, STATUS, {}, runc.netns(A))
    runc.precreate(member)
    assert json.loads(runc.run_bundle(member).stdout)[0]["ips"] == ["192.0.2.1"]
    assert runc.link_names(A) == ["net1"]


def test_with_the_daemon_gone_a_container_with_a_receipt_does_not_start(runc: Runc,
                                                                        daemon: Daemon) -> None:
    reload(daemon, config({**policy(), "match": {"namespaces": ["_local"]}}))
    bundle = reserve(runc, A)
    daemon.kill()
    assert "reserved for the container" in refusal(runc, bundle)
    daemon.start()


def test_a_copied_or_forged_receipt_gives_nothing(runc: Runc, daemon: Daemon) -> None:
    owner = reserve(runc, A)
    for receipt in (spec_of(owner)["annotations"][RECEIPT], "4" * 16 + "-00000000"):
        copied = {RECEIPT: receipt}
        assert "no devices are reserved" in refusal(
            runc, runc.bundle(B, "echo started", {**FAST, **copied}))
        assert "start it again" in refusal(runc, runc.bundle(B, "echo started", copied))

        cleaned = runc.bundle(B, "ip link", copied)
        assert len(runc.precreate(cleaned)["mounts"]) == len(spec_of(owner)["mounts"]) - 1
        assert "net1" not in runc.run_bundle(cleaned).stdout
    assert runc.run_bundle(owner).stdout == "started\n"


def test_a_policy_that_goes_between_the_stages_stops_the_container(runc: Runc,
                                                                   daemon: Daemon) -> None:
    bundle = reserve(runc, A)
    reload(daemon, config(policy("other")))
    assert "start it again" in refusal(runc, bundle)
