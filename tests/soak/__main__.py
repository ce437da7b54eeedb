# SPDX-License-Identifier: Apache-2.0
"""Runs a seeded random mix of creates, deletes, relabels, kills, reloads, outages, lost events,
drift and vandalism, and checks against the kernel, the stores and the API server that nothing
leaks. SIGUSR1 has it end its pods after the round and stop, until SIGCONT."""
import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import FrameType
from typing import Optional

from harness import families, standin
from harness.daemon import ROOT
from soak import PATIENCE_SECONDS, require
from soak.benches import Bench, StandinBench, VethBench, VfBench
from soak.mix import Mix
from soak.scene import ClusterMaker, scene
from soak.subject import Subject
from soak.usage import EXACT_HEAP, measure, require_no_growth

COUNTS = {"veth": 10000, "vf": 1000}
LAUNCHERS = {"veth": "tests/system/sandbox", "vf": "tests/lab/run"}
ROUND_SECONDS_MAX = 4 * PATIENCE_SECONDS
OPERATIONS_PER_REPORT = 1000
# The run is in tenths. The daemon is killed only in the first six, and measured after each of the
# rest, or in a short run only at the end.
KILL_TENTHS = 6
SHORT_RUN = 500


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__)
    parser.add_argument("--kind", choices=COUNTS, help="the devices (default: one, then the other)")
    parser.add_argument("--family", choices=families.SETTINGS,
                        help="VFs of this stand-in driver, in place of igb's")
    parser.add_argument("--count", type=int, help="operations (default: 10000 veth, 1000 vf)")
    parser.add_argument("--seed", type=int, default=random.randrange(10 ** 6))
    parser.add_argument("--build", default=os.environ.get("VFPLUG_BUILD", "build/faults"),
                        help="the directory of vfplugd, in the checkout (default: %(default)s)")
    parser.add_argument("--veths", type=int, default=32,
                        help="how many veth devices, from 2 to 200 (default: %(default)s)")
    parser.add_argument("--no-cluster", action="store_true",
                        help="without containerd and the API server, as always on VFs")
    parser.add_argument("--no-kills", action="store_true", help="keep one daemon throughout")
    parser.add_argument("--fault", action="append", default=[], metavar="'ACTION POINT'",
                        help="break the daemon on purpose, to test the checker")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not (ROOT / options.build / "vfplugd").exists():
        parser.error(f"there is no {options.build}/vfplugd")
    if options.count is not None and options.count < 1:
        parser.error("--count must be at least 1")
    if options.family and options.kind == "veth":
        parser.error("--family is for VFs")
    if options.family:
        options.kind = "vf"
    if not 2 <= options.veths <= 200:
        parser.error("--veths must be from 2 to 200")
    if options.inside and not os.environ.get("VFPLUG_SANDBOX") and not Path("/run/lab").is_dir():
        parser.error("--inside is for the sandbox and the lab")
    return options


class Progress:
    """Between rounds: reports, gives the next one its time, and pauses if that was asked for."""

    def __init__(self, mix: Mix) -> None:
        self.mix = mix
        self.began = time.monotonic()
        self.reports = 0
        self.pause_wanted = False
        signal.signal(signal.SIGUSR1, self.want_pause)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def want_pause(self, number: int, frame: Optional[FrameType]) -> None:
        self.pause_wanted = True

    def pause(self) -> None:
        # A sandbox's process ends by itself after a while.
        self.mix.drain()
        signal.alarm(0)
        print(f"paused after {self.mix.operations}, until `kill -CONT {os.getpid()}`")
        self.pause_wanted = False
        seconds = self.seconds
        signal.raise_signal(signal.SIGSTOP)
        self.began = time.monotonic() - seconds
        self.mix.checker.wait_at_rest()

    def between_rounds(self) -> None:
        if self.pause_wanted:
            self.pause()
        signal.alarm(ROUND_SECONDS_MAX)
        if self.mix.operations // OPERATIONS_PER_REPORT > self.reports:
            self.reports += 1
            print(f"after {self.mix.operations}: {self.seconds:.0f} s, "
                  f"{self.mix.tally['kills']} kills")


def soak(mix: Mix, count: int, kills: bool, progress: Progress) -> None:
    daemon = mix.daemon
    if count <= SHORT_RUN:
        daemon.reclaim_seconds = 2
    mix.start()
    first = measure(daemon, 0)
    print(first)
    mix.run_until(count * KILL_TENTHS // 10, kills, progress.between_rounds)
    stretch = []
    for tenths in range(KILL_TENTHS + 1, 11) if count > SHORT_RUN else [10]:
        mix.run_until(count * tenths // 10, False, progress.between_rounds)
        if count > SHORT_RUN:
            # So that the fill needs every address too.
            mix.drain()
        mix.fill_and_drain()
        stretch.append(measure(daemon, mix.operations))
        print(stretch[-1])
    # A sanitizer keeps what is freed. It reports a leak itself, when the daemon exits.
    require_no_growth(first, stretch, judge_memory=not daemon.sanitized)
    daemon.stop()
    for word, kind in (("quarantined", "quarantine"), ("Sanitizer", "sanitizer"),
                       ("runtime error", "sanitizer")):
        lines = [line for line in daemon.whole_log().splitlines() if word in line]
        require(not lines, kind, "\n".join(lines))


def give_up(number: int, frame: Optional[FrameType]) -> None:
    raise AssertionError("out of time" if number == signal.SIGALRM else "interrupted")


def release_all(daemon: Subject) -> None:
    """After a failure, has the daemon restore what it can: VFs outlive the soak."""
    with contextlib.suppress(AssertionError, OSError):
        daemon.set_faults()
        if daemon.process:
            daemon.kill()
        daemon.start()
        daemon.call("detach", all=True).answer()


def make_bench(options: argparse.Namespace, home: Path) -> Bench:
    if options.family:
        return StandinBench(options.family)
    return VethBench(home, options.veths) if options.kind == "veth" else VfBench()


def cluster_maker(options: argparse.Namespace) -> Optional[ClusterMaker]:
    if options.kind != "veth" or options.no_cluster:
        return None
    from soak.cluster import own_cluster
    return own_cluster


def run_inside(options: argparse.Namespace) -> bool:
    count = options.count or COUNTS[options.kind]
    print(f"soak: {count} operations on {options.kind}, {options.build}, seed {options.seed}")
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, give_up)
    signal.alarm(ROUND_SECONDS_MAX)
    os.environ.update(EXACT_HEAP)
    with contextlib.ExitStack() as stack:
        # A test that has set igb aside brings it back itself.
        if options.family and not standin.is_igb_aside():
            stack.callback(standin.restore_igb)
        mix = stack.enter_context(scene(
            ROOT / options.build, lambda home: make_bench(options, home), options.seed,
            options.fault, cluster_maker(options)))
        daemon = mix.daemon
        progress = Progress(mix)
        try:
            assert daemon.points or not options.fault, "--fault needs a build with the fault hooks"
            soak(mix, count, not options.no_kills, progress)
        except (AssertionError, OSError, subprocess.SubprocessError) as failure:
            print("The daemon's log:", daemon.log(), "The last rounds:", *mix.history[-8:],
                  f"FAILED after {mix.operations} operations, seed {options.seed}: {failure}",
                  sep="\n")
            release_all(daemon)
            return False
    tally = ", ".join(f"{number} {kind}" for kind, number in sorted(mix.tally.items()))
    print(f"PASSED {mix.operations} operations in {progress.seconds:.0f} s, "
          f"seed {options.seed}: {tally} ({mix.checker.replaced} devices died with a namespace)")
    return True


def main() -> int:
    options = parse_options()
    if options.inside:
        return 0 if run_inside(options) else 1
    if options.kind != "vf" and not options.no_cluster:
        # The sandbox has no network to fetch these through.
        for script in ("tests/runtimes/containerd-path", "tests/kubernetes/programs-path"):
            if subprocess.call([script], stdout=subprocess.DEVNULL) != 0:
                sys.exit("soak: --no-cluster runs without containerd and the API server")
    commands = [[LAUNCHERS[kind], "env", "PYTHONUNBUFFERED=1", "tests/soak/run", *sys.argv[1:],
                 "--inside", f"--kind={kind}", f"--seed={options.seed}", f"--build={options.build}"]
                for kind in ([options.kind] if options.kind else COUNTS)]
    for command in commands[:-1]:
        if subprocess.call(command) != 0:
            return 1
    os.execv(commands[-1][0], commands[-1])


if __name__ == "__main__":
    sys.exit(main())
