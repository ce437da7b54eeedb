# SPDX-License-Identifier: Apache-2.0
"""The daemon's CPU time while other pods and links come and go, and after namespaces have died."""
import time
from contextlib import ExitStack
from pathlib import Path

from bench import crowd, rig
from bench.result import Result
from harness import busy_host, veth
from harness.daemon import Daemon
from harness.net import links
from harness.nri import Pod, Runtime
from harness.shell import wait_for

NAMESPACES_PER_POD = 4
LINKS_PER_POD = 20
CHURN_PER_SECOND = 2
FLAPS_PER_SECOND = 200


def wire_up(names: list[str]) -> None:
    """As the pod network does. Its routes and link-local addresses make events too."""
    rig.batch(f"link add v{name} group 8 up type veth peer name eth0 netns {name}"
              for name in names)


def pod_of(name: str, labels: dict[str, str]) -> Pod:
    return Pod(name, f"/run/netns/{name}", labels)


def churn_percent(daemon: Daemon, runtime: Runtime, seconds: float) -> float:
    """Each turn ends the last pod and starts another. Time is counted in turns, so that a machine
    too busy to keep the pace does not flatter the result."""
    turns = max(1, round(seconds * CHURN_PER_SECOND))
    before, start = rig.cpu_seconds(daemon), time.monotonic()
    for turn in range(turns):
        with rig.namespaces([f"short{turn}"]) as (name,):
            pod = pod_of(name, {})
            wire_up([name])
            rig.batch(["link set eth0 up", "address add 198.51.100.2/24 dev eth0"], name)
            rig.batch([f"route add 198.51.100.2/32 dev v{name}"])
            runtime.run_pod(pod)
            time.sleep(max(0, start + (turn + 1) / CHURN_PER_SECOND - time.monotonic()))
            runtime.stop_pod(pod)
            rig.batch([f"link delete v{name}"])
        runtime.remove_pod(pod)
    return (rig.cpu_seconds(daemon) - before) / (turns / CHURN_PER_SECOND) * 100


def with_pod_churn(build: Path, count: int, seconds: float) -> Result:
    names = [f"pod{index}" for index in range(count * NAMESPACES_PER_POD)]
    with rig.namespaces(names), rig.veths("dev", count), rig.running(build) as daemon:
        wire_up(names)
        runtime = Runtime(daemon.home / "nri" / "nri.sock")
        daemon.start(veth.config(sources={"nri": {"socket": str(runtime.path)}},
                                 attachTimeout="30m"))
        runtime.start()
        for index, name in enumerate(names):
            runtime.run_pod(pod_of(name, crowd.MATCHING if index < count else {}))
        wait_for(lambda: crowd.READY.findall(daemon.metrics().encode()) == [b"%d" % count],
                 "every pod to be ready", timeout=60 + count, interval=0.5)
        rig.wait_quiet(daemon)
        percent = churn_percent(daemon, runtime, seconds)
        runtime.stop()
        rig.batch(["link delete group 8"])
    return Result(f"Idle with {len(names):,} namespaces and pod churn", "% of a CPU", 1,
                  ours=[percent])


def with_link_churn(build: Path, count: int, seconds: float) -> Result:
    with rig.veths("dev", 1), rig.veths("other", count), rig.running(build) as daemon:
        daemon.start(veth.config())
        rig.wait_quiet(daemon)
        with busy_host.changing([f"link set other0 {state}" for state in ("up", "down")],
                                FLAPS_PER_SECOND):
            percent = crowd.idle_percent(daemon, seconds)
    return Result(f"Idle with {count:,} other links, one flapping", "% of a CPU", None,
                  ours=[percent])


def recovery_ms(build: Path, count: int) -> float:
    """For each namespace that died while the daemon was down. As many others live on."""
    names = [f"pod{index}" for index in range(count)]
    with rig.namespaces([f"alive{index}" for index in range(count)]), ExitStack() as pods, \
            rig.veths("dev", count + 1), rig.running(build) as daemon:
        pods.enter_context(rig.namespaces(names))
        daemon.start(veth.config())
        for name in names:
            daemon.attach(name, "net=fast")
        daemon.kill()
        pods.close()
        wait_for(lambda: len(links("dev-peers")) == 1, "the veths to die", timeout=120)
        daemon.start()
        wait_for(lambda: not daemon.leases(), "the releases", timeout=600)
        spent = rig.cpu_seconds(daemon)
    return spent * 1000 / count


def measure(build: Path, count: int, seconds: float) -> list[Result]:
    few = max(1, count // 10)
    return [with_pod_churn(build, count, seconds),
            with_link_churn(build, count * LINKS_PER_POD, seconds),
            Result(f"CPU to recover each of {count} dead namespaces", "ms", 1.5, f"of {few}",
                   [recovery_ms(build, count)], [recovery_ms(build, few)])]
