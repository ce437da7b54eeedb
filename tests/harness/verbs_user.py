# SPDX-License-Identifier: Apache-2.0
"""A pod's process that uses RDMA as it is told, and what the daemon makes of that."""
import resource
import subprocess
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Iterator, Optional

from harness import lab
from harness.containers import local_policy
from harness.daemon import BUILD, LABEL, SAMPLE, Daemon, sample
from harness.net import Json, Namespaces
from harness.rdma import SoftRoce
from harness.shell import wait_for

PODS = {"one": "192.0.2.1", "two": "192.0.2.2"}
PREFIX = "vfplug_rdma_"
COUNTERS = {"registration_duration_seconds_count": "registrations",
            "registration_failures_total": "failure", "limit_refusals_total": "refusal",
            "async_events_total": "event", "hca_async_events_total": "event",
            "connection_failures_total": "connection"}
Counts = dict[str, dict[str, float]]


def inside(pod: str, *words: object) -> list[str]:
    """Without the capability that would lift the memlock limit."""
    return ["nsenter", f"--net=/run/netns/{pod}", "setpriv", "--bounding-set=-ipc_lock",
            *map(str, words)]


class VerbsUser:
    """tests/lab/verbs_user.c has the commands."""

    def __init__(self, pod: str, device: str, build: Path = BUILD) -> None:
        self.process = subprocess.Popen(inside(pod, build / "tests/lab/verbs_user", device),
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.device = device
        self.cgroup: Optional[Path] = None

    def tell(self, *words: object) -> None:
        print(*words, file=self.process.stdin, flush=True)

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def ask(self, *words: object) -> str:
        self.tell(*words)
        return self.answer()

    def do(self, *words: object) -> list[int]:
        """The results of a command that must succeed."""
        said = self.ask(*words)
        assert said.startswith("ok"), f"{words}: {said}"
        return [int(word) for word in said.split()[1:]]

    def limit_memlock(self, size: int) -> None:
        resource.prlimit(self.process.pid, resource.RLIMIT_MEMLOCK, (size, size))

    def limit_rdma(self, line: str) -> None:
        """Sets the rdma.max of a cgroup of its own."""
        if not self.cgroup:
            Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+rdma")
            self.cgroup = Path(f"/sys/fs/cgroup/verbs-user-{self.process.pid}")
            self.cgroup.mkdir()
            (self.cgroup / "cgroup.procs").write_text(str(self.process.pid))
        (self.cgroup / "rdma.max").write_text(line)

    def close(self) -> None:
        with self.process:
            self.process.kill()
        if self.cgroup:
            # The kernel keeps a limit that outlives its cgroup, and may crash when the device goes.
            (self.cgroup / "rdma.max").write_text(f"{self.device} hca_handle=max hca_object=max")
            self.cgroup.rmdir()
            self.cgroup = None


def at_once(*orders: tuple[VerbsUser, str]) -> list[str]:
    """Has each start its command before any is waited for. Gives the answers' first words."""
    for user, command in orders:
        user.tell(command)
    return [user.answer().split()[0] for user, _ in orders]


def fault_counts(text: str) -> Counts:
    """By pod or "hca", and then by names such as "refusal memlock"."""
    counts: Counts = {}
    for family, pairs, value in SAMPLE.findall(text):
        if kind := COUNTERS.get(family.removeprefix(PREFIX)):
            labels = dict(LABEL.findall(pairs))
            detail = labels.get("cause") or labels.get("limit") or labels.get("event", "")
            owner = counts.setdefault(labels.get("pod", "hca"), {})
            owner[f"{kind} {detail}".strip()] = float(value)
    return counts


class TwoPods:
    """A daemon, and the namespaces of PODS with a share of rxe0 each, or with rxe0 and rxe1 on VFs
    that are wired together. The VFs need Linux 7.3."""

    def __init__(self, stack: ExitStack, shares: bool, build: Path = BUILD) -> None:
        self.stack = stack
        self.build = build
        for pf in lab.PFS:
            pf.bring_up()
        lab.ENS1.settle()
        addresses = [lab.ENS1.address] if shares else [vf.address for vf in lab.ensure_vfs(1)]
        self.roce = stack.enter_context(closing(SoftRoce()))
        for index, address in enumerate(addresses):
            self.roce.add(f"rxe{index}", address)
        self.devices = dict(zip(PODS, ("rxe0", "rxe0" if shares else "rxe1")))
        pools: list[Json] = [
            {"name": "hca", "mode": "shared", "selectors": {"ifNames": ["ens1"]}, "rdmaHcaMax": 4}
        ] if shares else [{"name": pf.name, "selectors": {"pfNames": [pf.name]}, "isRdma": True}
                          for pf in lab.PFS]
        self.config: Json = {"metrics": {"listen": []}, "pools": pools, "policies": [
            local_policy(pod, pool=pool["name"], addresses=[f"{address}/24"])
            for (pod, address), pool in zip(PODS.items(), pools * 2)]}
        namespaces = stack.enter_context(closing(Namespaces()))
        for pod in PODS:
            namespaces.add(pod)
        self.daemon = stack.enter_context(closing(Daemon(build)))
        self.daemon.start(self.config)
        stack.callback(self.daemon.ctl, "detach", "--all", check=False)

    def attach(self) -> None:
        for pod in PODS:
            self.daemon.attach(pod, f"net={pod}")

    def set_tracing(self, on: bool) -> None:
        self.daemon.configure({**self.config, "metrics": {"listen": [], "rdmaTracing": on}})
        self.daemon.ctl("reload")
        wait_for(lambda: bool(self.counts()) == on, "the series to follow the config")

    @contextmanager
    def users(self) -> Iterator[list[VerbsUser]]:
        """One in each pod, with its device open."""
        with ExitStack() as stack:
            users = [stack.enter_context(closing(VerbsUser(pod, device, self.build)))
                     for pod, device in self.devices.items()]
            assert at_once(*((user, "open") for user in users)) == ["ok", "ok"]
            yield users

    def connect(self, users: list[VerbsUser]) -> list[list[int]]:
        """Joins a new queue pair of each. Gives the address and key of each one's memory."""
        workloads = self.daemon.workloads()
        regions = [user.do("register", 4096) for user in users]
        pairs = [user.do("pair", 16)[0] for user in users]
        for user, pod, peer, pair in zip(users, PODS, reversed(PODS.values()), reversed(pairs)):
            interface, = workloads[f"_local/{pod}"]["interfaces"]
            user.do("connect", interface["rdma"]["gid_index"], f"::ffff:{peer}", pair)
        return regions

    def counts(self) -> Counts:
        return fault_counts(self.daemon.metrics())

    @contextmanager
    def moving(self, **expected: dict[str, int]) -> Iterator[None]:
        """The block must move these counters by this much, and no others."""
        def moved() -> Counts:
            grown = {owner: {name: value - before.get(owner, {}).get(name, 0)
                             for name, value in counts.items()
                             if value != before.get(owner, {}).get(name, 0)}
                     for owner, counts in self.counts().items()}
            return {owner: counts for owner, counts in grown.items() if counts}
        before = self.counts()
        yield
        try:
            wait_for(lambda: moved() == expected, "the counters to move", 10)
        finally:
            assert moved() == expected, f"{moved()} moved, not {expected}"

    def wait_gauge(self, name: str, values: list[int], **labels: str) -> None:
        """One value for each pod."""
        def found() -> list[Optional[float]]:
            text = self.daemon.metrics()
            return [sample(text, PREFIX + name, pod=pod, **labels) for pod in PODS]
        try:
            wait_for(lambda: found() == values, name, 15, interval=0.2)
        except AssertionError:
            raise AssertionError(f"{name} {labels} is {found()}, not {values}") from None
