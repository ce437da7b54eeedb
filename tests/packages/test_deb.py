# SPDX-License-Identifier: Apache-2.0
"""The life of the Debian package, in a clean guest."""
import re
import subprocess
from contextlib import closing
from pathlib import Path

from harness import lab
from harness.containers import SHOW_AND_STAY, Engine, local_policy
from harness.daemon import ROOT, sample
from harness.service import UNIT, Service
from harness.shell import run, wait_for

SOCKET = "vfplug-metrics.socket"
CONFIG = {
    "pools": [{"name": "dpdk", "selectors": {"pfNames": ["ens1#1"]}, "deviceType": "vfio-pci"},
              *({"name": pf.name, "selectors": {"pfNames": [f"{pf.name}#0"]}} for pf in lab.PFS)],
    "policies": [local_policy(pf.name, pool=pf.name, vlan=100, addresses=[f"192.0.2.{host}/24"])
                 for host, pf in enumerate(lab.PFS, 1)],
}


def test_install_attach_upgrade_under_traffic_remove_and_purge(isolated: None) -> None:
    package, = ROOT.glob("build/vfplug_*.deb")
    vfs = lab.ensure_vfs(2, fresh=True)
    before = lab.fingerprints()
    service = Service()
    service.build = Path("/usr/bin")

    def sent() -> float:
        return sample(service.metrics(), "vfplug_transmit_packets_total", pod="ens1") or 0

    run("dpkg", "--install", package)
    assert service.show("ActiveState") == "active" and service.status()["pools"] == []
    files = run("dpkg", "--listfiles", "vfplug").stdout.split()
    assert "/usr/share/man/man8/vfplugd.8.gz" in files
    service.reload(CONFIG)
    service.wait_all_free(3, timeout=60)
    assert vfs[1].driver() == "vfio-pci"

    with closing(Engine("podman")) as podman:
        for pf in lab.PFS:
            podman.make("run", pf.name, "--detach", "--network=none", f"--label=net={pf.name}",
                        command=SHOW_AND_STAY)
        ping = ["nsenter", f"--net={podman.netns('ens1')}", "ping", "-q", "192.0.2.2"]
        run(*ping, "-c1", "-w30")
        with subprocess.Popen([*ping, "-i0.05"], stdout=subprocess.PIPE, text=True) as traffic:
            old_pid, counted = service.show("MainPID"), sent()
            assert run("dpkg", "--install", package).stderr == ""
            assert run("systemctl", "is-active", SOCKET).stdout == "active\n"
            assert service.show("MainPID") not in (old_pid, "0")
            wait_for(lambda: sent() > counted + 20, "the count to go on")
            run("kill", "-INT", traffic.pid)
            asked, answered = re.findall(r"(\d+) (?:packets tr|rec)", traffic.communicate()[0])
        # One may be on its way.
        assert int(asked) - int(answered) <= 1
        assert {each["state"] for each in service.workloads().values()} == {"ready"}

        run("dpkg", "--remove", "vfplug")
        for pf in lab.PFS:
            pf.settle()
        assert [vf.driver() for vf in vfs] == ["igbvf"] * 4
        # A VF that has had another driver comes back with a new MAC.
        after = lab.fingerprints()
        assert all(after[vf.address] == before[vf.address] for vf in vfs if vf is not vfs[1])
        assert not service.bpf_dir.exists() and service.config_file.exists()
        assert run("systemctl", "is-active", UNIT, SOCKET, check=False).returncode != 0
        podman.make("run", "later", "--network=none", "--label=net=ens1")

    run("dpkg", "--purge", "vfplug")
    assert [file for file in files if "vfplug" in file and Path(file).exists()] == []
    assert not service.state_dir.exists() and not service.runtime_dir.exists()
