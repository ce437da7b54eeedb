# SPDX-License-Identifier: Apache-2.0
"""Which metric families a scrape has, and which docs/metrics.md lists."""
import re

from harness.daemon import ROOT, SAMPLE

PAGE = ROOT / "docs/metrics.md"


def served(text: str) -> set[str]:
    """Those with samples. Each must be described once, in one piece, with no series twice."""
    families = re.findall(r"^# TYPE (\w+) (\w+)$", text, re.M)
    names = [name for name, _ in families]
    assert len(set(names)) == len(names)
    assert re.findall(r"^# HELP (\w+) \S", text, re.M) == names
    for (name, kind), block in zip(families, text.split("# TYPE ")[1:]):
        suffixes = ("_bucket", "_sum", "_count") if kind == "histogram" else ("",)
        series = [(found, labels) for found, labels, _ in SAMPLE.findall(block.partition("\n")[2])]
        if not series:
            names.remove(name)
            continue
        assert {found for found, _ in series} == {name + suffix for suffix in suffixes}, name
        assert len(set(series)) == len(series), name
    return set(names)


def documented(hardware: bool) -> set[str]:
    """Those in the first column of a table, in the section "Hardware" or in the others."""
    sections = [section for section in PAGE.read_text().split("\n## ")
                if section.startswith("Hardware\n") == hardware]
    cells = re.findall(r"^\|([^|]*)\|", "\n".join(sections), re.M)
    return set(re.findall(r"`((?:vfplug|sriov)_\w+)`", " ".join(cells)))
