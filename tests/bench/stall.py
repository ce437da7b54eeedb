# SPDX-License-Identifier: Apache-2.0
"""The longest turn of the event loop, on a full node with all sources on."""
import itertools
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from bench import cluster
from bench.result import Result
from harness.apiserver import NAMESPACES
from harness.control import encode, send
from harness.net import Json
from harness.shell import repeating, run, wait_for

TARGET_MS = 50
FILE_BYTES_MAX = 4 << 20
POLICY = """\
  - name: tenant-{number}
    match:
      namespaces: ["*"]
      matchLabels:
        net: tenant-{number}
    interfaces:
      - pool: fast
        mtu: {mtu}
        ipam:
          type: host-local
          subnet: 10.{high}.{low}.0/24
"""
LISTS = re.compile(r'^apiserver_request_total\{code="200".*resource="(\w+)".*verb="LIST".* (\d+)$',
                   re.M)
PROBE_SECONDS = 0.01
WATCHED = ("pods", "namespaces", "resourceslices", "leases")


class Turns:
    """Reads what turns.c writes."""

    def __init__(self, folder: Path) -> None:
        library, self.file = folder / "turns.so", folder / "turns"
        run("cc", "-shared", "-fPIC", "-O2", "-o", library, Path(__file__).with_name("turns.c"),
            "-lsystemd")
        self.environment = {"LD_PRELOAD": str(library), "VFPLUG_TURNS": str(self.file)}
        self.results: dict[str, tuple[Result, Result]] = {}

    @contextmanager
    def during(self, node: cluster.Node, what: str) -> Iterator[None]:
        """Of several times, the worst counts."""
        node.wait_quiet()
        self.file.write_text("")
        # An idle loop would not show that a worker holds a lock which it needs, such as malloc's.
        with repeating(lambda: ask(node, "log-level"), PROBE_SECONDS):
            yield
        node.wait_quiet()
        turns = [line.split() for line in self.file.read_text().splitlines()]
        rows = self.results.setdefault(what, (
            Result(f"Longest stall in {what}", "ms", TARGET_MS),
            Result(f"Most CPU time of a turn in {what}", "ms", None)))
        for row, column in zip(rows, zip(*turns), strict=True):
            row.ours = [max(*row.ours, 0, *(int(usec) / 1000 for usec in column))]


def largest_file(mtu: int) -> str:
    """As many policies as a file can hold. Each is tried on every pod, and none matches."""
    parts, size = ["policies:\n"], 10
    for number in itertools.count():
        parts.append(POLICY.format(number=number, mtu=mtu, high=number >> 8, low=number & 255))
        size += len(parts[-1])
        if size > FILE_BYTES_MAX:
            break
    return "".join(parts[:-1])


def ask(node: cluster.Node, command: str) -> Json:
    answer = send(node.daemon, encode(command)).answer()
    assert answer["ok"], answer
    result: Json = answer["result"]
    return result


def count_lists(node: cluster.Node) -> list[int]:
    found = LISTS.findall(node.server.get("/metrics")["text"])
    return [sum(int(count) for name, count in found if name == each) for each in WATCHED]


def relist(node: cluster.Node) -> None:
    """Another address is another server to the daemon, which then lists all that it watches."""
    before = count_lists(node)
    node.sources["api"] = node.server.access(cluster.NODE).source
    node.configure()
    ask(node, "reload")
    wait_for(lambda: all(now > old for now, old in zip(count_lists(node), before)),
             "the daemon to list again", timeout=120, interval=cluster.POLL_SECONDS)


def measure(build: Path, rounds: int, count: int) -> list[Result]:
    rounds = max(2, rounds // 30)
    with tempfile.TemporaryDirectory(dir="/run") as folder:
        turns = Turns(Path(folder))
        with cluster.empty_node(build, count + 1, turns.environment) as node:
            pods = node.add(count)
            with turns.during(node, f"a burst of {count}"):
                node.start(pods)
                node.wait_told(pods)
            for number in range(4 * count):
                node.server.create(NAMESPACES, {"metadata": {
                    "name": f"other{number}", "labels": {"team": f"other{number}"}}})
            for _ in range(rounds):
                with turns.during(node, "a relist"):
                    relist(node)
            large = node.daemon.home / "conf.d" / "large.yaml"
            large.parent.mkdir()
            for turn in range(rounds):
                large.write_text(largest_file(1400 + turn))
                with turns.during(node, "a status after a 4 MiB edit"):
                    assert ask(node, "status")["config"]["files_changed"]
                    node.daemon.metrics()
                with turns.during(node, "a 4 MiB reload"):
                    ask(node, "reload")
    return [row for rows in turns.results.values() for row in rows]
