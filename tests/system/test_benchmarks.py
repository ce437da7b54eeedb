# SPDX-License-Identifier: Apache-2.0
"""That the benchmarks run and report truly. No speed is judged here."""
from pathlib import Path
from xml.etree import ElementTree

from bench.result import Result, table
from harness.daemon import BUILD, ROOT
from harness.shell import run


def test_a_small_run_gives_its_rows_and_a_bar_for_each_target(isolated: None,
                                                              tmp_path: Path) -> None:
    chart = tmp_path / "chart.svg"
    printed = run(ROOT / "tests/bench/run", "--build", BUILD, "--rounds=1", "--pods=1",
                  "--routes=100", "--idle=1", "--chart", chart, "latency", "busy", "packet",
                  "scale", "churn", timeout=300).stdout
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines()[2:]]

    assert {"A hook's attach", "A hook's release", "Busy host: attach, link up",
            "Counting one packet", "Attach at 10",
            "Idle with 4 namespaces and pod churn"} <= {row[0] for row in rows}
    assert all(float(row[4]) > 0 for row in rows if row[2])
    bars = ElementTree.parse(chart).findall("{*}rect")[1:]
    assert len(bars) == sum(1 for row in rows if row[2] and row[5])


def test_pods_get_their_links_in_each_way_that_is_compared(isolated: None) -> None:
    """The benchmark itself looks into each pod."""
    printed = run(ROOT / "tests/bench/run", "--build", BUILD, "--rounds=1", "start",
                  timeout=300).stdout

    for what in "1 link", "8 links", "8 bare moves":
        assert f"Added to a pod's start by {what} " in printed


def test_a_miss_is_shown_and_p99_is_of_the_samples() -> None:
    slow = Result("Slow", "ms", 1.2, "the floor", [float(n) for n in range(1, 201)], [50.0])
    fast = Result("Fast", "ms", 1.2, "the floor", [55.0], [50.0])
    _, _, missed, met = table([slow, fast]).splitlines()

    assert "100 (198) ms" in missed and "2.01" in missed and "missed" in missed
    assert "1.10" in met and "missed" not in met
