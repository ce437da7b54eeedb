# SPDX-License-Identifier: Apache-2.0
"""Runs a seeded random mix of creates, deletes, kills, reloads, lost events and vandalism, and
checks against the kernel and the IPAM store that nothing leaks."""
import argparse
import contextlib
import io
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import FrameType
from typing import Optional

from harness import families, standin
from harness.daemon import ROOT
from soak import require
from soak.benches import Bench, StandinBench, VethBench, VfBench
from soak.checker import Checker
from soak.mix import Mix
from soak.subject import Subject
from soak.usage import EXACT_HEAP, measure, require_no_growth

COUNTS = {"veth": 10000, "vf": 1000}
LAUNCHERS = {"veth": "tests/system/sandbox", "vf": "tests/lab/run"}
SECONDS_PER_OPERATION = {"veth": 0.3, "vf": 3.0}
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


def soak(mix: Mix, count: int, kills: bool) -> None:
    daemon = mix.daemon
    daemon.write_config(mix.checker.bench, mix.edition)
    daemon.start()
    daemon.inject()
    mix.checker.wait_offered()
    first = measure(daemon, 0)
    print(first)
    for tenths in range(1, KILL_TENTHS + 1):
        mix.run_until(count * tenths // 10, kills)
        print(f"after {mix.operations}: {mix.tally['kills']} kills")
    stretch = []
    for tenths in range(KILL_TENTHS + 1, 11) if count > SHORT_RUN else [10]:
        mix.run_until(count * tenths // 10, kills=False)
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


def close_quietly(daemon: Subject) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        daemon.close()


def run_inside(options: argparse.Namespace) -> bool:
    count = options.count or COUNTS[options.kind]
    print(f"soak: {count} operations on {options.kind}, {options.build}, seed {options.seed}")
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, give_up)
    signal.alarm(240 + int(count * SECONDS_PER_OPERATION[options.kind]))
    os.environ.update(EXACT_HEAP)
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        # A copy, so that a rebuild cannot change the daemon in the middle of the run.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vfplug-soak-")))
        shutil.copy(ROOT / options.build / "vfplugd", home)
        bench: Bench
        if options.family:
            # A test that has set igb aside brings it back itself.
            if not standin.is_igb_aside():
                stack.callback(standin.restore_igb)
            bench = StandinBench(options.family)
        else:
            bench = VethBench(home, options.veths) if options.kind == "veth" else VfBench()
        stack.callback(bench.close)
        daemon = Subject(home, options.fault)
        stack.callback(close_quietly, daemon)
        mix = Mix(Checker(daemon, bench), options.seed, home)
        stack.callback(mix.close)
        try:
            assert daemon.points or not options.fault, "--fault needs a build with the fault hooks"
            soak(mix, count, not options.no_kills)
        except (AssertionError, OSError, subprocess.SubprocessError) as failure:
            print("The daemon's log:", daemon.log(), "The last rounds:", *mix.history[-8:],
                  f"FAILED after {mix.operations} operations, seed {options.seed}: {failure}",
                  sep="\n")
            release_all(daemon)
            return False
    tally = ", ".join(f"{number} {kind}" for kind, number in sorted(mix.tally.items()))
    print(f"PASSED {mix.operations} operations in {time.monotonic() - began:.0f} s, "
          f"seed {options.seed}: {tally} ({mix.checker.replaced} devices died with a namespace)")
    return True


def main() -> int:
    options = parse_options()
    if options.inside:
        return 0 if run_inside(options) else 1
    commands = [[LAUNCHERS[kind], "env", "PYTHONUNBUFFERED=1", "tests/soak/run", *sys.argv[1:],
                 "--inside", f"--kind={kind}", f"--seed={options.seed}", f"--build={options.build}"]
                for kind in ([options.kind] if options.kind else COUNTS)]
    for command in commands[:-1]:
        if subprocess.call(command) != 0:
            return 1
    os.execv(commands[-1][0], commands[-1])


if __name__ == "__main__":
    sys.exit(main())
