# SPDX-License-Identifier: Apache-2.0
"""Many nodes of tests/api/address_node.c, and a record of its own of who has which address."""
import json
import os
import random
import selectors
import subprocess
from collections import Counter
from typing import Callable, Optional

from harness.apiserver import NODES, ApiServer
from harness.daemon import BUILD, LABEL, SAMPLE
from harness.net import Json
from harness.shell import wait_for


class Member:
    def __init__(self, api: ApiServer, name: str) -> None:
        self.name = name
        self.access = api.access(name)
        self.config = self.access.folder / "vfplug.yaml"
        self.config.write_text(json.dumps({"sources": {"api": self.access.source}}))
        self.process: Optional[subprocess.Popen[bytes]] = None
        self.addresses: list[str] = []
        self.waiting = 0
        self.unread = b""

    def tell(self, line: str) -> None:
        assert self.process and self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())


class Crowd:
    def __init__(self, api: ApiServer, ipam: Json, seed: int) -> None:
        self.api = api
        self.ipam = ipam
        self.random = random.Random(seed)
        self.members: list[Member] = []
        self.holders: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.selector = selectors.DefaultSelector()
        self.requests_before: Counter[str] = Counter()
        self.requests_before.subtract(self.requests())

    def add(self) -> Member:
        member = Member(self.api, f"node-{self.counts['nodes']}")
        self.counts["nodes"] += 1
        self.members.append(member)
        self.start(member)
        return member

    def start(self, member: Member) -> None:
        with (member.access.folder / "log").open("ab") as log:
            member.process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", BUILD / "tests/api/address_node", member.config,
                 member.name, member.access.folder, json.dumps(self.ipam), *member.addresses],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        assert member.process.stdout
        self.selector.register(member.process.stdout, selectors.EVENT_READ, member)
        member.tell(f"want {member.waiting}")

    def read(self, member: Member) -> bool:
        """Returns whether it still runs."""
        assert member.process and member.process.stdout
        data = os.read(member.process.stdout.fileno(), 65536)
        *lines, member.unread = (member.unread + data).split(b"\n")
        for address in map(bytes.decode, lines):
            assert address not in self.holders, \
                f"{member.name} gave {address}, which {self.holders[address]} has"
            self.holders[address] = member.name
            member.addresses.append(address)
            member.waiting -= 1
            self.counts["addresses given"] += 1
        return bool(data)

    def stop(self, member: Member, kill: bool = True) -> int:
        process = member.process
        assert process and process.stdin and process.stdout
        if kill:
            process.kill()
        process.stdin.close()
        while self.read(member):
            pass
        self.selector.unregister(process.stdout)
        process.stdout.close()
        member.process = None
        return process.wait()

    def listen(self, timeout: float = 0) -> None:
        for key, _ in self.selector.select(timeout):
            assert self.read(key.data), (key.data.access.folder / "log").read_text()

    def wait(self, condition: Callable[[], object], what: str, interval: float = 0) -> None:
        def reached() -> object:
            self.listen(0.02)
            return condition()
        wait_for(reached, what, timeout=150, interval=interval)

    def wait_served(self) -> None:
        self.wait(lambda: not any(each.waiting for each in self.members), "every address")

    def want(self, member: Member, count: int = 1) -> None:
        member.waiting += count
        member.tell(f"want {count}")

    def forget(self, member: Member) -> str:
        address = member.addresses.pop(self.random.randrange(len(member.addresses)))
        del self.holders[address]
        return address

    def move_pods(self, count: int) -> None:
        """Each ends on one node, and is to start on another."""
        for _ in range(count):
            member = self.random.choice(self.members)
            if member.addresses:
                member.tell(f"free {self.forget(member)}")
                self.want(self.random.choice(self.members))
        self.listen()

    def evict(self, member: Member) -> None:
        """Its pods end with the stopped node, and start elsewhere."""
        others = [each for each in self.members if each is not member]
        while member.addresses:
            self.forget(member)
            member.waiting += 1
        while member.waiting:
            member.waiting -= 1
            self.want(self.random.choice(others))

    def kill(self, member: Member, reboot: bool = False) -> None:
        self.counts["reboots" if reboot else "kills"] += 1
        self.stop(member)
        if reboot:
            self.evict(member)
        self.start(member)

    def replace(self, member: Member) -> None:
        """It is deleted without a chance to give anything back, and another joins."""
        self.counts["deleted nodes"] += 1
        self.stop(member)
        self.api.delete(f"{NODES}/{member.name}")
        self.members.remove(member)
        self.add()
        self.evict(member)

    def reload(self, spare: int, reclaim_seconds: int) -> None:
        self.ipam = {**self.ipam, "spare": spare, "reclaimAfter": f"{reclaim_seconds}s"}
        for member in self.members:
            member.tell(f"spare {spare}\nreclaim {reclaim_seconds}")

    def stop_server(self) -> None:
        """Its counters end with it."""
        self.requests_before = self.requests()
        self.api.stop()

    def requests(self) -> Counter[str]:
        """By the server's own count, so with the test's few lists and the server's own Lease."""
        total = self.requests_before.copy()
        for family, pairs, value in SAMPLE.findall(self.api.get("/metrics")["text"]):
            if family not in ("apiserver_request_total", "apiserver_longrunning_requests"):
                continue
            labels = dict(LABEL.findall(pairs))
            reads = labels["verb"] in ("GET", "LIST", "WATCH")
            if labels["resource"] == "leases" or (labels["resource"] == "nodes" and reads):
                total["reads" if reads else "writes"] += int(float(value))
        return total

    def close(self) -> None:
        """A sanitizer's finding shows in an exit status."""
        failed = [member for member in self.members
                  if member.process and self.stop(member, kill=False) != 0]
        self.selector.close()
        assert not failed, (failed[0].access.folder / "log").read_text()
