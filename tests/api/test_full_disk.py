# SPDX-License-Identifier: Apache-2.0
"""A full disk under what is stored for the API's users. test_addresses.py has the blocks', and
test_dra.py the claims'."""
import json

from harness import veth
from harness.disk import NO_SPACE, full, small
from harness.dra import Dra
from harness.shell import wait_for


def test_the_nodes_labels_apply_and_the_old_ones_do_not_stay_stored(node):
    daemon = node.daemon
    file = daemon.state_dir / "node.json"

    def wait_stored(card):
        wait_for(lambda: file.exists() and json.loads(file.read_text())["labels"]["card"] == card,
                 "the labels to be stored")

    with small(daemon.state_dir):
        node.label_node(card="a")
        node.begin(1, node.policy("fast"),
                   pools=[{**veth.POOL, "nodeSelector": {"matchLabels": {"card": "b"}}}])
        wait_stored("a")
        with full(daemon.state_dir):
            node.label_node(card="b")
            daemon.wait_device("dev0", "free")
            wait_for(lambda: not file.exists(), "the old labels to go")
            daemon.kill()
            node.resume()
            daemon.wait_device("dev0", "free")
            assert "a restart would forget the node's labels" in daemon.log()
        wait_stored("b")


def test_live_policies_wait_for_room(node):
    daemon = node.daemon
    with small(daemon.runtime_dir):
        node.begin(2, node.policy("one", True), node.policy("two", True))
        pod = node.run("a", "one")
        with full(daemon.runtime_dir):
            node.label(pod, one=False, two=True)
            wait_for(lambda: all(any(f'"{name}"' in line and NO_SPACE in line
                                     for line in daemon.log().splitlines())
                                 for name in ("one", "two")), "both changes to be put off")
            node.wait_interfaces(pod, "net1")
            node.assert_served(pod)
        wait_for(lambda: [each["policy"] for each in daemon.workloads()[pod.title]["interfaces"]]
                 == ["two"], "both changes")
        daemon.stop()


def test_a_claim_is_refused_while_its_cdi_file_cannot_be_written(node):
    dra = Dra(node)
    with small(dra.cdi_dir):
        with full(dra.cdi_dir):
            dra.begin(1, "perVf")
            claim = dra.allocate("a", "nic-dev0")
            assert NO_SPACE in dra.kubelet.prepare(claim)
            assert dra.stored() == []
        pod = dra.run(claim)
        assert dra.held(pod) == {"net1": "dev0"}
        with full(dra.cdi_dir):
            dra.daemon.kill()
            dra.resume(pod)
            assert dra.kubelet.prepare(claim) == ""
