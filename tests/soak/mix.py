# SPDX-License-Identifier: Apache-2.0
"""The random mix: rounds of a few operations at once, each with something done to the daemon.

Every choice comes from the seed and none from the daemon's timing: what a kill leaves undone is
checked, and then finished, within the round.
"""
import os
import random
import signal
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Optional, Sequence

from harness.net import Json
from soak import eventually, kernel, require
from soak.calls import Call
from soak.checker import Checker
from soak.pods import ClusterPod, CniPod, MountedPod, Pod, ProcessPod
from soak.subject import EDITIONS, LIVE_LINKS
from soak.vandal import vandalise

ROUNDS_PER_FULL_CHECK = 20
# containerd's pods are costly, so they are few, and are relabelled more often than deleted.
CLUSTER_SHARE = 0.05
RELABELS_AMONG_CHANGES = 0.9


@dataclass
class Round:
    creates: list[Pod] = field(default_factory=list)
    detaches: list[Pod] = field(default_factory=list)
    poststops: list[ProcessPod | ClusterPod] = field(default_factory=list)
    relabels: list[ClusterPod] = field(default_factory=list)
    vanishes: list[Pod] = field(default_factory=list)
    calls: dict[Pod, Call] = field(default_factory=dict)
    editions: set[int] = field(default_factory=set)

    def leavers(self) -> list[Pod]:
        return [*self.detaches, *self.poststops, *self.vanishes]

    def awaited(self) -> list[Pod]:
        """Those whose call is answered before the daemon has acted."""
        return [pod for pod in (*self.creates, *self.relabels) if isinstance(pod, ClusterPod)]

    def __str__(self) -> str:
        kinds: dict[str, Sequence[Pod]] = {"create": self.creates, "detach": self.detaches,
                                           "poststop": self.poststops, "vanish": self.vanishes,
                                           "relabel": self.relabels}
        return ", ".join(f"{kind} {pod.name} {pod.links}"
                         for kind, pods in kinds.items() for pod in pods)


class Mix:
    def __init__(self, checker: Checker, seed: int, home: Path) -> None:
        self.checker = checker
        self.daemon = checker.daemon
        self.random = random.Random(seed)
        self.home = home
        # The most operations in a round. Much of a move is waiting, which they share.
        self.width = len(checker.bench.identities)
        self.tally: Counter[str] = Counter()
        self.history: list[str] = []
        self.started: list[Pod] = []
        self.pod_count = 0
        self.edition = 0
        self.cluster = checker.cluster

    def start(self) -> None:
        self.daemon.write_config(self.checker.bench, self.edition)
        self.daemon.start()
        self.daemon.inject()
        self.checker.wait_at_rest()
        self.checker.wait_offered()

    @property
    def operations(self) -> int:
        return sum(self.tally.values())

    def new_pod(self, count: int, bonded: bool = False) -> Pod:
        self.pod_count += 1
        # Neither CNI nor the hook that tells of a process can give RDMA's device nodes.
        has_nodes = self.checker.bench.pool.get("isRdma")
        by_hook = self.random.random() < 0.5 and not has_nodes
        by_cni = self.pod_count % 2 and not has_nodes
        kind = ProcessPod if by_hook else CniPod if by_cni else MountedPod
        own_macs = self.random.random() < 0.5 and self.checker.bench.takes_macs
        return kind(self.pod_count, count, own_macs and not bonded, bonded)

    def choose_live(self, room: int) -> set[str]:
        """Some live policies, with no more interfaces than that."""
        chosen = set()
        for policy, links in LIVE_LINKS.items():
            if len(links) <= room and self.random.random() < 0.4:
                chosen.add(policy)
                room -= len(links)
        return chosen

    def add_create(self, plan: Round, free: int, calm: bool) -> int:
        """Returns how many devices it takes."""
        count = min(free, self.random.choice((1, 1, 2)))
        if not self.cluster or self.random.random() >= CLUSTER_SHARE:
            plan.creates.append(self.new_pod(count))
            return count
        self.pod_count += 1
        pod = ClusterPod(self.pod_count, count if self.random.random() < 0.7 else 0, self.cluster)
        pod.set_live(self.choose_live(free - pod.count))
        # Without the daemon, the first fails and the second is not held.
        pod.chained = calm and bool(pod.fixed_links) and self.random.random() < 0.4
        pod.has_container = calm and self.random.random() < 0.4
        plan.creates.append(pod)
        return pod.count

    def add_relabel(self, plan: Round, pod: ClusterPod, free: int) -> int:
        """Returns how many devices it takes."""
        turned = self.choose_live(free) | {policy for policy in sorted(pod.live)
                                           if self.random.random() < 0.4}
        if not turned:
            return 0
        before = set(pod.links)
        pod.set_live(pod.live ^ turned)
        self.checker.pods.remove(pod)
        plan.relabels.append(pod)
        return len(set(pod.links) - before)

    def add_delete(self, plan: Round, pod: Pod, silently: bool) -> None:
        self.checker.pods.remove(pod)
        if isinstance(pod, ClusterPod):
            plan.poststops.append(pod)
        elif silently or self.random.random() < 0.3:
            plan.vanishes.append(pod)
        elif isinstance(pod, ProcessPod):
            plan.poststops.append(pod)
        else:
            plan.detaches.append(pod)

    def draw(self, creates: bool = True, silently: bool = False, calm: bool = True) -> Round:
        """New pods count only on devices that are free already, so none may be refused. The
        daemon survives a round that is `calm`."""
        plan = Round(editions={self.edition})
        free = self.checker.free_count()
        # A bond needs a device on each PF, and the others may all be on one.
        room = self.checker.bench.bonds - sum(1 if pod.bonded else pod.count
                                              for pod in self.checker.pods)
        if creates and room > 0 and self.random.random() < 0.6:
            plan.creates = [self.new_pod(2, True) for _ in range(self.random.randint(1, room))]
            free = 0
        for _ in range(self.random.randint(1, self.width)):
            pods = self.checker.pods
            if creates and free and (not pods or self.random.random() < 0.5):
                free -= self.add_create(plan, free, calm)
            elif pods:
                pod = self.random.choice(pods)
                if (isinstance(pod, ClusterPod) and not pod.vandalised
                        and self.random.random() < RELABELS_AMONG_CHANGES):
                    free -= self.add_relabel(plan, pod, free)
                else:
                    self.add_delete(plan, pod, silently)
        return plan

    def end(self, pod: Pod) -> None:
        self.started.remove(pod)
        pod.vanish()

    def launch(self, plan: Round, what: str) -> None:
        """Sets all of it going, and waits for nothing."""
        self.history.append(f"{what}: {plan}")
        self.tally.update("bonds" if pod.bonded else f"creates by {pod.announcer}"
                          for pod in plan.creates)
        self.tally += Counter({"lost events": len(plan.vanishes), "relabels": len(plan.relabels),
                               "deletes": len(plan.detaches) + len(plan.poststops)})
        for pod in plan.creates:
            pod.start(self.home)
            self.started.append(pod)
        for pod in (*plan.vanishes, *plan.poststops):
            self.end(pod)
        for pod in plan.detaches:
            plan.calls[pod] = pod.dismiss(self.daemon)
        for stopped in plan.poststops:
            plan.calls[stopped] = stopped.poststop(self.daemon)
        for pod in plan.creates:
            plan.calls[pod] = pod.announce(self.daemon)
        for relabelled in plan.relabels:
            plan.calls[relabelled] = relabelled.relabel()

    def require_success(self, pod: Pod, answer: Optional[Json]) -> None:
        kind = "quarantine" if "quarantined" in str(answer) else "refusal"
        require(answer and answer["ok"], kind, f"the answer for {pod.name} is {answer}")

    def finish(self, plan: Round) -> None:
        for pod, call in plan.calls.items():
            self.require_success(pod, call.answer())
        for pod in plan.detaches:
            self.checker.check_emptied(pod)
            self.end(pod)
        awaited = plan.awaited()
        for pod in plan.creates:
            if pod not in awaited:
                self.checker.admit(pod, self.checker.devices_in(pod), plan.editions)
        self.checker.wait_at_rest(awaited=awaited)
        for pod in awaited:
            self.checker.admit(pod, self.checker.devices_in(pod), plan.editions)
        # The daemon does not hold a nested namespace open.
        self.replace_destroyed([pod for pod in (*plan.poststops, *plan.vanishes) if pod.nested])
        self.checker.check_host()
        self.checker.wait_offered()

    def play(self, plan: Round, what: str) -> None:
        self.launch(plan, what)
        self.finish(plan)

    def recover(self, plan: Round) -> None:
        """After a kill, a pod has all of its interfaces or none, and an answer still holds."""
        checker = self.checker
        answers = {pod: call.answer() for pod, call in plan.calls.items()}
        self.daemon.inject()
        self.daemon.start()
        if self.random.random() < 0.2:
            self.tally["kills"] += 1
            self.daemon.kill()
            self.daemon.start()
        checker.wait_at_rest(undecided=plan.creates + plan.detaches, awaited=plan.awaited())
        checker.check_pods()
        again = Round(editions=plan.editions)
        for pod, answer in answers.items():
            if answer:
                self.require_success(pod, answer)
        for pod in (*plan.creates, *plan.relabels):
            found = checker.devices_in(pod)
            if found or answers[pod]:
                checker.admit(pod, found, plan.editions)
            else:
                again.creates.append(pod)
        for pod in plan.detaches:
            found = checker.devices_in(pod)
            if found and not answers[pod]:
                checker.check_pod(pod, found)
                self.require_success(pod, pod.dismiss(self.daemon).answer())
            again.detaches.append(pod)
        self.replace_destroyed([*plan.poststops, *plan.vanishes])
        again.calls = {pod: pod.announce(self.daemon) for pod in again.creates}
        self.finish(again)
        checker.pods.sort(key=lambda pod: pod.number)

    def replace_destroyed(self, ended: list[Pod]) -> None:
        if self.checker.bench.mortal and ended:
            self.checker.replace_destroyed(
                {holding.identity for pod in ended for holding in pod.holdings})

    def undisturbed(self) -> None:
        plan = self.draw()
        self.launch(plan, "undisturbed")
        self.daemon.metrics()
        self.finish(plan)

    def reloaded(self) -> None:
        plan = self.draw()
        good = self.random.random() < 0.8
        if good:
            self.edition = (self.edition + 1) % EDITIONS
            self.daemon.write_config(self.checker.bench, self.edition)
            plan.editions.add(self.edition)
        else:
            self.daemon.config_file.write_text("pools: [{name: soak, vlan: ")
        self.tally["reloads"] += 1
        self.launch(plan, "reloaded")
        answer = self.daemon.call("reload").answer()
        require(answer and answer["ok"] == good, "reload", f"the answer is {answer}")
        self.daemon.write_config(self.checker.bench, self.edition)
        self.finish(plan)

    def stopped(self) -> None:
        assert self.daemon.process
        plan = self.draw(silently=True)
        self.daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.daemon.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.launch(plan, "stopped")
        self.daemon.process.send_signal(signal.SIGCONT)
        self.finish(plan)

    def down(self) -> None:
        plan = self.draw(creates=False, silently=True, calm=False)
        self.tally["kills"] += 1
        self.random.choice((self.daemon.kill, self.daemon.stop))()
        self.launch(plan, "down")
        self.recover(plan)

    def killed(self) -> None:
        self.kill_during(self.draw(calm=False))

    def kill_during(self, plan: Round) -> None:
        delay = self.random.random() * self.checker.bench.round_seconds
        self.tally["kills"] += 1
        self.launch(plan, f"killed after {delay:.3f} s")
        time.sleep(delay)
        self.daemon.kill()
        self.recover(plan)

    def killed_at_point(self) -> None:
        plan = self.draw(calm=False)
        directions = {"attach": plan.creates, "release": plan.leavers()}
        points = [point for point in self.daemon.points
                  if any(pod.links for pod in directions[point.partition("/")[0]])]
        if not points:
            self.kill_during(plan)
            return
        point = self.random.choice(points)
        self.tally["kills"] += 1
        self.daemon.inject(f"kill {point}")
        self.launch(plan, f"killed at {point}")
        require(self.daemon.wait_exit() == -signal.SIGKILL, "crash", "it ended by itself")
        self.recover(plan)

    def rolled_back(self) -> None:
        """An attach fails at some step, or asks for more than is left."""
        pod = self.new_pod(2)
        cause = "too few devices"
        if self.checker.free_count() >= pod.count:
            if not self.daemon.points:
                return
            cause = "fail " + self.random.choice(
                [point for point in self.daemon.points if point.startswith("attach/")])
            self.daemon.inject(cause)
        plan = Round(creates=[pod])
        self.launch(plan, cause)
        answer = plan.calls[pod].answer()
        require(answer and not answer["ok"], "no refusal", f"the answer is {answer}")
        self.checker.wait_at_rest()
        self.daemon.inject()
        self.finish(Round(detaches=[pod]))

    def vandalised(self) -> None:
        intact = [pod for pod in self.checker.pods if pod.links and not pod.vandalised]
        for pod in self.random.sample(intact, min(len(intact), 1 + self.width // 8)):
            self.tally["vandalisms"] += 1
            commands = vandalise(pod, self.random, self.home)
            self.history.append(f"vandalised {pod.name}: {'; '.join(commands)}")

    def drifted(self) -> None:
        intact = [pod for pod in self.checker.pods
                  if pod.links and not pod.vandalised and not pod.bonded]
        if not intact:
            return
        pod = self.random.choice(intact)
        holding = self.random.choice(sorted(pod.holdings, key=lambda each: each.link))
        self.tally["drifts"] += 1
        self.history.append(f"drifted: {holding} of {pod.name}")
        before = self.checker.bench.pf_side(kernel.list_links())
        self.checker.bench.drift(holding.identity, pod.netns, holding.link)
        self.checker.wait_put_back(pod, before)
        self.finish(Round())

    def cut_off(self) -> None:
        """The API server is out of reach while the round begins."""
        assert self.cluster
        plan = self.draw(calm=False)
        self.tally["outages"] += 1
        self.cluster.access.cut()
        self.launch(plan, "cut off")
        eventually(lambda: require(not self.daemon.is_connected("api"), "unnoticed outage", "api"),
                   self.checker.patience)
        self.cluster.access.restore()
        self.finish(plan)

    def runtime_restarted(self) -> None:
        assert self.cluster
        self.tally["outages"] += 1
        self.history.append("containerd restarted")
        self.cluster.restart_containerd()
        self.finish(Round())
        self.checker.check_pods()

    def run_until(self, operations: int, kills: bool,
                  between_rounds: Callable[[], None] = lambda: None) -> None:
        weights: dict[Callable[[], None], float] = {
            self.undisturbed: 30, self.vandalised: 30, self.reloaded: 10, self.stopped: 5,
            self.rolled_back: 6}
        if self.checker.bench.drifts:
            weights[self.drifted] = 6
        if self.cluster:
            weights.update({self.cut_off: 0.5, self.runtime_restarted: 0.3})
        if kills:
            weights.update({self.down: 6, self.killed: 18,
                            self.killed_at_point: 30 if self.daemon.points else 0})
        while self.operations < operations:
            self.random.choices(list(weights), list(weights.values()))[0]()
            if len(self.history) % ROUNDS_PER_FULL_CHECK == 0:
                self.checker.check_pods()
            between_rounds()

    def fill_and_drain(self) -> None:
        """Shows that every device can still be had, and leaves none leased."""
        fill = Round([self.new_pod(1) for _ in range(self.checker.free_count())],
                     editions={self.edition})
        for pod in fill.creates:
            pod.builtin = True
        self.play(fill, "fill")
        self.checker.check_pods()
        self.drain()

    def drain(self) -> None:
        drain = Round()
        for pod in list(self.checker.pods):
            self.add_delete(drain, pod, silently=False)
        self.play(drain, "drain")
        self.checker.check_drained()

    def close(self) -> None:
        while self.started:
            self.end(self.started[-1])
