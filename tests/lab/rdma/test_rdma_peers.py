# SPDX-License-Identifier: Apache-2.0
"""Two pods with a VF each talk over Soft-RoCE, and what goes wrong between them is counted."""
import re
import subprocess
from contextlib import ExitStack
from typing import Iterator

import pytest

from harness.diagnosis import diagnose, found
from harness.rdma import rdma
from harness.shell import run, wait_for
from harness.verbs_user import PODS, TwoPods, inside


@pytest.fixture(scope="module")
def node() -> Iterator[TwoPods]:
    with ExitStack() as stack:
        pods = TwoPods(stack, shares=False)
        pods.attach()
        yield pods


def talk(server: list[str], client: list[str]) -> str:
    """Runs a server in pod one, and gives what its client in pod two says."""
    with subprocess.Popen(inside("one", *server), stdout=subprocess.DEVNULL) as serving:
        try:
            wait_for(lambda: any(end["state"] == "LISTEN"
                                 for end in rdma("resource", "show", "cm_id")), "the server", 10)
            said = run(*inside("two", *client), timeout=30).stdout
            assert serving.wait(30) == 0
            return said
        finally:
            serving.kill()


def test_rping_and_ib_write_bw_work_and_count_as_no_fault(node: TwoPods) -> None:
    rping = ["rping", "-a", PODS["one"], "-C", "3", "-V"]
    write = ["ib_write_bw", "--rdma_cm", "--iters=20", "--size=4096", "--CPU-freq"]
    before = node.counts()

    assert talk([*rping, "-s"], [*rping, "-c", "-v"]).count("ping data") == 3
    said = talk([*write, "-d", "rxe0"], [*write, "-d", "rxe1", PODS["one"]])
    assert re.search(r"^ 4096 +20 ", said, re.M), said
    for pod, counts in node.counts().items():
        assert {name for name in counts if counts[name] > before[pod].get(name, 0)} - {
            "event COMM_EST"} == {"registrations"}


def test_a_rejected_connection_counts_for_the_pod_that_asked(node: TwoPods) -> None:
    before = node.counts()
    said = run(*inside("two", "rping", "-c", "-a", PODS["one"]), check=False)
    after = node.counts()

    assert "RDMA_CM_EVENT_REJECTED" in said.stderr
    assert after["two"]["connection REJECTED"] == before["two"]["connection REJECTED"] + 1
    assert after["one"] == before["one"]


def test_a_wrong_key_counts_at_the_target_and_breaks_the_senders_queue_pair(node: TwoPods) -> None:
    with node.users() as users:
        (address, key), _ = node.connect(users)
        with node.moving():
            users[1].do("write", address, key, 1)
        with node.moving(one={"event QP_ACCESS_ERR": 1}):
            assert users[1].ask("write", address, key ^ 0xff, 1) == "EIO remote access error"
        node.wait_gauge("queue_pair_states", [1, 1], state="ERR")
        messages = [one["message"] for one in diagnose(node.daemon, "one")["findings"]]
    assert messages[0].startswith("a peer used a wrong remote key or address (QP_ACCESS_ERR)")


def test_a_peer_that_dies_leaves_the_survivors_queue_pair_in_error(node: TwoPods) -> None:
    with node.users() as users:
        (address, key), _ = node.connect(users)
        node.wait_gauge("queue_pair_states", [1, 1], state="RTS")
        with node.moving():
            users[0].close()
            assert "retry counter exceeded" in users[1].ask("write", address, key, 1)
        node.wait_gauge("queue_pair_states", [0, 1], state="ERR")
        troubles = found(diagnose(node.daemon, "two"))
    assert troubles[0] == "error queue-pairs" and "error event" not in troubles
    assert {"warning transport", "error transport"} & set(troubles)
