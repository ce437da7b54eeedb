# SPDX-License-Identifier: Apache-2.0
"""`vfplugctl selftest` on veth links."""
import json
import signal
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

from harness import veth
from harness.control import encode, paused, refusal, send, wait_paused
from harness.daemon import sample
from harness.kubelet import Kubelet
from harness.net import fingerprint, ip, links
from harness.netns_socket import socket_in
from harness.nri_node import Node
from harness.selftest import Outcome, host_identities, selftest, survivors
from harness.shell import run, wait_for
from harness.uevents import SO_RCVBUFFORCE

MAC = "02:11:22:33:44:55"
WHOLE_ROUND = ["attach", "settings", "traffic", "counters", "release", "baseline"]
FAST = "vfplug.io/fast"


def start(daemon, wire, count=2, **interface):
    """Returns a check that nothing is left behind."""
    before = {name: fingerprint(name) for name in wire.plug_many(count)}
    daemon.start(veth.config(veth.policy(**interface)))
    daemon.wait_all_free(count)

    def assert_clean():
        daemon.wait_all_free(count)
        wait_for(lambda: not daemon.workloads() and not scratch_processes(daemon), "the end")
        assert {name: fingerprint(name) for name in links()} == before
        assert [path for folder in ("leases", "workloads", "pods")
                for path in (daemon.runtime_dir / folder).glob("*")] == []
    return assert_clean


def scratch_processes(daemon):
    return run("pgrep", "-f", f"{daemon.runtime_dir} selftest", check=False).stdout.split()


@contextmanager
def running(daemon, *words):
    with subprocess.Popen(daemon.ctl_words("selftest", "--json", *words), text=True,
                          stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def attach_request(daemon, settings=(), **fields):
    listed, = send(daemon, encode("selftest", action="list")).answer()["result"]["interfaces"]
    return encode("selftest", **{
        "action": "attach", "name": "a", "pool": "fast", "device": "dev0", "netns_fd": 0,
        "settings": {**listed["settings"], "name": "net1", **dict(settings)}, **fields})


def finish(process):
    return Outcome(process.communicate(timeout=60)[0], process.returncode)


@contextmanager
def holding(daemon):
    """A selftest that has two devices attached, and is stopped until it gets SIGCONT."""
    with running(daemon, "--rounds=0") as process:
        with paused(daemon, "attach/end"):
            wait_for(lambda: [json.loads(path.read_text())["phase"] for path in daemon.leases()]
                     == ["attached"] * 2, "both attaches to come to their end")
            process.send_signal(signal.SIGSTOP)
        wait_for(lambda: [each["state"] for each in daemon.workloads().values()] == ["ready"] * 2,
                 "both to be ready")
        yield process


def test_each_setting_is_proved_without_the_policys_addresses(daemon, wire, tmp_path):
    assert_clean = start(
        daemon, wire, 5, mtu=1400, mac=MAC,
        sysctls={"ipv4.arp_ignore": 1, "ipv6.accept_ra": 2, "ipv6.disable_ipv6": 1},
        ipam={"type": "host-local", "dataDir": str(tmp_path / "ipam"),
              "ranges": [[{"subnet": "192.0.2.0/24"}]]})
    with sniffer() as frames:
        outcome = selftest(daemon, rounds=3)
    assert outcome.ok and outcome.of("pass") == outcome.checks
    for case in ("no settings", "mtu=1400", "mac", "sysctls", "mtu=1400 mac sysctls"):
        assert outcome.passed(case) == WHOLE_ROUND
    assert outcome.passed("changed from inside") == ["attach", "settings", "release", "baseline"]
    assert outcome.result["devices"] == 5
    assert outcome.checks[-1]["reason"] == "5 of its devices"

    ours = [frame for frame in frames if frame[6:12].hex(":") not in wire_macs()]
    assert {1414, 1514} <= {len(frame) for frame in ours}
    # IPv6 from a link-local address or none, and no router solicitation.
    assert {frame[12:14].hex() for frame in ours} == {"86dd"}
    assert {frame[22:30].hex() for frame in ours} <= {"fe80" + "0" * 12, "0" * 16}
    assert not [frame for frame in ours if frame[20] == 58 and frame[54] == 133]
    assert MAC not in {frame[6:12].hex(":") for frame in ours}
    assert not (tmp_path / "ipam").exists()
    assert "outdated" not in daemon.status()
    assert_clean()


def wire_macs():
    return {link["address"] for link in links(veth.Wire.NETNS).values()}


@contextmanager
def sniffer():
    """Gives a list, which after the block has the frames that the wire has seen."""
    frames = []
    with socket_in(Path("/run/netns", veth.Wire.NETNS), socket.AF_PACKET, socket.SOCK_RAW,
                   socket.htons(3)) as tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 25)
        yield frames
        tap.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                frames.append(tap.recv(2048))


def test_broken_release_is_caught(daemon, wire):
    start(daemon, wire)
    # The daemon neither restores nor notices.
    daemon.set_faults("skip release/attributes", "skip release/record")
    ran = daemon.ctl("selftest", "--rounds=0", check=False)
    assert ran.returncode == 1
    assert "fast: changed from inside\n  pass     attach             dev0,dev1\n" in ran.stdout
    assert "  fail     baseline           dev0: mtu is 1400, and was 1500\n" in ran.stdout
    assert ran.stdout.endswith(" passed, 2 failed, 0 skipped.\n")

    for name in ("dev0", "dev1"):
        ip(f"link set {name} mtu 1500 txqueuelen 1000")
    # Now it notices.
    daemon.set_faults("skip release/attributes")
    assert {(case, check, reason.partition(":")[0])
            for case, check, reason in selftest(daemon).reasons("fail")} >= {
        ("changed from inside", "release", f"dev{index} is quarantined") for index in (0, 1)}


@pytest.mark.matrix
def test_a_change_after_the_last_release_is_caught(daemon, wire, tmp_path):
    start(daemon, wire)
    ip("link set dev1 alias customer-acme")
    report = tmp_path / "report.json"
    with subprocess.Popen(daemon.ctl_words("selftest", "--rounds=1", "--report", report), text=True,
                          stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if " rounds " in line)
        ip("link set dev1 alias late")
        assert "  fail     baseline           dev1: alias" in process.stdout.read()
    assert process.returncode == 1 and survivors(report, {"customer-acme"}) == []


def test_refused_or_ignored_setting_fails_and_raises_no_alert(daemon, wire):
    assert_clean = start(daemon, wire, mtu=1400, sysctls={"ipv4.no_such_key": 1},
                         ethtool={"rings": {"rx": 512}}, irqAffinity="workload")
    daemon.set_faults("skip attach/attributes")
    outcome = selftest(daemon)
    assert ("mtu=1400", "settings", "its MTU is 1500, not 1400") in outcome.reasons("fail")
    for case, cause in (("sysctls", "no_such_key"), ("tuning", "ethtool.rings")):
        assert [check["devices"] for check in outcome.of("fail") if check["case"] == case
                and cause in check["reason"]] == [["dev0"], ["dev1"]]
    assert sample(daemon.metrics(), "vfplug_attach_failures_total", reason="device") == 0
    assert_clean()


def test_a_wire_that_drops_full_packets_fails(daemon, wire):
    start(daemon, wire, mtu=9000)
    assert selftest(daemon).reasons("fail") == {
        ("mtu=9000", "traffic", "small packets arrive, but not those that fill the MTU of 9000")}


@pytest.mark.matrix
def test_links_on_different_networks_are_no_failure(daemon, wire):
    start(daemon, wire, mtu=1400)
    ip("link set port1 nomaster", wire.NETNS)
    outcome = selftest(daemon)
    assert outcome.ok and [check["reason"] for check in outcome.of("skipped")] == [
        "no packet gets from one to the other; they may not be on one network",
        "they did not reach each other before"]


@pytest.fixture
def node(daemon, wire, namespaces):
    """Five devices, with a played kubelet and runtime."""
    with closing(Node(daemon, wire, namespaces)) as own, ExitStack() as stack:
        own.kubelet = Kubelet(daemon.home / "kubelet")
        stack.callback(own.kubelet.stop)
        own.kubelet.start()
        wire.plug_many(5)
        daemon.start(veth.config(sources={"nri": {"socket": str(own.runtime.path)},
                                          "kubelet": {"dir": str(own.kubelet.directory)}}))
        own.runtime.start()
        own.kubelet.wait_allocatable(FAST, 5)
        yield own


def test_only_free_devices_are_used(daemon, node, namespaces):
    ip("address add 198.51.100.7/24 dev dev4")
    daemon.attach(namespaces.add("first"), "net=fast")
    daemon.ctl("cordon", "dev1")
    node.kubelet.wait_allocatable(FAST, 3)
    node.kubelet.admit("ml/promised", FAST, 1)

    outcome = selftest(daemon)
    assert outcome.ok and outcome.devices() == {"dev3"} and outcome.result["devices"] == 1
    assert {reason for _, _, reason in outcome.reasons("skipped")} == {
        "it has an address on the host, so it is left alone", "it takes two free devices"}

    # The daemon holds to that whatever a client asks for.
    with open(f"/run/netns/{namespaces.add('scratch')}") as netns:
        for device in ("dev0", "dev1", "dev2"):
            assert send(daemon, attach_request(daemon, device=device, netns_fd=netns.fileno())
                        ).answer()["result"] == {"skipped": f"{device} is not free"}
    daemon.ctl("cordon", "fast")
    outcome = selftest(daemon)
    assert not outcome.ok and [check["result"] for check in outcome.checks] == ["skipped"]


def test_a_pod_takes_a_device_from_a_selftest_that_hangs(daemon, node):
    with holding(daemon) as process:
        # The free ones go first. Each pod finds its slot still on offer.
        for index, device in enumerate(("dev2", "dev3", "dev4", "dev0")):
            pod = node.pod(f"pod{index}", {"net": "fast"})
            node.kubelet.admit(pod.title, FAST, 1)
            node.runtime.run_pod(pod)
            assert daemon.wait_workload(pod.title, "ready")["interfaces"][0]["device"] == device
        assert len(node.kubelet.healthy(FAST)) == 5
        process.send_signal(signal.SIGCONT)
        outcome = finish(process)
    assert outcome.ok
    assert {check["check"] for check in outcome.of("skipped")
            if check["case"] == "no settings"} == {"settings", "traffic", "release", "baseline"}


def test_signals_leave_nothing_behind(daemon, wire):
    assert_clean = start(daemon, wire, mtu=1400)
    with holding(daemon) as process:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        outcome = finish(process)
    assert outcome.result["interrupted"] and not outcome.ok and not daemon.leases()
    assert [check["check"] for check in outcome.checks] == WHOLE_ROUND
    assert_clean()

    with holding(daemon) as process:
        process.kill()
        assert_clean()
    with running(daemon) as process, paused(daemon, "attach/up"):
        wait_paused(daemon)
        process.kill()
        process.wait()
    assert_clean()


def test_a_restart_of_the_daemon_ends_the_selftests_leases(daemon, wire):
    assert_clean = start(daemon, wire, mtu=1400)
    with holding(daemon) as process:
        daemon.kill()
        daemon.start()
        daemon.wait_all_free(2)
    assert_clean()

    with holding(daemon) as process:
        daemon.kill()
        process.send_signal(signal.SIGCONT)
        failure, = finish(process).of("fail")
    assert failure["check"] == "daemon" and "vfplugd is not running" in failure["reason"]
    # The end of the namespaces would have destroyed them.
    assert len(links()) == 2
    daemon.start()
    assert_clean()


def test_no_name_or_address_survives_in_a_report(daemon, wire, namespaces, tmp_path):
    for name in ("dev-alpha", "dev-beta", "dev-gamma"):
        wire.plug(name)
    ip("link property add dev dev-beta altname rack-seven")
    ip("link set dev-beta alias customer-acme")
    secrets = {*host_identities(), socket.gethostname(), "node-omega", "secret-pool", "trainer",
               "192.0.2.9", MAC}
    daemon.arguments = ["--node-name=node-omega"]
    daemon.start({"pools": [{**veth.POOL, "name": "secret-pool"}], "policies": [
        veth.policy(pool="secret-pool", mac=MAC, addresses=["192.0.2.9/24"])]})
    daemon.attach(namespaces.add("trainer"), "net=fast")
    daemon.set_faults("skip release/mac", "skip release/record")

    report = tmp_path / "report.json"
    outcome = selftest(daemon, "--report", report)
    quoted = {word.strip(",") for check in outcome.of("fail") for word in check["reason"].split()
              if word.count(":") == 5}
    assert len(quoted) > 4 and survivors(report, secrets | quoted) == []
    assert report.stat().st_mode & 0o777 == 0o600

    # The same stand-ins in the texts and in the kernel's replies.
    saved = json.loads(report.read_text())
    failure = next(check for check in saved["checks"] if check["result"] == "fail")
    run_of_it = next(each for each in saved["runs"] if each["case"] == failure["case"]
                     and [each["device"]] == failure["devices"])
    first = bytes.fromhex(saved["messages"][run_of_it["calls"][0]["reply"]])
    assert bytes.fromhex(failure["reason"].split()[-1].replace(":", "")) in first
    assert run_of_it["device"].encode() + b"\0" in first
    assert saved["devices"][run_of_it["device"]]["driver"] == "veth"


def test_it_shares_no_mount_with_the_daemon_and_writes_no_file(daemon, wire):
    """As in the DaemonSet's container, whose root is read-only."""
    assert_clean = start(daemon, wire)
    ran = run("unshare", "--mount", "sh", "-c",
              'mount -o remount,bind,ro /run && exec "$@"', "-",
              *daemon.ctl_words("selftest", "--rounds=0", "--report", "-"))
    assert {check["result"] for check in json.loads(ran.stdout)["checks"]} == {"pass"}
    assert_clean()


def test_bad_input_is_refused_before_anything_is_attached(daemon, wire, tmp_path):
    assert "vfplugd is not running" in refusal(daemon, "selftest")
    start(daemon, wire)
    assert "there is no pool 'fats'" in refusal(daemon, "selftest", "--pool", "fats")
    assert "exists" in refusal(daemon, "selftest", "--report", tmp_path)
    assert "cannot create" in refusal(daemon, "selftest", "--report", tmp_path / "no/file")
    for words in (["--rounds=many"], ["--json", "--report", "-"], ["fast"]):
        assert daemon.ctl("selftest", *words, check=False).returncode == 2
    assert "daemon's network namespace" in run("unshare", "--net", *daemon.ctl_words("selftest"),
                                               check=False).stderr

    for change, cause in (({"action": "fly"}, "list, attach or release"),
                          ({"netns_fd": -1}, "must be a descriptor"),
                          ({"netns_fd": 9999}, "cannot open"),
                          ({"settings": {"name": "a/b"}}, "with a name"),
                          ({"settings": {"ipam": "{}"}}, "without addresses")):
        assert cause in send(daemon, attach_request(daemon, **change)).answer()["error"]
    assert "attached" not in daemon.log()
