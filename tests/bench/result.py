# SPDX-License-Identifier: Apache-2.0
"""What a measure found, and the table of them."""
import math
import statistics
from dataclasses import dataclass, field
from typing import Optional


@dataclass
class Result:
    """With `theirs`, the target bounds the ratio of the medians, and otherwise our median."""

    name: str
    unit: str
    target: Optional[float]
    beside: str = ""
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)

    @property
    def value(self) -> float:
        return statistics.median(self.ours) / (statistics.median(self.theirs) if self.theirs else 1)

    @property
    def is_met(self) -> bool:
        return self.target is None or self.value <= self.target


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def summary(samples: list[float], unit: str) -> str:
    if not samples:
        return ""
    median = figure(statistics.median(samples))
    # Of few samples it would only be the largest.
    if len(samples) < 100:
        return f"{median} {unit}"
    return f"{median} ({figure(sorted(samples)[math.ceil(len(samples) * 0.99) - 1])}) {unit}"


def verdict(result: Result) -> str:
    if result.target is None:
        return ""
    bound = f"{result.target:g}" + ("" if result.theirs else f" {result.unit}")
    return bound if result.is_met else f"{bound}: **missed**"


def table(results: list[Result]) -> str:
    """In Markdown, padded for a terminal."""
    rows = [["Measure", "Median (p99)", "Beside", "Median (p99)", "Ratio", "At most"]]
    rows += [[result.name, summary(result.ours, result.unit), result.beside,
              summary(result.theirs, result.unit), f"{result.value:.2f}" if result.theirs else "",
              verdict(result)] for result in results]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
