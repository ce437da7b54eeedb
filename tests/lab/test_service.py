# SPDX-License-Identifier: Apache-2.0
"""The systemd units: supervision, the metrics socket, and that the sandbox is wide enough."""
import grp
import os
import re
import shutil
import stat
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from harness import lab
from harness.containers import local_policy
from harness.daemon import sample
from harness.datagrams import ip_in
from harness.net import Json, Namespaces, addresses, ip, ip_json, links
from harness.selftest import selftest
from harness.service import GROUP, SOCKET_UNIT, UNIT, Service
from harness.shell import run, wait_for

NOBODY = 65534
CNI_STATE = Path("/var/lib/cni")
DHCP_SOCKET = Path("/run/cni/dhcp.sock")
POOLS = [{"name": pf.name, "selectors": {"pfNames": [pf.name]}} for pf in lab.PFS]


def config(*policies: Json, **settings: object) -> Json:
    return {"pools": POOLS, "policies": list(policies), **settings}


@contextmanager
def running(*words: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def drop_in(settings: str) -> Iterator[None]:
    directory = Path(f"/run/systemd/system/{UNIT}.d")
    directory.mkdir()
    try:
        (directory / "test.conf").write_text(f"[Service]\n{settings}\n")
        run("systemctl", "daemon-reload")
        yield
    finally:
        shutil.rmtree(directory)
        run("systemctl", "daemon-reload")


def vf_of(service: Service, workload: str) -> lab.Vf:
    return lab.all_vfs()[service.workloads()[f"_local/{workload}"]["interfaces"][0]["device"]]


@pytest.fixture
def baseline(service: Service) -> Json:
    lab.ensure_vfs(2)
    return lab.fingerprints()


def assert_released(service: Service, baseline: Json) -> None:
    service.wait_all_free(len(baseline))
    assert lab.fingerprints() == baseline


def test_the_units_are_valid_and_the_exposure_is_at_most_4_5(installed: Service) -> None:
    verdict = run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", UNIT,
                  SOCKET_UNIT)
    assert "vfplug" not in verdict.stderr
    report = run("systemd-analyze", "security", UNIT).stdout
    score = re.search(rf"exposure level for {UNIT}: ([\d.]+)", report)
    assert score and float(score[1]) <= 4.5, report
    print(score[0])


def test_the_service_comes_before_the_runtimes(installed: Service) -> None:
    assert {"containerd.service", "crio.service", "docker.service",
            "podman-restart.service"} <= set(installed.show("Before").split())


def test_the_sandbox_has_vfio_cgroups_and_the_kubelets_folder_but_no_disk(service: Service) -> None:
    """The unit's reload command stands in for the daemon. It has the same device policy, but a
    mount namespace of its own, so the files are tried through the daemon's root."""
    plugins = Path("/var/lib/kubelet/vfplug-test")
    disk = run("findmnt", "--noheadings", "--output=SOURCE", "/").stdout.strip()
    script = ("true </dev/vfio/vfio && true </dev/vhost-net && "
              f"test -b {disk} && ! head -c1 {disk}")
    run("modprobe", "--remove", "vfio-pci")
    with ExitStack() as stack:
        stack.enter_context(drop_in(f"ExecReload=\nExecReload=/bin/sh -c '{script}'"))
        plugins.parent.mkdir(exist_ok=True)
        service.start(config())
        assert Path("/sys/bus/pci/drivers/vfio-pci").is_dir()
        plugins.mkdir()
        stack.callback(shutil.rmtree, plugins)
        service.reload()
        root = f"/proc/{service.show('MainPID')}/root"
        Path(f"{root}{plugins}/socket").touch()
        assert (plugins / "socket").exists()
        assert os.access(f"{root}/sys/fs/cgroup/cgroup.subtree_control", os.W_OK)
        assert not os.access(f"{root}/var/lib", os.W_OK)


def test_a_selftest_passes_through_the_sandbox(service: Service, baseline: Json) -> None:
    service.start(config(local_policy("plain", pool="ens1")))
    service.wait_all_free(len(baseline))
    outcome = selftest(service, "--pool", "ens1")
    assert outcome.ok and "traffic" in outcome.passed("no settings")
    assert_released(service, baseline)


def scrapes_as_nobody(service: Service, *groups: int) -> bool:
    return subprocess.run(
        ["curl", "--silent", "--fail", "--max-time", "60", "--unix-socket",
         service.runtime_dir / "metrics.sock", "http://localhost/metrics"],
        user=NOBODY, group=NOBODY, extra_groups=groups, cwd="/",
        stdout=subprocess.DEVNULL).returncode == 0


def test_the_metrics_socket_serves_its_group_over_a_stop_and_a_restart(service: Service) -> None:
    group = grp.getgrnam(GROUP).gr_gid
    path = service.runtime_dir / "metrics.sock"
    service.start(config())
    first = path.stat()
    assert (stat.S_IMODE(first.st_mode), first.st_uid, first.st_gid) == (0o660, 0, group)
    assert stat.S_IMODE(service.runtime_dir.stat().st_mode) == 0o755
    assert scrapes_as_nobody(service, group)
    assert not scrapes_as_nobody(service)

    service.restart()
    assert scrapes_as_nobody(service, group)

    service.stop()
    assert service.show("ActiveState") == "inactive"
    assert (service.runtime_dir / "label-keys").exists()
    assert scrapes_as_nobody(service, group), "the scrape starts the service"
    assert path.stat().st_ino == first.st_ino


def test_without_the_group_the_metrics_socket_is_roots(service: Service) -> None:
    run("groupdel", GROUP)
    try:
        service.start(config())
        assert run("systemctl", "is-active", SOCKET_UNIT).stdout == "active\n"
        assert (service.runtime_dir / "metrics.sock").stat().st_gid == 0
        assert sample(service.metrics(), "vfplug_build_info") == 1
    finally:
        run("systemd-sysusers", "vfplug.conf")


def test_a_reload_applies_a_good_file_and_fails_on_a_bad_one(service: Service) -> None:
    service.start(config())
    pid = service.show("MainPID")
    service.reload({"pools": POOLS[:1]})
    service.configure({"pols": []})
    assert run("systemctl", "reload", UNIT, check=False).returncode != 0
    assert [pool["name"] for pool in service.status()["pools"]] == ["ens1"]
    assert service.show("MainPID") == pid
    assert "pols" in service.journal()


@pytest.fixture
def short_watchdog(service: Service) -> Iterator[None]:
    assert service.show("WatchdogUSec") != "0"
    with drop_in("WatchdogSec=8"):
        yield


def test_the_watchdog_is_fed(service: Service, short_watchdog: None) -> None:
    service.start(config())
    pid = service.show("MainPID")
    assert service.show("WatchdogUSec") == "8s"
    started = int(service.show("ActiveEnterTimestampMonotonic"))
    wait_for(lambda: int(service.show("WatchdogTimestampMonotonic")) > started + 8_000_000,
             "a keep-alive after the first period", interval=0.5)
    assert service.show("MainPID") == pid


def test_every_setting_that_igb_takes_is_read_back_from_the_pf(
        service: Service, baseline: Json, namespaces: Namespaces) -> None:
    mac = "02:00:00:00:00:10"
    service.start(config(local_policy(
        "all", pool="ens1", name="wan0", mac=mac, mtu=1400, vlan=123, vlanQoS=5,
        vlanProto="802.1q", spoofChk=False, trust=True, maxTxRate="200M")))
    service.attach(namespaces.add("tuned"), "net=all")

    vf = vf_of(service, "tuned")
    assert vf.settings() == {
        **baseline[vf.address]["settings"], "address": mac, "spoofchk": False, "trust": True,
        "vlan_list": [{"vlan": 123, "qos": 5}],
        "rate": {"max_tx": 200, "min_tx": 0}, "tx_rate": 200}
    link = links("tuned")["wan0"]
    assert (link["address"], link["mtu"]) == (mac, 1400)
    service.ctl("detach", "tuned")
    assert_released(service, baseline)


@pytest.fixture
def no_cni_state() -> Iterator[None]:
    aside = CNI_STATE.with_suffix(".aside")
    CNI_STATE.mkdir(exist_ok=True)
    CNI_STATE.rename(aside)
    yield
    shutil.rmtree(CNI_STATE, ignore_errors=True)
    aside.rename(CNI_STATE)


def test_a_named_namespace_gets_host_local_sysctls_and_source_routing(
        no_cni_state: None, service: Service, baseline: Json, namespaces: Namespaces) -> None:
    service.start(config({
        "name": "named",
        "match": {"namespaces": ["_local"], "matchLabels": {"vfplug.io/netns": "lab-1"}},
        "interfaces": [{
            "pool": "ens1", "sourceRouting": True, "sysctls": {"ipv4.arp_ignore": 2},
            "routes": ["198.51.100.0/24"],
            "ipam": {"type": "host-local", "ranges": [[{"subnet": "192.0.2.0/24"}],
                                                      [{"subnet": "2001:db8::/64"}]]}}],
    }, sources={"namedNetns": {"names": ["lab-*"]}}))
    name = namespaces.add("lab-1")
    wait_for(lambda: [workload["state"] for workload in service.workloads().values()] == ["ready"],
             "the namespace's interface")

    assert addresses(links(name)["net1"]) == ["192.0.2.2/24", "2001:db8::2/64"]
    stored = [CNI_STATE / "networks/ens1" / address for address in ("192.0.2.2", "2001:db8::2")]
    assert all(path.exists() for path in stored)
    assert run("ip", "netns", "exec", name, "sysctl", "-n",
               "net.ipv4.conf.net1.arp_ignore").stdout == "2\n"
    (rule,) = [rule for rule in ip_json("rule show", name) if rule["src"] == "192.0.2.2"]
    route = ip_json("route get 198.51.100.7 from 192.0.2.2", name)[0]
    assert (route["table"], route["gateway"]) == (rule["table"], "192.0.2.1")

    namespaces.delete(name)
    assert_released(service, baseline)
    wait_for(lambda: not any(path.exists() for path in stored), "host-local to let go")


def test_the_dhcp_plugin_reaches_its_daemon(
        service: Service, baseline: Json, namespaces: Namespaces, tmp_path: Path) -> None:
    service.start(config(local_policy("server", pool="ens2", addresses=["192.0.2.1/24"]),
                         local_policy("client", pool="ens1", ipam={"type": "dhcp"})))
    service.attach(namespaces.add("server"), "net=server")
    with ExitStack() as stack:
        stack.callback(DHCP_SOCKET.unlink, missing_ok=True)
        stack.enter_context(running(
            "ip", "netns", "exec", "server", "dnsmasq", "--no-daemon", "--port=0", "--no-ping",
            "--interface=net1", "--dhcp-range=192.0.2.50,192.0.2.50",
            f"--dhcp-leasefile={tmp_path}/leases"))
        stack.enter_context(running("/usr/lib/cni/dhcp", "daemon"))
        wait_for(DHCP_SOCKET.exists, "the dhcp daemon")

        service.attach(namespaces.add("client"), "net=client")
        assert addresses(links("client")["net1"]) == ["192.0.2.50/24"]
        service.ctl("detach", "client")
    service.ctl("detach", "server")
    assert_released(service, baseline)


def test_another_users_process_has_a_vf_until_it_ends(service: Service, baseline: Json) -> None:
    service.start(config(local_policy("fast", pool="ens1", sysctls={"ipv4.arp_ignore": 2})))
    with running("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                 "unshare", "--user", "--net", "sleep", "3600") as process:
        home = Path("/proc", str(process.pid))
        wait_for(lambda: (home / "comm").read_text() == "sleep\n", "its namespace")
        service.ctl("attach", "--netns", home / "ns/net", "--name", "guest", "--label=net=fast")
        assert [link["ifname"] for link in ip_in(home / "ns/net", "link show")] == ["lo", "net1"]
    assert_released(service, baseline)


def test_reset_rebinds_the_driver_and_so_restores_the_rings(
        service: Service, baseline: Json, namespaces: Namespaces) -> None:
    service.start({"pools": [{**pool, "reset": True} for pool in POOLS],
                   "policies": [local_policy("fast", pool="ens1", vlan=100)]})
    rings = {vf.address: run("ethtool", "-g", vf.name).stdout for vf in lab.ENS1.vfs()}
    service.attach(namespaces.add("messy"), "net=fast")
    vf = vf_of(service, "messy")
    run("ip", "netns", "exec", "messy", "ethtool", "-G", "net1", "rx", "128")

    service.ctl("detach", "messy")
    assert_released(service, baseline)
    assert run("ethtool", "-g", vf.name).stdout == rings[vf.address]


def test_vfs_that_appear_later_join_their_pool(service: Service, namespaces: Namespaces) -> None:
    lab.ENS2.bring_up()
    lab.ENS1.ensure_vfs(0)
    service.start({"pools": POOLS[:1], "policies": [local_policy("fast", pool="ens1", vlan=100)]})
    assert "has no devices" in service.attach(namespaces.add("early"), "net=fast",
                                              check=False).stderr

    vfs = lab.ENS1.ensure_vfs(2)
    service.wait_all_free(2)
    assert set(service.devices()) == {vf.address for vf in vfs}
    service.attach(namespaces.add("late"), "net=fast")
    assert ip("link show dev net1", "late")
    assert vf_of(service, "late").settings()["vlan_list"] == [{"vlan": 100}]
    service.ctl("detach", "late")
    assert [vf.host_name() for vf in vfs] == [vf.name for vf in vfs]
