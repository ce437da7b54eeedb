# SPDX-License-Identifier: Apache-2.0
"""One bar for each ratio, with a mark at its target, as SVG."""
from html import escape

from bench.result import Result

ROW, LEFT, WIDTH, TOP = 24, 470, 330, 34
MET, MISSED = "#3274a1", "#c44e52"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, y: float, height: float, style: str) -> str:
    return f'<path d="M{x:.1f} {y:.1f}v{height:.1f}" {style}/>'


def draw(results: list[Result]) -> str:
    bars = [(result, result.target) for result in results if result.theirs and result.target]
    scale = WIDTH / max(max(result.value, target) for result, target in bars)
    height = TOP + ROW * len(bars) + 8
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 50}" '
             f'height="{height}" font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             text(8, 18, "vfplug's cost as a multiple of what it is measured beside. Shorter is "
                  "better. Black marks are targets, and the grey line is 1."),
             upright(LEFT + scale, TOP - 4, ROW * len(bars) + 4, 'stroke="#bbb"')]
    for row, (result, target) in enumerate(bars):
        y = TOP + row * ROW
        # What is added to a pod's start can come out below zero.
        width = max(result.value, 0) * scale
        parts += [text(LEFT - 8, y + 13, f"{result.name} / {result.beside}", "end"),
                  f'<rect x="{LEFT}" y="{y + 2}" width="{width:.1f}" height="14" '
                  f'fill="{MET if result.is_met else MISSED}"/>',
                  upright(LEFT + target * scale, y, 18, 'stroke="black" stroke-width="2"'),
                  text(LEFT + max(result.value, target) * scale + 6, y + 13, f"{result.value:.2f}")]
    return "\n".join([*parts, "</svg>", ""])
