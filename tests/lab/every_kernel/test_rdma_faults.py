# SPDX-License-Identifier: Apache-2.0
"""Two pods share one Soft-RoCE device, and each fault counts for the one that had it."""
from contextlib import ExitStack
from typing import Callable, Iterator

import pytest

from harness import lab, series
from harness.daemon import sample
from harness.diagnosis import diagnose
from harness.shell import run
from harness.verbs_user import PREFIX, TwoPods, at_once, inside

MIB = 1 << 20


@pytest.fixture(scope="module")
def node() -> Iterator[TwoPods]:
    with ExitStack() as stack:
        pods = TwoPods(stack, shares=True)
        pods.attach()
        yield pods


def test_every_series_is_there_from_zero_once_the_pods_are_ready(node: TwoPods) -> None:
    counts = node.counts()

    assert {name for name in series.documented(hardware=False) if name.startswith(PREFIX)} <= (
        series.served(node.daemon.metrics()))
    assert counts["one"] == counts["two"] and not any(counts["one"].values())
    assert {"refusal memlock", "refusal hca_object", "event CQ_ERR"} <= set(counts["one"])
    assert "event PORT_ERR" in counts["hca"] and "event PORT_ERR" not in counts["one"]


def test_registrations_are_timed_and_their_failures_have_a_cause(node: TwoPods) -> None:
    with node.users() as (one, two):
        with node.moving(one={"registrations": 1}, two={"failure bad_address": 1}):
            assert at_once((one, f"register {MIB}"), (two, "register 4096 unmapped")) == [
                "ok", "EFAULT"]
        with node.moving(one={"failure invalid": 1}, two={"registrations": 1}):
            assert at_once((one, "register 4096 unwritable"), (two, "register 8192")) == [
                "EINVAL", "ok"]
        node.wait_gauge("registered_bytes", [MIB, 8192])

        name = f"{PREFIX}registration_duration_seconds"
        before = sample(node.daemon.metrics(), f"{name}_sum", pod="two") or 0
        with node.moving(two={"registrations": 20}):
            nanoseconds, _ = two.do("time", 20)
        text = node.daemon.metrics()
    # The kernel's part lies within what the program saw.
    assert 0 < (sample(text, f"{name}_sum", pod="two") or 0) - before < 20 * nanoseconds / 1e9
    assert sample(text, f"{name}_bucket", pod="two", le="10") == 21


def test_the_memlock_limit_is_told_from_other_failures(node: TwoPods) -> None:
    refused = {"failure memlock": 1, "refusal memlock": 1}
    with node.users() as (one, two):
        one.limit_memlock(3 * MIB // 2)
        one.do("register", MIB)
        with node.moving(one=refused, two={"registrations": 1}):
            assert at_once((one, f"register {MIB}"), (two, f"register {2 * MIB}")) == [
                "ENOMEM", "ok"]
        two.limit_memlock(0)
        with node.moving(one={"failure bad_address": 1}, two=refused):
            assert at_once((one, "register 4096 unmapped"), (two, "register 4096")) == [
                "EFAULT", "EPERM"]


def test_an_exhausted_rdma_max_names_the_limit(node: TwoPods) -> None:
    with node.users() as (one, two):
        one.limit_rdma("rxe0 hca_object=1")
        one.do("register", 4096)
        with node.moving(one={"failure rdma_max": 1, "refusal hca_object": 1},
                         two={"registrations": 1}):
            assert at_once((one, "register 4096"), (two, "register 4096")) == ["EAGAIN", "ok"]
        two.limit_rdma("rxe0 hca_handle=1")
        two.do("open")
        before = node.counts()
        assert two.ask("open") != "ok"
        after = node.counts()
    # The library may try a second way.
    assert after["two"].pop("refusal hca_handle") > before["two"].pop("refusal hca_handle")
    assert after == before


def test_an_overrun_queue_counts_for_its_owner(node: TwoPods) -> None:
    with node.users() as (one, two):
        one.do("pair", 64)
        two.do("pair", 1)
        with node.moving(two={"event CQ_ERR": 1}):
            assert at_once((one, "flush 2"), (two, "flush 2")) == ["ok", "ok"]
        one.do("pair", 64)
        node.wait_gauge("queue_pair_states", [1, 0], state="INIT")
        node.wait_gauge("queue_pair_states", [1, 1], state="ERR")
        result = diagnose(node.daemon, "two")
    assert result["unchecked"] == []
    assert {"a completion queue overran (CQ_ERR) once since the attach",
            "1 queue pair is in the error state"} <= {one["message"] for one in result["findings"]}


def test_an_address_without_a_route_counts_for_the_pod_that_asked(node: TwoPods) -> None:
    with node.moving(one={"connection ADDR_ERROR": 1}):
        assert run(*inside("one", "rping", "-c", "-a", "198.51.100.1"), check=False).returncode


def test_a_pulled_cable_counts_for_the_shared_hca(
        node: TwoPods, pull_cable: Callable[[lab.Pf], None]) -> None:
    with node.moving(hca={"event PORT_ERR": 1}):
        pull_cable(lab.ENS1)
