# SPDX-License-Identifier: Apache-2.0
"""The manual's queries against a real journal, and the README on a daemon that runs already."""
import json
import re

from harness import lab
from harness.containers import local_policy
from harness.daemon import ROOT
from harness.net import Json, Namespaces, addresses, links
from harness.service import Service
from harness.shell import run, wait_for

MAC = "02:00:00:00:00:07"


def test_the_journal_says_who_had_an_address_mac_or_vf(service: Service,
                                                       namespaces: Namespaces) -> None:
    def entries(*matches: str) -> list[Json]:
        run("journalctl", "--sync")
        lines = run("journalctl", "--output=json", f"--since=@{service.journal_start:.6f}",
                    *matches).stdout
        return [json.loads(line) for line in lines.splitlines()]
    vf = lab.ensure_vfs(2)[0]
    service.start({
        "pools": [{"name": "fast", "selectors": {"pfNames": ["ens1#0"]}}],
        "policies": [local_policy("fast", pool="fast", vlan=100, mac=MAC,
                                  addresses=["192.0.2.3/24", "2001:db8::3/64"])]})
    service.attach(namespaces.add("a"), "net=fast")
    run("ip", "link", "set", "ens1", "vf", "0", "vlan", "200")
    service.ctl("repair")
    service.ctl("detach", "a")
    wait_for(lambda: entries("VFPLUG_EVENT=released"), "the release to be logged")

    for query in ("ADDRESS=192.0.2.3", "ADDRESS=2001:db8::3", f"MAC={MAC}", "PF=ens1 VF=0",
                  f"DEVICE={vf.address} VLAN=100 POLICY=fast"):
        found = entries(*(f"VFPLUG_{match}" for match in query.split()))
        assert [(entry["VFPLUG_EVENT"], entry["VFPLUG_WORKLOAD"]) for entry in found] \
            == [(event, "_local/a") for event in ("attached", "put_back", "released")], query
    assert f"mac={MAC} vlan=100 pf=ens1 vf=0" in found[-1]["MESSAGE"]
    assert entries("VFPLUG_ADDRESS=192.0.2.3", "--until", "now")

    service.stop()
    report = json.loads(service.ctl("report", "-").stdout)
    assert any("event=released" in line for line in report["journal"])


def test_the_readme_works_on_a_daemon_that_a_package_has_started(service: Service,
                                                                 namespaces: Namespaces) -> None:
    readme = (ROOT / "README.md").read_text()
    lab.ensure_vfs(2)
    service.config_file.write_text((ROOT / "packaging/vfplug.yaml").read_text())
    service.start()
    service.config_file.write_text(re.findall(r"```yaml\n(.*?)```", readme, re.S)[0])
    assert "which has no pools" in service.ctl("doctor", check=False).stdout

    try:
        run("sh", "-c", re.findall(r"^    (vfplugctl check .*)", readme, re.M)[0])
        service.wait_all_free(4, timeout=60)
        service.attach(namespaces.add("a"), "network=fast")
        assert addresses(links("a")["net1"])[0].startswith("192.0.2.")
        service.ctl("detach", "a")
    finally:
        run("systemctl", "disable", "vfplug")
