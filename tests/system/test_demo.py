# SPDX-License-Identifier: Apache-2.0
"""The script behind `make demo`."""
import os
import re
from pathlib import Path

from harness.daemon import BUILD, ROOT
from harness.net import links
from harness.shell import run

DEMO = ROOT / "demo/run"


def leftovers() -> list[str]:
    return sorted([*links(), *(str(path) for folder in ("/run", "/sys/fs/bpf", "/sys/fs/cgroup")
                               for path in Path(folder).glob("vfplug-demo*"))])


def test_demo_shows_attach_traffic_and_release(isolated: None) -> None:
    before = leftovers()
    output = run(DEMO, "--build", BUILD).stdout

    for line in (r"veth links .* stand in for VFs",
                 r"^ +server: +net1 192\.0\.2\.\d+/24$",
                 r"^ +client: +net1 192\.0\.2\.\d+/24$",
                 r"^ +plain: +no interface but loopback$",
                 r"5 packets transmitted, 5 packets received",
                 r"^ +_local/server +net1 +dev\d +fast .* 1400 ",
                 r'^ +vfplug_receive_packets_total\{.*"server".*\} [1-9]\d*$',
                 r"^ +dev0: .* mtu 1500$",
                 r"^== Done\.$"):
        assert re.search(line, output, re.M), f"no {line} in:\n{output}"
    assert leftovers() == before


def test_demo_fails_and_cleans_up_when_no_interface_arrives(isolated: None, tmp_path: Path) -> None:
    for program in ("vfplugd", "vfplugctl"):
        os.symlink(BUILD / program, tmp_path / program)
    os.symlink("/bin/true", tmp_path / "vfplug-hook")
    before = leftovers()

    result = run(DEMO, "--build", tmp_path, check=False)

    assert result.returncode == 1
    assert "a labelled container started without net1" in result.stderr
    assert "Done." not in result.stdout
    assert leftovers() == before
