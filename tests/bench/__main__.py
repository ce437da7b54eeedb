# SPDX-License-Identifier: Apache-2.0
"""Measure vfplug beside the kernel's floor and beside other tools. A missed target is shown, and
is no failure.

parts:
  start     what 1 and 8 links add to a pod's start on containerd
  burst     60 pods that start at once there
  latency   attach, release, RunPodSandbox and the hook, on veth
  busy      attach and release on a host with 10,000 addresses and 200,000 routes
  ipam      attach and release beside 100 hanging calls of an IPAM plugin
  addresses attach and release with the built-in IPAM and with host-local
  packet    counting one packet
  crowd     a burst of pods, and their scrape, memory and idle CPU
  stall     the longest turn of the event loop in a burst, a relist and a 4 MiB reload
  cluster   memory with all sources on, and the costs of ten times as many pods
  churn     CPU time while other pods and links come and go, and in recovery
  scale     ten times as many
  vfs       attach and release on the lab's VFs
  rdma      a registration and a write on the lab's Soft-RoCE, with and without the probes
"""
import argparse
import dataclasses
import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Callable

from bench import (addresses, busy, chart, churn, cluster, crowd, ipam, latency, packet, rdma,
                   stall, start)
from bench.result import Result, table
from harness.daemon import ROOT

PARTS: dict[str, Callable[[Path, argparse.Namespace], list[Result]]] = {
    "start": lambda build, options: start.one_by_one(build, options.rounds),
    "burst": lambda build, options: start.at_once(build, max(1, options.rounds // 10),
                                                  options.pods),
    "latency": lambda build, options: latency.on_veth(build, options.rounds),
    "busy": lambda build, options: busy.measure(build, options.rounds, options.routes),
    "ipam": lambda build, options: ipam.measure(build, options.rounds),
    "addresses": lambda build, options: addresses.measure(build, options.rounds),
    "packet": lambda build, options: packet.measure(build, options.rounds),
    "crowd": lambda build, options: crowd.measure(build, options.rounds, options.pods,
                                                  options.idle),
    "stall": lambda build, options: stall.measure(build, options.rounds, options.pods),
    "cluster": lambda build, options: cluster.measure(build, options.rounds, options.pods),
    # At the default, it takes in one of the scans that come every minute.
    "churn": lambda build, options: churn.measure(build, options.pods, options.idle / 2),
    "scale": lambda build, options: crowd.scale(build, options.rounds, options.pods),
    "vfs": lambda build, options: latency.on_vfs(build, max(2, options.rounds // 2)),
    "rdma": lambda build, options: rdma.measure(build, max(1, options.rounds // 20)),
}
PLACES = {"vfs": ["tests/lab/run"], "rdma": ["tests/lab/run", "--kernel", "7.3"]}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="the default is all of them")
    parser.add_argument("--build", default="build", metavar="DIR", help="default: build")
    parser.add_argument("--rounds", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument("--pods", type=int, default=250, metavar="N", help="default: 250")
    parser.add_argument("--routes", type=int, default=200_000, metavar="N",
                        help="of the busy host, with an address for every 20; default: 200000")
    parser.add_argument("--idle", type=float, default=120, metavar="SECONDS", help="default: 120")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios, as SVG")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"there is no part {name}; the parts are {', '.join(PARTS)}")
    if min(options.rounds, options.pods, options.routes) < 1 or options.idle <= 0:
        parser.error("--rounds, --pods, --routes and --idle must be above 0")
    return options


def run_part(name: str, options: argparse.Namespace) -> list[Result]:
    """Each in a sandbox or guest of its own."""
    if name == "crowd":
        crowd.exporter_program(ROOT / options.build)
    if name in ("stall", "cluster"):
        subprocess.run(["tests/kubernetes/programs-path"], stdout=subprocess.DEVNULL, check=True)
    if name in ("start", "burst"):
        subprocess.run(["tests/runtimes/containerd-path"], stdout=subprocess.DEVNULL, check=True)
    print(f"Measuring: {name}", file=sys.stderr)
    place = PLACES.get(name, ["tests/system/sandbox"])
    done = subprocess.run([*place, "tests/bench/run", "--inside", name,
                           *(f"--{key}={vars(options)[key]}"
                             for key in ("build", "rounds", "pods", "routes", "idle"))],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(f"The part {name} failed.")
    return [Result(**fields) for fields in json.loads(done.stdout)]


def main() -> None:
    options = parse_arguments()
    if options.inside:
        assert os.environ.get("VFPLUG_SANDBOX") or Path("/run/lab").is_dir(), "not isolated"
        with redirect_stdout(sys.stderr):
            results = PARTS[options.parts[0]](ROOT / options.build, options)
        json.dump([dataclasses.asdict(result) for result in results], sys.stdout)
        return
    results = [result for name in options.parts or PARTS for result in run_part(name, options)]
    print(table(results))
    if options.chart:
        options.chart.write_text(chart.draw(results))


if __name__ == "__main__":
    main()
