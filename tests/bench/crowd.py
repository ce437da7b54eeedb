# SPDX-License-Identifier: Apache-2.0
"""A node that is full of pods: the burst that fills it, and what it costs afterwards."""
import re
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Optional

from bench import floor, rig
from bench.result import Result
from harness import veth
from harness.daemon import Daemon
from harness.net import ip, links
from harness.netns_socket import socket_in
from harness.nri import Pod, Runtime
from harness.shell import run, wait_for

MATCHING = {"net": "fast"}
PORT = 9809
POLL_SECONDS = 0.05
SCRAPE_TIMEOUT_SECONDS = 10
READY = re.compile(rb'^vfplug_workloads\{state="ready"\} (\d+)$', re.M)
EXPORTER_PACKAGE = "prometheus-node-exporter"


def scrape(netns: Optional[str] = None) -> tuple[float, bytes]:
    """Over loopback, uncompressed. Gives the milliseconds from connecting to the last byte."""
    family, kind = socket.AF_INET, socket.SOCK_STREAM
    with socket_in(netns, family, kind) if netns else socket.socket(family, kind) as connection:
        connection.settimeout(SCRAPE_TIMEOUT_SECONDS)
        chunks = []
        start = time.perf_counter()
        connection.connect(("127.0.0.1", PORT))
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        while chunk := connection.recv(1 << 20):
            chunks.append(chunk)
        taken = time.perf_counter() - start
    assert b" 200 " in chunks[0][:20], chunks[0][:200]
    return taken * 1000, b"".join(chunks)


@dataclass
class Node:
    daemon: Daemon
    count: int
    burst_ms: float = 0
    scrapes_in_burst: list[float] = field(default_factory=list)

    def fill(self, runtime: Runtime, names: list[str]) -> None:
        def announce() -> None:
            for name in names:
                runtime.run_pod(Pod(name, f"/run/netns/{name}", MATCHING))

        def is_full() -> bool:
            taken, text = scrape()
            self.scrapes_in_burst.append(taken)
            # A scrape grows with the node, and the daemon is not to spend its time on ours.
            if int(READY.findall(text)[0]) == self.count:
                return True
            time.sleep(max(POLL_SECONDS, taken / 50))
            return False

        announcer = threading.Thread(target=announce)
        rig.wait_quiet(self.daemon)
        start = time.perf_counter()
        announcer.start()
        wait_for(is_full, "every pod to be ready", timeout=60 + self.count, interval=0)
        self.burst_ms = (time.perf_counter() - start) * 1000
        announcer.join()
        assert len(links()) == 1 and "net1" in links(names[-1])


@contextmanager
def full_node(build: Path, count: int) -> Iterator[Node]:
    """That many pods with a device each, and one device to spare."""
    names = [f"pod{index}" for index in range(count)]
    with rig.namespaces(names), rig.veths("dev", count + 1), rig.running(build) as daemon:
        runtime = Runtime(daemon.home / "nri" / "nri.sock")
        daemon.start(veth.config(sources={"nri": {"socket": str(runtime.path)}},
                                 attachTimeout="30m", metrics={"listen": [f"127.0.0.1:{PORT}"]}))
        runtime.start()
        node = Node(daemon, count)
        node.fill(runtime, names)
        rig.wait_quiet(daemon)
        yield node
        runtime.stop()


def floor_burst(count: int) -> float:
    pods = [f"floor{index}" for index in range(count)]
    with rig.namespaces(pods), rig.veths("bare", count) as names:
        return sum(floor.move(name, None, pod, "net1", up=True) for name, pod in zip(names, pods))


def exporter_program(build: Path) -> Path:
    """Unpacked and not installed, which would start it as a service of the machine."""
    home = build / "bench"
    program = home / "usr/bin" / EXPORTER_PACKAGE
    if not program.exists():
        home.mkdir(exist_ok=True)
        run("env", "-C", home, "apt-get", "download", EXPORTER_PACKAGE)
        run("dpkg-deb", "--extract", max(home.glob("*.deb")), home)
    return program


@contextmanager
def exporter(build: Path, count: int) -> Iterator[str]:
    """node_exporter with its netdev collector alone, in a namespace with that many links."""
    def answers() -> bool:
        try:
            return scrape(netns)[1].count(b"\nnode_network_receive_bytes_total") >= count
        except ConnectionRefusedError:
            return False

    with rig.namespaces(["exporter"]) as (netns,), rig.veths("seen", count, netns):
        ip("link set lo up", netns)
        with subprocess.Popen(["nsenter", f"--net=/run/netns/{netns}", exporter_program(build),
                               "--collector.disable-defaults", "--collector.netdev",
                               "--web.disable-exporter-metrics", "--log.level=error",
                               f"--web.listen-address=127.0.0.1:{PORT}"]) as process:
            try:
                wait_for(answers, "node_exporter")
                yield netns
            finally:
                process.kill()


def idle_percent(daemon: Daemon, seconds: float) -> float:
    before = rig.cpu_seconds(daemon)
    time.sleep(seconds)
    return (rig.cpu_seconds(daemon) - before) / seconds * 100


def measure(build: Path, rounds: int, count: int, idle_seconds: float) -> list[Result]:
    burst = Result(f"{count} pods at once", "ms", 1.25, f"{count} floor moves")
    meanwhile = Result("A scrape meanwhile", "ms", None)
    scrapes = Result(f"A scrape of {count}", "ms", 0.5, "node_exporter")
    memory = Result(f"Resident memory with {count}", "MiB", 13)
    idle = Result(f"Idle with {count}", "% of a CPU", 0.1)
    for turn in range(max(1, rounds // 30)):
        burst.theirs.append(floor_burst(count))
        with full_node(build, count) as node:
            burst.ours.append(node.burst_ms)
            meanwhile.ours += node.scrapes_in_burst
            if turn > 0:
                continue
            with exporter(build, count) as netns:
                rig.wait_quiet(node.daemon)
                for _ in range(rounds):
                    scrapes.ours.append(scrape()[0])
                    scrapes.theirs.append(scrape(netns)[0])
            rig.wait_quiet(node.daemon)
            idle.ours.append(idle_percent(node.daemon, idle_seconds))
            memory.ours.append(rig.resident_mib(node.daemon))
    return [burst, meanwhile, scrapes, memory, idle]


def costs(build: Path, rounds: int, count: int) -> list[list[float]]:
    """Start-up, attach, the floor of an attach, scrape and memory, each for one attachment."""
    starts, attaches, floors, scrapes = [], [], [], []
    with full_node(build, count) as node, rig.namespaces(["aside"]), \
            rig.veths("other", 1, "aside") as (other,):
        daemon = node.daemon
        for _ in range(rounds):
            # After a scrape, the daemon lets the next one wait as long as that took.
            rig.wait_quiet(daemon)
            scrapes.append(scrape()[0] * 1000 / count)
            with rig.namespaces(["pod"]), \
                    closing(rig.Container(daemon, "pod", MATCHING)) as container:
                rig.wait_quiet(daemon)
                attaches.append(container.hook("createRuntime"))
                container.hook("poststop")
                rig.wait_quiet(daemon)
                floors.append(floor.move(other, "aside", "pod", "net1", up=True))
                floor.move("net1", "pod", "aside", other, up=False)
        memory = [rig.resident_mib(daemon) * 1024 / count]
        for _ in range(3):
            daemon.stop()
            start = time.perf_counter()
            daemon.start()
            starts.append((time.perf_counter() - start) * 1e6 / count)
            assert int(READY.findall(scrape()[1])[0]) == count
            rig.wait_quiet(daemon)
    return [starts, attaches, floors, scrapes, memory]


def scale(build: Path, rounds: int, count: int) -> list[Result]:
    rounds = max(2, rounds // 4)
    few, many = costs(build, rounds, count), costs(build, rounds, 10 * count)
    kinds = [("Start-up per attachment", "µs", 1.5), ("Attach", "ms", 1.5),
             ("The floor", "ms", None), ("Scrape per attachment", "µs", 1.5),
             ("Memory per attachment", "KiB", 1.5)]
    return [Result(f"{name} at {10 * count:,}", unit, target, f"at {count}", ours, theirs)
            for (name, unit, target), ours, theirs in zip(kinds, many, few)]
