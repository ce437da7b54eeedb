# SPDX-License-Identifier: Apache-2.0
"""When the programs on the RDMA core are attached, and when they are not."""
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Iterator

import pytest

from harness.shell import run, wait_for
from harness.verbs_user import TwoPods, inside

MODULES = Path("/sys/module")
SIGNED = b"~Module signature appended~\n"


def holds(module: str) -> int:
    """Its references, other than those of the modules that use it."""
    return int((MODULES / module / "refcnt").read_text()) - len(
        list((MODULES / module / "holders").iterdir()))


def unload(module: str) -> None:
    for user in list((MODULES / module / "holders").glob("*")):
        unload(user.name)
    wait_for(lambda: not (MODULES / module).exists()
             or run("rmmod", module, check=False).returncode == 0, f"{module} to unload")


def wait_detached(node: TwoPods) -> None:
    wait_for(lambda: not (node.daemon.bpf_dir / "rdma").exists() and holds("ib_uverbs") == 0
             and holds("rdma_cm") == 0, "the modules to be let go")


@pytest.fixture(scope="module")
def node() -> Iterator[TwoPods]:
    with ExitStack() as stack:
        yield TwoPods(stack, shares=True)


def test_a_module_without_btf_leaves_its_series_out_until_a_better_one_is_loaded(
        node: TwoPods, tmp_path: Path) -> None:
    wait_detached(node)
    module = Path(run("modinfo", "--filename", "rdma_cm").stdout.strip()).read_bytes()
    bare = tmp_path / "rdma_cm.ko"
    bare.write_bytes(module.removesuffix(SIGNED).replace(b"\0.BTF\0", b"\0.XXX\0"))
    unload("rdma_cm")
    run("insmod", bare)
    try:
        node.attach()
        counts = node.counts()["one"]
        said = node.daemon.ctl("doctor", "--json", "--config", node.daemon.config_file, check=False)
    finally:
        unload("rdma_cm")
        run("modprobe", "rdma_ucm")
    problem = "the module rdma_cm has no BTF"

    assert "registrations" in counts and "connection REJECTED" not in counts
    assert node.daemon.log().count(problem) == 1
    assert [finding["message"] for finding in json.loads(said.stdout)["findings"]
            if finding["check"] == "rdma-tracing"] == [
        f"failures of RDMA connections are not counted: {problem}"]
    wait_for(lambda: "connection ADDR_ERROR" in node.counts()["one"], "rdma_cm to be hooked")
    with node.moving(two={"connection ADDR_ERROR": 1}):
        run(*inside("two", "rping", "-c", "-a", "198.51.100.1"), check=False)


def test_counting_goes_on_without_the_daemon_and_through_an_upgrade(node: TwoPods) -> None:
    pins = node.daemon.bpf_dir / "rdma"
    node.attach()
    with node.users() as (one, two):
        one.do("register", 4096)
        with node.moving(one={"registrations": 1}, two={"failure bad_address": 1}):
            names = sorted(pins.iterdir())
            node.daemon.kill()
            one.do("register", 4096)
            two.ask("register", 4096, "unmapped")
            # As if another build had pinned one, and had died before it pinned another.
            pin, = pins.glob("vfplug_mr_out-*")
            pin.rename(pins / "vfplug_mr_out-0")
            next(pins.glob("vfplug_cm_route-*")).unlink()
            held = holds("ib_uverbs")
            node.daemon.start()
        assert sorted(pins.iterdir()) == names
        wait_for(lambda: holds("ib_uverbs") <= held, "the old programs to go")
        with node.moving(one={"registrations": 1}):
            one.do("register", 4096)

    node.daemon.ctl("detach", "one")
    assert "one" not in node.counts()
    node.attach()
    assert not any(node.counts()["one"].values()) and any(node.counts()["two"].values())


@pytest.mark.parametrize("end", ["release", "release-all",
                                 pytest.param("reload", marks=pytest.mark.matrix)])
def test_nothing_stays_attached_without_a_lease(node: TwoPods, end: str) -> None:
    node.attach()
    assert holds("ib_uverbs") > 0 and holds("rdma_cm") > 0
    if end == "release":
        node.daemon.ctl("detach", "--all")
    elif end == "reload":
        node.set_tracing(False)
    else:
        node.daemon.stop()
        run(*node.daemon.words(), "--release-all")
        assert not node.daemon.bpf_dir.exists()
    wait_detached(node)
    if end == "release-all":
        node.daemon.start()
