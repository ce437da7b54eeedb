# SPDX-License-Identifier: Apache-2.0
"""The built-in IPAM across daemons that share a wire and a real API server."""
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from harness import veth
from harness.apiserver import LEASES, NODES
from harness.blocks import are_covered, blocks
from harness.daemon import Daemon, sample
from harness.net import addresses, ip, links
from harness.shell import run, wait_for

SUBNET = "192.0.2.0/24"


def limited(first, last):
    return [[{"subnet": SUBNET, "rangeStart": f"192.0.2.{first}", "rangeEnd": f"192.0.2.{last}"}]]


def held(*pods):
    return sorted(address.split("/")[0] for pod in pods for link in links(pod).values()
                  for address in addresses(link))


class Node(Daemon):
    """Its devices and its pods have its name at the start of theirs."""

    def __init__(self, name, api, namespaces):
        super().__init__()
        self.name, self.namespaces = name, namespaces
        self.access = api.access(name, certificate=True)
        self.arguments = [f"--node-name={name}"]
        self.pods = 0

    def write(self, client=True, network="fast", timeout="30s", **ipam):
        ipam = {"type": "vfplug", "ranges": [[{"subnet": SUBNET}]], **ipam}
        self.configure({
            "sources": {"nri": False, "api": client and self.access.source},
            "attachTimeout": timeout,
            "pools": [{**veth.POOL, "selectors": {"ifNames": [f"{self.name}dev*"]}}],
            "policies": [veth.policy(ipam=ipam, network=network,
                                     podRequest={"allow": "addresses"})]})

    def reload(self, **settings):
        self.write(**settings)
        self.ctl("reload")

    def new_pod(self):
        self.pods += 1
        return self.namespaces.add(f"{self.name}{self.pods}")

    def ask(self, pod, address=None, check=True):
        wish = "--annotation=vfplug.io/request=" + json.dumps([{"addresses": address}])
        return self.ctl("attach", "--netns", f"/run/netns/{pod}", "--name", pod, "--label=net=fast",
                        *([wish] if address else []), check=check)

    def pod(self, address=None):
        name = self.new_pod()
        self.ask(name, address)
        return name

    def refusal(self, address=None):
        name = self.new_pod()
        result = self.ask(name, address, check=False)
        assert result.returncode == 1 and not links(name)
        return result.stderr

    def range(self):
        return self.status()["address_ranges"][0]

    def wait_range(self, **wanted):
        wait_for(lambda: wanted.items() <= self.range().items(), f"{self.name} to have {wanted}")

    def wait_reason(self, text):
        wait_for(lambda: text in self.range().get("reason", ""), f"{self.name} to say {text}")

    def wait_stored(self, count):
        path = self.state_dir / "blocks/default.json"
        wait_for(lambda: path.exists() and len(json.loads(path.read_text())["blocks"]) == count,
                 f"{count} stored blocks")

    def reboot(self, *pods):
        """Its pods' links come back bare, and its runtime directory is empty."""
        for pod in pods:
            self.ctl("detach", pod)
        self.kill()
        shutil.rmtree(self.runtime_dir)
        self.start()


@pytest.fixture
def start(api, namespaces):
    with ExitStack() as stack:
        wire = stack.enter_context(closing(veth.Wire()))

        def start_node(name, devices=3, **settings):
            node = stack.enter_context(closing(Node(name, api, namespaces)))
            for number in range(devices):
                wire.plug(f"{name}dev{number}")
            node.write(**settings)
            node.start()
            return node
        yield start_node


def test_pods_of_two_nodes_talk_with_one_config_and_their_blocks_come_back(api, start):
    ipam = {"ranges": [[{"subnet": SUBNET}], [{"subnet": "2001:db8::/64"}]], "reclaimAfter": "1s",
            "exclude": ["192.0.2.254", "2001:db8::fe"], "spare": 0}
    nodes = [start(name, **ipam) for name in "ab"]
    wanted = [(node, node.new_pod()) for node in 3 * nodes]
    with ThreadPoolExecutor(len(wanted)) as pool:
        list(pool.map(lambda each: each[0].ask(each[1]), wanted))
    assert len(set(held(*(pod for _, pod in wanted)))) == 12
    assert are_covered(api, [(address, node.name) for node, pod in wanted for address in held(pod)])
    assert {block.num_addresses for block in blocks(api)} == {1, 64}
    for address in held("b1"):
        run("ip", "netns", "exec", "a1", "ping", "-c1", "-w10", address)
    nodes[0].wait_range(range=SUBNET, size=252, used=3, spare=0, blocks=3, free=246)
    assert sample(nodes[1].metrics(), "vfplug_ipam_spare_addresses", range="2001:db8::/64") == 61

    for node, pod in wanted:
        node.ctl("detach", pod)
    wait_for(lambda: not blocks(api), "the blocks to come back")


def test_a_node_that_is_cut_off_serves_from_its_blocks_even_over_a_reboot(api, start):
    node = start("a", blockSize=2, spare=2)
    node.wait_stored(1)
    before = blocks(api)
    node.access.cut()
    node.ctl("detach", node.pod())
    node.reboot()
    pods = node.pod(), node.pod()
    assert are_covered(api, [(address, "a") for address in held(*pods)])
    node.reload(blockSize=2, spare=2, timeout="4s")
    assert "without the API server" in node.refusal()
    assert sample(node.metrics(), "vfplug_ipam_free_addresses") is None
    assert blocks(api) == before

    node.reload(blockSize=2, spare=2)
    node.access.restore()
    assert len(set(held(*pods, node.pod()))) == 3


def test_a_full_range_is_refused_with_its_holders_until_one_lets_go(api, start):
    first, second = (start(name, ranges=limited(8, 9)) for name in "ab")
    pods = first.pod(), first.pod()
    assert "no address is free in 192.0.2.8-192.0.2.9: its blocks are all held, by a" \
        in second.refusal()
    assert sample(second.metrics(), "vfplug_ipam_free_addresses") == 0
    freed = held(pods[0])
    first.ctl("detach", pods[0])
    assert held(second.pod()) == freed


@pytest.mark.parametrize("ending", ["restored", "killed"])
def test_a_claim_whose_answer_is_lost_does_not_leak(api, start, ending):
    node = start("a", spare=0)
    wait_for(lambda: "free" in node.range(), "the list")
    node.access.drop_replies()
    node.reload(spare=1)
    [first] = wait_for(lambda: blocks(api), "the claim")
    assert node.range()["spare"] == 0
    if ending == "killed":
        node.kill()
    node.access.restore()
    if ending == "killed":
        node.start()
    node.wait_range(spare=1, free=252)
    assert list(blocks(api).values()) == ["a"]
    assert ending == "killed" or held(node.pod()) == [str(first[0])]


def test_a_node_that_is_down_keeps_its_blocks_until_it_is_deleted(api, start):
    first, second = (start(name, ranges=limited(8, 8), reclaimAfter="1s") for name in "ab")
    pod = first.pod()
    first.kill()
    assert "held, by a" in second.refusal()
    assert list(blocks(api).values()) == ["a"]

    # Its pod runs on, and only the probe can know.
    api.delete(f"{NODES}/a")
    wait_for(lambda: not blocks(api), "the takeover")
    second.reload(ranges=limited(8, 8), reclaimAfter="4s")
    assert "something else has 1" in second.refusal()
    assert links(pod)["net1"]["address"] in second.log()

    api.add_node("a")
    ip("link set net1 down", pod)
    second.reload(ranges=limited(8, 8), reclaimAfter="1s")
    wait_for(lambda: second.ask("b1", check=False).returncode == 0, "the address")
    first.start()
    wait_for(lambda: "the node b has claimed the address 192.0.2.8"
             in first.wait_workload(f"_local/{pod}", "degraded")["reason"], "the conflict")
    assert first.range()["blocks"] == 0


def test_a_node_that_may_not_read_its_node_still_heeds_the_leases(api, start):
    ipam = {"ranges": limited(8, 15), "blockSize": 2, "spare": 1, "probe": False}
    node = start("a", **ipam)
    node.wait_stored(1)
    node.kill()
    [lease] = api.items(LEASES)
    api.patch(f"{LEASES}/{lease['metadata']['name']}", {"spec": {"holderIdentity": "b"}})
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/vfplug"
    rules = api.get(role)["rules"]
    token = api.token("a")

    def set_rules(wanted, status):
        api.patch(role, {"rules": wanted})
        wait_for(lambda: api.request("GET", NODES, token=token)[0] == status, "the new rules")
    try:
        set_rules([rule for rule in rules if "nodes" not in rule["resources"]], 403)
        node.write(timeout="4s", **ipam)
        node.start()
        wait_for(lambda: "free" in node.range(), "the list")
        assert (node.range()["free"], node.range()["spare"]) == (6, 0)
        assert "until the Node a has been read" in node.refusal()
    finally:
        set_rules(rules, 200)


def test_a_deleted_node_gives_nothing_and_writes_its_leases_again_when_it_is_back(api, start):
    node = start("a", blockSize=4, spare=0)
    pod = node.pod()
    [before] = api.items(LEASES)
    api.delete(f"{NODES}/a")
    node.wait_reason("the cluster has no Node a")
    assert "the cluster has no Node a" in node.refusal()
    node.wait_stored(0)

    api.add_node("a")
    node.wait_range(spare=3)
    [after] = api.items(LEASES)
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["metadata"]["resourceVersion"] != before["metadata"]["resourceVersion"]
    assert len(set(held(pod, node.pod()))) == 2


def test_vanished_leases_and_a_lost_file_are_restored(api, start):
    node = start("a", blockSize=4, spare=0)
    pod = node.pod()
    before = blocks(api)
    api.delete(LEASES)
    wait_for(lambda: blocks(api) == before, "the Lease to be made again")
    node.wait_reason("Leases have vanished")

    node.kill()
    (node.state_dir / "blocks/default.json").write_text("{")
    node.start()
    node.wait_stored(1)
    assert len(set(held(pod, node.pod()))) == 2 and blocks(api) == before


def test_a_reload_to_another_network_range_and_block_size_gives_no_address_twice(api, start):
    quiet = {"probe": False, "spare": 0}
    first = start("a", ranges=limited(8, 11), blockSize=4, **quiet)
    second = start("b", ranges=limited(100, 101), **quiet)
    pods = [first.pod(), second.pod()]
    second.reload(network="other", ranges=limited(8, 13), blockSize=2, **quiet)
    pods += second.pod(), second.pod()
    assert held(*pods[2:]) == ["192.0.2.12", "192.0.2.13"]

    # What no policy has any more comes back with its last pod.
    first.configure({"sources": {"nri": False, "api": first.access.source}})
    first.ctl("reload")
    assert are_covered(api, [(held(pod)[0], pod[0]) for pod in pods])
    first.ctl("detach", pods[0])
    second.ctl("detach", pods[1])
    wait_for(lambda: [str(block) for block in blocks(api)] == ["192.0.2.12/31"], "the old blocks")
    wait_for(lambda: not list(first.state_dir.glob("blocks/*")), "the file to go")


def test_the_client_is_turned_on_and_off_under_running_pods(api, start):
    ipam = {"ranges": limited(8, 11), "probe": False, "spare": 0}
    first = start("a", client=False, **ipam)
    pod = first.pod()
    first.reload(**ipam)
    wait_for(lambda: are_covered(api, [("192.0.2.8", "a")]), "a Lease for the running pod")
    second = start("b", **ipam)
    assert held(pod, second.pod(), second.pod(), second.pod()) \
        == sorted(f"192.0.2.{number}" for number in range(8, 12))

    first.reload(client=False, **ipam)
    assert "sources.api is off" in first.refusal()
    first.stop()
    first.start()
    assert "sources.api is off" in first.refusal()
    (first.state_dir / "blocks/default.json").unlink()
    first.reload(client=False, ranges=limited(20, 29))
    assert held(first.pod()) == ["192.0.2.20"]


def test_a_requested_address_has_one_holder_and_moves_with_its_pod(api, start):
    first, second = (start(name, exclude=["192.0.2.64/26"], probe=False) for name in "ab")
    pod = first.pod("192.0.2.77/24")
    assert "192.0.2.77 is in a block of the node a" in second.refusal("192.0.2.77/24")
    first.ctl("detach", pod)
    assert held(second.pod("192.0.2.77/24")) == ["192.0.2.77"]
    assert are_covered(api, [("192.0.2.77", "b")])


def test_a_full_disk_keeps_no_block_back(api, start):
    node = start("a", ranges=limited(8, 8))
    pod = node.pod()
    node.wait_stored(1)
    folder = node.state_dir / "blocks"
    stored = (folder / "default.json").read_text()
    run("mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", folder)
    try:
        (folder / "default.json").write_text(stored)
        node.ctl("detach", pod)
        wait_for(lambda: not blocks(api), "the block to come back")
        assert "192.0.2.8" not in (folder / "default.json").read_text()
        assert held(node.pod()) == ["192.0.2.8"]
    finally:
        run("umount", "--lazy", folder)
