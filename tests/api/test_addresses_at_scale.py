# SPDX-License-Identifier: Apache-2.0
"""The allocator on many nodes, under kills and outages. `make scale` runs it at full size."""
import os
import time
from contextlib import closing

from harness.address_crowd import Crowd
from harness.blocks import are_covered, blocks

FULL = bool(os.environ.get("VFPLUG_SCALE"))
SEED = int(os.environ.get("VFPLUG_SEED", 1))


def ipam(subnet, **options):
    """As on nodes that have 16 free devices."""
    return {"type": "vfplug", "subnet": subnet, "spare": 16, **options}


def fill(crowd, nodes, addresses):
    for _ in range(nodes):
        crowd.add()
    for _ in range(addresses):
        crowd.want(crowd.random.choice(crowd.members))
    crowd.wait_served()
    assert len(crowd.holders) == addresses


def trouble(crowd, rounds, moves, has_room):
    """In each round, a twentieth of the nodes meets each kind of fault while pods move."""
    def some():
        return crowd.random.sample(crowd.members, max(len(crowd.members) // 20, 1))

    for number in range(rounds):
        cut_off = some()
        for index, member in enumerate(cut_off, number):
            getattr(member.access, ("cut", "drop_replies", "freeze")[index % 3])()
        crowd.counts["partitions"] += len(cut_off)
        crowd.move_pods(moves // 2)
        for member in some():
            crowd.kill(member, reboot=crowd.random.random() < 0.3)
        crowd.replace(crowd.random.choice(crowd.members))
        crowd.move_pods(moves // 2)
        if has_room:
            crowd.wait(lambda: not any(each.waiting for each in crowd.members
                                       if each not in cut_off), "the connected nodes")
        for member in cut_off:
            member.access.restore()


def settle(crowd, addresses):
    crowd.wait_served()
    assert len(crowd.holders) == addresses
    crowd.wait(lambda: are_covered(crowd.api, crowd.holders.items()), "a Lease for each address",
               interval=0.1)


def drain(crowd, reclaim_seconds):
    """Every block comes back, those of the deleted nodes too."""
    crowd.reload(spare=0, reclaim_seconds=reclaim_seconds)
    for member in crowd.members:
        while member.addresses:
            member.tell(f"free {crowd.forget(member)}")
    crowd.wait(lambda: not blocks(crowd.api), "the last Lease to go", interval=0.2)


def report(crowd, phase, began):
    requests, given = crowd.requests(), crowd.counts["addresses given"]
    print(f"\n{phase}, after {time.monotonic() - began:.0f} s: {dict(crowd.counts)}, "
          f"{len(blocks(crowd.api))} Leases, {dict(requests)}; per address "
          f"{requests.total() / given:.3f} requests, {requests['writes'] / given:.3f} writes")
    return requests.total() / given


def test_a_large_range_takes_far_fewer_requests_than_addresses(api):
    nodes, addresses, rounds = (200, 5000, 5) if FULL else (6, 150, 1)
    began = time.monotonic()
    with closing(Crowd(api, ipam("198.18.0.0/16"), SEED)) as crowd:
        fill(crowd, nodes, addresses)
        assert report(crowd, "filled", began) < 0.5
        trouble(crowd, rounds, moves=addresses // 5, has_room=True)
        if FULL:
            crowd.stop_server()
            crowd.move_pods(addresses // 5)
            for member in crowd.members[::20]:
                crowd.kill(member)
            crowd.move_pods(addresses // 5)
            api.start()
        settle(crowd, addresses)
        assert report(crowd, "troubled", began) < 0.5
        drain(crowd, reclaim_seconds=20 if FULL else 1)
        report(crowd, "drained", began)


def test_a_small_range_is_used_to_its_last_address(api):
    subnet, size, nodes = ("192.0.2.0/24", 253, 100) if FULL else ("192.0.2.0/27", 29, 8)
    seconds = 10 if FULL else 1
    began = time.monotonic()
    with closing(Crowd(api, ipam(subnet, reclaimAfter=f"{seconds}s"), SEED)) as crowd:
        fill(crowd, nodes, size)
        report(crowd, "filled", began)
        trouble(crowd, rounds=1 if FULL else 3, moves=size // 3, has_room=False)
        settle(crowd, size)
        report(crowd, "troubled", began)
        drain(crowd, seconds)
