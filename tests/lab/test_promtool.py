# SPDX-License-Identifier: Apache-2.0
"""promtool's remarks on every family in the daemon's tables, which no one scrape has together.
It needs nothing of the guest but promtool."""
import re

from harness import series
from harness.daemon import ROOT
from harness.shell import run

SOURCES = {path.name: path.read_text() for path in ROOT.glob("daemon/metrics/*.c")}
# Another exporter's names and labels.
EXPORTER = "collect_exporter.c"
OWN = "".join(text for name, text in SOURCES.items() if name != EXPORTER)
FAMILY = re.compile(r'\{ "(vfplug_\w+)",\s+"(\w+)",\s+"(.*)",')
LABEL = re.compile(r'\b(?:exposition_label|exposition_label_number|scrape_add_with)\([^";]*"(\w+)"')
# Released, so it keeps its name.
IN_BITS = "vfplug_pool_reserved_bits_per_second"


def exposition(name, kind, text, labels):
    """One series, with all the labels."""
    pairs = ",".join(f'{label}="a"' for label in labels)
    samples = [f'_bucket{{{pairs},le="+Inf"}}', f"_sum{{{pairs}}}", f"_count{{{pairs}}}"] \
        if kind == "histogram" else [f"{{{pairs}}}"]
    return "".join([f"# HELP {name} {text}\n# TYPE {name} {kind}\n",
                    *(f"{name}{each} 1\n" for each in samples)])


def test_promtool_remarks_on_no_family_but_a_released_one():
    families, labels = FAMILY.findall(OWN), set(LABEL.findall(OWN)) - {"le"}
    assert {name for name, _, _ in families} == {
        name for name in series.documented(True) | series.documented(False)
        if not name.startswith("sriov_")}
    assert {"pod", "rdma_device", "cause", "bond", "range", "setting"} <= labels

    verdict = run("promtool", "check", "metrics", check=False,
                  stdin="".join(exposition(*family, labels) for family in families))

    assert {line.split()[0] for line in (verdict.stdout + verdict.stderr).splitlines()} == {IN_BITS}
